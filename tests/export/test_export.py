"""Exported SQL and ONNX, run on real engines, give what `predict` gives."""

import datetime
import itertools
import sqlite3
import unicodedata
import zoneinfo
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest
from engines import as_inputs, assert_same, query, run
from panels import panel
from support import HOUSES, shared

import lineal

ODD = 'it\'s "odd" `<b>` [red] $1 \\ --'
SEOUL = "서울"


def table(n, seed):
    rng = np.random.default_rng(seed)
    x, size, count = rng.normal(size=n), rng.lognormal(size=n), rng.integers(1, 4, n)
    y = x + np.log(size) + count + rng.normal(size=n)
    columns = {
        "x": x,
        ODD: rng.normal(size=n),
        "size": size,
        "count": count,
        "city": rng.choice([ODD, SEOUL, "New York"], n),
        "select": rng.choice(["a", "b"], n),
        "flag": rng.random(n) < 0.5,
        "day": np.datetime64("1968-01-01") + rng.integers(0, 15000, n),
        "time": np.datetime64("2024-01-01", "ms") + rng.integers(0, 10**10, n),
        "y": y,
        "sold": np.where(y > 2, "yes", "no"),
        "grade": np.array([ODD, "b", "c"])[np.digitize(y, [1, 3])],
        "stars": np.digitize(y, [1, 3]),
    }
    return pl.DataFrame(columns)


def new_rows():
    rows = table(40, 1).drop("y", "sold", "grade", "stars")
    cells = [(name, None) for name in rows.columns]
    cells += [("x", np.nan), ("x", 1e5), ("x", -1e5), ("size", 0.0), ("size", -1.0), ("count", 9)]
    cells += [("city", c) for c in ("Paris", "", " New York ", unicodedata.normalize("NFD", SEOUL))]
    cells += [("day", datetime.date(2000, 2, 29))]
    for at, (name, value) in enumerate(cells):
        rows[at, name] = value
    return rows


