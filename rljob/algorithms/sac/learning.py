import torch
from torch import Tensor

from rljob.algorithms.soft.joint import JointLearning, Losses
from rljob.algorithms.soft.learning import Transitions
from rljob.spec import algorithms as spec


class SacLearning(JointLearning):
    """Override `losses`. The target critics are `target.network`."""

    def losses(self, batch: Transitions, temperature: Tensor, settings: spec.Soft) -> Losses:
        """The policy's loss must give the critics no gradient, nor theirs the policy."""
        network = self.network
        with torch.no_grad():
            later = network.standardizer(batch.next_observation)
            action, log_prob = network.policy(later).sample()
            value = self.target.network.least(later, action) - temperature * log_prob
            targets = batch.reward + settings.discount * ~batch.terminated * value

        now = network.standardizer(batch.observation)
        features = network.critics.encoder(now)
        values = network.critics(features, batch.action)
        action, log_prob = network.policy(now).sample()
        chosen = network.critics(features.detach(), action, frozen=True).amin(0)
        return Losses(
            policy=(temperature * log_prob - chosen).mean(),
            critics=(values - targets).square().mean(),
            entropy=-log_prob.detach().mean(),
            mean_q=values.detach().mean(),
        )
