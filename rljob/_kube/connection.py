"""How to reach the API server, and as whom."""

import ssl
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import websocket
from kubernetes.client import Configuration
from kubernetes.client.rest import should_bypass_proxies


class Connection(Configuration):
    impersonation: Sequence[tuple[str, str]] = ()
    """Headers for every request."""
    refresh_api_key_hook: Any

    def open_websocket(
        self, url: str, headers: Iterable[tuple[str, str]], timeout: float
    ) -> websocket.WebSocket:
        """The client's own drops every header but the token, and knows no SOCKS proxy."""
        tls = {
            "cert_reqs": ssl.CERT_REQUIRED if self.verify_ssl else ssl.CERT_NONE,
            "ca_certs": self.ssl_ca_cert,
            "certfile": self.cert_file,
            "keyfile": self.key_file,
            "server_hostname": self.tls_server_name,
        }
        return websocket.create_connection(
            f"ws{url.removeprefix('http')}",
            timeout,
            header=[f"{name}: {value}" for name, value in headers],
            subprotocols=["v4.channel.k8s.io"],
            sslopt={name: value for name, value in tls.items() if value is not None},
            **self._proxy_options(),
        )

    def _proxy_options(self) -> dict[str, Any]:
        if not self.proxy or should_bypass_proxies(self.host, self.no_proxy or ""):
            return {"http_no_proxy": ["*"]}
        url = urlsplit(self.proxy)
        return {
            "proxy_type": url.scheme if url.scheme.startswith("socks") else "http",
            "http_proxy_host": url.hostname,
            "http_proxy_port": url.port or (1080 if url.scheme.startswith("socks") else 80),
            "http_proxy_auth": url.username
            and (unquote(url.username), unquote(url.password or "")),
            # An empty list would stand for the environment's.
            "http_no_proxy": [""],
        }
