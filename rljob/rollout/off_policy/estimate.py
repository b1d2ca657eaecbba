"""From a run's policy and a log to what `rljob eval --dataset` prints."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rljob.data.datasets import loading
from rljob.data.datasets.step_file import NOTE, StepFile
from rljob.envs.agents import SOLE_AGENT, AgentSpaces
from rljob.envs.normalizers import wrapper_statistics
from rljob.errors import InputError, about
from rljob.policies.torch_policy import TorchPolicy
from rljob.rollout.evaluation.saved_policy import Saved
from rljob.rollout.intervals import interval
from rljob.rollout.off_policy import estimators
from rljob.rollout.off_policy.estimators import LEAST_EPISODES, Found
from rljob.rollout.off_policy.replaying import Replayed, replay
from rljob.rollout.off_policy.steps import Steps, Unsupported, flags_of, steps_of
from rljob.spec.parsing.overrides import set_value
from rljob.spec.sections.dataset import Dataset
from rljob.spec.sections.messages import describe
from rljob.storage import runs

MOST_STEPS = 10_000
"""In one episode."""
_ONLY_HELD_OUT = "The policy was trained on this log, so only its held-out episodes count."


def estimate(
    saved: Saved, uri: str, changes: Mapping[str, Any] | None = None, quiet: bool = False
) -> dict[str, Any]:
    """The log is read as the run's own dataset was, but for the `changes` by path."""
    trained_on = runs.job_of(saved.run).spec.dataset
    settings = _settings(trained_on, uri, changes or {})
    policy, *others = saved.load().values()
    if others or policy.group.agents != [SOLE_AGENT]:
        raise InputError("a log holds the steps of one agent, and this run has many")
    if wrapper_statistics.NOTE in policy.notes:
        raise InputError("the policy needs its environment's wrappers, which a log does not have")
    is_same_uri = trained_on is not None and _place(trained_on.uri) == _place(uri)
    if trained_on and is_same_uri:
        # Only if it is read as in training are the same steps held out.
        settings = settings.changed(bandit=bool(trained_on.bandit))
    file = loading.load_to_estimate(settings, AgentSpaces(*policy.group[1:]), quiet)
    with contextlib.closing(file):
        is_known = is_same_uri or policy.notes.get(NOTE) == file.digest
        if is_same_uri and policy.notes.get(NOTE, file.digest) != file.digest:
            raise Unsupported(
                "it has changed since the policy was trained on it, so it is not known which steps "
                "were held out: put those that are new into another file"
            )
        if is_known and not policy.spec.algorithm.is_offline:
            raise Unsupported("the policy was trained on all of it, so give it another log")
        return estimate_from(policy, file, only_held_out=is_known)


def estimate_from(policy: TorchPolicy, file: StepFile, only_held_out: bool) -> dict[str, Any]:
    rows = flags_of(file)
    if not file.has_order:
        rows = rows._replace(first=rows.valid, terminated=rows.valid, has_outcome=rows.valid)
    notes = [_ONLY_HELD_OUT] * only_held_out
    steps = steps_of(rows, file.marks(), only_held_out, notes)
    if (episodes := steps.episodes if len(steps.row) else 0) < LEAST_EPISODES:
        which = f"{'held-out ' * only_held_out}episode{'s' * (episodes != 1)}"
        hint = "; if each row is an episode, set dataset.bandit" * (file.episodes < file.steps)
        raise Unsupported(f"it has {episodes} {which}, and {LEAST_EPISODES} are needed{hint}")
    if steps.horizon > MOST_STEPS:
        raise Unsupported(
            f"an episode has {steps.horizon:,} steps, and the limit is {MOST_STEPS:,}"
        )
    if file.disorder:
        raise Unsupported(f"most rows do not follow from the row before: {file.disorder}")
    found = _by_the_best_method(steps, replay(policy, file, rows.first), notes)
    if steps.horizon > 1:
        notes.append(f"Episodes count up to the length of the longest, {steps.horizon:,} steps.")
    returns = steps.whole_returns()
    return {
        "meanReturn": found.mean,
        "interval": found.interval(returns),
        "method": found.method,
        "effectiveSampleSize": found.effective_episodes,
        "episodes": episodes,
        "log": {"meanReturn": float(returns.mean()), "interval": interval(returns.tolist())},
        "notes": notes,
    }


def _by_the_best_method(steps: Steps, replayed: Replayed, notes: list[str]) -> Found:
    if steps.propensity is not None and replayed.amounts.shape[1]:
        notes.append("The propensities are not used, since the actions are continuous.")
    elif steps.propensity is not None:
        ratios = estimators.step_ratios(steps, replayed)
        try:
            return estimators.doubly_robust(steps, replayed, ratios)
        except Unsupported as refusal:
            if steps.horizon == 1:
                raise
            try:
                found = estimators.fitted_q(steps, replayed)
            except Unsupported:
                raise refusal from None
            notes.append("The propensities are not used, since the episodes are too long for them.")
            return found
    return estimators.fitted_q(steps, replayed)


def _settings(trained_on: Dataset | None, uri: str, changes: Mapping[str, Any]) -> Dataset:
    own = trained_on.changed(bandit=None).to_dict() if trained_on else {}
    manifest = {"spec": {"dataset": own | {"uri": uri}}}
    with about("--set"):
        for path, value in changes.items():
            if not path.startswith("dataset.") or path in ("dataset.uri", "dataset.heldOut"):
                raise InputError(f"{path:.80} does not change how a log is read")
            set_value(manifest, path, value)
    try:
        return Dataset.model_validate(manifest["spec"]["dataset"])
    except ValidationError as error:
        raise InputError(f"dataset.{describe(error)}") from None


def _place(uri: str) -> str | Path:
    return uri.rstrip("/") if "://" in uri else Path(uri).expanduser().resolve()
