"""Forms of some operations that the compiler makes faster code of than of torch's own."""

import math
from typing import Any

import numpy as np
import torch
from numpy.polynomial import polynomial
from torch import Tensor, fx

from rljob.execution.tracing import Layout, aten

# Lambert's continued fraction of this depth is within 7e-7 of the tanh, which rounds to 1 beyond 8.
_DEPTH, _SATURATED = 11, 8
# Below this many multiplications, a call of the library costs more than the product.
_SMALL_PRODUCT = 2**16
# Between these sizes, and with whole vectors in a row, Inductor's template beats the libraries.
_LEAST_TEMPLATE, _MOST_TEMPLATE, _VECTOR = 2**14, 2**23, 16
# Each takes up to half a second to compile, and an LSTM has some at every step.
_MOST_TEMPLATES, _MOST_FRACTIONS = 12, 16
_PRODUCTS = (aten.mm.default, aten.bmm.default, aten.addmm.default, aten.baddbmm.default)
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


def product(left: Tensor, right: Tensor, template: bool, in_batches: bool) -> Tensor:
    """Of two matrices, or of two batches of them."""
    (rows, inner), columns = left.shape[-2:], right.shape[-1]
    size = rows * inner * columns
    if inner == 1:
        return left * right
    if template:
        return torch.bmm(_by_rows(left), _by_rows(right)).view(*left.shape[:-1], columns)
    if size <= _SMALL_PRODUCT and min(rows, inner, columns) < _VECTOR:
        return (left[..., None] * right[..., None, :, :]).sum(-2)
    if left.ndim == 3 and not in_batches:
        return torch.stack([one @ other for one, other in zip(left, right, strict=True)])
    return left @ right


def _by_rows(matrices: Tensor) -> Any:
    """Inductor's template takes batches of matrices that lie row by row."""
    rows, columns = matrices.shape[-2:]
    batch = matrices.contiguous().view(-1, rows, columns)
    if matrices.is_contiguous():
        return batch
    return torch.ops.prims.inductor_force_stride_order(batch, (rows * columns, columns, 1))


def rewrite(graph: fx.Graph, templates: bool) -> None:
    """With `templates`, every batched product that is left is one for Inductor's template."""
    # They register the operations that tell Inductor what to keep in memory.
    from torch._inductor import inductor_prims, test_operators  # noqa: F401

    plain = [node for node in graph.nodes if not node.kwargs and _dtype(node) == torch.float32]
    products = [node for node in plain if node.target in _PRODUCTS]
    tanhs = [node for node in plain if node.target in (aten.tanh.default, aten.tanh_.default)]
    largest = sorted(products, key=_template_size)[-_MOST_TEMPLATES:] if templates else []
    for node in [each for each in graph.nodes if _is_spread(each) or _is_index(each)]:
        with graph.inserting_after(node):
            kept = graph.call_function(torch.ops._inductor_test.realize.default, (node,))
        kept.meta["val"] = node.meta["val"]
        node.replace_all_uses_with(kept, lambda user, own=kept: user is not own)
    for node in plain:
        if node.target in _PRODUCTS:
            template = node in largest and _template_size(node) > 0
            node.target, node.kwargs = _affine, {"template": template, "in_batches": not templates}
        elif node in tanhs and len(tanhs) <= _MOST_FRACTIONS:
            node.target = _tanh if node.target is aten.tanh.default else _tanh_in_place


def _affine(*operands: Tensor, template: bool, in_batches: bool) -> Tensor:
    """A bias joins the loop that follows, where the library would first copy it."""
    *bias, left, right = operands
    result = product(left, right, template, in_batches)
    return result + bias[0] if bias else result


def _tanh(values: Tensor) -> Any:
    """It is kept in memory, or each loop that reads it would compute it again."""
    return torch.ops._inductor_test.realize(tanh(values))


def _tanh_in_place(values: Tensor) -> Tensor:
    return values.copy_(_tanh(values))


def _dtype(node: fx.Node) -> torch.dtype | None:
    return getattr(node.meta.get("val"), "dtype", None)


def _template_size(node: fx.Node) -> int:
    """A product's multiplications, or 0 if the template does not suit it."""
    left: Any = node.args[-2]
    (rows, inner), columns = left.meta["val"].shape[-2:], node.meta["val"].shape[-1]
    size = rows * inner * columns
    is_full = columns % _VECTOR == 0 and min(rows, inner) > 1
    suits = is_full and _LEAST_TEMPLATE <= size <= _MOST_TEMPLATE
    return int(suits * node.meta["val"].numel() * inner)


def _is_index(node: fx.Node) -> bool:
    """Whether it computes the places of a gather, which each gather would compute again."""
    gathers = (user for user in node.users if user.target is aten.index.Tensor)
    return node.op != "placeholder" and any(node is not each.args[0] for each in gathers)


def _is_spread(node: fx.Node) -> bool:
    """Whether it computes one number for a loop, which would compute it again at each turn."""

    def size(each: fx.Node) -> int:
        value = each.meta.get("val")
        return value.numel() if isinstance(value, Tensor) else 0

    if torch.Tag.pointwise not in getattr(node.target, "tags", ()) or size(node) != 1:
        return False
    operation: Any = node.target
    return not operation._schema.is_mutable and any(size(user) > _VECTOR for user in node.users)
