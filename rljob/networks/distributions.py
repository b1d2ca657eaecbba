"""A distribution over any action space: independent across its parts.

`torch.distributions` checks and broadcasts its arguments at a cost above that of a small network.
"""

import math
from collections.abc import Sequence
from typing import Any

import optree
import torch
from gymnasium import Space
from gymnasium.spaces import Box, MultiBinary
from torch import Tensor, nn

from rljob import spaces
from rljob.connectors.masks import allowed
from rljob.networks.layers.dense import linear
from rljob.spaces import Tree
from rljob.spec.sections.agents import Model

# Finite, so that a forbidden choice's 0 × log 0 is 0 and not NaN.
_FORBIDDEN = -1e9
_LOG_SQRT_2PI = math.log(2 * math.pi) / 2


class _Choices:
    """Keeps the choices on the first axis, where torch reduces a short axis far faster."""

    def __init__(self, logits: Tensor, sizes: list[int]) -> None:
        self._logits, self._sizes = logits, sizes
        # A mode needs none, but a gradient must not depend on where they are first asked for.
        self._known = self._log_softmax() if logits.requires_grad else []

    @property
    def _logs(self) -> list[Tensor]:
        self._known = self._known or self._log_softmax()
        return self._known

    def _log_softmax(self) -> list[Tensor]:
        return [each.log_softmax(0) for each in _split(self._logits.movedim(-1, 0), self._sizes, 0)]

    def sample(self, draws: Tensor | None) -> Tensor:
        def draw(place: int, logs: Tensor) -> Tensor:
            totals = logs.exp().cumsum(0)
            uniform = torch.rand_like(totals[-1]) if draws is None else draws[..., place]
            # In (0, total], so that a choice of no probability is never drawn.
            point = (1 - uniform) * totals[-1]
            return (totals[:-1] < point).sum(0)

        return _stack([draw(*each) for each in enumerate(self._logs)])

    def mode(self) -> Tensor:
        return _stack([each.argmax(-1) for each in _split(self._logits, self._sizes, -1)])

    def log_prob(self, value: Tensor) -> Tensor:
        if len(self._logs) == 1:
            return self._logs[0].gather(0, value.movedim(-1, 0)).squeeze(0)
        return _total([logs.gather(0, value[None, ..., i])[0] for i, logs in enumerate(self._logs)])

    def smoothed_log_prob(self, value: Tensor, smoothing: float) -> Tensor:
        possible = [logs > _FORBIDDEN / 2 for logs in self._logs]
        means = [(logs * p).sum(0) / p.sum(0) for logs, p in zip(self._logs, possible, strict=True)]
        return self.log_prob(value).lerp(_total(means), smoothing)

    def entropy(self) -> Tensor:
        return -_total([(logs.exp() * logs).sum(0) for logs in self._logs])

    def probabilities(self, shape: tuple[int, ...]) -> Tree:
        each = [logs.exp().movedim(0, -1) for logs in self._logs]
        return each if shape else each[0]


class _Switches:
    def __init__(self, logits: Tensor) -> None:
        self._logits = logits

    def sample(self, draws: Tensor | None) -> Tensor:
        uniform = torch.rand_like(self._logits) if draws is None else draws
        return (uniform < self._logits.sigmoid()).to(torch.int8)

    def mode(self) -> Tensor:
        return (self._logits > 0).to(torch.int8)

    def log_prob(self, value: Tensor) -> Tensor:
        return (value * self._logits - nn.functional.softplus(self._logits)).sum(-1)

    def smoothed_log_prob(self, value: Tensor, smoothing: float) -> Tensor:
        return self.log_prob(value * (1 - smoothing) + smoothing / 2)

    def entropy(self) -> Tensor:
        return -self.log_prob(self._logits.sigmoid())

    def probabilities(self, shape: tuple[int, ...]) -> Tree:
        return self._logits.sigmoid().reshape(self._logits.shape[:-1] + shape)


