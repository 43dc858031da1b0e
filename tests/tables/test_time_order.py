"""Newey-West errors take one series in the order of time, and no other rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import lineal
from lineal.errors import DataError
from lineal.reading import table, time_order

N = 360
MONTHS = pd.date_range("1990-01-01", periods=N, freq="MS")
DAYS = pd.date_range("2020-06-01", periods=N)
HOURS = pd.date_range("2020-06-01", periods=N, freq="h")
MIXED = np.random.default_rng(0).permutation(N)
WARMTH = np.random.default_rng(1).normal(15, 5, N)
MELTED = np.argsort(MONTHS.month, kind="stable")


def rows(**times):
    frame = pd.DataFrame(times)
    x, y = np.random.default_rng(2).normal(size=(2, len(frame)))
    return frame.assign(x=x, y=y)


def errors(data):
    return lineal.fit(data, formula="y ~ x", se="HAC").summary().coefficients[1].se


@pytest.mark.parametrize(
    "times",
    [
        {"t": MIXED},
        {"time": MIXED**1.5},
        {"week": MIXED % 52},
        {"trading_day": MIXED},
        {"Jahr": 1660 + MIXED},
        {"date": (100 * MONTHS.year + MONTHS.month)[MIXED]},
        {"date": DAYS[MIXED], "t": np.sort(WARMTH)},
        {"week": MIXED, "lead_time": np.sort(WARMTH)},
        {"year": MONTHS.year[MELTED], "month": MONTHS.month[MELTED]},
        {"yr": MONTHS.year[MELTED] - 1989, "month": MONTHS.strftime("%b")[MELTED]},
        {"day": np.arange(N) % 15, "hour": np.arange(N) // 15},
        {"year": 2000 + np.arange(N) // 36, "month": MONTHS.month},
    ],
    ids=" ".join,
)
def test_rows_out_of_order_are_refused(times, save):
    for data in (rows(**times), save(rows(**times).to_csv(index=False))):
        with pytest.raises(DataError, match=f"'{next(iter(times))}'.* sort them by time"):
            errors(data)


@pytest.mark.parametrize(
    "times",
    [
        {"date": MONTHS, "month": MONTHS.month},
        {"date": DAYS, "t": WARMTH, "week": DAYS.isocalendar().week.to_numpy()},
        {"date": 100 * MONTHS.year + MONTHS.month, "t": WARMTH},
        {"year": MONTHS.year, "month": MONTHS.strftime("%b"), "t": WARMTH},
        {"year": MONTHS.year[:24], "month": MONTHS.month[:24]},
        {"year": DAYS.year, "month": DAYS.month, "day": DAYS.day},
        {"date": HOURS.date, "time": HOURS.strftime("%H:%M")},
        {"time": np.sort(WARMTH), "month": MONTHS.month},
        {"month": DAYS.month},
        {"T": WARMTH},
        {"year": np.round(2000 + np.arange(N) / 12, 2), "T": WARMTH},
        {"hours": MIXED % 40, "lead_time": WARMTH},
        {"t": np.r_[:200, 197 : N - 3]},
    ],
    ids=" ".join,
)
def test_a_series_is_accepted(times, save):
    data = rows(**times)
    for each in (data, save(data.to_csv(index=False))):
        assert errors(each) == pytest.approx(errors(data[["x", "y"]]))


@pytest.mark.parametrize("most", [N, 10 * N])
def test_a_panel_is_seen_past_the_first_rows(most, save, small_pieces, monkeypatch):
    monkeypatch.setattr(table, "FIRST_ROWS", 100)
    monkeypatch.setattr(time_order, "_MOST_ROWS", most)
    monkeypatch.setattr(time_order, "_RUN", 20)
    panel = rows(t=np.tile(HOURS, 4))
    path, indexed = save(panel.to_csv(index=False)), panel.set_index("t")
    for data in (panel, indexed, path, dd.from_pandas(panel, 4), panel.sort_values("t")):
        with pytest.raises(DataError, match="--cluster"):
            errors(data)
    hours = pd.date_range("2020-12-01", periods=4 * N, freq="h")
    series = rows(year=hours.year, month=hours.strftime("%b"), day=hours.day, hour=hours.hour)
    assert errors(save(series.to_csv(index=False))) == pytest.approx(errors(series[["x", "y"]]))
