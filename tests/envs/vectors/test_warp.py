"""A real batched simulator that speaks tensors. It runs where `mujoco-warp` is installed."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from gymnasium.vector.utils import batch_space

from tests import support

pytestmark = pytest.mark.long
LONGEST = 100


class WarpPendulums(gym.Env):
    """Gymnasium's inverted pendulum in MuJoCo Warp, with Isaac Lab's conventions."""

    is_vector_env, starts = True, 0
    single_observation_space, single_action_space = Box(-np.inf, np.inf, (4,)), Box(-3, 3, (1,))

    def __init__(self, num_envs):
        import mujoco
        import mujoco_warp
        import warp

        WarpPendulums.starts += 1
        assets = Path(gym.__file__).parent / "envs/mujoco/assets"
        model = mujoco.MjModel.from_xml_path(str(assets / "inverted_pendulum.xml"))
        model.opt.integrator, model.opt.timestep = mujoco.mjtIntegrator.mjINT_EULER, 0.04
        self._model, self._step = mujoco_warp.put_model(model), mujoco_warp.step
        self._data = data = mujoco_warp.make_data(model, nworld=num_envs)
        self._places, self._speeds, self._forces = map(
            warp.to_torch, (data.qpos, data.qvel, data.ctrl)
        )
        self.num_envs, self._ages = num_envs, self._places.new_zeros(num_envs)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed=None, options=None):
        torch.manual_seed(seed)
        return self._restart(self._ages >= 0), {}

    def step(self, actions):
        self._forces.copy_(actions)
        self._step(self._model, self._data)
        last = torch.cat([self._places, self._speeds], 1)
        fallen, timed_out = last[:, 1].abs() > 0.2, self._ages.add_(1) >= LONGEST
        seen = self._restart(fallen | timed_out)
        return seen, torch.ones_like(self._ages), fallen, timed_out, {"final_obs": last}

    def _restart(self, ended):
        self._ages[ended] = 0
        for each in (self._places, self._speeds):
            each[ended] = torch.empty_like(each[ended]).uniform_(-0.01, 0.01)
        return torch.cat([self._places, self._speeds], 1)


def test_pendulums_in_one_simulation_of_mujoco_warp_are_balanced(tmp_path):
    pytest.importorskip("mujoco_warp")
    spec = {
        "algorithm": {"ppo": {"unrollLength": 16}},
        "actors": {"envsPerActor": 256},
        "stop": {"meanReturn": 95, "envSteps": 300_000},
    }
    result = support.train(tmp_path, {"factory": f"{__name__}:WarpPendulums"}, **spec)
    assert (result.reason, WarpPendulums.starts) == ("TargetReached", 1), result.message
