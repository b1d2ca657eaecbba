"""Wall time from launch to an evaluation of −200 on Pendulum, in turns with Stable-Baselines3."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MANIFEST = Path(__file__).parents[1] / "examples/pendulum-sac.yaml"
PEER = Path(__file__).parent / "peers/sb3_pendulum.py"


def timed(*command: object) -> float:
    start = time.monotonic()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has stable-baselines3")
    python, ours, theirs = parser.parse_args().python, [], []
    for seed in range(3):
        with tempfile.TemporaryDirectory() as out:
            options = (f"--out={out}", f"--set=seed={seed}")
            ours.append(timed(sys.executable, "-m", "rljob_cli", "run", MANIFEST, *options))
        theirs.append(timed(python, PEER, seed))
        print(
            f"seed {seed}: rljob {ours[-1]:.0f} s, Stable-Baselines3 {theirs[-1]:.0f} s", flush=True
        )
    ratio = statistics.median(ours) / statistics.median(theirs)
    print(f"By the medians, rljob takes {ratio:.2f} of the time")


if __name__ == "__main__":
    main()