FEATURES = ["x", ODD, "count", "city", "select", "flag", "day", "time"]
MODELS = {
    "plain": {"target": "y", "features": FEATURES},
    "filled": {"target": "y", "features": FEATURES, "missing": "mean"},
    "formula": {"formula": "y ~ poly(x, 2) + log(size) + C(count) + city * select + x:flag"},
    "coded": {"target": "y", "features": FEATURES, "na": ["9", "2000-02-29"], "missing": "mean"},
    "dependent": {"formula": "y ~ x + count + C(count):select"},
    "origin": {"formula": "y ~ city + sqrt(size):count - 1", "missing": "mean"},
    "ridge": {"target": "y", "features": FEATURES, "penalty": "ridge", "alpha": 0.1},
    "binary": {"target": "sold", "features": FEATURES, "positive": "no"},
    "classes": {"target": "grade", "features": FEATURES},
    "arithmetic": {
        "formula": "y ~ I(x / size - count) + I(size^-0.5) + log2(size + 1) + log10(count) + "
        "log1p(size^2) + exp(-abs(x)) + pmax(x, 0) + pmin(x, size) + offset(sqrt(size) / 3)"
    },
    "tests": {
        "formula": 'sold ~ I(x > 0 & size <= 1 | count == 2) + I(x * (select != "a")) + '
        'I(flag * size) + I(city == "New York"):x + I(day >= "1990-01-01") + I(1 * !(x < 1))'
    },
    "calendar": {
        "formula": "y ~ year(day) + month(day) + weekday(day) + hour(time) + C(year(time))"
    },
    "spline": {"formula": "y ~ ns(x, 5) * select + ns(log(size), 2) + ns(day, 3)"},
    "numbered": {"target": "stars", "features": ["x", "city"], "family": "logistic"},
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return lineal.fit(table(300, 0), **MODELS[request.param])


def test_sql_gives_each_column_of_predict(model, database):
    rows = new_rows()
    expected = model.predict(rows)
    assert 0 < expected["prediction"].null_count() < 25
    for column in expected:
        assert_same(query(database, rows, model.to_sql(database[0], column.name)), column)


def test_onnx_gives_each_column_of_predict(model):
    rows = new_rows()
    outputs, expected = run(model, as_inputs(rows)), model.predict(rows)
    assert_same(outputs["prediction"], expected["prediction"])
    for at, column in enumerate(expected.drop("prediction")):
        assert_same(outputs["probability"].reshape(len(rows), -1)[:, at], column)


def test_onnx_reads_only_real_iso_dates():
    model = lineal.fit(table(50, 0), formula="y ~ day")
    good = ["1900-03-01", "2024-02-29", "2023-12-31T23:59", "2023-01-01 06:00:30.5"]
    bad = ["2023-02-29", "2023-13-01", "03/04/2020", "", "soon"]
    got = run(model, {"day": np.array(good + bad, object)})["prediction"]
    dates = pl.DataFrame({"day": [*map(datetime.datetime.fromisoformat, good), *[None] * len(bad)]})
    assert_same(got, model.predict(dates)["prediction"])


def test_sql_reads_dates_the_same_in_any_time_zone(database):
    model = lineal.fit(table(50, 0), formula="y ~ time")
    if database[0] != "sqlite":
        database[1].execute("SET TIME ZONE 'Asia/Seoul'")
    rows = pl.DataFrame({"time": ["2024-03-04", "2024-03-04 05:06", "2024-03-04T05:06:07-08:00"]})
    got = query(
        database, rows.extend(pl.DataFrame({"time": ["03/04/2024"]})), model.to_sql(database[0])
    )
    assert_same(got[:3], model.predict(rows[:3])["prediction"])
    assert got[3] is None


def test_sql_reads_the_calendar_by_each_times_own_clock(database):
    model = lineal.fit(table(300, 0), formula="y ~ hour(time) + weekday(time) + time")
    zones = ["", "Z", "+09:00", "-08", "+0530", ":30.5-03:30"]
    times = ["2024-03-04", *(f"2024-03-04 00:00{':00' * ('.' not in z)}{z}" for z in zones)]
    assert_sql_agrees(database, model, pl.DataFrame({"time": times}))


@pytest.mark.parametrize("missing", ["drop", "fill"])
def test_sql_leaves_a_time_in_another_zone_unscored(missing, database):
    data = table(300, 0).with_columns(pl.col("time").dt.replace_time_zone("Asia/Seoul"))
    model = lineal.fit(data, formula="y ~ hour(time)", missing=missing)
    ends = ["+09:00", "", "Z", "-08"]
    rows = pl.DataFrame({"time": [None, *(f"2024-03-04 10:00:00{end}" for end in ends)]})
    got = query(database, rows, model.to_sql(database[0]))
    assert_same(got[:3], model.predict(rows[:3])["prediction"])
    assert got[3:] == [None, None]


@pytest.mark.parametrize("missing", ["drop", "fill"])
@pytest.mark.parametrize("zone", ["Europe/London", "Australia/Lord_Howe", "Etc/GMT-9"])
def test_sql_holds_times_to_a_named_zones_offset_at_that_instant(zone, missing, database):
    times = pl.col("time").dt.convert_time_zone(zone)
    model = lineal.fit(table(300, 0).with_columns(times), formula="y ~ hour(time)", missing=missing)
    # Each season, and the last and first seconds of both zones' summer times.
    starts = ["1969-01-15T12:00", "2024-07-01T12:00", "2060-07-01T12:00", "2024-03-31T01:00"]
    starts += ["2024-04-06T15:00", "2024-10-05T15:30", "2024-10-27T01:00"]
    instants = [datetime.datetime.fromisoformat(f"{start}Z") for start in starts]
    instants += [each - datetime.timedelta(seconds=1) for each in instants]
    local = [each.astimezone(zoneinfo.ZoneInfo(zone)) for each in instants]
    rows = pl.DataFrame({"time": [None, "2024-07-01 09:00:00", *map(str, local)]})
    assert_sql_agrees(database, model, rows)
    for hours in (0, 1, 10, 10.5, 11):
        other = datetime.timezone(offset := datetime.timedelta(hours=hours))
        rows = pl.DataFrame({"time": [str(each.astimezone(other)) for each in instants]})
        got = query(database, rows, model.to_sql(database[0]))
        assert [value is None for value in got] == [each.utcoffset() != offset for each in local]


@pytest.mark.parametrize(
    ("winter", "summer", "scored"),
    [("+01:00", "+02:00", [0, 1, 1, 0, 1, 1]), ("+00:00", "+01:00", [1, 0, 0, 0, 1, 0])],
    ids=["Berlin", "London"],
)
def test_sql_allows_either_seasons_offset_but_utc_only_in_its_own(winter, summer, scored, database):
    seasons = [("01-08", winter), ("04-08", summer), ("07-08", summer)]
    times = [f"2024-{day} {hour}:00:00{end}" for day, end in seasons for hour in (10, 11)]
    model = lineal.fit({"time": times, "y": [1.0, 2, 1, 3, 0, 2]}, formula="y ~ hour(time)")
    ends = [f"{month}-01 10:00:00+0{hours}:00" for month in ("02", "07") for hours in (0, 1, 2)]
    rows = pl.DataFrame({"time": [f"2025-{end}" for end in ends]})
    got = query(database, rows, model.to_sql(database[0]))
    assert [value is not None for value in got] == scored


def assert_sql_agrees(database, model, rows):
    assert_same(query(database, rows, model.to_sql(database[0])), model.predict(rows)["prediction"])


@pytest.mark.parametrize("target", ["y", "sold", "grade"])
def test_exports_leave_what_the_fit_cannot_identify_unscored(target, database):
    data = table(300, 0).with_columns(both=pl.col("x") + pl.col("size"))
    model = lineal.fit(data, target, features=["x", "size", "both"])
    rows = pl.DataFrame({"x": [1.0, 1.0], "size": [2.0, 2.0], "both": [3.0, 3.5]})
    expected = model.predict(rows)["prediction"]
    assert expected.is_null().to_list() == [False, True]
    assert_same(query(database, rows, model.to_sql(database[0], "prediction")), expected)
    assert_same(run(model, rows)["prediction"], expected)


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_postgres_reads_dates_in_any_date_style(database):
    model = lineal.fit(table(50, 0), formula="y ~ day + time")
    database[1].execute("SET DateStyle = 'SQL, DMY'")
    try:
        assert_sql_agrees(database, model, table(5, 1))
    finally:
        database[1].execute("RESET DateStyle")


@pytest.mark.parametrize(
    ("term", "trained", "stored"),
    [
        ("C(x)", [0.1, 0.2, 0.3], pl.Series([0.1, 0.3], dtype=pl.Float32)),
        ("x", [0, 1, 1], [True, False]),
        ("C(x)", [0, 1, 1], [True, False]),
        (
            "x",
            ["2024-01-01", "2024-01-02", "2024-01-05"],
            ["2024-01-03 10:00:00+0930", "2024-01-03 10:00:00-08"],
        ),
        ("x", [datetime.time(hour) for hour in (1, 5, 9)], [datetime.time(7, 30, 15)]),
        ("x", [datetime.timedelta(hours=h) for h in (1, 5, 90)], [datetime.timedelta(hours=50.5)]),
    ],
)
def test_sql_reads_each_type_of_column(term, trained, stored, database):
    model = lineal.fit({"x": trained, "y": [1.0, 4.0, 6.0]}, formula=f"y ~ {term}")
    rows = pl.DataFrame({"x": stored})
    if database[0] == "sqlite" and rows["x"].dtype == pl.Duration:
        pytest.skip("SQLite has no type for a duration")
    assert model.predict(rows)["prediction"].null_count() == 0
    assert_sql_agrees(database, model, rows)


def test_sql_uses_a_name_as_the_frame_had_it(database):
    rows = table(20, 0).select("y", pl.col("x").alias(" x "))
    assert_sql_agrees(database, lineal.fit(rows, "y"), rows)


def test_names_that_differ_in_case_are_refused_where_they_are_one(database):
    rows = table(20, 0).select("y", "x", X="size")
    model = lineal.fit(rows, "y")
    if database[0] == "postgres":
        assert_sql_agrees(database, model, rows)
    else:
        with pytest.raises(lineal.LinealError, match="'x' and 'X' are one name"):
            model.to_sql(database[0])


def test_sql_defaults_to_the_probability_of_two_classes():
    model = lineal.fit(table(100, 0), formula="sold ~ x")
    assert model.to_sql() == model.to_sql("sqlite", "probability")


def test_sql_of_more_terms_than_an_expression_may_be_deep(database):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.normal(size=(12, 48)))
    pairs = " + ".join(map(":".join, itertools.combinations(rows.columns[1:], 2)))
    model = lineal.fit(rows, formula=f"column_0 ~ {pairs}")
    assert model.schema.p > 1000
    rows = rows.head(1)
    assert_same(query(database, rows, model.to_sql(database[0])), model.predict(rows)["prediction"])


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_sqlite_takes_neither_text_for_zero_nor_a_lost_column_for_text(database):
    model = lineal.fit(table(50, 0), formula="y ~ x")
    rows = pl.DataFrame({"x": ["1.5", "", "NA"]})  # as `.import` leaves a CSV file
    assert_same(query(database, rows, model.to_sql()), model.predict(rows)["prediction"])
    with pytest.raises(Exception, match="no such column"):
        query(database, rows.rename({"x": "z"}), model.to_sql())


