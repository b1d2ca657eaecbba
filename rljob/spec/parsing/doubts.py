"""What a manifest may say, and Kubernetes accepts, but its author is unlikely to mean."""

from collections.abc import Iterator
from typing import Any

from rljob._credentials import lifted_variables
from rljob.spec.job import RLJob

_BYTES = ("memory", "ephemeral-storage", "sizeLimit", "size")


def doubts(job: RLJob) -> list[str]:
    """One line for each."""
    spec = job.spec.to_dict()
    return [*_millibytes(spec), *_credentials(spec)]


def _credentials(spec: dict[str, Any]) -> Iterator[str]:
    if names := ", ".join(lifted_variables(spec)):
        yield (
            "a value that looks like a credential is not stored with the run, "
            f"so a later command such as rljob eval may ask for it in {names}"
        )


def _millibytes(spec: dict[str, Any]) -> list[str]:
    return [
        f"{path} is {value}, and m means thousandths of a byte: did you mean {value[:-1]}Mi?"
        for section in ("actors", "learner", "storage")
        for path, value in _texts(f"spec.{section}", spec[section])
        if path.rpartition(".")[2] in _BYTES and value[-2:-1].isdigit() and value.endswith("m")
    ]


def _texts(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _texts(f"{path}[{index}]", inner)
