"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import errno
import sys
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from rljob._redaction import output
from rljob.errors import InputError, SimulatorError, StorageError, TrainingError
from rljob_cli import analysis
from rljob_cli.cluster import commands as cluster
from rljob_cli.policies import commands as policies
from rljob_cli.policies.evaluate import evaluate
from rljob_cli.training import commands as training
from rljob_cli.training.convert import convert

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
)

app.command()(training.run)
app.command()(training.validate)
app.command()(convert)
app.command()(training.check)
app.command()(training.simulate)
app.command("eval")(evaluate)
app.command()(policies.record)
app.command()(policies.export)
app.command()(policies.serve)
app.command("trust")(policies.agree)
app.command()(analysis.compare)
app.command()(analysis.plot)
app.command()(training.profile)
app.command()(training.tune)
app.command("test")(training.run_presets)
app.add_typer(cluster.app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"rljob {metadata.version('rljob')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Reinforcement learning from one manifest, on a laptop or on Kubernetes."""


def main() -> None:
    # As under `python -m`, which is how the actor and the learner find the user's modules.
    sys.path.insert(0, str(Path.cwd()))
    output.install()
    try:
        # Calling `app` would put Typer's hook for uncaught errors in the place of ours.
        typer.main.get_command(app)()
    except (InputError, SimulatorError, TrainingError, StorageError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
