"""The values of `index` that the operator gives to actors' pods."""

import random
from types import SimpleNamespace

from rljob._kube import names
from rljob_operator.policies.indices import hand_out
from tests.support import job

FACTORY = {"factory": "sim:make"}


def pod(version, indices=None, phase="Running"):
    annotations = {names.INDICES_ANNOTATION: indices} if indices else {}
    metadata = {"resourceVersion": str(version), "annotations": annotations}
    return {"metadata": metadata, "status": {"phase": phase}}


def handed(pods, envs=4, environment=FACTORY):
    spec = job(environment, actors={"envsPerActor": envs}).spec
    patches = hand_out(spec, SimpleNamespace(pods=lambda _: pods))
    for each in patches:
        assert (
            each.changes["metadata"]["resourceVersion"]
            == each.target["metadata"]["resourceVersion"]
        )
        each.target["metadata"]["annotations"] = each.changes["metadata"]["annotations"]
    return [each.target["metadata"]["annotations"][names.INDICES_ANNOTATION] for each in patches]


def test_the_oldest_version_gets_the_lowest_that_are_free():
    pods = [pod(10), pod(9), pod(1, "4-7"), pod(2, "0-3", "Failed"), pod(3, "10-11")]
    assert handed(pods) == ["0-3", "12-15"]
    assert pods[1]["metadata"]["annotations"] == {names.INDICES_ANNOTATION: "0-3"}
    assert handed(pods) == []


def test_no_two_pods_ever_share_one_while_they_come_go_and_change_their_size():
    draw, pods = random.Random(0), []
    for turn in range(60):
        pods = [each for each in pods if draw.random() > 0.2]
        pods += [pod(3 * turn + each) for each in range(draw.randrange(4))]
        handed(pods, envs=draw.randint(1, 5))
        own = [each["metadata"]["annotations"][names.INDICES_ANNOTATION] for each in pods]
        taken = [index for each in own for index in names.indices_in(each)]
        assert len(taken) == len(set(taken))


def test_a_job_that_cannot_take_an_index_costs_no_write():
    assert handed([pod(1)], environment="CartPole-v1") == []
    assert handed([pod(1)], environment={"command": ["./sim", "--slot={index}"]}) == ["0-3"]
