"""XQC, hindsight, exploration, privileged critics and constraints, each on tasks that need it.

`fetch-push` needs Gymnasium-Robotics with MuJoCo 3.3.7, and `few-samples` takes hours.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks import EXAMPLES, MANIFESTS
from benchmarks.measuring import options
from benchmarks.measuring.jobs import Job
from benchmarks.simulators.known import Efforts, Offers
from rljob.spec.outcome import Result
from rljob.storage import runs

_OWN = MANIFESTS / "research"
_MUJOCO = ("HalfCheetah", "Hopper", "Walker2d", "Ant", "Humanoid")
_BLIND = ("model={}", "environment.wrappers[0].kwargs.reveals=false")
_EFFORTS = "environment.factory=benchmarks.simulators.known:Efforts"

STUDIES = {
    "few-samples": {
        task: Job(_OWN / "few-samples.yaml", [f"environment.id={task}-v5"]) for task in _MUJOCO
    },
    "bit-flipping": {"hindsight": Job(_OWN / "bit-flipping.yaml")},
    "fetch-push": {"hindsight": Job(_OWN / "fetch-push.yaml")},
    "mountain-car": {"correlated noise": Job(EXAMPLES / "mountain-car-sac.yaml")},
    "door-key": {
        "bonus": Job(EXAMPLES / "door-key.yaml"),
        "none": Job(EXAMPLES / "door-key.yaml", ["algorithm.ppo.explorationBonus=null"]),
    },
    "privileged": {
        "privileged": Job(_OWN / "noisy-pendulum.yaml"),
        "plain": Job(_OWN / "noisy-pendulum.yaml", _BLIND),
    },
    "constraints": {
        f"{task.__name__}, {algorithm}, optimum {task.optimum(2.5):.3f}": Job(
            _OWN / "offers.yaml", [*own, f"algorithm={{{algorithm}: {{}}}}"]
        )
        for task, own in ((Offers, []), (Efforts, [_EFFORTS]))
        for algorithm in ("ppo", "appo")
    },
}


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_only(parser, STUDIES)
    options.add_set(parser)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])


def main(arguments: argparse.Namespace) -> None:
    for study in arguments.only:
        for seed in arguments.seeds:
            for name, job in STUDIES[study].items():
                result = result_of(job.changed(f"seed={seed}", *arguments.set))
                infos = (f", {key} {each.mean:.3f}" for key, each in (result.info or {}).items())
                print(
                    f"{study}, {name}, seed {seed}: {result.mean_return:.3f}{''.join(infos)} after "
                    f"{result.env_steps:,} steps and {result.seconds:.0f} s ({result.reason})",
                    flush=True,
                )


def result_of(job: Job) -> Result:
    paths = os.pathsep.join([str(EXAMPLES), os.environ.get("PYTHONPATH", "")])
    with tempfile.TemporaryDirectory() as folder:
        command, variables = [*job.command(), f"--out={folder}"], {"PYTHONPATH": paths}
        # A run that misses its target exits with 1, and has a result all the same.
        subprocess.run(command, stdout=subprocess.DEVNULL, env=os.environ | variables, check=False)
        return Result.model_validate_json(Path(folder, runs.RESULT).read_bytes())
