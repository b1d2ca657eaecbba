"""A world on a dm_env_rpc server, as a Gymnasium environment."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import grpc
import gymnasium as gym
from gymnasium.spaces import Dict

from rljob._runtime.user_code.imports import import_module
from rljob.envs.simulators.deepmind import DmEnv
from rljob.errors import InputError, SimulatorError

import_module("dm_env_rpc", "dm_env_rpc needs rljob's extra 'dm'")
adaptor, connection, errors, pb, tensors = (
    import_module(f"dm_env_rpc.v1.{name}")
    for name in ("dm_env_adaptor", "connection", "error", "dm_env_rpc_pb2", "tensor_utils")
)

MOST_MESSAGE_BYTES = 2**26
# A sidecar that has crashed several times in a row is held back for about as long.
_CONNECT_SECONDS = 60
_INVALID = grpc.StatusCode.INVALID_ARGUMENT.value[0]
_OPTIONS = {
    "grpc.max_receive_message_length": MOST_MESSAGE_BYTES,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    # So that a Service spreads the worlds over its pods.
    "grpc.use_local_subchannel_pool": 1,
}


class RemoteEnv(gym.Env):
    """`settings` create the world. An observation or an action that has one part is that part."""

    def __init__(self, address: str, settings: Mapping[str, Any], index: int) -> None:
        self._address, self._world = address.replace("{index}", str(index)), None
        self._channel = grpc.insecure_channel(f"dns:///{self._address}", list(_OPTIONS.items()))
        try:
            self._env = self._join(settings)
        except BaseException:
            self.close()
            raise
        self._seen, self.observation_space = _sole_part(self._env.observation_space)
        self._done, self.action_space = _sole_part(self._env.action_space)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._link.seed = seed
        with self._explained("reset"):
            observation, info = self._env.reset()
        return observation[self._seen] if self._seen else observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        with self._explained("step"):
            observation, *rest = self._env.step({self._done: action} if self._done else action)
        return observation[self._seen] if self._seen else observation, *rest  # type: ignore[return-value]

    def close(self) -> None:
        if (world := self._world) is not None:
            self._world = None
            with contextlib.suppress(grpc.RpcError, errors.DmEnvRpcError, StopIteration):
                self._link.send(pb.LeaveWorldRequest())
                self._link.send(pb.DestroyWorldRequest(world_name=world))
        self._channel.close()

    def _join(self, settings: Mapping[str, Any]) -> DmEnv:
        try:
            grpc.channel_ready_future(self._channel).result(_CONNECT_SECONDS)
        except grpc.FutureTimeoutError:
            raise SimulatorError(
                f"no gRPC server has answered at {self._address} in {_CONNECT_SECONDS} s"
            ) from None
        self._link = _Link(self._channel)
        with self._explained("creating a world"):
            try:
                self._world = adaptor.create_world(self._link, settings)
            except (errors.DmEnvRpcError, ValueError, TypeError) as error:
                if getattr(error, "code", _INVALID) != _INVALID:
                    raise
                cause = getattr(error, "message", error)
                raise InputError(
                    f"environment.kwargs do not fit {self._address}: {cause}"
                ) from None
            return DmEnv(adaptor.join_world(self._link, self._world, {}))

    @contextlib.contextmanager
    def _explained(self, what: str) -> Iterator[None]:
        try:
            yield
        except errors.DmEnvRpcError as error:
            raise SimulatorError(f"{self._address} failed in {what}: {error.message}") from None
        except (grpc.RpcError, StopIteration) as error:
            cause = error.details() if isinstance(error, grpc.Call) else "it ended the stream"
            raise SimulatorError(f"{self._address} was lost in {what}: {cause}") from None


class _Link(connection.Connection):  # type: ignore[name-defined, misc]
    """The protocol has no seeding, so a reset offers the setting `seed` until one is refused."""

    seed: int | None = None
    _takes_seed = True

    def send(self, request: Any) -> Any:
        if isinstance(request, pb.ResetRequest) and self.seed is not None and self._takes_seed:
            try:
                return super().send(
                    pb.ResetRequest(settings={"seed": tensors.pack_tensor(self.seed)})
                )
            except errors.DmEnvRpcError:
                self._takes_seed = False
        return super().send(request)


def _sole_part(space: Any) -> tuple[str | None, gym.Space]:
    return (
        next(iter(space.items())) if isinstance(space, Dict) and len(space) == 1 else (None, space)
    )
