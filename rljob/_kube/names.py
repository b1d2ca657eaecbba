"""The names, labels and ports of a job and its children, for the operator and the commands."""

import re
import secrets
from datetime import datetime
from typing import Literal

Role = Literal["actor", "learner"]
AnyRole = Role | Literal["upload"]

JOB_LABEL = "rljob.dev/job"
SEARCH_LABEL = "rljob.dev/search"
SERVER_LABEL = "rljob.dev/server"
# Each has the owner's name for its value. Of several on one object, the first counts.
OWNER_LABELS = {"RLJob": JOB_LABEL, "RLSearch": SEARCH_LABEL, "RLServer": SERVER_LABEL}
ROLE_LABEL = "rljob.dev/role"
GROUP_LABEL = "rljob.dev/group"
# Tells a job's pods from those of a deleted job with the same name.
UID_LABEL = "rljob.dev/uid"
# A digest of the part of the spec that a child was made from.
REVISION_ANNOTATION = "rljob.dev/revision"
INDEX_LABEL = "batch.kubernetes.io/job-completion-index"
KUEUE = "kueue.x-k8s.io"
QUEUE_LABEL = f"{KUEUE}/queue-name"
SWEPT_LABEL_PREFIX = "sweep.rljob.dev/"
# Labels cannot spell every value, so this has them as they would be given to --set.
SWEPT_ANNOTATION = "rljob.dev/swept"
# On a search's claim: the run folder of its best trial.
WINNER_ANNOTATION = "rljob.dev/winner"
# On an actor's pod: the first and the last value of `index` for its environments, as in 16-31.
INDICES_ANNOTATION = "rljob.dev/indices"
SYNC_OPTIONS_ANNOTATION = "argocd.argoproj.io/sync-options"

MANAGER = "rljob-operator"
LONGEST_JOB_NAME = 40
TOKEN_KEY = "token"

LEARNER_PORT = 50051
METRICS_PORT = 9090
# Istio's ambient mode tunnels every connection through this port.
AMBIENT_PORT = 15008

# The name of the RLServer that a pod belongs to.
SERVER_VARIABLE = "RLJOB_SERVER"
UPLOAD_FILE = "/tmp/code.zip"

# What a program has been given. It adds up all the variables whose names begin so.
CPU_VARIABLE = "RLJOB_REQUESTED_MILLICORES"
MEMORY_VARIABLE = "RLJOB_REQUESTED_BYTES"
GPU_VARIABLE = "RLJOB_REQUESTED_GPUS"
# The file in an actor's pod that shows its `INDICES_ANNOTATION`.
INDICES_VARIABLE = "RLJOB_INDICES_FILE"
# The run folders beside a trial's own whose checkpoints its learner removes, joined by commas.
FREES_VARIABLE = "RLJOB_FREES"

_SUFFIXES = {
    "ConfigMap": "manifest",
    "Deployment": "actors",
    "NetworkPolicy": "ingress",
    "PodGroup": "pods",
    "Service": "learner",
}
_CHILDREN = {
    "RLJob": re.compile(r"(.+)-(runs|upload(-\w+)?|learner-\d+(-\d+-\w+)?)"),
    "RLSearch": re.compile(r"(.+)-study(-\w+){0,2}"),
    "RLServer": re.compile(r"(.+)-server(-\w+){0,2}"),
}
_RUN_FOLDER = re.compile(r"(.+)-[0-9]{8}-[0-9]{6}-[0-9a-f]{5}")


def unique(prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(4)}"


def indices_in(annotation: str) -> range:
    bounds = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", annotation)
    return range(int(bounds[1]), int(bounds[2]) + 1) if bounds else range(0)


def learner_job(job: str, restarts: int) -> str:
    return f"{job}-learner-{restarts}"


def upload(job: str) -> str:
    """The Job that takes the code from `rljob submit`."""
    return f"{job}-upload"


def child(job: str, kind: str) -> str:
    """Of a kind of which a job owns one."""
    return f"{job}-{_SUFFIXES[kind]}"


def actors(job: str, group: str) -> str:
    """The Deployment of a group of actors. The one group of a job that lists none has no name."""
    return child(job, "Deployment") + (f"-{group}" if group else "")


def claim(job: str) -> str:
    return f"{job}-runs"


def trials(search: str) -> str:
    """The claim that they share."""
    return f"{search}-trials"


def secret(job: str, uid: str, rotations: int | None = None) -> str:
    """The operator cannot read a Secret to see whose it is, so the name must be the job's alone.

    New keys need a new name, since a kubelet goes on serving an immutable Secret from its cache.
    """
    return f"{job}-keys-{uid[:13]}" + (f"-{rotations}" if rotations else "")


def credentials(job: str, uid: str) -> str:
    """The Secret for what a manifest had written out, made by `rljob submit` or the operator."""
    return f"{job}-credentials-{uid[:13]}"


def run_folder(job: str, created: datetime, uid: str) -> str:
    """A job's folders sort by their age."""
    return f"{job}-{created:%Y%m%d-%H%M%S}-{uid[:5]}"


def job_of_run_folder(folder: str) -> str | None:
    match = _RUN_FOLDER.fullmatch(folder)
    return match[1] if match else None


def study(search: str) -> str:
    """Of each of an RLSearch's own children. No name of a job's child ends like it."""
    return f"{search}-study"


def server(name: str) -> str:
    """Of each of an RLServer's children. No name of a job's child ends like it."""
    return f"{name}-server"


def owners_of_child(child: str) -> list[tuple[str, str]]:
    """The kind and name of each object that a claim, a Job or a pod of this name may belong to."""
    matches = ((kind, pattern.fullmatch(child)) for kind, pattern in _CHILDREN.items())
    owners = [(kind, match[1]) for kind, match in matches if match]
    # A group's name may hold anything that a job's does.
    grouped = (("RLJob", child[: each.start()]) for each in re.finditer("(?=-actors-)", child))
    return list(dict.fromkeys([*owners, *grouped]))


def selector(job: str, uid: str, role: AnyRole) -> dict[str, str]:
    return {JOB_LABEL: job, ROLE_LABEL: role, UID_LABEL: uid}
