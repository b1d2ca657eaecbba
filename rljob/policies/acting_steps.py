"""Acting as a traced step, which reads and writes tensors that never move."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import optree
import torch
from torch import Tensor

from rljob.algorithms.base import Acting
from rljob.connectors import Inputs, Outputs
from rljob.execution import Executor
from rljob.execution.tracing import is_tracing

_CALLS_UNTIL_CAPTURED = 4


def can_trace(acting: Acting) -> bool:
    """A user's subclass of a built-in class may add Python that must run at every step."""
    kind = type(acting)
    vouches = kind.__module__.startswith("rljob.") or "_captured_settings" in vars(kind)
    return vouches and acting._captured_settings is not None


def copy_into(targets: Any, values: Any) -> None:
    optree.tree_map_(lambda target, value: target is value or target.copy_(value), targets, values)


class Mirrors:
    """A step's tensors for the caller's arrays. On a CPU, each shares its array's memory."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._pairs: dict[int, tuple[Tensor, Tensor]] = {}
        """By the array's id, its tensors on the host and on the device."""
        self._uploads: list[tuple[Tensor, Tensor]] = []
        self._downloads: list[tuple[Tensor, Tensor]] = []

    def read(self, arrays: Any) -> Any:
        """The tensors of arrays that a step reads."""
        return optree.tree_map(lambda array: self._tensor(array, self._uploads), arrays)

    def written(self, arrays: Any) -> Any:
        return optree.tree_map(lambda array: self._tensor(array, self._downloads), arrays)

    def private(self, arrays: Any) -> Any:
        """Tensors that only steps use, which start with these values."""
        return optree.tree_map(lambda array: torch.tensor(array).to(self._device), arrays)

    def run(self, step: Callable[[], None]) -> None:
        for host, tensor in self._uploads:
            tensor.copy_(host, non_blocking=True)
        step()
        for host, tensor in self._downloads:
            host.copy_(tensor)

    def _tensor(self, array: np.ndarray, copies: list[tuple[Tensor, Tensor]]) -> Tensor:
        if id(array) not in self._pairs:
            host = torch.from_numpy(array)
            self._pairs[id(array)] = host, host.to(self._device)
        host, tensor = self._pairs[id(array)]
        if tensor is not host:
            copies.append((host, tensor))
        return tensor


class StaticActing:
    """Explores, with the positions and the settings in tensors, so that a trace follows them."""

    def __init__(self, acting: Acting, lanes: int, device: torch.device) -> None:
        self._acting, self._positions = acting, torch.zeros(lanes, device=device)
        self._numbers = {n: torch.zeros((), device=device) for n in acting._captured_settings or ()}
        self._followed: tuple[Any, Any] = (None, None)

    def follow(self, positions: Tensor) -> None:
        settings, (placed, held) = self._acting.settings, self._followed
        if positions is not placed:
            self._positions[: len(positions)] = positions
        for name, tensor in self._numbers.items() if settings is not held else ():
            tensor.fill_(getattr(settings, name))
        self._followed = positions, settings

    def __call__(self, inputs: Inputs) -> Outputs:
        """Takes and gives tensors [B, ...]."""
        acting = self._acting
        timeless = inputs._replace(state=None, reward=inputs.reward.float())
        timed = optree.tree_map(lambda leaf: leaf[None], timeless)._replace(state=inputs.state)
        before = acting.positions, acting.settings
        acting.positions = self._positions
        if self._numbers:
            acting.settings = acting.settings.model_copy(update=self._numbers)
        try:
            # Inference mode is the faster, but a trace made in it would hold other operations.
            with torch.no_grad() if is_tracing() else torch.inference_mode():
                action, state, extras = acting.act(timed, explore=True)
        finally:
            acting.positions, acting.settings = before
        action, extras = optree.tree_map(lambda leaf: leaf[0], (action, dict(extras)))
        return Outputs(action, state, extras)


class _Bucket:
    """For up to `size` rows. Those beyond a batch keep earlier inputs, which were valid too."""

    def __init__(
        self,
        acting: Acting,
        example: tuple[Inputs, Outputs],
        size: int,
        device: torch.device,
        make_step: Callable[[Callable[[], None]], Callable[[], None]],
    ) -> None:
        self._inputs, self._outputs = optree.tree_map(lambda a: a.repeat(size, axis=0), example)
        self._mirrors, self._acting = Mirrors(device), StaticActing(acting, size, device)
        given, chosen = self._mirrors.read(self._inputs), self._mirrors.written(self._outputs)
        self._step = make_step(lambda: copy_into(chosen, self._acting(given)))
        self._leaves = optree.tree_leaves(self._inputs)
        # Later, another thread may be using the GPU, and could not draw while a graph is captured.
        for _ in range(0 if device.type == "cpu" else _CALLS_UNTIL_CAPTURED):
            self(self._leaves, torch.zeros(size))

    def __call__(self, leaves: list[np.ndarray], positions: Tensor) -> Outputs:
        count = len(positions)
        for own, leaf in zip(self._leaves, leaves, strict=True):
            own[:count] = leaf
        self._acting.follow(positions)
        self._mirrors.run(self._step)
        outputs: Outputs = optree.tree_map(lambda leaf: leaf[:count].copy(), self._outputs)
        return outputs


class ActingSteps:
    """The network without its connectors, as a step for each size of batch.

    `example` has one row. Only a GPU takes a smaller batch in a larger step, at almost no cost.
    """

    def __init__(
        self,
        acting: Acting,
        example: tuple[Inputs, Outputs],
        sizes: Iterable[int],
        device: torch.device,
        executor: Executor,
    ) -> None:
        self._acting, self._structure = acting, optree.tree_structure(example[0])
        self._pads, sizes = device.type != "cpu", sorted(sizes)

        def make_step(function: Callable[[], None]) -> Callable[[], None]:
            return executor.step("acting", function, compiles=len(sizes) == 1)

        self._buckets = {n: _Bucket(acting, example, n, device, make_step) for n in sizes}

    def act(self, inputs: Inputs) -> Outputs | None:
        """None if no step fits: the batch has another size, or no past yet."""
        size, positions = len(inputs.first), self._acting.positions
        if self._pads:
            size = next((each for each in self._buckets if each >= size), size)
        if size not in self._buckets or positions is None:
            return None
        leaves, structure = optree.tree_flatten(inputs)
        return self._buckets[size](leaves, positions) if structure == self._structure else None
