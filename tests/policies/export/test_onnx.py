"""Each file is run by a process that can import neither torch nor rljob."""

import itertools
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from rljob.envs.agents import AgentSpaces, agents_of
from rljob.errors import InputError
from rljob.policies.export import check
from rljob.policies.export.graph import PolicyGraph
from rljob.policies.export.onnx_file import export
from rljob.policies.planning import plan
from rljob.policies.playing.policy import load_torch_policies
from tests.learning.envs import PICTURE, RIDDLES, Jumble
from tests.support import job

RUN = """
import sys
sys.modules.update(torch=None, rljob=None)
import numpy, onnxruntime

session, steps = onnxruntime.InferenceSession("policy.onnx"), numpy.load("inputs.npz")
names, taken = [each.name for each in session.get_outputs()], {}
types = {"tensor(float)": "float32", "tensor(double)": "float64"}
state = {
    each.name: numpy.zeros([5, *each.shape[1:]], types.get(each.type, each.type[7:-1]))
    for each in session.get_inputs() if each.name.startswith("state.")
}
for time in range(4):
    given = {name: steps[name][time] for name in steps}
    outputs = dict(zip(names, session.run(None, given | state)))
    state = {name: outputs["next_" + name] for name in state}
    taken |= {f"{time}/{name}": each for name, each in outputs.items()}
numpy.savez("outputs.npz", **taken)
"""
LSTM = {"core": {"type": "lstm", "size": 8}}
VECTOR = Box(-5, 5, (3,))
WIDE = Dict(
    a=Box(0, 1e9, (2,), np.float64), b=Tuple([Discrete(3, start=2), Box(-9, 9, (), np.int32)])
)
BOXES = Dict(turn=Box(-2, 6, (2, 2)), gear=Box(0, 5, (1,), np.uint8))
CHOICES = Tuple([MultiDiscrete([2, 3], start=[4, -1]), MultiBinary(2)])


def listed(*names):
    return {"agent": [{"name": name} for name in names]}


def policy_of(algorithm, observation, action, agents=("agent",), state=None, **spec):
    spec |= {"dataset": {"uri": "logs"}} if algorithm in ("bc", "iql") else {}
    torch.manual_seed(0)
    spaces = agents_of(SimpleNamespace(observation_space=observation, action_space=action))["agent"]
    made = job(algorithm={algorithm: {}}, **spec)
    [policy] = plan(made, dict.fromkeys(agents, AgentSpaces(*spaces)), state=state)[1].values()
    dice, weights = np.random.default_rng(0), policy.weights()
    for name, array in weights.items():
        if name.endswith(("mean", "variance")):
            weights[name] = np.asarray(array + dice.uniform(0.5, 2, array.shape), array.dtype)
        elif name.endswith("weight") and abs(array).max() < 0.02:
            # An output layer starts too small for the observation to matter.
            weights[name] = 50 * array
    policy.load_weights(weights)
    return policy


def assert_exports(policy, folder):
    (folder / "policy.onnx").write_bytes(content := export(policy).content)
    assert os.fsencode(sys.prefix) not in content
    steps = list(check.episodes(policy, PolicyGraph(policy), lanes=5, steps=4))
    inputs = {name: np.stack([step.inputs[name] for step in steps]) for name in steps[0].inputs}
    np.savez(folder / "inputs.npz", **inputs)
    python = os.environ.get("RLJOB_ONNX_PYTHON", sys.executable)
    subprocess.run([python, "-I", "-c", RUN], cwd=folder, check=True)
    with np.load(folder / "outputs.npz") as outputs:
        for time, step in enumerate(steps):
            for name, wanted in step.actions.items():
                np.testing.assert_allclose(
                    outputs[f"{time}/{name}"], wanted, atol=1e-3, strict=True
                )


