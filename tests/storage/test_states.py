import gc

import numpy as np
import optree
import pytest
import torch
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as hnp

from rljob import InputError
from rljob.storage import states

ARRAYS = hnp.arrays(
    st.sampled_from(["?", "u1", "i8", "f4", "f8"]), hnp.array_shapes(min_dims=0, min_side=0)
)
KEYS = st.text() | st.integers() | st.sampled_from(["dict", "tuple", "tensor", "array"])
NESTED = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | ARRAYS
    | ARRAYS.map(torch.from_numpy),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(NESTED)
def test_a_state_comes_back_with_its_nesting_types_and_values(state):
    leaves, structure = optree.tree_flatten(states.decode(states.encode(state)))
    assert structure == optree.tree_structure(state)
    for leaf, wanted in zip(leaves, optree.tree_leaves(state), strict=True):
        assert (type(leaf), getattr(leaf, "dtype", 0)) == (
            type(wanted),
            getattr(wanted, "dtype", 0),
        )
        np.testing.assert_array_equal(leaf, wanted, strict=True)


def test_a_frozen_state_does_not_follow_later_updates():
    weight, counts = torch.zeros(2, 3).T, {"steps": np.zeros(1)}
    encode = states.freeze([weight, weight, counts])
    weight += 1
    counts["steps"] += 1
    first, second, third = states.decode(encode())
    assert first.tolist() == second.tolist() == [[0, 0]] * 3
    assert third["steps"] == 0


def test_what_only_a_pickle_could_hold_is_refused_by_its_place():
    with pytest.raises(InputError, match="state/schedule/rule is a function"):
        states.encode({"schedule": {"rule": lambda: 1}})


@pytest.mark.parametrize("content", [b"", b"junk" * 9, states.encode([torch.ones(9)])[:-3]])
def test_other_bytes_are_refused(content):
    with pytest.raises(ValueError, match="holds no state"):
        states.decode(content)


def test_the_copies_are_freed_without_a_search_for_cycles():
    def copies():
        return sum(
            type(each) is torch.Tensor and each.shape == (7, 13) for each in gc.get_objects()
        )

    state = {"weights": [np.ones((7, 13)), torch.ones(7, 13)]}
    gc.disable()
    try:
        before, encode = copies(), states.freeze(state)
        assert copies() == before + 2
        encode()
        del encode
        assert copies() == before
    finally:
        gc.enable()
