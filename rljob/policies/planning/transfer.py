"""Starting from a policy whose observations, algorithm or layers are not quite the same."""

import logging
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import optree
import torch
from gymnasium import Space
from gymnasium.spaces import Box
from torch import Tensor

from rljob import spaces
from rljob.connectors import Context
from rljob.connectors.running import Moments, NormalizeObservations
from rljob.envs.games import extras
from rljob.errors import InputError
from rljob.networks.encoding.encoders import Flat
from rljob.networks.standardizer import Standardizer
from rljob.networks.torsos import Torso
from rljob.policies.spec import PolicySpec
from rljob.policies.torch_policy import TorchPolicy
from rljob.spec.algorithms import Algorithm, PolicyGradient, Soft
from rljob.spec.sections.agents import Model

log = logging.getLogger(__name__)

_LAYERS = ("hidden_sizes", "activation", "core")
# A longer past would keep the statistics of a new sensor from settling.
_MOST_SAMPLES = 20_000
_NEW = -1


class _Inputs(NamedTuple):
    """Where a torso's features were in the earlier network."""

    path: str
    before: int
    places: np.ndarray


def has_other_sensors(stored: PolicySpec, context: Context) -> bool:
    seen = extras.own_space(spaces.from_json(stored.observation_space)), context.observation_space
    theirs, ours = ({name: part.shape for name, part in _parts(each).items()} for each in seen)
    return theirs != ours


def model_for(model: Model, stored: PolicySpec, algorithm: Algorithm) -> Model:
    """With the stored layers, where the manifest leaves them open."""
    if model.torso not in ("auto", stored.model.torso):
        return model
    kept = {name: getattr(stored.model, name) for name in ("hidden_sizes", "activation")}
    draws = isinstance(algorithm.settings, PolicyGradient)
    if draws and (stored.model.tanh_mean or isinstance(stored.algorithm.settings, Soft)):
        kept["tanh_mean"] = True
    if draws or algorithm.name == stored.algorithm.name:
        kept["core"] = stored.model.core
    return model.changed(**{k: v for k, v in kept.items() if getattr(model, k) is None})


@torch.no_grad()
def transfer(source: TorchPolicy, policy: TorchPolicy, where: str) -> bool:
    """Gives the policy all that fits, says what did not, and tells whether its critic is new."""
    names = _names_in_source(source, policy)
    theirs, ours = _weights(source, {}), _weights(policy, names)
    inputs = list(_moved_inputs(source, policy, names))
    have_moved = any(not np.array_equal(each.places, range(each.before)) for each in inputs)
    axes = _input_axes(policy) if have_moved else {}
    taken = {
        name
        for name, own in ours.items()
        if name in theirs
        and _means_the_same(name, source, policy)
        and _copy(name, theirs[name], own, axes.get(name), inputs)
    }
    if (any(_torsos(policy)) and not inputs) or not any(ours[name].ndim > 1 for name in taken):
        raise InputError(
            f"the weights in {where} do not fit the policy {policy.spec.name}, nor do any of "
            "their layers: give it the model of that run"
        )
    _take_statistics(source, policy, names)
    if "trained" in ours:
        # Otherwise SAC would begin with uniformly random actions.
        ours["trained"].fill_(not taken.isdisjoint(("policy.outputs.weight", "policy.layers.bias")))
    said = [
        *_changed_parts(source, policy, names),
        *(f"{each} is left out" for each in _modules(theirs, taken)),
        *(f"{each} starts afresh" for each in _modules(ours, taken)),
    ]
    log.warning(
        "the policy %s takes what fits from %s: %s", policy.spec.name, where, "; ".join(said)
    )
    return any(each.startswith(("value", "critics")) for each in _modules(ours, taken))


def _parts(space: Space) -> dict[str, Any]:
    paths, parts, _ = optree.tree_flatten_with_path(spaces.as_tree(space))
    return {".".join(map(str, ("observation", *p))): e for p, e in zip(paths, parts, strict=True)}


