"""Installs torch for `make`: the tested version if it exists here, and no CUDA without a GPU."""

import json
import shutil
import subprocess
import sys

TESTED, ANY = "torch==2.13.0", "torch>=2.9"
PIP = [sys.executable, "-m", "pip", "install", "--quiet"]


def would_install(requirement: str) -> list[str] | None:
    """What torch itself depends on, or None if this platform has no wheel of it."""
    command = [*PIP, "--dry-run", "--no-deps", "--only-binary=torch", "--report=-", requirement]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        return None
    wheels = json.loads(done.stdout)["install"]
    return [need for wheel in wheels for need in wheel["metadata"].get("requires_dist", ())]


def commands(tested_needs: list[str] | None, has_gpu: bool, platform: str) -> list[list[str]]:
    requirement = ANY if tested_needs is None else TESTED
    cuda = tested_needs is None or any(n.startswith(("nvidia", "cuda")) for n in tested_needs)
    if has_gpu or not cuda or platform != "linux":
        return [[*PIP, requirement]]
    # uv knows where PyTorch keeps its builds for CPUs, which are a tenth of the size.
    uv = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--torch-backend=cpu"]
    return [[*PIP, "uv"], [*uv, requirement]]


if __name__ == "__main__":
    chosen = commands(would_install(TESTED), bool(shutil.which("nvidia-smi")), sys.platform)
    if any(subprocess.run(each, check=False).returncode for each in chosen):
        # Behind a mirror, the build with CUDA may be the only one.
        subprocess.run([*PIP, chosen[-1][-1]], check=True)
