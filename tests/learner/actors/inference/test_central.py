"""Central inference."""

import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import optree
import pytest
import torch

from rljob.algorithms.actor_critic.acting import SampledActing
from rljob.connectors import AgentConnector, Inputs
from rljob.envs.agents import agents_of
from rljob.networks.distributions import ActionDistribution
from rljob.policies import planning
from rljob.spec import dump_job
from rljob_cli.training.single_process import SingleProcess
from rljob_learner.actors.inference import server as central
from rljob_learner.actors.inference.session import InferenceSession
from rljob_learner.training.trainer import Trainer
from rljob_learner.weights.snapshot import Encoder, Snapshot
from rljob_proto.messages import Question
from tests.learner.actors.peers import over_the_wire
from tests.learner.small import SETTINGS, small
from tests.learning import quick
from tests.support import job, train

CENTRAL = {"inference": "central", "replicas": 2}
LSTM = {"core": {"type": "lstm", "size": 32}}
NEVER_UPDATES = {
    "impala": {"unrollLength": 8, "batchSize": 8000},
    "r2d2": {"epsilon": 0, "learningStarts": 8000},
}


class Overruled(gym.Wrapper):
    """Pushes left at every fifth step, whatever it is told."""

    steps = 0

    def step(self, action):
        self.steps += 1
        action = action if self.steps % 5 else 0
        *result, _ = self.env.step(action)
        return *result, {"executed_action": action}


@pytest.mark.parametrize("algorithm", NEVER_UPDATES)
def test_unrolls_and_their_probabilities_are_those_of_local_inference(
    algorithm, tmp_path, monkeypatch
):
    over_the_wire(monkeypatch)
    add = Trainer._add

    def unrolls(inference):
        by_actor = defaultdict(list)

        def noted(trainer, new):
            by_actor[new.stream].append(new.unrolls["default"])
            add(trainer, new)

        monkeypatch.setattr(Trainer, "_add", noted)
        result = train(
            tmp_path / inference,
            {"id": "CartPole-v1", "wrappers": [{"name": f"{__name__}:Overruled"}]},
            algorithm={algorithm: NEVER_UPDATES[algorithm]},
            model=LSTM,
            connectors={"agent": [{"name": "StackFrames", "parameters": {"frames": 3}}]},
            actors={"replicas": 2, "envsPerActor": 3, "inference": inference},
            evaluation={"episodes": 5, "intervalEnvSteps": 100},
            stop={"envSteps": 900},
        )
        return [by_actor[number][:6] for number in sorted(by_actor)], result.mean_return

    # With no chance in the choice, both kinds must take the same path.
    monkeypatch.setattr(ActionDistribution, "sample", lambda own, _: own.mode())
    (local, local_return), (remote, remote_return) = unrolls("local"), unrolls("central")
    assert [len(each) for each in local] == [6, 6]
    assert all(any(getattr(u, f).any() for u in local[0]) for f in ("state", "terminated"))
    assert any(unroll.overridden.any() for each in local for unroll in each)
    optree.tree_map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), local, remote)
    assert local_return == remote_return


@pytest.mark.parametrize("algorithm", SETTINGS)
def test_every_algorithm_updates(algorithm, tmp_path):
    result = train(tmp_path, **small(algorithm, 300, actors=CENTRAL | {"envsPerActor": 2}))
    assert (result.reason, result.updates > 0) == ("BudgetSpent", True), result.message


class OnlyRight(AgentConnector):
    def __call__(self, inputs, memory):
        return inputs._replace(action_mask=np.tile([False, True], (len(inputs.first), 1)))


def test_a_connector_can_supply_the_action_mask(tmp_path):
    connectors = {"agent": [{"name": f"{__name__}:OnlyRight"}]}
    result = train(tmp_path, connectors=connectors, actors=CENTRAL)
    assert result.reason == "BudgetSpent", result.message
    assert result.mean_return < 11


@pytest.mark.parametrize("inference", ["local", "central"])
def test_acting_has_positions_whenever_it_explores_and_only_then(inference, tmp_path, monkeypatch):
    act, seen = SampledActing.act, set()

    def spy(self, inputs, explore):
        seen.add(
            (explore, self.positions is not None and len(self.positions) == len(inputs.first[0]))
        )
        assert explore or self.positions is None
        return act(self, inputs, explore)

    monkeypatch.setattr(SampledActing, "act", spy)
    evaluation = {"episodes": 3, "intervalEnvSteps": 500}
    result = train(tmp_path, actors={"inference": inference}, evaluation=evaluation)
    assert result.reason == "BudgetSpent", result.message
    assert seen == {(True, True), (False, False)}


def test_an_output_that_is_not_finite_is_named_without_a_traceback(tmp_path, monkeypatch):
    monkeypatch.setattr(ActionDistribution, "log_prob", lambda _, action: action * torch.nan)
    result = train(tmp_path, actors=CENTRAL)
    assert "log_prob is not finite" in result.message
    assert "Traceback" not in result.message


def test_it_learns_the_memory_task_with_an_lstm(tmp_path):
    result = quick.train(
        tmp_path,
        {"factory": "tests.learning.envs:Recall"},
        model=LSTM,
        actors=CENTRAL | {"envsPerActor": 32},
        stop={"meanReturn": 0.95, "window": 300, "envSteps": 300_000},
    )
    assert result.reason == "TargetReached"


