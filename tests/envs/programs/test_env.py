import json
import signal
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from hypothesis import given, settings, strategies as st

from rljob import InputError, TrainingError, spaces
from rljob.envs.attributes import Attribute
from rljob.envs.make import make_one
from rljob.envs.programs import description, process, values
from rljob.errors import SimulatorError
from rljob.spec.sections.agents import Environment

SCRIPT = str(Path(__file__).with_name("scripted.py"))
PAIR, CHOICE = {"type": "Box", "shape": [2]}, {"type": "Discrete", "n": 2}
BEGINS = {"observation": [0, 0]}
PICTURE = {"type": "Box", "shape": [2, 2], "low": 0, "high": 255, "dtype": "uint8"}


def declaring(observation=PAIR, action=CHOICE, **more):
    return {"observationSpace": observation, "actionSpace": action, **more}


def scripted(*replies, arguments=(), index=0, **kwargs):
    lines = [each if isinstance(each, str) else json.dumps(each) + "\n" for each in replies]
    command = [sys.executable, "-S", SCRIPT, *arguments]
    return make_one(Environment(command=command, kwargs={"replies": lines, **kwargs}), index)


def test_each_request_is_one_line_and_no_shell_reads_the_arguments(tmp_path):
    action = {"type": "Dict", "spaces": {"push": PAIR, "gear": CHOICE}}
    step = {"observation": [1, 2], "reward": 3, "truncated": 1, "info": {"fuel": 4}}
    env = scripted(
        *(declaring(action=action, attributes={"level": 1, "wind": 0.5}), BEGINS, step, BEGINS),
        arguments=["--slot={index}", "$HOME; {other}"],
        index=7,
        notes=str(tmp_path / "notes"),
    )
    env.reset(seed=5)
    Attribute([env], "level", rounds=True).set(2.4)
    seen, *rest = env.step({"push": np.float32([0.5, -1]), "gear": np.int64(1)})
    assert (seen.tolist(), seen.dtype, rest) == ([1, 2], np.float32, [3, False, True, {"fuel": 4}])
    env.reset()
    env.close()
    notes = json.loads((tmp_path / "notes").read_text())
    assert notes["arguments"] == ["--slot=7", "$HOME; {other}"]
    assert notes["requests"][1:] == [
        {"type": "reset", "seed": 5},
        {"type": "step", "action": {"push": [0.5, -1], "gear": 1}, "set": {"level": 2}},
        {"type": "reset"},
    ]