def _names_in_source(source: TorchPolicy, policy: TorchPolicy) -> dict[str, str]:
    """Of the observation's parts. One that has become part of a Dict is known by its shape."""
    theirs, ours = (_parts(each.network_spec.observation_space) for each in (source, policy))
    if len(theirs) == 1 and not theirs.keys() & ours.keys():
        [(name, part)] = theirs.items()
        alike = [each for each, own in ours.items() if own.shape == part.shape]
        return {alike[0]: name} if len(alike) == 1 else {}
    return {name: name for name in ours.keys() & theirs.keys()}


def _torsos(policy: TorchPolicy) -> Iterator[tuple[str, dict[str, Any]]]:
    """The path of each built-in one, with its encoders by the names of their parts."""
    for path, torso in policy.network.named_modules():
        if isinstance(torso, Torso) and not torso.is_users:
            encoders: Any = torso.parts.encoders
            name = policy.algorithm._portable_name(path)
            yield name, dict(zip(_parts(torso.space), encoders, strict=True))


def _weights(policy: TorchPolicy, names: dict[str, str]) -> dict[str, Tensor]:
    """Views of them, by names that are the same for every algorithm and every order of parts."""
    found = policy.algorithm._portable(policy.network)
    found = {key: each for key, each in found.items() if not key.startswith("standardizer.")}
    for path, encoders in _torsos(policy):
        for place, part in enumerate(encoders):
            old, new = f"{path}.parts.encoders.{place}.", f"{path}.parts.{names.get(part, part)}."
            found = {key.replace(old, new): each for key, each in found.items()}
    return found


def _means_the_same(name: str, source: TorchPolicy, policy: TorchPolicy) -> bool:
    """A layer may have the right shape, and yet read other features or stand for other actions."""
    theirs, ours = source.spec.model, policy.spec.model
    if any(getattr(theirs, each) != getattr(ours, each) for each in (*_LAYERS, "torso")):
        return ".parts." in name
    is_of_states = name.startswith(("backbone.", "value"))
    return is_of_states or source.model_action_space == policy.model_action_space


def _places(before: tuple[int, ...], now: tuple[int, ...]) -> np.ndarray:
    """Of each element in the earlier array. One whose last axis has grown did so at its end."""
    places = np.full(now, _NEW)
    if before == now or (before and now and before[:-1] == now[:-1] and before[-1] < now[-1]):
        places[tuple(map(slice, before))] = np.arange(math.prod(before)).reshape(before)
    return places.ravel()


def _moved_inputs(
    source: TorchPolicy, policy: TorchPolicy, names: dict[str, str]
) -> Iterator[_Inputs]:
    earlier = dict(_torsos(source))
    shapes = [_parts(each.network_spec.observation_space) for each in (source, policy)]
    for path, encoders in _torsos(policy):
        theirs, found = earlier.get(path, {}), []
        starts = np.cumsum([0, *(each.size for each in theirs.values())])
        for part, encoder in encoders.items():
            places = np.full(encoder.size, _NEW)
            if (name := names.get(part, "")) in theirs and type(theirs[name]) is type(encoder):
                if isinstance(encoder, Flat):
                    places = _places(shapes[0][name].shape, shapes[1][part].shape)
                elif theirs[name].size == encoder.size:
                    places = np.arange(encoder.size)
                places = np.where(places == _NEW, _NEW, places + starts[list(theirs).index(name)])
            found.append(places)
        if (np.concatenate(found) != _NEW).any():
            yield _Inputs(path, int(starts[-1]), np.concatenate(found))


def _input_axes(policy: TorchPolicy) -> dict[str, int]:
    """Of the weights that read a torso's features: those that one more sensor would widen."""
    tree, more = spaces.as_tree(policy.network_spec.observation_space), Box(0, 1, (1,))
    if type(tree) is Box and len(tree.shape) == 1:
        # A subclass's network may take nothing but a vector.
        tree = Box(0, 1, (tree.shape[0] + 1,))
    else:
        tree = tree | {"~": more} if isinstance(tree, dict) else (tree, more)
    wider = policy.network_spec._replace(observation_space=spaces.from_tree(tree))
    own, other = map(
        policy.algorithm._portable, (policy.network, policy.algorithm.make_network(wider))
    )
    return {
        name: axis
        for name in own.keys() & other.keys()
        for axis, (size, widened) in enumerate(
            zip(own[name].shape, other[name].shape, strict=False)
        )
        if size != widened and ".parts." not in name
    }


