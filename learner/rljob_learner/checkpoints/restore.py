"""What a run starts from: its own checkpoint, an earlier run, or nothing."""

import logging
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rljob.connectors.pipelines import below
from rljob.errors import InputError, StorageError
from rljob.policies import policy_files
from rljob.policies.spec import Weights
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
    task = spec.environment.to_dict()
    environment = {key: task.get(key) for key in ("id", "factory", "kwargs", "wrappers")}
    return {"environment": environment, "algorithm": algorithm, "policies": described}


def find(spec: Spec, policies: Mapping[str, TorchPolicy], folder: RunFolder) -> Checkpoint | None:
    """Leaves the first weights in the policies. A run's own checkpoint comes before all else."""
    source, checkpoint = folder.root, folder.checkpoints.latest()
    try:
        if checkpoint is None and spec.checkpoint.resume_from:
            source = Folder(spec.checkpoint.resume_from)
            checkpoint = CheckpointFiles(source / runs.CHECKPOINTS).latest()
            if checkpoint is None:
                raise InputError(f"checkpoint.resumeFrom: {source} is no run with a checkpoint")
        elif checkpoint is None and spec.checkpoint.init_from:
            _take_weights(Folder(spec.checkpoint.init_from), policies)
    except StorageError as error:
        raise InputError(f"spec.checkpoint: {error}") from None
    if checkpoint is None:
        return None
    differences = list(_differences(checkpoint["identity"], identity(spec, policies), ""))
    if differences:
        raise misfit(str(source), "; ".join(differences[:_MOST_DIFFERENCES]))
    for name, policy in policies.items():
        policy.load_stored_weights(
            below(checkpoint["weights"], name), f"the checkpoint of {source}"
        )
    log.info("carrying on from update %d of %s", checkpoint["training"]["updates"], source)
    return Checkpoint(str(source), checkpoint)


def misfit(source: str, difference: str) -> InputError:
    return InputError(f"the checkpoint of {source} does not fit the manifest: {difference}")


def evaluated_policy(source: Folder) -> tuple[Weights, dict[str, str]] | None:
    """A run's policy with the notes on its evaluation, unless it is absent or damaged."""
    try:
        if policy_files.exists(source / runs.POLICY):
            return policy_files.load_weights(source / runs.POLICY)
    except InputError as error:
        log.error("%s; the next evaluation will replace it", error)
    return None


def _take_weights(source: Folder, policies: Mapping[str, TorchPolicy]) -> None:
    folder = source if policy_files.exists(source) else source / runs.POLICY
    policy_specs, weights = policy_files.load(folder)
    names = [policy_spec.name for policy_spec in policy_specs]
    for name, policy in policies.items():
        if not policy.spec.frozen:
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
