"""The `policy/` folder: `policy.json` says how to build, and `weights.safetensors` what to load."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pydantic
import safetensors
import safetensors.numpy

from rljob import spaces
from rljob._runtime.user_code import trust
from rljob.errors import InputError, StorageError
from rljob.policies.spec import PolicySpec, Weights
from rljob.storage import kept_code, named_code, runs
from rljob.storage.folders import Folder, Location
from rljob.storage.migrations import NewerFormatError, policies

DESCRIPTION = "policy.json"
WEIGHTS = "weights.safetensors"


def save(
    location: Location | Folder,
    policy_specs: Sequence[PolicySpec],
    weights: Weights,
    notes: Mapping[str, str] | None = None,
) -> None:
    """A run's description always fits its weights, so a reader always finds a whole policy."""
    description = {
        "formatVersion": policies.FORMAT_VERSION,
        "policies": [policy_spec.as_saved().to_dict() for policy_spec in policy_specs],
    }
    folder, metadata = Folder(location), {**(notes or {}), "sha256": _checksum(weights)}
    folder.write(WEIGHTS, _with_sorted_header(safetensors.numpy.save(weights, metadata)))
    folder.write(DESCRIPTION, json.dumps(description, indent=2).encode())


def is_whole(folder: Folder) -> bool:
    try:
        return bool(folder.read(DESCRIPTION) and load_weights(folder))
    except InputError:
        return False


def load(
    location: Location | Folder, to_play: bool = False
) -> tuple[list[PolicySpec], Weights, dict[str, str]]:
    """What `save` was given. Refuses a policy that names code which the user has not agreed to.

    `to_play` it, the code that its run has kept may be used. A job has only its own.
    """
    folder = Folder(location)
    try:
        if (description := folder.read(DESCRIPTION)) is None:
            inner = folder / runs.POLICY
            hint = f"; did you mean {inner}?" if inner.stamp(DESCRIPTION) else ""
            raise InputError(f"{folder} is not a policy folder: it has no {DESCRIPTION}{hint}")
        policy_specs = _policy_specs(description, f"{folder}/{DESCRIPTION}")
        if to_play and (run := runs.run_around(folder)):
            kept_code.use(run, _named(policy_specs))
        check_code(policy_specs, f"{folder}/{DESCRIPTION}", folder)
        return policy_specs, *load_weights(folder)
    except StorageError as error:
        raise InputError(str(error)) from None


def check_code(policy_specs: Iterable[PolicySpec], source: str, folder: Folder) -> None:
    """`folder` is the policy's or the run's, and `source` names what they were read from."""
    run = runs.run_around(folder)
    is_in_a_run = run and run.local and (run.local / runs.JOB).exists()
    trust.check(_named(policy_specs), source, run.local if run and is_in_a_run else folder.local)


def _named(policy_specs: Iterable[PolicySpec]) -> Iterable[trust.Named]:
    named = [named_code.of_policy(p.algorithm, p.model, p.connectors) for p in policy_specs]
    return itertools.chain(*named)


def load_weights(folder: Folder) -> tuple[Weights, dict[str, str]]:
    """The weights, and the notes that were saved with them."""
    path, content = f"{folder}/{WEIGHTS}", folder.read(WEIGHTS)
    if content is None:
        raise InputError(f"{path} is damaged: there is no such file")
    try:
        weights = safetensors.numpy.load(content)
    except (KeyError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"{path} is damaged: {error}") from None
    # The library reads metadata from local files only.
    notes = json.loads(content[8 : _header_end(content)]).get("__metadata__") or {}
    if notes.pop("sha256", None) != _checksum(weights):
        raise InputError(f"{path} is damaged: its checksum does not match")
    return weights, notes


def _header_end(content: bytes) -> int:
    return 8 + int.from_bytes(content[:8], "little")


def _with_sorted_header(content: bytes) -> bytes:
    """The library shuffles the metadata, and a run that repeats should give the same file."""
    end = _header_end(content)
    header = json.dumps(json.loads(content[8:end]), sort_keys=True).encode()
    header += b" " * (-len(header) % 8)
    return b"".join((len(header).to_bytes(8, "little"), header, memoryview(content)[end:]))


def _policy_specs(content: bytes, path: str) -> list[PolicySpec]:
    try:
        description = json.loads(content)
        NewerFormatError.check(path, description["formatVersion"], policies.FORMAT_VERSION)
        return _checked(list(map(PolicySpec.model_validate, policies.upgraded(description))))
    except NewerFormatError:
        raise
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"])) or "policies"
        raise InputError(f"{path} is damaged: {field}: {problem['msg']}") from None
    except KeyError as error:
        raise InputError(f"{path} is damaged: it has no {error}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {' '.join(str(error).split()):.200}") from None


def _checked(policy_specs: list[PolicySpec]) -> list[PolicySpec]:
    if not policy_specs or not all(policy_spec.agents for policy_spec in policy_specs):
        raise ValueError("it needs a policy, and each policy an agent")
    for policy_spec in policy_specs:
        spaces.from_json(policy_spec.observation_space)
        spaces.from_json(policy_spec.action_space)
    return policy_specs


def _checksum(weights: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        array = weights[name]
        digest.update(f"{name} {array.dtype} {list(array.shape)}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()
