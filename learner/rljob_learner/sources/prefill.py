"""Filling a replay with a dataset's steps, as if actors had taken them."""

import logging
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter

import numpy as np
import optree

from rljob._runtime.user_code.isolation import Isolation
from rljob.algorithms import Learning
from rljob.connectors import Inputs
from rljob.data.datasets.step_file import Rows, StepFile
from rljob.data.unroll import Unroll
from rljob.envs.batched.base import EnvBatch, Step
from rljob.errors import InputError
from rljob.networks.torsos import observe_inputs
from rljob.policies.torch_policy import TorchPolicy, find_unroll_spec
from rljob.rollout.acts import Pending
from rljob.rollout.collector import Collector, Surroundings, lanes_for
from rljob.rollout.local_act import LocalAct
from rljob.spaces import Tree
from rljob_learner.sources.dataset_sampler import check_history, model_actions

log = logging.getLogger(__name__)

_MOST_LANES, _LEAST_LANE_ROWS = 64, 2048


def prefill(
    learning: Learning, policy: TorchPolicy, file: StepFile, heartbeat: Callable[[], None]
) -> None:
    """It gives up at once if a replay that an earlier learner saved turns out to be there."""
    if (replay := learning.replay) is None:
        raise InputError(f"{policy.spec.algorithm.name} has no replay for the dataset to fill")
    check_history(file, policy)
    steps = 0
    for unroll in _unrolls(policy, file, min(file.rows, replay.capacity)):
        learning.add_logged(unroll, "dataset")
        observe_inputs(policy.network, unroll.observation, unroll.valid)
        steps += unroll.steps
        if replay.env_steps > steps:
            return
        heartbeat()
    log.info("the replay starts with %d of the dataset's %d steps", steps, file.steps)


def _unrolls(policy: TorchPolicy, file: StepFile, rows: int) -> Iterator[Unroll]:
    settings = policy.algorithm.settings
    most = min(_MOST_LANES, policy.algorithm.most_lanes(settings) or _MOST_LANES)
    lanes, length = max(1, min(most, rows // _LEAST_LANE_ROWS)), settings.unroll_length
    reader = _Reader(policy, file, lanes, -(-rows // lanes), length)
    own = lanes_for(reader, _LoggedAct(policy, reader), find_unroll_spec(policy, length, lanes))
    seed, around = np.random.SeedSequence(0), Surroundings(Isolation())
    collector = Collector(reader, {policy.spec.name: own}, seed, around)
    # One more unroll of filler completes the items that begin in the last real one.
    for _ in range(0, int(reader.stretches.max()) + length, length):
        [unroll] = collector.collect(length).unrolls.values()
        # The connectors learn only from actors, and would keep what they have observed here.
        policy.agent_pipeline.take_observed()
        unroll.overridden.fill(True)
        yield unroll
    policy.acting.positions = None


class _Reader(EnvBatch):
    """Its lanes read equal stretches side by side, which are spread evenly over the file."""

    def __init__(
        self, policy: TorchPolicy, file: StepFile, lanes: int, longest: int, at_once: int
    ) -> None:
        super().__init__("the dataset", {policy.spec.name: policy.group}, lanes)
        self._policy, self._file, self._at_once = policy, file, at_once
        self._starts = np.arange(lanes) * file.rows // lanes
        self.stretches = np.diff(self._starts, append=file.rows).clip(max=longest)
        self._time, self._terminated = 0, np.zeros(lanes, bool)
        self.action: Tree = None
        """What was done at the last row, in the model's units."""

    def reset(self, seed: np.random.SeedSequence) -> dict[str, Step]:
        return self.step({})

    def step(self, actions: Mapping[str, Tree]) -> dict[str, Step]:
        time, self._time = self._time, self._time + 1
        if time % self._at_once == 0:
            chunk = self._file.read(self._starts + time, self._at_once)
            self._chunk = chunk._replace(action=model_actions(self._policy, chunk.action))
        row = Rows(*optree.tree_map(itemgetter(time % self._at_once), self._chunk))
        first = row.first | (time == 0)
        valid = row.valid & row.has_outcome & (time < self.stretches)
        step = Step(row.observation, row.reward, self._terminated, first, valid, {}, lambda _: {})
        self.action, self._terminated = row.action, row.terminated
        return {self._policy.spec.name: step}


class _LoggedAct(LocalAct):
    """The network still gives the recurrent state, and any values for the first priorities."""

    def __init__(self, policy: TorchPolicy, reader: _Reader) -> None:
        super().__init__(policy, "training", reader.count)
        self._reader = reader

    def __call__(self, inputs: Inputs, lanes: np.ndarray | None) -> Pending:
        outputs = super().__call__(inputs, lanes)()._replace(action=self._reader.action)
        return lambda: outputs
