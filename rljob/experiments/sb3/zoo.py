"""From an entry of the RL Baselines3 Zoo's hyperparameters to a manifest."""

import ast
import contextlib
import importlib
import re
import reprlib
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import yaml

from rljob.errors import InputError, about, suggestion
from rljob.experiments.sb3.settings import ALGORITHMS, Conversion
from rljob.spec import parse_job

MOST_BYTES = 2**20
_OF_PYTHON = ("policy_kwargs", "replay_buffer_kwargs", "normalize")
_ATARI = re.compile(r"(\w+)NoFrameskip-v[04]|ALE/(\w+)-v5")
_ATARI_WRAPPER = "stable_baselines3.common.atari_wrappers.AtariWrapper"
_PACKAGES = {
    "MiniGrid-": "minigrid",
    "BulletEnv": "pybullet_envs_gymnasium",
    "Fetch": "gymnasium_robotics",
}


class Converted(NamedTuple):
    manifest: dict[str, Any]
    unmatched: list[str]
    """The settings that have no counterpart, and are left out."""
    differences: list[str]


def convert(file: Path, env_id: str, algorithm: str | None) -> Converted:
    """Nothing in the file is run, although the Zoo itself evaluates some of its texts."""
    algorithm = (algorithm or file.stem).lower()
    if algorithm not in ALGORITHMS:
        raise InputError(
            f"{algorithm:.40} is none of {', '.join(ALGORITHMS)}: if {file} holds the settings of "
            "one of those, name it with --algorithm"
        )
    key, entry = _entry(file, env_id)
    with about(f"{file}, {key}"):
        try:
            return _converted(entry, env_id, algorithm)
        except InputError:
            raise
        except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
            raise InputError(f"a setting has a value of the wrong kind: {error!s:.200}") from None


def _entry(file: Path, env_id: str) -> tuple[str, dict[str, Any]]:
    try:
        with file.open("rb") as opened:
            content = opened.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(f"{file} has over {MOST_BYTES >> 20} MiB")
        entries = yaml.safe_load(content)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{file} is not plain YAML: {' '.join(str(error).split()):.300}") from None
    if not isinstance(entries, dict) or not all(isinstance(e, dict) for e in entries.values()):
        raise InputError(f"{file} must have the settings of each environment under its id")
    keys = [env_id, "atari" if _ATARI.fullmatch(env_id) else "default"]
    if (key := next(filter(entries.__contains__, keys), None)) is None or (
        key == "default" and _spaces(env_id) is None
    ):
        raise InputError(f"{file} has no entry {env_id}{suggestion(env_id, map(str, entries))}")
    return key, entries[key]


def _converted(entry: Mapping[str, Any], env_id: str, algorithm: str) -> Converted:
    given = {k: _python(k, v) if k in _OF_PYTHON else _number(v) for k, v in entry.items()}
    for name in _OF_PYTHON:
        if not isinstance(given.get(name) or {}, dict) and given[name] is not True:
            raise InputError(f"{name} must be a dict, unlike {reprlib.repr(given[name])}")
    if "n_timesteps" not in given:
        raise InputError("n_timesteps is missing")
    steps, envs = int(given.pop("n_timesteps")), given.pop("n_envs", 1)
    conversion = Conversion(algorithm, given, steps, envs)
    environment = _environment(conversion, env_id)
    spec = {"environment": environment, **conversion.spec}
    spec["connectors"] = _connectors(conversion, algorithm, env_id)
    name = re.sub("[^a-z0-9]+", "-", f"{algorithm}-{env_id}".lower())[:40].strip("-")
    head = {"apiVersion": "rljob.dev/v1alpha1", "kind": "RLJob", "metadata": {"name": name}}
    parse_job(manifest := head | {"spec": _without_blanks(spec)})
    return Converted(manifest, conversion.unmatched, conversion.differences)


