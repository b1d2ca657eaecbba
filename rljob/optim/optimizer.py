"""Adam and RMSprop, with clipping, on the mean gradient of the job's learners.

torch's own classes import its compiler, and take a step for each tensor.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import hardshrink

from rljob.optim.averaging import average_in_place
from rljob.optim.flat import FlatParameters

_EPSILON = 1e-5
# For each kind, the names that torch has for its means of the gradient and its square, and decays.
_MOMENTS: dict[str, dict[str, float]] = {
    "adam": {"exp_avg_sq": 0.999, "exp_avg": 0.9},
    "rmsprop": {"square_avg": 0.99},
    "centeredRmsprop": {"square_avg": 0.95, "grad_avg": 0.95},
}
# The moments of a weight with no gradient decay to denormal numbers, on which a CPU is very slow.
_NEGLIGIBLE = 1e-30
# In a vector of factors, it marks the weights that have none of their own.
_OTHER = -1.0


class Optimizer:
    """`factors` multiplies the learning rate of the submodules of those names.

    `other_factors` multiply that of all others, and may change between steps.
    """

    def __init__(
        self,
        named: Mapping[str, Tensor],
        kind: str,
        max_gradient_norm: float = math.inf,
        factors: Mapping[str, float] = {},
        epsilon: float | None = None,
        other_factors: Sequence[Tensor] = (),
    ) -> None:
        self._kind, self._max_norm, self._epsilon = kind, max_gradient_norm, epsilon or _EPSILON
        self.flat = flat = FlatParameters({k: p for k, p in named.items() if p.requires_grad})
        self._moments = {name: torch.zeros_like(flat.vector) for name in _MOMENTS[kind]}
        self._steps = flat.vector.new_zeros(())
        own = [factors.get(name.partition(".")[0], _OTHER) for name in flat.named]
        self._other_factors = other_factors if _OTHER in own else ()
        own = own if self._other_factors else [abs(each) for each in own]
        self._factors = None
        if set(own) not in ({1}, {_OTHER}):
            self._factors = flat.join(map(torch.full_like, flat.parameters, own))

    def step(self, loss: Tensor, learning_rate: Tensor | float, go: Tensor | None = None) -> Tensor:
        """Returns the gradient's norm before clipping. Unless `go` holds, nothing changes."""
        return self.apply(gradients(loss, self)[0], learning_rate, go)

    @torch.no_grad()
    def apply(
        self, gradient: Tensor, learning_rate: Tensor | float, go: Tensor | None = None
    ) -> Tensor:
        """The second half of `step`."""
        norm: Tensor = torch.linalg.vector_norm(gradient)
        if self._max_norm < math.inf:
            gradient = gradient * (self._max_norm / norm).clamp(max=1)
        steps, decays = self._steps + 1, list(_MOMENTS[self._kind].values())
        moments = [
            hardshrink(moment.lerp(seen, 1 - decay), _NEGLIGIBLE)
            for moment, seen, decay in zip(
                self._moments.values(), (gradient * gradient, gradient), decays, strict=False
            )
        ]
        if self._kind == "adam":
            biases = [-torch.expm1(steps * math.log(decay)) for decay in decays]
            root = biases[0].sqrt()
            direction = moments[1] / moments[0].sqrt().add_(self._epsilon * root)
            learning_rate = learning_rate * root / biases[1]
        else:
            variance = moments[0] - moments[1].square() if moments[1:] else moments[0]
            direction = gradient / variance.clamp(min=0).sqrt_().add_(self._epsilon)
        weights = self.flat.vector - self._scaled(direction).mul_(learning_rate)
        state = (self.flat.vector, self._steps, *self._moments.values())
        for old, new in zip(state, (weights, steps, *moments), strict=True):
            old.copy_(new if go is None else torch.where(go, new, old))
        return norm

    def _scaled(self, direction: Tensor) -> Tensor:
        factors = self._factors
        if self._other_factors:
            other = functools.reduce(torch.mul, self._other_factors)
            factors = other if factors is None else torch.where(factors < 0, other, factors)
        return direction if factors is None else direction.mul_(factors)

    def state_dict(self) -> dict[str, Any]:
        """By the parameters' names, and without the settings, which a resumed run may change."""
        views = {key: self.flat.views(moment) for key, moment in self._moments.items()}
        moments = {
            name: {key: each[index] for key, each in views.items()} | {"step": self._steps}
            for index, name in enumerate(self.flat.named)
        }
        return {"optimizer": self._kind, "moments": moments}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state["optimizer"] != self._kind:
            raise ValueError(f"the optimizer is {state['optimizer']} there and {self._kind} here")
        own = self.state_dict()["moments"]
        known = {name: saved for name, saved in state["moments"].items() if name in own}
        for name, saved in known.items():
            for key in self._moments:
                own[name][key].copy_(saved[key])
        self._steps.fill_(max((float(saved["step"]) for saved in known.values()), default=0))


def gradients(loss: Tensor, *optimizers: Optimizer) -> list[Tensor]:
    """The first half of a step, which several optimisers can take in one pass."""
    parameters = [each for optimizer in optimizers for each in optimizer.flat.parameters]
    found = iter(torch.autograd.grad(loss, parameters, materialize_grads=True))
    vectors = [each.flat.join([next(found) for _ in each.flat.parameters]) for each in optimizers]
    return average_in_place(vectors)
