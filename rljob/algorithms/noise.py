"""Exploration noise that is correlated in time. It travels beside the recurrent state."""

import torch
from torch import Tensor

from rljob.connectors import Inputs, Outputs
from rljob.data.unroll import Unroll

# A draw of exactly 0 or 1 would be an infinite action.
_EDGE = 1e-6


class Noise:
    """One step's `normal` numbers [1, B, elements], each a standard normal whatever came before.

    They are `correlation` times the lane's last ones, and fresh ones for the rest of the variance.
    """

    def __init__(self, inputs: Inputs, fresh: Tensor, correlation: float) -> None:
        self.normal, self.inputs = fresh, inputs
        if inputs.state is not None:
            *core, last = inputs.state if isinstance(inputs.state, tuple) else (inputs.state,)
            mixed = correlation * last + (1 - correlation**2) ** 0.5 * fresh
            self.normal = torch.where(inputs.first[..., None], fresh, mixed)
            self.inputs = inputs._replace(state=core[0] if core else None)

    @property
    def uniform(self) -> Tensor:
        return ((1 + torch.erf(self.normal * 0.5**0.5)) / 2).clamp(_EDGE, 1 - _EDGE)

    def carried_by(self, outputs: Outputs) -> Outputs:
        own = self.normal[0]
        return outputs._replace(state=own if outputs.state is None else (outputs.state, own))


def without_noise(unroll: Unroll) -> Unroll:
    """With only the network's own state."""
    return unroll._replace(state=unroll.state[0] if isinstance(unroll.state, tuple) else None)
