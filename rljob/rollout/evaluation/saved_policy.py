"""Playing a run's policy, on its own settings or on others."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rljob.envs.batched.base import seeds
from rljob.envs.make import make_one
from rljob.envs.normalizers import wrapper_statistics
from rljob.errors import InputError, warn
from rljob.policies.playing.policy import load_opponent, load_torch_policies
from rljob.policies.torch_policy import TorchPolicy
from rljob.rollout.episodes import Played
from rljob.rollout.evaluation.playing import Evaluation
from rljob.rollout.evaluation.video import NoPicture, check_video, recording
from rljob.rollout.intervals import Strata, interval, mean
from rljob.rollout.local_act import LocalAct
from rljob.rollout.self_play.batch import GAME_KEYS, results
from rljob.rollout.self_play.opponents import Opponents, PolicyPlayer, fixed_id
from rljob.rollout.starting.env_maker import EnvMaker
from rljob.rollout.starting.launcher import Host
from rljob.spec import RLJob, parse_job, tasks
from rljob.spec.job import Evaluation as EvaluationSettings, Spec
from rljob.spec.parsing.overrides import set_value
from rljob.spec.sections.groups import UNGROUPED
from rljob.spec.sections.self_play import Opponent, SelfPlay
from rljob.storage import runs

# Apart from the seeds that training and its evaluations drew on.
_SEED_STREAM = 2
_CHANGEABLE = ("environment", "evaluation.maxEpisodeSteps", "actors.envsPerActor")


class Saved(NamedTuple):
    """One of a run's policies."""

    run: Path
    at: runs.At = None

    def absolute(self) -> "Saved":
        return self._replace(run=self.run.absolute())

    def load(self) -> dict[str, TorchPolicy]:
        return load_torch_policies(self.run / runs.policy_name(self.run, self.at))


def specs_to_play(job: RLJob, changes: Mapping[str, Any]) -> dict[str, Spec]:
    """By group of actors: the environment of its evaluations, with the changes made by path."""
    return {
        name: _spec_to_play(tasks.job_of_group(job, name), changes)
        for name in job.spec.actors.sizes()
    }


def _spec_to_play(job: RLJob, changes: Mapping[str, Any]) -> Spec:
    manifest, spec = job.to_dict(), job.spec
    manifest["spec"] |= {
        "environment": spec.evaluation_environment.to_dict() if spec.environment else {},
        "evaluation": {"maxEpisodeSteps": _longest(spec)},
    }
    for given, value in changes.items():
        path = given.replace("evaluation.environment.", "environment.", 1)
        if not f"{path}.".startswith(tuple(f"{each}." for each in _CHANGEABLE)):
            hint = "use --seed" if path == "seed" else f"only {', '.join(_CHANGEABLE)} do"
            raise InputError(f"{given:.80} does not change how a saved policy is played: {hint}")
        set_value(manifest, path, value)
    if not manifest["spec"]["environment"]:
        raise InputError("the run has no environment, so name one, as in environment.id=ID")
    return parse_job(manifest).spec


def scores(
    specs: Mapping[str, Spec],
    saved: Saved,
    episodes: int,
    seed: int | None,
    video: Path | None = None,
    against: Path | None = None,
    shares_imports: bool = False,
) -> dict[str, Any]:
    """The judged policy's, as `rljob eval --json` prints them. `specs` are from `specs_to_play`.

    Each distinct environment is played that many times, and counts equally. With
    `shares_imports`, this process has not defined or changed it, so workers may run it.
    """
    stored = runs.job_of(folder := saved.run).spec
    codes = [runs.check_code(folder, stored, spec) for spec in specs.values()]
    if (code := next(filter(None, codes), None)) and code != Path.cwd():
        saved = saved.absolute()
        video, against = video and video.absolute(), against and against.absolute()
        with contextlib.chdir(code):
            return scores(specs, saved, episodes, seed, video, against, shares_imports)
    keys = {name: tasks.digest(spec.simulator) for name, spec in specs.items()}
    distinct = {keys[name]: spec for name, spec in specs.items()}
    if video:
        if len(distinct) > 1:
            raise InputError("a video shows one environment: choose one with --group")
        check_video(video)
    if against:
        if stored.policies and len(stored.policies) > 1:
            raise InputError(f"--against needs one policy for every seat, and {folder} has several")
        game = SelfPlay(opponents=[Opponent(name="against", run=str(against))])
        distinct = {key: spec.changed(self_play=game) for key, spec in distinct.items()}
    played = {}
    for key, spec in distinct.items():
        games = episodes * max(1, len(spec.self_play.fixed) if spec.self_play else 1)
        count = 1 if video else min(games, spec.actors.envs_per_actor or 1)
        evaluation = evaluation_of(
            spec, saved, episodes, seed, _SEED_STREAM, False, count, shares_imports
        )
        played[key] = _play(evaluation, video)
    spec = next(iter(distinct.values()))
    whole = _of_policies(spec, list(played.values()), episodes)
    for key in (key for key in spec.info_metrics if key not in whole.get("info", [key])):
        warn(f"infoMetrics: no episode had a number for {key!r}")
    if UNGROUPED in specs:
        return whole
    return whole | {"groups": {n: _of_policies(spec, [played[keys[n]]], episodes) for n in specs}}


