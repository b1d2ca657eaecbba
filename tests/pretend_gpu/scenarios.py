"""What the tests run in the pretend GPU's process. Importing it installs that GPU."""

import contextlib
import traceback
from types import SimpleNamespace
from unittest import mock

import gymnasium as gym
import numpy as np
import optree
import torch

from rljob._runtime.user_code.isolation import Isolation
from rljob.envs.agents import agents_of
from rljob.envs.make import make_one
from rljob.execution import Executor, Step
from rljob.networks.distributions import ActionDistribution
from rljob.policies import policy_files
from rljob.policies.planning import plan
from rljob.policies.torch_policy import TorchPolicy, weights_of
from rljob.replay import buffer
from rljob_actor.sampler import Sampler
from rljob_cli.training.single_process import SingleProcess
from tests import support
from tests.algorithms.support import Feeder, OfflineFeeder
from tests.learner.small import small
from tests.pretend_gpu import cuda, device
from tests.pretend_gpu.device import CPU, GPU

cuda.install()
torch.set_num_threads(1)


@contextlib.contextmanager
def _watching():
    """Gives where the host waited, the steps that became graphs, and why others did not."""
    seen, capture = SimpleNamespace(waits=device.waits, graphs=set(), faults=[]), Step._capture
    seen.waits.clear()

    def note(step):
        capture(step)
        seen.graphs.update([step._name] * step.is_compiled)
        if any(frame.name == "run_batch" for frame in traceback.extract_stack()):
            seen.faults.append("central inference captured, which fails the learner's draws")

    with (
        mock.patch.object(Step, "_capture", note),
        mock.patch.object(Executor, "_say", staticmethod(seen.faults.append)),
        # A replay then keeps the observations of CartPole on the device, but not those of Pendulum.
        mock.patch.object(buffer, "_LEAST_DEVICE_BYTES", 16),
    ):
        yield seen


def learn(folder, algorithm, settings, spec):
    """The weights and metrics of eager updates on the CPU, and of the same as graphs."""
    torch.manual_seed(0)
    is_offline, results = algorithm in ("bc", "iql"), []
    feeder = OfflineFeeder(algorithm, folder) if is_offline else Feeder(algorithm, settings, **spec)
    with _watching() as seen:
        for where in (CPU, GPU):
            torch.manual_seed(0)
            learning = feeder.learning(where, Executor(where, eager=where == CPU), most_updates=2)
            seen.waits.clear()
            weights, metrics = feeder.train(learning, updates=6)
            weights = torch.cat([each.cpu().flatten() for each in weights.values()])
            results.append(np.concatenate([weights.numpy(), *metrics]))
    held = learning.replay and optree.tree_leaves(learning.replay.everything().observation)
    seen.has_replay_on_gpu = any(map(torch.is_tensor, held or ()))
    return results, seen


def act(algorithm, settings, spec):
    """The unrolls of an eager actor on the CPU and of one with graphs, while weights change."""
    results = []
    # A simulator has a generator of its own on the CPU, and this GPU draws from the CPU's.
    unisolated = mock.patch.object(Isolation, "call", lambda _, call, *arguments: call(*arguments))
    # Only on a GPU are steps warmed up at the start, which draws numbers.
    capture = torch.random.fork_rng(devices=[])(TorchPolicy.capture)
    with _watching() as seen, unisolated, mock.patch.object(TorchPolicy, "capture", capture):
        for name in ("cpu", "cuda"):
            torch.manual_seed(0)
            actors = {"envsPerActor": 4, "device": name}
            learner = {"precision": "float32", "compile": name == "cuda"}
            job = support.job(
                **small(algorithm, 1, settings, **spec | {"actors": actors, "learner": learner})
            )
            planned, policies = plan(job, agents_of(make_one(job.spec.environment)))
            actor, unrolls = support.sampler(planned.spec, policies, envs=4), []
            weights = weights_of(policies)
            for seed in range(6):
                torch.manual_seed(seed)
                unrolls.append(support.next_unroll(actor))
                if not seed:
                    seen.waits.clear()
                weights = {
                    k: np.array(v * 0.9) if "/network/" in k else v for k, v in weights.items()
                }
                actor.inference.load(weights)
            results.append(np.concatenate([*map(np.ravel, optree.tree_leaves(unrolls))]))
    return results, seen


