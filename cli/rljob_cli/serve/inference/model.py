"""A policy that takes and gives named tensors."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Text

from rljob import spaces
from rljob.connectors.actions import MapActions
from rljob.connectors.observations import MapObservations
from rljob.errors import suggestion
from rljob.networks import precision
from rljob.policies.acting.memories import Episode, is_kept_in_rows
from rljob.policies.playing import traced_network
from rljob.policies.playing.player import Player, Stacker
from rljob.policies.playing.signature import AGENT, REWARD, Signature
from rljob.policies.torch_policy import TorchPolicy
from rljob.spaces import Entities
from rljob_cli.serve import protocol
from rljob_cli.serve.inference.footprint import footprint
from rljob_cli.serve.protocol import MOST_ROWS, Refusal, Request

Tensors = dict[str, np.ndarray]
Lane = defaultdict[int | None, Episode]
"""One row of a sequence, with an episode for each agent that has appeared in it."""

PROPENSITY = "propensity"

_PASS_BYTES, _ANSWER_VALUES = 2**25, 2**20
_PADDING_FACTOR = 4
# The tokeniser remembers thousands of texts.
_LONGEST_TEXT = 4096
# With fewer, oneDNN spends longer arranging a layer's weights than it saves.
_ONEDNN_ROWS = 16


class Model:
    def __init__(self, policy: TorchPolicy) -> None:
        self.torch_policy, self.signature = policy, Signature(policy)
        self.has_memory = policy.agent_pipeline.has_memory
        policy.acting.extras_are_read = not is_kept_in_rows(policy.agent_pipeline)
        self._player = Player(policy)
        self.gives_propensities = False
        """If so, and the actions are discrete, they are among what `act` gives."""
        self._is_discrete = not any(isinstance(p, Box) for p in self.signature.outputs.values())
        self.env_steps = int(policy.notes.get("envSteps", 0))
        self.description: dict[str, Any] = {
            "versions": [protocol.VERSION],
            "platform": "rljob",
            "inputs": _described(self.signature.inputs),
            "outputs": _described(self.signature.outputs),
        }
        self._shapes: dict[str, tuple[int, ...]] = {
            name: part.shape or () for name, part in self.signature.inputs.items()
        }
        self._stackers = {name: Stacker(part, name) for name, part in self.signature.inputs.items()}
        self._texts = {
            name: max(part.max_length, _LONGEST_TEXT)
            for name, part in self.signature.inputs.items()
            if isinstance(part, Text)
        }
        self._sequences = [
            name for name, part in self.signature.inputs.items() if _is_sequence(part)
        ]
        row_bytes, episode_bytes = footprint(policy)
        action = [np.empty(p.shape or (), p.dtype) for p in self.signature.outputs.values()]
        self.action_bytes = sum(each.nbytes for each in action)
        action_size = sum(each.size for each in action)
        # A short Sequence takes the memory of a whole one.
        padded = sum(math.prod(self._shapes[name]) for name in self._sequences) // _PADDING_FACTOR
        self._most_rows = min(MOST_ROWS, math.ceil(_ANSWER_VALUES / max(action_size, padded)))
        self.pass_rows = min(self._most_rows, math.ceil(_PASS_BYTES / row_bytes))
        """The network takes no more at a time."""
        agents = len(policy.group.agents) if AGENT in self.signature.inputs else 1
        self.lane_bytes = episode_bytes * agents
        has_entities = any(isinstance(each, Entities) for each in self.signature.inputs.values())
        self.has_steady_cost = not (self._texts or has_entities) and _is_built_in(policy)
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
                self._check_is_shorter(name, array.shape, rows)
            if array.dtype.hasobject != (name in self._texts):
                raise Refusal(f"{name} must {'not ' * array.dtype.hasobject}be BYTES")
        if rows[0] > self._most_rows:
            raise protocol.too_many_rows(self._most_rows)
        for name, longest in self._texts.items():
            if max(map(len, inputs[name])) > longest:
                raise Refusal(f"a text in {name} may have {longest} characters")
        return int(rows[0])

    def act(self, each: Sequence[Tensors], lanes: Sequence[Lane], explore: bool) -> Tensors:
        """Takes several requests. A value that fits no space raises InputError, before any pass."""
        joined = _joined(list(map(self.whole, each)) if self._sequences else each)
        if (rows := len(next(iter(joined.values())))) <= self.pass_rows:
            return self._pass(joined, lanes, explore)
        cuts = [slice(start, start + self.pass_rows) for start in range(0, rows, self.pass_rows)]
        pieces = [{name: array[cut] for name, array in joined.items()} for cut in cuts]
        for piece in pieces:
            self._checked(piece)
        pairs = zip(pieces, cuts, strict=True)
        return _joined([self._pass(piece, lanes[cut], explore) for piece, cut in pairs])

    def _check_is_shorter(self, name: str, shape: tuple[int, ...], rows: tuple[int, ...]) -> None:
        """A Sequence may leave out its last rows."""
        wanted, note = self._shapes[name], ""
        if name in self._sequences:
            if shape[::2] == (*rows, wanted[1]) and len(shape) == 3 and shape[1] <= wanted[0]:
                return
            note = f", and {wanted[0]} is the most entities"
        raise Refusal(
            f"{name} has the shape {list(shape)}, and needs {[-1, *wanted]}, "
            f"where -1 is the batch's size, the same for all inputs{note}"
        )

    def whole(self, given: Tensors) -> Tensors:
        """With each Sequence at its full length."""
        missing = {n: self._shapes[n][0] - given[n].shape[1] for n in self._sequences}
        return given | {n: np.pad(given[n], [(0, 0), (0, k), (0, 0)]) for n, k in missing.items()}

    def _pass(self, tensors: Tensors, lanes: Sequence[Lane], explore: bool) -> Tensors:
        tensors, signature = self._checked(tensors), self.signature
        rows = len(next(iter(tensors.values())))
        rewards = tensors[REWARD].astype(float) if REWARD in tensors else np.zeros(rows)
        agents = tensors[AGENT].tolist() if AGENT in tensors else [None] * rows
        episodes = [lane[agent] for lane, agent in zip(lanes, agents, strict=self.has_memory)]
        observation = signature.extended(tensors, lambda part: spaces.zeros(part, rows))
        is_large = rows >= _ONEDNN_ROWS and self._gains_from_onednn
        with precision.onednn_products() if is_large else nullcontext():
            given, more = (observation, rewards, episodes, explore), {}
            if self.gives_propensities and self._is_discrete:
                actions, more[PROPENSITY] = self._player.act_with_propensities(*given)
            else:
                actions = self._player.act(*given)
        space = signature.action_space
        if isinstance(actions, list):
            return signature.named(spaces.stack(space, actions)) | more
        return signature.named(spaces.conform(space, actions, rows, "the action")) | more

    @cached_property
    def _gains_from_onednn(self) -> bool:
        """The trial changes a global setting, so it must not run beside a pass, as loading does."""
        network, device = self.torch_policy.network, self.torch_policy.device
        return precision.has_bfloat16(device) and precision.onednn_is_faster(network, _ONEDNN_ROWS)

    def _checked(self, given: Mapping[str, Any]) -> Tensors:
        with np.errstate(over="ignore"):
            return {name: stack(given[name]) for name, stack in self._stackers.items()}


def _joined(each: Sequence[Tensors]) -> Tensors:
    if len(each) == 1:
        return each[0]
    return {name: np.concatenate([own[name] for own in each]) for name in each[0]}


def _is_sequence(part: Any) -> bool:
    return isinstance(part, Entities) and not part.is_graph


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
            "shape": [-1, -1, part.shape[1]] if _is_sequence(part) else [-1, *(part.shape or ())],
        }
        for name, part in parts.items()
    ]
