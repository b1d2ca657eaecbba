"""Measures rljob. `python -m benchmarks COMMAND --help` lists a command's options."""

import argparse
import ast
import importlib
import sys
from pathlib import Path

# Each is a module in its subject's folder, with `main(arguments)` and, if it takes any options,
# `add_options(parser)`.
SUBJECTS = {
    "speed": (
        *("everyday", "workloads", "breadth", "cold", "scaling", "gpu", "acting", "serving"),
        *("simulators", "subclass"),
    ),
    "costs": (
        *("memory", "replay", "saving", "feed", "streams", "overhead", "experiment"),
        *("metering", "recording"),
    ),
    "learning": (
        *("ppo", "continuous", "games", "offline", "search", "resume", "world", "noise"),
        *("keeping", "population", "entities", "research", "off_policy", "zoo"),
    ),
    "cluster": ("kills", "autoscaling", "operator_scale"),
}


def _description(subject: str, module: str) -> str:
    """Reads the docstring from the source, since to import every command would take seconds."""
    source = (Path(__file__).parent / subject / f"{module}.py").read_text(encoding="utf-8")
    return ast.get_docstring(ast.parse(source)) or ""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for subject, modules in SUBJECTS.items():
        for module in modules:
            name, text = module.replace("_", "-"), _description(subject, module)
            own = commands.add_parser(name, help=text.partition("\n")[0], description=text)
            if sys.argv[1:2] == [name]:
                command = importlib.import_module(f"benchmarks.{subject}.{module}")
                own.set_defaults(main=command.main)
                if hasattr(command, "add_options"):
                    command.add_options(own)
    arguments = parser.parse_args()
    arguments.main(arguments)


if __name__ == "__main__":
    main()
