"""`rljob.from_sb3`: a live Stable-Baselines3 model as a run's policy."""

import contextlib
import copy
import inspect
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from rljob import spaces
from rljob.connectors.pipelines import ACTION_MASK
from rljob.connectors.running import needs_normalizing
from rljob.envs.agents import SOLE_AGENT, AgentSpaces
from rljob.errors import InputError, warn
from rljob.experiments.sb3 import weights
from rljob.experiments.sb3.settings import ALGORITHMS, Conversion
from rljob.experiments.trials import out_folder
from rljob.policies import planning, policy_files
from rljob.policies.playing.policy import Policy
from rljob.policies.torch_policy import TorchPolicy, weights_of
from rljob.spec import RLJob, dump_job, parse_job
from rljob.storage import outputs, runs

_NO_CLIP, _LEAST_TEMPERATURE = 1e30, 1e-12
_CHECKED, _TOLERANCE = 64, 1e-3
_OF_POLICY = ("policy", "env", "policy_kwargs", "seed", "stats_window_size")


def from_sb3(
    model: Any, out: str | os.PathLike[str], *, environment: str | Mapping[str, Any] | None = None
) -> Policy:
    """Writes a PPO, SAC or DQN model of Stable-Baselines3 into the new folder `out`, as a run's.

    The policy takes observations as they are before the model's `VecNormalize`, and is checked to
    act as the model does. `environment` is an id or a manifest's `spec.environment`, and is needed
    only if `gymnasium.make` did not make the model's. Returns the policy.
    """
    out_folder.check_free(folder := Path(out).expanduser())
    name, normalizer = _algorithm(model), model.get_vec_normalize_env()
    agent = AgentSpaces(*map(spaces.canonical, (_observation_space(model), model.action_space)))
    named = {"id": environment} if isinstance(environment, str) else environment or _named(model)
    if (env := model.get_env()) and any(env.env_is_wrapped(gym.wrappers.NormalizeObservation)):
        warn("NormalizeObservation's statistics stay behind: the policy takes what that gave")
        named = None
    if isinstance(agent.observation, gym.spaces.Dict) and ACTION_MASK in agent.observation.spaces:
        raise InputError(
            f"from_sb3 cannot take a model that reads {ACTION_MASK}, which rljob obeys"
        )
    with torch.random.fork_rng([]):
        job, policy = _built(model, name, agent, named or {"id": "unknown"})
        if not weights.copy_weights(model, policy, normalizer):
            warn("the critic has other layers than the policy, so it is left out")
    _check(model, Policy({policy.spec.name: policy}), agent.observation)
    notes = {"envSteps": str(model.num_timesteps)}
    with outputs.folder_for(folder), outputs.replacing(folder) as staged:
        policy_files.save(
            staged / runs.POLICY, [policy.spec], weights_of({policy.spec.name: policy}), notes
        )
        if named:
            (staged / runs.JOB).write_text(dump_job(job), encoding="utf-8")
    if not named:
        warn(f"{folder} has no {runs.JOB}, for rljob eval, as no manifest makes its environment")
    return Policy.load(folder / runs.POLICY)


def _algorithm(model: Any) -> str:
    for kind in type(model).__mro__:
        if kind.__module__.startswith("stable_baselines3.") and kind.__name__.lower() in ALGORITHMS:
            return kind.__name__.lower()
    raise InputError(f"from_sb3 takes a PPO, SAC or DQN model, not {type(model).__name__}")


def _wrappers(model: Any) -> Iterator[Any]:
    """Of its vector environment, from the outside in."""
    env = model.get_env()
    while env is not None:
        yield env
        env = vars(env).get("venv")


def _observation_space(model: Any) -> Any:
    """Before it has put an image's channels first."""
    inner = (env for env in _wrappers(model) if type(env).__name__ != "VecTransposeImage")
    return next(inner, model).observation_space


def _named(model: Any) -> dict[str, Any] | None:
    """None unless a manifest can make the environment as the model saw it."""
    *outer, inner = list(_wrappers(model)) or [None]
    if {type(each).__name__ for each in outer} - {
        "VecNormalize",
        "VecTransposeImage",
        "VecMonitor",
        "VecCheckNan",
    }:
        return None
    spec = inner and inner.get_attr("spec", 0)[0]
    if not spec or spec.id not in gym.registry:
        return None
    usual, own = gym.spec(spec.id), spec.kwargs.items()
    kwargs = {k: v for k, v in own if k != "render_mode" and repr(usual.kwargs.get(k)) != repr(v)}
    if spec.max_episode_steps != usual.max_episode_steps:
        kwargs["max_episode_steps"] = spec.max_episode_steps
    wrappers = [each for each in spec.additional_wrappers if each.name != "Monitor"]
    listed = [{"name": each.entry_point, "kwargs": each.kwargs} for each in wrappers]
    with contextlib.suppress(TypeError, ValueError):
        if all(each.kwargs is not None for each in wrappers):
            return dict(
                json.loads(json.dumps({"id": spec.id, "kwargs": kwargs, "wrappers": listed}))
            )
    return None


