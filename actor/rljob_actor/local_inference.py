"""An actor that runs its own networks, and records unrolls."""

from collections.abc import Mapping, Sequence

import torch

from rljob.algorithms.base import positions
from rljob.connectors import below
from rljob.data.unroll_builder import UnrollBuilder
from rljob.envs.batched.base import seeds
from rljob.errors import InputError
from rljob.networks.precision import choose_precision, full_precision
from rljob.policies import devices
from rljob.policies.probe import find_unroll_spec
from rljob.policies.spec import PolicySpec
from rljob.policies.torch_policy import TorchPolicy
from rljob.rollout.env_runner import OnActivity, choose, ignore_activity
from rljob.rollout.evaluation import play
from rljob.rollout.opponents import PolicyPlayer
from rljob.spec.job import Spec
from rljob_actor.sampler import Sampler, SamplerContext
from rljob_actor.simulators import Simulators
from rljob_proto import MAX_MESSAGE_BYTES
from rljob_proto.experience import UnrollCodec
from rljob_proto.summaries import write_episodes
from rljob_proto.v1 import stream_pb2 as pb
from rljob_proto.weights import from_chunks


class LocalInference(Sampler[TorchPolicy]):
    def __init__(
        self, spec: Spec, welcome: pb.Welcome, context: SamplerContext | None = None
    ) -> None:
        super().__init__(spec, welcome, context or SamplerContext(Simulators(spec)), TorchPolicy)
        lanes = {policy: self._lanes(name) for name, policy in self._policies.items()}
        device = devices.for_actor(spec, lanes, self._context.beside_learner)
        precision = choose_precision(spec.learner.precision_of_actors, device)
        for policy in self._policies.values():
            policy.move_to(device, precision)
        if spec.learner.cuda_graphs:
            for policy, count in lanes.items():
                policy.capture([count])
        self._unroll_specs = {
            name: find_unroll_spec(self._policies[name], self._steps, self._lanes(name))
            for name in self._trained
        }
        size = sum(unroll_spec.nbytes for unroll_spec in self._unroll_specs.values())
        if size > 0.9 * MAX_MESSAGE_BYTES:
            raise InputError(
                f"an unroll would take {size >> 20} MiB, and a message may take "
                f"{MAX_MESSAGE_BYTES >> 20}: lower actors.envsPerActor or unrollLength"
            )
        self._builders = {
            name: UnrollBuilder(unroll_spec) for name, unroll_spec in self._unroll_specs.items()
        }
        self._codecs = {
            n: UnrollCodec(each, welcome.revision) for n, each in self._unroll_specs.items()
        }
        self._opponents = self._context.simulators.opponents
        if self._opponents:
            [policy], current = self._policies.values(), PolicyPlayer(self._policies)
            self._context.simulators.isolation.call(
                self._opponents.begin, policy.group.action_space, current
            )
        torch.manual_seed(seeds(self._network_seed, 1)[0])

    @staticmethod
    def acts_in_bfloat16(spec: Spec) -> bool:
        """On whichever device it will choose."""
        names = {"cpu", "cuda" if torch.cuda.is_available() else "cpu"}
        asked, precision = spec.actors.device, spec.learner.precision_of_actors
        candidates = map(torch.device, names & {asked} or names)
        return all(choose_precision(precision, each) != "float32" for each in candidates)

    def place(self, rank: int, actors: int, settings: Mapping[str, float]) -> None:
        for name, policy in self._policies.items():
            policy.acting.positions = positions(self._lanes(name), rank, actors)
            policy.act_with(settings)

    def add_opponent(self, chunks: Sequence[pb.WeightsChunk]) -> None:
        assert self._opponents is not None
        policy_specs = map(PolicySpec.model_validate_json, chunks[-1].policies)
        policies, arrays = (
            {each.name: TorchPolicy(each) for each in policy_specs},
            from_chunks(chunks),
        )
        for name, policy in policies.items():
            policy.load_weights(below(arrays, name))
            policy.acting.extras_are_read = policy.agent_pipeline.has_memory
        self._opponents.players[chunks[-1].opponent] = PolicyPlayer(policies)

    def collect(self, message: pb.Experience, on_activity: OnActivity = ignore_activity) -> int:
        """Fills the message with one unroll, and returns the steps in it."""
        [whole] = self._begin_unroll()
        inputs = whole.runner.inputs
        for name, builder in self._builders.items():
            builder.begin(inputs[name])
        for time in range(self._steps):
            transitions = self._step(
                whole, choose(self._policies, whole.runner, explore=True), on_activity
            )
            for name, builder in self._builders.items():
                outputs, step = transitions[name]
                builder.record(time, outputs, step.terminated, list(step.executed), inputs[name])
        on_activity("sending")
        for name, builder in self._builders.items():
            self._codecs[name].write(builder.unroll, message.unrolls[name])
            with self._as_a_fault_of(name):
                self._unroll_specs[name].check(builder.unroll)
        self._summarise(message)
        return sum(builder.unroll.steps for builder in self._builders.values())

    def evaluate(self, index: int, message: pb.Evaluation) -> None:
        for policy in self._policies.values():
            policy.acting.positions = None
        with full_precision(policy.network for policy in self._policies.values()):
            write_episodes(play(self._evaluation(index, message), self._policies), message.episodes)

    def _lanes(self, policy: str) -> int:
        return self._count * self._spec.lanes_per_env(len(self._policies[policy].group.agents))
