"""A step of `torch.optim`, with clipping, on the mean gradient of the job's learners.

It calls the functional forms, because the classes import torch's compiler. That adds 33 MiB to a
learner and 0.85 s to its start, which is a fifth of the time that CartPole takes to solve.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop

from rljob.algorithms import averaging
from rljob.networks import shapes

_EPSILON = 1e-5
_SHARED: dict[str, Any] = {"weight_decay": 0, "maximize": False}
_OPTIONS: dict[str, dict[str, Any]] = {
    "adam": {"beta1": 0.9, "beta2": 0.999, "amsgrad": False, "fused": True},
    "rmsprop": {"alpha": 0.99, "momentum": 0, "centered": False, "foreach": True},
    "centeredRmsprop": {"alpha": 0.95, "momentum": 0, "centered": True, "foreach": True},
}
# The compiler fuses by itself. Only this form of the plain one reads no tensor's value.
_TRACEABLE: dict[str, Any] = {"fused": False, "foreach": False, "differentiable": True}
_MOMENTS = {
    "adam": ("exp_avg", "exp_avg_sq"),
    "rmsprop": ("square_avg",),
    "centeredRmsprop": ("square_avg", "grad_avg"),
}


class Optimizer:
    """`factors` multiplies the learning rate of the network's submodules of those names.

    `other_factor` multiplies that of all others, and may change between steps.
    """

    def __init__(
        self,
        network: nn.Module,
        kind: str,
        max_gradient_norm: float = math.inf,
        factors: Mapping[str, float] = {},
        epsilon: float | None = None,
        other_factor: Tensor | None = None,
    ) -> None:
        self._kind, self._max_norm = kind, max_gradient_norm
        self._options = _SHARED | _OPTIONS[kind] | {"eps": epsilon or _EPSILON}
        named = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self.parameters = list(named.values())
        self._no_norm = self.parameters[0].new_full((), math.nan)
        self._state = {
            name: {key: torch.zeros_like(p) for key in _MOMENTS[kind]} | {"step": p.new_zeros(())}
            for name, p in named.items()
        }
        self._groups: dict[Tensor | float, list[tuple[Tensor, ...]]] = {}
        other = 1 if other_factor is None else other_factor
        for name, parameter in named.items():
            group = self._groups.setdefault(factors.get(name.partition(".")[0], other), [])
            group.append((parameter, *self._state[name].values()))

    def step(self, loss: Tensor, learning_rate: Tensor | float) -> Tensor:
        """Returns the gradient's norm before clipping."""
        backward(loss, self)
        return self.apply(learning_rate)

    @torch.no_grad()
    def apply(self, learning_rate: Tensor | float) -> Tensor:
        """The second half of `step`. With no limit on the norm, it gives NaN in its place."""
        norm, excess = self._no_norm, None
        traced = shapes.is_tracing()
        options = self._options | _TRACEABLE if traced and self._kind == "adam" else self._options
        if self._max_norm < math.inf:
            foreach = False if traced else None
            gradients = [p.grad for p in self.parameters if p.grad is not None]
            norm = nn.utils.get_total_norm(gradients, foreach=foreach)
            if options.get("fused"):
                # It divides by this as it reads each gradient, which saves a pass over them.
                excess = (norm / self._max_norm).clamp(min=1)
            else:
                nn.utils.clip_grads_with_norm_(self.parameters, self._max_norm, norm, foreach)
        for factor, group in self._groups.items():
            if not (moving := [each for each in group if each[0].grad is not None]):
                continue
            parameters, *moments, steps = map(list[Any], zip(*moving, strict=True))
            gradients = [parameter.grad for parameter in parameters]
            plain = not isinstance(factor, Tensor) and factor == 1
            rate = learning_rate if plain else learning_rate * factor
            # A traced step cannot read a rate, or divide by one of 0, so it is scaled afterwards.
            moved = list(map(torch.zeros_like, parameters)) if traced else parameters
            own: dict[str, Any] = {
                "lr": 1 if traced else rate,
                "capturable": norm.is_cuda,
                **options,
            }
            first, second = (*moments, [])[:2]
            if self._kind == "adam":
                adam(moved, gradients, first, second, [], steps, grad_scale=excess, **own)
            else:
                rmsprop(moved, gradients, first, second, [], steps, **own)
            for parameter, change in zip(parameters, moved, strict=True) if traced else ():
                parameter.add_(change * rate)
        return norm

    def state_dict(self) -> dict[str, Any]:
        """By the parameters' names, and without the settings, which a resumed run may change."""
        return {"optimizer": self._kind, "moments": self._state}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if state["optimizer"] != self._kind:
            raise ValueError(f"the optimizer is {state['optimizer']} there and {self._kind} here")
        for name, saved in state["moments"].items():
            for key, moment in self._state.get(name, {}).items():
                moment.copy_(saved[key])


def backward(loss: Tensor, *optimizers: Optimizer) -> None:
    """The first half of a step, which several optimisers can take in one pass."""
    parameters = [parameter for each in optimizers for parameter in each.parameters]
    for parameter in parameters:
        parameter.grad = None
    averaging.backward(loss, parameters)
