"""Times one workload in another library, as rljob is timed, and prints the result as JSON."""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.measuring.watching import WARM_UP_SECONDS, WINDOW_SECONDS, Figure, watch_command

HERE = Path(__file__).parent
LIBRARIES = ("sb3", "sample-factory", "rllib")


def python_of(library: str) -> Path:
    return HERE.parents[1] / f".venv/peers/{library}/bin/python"


def measure(
    library: str,
    workload: str,
    *options: str,
    warm_up: float = WARM_UP_SECONDS,
    seconds: float = WINDOW_SECONDS,
) -> Figure:
    """`options` go to the library's script."""
    if not (python := python_of(library)).exists():
        sys.exit(f"{library} is not installed: run `make peers`")
    module = f"benchmarks.peers.run_{library.replace('-', '_')}"
    with watch_command([str(python), "-m", module, workload, *options]) as run:
        value = run.seconds_to_succeed() if workload == "b" else run.rate(warm_up, seconds)
        return run.figure(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("workload", choices=("a_plain", "a_native", "b", "c", "sac"))
    arguments, options = parser.parse_known_args()
    figure = measure(arguments.library, arguments.workload, *options)
    name = "solved_s" if arguments.workload == "b" else "steps_per_s"
    used = {"peak_pss_mb": figure.megabytes, "other_cores": figure.other_cores}
    print(json.dumps({name: figure.value, **used}))


if __name__ == "__main__":
    main()
