"""How PPO and APPO keep `spec.constraints`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from rljob.algorithms.actor_critic.lagrangian import CostCritic, Lagrangian
from rljob.algorithms.actor_critic.learning import ActorCriticLearning
from rljob.algorithms.actor_critic.losses import moments
from rljob.algorithms.actor_critic.rollout_buffer import Hand, RolloutBuffer
from rljob.algorithms.traced import Updates
from rljob.data.unroll import COSTS, Unroll
from rljob.networks.torsos import observe_inputs
from rljob.spec import algorithms as spec
from rljob.spec.sections.constraints import Constraint

Estimator = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
"""From values [T+1, B] and rewards [T, B] to targets and advantages."""


class ConstrainedLearning(ActorCriticLearning):
    """Without constraints, its methods do nothing."""

    buffer: RolloutBuffer
    lagrangians: Sequence[Lagrangian] = ()

    def constrain(self, constraints: Sequence[Constraint]) -> None:
        critics = [CostCritic(self.network.spec).to(self.device) for _ in constraints]
        pairs = zip(constraints, critics, strict=True)
        self.lagrangians = [Lagrangian(*pair, self.optimizer_of) for pair in pairs]
        self.cost_updates = Updates(self, "the cost critics' update", self._update_cost_critics)
        own = (_column(place) for place in range(len(constraints)))
        self.metrics = (*self.metrics, *own, "cost_value_loss")  # type: ignore[misc]

    def less_costs(
        self, unroll: Unroll, advantages: Tensor, estimate: Estimator
    ) -> tuple[Tensor, Tensor | None]:
        """The advantages of the Lagrangian, and the targets [T, B, constraints] of its critics."""
        if not self.lagrangians:
            return advantages, None
        all_targets, total = [], 1.0
        for place, each in enumerate(self.lagrangians):
            parts = self.buffer.in_parts(unroll)
            values = torch.cat([each.critic(part.inputs()) for part in parts], 1)
            targets, of_costs = estimate(values, unroll.extras[COSTS][..., place])
            _, means, variances = moments(targets.reshape(1, -1), unroll.valid[:-1].reshape(1, -1))
            each.critic.value.follow(means[0], variances[0])
            usual = float(self.network.value.scale / each.critic.value.scale)
            self.deferred[_column(place)] = price = each.multiplier.next_price(usual)
            advantages, total = advantages - price * of_costs, total + price / usual
            all_targets.append(targets)
        return advantages / total, torch.stack(all_targets, -1)

    def prepared(self, unroll: Unroll, actor: Any) -> Unroll:
        for each in self.lagrangians:
            observe_inputs(each.critic, unroll.observation, unroll.valid)
        return super().prepared(unroll, actor)

    def train_cost_critics(self, hands: Hand, rate: float) -> None:
        if self.lagrangians:
            losses = self.cost_updates(len(hands.sequences), hands, learning_rate=rate)
            self.deferred["cost_value_loss"] = losses.mean()

    def _update_cost_critics(self, hand: Hand, settings: spec.PolicyGradient) -> Tensor:
        batch, losses = self.buffer.gather(hand), []
        for each, targets in zip(self.lagrangians, batch.cost_targets.unbind(-1), strict=True):
            errors = (each.critic(batch.inputs) - targets) / each.critic.value.scale
            losses.append((errors.square() * batch.value_weights).sum())
            each.optimizer.step(losses[-1], settings.learning_rate)
        return torch.stack(losses).detach()

    def state_dict(self) -> dict[str, Any]:
        own = {each.name: each.state_dict() for each in self.lagrangians}
        return super().state_dict() | ({"constraints": own} if own else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """A constraint that is new to a resumed run starts afresh."""
        super().load_state_dict(state)
        for each in self.lagrangians:
            if saved := state.get("constraints", {}).get(each.name):
                each.load_state_dict(saved)


def _column(place: int) -> str:
    return f"multiplier_{place + 1}"
