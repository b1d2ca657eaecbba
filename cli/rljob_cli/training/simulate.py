"""`rljob simulate`: a dm_env_rpc server, each of whose worlds is a copy of a program."""

import contextlib
import itertools
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import numpy as np
import optree
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

from rljob import spaces
from rljob._runtime.user_code.imports import import_module
from rljob.envs.programs.env import ProgramEnv
from rljob.envs.simulators.remote import MOST_MESSAGE_BYTES, pb, tensors
from rljob.errors import InputError, SimulatorError, TrainingError

MOST_WORLDS = 1024
_stubs, _bounds, _nesting = (
    import_module(f"dm_env_rpc.v1.{name}")
    for name in ("dm_env_rpc_pb2_grpc", "tensor_spec_utils", "dm_env_flatten_utils")
)


def simulate(command: Sequence[str], host: str, port: int) -> None:
    server, bound = start(command, host, port)
    print(f"Serving {command[0]} at {host}:{bound}", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        server.wait_for_termination()
    server.stop(0).wait()


def start(command: Sequence[str], host: str, port: int) -> tuple[grpc.Server, int]:
    options = [("grpc.max_receive_message_length", MOST_MESSAGE_BYTES), ("grpc.so_reuseport", 0)]
    threads = ThreadPoolExecutor(MOST_WORLDS)
    server = grpc.server(threads, options=options, maximum_concurrent_rpcs=MOST_WORLDS)
    _stubs.add_EnvironmentServicer_to_server(_Service(command), server)
    try:
        bound = server.add_insecure_port(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
    except RuntimeError:
        raise InputError(f"cannot listen at {host}:{port}") from None
    server.start()
    return server, bound


class _Service:
    """A world belongs to the stream that created it, and ends with that."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command, self._lock, self._indices = command, threading.Lock(), set[int]()

    def Process(self, requests: Iterator[Any], _: Any) -> Iterator[Any]:
        with self._lock:
            self._indices.add(index := next(i for i in itertools.count() if i not in self._indices))
        world = _World(self._command, index)
        try:
            for request in requests:
                yield world.answer(request)
        finally:
            world.close()
            self._indices.discard(index)


class _World:
    def __init__(self, command: Sequence[str], index: int) -> None:
        self._command, self._index = command, index
        self._env: ProgramEnv | None = None
        self._seed: int | None = None
        self._is_running = False

    def answer(self, request: Any) -> Any:
        kind = request.WhichOneof("payload")
        try:
            return pb.EnvironmentResponse(
                **{kind: self._result(kind, getattr(request, kind or ""))}
            )
        except (InputError, SimulatorError, TrainingError) as error:
            code, message = grpc.StatusCode.INTERNAL, str(error)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            code, message = grpc.StatusCode.INVALID_ARGUMENT, f"{kind}: {error!r}"
        return pb.EnvironmentResponse(error={"code": code.value[0], "message": message})

    def close(self) -> None:
        env, self._env, self._is_running = self._env, None, False
        if env:
            env.close()

    def _result(self, kind: str, request: Any) -> dict[str, Any]:
        if kind == "create_world":
            self.close()
            kwargs = _nesting.unflatten_dict(_settings(request), ".")
            self._env = env = ProgramEnv(self._command[0], self._command, kwargs, self._index)
            self._actions = _Parts(env.action_space, "action")
            self._observations = _Parts(env.observation_space, "observation")
            return {"world_name": str(self._index)}
        if kind in ("leave_world", "destroy_world"):
            if kind == "destroy_world":
                self.close()
            return {}
        if self._env is None:
            raise ValueError("this stream has created no world")
        if kind == "step":
            return self._step(self._env, request)
        if kind not in ("join_world", "reset", "reset_world"):
            raise ValueError("it is not supported")
        settings = _settings(request)
        self._seed, self._is_running = settings.pop("seed", None), False
        if settings or not isinstance(self._seed, int | None):
            raise ValueError("its only setting is seed, which is a whole number")
        seen = self._observations.specs()
        seen[len(seen) + 1] = pb.TensorSpec(name="reward", dtype=pb.DataType.DOUBLE)
        specs = {"actions": self._actions.specs(), "observations": seen}
        return {} if kind == "reset_world" else {"specs": specs}

    def _step(self, env: ProgramEnv, request: Any) -> dict[str, Any]:
        """The first step of an episode takes no action."""
        reward, state = 0.0, pb.EnvironmentStateType.RUNNING
        if self._is_running:
            seen, reward, terminated, truncated, _ = env.step(self._actions.value(request.actions))
            if terminated or truncated:
                states = pb.EnvironmentStateType
                state = states.TERMINATED if terminated else states.INTERRUPTED
        else:
            (seen, _), self._seed = env.reset(seed=self._seed), None
        self._is_running = state == pb.EnvironmentStateType.RUNNING
        parts = dict(enumerate([*self._observations.arrays(seen), np.float64(reward)], 1))
        wanted = {uid: tensors.pack_tensor(parts[uid]) for uid in request.requested_observations}
        return {"state": state, "observations": wanted}


class _Parts:
    """The simple spaces within a space, which the protocol knows by their numbers from 1."""

    def __init__(self, space: Space, root: str) -> None:
        paths, self._parts, self._structure = optree.tree_flatten_with_path(spaces.as_tree(space))
        self._space, self._names = space, [".".join(map(str, path)) or root for path in paths]

    def specs(self) -> dict[int, Any]:
        return dict(enumerate(map(_spec, self._names, self._parts), 1))

    def arrays(self, value: Any) -> list[Any]:
        return [leaf[0] for leaf in optree.tree_leaves(spaces.stack(self._space, [value]))]

    def value(self, given: Any) -> Any:
        uids = range(1, len(self._parts) + 1)
        return self._structure.unflatten([tensors.unpack_tensor(given[uid]) for uid in uids])


def _spec(name: str, part: Space) -> Any:
    if part.shape is None:
        return pb.TensorSpec(name=name, dtype=pb.DataType.STRING)
    spec = pb.TensorSpec(
        name=name, shape=part.shape, dtype=tensors.np_type_to_data_type(part.dtype)
    )
    if isinstance(part, Discrete | MultiDiscrete):
        sizes = part.n if isinstance(part, Discrete) else part.nvec
        _bounds.set_bounds(spec, part.start, part.start + sizes - 1)
    elif isinstance(part, MultiBinary):
        _bounds.set_bounds(spec, 0, 1)
    elif isinstance(part, Box) and (part.bounded_below | part.bounded_above).any():
        _bounds.set_bounds(spec, part.low, part.high)
    return spec


def _settings(request: Any) -> dict[str, Any]:
    each = request.settings.items()
    return {key: np.asarray(tensors.unpack_tensor(value)).tolist() for key, value in each}