def test_a_batch_takes_what_waits_up_to_its_limit_and_waits_for_the_rest_only_briefly():
    _, policies = planning.plan(job(), agents_of(gym.make("CartPole-v1")))
    inference = central.InferenceServer(policies, torch.device("cpu"), "float32")
    trainer = SimpleNamespace(updates=0, policies=policies, notes=dict)
    inference.serve(Snapshot(trainer, Encoder(policies), ThreadPoolExecutor(1).submit), 5000, {})
    yes, replies = np.ones(2, bool), []
    inputs = Inputs(np.zeros((2, 4), np.float32), np.zeros(2), yes, yes)
    network = inference.network("default", evaluating=False, opponent=None)
    for _ in range(1025):
        reply = lambda outputs, _: replies.append(outputs.action.shape)  # noqa: E731
        inference.submit(central.Request(network, inputs, torch.zeros(2), reply, time.monotonic()))

    assert inference.run_batch(0)
    assert replies == [(2,)] * 1024
    assert inference.run_batch(0)
    assert (inference.totals.batches, inference.totals.requests) == (2, 1025)
    assert not inference.run_batch(0)


@pytest.fixture
def asking(tmp_path):
    """A session with credit, and a question as its actor would ask it."""
    local = SingleProcess(job(actors={"inference": "central", "envsPerActor": 2}), tmp_path)
    [stream], learner = local._streams, local.learner
    session = stream._session
    learner.actors.before_waiting = lambda: session.granted or stream.turn()
    learner.train(lambda: session.granted > 0)
    yes = np.ones(2, bool)
    inputs = [[np.zeros((2, 4), np.float32)], [np.zeros(2, np.float32)], [yes], [yes], [], [], []]
    return session, Question(1, "default", inputs, lanes=[0, 1])


def test_questions_beyond_those_that_an_actor_can_wait_for_are_refused(asking):
    session, question = asking
    assert [session.read(question) for _ in range(3)] == [None] * 3
    with pytest.raises(ValueError, match="out of turn"):
        session.read(question)


def test_a_question_without_credit_is_refused(asking):
    session, question = asking
    session.received = session.granted
    with pytest.raises(ValueError, match="out of turn"):
        session.read(question)


def test_a_question_that_would_spoil_the_others_batch_is_refused(asking):
    session, good = asking

    def with_field(index, *leaves):
        return good._replace(inputs=[*good.inputs[:index], leaves, *good.inputs[index + 1 :]])

    for cause, question in {
        "is nan": with_field(0, np.full((2, 4), np.nan, np.float32)),
        "observation has another shape": with_field(0, np.zeros((2, 5), np.float32)),
        "has 3 rows": with_field(0, np.zeros((3, 4), np.float32)),
        "reward is not finite": with_field(1, np.full(2, np.inf, np.float32)),
        "outside Discrete": with_field(5, np.full(2, 2)),
        "state has another shape": with_field(6, np.zeros((2, 8), np.float32)),
        "the fields of": good._replace(inputs=[]),
        "lanes are not": good._replace(lanes=[1, 2]),
        "one of the actor's halves": good._replace(lanes=[1, 1], in_lockstep=True),
        "only lanes in training": good._replace(opponent=0, in_lockstep=True),
        "job's policies": good._replace(policy="other"),
    }.items():
        with pytest.raises(ValueError, match=cause):
            session.read(question)


def test_an_actor_does_without_torch(tmp_path):
    (tmp_path / "job.yaml").write_text(dump_job(job(actors=CENTRAL)))
    script = """
import pathlib, sys
import numpy as np
import rljob_actor.__main__, rljob_actor.client, rljob_actor.metrics
from rljob_proto import messages

class Stream(list):
    send = list.append

    def answer(self, ticket):
        question = self.pop(0)
        return messages.Answer(ticket, [np.zeros(len(question.lanes), int)], [], {})

actor = rljob_actor.actor.Actor(rljob_actor.__main__.load_stored_job(pathlib.Path("job.yaml")))
actor.hello()
example = messages.Answer(0, [np.zeros(1, int)], [], {})
actor.receive(messages.Welcome(2, [sys.argv[1]], examples=[example]), Stream())
rljob_actor.stream.ActorEnd().expect(actor.sampler.unroll_specs)
assert actor.collect().unrolls["default"].steps
assert "torch" not in sys.modules
"""
    _, policies = planning.plan(job(), agents_of(gym.make("CartPole-v1")))
    described = policies["default"].spec.model_dump_json(by_alias=True)
    subprocess.run([sys.executable, "-c", script, described], cwd=tmp_path, check=True)


def test_two_halves_make_one_unroll_whose_probabilities_the_learner_reproduces(
    tmp_path, monkeypatch
):
    add, checked, waiting, request = Trainer._add, [], set(), InferenceSession.request

    def check(trainer, experience):
        unroll = experience.unrolls["default"].to(torch.device("cpu"))
        network = trainer.policies["default"].network
        log_probs = network.policy(network(unroll.inputs())[0]).log_prob(unroll.action)
        chosen = unroll.valid[:-1] & ~unroll.overridden
        torch.testing.assert_close(log_probs[chosen], unroll.extras["log_prob"][chosen])
        checked.append(unroll)
        add(trainer, experience)

    def noted(session, question):
        request(session, question)
        waiting.add(session._asked - session._answered)

    monkeypatch.setattr(Trainer, "_add", check)
    monkeypatch.setattr(InferenceSession, "request", noted)
    result = train(
        tmp_path,
        {"id": "CartPole-v1", "wrappers": [{"name": f"{__name__}:Overruled"}]},
        algorithm={"impala": NEVER_UPDATES["impala"]},
        model=LSTM,
        connectors={"agent": [{"name": "StackFrames", "parameters": {"frames": 3}}]},
        actors={"envsPerActor": 17, "inference": "central"},
        stop={"envSteps": 900},
    )
    assert result.reason == "NotTrained", result.message
    assert 2 in waiting
    assert len(checked[-1].observation[0].unique(dim=0)) == 17
    assert result.episodes == sum(int(unroll.terminated.sum()) for unroll in checked) > 0
