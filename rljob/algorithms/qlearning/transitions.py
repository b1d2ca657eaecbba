import torch
from torch import Tensor

from rljob.algorithms.estimators import NStep, n_step_returns
from rljob.algorithms.qlearning.learning import Errors, PrioritisedQLearning
from rljob.algorithms.qlearning.losses import pick
from rljob.data.unroll import Unroll
from rljob.replay import Replay
from rljob.spec import algorithms as spec


class TransitionLearning(PrioritisedQLearning):
    """An item is one step, with those that its return reaches into."""

    double = True
    """The trained network chooses the next action, and the target network values it."""

    def set_up(self) -> None:
        settings = self.settings
        self.replay = Replay(settings.capacity, settings.return_steps, settings.priority_exponent)
        self._items = settings.batch_size
        super().set_up()

    def errors(self, batch: Unroll, settings: spec.QLearning) -> Errors:
        """Of a batch of items, each a window of `returnSteps` steps."""
        returns = _returns(batch, settings)
        with torch.no_grad():
            later = batch.inputs(returns.rows)
            values, _ = self.target.network(later)
            judged = self.network(later)[0] if self.double else values
            best = self.network.greedy(judged, later.action_mask)
            targets = returns.rewards + returns.discounts * pick(values, best)
        values, _ = self.network(batch.inputs(torch.zeros_like(returns.rows)))
        taken = self.network.actions.index(batch.action)[:1]
        return Errors(pick(values, taken), targets, batch.valid[:1])

    def actors_errors(self, windows: Unroll) -> Errors:
        returns = _returns(windows, self.settings)
        later = windows.extras["best_q"].gather(0, returns.rows)
        targets = returns.rewards + returns.discounts * later
        return Errors(windows.extras["chosen_q"][:1], targets, windows.valid[:1])

    def priorities(self, errors: Errors) -> Tensor:
        return errors.differences()[0].abs()


def _returns(items: Unroll, settings: spec.QLearning) -> NStep:
    n = settings.return_steps
    return n_step_returns(
        items.reward[:n], items.terminated[:n], items.valid[:n], settings.discount, n
    )
