import pytest

from tests.learning.quick import train

RECALL = {"factory": "tests.learning.envs:Recall"}
TARGET = {"meanReturn": 0.95, "window": 300}


def test_ppo_remembers_across_the_starts_of_its_sequences(tmp_path):
    result = train(
        tmp_path,
        RECALL,
        algorithm={
            "ppo": {"unrollLength": 32, "sequenceLength": 12, "learningRate": 3e-3, "epochs": 4}
        },
        model={"hiddenSizes": [16], "core": {"type": "lstm", "size": 32}},
        stop={**TARGET, "envSteps": 200_000},
    )
    assert result.reason == "TargetReached"


def test_a_memory_task_is_solved_with_the_lstm_and_not_without_it(tmp_path):
    lstm = {"core": {"type": "lstm", "size": 32}}
    recurrent = train(tmp_path / "lstm", RECALL, model=lstm, stop={**TARGET, "envSteps": 300_000})
    assert recurrent.reason == "TargetReached"

    plain = train(tmp_path / "none", RECALL, stop={**TARGET, "envSteps": 2 * recurrent.env_steps})
    assert plain.reason == "TargetNotReached"
    assert plain.mean_return == pytest.approx(0.5, abs=0.12)
