"""Reading and loading a network's `state_dict` many times a second."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class NetworkState:
    """torch's own methods walk through every module, which takes longer than a small update.

    This looks each tensor up in the module that has it, so a tensor may still be replaced.
    """

    def __init__(self, network: nn.Module) -> None:
        self._network = network
        self._places: dict[str, tuple[Mapping[str, Any], str]] = {
            f"{path}.{key}".removeprefix("."): (store, key)
            for path, module in network.named_modules(remove_duplicate=False)
            for store in (module._parameters, module._buffers)
            for key, tensor in store.items()
            if tensor is not None and key not in module._non_persistent_buffers_set
        }
        self._is_plain = all(map(_has_plain_state, network.modules()))

    def tensors(self) -> dict[str, Tensor]:
        if not self._is_plain:
            return self._network.state_dict()
        return {name: store[key].detach() for name, (store, key) in self._places.items()}

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        """In place. Those that are not given stay as they are."""
        if not (self._is_plain and all(map(self._load_one, arrays, arrays.values()))):
            tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
            self._network.load_state_dict(tensors, strict=False)

    def _load_one(self, name: str, array: np.ndarray) -> bool:
        """False if it does not fit, which torch then explains."""
        store, key = self._places.get(name, ({}, name))
        if key not in store or store[key].shape != array.shape:
            return False
        store[key].detach().copy_(torch.from_numpy(array))
        return True


_METHODS = ("state_dict", "get_extra_state", "_save_to_state_dict", "_load_from_state_dict")
_HOOKS = (
    *("_state_dict_hooks", "_state_dict_pre_hooks"),
    *("_load_state_dict_pre_hooks", "_load_state_dict_post_hooks"),
)


def _has_plain_state(module: nn.Module) -> bool:
    inherits = all(getattr(type(module), name) is getattr(nn.Module, name) for name in _METHODS)
    return inherits and not any(getattr(module, name) for name in _HOOKS)
