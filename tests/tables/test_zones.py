"""The calendar of a time with a zone is that of its own clock. Its trend is the instant."""

import dataclasses
import datetime
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow
import pytest

import lineal

ZONES = [datetime.timezone(datetime.timedelta(hours=h)) for h in (9, 5.5, -3.5, -8)]
ZONES += [zoneinfo.ZoneInfo("America/New_York"), "dateutil/Europe/Berlin"]
FORMULA = 'y ~ hour(d) + weekday(d) + month(d) + I(d >= "2020-01-15") + year(d) + d'


@pytest.mark.parametrize("zone", ZONES, ids=str)
@pytest.mark.parametrize("form", ["pandas", "text", "parquet"])
def test_the_calendar_follows_the_clock(zone, form, tmp_path):
    start = pd.Timestamp("2019-10-01", tz=zone)
    d = pd.Series(pd.date_range(start, periods=2000, freq="5h"))
    instant = (d - start).dt.total_seconds() / 86_400
    parts = d.dt.hour**2, d.dt.weekday**2, d.dt.month**2, d.dt.year - 2019, instant
    data = frame = pd.DataFrame({"d": d, "y": sum(parts) + 9 * (d >= "2020-01-15")})
    if form == "text":
        frame.to_csv(data := tmp_path / "times.csv", index=False)
    elif form == "parquet":
        frame.to_parquet(data := tmp_path / "times.parquet")
    lineal.fit(data, formula=FORMULA).save(tmp_path / "model.json")
    model = lineal.load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(data)["prediction"], frame["y"], atol=1e-5)
    midnight = pd.Timestamp("2020-01-15", tz=zone)
    expected = 2**2 + 1 + 1 + 9 + (midnight - start).total_seconds() / 86_400
    for cell in (str(midnight), midnight.to_pydatetime()):
        np.testing.assert_allclose(model.predict({"d": cell})["prediction"], expected, atol=1e-5)


@pytest.mark.parametrize("frame", [pl.DataFrame, pyarrow.table, dict])
def test_nine_in_seoul_is_nine(frame):
    zone = zoneinfo.ZoneInfo("Asia/Seoul")
    d = [datetime.datetime(2020, 1, day, hour, tzinfo=zone) for day in (1, 2) for hour in (8, 9)]
    model = lineal.fit(frame({"d": d, "y": [1.0, 3, 2, 4]}), formula="y ~ hour(d)")
    assert model.schema.term_names == ("hour(d)[9]",)


@pytest.mark.parametrize("frame", [pd.DataFrame, dict])
def test_each_row_may_have_its_own_zone(frame):
    d = [datetime.datetime(2020, 1, 1, hour, tzinfo=zone) for zone in ZONES[:4] for hour in (8, 9)]
    data = frame({"d": [None, *d], "y": [0.0, 1, 3, 2, 4, 1, 3, 2, 4]})
    assert lineal.fit(data, formula="y ~ hour(d)").schema.term_names == ("hour(d)[9]",)


def shifts(zone, periods=1400):
    d = pd.Series(pd.date_range("2024-01-01", periods=periods, freq="5h", tz=zone))
    return pd.DataFrame({"d": d, "y": 1.0 * d.dt.hour})


@pytest.mark.parametrize(
    ("fitted", "new"), [("Asia/Seoul", "UTC"), ("Europe/Berlin", "UTC"), ("UTC", "Europe/Berlin")]
)
def test_the_same_instants_in_another_zone_are_refused(fitted, new, tmp_path):
    lineal.fit(rows := shifts(fitted), formula="y ~ hour(d)", save=tmp_path / "model.json")
    model, moved = lineal.load(tmp_path / "model.json"), rows.d.dt.tz_convert(new)
    text = moved.astype(str).str.replace("+00:00", "Z")
    for cells in (moved, text, text[0], moved[0].to_pydatetime()):
        with pytest.raises(lineal.DataError, match="another time zone"):
            model.predict({"d": cells})
    local = rows.assign(d=rows.d.dt.tz_localize(None))
    np.testing.assert_allclose(model.predict(local)["prediction"], rows.y, atol=1e-9)
    trend = lineal.fit(rows, formula="y ~ d")
    assert trend.predict(rows).equals(trend.predict(rows.assign(d=moved)))


@pytest.mark.parametrize("season", [slice(200), slice(900, 1100)], ids=["winter", "summer"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "Australia/Sydney"])
def test_a_model_of_one_season_scores_the_whole_year(zone, season):
    year = shifts(zone)
    model = lineal.fit(year[season], formula="y ~ hour(d)")
    np.testing.assert_allclose(model.predict(year)["prediction"], year.y, atol=1e-9)


