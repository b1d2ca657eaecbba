"""Which evaluations are recorded, and where their videos and traces go."""

import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence

from rljob.policies.spec import PolicySpec
from rljob.spec import RLJob
from rljob.storage import runs, snapshots
from rljob_learner.storage.run_folder import RunFolder
from rljob_learner.telemetry.recordings.camera import Camera, Policy, Video
from rljob_learner.telemetry.tracking.tracking import Tracking

log = logging.getLogger(__name__)

_MOST = 10
_LAST_SECONDS = 30


class Recordings:
    def __init__(
        self, job: RLJob, policy_specs: Sequence[PolicySpec], folder: RunFolder, tracking: Tracking
    ) -> None:
        assert job.spec.evaluation is not None
        self._interval = job.spec.evaluation.interval_env_steps
        self._folder, self._tracking = folder, tracking
        self._camera = Camera(job, policy_specs, self._add_video)
        self._unwritten: dict[str, bytes] = {}
        self._due = self._until = 0
        self._recent: set[int] = set()
        """Of the steps that this learner has recorded, those that are kept."""

    def carry_on(self, env_steps: int) -> None:
        """Those after the checkpoint are of training that is lost, and are removed."""
        self._move_on(env_steps)
        self._add({})

    def is_due(self, env_steps: int) -> bool:
        return env_steps >= self._due

    def add(self, env_steps: int, traces: Mapping[str, str], policy: Policy | None) -> None:
        """Takes tables by the ends of their files' names. Without a policy, there is no video."""
        self._move_on(env_steps)
        self._add({f"{env_steps}-{name}.csv": table.encode() for name, table in traces.items()})
        if policy:
            self._recent = self._kept({*self._recent, env_steps})
            self._camera.film(env_steps, policy, self._recent)

    def finish(self, give_up: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _LAST_SECONDS
        self._camera.hurry()
        while self._camera.is_working and not give_up():
            if time.monotonic() > deadline:
                log.warning("some videos were not made within %d s of the end", _LAST_SECONDS)
                break
            time.sleep(0.05)
        self.close()

    def close(self) -> None:
        self._camera.close()

    def _move_on(self, env_steps: int) -> None:
        self._spacing = snapshots.spacing(env_steps, self._interval, _MOST)
        self._due, self._until = (env_steps // self._spacing + 1) * self._spacing, env_steps

    def _kept(self, steps: Collection[int]) -> set[int]:
        """The first and the latest stay, beside those that are spread."""
        trained = sorted(step for step in steps if step <= self._until)
        return snapshots.thinned(trained, self._spacing) | {*trained[:1], *trained[-1:]}

    def _add_video(self, video: Video) -> None:
        self._add({f"{video.env_steps}.mp4": video.mp4})
        self._folder.add_video(video.env_steps, video.gif)
        self._tracking.add_video(video.env_steps, video.mp4)

    def _add(self, files: Mapping[str, bytes]) -> None:
        self._unwritten.update(files)
        self._folder.writer.submit(runs.RECORDINGS, self._write)

    def _write(self) -> None:
        """On the writer's thread."""
        waiting, folder = self._unwritten.copy(), self._folder.root / runs.RECORDINGS
        starts = {
            name: name.replace(".", "-").partition("-")[0] for name in (*folder.names(), *waiting)
        }
        steps = {name: int(start) for name, start in starts.items() if start.isdecimal()}
        kept = self._kept(steps.values())
        for name, step in steps.items():
            if step not in kept:
                folder.remove(name)
            elif name in waiting:
                folder.write(name, waiting[name])
            if name in waiting:
                del self._unwritten[name]
