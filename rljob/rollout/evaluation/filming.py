"""The process that makes a run's videos, with whatever time the processors have to spare.

It is given a pace, a run's folder and steps of its snapshots, and prints each step that is done.
"""

import contextlib
import os
import signal
import sys
import threading
from pathlib import Path

from rljob._redaction import output
from rljob._runtime import process

MOST_STEPS = 2000
NO_PICTURE = 3
"""The exit status for an environment that does not draw itself."""
URGENT = "urgent"
"""The pace once training is over."""
_NICEST = 19


def main(pace: str, folder: Path, steps: list[str]) -> int:
    if pace != URGENT:
        _give_way()
    output.install()
    process.refuse_prompts()
    threading.Thread(target=_follow_learner, daemon=True).start()
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    import torch

    from rljob._runtime.user_code import trust
    from rljob.rollout.evaluation import saved_policy, video
    from rljob.storage import named_code, runs

    torch.set_num_threads(1)
    job = runs.job_of(folder)
    trust.accept(named_code.of_job(job.spec))
    assert job.spec.evaluation is not None
    longest = min(MOST_STEPS, job.spec.evaluation.max_episode_steps)
    first, *_ = saved_policy.specs_to_play(job, {"evaluation.maxEpisodeSteps": longest}).items()
    for step in steps:
        path, saved = folder / f"{step}.mp4", saved_policy.Saved(folder, step)
        try:
            saved_policy.scores(dict([first]), saved, 1, None, path)
        except video.NoPicture:
            return NO_PICTURE
        video.preview(path, path.with_suffix(".gif"))
        print(step, file=answers, flush=True)
    return 0


def _give_way() -> None:
    """Linux may share the processors out among sessions first, and this process leads its own."""
    os.nice(_NICEST)
    with contextlib.suppress(OSError, AttributeError):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with contextlib.suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(_NICEST))


def _follow_learner() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
