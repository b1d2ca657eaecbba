"""An actor's collecting and evaluating, from a learner's welcome until its stream ends."""

import contextlib
from collections.abc import Callable
from functools import partial

import numpy as np

from rljob._runtime.machine.faults import is_machine_fault
from rljob._runtime.user_code.imports import explain
from rljob.data.unroll_spec import UnrollSpec
from rljob.envs.batched.base import seeds
from rljob.envs.normalizers import wrapper_statistics
from rljob.errors import InputError, TrainingError
from rljob.rollout.collector import Collector, Surroundings, collect_together
from rljob.rollout.evaluation import playing
from rljob.rollout.paced.collector import PacedCollector
from rljob.rollout.self_play.opponents import PolicyPlayer
from rljob.spec.job import Spec
from rljob.spec.sections.agents import Environment
from rljob.spec.sections.experiment import split_targets
from rljob_actor.errors import Ended
from rljob_actor.inference.base import Inference
from rljob_actor.simulators import Simulators
from rljob_proto import MAX_MESSAGE_BYTES
from rljob_proto.messages import Credit, Evaluate, Evaluation, Experience, Weights, Welcome

# `rljob eval` draws on stream 2, and the learner on 3.
_TRAINING, _EVALUATION, _TEST = 0, 1, 4
# With fewer, the second message of each step costs more than the wait that it hides.
_ENVS_TO_HALVE = 16


