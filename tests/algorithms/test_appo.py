import torch

from rljob.algorithms.impala import learning as impala
from tests.algorithms.support import Feeder


def test_vtrace_keeps_each_steps_first_ratio_through_the_shuffled_epochs(monkeypatch):
    """Later ratios are higher for the lucky steps, which would bias every value upwards."""
    ratios_by_lane, vtrace = {}, impala.vtrace

    def spy(values, rewards, discounts, ratios, *rest, **settings):
        for own_rewards, own_ratios in zip(rewards.T.tolist(), ratios.T.tolist(), strict=True):
            ratios_by_lane.setdefault(tuple(own_rewards), []).append(tuple(own_ratios))
        return vtrace(values, rewards, discounts, ratios, *rest, **settings)

    monkeypatch.setattr(impala, "vtrace", spy)
    torch.manual_seed(0)
    feeder = Feeder("appo", {"batchSize": 16, "epochs": 3}, environment="Pendulum-v1")
    _, metrics = feeder.train(feeder.learning(), updates=18)
    assert [(len(each), len(set(each))) for each in ratios_by_lane.values()] == [(3, 1)] * 12
    assert len({each[0] for each in ratios_by_lane.values()}) > 8
    assert len({each[0] for each in metrics}) == 18