@pytest.mark.parametrize("database", ["duckdb"], indirect=True)
def test_duckdb_scores_a_file_as_it_reads_it(database):
    model = lineal.fit(HOUSES, target="price")
    found = database[1].execute(f"SELECT {model.to_sql('duckdb')} FROM read_csv(?)", [str(HOUSES)])
    assert_same([value for (value,) in found.fetchall()], model.predict(HOUSES)["prediction"])


def test_what_cannot_be_exported_is_refused():
    model = lineal.fit(table(50, 0).rename({"x": "prediction"}), formula="y ~ prediction")
    with pytest.raises(lineal.LinealError, match="sqlite, duckdb, postgres"):
        model.to_sql("oracle")
    with pytest.raises(lineal.LinealError, match="'prediction', not 'probability'"):
        model.to_sql(column="probability")
    with pytest.raises(lineal.LinealError, match="Rename"):
        model.to_onnx()


def assert_exports_agree(database, model, rows, **how):
    expected = model.predict(rows, **how)["prediction"]
    assert_same(query(database, rows, model.to_sql(database[0], "prediction", **how)), expected)
    assert_same(run(model, as_inputs(rows), **how)["prediction"], expected)
    return expected


@pytest.mark.parametrize("penalty", [{}, {"penalty": "ridge", "alpha": 0.1}])
def test_a_model_that_fills_scores_every_row(penalty, database):
    rows = table(300, 0)
    for at, name in enumerate(["x", "city", "flag", "day", "count"] * 8):
        rows[at, name] = None
    formula = "y ~ ns(x, 3) + city * select + flag:size + month(day) + C(count)"
    formula += ' + I(x * (city == "New York"))'
    model = lineal.fit(rows, formula=formula, missing="fill", **penalty)
    new = new_rows()
    new[30, "city"], new[31, "city"], new[31, "select"] = "N/A", "Rome", "c"
    assert assert_exports_agree(database, model, new).null_count() == 0


