"""How large a test is: one that confirms the target, and one that measures the saved policy."""

import itertools
import logging
import math
from collections.abc import Iterator

from rljob.spec.algorithms import PolicyGradient, Soft
from rljob.spec.job import Evaluation, Spec
from rljob_learner.actors.evaluations import Evaluations
from rljob_learner.evaluation import constraints
from rljob_learner.evaluation.best_policy import Candidate
from rljob_learner.evaluation.held_out import HeldOutTest, Terms, Waiting
from rljob_learner.evaluation.results import why_training_earns_more
from rljob_learner.evaluation.target import Target
from rljob_learner.training.episodes.scores import RETURN, is_clearly_below, means_of
from rljob_learner.training.trainer import Trainer
from rljob_learner.weights.publisher import WeightsPublisher

log = logging.getLogger(__name__)

# A test may take as long as training has, and at least this long.
_LEAST_SECONDS = 30
# Without `evaluation`, an episode is cut off at this many times the longest of training.
_LONGER_THAN_TRAINING, _LEAST_STEPS = 10, 2000
_SEEDS_IN_A_SERIES = 2**16
# These few show how long an episode is, and whether more are worth playing.
_PILOT_EPISODES = 10
# A measurement has a tenth of training's steps, or more if that is all it takes to be of use.
_MEASURED_SHARE, _MOST_MEASURED = 0.1, 400
_USUAL_EPISODES, _USUAL_STEPS = 100, 10_000
# Noise beats the best actions of a policy that has hardly been trained, and is no strategy.
_STEPS_BEFORE_EXPLORING = 20_000


