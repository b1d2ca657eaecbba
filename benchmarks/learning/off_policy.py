"""How often an estimate from a log holds the true return, and how long a million rows take."""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import torch

from benchmarks.measuring import options
from benchmarks.simulators import logged
from rljob import InputError
from rljob.connectors import Inputs, Memory
from rljob.data.datasets.step_file import StepFile, Steps
from rljob.envs.agents import SOLE_AGENT, AgentSpaces
from rljob.policies import planning, policy_files
from rljob.policies.torch_policy import TorchPolicy, weights_of
from rljob.rollout.off_policy.estimate import estimate_from
from rljob.spec import RLJob, dump_job, parse_job
from rljob.storage import runs

TASKS = {
    "clicks": (logged.Clicks(), 10_000),
    "rare-clicks": (logged.RareClicks(), 10_000),
    "patient": (logged.Patient(), 10_000),
    "machine": (logged.Machine(), 500),
    "heater": (logged.Heater(), 500),
}
"""With the episodes of one log."""
# With or without them, these get fitted Q evaluation.
_PROPENSITIES = {"machine": (True,), "heater": (False,)}
_KINDS = ("greedy", "drawing")
_TRUTH_STEPS = 4_000_000


def add_options(parser: argparse.ArgumentParser) -> None:
    options.add_only(parser, [*TASKS, "million"])
    parser.add_argument("--policies", nargs="+", choices=_KINDS, default=_KINDS)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1, help="of the policies and the logs")


def main(arguments: argparse.Namespace) -> None:
    torch.set_num_threads(1)
    for name in arguments.only:
        if name == "million":
            _time_a_million_rows(arguments.seed)
            continue
        task, episodes = TASKS[name]
        for explores in [each == "drawing" for each in arguments.policies]:
            _, policy = random_policy(task, arguments.seed, explores)
            truth = true_return(task, policy, _TRUTH_STEPS // task.horizon)
            for weighted in _PROPENSITIES.get(name, (True, False)):
                found = _trials(task, episodes, policy, weighted, arguments)
                held = sum(each["interval"][0] <= truth <= each["interval"][1] for each in found)
                half = np.mean([np.ptp(each["interval"]) / 2 for each in found] or np.nan)
                error = np.mean([each["meanReturn"] - truth for each in found] or np.nan)
                print(
                    f"{name}, {'drawing' if explores else 'greedy'}, propensities {weighted}: "
                    f"{held} of {len(found)} intervals hold {truth:.4g}, and "
                    f"{arguments.trials - len(found)} logs are refused; ± {half:.2g}, with a bias "
                    f"of {error:.2g} ({', '.join({each['method'] for each in found})})",
                    flush=True,
                )


def random_policy(task: logged.Task, seed: int, explores: bool) -> tuple[RLJob, TorchPolicy]:
    """Its choices depend strongly on the observation."""
    torch.manual_seed(seed)
    spec = {"dataset": {"uri": "none"}, "algorithm": {"bc": {}}, "stop": {"updates": 1}}
    head = {"apiVersion": "rljob.dev/v1alpha1", "kind": "RLJob", "metadata": {"name": "target"}}
    job, agents = parse_job(head | {"spec": spec}), {SOLE_AGENT: _spaces(task)}
    job, policies = planning.plan(job, agents)
    [policy] = policies.values()
    policy.network.get_parameter("policy.outputs.weight").data.mul_(150)
    policy.explores = explores
    return job, policy


def true_return(task: logged.Task, policy: TorchPolicy, episodes: int) -> float:
    def act(seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        yes = np.ones(len(seen), bool)
        inputs = policy.agent_pipeline(Inputs(seen, 0.0 * yes, yes, yes), Memory())
        return policy.action_pipeline(policy.act(inputs, explore=False).action), 1.0 * yes

    random, size = np.random.default_rng(0), min(episodes, 20_000)
    totals = [task.play(act, size, random).reward.sum() for _ in range(episodes // size)]
    return float(np.mean(totals)) / size


def log_of(task: logged.Task, episodes: int, seed: int | list[int], weighted: bool) -> Steps:
    random = np.random.default_rng(seed)
    steps = task.play(task.logging_policy(random), episodes, random)
    return steps if weighted else steps._replace(marks=None)


def write_csv(path: Path, steps: Steps) -> None:
    columns = {"reward": steps.reward, "propensity": steps.marks and steps.marks.propensity}
    for name in ("observation", "action"):
        values = getattr(steps, name).reshape(len(steps.last), -1)
        columns |= {f"{name}_{index}": each for index, each in enumerate(values.T)}
    if not steps.last.all():
        columns |= {"episode": np.cumsum(steps.last) - steps.last, "terminated": steps.terminated}
    pyarrow.csv.write_csv(pa.table({k: v for k, v in columns.items() if v is not None}), path)


def write_run(folder: Path, job: RLJob, policy: TorchPolicy) -> None:
    notes = {"explores": "true"} if policy.explores else {}
    policy_files.save(folder / runs.POLICY, [policy.spec], weights_of({"default": policy}), notes)
    (folder / runs.JOB).write_text(dump_job(job))


def _spaces(task: logged.Task) -> AgentSpaces:
    return AgentSpaces(task.observation_space, task.action_space)


def _trials(
    task: logged.Task, episodes: int, policy: TorchPolicy, weighted: bool, asked: argparse.Namespace
) -> list[dict]:
    found = []
    for trial in range(asked.trials):
        with (
            contextlib.closing(StepFile(_spaces(task), 0)) as file,
            contextlib.suppress(InputError),
        ):
            file.append(log_of(task, episodes, [asked.seed, trial], weighted))
            found.append(estimate_from(policy, file, only_held_out=False))
    return found


def _time_a_million_rows(seed: int) -> None:
    for name, weighted in (
        ("clicks", True),
        ("clicks", False),
        ("patient", True),
        ("heater", False),
    ):
        task = TASKS[name][0]
        with tempfile.TemporaryDirectory() as scratch:
            length = len(log_of(task, 1000, seed, weighted).last) / 1000
            steps = log_of(task, round(1.01e6 / length), seed, weighted)
            write_csv(log := Path(scratch, "log.csv"), steps)
            job, policy = random_policy(task, seed, explores=True)
            write_run(run := Path(scratch, "run"), job, policy)
            command = [sys.executable, "-m", "rljob_cli", "eval", str(run), f"--dataset={log}"]
            started = time.monotonic()
            said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            seconds = time.monotonic() - started
            truth = true_return(task, policy, _TRUTH_STEPS // task.horizon)
            print(f"{name}, {len(steps.last):,} rows: {seconds:.0f} s; the truth is {truth:.5g}")
            print(said, flush=True)