class _Gaussian:
    def __init__(self, mean: Tensor, log_deviation: Tensor) -> None:
        self._mean, self._log_deviation = mean, log_deviation

    def sample(self, draws: Tensor | None) -> Tensor:
        noise: Tensor = torch.randn_like(self._mean) if draws is None else normal_of(draws)
        return self._mean + self._log_deviation.exp() * noise

    def mode(self) -> Tensor:
        return self._mean

    def log_prob(self, value: Tensor) -> Tensor:
        standard = (value - self._mean) * (-self._log_deviation).exp()
        return -(standard.square() / 2 + self._log_deviation + _LOG_SQRT_2PI).sum(-1)

    def smoothed_log_prob(self, value: Tensor, smoothing: float) -> Tensor:
        return self.log_prob(value) - smoothing**2 / 2 * (-2 * self._log_deviation).exp().sum()

    def entropy(self) -> Tensor:
        return (self._log_deviation + 0.5 + _LOG_SQRT_2PI).sum().expand(self._mean.shape[:-1])

    def probabilities(self, shape: tuple[int, ...]) -> Tree:
        each = {"mean": self._mean, "deviation": self._log_deviation.exp().expand_as(self._mean)}
        return {name: flat.reshape(flat.shape[:-1] + shape) for name, flat in each.items()}


_Part = _Choices | _Switches | _Gaussian
"""Their values are flat: [..., elements]."""


class ActionDistribution:
    """What `ActionHead` gives for features [..., size]. The parts of an action are independent."""

    def __init__(self, parts: list[_Part], shapes: list[tuple[int, ...]], structure: Any) -> None:
        self._parts, self._shapes, self._structure = parts, shapes, structure

    def sample(self, draws: Tensor | None = None) -> Tree:
        """A random action in the model's units, nested as its space is: tensors [..., *shape].

        `draws` [..., elements], which lie between 0 and 1, take the place of torch's generator.
        """
        if draws is None:
            return self._nested([part.sample(None) for part in self._parts])
        each = _split(draws, list(map(math.prod, self._shapes)), -1)
        return self._nested([p.sample(own) for p, own in zip(self._parts, each, strict=True)])

    def mode(self) -> Tree:
        """The most likely action, in the form that `sample` has."""
        return self._nested([part.mode() for part in self._parts])

    def log_prob(self, action: Tree) -> Tensor:
        """The log-probability [...] of the whole action, in nats."""
        return _total([part.log_prob(value) for part, value in self._with_values(action)])

    def smoothed_log_prob(self, action: Tree, smoothing: float) -> Tensor:
        """Its expectation if the action were noisy.

        A choice is then random with the probability `smoothing`, and a continuous element has
        Gaussian noise of that deviation.
        """
        return _total([p.smoothed_log_prob(v, smoothing) for p, v in self._with_values(action)])

    def entropy(self) -> Tensor:
        """The entropy [...] of the whole action, in nats."""
        return _total([part.entropy() for part in self._parts])

    def probabilities(self) -> Tree:
        """Nested as an action is, in the forms that `Policy.probabilities` describes."""
        each = zip(self._parts, self._shapes, strict=True)
        return self._structure.unflatten([part.probabilities(shape) for part, shape in each])

    def _with_values(self, action: Tree) -> list[tuple[_Part, Tensor]]:
        each = zip(self._parts, self._shapes, optree.tree_leaves(action), strict=True)
        return [
            (part, leaf.reshape(*leaf.shape[: leaf.ndim - len(shape)], -1))
            for part, shape, leaf in each
        ]

    def _nested(self, flat: list[Tensor]) -> Tree:
        each = zip(flat, self._shapes, strict=True)
        return self._structure.unflatten([v.reshape(v.shape[:-1] + shape) for v, shape in each])


