"""Building jobs and training them, for tests."""

from pathlib import Path

from rljob.rollout.env_runner import choose
from rljob.spec import parse_job
from rljob_cli.run import single_process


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
    return single_process.train(job(environment, **spec), folder, [], lambda: None)


def advance(runner):
    return runner.step(choose(runner.policies, runner, explore=runner.training))
