"""One encoder for each kind of simple space. Each maps a batch to [N, size] floats."""

import math
from contextlib import nullcontext
from itertools import islice

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box, MultiBinary
from torch import Tensor, nn

from rljob import spaces
from rljob.execution import tracing
from rljob.networks.encoding import images
from rljob.networks.encoding.entities import EntitySet
from rljob.spaces import Entities, Tokens

# A higher bound than that of 16 bits more likely stands for none.
_BRIGHTEST = 2**16


_FIRST_FRAMES = 2000
# A later scene may differ from the first frames everywhere, and must not swamp the network.
_MOST_AMPLIFICATION = 10
# A CPU takes a large batch in pieces, so that each convolution finds its input in the cache.
_PIECE_VALUES = 1_000_000
_FEW_PLANES = 4


class Encoder(nn.Module):
    size: int


def plain_encoder(space: Space) -> Encoder | EntitySet:
    """The encoder for a part that is not treated as an image."""
    if isinstance(space, Entities):
        return EntitySet(space)
    if isinstance(space, Tokens):
        return Instruction(space)
    return Flat(space) if isinstance(space, Box | MultiBinary) else OneHot(space)


class Flat(Encoder):
    def __init__(self, space: Box | MultiBinary) -> None:
        super().__init__()
        self.size = math.prod(space.shape)
        self._scale = _scale(space) if space.dtype == np.uint8 else 1.0

    def forward(self, batch: Tensor) -> Tensor:
        flat = (batch if batch.ndim == 2 else batch.reshape(-1, self.size)).float()
        return flat if self._scale == 1 else flat * self._scale


class OneHot(Encoder):
    def __init__(self, space: Space) -> None:
        super().__init__()
        sizes = spaces.choices(space)
        self.size = sum(sizes)
        self.offsets = nn.Buffer(torch.tensor(np.cumsum([0, *sizes[:-1]])), persistent=False)

    def forward(self, batch: Tensor) -> Tensor:
        count = batch.shape[0]
        ones = batch.unsqueeze(1) if batch.ndim == 1 else batch.reshape(count, -1) + self.offsets
        return torch.zeros(count, self.size, device=batch.device).scatter_(1, ones, 1.0)


