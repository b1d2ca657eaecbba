"""Torsos: from a batch of observations to [N, features]."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import numpy as np
import optree
import torch
from gymnasium import Space
from gymnasium.spaces import Box, Dict
from torch import Tensor, nn

from rljob import spaces
from rljob._runtime.user_code.imports import call, import_subclass
from rljob.envs.games import extras
from rljob.errors import InputError, suggestion
from rljob.networks.encoding import images
from rljob.networks.encoding.encoders import Image, plain_encoder
from rljob.networks.encoding.entities import Embedded, EntitySet, Pointer
from rljob.networks.layers.dense import dense_layers
from rljob.spaces import Tree
from rljob.spec.sections.agents import Core, Model


class ModelDefaults(NamedTuple):
    """An algorithm's choices for what `spec.model` leaves open."""

    mlp_sizes: tuple[int, ...] = (64, 64)
    """The `hiddenSizes` of the torso `mlp`."""
    mlp_activation: Literal["tanh", "relu"] = "tanh"
    """Its `activation`."""
    core: Core = Core()
    """The memory. By default there is none."""


def complete(
    model: Model, space: Space, defaults: ModelDefaults = ModelDefaults(), tables: bool = False
) -> Model:
    """The model with the choices that follow from the algorithm and the space filled in.

    With `tables`, two long axes make an image only if they have channels or the bounds of pixels.
    """
    model = model.changed(core=model.core or defaults.core)
    torso, parts = model.torso, spaces.parts(space)
    if torso == "auto":
        images_seen = [part for part in parts if spaces.is_image(part)]
        if tables:
            images_seen = [p for p in images_seen if spaces.is_pixels(p) or len(p.shape) > 2]
        torso = "nature" if images_seen else "mlp"
    sizes = model.hidden_sizes
    if sizes is None:
        # Without a layer after the join, no part could change what another one means.
        unmixed = torso in images.NETWORKS and len(parts) > 1 and not model.recurrent
        sizes = list(defaults.mlp_sizes) if torso == "mlp" else [256] if unmixed else []
    # An image network's features are wide, and would saturate a tanh.
    activation = model.activation or (defaults.mlp_activation if torso == "mlp" else "relu")
    return model.changed(torso=torso, hidden_sizes=sizes, activation=activation)


class Torso(nn.Module):
    """With `model.pointer`, its features are followed by a score for each entity."""

    reduced = False
    """It computes in bfloat16."""

    def __init__(self, model: Model, space: Space, hidden: Collection[str] = ()) -> None:
        """It takes observations of `space`, and ignores their `hidden` keys."""
        super().__init__()
        self.whole_space, self._hidden = space, hidden
        if hidden:
            space = _without(space, hidden)
            if model.torso in images.NETWORKS and not picture_parts(
                model.torso, spaces.parts(space)
            ):
                model = model.model_copy(update={"torso": "mlp", "layer_norm": None})
        self.space, self.is_users = space, ":" in model.torso
        self.parts: nn.Module
        if model.layer_norm and model.torso not in images.NETWORKS:
            raise InputError(f"model.layerNorm is for an image network, not for {model.torso}")
        if self.is_users:
            self.parts, size = _users(model, space)
        elif model.kwargs:
            raise InputError(f"model.kwargs are for a torso of your own, not for {model.torso}")
        else:
            self.parts = _Parts(model.torso, space, bool(model.layer_norm))
            size = self.parts.size
        sizes = [size, *(model.hidden_sizes or ())]
        self.dense = dense_layers(sizes, tanh=model.activation == "tanh")
        self.size, self.pointer = sizes[-1], None
        if model.pointer:
            if self.is_users or model.recurrent:
                raise InputError("model.pointer needs a built-in torso, and no core")
            self._chosen, entities = spaces.entities_at(space, model.pointer)
            self.pointer = Pointer(self.size, entities)
            self.size += self.pointer.size

    def visible(self, observation: Tree) -> Tree:
        if not self._hidden:
            return observation
        return {key: part for key, part in observation.items() if key not in self._hidden}

    def forward(self, observation: Tree) -> Tensor:
        observation = self.visible(observation)
        if not self.reduced:
            return self._features(observation)
        with torch.autocast(optree.tree_leaves(observation)[0].device.type, torch.bfloat16):
            return self._features(observation).float()

    def _features(self, observation: Tree) -> Tensor:
        if self.pointer is None:
            features: Tensor = self.dense(self.parts(observation))
            return features
        assert isinstance(self.parts, _Parts)
        joined, entities = self.parts.with_entities(observation, self._chosen)
        features = self.dense(joined)
        return torch.cat([features, self.pointer(entities, features)], 1)


