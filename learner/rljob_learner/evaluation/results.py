"""The ways in which training ends, each as a result with what a user must know to read it."""

from collections.abc import Iterator, Mapping
from statistics import pstdev
from typing import Any

from rljob.rollout.intervals import mean
from rljob.spec import tasks
from rljob.spec.algorithms import QLearning
from rljob.spec.job import Spec
from rljob.spec.outcome import GroupResult, Metric, Reason, Result
from rljob_learner.evaluation import constraints
from rljob_learner.evaluation.held_out import HeldOutTest
from rljob_learner.evaluation.target import Target
from rljob_learner.training.budget import Budget
from rljob_learner.training.episodes.scores import (
    RATING,
    RETURN,
    Scores,
    estimate,
    is_clearly_below,
)
from rljob_learner.training.episodes.stats import EpisodeStats


def reached(target: Target, episodes: int) -> Result:
    how = f"a test of {episodes} episodes confirms that "
    goals = (f"{name} reaches the target {goal:g}" for name, goal in target.goals.items())
    return Result(phase="Succeeded", reason="TargetReached", message=how + ", and ".join(goals))


def missed(budget: Budget, shortfall: str) -> Result:
    ending = f"{budget.stop_message}," if budget.stop_message else "the budget ended"
    return Result(phase="Failed", reason="TargetNotReached", message=f"{ending} with {shortfall}")


def at_the_end(target: Target, budget: Budget, means: Mapping[str, float | None]) -> Result:
    """For a run in which no test has confirmed a target."""
    if target.goals:
        goals = " and ".join(f"{goal:g}" for goal in target.goals.values())
        near = f"the policy too near the target {goals} for a test to confirm it"
        return missed(budget, target.shortfall(means) or near)
    if budget.stop_message:
        return Result(phase="Succeeded", reason="StoppedByCallback", message=budget.stop_message)
    return Result(phase="Succeeded", reason="BudgetSpent", message="the budget is spent")


def untrained(target: Target, budget: Budget) -> Result:
    steps = f"{budget.env_steps:,} env steps" if budget.env_steps else "no env step"
    message = f"{budget.stop_message or 'the budget ended'} before the first update, with {steps}"
    if not budget.stop_message:
        message += ": raise spec.stop, or have the algorithm start on fewer steps"
    reason: Reason = "TargetNotReached" if target.goals else "NotTrained"
    return Result(phase="Failed", reason=reason, message=message)


def with_test(result: Result, spec: Spec, stats: EpisodeStats, final: HeldOutTest) -> Result:
    """Adds what the last test has measured of the saved policy."""
    result = _judged_by_constraints(result, spec, final)
    message = "; ".join([result.message, *_remarks(spec, stats, final)])
    if _is_endless(spec, stats, final):
        return result.model_copy(update={"message": message})
    groups = {
        name: GroupResult(**_measured(spec, final.by_task[group.evaluated_task]))
        for name, group in stats.groups.items()
    }
    measured = _measured(spec, final.scores) | {"groups": groups or None}
    return result.model_copy(update={"message": message, **measured})


def _judged_by_constraints(result: Result, spec: Spec, final: HeldOutTest) -> Result:
    """A stage is not the end of its run, and so is not failed."""
    breaches = dict(constraints.breaches(spec, final.scores)) if final.episodes else {}
    if not breaches:
        return result
    listed = ", and ".join(breaches)
    if any(breaches.values()) and not spec.stop.is_stage:
        message = f"no policy kept the constraints: for the nearest, which is saved, {listed}"
        return Result(phase="Failed", reason="ConstraintsBroken", message=message)
    doubt = "" if any(breaches.values()) else ", but by less than the test's margin of error"
    return result.model_copy(update={"message": f"{result.message}; {listed}{doubt}"})


