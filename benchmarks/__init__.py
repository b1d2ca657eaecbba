"""The measurements behind `docs/benchmarks`. `python -m benchmarks --help` lists them."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
MANIFESTS = ROOT / "benchmarks/manifests"
EVERYDAY = MANIFESTS / "everyday"
WORKLOADS = MANIFESTS / "workloads"
