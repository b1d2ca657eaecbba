"""`rljob run`, `validate`, `check`, `profile`, `tune` and `test`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from rljob._runtime.signals import caught_signals
from rljob.errors import InputError, about, warn
from rljob.experiments.search import MOST_PARALLEL, MOST_SEEDS, MOST_TRIALS
from rljob_cli.options import Context, Kubeconfig, Manifest, Namespace, Overrides

_PARALLEL_ON_A_CLUSTER = 4


def run(
    file: Manifest,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The run's folder, or the parent of several.  [default: runs/NAME]"
        ),
    ] = None,
    overrides: Overrides = None,
    resume: Annotated[
        bool,
        typer.Option("--resume", help="Carry on from the last checkpoint in the run's folder."),
    ] = False,
    single_process: Annotated[
        bool,
        typer.Option(
            "--single-process", help="Use one process: breakpoints work and seeds repeat."
        ),
    ] = False,
    sweeps: Annotated[
        list[str] | None,
        typer.Option(
            "--sweep", metavar="PATH=A,B,C", help="Train each combination in turn. Repeatable."
        ),
    ] = None,
) -> None:
    """Train on this machine."""
    from rljob_cli.training.run import run

    raise typer.Exit(run(file, out, overrides or [], resume, single_process, sweeps or []))


def validate(files: Annotated[list[Path], typer.Argument(metavar="FILE...")]) -> None:
    """Give the verdict that kubectl apply would."""
    from rljob.spec.parsing.order import load_in_order

    refused = False
    for path in files:
        try:
            resources = load_in_order(path, warn)
            for search in (each for each in resources if each.kind == "RLSearch"):
                from rljob.experiments.search.in_cluster import plans

                with about(f"{path}: {search.metadata.name}"):
                    plans.check(search)
            for resource in resources:
                print(f"{path}: {resource.metadata.name} is valid", flush=True)
        except InputError as error:
            print(error, file=sys.stderr)
            refused = True
    if refused:
        raise typer.Exit(2)


def check(
    file: Manifest,
    overrides: Overrides = None,
    seconds: Annotated[float, typer.Option(metavar="N", min=0, help="How long to play.")] = 3,
) -> None:
    """Try the environment's spaces, seeding, endings and speed."""
    from rljob_cli.training.check import check

    check(file, overrides or [], seconds)


