"""Fixed opponents for PettingZoo's tic-tac-toe and Connect Four, which both search ahead."""

import random
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np


class Rules(NamedTuple):
    rows: int
    columns: int
    line: int
    gravity: bool


TIC_TAC_TOE, CONNECT_FOUR = Rules(3, 3, 3, gravity=False), Rules(6, 7, 4, gravity=True)


def perfect(observation: Mapping[str, np.ndarray]) -> int:
    """For tic-tac-toe."""
    return _best_move(TIC_TAC_TOE, observation, depth=9)


def depth_two(observation: Mapping[str, np.ndarray]) -> int:
    """For Connect Four. It takes a win, and avoids any move that lets the other win at once."""
    return _best_move(CONNECT_FOUR, observation, depth=2)


def _best_move(rules: Rules, observation: Mapping[str, np.ndarray], depth: int) -> int:
    planes = observation["observation"].reshape(-1, 2).T
    own, other = (sum(1 << int(cell) for cell in np.flatnonzero(plane)) for plane in planes)
    values = dict(_values(rules, own, other, depth))
    return random.choice([move for move in values if values[move] == max(values.values())])


def _values(rules: Rules, own: int, other: int, depth: int) -> Iterator[tuple[int, int]]:
    """Of each legal move: 1 for a win, -1 for a loss. A side's stones are a bit for each cell."""
    free = [cell for cell in range(rules.rows * rules.columns) if not (own | other) >> cell & 1]
    for move, cell in {(c % rules.columns if rules.gravity else c): c for c in free}.items():
        after = own | 1 << cell
        if any(after & line == line for line in _lines(rules, cell)):
            yield move, 1
        else:
            yield move, -_value(rules, other, after, depth - 1)


@lru_cache(maxsize=10_000)
def _value(rules: Rules, own: int, other: int, depth: int) -> int:
    return max((value for _, value in _values(rules, own, other, depth)), default=0) if depth else 0


@cache
def _lines(rules: Rules, cell: int) -> list[int]:
    """The winning lines through a cell."""
    row, column = divmod(cell, rules.columns)
    lines = []
    for (down, right), back in product([(0, 1), (1, 0), (1, 1), (1, -1)], range(rules.line)):
        places = [(row + down * n, column + right * n) for n in range(-back, rules.line - back)]
        if all(0 <= r < rules.rows and 0 <= c < rules.columns for r, c in places):
            lines.append(sum(1 << (r * rules.columns + c) for r, c in places))
    return lines
