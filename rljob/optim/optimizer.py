"""Adam and RMSprop, with clipping, on the mean gradient of the job's learners.

torch's own classes import its compiler, and take a step for each tensor.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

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


class Optimizer:
    """Trains the `named` parameters, as one vector. Its steps can be traced, unlike torch's.

    `kind` is `adam`, `rmsprop` or `centeredRmsprop`. `factors` multiplies the learning rate of the
    submodules of those names. `other_factors` multiply that of all others, and may change between
    steps. `betas` are the decays of the gradient's mean and of its square's, and `weight_decay` is
    decoupled from the gradient, as in AdamW.
    """

    def __init__(
        self,
        named: Mapping[str, Tensor],
        kind: str,
        max_gradient_norm: float = math.inf,
        factors: Mapping[str, float] = {},
        epsilon: float | None = None,
        other_factors: Sequence[Tensor] = (),
        betas: tuple[float, float] | None = None,
        weight_decay: float = 0.0,
    ) -> None:
        self._decays = list(reversed(betas) if betas else _MOMENTS[kind].values())
        self._weight_decay = weight_decay
        self._kind, self._max_norm, self._epsilon = kind, max_gradient_norm, epsilon or _EPSILON
        self.flat = flat = FlatParameters({k: p for k, p in named.items() if p.requires_grad})
        self._moments = {name: torch.zeros_like(flat.vector) for name in _MOMENTS[kind]}
        self._steps = flat.vector.new_zeros(())
        own = [factors.get(name.partition(".")[0]) for name in flat.named]
        self._other_factors = other_factors if None in own else ()
        columns: list[list[float]]
        if self._other_factors and set(own) != {None}:
            columns = [[each or 0 for each in own], [each is None for each in own]]
        else:
            columns = [] if set(own) <= {None, 1} else [[1 if f is None else f for f in own]]
        self._factors = [flat.join(map(torch.full_like, flat.parameters, c)) for c in columns]
        """If the weights differ, each one's own factor, and whether it takes `other_factors`."""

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
        state = (self.flat.vector, self._steps, *self._moments.values())
        before = [] if go is None else [each.clone() for each in state]
        self._descend(gradient, learning_rate)
        if go is not None:
            for new, old in zip(state, before, strict=True):
                new.copy_(torch.where(go, new, old))
        return norm

    def _descend(self, gradient: Tensor, learning_rate: Tensor | float) -> None:
        """In place, since new tensors for a large network would not fit in the CPU's cache."""
        steps, decays = self._steps.add_(1), self._decays
        squares, *means = self._moments.values()
        squares.mul_(decays[0]).addcmul_(gradient, gradient, value=1 - decays[0])
        squares.clamp_(min=_NEGLIGIBLE)
        for mean in means:
            torch.hardshrink(mean.lerp_(gradient, 1 - decays[1]), _NEGLIGIBLE, out=mean)
        if self._kind == "adam":
            biases = [-torch.expm1(steps * math.log(decay or _NEGLIGIBLE)) for decay in decays]
            root = biases[0].sqrt()
            direction = means[0] / squares.sqrt().add_(self._epsilon * root)
            if self._weight_decay:
                direction.mul_(root / biases[1])
            else:
                learning_rate = learning_rate * root / biases[1]
        else:
            variance = (squares - means[0].square()).clamp_(min=0) if means else squares
            direction = gradient / variance.sqrt().add_(self._epsilon)
        if self._weight_decay:
            direction.add_(self.flat.vector, alpha=self._weight_decay)
        other: Any = math.prod(self._other_factors)
        match self._factors:
            case [own, takes_other]:
                direction.mul_(own.addcmul(takes_other, other))
            case [own]:
                direction.mul_(own)
            case _:
                learning_rate = learning_rate * other
        self.flat.vector.sub_(direction.mul_(learning_rate))

    def state_dict(self) -> dict[str, Any]:
        """By the parameters' names, and without the settings, which a resumed run may change."""
        views = {key: self.flat.views(moment) for key, moment in self._moments.items()}
        moments = {
            name: {key: each[index] for key, each in views.items()} | {"step": self._steps}
            for index, name in enumerate(self.flat.named)
        }
        return {"optimizer": self._kind, "moments": moments}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Takes what `state_dict` gave."""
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
