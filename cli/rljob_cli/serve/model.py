"""A policy that takes and gives named tensors."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Text

from rljob import spaces
from rljob.errors import InputError, suggestion
from rljob.policies.policy import Policy
from rljob.policies.signature import AGENT, REWARD, Signature
from rljob.policies.torch_policy import TorchPolicy
from rljob_cli.serve import protocol
from rljob_cli.serve.protocol import Refusal, Request

Tensors = dict[str, np.ndarray]


class Model:
    def __init__(self, policy: TorchPolicy) -> None:
        self.torch_policy, self.signature = policy, Signature(policy)
        self.has_memory = policy.acting.extras_are_read = policy.agent_pipeline.has_memory
        self.policy = Policy({policy.spec.name: policy})
        self.description: dict[str, Any] = {
            "name": protocol.MODEL,
            "versions": [protocol.VERSION],
            "platform": "rljob",
            "inputs": _described(self.signature.inputs),
            "outputs": _described(self.signature.outputs),
        }
        self._shapes = {name: part.shape or () for name, part in self.signature.inputs.items()}

    def rows(self, request: Request) -> int:
        """Checks the request's names and shapes. Its values are checked with its batch."""
        inputs, shapes = request.inputs, self._shapes
        if inputs.keys() != shapes.keys():
            _check_names("input", inputs, shapes)
            raise Refusal(f"the input {next(n for n in shapes if n not in inputs)} is missing")
        _check_names("output", request.outputs, self.signature.outputs)
        rows = next(iter(inputs.values())).shape[:1]
        for name, array in inputs.items():
            if array.shape != (*rows, *shapes[name]) or not rows:
                raise Refusal(
                    f"{name} has the shape {list(array.shape)}, and needs {[-1, *shapes[name]]}, "
                    "where -1 is the batch's size, the same for all inputs"
                )
            if (array.dtype.kind == "O") != isinstance(self.signature.inputs[name], Text):
                raise Refusal(f"{name} must {'not ' * (array.dtype.kind == 'O')}be BYTES")
        return int(rows[0])

    def act(
        self, each: Sequence[Tensors], lanes: Sequence[Hashable] | None, explore: bool
    ) -> Tensors:
        """One pass for several requests. Raises InputError for a value that fits no space."""
        signature, agents = self.signature, None
        joined = {name: np.concatenate([own[name] for own in each]) for name in signature.inputs}
        try:
            with np.errstate(over="ignore"):
                joined = {n: spaces.stack(p, joined[n], n) for n, p in signature.inputs.items()}  # type: ignore[arg-type]
            if AGENT in joined:
                spaces.Checker(signature.inputs[AGENT], AGENT)(joined[AGENT])
                agents = [self.torch_policy.group.agents[index] for index in joined[AGENT]]
        except ValueError as error:
            raise InputError(str(error)) from None
        actions = self.policy.act_batch(
            spaces.unstack(signature.observation_space, signature.observation(joined)),
            lanes,
            agents,
            explore,
            rewards=joined[REWARD].tolist() if REWARD in joined else None,
        )
        return signature.named(spaces.stack(signature.action_space, actions))


def _check_names(kind: str, given: Any, known: Mapping[str, Any]) -> None:
    for name in given:
        if name not in known:
            hint = suggestion(name[:200], known) or f"; there are {', '.join(known):.400}"
            raise Refusal(f"there is no {kind} {name:.80}{hint}")


def _described(parts: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "datatype": protocol.datatype(part.dtype),
            "shape": [-1, *(part.shape or ())],
        }
        for name, part in parts.items()
    ]
