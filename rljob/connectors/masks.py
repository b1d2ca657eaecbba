"""What an action mask means. All that reads one, as an array or as a tensor, asks here."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from gymnasium import Space

from rljob import spaces
from rljob.connectors.arrays import library


def choice_sizes(action_space: Space) -> list[int]:
    """Of each `Discrete` part and each element of a `MultiDiscrete`, in the order of the mask."""
    return [size for part in spaces.parts(action_space) for size in spaces.choices(part)]


def allowed(mask: Any, sizes: Sequence[int]) -> Any:
    """What a boolean mask [..., sum(sizes)] allows, in the same shape.

    An action has a value for each choice, so a choice with no allowed value is free. The other
    choices keep their masks.
    """
    bounds = pairwise(accumulate(sizes, initial=0))
    each = [mask] if len(sizes) == 1 else [mask[..., start:stop] for start, stop in bounds]
    each = [own | ~own.any(-1)[..., None] for own in each]
    return each[0] if len(each) == 1 else library(mask).concatenate(each, -1)
