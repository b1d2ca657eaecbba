"""A policy's inputs and outputs as named tensors, for an exported file and for the server."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import optree
from gymnasium.spaces import Box, Discrete

from rljob import spaces
from rljob.envs.games import extras
from rljob.envs.normalizers import wrapper_statistics
from rljob.envs.normalizers.observations import NEEDS_WRAPPERS
from rljob.errors import InputError, suggestion
from rljob.policies.torch_policy import TorchPolicy
from rljob.spaces import Tree

AGENT, REWARD = "agent", "reward"


class Signature:
    """Each tensor is named by its path, and has the batch as its first axis."""

    def __init__(self, policy: TorchPolicy) -> None:
        agents, self._seen, self.action_space = policy.group
        self.observation_space = own = extras.own_space(self._seen)
        self._unneeded = extras.parts_at(own, policy.spec.model.critic_only)
        if self._unneeded:
            self.observation_space = extras.without(own, *self._unneeded)
        self._observed = spaces.named_parts(self.observation_space, "observation")
        self._structure = optree.tree_structure(spaces.as_tree(self.observation_space))
        self.inputs = dict(self._observed)
        self.outputs = spaces.named_parts(self.action_space, "action")
        parts = self._structure.num_leaves + len(spaces.parts(self.action_space))
        if len(self.inputs) + len(self.outputs) < parts:
            raise InputError("two parts of a space have the same path, as a key has a dot in it")
        if extras.has(self._seen, extras.AGENT):
            self.inputs[AGENT] = Discrete(len(agents))
        if policy.spec.model.recurrent:
            self.inputs[REWARD] = Box(-np.inf, np.inf, (), np.float32)

    def observation(self, tensors: Mapping[str, Any]) -> Tree:
        return self._structure.unflatten([tensors[name] for name in self._observed])

    def extended(self, given: Mapping[str, Any], zeros: Callable[[Any], Any]) -> Tree:
        """The policy's observation. For what only a critic reads, `zeros` will do."""
        own = self.observation(given)
        for key, space in self._unneeded.items():
            own[key] = optree.tree_map(zeros, spaces.as_tree(space))
        return extras.extended_batch(self._seen, own, given.get(AGENT), zeros)

    def named(self, actions: Tree) -> dict[str, Any]:
        return dict(zip(self.outputs, optree.tree_leaves(actions), strict=True))


def one_policy(
    policies: Mapping[str, TorchPolicy], name: str | None, wrapped: bool = False
) -> TorchPolicy:
    """`wrapped` promises that the observations will have been through the wrappers of training."""
    if name is None and len(policies) == 1:
        [name] = policies
    if name is None or name not in policies:
        hint = suggestion(name or "", policies)
        raise InputError(f"choose one of the policies {', '.join(policies)} with --policy{hint}")
    if wrapper_statistics.NOTE in policies[name].notes and not wrapped:
        raise InputError(
            f"{NEEDS_WRAPPERS}: train it again with nothing but a clip above that wrapper, or "
            "pass --wrapped if its callers normalise observations as rljob.make_env does"
        )
    return policies[name]
