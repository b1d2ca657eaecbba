from rljob.algorithms.base import Update
from rljob.algorithms.dqn.network import ScheduledNetwork
from rljob.algorithms.qlearning.learning import PrioritisedQLearning
from rljob.algorithms.qlearning.transitions import TransitionLearning
from rljob.execution import Executor
from rljob.spec import algorithms as spec


class DqnLearning(TransitionLearning):
    metrics = (*PrioritisedQLearning.SHARED_METRICS, "epsilon")
    network: ScheduledNetwork
    settings: spec.Dqn

    def __init__(
        self, network: ScheduledNetwork, settings: spec.Dqn, executor: Executor | None = None
    ) -> None:
        super().__init__(network, settings, executor)
        self.double = settings.double

    def update(self, budget_spent: float) -> Update | None:
        if self.ready():
            self.network.epsilon.fill_(*self.exploration(budget_spent))
        return super().update(budget_spent)

    def moving_settings(self, budget_spent: float) -> dict[str, float]:
        return super().moving_settings(budget_spent) | {
            "epsilon": self.exploration(budget_spent)[0]
        }

    def exploration(self, budget_spent: float) -> tuple[float, ...]:
        if "epsilon" in self.scheduled_settings:
            return (self.settings.epsilon,)
        return (epsilon_at(self.settings, budget_spent),)


def epsilon_at(settings: spec.Dqn, budget_spent: float) -> float:
    if budget_spent >= settings.exploration_fraction:
        return settings.final_epsilon
    share = budget_spent / settings.exploration_fraction
    return settings.epsilon + share * (settings.final_epsilon - settings.epsilon)
