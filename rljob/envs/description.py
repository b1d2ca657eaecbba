"""What one copy of an environment shows of all of them, in values that can be sent as JSON."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from rljob.envs.agents import agents_of, agents_to_json, state_of
from rljob.envs.attributes import rounded_in
from rljob.envs.make import is_multi_agent, is_turn_based
from rljob.envs.vectors.autoreset import resets_at_once
from rljob.envs.vectors.factories import OneOfVector
from rljob.spec.sections.agents import Environment


class Description(NamedTuple):
    agents: str
    state_space: str
    same_step_autoreset: bool
    integer_attributes: Sequence[str]
    """Those of the `rounded` ones that hold an integer."""
    is_vector: bool
    is_parallel_game: bool


def describe(
    environment: Environment, env: Any, wants_state: bool = False, rounded: Iterable[str] = ()
) -> Description:
    vector = env.vector if isinstance(env, OneOfVector) else None
    return Description(
        agents_to_json(agents_of(env, environment.max_entities)),
        state_of(env) if wants_state else "",
        vector is not None and resets_at_once(vector),
        rounded_in(env, rounded),
        vector is not None,
        is_multi_agent(env) and not is_turn_based(env),
    )
