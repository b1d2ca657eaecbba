from tests.operator.builders import ago, pod, read, running, started, training

CLAIM = ("PersistentVolumeClaim", "pong-runs")


def trained():
    return training().settle(readings=read(env_steps=5))


def learners_env(life):
    [container] = life.one("Job")["spec"]["template"]["spec"]["containers"]
    return {entry["name"] for entry in container["env"]}


def test_a_claim_that_is_being_deleted_is_warned_of():
    life = trained()
    life.objects[CLAIM]["metadata"]["deletionTimestamp"] = ago(0)
    assert life.settle().state() == ("Running", "ClaimTerminating")
    assert life.events[-1].warning


def test_a_job_that_has_trained_gets_no_empty_claim_and_its_next_learner_needs_a_checkpoint():
    life = trained()
    assert "RLJOB_HAS_TRAINED" not in learners_env(life)
    del life.objects[CLAIM]
    life.settle(pod("learner", running(), deleted=60), pod("actor", running()))
    assert life.state() == ("Pending", "ClaimLost")
    assert CLAIM not in life.objects
    assert "RLJOB_HAS_TRAINED" in learners_env(life)
    life.settle(pod("learner", running(), restarts=1), pod("actor", running()))
    assert life.state() == ("Running", "Training")


def test_a_job_with_nothing_to_lose_gets_its_claim_again():
    life = started()
    del life.objects[CLAIM]
    assert CLAIM in life.settle().objects
