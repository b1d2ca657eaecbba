"""Hypothesis strategies for random nested spaces."""

import numpy as np
import optree
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from hypothesis import HealthCheck, settings, strategies as st

seeded = settings(
    max_examples=40, derandomize=True, deadline=None, suppress_health_check=HealthCheck
)
"""The same examples on every run, however busy the machine is."""

_SHAPES = [(1,), (3,), (2, 3), (2, 1, 2)]
_INDEX_TYPES = [np.int64, np.int32, np.int8, np.uint8]
_WHOLE_TYPES = [*_INDEX_TYPES, np.uint16, np.uint64]


def observation_spaces():
    return _nested(_numeric() | _texts())


def action_spaces():
    return _nested(_numeric())


def samples(space, count, seed=0):
    space.seed(seed)
    return [space.sample() for _ in range(count)]


def assert_same(first, second):
    """Two nested batches have the same structure, types, shapes and values."""
    optree.tree_map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), first, second)


def _nested(simple):
    # Pairs, so that the order of a Dict's keys is not always the sorted one.
    keys = st.sampled_from(["b", "a", "0", "x/y", "é z"])
    return st.recursive(
        simple,
        lambda inner: (
            st.lists(inner, min_size=1, max_size=3).map(Tuple)
            | st.lists(st.tuples(keys, inner), min_size=1, max_size=3).map(Dict)
        ),
        max_leaves=5,
    )


def _numeric():
    binary = st.sampled_from([2, *_SHAPES]).map(MultiBinary)
    return _float_boxes() | _whole_boxes() | _discretes() | _multi_discretes() | binary


def _texts():
    charsets = st.sampled_from(["ab ", "go left, é!"])
    return st.builds(Text, st.integers(1, 12), min_length=st.integers(0, 1), charset=charsets)


def _random(draw):
    return np.random.default_rng(draw(st.integers(0, 1000)))


@st.composite
def _float_boxes(draw):
    """Each element has both bounds, one or none, and some have no width."""
    shape, random = draw(st.sampled_from([(), *_SHAPES])), _random(draw)
    dtype = draw(st.sampled_from([np.float32, np.float64, np.float16]))
    low = random.uniform(-20, 20, shape)
    high = low + random.choice([0, 0.3, 6, 100], shape)
    low = np.where(random.random(shape) < 0.2, -np.inf, low)
    high = np.where(random.random(shape) < 0.2, np.inf, high)
    return Box(low.astype(dtype), high.astype(dtype), shape, dtype)


@st.composite
def _whole_boxes(draw):
    shape, random = draw(st.sampled_from([(), *_SHAPES])), _random(draw)
    dtype = draw(st.sampled_from([*_WHOLE_TYPES, np.bool_]))
    if dtype is np.bool_:
        return Box(0, 1, shape, dtype)
    low = random.integers(max(-20, np.iinfo(dtype).min), 20, shape)
    high = low + random.choice([0, 1, 6, 100], shape)
    return Box(np.array(low, dtype), np.array(high, dtype), shape, dtype)


@st.composite
def _discretes(draw):
    dtype = draw(st.sampled_from(_INDEX_TYPES))
    start = draw(st.integers(max(-5, np.iinfo(dtype).min), 5))
    return Discrete(draw(st.integers(1, 6)), start=start, dtype=dtype)


@st.composite
def _multi_discretes(draw):
    shape, random = draw(st.sampled_from(_SHAPES)), _random(draw)
    dtype = draw(st.sampled_from(_INDEX_TYPES))
    start = random.integers(max(-5, np.iinfo(dtype).min), 6, shape)
    return MultiDiscrete(random.integers(1, 5, shape), dtype, start=start)
