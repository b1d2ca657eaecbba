"""The Secret that holds what an RLJob's manifest had written out, and the job refers to by name."""

import base64
from collections.abc import Mapping
from typing import Any


def secret_name(job: str, uid: str) -> str:
    """Whoever reads the manifest first makes it: `rljob submit`, or else the operator."""
    return f"{job}-credentials-{uid[:13]}"


def secret(metadata: Mapping[str, Any], values: Mapping[str, str]) -> dict[str, Any]:
    data = {name: base64.b64encode(text.encode()).decode() for name, text in values.items()}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "immutable": True,
        "data": data,
    }