@pytest.mark.parametrize("target", ["log(size)", "sqrt(size + 1)", "I(5 - 100 * log1p(size))"])
def test_a_target_in_its_own_units(target, database):
    model = lineal.fit(table(300, 0), formula=f"{target} ~ y + city")
    assert_exports_agree(database, model, table(20, 1), back_transform=True)


def test_each_day_and_hour_falls_in_its_own_part_of_the_calendar(database):
    hours = np.arange("1899-01-01", "2101-01-01", 24 * 487 + 1, "M8[h]").astype("M8[ms]")
    firsts = np.arange("1895-01", "2105-01", 17, "M8[M]").astype("M8[ms]")
    rows = pl.DataFrame({"d": np.concatenate([hours, hours - 1, firsts, firsts - 1])})
    d = pl.col("d").dt
    rows = rows.with_columns(y=d.year() + d.month() / 16 + d.weekday() / 128 + d.hour() / 4096)
    model = lineal.fit(rows, formula="y ~ year(d) + month(d) + weekday(d) + hour(d)")
    np.testing.assert_allclose(assert_exports_agree(database, model, rows), rows["y"], rtol=1e-10)


def test_a_division_by_zero_is_unscored(database):
    model = lineal.fit(table(50, 0), formula="y ~ I(1 / (1 / x)) + I(size^x > 1)")
    rows = pl.DataFrame({"x": [0.0, 0.5, -1.0, 2.0], "size": [1.0, -1.0, 0.0, -1.0]})
    assert assert_exports_agree(database, model, rows).is_null().to_list() == [True] * 3 + [False]


def test_sql_that_would_never_end_is_refused():
    model = lineal.fit(table(50, 0), formula="y ~ " + "sqrt(" * 40 + "size" + ")" * 40)
    with pytest.raises(lineal.LinealError, match="nests too many functions"):
        model.to_sql()


def test_every_held_out_house_of_ames_is_priced_in_dollars(database):
    houses = pl.read_csv(shared("real/ames.csv"), infer_schema_length=None)
    train, test = (houses.filter((pl.col("Yr.Sold") == 2010) == is_new) for is_new in (False, True))
    settings = {"missing": "fill", "penalty": "lasso", "alpha": 0.003}
    model = lineal.fit(train, formula="log(price) ~ . - Yr.Sold + C(Yr.Sold)", **settings)
    prices = assert_exports_agree(database, model, test, back_transform=True)
    assert (len(prices), prices.null_count()) == (341, 0)
    assert (prices / test["price"] - 1).abs().median() < 0.07


