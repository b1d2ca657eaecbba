"""Running connectors in a graph whose memory goes in and out as named tensors."""

from collections.abc import Callable
from functools import partial

import optree
from torch import Tensor

from rljob.connectors import ActionConnector, AgentConnector, Inputs, actions, observations
from rljob.connectors.pipelines import TRACEABLE
from rljob.connectors.registry import name_of
from rljob.errors import InputError
from rljob.spaces import Tree

Carry = Callable[[str, Callable[[Tensor | None], Tensor]], Tensor]
"""Takes a state's name, and a function from its last value, if there is one yet, to its next."""

_CHANGE_NO_VALUE = (actions.ToNumpy, actions.UnbatchActions, actions.ReadOnlyActions)


def observe(connector: AgentConnector, inputs: Inputs, carry: Carry) -> Inputs:
    _require_traceable(connector)
    if isinstance(connector, observations.StackFrames):

        def pushed(depth: int, frame: Tensor) -> Tensor:
            push = partial(observations.push_frame, inputs.first, depth, frame)
            return carry("frames", push) if depth > 1 else frame

        stacks = optree.tree_map(pushed, connector.depths, inputs.observation)
        return inputs._replace(observation=stacks)
    shows_action = isinstance(connector, observations.AddPreviousAction)
    return connector(inputs, {"action": inputs.previous_action} if shows_action else {})


def act(connector: ActionConnector, action: Tree) -> Tree:
    if type(connector) in _CHANGE_NO_VALUE:
        return action
    _require_traceable(connector)
    return connector(action)


def _require_traceable(connector: AgentConnector | ActionConnector) -> None:
    if type(connector) not in TRACEABLE:
        function = connector.parameters.get("function")
        raise InputError(
            f"the connector {name_of(connector)}{f' with {function}' if function else ''} is "
            "Python code, which an ONNX file cannot hold: use rljob serve, or move it into a torso"
        )
