"""Who plays against the policy that is trained, and how each is drawn."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Discrete, MultiDiscrete

from rljob import spaces
from rljob._runtime.imports import import_object
from rljob.connectors.pipelines import ACTION_MASK
from rljob.envs.games.base import Row
from rljob.errors import InputError
from rljob.spec.self_play import Opponent

if TYPE_CHECKING:
    from rljob.policies.torch_policy import TorchPolicy

CURRENT = 0
"""The id of the policy itself. Those of its snapshots count up from it, and fixed ones down."""

# Each opponent in play costs a forward pass at every step, so games that begin at about the same
# time draw from a few, which are themselves drawn by the weights.
_AT_A_TIME, _GAMES_EACH = 2, 32


def fixed_id(index: int) -> int:
    return -1 - index


class Move(NamedTuple):
    env: int
    agent: Any
    row: Row


class Player(Protocol):
    def act(self, moves: Sequence[Move]) -> list[Any]: ...


class PolicyPlayer:
    """It explores as in training, or a game with no chance in it would always go the same way."""

    def __init__(self, policies: Mapping[str, "TorchPolicy"]) -> None:
        from rljob.policies.policy import Policy

        self._policy, self._actings = Policy(policies), [each.acting for each in policies.values()]

    def act(self, moves: Sequence[Move]) -> list[Any]:
        envs, agents, rows = zip(*moves, strict=True)
        positions = [acting.positions for acting in self._actings]
        for acting in self._actings:
            acting.positions = None
        seen, rewards = [row.observation for row in rows], [row.reward for row in rows]
        for env, agent, row in moves:
            if row.first:
                self._policy.reset(env, agent)
        actions = self._policy.act_batch(seen, envs, agents, explore=True, rewards=rewards)
        for acting, before in zip(self._actings, positions, strict=True):
            acting.positions = before
        return actions


class FunctionPlayer:
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def act(self, moves: Sequence[Move]) -> list[Any]:
        return [self._function(move.row.observation) for move in moves]


def random_action(space: Space, observation: Any) -> Any:
    """One that the mask allows, from NumPy's global generator, which is seeded for simulators."""
    masked = isinstance(observation, Mapping) and ACTION_MASK in observation
    if masked and isinstance(space, Discrete):
        allowed = np.flatnonzero(observation[ACTION_MASK])
        return int(space.start + allowed[np.random.randint(len(allowed))])
    space.seed(np.random.randint(2**31))
    if not masked:
        return space.sample()
    if not isinstance(space, MultiDiscrete) or space.nvec.ndim > 1:
        raise InputError(f"a random opponent cannot apply a mask to {space}: give it a function")
    mask = np.concatenate(optree.tree_leaves(observation[ACTION_MASK]), axis=None).astype(np.int8)
    return space.sample(tuple(np.split(mask, np.cumsum(spaces.choices(space))[:-1])))


class Opponents:
    def __init__(self, fixed: Sequence[Opponent]) -> None:
        self._fixed = fixed
        self.players: dict[int, Player] = {}
        self._weights: Mapping[int, float] = {CURRENT: 1}
        self._in_play: list[int] = []
        self._draws = itertools.count()
        self._evaluated: itertools.count[int] | None = None

    def begin(self, action_space: Space, current: Player | None = None) -> None:
        """The players of earlier runs are still to be added."""
        self.players = {CURRENT: current} if current else {}
        self._weights, self._in_play = {CURRENT: 1}, []
        for index, each in enumerate(self._fixed):
            if each.function:
                self.players[fixed_id(index)] = FunctionPlayer(import_object(each.function))
            elif not each.run:
                play = FunctionPlayer(lambda observation: random_action(action_space, observation))
                self.players[fixed_id(index)] = play

    def train(self, weights: Mapping[int, float]) -> None:
        """Drops the snapshots that have left the pool. A game keeps its player to the end."""
        self._weights, self._evaluated = dict(sorted(weights.items())), None
        # One that is newer than all in `weights` has come ahead of its credit.
        kept = [k for k in self.players if k <= CURRENT or k in weights or k > max(weights)]
        self.players = {k: self.players[k] for k in kept}
        self._in_play = [each for each in self._in_play if each in weights]

    def evaluate(self) -> int:
        """From now on the fixed ones play in turn, in each seat. Returns their number."""
        self._evaluated = itertools.count()
        return len(self._fixed)

    def draw(self, seats: int, random: np.random.Generator, counts: bool) -> tuple[int, int]:
        """An opponent's id and the policy's seat. In an evaluation, a game may be mere filler."""
        if self._evaluated is not None:
            turn, index = divmod(next(self._evaluated) if counts else 0, len(self._fixed))
            return fixed_id(index), turn % seats
        if next(self._draws) % _GAMES_EACH == 0 or not self._in_play:
            weights = np.array(list(self._weights.values()))
            drawn = int(random.choice(list(self._weights), p=weights / weights.sum()))
            self._in_play = [*self._in_play, drawn][-_AT_A_TIME:]
        choice, seat = divmod(int(random.integers(len(self._in_play) * seats)), seats)
        return self._in_play[choice], seat
