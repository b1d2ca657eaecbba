"""Learning curves, with runs that differ only in their seeds as one band."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rljob.errors import InputError, suggestion
from rljob.experiments.analysis.groups import Group, groups_of
from rljob.rollout.intervals import t_quantile
from rljob.storage import outputs, progress

Band = Literal["range", "interval", "none"]

_FORMATS = (".png", ".svg", ".pdf")
_POINTS, _NEAR = 400, 0.05
_MOST_DIFFERENCES, _MOST_ABREAST = 3, 3
_PANELS = (
    ("env_steps", "mean_return"),
    ("seconds", "mean_return"),
    ("seconds", "env_steps_per_second"),
)
_TITLES = {"mean_return": "return"}


def save(runs: Sequence[Path], out: Path, **options: Any) -> str:
    """Returns what to tell the user."""
    if out.suffix.lower() not in _FORMATS:
        raise InputError(f"{out} must end in {', '.join(_FORMATS)}")
    figure, replaced = plot(*runs, **options), ", in place of the earlier one" * out.exists()
    # Journals refuse the kind of font that a PDF has by default.
    with (
        outputs.replacing(out) as staged,
        outputs.writing(out),
        matplotlib.rc_context({"pdf.fonttype": 42}),
    ):
        figure.savefig(staged, dpi=120)
    groups = groups_of(runs) if options.get("labels") else []
    pairs = zip(options.get("labels") or (), groups, strict=True)
    told = "".join(f"{label}: {_label(group, groups)}\n" for label, group in pairs)
    return f"{told}The plot is in {out}{replaced}"


def plot(
    *runs: str | os.PathLike[str],
    metrics: Sequence[str] = (),
    x: str = "env_steps",
    labels: Sequence[str] = (),
    smooth: float = 0.0,
    band: Band = "range",
) -> Figure:
    """The learning curves that `rljob plot` draws, as a Matplotlib figure.

    `metrics` are columns of `progress.csv`, which each get a panel against the column `x`. `labels`
    name the curves in their order. `smooth` averages each run over that share of the axis. The
    `band` is the runs' range, or the 95% interval of their mean.
    """
    groups, metrics = groups_of(runs), [metrics] if isinstance(metrics, str) else metrics
    panels = [(x, y) for y in metrics] or list(
        _PANELS if x == "env_steps" else [(x, "mean_return")]
    )
    _check(groups, panels, labels, smooth, band)
    evaluated = not metrics and any("evaluation_return" in r.last for g in groups for r in g.runs)
    dashed = [(x, "evaluation_return") for x, y in panels if y == "mean_return" and evaluated]
    abreast = min(len(panels), _MOST_ABREAST)
    rows = -(-len(panels) // abreast)
    # A dollar in a setting is text, not the start of a formula.
    with matplotlib.rc_context({"text.parse_math": False}):
        size = max(5, 4 * abreast), 3.6 * rows + 0.2 * len(groups)
        figure = Figure(figsize=size, layout="constrained")
        each_axes = [figure.add_subplot(rows, abreast, place + 1) for place in range(len(panels))]
        for index, group in enumerate(groups):
            curves = [_curves(run.folder, [*panels, *dashed], smooth) for run in group.runs]
            for axes, panel in zip(each_axes, panels, strict=True):
                _draw(axes, [each[panel] for each in curves], band, color=f"C{index}")
                if evaluated and panel[1] == "mean_return":
                    also = panel[0], "evaluation_return"
                    _draw(axes, [each[also] for each in curves], band, color=f"C{index}", ls="--")
        for axes, (across, y) in zip(each_axes, panels, strict=True):
            _finish(axes, across, y)
        names = list(labels) or [_label(group, groups) for group in groups]
        handles = [each_axes[0].plot([], [], color=f"C{i}")[0] for i in range(len(groups))]
        handles += each_axes[0].plot([], [], "o--", color="grey") if evaluated else []
        names += ["evaluation"] * evaluated
        figure.legend(handles, names, loc="outside lower left", frameon=False)
    return figure


def _check(
    groups: Sequence[Group],
    panels: Sequence[tuple[str, str]],
    labels: Sequence[str],
    smooth: float,
    band: str,
) -> None:
    known = {name for group in groups for run in group.runs for name in progress.header(run.folder)}
    for name in (name for panel in panels for name in panel if name not in known):
        hint = suggestion(name, known) or f"; they have {', '.join(sorted(known))}"
        raise InputError(f"no run has the column {name}{hint}")
    if labels and len(labels) != len(groups):
        curves = "; ".join(_label(group, groups) for group in groups)
        raise InputError(
            f"give one label for each of the {len(groups)} curves, which are: {curves}"
        )
    if not 0 <= smooth <= 1:
        raise InputError(f"smooth is a share of the axis from 0 to 1, such as 0.05, not {smooth:g}")
    if band not in ("range", "interval", "none"):
        raise InputError(f"band is range, interval or none, not {band}")


def _curves(
    folder: Path, panels: Sequence[tuple[str, str]], smooth: float
) -> Mapping[tuple[str, str], np.ndarray]:
    """Each is [2, points], and small, so that only one run's rows are ever in memory."""
    columns, curves = progress.columns(folder, {name for each in panels for name in each}), {}
    for x, y in panels:
        both = np.array([columns[x], columns[y]])
        xs, ys = both[:, np.isfinite(both).all(0)]
        order = xs.argsort(kind="stable")
        xs, ys = xs[order], ys[order]
        places = np.unique(
            np.linspace(0, len(xs) - 1, min(len(xs), 5 * _POINTS)).round().astype(int)
        )
        at, values = xs[places], ys[places]
        if smooth and len(xs):
            # The window narrows at the ends, where a one-sided mean would bend the curve.
            reach = np.minimum(smooth * (xs[-1] - xs[0]) / 2, np.minimum(at - xs[0], xs[-1] - at))
            starts, ends = xs.searchsorted(at - reach), xs.searchsorted(at + reach, "right")
            sums = np.concatenate([[0], ys.cumsum()])
            values = (sums[ends] - sums[starts]) / (ends - starts)
        curves[x, y] = np.array([at, values])
    return curves


