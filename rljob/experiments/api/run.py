"""A run's folder, from Python."""

import contextlib
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rljob._runtime.user_code.imports import lend
from rljob.errors import InputError, warn
from rljob.experiments.api.jobs import local_code, plain, whole_number
from rljob.experiments.api.process import settings_kept
from rljob.experiments.display import summary
from rljob.spec import RLJob, tasks
from rljob.spec.comparison import local_code_of
from rljob.spec.outcome import Result
from rljob.storage import runs, snapshots
from rljob.storage.folders import Folder
from rljob.storage.migrations.searches import upgraded_digest

if TYPE_CHECKING:
    from rljob.policies.playing.policy import Policy


class Run:
    """A run in a folder on this machine, whether it has ended or not."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder: Path = Path(folder).expanduser().absolute()
        """The run's folder."""
        self.job: RLJob = runs.job_of(self.folder)
        """Its manifest, with every default filled in."""
        self._objects: Mapping[str, Any] = {}

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        outcome = summary(result).replace("\n", "; ") if (result := self.result) else "not finished"
        return f"<Run in {self.folder}: {outcome}>"

    @property
    def result(self) -> Result | None:
        """That of `result.json`, once it is there, with names such as `phase` and `mean_return`."""
        return runs.result_of(Folder(self.folder))

    @property
    def progress(self) -> list[dict[str, float]]:
        """The rows of `progress.csv`, without their empty cells. `pandas.DataFrame` takes them."""
        return runs.ProgressReader(self.folder).new_rows()

    @cached_property
    def policy(self) -> "Policy":
        """The saved policy."""
        return self.policy_at(None)

    @property
    def snapshots(self) -> list[int]:
        """The steps at which it has kept a policy."""
        return snapshots.steps_in(Folder(self.folder))

    def policy_at(self, at: int | str | None) -> "Policy":
        """The policy at one of the steps in `snapshots`, or with `"last"` the latest."""
        from rljob.policies.playing.policy import Policy

        lend(self._objects)
        return Policy.load(self.folder / runs.policy_name(self.folder, at))

    def evaluate(
        self,
        episodes: int = 10,
        *,
        seed: int | None = None,
        set: Mapping[str, Any] | None = None,
        group: str | None = None,
        at: int | str | None = None,
        dataset: str | os.PathLike[str] | None = None,
    ) -> dict[str, Any]:
        """Plays the saved policy, and returns what `rljob eval --json` prints.

        `set` changes the environment, as in `{"environment.kwargs.level": 9}`. `group` plays
        only the environment of that group of actors. `at` is as in `policy_at`.
        With `dataset`, it estimates the return from that log, and `set` says how to read it.
        """
        from rljob.rollout.evaluation import saved_policy

        episodes = whole_number("episodes", episodes, 1)
        seed = None if seed is None else whole_number("seed", seed, 0)
        if not isinstance(set or {}, Mapping):
            raise InputError('set must be a dict by path, such as {"environment.kwargs.level": 9}')
        objects = dict(self._objects)
        changes = {k: plain(v, tuple(k.split(".")), objects) for k, v in (set or {}).items()}
        lend(objects)
        if dataset is not None:
            from rljob.rollout.off_policy.estimate import estimate

            return estimate(saved_policy.Saved(self.folder, at), os.fspath(dataset), changes, True)
        # What is missing is refused later, unless `set` has replaced it.
        with contextlib.suppress(InputError):
            now = local_code(self.job)
            if upgraded_digest(local_code_of(self.job), now) not in (None, now):
                warn(f"the code that {self.folder.name} was trained with has since been redefined")
        job = self.job if group is None else tasks.job_of_group(self.job, group)
        specs = saved_policy.specs_to_play(job, changes)
        with settings_kept():
            return saved_policy.scores(specs, saved_policy.Saved(self.folder, at), episodes, seed)
