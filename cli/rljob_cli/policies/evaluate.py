"""`rljob eval`: play a run's policy, and print its scores."""

import contextlib
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from rljob._runtime.user_code import trust
from rljob.errors import InputError, about
from rljob_cli.options import At, Group, Json, Overrides, Seed


def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    episodes: Annotated[int, typer.Option(metavar="N", min=1, help="Episodes to play.")] = 10,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Record them, as .mp4 or .gif.")
    ] = None,
    as_json: Json = False,
    overrides: Overrides = None,
    seed: Seed = None,
    against: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Another run, which takes the other seats.")
    ] = None,
    group: Group = None,
    at: At = None,
    dataset: Annotated[
        str | None,
        typer.Option(metavar="URI", help="Estimate the return from this log, and play nothing."),
    ] = None,
) -> None:
    """Play a trained policy without exploration, or estimate its return from a log."""
    if dataset is not None and (video or against or group):
        raise InputError(
            "--dataset plays nothing, so it takes none of --video, --against and --group"
        )
    for each in filter(None, (folder, against)):
        trust.check_working_folder(each)
    import torch

    from rljob._runtime.process import redirected
    from rljob.experiments.display import taken_at
    from rljob.rollout.evaluation import saved_policy
    from rljob.spec import tasks
    from rljob.spec.parsing.overrides import read_override
    from rljob.storage import runs

    if dataset is not None:
        from rljob.rollout.off_policy.estimate import estimate

        with about("--set"):
            changes = dict(map(read_override, overrides or ()))
        found = estimate(saved_policy.Saved(folder, at), dataset, changes)
        print(json.dumps(found) if as_json else _estimated(found))
        return
    job = runs.job_of(folder)
    job = job if group is None else tasks.job_of_group(job, group)
    with about("--set"):
        specs = saved_policy.specs_to_play(job, dict(map(read_override, overrides or ())))
    torch.set_num_threads(1)
    sys.stdout.flush()
    # Simulators print banners, from Python and from C, which must not end up in the JSON.
    with redirected(1, to=2), contextlib.redirect_stdout(sys.stderr):
        scores = saved_policy.scores(
            specs,
            saved_policy.Saved(folder, at),
            episodes,
            seed,
            video,
            against,
            shares_imports=True,
        )

    if as_json:
        print(json.dumps(scores))
        return
    _print(scores, against)
    for name, own in scores.get("groups", {}).items():
        _print(own, against, f"group {name}: ")
    print(taken_at(runs.policy_notes(folder, at)), end="", file=sys.stderr)
    if video:
        print(f"The video is in {video}")


def _estimated(found: dict[str, Any]) -> str:
    own = found["log"]
    lines = (
        f"estimated mean return {found['meanReturn']:g}{_interval(found, 'return')}",
        f"the log's own mean return {own['meanReturn']:g}{_interval(own, 'return')}",
        f"{found['method']}, with an effective sample size of "
        f"{found['effectiveSampleSize']:,.0f} out of {found['episodes']:,} episodes",
    )
    return "\n".join([*lines, *found["notes"]])


def _print(scores: dict[str, Any], against: Path | None, heading: str = "") -> None:
    for name, each in scores.get("policies", {"": scores}).items():
        episodes = each["episodes"]
        print(
            f"{heading}{name and f'{name}: '}mean return {each['meanReturn']:g} over "
            f"{episodes} episode{'s' * (episodes > 1)} (from {min(each['returns']):g} to "
            f"{max(each['returns']):g}), mean length {each['meanLength']:g}"
            f"{_interval(each, 'return')}"
        )
        for key, info in each.get("info", {}).items():
            print(f"  {key}: {info['mean']:g}{_interval(info, 'value')}")
    for name, counts in scores.get("opponents", {}).items():
        told = ", ".join(f"{count} {what}" for what, count in counts.items())
        print(f"  against {against or name}: {told}")


def _interval(scores: dict[str, Any], of: str) -> str:
    bounds = scores["interval"]
    return f"; 95% interval of the mean {of} {bounds[0]:g} to {bounds[1]:g}" if bounds else ""
