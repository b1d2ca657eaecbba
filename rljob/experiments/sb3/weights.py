"""Copying the weights of a Stable-Baselines3 model into a policy that has the same layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import optree
import torch
from gymnasium.spaces import Dict
from torch import Tensor, nn

from rljob import spaces
from rljob.connectors.running import SETTLED_SAMPLES, Moments, NormalizeObservations
from rljob.networks.encoding.encoders import Image
from rljob.policies.torch_policy import TorchPolicy


def layers_in(*modules: nn.Module) -> list[Any]:
    """The dense and the convolutional ones, in order."""
    each = (inner for module in modules for inner in module.modules())
    return [layer for layer in each if isinstance(layer, nn.Linear | nn.Conv2d)]


@torch.no_grad()
def copy_weights(model: Any, policy: TorchPolicy, normalizer: Any) -> bool:
    """Returns whether the critic has come along, as it does if it has the policy's layers."""
    scale = 1.0
    if normalizer and normalizer.norm_reward:
        scale = float(normalizer.ret_rms.var + normalizer.epsilon) ** 0.5
    _copy_statistics(policy, normalizer)
    kind = {"ppo": _ppo, "sac": _sac, "dqn": _dqn}[policy.spec.algorithm.name]
    return kind(model, policy.network, scale)


def _ppo(model: Any, network: Any, scale: float) -> bool:
    theirs, torso = model.policy, network.backbone.torso
    layers = layers_in(
        theirs.pi_features_extractor, theirs.mlp_extractor.policy_net, theirs.action_net
    )
    _copy(layers, [*layers_in(torso), network.policy.outputs], torso, model)
    for log_deviation in network.policy.log_deviations if not model.use_sde else ():
        log_deviation.copy_(theirs.log_std)
    layers = layers_in(
        theirs.vf_features_extractor, theirs.mlp_extractor.value_net, theirs.value_net
    )
    value = network.value
    if network.value_backbone:
        torso = network.value_backbone.torso
        if not _copy(layers, [*layers_in(torso), value.output], torso, model):
            return False
    elif layers[:-1] == layers_in(theirs.pi_features_extractor, theirs.mlp_extractor.policy_net):
        value.output.load_state_dict(theirs.value_net.state_dict())
    else:
        return False
    value.scale.fill_(scale)
    value.batches.fill_(2)
    return True


def _sac(model: Any, network: Any, scale: float) -> bool:
    actor, own, critics = model.actor, network.policy, network.critics
    heads = layers_in(actor.mu, actor.log_std)
    joined = nn.Linear(heads[0].in_features, 2 * heads[0].out_features)
    joined.weight.copy_(torch.cat([each.weight for each in heads]))
    joined.bias.copy_(torch.cat([each.bias for each in heads]))
    layers = [*layers_in(actor.features_extractor, actor.latent_pi), joined]
    _copy(layers, layers_in(own), own.torso, model)
    weight = model.ent_coef_tensor if model.log_ent_coef is None else model.log_ent_coef.exp()
    own.log_temperature.copy_((weight * scale).log().squeeze())
    network.trained.fill_(True)
    twins, wanted = list(map(layers_in, model.critic.q_networks)), critics.twins.layers()
    if [[layer.weight.T.shape for layer in twin] for twin in twins] != [
        [w.shape[1:] for w, _ in wanted]
    ] * 2:
        return False
    _copy(
        layers_in(model.critic.features_extractor),
        layers_in(critics.encoder),
        critics.encoder,
        model,
    )
    for place, ((weight, bias), *pair) in enumerate(zip(wanted, *twins, strict=True)):
        factor = scale if place == len(wanted) - 1 else 1
        each = [
            _reordered(p.weight, critics.encoder, model) if place == 0 else p.weight for p in pair
        ]
        weight.copy_(torch.stack(each).mT * factor)
        bias.copy_(torch.stack([layer.bias[None] for layer in pair]) * factor)
    return True


def _dqn(model: Any, network: Any, scale: float) -> bool:
    torso, [output] = network.backbone.torso, layers_in(network.streams)
    _copy(layers_in(model.q_net), [*layers_in(torso), output], torso, model)
    output.weight.mul_(scale)
    output.bias.mul_(scale)
    network.epsilon.fill_(model.exploration_rate)
    return True


def _copy(theirs: Sequence[Any], ours: Sequence[Any], torso: Any, model: Any) -> bool:
    if [each.weight.shape for each in theirs] != [each.weight.shape for each in ours]:
        return False
    for source, target in zip(theirs, ours, strict=True):
        is_first = source is theirs[0]
        target.weight.copy_(_reordered(source.weight, torso, model) if is_first else source.weight)
        target.bias.copy_(source.bias)
    for encoder in torso.parts.encoders:
        if isinstance(encoder, Image):
            encoder.settled.fill_(True)
    return True


def _reordered(weight: Tensor, torso: Any, model: Any) -> Tensor:
    """A first layer's columns, for the parts in our order and with our scale of bytes."""
    encoders, space = torso.parts.encoders, model.observation_space
    if any(isinstance(each, Image) for each in encoders):
        return weight
    keys = list(space) if isinstance(space, Dict) else [""]
    own = dict(zip(sorted(keys), encoders, strict=True))
    *columns, rest = weight.split(
        [*(own[k].size for k in keys), weight.shape[1] - torso.parts.size], 1
    )
    theirs = dict(zip(keys, columns, strict=True))
    return torch.cat([*(theirs[k] / getattr(e, "_scale", 1) for k, e in own.items()), rest], 1)


def _copy_statistics(policy: TorchPolicy, normalizer: Any) -> None:
    """What its model sees unchanged gets moments that change nothing, and that never move."""
    parts = spaces.parts(policy.group.observation_space)
    known: Any = normalizer.obs_rms if normalizer and normalizer.norm_obs else {}
    if isinstance(space := policy.group.observation_space, Dict):
        known = optree.tree_leaves({key: known.get(key, False) for key in space})
    else:
        known = [known]

    def moments(index: int) -> Moments:
        shape = parts[index].shape or ()
        if not (own := known[index]):
            return Moments(np.array(SETTLED_SAMPLES), np.zeros(shape), np.ones(shape))
        return Moments(np.array(float(own.count)), own.mean, own.var + normalizer.epsilon)

    for connector in policy.agent_pipeline.connectors:
        if isinstance(connector, NormalizeObservations):
            connector.moments = {index: moments(index) for index in connector.moments}
            connector.load_statistics(connector.statistics())
    standardizer: Any = getattr(policy.network, "standardizer", None)
    for index, views in standardizer.moments().items() if standardizer else ():
        for view, values in zip(views, moments(index), strict=True):
            view[...] = values