def train_and_resume(folder, algorithm, spec):
    """The results of two jobs in one folder."""
    with _watching() as seen:
        results = [support.train(folder, **small(algorithm, steps, **spec)) for steps in (200, 400)]
    return [(each.reason, each.message, each.updates) for each in results], seen


class _Drift(gym.vector.VectorEnv):
    """A simulator in torch, whose episodes differ in length."""

    def __init__(self, num_envs, where, mode, size=3):
        self.num_envs, self._where, self.metadata = num_envs, where, {"autoreset_mode": mode}
        self._shape, self._mode = (size,) if size < 36 else (size, size, 1), mode
        self.single_observation_space = gym.spaces.Dict(seen=gym.spaces.Box(0, 9, self._shape))
        self.single_action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self._ages = torch.zeros(self.num_envs, device=self._where)
        self._lengths = (3 + torch.arange(self.num_envs)).to(self._where)
        return self._seen(self._ages), {}

    def step(self, actions):
        restarts = self._ages >= self._lengths
        last = self._ages = (self._ages + 1) * ~restarts
        ended = last >= self._lengths
        if self._mode == "SameStep":
            self._ages = last * ~ended
        infos = {"final_observation": self._seen(last)} if self._mode == "SameStep" else {}
        return self._seen(self._ages), actions * ~restarts, ended, ended & False, infos

    def _seen(self, ages):
        return {"seen": ages.view(-1, *[1] * len(self._shape)).expand(-1, *self._shape)}


def simulate(folder, algorithm, kwargs):
    """The weights of a job on the CPU and on the GPU, and the shapes that left the GPU."""
    results, downloaded, check = [], set(), device._check

    def note(operation, args, options):
        if operation.overloadpacket is torch.ops.aten.copy_ and args[0].is_cpu:
            downloaded.update([tuple(args[1].shape)] * (not args[1].is_cpu))
        check(operation, args, options)

    # The two devices draw alike only if neither draws, and a test plays on the host.
    undrawn = mock.patch.object(ActionDistribution, "sample", lambda own, _: own.mode())
    with _watching() as seen, undrawn, mock.patch.object(device, "_check", note):
        for name, where in (("cpu", "cpu"), ("cuda", str(GPU))):
            world = {"factory": f"{__name__}:_Drift", "kwargs": kwargs | {"where": where}}
            learner = {"device": name, "precision": "float32"}
            actors = {"envsPerActor": 5, "device": name}
            spec = small(algorithm, 240, environment=world, actors=actors, learner=learner)
            run = SingleProcess(support.job(**spec), folder / name)
            with mock.patch.object(Sampler, "evaluate", _unwatched(downloaded)):
                result = run.train(lambda: False)
            assert result.reason == "BudgetSpent", result.message
            weights = policy_files.load(folder / name / "policy")[1]
            results.append(np.concatenate([np.ravel(weights[key]) for key in sorted(weights)]))
    return results, seen, downloaded


def _unwatched(downloaded, evaluate=Sampler.evaluate):
    def call(*arguments):
        before = set(downloaded)
        played = evaluate(*arguments)
        downloaded.intersection_update(before)
        return played

    return call


class _Planted:
    """Functions that a step must not be."""

    def __init__(self, where):
        self.total, self.factor, self._calls = torch.ones(3, device=where), torch.ones(3), 0

    def sound(self):
        self.total.mul_(2)

    def mix(self):
        self.total.add_(self.factor)

    def product_mix(self):
        self.total.add_(torch.nn.functional.linear(self.total, self.factor[None]))

    def read(self):
        self.total.add_(float(self.total[0]))

    def mask(self):
        self.total.add_(self.total[self.total > 0].sum())

    def upload(self):
        self.total.add_(self.factor.to(self.total.device))

    def download(self):
        self.factor.copy_(self.total)

    def literal(self):
        self.total.add_(self.total.new_tensor([1, 2, 3]))

    def host_draw(self):
        self.total.add_(torch.rand(()))

    def late_change(self):
        self._calls += 1
        self.total.add_(1 + (self._calls > 5))

    def late_read(self):
        self._calls += 1
        self.total.add_(float(self.total[0]) if self._calls > 3 else 1)


def planted(name):
    """The result of one of those as Python on the CPU, and as a step on the GPU."""
    results = []
    with _watching() as seen:
        for where in (CPU, GPU):
            torch.manual_seed(0)
            own = _Planted(where)
            step = Executor(where, eager=where == CPU).step("it", getattr(own, name))
            for _ in range(8):
                step()
            results.append(own.total.cpu().numpy())
    return results, seen