def _of_policies(
    spec: Spec, by_task: Sequence[Mapping[str, Played]], episodes: int
) -> dict[str, Any]:
    acted = {
        name: own
        for name in by_task[0]
        if (own := [t[name] for t in by_task if len(t[name].games.returns)])
    }
    each = {name: _scores(spec, own, episodes) for name, own in acted.items()}
    judged = each.get(spec.stop.policy or next(iter(by_task[0])), {})
    return judged | ({"policies": each} if spec.policies else {})


def evaluation_of(
    spec: Spec,
    saved: Saved,
    episodes: int,
    seed: int | None,
    stream: int,
    explore: bool = False,
    count: int = 1,
    shares_imports: bool = False,
) -> Evaluation:
    """Loads the run's policies and opponents, and starts the first of `count` environments.

    Each `stream` of one seed has other episodes. Close the evaluation's `maker` when it is over.
    """
    spec = spec.changed(actors=spec.actors.changed(envs_per_actor=count))
    policies = saved.load()
    host = Host(shares_imports=shares_imports)
    maker = EnvMaker(spec, {name: policy.group for name, policy in policies.items()}, host)
    sequence = np.random.SeedSequence([spec.seed if seed is None else seed, stream])
    trained = {agent: group[1:] for group in maker.groups.values() for agent in group.agents}
    maker.isolation.seed(seeds(sequence, 1)[0])
    maker.check_spaces(spec.simulator, trained, count)
    # After the check, which plays a trial episode only the first time in a process.
    maker.isolation.seed(seeds(sequence, 1)[0])
    if maker.opponents:
        maker.isolation.call(_seat, maker.opponents, *policies.values())
    for policy in policies.values():
        policy.explores |= explore
    acts = {name: LocalAct(policy, "evaluation") for name, policy in policies.items()}
    statistics = runs.policy_notes(*saved).get(wrapper_statistics.NOTE, "")
    return Evaluation(spec, maker, acts, sequence, episodes, _longest(spec), statistics)


def _play(evaluation: Evaluation, video: Path | None) -> dict[str, Played]:
    spec, maker, isolation = evaluation.spec, evaluation.maker, evaluation.maker.isolation
    environment = spec.simulator.with_late_rewards(True)
    with contextlib.ExitStack() as stack:
        stack.callback(maker.close)
        if video:
            maker.close()
            try:
                env = isolation.call(make_one, environment, render_mode="rgb_array")
            except InputError as error:
                kind = NoPicture if "render_mode" in str(error) else InputError
                raise kind(f"--video needs render_mode='rgb_array': {error}") from None
            envs = maker.batch_of(environment, [env])
            add_frame = isolation.wrap(stack.enter_context(recording(video.absolute(), env)))
        else:
            count = min(evaluation.episodes, spec.actors.envs_per_actor or 1)
            envs, add_frame = maker.make(environment, count, evaluation.seed), lambda: None
        stack.callback(isolation.call, envs.close)
        return evaluation.play(envs, add_frame)


def _longest(spec: Spec) -> int:
    return (spec.evaluation or EvaluationSettings()).max_episode_steps


def _seat(opponents: Opponents, policy: TorchPolicy) -> None:
    if len(policy.group.agents) < 2:
        raise InputError("--against needs a game with at least two agents")
    opponents.begin(policy.group.action_space)
    for index, each in enumerate(opponents.fixed):
        if each.run:
            acts = [LocalAct(own, "opposing") for own in load_opponent(each.run, policy).values()]
            opponents.players[fixed_id(index)] = PolicyPlayer(acts)


def _scores(spec: Spec, by_task: Sequence[Played], episodes: int) -> dict[str, Any]:
    games, keys = [each.games for each in by_task], spec.info_metrics
    returns, infos = Strata(each.returns.tolist() for each in games), {}
    for index, key in enumerate(keys):
        columns = (each.infos[:, index] for each in games)
        if values := Strata(column[np.isfinite(column)].tolist() for column in columns):
            infos[key] = {"mean": mean(values), "interval": interval(values)}
    more: dict[str, Any] = {"info": infos} if keys else {}
    if spec.self_play:
        ends = np.concatenate([each.infos[:, -len(GAME_KEYS) :] for each in games])
        fixed = enumerate(spec.self_play.fixed)
        more["opponents"] = {each.name: results(ends, fixed_id(index)) for index, each in fixed}
    return {
        "episodes": len(returns) if spec.self_play else episodes * len(by_task),
        "meanReturn": mean(returns),
        "interval": interval(returns),
        "meanLength": mean(Strata(each.lengths.tolist() for each in games)),
        "returns": [value for each in by_task for value in each.agents.returns.tolist()],
    } | more
