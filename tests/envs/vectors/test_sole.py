"""Simulators with the conventions of ManiSkill and Isaac Lab, of which a process has only one."""

import gymnasium as gym
import pytest
import torch
from gymnasium.spaces import Box, Dict
from gymnasium.vector.utils import batch_space

import rljob
from tests import support
from tests.cli.cluster.support import invoke


class Simulation:
    """An episode has four steps, each of which earns `level`. It reuses its buffer."""

    starts, level = 0, 1.0
    single_observation_space, single_action_space = Dict(policy=Box(0, 9, (1,))), Box(-1, 1, (1,))

    def __init__(self, num_envs):
        Simulation.starts += 1
        self.num_envs, self._ages = num_envs, torch.zeros(num_envs, 1)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed=None, options=None):
        return {"policy": self._ages.zero_()}, {}

    def step(self, actions):
        assert actions.shape == (self.num_envs, 1)
        last = self._ages.add_(1).clone()
        ended, reward = last[:, 0] == 4, torch.full((self.num_envs,), self.level)
        seen = {"policy": self._ages.remainder_(4)}
        return seen, reward, ended & False, ended, self.infos({"policy": last}, ended)


class LikeManiSkill(Simulation, gym.vector.VectorEnv):
    def infos(self, last, ended):
        return {"final_observation": last, "_final_observation": ended} if ended.any() else {}


class LikeIsaacLab(Simulation, gym.Env):
    is_vector_env = True

    def infos(self, last, ended):
        return {"log": {"Episode_Reward/alive": torch.zeros(())}}


def isaac_lab(num_envs, seed):
    """`gymnasium.make` puts a wrapper around it, which hides its size."""
    return gym.wrappers.OrderEnforcing(LikeIsaacLab(num_envs))


@pytest.mark.parametrize(("name", "envs"), [("LikeManiSkill", None), ("isaac_lab", 6)])
def test_one_simulation_serves_training_evaluations_and_the_test(name, envs, tmp_path, capsys):
    Simulation.starts, world = 0, {"factory": f"{__name__}:{name}"}
    spec = {
        "algorithm": {"ppo": {"unrollLength": 16, "epochs": 1}},
        "actors": {"envsPerActor": envs} if envs else {},
        "schedules": [{"target": "environment.level", "points": [[0, 2.0], [1, 2.0]]}],
        "evaluation": {"episodes": 8, "intervalEnvSteps": 200},
        "stop": {"envSteps": 600 if envs else 4200},
    }
    result = support.train(tmp_path, world, **spec)
    returns = result.training_return, result.evaluation_return, result.mean_return
    assert (returns, Simulation.starts) == ((8, 4, 4), 1)
    rljob.trust(world["factory"])
    assert "mean return 4 " in invoke(capsys, "eval", tmp_path).out
    assert invoke(capsys, "check", tmp_path / "job.yaml", "--seconds=0.01").status == 0
    assert Simulation.starts == 3
