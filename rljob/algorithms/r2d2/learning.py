from typing import Any

import optree
import torch
from torch import Tensor

from rljob.algorithms.qlearning.learning import Errors, PrioritisedQLearning
from rljob.algorithms.qlearning.losses import n_step_returns, pick
from rljob.algorithms.qlearning.network import QNetwork
from rljob.algorithms.r2d2.losses import mixed_priority, rescale, unscale
from rljob.connectors import Inputs
from rljob.data.unroll import Unroll
from rljob.execution import Executor
from rljob.replay import Replay
from rljob.spec import algorithms as spec


class R2d2Learning(PrioritisedQLearning):
    """An item is the burn-in, the trained steps, and the steps that their returns reach into."""

    settings: spec.R2d2

    def __init__(
        self, network: QNetwork, settings: spec.R2d2, executor: Executor | None = None
    ) -> None:
        self._trained = slice(settings.burn_in, settings.burn_in + settings.sequence_length)
        self._steps = self._trained.stop + settings.return_steps - 1
        replay = Replay(
            settings.capacity, self._steps, settings.priority_exponent, True, self._trained
        )
        items = settings.batch_size // settings.sequence_length
        super().__init__(network, settings, executor, replay, items)

    def errors(self, batch: Unroll, settings: spec.QLearning) -> Errors:
        inputs, (start, stop) = batch.inputs(), (self._trained.start, self._trained.stop)
        state = inputs.state
        if start:
            with torch.no_grad():
                _, state = self.network(_rows(inputs, slice(start), state))
        values, state = self.network(_rows(inputs, self._trained, state))
        with torch.no_grad():
            beyond, _ = self.network(_rows(inputs, slice(stop, None), state))
            mask = None if batch.action_mask is None else batch.action_mask[start:]
            best = self.network.greedy(torch.cat([values, beyond]), mask)
            later = pick(self.target.network(inputs)[0][start:], best)
            targets = self._targets(batch, later, settings)
        taken = self.network.actions.index(batch.action)[self._trained]
        return Errors(pick(values, taken), targets, batch.valid[self._trained])

    def actors_errors(self, windows: Unroll) -> Errors:
        later = windows.extras["best_q"][self._trained.start :]
        targets = self._targets(windows, later, self.settings)
        values = windows.extras["chosen_q"][self._trained]
        return Errors(values, targets, windows.valid[self._trained])

    def priorities(self, errors: Errors) -> Tensor:
        return mixed_priority(errors.differences(), errors.valid, self.settings.priority_max_share)

    def _targets(self, items: Unroll, state_values: Tensor, settings: spec.QLearning) -> Tensor:
        """`state_values` are rescaled, and start at the first trained row."""
        rows = slice(self._trained.start, self._steps)
        returns = n_step_returns(
            items.reward[rows],
            items.terminated[rows],
            items.valid[rows],
            settings.discount,
            settings.return_steps,
        )
        later = unscale(state_values.gather(0, returns.rows))
        return rescale(returns.rewards + returns.discounts * later)


def _rows(inputs: Inputs, rows: slice, state: Any) -> Inputs:
    part: Inputs = optree.tree_map(lambda leaf: leaf[rows], inputs._replace(state=None))
    return part._replace(state=state)