CASES = {
    "every space, with memory": (
        *("ppo", Jumble.observation_space, Jumble.action_space),
        {
            "model": LSTM,
            "connectors": listed("ClipRewards", "NormalizeObservations", "StackFrames"),
        },
    ),
    "squashed": ("sac", WIDE, BOXES, {"connectors": listed("AddPreviousAction", "StackFrames")}),
    "values": ("r2d2", WIDE, CHOICES, {"model": LSTM, "connectors": listed("FlattenObservations")}),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_onnx_runtime_acts_as_the_policy(tmp_path, case):
    *parts, spec = CASES[case]
    assert_exports(policy_of(*parts, **spec), tmp_path)


def matrix():
    for algorithm in ("ppo", "impala", "appo", "dqn", "apex", "r2d2", "bc"):
        yield algorithm, (algorithm, VECTOR, CHOICES, {})
    for algorithm in ("sac", "xqc", "ddppo", "iql"):
        yield algorithm, (algorithm, VECTOR, BOXES, {})
    for algorithm in ("ppo", "xqc"):
        yield f"privileged {algorithm}", (algorithm, WIDE, BOXES, {"model": {"criticOnly": ["a"]}})
    torsos = ("mlp", "nature", "impalaSmall", "impalaLarge", "minatar")
    for torso, algorithm in zip(torsos, itertools.cycle(["ppo", "dqn"])):
        spec = {"model": {"torso": torso}, "connectors": listed("StackFrames")}
        yield torso, (algorithm, PICTURE, Discrete(9), spec)
    for kind, riddle in RIDDLES.items():
        yield kind, ("impala", riddle.observation_space, riddle.action_space, {})
    model = {"agentId": True, "centralCritic": True}
    game = {"agents": "abc", "state": WIDE, "model": model}
    yield "game", ("ppo", VECTOR, Discrete(9), game)
    previous = {"connectors": listed("AddPreviousAction")}
    yield "previous choices", ("ppo", VECTOR, CHOICES, previous | {"model": LSTM})
    yield "previous move", ("ppo", VECTOR, Discrete(9), previous | game)
    yield "masked values", ("dqn", RIDDLES["masked"].observation_space, Discrete(30), {})


@pytest.mark.long
@pytest.mark.parametrize("case", [pytest.param(case, id=name) for name, case in matrix()])
def test_it_does_for_every_algorithm_torso_and_space(tmp_path, case):
    *parts, spec = case
    assert_exports(policy_of(*parts, **spec), tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("name", ["apex", "appo", "ddppo", "impala", "r2d2", "sac"])
def test_a_policy_of_the_first_release_exports(tmp_path, name):
    [policy] = load_torch_policies(f"tests/fixtures/format-1/{name}/policy").values()
    assert_exports(policy, tmp_path)


def test_a_connector_of_the_users_is_named():
    mapped = {"agent": [{"name": "MapObservations", "parameters": {"function": "numpy:tanh"}}]}
    with pytest.raises(InputError, match="MapObservations with numpy:tanh is Python code"):
        export(policy_of("ppo", VECTOR, Discrete(2), connectors=mapped))


def test_the_check_notices_a_graph_that_acts_otherwise():
    policy = policy_of("sac", VECTOR, VECTOR)
    graph = PolicyGraph(policy)

    def session(shift):
        @torch.no_grad()
        def run(_, inputs):
            return [each.numpy() for each in graph(torch.from_numpy(inputs["observation"]) + shift)]

        return SimpleNamespace(run=run)

    assert check.check(session(0), policy, graph)
    with pytest.raises(InputError, match="acts otherwise than the policy"):
        check.check(session(0.5), policy, graph)


def test_a_feature_that_never_varied_stays_finite():
    policy = policy_of("dqn", Box(0, 0, (2,)), Discrete(9))
    weights = policy.weights()
    policy.load_weights({n: 0 * a for n, a in weights.items() if n.endswith(("mean", "variance"))})
    # A NaN would make the first action the best.
    bias = np.arange(len(weights["network/streams.1.bias"]), dtype=np.float32)
    policy.load_weights({"network/streams.1.bias": bias})
    assert export(policy).checked_actions