class ActionHead(nn.Module):
    """From features [..., size] to a distribution.

    A Box's deviation is learned apart from them, and starts at `deviation`, or else at 0.61. With
    `tanh_mean`, its mean stays between -1 and 1.
    """

    _free_choices_are_learned = True
    """If not, a choice whose mask is all zeros is random, and its mode is the first value."""

    def __init__(
        self,
        size: int,
        action_space: Space,
        deviation: float | None = None,
        tanh_mean: bool = False,
    ) -> None:
        super().__init__()
        self._tanh_mean = tanh_mean
        self._spaces, self._structure = optree.tree_flatten(spaces.as_tree(action_space))
        self._shapes = [part.shape for part in self._spaces]
        self.elements = sum(map(math.prod, self._shapes))
        """In an action, each of which takes one of a sample's `draws`."""
        self._choices = [spaces.choices(part) for part in self._spaces]
        self._widths = [
            sum(sizes) or math.prod(shape)
            for sizes, shape in zip(self._choices, self._shapes, strict=True)
        ]
        self._mask_widths = [sum(sizes) for sizes in self._choices if sizes]
        self._has_box = any(isinstance(part, Box) for part in self._spaces)
        self.outputs = linear(size, sum(self._widths), gain=0.01)
        self.log_deviations = nn.ParameterList(
            torch.full((math.prod(part.shape),), math.log(deviation) if deviation else -0.5)
            for part in self._spaces
            if isinstance(part, Box)
        )

    def deviation(self) -> Tensor:
        """The mean over all continuous elements, of which there must be one."""
        return torch.cat(list(self.log_deviations)).exp().mean()

    def forward(self, features: Tensor, mask: Tensor | None = None) -> ActionDistribution:
        """`mask` is [..., choices], and is True for each discrete choice that is allowed."""
        outputs = _split(self.outputs(features), self._widths, -1)
        log_deviations = self.log_deviations.parameters() if self._has_box else iter(())
        masks = iter(() if mask is None else _split(mask, self._mask_widths, -1))
        parts: list[_Part] = []
        for space, sizes, output in zip(self._spaces, self._choices, outputs, strict=True):
            if isinstance(space, Box):
                mean = output.tanh() if self._tanh_mean else output
                parts.append(_Gaussian(mean, next(log_deviations)))
            elif isinstance(space, MultiBinary):
                parts.append(_Switches(output))
            else:
                if mask is not None:
                    own = next(masks)
                    own = allowed(own, sizes) if self._free_choices_are_learned else own
                    output = torch.where(own, output, _FORBIDDEN)
                parts.append(_Choices(output, sizes))
        return ActionDistribution(parts, self._shapes, self._structure)


class PointerHead(ActionHead):
    """For features that end with the logits, as a torso with `model.pointer` gives them."""

    def __init__(self, action_space: Space) -> None:
        super().__init__(1, action_space)
        self.outputs = _Last(self._widths[0])  # type: ignore[assignment]


class _Last(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self._count = count

    def forward(self, features: Tensor) -> Tensor:
        return features[..., -self._count :]


def action_head(size: int, action_space: Space, model: Model) -> ActionHead:
    if model.pointer:
        return PointerHead(action_space)
    return ActionHead(size, action_space, model.initial_deviation, bool(model.tanh_mean))


def set_free_choices(network: nn.Module, learned: bool) -> None:
    """For all its heads, which a custom algorithm builds without knowing of this."""
    for head in network.modules():
        if isinstance(head, ActionHead):
            head._free_choices_are_learned = learned


def normal_of(uniform: Tensor) -> Tensor:
    """The normal distribution's quantiles. Unlike `ndtri`, this can be compiled."""
    return torch.erfinv(2 * uniform - 1) * 2**0.5


def _split(tensor: Tensor, sizes: list[int], axis: int) -> Sequence[Tensor]:
    """Most actions have one part, and an operation that does nothing costs as much as any."""
    return (tensor,) if len(sizes) == 1 else tensor.split(sizes, axis)


def _stack(each: list[Tensor]) -> Tensor:
    return each[0].unsqueeze(-1) if len(each) == 1 else torch.stack(each, dim=-1)


def _total(terms: Sequence[Tensor]) -> Tensor:
    return sum(terms[1:], terms[0])
