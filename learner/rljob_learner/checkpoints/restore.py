"""What a run starts from: its own checkpoint, an earlier run, or nothing."""

import contextlib
import csv
import json
import logging
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rljob._redaction.recognition import masked
from rljob.connectors.pipelines import below
from rljob.errors import InputError, StorageError
from rljob.policies import policy_files
from rljob.policies.spec import REVISION, PolicySpec, Weights
from rljob.policies.torch_policy import TorchPolicy
from rljob.spec.job import Spec
from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob_learner.checkpoints.files import CheckpointFiles
from rljob_learner.storage.run_folder import RunFolder

log = logging.getLogger(__name__)

_MOST_DIFFERENCES = 3


class Checkpoint(NamedTuple):
    source: str
    """The run's folder that it is from."""
    state: dict[str, Any]


def identity(spec: Spec, policies: Mapping[str, TorchPolicy]) -> dict[str, Any]:
    """What may not change between a checkpoint and the run that carries on from it."""
    described = {
        name: {k: v for k, v in policy.spec.to_dict().items() if k not in ("name", "algorithm")}
        for name, policy in policies.items()
    }
    custom = spec.algorithm.custom
    algorithm = custom.name if custom else spec.algorithm.name
    task = spec.environment.to_dict() if spec.environment else {}
    environment = {key: task.get(key) for key in ("id", "factory", "kwargs", "wrappers")}
    return {"environment": environment, "algorithm": algorithm, "policies": described}


def find(spec: Spec, folder: RunFolder) -> Checkpoint | None:
    """A run's own checkpoint comes before all else, and one that has trained must have it."""
    source, state = folder.root, folder.checkpoints.latest()
    if state is None and _has_trained(source):
        raise runs.checkpoints_are_gone(source)
    if state is None and spec.checkpoint.resume_from:
        source = Folder(spec.checkpoint.resume_from)
        with _blaming_the_manifest():
            state = CheckpointFiles(source / runs.CHECKPOINTS).latest()
        if state is None:
            raise InputError(f"checkpoint.resumeFrom: {source} is no run with a checkpoint")
    if state is None:
        return None
    if "policy_specs" not in state:
        state["policy_specs"] = _policy_specs_of_format_1(spec, state, source)
    checkpoint = Checkpoint(str(source), state)
    # Any other policy is built from the manifest.
    taken = {each.name for each in spec.policies or () if each.init_from}
    built = [p for p in policy_specs(checkpoint).values() if p.pretrained or p.name in taken]
    policy_files.check_code(built, f"the checkpoint of {source}", source)
    return checkpoint


def policy_specs(checkpoint: Checkpoint | None) -> dict[str, PolicySpec]:
    texts = checkpoint.state["policy_specs"] if checkpoint else ()
    return {each.name: each for each in map(PolicySpec.model_validate_json, texts)}


def initial_revision(spec: Spec) -> int:
    """Weights from `checkpoint.initFrom` need the defaults that they were trained with."""
    if not spec.checkpoint.init_from:
        return REVISION
    with _blaming_the_manifest():
        stored, _ = policy_files.load(runs.policy_folder(Folder(spec.checkpoint.init_from)))
    return min((each.revision or 0 for each in stored if not each.frozen), default=REVISION)


def updates_of_policy(run: Folder, notes: Mapping[str, str]) -> int:
    """A policy of the first release does not say, and is at most as far as the last row."""
    return int(notes.get("updates") or _most_updates(run))


def load_weights(
    spec: Spec, policies: Mapping[str, TorchPolicy], checkpoint: Checkpoint | None
) -> None:
    """Those of the checkpoint, or else of `checkpoint.initFrom`, if there is either."""
    if checkpoint is None:
        if spec.checkpoint.init_from:
            with _blaming_the_manifest():
                _take_weights(Folder(spec.checkpoint.init_from), policies)
        return
    source, state = checkpoint
    there, here = masked(state["identity"]), masked(identity(spec, policies))
    if differences := list(_differences(there, here, "")):
        raise misfit(source, "; ".join(differences[:_MOST_DIFFERENCES]))
    for name, policy in policies.items():
        policy.load_stored_weights(below(state["weights"], name), f"the checkpoint of {source}")
    log.info("carrying on from update %d of %s", state["training"]["updates"], source)


def misfit(source: str, difference: str) -> InputError:
    return InputError(f"the checkpoint of {source} does not fit the manifest: {difference}")


def saved_policy(source: Folder) -> tuple[Weights, dict[str, str]] | None:
    """A run's policy with its notes, unless it is absent or damaged."""
    try:
        if policy_files.WEIGHTS in (source / runs.POLICY).names():
            return policy_files.load_weights(source / runs.POLICY)
    except InputError as error:
        log.error("%s; it will be replaced", error)
    return None


def _has_trained(run: Folder) -> bool:
    """The operator remembers that, even if the whole folder has been lost."""
    if os.environ.get("RLJOB_HAS_TRAINED") or (run / runs.POLICY).names():
        return True
    return _most_updates(run) > 0


def _most_updates(run: Folder) -> int:
    rows = csv.DictReader((run.read(runs.PROGRESS) or b"").decode(errors="replace").splitlines())
    return max(
        (int(row["updates"]) for row in rows if (row.get("updates") or "").isdecimal()), default=0
    )


def _policy_specs_of_format_1(spec: Spec, state: Mapping[str, Any], source: Folder) -> list[str]:
    """Its identity lacks only the algorithms, of which a frozen policy has its own."""
    saved = {}
    with contextlib.suppress(InputError):
        saved = {each.name: each.algorithm for each in policy_files.load(source / runs.POLICY)[0]}
    return [
        json.dumps(known | {"name": name, "algorithm": saved.get(name, spec.algorithm).to_dict()})
        for name, known in state["identity"]["policies"].items()
        if name in saved or not known["frozen"]
    ]


@contextlib.contextmanager
def _blaming_the_manifest() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise InputError(f"spec.checkpoint: {error}") from None


def _take_weights(source: Folder, policies: Mapping[str, TorchPolicy]) -> None:
    folder = runs.policy_folder(source)
    stored, weights = policy_files.load(folder)
    names = [each.name for each in stored]
    for name, policy in policies.items():
        if not (policy.spec.frozen or policy.spec.pretrained):
            if name not in names and len(names) > 1:
                raise InputError(f"{folder} has no policy named {name}, only {', '.join(names)}")
            own = below(weights, name if name in names else names[0])
            policy.load_stored_weights(own, str(folder))


def _differences(there: Any, here: Any, path: str) -> Iterator[str]:
    if isinstance(there, dict) and isinstance(here, dict):
        for key in there | here:
            inner = f"{path}.{key}".removeprefix(".")
            yield from _differences(there.get(key, "absent"), here.get(key, "absent"), inner)
    elif there != here:
        yield f"{path} is {there!s:.200} there and {here!s:.200} here"
