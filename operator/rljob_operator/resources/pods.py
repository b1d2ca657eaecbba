"""The pod templates of the learner and the actors."""

from rljob._credentials import lifted_variables
from rljob._kube import names
from rljob._kube.objects import Object
from rljob.errors import InputError
from rljob_operator.resources import code, groups, inputs, requests, restricted
from rljob_operator.resources.privileges import forbidden_privilege
from rljob_operator.resources.restricted import mount
from rljob_operator.resources.run import Run
from rljob_operator.resources.templates import merge_template
from rljob_operator.settings import Settings

MANIFEST_FILE = "job.yaml"
RUNS_FOLDER = "/runs"

_MANIFEST_FOLDER = "/etc/rljob/manifest"
_KEYS_FOLDER = "/etc/rljob/keys"
_POD_FOLDER = "/etc/rljob/pod"
_GRACE_SECONDS = 30
_FROZEN_SECONDS = 60
_LEARNERS_ALONE: Object = {
    **dict.fromkeys(
        ("storage", "tracking", "checkpoint", "dataset", "callbacks", "self_play", "code"), True
    ),
    "policies": {"__all__": {"init_from"}},
}


def run_location(run: Run) -> str:
    """As the learner sees it."""
    return run.folder.uri or f"{RUNS_FOLDER}/{run.folder.path}"


def learner_template(run: Run) -> Object:
    spec, folder, restarts = run.job.spec, run.folder, run.learner.restarts
    service = names.child(run.name, "Service")
    pod = _base(run, "learner", _FROZEN_SECONDS)
    (container,) = pod["spec"]["containers"]
    container["command"] += [
        restricted.literal(f"--out={run_location(run)}"),
        f"--listen=0.0.0.0:{names.LEARNER_PORT}",
        "--termination-log=/dev/termination-log",
    ]
    if run.has_trained or restarts:
        # A first learner fails on a folder that it cannot write. For a later one it is an outage.
        container["command"].append("--wait-for-storage")
    if run.attempt:
        container["command"].append(f"--attempt={run.attempt}")
    if spec.learner.replicas > 1:
        job_name = names.learner_job(run.name, restarts)
        hosts = (f"{job_name}-{i}.{service}" for i in range(spec.learner.replicas))
        peers = ",".join(f"{host}:{names.LEARNER_PORT}" for host in hosts)
        container["command"] += ["--rank=$(JOB_COMPLETION_INDEX)", f"--peers={peers}"]
    container["ports"].append({"name": "grpc", "containerPort": names.LEARNER_PORT})
    if folder.claim_name:
        mount(pod, "runs", RUNS_FOLDER, persistentVolumeClaim={"claimName": folder.claim_name})
    pod["spec"]["terminationGracePeriodSeconds"] = _GRACE_SECONDS
    pod = _merged(pod, run, "learner")

    (container,) = pod["spec"]["containers"]
    grace = str(pod["spec"]["terminationGracePeriodSeconds"])
    facts = {"RLJOB_HAS_TRAINED": "true"} if run.has_trained else {}
    facts |= {"RLJOB_GRACE_SECONDS": grace, "RLJOB_GENERATION": str(restarts + run.stops)}
    container["env"] = [*({"name": k, "value": v} for k, v in facts.items()), *container["env"]]
    _add_secrets(container, run, {})
    # An Indexed Job names each pod's host, and this puts that name under the Service's.
    pod["spec"]["subdomain"] = service
    pod = inputs.mounted(pod, run.inputs, run.job.metadata.namespace, run.settings)
    if run.attempt and folder.claim_name:
        # A server or another job may have mounted it since this one finished.
        inputs.gather_readers(pod, folder.claim_name, "preferred")
    return _seal(pod, run, "learner")


def actor_template(run: Run) -> Object:
    actors = run.job.spec.actors
    # A simulator may hold the interpreter for a whole step, and the actor's own timeout says more.
    pod = _base(run, "actor", actors.step_timeout_seconds + _FROZEN_SECONDS)
    (container,) = pod["spec"]["containers"]
    container["command"].append(f"--learner={_learner_address(run)}")
    container["command"] += [f"--group={run.group}"] if run.group else []
    shown = {"fieldPath": f"metadata.annotations['{names.INDICES_ANNOTATION}']"}
    mount(pod, "pod", _POD_FOLDER, downwardAPI={"items": [{"path": "indices", "fieldRef": shown}]})
    container["env"].append({"name": names.INDICES_VARIABLE, "value": f"{_POD_FOLDER}/indices"})
    # An actor has nothing to save.
    pod["spec"]["terminationGracePeriodSeconds"] = 5
    pod = _merged(pod, run, "actors")
    _add_secrets(pod["spec"]["containers"][0], run, _LEARNERS_ALONE)
    return _seal(pod, run, "actor")


def _learner_address(run: Run) -> str:
    return f"{names.child(run.name, 'Service')}:{names.LEARNER_PORT}"


