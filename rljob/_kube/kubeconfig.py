"""Finding the cluster, the credentials and the namespace by kubectl's rules."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator
from logging.handlers import BufferingHandler
from pathlib import Path

import yaml
from kubernetes.client import Configuration
from kubernetes.config import ConfigException, load_incluster_config, load_kube_config
from kubernetes.config.kube_config import KubeConfigMerger

from rljob.errors import InputError, suggestion

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def load(kubeconfig: Path | None, context: str | None) -> tuple[Configuration, str]:
    """The client's settings, and the context's namespace."""
    if kubeconfig and not kubeconfig.exists():
        raise InputError(f"--kubeconfig: there is no file {kubeconfig}")
    listed = filter(None, os.environ.get("KUBECONFIG", "").split(os.pathsep))
    paths = [kubeconfig] if kubeconfig else [*map(Path, listed)] or [Path.home() / ".kube/config"]
    where, settings = ", ".join(map(str, paths)), Configuration()
    try:
        # kubectl passes over an empty file, which the client refuses.
        if files := os.pathsep.join(str(p) for p in paths if p.exists() and p.stat().st_size):
            context, namespace = _choose(KubeConfigMerger(files), context, where)
            with _logged_errors_raised():
                load_kube_config(files, context, settings)
            return settings, namespace
        if "KUBERNETES_SERVICE_HOST" in os.environ and not (kubeconfig or context):
            load_incluster_config(settings)
            return settings, _OWN_NAMESPACE.read_text().strip()
    except InputError:
        raise
    except yaml.YAMLError:
        # The parser's message quotes the file, which holds credentials.
        raise InputError(f"{where} is not YAML: check it with kubectl config view") from None
    except (IsADirectoryError, PermissionError) as error:
        raise InputError(f"cannot read the kubeconfig {error.filename}: {error.strerror}") from None
    # The client checks little of a file's shape, and fails in whatever way follows.
    except (ConfigException, OSError, LookupError, TypeError, ValueError, AttributeError) as error:
        # It names an entry by quoting all of it, credentials included.
        cause = re.sub(r"/\{.*\}", "", " ".join(str(error).split()))
        raise InputError(f"cannot use {where}: {cause}; check it with kubectl version") from None
    raise InputError(
        f"no cluster is configured in {where}: name a kubeconfig with --kubeconfig or KUBECONFIG"
    )


def _choose(merged: KubeConfigMerger, asked: str | None, where: str) -> tuple[str, str]:
    """To kubectl the first file's current context wins. The client would take the last one's."""
    current = (file.get("current-context") for file in merged.config_files.values())
    name = asked or next(filter(None, current), None)
    if name is None:
        raise InputError(f"{where} has no current context: choose one with --context")
    contexts = {c["name"]: c["context"] for c in merged.config["contexts"]}
    if name not in contexts:
        hint = suggestion(name, contexts) or "; kubectl config get-contexts lists them"
        raise InputError(f"{where} has no context {name!r}{hint}")
    return name, contexts[name].safe_get("namespace") or "default"


@contextlib.contextmanager
def _logged_errors_raised() -> Iterator[None]:
    """When a credential plugin fails, the client logs that and goes on as nobody."""
    errors = BufferingHandler(capacity=100)
    errors.setLevel(logging.ERROR)
    logging.root.addHandler(errors)
    try:
        yield
    finally:
        logging.root.removeHandler(errors)
    if errors.buffer:
        raise ConfigException(f"its credential plugin failed: {errors.buffer[0].getMessage()}")