def _measured(spec: Spec, scores: Scores) -> dict[str, Any]:
    found = {name: estimate(values) for name, values in scores.items() if values}
    if RETURN not in found:
        return {}
    keys = spec.evaluation_environment.info_metrics
    fields: dict[str, Any] = {
        "mean_return": found[RETURN].mean,
        "interval": found[RETURN].interval,
        "test_episodes": len(scores[RETURN]),
        "info": {key: found[key] for key in keys if key in found} or None,
    }
    if spec.self_play:
        rates = {each.name: found.get(f"win_rate/{each.name}") for each in spec.self_play.fixed}
        fields["win_rates"] = {name: rate.mean for name, rate in rates.items() if rate}
        fields["rating"] = found[RATING].mean if RATING in found else None
    if spec.evaluation and (name := spec.evaluation.metric) and name in found:
        fields["metric"] = Metric(
            name=name, minimize=spec.evaluation.minimizes, **dict(found[name])
        )
    return fields


def _remarks(spec: Spec, stats: EpisodeStats, final: HeldOutTest) -> Iterator[str]:
    if not spec.algorithm.is_offline:
        if not stats.rewarded:
            yield "every reward was zero in training, so there was nothing to learn from"
        if _is_endless(spec, stats, final):
            yield "no episode ever ended, so there is no return: give the environment a time limit"
            return
        if not stats.episodes:
            yield "no episode ever ended in training"
        if idle := [name for name in stats.groups if stats.is_untried(name)]:
            yield f"the policy was never trained on the environment of {', '.join(idle)}"
    if not final.scores[RETURN]:
        yield f"the saved policy is not tested, since {final.trouble or 'it never had to act'}"
        return
    for key in dict.fromkeys(each.metric for each in spec.constraints or ()):
        if stats.was_always_zero(key) and set(final.scores[key]) == {0}:
            yield f"{key} was 0 in every episode, so it limited nothing: check its spelling"
    if final.trouble:
        yield f"the test of the saved policy was cut short, since {final.trouble}"
    if final.cut_off and not spec.evaluation:
        most_steps = final.terms.most_steps
        yield f"{final.cut_off} of the test's episodes were cut off at {most_steps:,} steps"
    if final.candidate.explores and not (spec.evaluation and spec.evaluation.explore):
        yield "the saved policy draws its actions, since always taking the best one earns less"
    if (metric := spec.evaluation and spec.evaluation.metric) and final.scores.get(metric) == []:
        yield f"no episode of the test had a value for evaluation.metric, {metric!r}"
    if spec.stop.mean_return is not None and mean(final.scores[RETURN]) < spec.stop.mean_return:
        yield from filter(None, [why_training_earns_more(spec, stats, final)])


def _is_endless(spec: Spec, stats: EpisodeStats, final: HeldOutTest) -> bool:
    """With `evaluation`, the user has said where to cut an episode off."""
    none_ended = 0 < final.cut_off == final.episodes and not stats.episodes
    return none_ended and spec.evaluation is None


def why_training_earns_more(spec: Spec, stats: EpisodeStats, test: HeldOutTest) -> str | None:
    """None unless it clearly does, on what is meant to be the same task."""
    tested, trained = test.scores[RETURN], list(stats.returns())
    is_same_task = tasks.evaluates_as_trained(spec) and not spec.self_play
    if not (is_same_task and stats.has_every_task and is_clearly_below(tested, trained)):
        return None
    # The window itself may hold too many short episodes.
    unbiased = stats.training_means()[RETURN]
    if unbiased is None or unbiased - mean(tested) < pstdev(trained) / 2:
        return None
    cause = (
        "the environment or a wrapper keeps something from one episode to the next that is not "
        "saved with the policy, such as a running mean"
    )
    if any(each.target.startswith("environment.") for each in spec.schedules or ()):
        cause = "a schedule has made the task easier in training"
    elif isinstance(spec.algorithm.settings, QLearning):
        cause = f"the policy depends on its random actions, or {cause}"
    return (
        f"training episodes earn {unbiased:.4g} and those in new environments "
        f"{mean(tested):.4g}, probably because {cause}"
    )
