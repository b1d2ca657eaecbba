"""Minari's datasets, read and written by Minari itself."""

import contextlib
import json
import tempfile
from collections.abc import Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import optree
from gymnasium.spaces import Text

from rljob import spaces
from rljob._runtime.deferring_file import DeferringFile
from rljob._runtime.imports import import_module
from rljob.data.datasets import checks
from rljob.data.datasets.step_file import NUMBER, Steps
from rljob.envs.agents import AgentSpaces
from rljob.errors import InputError

EXTRA = "datasets need rljob's extra 'offline'"
METADATA = "metadata.json"


@contextlib.contextmanager
def read(
    files: Any, folder: str, wanted: AgentSpaces | None
) -> Iterator[tuple[AgentSpaces, Iterator[Steps]]]:
    """`folder` holds `METADATA`. Minari reads only a disk, so another store's files are copied."""
    storages = import_module("minari.dataset.minari_storage", EXTRA).MinariStorage
    with tempfile.TemporaryDirectory() as copy:
        local = folder
        if "file" not in files.protocol:
            files.get(f"{folder}/", f"{copy}/", recursive=True)
            local = copy
        try:
            # Without them, Minari would import and run whatever the file names as its environment.
            itemgetter("observation_space", "action_space")(storages.read_raw_metadata(local))
            storage = storages.read(local)
        except (KeyError, ValueError, TypeError, AssertionError, NotImplementedError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{folder}/{METADATA} is damaged: {cause}") from None
        own = AgentSpaces(*map(spaces.canonical, (storage.observation_space, storage.action_space)))
        for kind, theirs, ours in zip(own._fields, own, wanted or own, strict=True):
            if _shapes(theirs) != _shapes(ours):
                raise InputError(f"{folder} has the {kind} space {theirs}, and the job {ours}")
        yield wanted or own, _episodes(storage, wanted or own, folder)


def _shapes(space: Any) -> Any:
    return optree.tree_map(lambda part: str(part.shape), spaces.as_tree(space))


def _episodes(storage: Any, agent: AgentSpaces, folder: str) -> Iterator[Steps]:
    for index, episode in enumerate(storage.get_episodes(range(storage.total_episodes))):
        if not (count := len(episode["rewards"])):
            continue
        field = "observation"
        try:
            # A simulator may overstep the bounds that it declares, and training accepts that.
            seen = _conformed(agent.observation, episode["observations"], count + 1, bounded=False)
            field = "reward"
            reward = checks.conform(NUMBER, np.asarray(episode["rewards"]))
            field = "action"
            action = _conformed(agent.action, episode["actions"], count, bounded=True)
            before, after = (optree.tree_map(itemgetter(s), seen) for s in np.s_[:-1, 1:])
            checks.check_masks(agent.action, before, action)
        except ValueError as error:
            step = f", step {error.row}" if isinstance(error, checks.BadValue) else ""
            raise InputError(f"{folder}, episode {index}{step}: the {field} is {error}") from None
        last = np.arange(count) == count - 1
        terminated = last & bool(episode["terminations"][-1])
        yield Steps(before, action, reward, terminated, last, after, knows_next=last)


def _conformed(space: Any, values: Any, count: int, bounded: bool) -> Any:
    def one(part: Any, leaf: Any) -> np.ndarray:
        if len(leaf) != count:
            raise ValueError(f"there {len(leaf)} times, where {count} are needed")
        return checks.conform(
            part, np.asarray(leaf, object if isinstance(part, Text) else None), bounded
        )

    return optree.tree_map(one, spaces.as_tree(space), values)


def write(folder: Path, dataset_id: str, agent: AgentSpaces, episodes: Iterable[Any]) -> int:
    """Takes the keywords of each episode's `EpisodeBuffer`. Returns the number of steps."""
    minari = import_module("minari", EXTRA)
    storage = minari.dataset.minari_storage.MinariStorage.new(
        folder / "data", *agent, data_format="hdf5", jpeg_encoding=False
    )
    storage.update_metadata({"dataset_id": dataset_id, "minari_version": minari.__version__})
    with DeferringFile(storage._file_path, "r+") as file:
        # Minari has no public way to be given an open file.
        storage._file_path, written = file, file.until_failure(episodes)
        storage.update_episodes(minari.data_collector.EpisodeBuffer(**each) for each in written)
    return int(json.loads((folder / "data" / METADATA).read_bytes())["total_steps"])
