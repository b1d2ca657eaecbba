"""`rljob run`: claim a folder, train into it, and say how it went."""

import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from rljob.errors import InputError
from rljob.spec import RLJob, load_job
from rljob.spec.outcome import Result
from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob_cli.display import Display, summary, taken_at
from rljob_cli.run import out_folder
from rljob_cli.warnings import warn


def run(
    file: Path, out: Path | None, overrides: Sequence[str], resume: bool, single_process: bool
) -> int:
    job = load_job(file, overrides, warn)
    if job.spec.actors.replicas == 0:
        raise InputError(f"{file}: spec.actors.replicas is 0, so nothing would be trained")
    folder = out or Path("runs", job.metadata.name)
    if folder.parts and folder.parts[0].endswith(":"):
        raise InputError("--out is a folder on this machine; storage.uri is for a cluster")
    if resume and (finished := _finished(job, folder)):
        print(f"{summary(finished)}\nThe run is finished. To train on, change spec.stop.")
        return _exit_status(finished, [])
    train: Callable[[RLJob, Path, list[int], Callable[[], None]], Result]
    if single_process:
        if job.spec.learner.replicas > 1:
            raise InputError("--single-process has one learner: add --set learner.replicas=1")
        from rljob_cli.run.single_process import train
    else:
        from rljob_cli.run.processes import train

    signals = caught_signals()
    claim = out_folder.existing if resume else out_folder.new
    with claim(folder), Display(job, folder, live=not single_process) as display:
        result = train(job, folder, signals, display.refresh)
        if result.reason == "InvalidJob":
            raise InputError(f"{file}: {result.message}")
    print(summary(result), file=sys.stderr if result.reason == "TrainingError" else sys.stdout)
    if (folder / runs.POLICY).exists():
        print(f"{taken_at(runs.policy_notes(folder))}The policy is in {folder / runs.POLICY}")
    if result.phase == "Suspended" and (folder / runs.CHECKPOINTS).exists():
        print("To carry on, add --resume to the same command.")
    return _exit_status(result, signals)


def _finished(job: RLJob, folder: Path) -> Result | None:
    """The run's result, if carrying on with this manifest could only give it again."""
    result = runs.result_of(Folder(folder))
    if result is None or result.reason not in ("TargetReached", "BudgetSpent", "TargetNotReached"):
        return None
    # What has been lost from the folder is written again from the checkpoint.
    if not (runs.policy_notes(folder) and Folder(folder / runs.POLICY).read("policy.json")):
        return None
    try:
        before, stop = runs.job_of(folder).spec.stop, job.spec.stop
    except InputError:
        return None
    return (
        result
        if before == stop.model_copy(update={"policy": stop.policy or before.policy})
        else None
    )


def caught_signals() -> list[int]:
    """A list that grows by each signal that asks for a clean stop."""
    signals: list[int] = []

    def note(number: int, _: object) -> None:
        signals.append(number)
        # The third then ends this process, even inside a simulator that hangs.
        if signals.count(number) == 2:
            signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under nohup, a closed terminal must not stop the run.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, note)
    return signals


def _exit_status(result: Result, signals: list[int]) -> int:
    if result.phase == "Suspended":
        return 128 + (signals[0] if signals else signal.SIGTERM)
    return 0 if result.phase == "Succeeded" else 1
