"""The pod template of a server."""

from collections.abc import Sequence

from rljob._kube import names
from rljob._kube.objects import Object, name_of
from rljob._runtime.user_code import trust
from rljob.errors import InputError
from rljob.spec.references import located, name_in
from rljob.spec.server import ServerSpec, Source
from rljob_operator.resources import code, inputs, requests, restricted
from rljob_operator.resources.owners import child_labels
from rljob_operator.resources.privileges import forbidden_privilege
from rljob_operator.resources.servers.server import GRPC_PORT, HTTP_PORT, ROLE, Server
from rljob_operator.resources.templates import merge_template

_TOKEN_FOLDER = "/etc/rljob/token"
_FROZEN_SECONDS = 30
_LONGEST_START_SECONDS = 600
# After the drain, the requests that have begun get ten.
_CLOSING_SECONDS = 15
_IDENTITY = ("serviceAccountName", "imagePullSecrets", "securityContext")
_SETTINGS_VOLUMES = ("configMap", "projected", "secret")


def template(server: Server, source: Source) -> Object:
    spec, settings = server.spec, server.settings
    runs = [source.input] if source.input else []
    folders = inputs.folders(runs)
    is_a_job = name_in(source.policy) is not None
    run = next(iter(folders.values()), source.policy)
    folder = located(source.policy, folders) if is_a_job else run
    # A path below the run, such as its `policy`, is served as it is.
    is_a_result = is_a_job and folder == run and not spec.reload_seconds
    pod = _merged(_base(server, _command(spec, folder, is_a_job, is_a_result)), server, source)
    (container,) = pod["spec"]["containers"]
    if spec.trust:
        add_trust(container, spec.trust)
    if spec.secret_name:
        own = {"secretRef": {"name": spec.secret_name}}
        container["envFrom"] = [*container.get("envFrom", []), own]
    together: inputs.Together = "required" if source.one_node else None
    pod = inputs.mounted(pod, runs, server.namespace, settings, together)
    restricted.seal(pod, server.selector)
    requests.add_defaults(pod["spec"], server.default_requests)
    requests.tell(pod["spec"])
    if source.has_code or (spec.trust and not is_a_job):
        code.add_from_run(pod, run, agreed=is_a_job)
    return pod


def add_trust(container: Object, entries: Sequence[str]) -> None:
    """Beside those that a template has given it."""
    env = container.get("env", [])
    given = [str(each.get("value", "")) for each in env if each["name"] == trust.VARIABLE]
    env = [each for each in env if each["name"] != trust.VARIABLE]
    container["env"] = [*env, {"name": trust.VARIABLE, "value": ",".join([*given, *entries])}]


def inherited(learner: Object) -> Object:
    """Of a learner's template, what opens its registry, bucket and package index.

    Its place, its devices and its other volumes are for training.
    """
    spec = learner.get("spec", {})
    own: Object = next((c for c in spec.get("containers", ()) if c["name"] == "learner"), {})
    volumes = [v for v in spec.get("volumes", ()) if not v.keys().isdisjoint(_SETTINGS_VOLUMES)]
    small = {volume["name"] for volume in volumes}
    mounts = [mount for mount in own.get("volumeMounts", ()) if mount["name"] in small]
    mounted = {mount["name"] for mount in mounts}
    container = {
        # A resource that is asked for by name may be the learner's container's.
        "env": [e for e in own.get("env", ()) if "resourceFieldRef" not in e.get("valueFrom", ())],
        "envFrom": own.get("envFrom"),
        "volumeMounts": mounts,
    }
    container = {key: value for key, value in container.items() if value}
    parts = {key: spec.get(key) for key in _IDENTITY} | {
        "containers": container and [{"name": ROLE, **container}],
        "volumes": [volume for volume in volumes if volume["name"] in mounted],
    }
    kept = {key: value for key, value in parts.items() if value}
    return {"spec": kept} if kept else {}


def _command(spec: ServerSpec, folder: str, is_a_job: bool, is_a_result: bool) -> list[str]:
    usual_reload = 0 if is_a_job else None
    options = {
        # Every address, of both families.
        "host": "",
        "port": HTTP_PORT,
        "grpc-port": GRPC_PORT,
        "metrics-port": names.METRICS_PORT,
        "model-name": spec.model_name,
        "policy": spec.policy_name,
        "token-file": f"{_TOKEN_FOLDER}/{names.TOKEN_KEY}" if spec.auth.enabled else None,
        "reload-seconds": usual_reload if spec.reload_seconds is None else spec.reload_seconds,
        "drain-seconds": spec.drain_seconds,
        "max-sequences": spec.max_sequences,
        "sequence-seconds": spec.sequence_seconds,
        "max-request-mib": spec.max_request_mib,
        "log": spec.log,
    }
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    flags += ["--wrapped"] * spec.wrapped + ["--last-success"] * is_a_result
    words = ["python", "-m", "rljob_cli", "serve", *flags, folder]
    return list(map(restricted.literal, words))


def _base(server: Server, command: list[str]) -> Object:
    pod = restricted.template(ROLE, server.image, command, server.settings, _FROZEN_SECONDS)
    pod["metadata"]["labels"] = child_labels(server.owner)
    (container,) = pod["spec"]["containers"]
    container["env"].append({"name": names.SERVER_VARIABLE, "value": name_of(server.owner)})
    container["ports"] += [
        {"name": "http", "containerPort": HTTP_PORT},
        {"name": "grpc", "containerPort": GRPC_PORT},
    ]
    container["startupProbe"] |= {"periodSeconds": 1, "failureThreshold": _LONGEST_START_SECONDS}
    pod["spec"]["terminationGracePeriodSeconds"] = server.spec.drain_seconds + _CLOSING_SECONDS
    pod["spec"]["topologySpreadConstraints"] = [
        {
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": server.selector},
            "matchLabelKeys": ["pod-template-hash"],
        }
    ]
    if name := server.token_secret:
        # With the key named, a Secret that lacks it keeps the pod from starting, and says so.
        key = {"key": names.TOKEN_KEY, "path": names.TOKEN_KEY}
        secret = {"secretName": name, "items": [key], "defaultMode": 0o440}
        restricted.mount(pod, "token", _TOKEN_FOLDER, secret=secret)
    return pod


def _merged(pod: Object, server: Server, source: Source) -> Object:
    """What the job's learner had, and over it the server's own resources and template."""
    spec, settings = server.spec, server.settings
    asked = {
        "the job's spec.learner.template.": source.template,
        "spec.": spec.to_dict() | {"image": server.image},
    }
    for where, part in asked.items():
        if why := forbidden_privilege(part or {}, server.namespace, settings):
            raise InputError(f"{where}{why}")
    for learner in (inherited(settings.jobs.learner.template or {}), source.template or {}):
        pod = merge_template(pod, learner, "the learner's template")
    pod["spec"]["containers"][0]["resources"] = spec.resources or {}
    return merge_template(pod, spec.template or {}, "spec.template")
