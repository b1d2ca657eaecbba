"""Sample Factory's APPO on workloads A and C."""

import os
from typing import Any

import gymnasium as gym
import torch
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from sample_factory.algo.runners.runner import AlgoObserver
from sample_factory.algo.utils.context import global_model_factory
from sample_factory.cfg.arguments import parse_full_cfg, parse_sf_args
from sample_factory.envs.env_utils import register_env
from sample_factory.model.encoder import default_make_encoder_func
from sample_factory.train import make_runner

from benchmarks.peers.shared import BATCH_SIZES, UNROLL_LENGTH, Pong, Progress, parse

NATIVE_ENVS = 1024
EVERYWHERE = (
    f"--rollout={UNROLL_LENGTH} --num_epochs=1 --use_rnn=False --recurrence=1 --with_vtrace=False "
    "--batched_sampling=True --normalize_input=False --decorrelate_envs_on_one_worker=False "
    "--set_workers_cpu_affinity=False"
)
MLP = "--encoder_mlp_layers 64 64 --nonlinearity=tanh --reward_scale=0.1"
FLAGS = {
    "a_plain": f"{MLP} --num_envs_per_worker=256 --worker_num_splits=2",
    "a_native": f"{MLP} --num_workers=1 --num_envs_per_worker=1 --worker_num_splits=1 "
    "--serial_mode=True --async_rl=False --num_batches_per_epoch=16",
    "c": "--encoder_conv_architecture=convnet_atari --encoder_conv_mlp_layers 512 "
    "--nonlinearity=relu --obs_scale=255 --num_envs_per_worker=16 --worker_num_splits=1",
}


class ManyCartPoles(gym.Env):
    """Gymnasium's vector form, as one environment with many agents."""

    is_multiagent, num_agents = True, NATIVE_ENVS

    def __init__(self) -> None:
        vector: Any = CartPoleVectorEnv(NATIVE_ENVS)
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space
        vars(self).update(reset=vector.reset, step=vector.step)


def make_env(workload: str, *_: Any, **__: Any) -> gym.Env:
    if workload == "c":
        return Pong(stack_axis=0)
    return ManyCartPoles() if workload == "a_native" else gym.make("CartPole-v1")


def make_encoder(*arguments: Any) -> Any:
    """Channels last is the faster order for convolutions."""
    return default_make_encoder_func(*arguments).to(memory_format=torch.channels_last)


class Counter(AlgoObserver):  # type: ignore[misc]
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def on_training_step(self, runner: Any, *_: Any) -> None:
        self._progress.add(runner.cfg.batch_size * runner.cfg.num_batches_per_epoch)


def main() -> None:
    arguments = parse(*FLAGS)
    workload, device = arguments.workload, "gpu" if arguments.device == "cuda" else "cpu"
    os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    torch.set_num_threads(arguments.threads)
    own = f"--env={workload} --device={device} --seed={arguments.seed}"
    own += f" --num_workers={arguments.workers}"
    flags = f"{own} --batch_size={BATCH_SIZES[workload]} {EVERYWHERE} {FLAGS[workload]}".split()
    if device == "gpu":
        # Half of a worker's environments step while the other half waits for the GPU.
        flags += ["--worker_num_splits=2", "--num_envs_per_worker=32"]
    flags.append(f"--train_dir={arguments.out}")
    register_env(workload, make_env)
    global_model_factory().register_encoder_factory(make_encoder)
    parser, _ = parse_sf_args(flags)
    _, runner = make_runner(parse_full_cfg(parser, flags))
    runner.register_observer(Counter(Progress(arguments.out)))
    runner.init()
    runner.run()


if __name__ == "__main__":
    main()
