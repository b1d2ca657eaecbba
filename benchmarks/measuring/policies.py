"""Saved policies to time, which have hardly been trained."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.measuring.versions import Version

_CARTPOLE = {"environment": {"id": "CartPole-v1"}, "algorithm": {"ppo": {}}}
POLICIES: dict[str, dict[str, Any]] = {
    "cartpole": _CARTPOLE,
    "lstm": _CARTPOLE | {"model": {"core": {"type": "lstm", "size": 128}}},
    "sac": {"environment": {"id": "HalfCheetah-v5"}, "algorithm": {"sac": {"capacity": 10_000}}},
    "pong": {"environment": {"id": "ALE/Pong-v5"}, "algorithm": {"impala": {}}},
}


def saved(name: str, version: Version, folder: Path) -> Path:
    """The oldest version should save it, so that all can load it."""
    spec = POLICIES[name] | {"actors": {"envsPerActor": 2}, "stop": {"envSteps": 1}}
    job = {"apiVersion": "rljob.dev/v1alpha1", "kind": "RLJob", "metadata": {"name": name}}
    (manifest := folder / f"{name}.json").write_text(json.dumps(job | {"spec": spec}))
    flags = [f"--out={folder / name}", "--single-process"]
    command = [sys.executable, "-m", "rljob_cli", "run", str(manifest), *flags]
    subprocess.run(
        command, cwd=folder, env=version.environment(), check=True, stdout=subprocess.PIPE
    )
    return folder / name / "policy"
