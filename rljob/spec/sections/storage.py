"""Where a run is kept, and how often it is saved."""

from typing import Annotated

from pydantic import Field

from rljob.spec.sections.base import MAX_COUNT, ObjectName, Section, form
from rljob.spec.sections.rules import at_most_one_of, equals, has, may_refer, require

Size = Annotated[
    str,
    Field(max_length=32),
    form(r"[1-9][0-9]*(\.[0-9]+)?[MGTP]i?", "a size such as 500Mi or 10Gi"),
]
Uri = Annotated[
    str,
    Field(max_length=1024),
    form(r"[a-z][-a-z0-9+.:]*://[!-~]+", "a URI such as s3://bucket/runs, with no spaces"),
]
Folder = Annotated[str, Field(min_length=1, max_length=4096)]


class Checkpoint(Section):
    """What a run saves in order to carry on, and what it starts from."""

    interval_seconds: float = Field(60.0, gt=0)
    """Seconds between checkpoints. One is also written when the learner is told to stop."""
    keep: int = Field(3, ge=1, le=10_000)
    """How many of the latest checkpoints are kept."""
    snapshots: int | None = Field(None, ge=0, le=10_000)
    """The most policies of earlier steps that are kept. Unless set, it is 10, within 128 MiB."""
    snapshot_env_steps: int | None = Field(None, ge=1, le=MAX_COUNT)
    """Env steps between them, which double when there would be too many.

    Unless set, it is the interval of `evaluation`, or else 10,000.
    """
    init_from: Folder | None = None
    """An earlier run's folder or one of its snapshots, as a path, an fsspec URI or `rljob://NAME`.

    Only its weights are taken. A run of `bc` or `iql` also gives its model and connectors.
    """
    resume_from: Folder | None = None
    """An earlier run's folder, as a path, an fsspec URI or `rljob://NAME`, to carry on from."""

    rules = (
        at_most_one_of("initFrom", "resumeFrom"),
        may_refer("initFrom"),
        may_refer("resumeFrom"),
    )


class Storage(Section):
    """The volume or the bucket that holds the run folder. Cluster only."""

    uri: Uri | None = None
    """An fsspec URI, such as `s3://bucket/runs`, below which the run folder is made."""
    secret_name: ObjectName | None = None
    """A Secret whose keys become the learner's environment, such as `AWS_ACCESS_KEY_ID`."""
    claim_name: ObjectName | None = None
    """A PersistentVolumeClaim of your own. Without it or `uri`, the operator makes one."""
    size: Size | None = None
    """Size of the claim that the operator makes.

    Unless set, it is 1Gi. An algorithm with a replay adds each learner's memory limit, or without
    one 8 KiB for each step of `capacity`.
    """
    storage_class_name: ObjectName | None = None
    """Storage class of the claim that the operator makes."""
    retain: bool = True
    """Keep the claim that the operator made when the RLJob is deleted."""

    rules = (
        require(
            "claimName names a claim that exists, so set neither size nor storageClassName",
            ~(has("claimName") & has("size", "storageClassName")),
        ),
        require(
            "uri needs no claim, so set none of claimName, size, storageClassName and retain",
            ~has("uri") | (equals("retain", True) & ~has("claimName", "size", "storageClassName")),
        ),
    )