class Sampler:
    """`make_inference` takes a seed."""

    def __init__(
        self,
        spec: Spec,
        welcome: Welcome,
        simulators: Simulators,
        make_inference: Callable[[int], Inference],
        surroundings: Surroundings,
    ) -> None:
        self._spec, self._welcome, self._simulators = spec, welcome, simulators
        self._surroundings = surroundings
        seed = np.random.SeedSequence([spec.seed, _TRAINING, welcome.slot, welcome.restart])
        *self._env_seeds, shared_seed = seed.spawn(4)
        self.inference = inference = make_inference(seeds(self._env_seeds.pop(1), 1)[0])
        simulators.isolation.seed(seeds(shared_seed, 1)[0])
        self._policies, count = inference.policies, welcome.envs
        trained = next(each.spec for each in self._policies.values() if not each.spec.frozen)
        self._steps = trained.algorithm.settings.unroll_length
        halves = inference.overlaps and simulators.may_halve and count >= _ENVS_TO_HALVE
        self._sizes = [count - count // 2, count // 2] if halves else [count]
        groups = {name: policy.group for name, policy in self._policies.items()}
        simulators.serve(groups, self._sizes)
        costs, self._built = len(surroundings.constraints), self._unroll_specs(count)
        self.unroll_specs = {name: each.with_costs(costs) for name, each in self._built.items()}
        size = sum(unroll_spec.nbytes for unroll_spec in self.unroll_specs.values())
        if size > 0.9 * MAX_MESSAGE_BYTES:
            raise InputError(
                f"an unroll would take {size >> 20} MiB, and a message may take "
                f"{MAX_MESSAGE_BYTES >> 20}: lower actors.envsPerActor or unrollLength"
            )
        if opponents := simulators.opponents:
            [group], current = groups.values(), PolicyPlayer(inference.opponent(None))
            simulators.isolation.call(opponents.begin, group.action_space, current)
        self._collectors: list[Collector] = []
        self._held = welcome.wrapper_statistics
        """For the wrappers of environments that are still to be made."""

    def add_opponent(self, weights: Weights) -> None:
        assert self._simulators.opponents is not None
        player = PolicyPlayer(self.inference.opponent(weights))
        self._simulators.opponents.players[weights.opponent] = player

    def collect(self, credit: Credit, weights_version: int = 0) -> Experience:
        simulators = self._simulators
        settings, simulators.attributes = split_targets(credit.scheduled)
        if simulators.opponents:
            simulators.opponents.train(credit.opponents)
        self.inference.follow(credit, settings)
        is_new = not self._collectors
        # They are made this late since the first observations need the first statistics.
        self._collectors = collectors = self._collectors or self._start(weights_version)
        for collector in collectors if simulators.attributes else ():
            simulators.isolation.call(collector.envs.set_attributes, simulators.attributes)
        if isinstance(collectors[0], PacedCollector):
            collectors[0].weights_version = weights_version
        unrolls, episodes, sources, mean_version = collect_together(collectors, self._steps)
        if simulators.wait_for_late_rewards():
            # In this unroll, an agent's last step lacks what the game may still have paid for it.
            self._forget_collectors()
            return self.collect(credit, weights_version)
        self._surroundings.on_activity("sending")
        statistics = {name: self._observed(name) for name in unrolls}
        for name, unroll_spec in self.unroll_specs.items():
            # The learner would only turn this actor away, and each one that took its place.
            try:
                unroll_spec.check(unrolls[name], statistics[name])
            except ValueError as error:
                raise TrainingError(
                    f"{self._spec.simulator.name}, policy {name}: {error}"
                ) from None
        return Experience(
            weights_version if mean_version is None else mean_version,
            *(unrolls, statistics, episodes),
            wrapper_statistics=self._wrapper_statistics(),
            dropped_rewards=any(each.envs.dropped_rewards for each in collectors),
            breaks_unrolls=is_new,
            sources=sources,
        )

    def evaluate(self, asked: Evaluate, interrupted: Callable[[], bool]) -> Evaluation:
        # A simulator may allow no second copy in its process, and one environment is how to say so.
        alone = self._welcome.envs == 1 or asked.ends_training or self._simulators.are_counted
        self._held = self._wrapper_statistics() if self._collectors else self._held
        play = self._stand_in if asked.environment else self._play
        evaluation = play(asked, interrupted, alone)
        if alone or (self._collectors and self._simulators.are_closed):
            self._forget_collectors()
        return evaluation

    def _stand_in(
        self, asked: Evaluate, interrupted: Callable[[], bool], alone: bool
    ) -> Evaluation:
        """An error is no failure of this actor: the environment may need its own group's pods."""
        try:
            environment = Environment.model_validate_json(asked.environment)
            return self._play(
                asked, interrupted, alone, self._simulators.borrow(environment, alone)
            )
        except Exception as error:
            if is_machine_fault(error) or isinstance(error, Ended):
                raise
            with contextlib.suppress(Exception):
                self._simulators.end_test()
            cause = explain(error).encode(errors="replace").decode().strip()
            return Evaluation({}, refusal=cause.rpartition("\n")[2] or repr(error))

    def _play(
        self,
        asked: Evaluate,
        interrupted: Callable[[], bool],
        alone: bool,
        borrowed: Environment | None = None,
    ) -> Evaluation:
        spec, simulators, is_test = self._spec, self._simulators, asked.test_seconds > 0
        seed = np.random.SeedSequence([spec.seed, _TEST if is_test else _EVALUATION, asked.number])
        heartbeat, traces = self._surroundings.heartbeat, list[str]()
        held = asked.wrapper_statistics if is_test else self._held
        with self.inference.evaluating(asked.explore) as acts:
            evaluation = playing.Evaluation(
                spec, simulators, acts, seed, asked.episodes, asked.most_steps, held, rated=is_test
            )
            count = min(evaluation.episodes, self._welcome.envs // simulators.lanes_each)
            make = partial(simulators.for_test, count, seed, alone, borrowed)
            if is_test:
                played = evaluation.test(make, heartbeat, asked.test_seconds, interrupted)
            else:
                envs = make() if borrowed else simulators.for_evaluation(count, seed, alone)
                if asked.traced:
                    both_ways, traces = evaluation.play_traced(envs, heartbeat)
                else:
                    both_ways = evaluation.play(envs, heartbeat)
                played = {name: own.agents for name, own in both_ways.items()}
        simulators.end_test()
        return Evaluation(played, held if not is_test and envs.normalizers else "", traces=traces)

    def _forget_collectors(self) -> None:
        self._collectors = []
        self._env_seeds = [each.spawn(1)[0] for each in self._env_seeds]

    def _start(self, weights_version: int) -> list[Collector]:
        collectors, first_lanes = [], dict.fromkeys(self._policies, 0)
        for half, (count, seed) in enumerate(zip(self._sizes, self._env_seeds, strict=False)):
            envs, lanes = self._simulators.for_training(half, count, seed), {}
            wrapper_statistics.load(envs.normalizers, self._held, frozen=False)
            own = self._unroll_specs(count) if len(self._sizes) > 1 else self._built
            for name, first in first_lanes.items():
                lanes[name] = self.inference.training(name, envs, first, own.get(name))
                first_lanes[name] += envs.lanes_of(name)
            parts = envs, lanes, seed, self._surroundings
            runs_freely = envs.is_paced and not self._welcome.in_rounds
            collectors.append(
                PacedCollector(*parts, weights_version) if runs_freely else Collector(*parts)
            )
        return collectors

    def _observed(self, name: str) -> dict[str, np.ndarray]:
        observed = self._policies[name].agent_pipeline.take_observed()
        dtypes = {key: like.dtype for key, like in self.unroll_specs[name].observed.items()}
        return {key: np.asarray(value, dtypes.get(key)) for key, value in observed.items()}

    def _unroll_specs(self, envs: int) -> dict[str, UnrollSpec]:
        return {
            name: self.inference.unroll_spec(
                name, self._steps, envs * self._spec.lanes_per_env(len(policy.group.agents))
            )
            for name, policy in self._policies.items()
            if not policy.spec.frozen
        }

    def _wrapper_statistics(self) -> str:
        each = [wrappers for one in self._collectors for wrappers in one.envs.normalizers]
        return wrapper_statistics.pooled(each)
