"""Filling a replay with a dataset's steps, as if actors had taken them."""

import logging
from collections.abc import Callable, Iterator
from operator import itemgetter

import numpy as np
import optree

from rljob.algorithms import Learning
from rljob.algorithms.base import positions
from rljob.connectors import Inputs, Memory, Outputs
from rljob.data.datasets.step_file import Rows, StepFile
from rljob.data.unroll import Unroll
from rljob.data.unroll_builder import UnrollBuilder
from rljob.errors import InputError
from rljob.networks.torsos import observe_images
from rljob.policies.probe import find_unroll_spec
from rljob.policies.torch_policy import TorchPolicy
from rljob_learner.sources.dataset_sampler import model_actions

log = logging.getLogger(__name__)

_MOST_LANES, _LEAST_LANE_ROWS = 64, 2048


def prefill(
    learning: Learning, policy: TorchPolicy, file: StepFile, heartbeat: Callable[[], None]
) -> None:
    """It gives up at once if a replay that an earlier learner saved turns out to be there."""
    if (replay := learning.replay) is None:
        raise InputError(f"{policy.spec.algorithm.name} has no replay for the dataset to fill")
    steps = 0
    for unroll in _unrolls(policy, file, min(file.rows, replay.capacity)):
        learning.add_logged(unroll, "dataset")
        observe_images(policy.network, unroll.observation, unroll.valid)
        steps += unroll.steps
        if replay.env_steps > steps:
            return
        heartbeat()
    log.info("the replay starts with %d of the dataset's %d steps", steps, file.steps)


def _unrolls(policy: TorchPolicy, file: StepFile, rows: int) -> Iterator[Unroll]:
    """Lanes read equal stretches side by side, which are spread evenly over the file."""
    settings, pipeline, memory = policy.algorithm.settings, policy.agent_pipeline, Memory()
    most = min(_MOST_LANES, policy.algorithm.most_lanes(settings) or _MOST_LANES)
    lanes, length = max(1, min(most, rows // _LEAST_LANE_ROWS)), settings.unroll_length
    starts = np.arange(lanes) * file.rows // lanes
    stretch = np.diff(starts, append=file.rows).clip(max=-(-rows // lanes))
    builder = UnrollBuilder(find_unroll_spec(policy, length, lanes))

    def connected(rows: Rows, time: int, begins: bool = False) -> Inputs:
        row = Rows(*optree.tree_map(itemgetter(time), rows))
        return pipeline(Inputs(row.observation, row.reward, row.first | begins, row.valid), memory)

    inputs = None
    policy.acting.positions = positions(lanes)
    # One more unroll of filler completes the items that begin in the last real one.
    for done in range(0, int(stretch.max()) + length, length):
        chunk = file.read(starts + done, length + 1)
        inside = done + np.arange(length + 1)[:, None] < stretch
        chunk = chunk._replace(valid=chunk.valid & chunk.has_outcome & inside)
        actions = model_actions(policy, chunk.action)
        builder.begin(inputs := inputs or connected(chunk, 0, begins=True))
        for time in range(length):
            # The network gives the recurrent state, and any values for the first priorities.
            _, state, extras = policy.act(inputs, explore=True)
            outputs = Outputs(optree.tree_map(itemgetter(time), actions), state, extras)
            pipeline.remember(outputs, memory)
            inputs = connected(chunk, time + 1)
            builder.record(time, outputs, chunk.terminated[time], list(range(lanes)), inputs)
        yield builder.unroll
    policy.acting.positions = None
