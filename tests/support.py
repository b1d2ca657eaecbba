"""Building jobs and training them, for tests."""

from pathlib import Path

import numpy as np

from rljob._runtime.user_code.isolation import Isolation
from rljob.execution import Executor
from rljob.policies.torch_policy import find_unroll_spec, weights_of
from rljob.rollout.collector import Collector, Surroundings, lanes_for
from rljob.rollout.local_act import LocalAct
from rljob.rollout.recording.traced import TracedLanes, fits_one_step
from rljob.spec import parse_job
from rljob_actor.inference.local import LocalInference
from rljob_actor.place import Place
from rljob_actor.sampler import Sampler
from rljob_actor.simulators import Simulators
from rljob_cli.training import single_process
from rljob_proto.messages import Credit, Welcome


def job(environment="CartPole-v1", **spec):
    """`environment` is an id, or the whole section."""
    if isinstance(environment, str):
        environment = {"id": environment}
    defaults = {"algorithm": {"impala": {}}, "stop": {"envSteps": 2000}}
    return parse_job(
        {
            "apiVersion": "rljob.dev/v1alpha1",
            "kind": "RLJob",
            "metadata": {"name": "test"},
            "spec": {"environment": environment, **defaults, **spec},
        }
    )


def train(folder: Path, environment="CartPole-v1", **spec):
    """Trains in this process, so a seed gives one result, and returns the learner's Result."""
    return single_process.train(job(environment, **spec), folder)


def sampler(spec, policies, envs):
    """An actor's, with these policies' weights."""
    described = [each.spec.model_dump_json(by_alias=True) for each in policies.values()]
    in_rounds = any(each.algorithm.learning.synchronous for each in policies.values())
    simulators = Simulators(spec)
    simulators.describe("test", bfloat16=False)
    welcome = Welcome(envs * simulators.lanes_each, described, in_rounds=in_rounds)
    made = Sampler(
        spec,
        welcome,
        simulators,
        lambda seed: LocalInference(spec, welcome, Place(), seed, simulators.are_paced),
        Surroundings(
            simulators.isolation, info_keys=spec.info_metrics, constraints=spec.constraints or ()
        ),
    )
    made.inference.load(weights_of(policies))
    return made


def next_unroll(sampler):
    return sampler.collect(Credit()).unrolls["default"]


def collector(envs, policy, steps, traces=True, info_keys=(), executor=None):
    """One that trains the policy `default`. Its steps are traced where an actor's would be."""
    count = envs.lanes_of("default")
    act, unroll_spec = LocalAct(policy, "training", count), find_unroll_spec(policy, steps, count)
    if traces and envs.due is None and fits_one_step(policy):
        lanes = TracedLanes(act, unroll_spec, executor or Executor(policy.device))
    else:
        lanes = lanes_for(envs, act, unroll_spec)
    around = Surroundings(Isolation(), info_keys=info_keys)
    return Collector(envs, {"default": lanes}, np.random.SeedSequence(0), around)
