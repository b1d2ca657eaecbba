"""`rljob compare` and `rljob plot`."""

import contextlib
import json
import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from rljob.errors import InputError
from rljob_cli.options import Json

Runs = Annotated[list[Path], typer.Argument(metavar="DIR...", help="Runs, or folders of runs.")]


def compare(
    folders: Runs,
    as_json: Json = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw them, as .png, .svg or .pdf.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the statistics as .csv, .md or .tex.")
    ] = None,
    ranges: Annotated[
        list[str] | None,
        typer.Option("--range", metavar="TASK=LOW:HIGH", help="The scores that count as 0 and 1."),
    ] = None,
    dataset: Annotated[
        str | None,
        typer.Option(metavar="URI", help="Estimate runs with no simulator from this log."),
    ] = None,
) -> None:
    """Show runs in a table, grouped over seeds, with the settings that differ."""
    from rljob.experiments.analysis.compare import compare

    if plot:
        from rljob.experiments.analysis.plot import save

        plotted = save(folders, plot)
    scales = dict(map(_range, ranges or ()))
    summaries = compare(*folders, quiet=as_json, out=out, ranges=scales, dataset=dataset)
    if as_json:
        print(json.dumps(summaries))
    elif plot:
        print(plotted)


def plot(
    folders: Runs,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .png, .svg or .pdf.")] = Path(
        "curves.png"
    ),
    metric: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Of progress.csv. Repeatable.")
    ] = None,
    x: Annotated[
        str, typer.Option(metavar="COLUMN", help="What it is drawn against.")
    ] = "env_steps",
    label: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="One for each curve, in their order.")
    ] = None,
    smooth: Annotated[float, typer.Option(help="Average over this share of the axis.")] = 0.0,
    band: Annotated[
        Literal["range", "interval", "none"],
        typer.Option(help="The range of the seeds, or the 95% interval of their mean."),
    ] = "range",
) -> None:
    """Draw learning curves. Runs that differ only in their seeds become a band."""
    from rljob.experiments.analysis.plot import save

    options = {"metrics": metric or (), "x": x, "labels": label or (), "smooth": smooth}
    print(save(folders, out, band=band, **options))


def _range(text: str) -> tuple[str, tuple[float, float]]:
    task, _, bounds = text.rpartition("=")
    with contextlib.suppress(ValueError):
        low, high = map(float, bounds.split(":"))
        if task and math.isfinite(high - low) and low != high:
            return task, (low, high)
    raise InputError(f"--range takes two different scores, as in Hopper-v5=0:3500, not {text}")
