"""Standardising by running moments that are part of a network."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rljob.connectors.running import Moments, Scaling, floor
from rljob.data.transfers import upload


class RunningScale(nn.Module):
    def __init__(self, shape: tuple[int, ...], scaling: Scaling, any_scale: bool) -> None:
        super().__init__()
        self._clip, self._epsilon, self._any_scale = scaling.clip, scaling.epsilon, any_scale
        initial = map(torch.from_numpy, Moments.of(np.empty((0, *shape))))
        self.samples, self.mean, self.variance = map(nn.Buffer, initial)

    def forward(self, batch: Tensor) -> Tensor:
        standard: Tensor
        if self._any_scale:
            epsilon: Any = self._epsilon
            if epsilon and torch.compiler.is_exporting():
                # ONNX would round a plain number to single precision, in which it is 0.
                epsilon = torch.tensor(epsilon, dtype=torch.float64)
            variance = self.variance + floor(self.mean, epsilon)
            standard = (batch - self.mean) * variance.rsqrt()
        else:
            standard = (batch - self.mean.float()) * (self.variance.float() + 1e-12).rsqrt()
        return standard.clamp(-self._clip, self._clip).float()

    def observe(self, values: np.ndarray) -> None:
        """The values of single frames serve for every place in a stack."""
        if len(values):
            own: Any = Moments(self.samples, self.mean, self.variance)  # type: ignore[arg-type]
            seen = upload(Moments.of(values), self.mean.device)
            for buffer, merged in zip(own, own.joined(seen), strict=True):
                buffer.copy_(merged)
