"""Arguments and options that several commands have."""

from pathlib import Path
from typing import Annotated

import typer

Manifest = Annotated[Path, typer.Argument(metavar="FILE", help="An RLJob manifest.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Change a field below spec. Repeatable."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Seed = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="Seeds the episodes.  [default: the run's]")
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", metavar="NAME", help="The namespace.  [default: the context's]"
    ),
]
Context = Annotated[
    str | None,
    typer.Option(
        "--context", metavar="NAME", help="The kubeconfig's context.  [default: its current one]"
    ),
]
Kubeconfig = Annotated[
    Path | None,
    typer.Option(
        "--kubeconfig",
        metavar="FILE",
        help="The kubeconfig.  [default: $KUBECONFIG, or ~/.kube/config]",
    ),
]
Group = Annotated[
    str | None, typer.Option(metavar="NAME", help="Play in this group of actors' environment.")
]
At = Annotated[
    str | None,
    typer.Option(metavar="last|STEP", help="Take this snapshot in place of the saved policy."),
]
