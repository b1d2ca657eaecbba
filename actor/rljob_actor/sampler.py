"""An actor's connectors and episodes, from a learner's welcome until its stream ends."""

import contextlib
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from rljob.connectors import Outputs, below
from rljob.envs import wrapper_statistics
from rljob.envs.batched.base import seeds
from rljob.errors import TrainingError
from rljob.policies.connectors import PolicyConnectors
from rljob.policies.spec import PolicySpec, Weights
from rljob.rollout.env_runner import EnvRunner, OnActivity, Transition
from rljob.rollout.episodes import Episodes, EpisodeTracker
from rljob.rollout.evaluation import Evaluation, evaluation
from rljob.rollout.self_play import info_keys
from rljob.rollout.turn_runner import make_runner
from rljob.spec.job import Spec
from rljob_actor.simulators import Simulators
from rljob_proto import arrays
from rljob_proto.rows import halve
from rljob_proto.summaries import read_statistics, write_episodes
from rljob_proto.v1 import stream_pb2 as pb

P = TypeVar("P", bound=PolicyConnectors)

_TRAINING, _EVALUATION = range(2)


class SamplerContext(NamedTuple):
    """What an actor lends to each of its samplers."""

    simulators: Simulators
    heartbeat: Callable[[], None] = lambda: None
    """Is called whenever a simulator has answered."""
    beside_learner: bool = False
    """They share a machine."""


class Half(NamedTuple):
    """Environments that step together: all of them, or a half."""

    runner: EnvRunner
    trackers: dict[str, EpisodeTracker]


class Sampler(Generic[P]):
    def __init__(
        self, spec: Spec, welcome: pb.Welcome, context: SamplerContext, kind: type[P]
    ) -> None:
        self._spec, self._context = spec, context
        policy_specs = map(PolicySpec.model_validate_json, welcome.policies)
        self._policies = {policy_spec.name: kind(policy_spec) for policy_spec in policy_specs}
        self._trained = [name for name, policy in self._policies.items() if not policy.spec.frozen]
        self._steps = spec.algorithm.settings.unroll_length
        seed = np.random.SeedSequence([spec.seed, _TRAINING, welcome.slot, welcome.restart])
        *self._env_seeds, shared_seed = seed.spawn(4)
        context.simulators.isolation.seed(seeds(shared_seed, 1)[0])
        self._first_statistics = welcome.wrapper_statistics
        self._revision = welcome.revision
        self._network_seed = self._env_seeds.pop(1)
        self._count, self._sizes = welcome.envs, halve(welcome.envs, welcome.halves)
        groups = {name: policy.group for name, policy in self._policies.items()}
        context.simulators.serve(groups, welcome)

    def load(self, weights: Weights) -> None:
        for name, policy in self._policies.items():
            if own := below(weights, name):
                policy.load_weights(own)

    @cached_property
    def _halves(self) -> list[Half]:
        """Made at the first credit, since the first observations need the first statistics."""
        halves, keys = [], info_keys(self._spec, self._spec.simulator)
        for half, (count, seed) in enumerate(zip(self._sizes, self._env_seeds, strict=False)):
            envs = self._context.simulators.for_training(half, count, seed)
            wrapper_statistics.load(envs.normalizers, self._first_statistics, frozen=False)
            runner = make_runner(envs, self._policies, seed, training=True)
            trackers = {name: EpisodeTracker(step, keys) for name, step in runner.start.items()}
            halves.append(Half(runner, trackers))
        return halves

    def _begin_unroll(self) -> list[Half]:
        for half in self._halves:
            half.runner.envs.set_attributes(self._context.simulators.attributes)
        return self._halves

    def _step(
        self, half: Half, outputs: dict[str, Outputs], on_activity: OnActivity
    ) -> dict[str, Transition]:
        transitions = half.runner.step(outputs, on_activity)
        self._context.heartbeat()
        for name, tracker in half.trackers.items():
            tracker.count(transitions[name].step)
        return transitions

    def _summarise(self, message: pb.Experience) -> None:
        for name in self._trained:
            pipeline, own = self._policies[name].agent_pipeline, message.unrolls[name]
            arrays.write_named(pipeline.take_observed(), own.statistics)
            with self._as_a_fault_of(name):
                read_statistics(own, pipeline.statistics())
        keys = len(info_keys(self._spec, self._spec.simulator))
        episodes = {
            name: Episodes.join([half.trackers[name].take() for half in self._halves], keys)
            for name in self._policies
        }
        write_episodes(episodes, message.episodes)
        for name, sent in message.episodes.items():
            for half in self._halves:
                begun, ages = half.trackers[name].take_starts()
                sent.begun += begun
                sent.ages.extend(ages)
        message.wrapper_statistics = self._wrapper_statistics()
        message.dropped_rewards = any(half.runner.envs.dropped_rewards for half in self._halves)

    def _wrapper_statistics(self) -> str:
        each = [wrappers for half in self._halves for wrappers in half.runner.envs.normalizers]
        return wrapper_statistics.pooled(each)

    def _evaluation(self, index: int, message: pb.Evaluation) -> Evaluation:
        settings, heartbeat = self._spec.evaluation, self._context.heartbeat
        assert settings is not None
        seed = np.random.SeedSequence([self._spec.seed, _EVALUATION, index])
        opponents = self._context.simulators.opponents
        episodes = settings.episodes * (opponents.evaluate() if opponents else 1)
        count = min(episodes, self._count // self._context.simulators.lanes_each)
        # A simulator may allow no second copy in its process, and one environment is how to say so.
        message.ends_stream = self._count == 1 and self._revision > 0
        held = self._wrapper_statistics() if "_halves" in vars(self) else self._first_statistics
        envs = self._context.simulators.for_evaluation(count, seed, alone=message.ends_stream)
        if envs.normalizers:
            wrapper_statistics.load(envs.normalizers, held, frozen=True)
            message.wrapper_statistics = held
        keys = info_keys(self._spec, self._spec.evaluation_environment) if self._revision else ()
        limits = (episodes, settings.max_episode_steps)
        return evaluation(envs, self._policies, seed, *limits, heartbeat, keys)

    @contextlib.contextmanager
    def _as_a_fault_of(self, policy: str) -> Iterator[None]:
        """The learner would only turn this actor away, and each one that took its place."""
        try:
            yield
        except ValueError as error:
            name = self._spec.simulator.name
            raise TrainingError(f"{name}, policy {policy}: {error}") from None
