from tests.operator.builders import ago, read, training


def test_a_job_that_gets_no_steps_says_so_once_and_recovers():
    life = training().settle(readings=read(env_steps=5))
    assert life.later(100).settle(readings=read(env_steps=5)).state() == ("Running", "Training")
    for _ in range(3):
        assert life.later(60).settle(readings=read(env_steps=5)).state() == ("Running", "Stalled")
    assert [event.warning for event in life.events if event.reason == "Stalled"] == [True]
    assert life.settle(readings=read(env_steps=6)).state() == ("Running", "Training")


def test_a_learner_that_never_reports_is_stalled_and_one_that_only_updates_is_not():
    assert training().later(60).settle().later(60).settle().state() == ("Running", "Stalled")
    life = training().settle(readings=read(env_steps=5, updates=1)).later(130)
    assert life.settle(readings=read(env_steps=5, updates=2)).state() == ("Running", "Training")


def test_a_running_jobs_status_is_dated_anew_each_minute():
    life = training()
    assert (life.status["updateTime"], life.plan().wake_after) == (ago(0), 60)
    assert life.later(59).plan().status is None
    assert life.later(1).settle().status["updateTime"] == ago(-60)


def test_an_operator_that_was_away_does_not_take_that_for_a_stall():
    life = training().settle(readings=read(env_steps=5)).later(600)
    assert life.settle().state() == ("Running", "Training")


def test_a_job_whose_policy_is_being_tested_is_not_stalled():
    life = training().settle(readings=read(env_steps=5)).later(130)
    assert life.settle(readings=read(env_steps=5, testing=True)).state() == ("Running", "Training")
