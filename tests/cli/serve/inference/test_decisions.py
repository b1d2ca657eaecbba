import asyncio
import json

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete

import rljob
from rljob.data.datasets import loading
from rljob.envs.agents import SOLE_AGENT, AgentSpaces
from rljob.errors import InputError, StorageError
from rljob.policies import planning
from rljob.spec.sections.dataset import Dataset
from rljob.storage.folders import Folder
from rljob_cli.serve.inference import decisions
from rljob_cli.serve.inference.batcher import Batcher
from rljob_cli.serve.inference.model import Model
from rljob_cli.serve.inference.sequences import Sequences
from rljob_cli.serve.limits.budget import Budget
from rljob_cli.serve.metrics import Metrics
from rljob_cli.serve.protocol import Request
from tests.support import job

AGENT = AgentSpaces(Dict(price=Box(-9, 9, (2,)), day=Discrete(7)), Discrete(3))


def policies(**spec):
    torch.manual_seed(0)
    made = planning.plan(job(**spec), {SOLE_AGENT: AGENT})[1]
    for parameter in made["default"].network.parameters():
        parameter.data.normal_(std=0.3)
    return made


def answered(folder, made, parameters, rows=1):
    """Returns the requests with their answers, and the lines of the log."""

    async def serve():
        log = decisions.DecisionLog(Folder(folder), metrics := Metrics())
        batcher, pairs = (
            Batcher(Model(made["default"]), Sequences(9, 9), metrics, Budget(2**20), log),
            [],
        )
        for day, own in enumerate(parameters):
            inputs = {
                "observation.day": np.full(rows, day),
                "observation.price": np.ones((rows, 2)),
            }
            inputs |= {"reward": np.ones(rows)} if batcher.model.has_memory else {}
            request = Request(inputs, (), own, id="mine" * (day == 0))
            pairs.append((request, await batcher.infer(request)))
        log.close()
        return pairs

    pairs, files = asyncio.run(serve()), Folder(folder)
    return pairs, [json.loads(line) for name in files.names() for line in files.lines(name)]


def with_rewards(lines, path):
    path.write_text("".join(f"{json.dumps(line | {'reward': 1})}\n" for line in lines))
    return loading.load_to_estimate(Dataset(uri=str(path)), AGENT, quiet=True)


@pytest.mark.parametrize("spec", [{}, {"algorithm": {"dqn": {"epsilon": 0.5}}}])
def test_each_decision_is_logged_with_its_probability_and_reads_as_a_bandits_step(tmp_path, spec):
    made = policies(**spec)
    pairs, lines = answered(tmp_path / "log", made, [{"explore": True}] * 3 + [{}], rows=4)
    assert [(line["id"], line["row"], line["action"]) for line in lines] == [
        (request.id, row, action)
        for request, outputs in pairs
        for row, action in enumerate(outputs.pop("action"))
    ]
    assert (pairs[0][0].id, len({line["id"] for line in lines}), pairs[0][1]) == ("mine", 4, {})
    for line in lines[:12]:
        seen = {"day": line["observation.day"], "price": line["observation.price"]}
        chance = rljob.Policy(made).probabilities(seen)[line["action"]]
        assert line["propensity"] == pytest.approx(chance, rel=1e-4)
    assert {(line["propensity"], line["explore"]) for line in lines[12:]} == {(1, False)}
    file = with_rewards(lines, tmp_path / "joined.jsonl")
    assert (file.episodes, file.terminations) == (16, 16)
    assert file.marks().propensity.tolist() == [line["propensity"] for line in lines]


@pytest.mark.parametrize("spec", [{}, {"model": {"core": {"type": "lstm", "size": 4}}}])
def test_sequences_become_episodes_even_if_their_id_is_used_again(tmp_path, spec, monkeypatch):
    own = {"sequence_id": 7, "explore": True}
    steps = [own | {"sequence_start": True}, own, own | {"sequence_end": True}]
    _, lines = answered(f"memory://{tmp_path}", policies(**spec), steps * 2, rows=2)
    lines += answered(tmp_path / "restarted", policies(**spec), steps, rows=2)[1]
    file = with_rewards(lines, tmp_path / "joined.jsonl")
    assert (file.steps, file.episodes, file.terminations) == (18, 6, 6)


def test_decisions_wait_while_the_storage_fails(tmp_path, monkeypatch, caplog):
    failures, append = [StorageError("no room")], decisions.DecisionLog._append

    def flaky(log):
        if failures:
            raise failures.pop()
        append(log)

    monkeypatch.setattr(decisions.DecisionLog, "_append", flaky)
    _, lines = answered(tmp_path, policies(), [{}] * 3)
    assert (len(lines), "no room" in caplog.text) == (3, True)


def test_a_folder_that_cannot_be_written_is_refused_at_the_start(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="--log: cannot write"):
        decisions.DecisionLog(Folder(tmp_path / "file/log"), Metrics())
