"""`rljob tune` beside a grid over the same ranges, on the problem of the example notebook."""

import argparse
import itertools
import json
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

import rljob
from benchmarks import EXAMPLES

NOTEBOOK = EXAMPLES / "maintenance.ipynb"
GRID: dict[str, list[float]] = {
    "algorithm.ppo.learningRate": [1e-5, 1e-4, 1e-3, 1e-2],
    "algorithm.ppo.traceDecay": [0, 0.5, 1],
    "algorithm.ppo.entropyWeight": [1e-3, 3e-2, 1],
}
RANGES = dict(zip(GRID, ("log:1e-5:1e-2", "uniform:0:1", "log:1e-3:1"), strict=True))
STEPS, TRIALS, SEEDS, EPISODES = 40_000, 14, 3, 500


def problem() -> Any:
    cells = json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"]
    [source] = (cell["source"] for cell in cells if "problem" in cell["metadata"].get("tags", ()))
    names: dict[str, Any] = {}
    exec("".join(source), names)
    return names["Workshop"]


def held_out(folders: list[Path]) -> str:
    scores = [rljob.Run(each).evaluate(EPISODES, seed=1000)["meanReturn"] for each in folders]
    return f"{fmean(scores):,.0f} ({'; '.join(f'{score:,.0f}' for score in scores)})"


def grid(job: dict[str, Any], out: Path) -> None:
    names = itertools.count()

    def train(changes: dict[str, Any]) -> rljob.Run:
        return rljob.train(job, set=changes, out=out / str(next(names)), quiet=True)

    points = [dict(zip(GRID, each, strict=True)) for each in itertools.product(*GRID.values())]
    ends = [train(point).progress[-1] for point in points]
    best = points[max(range(len(points)), key=lambda index: ends[index]["mean_return"])]
    fresh = [train(best | {"seed": 1 + seed}).folder for seed in range(SEEDS)]
    steps = sum(end["env_steps"] for end in ends)
    print(f"Grid: {steps:,.0f} env steps, held-out return {held_out(fresh)}, {best}", flush=True)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--searches", type=int, default=3, help="each has a seed of its own")


def main(arguments: argparse.Namespace) -> None:
    # Its own values are outside the ranges, so that no search starts from a good guess.
    settings = {"unrollLength": 64, "epochs": 4, "learningRate": 1, "entropyWeight": 0}
    job = {
        "environment": {"factory": problem()},
        "algorithm": {"ppo": settings},
        "stop": {"envSteps": STEPS},
    }
    with tempfile.TemporaryDirectory() as out:
        for seed in range(0, 10 * arguments.searches, 10):
            own = {
                "trials": TRIALS,
                "seeds": SEEDS,
                "seed": seed,
                "out": Path(out, f"search-{seed}"),
            }
            found = rljob.tune(job, search=RANGES, quiet=True, **own)  # type: ignore[arg-type]
            print(
                f"Search: {found.env_steps:,} env steps with its check, held-out return "
                f"{held_out(found.fresh_runs)}, {found.settings}",
                flush=True,
            )
        grid(job, Path(out))
