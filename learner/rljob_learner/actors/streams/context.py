"""What all the sessions of one run share."""

import math
from collections.abc import Mapping

import torch

from rljob._runtime.machine import limits
from rljob.data.batch_buffers import BatchBuffers
from rljob.data.unroll_spec import UnrollSpec
from rljob.execution import Executor
from rljob.networks.precision import Precision
from rljob.policies.connectors import descriptions
from rljob.policies.torch_policy import TorchPolicy, example_outputs, find_unroll_spec
from rljob.rollout.self_play.batch import info_keys
from rljob.spec.job import Spec
from rljob_learner.actors.inference.server import InferenceServer
from rljob_learner.actors.inference.session import answer_of
from rljob_learner.training.env_spec import EnvSpec
from rljob_learner.training.self_play.opponent_pool import OpponentPool
from rljob_learner.weights.parcel import Parcel, at_once
from rljob_learner.weights.snapshot import without_networks
from rljob_proto.expected import Expected
from rljob_proto.messages import Weights, Welcome

_QUEUE_MEMORY_SHARE = 0.1


class RunContext:
    """It says what an actor is to do, and so what its messages must look like."""

    def __init__(
        self,
        spec: Spec,
        env: EnvSpec,
        policies: Mapping[str, TorchPolicy],
        device: torch.device,
        precision: Precision,
        opponents: OpponentPool | None = None,
    ) -> None:
        self.env, self.opponents = env, opponents
        self._parcels: dict[int, Parcel] = {}
        simulators = spec.actors.envs_per_actor or 1
        envs = simulators * env.lanes_per_agent

        settings = spec.algorithm.settings.share(spec.learner.replicas)
        trained = {name: policy for name, policy in policies.items() if not policy.spec.frozen}
        in_rounds = any(policy.algorithm.learning.synchronous for policy in trained.values())
        self.welcome = Welcome(envs, descriptions(policies), in_rounds=in_rounds)
        lanes = {n: envs * spec.lanes_per_env(len(p.group.agents)) for n, p in policies.items()}
        self.lanes = lanes
        self.most_actors = min(
            (p.algorithm.most_lanes(settings) or math.inf) / lanes[n] for n, p in trained.items()
        )
        """More would overwrite their own steps in a replay, or make a round too large to hold."""
        self.limited_by = "the replay's capacity"
        costs = len(spec.constraints or ())
        unroll_specs = {
            name: find_unroll_spec(policy, settings.unroll_length, lanes[name]).with_costs(costs)
            for name, policy in trained.items()
        }
        # A replay makes its batches from what it holds, so one unroll at a time will do.
        replays = all(policy.algorithm.replays for policy in policies.values())
        self._batch_size = 1 if replays else settings.batch_size
        largest = max(each.steps * each.lanes for each in unroll_specs.values())
        self.unrolls_per_batch = math.ceil(self._batch_size / largest)
        self._queue_size = spec.learner.queue_size
        buffers = {
            name: BatchBuffers(
                unroll_spec, self._whole_unrolls(unroll_spec), pinned=device.type == "cuda"
            )
            for name, unroll_spec in unroll_specs.items()
            if unroll_spec.observations_apart
        }
        environments = spec.simulator, spec.evaluation_environment
        keys = [len(info_keys(spec, each)) for each in environments]
        self.expected = Expected(list(policies), unroll_specs, buffers, *keys)
        if in_rounds:
            self.most_actors = min(self.most_actors, self.most_unrolls())
            self.limited_by = "the learner's memory and any learner.queueSize"

        self.inference: InferenceServer | None = None
        if spec.actors.inference == "central":
            self.inference = InferenceServer(policies, device, precision)
            executor = Executor.for_job(spec, device, False)
            self.inference.capture(envs, spec.actors.total, executor)
            examples = [answer_of(example_outputs(policy)) for policy in policies.values()]
            self.welcome = self.welcome._replace(examples=examples)

    def opponent_parcels(self) -> dict[int, Parcel]:
        """By id. With central inference, this brings the server's opponents up to date too."""
        weights = self.opponents.weights if self.opponents else {}
        if weights.keys() != self._parcels.keys():
            if self.inference:
                self.inference.serve_opponents(weights)
            self._parcels = {n: self._parcels.get(n) or self._parcel(w) for n, w in weights.items()}
        return self._parcels

    def most_unrolls(self) -> int:
        each = sum(unroll_spec.nbytes for unroll_spec in self.expected.unroll_specs.values())
        each += sum(buffers.wasted_bytes for buffers in self.expected.buffers.values())
        room = int(_QUEUE_MEMORY_SHARE * limits.free_memory()) // each
        return max(1, min(self._queue_size or room, room))

    def _parcel(self, weights: Weights) -> Parcel:
        return Parcel(lambda: without_networks(weights) if self.inference else weights, at_once)

    def _whole_unrolls(self, unroll_spec: UnrollSpec) -> int:
        """How many make up a batch, or 1 if no whole number of them does."""
        count, rest = divmod(self._batch_size, unroll_spec.steps * unroll_spec.lanes)
        return 1 if rest else count
