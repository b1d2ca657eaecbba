"""An actor's connectors and episodes, from a learner's welcome until its stream ends."""

import contextlib
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from rljob.body import Blueprint, Body, Weights
from rljob.connectors import Outputs, below
from rljob.episodes import Episodes, Scorekeeper
from rljob.errors import TrainingError
from rljob.rollout import Doing, Evaluation, Rollout, Transition, evaluation
from rljob.spec.job import Spec
from rljob_actor.simulators import Simulators
from rljob_proto import arrays
from rljob_proto.rows import halve
from rljob_proto.summaries import read_statistics, write_episodes
from rljob_proto.v1 import stream_pb2 as pb

B = TypeVar("B", bound=Body)

_TRAINING, _EVALUATION = range(2)


class Host(NamedTuple):
    """What an actor lends to each of its simulations."""

    simulators: Simulators
    beat: Callable[[], None] = lambda: None
    """Is called whenever a simulator has answered."""
    beside_learner: bool = False
    """They share a machine."""


class Runner(NamedTuple):
    """Environments that step together: all of them, or a half."""

    rollout: Rollout
    scores: dict[str, Scorekeeper]


class Simulation(Generic[B]):
    def __init__(self, spec: Spec, welcome: pb.Welcome, host: Host, kind: type[B]) -> None:
        self._spec, self._host = spec, host
        blueprints = map(Blueprint.model_validate_json, welcome.policies)
        self._bodies = {blueprint.name: kind(blueprint) for blueprint in blueprints}
        self._trained = [name for name, body in self._bodies.items() if not body.blueprint.frozen]
        self._steps = spec.algorithm.settings.unroll_length
        seed = np.random.SeedSequence([spec.seed, _TRAINING, welcome.slot, welcome.restart])
        self._env_seeds = seed.spawn(3)
        self._network_seed = self._env_seeds.pop(1)
        self._count, self._sizes = welcome.envs, halve(welcome.envs, welcome.halves)
        groups = {name: body.group for name, body in self._bodies.items()}
        host.simulators.serve(groups, welcome.envs, welcome.halves)

    def load(self, weights: Weights) -> None:
        for name, body in self._bodies.items():
            if own := below(weights, name):
                body.load_weights(own)

    @cached_property
    def _runners(self) -> list[Runner]:
        """Made at the first credit, since the first observations need the first statistics."""
        runners, keys = [], self._spec.environment.info_metrics
        for half, (count, seed) in enumerate(zip(self._sizes, self._env_seeds, strict=False)):
            envs = self._host.simulators.batch((_TRAINING, half), count, seed, training=True)
            rollout = Rollout(envs, self._bodies, seed, training=True)
            scores = {name: Scorekeeper(step, keys) for name, step in rollout.start.items()}
            runners.append(Runner(rollout, scores))
        return runners

    def _step(
        self, runner: Runner, outputs: dict[str, Outputs], doing: Doing
    ) -> dict[str, Transition]:
        transitions = runner.rollout.step(outputs, doing)
        self._host.beat()
        for name, score in runner.scores.items():
            score.count(transitions[name].step)
        return transitions

    def _summarise(self, message: pb.Experience) -> None:
        for name in self._trained:
            pipeline, own = self._bodies[name].agent_pipeline, message.unrolls[name]
            arrays.write_named(pipeline.take_observed(), own.statistics)
            with self._as_a_fault_of(name):
                read_statistics(own, pipeline.statistics())
        keys = len(self._spec.environment.info_metrics)
        episodes = {
            name: Episodes.join([runner.scores[name].take() for runner in self._runners], keys)
            for name in self._bodies
        }
        write_episodes(episodes, message.episodes)

    def _evaluation(self, index: int) -> Evaluation:
        settings, beat = self._spec.evaluation, self._host.beat
        assert settings is not None
        seed = np.random.SeedSequence([self._spec.seed, _EVALUATION, index])
        count = min(settings.episodes, self._count // self._host.simulators.lanes_each)
        envs = self._host.simulators.batch(_EVALUATION, count, seed, training=False)
        return evaluation(
            envs, self._bodies, seed, settings.episodes, settings.max_episode_steps, beat
        )

    @contextlib.contextmanager
    def _as_a_fault_of(self, policy: str) -> Iterator[None]:
        """The learner would only turn this actor away, and each one that took its place."""
        try:
            yield
        except ValueError as error:
            name = self._spec.environment.name
            raise TrainingError(f"{name}, policy {policy}: {error}") from None
