"""Keeping a folder like a run's, by fetching only what has changed."""

import contextlib
import json
import os
import posixpath
from collections.abc import Mapping
from pathlib import Path

from rljob.errors import InputError
from rljob.experiments.cluster.pull import fetch, target
from rljob.experiments.cluster.pull.fetch import Source
from rljob.storage import kept_code, runs
from rljob.storage.outputs import writing

_EVENTS = "events.out.tfevents.*.rljob"
# If a file still has these last bytes of the copy in their place, it has only grown.
_OVERLAP_BYTES = 256


class Mirror:
    """A folder that it has kept before needs no `force` to go on with the same run."""

    def __init__(self, folder: Path, force: bool) -> None:
        self._folder, self._force = folder, force
        self._source: str | None = None
        self._versions: dict[str, object] = {}
        """Of each entry, as it was when it was fetched."""
        with contextlib.suppress(OSError, ValueError, TypeError):
            source, versions = json.loads((folder / target.FOLLOWED).read_bytes())
            self._source, self._versions = str(source), dict(versions)
        target.check(folder, force or self._source is not None)

    def update(self, source: Source) -> list[str] | None:
        """Returns the entries that it fetched, or None if the run has not begun."""
        # The result is written last, so if it is listed here then all that follows is final.
        root = source.versions()
        if runs.JOB not in root and runs.RESULT not in root:
            return None
        if str(source) != self._source:
            self._begin(str(source))
        events = _versions_in(source, runs.TENSORBOARD)
        # In order, since TensorBoard leaves a file for good once there is a later one.
        growing = {path: events[path] for path in sorted(events)}
        growing |= {name: root[name] for name in root.keys() & {runs.PROGRESS}}
        whole = {name: _only(root, name) for name in (runs.JOB, *kept_code.FILES)}
        whole |= {runs.POLICY: _versions_in(source, runs.POLICY)}
        whole |= {runs.RESULT: _only(root, runs.RESULT)}
        grown = [path for path in growing if self._is_stale(path, growing[path])]
        replaced = [name for name in whole if self._is_stale(name, whole[name])]
        for path in grown:
            self._extend(source, path)
        if replaced:
            paths = [path for name in replaced for path in whole[name]]
            entries = replaced
            if runs.RESULT in paths:
                paths += [*fetch.offline_wandb(source), *fetch.records(source)]
                entries = [*target.RECORDS, *replaced]
            target.write(self._folder, fetch.contents(source, paths), True, entries)
        if grown or replaced:
            self._versions = {**growing, **whole}
            self._write(target.FOLLOWED, json.dumps([self._source, self._versions]).encode())
        return grown + [name for name in replaced if whole[name]]

    def _begin(self, source: str) -> None:
        """Another run's curves would be drawn as part of this one's."""
        target.check(self._folder, self._force)
        events = self._events_folder()
        target.write(self._folder, {}, True)
        with writing(events):
            for file in events.glob(_EVENTS):
                file.unlink()
        self._source, self._versions = source, {}
        self._write(target.FOLLOWED, json.dumps([source, {}]).encode())

    def _is_stale(self, entry: str, version: object) -> bool:
        is_missing = bool(version) and not (self._folder / entry).exists()
        return is_missing or (self._versions.get(entry) or None) != (version or None)

    def _extend(self, source: Source, path: str) -> None:
        """In place, so that a reader which has the file open sees it grow."""
        file = self._folder / path
        with writing(file):
            if path != runs.PROGRESS:
                self._events_folder().mkdir(exist_ok=True)
            if file.is_symlink():
                file.unlink()
            descriptor = os.open(file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            with os.fdopen(descriptor, "r+b") as copy:
                start = copy.seek(max(0, copy.seek(0, os.SEEK_END) - _OVERLAP_BYTES))
                known, rest = copy.read(), source.read(path, start) or b""
                if rest.startswith(known):
                    copy.write(_whole_rows(path, rest[len(known) :]))
                    return
        # A resume has cut rows off, or a new column has changed them all.
        self._write(path, _whole_rows(path, source.read(path) or b""))

    def _write(self, path: str, content: bytes) -> None:
        target.write(self._folder, {path: content}, True, [path])

    def _events_folder(self) -> Path:
        if (events := self._folder / runs.TENSORBOARD).is_symlink():
            raise InputError(f"{events} is a link: choose another folder with --out")
        return events


def _whole_rows(path: str, content: bytes) -> bytes:
    return fetch.whole_rows(content) if path == runs.PROGRESS else content


def _versions_in(source: Source, folder: str) -> dict[str, str]:
    found = (source / folder).versions().items()
    return {posixpath.join(folder, name): each for name, each in found if fetch.is_plain(name)}


def _only(versions: Mapping[str, str], name: str) -> dict[str, str]:
    return {name: versions[name]} if name in versions else {}
