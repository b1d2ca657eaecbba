import pytest
import torch

import rljob
from rljob.algorithms.dqn import Dqn, DqnLearning
from rljob.algorithms.ppo import Ppo, PpoLearning
from rljob.algorithms.sac import Sac, SacLearning
from rljob.execution import Executor
from rljob.storage import runs
from tests.algorithms.support import Feeder
from tests.execution.support import CPU
from tests.learner.small import small
from tests.support import train
from tests.test_docs import BLOCK, PAGES

FILES = {title: body for _, title, body in BLOCK.findall(PAGES["how-to/change-an-algorithm.md"])}


class RewardLearning(SacLearning):
    metrics = (*SacLearning.metrics, "prediction_loss")

    def losses(self, batch, temperature, settings):
        guess = self.network.critics.predictor(self.network.standardizer(batch.observation))
        error = (guess[:, 0] - batch.reward).square().mean()
        self.report(prediction_loss=error)
        losses = super().losses(batch, temperature, settings)
        return losses._replace(critics=losses.critics + settings.parameters["weight"] * error)


class Rewarding(Sac):
    learning = RewardLearning

    def make_network(self, spec):
        network = super().make_network(spec)
        network.critics.predictor = torch.nn.Linear(3, 1)
        return network


class Headless(Sac):
    def make_network(self, spec):
        network = super().make_network(spec)
        network.predictor = torch.nn.Linear(3, 1)
        return network


class MisplacedLearning(PpoLearning):
    def value_loss(self, batch, features, settings):
        return super().value_loss(batch, features, settings) + self.network.extra(features).mean()


class Misplaced(Ppo):
    learning = MisplacedLearning

    def make_network(self, spec):
        network = super().make_network(spec)
        network.extra = torch.nn.Linear(8, 1)
        return network


class CautiousLearning(DqnLearning):
    metrics = (*DqnLearning.metrics, "prediction_loss")

    def loss(self, batch, errors, weights, settings):
        error = (self.network.predictor(errors.values[..., None]) - 1).square().mean()
        self.report(prediction_loss=error)
        return (
            super().loss(batch, errors, weights, settings) + settings.parameters["weight"] * error
        )

    def optimizer_options(self):
        return {"betas": (0.5, 0.9), "weight_decay": 0.1}


class Cautious(Dqn):
    learning = CautiousLearning

    def make_network(self, spec):
        network = super().make_network(spec)
        network.predictor = torch.nn.Linear(1, 1)
        return network


CLASSES = {
    "ppo": "predictive:Predictive",
    "sac": f"{__name__}:Rewarding",
    "dqn": f"{__name__}:Cautious",
}


@pytest.fixture(autouse=True)
def _example(tmp_path, monkeypatch):
    for name in ("predictive.py", "predictive.yaml"):
        (tmp_path / name).write_text(FILES[name])
    monkeypatch.syspath_prepend(tmp_path)


def own(algorithm):
    return {"subclass": CLASSES[algorithm], "parameters": {"weight": 1.0}}


def test_the_manuals_example_is_short():
    assert len(FILES["predictive.py"].splitlines()) < 30


@pytest.mark.parametrize("algorithm", CLASSES)
def test_a_subclass_is_traced_and_trains_its_new_head(algorithm, caplog):
    caplog.set_level("INFO", "rljob.execution")
    feeder = Feeder(algorithm, own(algorithm))
    learning, reported = feeder.learning(executor=Executor(CPU)), []
    for updates in (4, 2):
        weights, _ = feeder.train(learning, updates)
        reported.append(float(learning.reports["prediction_loss"]))
    assert "eagerly" not in caplog.text
    assert reported[0] != reported[1]
    [name] = (name for name in weights if name.endswith("predictor.weight"))
    assert not torch.equal(weights[name], feeder.policy.network.state_dict()[name])


def test_a_subclass_starts_from_the_plain_algorithms_policy(tmp_path, caplog):
    train(tmp_path / "plain", **small("ppo", 1))
    start = {"initFrom": str(tmp_path / "plain")}
    assert train(tmp_path / "run", **small("ppo", 1, own("ppo"), checkpoint=start)).updates
    assert "plain/policy: predictor starts afresh\n" in caplog.text


def test_a_subclass_carries_on_only_as_itself(tmp_path):
    assert train(tmp_path / "run", **small("dqn", 150, own("dqn"))).reason == "BudgetSpent"
    assert "prediction_loss" in runs.ProgressReader(tmp_path / "run").new_rows()[-1]
    assert "Cautious" in train(tmp_path / "run", **small("dqn", 300)).message
    assert train(tmp_path / "run", **small("dqn", 300, own("dqn"))).env_steps >= 300


@pytest.mark.parametrize(
    ("algorithm", "name", "message"),
    [
        ("sac", "Cautious", "rljob.algorithms.sac.Sac"),
        ("sac", "Headless", "no optimiser would train predictor"),
        ("ppo", "Misplaced", "value_loss would not train extra"),
    ],
)
def test_a_subclass_that_cannot_work_is_refused(tmp_path, algorithm, name, message):
    result = train(tmp_path / "run", **small(algorithm, 100, {"subclass": f"{__name__}:{name}"}))
    assert (result.reason, message in result.message) == ("InvalidJob", True)


@pytest.mark.slow
def test_the_manuals_example_trains_with_two_learners(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pair = {"learner": {"replicas": 2}, "actors": {"replicas": 2}}
    run = rljob.train("predictive.yaml", out=tmp_path / "run", **pair)
    assert run.result.reason == "BudgetSpent"
    assert runs.ProgressReader(tmp_path / "run").new_rows()[-1]["prediction_loss"] > 0
