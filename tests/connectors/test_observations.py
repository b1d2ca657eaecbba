import zlib

import numpy as np
import optree
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple, flatten
from hypothesis import given

from rljob import InputError, spaces
from rljob.connectors import Memory, Outputs
from rljob.connectors.base import model_action_space
from tests.connectors.support import HERE, VECTOR, agent_pipeline, inputs
from tests.strategies import action_spaces, assert_same, observation_spaces, samples, seeded


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({}, [-1, -1, 0.5, 1]),
        ({"limit": 2}, [-2, -1, 0.5, 2]),
        ({"mode": "softAsymmetric"}, [-1.142391, -0.296063, 0.498340, 3.807971]),
    ],
)
def test_rewards_are_clipped_or_squashed(parameters, expected):
    pipeline = agent_pipeline(VECTOR, ("ClipRewards", parameters))
    result = pipeline(inputs(np.zeros((4, 1)), reward=[-5, -1, 0.5, 5]), Memory())
    assert result.reward == pytest.approx(expected, abs=1e-6)


@seeded
@given(observation_spaces())
def test_encoding_keeps_every_value_and_gives_the_space_that_it_declares(space):
    pipeline, batch = (
        agent_pipeline(space, "EncodeObservations"),
        spaces.stack(space, samples(space, 4)),
    )
    encoded, after = (
        pipeline(inputs(batch, lanes=4), Memory()).observation,
        pipeline.observation_space,
    )
    assert_same(encoded, spaces.conform(after, encoded, 4, "observation"))
    assert all(value in after for value in spaces.unstack(after, encoded))
    for part, old, new in zip(
        spaces.parts(space), *map(optree.tree_leaves, (batch, encoded)), strict=True
    ):
        if not isinstance(part, Text):
            np.testing.assert_allclose(new + getattr(part, "start", 0), old, rtol=1e-6)


def test_words_are_hashed_by_a_checksum_then_cut_or_padded():
    pipeline = agent_pipeline(Text(99), ("EncodeObservations", {"words": 3}))
    texts = np.array(["go left", "", "go, go and go"], object)
    go, left, comma = (1 + zlib.crc32(word) % 1000 for word in (b"go", b"left", b","))
    expected = [[go, left, 0], [0, 0, 0], [go, comma, go]]
    assert pipeline(inputs(texts), Memory()).observation.tolist() == expected


def test_pixels_stay_bytes():
    image = Box(0, 255, (40, 40, 3), np.uint8)
    pipeline = agent_pipeline(image, "StackFrames", "EncodeObservations")
    stacks = pipeline(inputs(spaces.zeros(image, 2)), Memory()).observation
    assert (stacks.dtype, stacks.shape) == (np.uint8, (2, 4, 40, 40, 3))


@seeded
@given(action_spaces())
def test_flattening_agrees_with_gymnasium(space):
    values, pipeline = samples(space, 3), agent_pipeline(space, "FlattenObservations")
    flat = pipeline(inputs(spaces.stack(space, values), lanes=3), Memory()).observation
    in_sorted_order = spaces.from_tree(spaces.as_tree(space))
    assert flat.shape[1:] == pipeline.observation_space.shape
    np.testing.assert_allclose(flat, [flatten(in_sorted_order, v) for v in values], rtol=1e-6)


def test_each_lanes_stack_starts_anew_with_its_own_episode():
    space = Dict(x=Box(0, 99, ()), choice=Discrete(9))
    pipeline, memory = agent_pipeline(space, ("StackFrames", {"frames": 3})), Memory()
    seen = []
    for time, first in enumerate([[True, True], [False, False], [False, True], [False, False]]):
        observation = {"x": np.array([time, 10.0 + time]), "choice": np.array([time, time])}
        seen.append(pipeline(inputs(observation, lanes=2, first=first), memory).observation)
    assert [each["x"].tolist() for each in seen] == [
        [[0, 0, 0], [10, 10, 10]],
        [[0, 0, 1], [10, 10, 11]],
        [[0, 1, 2], [12, 12, 12]],
        [[1, 2, 3], [12, 12, 13]],
    ]
    assert seen[-1]["choice"].tolist() == [3, 3]


