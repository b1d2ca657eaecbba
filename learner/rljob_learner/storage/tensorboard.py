"""TensorBoard's event file. The library's own writer would stall training on a full disk."""

import struct
import time
from collections.abc import Mapping
from typing import Any

from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.record_writer import masked_crc32c

from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob_learner.storage.append_only_file import AppendOnlyFile


class EventFile:
    def __init__(self, folder: Folder) -> None:
        name = f"events.out.tfevents.{time.time_ns()}.rljob"
        self.file = AppendOnlyFile(folder / runs.TENSORBOARD, name)
        self.file.header = self._record(Event(file_version="brain.Event:2"))

    def forget_after(self, env_steps: int) -> None:
        """TensorBoard then hides what earlier files say of later steps."""
        self._record(Event(step=env_steps + 1, session_log=SessionLog(status=SessionLog.START)))

    def add(self, row: Mapping[str, float | None]) -> None:
        event = Event(step=int(row["env_steps"] or 0))
        for name, value in row.items():
            if value is not None and name != "env_steps":
                event.summary.value.add(tag=name, simple_value=value)
        self._record(event)

    def add_video(self, env_steps: int, gif: bytes) -> None:
        event = Event(step=env_steps)
        image = event.summary.value.add(tag="evaluation").image
        image.width, image.height = struct.unpack("<HH", gif[6:10])
        image.colorspace, image.encoded_image_string = 3, gif
        self._record(event)

    def _record(self, event: Any) -> bytes:
        event.wall_time = time.time()
        content = event.SerializeToString()
        parts = (struct.pack("<Q", len(content)), content)
        record = b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts)
        self.file.add(record)
        return record
