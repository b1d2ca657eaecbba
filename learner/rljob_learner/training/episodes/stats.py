"""The statistics of the latest training episodes, and of the last evaluation.

Each task has a window of its own, and the job's figures are means over the tasks. One window for
all would be filled by whichever group of actors is fastest.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any

from rljob.errors import InputError
from rljob.rollout.episodes import Episodes
from rljob.rollout.self_play.batch import GAME_KEYS
from rljob.spec import tasks
from rljob.spec.job import Spec
from rljob.spec.sections.groups import UNGROUPED
from rljob_learner.training.episodes.cohorts import Cohort
from rljob_learner.training.episodes.groups import GroupStats
from rljob_learner.training.episodes.scores import RATING, RETURN, Scores, means_of, mixed
from rljob_learner.training.episodes.window import EpisodeWindow
from rljob_learner.training.self_play.standings import Standings

log = logging.getLogger(__name__)

_EPISODES_BEFORE_WARNING = 20


class EpisodeStats:
    def __init__(self, spec: Spec, policies: list[str]) -> None:
        self._spec = spec
        self.judged = spec.stop.policy or policies[0]
        window = partial(EpisodeWindow, spec, policies, self.judged)
        keys, evaluated = tasks.keys_by_group(spec), tasks.evaluated(spec)
        self._tasks = {key: window() for key in dict.fromkeys(keys.values())}
        played = {group: task.key for task in evaluated for group in task.groups}
        self.groups = {
            group.name: GroupStats(keys[group.name], played[group.name], window())
            for group in spec.actors.groups or ()
        }
        self._windows = {
            name: [self._tasks[key], *([self.groups[name].window] if self.groups else [])]
            for name, key in keys.items()
        }
        """Those that a group's episodes go into."""
        self._warned_of_info = False
        self.episodes = self.evaluations = 0
        self.evaluated_at = 0
        """The env steps when the last evaluation ended."""
        self.last_evaluation: float | None = None
        self.last_infos: dict[str, float | None] = dict.fromkeys(
            spec.evaluation_environment.info_metrics if spec.evaluation else ()
        )
        self._last_by_task: dict[str, dict[str, float | None]] = {t.key: {} for t in evaluated}
        self.standings = Standings(spec.self_play, spec.stop.window) if spec.self_play else None
        if self.standings and spec.evaluation:
            self.last_infos |= dict.fromkeys(self.standings.metrics())
        self.rewarded = False
        """A reward other than zero has come in training."""
        self._nonzero: set[str] = set()
        """The keys of `infoMetrics` that some episode has had a value other than zero for."""

    def returns(self, policy: str | None = None) -> Sequence[float]:
        """Of its latest training episodes, with equally many of each task that has any."""
        each = [window.returns[policy or self.judged] for window in self._tasks.values()]
        if len(each) == 1:
            return each[0]
        newest_first = zip(*(reversed(own) for own in each if own), strict=False)
        return [value for turn in newest_first for value in turn][::-1]

    @property
    def longest(self) -> float:
        """The steps of the longest of the latest episodes."""
        return max(max(window.lengths, default=0) for window in self._tasks.values())

    @property
    def has_every_task(self) -> bool:
        return all(window.lengths for window in self._tasks.values())

    def episodes_of(self, group: str) -> int:
        return self.groups[group].episodes if self.groups else self.episodes

    def is_untried(self, group: str) -> bool:
        """No step of that group's task has ever arrived."""
        own = self.groups.get(group)
        return own is not None and not (
            self._tasks[own.task].lengths
            or any(each.env_steps for each in self.groups.values() if each.task == own.task)
        )

    def add(
        self,
        each: Mapping[str, Episodes],
        cohorts: Sequence[Cohort] = (),
        group: str = UNGROUPED,
        steps: int = 0,
    ) -> None:
        if own := self.groups.get(group):
            own.env_steps += steps
        if cohorts:
            self._windows[group][0].add_cohorts(cohorts)
        if not any(len(episodes.returns) for episodes in each.values()):
            return
        for window in self._windows[group]:
            window.add(each)
        self.rewarded = self.rewarded or any(bool(one.returns.any()) for one in each.values())
        judged = each[self.judged]
        self.episodes += len(judged.returns)
        if own:
            own.episodes += len(judged.returns)
        if self.standings:
            self.standings.add(judged.infos[:, -len(GAME_KEYS) :])
        for key, column in zip(self._spec.info_metrics, judged.infos.T, strict=False):
            if key not in self._nonzero and column.any():
                self._nonzero.add(key)
        is_due = self.episodes >= _EPISODES_BEFORE_WARNING and not self._warned_of_info
        if is_due and self.has_every_task:
            self.warn_of_missing_info()

    def warn_of_missing_info(self) -> None:
        if self.episodes and not self._warned_of_info:
            self._warned_of_info = True
            for key in self._spec.info_metrics:
                if not any(window.infos[key] for window in self._tasks.values()):
                    log.warning(
                        "infoMetrics: none of the first %d episodes had a number under %r in the "
                        "info of its last step, so that column is empty",
                        self.episodes,
                        key,
                    )

    def was_always_zero(self, key: str) -> bool:
        return key not in self._nonzero

    def warn_of_empty_sums(self) -> None:
        """A key may be rare, so this is for the end of a run."""
        row = self._training_columns()
        means = {key: row[f"info/{key}"] for key in self._spec.info_metrics} | self.last_infos
        measured = {key for key, mean in means.items() if mean == 0}
        for key in sorted(key for key in measured - self._nonzero if key.startswith("sum(")):
            log.warning("infoMetrics: %r was 0 in every episode, as it is for a misspelt key", key)

    def add_evaluation(
        self, by_task: Mapping[str, Scores], env_steps: int
    ) -> dict[str, float | None]:
        """Returns its means. It plays no snapshot, so its rating is that of training."""
        self.evaluations, self.evaluated_at = self.evaluations + 1, env_steps
        means = means_of(mixed(by_task.values()))
        means |= {RATING: self.standings.rating} if self.standings else {}
        self.last_evaluation = means[RETURN]
        self.last_infos = {key: means[key] for key in self.last_infos}
        self._last_by_task = {key: means_of(scores) for key, scores in by_task.items()}
        self._nonzero.update(key for key in self.last_infos if means[key])
        return means

    @property
    def evaluation_state(self) -> tuple[Any, ...]:
        """For the leader to pass on, since no other learner evaluates."""
        last = self.last_evaluation, self.last_infos, self._last_by_task
        return self.evaluations, self.evaluated_at, *last

    @evaluation_state.setter
    def evaluation_state(self, state: tuple[Any, ...]) -> None:
        self.evaluations, self.evaluated_at, *last = state
        self.last_evaluation, self.last_infos, self._last_by_task = last

    def training_means(self) -> dict[str, float | None]:
        """By the names of scores, each over a full window that does not favour short episodes.

        They only suggest a test, so a task that nobody has played does not hold them back.
        """
        rates = self.standings.metrics() if self.standings else {}
        played = [window.unbiased_return for window in self._tasks.values() if window.lengths]
        return rates | {RETURN: _mean_of_all(played)}

    def state_dict(self) -> dict[str, Any]:
        return {
            "episodes": self.episodes,
            "evaluations": self.evaluations,
            "evaluated_at": self.evaluated_at,
            "last_evaluation": self.last_evaluation,
            "last_infos": self.last_infos,
            "last_by_task": self._last_by_task,
            "rewarded": self.rewarded,
            "nonzero": sorted(self._nonzero),
            "tasks": {key: window.state_dict() for key, window in self._tasks.items()},
            "groups": {name: group.state_dict() for name, group in self.groups.items()},
        } | ({"standings": self.standings.state_dict()} if self.standings else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.episodes, self.evaluations = state["episodes"], state["evaluations"]
        self.evaluated_at, by_task = state["evaluated_at"], state["last_by_task"]
        # The job's last evaluation says nothing of another mix of tasks.
        if by_task.keys() == self._last_by_task.keys():
            self.last_evaluation = state["last_evaluation"]
            self.last_infos = {key: state["last_infos"].get(key) for key in self.last_infos}
        self._last_by_task = {key: by_task.get(key, {}) for key in self._last_by_task}
        self.rewarded, self._nonzero = state["rewarded"], set(state["nonzero"])
        for key in self._tasks.keys() & state["tasks"].keys():
            self._tasks[key].load_state_dict(state["tasks"][key])
        for name in self.groups.keys() & state["groups"].keys():
            self.groups[name].load_state_dict(state["groups"][name])
        if self.standings and "standings" in state:
            self.standings.load_state_dict(state["standings"])
            if self._spec.stop.rating is not None and self.standings.origin is not None:
                raise InputError(
                    "stop.rating is tested against the run's first snapshot, which left the pool "
                    "while selfPlay.poolSize was below 2"
                )

    def columns(self) -> dict[str, float | None]:
        training = self._training_columns()
        row = {name: training.pop(name) for name in ("mean_return", "mean_length")}
        if self._spec.evaluation:
            row |= self._evaluation_columns()
        elif self._spec.stop.mean_return is not None:
            row["unbiased_return"] = _mean_of_all([w.unbiased_return for w in self._tasks.values()])
        if self.standings:
            row |= self.standings.metrics()
        row |= training
        for name, group in self.groups.items():
            own = {"env_steps": group.env_steps, "episodes": group.episodes}
            row |= _of_group(name, own | group.window.columns() | self._evaluated(group))
        return row

    def evaluation_columns(self) -> dict[str, float | None]:
        row = self._evaluation_columns()
        for name, group in self.groups.items():
            row |= _of_group(name, self._evaluated(group))
        return row

    def _evaluation_columns(self) -> dict[str, float | None]:
        return _as_evaluation(self.last_evaluation, self.last_infos)

    def _evaluated(self, group: GroupStats) -> dict[str, float | None]:
        means = self._last_by_task[group.evaluated_task]
        infos = {key: means.get(key) for key in self.last_infos if key != RATING}
        return _as_evaluation(means.get(RETURN), infos) if self._spec.evaluation else {}

    def _training_columns(self) -> dict[str, float | None]:
        """Empty until every task has had an episode. A key of `info` may be one task's alone."""
        rows, is_whole = [window.columns() for window in self._tasks.values()], self.has_every_task
        if len(rows) == 1:
            return rows[0]
        known = {name: [row[name] for row in rows if row[name] is not None] for name in rows[0]}
        return {name: _mean_of_all(each) if is_whole else None for name, each in known.items()}


def _as_evaluation(
    mean_return: float | None, infos: Mapping[str, float | None]
) -> dict[str, float | None]:
    return {"evaluation_return": mean_return} | {f"evaluation_info/{k}": infos[k] for k in infos}


def _of_group(name: str, row: Mapping[str, float | None]) -> dict[str, float | None]:
    return {f"group/{name}/{column}": value for column, value in row.items()}


def _mean_of_all(values: Collection[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if values and None not in values else None
