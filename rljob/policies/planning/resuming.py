"""Holding a manifest against the policy of a checkpoint, whose defaults are not derived again.

What the manifest leaves open is as it was stored, unless that would name code: a checkpoint may
be a stranger's. What the manifest states must agree, but for the values of its credentials.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from rljob._redaction.recognition import masked
from rljob.connectors import registry
from rljob.errors import InputError
from rljob.spec.sections.agents import Connector, Connectors, Model

_MOST_DIFFERENCES = 3
_DERIVED = ("hidden_sizes", "activation", "core", "tanh_mean")
_ALWAYS_ADDED = ("EncodeObservations", "MaskAbsentEntities", "RememberState", "DecodeActions")


def model_of(given: Model, stored: Model) -> Model:
    left_open = {name: getattr(stored, name) for name in _DERIVED if getattr(given, name) is None}
    if given.torso == "auto" and ":" not in stored.torso:
        left_open["torso"] = stored.torso
    return given.changed(**left_open)


def connectors_of(given: Connectors, stored: Connectors, for_wrapper: bool) -> Connectors:
    """`for_wrapper` says that a connector may have been added to do a wrapper's normalising."""
    added = (*_ALWAYS_ADDED, "NormalizeObservations") if for_wrapper else _ALWAYS_ADDED
    return Connectors(
        agent=_pipeline(given.agent, stored.agent or [], added),
        action=_pipeline(given.action, stored.action or [], added),
    )


def require_same(there: Mapping[str, Any], here: Mapping[str, Any], checkpoint: str) -> None:
    if found := list(_differences(masked(there), masked(here), "")):
        raise misfit(checkpoint, "; ".join(found[:_MOST_DIFFERENCES]))


def misfit(checkpoint: str, difference: str) -> InputError:
    return InputError(f"{checkpoint} does not fit the manifest: {difference}")


def _pipeline(
    given: list[Connector] | None, stored: list[Connector], added: Collection[str]
) -> list[Connector]:
    waiting, pipeline = list(given or ()), []
    for each in stored:
        if waiting and registry.name_of(registry.find(waiting[0].name)) == each.name:
            pipeline.append(_with_parameters(each, waiting.pop(0).parameters))
        elif each.name in added or (given is None and ":" not in each.name):
            pipeline.append(_with_parameters(each, {}))
    return pipeline + waiting


def _with_parameters(stored: Connector, given: Mapping[str, Any]) -> Connector:
    defaults = registry.defaults_of(registry.find(stored.name))
    names_no_code = stored.name == "MaskAbsentEntities"
    left_open = {
        name: value
        for name, value in stored.parameters.items()
        if isinstance(value, int | float) or (name, value) in defaults.items() or names_no_code
    }
    return Connector(name=stored.name, parameters={**left_open, **given})


def _differences(there: Any, here: Any, path: str) -> Iterator[str]:
    if isinstance(there, dict) and isinstance(here, dict):
        for key in there | here:
            inner = f"{path}.{key}".removeprefix(".")
            yield from _differences(there.get(key, "absent"), here.get(key, "absent"), inner)
    elif there != here:
        yield f"{path} is {there!s:.200} there and {here!s:.200} here"
