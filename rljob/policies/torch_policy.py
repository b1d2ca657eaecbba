"""One named policy: its connectors and its network, as every process builds them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import optree
import torch
from torch import Tensor

from rljob._runtime.user_code.isolation import single_precision
from rljob.algorithms import base as algorithms
from rljob.connectors import Inputs, Outputs, below
from rljob.data.transfers import Download
from rljob.data.unroll_spec import UnrollSpec
from rljob.errors import InputError
from rljob.execution import Executor
from rljob.networks import NetworkSpec
from rljob.networks.distributions import set_free_choices
from rljob.networks.modes import Modes
from rljob.networks.precision import Precision, set_precision
from rljob.networks.state import NetworkState
from rljob.policies.acting import probe
from rljob.policies.acting.steps import ActingSteps, can_trace
from rljob.policies.connectors import PolicyConnectors
from rljob.policies.spec import PolicySpec, Weights
from rljob.spaces import Tree

EXPLORES = "explores"
"""The note on saved weights that were tested, and so always act, with their actions drawn."""


class TorchPolicy(PolicyConnectors):
    """One named policy with its network. Actors, evaluations and `Policy` all act through it."""

    def __init__(self, policy_spec: PolicySpec) -> None:
        super().__init__(policy_spec)
        conventions = policy_spec.conventions
        self.network_spec = NetworkSpec(
            policy_spec.model,
            self.agent_pipeline.observation_space,
            self.model_action_space,
            conventions.standardizes_tables,
            conventions.any_scale,
            self.agent_pipeline.left_to_network(),
            normalizes_q_features=conventions.normalizes_q_features,
        )
        self.algorithm = algorithms.load(policy_spec.algorithm)
        self.algorithm.check_actions(self.group.action_space)
        with single_precision():
            self.network = self.algorithm.make_network(self.network_spec)
            """The `torch.nn.Module` that the algorithm made."""
        self.modes = Modes(self.network)
        set_free_choices(self.network, conventions.learns_free_choices)
        self.acting = self.algorithm.acting(self.network, self.algorithm.settings)
        self.device = torch.device("cpu")
        self.precision: Precision = "float32"
        self.explores = False
        """It draws its actions even when it is not asked to explore."""
        self.notes: Mapping[str, str] = {}
        """What was saved beside its weights, if it was loaded from a folder."""
        self._steps: ActingSteps | None = None
        self._state = NetworkState(self.network)

    def move_to(self, device: torch.device, precision: Precision = "float32") -> None:
        """Puts the network on a device. `act` still takes and gives arrays."""
        self.device, self.precision = device, precision
        set_precision(self.network.to(device), precision)

    def act_with(self, scheduled: Mapping[str, float]) -> None:
        """Explores with these values of the algorithm's settings, unless it is frozen."""
        if scheduled and not self.spec.frozen:
            self.acting.settings = self.algorithm.settings.scheduled(scheduled)

    def capture(self, sizes: Iterable[int], executor: Executor | None = None) -> None:
        """From now on it explores by traced steps, which are CUDA graphs on a GPU.

        That holds for batches of one of `sizes`, and on a GPU for smaller ones too.
        """
        executor = executor or Executor(self.device)
        if not (executor.traces and can_trace(self.acting)):
            return
        inputs, outputs = self.blank_inputs(1), example_outputs(self)
        if outputs.state is not None:
            inputs = inputs._replace(state=outputs.state, previous_action=outputs.action)
        self._steps = ActingSteps(self.acting, (inputs, outputs), sizes, self.device, executor)

    def act(self, inputs: Inputs, explore: bool) -> Outputs:
        """Runs the network on the agent pipeline's result. Takes and gives arrays [B, ...]."""
        if explore and self._steps and (replayed := self._steps.act(inputs)):
            return replayed
        action, state, extras = self._forward(as_tensors(inputs), explore or self.explores)
        action, extras = optree.tree_map(lambda leaf: leaf.numpy()[0], (action, extras))
        return Outputs(action, optree.tree_map(Tensor.numpy, state), extras)

    @torch.inference_mode()
    def propensities(self, inputs: Inputs, action: Tree) -> np.ndarray:
        """[B]: the probability that exploring takes each action, which is in the model's units."""
        distribution = self.acting.distribution(as_tensors(inputs))
        return distribution.log_prob(optree.tree_map(_with_time, action))[0].double().exp().numpy()

    @torch.inference_mode()
    def _forward(self, inputs: Inputs, explore: bool) -> Any:
        if self.device.type == "cpu":
            return self.acting.act(inputs, explore)
        outputs = self.acting.act(optree.tree_map(lambda t: t.to(self.device), inputs), explore)
        return optree.tree_map(torch.Tensor.cpu, outputs)

    def weights(self) -> Weights:
        """A copy of all that has been learned: the network's tensors and connectors' statistics."""
        if (views := self._state.arrays()) is None:
            return dict(Download(self.tensors()).wait())
        statistics = self.agent_pipeline.statistics().items()
        weights = {f"network/{name}": view.copy() for name, view in views.items()}
        return weights | {f"connectors/{name}": np.array(each) for name, each in statistics}

    def tensors(self) -> dict[str, Tensor]:
        """What `weights` copies."""
        statistics = self.agent_pipeline.statistics().items()
        tensors = {f"network/{name}": each for name, each in self._state.tensors().items()}
        return tensors | {f"connectors/{k}": torch.from_numpy(np.array(v)) for k, v in statistics}

    def load_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        """Those that are not given stay as they are."""
        self._state.load(below(weights, "network"))
        super().load_weights(weights)

    def load_stored_weights(self, weights: Mapping[str, np.ndarray], source: str) -> None:
        """As `load_weights`, for weights that may have been made for another network."""
        if misfit := self.misfit(weights):
            whose = f"the weights in {source} do not fit the policy {self.spec.name}"
            raise InputError(f"{whose}: {misfit}")
        self.load_weights(weights)

    def misfit(self, weights: Mapping[str, np.ndarray]) -> str | None:
        """The first difference between their names and shapes and its own, in words."""
        own = {name: array.shape for name, array in self.weights().items()}
        given = {name: array.shape for name, array in weights.items()}
        for name in sorted(own.keys() | given.keys()):
            if own.get(name) != given.get(name):
                there, here = given.get(name, "absent"), own.get(name, "absent")
                return f"{name} is {there} there and {here} here"
        return None


