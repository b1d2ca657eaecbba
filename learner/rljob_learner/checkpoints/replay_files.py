"""A replay on storage: parts named after their checksums, and an index that is written last."""

import contextlib
import json
import logging
import math
import shutil
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import safetensors.torch
import torch

from rljob.errors import StorageError
from rljob.replay import Replay
from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob_learner.checkpoints.files import FORMAT_VERSION, checksum
from rljob_learner.storage.writer import Writer

log = logging.getLogger(__name__)

_INDEX = "index.json"
_PART_BYTES = 32 * 2**20

Contents = Mapping[str, torch.Tensor]


class Replays:
    """The replays of one learner, by their policies' names."""

    def __init__(self, replays: Mapping[str, Replay], run: Folder, rank: int) -> None:
        self._replays, self._run, self._rank, self._writer = replays, run, rank, Writer()

    def restore(self, source: Folder, env_steps: int) -> None:
        for name, replay in self._replays.items():
            replay.when_allocated = partial(restore, replay, self._folder(source, name), env_steps)

    def advance(self, env_steps: int, checkpointed: bool) -> None:
        """Call it in each pass of the loop."""
        for name, replay in self._replays.items():
            if checkpointed and replay.nbytes and is_small(replay):
                self._submit(name, env_steps, math.inf)

    def finish(self, env_steps: int, deadline: float) -> None:
        for name, replay in self._replays.items():
            if replay.nbytes:
                self._submit(name, env_steps, deadline)
        self._writer.wait(self._replays, lambda: time.monotonic() > deadline)

    def _submit(self, name: str, env_steps: int, deadline: float) -> None:
        folder = self._folder(self._run, name)
        self._writer.submit(name, saver(self._replays[name], folder, env_steps, deadline))

    def _folder(self, run: Folder, policy: str) -> Folder:
        return run / f"{runs.CHECKPOINTS}/replay-{self._rank}-{policy}"


def is_small(replay: Replay) -> bool:
    """Small enough to be copied between two updates."""
    return _size(replay.contents(replay.counts())) <= _PART_BYTES


def saver(replay: Replay, folder: Folder, env_steps: int, deadline: float) -> Callable[[], None]:
    """The result saves the replay, which may change meanwhile only if it `is_small`."""
    counts = replay.counts()
    contents = replay.contents(counts)
    if is_small(replay):
        contents = {name: tensor.to("cpu", copy=True) for name, tensor in contents.items()}
    index = {"formatVersion": FORMAT_VERSION, "form": replay.form(), "counts": counts}
    return partial(_save, contents, index | {"envSteps": env_steps}, folder, deadline)


def restore(replay: Replay, folder: Folder, env_steps: int) -> None:
    """Leaves the replay empty, and says so, unless all of it can be put back."""
    try:
        if (text := folder.read(_INDEX)) is None:
            raise ValueError("none was saved")
        index = json.loads(text)
        if index["formatVersion"] > FORMAT_VERSION or index["form"] != replay.form():
            raise ValueError("the saved one has another size or layout")
        if env_steps - index["envSteps"] > replay.capacity:
            raise ValueError("the saved one is so old that the run had overwritten all of it")
        parts = _parts(replay.contents(index["counts"]), len(index["parts"]))
        for views, name in zip(parts, index["parts"], strict=True):
            if _name(content := folder.read(name) or b"") != name:
                raise ValueError(f"{folder}/{name} is damaged")
            for key, tensor in safetensors.torch.load(content).items():
                views[key].copy_(tensor)
        replay.adopt(index["counts"])
    except (StorageError, ValueError, KeyError, TypeError, RuntimeError) as error:
        replay.adopt(None)
        log.warning("refilling the replay before the next update: %s", error)


def _save(contents: Contents, index: dict[str, Any], folder: Folder, deadline: float) -> None:
    """The replay that was saved before stays until this one is whole."""
    before, written = None, list[str]()
    try:
        before = folder.names()
        _write_parts(contents, folder, deadline, written)
        folder.write(_INDEX, json.dumps(index | {"parts": written}).encode())
        unused = set(before) - {_INDEX, *written}
    except StorageError as error:
        log.warning("the replay was not saved: %s", error)
        unused = set(written) - set(before or ())
    with contextlib.suppress(StorageError):
        for name in unused:
            folder.remove(name)


def _write_parts(contents: Contents, folder: Folder, deadline: float, written: list[str]) -> None:
    """Gives up as soon as the rate shows that it would not end by `deadline`."""
    size = _size(contents)
    if folder.local:
        existing = next(path for path in folder.local.absolute().parents if path.exists())
        if 2 * size > shutil.disk_usage(existing).free:
            raise StorageError(
                f"its {size >> 20} MiB would take over half of the room that is left"
            )
    parts, start = _parts(contents, max(1, math.ceil(size / _PART_BYTES))), time.monotonic()
    for views in parts:
        each = (time.monotonic() - start) / max(1, len(written))
        if time.monotonic() + each * (len(parts) - len(written)) > deadline:
            raise StorageError(f"its {size >> 20} MiB do not fit the grace period")
        content = safetensors.torch.save({k: v.to("cpu", copy=True) for k, v in views.items()})
        written.append(_name(content))
        folder.write(written[-1], content)


def _parts(contents: Contents, count: int) -> list[dict[str, torch.Tensor]]:
    pieces = {key: tensor.tensor_split(count) for key, tensor in contents.items()}
    return [{key: each[part] for key, each in pieces.items()} for part in range(count)]


def _size(contents: Contents) -> int:
    return sum(tensor.nbytes for tensor in contents.values())


def _name(content: bytes) -> str:
    return f"{checksum(content)}.safetensors"
