"""Playing a run's policy, on its own settings or on others."""

import contextlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from rljob._runtime.isolation import Isolation
from rljob.envs import wrapper_statistics
from rljob.envs.agents import check_spaces
from rljob.envs.batched.base import seeds
from rljob.envs.batched.isolated import IsolatedBatch
from rljob.envs.batched.vectorize import batch_of, make_batch
from rljob.envs.make import make_one
from rljob.errors import InputError
from rljob.policies.policy import load_torch_policies
from rljob.rollout.episodes import Episodes
from rljob.rollout.evaluation import evaluation, play
from rljob.spec import RLJob, parse_job
from rljob.spec.job import Evaluation, Spec
from rljob.spec.parsing.overrides import set_value
from rljob.storage import runs
from rljob_cli.analysis.intervals import interval
from rljob_cli.evaluate.video import recording
from rljob_cli.warnings import warn

# Apart from the seeds that training and its evaluations drew on.
_SEED_STREAM = 2
_CHANGEABLE = ("environment", "evaluation.maxEpisodeSteps", "actors.envsPerActor")


def spec_to_play(job: RLJob, changes: Mapping[str, Any]) -> Spec:
    """Its environment is that of the run's evaluations, with the changes made by their paths."""
    manifest, spec = job.to_dict(), job.spec
    manifest["spec"] |= {
        "environment": spec.evaluation_environment.to_dict(),
        "evaluation": {"maxEpisodeSteps": (spec.evaluation or Evaluation()).max_episode_steps},
    }
    for given, value in changes.items():
        path = given.replace("evaluation.environment.", "environment.", 1)
        if not f"{path}.".startswith(tuple(f"{each}." for each in _CHANGEABLE)):
            hint = "use --seed" if path == "seed" else f"only {', '.join(_CHANGEABLE)} do"
            raise InputError(f"{given:.80} does not change how a saved policy is played: {hint}")
        set_value(manifest, path, value)
    return parse_job(manifest).spec


def scores(
    spec: Spec, folder: Path, episodes: int, seed: int | None, video: Path | None = None
) -> dict[str, Any]:
    """The judged policy's, as `rljob eval --json` prints them."""
    played = _play(spec, folder, episodes, spec.seed if seed is None else seed, video)
    each = {name: _scores(spec, own, episodes) for name, own in played.items() if len(own.returns)}
    judged = each.get(spec.stop.policy or next(iter(played)), {})
    return judged | ({"policies": each} if spec.policies else {})


def _play(
    spec: Spec, folder: Path, episodes: int, first_seed: int, video: Path | None
) -> dict[str, Episodes]:
    policies, environment = load_torch_policies(folder / runs.POLICY), spec.environment
    groups = {name: policy.group for name, policy in policies.items()}
    seed, isolation = np.random.SeedSequence([first_seed, _SEED_STREAM]), Isolation()
    isolation.seed(seeds(seed, 1)[0])
    trained = {agent: group[1:] for group in groups.values() for agent in group.agents}
    isolation.call(check_spaces, environment, trained)
    with contextlib.ExitStack() as stack:
        if video:
            try:
                env = isolation.call(make_one, environment, render_mode="rgb_array")
            except InputError as error:
                raise InputError(f"--video needs render_mode='rgb_array': {error}") from None
            envs = batch_of(environment.name, groups, [env])
            record = partial(isolation.call, stack.enter_context(recording(video.absolute(), env)))
        else:
            count = min(episodes, spec.actors.envs_per_actor or 1)
            envs = isolation.call(make_batch, environment, groups, count, seed=seed)
            record = partial(lambda: None)
        envs = IsolatedBatch(envs, isolation)
        saved = runs.policy_notes(folder).get(wrapper_statistics.NOTE, "")
        wrapper_statistics.load(envs.normalizers, saved, frozen=True)
        stack.callback(envs.close)
        limits = (episodes, (spec.evaluation or Evaluation()).max_episode_steps)
        return play(
            evaluation(envs, policies, seed, *limits, record, environment.info_metrics), policies
        )


def _scores(spec: Spec, played: Episodes, episodes: int) -> dict[str, Any]:
    returns, keys = played.returns.tolist(), spec.environment.info_metrics
    columns = (column[np.isfinite(column)].tolist() for column in played.infos.T)
    infos = {
        key: {"mean": fmean(values), "interval": interval(values)}
        for key, values in zip(keys, columns, strict=True)
        if values
    }
    for key in (key for key in keys if key not in infos):
        warn(f"infoMetrics: no episode had a number for {key!r}")
    return {
        "episodes": episodes,
        "meanReturn": float(played.returns.mean()),
        "interval": interval(returns),
        "meanLength": float(played.lengths.mean()),
        "returns": returns,
    } | ({"info": infos} if keys else {})
