import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from hypothesis import given, settings

from rljob import InputError, spaces
from rljob.connectors import Memory, Outputs
from rljob.connectors.base import model_action_space
from tests.connectors.support import (
    HERE,
    VECTOR,
    action_pipeline,
    agent_pipeline,
    completed,
    inputs,
)
from tests.strategies import action_spaces, assert_same, observation_spaces, samples, seeded


@settings(seeded, max_examples=25)
@given(observation_spaces(), action_spaces())
def test_pipelines_rebuilt_from_names_and_parameters_behave_the_same(part, action_space):
    space, model = Tuple([part, VECTOR]), model_action_space(action_space)
    listed = [
        ("ClipRewards", {"limit": 2}),
        "NormalizeObservations",
        ("StackFrames", {"frames": 2}),
    ]
    agent, action = completed(space, action_space, agent=listed, recurrent=True)
    batches = [spaces.stack(space, samples(space, 3, seed)) for seed in range(3)]
    agent(inputs(batches[0], lanes=3), Memory(), learn=True)
    agent.merge_statistics(agent.take_observed())

    agent_specs, action_specs = json.loads(json.dumps([agent.to_specs(), action.to_specs()]))
    rebuilt = agent_pipeline(spaces.canonical(space), *agent_specs, action_space=action_space)
    rebuilt.load_statistics(agent.statistics())
    chosen = spaces.stack(model, samples(model, 3))

    def play(pipeline):
        memory = Memory()
        for time, batch in enumerate(batches):
            yield pipeline(inputs(batch, lanes=3, reward=5.0, first=np.arange(3) == time), memory)
            pipeline.remember(Outputs(chosen), memory)

    assert_same(list(play(rebuilt)), list(play(agent)))
    assert_same(
        action_pipeline(spaces.canonical(action_space), *action_specs)(chosen), action(chosen)
    )


@pytest.mark.parametrize(
    ("action_space", "mask_space", "mask"),
    [
        (Discrete(5), MultiBinary(5), [1, 0, 0, 1, 1]),
        (MultiDiscrete([2, 3]), Box(0, 1, (5,)), [1, 0, 0, 1, 1]),
        (MultiDiscrete([2, 3]), Tuple([MultiBinary(2), MultiBinary(3)]), ([1, 0], [0, 1, 1])),
        (
            Dict(move=Discrete(3), attack=Discrete(2), aim=VECTOR),
            Dict(move=MultiBinary(3), attack=MultiBinary(2)),
            {"move": [0, 1, 1], "attack": [1, 0]},
        ),
    ],
)
def test_a_flat_or_nested_mask_is_taken_out_of_the_observation(action_space, mask_space, mask):
    space = Dict(x=VECTOR, action_mask=mask_space)
    pipeline = agent_pipeline(space, "FlattenObservations", action_space=action_space)
    result = pipeline(
        inputs(spaces.stack(space, [{"x": [7], "action_mask": mask}]), lanes=1), Memory()
    )
    assert_same(result.action_mask, np.array([[1, 0, 0, 1, 1]], bool))
    assert result.observation.tolist() == [[7]]


@pytest.mark.parametrize("mask_space", [MultiBinary(3), Discrete(2), Tuple([Discrete(2)] * 2)])
def test_a_mask_must_have_one_entry_for_each_choice(mask_space):
    with pytest.raises(InputError, match="but the action space has 2 discrete choices"):
        agent_pipeline(Dict(x=VECTOR, action_mask=mask_space))


@pytest.mark.parametrize(
    ("after", "depth"),
    [
        ("ClipRewards", 4),
        ("EncodeObservations", 4),
        ("NormalizeObservations", 1),
        (("MapObservations", {"function": f"{HERE}:same"}), 1),
    ],
)
def test_frames_are_sent_singly_only_if_no_later_connector_changes_them(after, depth):
    assert agent_pipeline(VECTOR, "StackFrames", after).stacked_frames() == depth


CLIENT = """
import sys
from rljob.connectors import Memory, Outputs
from tests.connectors.support import completed, inputs
from tests.envs.support import SEED, batch

envs = batch(id="Pendulum-v1")
agent, action = completed(
    *envs.groups["p"][1:],
    agent=["ClipRewards", "FlattenObservations", "NormalizeObservations", "StackFrames"],
    action=["ToNumpy", "NormalizeActions", "ClipActions", "UnbatchActions", "ReadOnlyActions"],
    recurrent=True,
)
step, memory = envs.reset(SEED)["p"], Memory()
for _ in range(2):
    seen = agent(inputs(step.observation, first=step.first), memory, learn=True)
    answer = Outputs(seen.observation[:, -1, :1])
    agent.remember(answer, memory)
    step = envs.step({"p": action(answer.action)})["p"]
print(seen.observation.shape, seen.previous_action.shape, "torch" in sys.modules)
"""


def test_a_client_steps_environments_and_runs_both_pipelines_without_torch():
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", CLIENT], cwd=root, text=True)
    assert output.strip() == "(2, 4, 3) (2, 1) False"