class Tester:
    """A job without an environment has no `actors`, and is never tested."""

    def __init__(
        self,
        spec: Spec,
        trainer: Trainer,
        target: Target,
        actors: Evaluations | None,
        publisher: WeightsPublisher,
    ) -> None:
        self._spec, self.target, self._actors, self._publisher = spec, target, actors, publisher
        self._stats, self._budget = trainer.stats, trainer.budget
        self._settings = settings = spec.evaluation or Evaluation()
        draws = isinstance(spec.algorithm.settings, PolicyGradient | Soft)
        self._may_explore = draws and settings.explore is None and settings.metric is None
        """It is free to save a policy that draws its actions."""
        self._seeds: dict[int, Iterator[int]] = {}
        self._has_explained = False

    def confirm(
        self, candidate: Candidate, episode_steps: float | None = None
    ) -> Waiting[HeldOutTest]:
        """The test `is_passed` if it shows that the policy reaches the target."""
        target, test = self.target, self._begin(candidate, confirms=True)
        if episode_steps is None:
            yield from test.play(_PILOT_EPISODES)
            episode_steps = test.episode_steps
        env_steps, is_last = self._budget.env_steps, self._budget.spent
        for episodes in target.looks(episode_steps, env_steps, is_last):
            breaches = constraints.breaches(self._spec, test.scores) if test.episodes else ()
            if target.is_refuted_by(test.scores) or any(is_clear for _, is_clear in breaches):
                break
            yield from test.play(episodes)
            keeps = not constraints.excess(self._spec, test.scores)
            test.is_passed = target.is_confirmed_by(test.scores) and keeps
            if test.is_passed or test.trouble or not target.is_promising(test.scores, is_last):
                break
        target.charge(test.steps, test.elapsed, env_steps)
        outcome = "confirms" if test.is_passed else "does not confirm"
        log.info("a test of %d episodes %s the target", test.episodes, outcome)
        return test

    def confirm_either_way(
        self, candidate: Candidate, episode_steps: float | None
    ) -> Waiting[HeldOutTest]:
        """With the best actions, or else with drawn ones, if training does better with those."""
        test = yield from self.confirm(candidate, episode_steps)
        is_refuted = self.target.is_refuted_by(test.scores)
        is_worse = is_refuted or self._is_below_training(test)
        if not test.is_passed and is_worse and self.might_pass_by_drawing(candidate):
            test = yield from self.confirm(candidate.exploring())
        is_unexplained = is_refuted and not test.is_passed and not self._has_explained
        if is_unexplained and (why := why_training_earns_more(self._spec, self._stats, test)):
            self._has_explained = True
            log.warning("a test does not confirm the target, so training goes on: %s", why)
        return test

    def might_pass_by_drawing(self, candidate: Candidate) -> bool:
        """It takes the best actions, and the drawn ones of training reach the target."""
        is_free = self._may_explore and not candidate.explores
        return is_free and self.target.is_met_by(self._stats.training_means())

    def measure(
        self, candidate: Candidate, passed: HeldOutTest | None = None
    ) -> Waiting[HeldOutTest]:
        """It is as large as any test that was `passed`, so that the two seldom disagree."""
        test, trained = self._begin(candidate, confirms=False), self._budget.env_steps
        # One episode in each environment takes hardly longer than one in a few.
        fewest = max(self._settings.episodes, min(_USUAL_EPISODES, test.environments))
        if passed is None:
            yield from test.play(fewest)
            passed = test
        usual = min(_USUAL_EPISODES, min(trained / 2, _USUAL_STEPS) / passed.episode_steps)
        # Each stage would otherwise pay again for the steps of those before it.
        share = 0 if self._spec.stop.is_stage else _MEASURED_SHARE
        affordable = share * trained / passed.episode_steps
        episodes = int(min(_MOST_MEASURED, max(usual, affordable, passed.asked)))
        yield from test.play(max(fewest, episodes))
        return test

    def measure_better_way(self, candidate: Candidate) -> Waiting[HeldOutTest]:
        """Of taking the best actions and drawing them. The episodes that choose are not kept."""
        plain = yield from self.measure(candidate)
        may_gain = self._may_explore and not candidate.explores and not plain.trouble
        is_trained = self._budget.env_steps >= _STEPS_BEFORE_EXPLORING
        if may_gain and is_trained and self._is_below_training(plain):
            drawn = yield from self.measure(candidate.exploring())
            if is_clearly_below(plain.scores[RETURN], drawn.scores[RETURN]):
                return (yield from self.measure(drawn.candidate, drawn))
        return plain

    def best_within_limits(self, *candidates: Candidate) -> Waiting[HeldOutTest]:
        """The winner's test. An evaluation is too short to tell who is just within a limit."""
        ranked, settings = [], self._settings
        for place, candidate in enumerate(candidates):
            test = yield from self.measure(candidate)
            score = means_of(test.scores)[settings.metric or RETURN]
            cost = math.inf if score is None else score if settings.minimizes else -score
            ranked.append((constraints.excess(self._spec, test.scores, min), cost, place, test))
        return min(ranked)[-1]

    def _begin(self, candidate: Candidate, confirms: bool) -> HeldOutTest:
        assert self._actors is not None
        budget, most_steps = self._budget, self._settings.max_episode_steps
        if self._spec.evaluation is None:
            usual = int(_LONGER_THAN_TRAINING * self._stats.longest)
            most_steps = min(most_steps, max(_LEAST_STEPS, usual))
        # Stages that end at the same step are compared, so they play the same episodes.
        stop = self._spec.stop
        place = stop.env_steps if stop.total_env_steps and not confirms else None
        # No episode serves both kinds, and a learner that restarts gets no second try at luck.
        first = (2 * (place or budget.updates) + confirms) * _SEEDS_IN_A_SERIES
        seeds = self._seeds.setdefault(first, itertools.count(first))
        seconds = max(_LEAST_SECONDS, budget.seconds)
        terms = Terms(self._stats.judged, seeds, most_steps, seconds, budget.is_closed)
        snapshot = self._publisher.latest.holding(candidate.weights)
        return HeldOutTest(self._spec, self._actors, candidate, snapshot, terms)

    def _is_below_training(self, test: HeldOutTest) -> bool:
        return is_clearly_below(test.scores[RETURN], list(self._stats.returns()))
