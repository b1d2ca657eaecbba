"""What all the sessions of one run share."""

import json
import math
from collections.abc import Mapping

import torch

from rljob import limits
from rljob.brain import Brain
from rljob.layout import Layout
from rljob.networks.precision import Precision
from rljob.spec.job import Spec
from rljob_learner.actors.batch_buffers import BatchBuffers
from rljob_learner.actors.flow_control import CreditWindow
from rljob_learner.actors.inference import InferenceServer
from rljob_learner.actors.inference_session import InferenceContext
from rljob_learner.sources.base import EnvSpec
from rljob_proto import REVISION
from rljob_proto.v1 import stream_pb2 as pb

_QUEUE_MEMORY_SHARE = 0.1


class RunContext:
    """It says what an actor is to do, and so what its messages must look like."""

    def __init__(
        self,
        spec: Spec,
        env: EnvSpec,
        brains: Mapping[str, Brain],
        device: torch.device,
        precision: Precision,
        evaluates: bool,
    ) -> None:
        self.env, self.policies = env, dict.fromkeys(brains)
        self.info_keys = len(spec.environment.info_metrics)
        simulators = spec.actors.envs_per_actor or 1
        envs = simulators * env.lanes_per_agent
        # An earlier actor refuses a field that it does not know, so unset ones are left out.
        described = [json.dumps(brain.blueprint.to_dict()) for brain in brains.values()]
        self.welcome = pb.Welcome(envs=envs, policies=described, revision=REVISION)

        settings = spec.algorithm.settings.share(spec.learner.replicas)
        trained = {name: brain for name, brain in brains.items() if not brain.blueprint.frozen}
        self.statistics = {name: b.agent_pipeline.statistics() for name, b in trained.items()}
        self.layouts = {
            name: Layout(brain, settings.unroll_length, envs * len(brain.group.agents))
            for name, brain in trained.items()
        }
        # A replay makes its batches from what it holds, so one unroll at a time will do.
        replays = all(brain.algorithm.replays for brain in brains.values())
        self._batch_size = 1 if replays else settings.batch_size
        self._queue_size = spec.learner.queue_size
        self.buffers = {
            name: BatchBuffers(layout, self._whole_unrolls(layout), pinned=device.type == "cuda")
            for name, layout in self.layouts.items()
        }

        self.inference: InferenceServer | None = None
        self.central: InferenceContext | None = None
        if spec.actors.inference == "central":
            judged = min(spec.evaluation.episodes, simulators) if spec.evaluation else 0
            judged *= evaluates
            self.inference = InferenceServer(brains, device, precision, evaluates=judged > 0)
            self.central = InferenceContext(self.inference, brains, self.layouts, envs, judged)

    def credit_window(self, paced: bool) -> CreditWindow:
        layouts = self.layouts.values()
        per_batch = math.ceil(self._batch_size / max(each.steps * each.lanes for each in layouts))
        room = int(_QUEUE_MEMORY_SHARE * limits.free_memory()) // sum(k.nbytes for k in layouts)
        limit = max(1, min(self._queue_size or room, room))
        return CreditWindow(limit, per_batch if paced else None)

    def _whole_unrolls(self, layout: Layout) -> int:
        """How many make up a batch, or 1 if no whole number of them does."""
        count, rest = divmod(self._batch_size, layout.steps * layout.lanes)
        return 1 if rest else count