def _draw(axes: Axes, curves: Sequence[np.ndarray], band: Band, **style: Any) -> None:
    """The mean of the runs that reach each point, and a band about it."""
    if not (curves := [curve for curve in curves if curve.size]):
        return
    ends = [end for xs, _ in curves for end in (xs[0], xs[-1])]
    grid = np.union1d(np.linspace(min(ends), max(ends), _POINTS), ends)
    # Runs begin and end a little apart, and the mean would jump to a single run's value there.
    last_start, first_end = max(ends[::2]), min(ends[1::2])
    if last_start < first_end:
        is_near = grid[-1] - first_end < _NEAR * grid[-1]
        grid = grid[(grid >= last_start) & (grid <= (first_end if is_near else np.inf))]
    values = np.ma.masked_invalid([np.interp(grid, x, y, np.nan, np.nan) for x, y in curves])
    only_points = all(len(xs) == 1 for xs, _ in curves)
    axes.plot(grid, mean := values.mean(0), marker="o" if only_points else None, **style)
    if len(curves) < 2 or band == "none":
        return
    low, high = values.min(0), values.max(0)
    if band == "interval":
        counts = values.count(0)
        factors = {
            n: t_quantile(n - 1, 0.95) / n**0.5 if n > 1 else 0 for n in set(counts.tolist())
        }
        half = values.std(0, ddof=1) * np.array([factors[count] for count in counts.tolist()])
        low, high = mean - half, mean + half
    axes.fill_between(grid, low, high, color=style["color"], alpha=0.15, lw=0)


def _finish(axes: Axes, x: str, y: str) -> None:
    x_title, y_title = (_TITLES.get(name, name.replace("_", " ")) for name in (x, y))
    axes.set(xlabel=x_title, ylabel=y_title)
    axes.grid(alpha=0.25)
    if x in ("env_steps", "updates"):
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if y == "env_steps_per_second":
        axes.set_ylim(bottom=0)


def _label(group: Group, groups: Sequence[Group]) -> str:
    """Groups of one name are told apart by the settings in which they differ."""
    namesakes = [other for other in groups if other.name == group.name]
    own = [f"{path}={value!s:.40}" for path, value in group.differences(namesakes).items()]
    count = f" ({len(group.runs)} runs)" if len(group.runs) > 1 else ""
    return ", ".join([group.name, *own[:_MOST_DIFFERENCES]]) + count
