"""From the arguments of Stable-Baselines3's PPO, SAC and DQN to a manifest's `spec`."""

import math
import reprlib
from collections.abc import Mapping
from typing import Any

from rljob.errors import InputError

ALGORITHMS = ("ppo", "sac", "dqn")

# With each of its defaults, which differ from ours.
_SAME: dict[str, dict[str, tuple[str, Any]]] = {
    "ppo": {
        "n_steps": ("unrollLength", 2048),
        "batch_size": ("batchSize", 64),
        "n_epochs": ("epochs", 10),
        "gae_lambda": ("traceDecay", 0.95),
        "ent_coef": ("entropyWeight", 0.0),
        "vf_coef": ("valueWeight", 0.5),
        "max_grad_norm": ("maxGradientNorm", 0.5),
        "normalize_advantage": ("normalizeAdvantages", True),
        "target_kl": ("targetKl", None),
    },
    "sac": {
        "batch_size": ("batchSize", 256),
        "buffer_size": ("capacity", 1_000_000),
        "learning_starts": ("learningStarts", 100),
        "tau": ("targetRate", 0.005),
    },
    "dqn": {
        "batch_size": ("batchSize", 32),
        "buffer_size": ("capacity", 1_000_000),
        "learning_starts": ("learningStarts", 100),
        "n_steps": ("returnSteps", 1),
        "exploration_fraction": ("explorationFraction", 0.1),
        "exploration_initial_eps": ("epsilon", 1.0),
        "exploration_final_eps": ("finalEpsilon", 0.05),
        "max_grad_norm": ("maxGradientNorm", 10.0),
    },
}
_TORSOS = {"MlpPolicy": "mlp", "CnnPolicy": "nature", "MultiInputPolicy": "auto"}
_WITHOUT_EFFECT = {"verbose", "device", "tensorboard_log", "optimize_memory_usage"}
_SWITCHED_OFF = {
    **dict.fromkeys(("use_sde", "use_sde_at_warmup", "use_expln", "squash_output"), False),
    **dict.fromkeys(("tau", "n_steps", "target_update_interval"), 1),
    "sde_sample_freq": -1,
    "n_critics": 2,
    "normalize_images": True,
}
"""The values at which settings that we lack make no difference."""


