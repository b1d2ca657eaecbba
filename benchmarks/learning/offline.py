"""Cloning and IQL on logs of mixed quality, beside d3rlpy, and the memory that a dataset takes."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import rljob
from benchmarks.measuring import logs
from benchmarks.measuring.jobs import Job, manifest_of
from benchmarks.measuring.peers import Peer, add_venvs_option

TASK = "Hopper-v5"
_STAGES, _STAGE_STEPS, _LOGGED_STEPS, _EPISODES = 6, 50_000, 20_000, 50


def write_logs(folder: Path) -> None:
    """As many steps from each of six stages of one PPO run, which explores as it plays."""
    rows, env, episode = list[logs.Step](), None, 0
    for stage in range(1, _STAGES + 1):
        constant = {"algorithm.ppo.learningRateSchedule": "constant"}
        options = {"out": folder / "ppo", "resume": stage > 1, "quiet": True, "set": constant}
        run = rljob.train(env=TASK, steps=stage * _STAGE_STEPS, single_process=True, **options)  # type: ignore[arg-type]
        env, policy, before = (
            env or rljob.make_env(folder / "ppo"),
            run.policy,
            (len(rows), episode),
        )
        while len(rows) < stage * _LOGGED_STEPS:
            rows += logs.play(env, partial(policy.act, explore=True), episode)
            episode += 1
        mean = sum(row[3] for row in rows[before[0] :]) / (episode - before[1])
        print(f"stage {stage}: {episode - before[1]} episodes that return {mean:.0f}", flush=True)
    steps = logs.columns(rows)
    np.savez(folder / "logs.npz", **steps)
    logs.write_parquet(steps, folder / "logs.parquet")


def launch(folder: Path, spec: dict[str, Any]) -> tuple[float, float]:
    """Trains in one new process. Returns its seconds, and its most resident MiB."""
    (manifest := folder.with_suffix(".yaml")).write_text(manifest_of("offline", spec))
    command = [*Job(manifest, single_process=True).command(), f"--out={folder}"]
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        usage = os.wait4(process.pid, 0)[2]
    result = json.loads((folder / "result.json").read_text())
    assert result["phase"] == "Succeeded", result["message"]
    return time.monotonic() - start, usage.ru_maxrss / 1024


def returns(folder: Path, peer: Peer, seeds: int, updates: int) -> None:
    write_logs(folder)
    for seed in range(seeds):
        for name in ("bc", "iql"):
            spec = {
                "environment": {"id": TASK},
                "dataset": {"uri": str(folder / "logs.parquet"), "heldOut": 0},
                "algorithm": {name: {}},
                "evaluation": {"episodes": 1, "intervalEnvSteps": 10**12},
                "stop": {"updates": updates},
                "seed": seed,
            }
            seconds, _ = launch(out := folder / f"{name}-{seed}", spec)
            mean = rljob.Run(out).evaluate(_EPISODES)["meanReturn"]
            print(f"seed {seed}, {name}: {mean:.0f} in {seconds:.0f} s", flush=True)
        command = peer.command("d3rlpy_iql", TASK, folder / "logs.npz", seed, updates, _EPISODES)
        output = subprocess.check_output(command, text=True)
        seconds, mean = map(float, output.split()[-2:])
        print(f"seed {seed}, d3rlpy: {mean:.0f} in {seconds:.0f} s", flush=True)


def memory(folder: Path) -> None:
    """Random steps of HalfCheetah's sizes, with the rows of 1,000-step episodes shuffled."""
    dice, each = np.random.default_rng(0), 100_000
    (folder / "logs").mkdir()
    for files in (5, 50):
        for index in range(files):
            episode, step = np.divmod(index * each + dice.permutation(each), 1000)
            steps = {"episode": episode, "step": step, "reward": dice.normal(size=each)}
            for name, size in (("observation", 17), ("action", 6)):
                steps[name] = dice.random((each, size), np.float32)
            logs.write_parquet(steps, folder / f"logs/{index}.parquet")
        spec = {"dataset": {"uri": str(folder / "logs")}, "algorithm": {"iql": {}}}
        seconds, peak = launch(folder / str(files), spec | {"stop": {"updates": 2000}})
        print(f"{files * each:,} steps: {peak:.0f} MiB at most, {seconds:.0f} s", flush=True)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", choices=["returns", "memory"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--updates", type=int, default=10_000)
    add_venvs_option(parser)


def main(arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if arguments.what == "memory":
            memory(Path(folder))
        else:
            peer = Peer("d3rlpy", arguments.venvs).required()
            returns(Path(folder), peer, arguments.seeds, arguments.updates)
