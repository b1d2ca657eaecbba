"""Logged steps to learn from."""

from typing import Any, Literal

from pydantic import Field

from rljob.spec.sections.base import Section
from rljob.spec.sections.rules import may_refer
from rljob.spec.sections.storage import Folder


class Dataset(Section):
    """Logged steps. `bc` and `iql` train on them, and any replay is filled with them first."""

    uri: Folder
    """A Minari dataset's folder, or CSV, JSON Lines or Parquet files: a path, pattern or URI.

    `rljob://NAME/PATH` names files that another job has left in its run folder.
    """
    columns: dict[str, Any] = Field(default_factory=dict)
    """The column or list of columns for each field, such as `reward`, that has another name."""
    categories: dict[str, Any] | None = None
    """For each column of names, such as `left` and `right`, the list of them in their order.

    With no environment it may be left out, and the run's `job.yaml` then lists them.
    """
    decimal: Literal[".", ","] = "."
    """The decimal mark in CSV files."""
    actions: Literal["discrete", "continuous"] | None = None
    """For a table and no environment. Unless set, actions that are all whole are discrete."""
    bandit: bool | None = None
    """Each row of the table is an episode of one step.

    Unless set, it is so for a table with a `propensity` and no field that says what follows what.
    """
    held_out: float = Field(0.1, ge=0, le=0.5)
    """The share of the episodes that `bc` and `iql` only measure a loss on."""

    rules = (may_refer("uri", to_files=True),)
