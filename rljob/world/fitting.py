"""Fitting an ensemble, in slices short enough that the caller stays responsive."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from rljob.spec.world import World
from rljob.world.dynamics import Dynamics
from rljob.world.neighbours import search

_LEAST_GAIN = 0.01
_JUDGED_AT_ONCE = 1024
_PRIME = 2**31 - 1


class _Data(NamedTuple):
    """Standardised."""

    inputs: Tensor
    changes: Tensor
    neighbours: Tensor | None


class _Losses(NamedTuple):
    """Each [members, B]."""

    likelihood: Tensor
    squared: Tensor
    derivative: Tensor


def fit(
    model: Dynamics, inputs: Tensor, changes: Tensor, settings: World, derivatives: bool
) -> Iterator[None]:
    """Carries on from the model's weights, and leaves each member at its best on the holdout."""
    training, holdout = split(inputs, settings.holdout)
    data = _Data(*model.standardize(inputs, changes), None)
    if derivatives and min(len(training), settings.neighbour_pool) > 1:
        pool = training[torch.randperm(len(training))[: settings.neighbour_pool]]
        found = []
        for part in search(data.inputs, settings.neighbours, pool):
            found.append(part)
            yield
        data = data._replace(neighbours=torch.cat(found))

    weight, members = settings.derivative_weight, settings.members
    best = _Best(model, weight)
    for epoch in range(settings.max_epochs + 1):
        if epoch:
            orders = training[torch.rand(members, len(training)).argsort()]
            for rows in orders.tensor_split(-(-len(training) // settings.batch_size), dim=1):
                with torch.enable_grad():
                    losses = _losses(model, data, rows)
                    model.optimizer.zero_grad()
                    (losses.likelihood + weight * losses.derivative).mean(1).sum().backward()
                model.optimizer.step()
                yield
        totals = inputs.new_zeros(2, members)
        for rows in holdout.split(_JUDGED_AT_ONCE):
            with torch.no_grad():
                totals += torch.stack(_losses(model, data, rows.expand(members, -1))[1:]).sum(-1)
            yield
        best.offer(totals / len(holdout))
        if best.stale_epochs >= settings.patience:
            break
    best.restore()


def split(inputs: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """The rows to train on, and the holdout.

    A row's side follows from its bits. Otherwise a later fit would be judged on rows that an
    earlier one had trained on. With too few rows for two sides, all serve as both.
    """
    hashes = torch.zeros(len(inputs), dtype=torch.int64, device=inputs.device)
    for column in inputs.float().view(torch.int32).unbind(1):
        hashes = (hashes + column) % _PRIME
        hashes = (hashes * (hashes ^ 48_271) + 1) % _PRIME
    held, rows = hashes < share * _PRIME, torch.arange(len(inputs), device=inputs.device)
    return (rows, rows) if held.all() or not held.any() else (rows[~held], rows[held])


def _losses(model: Dynamics, data: _Data, rows: Tensor) -> _Losses:
    """`rows` is [members, B].

    Both the differences and the derivatives are those of the change. The identity that the next
    state would add to each cancels.
    """
    inputs, changes = data.inputs[rows], data.changes[rows]
    if data.neighbours is None:
        mean, log_variance, _ = model.along(inputs, None)
        derivative = inputs.new_zeros(rows.shape)
    else:
        near = data.neighbours[rows]
        mean, log_variance, slopes = model.along(inputs, data.inputs[near] - inputs.unsqueeze(2))
        derivative = (data.changes[near] - changes.unsqueeze(2) - slopes).square().mean((2, 3))
    squared = (mean - changes).square()
    likelihood = squared * (-log_variance).exp() + log_variance
    return _Losses(likelihood.mean(-1), squared.mean(-1), derivative)


class _Best:
    """Each member's best weights so far."""

    def __init__(self, model: Dynamics, derivative_weight: float) -> None:
        self._model, self._derivative_weight = model, derivative_weight
        self._weights = [weight.detach().clone() for weight in model.parameters()]
        self._errors = torch.full((2, len(model.errors)), torch.inf, device=model.errors.device)
        self._last_gain = self._errors[0].clone()
        self.stale_epochs = 0

    def offer(self, errors: Tensor) -> None:
        """`errors` is [2, members]: of the values and of the derivatives."""
        scores = self._scores(errors)
        better = scores < self._scores(self._errors)
        self._errors[:, better] = errors[:, better]
        for saved, weight in zip(self._weights, self._model.parameters(), strict=True):
            saved[better] = weight.detach()[better]
        gained = scores < (1 - _LEAST_GAIN) * self._last_gain
        self._last_gain[gained] = scores[gained]
        self.stale_epochs = 0 if gained.any() else self.stale_epochs + 1

    def restore(self) -> None:
        model = self._model
        for saved, weight in zip(self._weights, model.parameters(), strict=True):
            weight.detach().copy_(saved)
        model.errors.copy_(self._errors[0])
        model.derivative_errors.copy_(self._errors[1])
        model.elites.copy_(self._scores(self._errors).argsort()[: len(model.elites)])

    def _scores(self, errors: Tensor) -> Tensor:
        return errors[0] + (self._derivative_weight * errors[1]).nan_to_num(torch.inf)
