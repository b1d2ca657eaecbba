import functools
import json

import numpy as np
import pytest
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, Graph, MultiBinary, OneOf, Sequence, Text, Tuple
from hypothesis import given

from rljob import InputError, spaces
from tests.strategies import assert_same, observation_spaces, seeded


@seeded
@given(observation_spaces())
def test_a_space_survives_strict_json_exactly(space):
    text = json.dumps(spaces.to_json(space), allow_nan=False)
    again = spaces.from_json(json.loads(text))
    assert json.dumps(spaces.to_json(again)) == text
    for before, after in zip(spaces.parts(space), spaces.parts(again), strict=True):
        assert (type(before), before.shape, before.dtype) == (type(after), after.shape, after.dtype)
        for field in ("low", "high", "start", "nvec", "min_length", "max_length", "characters"):
            assert_same(getattr(before, field, 0), getattr(after, field, 0))


@pytest.mark.parametrize(
    "space",
    [
        MultiBinary(3),
        Box(-np.inf, np.inf, (2,), np.int64),
        Box(0, 2**64 - 1, (2,), np.uint64),
        Box(np.finfo(float).min, np.finfo(float).max, (2,), float),
    ],
)
def test_a_space_at_the_limits_of_its_type_equals_its_copy(space):
    assert spaces.canonical(space) == space


def test_an_image_takes_a_few_bytes():
    assert len(json.dumps(spaces.to_json(Box(0, 255, (210, 160, 3), np.uint8)))) < 100


def test_a_custom_space_of_strings_is_text():
    assert spaces.canonical(Space(dtype=str)) == Text(1024, min_length=0)


class Bare(Space):
    def __init__(self):
        pass


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (Sequence(Sequence(Discrete(2))), "only numbers and choices, unlike Sequence"),
        (Dict(a=Graph(Discrete(2**20), None)), "too many numbers"),
        (OneOf([Discrete(2), Discrete(3)]), r"OneOf\(.* is not supported"),
        (Bare(), "Bare.* is not supported"),
        (None, "None is not supported"),
        (Dict(), "is empty"),
        (Dict({1: Discrete(2)}), "must be strings"),
        (Box(0, 1, (0,)), "must have 1 to"),
        (Discrete(2**40), "at most 67108864 choices"),
        (functools.reduce(lambda s, _: Tuple([s]), range(17), Discrete(2)), "at most 16 deep"),
    ],
)
def test_an_unsupported_space_is_refused(space, message):
    with pytest.raises(InputError, match=message):
        spaces.to_json(space)


@pytest.mark.parametrize(
    "data",
    [
        None,
        {},
        {"type": "Graph"},
        {"type": "Discrete", "n": 0, "start": 0, "dtype": "int64"},
        {"type": "Box", "shape": [10**6] * 3, "low": [0], "high": [1], "dtype": "uint8"},
        {"type": "Box", "shape": [1], "low": [2], "high": [1], "dtype": "float32"},
        {"type": "Box", "shape": [1], "low": [0], "high": [1], "dtype": "object"},
        {"type": "Tuple", "spaces": []},
    ],
)
def test_json_that_describes_no_space_raises_value_error(data):
    with pytest.raises(ValueError):  # noqa: PT011 (most of the messages are Gymnasium's)
        spaces.from_json(data)
