"""The objects that an RLJob becomes."""

import base64
import hashlib
import json
from collections.abc import Iterator

from rljob.errors import InputError
from rljob.spec import dump_job
from rljob.spec.outcome import ExitStatus
from rljob.spec.status import LearnerStatus
from rljob_operator import names
from rljob_operator.kube.objects import Object, revision
from rljob_operator.observed import Observed, Settings
from rljob_operator.policies.learner_failure import FINAL_FAILURES
from rljob_operator.resources.pods import MANIFEST_FILE, Run, actor_template, learner_template

# The live fields that each role's pods are made from, or read when they start.
_PARTS: dict[names.Role, Object] = {
    "learner": {"learner": {"resources", "template"}, "stop": True},
    "actor": {"actors": {"resources", "template"}},
}


def due(
    run: Run, observed: Observed, learner: LearnerStatus, actors: int, settings: Settings
) -> Iterator[Object]:
    """The children that are missing or stale, in the order to write them.

    A new operator leaves the others as they are, whatever it would have made in their place.
    """
    job, existing = observed.learner_job(learner.restarts), observed.deployment
    manifest = observed.child("ConfigMap", names.config_map(run.name))
    ours = run.folder.claim_name and not run.job.spec.storage.claim_name
    if ours and not (observed.claim or run.has_trained):
        yield claim(run)
    if manifest is None or (job is None and is_stale(manifest, run, "learner")):
        yield config_map(run)
    if observed.child("NetworkPolicy", names.network_policy(run.name)) is None:
        yield network_policy(run)
    if observed.child("Service", names.service(run.name)) is None:
        yield service(run)
    if job is None and existing is None:
        # Now, so that a mistake in it is found before a learner starts.
        actor_template(run, settings)
        # Never while a pod holds keys: should the Secret be gone, new ones would not match.
        yield secret(run)
    if job is None:
        _check_shared(run, observed)
        yield learner_job(run, learner, settings)
    # Only the Job as the server has it says whether a queue holds it.
    if is_stale(existing, run, "actor") if existing else job:
        yield deployment(run, actors, settings)


def is_stale(child: Object, run: Run, role: names.Role) -> bool:
    return revision(child) != _revision(run, role)


def config_map(run: Run) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": _metadata(run, names.config_map(run.name), "learner"),
        "data": {MANIFEST_FILE: dump_job(run.job)},
    }


def secret(run: Run) -> Object:
    """Empty, since keys are random. See `with_keys`."""
    metadata = _metadata(run, names.secret(run.name, run.uid))
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "immutable": True}


def with_keys(empty: Object, keys: dict[str, str]) -> Object:
    data = {name: base64.b64encode(text.encode()).decode() for name, text in keys.items()}
    return empty | {"type": "kubernetes.io/tls", "data": data}


def network_policy(run: Run) -> Object:
    def pods(role: names.Role) -> list[Object]:
        return [{"podSelector": {"matchLabels": run.selector(role)}}]

    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": _metadata(run, names.network_policy(run.name)),
        "spec": {
            "podSelector": {"matchLabels": {names.JOB_LABEL: run.name, names.UID_LABEL: run.uid}},
            "policyTypes": ["Ingress"],
            "ingress": [
                {"from": pods("actor"), "ports": [{"port": names.LEARNER_PORT}]},
                # torch.distributed takes any port.
                {"from": pods("learner")},
                {"ports": [{"port": names.METRICS_PORT}]},
            ],
        },
    }


def claim(run: Run) -> Object:
    storage = run.job.spec.storage
    metadata = _metadata(run, names.claim(run.name))
    if storage.retain:
        del metadata["ownerReferences"]
    spec: Object = {
        "accessModes": ["ReadWriteMany" if run.job.spec.learner.replicas > 1 else "ReadWriteOnce"],
        "resources": {"requests": {"storage": storage.size or "1Gi"}},
    }
    if storage.storage_class_name:
        spec["storageClassName"] = storage.storage_class_name
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}


def service(run: Run) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": _metadata(run, names.service(run.name)),
        "spec": {
            "clusterIP": "None",
            "publishNotReadyAddresses": True,
            "selector": run.selector("learner"),
            "ports": [{"name": "grpc", "port": names.LEARNER_PORT}],
        },
    }


def learner_job(run: Run, learner: LearnerStatus, settings: Settings) -> Object:
    """Its own retry rules match the operator's, and keep training alive while that is down.

    It has no `suspend`, which is a queue's to set.
    """
    name, spec = names.learner_job(run.name, learner.restarts), run.job.spec
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": _metadata(run, name, "learner"),
        "spec": {
            "completionMode": "Indexed",
            "completions": spec.learner.replicas,
            "parallelism": spec.learner.replicas,
            "backoffLimit": max(0, spec.backoff_limit - learner.crashes),
            "podFailurePolicy": {
                "rules": [
                    _on_exit("FailJob", *FINAL_FAILURES),
                    _on_exit("Ignore", ExitStatus.INTERRUPTED),
                    {
                        "action": "Ignore",
                        "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}],
                    },
                ]
            },
            "template": learner_template(run, name, settings),
        },
    }


def deployment(run: Run, replicas: int, settings: Settings) -> Object:
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": _metadata(run, names.deployment(run.name), "actor"),
        "spec": {
            "replicas": replicas,
            "revisionHistoryLimit": 0,
            "selector": {"matchLabels": run.selector("actor")},
            # Without surge, a change also rolls out under a full quota.
            "strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": "25%"}},
            "template": actor_template(run, settings),
        },
    }


def _check_shared(run: Run, observed: Observed) -> None:
    if observed.access_modes is not None and "ReadWriteMany" not in observed.access_modes:
        raise InputError(
            f"several learners need storage.uri or a ReadWriteMany claim, and "
            f"{run.folder.claim_name} is {', '.join(observed.access_modes)}"
        )


def _revision(run: Run, role: names.Role) -> str:
    """Without defaults, so that a field added by a later version changes no running job."""
    part = run.job.spec.model_dump(
        mode="json", by_alias=True, exclude_defaults=True, include=_PARTS[role]
    )
    # The default of the first release, which the API server wrote into each of its jobs.
    if part.get("learner", {}).get("queueSize") == 128:
        del part["learner"]["queueSize"]
    text = json.dumps({name: value for name, value in part.items() if value}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _on_exit(action: str, *statuses: ExitStatus) -> Object:
    codes = {"containerName": "learner", "operator": "In", "values": [int(s) for s in statuses]}
    return {"action": action, "onExitCodes": codes}


def _metadata(run: Run, name: str, follows: names.Role | None = None) -> Object:
    owner = {
        "apiVersion": run.job.api_version,
        "kind": run.job.kind,
        "name": run.name,
        "uid": run.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }
    return {
        "name": name,
        "namespace": run.job.metadata.namespace,
        "labels": run.labels,
        "ownerReferences": [owner],
    } | ({"annotations": {names.REVISION_ANNOTATION: _revision(run, follows)}} if follows else {})
