"""Ending a run when a test confirms its target, or else when its budget is spent."""

import sys

from rljob.spec.job import Spec
from rljob.spec.outcome import Result
from rljob.spec.sections.experiment import split_targets
from rljob_learner.evaluation import constraints, results
from rljob_learner.evaluation.best_policy import BestPolicy, Candidate
from rljob_learner.evaluation.held_out import HeldOutTest, Waiting
from rljob_learner.evaluation.periodic import Finished, PeriodicEvaluation
from rljob_learner.evaluation.testing import Tester
from rljob_learner.training.episodes.scores import means_of
from rljob_learner.training.status import Status
from rljob_learner.training.trainer import Trainer

# After a test that failed, training goes on for this share of its steps before another.
_SPACING = 0.1
# An actor may hold credit for these when a schedule moves on.
_UNROLLS_UNDERWAY = 5


class EarlyStopping:
    """A hook of the leader's loop. Training episodes and evaluations only suggest a test."""

    def __init__(
        self,
        spec: Spec,
        trainer: Trainer,
        best: BestPolicy,
        tester: Tester,
        periodic: PeriodicEvaluation | None,
    ) -> None:
        self._spec, self._trainer, self._best = spec, trainer, best
        self._budget, self._stats = trainer.budget, trainer.stats
        self._tester, self._target, self._periodic = tester, tester.target, periodic
        self.result: Result | None = None
        confirmed = best.confirmed_earlier(trainer.updates)
        self._work = self._succeed(*confirmed) if confirmed else None
        self._next_try = self._episodes_seen = 0
        self._easy_steps = self._easy_episodes = 0
        """Until then, training may hold episodes from before a schedule's final stage."""

    @property
    def is_testing(self) -> bool:
        return self._work is not None

    def after(self, status: Status) -> None:
        self._work = self._work or self._next_work()
        if self._work and next(self._work, self) is self:
            self._work = None

    def _next_work(self) -> Waiting[None] | None:
        periodic, trainer = self._periodic, self._trainer
        finished = periodic.take() if periodic else None
        if finished and (work := self._after_evaluation(finished)):
            return work
        if trainer.idle and self._budget.spent and (periodic is None or periodic.finished):
            return self._end_of_budget()
        if periodic and trainer.wants_data:
            periodic.start_if_due(trainer)
        elif not periodic and trainer.wants_data and self._training_suggests_test():
            return self._try(self._best.latest(trainer))
        return None

    def _after_evaluation(self, finished: Finished) -> Waiting[None] | None:
        target, means = self._target, finished.means
        candidate = self._best.evaluated(
            self._best.candidate(*finished.policy), means, finished.by_task
        )
        is_best = self._best.consider(candidate)
        # The best so far may only have been lucky, but a metric has the last word.
        assert self._spec.evaluation is not None
        may_win = is_best or self._spec.stop.self_play_targets or not self._spec.evaluation.metric
        if not (may_win and self._may_test()):
            return None
        if target.is_met_by(means) and not constraints.excess(self._spec, finished.scores):
            return self._try(candidate, finished.episode_steps)
        if target.is_refuted_by(finished.scores) and self._tester.might_pass_by_drawing(candidate):
            return self._try(candidate.exploring())
        return None

    def _training_suggests_test(self) -> bool:
        if not self._target.goals or self._episodes_seen == self._stats.episodes:
            return False
        self._episodes_seen = self._stats.episodes
        is_due = self._is_on_final_task() and self._budget.env_steps >= self._next_try
        return is_due and self._may_test() and self._target.is_met_by(self._stats.training_means())

    def _is_on_final_task(self) -> bool:
        """No episode of an earlier stage of a curriculum is left in the window."""
        env_steps, actors = self._budget.env_steps, self._spec.actors
        now, last = map(self._trainer.schedules.values, (env_steps, sys.maxsize))
        if split_targets(now)[1] != split_targets(last)[1]:
            unroll = (actors.envs_per_actor or 1) * self._spec.algorithm.settings.unroll_length
            self._easy_steps = env_steps + _UNROLLS_UNDERWAY * actors.total * unroll
        if env_steps <= self._easy_steps:
            self._easy_episodes = self._stats.episodes + 2 * self._spec.stop.window
        return self._stats.episodes >= self._easy_episodes

    def _may_test(self) -> bool:
        budget = self._budget
        affordable = budget.spent or self._target.affords_test(budget.env_steps, budget.seconds)
        return budget.updates > 0 and affordable

    def _try(self, candidate: Candidate, episode_steps: float | None = None) -> Waiting[None]:
        test = yield from self._tester.confirm_either_way(candidate, episode_steps)
        if test.is_passed:
            yield from self._succeed(test.candidate, test.episodes, test)
        self._next_try = int((1 + _SPACING) * self._budget.env_steps)

    def _succeed(
        self, candidate: Candidate, episodes: int, passed: HeldOutTest | None = None
    ) -> Waiting[None]:
        self._best.keep_confirmed(candidate, episodes)
        self._budget.close()
        final = yield from self._tester.measure(candidate, passed)
        self._end(results.reached(self._target, episodes), final)

    def _end_of_budget(self) -> Waiting[None]:
        budget, target, best = self._budget, self._target, self._best
        budget.close()
        if not budget.updates:
            self.result = results.untrained(target, budget)
            return None
        latest = best.latest(self._trainer)
        if self._spec.stop.is_stage:
            # Its test must tell of the weights that the next stage starts from.
            best.keep(latest)
        best.save_latest()
        if self._spec.environment is None:
            self.result = results.at_the_end(target, budget, {})
            return None
        assert best.saved is not None
        if self._spec.constraints and not self._spec.stop.is_stage:
            won = yield from self._tester.best_within_limits(best.saved, latest)
            # With these notes, a run that goes on knows what it has to beat.
            chosen = best.evaluated(won.candidate, means_of(won.scores), won.by_task)
            final = yield from self._tester.measure(chosen)
        else:
            final = yield from self._tester.measure_better_way(best.saved)
        best.keep(final.candidate)
        means = means_of(final.scores)
        if target.is_met_by(means) and (shortfall := self._short_in_curriculum()):
            return self._end(results.missed(budget, f"training's {shortfall}"), final)
        if target.is_met_by(means):
            test = yield from self._tester.confirm(final.candidate, final.episode_steps)
            if test.is_passed:
                return self._end(results.reached(target, test.episodes), final)
            if test.trouble:
                cut = f"the test of the target cut short, since {test.trouble}"
                return self._end(results.missed(budget, cut), final)
        return self._end(results.at_the_end(target, budget, means), final)

    def _short_in_curriculum(self) -> str | None:
        """Without `evaluation`, nobody has said that a new environment is at the hardest stage."""
        if self._periodic or not split_targets(self._trainer.scheduled())[1]:
            return None
        shortfall = self._target.shortfall(self._stats.training_means())
        return shortfall and shortfall.removeprefix("the ")

    def _end(self, result: Result, final: HeldOutTest) -> None:
        self.result = results.with_test(result, self._spec, self._stats, final)