def _built(
    model: Any, name: str, agent: AgentSpaces, environment: Mapping[str, Any]
) -> tuple[RLJob, TorchPolicy]:
    steps = max(1, model.num_timesteps)
    conversion = Conversion(name, _arguments(model), steps, model.n_envs)
    conversion.spec.pop("schedules", None)
    conversion.model |= _layers(model, name)
    is_squashed, normalizer = (
        name == "sac" or model.policy.squash_output,
        model.get_vec_normalize_env(),
    )
    connectors: dict[str, Any] = {"agent": []}
    normalizes = bool(normalizer and normalizer.norm_obs)
    if normalizes and normalizer.observation_space.shape != agent.observation.shape:
        raise InputError("from_sb3 cannot take a VecNormalize below a VecFrameStack")
    if (normalizes or name != "ppo") and any(
        map(needs_normalizing, spaces.parts(agent.observation))
    ):
        clip = normalizer.clip_obs if normalizes else _NO_CLIP
        connectors["agent"] = [{"name": "NormalizeObservations", "parameters": {"clip": clip}}]
    if not isinstance(agent.action, gym.spaces.Box):
        conversion.model.pop("initialDeviation", None)
    elif not is_squashed:
        connectors["action"] = [{"name": "ClipActions"}]
    elif name == "ppo":
        conversion.model["tanhMean"] = True
    spec = conversion.spec | {"environment": environment, "connectors": connectors}
    head = {"apiVersion": "rljob.dev/v1alpha1", "kind": "RLJob", "metadata": {"name": name}}
    job, policies = planning.plan(parse_job(head | {"spec": spec}), {SOLE_AGENT: agent})
    [own] = (each.spec for each in policies.values())
    if unmatched := [
        each for each in conversion.unmatched if not each.startswith("replay_buffer_class=")
    ]:
        warn(f"further training goes without {', '.join(unmatched)}, which rljob does not have")
    conventions = own.conventions.changed(normalizes_q_features=False)
    return job, TorchPolicy(own.changed(conventions=conventions))


def _arguments(model: Any) -> dict[str, Any]:
    """Those that it was made with, as far as it has kept them. A schedule gives its first value."""
    kinds = (kind for kind in type(model).__mro__ if kind.__name__.lower() in ALGORITHMS)
    names = inspect.signature(next(kinds)).parameters.keys() & vars(model).keys() - set(_OF_POLICY)
    found = {name: vars(model)[name] for name in names}
    for name in found.keys() & {"learning_rate", "clip_range", "clip_range_vf"}:
        found[name] = found[name](1) if callable(found[name]) else found[name]
    if every := found.get("train_freq"):
        found["train_freq"] = [every.frequency, every.unit.value]
    if found.get("ent_coef") == 0 and "buffer_size" in found:
        found["ent_coef"] = _LEAST_TEMPERATURE
    if "buffer_size" in found:
        found["buffer_size"] = max(found["buffer_size"], found["learning_starts"])
    return {k: v.item() if isinstance(v, np.generic) else v for k, v in found.items()}


def _layers(model: Any, name: str) -> dict[str, Any]:
    policy = model.policy
    if name == "ppo":
        extractor, dense = policy.pi_features_extractor, policy.mlp_extractor.policy_net
    elif name == "sac":
        extractor, dense = policy.actor.features_extractor, policy.actor.latent_pi
    else:
        extractor, dense = policy.q_net.features_extractor, policy.q_net.q_net[:-1]
    kind, layers = type(extractor).__name__, weights.layers_in(extractor)
    is_nature = kind == "NatureCNN" and extractor.features_dim == 512
    if not is_nature and (layers or kind not in ("FlattenExtractor", "CombinedExtractor")):
        raise InputError(f"from_sb3 has no counterpart of this features_extractor_class, {kind}")
    activation = {nn.Tanh: "tanh", nn.ReLU: "relu"}.get(policy.activation_fn)
    if activation is None:
        raise InputError(
            f"from_sb3 has no counterpart of the activation_fn {policy.activation_fn.__name__}"
        )
    if name == "sac" and model.use_sde:
        raise InputError("from_sb3 has no counterpart of SAC's use_sde, which also clips its mean")
    sizes = [layer.out_features for layer in weights.layers_in(dense)]
    return {
        "torso": "nature" if is_nature else "mlp",
        "hiddenSizes": sizes,
        "activation": activation,
    }


def _check(model: Any, policy: Policy, space: gym.Space) -> None:
    """A near tie between two choices may be rounded either way."""
    (space := copy.deepcopy(space)).seed(0)
    normalizer, differing = model.get_vec_normalize_env(), 0
    for _ in range(_CHECKED):
        seen = _moderate(space.sample())
        theirs, _ = model.predict(
            normalizer.normalize_obs(seen) if normalizer else seen, deterministic=True
        )
        differing += not np.allclose(policy.act(seen), theirs, _TOLERANCE, _TOLERANCE)
    if differing > 1:
        raise InputError(
            f"the imported policy acts otherwise than the model on {differing} of {_CHECKED} "
            "observations, so the model has something that from_sb3 has no counterpart of"
        )


def _moderate(seen: Any) -> Any:
    """A space's bounds may be as wide as its numbers."""
    if isinstance(seen, dict):
        return {key: _moderate(part) for key, part in seen.items()}
    return seen.clip(-100, 100) if seen.dtype.kind == "f" else seen
