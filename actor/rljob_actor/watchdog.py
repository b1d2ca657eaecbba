"""Ending an actor whose simulator hangs, so that whoever started it starts another."""

import faulthandler
import math
import time
from typing import TextIO

HEARTBEAT_SECONDS = 0.5
"""An actor that only waits beats this often."""


class Watchdog:
    """Dumps the stack of a hang or a crash, even from native code that holds Python's lock."""

    def __init__(self, timeout: float, file: TextIO) -> None:
        self._timeout, self._file = timeout, file
        self._armed_at = -math.inf
        faulthandler.enable(file, all_threads=False)

    def heartbeat(self) -> None:
        # Arming starts a thread, which costs more than a small simulator's step.
        if (now := time.monotonic()) - self._armed_at >= HEARTBEAT_SECONDS:
            self._armed_at = now
            seconds = min(self._timeout, 10**7) + 2 * HEARTBEAT_SECONDS
            faulthandler.dump_traceback_later(seconds, file=self._file, exit=True)
