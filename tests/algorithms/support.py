"""Real unrolls for a small job's algorithm, with no learner around it."""

import contextlib
import copy

import gymnasium as gym
import torch

from rljob.data.datasets import loading
from rljob.envs.agents import agents_of
from rljob.envs.make import make_one
from rljob.policies import planning
from rljob_learner.sources.dataset_sampler import Sampler
from tests.learner.small import small
from tests.learning.logs import write_log
from tests.support import job, next_unroll, sampler


class Feeder:
    def __init__(self, algorithm, settings=(), count=24, **spec):
        # Its learners compute in float32, whatever the processor offers.
        spec = {"learner": {"precision": "float32"}} | spec
        given = job(**small(algorithm, 1, settings, **spec))
        planned, policies = planning.plan(given, agents_of(make_one(given.spec.environment)))
        self.policy = policies["default"]
        actor = sampler(planned.spec, policies, envs=4)
        self.unrolls = [next_unroll(actor) for _ in range(count)]

    def learning(self, device="cpu", executor=None, most_updates=1):
        algorithm, network = self.policy.algorithm, copy.deepcopy(self.policy.network)
        learning = algorithm.learning(
            network.to(torch.device(device)), algorithm.settings, executor
        )
        learning.most_updates = most_updates
        return learning

    def ready(self, device):
        """A learning with the data for an update."""
        learning, unrolls = self.learning(device), iter(self.unrolls)
        while not learning.ready():
            learning.add(next(unrolls), 0)
        return learning

    def train(self, learning, updates=9):
        """Returns the weights, and each update's metrics."""
        unrolls, metrics = iter(copy.deepcopy(self.unrolls)), []
        while len(metrics) < updates:
            torch.manual_seed(len(metrics))
            update = learning.update(budget_spent=len(metrics) / updates)
            if update is None:
                learning.add(next(unrolls), 0)
            elif update.trained_steps:
                metrics.append([float(v) for k, v in update.metrics.items() if "seconds" not in k])
        return learning.network.state_dict(), metrics


class OfflineFeeder(Feeder):
    """Gives `bc` or `iql` batches of a random policy's log."""

    def __init__(self, algorithm, folder):
        env = gym.make("Pendulum-v1")
        env.action_space.seed(0)
        dataset = write_log(folder / "log", env, lambda env, _: env.action_space.sample(), 2)
        settings = {algorithm: {"batchSize": 16}}
        given = job("Pendulum-v1", algorithm=settings, dataset=dataset, model={"hiddenSizes": [8]})
        self.policy = planning.plan(given, agents := agents_of(env))[1]["default"]
        with contextlib.closing(loading.load(given.spec.dataset, *agents.values())) as file:
            sampler = Sampler(file, self.policy, 0)
            self.unrolls = [sampler.batches(update, most=1) for update in range(9)]


def an_epoch(buffer):
    """Each minibatch of a rollout buffer, with the real steps in it."""
    hands, steps = buffer.deal(buffer.minibatches)
    return [(buffer.gather(hands._make(hand)), n) for *hand, n in zip(*hands, steps, strict=True)]