@pytest.mark.parametrize("target", ["y", "count", "won"])
def test_absorbed_effects(target, database):
    """The last rows have a new worker, no firm, and a worker in a firm that no row connects."""
    one, other = panel(), panel(1).with_columns(pl.col("worker") + 100, pl.col("firm") + "x")
    frame, family = pl.concat([one, other]), "poisson" if target == "count" else None
    model = lineal.fit(frame, formula=f"{target} ~ a + kind | worker + firm", family=family)
    changes = [{"worker": pl.lit(5)}, {"firm": None}, {"firm": pl.col("firm") + "x"}]
    rows = [frame[::9], *(one[:5].with_columns(**change) for change in changes)]
    rows, name = (
        pl.concat(rows, how="vertical_relaxed"),
        "probability" if target == "won" else "prediction",
    )
    expected = model.predict(rows)[name]
    assert_same(query(database, rows, model.to_sql(database[0])), expected)
    assert_same(run(model, as_inputs(rows))[name], expected)
    assert expected[-15:].null_count() == 15 and expected[:-15].null_count() < 20


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "size ~ x + count", "family": "gamma"},
        {"formula": "log(size) ~ x + count"},
        {"formula": "y ~ poly(x, 2) + x:count"},
        {"formula": "sold ~ poly(x, 2)"},
        {"formula": "grade ~ x:count"},
    ],
    ids=str,
)
def test_a_prediction_that_overflows_is_unscored(options, database, caplog):
    model = lineal.fit(table(300, 0), **options)
    rows = pl.DataFrame({"x": [1.0, 1e6, -1e6, 1e200], "count": [1.0, 1.0, 1.0, 1e200]})
    if database[0] == "postgres":  # it stops a query in which a product overflows
        rows = rows[:3]
    lost = assert_exports_agree(database, model, rows, back_transform=True)
    assert not lost.is_null()[0] and (lost.null_count() or database[0] == "postgres")
    assert not lost.null_count() or "no finite value of 'prediction'" in caplog.text


def test_sql_leaves_out_the_columns_that_a_lasso_dropped_where_they_cannot_matter(database):
    options = {"formula": "y ~ x + select + log(size) + day", "penalty": "lasso", "alpha": 0.9}
    model = lineal.fit(table(300, 0), **options, missing="fill")
    rows = new_rows()
    got = query(database, rows.select("x", "size"), model.to_sql(database[0]))
    assert_same(got, model.predict(rows)["prediction"])


@pytest.mark.parametrize("missing", ["drop", "fill"])
def test_categories_of_many_levels(missing, database):
    rows = table(400, 0).with_columns(code=pl.int_range(400) % 40 / 2)
    rows = rows.with_columns(name=pl.format("it's no{}x", "code"))
    rows[0, "name"] = None
    formula = "y ~ C(code) + name:x + C(year(day))"
    model = lineal.fit(rows, formula=formula, missing=missing, penalty="ridge", alpha=0.1)
    rows[1, "name"], rows[2, "code"], rows[3, "code"] = "new", 0.25, None
    unscored = assert_exports_agree(database, model, rows[:20]).null_count()
    assert unscored == (4 if missing == "drop" else 0)


@pytest.mark.parametrize("formula", ["y ~ day + x", "y ~ month(day) + x"])
def test_a_date_that_an_export_cannot_read_is_not_filled(formula, database):
    model = lineal.fit(table(200, 0), formula=formula, missing="fill")
    rows = pl.DataFrame({"day": ["1990-01-31", None, "NA", "-", "01/31/1990"], "x": 1.0})
    want = model.predict(rows[:4])["prediction"].append(pl.Series([None], dtype=pl.Float64))
    assert want.null_count() == 1
    assert_same(query(database, rows, model.to_sql(database[0])), want)
    assert_same(run(model, as_inputs(rows))["prediction"], want)


def test_sqlite_does_not_fill_a_number_that_it_cannot_read():
    model = lineal.fit(table(200, 0), formula="y ~ x", missing="fill")
    rows = pl.DataFrame({"x": ["1250", "n/a", "$1,250"]})
    with closing(sqlite3.connect(":memory:")) as connection:
        *read, unread = query(("sqlite", connection), rows, model.to_sql())
    assert_same(read, model.predict(rows[:2])["prediction"])
    assert unread is None


def test_duckdb_knows_a_lone_no_among_other_levels(tmp_path):
    rows = table(200, 0).with_columns(pl.col("select").replace({"a": "No"}))
    rows = rows.with_columns(view=pl.when(pl.col("count") > 2).then("city").otherwise("select"))
    model, path = lineal.fit(rows, formula="y ~ view + x", missing="fill"), tmp_path / "one.csv"
    path.write_text("view,x\nNo,1\n")
    got = duckdb.sql(f"SELECT {model.to_sql('duckdb')} FROM '{path}'").fetchall()[0]
    assert_same(got, model.predict(path)["prediction"])
