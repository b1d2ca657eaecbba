"""RLlib's IMPALA on workloads A and C, with Ray on loopback."""

import os
from pathlib import Path
from typing import Any

import gymnasium as gym
import ray
import torch
from ray.rllib.algorithms.impala import IMPALAConfig
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.tune import register_env
from torch import Tensor, nn

from benchmarks.peers.shared import BATCH_SIZES, UNROLL_LENGTH, Pong, Progress, parse


class Nature(TorchRLModule, ValueFunctionAPI):  # type: ignore[misc]
    """It takes bytes, where RLlib's own convolutions would have the runners send floats."""

    def setup(self) -> None:
        self.encoder = nn.Sequential()
        for stage in ((4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)):
            self.encoder.extend([nn.Conv2d(*stage), nn.ReLU()])
        self.encoder.extend([nn.Flatten(), nn.Linear(64 * 7 * 7, 512), nn.ReLU()])
        self.logits, self.value = nn.Linear(512, int(self.action_space.n)), nn.Linear(512, 1)

    def _forward(self, batch: Any, **_: Any) -> dict[str, Tensor]:
        return {"action_dist_inputs": self.logits(self._features(batch))}

    def _forward_train(self, batch: Any, **_: Any) -> dict[str, Tensor]:
        features = self._features(batch)
        return {"action_dist_inputs": self.logits(features), "embeddings": features}

    def compute_values(self, batch: Any, embeddings: Tensor | None = None) -> Any:
        return self.value(self._features(batch) if embeddings is None else embeddings)[..., 0]

    def _features(self, batch: Any) -> Any:
        return self.encoder(batch["obs"].movedim(-1, 1) / 255)


def main() -> None:
    arguments = parse(*BATCH_SIZES)
    workload, progress, config = arguments.workload, Progress(arguments.out), IMPALAConfig()
    # Without a cluster file in its home, Ray asks the clouds' metadata services where it runs.
    (arguments.out / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    os.environ |= {"HOME": str(arguments.out), "RAY_USAGE_STATS_ENABLED": "0"}
    # As on a system without clusters, it then keeps the loopback address that it is given.
    os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "PYTHONPATH": str(Path.cwd())}
    os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    torch.set_num_threads(arguments.threads)
    ray.init(
        "local", num_cpus=arguments.workers, include_dashboard=False, _node_ip_address="127.0.0.1"
    )

    class Counting(config.get_default_learner_class()):  # type: ignore[misc]
        def compute_losses(self, *, fwd_out: Any, batch: Any) -> Any:
            progress.add(int(batch["default_policy"]["loss_mask"].sum()))
            return super().compute_losses(fwd_out=fwd_out, batch=batch)

    if workload == "c":
        register_env("pong", lambda _: Pong(stack_axis=-1))
        config.environment("pong").rl_module(rl_module_spec=RLModuleSpec(Nature))
    else:
        mlp = DefaultModelConfig(fcnet_hiddens=[64, 64], vf_share_layers=True)
        config.environment("CartPole-v1").rl_module(model_config=mlp)
    mode = (
        gym.VectorizeMode.VECTOR_ENTRY_POINT if workload == "a_native" else gym.VectorizeMode.SYNC
    )
    config.env_runners(
        num_env_runners=arguments.workers,
        num_envs_per_env_runner=16 if workload == "c" else 64,
        num_cpus_per_env_runner=0.25,
        rollout_fragment_length=UNROLL_LENGTH,
        gym_env_vectorize_mode=mode,
    )
    config.learners(num_learners=0, learner_class=Counting).debugging(seed=arguments.seed)
    # With no timeout, the driver spins on a core while it waits for samples.
    config.training(
        train_batch_size_per_learner=BATCH_SIZES[workload], timeout_s_sampler_manager=0.05
    )
    algorithm = config.build_algo()
    while True:
        algorithm.train()


if __name__ == "__main__":
    main()
