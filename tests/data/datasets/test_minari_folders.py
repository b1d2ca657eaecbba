import json

import fsspec
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Discrete

from rljob.data.datasets import minari_folders
from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError
from tests.data.datasets.support import read

SEEN = Dict(level=Box(-1, 1, (1,)))
VALVE = AgentSpaces(SEEN, Box(-1, 1, (1,)))


def write(folder, agent=VALVE, actions=((0.5,), (-0.25,))):
    episode = {"observations": {"level": np.float32([[0], [0.5], [1]])}, "rewards": [1, 2]}
    episode |= {"actions": np.array(actions, agent.action.dtype)}
    episode |= {"terminations": [False, True], "truncations": [False, False]}
    minari_folders.write(folder, "log-v0", agent, [episode])


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (VALVE._replace(action=Box(-10, 10, (1,))), r"action space Box\(-1.0, .* job Box\(-10.0"),
        (VALVE._replace(observation=Dict(level=Box(-5, 5, (1,)))), "observation space"),
        (VALVE._replace(observation=Dict(depth=Box(-1, 1, (1,)))), "observation space"),
    ],
)
def test_a_dataset_in_other_units_is_refused_with_both_spaces(tmp_path, job, message):
    write(tmp_path)
    with pytest.raises(InputError, match=message):
        read(tmp_path, job)


def test_the_type_of_number_is_no_other_unit(tmp_path):
    write(tmp_path)
    job = VALVE._replace(action=Box(-1, 1, (1,), np.float64))
    assert read(tmp_path, job)[0].action[:2] == [[0.5], [-0.25]]


@pytest.mark.parametrize(
    ("space", "actions", "inferred"),
    [(VALVE.action, [[0.5], [-0.25]], Box(-0.25, 0.5, (1,))), (Discrete(5), [0, 2], Discrete(3))],
)
def test_without_stored_spaces_it_is_read_and_its_environment_is_not_run(
    tmp_path, space, actions, inferred
):
    write(tmp_path, agent := AgentSpaces(SEEN, space), actions)
    whole, path = read(tmp_path, None), tmp_path / "data/metadata.json"
    described = {k: v for k, v in json.loads(path.read_text()).items() if "_space" not in k}
    spec = EnvSpec("Exit-v0", entry_point="sys:exit").to_json()
    path.write_text(json.dumps(described | {"env_spec": spec}))
    assert read(tmp_path, agent) == whole
    rows, spaces = read(tmp_path, None)
    assert (rows, spaces.action) == (whole[0], inferred)


@pytest.mark.parametrize("name", ["main_data.hdf5", "metadata.json"])
def test_a_damaged_file_is_bad_input_in_a_bucket_too(tmp_path, name):
    write(tmp_path)
    path = tmp_path / "data" / name
    path.write_bytes(path.read_bytes()[:100])
    fsspec.filesystem("memory").put(str(tmp_path), f"/{tmp_path.name}", recursive=True)
    with pytest.raises(InputError, match="is damaged"):
        read(f"memory://{tmp_path.name}", None)
