"""Compiling a whole update for the CPU: the losses, their gradients and the optimiser's step.

The update of a small network is some 300 operations, each of which takes longer to dispatch than to
compute. `torch.compile` would split it at the backward pass and at Python that it cannot follow, so
it is given a trace of the operations.
"""

import logging
import time
from collections.abc import Callable
from typing import Any

import optree
import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from rljob.networks import shapes

log = logging.getLogger(__name__)

_OPTIONS: dict[str, Any] = {
    "cpp_wrapper": True,
    "size_asserts": False,
    # The same random numbers as without compiling.
    "fallback_random": True,
    "cpp.use_decompose_tanh": True,
}


class Compiled:
    """Does what `function` did with `arguments`, for the leaves of others in the same form.

    Making it calls the function once, and `first_result` is what that gave.
    """

    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        leaves, structure = optree.tree_flatten(arguments)
        self.first_result: Any = None

        def flat(*given: Tensor) -> Any:
            self.first_result = function(*structure.unflatten(given))
            return optree.tree_leaves(self.first_result)

        # oneDNN's LSTM keeps what its backward pass needs only while gradients are on.
        with shapes.tracing(), torch.backends.mkldnn.flags(False, allow_tf32=None):
            # Two arguments that are one tensor now may be two later.
            trace = make_fx(flat)(*(leaf.contiguous().clone() for leaf in leaves))
        self._structure, self._built = optree.tree_structure(self.first_result), False
        self._run = torch.compile(trace, fullgraph=True, dynamic=False, options=_OPTIONS)

    @torch.no_grad()
    def __call__(self, leaves: list[Tensor]) -> Any:
        """The first call runs the compiler."""
        start = time.monotonic()
        outputs = self._run(*(leaf.contiguous() for leaf in leaves))
        if not self._built:
            self._built = True
            log.info("compiled the update in %.0f s", time.monotonic() - start)
        return self._structure.unflatten(outputs)
