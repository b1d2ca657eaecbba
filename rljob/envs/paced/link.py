"""The socket between an actor and one of its workers. A message is some bytes and some JSON."""

import contextlib
import json
import socket
import struct
from typing import Any

_SIZES = struct.Struct("II")

Notes = dict[str, Any]


class Link:
    """Each end sends one message and then waits for one, so none is ever left in a buffer."""

    def __init__(self, end: socket.socket) -> None:
        self._socket, self._reader = end, end.makefile("rb")
        self.fileno = end.fileno

    def send(self, row: Any = b"", notes: Notes | None = None) -> None:
        text = json.dumps(notes).encode() if notes else b""
        self._socket.sendall(b"".join((_SIZES.pack(len(row), len(text)), row, text)))

    def receive(self, row: Any = b"") -> Notes:
        """Fills `row`, if the message has bytes. Raises EOFError once the other end is gone."""
        if len(sizes := self._reader.read(_SIZES.size)) < _SIZES.size:
            raise EOFError
        size, length = _SIZES.unpack(sizes)
        if size and self._reader.readinto(row) < size:
            raise EOFError
        if len(text := self._reader.read(length)) < length:
            raise EOFError
        return json.loads(text) if text else {}

    def finish(self) -> None:
        """Tells the other end that nothing more will come."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def await_end(self, seconds: float) -> None:
        with contextlib.suppress(OSError):
            self._socket.settimeout(max(seconds, 1e-3))
            while self._socket.recv(2**16):
                pass

    def close(self) -> None:
        self._reader.close()
        self._socket.close()
