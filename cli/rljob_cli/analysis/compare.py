"""`rljob compare`: a table of runs, grouped over their seeds."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob_cli.analysis.groups import Group, StoredRun, groups_of
from rljob_cli.analysis.intervals import interval, spelled
from rljob_cli.display import clock

Summary = dict[str, Any]


def compare(folders: Sequence[Path], as_json: bool, plot: Path | None = None) -> None:
    groups = groups_of(folders)
    if plot:
        from rljob_cli.analysis.plot import save

        plotted = save(groups, plot)
    summaries = summarise(groups)
    if as_json:
        print(json.dumps(summaries))
        return
    show(summaries)
    if plot:
        print(plotted)


def summarise(groups: Sequence[Group]) -> list[Summary]:
    """The best return comes first."""
    each = [_summary(group, groups) for group in groups]
    return sorted(each, key=lambda s: (s["meanReturn"] is None, -(s["meanReturn"] or 0)))


def show(summaries: Sequence[Summary]) -> None:
    named = len({each["name"] for each in summaries}) > 1 or len(summaries) == 1
    judged = {run["judgedBy"] for each in summaries for run in each["runs"]}
    metrics = sorted({name for s in summaries for run in s["runs"] for name in run["metrics"]})
    title = f"{min(judged).title()} return" if len(judged) == 1 else "Return"
    figures = ("Runs", title, *metrics, "Env steps", "Time")
    table = Table(
        Column("Settings that differ", overflow="fold"),
        *(Column(Text(name), justify="right", no_wrap=True) for name in figures),
        box=None,
    )
    for summary in summaries:
        own = summary["runs"]
        settings = [f"{path}={_spelled(value)}" for path, value in summary["settings"].items()]
        cells = (
            "\n".join([summary["name"]] * named + settings),
            _counted(own),
            spelled(_returns(own)) + (f" ({own[0]['judgedBy']})" if len(judged) > 1 else ""),
            *(spelled([r["metrics"][m] for r in own if m in r["metrics"]]) for m in metrics),
            f"{fmean(run['envSteps'] for run in own):,.0f}",
            clock(fmean(run["seconds"] for run in own)),
        )
        table.add_row(*map(Text, cells))
    console = Console(force_jupyter=False)
    console.width = console.width if console.is_terminal else 120
    console.print(table)
    if any(each["interval"] for each in summaries):
        print("± is half of the 95% confidence interval of the mean over the seeds.")


def _summary(group: Group, groups: Sequence[Group]) -> Summary:
    each = [_run(run) for run in group.runs]
    returns = _returns(each)
    return {
        "name": group.name,
        "settings": group.differences(groups),
        "meanReturn": fmean(returns) if returns else None,
        "interval": interval(returns),
        "runs": each,
    }


def _run(run: StoredRun) -> Summary:
    """With evaluations, the figures are those of the saved policy."""
    spec, last, result = run.job.spec, run.rows[-1], runs.result_of(Folder(run.folder))
    achieved, metrics = last.get("mean_return"), {}
    if spec.evaluation:
        achieved, metric = runs.best_evaluation(run.folder, spec.evaluation)
        if spec.evaluation.metric and metric is not None:
            metrics[spec.evaluation.metric] = metric
    return {
        "folder": str(run.folder),
        "seed": spec.seed,
        "phase": result and result.phase,
        "crashed": result is not None and result.reason in ("TrainingError", "InvalidJob"),
        "judgedBy": "evaluation" if spec.evaluation else "training",
        "meanReturn": achieved,
        "metrics": metrics,
        "envSteps": int(last["env_steps"]),
        "seconds": last["seconds"],
    }


def _counted(each: Sequence[Summary]) -> str:
    counts = {
        "unfinished": sum(run["phase"] in (None, "Suspended") for run in each),
        "crashed": sum(run["crashed"] for run in each),
        "with a repeated seed": len(each) - len({run["seed"] for run in each}),
    }
    notes = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return f"{len(each)} ({notes})" if notes else str(len(each))


def _returns(each: Sequence[Summary]) -> list[float]:
    return [
        run["meanReturn"] for run in each if run["meanReturn"] is not None and not run["crashed"]
    ]


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
