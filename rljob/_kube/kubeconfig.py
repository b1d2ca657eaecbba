"""Finding the cluster, the credentials and the namespace by kubectl's rules."""

import contextlib
import logging
import os
import re
from collections.abc import Callable, Iterator
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import urllib3
import yaml
from kubernetes.config import ConfigException, load_incluster_config, load_kube_config
from kubernetes.config.kube_config import KubeConfigMerger

from rljob._kube.connection import Connection
from rljob.errors import InputError, suggestion

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def load(kubeconfig: Path | None, context: str | None) -> tuple[Connection, str]:
    """The client's settings, and the context's namespace."""
    if kubeconfig and not kubeconfig.exists():
        raise InputError(f"--kubeconfig: there is no file {kubeconfig}")
    listed = filter(None, os.environ.get("KUBECONFIG", "").split(os.pathsep))
    paths = [kubeconfig] if kubeconfig else [*map(Path, listed)] or [Path.home() / ".kube/config"]
    where, settings = ", ".join(map(str, paths)), Connection()
    try:
        # kubectl passes over an empty file, which the client refuses.
        if files := os.pathsep.join(str(p) for p in paths if p.exists() and p.stat().st_size):
            merged = KubeConfigMerger(files)
            context, chosen = _choose(merged, context, where)
            user = _entry(merged, "user", chosen.get("user"))
            with _plugin_errors_raised(user):
                load_kube_config(files, context, settings)
            if refresh := settings.refresh_api_key_hook:
                settings.refresh_api_key_hook = _raising(refresh, user)
            settings.impersonation = _impersonation(user)
            _set_proxy(settings, "proxy-url" in _entry(merged, "cluster", chosen.get("cluster")))
            return settings, chosen.get("namespace") or "default"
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


def _choose(merged: KubeConfigMerger, asked: str | None, where: str) -> tuple[str, dict[str, Any]]:
    """To kubectl the first file's current context wins. The client would take the last one's."""
    current = (file.get("current-context") for file in merged.config_files.values())
    name = asked or next(filter(None, current), None)
    if name is None:
        raise InputError(f"{where} has no current context: choose one with --context")
    contexts = {c["name"]: c["context"] for c in merged.config["contexts"]}
    if name not in contexts:
        hint = suggestion(name, contexts) or "; kubectl config get-contexts lists them"
        raise InputError(f"{where} has no context {name!r}{hint}")
    return name, contexts[name].value


def _entry(merged: KubeConfigMerger, kind: str, name: str | None) -> dict[str, Any]:
    entries = merged.config[f"{kind}s"] if merged.config.safe_get(f"{kind}s") else ()
    found = (each[kind].value for each in entries if each["name"] == name and each[kind])
    return next(found, {})


def _impersonation(user: dict[str, Any]) -> list[tuple[str, str]]:
    """The client ignores these, and would act as the one who may impersonate."""
    extra = (user.get("as-user-extra") or {}).items()
    headers = [
        ("Impersonate-User", user.get("as")),
        ("Impersonate-Uid", user.get("as-uid")),
        *(("Impersonate-Group", group) for group in user.get("as-groups") or ()),
        *((f"Impersonate-Extra-{quote(k, safe='')}", v) for k, each in extra for v in each),
    ]
    return [(name, str(value)) for name, value in headers if value]


def _set_proxy(settings: Connection, from_kubeconfig: bool) -> None:
    if not settings.proxy:
        return
    if from_kubeconfig:
        settings.no_proxy = None
    url = urlsplit(settings.proxy)
    if url.scheme == "socks5":
        # As with kubectl, the proxy resolves the server's name, which may be known only behind it.
        settings.proxy = url._replace(scheme="socks5h").geturl()
    elif url.username and url.scheme.startswith("http"):
        credentials = f"{unquote(url.username)}:{unquote(url.password or '')}"
        settings.proxy_headers = urllib3.make_headers(proxy_basic_auth=credentials)


def _raising(refresh: Callable[[Any], None], user: dict[str, Any]) -> Callable[[Any], None]:
    def hook(settings: Connection) -> None:
        proxy = settings.proxy
        try:
            with _plugin_errors_raised(user):
                refresh(settings)
        except ConfigException as error:
            raise InputError(f"cannot renew the login: {' '.join(str(error).split())}") from None
        finally:
            # Each refresh puts the client's own hook and proxy back.
            settings.refresh_api_key_hook, settings.proxy = hook, proxy

    return hook


@contextlib.contextmanager
def _plugin_errors_raised(user: dict[str, Any]) -> Iterator[None]:
    """When a credential plugin fails, the client logs that and goes on as nobody."""
    errors = BufferingHandler(capacity=100)
    errors.setLevel(logging.ERROR)
    logging.root.addHandler(errors)
    try:
        yield
    finally:
        logging.root.removeHandler(errors)
    if errors.buffer:
        plugin, cause = user.get("exec", {}), errors.buffer[0].getMessage()
        if "No such file" in cause:
            cause = f"it is not installed. {plugin.get('installHint') or ''}"
        elif "NoneType" in cause:
            # At a terminal the plugin speaks for itself, and the client trips over having no copy.
            cause = "see what it printed above"
        raise ConfigException(f"its credential plugin {plugin.get('command')} failed: {cause}")
