"""A table of runs, grouped over their seeds."""

import math
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from rljob.experiments.analysis import logs, methods, tables
from rljob.experiments.analysis.estimates import over_seeds, spelled, tested_return
from rljob.experiments.analysis.groups import Group, StoredRun, groups_of, spelled_settings
from rljob.experiments.display import clock, number
from rljob.spec.outcome import Estimate, Metric

Summary = dict[str, Any]


def compare(
    *runs: str | os.PathLike[str],
    quiet: bool = False,
    out: str | os.PathLike[str] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    dataset: str | os.PathLike[str] | None = None,
) -> list[dict[str, Any]]:
    """Prints the tables of `rljob compare`, and returns what its `--json` gives.

    Each of `runs` is a `Run`, a run's folder or a folder of runs. `out` is a `.csv`, `.md` or
    `.tex` file for the statistics. `ranges` has, by task, the scores that count as 0 and as 1.
    Runs with no simulator are estimated from the log `dataset`, or else from their own.
    """
    if out is not None:
        tables.check_name(out := Path(out).expanduser())
    groups = logs.with_estimates(groups_of(runs), os.fspath(dataset) if dataset else None)
    summaries = [_summary(group, groups) for group in groups]
    metric = _agreed_metric(summaries)
    ranking = methods.ranking(groups, metric, ranges or {})
    for group, summary in zip(groups, summaries, strict=True):
        own = next((each for each in ranking.methods if group in each.groups), None)
        summary["method"] = own and {
            "name": own.name,
            "iqm": own.iqm.model_dump(),
            "improvements": {name: each.model_dump() for name, each in own.improvements.items()},
        }
    summaries.sort(key=partial(_rank, by_metric=bool(metric)))
    if out is not None:
        tables.save(ranking, out)
    if not quiet:
        _show(summaries)
        _show_ranking(ranking)
    return summaries


def _agreed_metric(summaries: Sequence[Summary]) -> Mapping[str, Any] | None:
    """The `evaluation.metric` of all that have been tested, if they have the same."""
    tested = [each["metric"] for each in summaries if each["meanReturn"] is not None]
    kinds = {metric and (metric["name"], metric["minimize"]) for metric in tested}
    return tested[0] if len(kinds) == 1 else None


def _rank(summary: Summary, by_metric: bool) -> list[float]:
    metric = summary["metric"] if by_metric else None
    score = metric and (-metric["mean"] if metric["minimize"] else metric["mean"])
    figures = (score, summary["meanReturn"], summary["trainingReturn"])
    return [math.inf if figure is None else -figure for figure in figures]


def _show_ranking(ranking: methods.Ranking) -> None:
    """With one seed of each it would only repeat the first table."""
    if not any(each.iqm.interval for each in ranking.methods):
        return
    (first, *titles), *rows = tables.cells(ranking)
    columns = (Column(Text(title), justify="right", overflow="fold") for title in titles)
    table = Table(Column(first, overflow="fold"), *columns, box=None)
    for row in rows:
        table.add_row(*map(Text, row))
    print(f"\nThe {ranking.score} over seeds, with 95% bootstrap intervals:")
    _print(table)
    for note in ranking.notes:
        print(note)


def _print(table: Table) -> None:
    console = Console(force_jupyter=False)
    console.width = console.width if console.is_terminal else 120
    console.print(table)


def _show(summaries: Sequence[Summary]) -> None:
    named = len({each["name"] for each in summaries}) > 1 or len(summaries) == 1
    metrics = sorted({each["metric"]["name"] for each in summaries if each["metric"]})
    untested = any(each["meanReturn"] is None for each in summaries)
    figures = ("Runs", "Return", *metrics, *["Training return"] * untested, "Env steps", "Time")
    table = Table(
        Column("Settings that differ", overflow="fold"),
        *(Column(Text(name), justify="right", no_wrap=True) for name in figures),
        box=None,
    )
    for summary in summaries:
        own, achieved, metric = summary["runs"], summary["meanReturn"], summary["metric"]
        settings = spelled_settings(summary["settings"])
        cells = (
            "\n".join([summary["name"]] * named + settings),
            _counted(own),
            "-"
            if achieved is None
            else spelled(Estimate(mean=achieved, interval=summary["interval"])),
            *(
                spelled(Metric(**metric)) if metric and metric["name"] == m else "-"
                for m in metrics
            ),
            *[number(summary["trainingReturn"])] * untested,
            f"{fmean(run['envSteps'] for run in own):,.0f}",
            clock(fmean(run["seconds"] for run in own)),
        )
        table.add_row(*map(Text, cells))
    _print(table)
    if any(each["interval"] for each in summaries):
        print("± is half of the 95% confidence interval of the mean.")
    if any(run["estimate"] for each in summaries for run in each["runs"]):
        print("A run with no simulator has its return estimated from a log.")
    if untested:
        print("A return is that of the test at the end of a run. Without one, use rljob eval.")


def _summary(group: Group, groups: Sequence[Group]) -> Summary:
    seeds = [run.job.spec.seed for run in group.runs]
    results, each = [run.result for run in group.runs], list(map(_run, group.runs))
    metrics = [result.metric if result else None for result in results]
    achieved = over_seeds(zip(seeds, map(tested_return, results), strict=True))
    score, metric = over_seeds(zip(seeds, metrics, strict=True)), next(filter(None, metrics), None)
    training = [r["trainingReturn"] for r in each if not r["crashed"]]
    training = [figure for figure in training if figure is not None]
    return {
        "name": group.name,
        "settings": group.differences(groups),
        "meanReturn": achieved and achieved.mean,
        "interval": achieved and achieved.interval,
        "metric": metric.model_dump() | score.model_dump() if metric and score else None,
        "trainingReturn": fmean(training) if training else None,
        "runs": each,
    }


def _run(run: StoredRun) -> Summary:
    spec, last, result = run.job.spec, run.last, run.result
    achieved = tested_return(result)
    return {
        "folder": str(run.folder),
        "estimate": run.estimate,
        "seed": spec.seed,
        "phase": result and result.phase,
        "crashed": result is not None and result.reason in ("TrainingError", "InvalidJob"),
        "judgedBy": "evaluation" if spec.evaluation else "training",
        "meanReturn": achieved and achieved.mean,
        "interval": achieved and achieved.interval,
        "metrics": {result.metric.name: result.metric.mean} if result and result.metric else {},
        "trainingReturn": last.get("mean_return"),
        "envSteps": int(last["env_steps"]),
        "seconds": last["seconds"],
    }


def _counted(each: Sequence[Summary]) -> str:
    ended = [run for run in each if run["phase"] not in (None, "Suspended")]
    counts = {
        "unfinished": len(each) - len(ended),
        "crashed": sum(run["crashed"] for run in ended),
        "untested": sum(run["meanReturn"] is None and not run["crashed"] for run in ended),
        "with a repeated seed": len(each) - len({run["seed"] for run in each}),
    }
    notes = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return f"{len(each)} ({notes})" if notes else str(len(each))