def example_outputs(policy: TorchPolicy) -> Outputs:
    """Those of one lane that explores."""
    before, policy.acting.positions = policy.acting.positions, algorithms.positions(probe.LANES)
    outputs = probe.checked_outputs(policy, lambda inputs: policy.act(inputs, explore=True))
    policy.acting.positions = before
    return outputs


def find_unroll_spec(policy: TorchPolicy, steps: int, lanes: int) -> UnrollSpec:
    """The actor and the learner each call it, and so agree."""
    return probe.unroll_spec_of(policy, example_outputs(policy), steps, lanes)


def weights_of(policies: Mapping[str, TorchPolicy]) -> Weights:
    return {
        f"{name}/{k}": v for name, policy in policies.items() for k, v in policy.weights().items()
    }


def as_tensors(inputs: Inputs) -> Inputs:
    """The agent pipeline's result, as `Acting` takes it."""
    untimed = inputs._replace(reward=inputs.reward.astype(np.float32), state=None)
    tensors: Inputs = optree.tree_map(_with_time, untimed)
    if inputs.state is None:
        return tensors
    return tensors._replace(state=optree.tree_map(torch.from_numpy, inputs.state))


def _with_time(array: np.ndarray) -> Any:
    # A connector may give a reversed view, which torch cannot share.
    return torch.from_numpy(np.ascontiguousarray(array)[None])
