"""The connectors that a policy gets when its manifest lists none, or lists too few."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box

from rljob import spaces
from rljob.connectors.actions import has_odd_bounds
from rljob.connectors.base import Context, model_action_space
from rljob.connectors.observations import needs_double
from rljob.connectors.pipelines import TRACEABLE, ActionPipeline, AgentPipeline, ConnectorSpec
from rljob.connectors.running import CLIP, EPSILON, needs_normalizing
from rljob.errors import InputError
from rljob.spec.sections.agents import Connector, Connectors

_AFTER_ENCODING = ("RememberState", "MaskAbsentEntities")
_AFTER_DECODING = ("UnbatchActions", "ReadOnlyActions")
# In any other order, or twice, these would scale, clip or shift in the wrong units.
_IN_ORDER = ("NormalizeActions", "ClipActions", "DecodeActions", "UnbatchActions")


class Fitting(NamedTuple):
    """What decides the built-in connectors and their parameters, beside the spaces."""

    atari: bool = False
    recurrent: bool = False
    normalize: bool = True
    is_table: Callable[[Space], bool] = lambda part: False
    any_scale: bool = False
    double_precision: bool = False
    any_bounds: bool = False
    in_network: bool = False
    pointer: str | None = None


def complete(given: Connectors, context: Context, fitting: Fitting) -> Connectors:
    """Every connector that will run, under a name that any process can find."""
    agent = _default_agent(context, fitting) if given.agent is None else specs(given.agent)
    names = [name for name, _ in agent]
    if [name for name in names if name not in _AFTER_ENCODING][-1:] != ["EncodeObservations"]:
        agent.append(("EncodeObservations", {}))
    if fitting.pointer and "MaskAbsentEntities" not in names:
        agent.append(("MaskAbsentEntities", {"key": fitting.pointer}))
    if fitting.recurrent and "RememberState" not in names:
        agent.append(("RememberState", {}))

    action = _default_action(context) if given.action is None else specs(given.action)
    names = [name for name, _ in action]
    if "DecodeActions" not in names:
        place = next((i for i, name in enumerate(names) if name in _AFTER_DECODING), len(names))
        action.insert(place, ("DecodeActions", {}))
    agent = _fitted_agent(agent, context, fitting)
    if fitting.any_bounds and any(map(has_odd_bounds, spaces.parts(context.action_space))):
        odd = {"NormalizeActions": {"anyBounds": True}}
        action = [(name, odd.get(name, {}) | parameters) for name, parameters in action]
    pipeline = ActionPipeline(action, context)
    _check_order([name for name, _ in pipeline.to_specs()])
    _check_result(pipeline, context)

    return Connectors(
        agent=_listed(AgentPipeline(agent, context).to_specs()),
        action=_listed(pipeline.to_specs()),
    )


def normalizing(given: Connectors, clip: float, in_network: bool) -> Connectors:
    """With what a wrapper would do, unless a listed connector or the network does that already."""
    parameters = {} if clip in (math.inf, CLIP) else {"clip": clip}
    names = (each.name for each in given.agent or ())
    meets = next((n for n in names if n == "NormalizeObservations" or _needs_scale(n)), None)
    if meets == "NormalizeObservations" or (in_network and not (parameters or meets)):
        return given
    if in_network and meets:
        parameters["inNetwork"] = False
    first = Connector(name="NormalizeObservations", parameters=parameters)
    return given.changed(agent=[first, *(given.agent or ())])


def specs(connectors: list[Connector] | None) -> list[ConnectorSpec]:
    return [(connector.name, connector.parameters) for connector in connectors or ()]


def _check_order(names: list[str]) -> None:
    if "UnbatchActions" in names[:-1] and names[-2:] != list(_AFTER_DECODING):
        raise InputError("connectors.action: only ReadOnlyActions may follow UnbatchActions")
    if [name for name in names if name in _IN_ORDER] != [n for n in _IN_ORDER if n in names]:
        raise InputError(
            f"connectors.action: {', '.join(_IN_ORDER)} must come in that order, each at most "
            f"once, but the pipeline would be {', '.join(names)}"
        )


def _check_result(pipeline: ActionPipeline, context: Context) -> None:
    with np.errstate(all="ignore"):
        actions = pipeline(spaces.zeros(model_action_space(context.action_space), 2))
    try:
        if isinstance(actions, list):
            actions = spaces.stack(context.action_space, actions, "the action")
        spaces.conform(context.action_space, actions, 2, "the action")
    except ValueError as error:
        raise InputError(f"after connectors.action, {error}") from None


def _listed(each: list[ConnectorSpec]) -> list[Connector]:
    return [Connector(name=name, parameters=parameters) for name, parameters in each]


def _default_agent(context: Context, fitting: Fitting) -> list[ConnectorSpec]:
    if fitting.atari:
        return [("ClipRewards", {}), ("StackFrames", {"frames": 4})]
    seen = AgentPipeline([], context).observation_space
    parts = spaces.parts(seen)
    if fitting.normalize and any(fitting.is_table(p) or needs_normalizing(p) for p in parts):
        return [("NormalizeObservations", {})]
    return []


def _fitted_agent(
    agent: list[ConnectorSpec], context: Context, fitting: Fitting
) -> list[ConnectorSpec]:
    fitted: list[ConnectorSpec] = []
    for name, parameters in agent:
        added: dict[str, Any] = {}
        if name in ("NormalizeObservations", "EncodeObservations"):
            parts = spaces.parts(AgentPipeline(fitted, context).observation_space)
            if name == "NormalizeObservations":
                if fitting.any_scale:
                    added["epsilon"] = EPSILON
                if any(map(fitting.is_table, parts)):
                    added["images"] = True
                if fitting.in_network and "inNetwork" not in parameters:
                    _check_need_no_scale(agent[len(fitted) + 1 :])
                    added["inNetwork"] = True
            elif fitting.double_precision and any(map(needs_double, parts)):
                added["double"] = True
        fitted.append((name, added | parameters))
    return fitted


def _needs_scale(name: str) -> bool:
    """Whether it may matter to the connector that observations were standardised before it."""
    return name not in (each.__name__ for each in TRACEABLE)


def _check_need_no_scale(later: list[ConnectorSpec]) -> None:
    for name, _ in later:
        if _needs_scale(name):
            raise InputError(
                f"connectors.agent: list NormalizeObservations after {name}, since a replay holds "
                "observations from before it, or set its inNetwork to false to store them "
                "standardised by statistics that will move on"
            )


def _default_action(context: Context) -> list[ConnectorSpec]:
    if any(isinstance(part, Box) for part in spaces.parts(context.action_space)):
        return [("NormalizeActions", {}), ("ClipActions", {})]
    return []
