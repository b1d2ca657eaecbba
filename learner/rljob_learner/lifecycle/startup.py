"""What a run starts from: its policies, with their first weights, on their device."""

import contextlib
import logging
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch

from rljob._runtime.machine import threads
from rljob.data.datasets.step_file import StepFile
from rljob.envs.agents import SOLE_AGENT, state_from_json
from rljob.envs.batched.base import seeds
from rljob.errors import InputError, StorageError
from rljob.networks.precision import Precision, choose_precision
from rljob.policies import planning
from rljob.policies.connectors import load_into
from rljob.policies.torch_policy import TorchPolicy, weights_of
from rljob.policies.training import devices
from rljob.spec.job import RLJob, Spec
from rljob.spec.parsing.documents import read_documents
from rljob.storage import runs
from rljob.storage.folders import Folder
from rljob_learner.checkpoints import restore
from rljob_learner.distributed.group import Group
from rljob_learner.storage.run_folder import RunFolder
from rljob_learner.training.env_spec import EnvSpec

log = logging.getLogger(__name__)

# Apart from the seeds of the actors and of evaluations.
_SEED_STREAM = 3
# Below this many parameters, threads spend longer meeting than computing.
_SMALL_NETWORK = 100_000


class Start(NamedTuple):
    job: RLJob
    """With no default left open."""
    env: EnvSpec
    dataset: StepFile | None
    policies: Mapping[str, TorchPolicy]
    device: torch.device
    precision: Precision
    checkpoint: restore.Checkpoint | None
    has_trained: bool


def load_dataset(
    job: RLJob, env: EnvSpec | None, folder: Folder, heartbeat: Callable[[], None]
) -> tuple[RLJob, EnvSpec, StepFile]:
    """The job comes back with what was inferred of the dataset, so that job.yaml says it."""
    from rljob.data.datasets import loading  # Other jobs do without DuckDB's memory.

    spec, settings = job.spec, job.spec.dataset
    assert settings is not None
    if env and list(env.agents) != [SOLE_AGENT]:
        raise InputError("a dataset holds the steps of one agent, and the environment has many")
    agent, rewarded = env and env.agents[SOLE_AGENT], spec.algorithm.bc is None
    bandit = _was_bandit(spec, folder) if settings.bandit is None else settings.bandit
    file = loading.load(settings.changed(bandit=bandit), agent, rewarded, heartbeat)
    if file.categories:
        settings = settings.changed(categories=file.categories)
    if file.is_bandit:
        settings = settings.changed(bandit=True)
    job = job.changed(spec=spec.changed(dataset=settings))
    return job, env or EnvSpec({SOLE_AGENT: file.spaces}), file


def _was_bandit(spec: Spec, folder: Folder) -> bool | None:
    """A run that has trained goes on reading its table as it did."""
    source = folder if runs.most_updates(folder) else Folder(spec.checkpoint.resume_from or folder)
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError, StorageError):
        if runs.most_updates(source):
            return bool(
                read_documents(source.read(runs.JOB) or b"")[0]["spec"]["dataset"].get("bandit")
            )
    return None


def prepare(
    job: RLJob, env: EnvSpec, dataset: StepFile | None, folder: RunFolder, group: Group
) -> Start:
    """Gives every learner the leader's checkpoint and first weights, and a seed of its own."""
    found = group.broadcast(restore.find(job.spec, folder) if group.is_leader else None)
    checkpoint = restore.Checkpoint(*found) if found else None
    torch.manual_seed(job.spec.seed)
    state = state_from_json(env.state_space) if env.state_space else None
    job, policies = planning.plan(job, env.agents, restore.policy_specs(checkpoint), state=state)
    if checkpoint and group.is_leader:
        restore.load_weights(policies, checkpoint)
    load_into(policies, group.broadcast(weights_of(policies)))
    if checkpoint or not group.is_leader:
        restarts = checkpoint.state["actors"]["restarts"] if checkpoint else 0
        sequence = np.random.SeedSequence([job.spec.seed, _SEED_STREAM, group.rank, restarts])
        torch.manual_seed(seeds(sequence, 1)[0])
    trained = [policy for policy in policies.values() if not policy.spec.frozen]
    device, precision = _place(job.spec, trained, group.rank)
    has_trained = bool(checkpoint and checkpoint.state["training"]["updates"])
    return Start(job, env, dataset, policies, device, precision, checkpoint, has_trained)


def _place(spec: Spec, policies: list[TorchPolicy], rank: int) -> tuple[torch.device, Precision]:
    """Moves the networks to their device, and chooses how many threads compute."""
    device = devices.for_learner(spec, policies, rank)
    precision = choose_precision(spec.learner.precision, device)
    for policy in policies:
        policy.move_to(device, precision)
    size = sum(p.numel() for policy in policies for p in policy.network.parameters())
    torch.set_num_threads(1 if size < _SMALL_NETWORK else threads.thread_count(unlimited=8))
    how = f"on {device}, threads: {torch.get_num_threads()}"
    reduced = "" if precision == "float32" else f", {precision} in bfloat16"
    log.info("training %d parameters %s%s", size, how, reduced)
    return device, precision
