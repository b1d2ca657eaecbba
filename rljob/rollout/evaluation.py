"""Playing a fixed number of episodes."""

import math
from collections.abc import Mapping

import numpy as np

from rljob.envs.batched.base import EnvBatch
from rljob.rollout.acts import Act
from rljob.rollout.collector import Collector, Surroundings, lanes_for
from rljob.rollout.episodes import Episodes


def evaluate(
    envs: EnvBatch,
    acts: Mapping[str, Act],
    seed: np.random.SeedSequence,
    episodes: int,
    max_steps: int,
    surroundings: Surroundings,
) -> dict[str, Episodes]:
    """Each environment's share is fixed beforehand: the first to finish would be short episodes."""
    waves = []
    for wave, wave_seed in enumerate(seed.spawn(math.ceil(episodes / envs.count))):
        lanes = {name: lanes_for(envs, act) for name, act in acts.items()}
        playing = np.arange(envs.count) < episodes - wave * envs.count
        waves.append(Collector(envs, lanes, wave_seed, surroundings).play(playing, max_steps))
    keys = len(surroundings.info_keys)
    return {name: Episodes.join([wave[name] for wave in waves], keys) for name in acts}
