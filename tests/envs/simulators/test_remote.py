"""`environment.address`, against `rljob simulate` over real gRPC."""

import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from rljob._runtime.user_code import trust
from rljob.envs.make import make_one
from rljob.envs.simulators import remote
from rljob.errors import InputError, SimulatorError
from rljob.spec.sections.agents import Environment
from rljob.storage import named_code
from rljob_cli.training.simulate import start
from tests import support

PROGRAM = """
import json, sys
length = json.loads(input())["kwargs"].get("shape", {}).get("length", 3)
seen = {"type": "Dict", "spaces": {"age": {"type": "Discrete", "n": 99},
                                   "seed": {"type": "Box", "shape": [1]}}}
action = {"type": "Discrete", "n": 2}
print(json.dumps({"observationSpace": seen, "actionSpace": action}), flush=True)
seed = 0
for request in map(json.loads, sys.stdin):
    age, seed = 0 if request["type"] == "reset" else age + 1, request.get("seed", seed)
    reply = {"observation": {"age": age, "seed": [seed % 1000]}}
    if age:
        end = "terminated" if request["action"] else "truncated"
        reply |= {"reward": request["action"], end: age == length}
    print(json.dumps(reply), flush=True)
"""


@pytest.fixture
def address(tmp_path):
    (script := tmp_path / "ticks.py").write_text(PROGRAM)
    server, port = start([sys.executable, "-S", str(script)], "127.0.0.1", 0)
    yield f"127.0.0.1:{port}"
    server.stop(0).wait()


def test_a_world_has_the_spaces_the_seed_the_settings_and_the_endings_of_its_program(address):
    env = make_one(Environment(address=address, kwargs={"shape": {"length": 2}}))
    assert (env.action_space.n, env.observation_space["age"].n) == (2, 99)
    for action in (0, 1):
        np.testing.assert_equal(env.reset(seed=41)[0], {"age": 0, "seed": [41]})
        steps = [env.step(action)[1:4] for _ in range(2)]
        assert steps == [(action, False, False), (action, bool(action), not action)]
    env.close()


def test_a_program_that_is_killed_behind_the_server_is_named(address):
    env = make_one(Environment(address=address))
    env.reset(seed=0)
    [program] = [p for p in psutil.Process().children() if "ticks.py" in " ".join(p.cmdline())]
    program.kill()
    with pytest.raises(SimulatorError, match=f"{address} failed in step: .* signal 9"):
        env.step(0)
    env.close()


def test_an_address_with_no_server_is_named(address, monkeypatch):
    server, port = start(["true"], "127.0.0.1", 0)
    server.stop(0).wait()
    monkeypatch.setattr(remote, "_CONNECT_SECONDS", 0.1)
    with pytest.raises(SimulatorError, match=f"no gRPC server has answered at 127.0.0.1:{port}"):
        make_one(Environment(address=f"127.0.0.1:{port}"))


def test_a_strangers_run_connects_nowhere_until_the_user_agrees():
    named = named_code.of_environment(Environment(address="127.0.0.1:1"))
    with pytest.raises(InputError, match=r"would connect to .*127\.0\.0\.1:1"):
        trust.check(named, Path("job.yaml"), None)


@pytest.mark.slow
def test_it_is_learned_in_workers(address, tmp_path):
    spec = {"algorithm": {"ppo": {"unrollLength": 64, "batchSize": 32}}, "stop": {"envSteps": 600}}
    actors = {"envsPerActor": 3, "workers": True}
    assert (
        support.train(tmp_path / "run", {"address": address}, actors=actors, **spec).mean_return
        == 3
    )
