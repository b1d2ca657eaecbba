import pytest

from tests.operator.builders import Life, rljob

LIMIT = {"resources": {"limits": {"memory": "2500M"}}}


def size(life):
    return life.settle().one("PersistentVolumeClaim")["spec"]["resources"]["requests"]["storage"]


@pytest.mark.parametrize(
    ("spec", "wanted"),
    [
        ({"learner": LIMIT}, "1Gi"),
        ({"algorithm": {"apex": {"capacity": 2_000_000}}}, "17Gi"),
        ({"algorithm": {"sac": {}}, "learner": LIMIT}, "4Gi"),
        ({"algorithm": {"dqn": {}}, "learner": LIMIT | {"replicas": 2}}, "6Gi"),
        ({"algorithm": {"sac": {}}, "storage": {"size": "500Mi"}}, "500Mi"),
    ],
)
def test_the_default_claim_has_room_for_the_replay(spec, wanted):
    assert size(Life(rljob(**spec))) == wanted


def test_the_charts_memory_limit_counts_too():
    assert size(Life(rljob(algorithm={"sac": {}}), learner=LIMIT)) == "4Gi"
