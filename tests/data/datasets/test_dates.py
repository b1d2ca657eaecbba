import datetime
import random

import pyarrow as pa
import pytest

from rljob.data.datasets.checks import BadValue
from rljob.data.datasets.formats.cells import positions


@pytest.mark.parametrize(
    "form",
    [
        "{0:%d/%m/%Y %H:%M}",
        "{0:%m-%d-%Y %H:%M:%S}",
        "{0.month}/{0.day}/{0.year} {0.hour}:{0:%M}",
        "{0.day}.{0.month}.{0.year} {0:%H:%M}",
    ],
)
def test_a_date_may_end_in_its_year(form):
    dice, start = random.Random(0), datetime.datetime(2025, 6, 1)
    times = [start + datetime.timedelta(minutes=dice.randrange(10**6)) for _ in range(200)]
    written = pa.array([form.format(time) for time in times])
    assert positions(written, ".").tolist() == positions(pa.array(times), ".").tolist()


@pytest.mark.parametrize(
    ("dates", "message"),
    [
        (["01/02/2026", "02/01/2026"], "may come first or second"),
        (["13/02/2026", "02/13/2026"], "not a date"),
        (["30.02.2026"], "not a date"),
    ],
)
def test_its_day_is_never_guessed(dates, message):
    with pytest.raises(BadValue, match=message):
        positions(pa.array(dates), ".")
