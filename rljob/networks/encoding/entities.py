"""Encoding any number of entities in any order, and choosing one of them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rljob.connectors.running import Scaling
from rljob.execution import tracing
from rljob.networks.encoding import buckets
from rljob.networks.layers.dense import linear
from rljob.networks.layers.running import RunningScale
from rljob.spaces import Entities
from rljob.spaces.entities import LINK_COLUMNS

_WIDTH = 32
_ROUNDS = 3
_GAIN = 2**0.5


class Embedded(NamedTuple):
    """Only as many of a table's rows as any entity is in."""

    entities: Tensor
    """[N, rows, width], with zeros for those that are absent."""
    present: Tensor
    """[N, rows, 1], as floats."""


class EntitySet(nn.Module):
    """Deep Sets (Zaheer et al. 2017): one network for all entities, and their mean and maximum.

    A graph's nodes first pass messages along its edges, both ways (Gilmer et al. 2017).
    """

    size = 2 * _WIDTH + 1

    def __init__(self, space: Entities) -> None:
        super().__init__()
        self._space, self.scale = space, RunningScale((space.features,), Scaling(), True)
        self.first, self.second = (
            linear(space.features, _WIDTH, _GAIN),
            linear(_WIDTH, _WIDTH, _GAIN),
        )
        self.edge_scale = (
            RunningScale((space.edge_features,), Scaling(), True) if space.edge_features else None
        )
        self.rounds = nn.ModuleList(
            _Round(space.edge_features) for _ in range(_ROUNDS * space.is_graph)
        )

    def forward(self, batch: Tensor) -> Tensor:
        return self.pooled(self.embedded(batch))

    def embedded(self, batch: Tensor) -> Embedded:
        space, bucket = self._space, buckets.current.get()
        rows = _trimmed(batch[:, : space.limit], bucket and bucket.entities)
        present = (rows[..., :1] != 0).float()
        features = self.scale(rows[..., 1 : 1 + space.features])
        entities = self.second(self.first(features).relu()).relu() * present
        if space.is_graph:
            edges = _trimmed(batch[:, space.limit :], bucket and bucket.edges)
            ends = edges[..., 1:LINK_COLUMNS].long().clamp(0, rows.shape[1] - 1)
            own = edges[..., LINK_COLUMNS : LINK_COLUMNS + space.edge_features]
            own = self.edge_scale(own) if self.edge_scale else own
            for each in self.rounds:
                entities = each(entities, ends, own, (edges[..., :1] != 0).float()) * present
        return Embedded(entities, present)

    @staticmethod
    def pooled(embedded: Embedded) -> Tensor:
        """No value is negative, so the absent leave the maximum as it is."""
        entities, count = embedded.entities, embedded.present.sum(1)
        mean = entities.sum(1) / count.clamp(min=1)
        return torch.cat([mean, entities.amax(1), count.log1p() / 4], 1)

    def observe(self, tables: np.ndarray, valid: np.ndarray) -> None:
        """Every entity counts towards the same statistics, so that their order cannot matter."""
        space, rows = self._space, np.asarray(torch.as_tensor(tables).cpu())
        is_there = (rows[..., 0] != 0) & valid[..., None]
        entities = rows[:, :, : space.limit][is_there[..., : space.limit]]
        self.scale.observe(entities[:, 1 : 1 + space.features])
        if self.edge_scale:
            edges = rows[:, :, space.limit :][is_there[..., space.limit :]]
            self.edge_scale.observe(edges[:, LINK_COLUMNS : LINK_COLUMNS + space.edge_features])


class _Round(nn.Module):
    def __init__(self, edge_features: int) -> None:
        super().__init__()
        self.messages = nn.ModuleList(
            linear(_WIDTH + edge_features, _WIDTH, _GAIN) for _ in range(2)
        )
        self.update = linear(3 * _WIDTH, _WIDTH, 0.5)

    def forward(self, nodes: Tensor, ends: Tensor, edges: Tensor, present: Tensor) -> Tensor:
        """A node hears the sum of its messages over the root of their number."""
        places, heard = [ends[..., end, None].expand(-1, -1, _WIDTH) for end in (0, 1)], []
        for layer, sender, receiver in zip(self.messages, places, reversed(places), strict=True):
            messages = layer(torch.cat([nodes.gather(1, sender), edges], -1)).relu() * present
            total = torch.zeros_like(nodes).scatter_add(1, receiver, messages)
            count = torch.zeros_like(nodes[..., :1]).scatter_add(1, receiver[..., :1], present)
            heard.append(total * count.clamp(min=1).rsqrt())
        updated: Tensor = nodes + self.update(torch.cat([nodes, *heard], -1))
        return updated.relu()


class Pointer(nn.Module):
    """Scores each entity in the light of the whole observation (Vinyals et al. 2015).

    The scores of those that are present have a mean of 0, and the others score 0.
    """

    def __init__(self, features: int, space: Entities) -> None:
        super().__init__()
        self.size = space.limit
        self.entity, self.context = linear(_WIDTH, _WIDTH, 1), linear(features, _WIDTH, 1)
        # An entity's own features keep the scores apart where the context switches all units off.
        self.score, self.own_score = linear(_WIDTH, 1, 0.01), linear(_WIDTH, 1, 0.01)

    def forward(self, embedded: Embedded, features: Tensor) -> Tensor:
        entities, present = embedded
        hidden = (self.entity(entities) + self.context(features)[:, None]).relu()
        scores = (self.score(hidden) + self.own_score(entities)) * present
        centred = (scores - scores.sum(1, True) / present.sum(1, True).clamp(min=1)) * present
        return nn.functional.pad(centred[..., 0], (0, self.size - entities.shape[1]))


def _trimmed(rows: Tensor, bucket: int | None) -> Tensor:
    """Without the last rows, as far as they are known to be absent in the whole batch."""
    if torch.compiler.is_exporting():
        return rows
    if bucket is None and rows.is_cpu:
        tracing.stay_eager()
    elif bucket is None or not tracing.may_vary(rows):
        return rows[:, :bucket]
    used = np.flatnonzero(rows[..., 0].numpy(force=True).any(0))
    return rows[:, : used[-1] + 1 if len(used) else 1]
