"""Episodes and connectors' statistics on the wire. Reading raises ValueError for malformed ones."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from rljob.rollout.episodes import Episodes, Starts
from rljob_proto import arrays
from rljob_proto.v1 import stream_pb2 as pb


def read_statistics(message: pb.Unroll, like: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    if set(message.statistics) != set(like):
        raise ValueError("what the connectors observed is not named as their statistics are")
    statistics = {name: arrays.view_like(message.statistics[name], like[name]) for name in like}
    if not all(np.isfinite(array).all() for array in statistics.values()):
        raise ValueError("the connectors' statistics are not finite")
    return statistics


def write_episodes(each: Mapping[str, Episodes], messages: Any) -> None:
    for policy, episodes in each.items():
        for field, array in episodes._asdict().items():
            arrays.write(array, getattr(messages[policy], field))


def read_episodes(messages: Any, policies: Mapping[str, Any], keys: int) -> dict[str, Episodes]:
    if set(messages) != set(policies):
        raise ValueError("the episodes are not those of the job's policies")
    each = {}
    for policy, message in messages.items():
        if not message.returns.data:
            each[policy] = _none(keys)
            continue
        count = arrays.view(message.returns).size
        each[policy] = episodes = Episodes(
            arrays.view_like(message.returns, np.empty(count)),
            arrays.view_like(message.lengths, np.empty(count)),
            arrays.view_like(message.infos, np.empty((count, keys))),
        )
        if not np.isfinite([episodes.returns, episodes.lengths]).all():
            raise ValueError("an episode's return is not finite")
    return each


def read_starts(message: pb.Episodes, ended: int) -> Starts:
    """The first release's actors do not say, so their episodes count as they end."""
    if not message.HasField("begun"):
        return Starts(ended, [0] * ended)
    if len(message.ages) != ended:
        raise ValueError("the episodes and their ages differ in number")
    return Starts(message.begun, message.ages[:])


@functools.cache
def _none(keys: int) -> Episodes:
    return Episodes.join([], keys)
