import numpy as np
import optree
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple
from hypothesis import given

from rljob import InputError, spaces
from rljob.connectors.base import model_action_space
from tests.connectors.support import HERE, action_pipeline, completed
from tests.strategies import action_spaces, assert_same, samples, seeded

SIX = Box(0, 6, (1,))


@seeded
@given(action_spaces())
def test_whatever_the_model_gives_becomes_an_action_in_the_space(space):
    model = model_action_space(space)
    chosen = optree.tree_map(
        lambda leaf: leaf * 3 if leaf.dtype.kind == "f" else leaf,
        spaces.stack(model, samples(model, 16)),
    )
    actions = completed(actions=space)[1](chosen)
    assert_same(actions, spaces.conform(space, actions, 16, "action"))
    assert all(action in space for action in spaces.unstack(space, actions))


@seeded
@given(action_spaces())
def test_any_action_can_be_put_in_the_models_units_and_back(space):
    pipeline, model = completed(actions=space)[1], model_action_space(space)
    executed = spaces.stack(space, samples(space, 8))
    recorded = spaces.conform(model, pipeline.invert(executed), 8, "action")
    spaces.Checker(model, "action")(recorded)
    optree.tree_map(
        lambda a, b: np.testing.assert_allclose(a.astype(float), b.astype(float), atol=1e-4),
        pipeline(recorded),
        executed,
    )


def test_normalizing_stretches_one_half_to_four_and_a_half():
    pipeline = action_pipeline(SIX, "NormalizeActions")
    assert pipeline(np.array([[0.5], [-1], [1]])).tolist() == [[4.5], [0], [6]]
    assert pipeline.invert(np.array([[4.5]])).tolist() == [[0.5]]


@pytest.mark.parametrize(
    "box",
    [
        Box(-np.inf, np.inf, (1,)),
        Box(0, np.inf, (1,)),
        Box(-np.inf, 9, (1,)),
        *(Box(np.finfo(t).min, np.finfo(t).max, (1,), t) for t in (np.float16, np.float32, float)),
        *(Box(-np.inf, np.inf, (1,), t) for t in (np.int32, np.int64)),
        Box(0, 2**32 - 1, (1,), np.uint32),
    ],
)
def test_a_box_without_both_bounds_is_not_stretched(box):
    assert completed(actions=box)[1](np.array([[2.0]], np.float32)).tolist() == [[2]]


def test_clipping_brings_eight_point_eight_to_six():
    assert action_pipeline(SIX, "ClipActions")(np.array([[8.8], [-1]])).tolist() == [[6], [0]]


def test_choices_count_from_their_spaces_start():
    space = Tuple([Discrete(3, start=-1), MultiDiscrete([2, 2], np.int8, start=[5, -5])])
    decoded = action_pipeline(space, "DecodeActions")((np.array([0]), np.array([[1, 1]])))
    assert_same(decoded, (np.array([-1]), np.array([[6, -4]], np.int8)))


@pytest.mark.parametrize(
    ("box", "expected"),
    [(Box(0, 255, (3,), np.uint8), [0, 1, 255]), (Box(0, 1, (3,), bool), [0, 1, 1])],
)
def test_whole_numbers_never_wrap_around_even_without_clipping(box, expected):
    assert action_pipeline(box, "DecodeActions")(np.array([[-1, 0.6, 300]])).tolist() == [expected]


def test_tensors_become_arrays():
    actions = {"a": torch.ones(2, 1, requires_grad=True)}
    assert_same(action_pipeline(Dict(a=SIX), "ToNumpy")(actions), {"a": np.ones((2, 1), "f")})


def test_a_nested_batch_becomes_a_list_of_nested_actions():
    space = Dict(a=Discrete(9), b=Tuple([Discrete(9), SIX]))
    batch = {"a": np.array([1, 2]), "b": (np.array([3, 4]), np.array([[5.0], [6.0]]))}
    expected = [{"a": 1, "b": (3, [5.0])}, {"a": 2, "b": (4, [6.0])}]
    np.testing.assert_equal(action_pipeline(space, "UnbatchActions")(batch), expected)


@pytest.mark.parametrize(
    "names",
    [
        ["ReadOnlyActions"],
        ["UnbatchActions", "ReadOnlyActions"],
        ["ReadOnlyActions", "UnbatchActions"],
    ],
)
def test_a_write_to_a_read_only_action_raises(names):
    actions = completed(actions=SIX, action=names)[1](np.ones((2, 1)))
    with pytest.raises(ValueError, match="read-only"):
        actions[0][0] = 5


def test_neither_a_function_nor_the_environment_can_change_the_recorded_action():
    recorded = np.ones((2, 1), np.float32)
    doubling = ("MapActions", {"function": f"{HERE}:double_in_place", "inverse": f"{HERE}:halve"})
    pipeline = action_pipeline(SIX, doubling)
    assert pipeline(recorded).tolist() == [[2], [2]]
    action_pipeline(SIX, "DecodeActions")(recorded)[:] = 5
    assert recorded.tolist() == [[1], [1]]
    assert pipeline.invert(np.array([[3.0]])).tolist() == [[1.5]]


def test_an_executed_action_cannot_pass_a_function_that_has_no_inverse():
    pipeline = action_pipeline(SIX, ("MapActions", {"function": f"{HERE}:halve"}))
    with pytest.raises(InputError, match="MapActions needs `inverse`"):
        pipeline.invert(np.ones((1, 1)))


@pytest.mark.parametrize("name", ["NormalizeActions", "ClipActions"])
def test_a_connector_for_boxes_refuses_a_space_without_one(name):
    with pytest.raises(InputError, match=rf"{name} needs a Box action, unlike Discrete\(2\)"):
        action_pipeline(Discrete(2), name)
