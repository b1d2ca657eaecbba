"""Computing in bfloat16. Weights, optimisers, outputs and losses stay in float32."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Literal

import torch
from torch import nn

from rljob.errors import InputError
from rljob.networks.encoding.encoders import Image
from rljob.networks.layers.normalized import NormalizedEnsemble
from rljob.networks.torsos import Torso

Precision = Literal["float32", "images", "torsos"]
"""Other than `float32`, it names what runs in bfloat16."""

# In multiplications.
_LARGE_PRODUCT = 2**22


def has_bfloat16(device: torch.device) -> bool:
    """Where it is only emulated, it is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return bool(torch.cpu._is_avx512_bf16_supported())


def choose_precision(asked: str, device: torch.device) -> Precision:
    if asked == "bfloat16" and not has_bfloat16(device):
        raise InputError(
            f"learner.precision is bfloat16, which this {device.type.upper()} device lacks"
        )
    if asked == "float32" or not has_bfloat16(device):
        return "float32"
    return "torsos" if asked == "bfloat16" else "images"


def set_precision(network: nn.Module, precision: Precision) -> None:
    for module in network.modules():
        if isinstance(module, Image):
            module.reduced = precision != "float32"
        elif isinstance(module, Torso):
            module.reduced = precision == "torsos"
        elif isinstance(module, NormalizedEnsemble):
            module.reduced = precision != "float32" and module.members > 1


def image_weights(network: nn.Module) -> set[str]:
    """The names of the weights that any precision but `float32` rounds to bfloat16 before use."""
    return {
        name
        for path, image in network.named_modules()
        if isinstance(image, Image)
        for inner, layer in image.named_modules(prefix=path)
        if isinstance(layer, nn.Conv2d | nn.Linear)
        for name, _ in layer.named_parameters(inner)
    }


@contextlib.contextmanager
def full_precision(networks: Iterable[nn.Module]) -> Iterator[None]:
    """As a saved policy acts."""
    modules = (module for network in networks for module in network.modules())
    reduced = [each for each in modules if isinstance(each, Image | Torso) and each.reduced]
    for module in reduced:
        module.reduced = False
    try:
        yield
    finally:
        for module in reduced:
            module.reduced = True


def onednn_is_faster(network: nn.Module, batch_size: int) -> bool:
    """Whether the network's float32 products gain from `onednn_products`.

    It is for a processor with bfloat16. On AMD's, MKL does not use AVX-512, and oneDNN is twice as
    fast for large products. It costs about 12 µs more for each call, and with AMX it would round.
    """
    sizes = [p.shape[-2] * p.shape[-1] for p in network.parameters() if p.is_cpu and p.ndim > 1]
    if batch_size * max(sizes, default=0) < _LARGE_PRODUCT:
        return False
    unrounded = torch.full((256, 256), 1 + 2**-20)
    with onednn_products():
        return torch.equal(unrounded @ torch.eye(256), unrounded)


@contextlib.contextmanager
def onednn_products() -> Iterator[None]:
    """torch gives float32 products to oneDNN only along with permission to round them."""
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = before
