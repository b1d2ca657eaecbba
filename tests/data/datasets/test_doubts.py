"""The column that could hold a missing field is always called x, so only its values can tell."""

import random

import pytest

from rljob.data.datasets.tables import sample
from rljob.errors import InputError
from tests.data.datasets.support import load_rows


def steps(fields, x, shuffled=False):
    """`x` takes the episode, the step, whether that is the last, and dice."""
    dice, rows = random.Random(0), []
    for e in range(30):
        seen = [round(dice.random(), 5) for _ in range(dice.randint(4, 13))]
        for t in range(len(seen) - 1):
            last = t == len(seen) - 2
            known = {"episode": e, "step": t, "terminated": last and e % 3 > 0}
            value = seen[t + 1] if x == "next" else x(e, t, last, dice)
            row = {"observation": seen[t], "action": t % 2, "reward": 1, "x": value}
            rows.append(row | {field: known[field] for field in fields.split()})
    if shuffled:
        dice.shuffle(rows)
    return rows


def clock(e, t, last, dice):
    return f"2026-01-{e + 1:02} 08:{t:02}:{dice.randrange(60):02}"


@pytest.mark.parametrize(
    ("field", "present", "x", "shuffled"),
    [
        ("terminated", "episode step", lambda e, t, last, _: last, True),
        ("terminated", "episode", lambda e, t, last, _: float(not last), False),
        ("terminated", "episode", lambda e, t, last, _: "crash" if last and e > 27 else "", False),
        ("terminated", "step", lambda e, t, last, _: "ft"[last], False),
        ("terminated", "", lambda e, t, last, _: ("running", "over")[last], False),
        ("truncated", "terminated", lambda e, t, last, _: int(last and e % 3 == 0), False),
        ("episode", "terminated", lambda e, *_: f"run-{e}", False),
        ("episode", "terminated", lambda e, *_: e / 7, False),
        ("episode", "step", lambda e, *_: e, True),
        ("episode", "", lambda e, *_: e * 7919, True),
        ("step", "episode", lambda e, t, *_: t, True),
        ("step", "episode", clock, True),
        ("step", "episode", lambda e, t, *_: f"{t + 1}/01/2026", True),
        ("step", "episode", lambda e, t, _, dice: 1.8e9 + t + dice.random(), True),
        ("step", "episode", lambda e, t, _, dice: 20 * e + t + dice.random(), True),
        ("step", "episode", lambda e, t, _, dice: -t - dice.random(), False),
        ("step", "episode terminated", lambda e, t, _, dice: t + dice.random(), True),
        ("step", "", lambda e, t, *_: t, False),
        ("next_observation", "terminated", "next", True),
    ],
)
def test_a_column_that_could_hold_a_missing_field_is_named(tmp_path, field, present, x, shuffled):
    with pytest.raises(InputError, match=f" {field} could be in x"):
        load_rows(tmp_path, steps(present, x, shuffled))


@pytest.mark.parametrize("present", ["episode", "episode terminated", "step terminated"])
def test_columns_that_cannot_hold_one_are_passed_over(tmp_path, present):
    dice, rows = random.Random(1), steps(present, clock)
    for index, row in enumerate(rows):
        row |= {"price": dice.random(), "demand": dice.randrange(20), "promo": dice.random() < 0.3}
        row |= {"weather": dice.choice(["sun", "rain"]), "site": "a", "empty": "", "line": index}
    assert load_rows(tmp_path, rows).episodes == 30


def test_an_empty_list_says_that_no_column_holds_the_field(tmp_path):
    rows = steps("episode step", lambda e, t, last, _: last)
    assert load_rows(tmp_path, rows, columns={"terminated": []}).terminations == 0


def test_an_ending_that_is_too_rare_for_the_sample_is_still_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "_MOST_EPISODES", 5)
    rows = steps("episode step", lambda e, t, last, _: last and e == 29)
    with pytest.raises(InputError, match="terminated could be in x"):
        load_rows(tmp_path, rows)
    assert load_rows(tmp_path, steps("episode step", lambda e, *_: e > 15)).episodes == 30


def sessions(seed, logged_in_turns):
    """No column names the episode, but `x` may name which of three simulators played it."""
    dice, left, rows = random.Random(seed), [0, 0, 0], []
    for _ in range(1500):
        x = dice.randrange(3)
        simulator = x if logged_in_turns else 0
        left[simulator] = (left[simulator] or dice.randint(5, 20)) - 1
        row = {"observation": dice.random(), "action": x % 2, "reward": 1, "x": x}
        rows.append(row | {"terminated": not left[simulator], "truncated": False})
    return rows


@pytest.mark.parametrize("seed", range(5))
def test_the_endings_tell_a_label_of_episodes_from_any_other(tmp_path, seed):
    rows = sessions(seed, logged_in_turns=False)
    assert load_rows(tmp_path, rows).terminations == sum(row["terminated"] for row in rows)
    with pytest.raises(InputError, match=r"episode could be in x.* add \{episode: \[\]\}"):
        load_rows(tmp_path, sessions(seed, logged_in_turns=True))


@pytest.mark.parametrize(
    "x",
    [
        lambda e, t, _, dice: f"10.0.{dice.randrange(99)}.{dice.randrange(99)}",
        lambda e, t, _, dice: f"1.{dice.randrange(9)}.{dice.randrange(20)}",
        lambda e, t, *_: f"{e + 1}/1/2026 {t}:30",
    ],
)
def test_an_address_a_version_or_a_time_that_is_in_order_is_passed_over(tmp_path, x):
    assert load_rows(tmp_path, steps("episode terminated", x)).episodes == 30


def test_a_flag_is_not_taken_for_the_next_observation(tmp_path):
    rows = sessions(0, logged_in_turns=False)
    rows = [row | {"observation": round(row["observation"], 2), "x": row["x"] % 2} for row in rows]
    assert load_rows(tmp_path, rows).steps == len(rows)