@pytest.mark.parametrize(
    ("fitted", "new", "types"),
    [
        ("Europe/London", "UTC", {}),
        ("Europe/London", "UTC", {"d": str}),
        ("America/New_York", "America/Panama", {}),
    ],
)
def test_a_zone_refuses_its_winter_offset_in_summer(fitted, new, types, tmp_path):
    rows = shifts(fitted)
    lineal.fit(rows.astype(types), formula="y ~ hour(d)", save=tmp_path / "model.json")
    model, moved = lineal.load(tmp_path / "model.json"), rows.d.dt.tz_convert(new)
    first = (moved.dt.hour != rows.y).argmax() + 1
    for cells in (moved, moved.astype(str)):
        with pytest.raises(lineal.DataError, match=f"row {first}, .* another time zone"):
            model.predict({"d": cells})
        winter = model.predict({"d": cells[: first - 1]})["prediction"]
        np.testing.assert_allclose(winter, rows.y[: first - 1], atol=1e-9)


@pytest.mark.parametrize("types", [{}, {"d": str}], ids=["named", "text"])
def test_a_zone_takes_gaps_and_the_moment_that_its_clocks_change(types):
    model = lineal.fit(shifts("Europe/London").astype(types), formula="y ~ hour(d)")
    d = ["2024-03-31 00:59:59+00:00", "2024-03-31 02:00:00+01:00", None, "2024-07-01 09:00:00"]
    got = model.predict({"d": d})["prediction"]
    np.testing.assert_allclose(got, [0, 2, np.nan, 9], atol=1e-9)


def test_offsets_in_text_outlive_a_change_in_the_rules():
    """A place may keep its summer time all year, as Yukon has since 2020."""
    model = lineal.fit(shifts("America/New_York").astype({"d": str}), formula="y ~ hour(d)")
    got = model.predict({"d": ["2027-01-05T10:00:00-04:00", "2027-07-05T11:00:00-05:00"]})
    np.testing.assert_allclose(got["prediction"], [10, 11], atol=1e-9)


def test_a_zone_that_is_newer_than_polars_is_named(monkeypatch):
    rows = shifts("Europe/London").astype({"d": str})

    def fitted_in(*zones):
        def learned(_, column):
            return dataclasses.replace(column, zones=(0.0, 1.0), time_zones=zones)

        monkeypatch.setattr("lineal.terms.zones._learned", learned)
        return lineal.fit(rows, formula="y ~ hour(d)")

    got = fitted_in("Europe/Atlantis", "Europe/London").predict(rows)["prediction"]
    np.testing.assert_allclose(got, rows.y, atol=1e-9)
    with pytest.raises(lineal.DataError, match="Europe/Atlantis"):
        fitted_in("Europe/Atlantis").predict(rows)


@pytest.mark.parametrize(
    ("zone", "neighbour", "first_refused"),
    [
        # Until their own summer, these two have an offset that the training zone may have.
        ("Europe/Berlin", "Europe/Athens", "2024-03-31"),
        ("America/Chicago", "America/New_York", "2024-03-10"),
        ("Australia/Sydney", "Australia/Darwin", "2024-01-01"),
        ("Asia/Seoul", "Asia/Shanghai", "2024-01-01"),
    ],
)
def test_offsets_of_one_season_allow_the_next_seasons_and_no_others(zone, neighbour, first_refused):
    years = shifts(zone, 4000).astype({"d": str})
    model = lineal.fit(years[:200], formula="y ~ hour(d)")
    np.testing.assert_allclose(model.predict(years)["prediction"], years.y, atol=1e-9)
    with pytest.raises(lineal.DataError, match=f"'{first_refused}[^']*' is in another time zone"):
        model.predict(shifts(neighbour))


@pytest.mark.parametrize("season", [slice(200), slice(900, 1100)], ids=["winter", "summer"])
def test_offsets_alone_cannot_tell_a_british_winter_from_utc(season):
    year = shifts("Europe/London").astype({"d": str})
    with pytest.raises(lineal.DataError, match="another time zone"):
        lineal.fit(year[season], formula="y ~ hour(d)").predict(year)


def test_rows_from_several_zones_allow_those_between():
    zones = ["America/New_York", "America/Los_Angeles"]
    rows = pd.concat([shifts(zone).astype({"d": str}) for zone in zones])
    model = lineal.fit(rows, formula="y ~ hour(d)")
    between = shifts("America/Denver")
    np.testing.assert_allclose(model.predict(between)["prediction"], between.y, atol=1e-9)
    with pytest.raises(lineal.DataError, match="another time zone"):
        model.predict(shifts("UTC"))
