"""What a user's program can name. `python -m tests.compatibility.surface` records what is new."""

import importlib
import inspect
from pathlib import Path

import typer
import yaml

from hack.crd import job_schema
from rljob_cli.main import app

RECORD = Path(__file__).with_name("surface.txt")
CHART_VALUES = Path(__file__).parents[2] / "helm/rljob/values.yaml"
MODULES = [
    *("", ".algorithms", ".connectors", ".envs", ".networks", ".policies", ".spaces", ".world"),
    *(".algorithms.ppo", ".algorithms.sac", ".algorithms.dqn", ".algorithms.estimators"),
    *(".optim", ".replay"),
]


def public_objects():
    for module in (importlib.import_module(f"rljob{name}") for name in MODULES):
        for name in module.__all__:
            path, found = f"{module.__name__}.{name}", getattr(module, name)
            yield path, found
            if inspect.isclass(found):
                for member, value in vars(found).items():
                    if _is_public(member) and member not in getattr(found, "_fields", ()):
                        yield f"{path}.{member}", getattr(value, "__func__", value)


def parameters(path, function):
    """One line each. A caller relies on a parameter's name, its place, and its being optional."""
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name not in ("self", "cls") and each.kind < each.VAR_KEYWORD:
            yield f"{path}({each.name})"
            if each.kind < each.KEYWORD_ONLY:
                yield f"{path}({each.name}) at {place}"
            yield f"{path}({each.name}) {'required' if each.default is each.empty else 'optional'}"


def surface():
    lines = {*_fields("manifest", job_schema())}
    lines |= {*_values("chart", yaml.safe_load(CHART_VALUES.read_text()))}
    for path, found in public_objects():
        lines.add(path)
        if inspect.isfunction(found) or _has_own_init(found):
            lines |= {*parameters(path, found)}
    for name, command in typer.main.get_command(app).commands.items():
        flags = [flag for each in command.params for flag in (*each.opts, *each.secondary_opts)]
        lines |= {f"command {name}", *(f"command {name} {f}" for f in flags if f.startswith("-"))}
    return lines


def _is_public(member):
    return member == "__call__" or not member.startswith(("_", "model_config"))


def _has_own_init(found):
    return inspect.isclass(found) and bool({"__init__", "_fields"} & vars(found).keys())


def _fields(path, schema):
    for name, inner in schema.get("items", schema).get("properties", {}).items():
        yield f"{path}.{name}"
        yield from _fields(f"{path}.{name}", inner)


def _values(path, values):
    for name, inner in values.items() if isinstance(values, dict) else ():
        yield f"{path}.{name}"
        yield from _values(f"{path}.{name}", inner)


if __name__ == "__main__":
    RECORD.write_text("\n".join(sorted({*RECORD.read_text().splitlines(), *surface()})) + "\n")
