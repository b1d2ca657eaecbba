"""An actor's environments, which outlast a stream, since a simulator may take minutes to start."""

import logging
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from rljob.envs.agents import AgentSpaces, agents_from_json, difference
from rljob.envs.attributes import with_whole_points
from rljob.envs.batched.base import EnvBatch, Group
from rljob.envs.description import Description
from rljob.errors import InputError, about
from rljob.rollout.starting.env_maker import EnvMaker
from rljob.rollout.starting.launcher import Host
from rljob.spec.job import Spec
from rljob.spec.sections.agents import Environment
from rljob_proto.messages import Hello

log = logging.getLogger(__name__)

_EVALUATION, _ALONE, _TEST = "evaluation", "alone", "test"


class Simulators(EnvMaker):
    def __init__(self, spec: Spec, host: Host | None = None) -> None:
        super().__init__(spec, {}, host)
        self._environment, self._evaluated = spec.simulator, spec.evaluation_environment
        self.attributes: Mapping[str, float] = {}
        """What schedules and callbacks have set in the training environments."""
        self._rounded = with_whole_points(spec.schedules or ())
        self._batches: dict[Hashable, EnvBatch] = {}
        self._groups_and_sizes: object = None
        self._size = 1
        self._same_step = self._is_parallel = False
        self._agents: dict[str, AgentSpaces] = {}
        self.may_halve = False
        """A simulator that batches by itself is fastest whole, and may allow no second batch."""

    def describe(self, name: str, bfloat16: bool) -> Hello:
        """Makes the first environment of training, after any other that evaluations play."""
        spec, evaluated = self._spec, None
        self.isolation.seed(spec.seed % 2**32)
        if spec.evaluation_environment != spec.simulator:
            with about("spec.evaluation.environment"):
                evaluated = self._describe_other(self._evaluated)
        launcher = self.launcher(self._environment)
        found = self.isolation.call(launcher.describe, self._count, spec.wants_state, self._rounded)
        self._agents = agents_from_json(found.agents)
        if evaluated:
            with about("spec.evaluation.environment"):
                self._require_same(self._evaluated, evaluated)
        self._same_step, self._is_parallel = found.same_step_autoreset, found.is_parallel_game
        self._evaluated = self._evaluated.with_late_rewards(self._is_parallel)
        self.may_halve = not (found.is_vector or self.are_counted)
        first = launcher.first_index
        return Hello(
            *(name, found.agents, found.state_space, bfloat16, self._same_step),
            integer_attributes=tuple(found.integer_attributes),
            lends_environments=self.are_counted,
            seat=0 if first is None else first + 1,
        )

    @property
    def are_counted(self) -> bool:
        """An evaluation then takes the place of the training environments."""
        return any(self.launcher(each).is_counted for each in (self._environment, self._evaluated))

    @property
    def are_paced(self) -> bool:
        return any(self.launcher(each).is_paced for each in (self._environment, self._evaluated))

    @property
    def are_sole(self) -> bool:
        return any(each.is_sole for each in self._launchers.values())

    @property
    def have_gpu(self) -> bool:
        device = self.launcher(self._environment).device
        return device is not None and device.type != "cpu"

    @property
    def lanes_each(self) -> int:
        """How many places in a batch each environment takes in training."""
        return 1 + self._same_step

    def serve(self, groups: Mapping[str, Group], sizes: Sequence[int]) -> None:
        """Keeps those that it has, unless the new learner asks for others."""
        if self._spec.dataset is not None:
            # Its rewards share a replay with these, and no wrapper has normalised them.
            groups = {name: group.with_raw_rewards() for name, group in groups.items()}
        if self._groups_and_sizes != (groups, sizes):
            self._close_batches()
        self.groups, self._groups_and_sizes, self._size = groups, (groups, sizes), sizes[0]

    def wait_for_late_rewards(self) -> bool:
        """Closes the games, if they have just shown a need for that and the manifest allows it."""
        needed = any(batch.left_early for batch in self._batches.values())
        if not needed or self._environment.late_rewards is not None:
            return False
        log.info("agents leave the game before its end, so lateRewards is now on")
        self._environment = self._environment.with_late_rewards(True)
        self._close_batches()
        return True

    def for_training(self, half: int, count: int, seed: np.random.SeedSequence) -> EnvBatch:
        if _ALONE in self._batches:
            self._close_batches()
        batch = self._batch(half, self._environment, count, seed, self._same_step)
        batch.rounded = self._rounded
        self.isolation.call(batch.set_attributes, self.attributes)
        return batch

    def for_evaluation(self, count: int, seed: np.random.SeedSequence, alone: bool) -> EnvBatch:
        """If it must be `alone`, it is the training batch, or takes the place of that."""
        if not alone:
            return self._batch(_EVALUATION, self._evaluated, count, seed)
        if lent := self._lent(seed):
            return lent
        if _ALONE not in self._batches or self._batches[_ALONE].count < count:
            self.close()
        return self._batch(_ALONE, self._evaluated, count, seed)

    def borrow(self, environment: Environment, alone: bool) -> Environment:
        """Another group's, as `for_test` takes it. Raises if it cannot be played here."""
        if alone or self.launcher(environment).is_counted:
            self.close()
        self._require_same(environment, self._describe_other(environment))
        return environment.with_late_rewards(self._is_parallel)

    def for_test(
        self,
        count: int,
        seed: np.random.SeedSequence,
        alone: bool,
        borrowed: Environment | None = None,
    ) -> EnvBatch:
        """New ones at each call, unless they are counted. If `alone`, all others are closed."""
        self.end_test()
        environment = borrowed or self._evaluated
        # Some simulators take their only seed when they are made.
        [seed] = seed.spawn(1)
        if self.are_counted and not borrowed:
            return self.for_evaluation(count, seed, alone=True)
        if not (alone or self.launcher(environment).is_counted):
            try:
                return self._batch(_TEST, environment, count, seed)
            # A job that only trains may be using every licence or port that there is.
            except Exception as error:
                log.info("the test takes the place of the training environments: %r", error)
        self.close()
        return self._batch(_TEST, environment, count, seed)

    def end_test(self) -> None:
        if batch := self._batches.pop(_TEST, None):
            self.isolation.call(batch.close)

    @property
    def are_closed(self) -> bool:
        return not self._batches

    def close(self) -> None:
        try:
            self._close_batches()
        finally:
            super().close()

    def _count(self) -> int:
        """The learner chooses it unless the manifest does, and nearly always chooses this."""
        actors = self._spec.actors
        if actors.envs_per_actor or actors.inference == "central":
            return actors.envs_per_actor or 1
        from rljob.policies.planning.sizes import usual_envs

        return usual_envs(self._spec)

    def _describe_other(self, environment: Environment) -> Description:
        launcher = self.launcher(environment)
        try:
            return self.isolation.call(launcher.describe, lambda: 1)
        finally:
            self.isolation.call(launcher.close)

    def _require_same(self, environment: Environment, found: Description) -> None:
        if how := difference(self._agents, agents_from_json(found.agents), self._spec.points):
            self.close()
            raise InputError(f"{environment.name} has other spaces than in training: {how}")

    def _lent(self, seed: np.random.SeedSequence) -> EnvBatch | None:
        """The training batch, if it is what an evaluation plays."""
        if self._evaluated != self._environment or (self.attributes and not self.are_sole):
            return None
        if _ALONE in self._batches:
            self._close_batches()
        batch = self._batch(0, self._environment, self._size, seed, self._same_step)
        self.isolation.call(batch.restore_attributes)
        return batch.for_evaluation()

    def _batch(
        self,
        use: Hashable,
        environment: Environment,
        count: int,
        seed: np.random.SeedSequence,
        two_lanes_each: bool = False,
    ) -> EnvBatch:
        if use not in self._batches:
            self._batches[use] = self.make(environment, count, seed, two_lanes_each)
        return self._batches[use]

    def _close_batches(self) -> None:
        batches, self._batches = self._batches, {}
        for batch in batches.values():
            self.isolation.call(batch.close)
