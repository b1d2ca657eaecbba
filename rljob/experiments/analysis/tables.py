"""A ranking as a table for a paper: CSV, Markdown or LaTeX."""

import csv
import io
import re
from pathlib import Path

from rljob.errors import InputError
from rljob.experiments.analysis.methods import Ranking
from rljob.experiments.display import number
from rljob.spec.outcome import Estimate
from rljob.storage import outputs

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
_LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"}


def check_name(out: Path) -> None:
    if out.suffix.lower() not in _WRITERS:
        raise InputError(f"{out} must end in {', '.join(_WRITERS)}")


def save(ranking: Ranking, out: Path) -> None:
    if not ranking.methods:
        raise InputError(f"cannot write {out}, since no task has a tested run of every setting")
    outputs.write(out, _WRITERS[out.suffix.lower()](ranking).encode())


def cells(ranking: Ranking) -> list[list[str]]:
    """The header, and then a row for each method."""
    titles, rows = _estimates(ranking)
    return [["Method", *titles], *([name, *map(_spelled, own)] for name, own in rows.items())]


def _estimates(ranking: Ranking) -> tuple[list[str], dict[str, list[Estimate | None]]]:
    best = ranking.methods[0]
    titles = [*ranking.tasks, "IQM", *["P(the first is better)"] * bool(best.improvements)]
    return titles, {
        each.name: [*each.finals.values(), each.iqm, best.improvements.get(each.name)][
            : len(titles)
        ]
        for each in ranking.methods
    }


def _spelled(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    bounds = estimate.interval
    return number(estimate.mean) + (
        f" ({number(bounds[0])} to {number(bounds[1])})" if bounds else ""
    )


def _csv(ranking: Ranking) -> str:
    (titles, rows), written = _estimates(ranking), io.StringIO()
    writer = csv.writer(written, lineterminator="\n")
    writer.writerow(["method", "figure", "value", "low", "high"])
    for name, own in rows.items():
        for title, each in zip(titles, own, strict=True):
            if each:
                writer.writerow(
                    [*map(outputs.inert, (name, title)), each.mean, *(each.interval or ("", ""))]
                )
    return written.getvalue()


def _markdown(ranking: Ranking) -> str:
    header, *rows = (
        [re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(c.split())) for c in row]
        for row in cells(ranking)
    )
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def _latex(ranking: Ranking) -> str:
    """It needs the package booktabs."""

    def line(row: list[str]) -> str:
        name, *figures = (" ".join(cell.split()).translate(str.maketrans(_LATEX)) for cell in row)
        return (
            " & ".join([name, *(re.sub(r"(^|[ (])-(?=\d)", r"\1$-$", f) for f in figures)]) + r" \\"
        )

    header, *rows = cells(ranking)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}"
    lines = [begin, r"\toprule", line(header), r"\midrule", *map(line, rows), r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


_WRITERS = {".csv": _csv, ".md": _markdown, ".tex": _latex}