class _Parts(nn.Module):
    """Encodes each part of an observation, and joins the results."""

    def __init__(self, torso: str, space: Space, layer_norm: bool) -> None:
        super().__init__()
        parts = spaces.parts(space)
        pictures = picture_parts(torso, parts)
        if torso in images.NETWORKS and not pictures:
            side = images.SHORTEST_SIDE[torso]
            raise InputError(
                f"model.torso: {torso} needs an image of at least {side}x{side}, "
                f"but the observations are {space}"
            )
        encoders = [
            Image(part, torso, layer_norm) if index in pictures else plain_encoder(part)
            for index, part in enumerate(parts)
        ]
        self.encoders = nn.ModuleList(encoders)
        self.size = sum(encoder.size for encoder in encoders)

    def forward(self, observation: Tree) -> Tensor:
        leaves = optree.tree_leaves(observation)
        each: list[Tensor] = [
            encode(leaf) for encode, leaf in zip(self.encoders, leaves, strict=True)
        ]
        return each[0] if len(each) == 1 else torch.cat(each, dim=1)

    def with_entities(self, observation: Tree, chosen: int) -> tuple[Tensor, Embedded]:
        """Also gives each entity of one of the parts."""
        pairs = list(zip(self.encoders, optree.tree_leaves(observation), strict=True))
        encoder, table = pairs.pop(chosen)
        assert isinstance(encoder, EntitySet)
        each = [encode(leaf) for encode, leaf in pairs]
        each.insert(chosen, encoder.pooled(entities := encoder.embedded(table)))
        return torch.cat(each, dim=1), entities


def keeps_statistics(network: nn.Module) -> bool:
    return any(isinstance(module, Image | EntitySet) for module in network.modules())


def observe_inputs(network: nn.Module, observation: Tree, valid: np.ndarray) -> None:
    """Shows an unroll's observations to each built-in encoder that keeps statistics of them."""
    for torso in network.modules():
        if isinstance(torso, Torso) and isinstance(torso.parts, _Parts):
            leaves = optree.tree_leaves(torso.visible(observation))
            for encoder, leaf in zip(torso.parts.encoders, leaves, strict=False):
                if isinstance(encoder, Image | EntitySet):
                    encoder.observe(leaf, valid)


def picture_parts(torso: str, parts: list[Any]) -> list[int]:
    """The images among the parts. Failing those, any grid that the network can take."""
    if torso not in images.NETWORKS:
        return []
    side = images.SHORTEST_SIDE[torso]
    return [index for index, part in enumerate(parts) if spaces.is_image(part)] or [
        index
        for index, part in enumerate(parts)
        if type(part) is Box and spaces.image_axes(part.shape, side) is not None
    ]


def _without(space: Space, hidden: Collection[str]) -> Space:
    keys = list(space.keys()) if isinstance(space, Dict) else []
    for key in (key for key in hidden if key not in keys):
        if key == extras.STATE:
            raise InputError("model.centralCritic needs connectors that keep a Dict's parts apart")
        hint = suggestion(key, keys) if keys else ", since it is no Dict after the connectors"
        raise InputError(f"model.criticOnly: the observation has no key {key}{hint}")
    if set(keys) <= set(hidden):
        raise InputError("model.criticOnly leaves the policy nothing to see")
    return extras.without(space, *hidden)


def _users(model: Model, space: Space) -> tuple[nn.Module, int]:
    kind = import_subclass(model.torso, nn.Module, "torch.nn.Module")
    module = call(f"the torso {model.torso}", kind, space, kwargs=model.kwargs)
    as_built = {each: each.training for each in module.modules()}
    with torch.no_grad():
        features = module.eval()(optree.tree_map(torch.from_numpy, spaces.zeros(space, 2)))
    for each, training in as_built.items():
        each.training = training
    if not (isinstance(features, Tensor) and features.ndim == 2 and len(features) == 2):
        gave = tuple(features.shape) if isinstance(features, Tensor) else type(features).__name__
        raise InputError(
            f"the torso {model.torso} must give a tensor [N, features]; for N = 2 it gave {gave}"
        )
    if features.dtype != torch.float32:
        raise InputError(f"the torso {model.torso} must give torch.float32, not {features.dtype}")
    return module, features.shape[1]
