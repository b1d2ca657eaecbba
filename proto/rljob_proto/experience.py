"""Unrolls and episodes on the wire. Reading raises ValueError for anything malformed."""

from collections.abc import Sequence

import numpy as np
import optree

from rljob import spaces
from rljob.data.packing import Packing
from rljob.data.unroll import Unroll, last_stack
from rljob.data.unroll_spec import UnrollSpec
from rljob.rollout.episodes import Episodes, Starts
from rljob_proto import arrays
from rljob_proto.messages import Arrays
from rljob_proto.v1 import stream_pb2 as pb


class UnrollCodec:
    """One end of one policy's unrolls on one stream. Each large frame crosses once."""

    def __init__(self, unroll_spec: UnrollSpec) -> None:
        self._unroll_spec = unroll_spec
        examples, self._structure = optree.tree_flatten((unroll_spec.example, unroll_spec.observed))
        # Observations are an unroll's first leaves.
        self._depths: list[int] = optree.tree_leaves(unroll_spec.depths)
        self._apart = examples[: len(self._depths) * unroll_spec.observations_apart]
        self._packing = Packing(examples[len(self._apart) :])
        self.start_again()

    def start_again(self) -> None:
        """The next unroll does not continue the last."""
        self._shared_rows = [0] * len(self._apart)
        self._last_stacks: list[np.ndarray] = []

    def write(self, unroll: Unroll, observed: Arrays, message: pb.Unroll) -> None:
        leaves = optree.tree_leaves((unroll, observed))
        message.packed = self._packing.pack(leaves[len(self._apart) :])
        for index, shared in enumerate(self._shared_rows):
            arrays.write(leaves[index][shared:], message.observations.add(), by_row=True)
            self._shared_rows[index] = self._depths[index]

    def read(self, message: pb.Unroll, places: Sequence[np.ndarray] = ()) -> tuple[Unroll, Arrays]:
        """Unpacks observations that travel apart into `places`, if those are given."""
        frames = self._read_frames(message, places) if self._apart else []
        unroll, observed = self._structure.unflatten(frames + self._packing.unpack(message.packed))
        self._unroll_spec.check(unroll, observed)
        if frames:
            self._shared_rows, pairs = self._depths, zip(frames, self._depths, strict=True)
            self._last_stacks = [last_stack(leaf, unroll.first, depth) for leaf, depth in pairs]
        return unroll, observed

    def _read_frames(self, message: pb.Unroll, places: Sequence[np.ndarray]) -> list[np.ndarray]:
        if len(sent := message.observations) != len(self._apart):
            raise ValueError(f"expected {len(self._apart)} arrays, not {len(sent)}")
        frames = [*places] or [np.empty(each.shape, each.dtype) for each in self._apart]
        for leaf, stack in zip(frames, self._last_stacks, strict=False):
            leaf[: len(stack)] = stack
        for leaf, shared, array in zip(frames, self._shared_rows, sent, strict=True):
            arrays.read_into(array, leaf[shared:])
        return frames


def write_episodes(episodes: Episodes, starts: Starts, message: pb.Episodes) -> None:
    message.numbers = b"".join(column.tobytes() for column in episodes)
    message.begun = starts.begun
    message.ages.extend(starts.ages)


def read_episodes(message: pb.Episodes, keys: int) -> Episodes:
    if not (data := message.numbers):
        return Episodes.join((), keys)
    count, rest = divmod(len(data), 8 * (2 + keys))
    if rest:
        raise ValueError(f"{len(data)} bytes are not episodes with {keys} infos")
    numbers = np.frombuffer(data)
    if not spaces.is_finite(numbers[: 2 * count]):
        raise ValueError("an episode's return is not finite")
    infos = numbers[2 * count :].reshape(count, keys)
    return Episodes(numbers[:count], numbers[count : 2 * count], infos)


def read_starts(message: pb.Episodes, ended: Episodes) -> Starts:
    if len(ages := message.ages[:]) != len(ended.returns):
        raise ValueError("the episodes and their ages differ in number")
    return Starts(message.begun, ages)
