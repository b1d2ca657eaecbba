import random

import pytest

from rljob.data.datasets.tables import sorting
from rljob.errors import InputError
from tests.data.datasets.support import csv_of, load_rows, read, read_text


def walk(seed, episodes=12):
    """Each step's observation is its own, and half of the episodes end by a time limit."""
    dice = random.Random(seed)
    return [
        {"episode": e, "step": t, "observation": 100 * e + t, "action": t % 2, "reward": e + t}
        | {"terminated": t == length - 1 and e % 2 == 0, "next_observation": 100 * e + t + 1}
        for e, length in enumerate(dice.randint(1, 6) for _ in range(episodes))
        for t in range(length)
    ]


def without(rows, *names):
    return [{key: value for key, value in row.items() if key not in names} for row in rows]


def transitions(folder, rows, **settings):
    steps, _ = read_text(folder, csv_of(rows), None, **settings)
    return sorted(
        (*steps.observation[i], steps.reward[i + 1], steps.terminated[i], *steps.observation[i + 1])
        for i, known in enumerate(steps.has_outcome)
        if known
    )


def logged(rows):
    return sorted(
        (r["observation"], r["reward"], r["terminated"], r["next_observation"]) for r in rows
    )


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("absent", [("episode", "step"), ("episode",), ("step",)])
def test_each_transition_leads_to_its_own_next_observation(tmp_path, monkeypatch, absent, shuffled):
    monkeypatch.setattr(sorting, "_CHUNK_BYTES", 300)
    monkeypatch.setattr(sorting, "_KEYS_AT_ONCE", 16)
    rows = walk(len(absent))
    if shuffled:
        random.Random(0).shuffle(rows)
    assert transitions(tmp_path, without(rows, *absent)) == logged(rows)


def test_ordered_transitions_are_joined_into_their_episodes(tmp_path):
    file = load_rows(tmp_path, without(walk(0), "episode", "step"))
    assert (file.episodes, file.disorder) == (12, None)


def test_shuffled_transitions_name_what_would_put_them_in_order(tmp_path):
    rows = [{"run": row["episode"]} | row for row in walk(0, 40)]
    random.Random(0).shuffle(rows)
    assert "episode could be in run" in load_rows(tmp_path, without(rows, "episode")).disorder


def test_a_count_that_starts_again_ends_an_episode(tmp_path):
    assert load_rows(tmp_path, without(walk(1), "episode", "next_observation")).episodes == 12


def test_no_transition_spans_a_missing_row(tmp_path):
    rows = [
        {"episode": 1, "step": t, "observation": t, "action": 0, "reward": 1} for t in range(30)
    ]
    del rows[10]
    assert {after - before for before, *_, after in transitions(tmp_path, rows)} == {1}


def timed(*times):
    rows = [
        {"episode": 1, "step": time, "observation": i, "action": 0, "reward": 1}
        for i, time in enumerate(times)
    ]
    return csv_of(rows)


def order_of(folder, *times):
    return [seen for [seen] in read_text(folder, timed(*times), None)[0].observation[:-1]]


def test_times_are_ordered_as_instants_whatever_their_zones(tmp_path):
    times = (
        "2026-10-25 02:10:00+01:00",
        "2026-10-25T02:50:00.123456789+02:00[Europe/Berlin]",
        "2026-10-25 01:00:00 UTC",
        "2026-10-24 20:00:00 -0400",
    )
    assert order_of(tmp_path, *times) == [3, 1, 2, 0]
    with pytest.raises(InputError, match=r"row 3: step is .* with a zone"):
        order_of(tmp_path, times[0], "2026-10-25 02:10")


@pytest.mark.parametrize(
    "times", [("2026-01-31 08:00", "2026-01-31 08:01"), (1769846400, 1769846460)]
)
def test_steps_at_one_time_keep_their_order_unless_the_rows_are_out_of_order(tmp_path, times):
    early, late = times
    assert order_of(tmp_path, early, early, late, late, late) == [0, 1, 2, 3, 4]
    with pytest.raises(InputError, match="not known which came first"):
        order_of(tmp_path, late, late, early)


def test_a_copy_of_a_file_is_not_taken_for_steps_at_equal_times(tmp_path):
    for name in ("log.csv", "copy.csv"):
        (tmp_path / name).write_text(timed("2026-01-30", "2026-01-31"))
    with pytest.raises(InputError, match="has the same step"):
        read(tmp_path, None)


def test_two_episodes_that_share_an_id_are_told_apart_by_a_second_column(tmp_path):
    rows = [
        {"episode": 1, "shop": shop, "step": f"2026-01-{day}", "observation": day}
        | {"action": 0, "reward": 1}
        for day in range(10, 30)
        for shop in "ab"
    ]
    with pytest.raises(InputError, match="which shop tells apart"):
        load_rows(tmp_path, rows)
    assert load_rows(tmp_path, rows, columns={"episode": ["episode", "shop"]}).episodes == 2
