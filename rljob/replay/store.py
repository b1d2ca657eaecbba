"""Rows of experience in preallocated arrays, each stored once.

One lane of one unroll is a block of T rows. Blocks fill a ring, and each is linked to its lane's
blocks before and after, so a stack of frames or a window of steps is a matter of indices. A row's
key is its number among all rows ever stored, so a key never comes to mean another row. Blocks are
numbered in the same way, and their `contents` never change, so each needs saving only once.

The observations, which are nearly all of the bytes, may lie on a GPU. The host keeps the rest,
which it needs to choose a batch, and sends only the indices.
"""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import optree
import torch

from rljob.data.transfers import upload
from rljob.data.unroll import Unroll

MISSING = -1
# In place of the link to the block before, it marks a block that a restart has lost.
_HOLE = -2


class Store:
    def __init__(self, example: Unroll, capacity: int, device: torch.device | None = None) -> None:
        self.length: int = len(example.terminated)
        """Rows in a block."""
        self.blocks: int = -(-capacity // self.length)
        self._depths = optree.tree_map(lambda leaf: len(leaf) - self.length, example.observation)
        self.history: int = max(optree.tree_leaves(self._depths)) - 1
        """How many earlier rows a row's stacks reach back to."""
        rows = self.blocks * self.length
        self._rows: Any = _blank(example._replace(observation=None, state=None), rows)._replace(
            observation=_blank(example.observation, rows, device)
        )
        self._states = _blank(example.state, self.blocks)
        """Of the row before each block."""
        self._before, self._after = np.zeros((2, self.blocks), np.int64)
        self.added = 0
        """Blocks ever stored."""
        self._holes = 0
        self._tails: dict[Hashable, np.ndarray] = {}

    @staticmethod
    def bytes_per_row(example: Unroll) -> float:
        def size(tree: Any) -> int:
            return sum(leaf[0, 0].nbytes for leaf in optree.tree_leaves(tree))

        links = 2 * np.dtype(np.int64).itemsize
        per_block = size(example.state) + links
        return size(example._replace(state=None)) + per_block / len(example.terminated)

    @property
    def held(self) -> range:
        """The numbers of the blocks in the ring."""
        return range(max(0, self.added - self.blocks), self.added)

    @property
    def rows(self) -> int:
        return (len(self.held) - self._holes) * self.length

    def contents(self, blocks: range) -> dict[str, torch.Tensor]:
        """Views [blocks, ...] by name, of blocks that do not pass the end of the ring."""
        places = slice(start := blocks.start % self.blocks, start + len(blocks))
        arrays = self._rows._asdict() | {"state": self._states, "before": self._before}
        paths, leaves, _ = optree.tree_flatten_with_path(arrays)
        return {
            "/".join(map(str, path)): torch.as_tensor(leaf).unflatten(0, (self.blocks, -1))[places]
            for path, leaf in zip(paths, leaves, strict=True)
        }

    def adopt(self, added: int, filled: Iterable[range], steps: int) -> np.ndarray:
        """Links the blocks whose contents were filled in, among which some may be lacking.

        Returns the keys of the rows that then lack themselves, a frame or one of the next `steps`.
        """
        self.added = added
        blocks, lost = np.arange(self.held.start, added), np.ones(len(self.held), bool)
        for each in filled:
            lost[each.start - self.held.start : each.stop - self.held.start] = False
        self._before[blocks[lost] % self.blocks] = _HOLE
        lost = self._before[blocks % self.blocks] == _HOLE
        holes, blocks, self._holes = blocks[lost], blocks[~lost], int(lost.sum())

        before = self._follow(self._before, blocks)
        linked = (before != MISSING) & (self._before[before % self.blocks] != _HOLE)
        self._before[blocks[~linked] % self.blocks] = self._after[:] = MISSING
        self._after[before[linked] % self.blocks] = blocks[linked]
        lasts = blocks[self._after[blocks % self.blocks] == MISSING]
        broken = (
            self.walk(holes * self.length, 0, self.length - 1),
            self.walk(blocks[~linked] * self.length, 0, self.history)[:-1],
            self.walk((lasts + 1) * self.length - 1, steps - 1, 0),
        )
        return np.concatenate([keys[keys != MISSING] for keys in broken])

    def holds(self, keys: np.ndarray) -> np.ndarray:
        return keys >= max(0, self.added - self.blocks) * self.length

    def slots(self, keys: np.ndarray) -> np.ndarray:
        return keys % (self.blocks * self.length)

    def keys(self, slots: np.ndarray) -> np.ndarray:
        """The keys of the rows that are in these slots now."""
        newest = self.added * self.length - 1
        return newest - (newest - slots) % (self.blocks * self.length)

    def add(self, unroll: Unroll, actor: Hashable) -> tuple[np.ndarray, np.ndarray]:
        """Returns the keys [T, B] of the new rows, and of those whose stacks were overwritten."""
        lost = []
        tail = self._tails.pop(actor, None)
        if tail is None or not self.holds(tail * self.length).all():
            tail = np.full(unroll.lanes, MISSING)
            for rows in self._lead_in(unroll):
                lost.append(self._doomed(unroll.lanes))
                tail = self._append(rows, tail)
        lost.append(self._doomed(unroll.lanes))
        rows = optree.tree_map(lambda leaf: leaf[-self.length :], unroll._replace(state=None))
        self._tails[actor] = tail = self._append(rows, tail)
        for into, state in zip(*map(optree.tree_leaves, (self._states, unroll.state)), strict=True):
            into[tail % self.blocks] = state[0]
        # The tails are in order of age, so those of actors that left come first.
        while not self.holds(self._tails[oldest := next(iter(self._tails))] * self.length).any():
            del self._tails[oldest]
        return tail * self.length + np.arange(self.length)[:, None], np.concatenate(lost)

    def walk(self, keys: np.ndarray, before: int, after: int) -> np.ndarray:
        """[before + 1 + after, N]: each key's neighbours in its own lane, or MISSING."""
        block, offset = np.divmod(keys, self.length)
        chain, back = [block], -(-before // self.length)
        for _ in range(back):
            chain.insert(0, self._follow(self._before, chain[0]))
        for _ in range(-(-after // self.length)):
            chain.append(self._follow(self._after, chain[-1]))
        link, offsets = np.divmod(offset + np.arange(-before, after + 1)[:, None], self.length)
        blocks = np.stack(chain)[back + link, np.arange(len(keys))]
        return np.where(blocks == MISSING, MISSING, blocks * self.length + offsets)

    def begins_episode(self, keys: np.ndarray) -> np.ndarray:
        return np.asarray(self._rows.first[self.slots(keys)])

    def observation(self, part: str, keys: np.ndarray) -> np.ndarray:
        """One part of a Dict, which must be on the host."""
        return np.asarray(self._rows.observation[part][self.slots(keys)])

    def gather(self, keys: np.ndarray, steps: int, observed: bool = True) -> Unroll:
        """An unroll of `steps` from each key. Its state is right for a block's last row only."""
        slots = self.slots(self.walk(keys, self.history, steps))
        window = slots[self.history :]
        rows = self._rows

        def frames(stored: Any, depth: int) -> Any:
            where = np.concatenate([self._stack(slots, depth), window[1:]]) if depth > 1 else window
            if isinstance(stored, np.ndarray):
                return stored.take(where, axis=0)
            index = upload(where.ravel(), stored.device)
            return stored.index_select(0, index).unflatten(0, where.shape)

        def take(tree: Any, where: np.ndarray) -> Any:
            return optree.tree_map(lambda stored: stored.take(where, axis=0), tree)

        observation = optree.tree_map(frames, rows.observation, self._depths) if observed else None
        return Unroll(
            observation=observation,
            action_mask=take(rows.action_mask, window),
            first=take(rows.first, window),
            valid=take(rows.valid, window),
            previous_action=take(rows.previous_action, window),
            previous_reward=take(rows.previous_reward, window),
            # Of these, a row holds what belongs to the step that led to it.
            terminated=take(rows.terminated, window[1:]),
            overridden=take(rows.overridden, window[1:]),
            extras=take(rows.extras, window[1:]),
            state=take(self._states, window[1:2] // self.length),
        )

    def _stack(self, slots: np.ndarray, depth: int) -> np.ndarray:
        """The slots of the first row's stack, which stops at the start of its episode."""
        recent = slots[self.history + 1 - depth : self.history + 1]
        places = np.arange(depth)[:, None]
        start = (places * self._rows.first[recent]).max(axis=0)
        return np.take_along_axis(recent, np.maximum(places, start), axis=0)

    def _lead_in(self, unroll: Unroll) -> list[Any]:
        """Blocks that end in the unroll's first row, for lanes that have no block before it."""
        count = self.history // self.length + 1

        def pad(leaf: np.ndarray) -> np.ndarray:
            known = leaf[: len(leaf) - self.length]
            zeros = np.zeros((count * self.length - len(known), *leaf.shape[1:]), leaf.dtype)
            return np.concatenate([zeros, known]).reshape(count, self.length, *leaf.shape[1:])

        padded = optree.tree_map(pad, unroll._replace(state=None))
        return [optree.tree_map(lambda leaf, i=i: leaf[i], padded) for i in range(count)]

    def _doomed(self, count: int) -> np.ndarray:
        """The rows that lose themselves or a frame of their stacks to the next `count` blocks."""
        blocks = np.arange(self.added, self.added + count) - self.blocks
        keys = self.walk(blocks[blocks >= 0] * self.length, 0, self.length - 1 + self.history)
        return keys[keys != MISSING]

    def _append(self, rows: Any, tail: np.ndarray) -> np.ndarray:
        blocks = np.arange(self.added, self.added + len(tail))
        self.added += len(tail)
        places = blocks % self.blocks
        if self._holes:
            self._holes -= int((self._before[places] == _HOLE).sum())

        def write(stored: Any, new: np.ndarray) -> None:
            where = places
            if isinstance(stored, torch.Tensor):
                where, new = upload((places, new), stored.device)
            stored.reshape(self.blocks, self.length, *stored.shape[1:])[where] = new.swapaxes(0, 1)

        optree.tree_map(write, self._rows, rows)
        self._before[places], self._after[places] = tail, MISSING
        linked = self.holds(tail * self.length)
        self._after[tail[linked] % self.blocks] = blocks[linked]
        return blocks

    def _follow(self, links: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        found = links[blocks % self.blocks]
        return np.where((blocks != MISSING) & self.holds(found * self.length), found, MISSING)


def _blank(example: Any, count: int, device: torch.device | None = None) -> Any:
    def blank(leaf: np.ndarray) -> Any:
        shape = (count, *leaf.shape[2:])
        if device:
            return torch.tensor(leaf[:0]).new_zeros(shape, device=device)
        # Unlike zeros, `full` touches every page: too little memory shows now, not in an hour.
        return np.full(shape, 0, leaf.dtype)

    return optree.tree_map(blank, example)