def _copy(name: str, theirs: Tensor, own: Tensor, axis: int | None, inputs: list[_Inputs]) -> bool:
    """A layer that reads a torso's features has them first on its `axis`."""
    if axis is None:
        if fits := theirs.shape == own.shape:
            own.copy_(theirs)
        return fits
    theirs, own = theirs.movedim(axis, 0), own.movedim(axis, 0)
    if theirs.shape[1:] != own.shape[1:]:
        return False
    fitting = [each for each in inputs if len(own) - len(each.places) == len(theirs) - each.before]
    if not fitting:
        return False
    _, before, places = max(fitting, key=lambda each: _are_in_one_module(each.path, name))
    known = torch.from_numpy(np.concatenate([places, np.arange(before, len(theirs))]))
    if "weight" in name:
        own.zero_()
    own[known != _NEW] = theirs[known[known != _NEW]]
    return True


def _are_in_one_module(one: str, other: str) -> bool:
    return one.partition(".")[0] == other.partition(".")[0]


def _statistics(policy: TorchPolicy) -> dict[str, Any]:
    """By part, the `Moments` of a connector or those of the network, as arrays to write to."""
    found: dict[str, Any] = {}
    for connector in policy.agent_pipeline.connectors:
        if isinstance(connector, NormalizeObservations):
            parts = list(_parts(connector.observation_space))
            connector.moments = {
                i: Moments(*map(np.array, m)) for i, m in connector.moments.items()
            }
            found |= {parts[index]: each for index, each in connector.moments.items()}
    for module in policy.network.modules():
        if isinstance(module, Standardizer):
            parts = list(_parts(module.spec.observation_space))
            found |= {
                parts[i]: each for i, each in module.moments().items() if parts[i] not in found
            }
    return found


def _take_statistics(source: TorchPolicy, policy: TorchPolicy, names: dict[str, str]) -> None:
    theirs = _statistics(source)
    for part, own in _statistics(policy).items():
        old: Moments | None = theirs.get(names.get(part, part))
        if old is None or ((places := _places(old.mean.shape, own.mean.shape)) == _NEW).all():
            continue
        for to, values in zip(own[1:], old[1:], strict=True):
            to[...] = np.where(places == _NEW, 0, values.ravel()[places]).reshape(to.shape)
        own.samples[...] = min(old.samples, _MOST_SAMPLES) if _NEW in places else old.samples
    pipeline = policy.agent_pipeline
    pipeline.load_statistics(pipeline.statistics())


def _changed_parts(
    source: TorchPolicy, policy: TorchPolicy, names: dict[str, str]
) -> Iterator[str]:
    theirs, ours = (_parts(each.network_spec.observation_space) for each in (source, policy))
    for name in sorted(theirs.keys() - names.values()):
        yield f"{name} is gone"
    was_hidden, is_hidden = (set(each.spec.model.critic_only or ()) for each in (source, policy))
    yield from (f"only the critic now sees {key}" for key in sorted(is_hidden - was_hidden))
    yield from (
        f"{key} is no longer for the critic alone" for key in sorted(was_hidden - is_hidden)
    )
    for name, part in ours.items():
        before = theirs[names[name]].shape if name in names else None
        if before is None or (_places(before, part.shape) == _NEW).all():
            yield f"{name} is new, and has no effect at first"
        elif before != part.shape:
            yield f"{name} has grown, and its first {before[-1]} elements count as the old ones"


def _modules(weights: dict[str, Tensor], taken: set[str]) -> list[str]:
    """The outermost that hold none of those that were taken. Counters and flags are no matter."""
    left = []
    for name in (name for name, each in weights.items() if name not in taken and each.ndim):
        path = name.split(".")
        outer = (".".join(path[:end]) for end in range(1, len(path) + 1))
        left.append(next(e for e in outer if not any(t.startswith(f"{e}.") for t in taken)))
    return list(dict.fromkeys(left))
