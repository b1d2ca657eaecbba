from rljob.algorithms.base import Update
from rljob.algorithms.dqn.network import ScheduledNetwork
from rljob.algorithms.qlearning.learning import PrioritisedQLearning
from rljob.algorithms.qlearning.transitions import TransitionLearning
from rljob.spec import algorithms as spec


class DqnLearning(TransitionLearning):
    """Override `errors` for other targets, or `loss` for another use of them."""

    metrics = (*PrioritisedQLearning.SHARED_METRICS, "epsilon")
    network: ScheduledNetwork
    settings: spec.Dqn

    def set_up(self) -> None:
        super().set_up()
        self.double = self.settings.double

    def update(self, budget_spent: float) -> Update | None:
        if self.ready():
            self.network.epsilon.fill_(self._epsilon(budget_spent))
        return super().update(budget_spent)

    def moving_settings(self, budget_spent: float) -> dict[str, float]:
        return super().moving_settings(budget_spent) | {"epsilon": self._epsilon(budget_spent)}

    def exploration(self, budget_spent: float) -> dict[str, float]:
        return {"epsilon": self._epsilon(budget_spent)}

    def _epsilon(self, budget_spent: float) -> float:
        settings = self.settings
        if "epsilon" in self.scheduled_settings:
            return settings.epsilon
        if budget_spent >= settings.exploration_fraction:
            return settings.final_epsilon
        share = budget_spent / settings.exploration_fraction
        return settings.epsilon + share * (settings.final_epsilon - settings.epsilon)