def _environment(conversion: Conversion, env_id: str) -> dict[str, Any]:
    listed, wrappers = conversion.left.pop("env_wrapper", []), []
    kwargs = conversion.left.pop("env_kwargs", {})
    for each in listed if isinstance(listed, list) else [listed]:
        [(path, own)] = each.items() if isinstance(each, dict) else [(each, None)]
        if path == _ATARI_WRAPPER and not own and (game := _ATARI.fullmatch(env_id)):
            kwargs = ({"repeat_action_probability": 0} if env_id.endswith("v4") else {}) | kwargs
            env_id = f"ALE/{game[1] or game[2]}-v5"
            conversion.differences.append("AtariWrapper: a lost life does not end an episode")
            continue
        wrappers.append({"name": ":".join(path.rsplit(".", 1)), "kwargs": own or None})
        if not path.startswith(("gymnasium.", "minigrid.")):
            conversion.differences.append(f"env_wrapper: {path} must be installed")
    package = next((own for part, own in _PACKAGES.items() if part in env_id), None)
    if not (env_id.startswith("ALE/") or ":" in env_id or _spaces(env_id)):
        conversion.differences.append(
            f"{env_id} cannot be made here, so its spaces are not checked"
        )
    named = f"{package}:{env_id}" if package and ":" not in env_id else env_id
    return {"id": named, "kwargs": kwargs or None, "wrappers": wrappers or None}


def _connectors(conversion: Conversion, algorithm: str, env_id: str) -> dict[str, Any]:
    normalize, agent = conversion.left.pop("normalize", False), list[dict[str, Any]]()
    own = dict(normalize) if isinstance(normalize, dict) else {}
    normalizes = bool(normalize) and own.pop("norm_obs", True)
    if normalize and own.pop("norm_reward", True) and algorithm != "ppo":
        conversion.differences.append("normalize: rewards are not normalised")
    if normalizes:
        parameters = {"clip": own.pop("clip_obs")} if "clip_obs" in own else None
        agent.append({"name": "NormalizeObservations", "parameters": parameters})
    elif algorithm != "ppo" and conversion.model["torso"] != "nature":
        conversion.differences.append("the network always standardises vectors of observations")
    conversion.left |= {f"normalize.{name}": value for name, value in own.items()}
    if any(each.startswith("AtariWrapper") for each in conversion.differences):
        agent.append({"name": "ClipRewards"})
    if (frames := conversion.left.pop("frame_stack", 1)) > 1:
        agent.append({"name": "StackFrames", "parameters": {"frames": frames}})
    acted = (_spaces(env_id) or (None, None))[1]
    if not isinstance(acted, gym.spaces.Box):
        if acted is not None or _ATARI.fullmatch(env_id):
            conversion.model.pop("initialDeviation", None)
        return {"agent": agent}
    # Its PPO acts in the environment's own units.
    is_unit = np.all(acted.low == -1) and np.all(acted.high == 1)
    return {
        "agent": agent,
        "action": [{"name": "ClipActions"}] if algorithm == "ppo" and not is_unit else None,
    }


def _spaces(env_id: str) -> tuple[gym.Space, gym.Space] | None:
    """Of an environment that Gymnasium or MiniGrid has, if it can be made here."""
    with (
        contextlib.suppress(ImportError, gym.error.Error),
        warnings.catch_warnings(action="ignore"),
    ):
        if env_id.startswith("MiniGrid-"):
            importlib.import_module("minigrid")
        with contextlib.closing(gym.make(gym.spec(env_id))) as env:
            return env.observation_space, env.action_space
    return None


def _python(name: str, value: Any) -> Any:
    """The value of a text such as `dict(activation_fn=nn.ReLU)`, with each name as a text."""

    def read(node: ast.expr) -> Any:
        match node:
            case ast.Call(func=ast.Name("dict"), args=[]):
                return {str(each.arg): read(each.value) for each in node.keywords}
            case ast.Dict():
                return {
                    str(k and read(k)): read(v) for k, v in zip(node.keys, node.values, strict=True)
                }
            case ast.List() | ast.Tuple():
                return list(map(read, node.elts))
            case ast.Name() | ast.Attribute():
                return ast.unparse(node)
        return ast.literal_eval(node)

    try:
        return read(ast.parse(value.strip(), mode="eval").body) if isinstance(value, str) else value
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(
            f"{name} must hold only values and names, unlike {reprlib.repr(value)}"
        ) from None


def _number(value: Any) -> Any:
    """The Zoo writes counts as floats, and YAML reads `1e5` as a text."""
    with contextlib.suppress(ValueError):
        value = float(value) if isinstance(value, str) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _without_blanks(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_without_blanks, value))
    if not isinstance(value, dict):
        return value
    return {
        k: v if k == "kwargs" else _without_blanks(v) for k, v in value.items() if v is not None
    }
