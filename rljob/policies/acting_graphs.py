"""Exploring on a GPU with one launch: the transfers and the forward pass as a CUDA graph."""

import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
import optree
import torch
from torch import Tensor

from rljob.algorithms.base import Acting
from rljob.connectors import Inputs, Outputs
from rljob.data import cuda_graphs

log = logging.getLogger(__name__)


class _Graph:
    """For up to `size` lanes. Those beyond a batch keep earlier inputs, which were valid too."""

    def __init__(self, acting: Acting, example: Inputs, size: int, device: torch.device) -> None:
        def pinned(leaf: np.ndarray) -> Tensor:
            return torch.from_numpy(leaf.repeat(size, axis=0)).pin_memory()

        def act() -> Any:
            inputs, acting.positions = optree.tree_map(
                lambda leaf: leaf.to(device, non_blocking=True), staged
            )
            timed = optree.tree_map(lambda leaf: leaf[None], inputs._replace(state=None))
            action, state, extras = acting.act(timed._replace(state=inputs.state), explore=True)
            action, extras = optree.tree_map(lambda leaf: leaf[0], (action, dict(extras)))
            return Outputs(action, state, extras)

        def act_and_download() -> None:
            optree.tree_map(lambda to, leaf: to.copy_(leaf, non_blocking=True), results, act())

        staged = optree.tree_map(pinned, (example, np.zeros(1, np.float32)))
        results = optree.tree_map(lambda leaf: leaf.cpu().contiguous().pin_memory(), act())
        for _ in range(cuda_graphs.WARM_UP_CALLS):
            act_and_download()
        self._replay, _ = cuda_graphs.capture(act_and_download)
        self.size, self._device = size, device
        self._inputs, self._positions = optree.tree_map(Tensor.numpy, staged)
        self._outputs = optree.tree_map(Tensor.numpy, results)

    def __call__(self, inputs: Inputs, positions: Tensor) -> Outputs:
        count = len(positions)

        def put(staged: np.ndarray, leaf: np.ndarray) -> None:
            staged[:count] = leaf

        optree.tree_map(put, (self._inputs, self._positions), (inputs, positions.numpy()))
        self._replay()
        torch.cuda.current_stream(self._device).synchronize()
        outputs: Outputs = optree.tree_map(lambda leaf: leaf[:count].copy(), self._outputs)
        return outputs


class ActingGraphs:
    def __init__(self, acting: Acting, example: Inputs, graphs: list[_Graph]) -> None:
        self._acting, self._graphs = acting, graphs
        self._structure, self._settings = optree.tree_structure(example), self._current_settings()

    def act(self, inputs: Inputs) -> Outputs | None:
        """None if no graph fits: the batch is larger, or has no past yet, or a setting changed."""
        positions = self._acting.positions
        graph = next((each for each in self._graphs if each.size >= len(inputs.first)), None)
        if graph is None or positions is None or self._settings != self._current_settings():
            return None
        return (
            graph(inputs, positions) if optree.tree_structure(inputs) == self._structure else None
        )

    def _current_settings(self) -> list[Any]:
        acting = self._acting
        return [getattr(acting.settings, name) for name in acting._captured_settings or ()]


@torch.no_grad()
def capture_acting(
    acting: Acting, example: Inputs, sizes: Iterable[int], device: torch.device
) -> ActingGraphs | None:
    """`example` has one lane. No other thread may use the GPU meanwhile."""
    if acting._captured_settings is None:
        return None
    example = example._replace(reward=example.reward.astype(np.float32))
    # Not one of the updates' streams, whose workspaces are in use when these are replayed.
    stream, positions = torch.cuda.Stream(device, priority=-1), acting.positions
    stream.wait_stream(torch.cuda.current_stream(device))
    try:
        with torch.cuda.stream(stream):
            graphs = [_Graph(acting, example, size, device) for size in sorted(sizes)]
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        log.warning("acting cannot be a CUDA graph, and runs eagerly: %s", cause)
        return None
    finally:
        stream.synchronize()
        acting.positions = positions
    return ActingGraphs(acting, example, graphs)
