"""Whether ONNX Runtime, given an exported file, acts as the policy does."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Text

from rljob import spaces
from rljob.connectors.observations import tokenizer
from rljob.errors import InputError
from rljob.policies.export.graph import NEXT, PolicyGraph
from rljob.policies.playing.policy import Policy
from rljob.policies.playing.signature import AGENT, REWARD
from rljob.policies.torch_policy import TorchPolicy
from rljob.spaces.entities import LINK_COLUMNS

_LANES, _STEPS = 32, 6
_TOLERANCE = 1e-3


class Step(NamedTuple):
    inputs: dict[str, np.ndarray]
    """All but the states."""
    actions: dict[str, np.ndarray]


def episodes(policy: TorchPolicy, graph: PolicyGraph, lanes: int, steps: int) -> Iterator[Step]:
    """Random observations, and what `Policy` does at each."""
    signature, acting = graph.signature, Policy({policy.spec.name: policy})
    random, typical = np.random.default_rng(0), list(_moments(policy.weights()))
    for _ in range(steps):
        raw = {n: _drawn(part, lanes, random, typical) for n, part in signature.inputs.items()}
        agents = np.arange(lanes) % len(policy.group.agents)
        raw |= {AGENT: agents} if AGENT in raw else {}
        actions = acting.act_batch(
            spaces.unstack(signature.observation_space, signature.observation(raw)),
            agent_ids=[policy.group.agents[index] for index in agents],
            rewards=raw[REWARD].tolist() if REWARD in raw else None,
        )
        for name, part in graph.parts.items():
            if raw[name].dtype == object:
                raw[name] = np.array(list(map(tokenizer(part.shape[0], part.buckets), raw[name])))
        yield Step(raw, signature.named(spaces.stack(signature.action_space, actions)))


def check(session: Any, policy: TorchPolicy, graph: PolicyGraph) -> int:
    """Returns the number of actions that were compared."""
    for lanes in (_LANES, 1):
        states, differs = graph.zero_states(lanes), np.zeros(lanes, bool)
        for inputs, actions in episodes(policy, graph, lanes, _STEPS):
            outputs = dict(zip(graph.outputs, session.run(None, inputs | states), strict=True))
            states = {name: outputs[NEXT + name] for name in states}
            for name, wanted in actions.items():
                differs |= _differ(graph.signature.outputs[name], outputs[name], wanted)
        # Rounding may tip a near tie between two choices, and with it the rest of that episode.
        if differs.sum() > lanes // _LANES:
            raise InputError(
                f"the exported graph acts otherwise than the policy in {differs.sum()} of {lanes} "
                "episodes: the network may branch on its data, or on the size of its batch"
            )
    return (_LANES + 1) * _STEPS


def _differ(part: Any, given: np.ndarray, wanted: np.ndarray) -> Any:
    if (given.shape, given.dtype) != (wanted.shape, wanted.dtype):
        return True
    if wanted.dtype.kind != "f":
        return (given != wanted).reshape(len(given), -1).any(axis=1)
    spread = part.high.astype(float) - part.low
    scale = np.where(spread < 1e30, spread, 1 + abs(wanted))
    return ~(abs(given - wanted) <= _TOLERANCE * scale).reshape(len(given), -1).all(axis=1)


def _moments(weights: Mapping[str, np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for name, variance in weights.items():
        stem = name.removesuffix("variance")
        if stem != name and f"{stem}mean" in weights:
            yield weights[f"{stem}mean"], np.sqrt(variance)


def _drawn(part: Any, lanes: int, random: np.random.Generator, typical: list[Any]) -> np.ndarray:
    """Near what the policy has seen, or its standardised inputs would all be clipped."""
    part.seed(int(random.integers(2**31)))
    if isinstance(part, Text):
        return np.array([part.sample() for _ in range(lanes)], object)
    if isinstance(part, spaces.Entities):
        return _drawn_entities(part, lanes, random, typical)
    if not (isinstance(part, Box) and part.dtype.kind == "f"):
        return np.array([part.sample() for _ in range(lanes)], part.dtype)
    fitting = [each for each in typical if each[0].shape == part.shape] or [(0, 1)]
    mean, deviation = fitting[random.integers(len(fitting))]
    values = random.normal(mean, deviation, (lanes, *part.shape))
    return np.asarray(values.clip(part.low, part.high), part.dtype)


def _drawn_entities(
    part: spaces.Entities, lanes: int, random: np.random.Generator, typical: list[Any]
) -> np.ndarray:
    # Entities that are all alike would tie, and rounding would choose among them.
    varied = [each for each in typical if each[1].any()]

    def rows(count: int, width: int) -> np.ndarray:
        return _drawn(Box(-np.inf, np.inf, (width,)), count, random, varied)

    tables = spaces.zeros(part, lanes)
    for table, count in zip(tables, random.integers(1, part.limit + 1, lanes), strict=True):
        table[:count, 0], table[:count, 1 : 1 + part.features] = 1, rows(count, part.features)
        if part.is_graph:
            edges = table[part.limit : part.limit + count]
            edges[:, 0], edges[:, 1:LINK_COLUMNS] = 1, random.integers(count, size=(count, 2))
            edges[:, LINK_COLUMNS:][:, : part.edge_features] = rows(count, part.edge_features)
    return np.asarray(tables)
