"""What a run starts from: its own checkpoint, an earlier run, or nothing."""

import logging
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from gymnasium import Space

from rljob import spaces
from rljob.connectors.pipelines import below
from rljob.errors import InputError
from rljob.policies import policy_files
from rljob.policies.planning import resuming
from rljob.policies.spec import PolicySpec, Weights
from rljob.policies.torch_policy import TorchPolicy, weights_of
from rljob.spec.job import Spec
from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob.storage.migrations import checkpoints
from rljob_learner.storage.checkpoint_files import CheckpointFiles
from rljob_learner.storage.run_folder import RunFolder
from rljob_learner.training.env_spec import EnvSpec

log = logging.getLogger(__name__)


class Checkpoint(NamedTuple):
    source: str
    """The run's folder that it is from."""
    state: dict[str, Any]


def header(spec: Spec, env: EnvSpec, policies: Mapping[str, TorchPolicy]) -> dict[str, Any]:
    """What a checkpoint holds beside the states of the learner's parts."""
    described = [policy.spec.to_dict() for policy in policies.values()]
    # Unlike those published, these have the statistics that came since the last update.
    held = {"identity": _identity(spec), "policies": described, "weights": weights_of(policies)}
    return held | ({"environment": env.to_list()} if spec.algorithm.is_offline else {})


def find(spec: Spec, folder: RunFolder) -> Checkpoint | None:
    """A run's own checkpoint comes before all else, and one that has trained must have it."""
    source, state = folder.root, folder.checkpoints.latest()
    if state is None and _has_trained(source):
        raise runs.checkpoints_are_gone(source)
    if state is None and spec.checkpoint.resume_from:
        source = Folder(spec.checkpoint.resume_from)
        with runs.named_by("spec.checkpoint"):
            state = CheckpointFiles(source / runs.CHECKPOINTS).latest()
        if state is None:
            raise InputError(f"checkpoint.resumeFrom: {source} is no run with a checkpoint")
    if state is None:
        return None
    checkpoints.upgrade(state, spec, source)
    resuming.require_same(state["identity"], _identity(spec), f"the checkpoint of {source}")
    checkpoint = Checkpoint(str(source), state)
    # Any other policy names only the code that the manifest does.
    taken = {each.name for each in spec.policies or () if each.init_from}
    built = [p for p in policy_specs(checkpoint).values() if p.pretrained or p.name in taken]
    policy_files.check_code(built, f"the checkpoint of {source}", source)
    return checkpoint


def policy_specs(checkpoint: Checkpoint | None) -> dict[str, PolicySpec]:
    stored = checkpoint.state["policies"] if checkpoint else ()
    return {each.name: each for each in map(PolicySpec.model_validate, stored)}


def spaces_of_live_job(spec: Spec, folder: RunFolder) -> dict[str, tuple[Space, Space]] | None:
    """By agent, if an operator runs the job and has seen it train."""
    if not os.environ.get("RLJOB_HAS_TRAINED"):
        return None
    return {
        agent: (spaces.from_json(policy.observation_space), spaces.from_json(policy.action_space))
        for policy in policy_specs(find(spec, folder)).values()
        for agent in policy.agents
    }


def env_of_dataset_job(spec: Spec, folder: RunFolder) -> EnvSpec | None:
    """As an actor described it to an earlier learner."""
    checkpoint = find(spec, folder) if spec.algorithm.is_offline else None
    described = checkpoint and checkpoint.state.get("environment")
    return EnvSpec.from_list(described) if described else None


def load_weights(policies: Mapping[str, TorchPolicy], checkpoint: Checkpoint) -> None:
    source, state = checkpoint
    for name, policy in policies.items():
        policy.load_stored_weights(below(state["weights"], name), f"the checkpoint of {source}")
    log.info("carrying on from update %d of %s", state["training"]["updates"], source)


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
    return runs.most_updates(run) > 0


def _identity(spec: Spec) -> dict[str, Any]:
    """What may not change between a checkpoint and the run that carries on, beside the policies."""
    algorithm = spec.algorithm.users_class or spec.algorithm.name
    task = spec.environment.to_dict() if spec.environment else {}
    environment = {key: task.get(key) for key in ("id", "factory", "kwargs", "wrappers")}
    # An address may change, since it says where a simulator is and not what it is.
    environment |= {"command": task["command"]} if "command" in task else {}
    return {"environment": environment, "algorithm": algorithm}
