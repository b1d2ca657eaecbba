"""Sampling windows of steps from a store, by priority or uniformly."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import optree
import torch

from rljob._runtime.machine import limits
from rljob.data.unroll import Unroll
from rljob.errors import InputError
from rljob.replay.hindsight import ACHIEVED, DESIRED, Hindsight
from rljob.replay.priorities import SumTree
from rljob.replay.store import MISSING, Store

_TREE_BYTES_PER_ITEM = 9
# The rest is left for batches, activations and the queue.
_MEMORY_SHARE = 0.8
# The same on a GPU, where the first update is still to come.
_DEVICE_SHARE = 0.5
# Smaller observations are sent with a batch in less time than it takes to gather them on a GPU.
_LEAST_DEVICE_BYTES = 512
# Keeps an item whose error is zero from never being seen again.
_LEAST_PRIORITY = 1e-6


class Sample(NamedTuple):
    """Items of a replay. `update` takes their `keys`."""

    keys: np.ndarray
    unroll: Unroll
    """One lane for each item."""
    weights: np.ndarray
    """Importance weights, of which the largest in each batch is 1."""


class Replay:
    """Items are windows of `steps` steps, drawn in proportion to priority ** `exponent`.

    An item starts at every step or, with `recurrent`, wherever an unroll did, since the recurrent
    state is known there. It is kept only if one of its `trained` rows is valid. With an exponent
    of 0, sampling is uniform.
    """

    store: Store
    """It is there from the first unroll on."""

    def __init__(
        self,
        capacity: int,
        steps: int,
        exponent: float = 0.0,
        recurrent: bool = False,
        trained: slice = slice(0, 1),
    ) -> None:
        self.capacity, self._steps, self._exponent = capacity, steps, exponent
        self._recurrent, self.trained = recurrent, trained
        self.device = torch.device("cpu")
        """Large observations are kept there if they fit, and are then sampled as tensors."""
        self.hindsight: Hindsight | None = None
        self._random = np.random.default_rng(int(torch.randint(2**62, ())))
        self.nbytes = 0
        self.env_steps = 0
        """How many were ever added."""
        self.when_allocated: Callable[[], None] = lambda: None
        """Called before the first unroll is stored, when saved contents can be put back."""

    def __len__(self) -> int:
        """Rows stored."""
        return self.store.rows if self.nbytes else 0

    @property
    def ready(self) -> bool:
        """Whether there is an item to sample."""
        return bool(self.nbytes) and self._tree.total > 0

    def add(
        self,
        unroll: Unroll,
        actor: Hashable,
        first_priorities: Callable[[Unroll], np.ndarray] | None = None,
    ) -> None:
        """Stores the unroll, and admits the items that it completes.

        `first_priorities` gets those items without observations, and one step longer, so that
        they hold the actor's `extras` for their last row too.
        """
        if not self.nbytes:
            self._allocate(unroll)
            self.when_allocated()
        self.env_steps += unroll.steps
        store = self.store
        new, lost = store.add(unroll, actor)
        self._tree[self._items(lost[lost % self._stride == self._stride - 1])] = 0

        span = self._steps + (first_priorities is not None)
        back = -(-span // self._stride) * self._stride
        ends = new[self._stride - 1 :: self._stride].ravel()
        history = store.walk(ends, back + store.history, 0)[: store.history + 1]
        keys = history[-1, history[0] != MISSING]
        windows = store.gather(keys, span, observed=False)
        priorities = first_priorities(windows) if first_priorities else np.ones(len(keys))
        usable = windows.valid[self.trained].any(axis=0)
        weights = self._weights(np.nan_to_num(priorities, nan=1, posinf=1))
        self._tree[self._items(keys)] = usable * weights
        full = store.rows == store.blocks * store.length
        if full and not len(keys) and not self.ready:
            raise InputError(
                f"a replay capacity of {self.capacity} holds no {span} steps in a row from each "
                "environment of each actor: raise capacity, or lower actors.envsPerActor"
            )

    def sample(self, count: int, importance_exponent: float = 0.0, batches: int = 1) -> Sample:
        """That many batches of `count` items, one after another."""
        total = count * batches
        if self._exponent:
            # They come in order of place, and each batch is to span the whole replay.
            items = self._random.permuted(
                self._tree.draw(total, self._random).reshape(count, -1), axis=1
            ).T
            shares = self._tree[items]
            weights = (shares.min(1, keepdims=True) / shares) ** importance_exponent
        else:
            below = len(self.store.held) * self.store.length // self._stride
            items = self._tree.draw_uniformly(total, self._random, below)
            weights = np.ones(total)
        keys, weights = self._keys(items.ravel()), weights.ravel().astype(np.float32)
        unroll = self.store.gather(keys, self._steps)
        if self.hindsight:
            self.hindsight.relabel(self.store, keys, unroll, self._random)
        return Sample(keys, unroll, weights)

    def as_sampled(self, observation: Any) -> list[Any]:
        """What statistics of its samples must cover, of observations that are added.

        Hindsight puts achieved goals where desired ones were. Standardised by other moments, they
        could look like no real goal.
        """
        if not self.hindsight:
            return [observation]
        swapped = {ACHIEVED: observation[DESIRED], DESIRED: observation[ACHIEVED]}
        return [observation, observation | swapped]

    def everything(self) -> Unroll:
        """One lane for each item that could be sampled."""
        return self.store.gather(self._keys(self._tree.positive()), self._steps)

    def update(self, keys: np.ndarray, priorities: np.ndarray) -> None:
        """Skips an item that has been overwritten, wholly or in part, since it was sampled."""
        items = self._items(keys)
        live = self.store.holds(keys) & (self._tree[items] > 0) & np.isfinite(priorities)
        self._tree[items[live]] = self._weights(priorities[live])

    def form(self) -> dict[str, Any]:
        """Contents can only be put back into a replay of the same form, of whatever capacity."""
        block = self.store.contents(range(1)).items()
        return {
            "item": [self._steps, self.trained.start, self.trained.stop, self._stride],
            "history": self.store.history,
            "exponent": self._exponent,
            "arrays": {
                name: [str(t.dtype).removeprefix("torch."), *t.shape[1:]] for name, t in block
            },
        }

    def priorities(self) -> np.ndarray:
        """[blocks, items in a block]: a copy of the sampling weights, the oldest block's first."""
        held, by_block = self.store.held, self._by_block()
        return np.roll(by_block[: len(held)], -held.start, axis=0)

    def adopt(
        self, added: int, filled: Iterable[range], priorities: np.ndarray, env_steps: int
    ) -> None:
        """Makes the blocks count that were filled in, of the last of `added`.

        `priorities` end with the newest block's. An item that lacks any of its rows is left out.
        """
        store = self.store
        broken = store.adopt(added, filled, self._steps)
        priorities = priorities[-store.blocks :]
        self._by_block()[np.arange(added - len(priorities), added) % store.blocks] = priorities
        self._tree.leaves[self._items(broken[broken % self._stride == self._stride - 1])] = 0
        items = self._tree.positive()
        self._tree[items] = self._tree[items]
        # What is lacking has to be refilled before it earns updates.
        whole = store.rows == len(store.held) * store.length
        self.env_steps = env_steps if whole else min(env_steps, store.rows)

    def _by_block(self) -> np.ndarray:
        blocks, items = self.store.blocks, self.store.length // self._stride
        return self._tree.leaves[: blocks * items].reshape(blocks, items)

    def _weights(self, priorities: np.ndarray) -> np.ndarray:
        return priorities.astype(np.float64).clip(min=_LEAST_PRIORITY) ** self._exponent

    def _items(self, keys: np.ndarray) -> np.ndarray:
        return self.store.slots(keys) // self._stride

    def _keys(self, items: np.ndarray) -> np.ndarray:
        return self.store.keys(items * self._stride + self._stride - 1)

    def _allocate(self, example: Unroll) -> None:
        length = len(example.terminated)
        self._stride: int = length if self._recurrent else 1
        each = Store.bytes_per_row(example) + _TREE_BYTES_PER_ITEM / self._stride
        needed, free = int(each * self.capacity), int(_MEMORY_SHARE * limits.free_memory())
        observation = sum(leaf[0, 0].nbytes for leaf in optree.tree_leaves(example.observation))
        observed = self.capacity * observation
        pays = observation >= _LEAST_DEVICE_BYTES and not self.hindsight
        device = self.device if pays and observed <= _room_on(self.device) else None
        if needed - (observed if device else 0) > free:
            raise InputError(
                f"a replay capacity of {self.capacity} needs {needed} bytes "
                f"({needed / 2**30:.1f} GiB), and the memory limit leaves {free / 2**30:.1f} GiB "
                f"for it: a capacity of {_rounded_down(0.95 * free / each)} would fit"
            )
        if self.capacity < 2 * length * example.lanes:
            raise InputError(
                f"a replay capacity of {self.capacity} is less than two unrolls of "
                f"{length * example.lanes} steps: raise it, or lower actors.envsPerActor"
            )
        self.store = Store(example, self.capacity, device)
        self._tree = SumTree(self.store.blocks * length // self._stride)
        self.nbytes = needed


def most_lanes(capacity: int, unroll_length: int, steps: int) -> int:
    """Of a replay whose items have `steps` steps.

    Each lane's newest rows start no item yet. With more lanes they would be over a quarter of the
    replay, and in the end a lane's rows would be overwritten before they made an item.
    """
    return max(1, capacity // (4 * unroll_length * math.ceil((steps + 1) / unroll_length)))


def _room_on(device: torch.device) -> float:
    return _DEVICE_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


def _rounded_down(number: float) -> int:
    """To two digits."""
    unit = 10 ** max(0, len(str(int(number))) - 2)
    return int(number // unit * unit)
