import shutil

import pytest
import torch

from rljob.execution import Executor
from tests.support import job

CPU = torch.device("cpu")
needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


def compiling(**spec):
    """An executor whose steps take their packages at their fifth call."""
    executor = Executor.for_job(job(**spec).spec, CPU, repeats=True, warns=True)
    if executor._options:
        executor._options = executor._options._replace(eager_seconds=1e-9)
    return executor
