import os
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import torch

from rljob._runtime.machine import limits
from rljob.execution import Executor, cache, compilation, tracing
from tests.execution.support import CPU, compiling, needs_compiler
from tests.execution.test_step import Descent
from tests.learner.small import small
from tests.support import job, train


@pytest.fixture
def cold(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return cache.folder()


def trained(**spec):
    descent = Descent()
    step = compiling(**spec).step("it", descent)
    return descent.run(step), step.is_compiled


def eager():
    return (descent := Descent()).run(descent)


@pytest.mark.slow
@needs_compiler
def test_a_package_is_built_once_used_again_and_built_anew_if_it_is_damaged(cold, monkeypatch):
    asked, ask = [], compilation.Compilation._ask
    monkeypatch.setattr(compilation.Compilation, "_ask", lambda *a: asked.append(a) or ask(*a))
    descents = [Descent(), Descent()]
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(lambda d: d.run(compiling().step("it", d)), descents)
    torch.testing.assert_close(first, eager())
    warm, is_compiled = trained()
    assert (is_compiled, len(asked)) == (True, 1)
    assert torch.equal(first, second)
    assert torch.equal(first, warm)

    [package] = cold.glob("*.so")
    content = package.read_bytes()
    package.unlink()
    package.write_bytes(content[: len(content) // 2])
    assert trained()[1]
    assert len(asked) == 2


@pytest.mark.long
@needs_compiler
def test_the_parts_around_an_interlude_are_compiled_and_its_errors_pass_through():
    def halve(gradient):
        if broken:
            raise ConnectionError
        gradient.div_(2)

    broken = False
    plain, descent = (Descent(lambda g: tracing.interlude(halve, g)) for _ in range(2))
    step = compiling().step("it", descent)
    torch.testing.assert_close(descent.run(step), plain.run(plain))
    assert step.is_compiled
    broken = True
    with pytest.raises(ConnectionError):
        step()


@pytest.mark.slow
@needs_compiler
def test_a_package_reads_and_writes_a_tensor_that_is_not_contiguous():
    values = np.arange(12.0).reshape(3, 4)
    columns = torch.from_numpy(values[:, ::2])
    step = compiling().step("it", lambda: columns.add_(1))
    for _ in range(8):
        step()
    assert step.is_compiled
    np.testing.assert_array_equal(values, np.arange(12.0).reshape(3, 4) + np.array([8, 0, 8, 0]))


def no_compiler(monkeypatch, cold):
    monkeypatch.setenv("CXX", "absent-compiler")


def no_room(monkeypatch, cold):
    monkeypatch.setenv("CXX", sys.executable)
    monkeypatch.setattr(limits, "free_memory", lambda: 2**28)


def no_folder(monkeypatch, cold):
    cold.touch()


def shared_folder(monkeypatch, cold):
    cold.mkdir()
    cold.chmod(0o777)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (no_compiler, "there is no absent-compiler"),
        (no_room, "the memory limit leaves 256"),
        (no_folder, "File exists"),
        (shared_folder, "other users can write"),
        pytest.param(
            lambda patch, _: patch.setenv("CXX", "false"),
            "the compiler failed",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_steps_that_cannot_be_compiled_lose_no_call_and_one_line_gives_the_cause(
    fault, cause, cold, monkeypatch, caplog
):
    fault(monkeypatch, cold)
    executor = compiling()
    for descent in (Descent(), Descent()):
        assert torch.equal(descent.run(executor.step("it", descent)), eager())
    [record] = caplog.records
    assert "it runs eagerly" in record.message
    assert cause in record.message


def test_with_compile_off_nothing_is_traced_or_written(cold, caplog):
    descent = Descent()
    descent.run(compiling(learner={"compile": False}).step("it", descent))
    assert (descent.calls, cold.exists(), caplog.records) == (8, False, [])


def test_a_package_is_for_one_graph_shape_processor_and_torch(monkeypatch):
    request = cache.Request("source", [("float32", (2,), (1,))], 1)
    changes = [{}, {"source": "other"}, {"arguments": [("float32", (3,), (1,))]}, {"threads": 2}]
    paths = {request._replace(**change).path for change in changes}
    monkeypatch.setattr(cache, "_toolchain", cache._toolchain.__wrapped__)
    monkeypatch.setattr(torch, "__version__", "99")
    paths.add(request.path)
    read = cache.Path.read_text
    monkeypatch.setattr(
        cache.Path, "read_text", lambda p: "flags: sse2" if p.name == "cpuinfo" else read(p)
    )
    assert len(paths | {request.path}) == 6


def test_the_packages_that_were_used_longest_ago_make_room(cold):
    cold.mkdir()
    for age in range(cache.MOST_PACKAGES + 2):
        (cold / f"{age}.so").touch()
        os.utime(cold / f"{age}.so", (0, time.time() - age))
    cache.prune()
    assert {int(path.stem) for path in cold.iterdir()} == set(range(cache.MOST_PACKAGES))


@pytest.mark.slow
@needs_compiler
def test_a_program_that_is_killed_takes_its_compiler_with_it_and_leaves_no_package(cold):
    program = "from tests.execution.test_compilation import trained; trained()"
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        while len(started := psutil.Process(process.pid).children(recursive=True)) < 2:
            time.sleep(0.05)
        process.kill()
    _, alive = psutil.wait_procs(started, timeout=10)
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)
    assert [path for path in cold.iterdir() if path.suffix != ".lock"] == []


def test_the_other_processes_of_a_container_count_against_its_memory(tmp_path):
    (tmp_path / "memory.max").write_text(f"{2**32}\n")
    (tmp_path / "memory.stat").write_text(f"anon {2**32 - 2**20}\nfile {2**30}\n")
    assert limits.free_memory(tmp_path) == 2**20


def test_a_step_that_waits_for_the_compiler_goes_on_eagerly_when_it_is_told_to(monkeypatch):
    monkeypatch.setattr(compilation.Compilation, "submit", lambda *_: Future())
    executor, descent = compiling(), Descent()
    executor._options = executor._options._replace(heartbeat=lambda: True)
    assert torch.equal(descent.run(executor.step("it", descent)), eager())


@pytest.mark.parametrize(
    ("stop", "more", "seconds"),
    [
        ({"envSteps": 10**6}, {}, 0.1),
        ({"envSteps": 10**5}, {}, 13),
        ({"envSteps": 10**6, "updates": 100}, {}, 13),
        ({"envSteps": 10**6, "meanReturn": 475}, {}, 13),
        ({"envSteps": 10**6, "seconds": 5}, {}, 13),
        ({"envSteps": 10**6}, {"callbacks": [{"name": "mine:Stopper"}]}, 13),
        ({"seconds": 600}, {}, None),
    ],
)
def test_only_a_run_that_is_sure_to_be_long_waits_at_its_start(stop, more, seconds):
    spec = job(algorithm={"ppo": {}}, stop=stop, **more).spec
    assert Executor.for_job(spec, CPU, repeats=True)._options.eager_seconds == seconds
    assert Executor.for_job(spec, CPU, repeats=False)._options.eager_seconds is None


@pytest.mark.slow
@needs_compiler
def test_a_seed_gives_ppo_the_same_weights_with_a_cold_cache_and_a_warm_one(
    cold, tmp_path, monkeypatch
):
    monkeypatch.setattr("rljob.execution.executor._EAGER_SECONDS", 0.01)

    def weights(name, **spec):
        assert train(tmp_path / name, **small("ppo", 2000, **spec)).reason == "BudgetSpent"
        return (tmp_path / name / "policy/weights.safetensors").read_bytes()

    first = weights("cold")
    assert len(list(cold.glob("*.so"))) == 3
    assert first == weights("warm") != weights("eager", learner={"compile": False})
