"""The connectors' memories of lanes that do not step together."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from operator import itemgetter
from typing import Any

import optree

from rljob.connectors import Inputs, Memory, Outputs
from rljob.policies.batching import join_inputs
from rljob.policies.connectors import PolicyConnectors


class Memories:
    """A connector's memory may have any form, so with one, each lane goes through alone."""

    def __init__(self, policy: PolicyConnectors) -> None:
        self._policy, self._pipeline = policy, policy.agent_pipeline
        self._memories: defaultdict[Hashable, Memory] = defaultdict(Memory)
        self._outputs: dict[Hashable, Outputs] = {}

    def connect(self, inputs: Inputs, lanes: Sequence[Hashable], learn: bool = False) -> Inputs:
        if not self._pipeline.has_memory:
            return self._pipeline(inputs, Memory(), learn=learn)
        each = []
        for row, lane in enumerate(lanes):
            if (outputs := self._outputs.pop(lane, None)) is not None:
                self._pipeline.remember(outputs, self._memories[lane])
            own = optree.tree_map(itemgetter([row]), inputs)
            each.append(self._pipeline(own, self._memories[lane], learn=learn))
        return join_inputs(each)

    def remember(self, outputs: Outputs, lanes: Sequence[Hashable]) -> None:
        if self._pipeline.has_memory:
            each = (optree.tree_map(itemgetter([row]), outputs) for row in range(len(lanes)))
            self._outputs.update(zip(lanes, each, strict=True))

    def override(self, lane: Hashable, executed: Any) -> None:
        if lane in self._outputs:
            self._outputs[lane] = self._policy.with_executed(self._outputs[lane], {0: executed})