def simulate(
    command: Annotated[list[str], typer.Argument(metavar="-- PROGRAM [ARGUMENT]...")],
    host: Annotated[str, typer.Option(help="The address to listen at.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 10000,
) -> None:
    """Serve a simulator's program over dm_env_rpc, as a sidecar or a service."""
    from rljob_cli.training.simulate import simulate

    simulate(command, host, port)


def profile(
    file: Manifest,
    overrides: Overrides = None,
    seconds: Annotated[float, typer.Option(metavar="N", min=0, help="How long to measure.")] = 10,
) -> None:
    """Time an actor alone and a learner alone."""
    from rljob_cli.training.profile import profile

    profile(file, overrides or [], seconds)


def tune(
    file: Manifest,
    searches: Annotated[
        list[str],
        typer.Option(
            "--search",
            metavar="PATH=RANGE",
            help="Such as log:1e-5:1e-2, uniform:0:1, int:1:8 or a,b,c. Repeatable.",
        ),
    ],
    trials: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=MOST_TRIALS,
            help="How many, with earlier ones.  [default: 20, or 8 in a population]",
        ),
    ] = None,
    population: Annotated[
        bool,
        typer.Option(
            "--population", help="Restart weak trials from strong ones, with changed settings."
        ),
    ] = False,
    rounds: Annotated[
        int | None,
        typer.Option(metavar="N", help="The parts of a population's budget.  [default: 10]"),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The search's folder.  [default: runs/NAME-tune]"),
    ] = None,
    overrides: Overrides = None,
    parallel: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=MOST_PARALLEL,
            help="Trials at a time.  [default: 1, or 4 on a cluster]",
        ),
    ] = None,
    seeds: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=MOST_SEEDS, help="Fresh seeds to check the winner on."
        ),
    ] = 3,
    cluster: Annotated[bool, typer.Option("--cluster", help="Run the trials as RLJobs.")] = False,
    code: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="With --cluster, send a file or a folder's. Repeatable."),
    ] = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Search for settings, or for a schedule of them."""
    from rljob.experiments.search.ranges import read_ranges
    from rljob.experiments.search.search import search
    from rljob.experiments.search.strategy import Plan, sizes
    from rljob.experiments.trials.backend import Backend
    from rljob.experiments.trials.processes import Processes
    from rljob.spec import load_job

    if not cluster and (code or namespace or context or kubeconfig):
        raise typer.BadParameter("--code, --namespace, --context and --kubeconfig need --cluster")
    job = load_job(file, overrides or [], warn)
    ranges = read_ranges(job, [each.partition("=")[::2] for each in searches])
    backend: Backend = Processes()
    if cluster:
        from rljob._kube.namespace import connect
        from rljob.experiments.trials.cluster import Cluster

        api = connect(namespace or job.metadata.namespace, context, kubeconfig)
        backend = Cluster(api, code or [])

    trials, evolving = sizes(trials, population, rounds)
    parallel = parallel or (_PARALLEL_ON_A_CLUSTER if cluster else 1)
    plan = Plan(job, ranges, trials, parallel, seeds, evolving)
    folder, signals = out or Path("runs", f"{job.metadata.name}-tune"), caught_signals()
    if not search(plan, folder, backend, signals, _say):
        left = " The RLJobs that are running go on meanwhile." if cluster else ""
        print(f"To carry on, give the same command again.{left}")
        raise typer.Exit(128 + signals[0])


def _say(line: str) -> None:
    """In one write, since trials end in several threads."""
    print(f"{line}\n", end="", flush=True)


def run_presets(
    presets: Annotated[
        list[str] | None,
        typer.Argument(metavar="[FILE|PRESET]...", help="The default is every quick preset."),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="PRESET", help="Leave this one out. Repeatable.")
    ] = None,
    algorithm: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this algorithm's. Repeatable.")
    ] = None,
    suite: Annotated[
        bool, typer.Option("--suite", help="Score an algorithm's defaults on the suite of tasks.")
    ] = False,
    whole_budget: Annotated[
        bool, typer.Option("--whole-budget", help="Train past the target, and score the end.")
    ] = False,
    seeds: Annotated[
        int, typer.Option(metavar="N", min=1, max=1000, help="Run seeds 0 to N-1.")
    ] = 1,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=1, max=1e9, help="The time limit of each run.")
    ] = 1800,
    fail_fast: Annotated[
        bool, typer.Option("--fail-fast", help="Stop at the first failure.")
    ] = False,
    show_log: Annotated[bool, typer.Option("--show-log", help="Print a failed run's log.")] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    show_list: Annotated[bool, typer.Option("--list", help="List the presets and exit.")] = False,
    cluster: Annotated[bool, typer.Option("--cluster", help="Run them as RLJobs.")] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Run presets against their targets."""
    from rljob.experiments.testing.presets import Trial, choose, choose_from_suite
    from rljob.experiments.trials.backend import Backend
    from rljob.experiments.trials.processes import Processes
    from rljob_cli.training.presets import Options, list_presets, run_all

    if show_list:
        return list_presets(suite)
    if not cluster and (namespace or context or kubeconfig):
        raise typer.BadParameter("--namespace, --context and --kubeconfig need --cluster")
    trials = (choose_from_suite if suite else choose)(
        presets or [], ignore or [], algorithm or [], seeds
    )
    if scored := suite or whole_budget:
        trials = [trial.scored_at_the_end() for trial in trials]
    if cluster:
        from rljob._kube.namespace import connect
        from rljob.experiments.trials.cluster import Cluster

        api = connect(namespace, context, kubeconfig)

    def backend_for(trial: Trial) -> Backend:
        if cluster:
            return Cluster(api, trial.modules, pull=False)
        return Processes([trial.path.parent.absolute()])

    options = Options(timeout, fail_fast, show_log, junit, scored)
    raise typer.Exit(run_all(trials, backend_for, options))
