"""The Backend of `--single-process`. The library finds it by the entry point `rljob.backends`."""

from pathlib import Path

from rljob.experiments.trials.backend import Log
from rljob.experiments.trials.local import Follower, Local
from rljob.spec import RLJob
from rljob.spec.outcome import Result


class InProcess(Local):
    in_this_process = True

    def _train(self, job: RLJob, folder: Path, follower: Follower, log: Log) -> Result:
        from rljob_cli.training import single_process

        return single_process.train(job, folder, follower.refresh, self.with_workers)