class Conversion:
    """Takes each setting that it knows out of `left`, and the rest has no counterpart."""

    def __init__(self, algorithm: str, given: Mapping[str, Any], steps: int, envs: int) -> None:
        self._name, self._steps, self._envs = algorithm, steps, envs
        self.left = dict(given)
        self._of_policy = dict(self.left.pop("policy_kwargs", None) or {})
        self.differences: list[str] = []
        """What has been carried over only roughly."""
        self.model: dict[str, Any] = {}
        self.settings = {"discount": self.left.pop("gamma", 0.99)}
        for theirs, (ours, default) in _SAME[algorithm].items():
            self.settings[ours] = self.left.pop(theirs, default)
        self.spec: dict[str, Any] = {"actors": {"envsPerActor": envs}, "stop": {"envSteps": steps}}
        self.spec |= {"algorithm": {algorithm: self.settings}, "model": self.model}
        self._network()
        {"ppo": self._ppo, "sac": self._sac, "dqn": self._dqn}[algorithm]()

    @property
    def unmatched(self) -> list[str]:
        left = self.left | {f"policy_kwargs.{k}": v for k, v in self._of_policy.items()}
        return [
            f"{name}={reprlib.repr(value)}"
            for name, value in left.items()
            if name not in _WITHOUT_EFFECT
            and value not in (None, {}, [], _SWITCHED_OFF.get(str(name).rpartition(".")[2]))
        ]

    def _network(self) -> None:
        if (policy := self.left.get("policy", "MlpPolicy")) in _TORSOS:
            self.left.pop("policy", None)
        torso, usual = _TORSOS.get(policy, "mlp"), [256, 256] if self._name == "sac" else [64, 64]
        sizes = self._of_policy.pop("net_arch", None)
        if sizes is None:
            sizes = [] if torso == "nature" and self._name != "sac" else usual
        if isinstance(sizes, Mapping):
            sizes, critic = sizes.get("pi", []), sizes.get("vf", sizes.get("qf", []))
            if critic != sizes:
                self.differences.append("net_arch: the critic gets the policy's layers")
        activation = "tanh" if self._name == "ppo" else "relu"
        given = str(self._of_policy.get("activation_fn", activation)).rpartition(".")[2].lower()
        if given in ("tanh", "relu"):
            activation, _ = given, self._of_policy.pop("activation_fn", None)
        self.model |= {"torso": torso, "hiddenSizes": sizes, "activation": activation}
        if self._of_policy.pop("ortho_init", True) is False:
            self.differences.append("ortho_init: the first weights are always orthogonal")

    def _ppo(self) -> None:
        rate, falls = _schedule("learning_rate", self.left.pop("learning_rate", 3e-4))
        self.settings["learningRate"], self.settings["minRateFactor"] = rate, 1
        self.settings["learningRateSchedule"] = "linear" if falls else "constant"
        self._moving("clip_range", "clipRatio", 0.2)
        if (clip := self.left.pop("clip_range_vf", None)) and (
            clip := _schedule("clip_range_vf", clip)[0]
        ) > 0:
            self.settings["valueClip"] = clip
            self.differences.append("clip_range_vf: valueClip is in deviations of the returns")
        # With state-dependent noise, it is that of a matrix's elements, and says little of actions.
        logarithm = self._of_policy.pop("log_std_init", 0) * (not self.left.get("use_sde"))
        self.model["initialDeviation"] = float(f"{math.exp(logarithm):.6g}")

    def _sac(self) -> None:
        self._moving("learning_rate", "learningRate", 3e-4)
        self.settings["updatesPerStep"] = self._updates()[0]
        weight = str(self.left.pop("ent_coef", "auto"))
        self.settings["temperature"] = float(weight.removeprefix("auto").removeprefix("_") or 1)
        self.settings |= {"learnTemperature": weight.startswith("auto"), "maxGradientNorm": 1e6}
        if (entropy := self.left.pop("target_entropy", "auto")) != "auto":
            self.settings["targetEntropy"] = entropy
        self._of_policy.pop("log_std_init", None)  # It serves only `use_sde`.
        self._hindsight()

    def _dqn(self) -> None:
        self._moving("learning_rate", "learningRate", 1e-4)
        (per_step, at_once), settings = self._updates(), self.settings
        # Its target is copied between bursts of updates, and never within one.
        period = max(at_once, self.left.pop("target_update_interval", 10_000) * per_step)
        settings |= {
            "replayRatio": per_step * settings["batchSize"],
            "targetPeriod": math.ceil(period),
        }
        settings |= {"double": False, "duelling": False, "optimizerEpsilon": 1e-8}
        self._hindsight()

    def _updates(self) -> tuple[float, float]:
        """For each env step, and at once."""
        every = self.left.pop("train_freq", 4 if self._name == "dqn" else 1)
        every, unit = every if isinstance(every, list | tuple) else (every, "step")
        count = self.left.pop("gradient_steps", 1)
        if unit == "step":
            self.settings["unrollLength"] = every
        elif count < 0:
            self.differences.append("train_freq: updates do not wait for the end of an episode")
        else:
            self.left["train_freq"], count = [every, unit], -1
        count = every * self._envs if count < 0 else count
        return count / every / self._envs, count

    def _hindsight(self) -> None:
        own = dict(self.left.get("replay_buffer_kwargs") or {})
        goals, strategy = own.pop("n_sampled_goal", 4), own.pop("goal_selection_strategy", "future")
        is_her = str(self.left.get("replay_buffer_class")).endswith("HerReplayBuffer")
        if is_her and strategy == "future":
            self.settings["hindsight"] = {"share": goals / (goals + 1)}
            self.left |= {"replay_buffer_class": None, "replay_buffer_kwargs": own}

    def _moving(self, theirs: str, ours: str, default: float) -> None:
        self.settings[ours], falls = _schedule(theirs, self.left.pop(theirs, default))
        if falls:
            points = [[0, self.settings[ours]], [self._steps, 0]]
            self.spec.setdefault("schedules", []).append(
                {"target": f"algorithm.{ours}", "points": points}
            )


def _schedule(name: str, value: Any) -> tuple[float, bool]:
    """The first value, and whether it falls to zero, which the Zoo writes as `lin_0.001`."""
    try:
        return float(str(value).removeprefix("lin_")), str(value).startswith("lin_")
    except ValueError:
        raise InputError(
            f"{name} is {reprlib.repr(value)}, and neither a number nor lin_NUMBER"
        ) from None
