"""Choosing the manifests to try."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from rljob.errors import InputError, suggestion
from rljob.spec import RLJob, load_job
from rljob.spec.algorithms import Algorithm

QUICK_LABEL = "rljob.dev/quick"

# The wheel has the repository's examples inside this package, and a checkout has them at its root.
_HERE = Path(__file__).resolve()
_FOLDERS = (_HERE.parents[1] / "presets", _HERE.parents[3] / "examples")


class Trial(NamedTuple):
    path: Path
    job: RLJob

    @property
    def title(self) -> str:
        return f"{self.path.stem}, seed {self.job.spec.seed}"

    @property
    def modules(self) -> list[Path]:
        """The Python files beside the manifest that it names."""
        text = json.dumps(self.job.spec.to_dict())
        return sorted(path for path in self.path.parent.glob("*.py") if f'"{path.stem}:' in text)


def shipped() -> dict[str, Path]:
    folder = next(folder for folder in _FOLDERS if folder.is_dir())
    return {path.stem: path for path in sorted(folder.glob("*.yaml"), key=lambda path: path.stem)}


def is_quick(job: RLJob) -> bool:
    return (job.metadata.labels or {}).get(QUICK_LABEL) == "true"


def choose(
    names: Sequence[str], ignored: Sequence[str], algorithms: Sequence[str], seeds: int
) -> list[Trial]:
    presets = shipped()
    for algorithm in algorithms:
        if algorithm not in Algorithm.model_fields:
            hint = suggestion(algorithm, Algorithm.model_fields)
            raise InputError(f"--algorithm: there is no {algorithm}{hint}")
    jobs = {
        path: load_job(path)
        for path in [_find(name, presets) for name in names] or presets.values()
    }
    for path, job in jobs.items():
        if names and job.spec.stop.mean_return is None:
            raise InputError(f"{path} has no target to be tested against: set spec.stop.meanReturn")
    skipped = {
        _find(name, presets | {path.stem: path for path in jobs}).resolve() for name in ignored
    }
    chosen = [
        path
        for path, job in jobs.items()
        if (names or (is_quick(job) and job.spec.stop.mean_return is not None))
        and path.resolve() not in skipped
        and job.spec.algorithm.name in (algorithms or [job.spec.algorithm.name])
    ]
    if not chosen:
        raise InputError("no preset is left to run: see rljob test --list")
    return [Trial(path, load_job(path, [f"seed={n}"])) for path in chosen for n in range(seeds)]


def _find(name: str, presets: dict[str, Path]) -> Path:
    if Path(name).is_file():
        return Path(name)
    if name not in presets:
        hint = suggestion(name, presets) or ": see rljob test --list"
        raise InputError(f"{name} is neither a file nor a preset{hint}")
    return presets[name]
