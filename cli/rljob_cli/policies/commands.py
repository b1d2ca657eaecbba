"""`rljob record`, `export`, `serve` and `trust`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from rljob._runtime.user_code import trust
from rljob.errors import InputError, warn
from rljob_cli.options import At, Group, Seed

Trained = Annotated[
    str, typer.Argument(metavar="DIR", help="A run's or a policy's folder, as a path or a URI.")
]
PolicyName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which policy, if the run has several.")
]
Wrapped = Annotated[
    bool, typer.Option("--wrapped", help="Callers will normalise as the training's wrappers did.")
]


def record(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    out: Annotated[Path, typer.Option(metavar="DATASET", help="A new folder.")],
    episodes: Annotated[
        int, typer.Option(metavar="N", min=1, max=10**7, help="Episodes to play.")
    ] = 10,
    seed: Seed = None,
    explore: Annotated[
        bool, typer.Option("--explore", help="Draw the actions as in training.")
    ] = False,
    group: Group = None,
    at: At = None,
) -> None:
    """Write a policy's episodes as a Minari dataset."""
    trust.check_working_folder(folder)
    import torch

    from rljob.rollout.evaluation import dataset
    from rljob.rollout.evaluation.saved_policy import Saved

    torch.set_num_threads(1)
    steps = dataset.record(Saved(folder, at), out, episodes, seed, explore, group)
    print(f"{episodes:,} episodes with {steps:,} steps are in {out}")


def export(
    folder: Trained,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A name that ends in .onnx.")],
    policy: PolicyName = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    wrapped: Wrapped = False,
    at: At = None,
) -> None:
    """Write a policy as one ONNX file, from raw observations to ready actions."""
    trust.check_working_folder(Path(folder))
    import torch

    from rljob.policies.export.onnx_file import export as to_onnx
    from rljob.policies.playing.policy import load_torch_policies
    from rljob.policies.playing.signature import one_policy
    from rljob.storage import outputs, runs
    from rljob.storage.folders import Folder

    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise InputError(f"--out must be a file whose name ends in .onnx, unlike {out}")
    if out.exists() and not force:
        raise InputError(f"{out} exists: choose another file with --out, or add --force")
    torch.set_num_threads(1)
    policies = load_torch_policies(runs.policy_folder(Folder(folder), at))
    exported = to_onnx(one_policy(policies, policy, wrapped))
    with outputs.folder_for(out):
        outputs.write(out, exported.content)
    for heading, lines in (("Inputs", exported.inputs), ("Outputs", exported.outputs)):
        print(f"{heading}:", *lines, sep="\n  ")
    for text, buckets in exported.tokens.items():
        warn(f"ONNX cannot hash words, so {text} takes a text's tokens, with {buckets} buckets")
    print(f"{out} agrees with the policy on {exported.checked_actions} random observations.")


def serve(
    folder: Trained,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65534, help="For HTTP. 0 takes any free one.")
    ] = 8000,
    grpc_port: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=65535, help="For gRPC.  [default: the next port]"),
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 is everywhere.")
    ] = "127.0.0.1",
    policy: PolicyName = None,
    reload_seconds: Annotated[
        float,
        typer.Option(
            metavar="N", min=0, max=1e6, help="How often to look for a newer policy. 0 is never."
        ),
    ] = 5,
    max_sequences: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="The most episodes that hold a memory.  [default: 10,000, within 300 MiB]",
        ),
    ] = None,
    sequence_seconds: Annotated[
        float,
        typer.Option(metavar="N", min=0, help="An idle episode is forgotten after this long."),
    ] = 600,
    max_request_mib: Annotated[
        int, typer.Option(metavar="N", min=1, max=1024, help="The largest request.")
    ] = 16,
    wrapped: Wrapped = False,
    last_success: Annotated[
        bool,
        typer.Option(
            "--last-success", help="Serves the policy with which the run last succeeded, unchanged."
        ),
    ] = False,
    model_name: Annotated[
        str, typer.Option(metavar="NAME", help="The model's name in requests.")
    ] = "policy",
    token_file: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Requests must carry one of its lines as a bearer token."
        ),
    ] = None,
    drain_seconds: Annotated[
        float,
        typer.Option(
            metavar="N",
            min=0,
            max=3600,
            help="After SIGTERM, the longest wait for clients to move.",
        ),
    ] = 0,
    metrics_port: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=65535, help="Opens /metrics and /healthz to everyone."
        ),
    ] = None,
    at: At = None,
    log: Annotated[
        str | None,
        typer.Option(metavar="FOLDER", help="Log each decision there. It is a path or a URI."),
    ] = None,
) -> None:
    """Answer requests for actions, in the Open Inference Protocol over HTTP and gRPC."""
    trust.check_working_folder(Path(folder))
    from rljob.spec.server import MODEL_NAME, MODEL_NAME_WORDS
    from rljob_cli.serve.tokens import Tokens

    if not re.fullmatch(MODEL_NAME, model_name):
        raise InputError(f"--model-name must be {MODEL_NAME_WORDS}")
    if last_success and at:
        raise InputError("--last-success and --at each name a policy, so give one of them")
    tokens = Tokens(token_file)
    from rljob_cli.serve.command import Options, serve

    options = Options(
        host,
        port,
        grpc_port,
        policy,
        last_success,
        0 if last_success else reload_seconds,
        max_sequences,
        sequence_seconds,
        max_request_mib,
        wrapped,
        model_name,
        tokens,
        drain_seconds,
        metrics_port,
        at,
        log,
    )
    serve(folder, options)


def agree(
    entries: Annotated[
        list[str], typer.Argument(metavar="ENTRY...", help="As a refusal shows it, or module:name.")
    ],
) -> None:
    """Let runs and policies from elsewhere call the code that they name."""
    trust.trust(*entries)
    print(f"To take that back, remove the {'lines' if entries[1:] else 'line'} from {trust.path()}")
