import pytest

from rljob.rollout.intervals import interval


@pytest.mark.parametrize(("count", "t"), [(2, 12.706), (3, 4.303), (10, 2.262), (100_000, 1.960)])
def test_an_interval_has_the_width_of_students_table(count, t):
    values = [count / 2, -count / 2] + [0] * (count - 2)
    error = (count / 2 / (count - 1)) ** 0.5
    assert interval(values) == pytest.approx((-t * error, t * error), rel=3e-4)
    assert interval([1]) is None
