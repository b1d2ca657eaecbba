"""Parameters as views of one vector, so that a step on all of them is one operation."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

_ALIGNED = 16


class FlatParameters:
    """It moves them into its vector, where each keeps the order of its axes in memory."""

    def __init__(self, named: Mapping[str, Tensor]) -> None:
        # Products are faster from aligned addresses, which one odd size would spoil for all after.
        self.named = dict(sorted(named.items(), key=lambda each: each[1].numel() % _ALIGNED > 0))
        self.parameters = list(self.named.values())
        self._axes = [
            sorted(range(each.ndim), key=each.stride, reverse=True) for each in self.parameters
        ]
        self.vector = self.join(each.detach() for each in self.parameters)
        for parameter, view in zip(self.parameters, self.views(self.vector), strict=True):
            parameter.data = view

    def is_whole(self) -> bool:
        """Whether the parameters are still views of the vector."""
        return all(
            each.untyped_storage() is self.vector.untyped_storage() for each in self.parameters
        )

    def join(self, tensors: Iterable[Tensor]) -> Tensor:
        """One tensor for each parameter, such as its gradient, as a vector."""
        each = zip(tensors, self._axes, strict=True)
        return torch.cat([tensor.permute(axes).reshape(-1) for tensor, axes in each])

    def views(self, vector: Tensor) -> list[Tensor]:
        parts = vector.split([each.numel() for each in self.parameters])
        return [
            part.view(like.permute(axes).shape).movedim(list(range(like.ndim)), axes).view_as(like)
            for part, like, axes in zip(parts, self.parameters, self._axes, strict=True)
        ]
