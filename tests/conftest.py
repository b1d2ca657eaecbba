import gc
import sys

import pytest


@pytest.fixture(scope="session", autouse=True)
def _cache_of_its_own(tmp_path_factory):
    """The tests neither use nor fill the user's compiled steps or list of trusted code."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def _no_compiler_by_the_clock(monkeypatch):
    """On a busy machine, short runs would each start a compiler, and make it busier still."""
    if step := sys.modules.get("rljob.execution.step"):
        monkeypatch.setattr(step, "_SECONDS_BEFORE_COMPILING", 60)


def pytest_collection_finish():
    """Each full collection would otherwise walk torch, every simulator and all the tests again."""
    gc.freeze()
    gc.set_threshold(50_000)
