"""A policy that takes and gives named tensors."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Text

from rljob import spaces
from rljob.connectors.actions import MapActions
from rljob.connectors.observations import MapObservations
from rljob.envs.games import extras
from rljob.errors import InputError, suggestion
from rljob.policies import traced_network
from rljob.policies.memories import Episode
from rljob.policies.player import Player, checked_rewards
from rljob.policies.signature import AGENT, REWARD, Signature
from rljob.policies.torch_policy import TorchPolicy
from rljob.spaces import Tree
from rljob_cli.serve import protocol
from rljob_cli.serve.protocol import Refusal, Request

Tensors = dict[str, np.ndarray]
Lane = defaultdict[int | None, Episode]
"""One row of a sequence, with an episode for each agent that has appeared in it."""


class Model:
    def __init__(self, policy: TorchPolicy) -> None:
        self.torch_policy, self.signature = policy, Signature(policy)
        self.has_memory = policy.acting.extras_are_read = policy.agent_pipeline.has_memory
        self._player = Player(policy)
        self.description: dict[str, Any] = {
            "name": protocol.MODEL,
            "versions": [protocol.VERSION],
            "platform": "rljob",
            "inputs": _described(self.signature.inputs),
            "outputs": _described(self.signature.outputs),
        }
        self._shapes = {name: part.shape or () for name, part in self.signature.inputs.items()}
        self._texts = {n for n, part in self.signature.inputs.items() if isinstance(part, Text)}
        self.has_steady_cost = not self._texts and _is_built_in(policy)
        """Whether the time that a pass takes follows from its number of rows."""

    def rows(self, request: Request) -> int:
        """Checks the request's names and shapes. Its values are checked with its batch."""
        inputs, shapes = request.inputs, self._shapes
        if inputs.keys() != shapes.keys():
            _check_names("input", inputs, shapes)
            raise Refusal(f"the input {next(n for n in shapes if n not in inputs)} is missing")
        if request.outputs:
            _check_names("output", request.outputs, self.signature.outputs)
        rows = next(iter(inputs.values())).shape[:1]
        for name, array in inputs.items():
            if array.shape != rows + shapes[name] or not rows:
                raise Refusal(
                    f"{name} has the shape {list(array.shape)}, and needs {[-1, *shapes[name]]}, "
                    "where -1 is the batch's size, the same for all inputs"
                )
            if (array.dtype.kind == "O") != (name in self._texts):
                raise Refusal(f"{name} must {'not ' * (array.dtype.kind == 'O')}be BYTES")
        return int(rows[0])

    def act(self, each: Sequence[Tensors], lanes: Sequence[Lane], explore: bool) -> Tensors:
        """One pass for several requests. Raises InputError for a value that fits no space."""
        signature, player = self.signature, self._player
        joined = {name: np.concatenate([own[name] for own in each]) for name in signature.inputs}
        rows = len(next(iter(joined.values())))
        try:
            with np.errstate(over="ignore"):
                joined = {n: spaces.stack(p, joined[n], n) for n, p in signature.inputs.items()}  # type: ignore[arg-type]
            if AGENT in joined:
                spaces.Checker(signature.inputs[AGENT], AGENT)(joined[AGENT])
            player.observations.check(observation := self._observation(joined, rows))
        except ValueError as error:
            raise InputError(str(error)) from None
        rewards = checked_rewards(joined[REWARD].tolist()) if REWARD in joined else np.zeros(rows)
        agents = joined[AGENT].tolist() if AGENT in joined else [None] * rows
        episodes = [lane[agent] for lane, agent in zip(lanes, agents, strict=self.has_memory)]
        actions, space = player.act(observation, rewards, episodes, explore), signature.action_space
        if isinstance(actions, list):
            return signature.named(spaces.stack(space, actions))
        return signature.named(spaces.conform(space, actions, rows, "the action"))

    def _observation(self, tensors: Tensors, rows: int) -> Tree:
        own = self.signature.observation(tensors)
        space = self.torch_policy.group.observation_space
        return extras.extended_batch(space, own, tensors.get(AGENT), rows)


def _is_built_in(policy: TorchPolicy) -> bool:
    connectors = (*policy.agent_pipeline.connectors, *policy.action_pipeline.connectors)
    return traced_network.is_built_in(policy) and all(
        type(each).__module__.startswith("rljob.")
        and type(each) not in (MapObservations, MapActions)
        for each in connectors
    )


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
