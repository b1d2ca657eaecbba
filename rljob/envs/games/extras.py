"""What a policy's observation may hold beside an agent's own: its id, and the game's state.

A policy's observation space says which of them it has.
"""

from collections.abc import Callable, Sequence
from typing import Any

import optree
from gymnasium import Space
from gymnasium.spaces import Dict, Discrete

from rljob import spaces
from rljob.spaces import Tree

# They sort after the keys of the environment's own, and the state is the last of all.
_OWN, AGENT, STATE = "~observation", "~agent", "~state"


def extended(own: Space, agents: int | None, state: Space | None) -> Space:
    given = {AGENT: Discrete(agents) if agents else None, STATE: state}
    more: dict[str, Space] = {key: space for key, space in given.items() if space is not None}
    parts = dict(own.spaces) if isinstance(own, Dict) else {_OWN: own}
    return spaces.canonical(Dict(parts | more)) if more else own


def has(space: Space, key: str) -> bool:
    return isinstance(space, Dict) and key in space.spaces


def without(space: Any, *keys: str) -> Space:
    return Dict({key: part for key, part in space.spaces.items() if key not in keys})


def parts_at(space: Any, keys: Sequence[str] | None) -> dict[str, Space]:
    return {key: space[key] for key in keys or () if has(space, key)}


def own_space(space: Any) -> Space:
    """The environment's."""
    if not (has(space, AGENT) or has(space, STATE)):
        return space  # type: ignore[no-any-return]
    return space[_OWN] if has(space, _OWN) else without(space, AGENT, STATE)


class Extender:
    """Makes an agent's observation into the policy's."""

    def __init__(self, space: Any, agents: Sequence[str]) -> None:
        self.tells_id, self.wants_state = has(space, AGENT), has(space, STATE)
        self._wraps, self._places = has(space, _OWN), {a: i for i, a in enumerate(agents)}
        self._no_state = filler(space[STATE]) if self.wants_state else None

    def __call__(self, observation: Any, agent: Any, state: Any = None) -> Any:
        """Only a critic reads the state, so a policy that is not trained may go without."""
        if not (self.tells_id or self.wants_state):
            return observation
        parts = {_OWN: observation} if self._wraps else dict(observation)
        if self.tells_id:
            parts[AGENT] = self._places[str(agent)]
        if self.wants_state:
            parts[STATE] = self._no_state if state is None else state
        return parts


def extended_batch(space: Any, batch: Tree, places: Any, zeros: Callable[[Any], Any]) -> Tree:
    """As `Extender`, for a batch whose agents have these `places`, and whose state is `zeros`."""
    if not (has(space, AGENT) or has(space, STATE)):
        return batch
    parts = {_OWN: batch} if has(space, _OWN) else batch
    state = optree.tree_map(zeros, spaces.as_tree(space[STATE])) if has(space, STATE) else None
    parts = parts | {AGENT: places, STATE: state}
    return {key: parts[key] for key in space}


def filler(space: Space) -> Any:
    return spaces.unstack(space, spaces.zeros(space, 1))[0]
