"""A program as a Gymnasium environment. `docs/reference/simulator-protocol.md` has the protocol."""

import logging
import math
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
from pydantic_core import from_json

from rljob.envs.programs import description, values
from rljob.envs.programs.process import MOST_LINE_BYTES, Process
from rljob.errors import TrainingError, suggestion

log = logging.getLogger(__name__)

VERSION = 1

_RESET_FIELDS = frozenset({"observation", "info", "bytes"})
_STEP_FIELDS = _RESET_FIELDS | {"reward", "terminated", "truncated"}
_PATIENCE_SECONDS = 10
_SHOWN_BYTES = 300


class Attributes(SimpleNamespace):
    """Those that a program has declared, where a schedule finds and sets them."""


class ProgramEnv(gym.Env):
    """`begin_reset` and `begin_step` send the next call's request ahead, so that many overlap."""

    def __init__(
        self, name: str, command: Sequence[str], kwargs: Mapping[str, Any], index: int
    ) -> None:
        self._name, self._kwargs = name, kwargs
        self._command = [word.replace("{index}", str(index)) for word in command]
        self.observation_space, self.action_space = self._start()
        # Under this name, it counts as the next layer of the environment.
        self._env = Attributes(**self._told)
        self._observed = values.reader(self.observation_space, "observation")
        self._most_bytes = values.most_bytes(self.observation_space)
        self._is_discrete = isinstance(self.action_space, gym.spaces.Discrete)

    def begin_reset(self, seed: int | None = None) -> None:
        self._ask(b'{"type":"reset"' if seed is None else b'{"type":"reset","seed":%d' % seed)

    def begin_step(self, action: Any) -> None:
        if self._is_discrete:
            self._ask(b'{"type":"step","action":%d' % action)
        else:
            self._ask(b'{"type":"step","action":' + values.written(action))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if not self._is_asked:
            self.begin_reset(seed)
        try:
            self.latest, reply = self._answer(_RESET_FIELDS)
            return self.latest, _info(reply)
        except ValueError as error:
            raise self._refusal("reset", error) from None

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._is_asked:
            self.begin_step(action)
        try:
            self.latest, reply = self._answer(_STEP_FIELDS)
            reward: Any = reply.get("reward")
            if type(reward) not in (float, int) or not math.isfinite(reward):
                raise _misfit(reply, "reward", "a finite number")
            ends = _flag(reply, "terminated"), _flag(reply, "truncated")
            self.has_stepped = True
            return self.latest, reward, *ends, _info(reply)
        except (ValueError, OverflowError) as error:
            raise self._refusal("step", error) from None

    def begin_close(self) -> None:
        self._process.ask_to_end()

    def close(self, at_once: bool = False) -> None:
        self._process.close(at_once)

    def restart(self) -> None:
        """In a new process, which is told of the attributes that have been set."""
        self.close()
        self._start()

    def fileno(self) -> int:
        return self._process.fileno()

    def _start(self) -> tuple[gym.Space, gym.Space]:
        self._count, self._line, self._is_asked, self.has_stepped = 0, b"", False, False
        self._process = Process(self._name, self._command)
        try:
            return self._greet({"type": "start", "version": VERSION, "kwargs": self._kwargs})
        except BaseException:
            self.close()
            raise

    def _greet(self, request: Mapping[str, Any]) -> tuple[gym.Space, gym.Space]:
        self._process.write(values.written(request) + b"\n")
        if not self._process.answers_within(_PATIENCE_SECONDS):
            log.warning("%s has not replied yet: does it flush its standard output?", self._name)
        try:
            observation, action, self._told = description.read(self._reply())
        except ValueError as error:
            raise self._refusal("start", error) from None
        return observation, action

    def _ask(self, opening: bytes) -> None:
        if self._told and (now := vars(self._env)) != self._told:
            changed = {name: value for name, value in now.items() if value != self._told[name]}
            opening, self._told = opening + b',"set":' + values.written(changed), dict(now)
        self._process.write(opening + b"}\n")
        self._is_asked = True

    def _reply(self) -> dict[str, Any]:
        self._line = line = self._process.line()
        self._count, self._is_asked = self._count + 1, False
        try:
            reply = from_json(line, cache_strings="keys")
        except ValueError as error:
            raise ValueError(_why_not_json(line, error)) from None
        if type(reply) is not dict:
            raise ValueError("it is not a JSON object")
        return reply

    def _answer(self, fields: frozenset[str]) -> tuple[Any, dict[str, Any]]:
        if not fields.issuperset(reply := self._reply()):
            odd = next(name for name in reply if name not in fields)
            known = suggestion(odd, fields) or f"; the fields are {', '.join(sorted(fields))}"
            raise ValueError(f"{odd!r:.60} is not one of its fields{known}")
        if (value := reply.get("observation")) is None:
            raise _misfit(reply, "observation", "a value of its space")
        if (size := reply.get("bytes")) is not None:
            if type(size) is not int or not 0 <= size <= self._most_bytes:
                raise _misfit(reply, "bytes", f"a whole number up to {self._most_bytes}")
            value = values.with_arrays(self.observation_space, value, self._process.read(size))
        return self._observed(value), reply

    def _refusal(self, request: str, error: Exception) -> TrainingError:
        self.close()
        line = self._line.rstrip()
        shown = line[:_SHOWN_BYTES].decode(errors="replace") + "..." * (len(line) > _SHOWN_BYTES)
        shown = "".join(each if each.isprintable() else "?" for each in shown)
        return TrainingError(
            f"{self._name}, line {self._count} of its output, in reply to {request}: {error}\n"
            f"The line is: {shown}{self._process.last_errors()}".strip()
        )


def _flag(reply: Mapping[str, Any], field: str) -> bool:
    if (flag := reply.get(field, False)) not in (False, True):
        raise _misfit(reply, field, "true or false")
    return bool(flag)


def _info(reply: Mapping[str, Any]) -> dict[str, Any]:
    if type(info := reply.get("info", {})) is not dict:
        raise _misfit(reply, "info", "an object")
    return info


def _misfit(reply: Mapping[str, Any], field: str, wanted: str) -> ValueError:
    if field not in reply:
        return ValueError(f"{field} is missing")
    return ValueError(f"{field} must be {wanted}, not {values.written(reply[field]).decode():.60}")


def _why_not_json(line: bytes, error: ValueError) -> str:
    if len(line) >= MOST_LINE_BYTES:
        return f"it is longer than {MOST_LINE_BYTES >> 20} MiB: send large arrays as bytes"
    if not line.lstrip().startswith(b"{"):
        return "it is not a JSON object: write anything but replies to standard error"
    return f"it is not valid JSON ({str(error).replace('line 1 column', 'column')})"
