"""Unrolls and episodes on the wire. Reading raises ValueError for anything malformed."""

from typing import Any

import numpy as np
import optree

from rljob import spaces
from rljob.data.unroll import Unroll, last_stack
from rljob.data.unroll_spec import UnrollSpec
from rljob.rollout.episodes import Episodes
from rljob.spaces.packing import Packing
from rljob_proto import arrays
from rljob_proto.messages import Arrays, Leaves
from rljob_proto.v1 import stream_pb2 as pb


class UnrollCodec:
    """One end of one policy's unrolls on one stream. Each large frame crosses once."""

    def __init__(self, unroll_spec: UnrollSpec) -> None:
        self._unroll_spec = unroll_spec
        examples, self._structure = optree.tree_flatten((unroll_spec.example, unroll_spec.observed))
        self._depths: list[int] = optree.tree_leaves(unroll_spec.depths)
        self._apart = examples[: unroll_spec.observations_apart]
        self._packing = Packing(examples[len(self._apart) :])
        self._last_stacks = self._no_stacks = [each[:0] for each in self._apart]

    def write(self, unroll: Unroll, observed: Arrays, breaks: bool) -> dict[str, Any]:
        """Unless it `breaks`, it continues the last, whose end the reader already has."""
        leaves, count = optree.tree_leaves((unroll.on_host(), observed)), len(self._apart)
        pairs = zip(leaves[:count], self._depths, strict=False)
        frames = [arrays.write(leaf if breaks else leaf[n:], by_row=True) for leaf, n in pairs]
        return {"packed": self._packing.pack(leaves[count:]), "observations": frames}

    def read(self, message: pb.Unroll, breaks: bool, places: Leaves = ()) -> tuple[Unroll, Arrays]:
        """Unpacks observations that travel apart into `places`, if those are given."""
        if len(sent := message.observations) != len(self._apart):
            raise ValueError(f"expected {len(self._apart)} arrays, not {len(sent)}")
        frames = [*places] or [np.empty(each.shape, each.dtype) for each in self._apart]
        stacks = self._no_stacks if breaks else self._last_stacks
        for leaf, stack, array in zip(frames, stacks, sent[:], strict=True):
            leaf[: len(stack)] = stack
            arrays.read_into(array, leaf[len(stack) :])
        unroll, observed = self._structure.unflatten(frames + self._packing.unpack(message.packed))
        self._unroll_spec.check(unroll, observed)
        pairs = zip(frames, self._depths, strict=False)
        self._last_stacks = [last_stack(leaf, unroll.first, depth) for leaf, depth in pairs]
        return unroll, observed


def write_episodes(episodes: Episodes) -> dict[str, Any]:
    numbers = b"".join(column.tobytes() for column in episodes.columns)
    return {
        "numbers": numbers,
        "begun": episodes.begun,
        "ages": episodes.ages,
        "lost": episodes.lost,
    }


def read_episodes(message: pb.Episodes, keys: int) -> Episodes:
    data = message.numbers
    count, rest = divmod(len(data), 8 * (2 + keys))
    if rest:
        raise ValueError(f"{len(data)} bytes are not episodes with {keys} infos")
    numbers = np.frombuffer(data)
    if not spaces.is_finite(numbers[: 2 * count]):
        raise ValueError("an episode's return is not finite")
    infos = numbers[2 * count :].reshape(count, keys)
    returns, lengths = numbers[:count], numbers[count : 2 * count]
    return Episodes(returns, lengths, infos, message.begun, message.ages[:], message.lost[:])
