from typing import Any

import optree
import torch
from torch import Tensor

from rljob.algorithms.estimators import n_step_returns
from rljob.algorithms.qlearning.learning import Errors, PrioritisedQLearning
from rljob.algorithms.qlearning.losses import pick
from rljob.algorithms.r2d2.losses import mixed_priority, rescale, unscale
from rljob.connectors import Inputs
from rljob.data.unroll import Unroll
from rljob.replay import Replay
from rljob.spec import algorithms as spec


class R2d2Learning(PrioritisedQLearning):
    """An item is the burn-in, the trained steps, and the steps that their returns reach into."""

    settings: spec.R2d2

    def set_up(self) -> None:
        settings = self.settings
        self._trained = slice(settings.burn_in, settings.burn_in + settings.sequence_length)
        self._steps = self._trained.stop + settings.return_steps - 1
        self.replay = Replay(
            settings.capacity, self._steps, settings.priority_exponent, True, self._trained
        )
        self._items = settings.batch_size // settings.sequence_length
        super().set_up()

    def errors(self, batch: Unroll, settings: spec.QLearning) -> Errors:
        inputs, (start, stop) = batch.inputs(), (self._trained.start, self._trained.stop)
        state = inputs.state
        if start:
            with torch.no_grad():
                _, state = self.network(_rows(inputs, slice(start), state))
        values, state = self.network(_rows(inputs, self._trained, state))
        with torch.no_grad():
            beyond, _ = self.network(_rows(inputs, slice(stop, None), state))
            later = self._state_values(batch, torch.cat([values, beyond]))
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

    def _state_values(self, batch: Unroll, online: Tensor) -> Tensor:
        """By double Q-learning. They start at the first trained row, as `online` Q-values do.

        An LSTM can count steps, so the row after a time limit is a state that is never trained.
        The target network therefore sees that row one step early, in the place of the episode's
        last step, for whose own value the online network stands in.
        """
        start, greedy = self._trained.start, self.network.greedy
        is_cut = batch.valid[:-1] & ~batch.valid[1:] & ~batch.terminated
        is_cut = torch.cat([is_cut, torch.zeros_like(is_cut[:1])])
        rows = torch.arange(len(is_cut), device=is_cut.device)[:, None] + is_cut
        target = self.target.network(batch.inputs(rows)._replace(first=batch.first))[0][start:]
        is_cut, early = is_cut[start:], target.roll(1, 0)
        mask = None if batch.action_mask is None else batch.action_mask[start:]
        later = pick(torch.where(is_cut[..., None], online, target), greedy(online, mask))
        return torch.where(is_cut.roll(1, 0), pick(early, greedy(early, mask)), later)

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
