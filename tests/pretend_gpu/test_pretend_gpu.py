"""The CUDA path on a device that only pretends. tests/algorithms/test_cuda.py needs a real one.

The waits that these tests allow are those that docs/how-to/use-a-gpu.md lists.
"""

import importlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

pytestmark = pytest.mark.slow

LSTM = {"hiddenSizes": [8], "core": {"type": "lstm", "size": 4}}
GAME = {"environment": {"factory": "pettingzoo.classic.tictactoe.tictactoe:raw_env"}}
JUMBLE = {"environment": {"factory": "tests.learning.envs:Jumble"}, "model": LSTM}
PIXELS = {
    "environment": {"factory": "tests.learning.envs:Guess", "kwargs": {"kind": "image"}},
    "model": {"torso": "impalaSmall", "hiddenSizes": [8]},
    "connectors": {"agent": [{"name": "StackFrames"}]},
}
CONTROL = {"environment": "Pendulum-v1", "model": LSTM}
OFTEN = {"targetPeriod": 2}
# The algorithm, its settings, the rest of the job, and where the host waits.
UPDATES = {
    "ppo": ("ppo", {"valueClip": 0.2}, {}, set()),
    "ppo with targetKl, an LSTM and a warm-up": (
        "ppo",
        {"targetKl": 1e-5, "sequenceLength": 4, "criticWarmupUpdates": 2},
        CONTROL,
        {"PpoLearning._train_on"},
    ),
    "impala with every kind of space": ("impala", {}, JUMBLE, set()),
    "appo with masks": ("appo", {"criticWarmupUpdates": 2}, GAME, set()),
    "dqn with masks": ("dqn", OFTEN, GAME, set()),
    "apex with stacked pixels": ("apex", OFTEN, PIXELS, set()),
    "r2d2": ("r2d2", OFTEN, {}, set()),
    "sac": ("sac", {}, {}, set()),
    "xqc": ("xqc", {}, {}, set()),
    "ddppo": ("ddppo", {"horizon": 1}, {}, {"Refits.advance"}),
    "bc": ("bc", {}, {}, set()),
    "iql": ("iql", {}, {}, {"IqlLearning.add"}),
}
SELF_PLAY = GAME | {"selfPlay": {"snapshotEnvSteps": 50}}
# The algorithm, its actors, and the rest of the job.
JOBS = {
    "ppo with actors on the GPU": ("ppo", {"device": "cuda"}, {}),
    "self-play with actors on the GPU": ("impala", {"device": "cuda"}, SELF_PLAY),
    "self-play with central inference": ("impala", {"inference": "central"}, SELF_PLAY),
    "r2d2 with central inference": ("r2d2", {"inference": "central"}, {}),
    "ddppo": ("ddppo", {}, {}),
    "a constraint": ("ppo", {}, {"constraints": [{"metric": "sum(cost)", "max": 1}]}),
}
# For each pass's result, for new weights or places of lanes, and for an unroll's recurrent state.
ACTING_WAITS = {"Mirrors.run", "Inference.load", "StaticActing.follow", "TracedLanes.finish"}


def waits_outside(seen, functions):
    return [stack for stack in seen.waits if functions.isdisjoint(stack)]


def _call(name, *arguments):
    return getattr(importlib.import_module("tests.pretend_gpu.scenarios"), name)(*arguments)


@pytest.fixture(scope="module")
def run():
    """Calls a function of `scenarios` in the process that has the pretend GPU."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda *call: process.submit(_call, *call).result()


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_is_a_graph_that_learns_what_the_cpu_does(name, run, tmp_path):
    *case, waits = UPDATES[name]
    (on_cpu, on_gpu), seen = run("learn", tmp_path, *case)
    assert (seen.faults, "the update" in seen.graphs) == ([], True)
    assert waits <= {function for stack in seen.waits for function in stack}
    # The test itself reads the metrics.
    assert waits_outside(seen, {*waits, "Deferred.__float__"}) == []
    assert seen.has_replay_on_gpu == (case[0] in ("dqn", "apex", "r2d2"))
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("algorithm", "settings", "spec"),
    [
        ("ppo", {}, CONTROL),
        ("impala", {}, JUMBLE),
        # A GPU pads a game's batches, and so draws other numbers than the CPU.
        ("apex", {"epsilon": 1e-9}, GAME),
        ("dqn", {}, {}),
        ("r2d2", {}, {}),
        ("sac", {}, {}),
    ],
)
def test_acting_is_a_graph_that_collects_what_the_cpu_does(algorithm, settings, spec, run):
    (on_cpu, on_gpu), seen = run("act", algorithm, settings, spec)
    assert (seen.faults, "acting" in seen.graphs) == ([], True)
    assert waits_outside(seen, ACTING_WAITS) == []
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", JOBS)
def test_a_job_trains_and_resumes_with_graphs(name, run, tmp_path):
    algorithm, actors, spec = JOBS[name]
    spec = spec | {"learner": {"device": "cuda"}, "actors": {"envsPerActor": 4, **actors}}
    (first, second), seen = run("train_and_resume", tmp_path, algorithm, spec)
    assert (first[0], second[0]) == ("BudgetSpent",) * 2, (first, second)
    assert 3 < first[2] < second[2] < 3 * first[2]
    assert seen.faults == []
    assert seen.graphs >= ({"the update", "acting"} if actors else {"the update"})


@pytest.mark.parametrize(
    ("algorithm", "mode", "size"),
    [
        ("ppo", "SameStep", 3),
        pytest.param("appo", "NextStep", 3, marks=pytest.mark.long),
        pytest.param("impala", "SameStep", 36, marks=pytest.mark.long),
    ],
)
def test_a_simulators_observations_never_leave_the_device(algorithm, mode, size, run, tmp_path):
    kwargs = {"mode": mode, "size": size}
    (on_cpu, on_gpu), seen, downloaded = run("simulate", tmp_path, algorithm, kwargs)
    assert (seen.faults, {"the update", "acting"} - seen.graphs) == ([], set())
    one = (3,) if size == 3 else (36, 36, 1)
    batches = {(lanes, *one) for lanes in (5, 10)}
    assert downloaded
    assert [each for each in downloaded if each[-len(one) - 1 :] in batches] == []
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["mix", "product_mix"])
def test_tensors_on_two_devices_are_refused(name, run):
    with pytest.raises(RuntimeError, match="two devices"):
        run("planted", name)


@pytest.mark.parametrize("name", ["read", "mask", "upload", "download", "literal", "host_draw"])
def test_a_step_that_needs_the_host_stays_eager_and_says_so(name, run):
    (on_cpu, on_gpu), seen = run("planted", name)
    assert (len(seen.faults), seen.graphs) == (1, set())
    np.testing.assert_array_equal(on_gpu, on_cpu)


def test_a_wait_spoils_a_capture(run):
    with pytest.raises(AssertionError, match="a capture was spoiled"):
        run("planted", "late_read")


@pytest.mark.parametrize(("name", "agrees"), [("sound", True), ("late_change", False)])
def test_a_graph_repeats_its_kernels_and_not_its_python(name, agrees, run):
    (on_cpu, on_gpu), seen = run("planted", name)
    assert (seen.graphs, np.array_equal(on_cpu, on_gpu)) == ({"it"}, agrees)
