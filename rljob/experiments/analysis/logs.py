"""Returns for runs that have no simulator to be tested in."""

from collections.abc import Sequence

from rljob.errors import InputError, warn
from rljob.experiments.analysis.groups import Group, StoredRun


def with_estimates(groups: Sequence[Group], uri: str | None) -> list[Group]:
    """Without a `uri`, each is estimated from the held-out part of its own dataset."""
    lacking = [run for group in groups for run in group.runs if _has_no_simulator(run)]
    if uri and not lacking:
        raise InputError("a dataset is for finished runs that have no simulator, and none is given")
    found = {run.folder: _estimated(run, uri) for run in lacking}
    return [g._replace(runs=[found.get(run.folder, run) for run in g.runs]) for g in groups]


def _has_no_simulator(run: StoredRun) -> bool:
    return run.job.spec.environment is None and run.result is not None


def _estimated(run: StoredRun, uri: str | None) -> StoredRun:
    from rljob.rollout.evaluation.saved_policy import Saved
    from rljob.rollout.off_policy.estimate import estimate

    assert run.job.spec.dataset is not None
    assert run.result is not None
    own = run.job.spec.dataset.uri
    try:
        # Someone else's manifest must not choose where this machine connects to.
        if not uri and ("://" in own or "::" in own or "${" in own):
            raise InputError("its own is not on this machine")
        found = estimate(Saved(run.folder), uri or own, quiet=True)
    except InputError as error:
        warn(f"{run.folder.name} has no estimate, unless --dataset names another log: {error}")
        return run
    tested = {"mean_return": found["meanReturn"], "interval": found["interval"]}
    tested["test_episodes"] = found["episodes"]
    return run._replace(result=run.result.model_copy(update=tested), estimate=found, log=uri or own)
