"""A column of ISO times has a quick reading, which must give what any other spelling does."""

from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from table_support import encoded, learned

import lineal
from lineal.errors import DataError

START = datetime(1969, 12, 1, tzinfo=UTC)
TIMES = [START + timedelta(seconds=40_123.25 * at) for at in range(300)]
DAYS = [time.timestamp() / 86_400 for time in TIMES]
CELLS = [str(time.replace(tzinfo=None)) for time in TIMES]


def table(cells):
    return pl.DataFrame({"x": cells, "y": range(len(cells))}).write_csv()


@pytest.mark.parametrize("between", "T ")
@pytest.mark.parametrize("hours", [0, 5.5, -0.5, -8])
def test_times_with_an_offset(hours, between, save, small_pieces):
    local = [time.astimezone(timezone(timedelta(hours=hours))) for time in TIMES]
    path = save(table([time.isoformat(between).replace("+00:00", "Z") for time in local]))
    got = encoded(path, formula="y ~ x + I(hour(x) + 0)")
    assert got["x"] == pytest.approx(DAYS, abs=1e-10)
    assert got["I(hour(x) + 0)"] == [time.hour for time in local]


@pytest.mark.parametrize("at", [0, 1, 299])
@pytest.mark.parametrize(
    ("cell", "day"),
    [("NA", None), (None, None), ("2 Jan 1970", 1), ("1970-01-02 12:00+06:00", 1.25)],
)
def test_one_cell_in_another_form(cell, day, at, save, small_pieces):
    cells, days = [*CELLS], [*DAYS]
    cells[at], days[at] = cell, day
    want = [day for day in days if day is not None]
    assert encoded(save(table(cells)), "y")["x"] == pytest.approx(want, abs=1e-10)


@pytest.mark.parametrize("cell", ["1970-02-30 10:00:00", "03/04/1970 10:00:00", "soon"])
def test_a_late_cell_that_is_no_sure_time_is_named(cell, save, small_pieces):
    with pytest.raises(DataError, match=cell):
        learned(save(table([*CELLS, cell, *CELLS])), "y")


def test_a_kept_time_stays_as_it_was_written(save):
    path = save(table(CELLS))
    assert lineal.fit(path, formula="y ~ x").predict(path, keep="x")["x"].to_list() == CELLS
