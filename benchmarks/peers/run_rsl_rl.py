"""rsl_rl's PPO on the CartPole in torch, with the settings of `simulators/tensors.yaml`."""

from typing import Any

import torch
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

from benchmarks.peers import shared
from benchmarks.simulators.torch_cartpole import LONGEST, TorchCartPole

ENVS, STEPS = 4096, 16


class _Env:
    num_envs, num_actions, max_episode_length = ENVS, 1, LONGEST

    def __init__(self, device: str, seed: int) -> None:
        self._env, self.device, self.cfg = TorchCartPole(ENVS, device), device, dict[str, Any]()
        self.episode_length_buf, (self._first, _) = self._env.ages, self._env.reset(seed=seed)

    def get_observations(self) -> Any:
        return TensorDict({"policy": self._first}, [ENVS])

    def step(self, actions: torch.Tensor) -> Any:
        seen, rewards, fallen, timed_out, _ = self._env.step(actions)
        extras = {"time_outs": timed_out & ~fallen}
        return TensorDict({"policy": seen}, [ENVS]), rewards, fallen | timed_out, extras


def main() -> None:
    arguments = shared.parse("tensors")
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(arguments.seed)
    model = {
        "class_name": "MLPModel",
        "hidden_dims": [32, 32],
        "activation": "relu",
        "obs_normalization": True,
    }
    settings = {
        "num_steps_per_env": STEPS,
        "save_interval": 10**9,
        "obs_groups": {"actor": ["policy"], "critic": ["policy"]},
        "actor": model | {"distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": dict(model),
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": 5,
            "num_mini_batches": 4,
            "entropy_coef": 0.005,
            "learning_rate": 1e-3,
            "schedule": "fixed",
        },
    }
    runner = OnPolicyRunner(
        _Env(arguments.device, arguments.seed), settings, None, arguments.device
    )
    progress = shared.Progress(arguments.out)
    runner.iteration_callbacks.append(lambda *_: progress.add(ENVS * STEPS))
    runner.learn(10**9)


if __name__ == "__main__":
    main()
