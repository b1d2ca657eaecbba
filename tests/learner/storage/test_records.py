import hashlib
import json
import logging
import platform
import warnings
from importlib import metadata
from pathlib import Path

import pytest

from rljob.storage.folders import Folder
from rljob_learner.storage.records import Log
from tests import simulators
from tests.learner.small import small
from tests.support import train


class Grumbling(simulators.Counted):
    def __init__(self):
        super().__init__()
        warnings.warn("the tank is low", stacklevel=1)
        logging.getLogger("plant").warning("see postgres://ann:hunter22@db/plant")


@pytest.mark.filterwarnings("always")
def test_a_run_keeps_its_warnings_and_says_what_it_ran_with(tmp_path):
    for steps in (64, 128):
        (tmp_path / "result.json").unlink(missing_ok=True)
        train(
            tmp_path, **small("ppo", steps) | {"environment": {"factory": f"{__name__}:Grumbling"}}
        )
    log = (tmp_path / "log.txt").read_text()
    assert all(each in log for each in ("UserWarning: the tank is low", "postgres://ann:"))
    assert (log.count("Succeeded: the budget is spent"), "hunter22" in log) == (2, False)

    text = (tmp_path / "provenance.json").read_text()
    own = json.loads(text)["starts"][0]["learner"]
    for package in ("rljob", "torch", "gymnasium"):
        assert own["packages"][package] == metadata.version(package)
    source = Path(simulators.__file__).read_bytes()
    assert own["code"]["tests.simulators"] == hashlib.sha256(source).hexdigest()
    assert (own["device"], own["python"]) == ("cpu", platform.python_version())
    assert str(Path(__file__).parents[3]) not in text


def test_a_long_log_keeps_its_start_and_its_end(tmp_path):
    log = Log(Folder(tmp_path), rank=0)
    for number in range(1000):
        log.add(f"{number} {'x' * 3000}")
    log.write()
    lines = (tmp_path / "log.txt").read_text().splitlines()
    assert (lines[0][:2], lines[-1][:4]) == ("0 ", "999 ")
    assert sum("left out" in line for line in lines) == 1
    assert sum(map(len, lines)) < 2**20
