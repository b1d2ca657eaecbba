"""An actor that runs its own networks."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch

from rljob.algorithms.base import positions
from rljob.connectors.running import NormalizeObservations
from rljob.data.unroll_spec import UnrollSpec
from rljob.envs.batched.base import EnvBatch
from rljob.execution import Executor
from rljob.networks.precision import choose_precision, full_precision
from rljob.optim.flat import FlatParameters
from rljob.policies.connectors import built, load_into
from rljob.policies.torch_policy import TorchPolicy, find_unroll_spec
from rljob.policies.training import devices
from rljob.rollout.acts import Act
from rljob.rollout.collector import lanes_for
from rljob.rollout.local_act import LocalAct, Purpose
from rljob.rollout.paced.act import RepeatableAct
from rljob.rollout.recording.lanes import Lanes
from rljob.rollout.recording.on_device import DeviceLanes, can_stay
from rljob.rollout.recording.traced import TracedLanes, fits_one_step
from rljob.rollout.self_play.traced_opponent import TracedOpponent
from rljob.spec.job import Spec
from rljob_actor.inference.base import Inference
from rljob_actor.place import Place
from rljob_proto.messages import Credit, Weights, Welcome


class LocalInference(Inference):
    policies: dict[str, TorchPolicy]

    def __init__(
        self,
        spec: Spec,
        welcome: Welcome,
        place: Place,
        seed: int,
        paced: bool = False,
        simulator_has_gpu: bool = False,
    ) -> None:
        self.policies, self._envs = built(TorchPolicy, welcome.policies), welcome.envs
        lanes = {
            policy: welcome.envs * spec.lanes_per_env(len(policy.group.agents))
            for policy in self.policies.values()
        }
        device = devices.for_actor(spec, lanes, place.beside_learner, simulator_has_gpu)
        precision = choose_precision(spec.learner.precision_of_actors, device)
        for policy in lanes:
            policy.move_to(device, precision)
            _flatten(policy)
        repeats = welcome.in_rounds or place.in_learners_process
        self._executor = Executor.for_job(spec, device, repeats, place.heartbeat)
        self._lanes, self._in_any_order = lanes, paced and welcome.in_rounds
        self._seeds = np.random.default_rng(seed)
        self._acts = {policy.spec.name: self._act(policy, "training") for policy in lanes}
        for connector in (each for policy in lanes for each in policy.agent_pipeline.connectors):
            if isinstance(connector, NormalizeObservations):
                connector.sees_in_any_order = self._in_any_order
        self._followed: object = None
        torch.manual_seed(seed)

    @staticmethod
    def acts_in_bfloat16(spec: Spec) -> bool:
        """On whichever device it will choose."""
        names = {"cpu", "cuda" if torch.cuda.is_available() else "cpu"}
        asked, precision = spec.actors.device, spec.learner.precision_of_actors
        candidates = map(torch.device, names & {asked} or names)
        return all(choose_precision(precision, each) != "float32" for each in candidates)

    def close(self) -> None:
        self._executor.close()

    def unroll_spec(self, name: str, steps: int, lanes: int) -> UnrollSpec:
        return find_unroll_spec(self.policies[name], steps, lanes)

    def follow(self, credit: Credit, settings: Mapping[str, float]) -> None:
        if self._followed != (wanted := (credit.rank, credit.actors, settings)):
            self._followed = wanted
            for act in self._acts.values():
                act.positions = positions(len(act.positions), credit.rank, credit.actors)
                act.policy.act_with(settings)

    def training(
        self, name: str, envs: EnvBatch, first_lane: int, unroll_spec: UnrollSpec | None
    ) -> Lanes:
        act, together = self._acts[name], envs.due is None
        if unroll_spec and together and can_stay(act.policy) and envs.keep_on_device():
            return DeviceLanes(act, unroll_spec, self._executor)
        if unroll_spec and together and self._executor.traces and fits_one_step(act.policy):
            return TracedLanes(act, unroll_spec, self._executor)
        if together or (act.policy.device.type != "cpu" and not self._in_any_order):
            act.policy.capture([envs.lanes_of(name)], self._executor)
        return lanes_for(envs, act, unroll_spec)

    @contextlib.contextmanager
    def evaluating(self, explore: bool) -> Iterator[dict[str, Act]]:
        for policy in self.policies.values():
            policy.explores = explore
        with full_precision(policy.network for policy in self.policies.values()):
            yield {name: self._act(policy, "evaluation") for name, policy in self.policies.items()}

    def opponent(self, weights: Weights | None) -> Sequence[Act]:
        policies = self.policies
        if weights:
            load_into(policies := built(TorchPolicy, weights.policies), weights.arrays)
            for policy in policies.values():
                policy.acting.extras_are_read = policy.agent_pipeline.has_memory
                _flatten(policy)
        # A snapshot stays on the CPU, where a CUDA graph would hold none of its work.
        executor = self._executor
        return [
            TracedOpponent(policy, self._envs, executor)
            if executor.traces and policy.device == executor.device and TracedOpponent.suits(policy)
            else LocalAct(policy, "opposing")
            for policy in policies.values()
        ]

    def _act(self, policy: TorchPolicy, purpose: Purpose) -> LocalAct:
        if not self._in_any_order:
            return LocalAct(policy, purpose, self._lanes[policy])
        return RepeatableAct(policy, purpose, self._lanes[policy], int(self._seeds.integers(2**63)))


def _flatten(policy: TorchPolicy) -> None:
    """A compiled step pays for each block of memory that it is passed."""
    if fits_one_step(policy):
        named = policy.network.named_parameters()
        FlatParameters({name: each for name, each in named if each.dtype == torch.float32})
