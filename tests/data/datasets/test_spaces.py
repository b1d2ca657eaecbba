import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete

from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError
from tests.data.datasets.support import load_rows, read_text

NAMES = """sky,level,action,reward,terminated,sky_after,level_after
sun,1,right,1,f,rain,2
rain,2,left,1,f,sun,3
sun,3,wait,1,f,fog,4
"""
VECTOR = {"observation": ["level", "sky"], "next_observation": ["level_after", "sky_after"]}
PARTS = {"observation.sky": "sky", "observation.level": "level"}
PARTS |= {f"next_{field}": f"{column}_after" for field, column in PARTS.items()}


def test_names_are_numbered_by_the_alphabet(tmp_path):
    rows, spaces = read_text(tmp_path, NAMES, None, columns=PARTS)
    assert (rows.action[:3], spaces.action) == ([1, 0, 2], Discrete(3))
    assert (rows.observation["sky"], spaces.observation["sky"]) == ([2, 1, 2, 0], Discrete(3))


def test_a_name_among_numbers_is_one_hot(tmp_path):
    rows, _ = read_text(tmp_path, NAMES, None, columns=VECTOR)
    assert rows.observation == [[1, 0, 0, 1], [2, 0, 1, 0], [3, 0, 0, 1], [4, 1, 0, 0]]


def test_an_environment_needs_the_names_in_its_own_order(tmp_path):
    agent = AgentSpaces(Box(0, 9, (2,)), Discrete(3, start=5))
    listed = {"sky": ["sun", "rain", "fog"]}
    with pytest.raises(InputError, match=r"dataset.categories.action, in the order of Discrete"):
        read_text(tmp_path, NAMES, agent, columns=VECTOR, categories=listed)
    listed["action"] = ["wait", "left", "right"]
    rows, _ = read_text(tmp_path, NAMES, agent, columns=VECTOR, categories=listed)
    assert (rows.action[:3], rows.observation) == ([7, 6, 5], [[1, 0], [2, 1], [3, 0], [4, 2]])


@pytest.mark.parametrize(
    ("old", "new", "listed", "message"),
    [
        ("wait", "Left.", None, "row 4: action is 'Left.', and elsewhere 'left'"),
        ("wait", "NaN", None, "row 4: action is 'NaN', which may stand for no value"),
        ("sun,1", "sun,low", None, "row 2: level is 'low', which is not a number"),
        ("left", "lefy", {"action": ["left", "right"]}, "row 3: .* lacks; did you mean left"),
        ("", "", {"acton": ["left"]}, "acton is no column .* did you mean action"),
        ("", "", {"action": [True, False]}, "with yes and no in quotes"),
    ],
)
def test_a_doubtful_name_is_refused(tmp_path, old, new, listed, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, NAMES.replace(old, new), None, columns=PARTS, categories=listed)


def masked(actions, mask):
    seen = {f"observation.action_mask_{place}": flag for place, flag in enumerate(mask)}
    chosen = [{f"action_{place}": each for place, each in enumerate(a)} for a in actions]
    return [seen | each | {"reward": 1, "terminated": 1} for each in chosen]


@pytest.mark.parametrize(
    ("actions", "space"),
    [
        ([[1], [2]], Discrete(5)),
        ([[2], [5]], Discrete(5, start=1)),
        ([[1, 1], [2, 1]], MultiDiscrete([3, 2])),
    ],
)
def test_a_mask_tells_the_number_of_actions(tmp_path, actions, space):
    assert load_rows(tmp_path, masked(actions, [1] * 5)).spaces.action == space


def test_a_mask_that_several_choices_could_share_in_many_ways_is_refused(tmp_path):
    with pytest.raises(InputError, match="action_mask has 5 places"):
        load_rows(tmp_path, masked([[0, 0], [1, 1]], [1] * 5))


def test_a_choice_that_the_mask_leaves_nothing_of_is_free_and_the_others_are_not(tmp_path):
    agent = AgentSpaces(Dict(action_mask=MultiBinary(5)), MultiDiscrete([3, 2]))
    mask = np.int8([0, 1, 1, 0, 0])
    assert load_rows(tmp_path, masked([[1, 0], [2, 1]], mask), agent).steps == 2
    with pytest.raises(InputError, match="row 3: action is 0, which action_mask forbids"):
        load_rows(tmp_path, masked([[1, 0], [0, 1]], mask), agent)
