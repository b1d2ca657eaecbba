"""Playing a fixed number of episodes without exploration."""

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rljob.connectors import Outputs
from rljob.envs.batched.base import EnvBatch
from rljob.policies.connectors import PolicyConnectors
from rljob.rollout.env_runner import EnvRunner, choose
from rljob.rollout.episodes import Episodes, EpisodeTracker
from rljob.rollout.turn_runner import make_runner

if TYPE_CHECKING:
    from rljob.policies.torch_policy import TorchPolicy

Evaluation = Generator[EnvRunner, Mapping[str, Outputs], dict[str, Episodes]]
"""Gives the runner before each step, and is sent what the networks make of its inputs."""


def play(steps: Evaluation, policies: Mapping[str, "TorchPolicy"]) -> dict[str, Episodes]:
    runner = next(steps)
    while True:
        try:
            runner = steps.send(choose(policies, runner, explore=False))
        except StopIteration as end:
            episodes: dict[str, Episodes] = end.value
            return episodes


def evaluation(
    envs: EnvBatch,
    policies: Mapping[str, PolicyConnectors],
    seed: np.random.SeedSequence,
    episodes: int,
    max_steps: int,
    at_each_frame: Callable[[], None] = lambda: None,
    info_keys: Sequence[str] = (),
) -> Evaluation:
    """Each environment's share is fixed beforehand: the first to finish would be short episodes."""
    played: dict[str, list[Episodes]] = {name: [] for name in policies}
    for wave, wave_seed in enumerate(seed.spawn(math.ceil(episodes / envs.count))):
        playing = np.arange(envs.count) < episodes - wave * envs.count
        runner = make_runner(envs, policies, wave_seed, training=False)
        trackers = {name: EpisodeTracker(step, info_keys) for name, step in runner.start.items()}
        at_each_frame()
        for _ in range(max_steps):
            for name, (_, step) in runner.step((yield runner)).items():
                trackers[name].count(step, playing.repeat(len(step.valid) // envs.count))
            at_each_frame()
            playing &= ~runner.ended
            if not playing.any():
                break
        for name, tracker in trackers.items():
            tracker.cut_short()
            played[name].append(tracker.take())
    return {name: Episodes.join(each, len(info_keys)) for name, each in played.items()}
