"""How much memory a policy needs for each observation, found in a trial pass."""

from typing import Any

import numpy as np
import optree
import torch

from rljob import spaces
from rljob.connectors import Inputs, Memory
from rljob.policies.torch_policy import TorchPolicy


def footprint(policy: TorchPolicy) -> tuple[int, int]:
    """The bytes that the connectors and all the layers give for one row, and that an episode keeps.

    A small observation can grow a great deal, as an index does when it becomes one-hot.
    """
    seen, yes, memory = spaces.zeros(policy.group.observation_space, 1), np.ones(1, bool), Memory()
    for part, leaf in zip(spaces.parts(policy.group[1]), optree.tree_leaves(seen), strict=True):
        if isinstance(part, spaces.Entities):
            leaf[..., 0] = 1
    with np.errstate(all="ignore"):
        inputs = policy.agent_pipeline(Inputs(seen, np.zeros(1), yes, yes), memory)
    sizes = [_bytes((seen, inputs))]
    hooks = [
        layer.register_forward_hook(lambda _, __, output: sizes.append(_bytes(output)))
        for layer in policy.network.modules()
        # TorchScript takes no hooks.
        if not list(layer.children()) and not isinstance(layer, torch.jit.ScriptModule)
    ]
    try:
        outputs = policy.act(inputs, explore=False)
    finally:
        for hook in hooks:
            hook.remove()
    return sum(sizes), _bytes((list(memory.values()), outputs.action, outputs.state))


def _bytes(tree: Any) -> int:
    return sum(getattr(leaf, "nbytes", 0) for leaf in optree.tree_leaves(tree))
