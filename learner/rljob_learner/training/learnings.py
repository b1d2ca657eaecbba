"""A policy's `Learning`, with what it needs of the job beyond the algorithm's settings."""

from collections.abc import Sequence

from rljob.algorithms import Learning, TracedLearning
from rljob.algorithms.actor_critic.constrained import ConstrainedLearning
from rljob.envs.goals import judges
from rljob.execution import Executor
from rljob.policies.torch_policy import TorchPolicy
from rljob.replay.hindsight import Hindsight, check_space
from rljob.rollout.episodes import Episodes
from rljob.spec.job import Spec


def learning_of(spec: Spec, policy: TorchPolicy, learners: int, executor: Executor) -> Learning:
    kind, settings = policy.algorithm.learning, policy.algorithm.settings.share(learners)
    if not issubclass(kind, TracedLearning):
        return kind(policy.network, settings)
    learning = kind(policy.network, settings, executor)
    if (asked := spec.algorithm.hindsight) and learning.replay is not None:
        check_space(policy.group.observation_space, policy.network_spec.observation_space)
        learning.replay.hindsight = Hindsight(asked.share, *judges(spec.simulator, asked.reward))
    if spec.constraints and isinstance(learning, ConstrainedLearning):
        learning.constrain(spec.constraints)
    return learning


def observe_episodes(learning: Learning, episodes: Episodes, metrics: Sequence[str]) -> None:
    """Every learner sees all episodes, so their multipliers stay alike."""
    for each in getattr(learning, "lagrangians", ()):
        each.multiplier.observe(episodes.infos[:, metrics.index(each.metric)])
