"""The agents of an environment, and their spaces."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from gymnasium import Space
from gymnasium.spaces import Discrete, Text

from rljob import spaces
from rljob.envs.games.extras import own_space
from rljob.envs.make import is_multi_agent
from rljob.envs.normalizers.observations import replaceable
from rljob.errors import InputError, about
from rljob.spaces.entities import USUAL_LIMIT

SOLE_AGENT = "agent"


class AgentSpaces(NamedTuple):
    observation: Space
    action: Space


class ToNormalize(AgentSpaces):
    """Those of an agent whose policy must normalise observations, in the place of a wrapper."""

    clip: float
    """The bound of what the wrappers gave, which may be infinite."""


def _to_normalize(own: AgentSpaces, clip: float | None = None) -> AgentSpaces:
    if clip is None:
        return own
    if not clip > 0:
        raise ValueError(f"{clip} is no bound")
    marked = ToNormalize(*own)
    marked.clip = clip
    return marked


def agents_of(env: Any, most_entities: int | None = None) -> dict[str, AgentSpaces]:
    supported = partial(_supported, most_entities or USUAL_LIMIT)
    if not is_multi_agent(env):
        declared = [getattr(env, f"{kind}_space", None) for kind in AgentSpaces._fields]
        own = supported("the environment", *declared)
        return {SOLE_AGENT: _to_normalize(own, replaceable(env))}
    if not getattr(env, "possible_agents", None):
        raise InputError("a PettingZoo environment must list its possible_agents")
    return {
        str(agent): supported(str(agent), env.observation_space(agent), env.action_space(agent))
        for agent in env.possible_agents
    }


def state_of(env: Any) -> str:
    """The space of `env.state()` as JSON, for a central critic."""
    if not is_multi_agent(env) or getattr(env, "state_space", None) is None:
        raise InputError("model.centralCritic needs a PettingZoo environment with a state_space")
    with about("the environment's state_space"):
        return json.dumps(spaces.to_json(spaces.canonical(env.state_space)))


def difference(
    trained: Mapping[str, tuple[Space, Space]],
    agents: Mapping[str, tuple[Space, Space]],
    points: bool = False,
) -> str | None:
    """The first, in words. A policy that `points` at an entity may have any number of choices."""
    now = {agent: tuple(pair) for agent, pair in agents.items()}
    then = {agent: (own_space(seen), action) for agent, (seen, action) in trained.items()}
    for agent in now.keys() & then.keys() if points else ():
        (seen, action), (_, choice) = now[agent], then[agent]
        if isinstance(action, Discrete) and action.start == getattr(choice, "start", None):
            now[agent] = seen, choice
    for agent in then | now:
        if (before := then.get(agent, "absent")) != (after := now.get(agent, "absent")):
            return f"those of {agent} were {before} and are {after}"
    return None


def _supported(limit: int, owner: str, *declared: Any) -> AgentSpaces:
    found = {}
    for kind, space in zip(AgentSpaces._fields, declared, strict=True):
        with about(f"{owner}'s {kind}_space"):
            found[kind] = spaces.canonical(space, limit)
    for part in spaces.parts(found["action"]):
        if isinstance(part, Text | spaces.Entities):
            kind = repr(part).partition("(")[0]
            raise InputError(f"{owner}'s action_space: {kind} is supported only in observations")
    return AgentSpaces(**found)


def agents_to_json(agents: dict[str, AgentSpaces]) -> str:
    def listed(own: AgentSpaces) -> list[Any]:
        return [*map(spaces.to_json, own), *([own.clip] if isinstance(own, ToNormalize) else [])]

    return json.dumps({agent: listed(own) for agent, own in agents.items()})


def agents_from_json(text: str) -> dict[str, AgentSpaces]:
    """Raises ValueError if `text` is not what `agents_to_json` gives."""
    try:
        agents = {
            agent: _to_normalize(AgentSpaces(*map(spaces.from_json, own[:2])), *own[2:])
            for agent, own in json.loads(text).items()
        }
    except (TypeError, KeyError, AttributeError, RecursionError) as error:
        raise ValueError(f"not a description of agents: {error!r}") from None
    if not agents:
        raise ValueError("the environment has no agents")
    return agents


def state_from_json(text: str) -> Space:
    """Raises ValueError if `text` is not what `state_of` gives."""
    try:
        return spaces.from_json(json.loads(text))
    except (TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"not a description of a space: {error!r}") from None