def test_state_and_action_are_remembered_until_an_episode_begins():
    pipeline, memory = agent_pipeline(VECTOR, "RememberState"), Memory()
    assert pipeline(inputs(np.zeros((2, 1)), first=True), memory).state is None
    outputs = Outputs({"a": np.array([1, 1])}, state=np.full((2, 1), 7.0))
    pipeline.remember(outputs, memory)
    result = pipeline(inputs(np.zeros((2, 1)), first=[False, True]), memory)
    assert_same(result.previous_action, {"a": np.array([1, 0])})
    assert result.state.tolist() == [[7], [0]]
    assert outputs.state.tolist() == [[7], [7]]


@seeded
@given(observation_spaces(), action_spaces())
def test_the_previous_action_joins_any_observation_until_an_episode_begins(space, action_space):
    pipeline = agent_pipeline(space, "AddPreviousAction", action_space=action_space)
    batch, memory = spaces.stack(space, samples(space, 2)), Memory()
    zeros = spaces.zeros(model_action_space(action_space), 2)
    seen = pipeline(inputs(batch, lanes=2, first=True), memory).observation
    assert_same(seen["previous_action"], zeros)
    pipeline.remember(Outputs(optree.tree_map(np.ones_like, zeros)), memory)
    seen = pipeline(inputs(batch, lanes=2, first=[False, True]), memory).observation
    assert optree.tree_structure(seen) == optree.tree_structure(
        spaces.as_tree(pipeline.observation_space)
    )
    leaves = optree.tree_leaves(seen.pop("previous_action"))
    assert all(leaf[0].all() and not leaf[1].any() for leaf in leaves)
    assert_same(seen if isinstance(space, Dict) else seen["observation"], batch)


def test_a_functions_result_decides_the_new_space():
    pipeline = agent_pipeline(VECTOR, ("MapObservations", {"function": f"{HERE}:signs"}))
    assert pipeline.observation_space == Tuple([Box(-np.inf, np.inf, ()), VECTOR])
    result = pipeline(inputs(np.array([[3.0]])), Memory()).observation
    assert_same(result, (np.array([1], np.float32), np.array([[3]], np.float32)))


def test_a_function_that_works_in_place_leaves_the_stack_before_it_alone():
    doubling = ("MapObservations", {"function": f"{HERE}:double_in_place"})
    pipeline, memory = agent_pipeline(VECTOR, ("StackFrames", {"frames": 2}), doubling), Memory()
    pipeline(inputs(np.array([[1.0]]), first=True), memory)
    assert pipeline(inputs(np.array([[5.0]])), memory).observation.tolist() == [[[2], [10]]]


def test_a_function_must_give_the_space_that_it_declares():
    parameters = {"function": f"{HERE}:first_column", "space": f"{HERE}:same"}
    with pytest.raises(InputError, match=r"first_column: its result has the shape \(\), but"):
        agent_pipeline(VECTOR, ("MapObservations", parameters))(inputs(np.ones((2, 1))), Memory())


@pytest.mark.parametrize(
    ("space", "spec", "message"),
    [
        (Dict(a=Text(5)), "FlattenObservations", "cannot flatten Text"),
        (MultiDiscrete([2, 2]), "StackFrames", "needs a Box"),
        (Dict(previous_action=VECTOR), "AddPreviousAction", "has previous_action already"),
        (MultiBinary(2), "NormalizeObservations", "needs a Box that is not an image"),
        (Box(0, 255, (84, 84), np.uint8), "NormalizeObservations", "not an image"),
        (Text(5), ("MapObservations", {"function": f"{HERE}:same"}), "`space` must say"),
        (VECTOR, ("MapObservations", {"function": "builtins:len"}), "a row per lane"),
        (
            VECTOR,
            ("MapObservations", {"function": f"{HERE}:same", "space": "builtins:str"}),
            "not supported",
        ),
    ],
)
def test_a_connector_that_does_not_fit_the_space_says_so(space, spec, message):
    with pytest.raises(InputError, match=message):
        agent_pipeline(space, spec)