class Image(Encoder):
    """Takes the channels before or after the pixels, with or without a stack of frames.

    It subtracts the mean of a run's first frames and amplifies the rest. Otherwise a still
    background drowns what moves, and switches most filters off before they have learned anything.
    """

    reduced = False
    """It computes in bfloat16."""

    def __init__(self, space: Box, network: str, layer_norm: bool = False) -> None:
        super().__init__()
        axis = spaces.image_axes(space.shape)
        assert axis is not None
        height, width = space.shape[axis : axis + 2]
        self._axes = (axis + 1, axis + 2)
        self._pixels = (height, width, math.prod(space.shape) // (height * width))
        self._scale = _scale(space)
        self._piece = max(1, _PIECE_VALUES // math.prod(space.shape))
        self._known_settled = False
        self.layers = images.NETWORKS[network]((self._pixels[2], height, width))
        self.size = self.layers[-2].out_features  # type: ignore[assignment]
        self._dense = len(self.layers) - 2
        if layer_norm:
            self.layers.insert(len(self.layers) - 1, nn.LayerNorm(self.size))
        self.gain = nn.Buffer(torch.tensor(float(self._scale)))
        self.offset = nn.Buffer(torch.zeros(self._pixels))
        self.frames = nn.Buffer(torch.zeros((), dtype=torch.float64), persistent=False)
        self.mean = nn.Buffer(torch.zeros(space.shape, dtype=torch.float64), persistent=False)
        self.mean_square = nn.Buffer(torch.zeros((), dtype=torch.float64), persistent=False)
        self.settled = nn.Buffer(torch.tensor(False))

    def forward(self, batch: Tensor) -> Tensor:
        exporting = torch.compiler.is_exporting()
        pieces = batch.split(self._piece) if batch.is_cpu and not exporting else (batch,)
        with torch.autocast(batch.device.type, torch.bfloat16) if self.reduced else nullcontext():
            maps = [self._convolve(piece) for piece in pieces]
            features = maps[0] if len(maps) == 1 else torch.cat(maps)
            for layer in islice(self.layers, self._dense, None):
                features = layer(features)
        return features.float()

    def observe(self, frames: np.ndarray, valid: np.ndarray) -> None:
        # Reading `settled` would wait for a GPU.
        self._known_settled = self._known_settled or bool(self.settled)
        if self._known_settled or not valid.any():
            return
        # One row at a time, since doubles take eight times the room of bytes.
        for row, lanes in zip(frames[-len(valid) :], valid, strict=True):
            if lanes.any() and self.frames < _FIRST_FRAMES:
                seen = torch.as_tensor(row[np.flatnonzero(lanes)]).to(self.mean) * self._scale
                self.frames.add_(len(seen))
                share = len(seen) / self.frames
                self.mean.add_(share * (seen.mean(0) - self.mean))
                self.mean_square.add_(share * (seen.square().mean() - self.mean_square))
        variance = self.mean_square - self.mean.square().mean()
        amplification = variance.clamp(min=_MOST_AMPLIFICATION**-2).rsqrt()
        self.gain.copy_(self._scale * amplification)
        self.offset.copy_(self._channels_last(-amplification * self.mean[None])[0])
        self.settled.copy_(self.frames >= _FIRST_FRAMES)

    def _convolve(self, batch: Tensor) -> Tensor:
        pixels = self._channels_last(batch).to(torch.float32, copy=True)
        maps = pixels.mul_(self.gain).add_(self.offset).permute(0, 3, 1, 2)
        for layer in islice(self.layers, self._dense):
            maps = layer(maps)
        return maps

    def _channels_last(self, batch: Tensor) -> Tensor:
        """Convolutions are fastest with channels last in memory, and bytes are cheapest to move."""
        pixels = batch.movedim(self._axes, (1, 2)).reshape(-1, *self._pixels)
        if pixels.is_cpu and pixels.stride(2) == 1 and 1 < self._pixels[2] <= _FEW_PLANES:
            # A CPU interleaves a few whole planes faster than it gathers each pixel.
            return torch.stack(pixels.unbind(3), 3)
        return pixels.contiguous()


class Instruction(Encoder):
    """IMPALA's text encoder: embedded words, and an LSTM's state after the last of them."""

    size = 64

    def __init__(self, space: Tokens) -> None:
        super().__init__()
        self.embedding = nn.Embedding(space.buckets + 1, 20, padding_idx=0)
        self.lstm = nn.LSTM(20, self.size, batch_first=True)
        # Forget gates start open, or a word would fade by half with each word after it.
        nn.init.ones_(self.lstm.get_parameter("bias_ih_l0")[self.size : 2 * self.size])

    def forward(self, batch: Tensor) -> Tensor:
        if not batch.is_cpu or torch.compiler.is_exporting():
            return self._read(batch)
        tracing.stay_eager()
        # An instruction repeats at every step of an episode, so each is read once.
        longest = max(1, int(batch.count_nonzero(dim=1).max()))
        texts, which = _distinct_rows(batch[:, :longest], self.embedding.num_embeddings)
        return self._read(texts)[which]

    def _read(self, texts: Tensor) -> Tensor:
        lengths = texts.count_nonzero(dim=1)
        states, _ = self.lstm(self.embedding(texts))
        last: Tensor = states[torch.arange(texts.shape[0], device=texts.device), lengths - 1]
        return last * (lengths > 0)[:, None]


def _distinct_rows(rows: Tensor, base: int) -> tuple[Tensor, Tensor]:
    """As `torch.unique` over rows, which on a CPU compares them one element at a time."""
    which = torch.zeros(len(rows), dtype=torch.int64, device=rows.device)
    for column in rows.unbind(1):
        kinds, which = torch.unique(which * base + column, return_inverse=True)
    return rows.new_empty(len(kinds), rows.shape[1]).index_copy_(0, which, rows), which


def _scale(space: Box | MultiBinary) -> float:
    """Brings intensities between 0 and 1, whatever their type."""
    if isinstance(space, Box) and space.low.min() >= 0 and 1 < space.high.max() <= _BRIGHTEST:
        return 1 / float(space.high.max())
    return 1.0
