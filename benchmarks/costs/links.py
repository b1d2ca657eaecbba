"""A link on loopback that delays what crosses it, and that can be cut."""

import asyncio
import contextlib
import threading
import time
from concurrent.futures import Future


class Link:
    """Forwards connections from its own `port` to another, after `delay` seconds each way."""

    def __init__(self, target: int) -> None:
        self._target, self.delay = target, 0.0
        self.cut = False
        """While it is, nothing crosses and nothing is closed, as in a partition."""
        started: Future[int] = Future()
        threading.Thread(target=lambda: asyncio.run(self._serve(started)), daemon=True).start()
        self.port = started.result()

    async def _serve(self, started: "Future[int]") -> None:
        server = await asyncio.start_server(self._join, "127.0.0.1", 0)
        started.set_result(server.sockets[0].getsockname()[1])
        await server.serve_forever()

    async def _join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError), contextlib.closing(writer):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        underway: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def take() -> None:
            with contextlib.suppress(OSError):
                while data := await reader.read(2**20):
                    underway.put_nowait((time.monotonic() + self.delay, data))
            underway.put_nowait((0, b""))

        taking = asyncio.create_task(take())
        while True:
            due, data = await underway.get()
            await asyncio.sleep(max(0, due - time.monotonic()))
            while self.cut:
                await asyncio.sleep(0.05)
            if not data or writer.is_closing():
                break
            writer.write(data)
        writer.close()
        await taking
