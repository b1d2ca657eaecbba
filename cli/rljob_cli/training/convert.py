"""`rljob convert`."""

from pathlib import Path
from typing import Annotated

import typer

from rljob.errors import InputError, warn


def convert(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Hyperparameters, such as ppo.yml.")],
    env_id: Annotated[str, typer.Argument(metavar="ID", help="The environment of the entry.")],
    algorithm: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="ppo, sac or dqn.  [default: the file's name]"),
    ] = None,
    partly: Annotated[
        bool, typer.Option("--partly", help="Leave out the settings that have no counterpart.")
    ] = False,
) -> None:
    """Print the manifest for an entry of the RL Baselines3 Zoo."""
    from rljob.experiments.sb3 import zoo
    from rljob.spec.parsing.documents import write_document

    manifest, unmatched, differences = zoo.convert(file, env_id, algorithm)
    if unmatched and not partly:
        raise InputError(
            f"rljob has no counterpart of {', '.join(unmatched)}, and the other settings were "
            "tuned to go with that: to convert the rest all the same, add --partly"
        )
    for remark in (
        *(f"{each} has no counterpart, and is left out" for each in unmatched),
        *differences,
    ):
        warn(line := " ".join(remark.split()))
        print(f"# {line}")
    print(write_document(manifest), end="")
