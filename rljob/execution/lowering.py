"""Forms of some operations that the compiler makes faster code of than of torch's own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.polynomial import polynomial
from torch import Tensor

from rljob.execution.tracing import Layout, aten

# Lambert's continued fraction of this depth is within 7e-7 of the tanh, which rounds to 1 beyond 8.
_DEPTH, _SATURATED = 11, 8
# Below this many multiplications, a call of the library costs more than the product.
_SMALL_PRODUCT = 2**14
# With fewer, the fixed cost of two more operations outweighs what they save.
_MANY_VALUES = 2**13


def _fraction() -> tuple[list[float], list[float]]:
    """The coefficients of p and q, lowest first, in tanh x = x · p(x²) / q(x²)."""
    q, p = np.array([2.0 * _DEPTH - 1]), np.ones(1)
    for level in range(_DEPTH - 1, 0, -1):
        q, p = polynomial.polyadd((2 * level - 1) * q, polynomial.polymulx(p)), q
    return (p / q[0]).tolist(), (q / q[0]).tolist()


def tanh(values: Tensor) -> Any:
    """Only arithmetic, which is several times as fast as a call for each vector."""
    if values.dtype != torch.float32:
        return NotImplemented
    bounded = values.clamp(-_SATURATED, _SATURATED)
    p, q = (_horner(coefficients, bounded * bounded) for coefficients in _fraction())
    return (bounded * p / q).clamp(-1, 1)


def gains_from_sigmoid(values: Tensor | Layout) -> bool:
    """Whether an eager tanh is best found as 2σ(2x) − 1, which on AMD's CPUs is 3 times as fast.

    That form is exact only to the spacing of numbers near 1, which is wide in bfloat16.
    """
    return values.dtype == torch.float32 and math.prod(values.shape) >= _MANY_VALUES


def _horner(coefficients: list[float], points: Tensor) -> Any:
    total: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * points + coefficient
    return total


def mm(left: Tensor, right: Tensor) -> Any:
    (rows, inner), columns = left.shape, right.shape[1]
    if left.dtype != torch.float32:
        return NotImplemented
    if inner == 1:
        return left * right
    if rows == 1 and inner * columns <= _SMALL_PRODUCT:
        return (left[:, :, None] * right).sum(1)
    return NotImplemented


def addmm(bias: Tensor, left: Tensor, right: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    """The sum joins the loop that follows, where the library would first copy the bias."""
    if left.dtype != torch.float32 or (beta, alpha) != (1, 1):
        return NotImplemented
    return left @ right + bias


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.tanh.default: tanh,
    aten.tanh_.default: lambda values: values.copy_(values.tanh()),
    aten.mm.default: mm,
    aten.addmm.default: addmm,
    aten.baddbmm.default: addmm,
}