def test_bytes_fill_the_binary_parts_in_the_order_of_the_space():
    parts = {"z": PICTURE, "n": CHOICE, "a": PAIR}
    data = (bytes([1, 10, 13, 255]) + np.float32([0.5, -2]).tobytes()).decode("latin-1")
    line = json.dumps({"observation": {"a": "binary", "n": 1, "z": "binary"}, "bytes": 12})
    env = scripted(declaring({"type": "Dict", "spaces": parts}), *[f"{line}\r\n{data}"] * 2)
    for _ in range(2):
        seen, _ = env.reset()
        assert (seen["z"].tolist(), seen["a"].tolist()) == ([[1, 10], [13, 255]], [0.5, -2])
    env.close()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("loading the map\n", "write anything but replies to standard error"),
        ('{"observation":[nan,0],"reward":1}\n', "not valid JSON .* column 18"),
        ("[1]\n", "not a JSON object"),
        ({"observation": [1, 2, 3], "reward": 1}, r"observation has the shape \(3,\)"),
        ({"observation": [1, None], "reward": 1}, r"observation\[1\] is nan"),
        ({"observation": "binary", "reward": 1}, "observation is 'binary'"),
        ({"reward": 1}, "observation is missing"),
        (BEGINS, "reward is missing"),
        (BEGINS | {"reward": "1"}, 'reward must be a finite number, not "1"'),
        (BEGINS | {"reward": float("inf")}, "reward must be a finite number"),
        (BEGINS | {"reward": 1, "terminated": "false"}, "terminated must be true or false"),
        (BEGINS | {"reward": 1, "done": True}, "'done' is not one of its fields"),
        (BEGINS | {"reward": 1, "terminate": True}, "did you mean terminated"),
        (BEGINS | {"reward": 1, "info": []}, "info must be an object"),
        (BEGINS | {"reward": 1, "bytes": 10**12}, "bytes must be a whole number up to 8"),
        ('{"observation":"binary","reward":1,"bytes":2}\nab', "observation takes 8 bytes"),
        ('{"observation":[1,2],"reward":1,"bytes":2}\nab', "the binary parts take 0"),
    ],
)
def test_a_wrong_reply_is_refused_with_its_line_its_field_and_the_error_output(reply, cause):
    env = scripted(declaring(), BEGINS, reply)
    env.reset()
    with pytest.raises(TrainingError, match=cause) as refusal:
        env.step(0)
    first, line, *rest = str(refusal.value).splitlines()
    assert "line 3 of its output, in reply to step" in first
    assert line.endswith((reply if isinstance(reply, str) else json.dumps(reply)).split("\n")[0])
    assert rest[-1] == "so far so good"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"observationSpace": PAIR}, "actionSpace: Field required"),
        (declaring({"type": "box", "shape": [2]}), "observationSpace: .*'Box'"),
        (declaring(PAIR | {"low": [0, 0, 0]}), "low must be one number, or a flat list of 2"),
        (declaring(PAIR | {"dtype": "uint8"}), "low must be given"),
        (declaring(PAIR | {"low": 1, "high": 0}), "observationSpace: "),
        (declaring(PAIR | {"shape": [10**6, 10**6]}), "at most"),
        (declaring(action=CHOICE | {"n": 0}), "actionSpace.Discrete.n"),
    ],
)
def test_wrong_spaces_are_refused_with_their_field(reply, cause):
    with pytest.raises(TrainingError, match=f"line 1 of its output, in reply to start: .*{cause}"):
        scripted(reply)


@pytest.mark.parametrize(
    ("kwargs", "how"),
    [({}, "exited with status 3"), ({"signal": signal.SIGKILL.value}, "ended by signal 9")],
)
def test_a_program_that_ends_is_reported_with_its_error_output(kwargs, how, capsys):
    env = scripted(declaring(), **kwargs)
    with pytest.raises(SimulatorError, match=f"(?s){how}.*so far so good"):
        env.reset()
    assert capsys.readouterr().err == "so far so good\n"


def test_a_program_that_outstays_its_input_is_killed(monkeypatch):
    monkeypatch.setattr(process, "_EXIT_SECONDS", 0.1)
    before = set(psutil.Process().children())
    env = scripted(declaring(), linger=600)
    [program] = set(psutil.Process().children()) - before
    env.close()
    assert not program.is_running()


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("./absent", "there is no program ./absent"),
        ("./sim --fast", "each argument as an entry"),
        ("sim", "write ./sim"),
        ("./sim", "chmod"),
    ],
)
def test_a_command_that_cannot_start_is_refused(command, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sim").touch()
    with pytest.raises(InputError, match=advice):
        make_one(Environment(command=[command]))


LEAVES = [Box(-3, 3, (2, 1)), Box(0, 9, (), np.int16), Discrete(3, start=-1), MultiBinary(2)]
SPACES = st.recursive(
    st.sampled_from([*LEAVES, MultiDiscrete([2, 5])]),
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(Tuple)
        | st.dictionaries(st.sampled_from("abc"), parts, min_size=1).map(Dict)
    ),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(SPACES)
def test_any_space_and_its_values_come_back_as_they_were_written(space):
    declared = json.loads(json.dumps(spaces.to_json(space)))
    assert description.read(declaring(declared))[0] == space
    space.seed(0)
    read = values.reader(space, "value")(json.loads(values.written(value := space.sample())))
    np.testing.assert_equal(read, value)
