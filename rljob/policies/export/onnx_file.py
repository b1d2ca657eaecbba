"""Tracing a policy into an ONNX model, and checking that."""

import copy
import json
import logging
import warnings
from typing import NamedTuple

import torch

from rljob._runtime.user_code.imports import import_module
from rljob.errors import InputError
from rljob.policies.export import check
from rljob.policies.export.graph import PolicyGraph
from rljob.policies.torch_policy import TorchPolicy
from rljob.spaces import Tokens

_EXTRA = "an export needs rljob's extra 'onnx'"
_OPSET = 18
_MOST_BYTES = 2**31 - 2**26


class Exported(NamedTuple):
    content: bytes
    inputs: list[str]
    """Each with its type and shape, as are the `outputs`."""
    outputs: list[str]
    tokens: dict[str, int]
    """The number of buckets of each input that stands for text."""
    checked_actions: int


def export(policy: TorchPolicy) -> Exported:
    runtime = import_module("onnxruntime", _EXTRA)
    import_module("onnxscript", _EXTRA)
    if sum(each.nbytes for each in policy.tensors().values()) > _MOST_BYTES:
        raise InputError("one ONNX file holds at most 2 GB of weights")
    graph = PolicyGraph(policy)
    tokens = {name: part.buckets for name, part in graph.parts.items() if isinstance(part, Tokens)}
    model = _traced(graph, policy).model_proto
    for key, value in {"agents": policy.group.agents, "buckets": tokens}.items():
        model.metadata_props.add(key=key, value=json.dumps(value))
    # They hold the stack of each operation, with paths of this machine.
    for each in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output):
        each.ClearField("metadata_props")
    content = model.SerializeToString()
    try:
        session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
        checked = _check_undrawn(policy) if policy.explores else check.check(session, policy, graph)
    except InputError:
        raise
    # Its errors have no common base.
    except Exception as error:
        raise _refusal(policy, "runs in torch, but not in ONNX Runtime", error) from None
    inputs, outputs = (
        [f"{each.name}: {each.type[7:-1]} [{', '.join(map(str, each.shape))}]" for each in side]
        for side in (session.get_inputs(), session.get_outputs())
    )
    return Exported(content, inputs, outputs, tokens, checked)


def _check_undrawn(policy: TorchPolicy) -> int:
    """Two runtimes never draw alike, so what is compared is a file that takes the best actions."""
    undrawn = copy.copy(policy)
    undrawn.explores = False
    return export(undrawn).checked_actions


def _traced(graph: PolicyGraph, policy: TorchPolicy) -> "torch.onnx.ONNXProgram":
    batch, level = torch.export.Dim("batch"), logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            examples, shapes = tuple(graph.examples.values()), ({0: batch},) * len(graph.examples)
            # Traced apart, since the exporter would quietly settle for a fixed batch size.
            traced = torch.export.export(graph, examples, dynamic_shapes=(shapes,), strict=False)
            program = torch.onnx.export(
                traced,
                dynamic_shapes=(shapes,),
                input_names=list(graph.examples),
                output_names=graph.outputs,
                opset_version=_OPSET,
                verbose=False,
            )
    except Exception as error:
        raise _refusal(
            policy, "cannot be traced (in place of len(x), use x.shape[0])", error
        ) from None
    finally:
        logging.disable(level)
    assert program is not None
    return program


def _refusal(policy: TorchPolicy, problem: str, error: BaseException) -> InputError:
    while error.__cause__:
        error = error.__cause__
    torso, custom = policy.spec.model.torso, policy.spec.algorithm.users_class
    what = f"the torso {torso}" if ":" in torso else "the network"
    whose = f" of {custom}" if custom else ""
    return InputError(f"{what}{whose} {problem}: {' '.join(str(error).split()):.400}")