def _add_secrets(container: Object, run: Run, hidden: Object) -> None:
    """The variables of every part of the spec but those that are `hidden`."""
    spec = run.job.spec.model_dump(exclude=hidden | {"actors": True}, exclude_none=True)
    for section in ("environment", "storage", "tracking"):
        if name := spec.get(section, {}).get("secret_name"):
            source = {"secretRef": {"name": name}}
            if why := forbidden_privilege(source, run.job.metadata.namespace, run.settings):
                raise InputError(f"spec.{section}.secretName: {why}")
            container["envFrom"] = [*container.get("envFrom", []), source]
    # A manifest that was copied from a run finds them in one of the Secrets above instead.
    held = dict.fromkeys([*lifted_variables(spec), *groups.variables(run)], run.credentials_name)
    held |= dict.fromkeys(groups.credentials(run), groups.credentials_name(run))
    lifted = (
        {"name": key, "valueFrom": {"secretKeyRef": {"name": name, "optional": True, "key": key}}}
        for key, name in held.items()
    )
    container["env"] = [*lifted, *container["env"]]


def _base(run: Run, role: names.Role, frozen_after: float) -> Object:
    command = [
        *("python", "-m", f"rljob_{role}"),
        f"--job={_MANIFEST_FOLDER}/{MANIFEST_FILE}",
        f"--keys={_KEYS_FOLDER}",
        f"--metrics-port={names.METRICS_PORT}",
    ]
    pod = restricted.template(role, run.image, command, run.settings, frozen_after)
    pod["metadata"]["labels"] = run.labels
    manifest = {"name": names.child(run.name, "ConfigMap")}
    mount(pod, "manifest", _MANIFEST_FOLDER, configMap=manifest)
    keys = {"secretName": names.secret(run.name, run.uid, run.key_rotations), "defaultMode": 0o440}
    mount(pod, "keys", _KEYS_FOLDER, secret=keys)
    mount(pod, "shm", "/dev/shm", emptyDir={"medium": "Memory"})
    return pod


def _merged(pod: Object, run: Run, section: str) -> Object:
    """The chart's defaults, and over them the job's own resources and template."""
    defaults, own = getattr(run.settings.jobs, section), getattr(run.job.spec, section)
    pod = merge_template(pod, defaults.template or {}, f"the chart's jobs.{section}.template")
    (container,) = pod["spec"]["containers"]
    fallback, container["resources"] = container["resources"], own.resources or {}
    pod = _with_template(pod, run, own.template, f"spec.{section}.template")
    if group := run.own_group:
        if group.resources is not None:
            pod["spec"]["containers"][0]["resources"] = group.resources
        where = f"the group {group.name}'s template"
        pod = _with_template(pod, run, group.template, where)
    (container,) = pod["spec"]["containers"]
    for resources in (defaults.resources or {}, fallback):
        container["resources"] = _with_defaults(container["resources"], resources)
    return pod


def _with_template(pod: Object, run: Run, template: Object | None, where: str) -> Object:
    if why := forbidden_privilege(template or {}, run.job.metadata.namespace, run.settings):
        raise InputError(f"{where}.{why}")
    return merge_template(pod, template or {}, where)


def check_defaults(settings: Settings) -> None:
    """A mistake in the chart must stop the operator's start, and not fail each job."""
    for section, role in (("learner", "learner"), ("actors", "actor")):
        pod = {"spec": {"containers": [{"name": role}]}}
        template = getattr(settings.jobs, section).template or {}
        merge_template(pod, template, f"{section}.template")


def _with_defaults(own: Object, defaults: Object) -> Object:
    """Only for resources that `own` does not name, or a limit could be below a request."""
    named, merged = {*own.get("requests", ()), *own.get("limits", ())}, defaults | own
    for kind in merged.keys() & {"requests", "limits"}:
        rest = {k: v for k, v in defaults.get(kind, {}).items() if k not in named}
        merged[kind] = rest | own.get(kind, {})
    return {kind: each for kind, each in merged.items() if each}


def _seal(pod: Object, run: Run, role: names.Role) -> Object:
    """Adds what no template may change, and what follows from the merged resources."""
    spec, metadata = pod["spec"], pod["metadata"]
    own = run.placement.get(groups.pod_set_of(run)) if role == "actor" else None
    for update in run.placement.get(role, ()) if own is None else own:
        for part, key in ((metadata, "labels"), (metadata, "annotations"), (spec, "nodeSelector")):
            if update.get(key):
                part[key] = part.get(key, {}) | update[key]
        spec["tolerations"] = [*spec.get("tolerations", ()), *update.get("tolerations", ())]
        if "schedulerName" in update:
            spec.setdefault("schedulerName", update["schedulerName"])
    # Or a label of the job or of a template could pass these pods off as another group's.
    metadata["labels"] = {k: v for k, v in metadata["labels"].items() if k != names.GROUP_LABEL}
    metadata.get("annotations", {}).pop(names.INDICES_ANNOTATION, None)
    restricted.seal(
        pod, run.selector(role) | run.group_label, "Never" if role == "learner" else "Always"
    )
    requests.add_defaults(spec, run.default_requests.get(role, {}))
    requests.tell(spec)
    if (asked := run.job.spec.code) and role == "learner":
        code.add(pod, asked, run.code, run_location(run))
    elif asked:
        code.add_from_learner(pod, asked, run.code, _learner_address(run), _KEYS_FOLDER)
    return pod
