"""What is certain is acted on, what is likely is a finding, and two readings are an error."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from table_support import encoded, learned, said

import lineal
from lineal.errors import DataError


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def column(save):
    """A file with these cells in `x`, beside another feature and a target."""

    def column(cells, name="table.csv"):
        other, y = np.random.default_rng(1).normal(size=(2, len(cells)))
        return save(pl.DataFrame({"x": cells, "other": other, "y": y}).write_csv(), name)

    return column


def kinds(result):
    return {note.kind for note in result.notes}


@pytest.mark.parametrize("name", ["week_number", "depth", "Order"])
def test_a_column_that_counts_the_rows_stays_with_a_finding(name, rng):
    result = learned({name: range(1, 41), "z": rng.normal(size=40), "y": rng.normal(size=40)}, "y")
    assert result.schema.term_names == (name, "z")
    assert f"'{name}' counts the rows" in said(result)


@pytest.mark.parametrize("name", ["minutes_on_phone", "BID", "id_checks", "files_in_zip", "no"])
def test_a_name_that_only_resembles_an_identifier_stays(name, rng):
    data = {name: rng.permutation(900)[:40], "z": rng.normal(size=40), "y": rng.normal(size=40)}
    assert learned(data, "y").schema.term_names == (name, "z")


def test_a_likely_identifier_stays_with_a_finding(rng):
    data = {"PID": rng.permutation(900)[:40], "z": rng.normal(size=40), "y": rng.normal(size=40)}
    assert "'PID' never repeats" in said(learned(data, "y"))


@pytest.mark.parametrize("noise", [1e-6, 0.3])
def test_a_near_restatement_stays_with_a_finding(noise, rng):
    y = rng.uniform(10, 90, 50)
    data = {"near": 2 * y + noise * rng.normal(size=50), "z": rng.normal(size=50), "y": y}
    result = learned(data | {"exact": 1.8 * y + 32}, "y")
    assert result.schema.term_names == ("near", "z")
    assert "'near' follows the target so closely" in said(result)


def test_a_restatement_is_checked_on_every_row(rng):
    y = rng.normal(size=900)
    data = {"x": np.append(y[:-1], 5.0), "z": rng.normal(size=900), "y": y}
    assert learned(data, "y").schema.term_names == ("x", "z")


@pytest.mark.parametrize("arms", [["placebo", "treated"], [0, 1]])
@pytest.mark.parametrize(("who", "visits"), [("Patient", 2), ("name", 4), ("mouse_id", 30)])
def test_a_treatment_keeps_its_effect_beside_the_patient(arms, who, visits, rng):
    patient = np.arange(120) // visits
    y = rng.normal(size=120) - 10 * (patient % 2)
    data = {who: [f"P{at}" for at in patient], "arm": np.array(arms)[patient % 2], "y": y}
    model = lineal.fit(data, "y")
    effect = y[patient % 2 == 1].mean() - y[patient % 2 == 0].mean()
    assert model.fit.coef[:, 0] == pytest.approx([effect])
    assert f"Left out '{who}', which would hide the effect of 'arm'" in said(model.summary())


@pytest.mark.parametrize(
    ("drugs", "inactive"), [("abc", "a"), ("abcdef", "abc"), ("abcdefghijkl", "a")]
)
def test_a_category_stays_beside_one_that_groups_it(drugs, inactive, rng):
    drug = rng.choice([*drugs], 90)
    active = ~np.isin(drug, [*inactive])
    result = learned({"drug": drug, "active": active, "y": rng.normal(size=90)}, "y")
    assert [column.name for column in result.schema.columns] == ["drug", "active"]


def test_many_treatments_stay_beside_their_kinds(rng):
    drug = np.arange(60) % 12
    data = {"drug": [f"D{at}" for at in drug], "oral": drug < 6, "y": drug + rng.normal(size=60)}
    model = lineal.fit(data, "y")
    means = [data["y"][drug == at].mean() for at in drug]
    assert model.predict(data)["prediction"].to_list() == pytest.approx(means)
    assert "'drug' decides 'oral'" in said(model.summary())


@pytest.mark.parametrize("arms", [["placebo", "treated"], [0, 1]])
def test_a_treatment_stays_beside_a_column_that_it_recodes(arms, rng):
    at = np.arange(40) % 2
    data = {"site": np.array(["Ely", "Rye"])[at], "arm": np.array(arms)[at]}
    result = learned(data | {"y": rng.normal(size=40)}, "y")
    assert [column.name for column in result.schema.columns] == ["site", "arm"]
    assert "'arm' recodes 'site'" in said(result)


def test_a_flag_made_from_a_category_does_not_remove_it(rng):
    month = rng.integers(1, 13, 400)
    data = {
        "month": [f"m{at}" for at in month],
        "summer": month // 3 == 2,
        "y": rng.normal(size=400),
    }
    result = learned(data, "y")
    assert [column.name for column in result.schema.columns] == ["month", "summer"]
    assert "'month' decides 'summer'" in said(result)


def test_missing_cells_are_counted_among_rows_with_a_target(rng):
    def cells(values, first):
        return [*values, *[None] * 30] if first else [*[None] * 30, *values]

    data = {"x": cells(rng.normal(size=30), True), "g": cells(["None", "b"] * 15, True)}
    data |= {"late": [None] * 15 + [*rng.normal(size=45)], "y": cells(rng.normal(size=30), True)}
    result = learned(data, "y")
    assert result.schema.term_names == ("x", "g[b]")
    assert "'late', which is missing in 50%" in said(result)


@pytest.mark.parametrize(
    "cells",
    [
        ["17", "23 b", "25 b", "18 e", "31 bp"] * 4,
        ["470K", "1.5M", "2.25M", "12K"] * 5,
        ["20-", "30-", "40-", "50-"] * 5,
        ["18.5-", "25.0-", "30.0-"] * 5,
        ["10", "20", "50-"] * 5,
        ["<5", "<2", ">90", "12"] * 5,
        ["1.2*", "3.4**", "2.2*", "7.1[a]"] * 5,
        ["5kg", "300g", "2kg", "50g"] * 5,
        ["82.4°N", "12.5°S", "40°N"] * 9,
        ["5k", "10k", "21k"] * 9,
        *(
            [form.format(at) for at in range(31, 38)] * 9
            for form in ("{}yo", "{}b", "Age {}", "R{}50")
        ),
        ["1", "2", "3", "4", "3-4"] * 9,
        ["<1", "1", "2", "3", "4"] * 9,
        [*map(str, range(18, 90)), "90+"] * 3,
        [f"R{at}" for at in range(1201, 9000, 97)] * 3,
        ["5'11\"", "6'1\"", "5'2\""] * 9,
        ["approx. 5", "approx. 7", "ca. 9"] * 9,
        [f"{at} {'acres' if at % 2 else 'perches'}" for at in range(40)],
        [f"{at}.5 ± 0.{at}" for at in range(40)],
        [f"{at}.5 ± 0.2" for at in range(5)] * 9,
        [f"{at}.5 (1.2)" for at in range(5)] * 9,
        [f"{at}만" for at in range(1, 6)] * 9,
        [f"{at}.5 {'Mio.' if at % 2 else 'Tsd.'}" for at in range(12)],
        *(
            [form.format(at) for at in range(10, 10 + size)] * times
            for form in ("{}.4E", "{}.4D+00", "{}lm", "approx. {}.4", "▲{}.4", "{} 1/2")
            for size, times in ((8, 1), (30, 4))
        ),
        *(
            [form.format(at) for at in range(10, 50)] * 3
            for form in (
                "Age {}",
                "N{},500",
                "-{}:30",
                "1h{}",
                "BMI: {}",
                "PT{}M",
                "01:{}:00+02:00",
                "[{}.5]",
                "{}·5",
                "np.float64({}.5)",
                "pH{}.5",
                "3h {}m",
                "{} days 01:00:00",
                "1{}/80",
                "1{} / 80 mmHg",
                "{}+4",
                "{} of 60",
                "{} years 3 months",
                "{}lb 3oz",
                "AED 12{}",
                "RM{}",
                "Ksh {}",
                "US $ {}",
                "from ${}",
                "n={}",
                "Rs. {}/-",
                "{},-",
                "R 1{}4",
                "R 1 {}4",
                "S/ {}",
                "est. {}",
                "less than {}",
                "{} out of 100",
                "{} kg (2 lb)",
                "[1{}]",
                "{{{}}}",
                "{}_643",
                "{}-60",
                "{} to 60",
                "${}k - $90k",
                "{},000–90,000",
                "0.{}-1.5",
            )
        ),
    ],
)
def test_numbers_with_marks_are_refused(cells, column):
    with pytest.raises(DataError, match=r"'x'.*number"):
        learned(column(cells), "y")
    assert {*learned(column(cells), formula="y ~ C(x)").schema.by_name["x"].levels} == {*cells}


@pytest.mark.parametrize(
    "levels",
    [
        ["<=50K", ">50K"],
        ["1 Poor", "2 Fair", "3 Good", "4 Great"],
        ["1a", "1b", "2a", "3a"],
        ["1st", "2nd", "3rd", "4th"],
        ["18-24", "25-34", "35-64", "65+", "<18"],
        ["1.2.10", "1.2.3", "3.10.11", "3.8.10"],
        ["AABB", "AaBb", "aabb"],
        ["20s", "30s", "40s", "50s", "60s"],
        ["1970s", "1980s", "1990s", "2000s"],
        ["10a", "10b", "11a", "11b", "12a"],
        ["1080p", "1440p", "480p", "720p"],
        ["1.4 TSI", "1.6 TDI", "2.0 TDI", "2.0 TSI"],
        ["2007-08", "2008-09", "2009-10", "2010-11", "2011-12"],
        ["1.2.10", "1.2.11", "1.2.12", "1.2.13", "1.2.9"],
        *(
            [form.format(at) for at in range(10, 40)]
            for form in ("Room {}", "P{}", "E{}.9", "{}.jpg", "555-01{}")
        ),
        [f"{row}{seat}" for row in range(10, 20) for seat in "ABC"],
        [f"{house} {street} St" for house in range(10, 30) for street in ("Elm", "Main")],
        ["5-10", "<5", ">10"],
        sorted(["< 1 year", "1 year", *(f"{at} years" for at in range(2, 10)), "10+ years"]),
        ["1 year", "2 years", "<1 year", ">2 years"],
        ["0", "1", "2", "3+"],
        ["0", "1", "2-3", "4 or more"],
        ["2", "3", "4", "5more"],
        sorted(f"{lead * 10**power:,}+" for lead in (1, 5) for power in range(8)),
        [f"R{at}" for at in range(101, 140)],
        sorted(f"Jan {day}" for day in range(1, 32)),
        ["(10,20]", "(20,30]", "(30,40]", "[0,10]"],
        ["[100,200)", "[200,300)", "[300,400)"],
        [f"{1011 + at} {chr(65 + at % 26)}B" for at in range(30)],
        ["10-2345", "11-2346", "12-9981"],
        [f"{age}s" for age in range(10, 100, 10)],
        sorted([*(f"{age}-{age + 4}" for age in range(0, 100, 5)), "100+"]),
        ["R 1", "R 2", "R 3"],
        ["Dose 1", "Dose 2", "Dose 3"],
        [f"#{at}" for at in range(10, 40)],
        [f"555-12{at}" for at in range(11, 50)],
        [f"2019_0{at}" for at in range(10, 40)],
        ["2K", "4K"],
        ["0.0cwt", "0.2cwt", "0.4cwt", "0.6cwt"],
        ["C1", "C2", "CA1", "CA3"],
        ["20/20", "20/40", "20/60"],
        ["4x2", "4x4", "6x6"],
        ["RON 91", "RON 95", "RON 98"],
        ["Under 10", "Under 12", "Under 14", "Under 16"],
        [f"SKU 12{at}" for at in range(10, 40)],
        [f"{year}/{year + 1}" for year in range(1980, 2010)],
        ["10:00-11:00", "11:00-12:00", "12:00-13:00"],
    ],
)
def test_labels_with_digits_stay_levels(levels, column, small_pieces):
    assert learned(column(levels * 30), "y").schema.by_name["x"].levels == tuple(levels)


@pytest.mark.parametrize(
    "levels",
    [
        ["3.1", "3.10", "3.2"],
        ["007", "7", "10"],
        ["10E1", "1E2", "2E2"],
        ["417000000000000001", "417000000000000002"],
        ["Seoul", "seoul"],
    ],
)
def test_c_takes_cells_as_written(levels, column):
    path = column(levels + levels[:1] * 12)
    model = lineal.fit(path, formula="y ~ C(x)")
    assert model.schema.by_name["x"].levels == tuple(levels)
    assert model.predict(path)["prediction"].n_unique() == len(levels)


@pytest.mark.parametrize(
    "asked", [{"formula": "y ~ x + C(x)"}, {"formula": "y ~ C(x)", "offset": "x"}]
)
def test_a_column_may_be_both_a_number_and_levels(asked):
    doses, y = ["0.50", "1.00", "2.50"] * 3, [1.0, 4, 2, 3, 5, 9, 2, 6, 7]
    model = lineal.fit({"x": doses, "y": y}, **asked)
    assert model.schema.by_name["x"].kind == "number"
    assert model.predict({"x": doses[:3]})["prediction"].to_list() == pytest.approx([2, 5, 6])


def test_c_keeps_a_frames_long_integers_apart():
    data = {"x": [2**60, 2**60 + 1] * 2, "y": [1.0, 5.0, 3.0, 7.0]}
    assert lineal.fit(data, formula="y ~ C(x)").predict(data)["prediction"].to_list() == (
        pytest.approx([2, 6, 2, 6])
    )


@pytest.mark.parametrize(
    ("usual", "rare"),
    [("MW", "mW"), ("Mb", "MB"), ("AABB", "aabb"), ("ABC", "abc"), ("cat", "CAT")],
)
def test_case_that_may_mean_something_is_kept(usual, rare, column):
    result = learned(column([usual] * 20 + [rare] * 2), "y")
    assert result.schema.by_name["x"].levels == tuple(sorted([usual, rare]))
    assert "similar-levels" in kinds(result)


def test_a_slip_in_a_word_is_merged(column):
    result = learned(column(["Yes", "No"] * 10 + ["YES", "no"]), "y")
    assert result.schema.by_name["x"].spellings == (("YES", "Yes"), ("no", "No"))


def test_digits_that_may_be_dates_stay_numbers_with_a_finding(column):
    days = [20231230, 20231231, 20240101, 20240102]
    assert encoded(column(days), "y")["x"] == days
    assert "--date-format %Y%m%d" in said(learned(column(days), "y"))
    assert "--date-format" not in said(learned(column([*days, 20_500_000]), "y"))


def test_row_names_with_gaps_are_left_out(rng):
    rows = np.flatnonzero(np.arange(50) % 5)
    data = {"rownames": rows, "Order": rows, "z": rng.normal(size=40), "y": rng.normal(size=40)}
    result = learned(data, "y")
    assert result.schema.term_names == ("Order", "z")
    assert "'Order' never repeats" in said(result)


def test_a_few_filled_cells_decide_nothing(rng):
    data = {"pool": ["in", "out", "in", *[None] * 37], "roof": [*"abab" * 10]}
    assert "decides" not in said(
        result := learned(data | {"y": rng.normal(size=40)}, "y", missing="fill")
    )
    assert "recodes" not in said(result)


def test_an_enums_order_is_the_order_of_levels(rng):
    dose, status = pl.Enum(["none", "unused", "low", "high"]), pl.Enum(["control", "case"])
    data = {
        "dose": pl.Series(rng.choice(["high", "low", "none"], 60), dtype=dose),
        "status": pl.Series(rng.choice(["case", "control"], 60), dtype=status),
    }
    for settings in ({"target": "status"}, {"formula": "status ~ C(dose)", "family": "logistic"}):
        schema = learned(data, **settings).schema
        assert schema.term_names == ("dose[low]", "dose[high]")
        assert schema.classes == ("control", "case")


@pytest.mark.parametrize("y", [[0, 0.25, 1, 0.5], [0, 0.5, 0, 0.5], ["0%", "25%", "50%", "100%"]])
def test_shares_are_not_classes(y):
    with pytest.raises(DataError, match=r"row 2, column 'y'.* is a share"):
        learned({"x": [1, 2, 3, 4], "y": y}, "y", family="logistic")


@pytest.mark.parametrize(
    ("cells", "na"),
    [
        ([1, -999, 4], "-999"),
        (pl.Series([1, -99.9, 4], dtype=pl.Float32), "-99.9"),
        (["1", "-999.00", "4"], "-999"),
        (["1", " : ", "4"], ":"),
        (["1,0", "-999,0", "4,0"], "-999"),
        (
            [datetime.date(1970, 1, 2), datetime.date(9999, 12, 31), datetime.date(1970, 1, 5)],
            "9999-12-31",
        ),
    ],
)
def test_named_missing_codes(cells, na, column):
    assert encoded({"x": cells, "y": [1, 2, 3]}, "y", na=[na])["x"] == [1, 4]
    assert encoded(column(cells), "y", features=["x"], na=[na])["x"] == [1, 4]
    assert "--na" not in said(learned(column(cells), "y", features=["x"], na=[na]))


def test_the_model_remembers_missing_codes(tmp_path):
    data = {"x": [1, 2, -9, 4, 3], "g": ["a", "b", "b", "unknown", "a"], "y": [1, 2, 3, 4, 6]}
    lineal.fit(data, formula="y ~ x + g", na=["-9", "unknown"], save=tmp_path / "model.json")
    got = lineal.load(tmp_path / "model.json").predict(data, na=["3"])["prediction"]
    assert got.to_list() == pytest.approx([1, 2, None, None, None])


@pytest.mark.parametrize(
    ("cells", "code"),
    [([12, -999, 50_000], "-999"), ([1, 5, 99], "99"), ([18, 70, 99], None), ([-80, -99, 3], None)],
)
def test_a_likely_missing_code_is_pointed_out(cells, code):
    result = learned({"x": cells, "y": [1, 2, 4]}, formula="y ~ x")
    assert result.train.n == 3
    assert f"--na={code}" in said(result) if code else not result.notes


@pytest.mark.parametrize(
    ("start", "end", "form"),
    [("1930", "1993", "%m/%d/%y"), ("2010", "2023", "%y/%m/%d"), ("1975", "1999", "%y-%m-%d")],
)
def test_doubtful_short_years_are_asked_about(start, end, form, column):
    with pytest.raises(DataError, match="year"):
        learned(column(list(pd.date_range(start, end, freq="97D").strftime(form))), "y")


def test_short_years_may_span_a_century(column):
    days = pd.date_range("1962", "2020", freq="97D")
    got = encoded(column(list(days.strftime("%m/%d/%y"))), "y")["x"]
    assert got == (days - pd.Timestamp(0)).days.tolist()


@pytest.mark.parametrize("day", [5, 10, 20])
@pytest.mark.parametrize("form", ["%y/%m/%d", "%y-%b-%d"])
def test_months_on_any_one_day_are_not_read_day_first(form, day, column):
    days = pd.date_range("2001-01-01", "2028-12-01", freq="MS") + pd.Timedelta(days=day - 1)
    path = column(list(days.strftime(form)))
    with pytest.raises(DataError, match=f"--date-format '{form}'"):
        learned(path, "y")
    assert encoded(path, "y", date_format=form)["x"] == (days - pd.Timestamp(0)).days.tolist()


@pytest.mark.parametrize(
    ("form", "given"), [("%m/%d/%y", False), ("%m/%d/%y", True), ("%y%m%d", True)]
)
def test_a_short_year_is_of_one_century_or_asked_about(form, given, column):
    def read(first, last):
        days = pd.to_datetime([f"{year}-03-14" for year in range(first, last + 1)])
        got = encoded(column(list(days.strftime(form))), "y", date_format=form if given else None)
        return got["x"] == (days - pd.Timestamp(0)).days.tolist()

    assert read(1950, 1968) and read(1990, 2029)
    with pytest.raises(DataError, match=r"1930 or 2030.*four digits"):
        read(1925, 1949)


@pytest.mark.parametrize(
    ("first", "last", "year", "is_read"),
    [
        (1952, 1999, 1948, False),
        (1952, 1999, 2005, True),
        (1905, 1929, 1920, False),
        (1915, 2020, 1916, False),
        (2015, 2024, 2035, True),
        (2015, 2024, 2055, False),
    ],
)
def test_a_new_short_year_must_be_in_the_century_nearer_the_models(first, last, year, is_read):
    years = range(first, last + 1)
    model = lineal.fit({"x": [f"{each}-03-14" for each in years], "y": years}, "y")
    new = {"x": f"03/14/{year % 100:02}"}
    if is_read:
        assert model.predict(new)["prediction"][0] == pytest.approx(year, abs=0.01)
    else:
        with pytest.raises(DataError, match=rf"{year}.*four digits"):
            model.predict(new)


def test_each_part_must_show_its_own_order_of_dates(column):
    parts = [column(["13/01/1970", "14/01/1970"], "a.csv"), column(["01/02/1970"] * 2, "b.csv")]
    with pytest.raises(DataError, match="--date-format"):
        learned(parts, "y")
    assert encoded(parts, "y", date_format="%d/%m/%Y")["x"] == [12, 13, 31, 31]


def test_a_given_order_holds_for_every_date(column):
    with pytest.raises(DataError, match="'01-13-1970' is not a date"):
        learned(column(["01-02-1970", "01-13-1970"]), "y", date_format="%d-%m-%Y")


@pytest.mark.parametrize(
    "form",
    ["{}µg", "{}W", "{}°N", "{}h", "{}mg/kg", "{}mmHg", "₦{}", "Rs. {}", "SEK {}", "{} Mio."],
)
def test_one_unit_or_currency_is_read(form, column):
    values = [40, 60, 82.4, 100] * 5
    assert encoded(column([*map(form.format, values)]), "y")["x"] == values


VARIED = ["1:01", "1:02", "1:03", "1:04", "1:05"]


@pytest.mark.parametrize(
    ("cells", "minutes"),
    [
        (["01:05:30", "0:00:00", "100:00:00"], [65.5, 0, 6000]),
        (["2:35 PM", "12:10 am", *(f"{t}am" for t in VARIED)], [875, 10, *range(61, 66)]),
    ],
)
def test_times_are_days_as_a_frames_are(cells, minutes, column):
    path = column(cells)
    assert encoded(path, formula="y ~ x")["x"] == pytest.approx([each / 1440 for each in minutes])
    assert "counted in days" in said(learned(path, formula="y ~ x"))


def test_a_model_of_times_in_three_parts_reads_a_frames():
    model = lineal.fit({"x": ["1:00:00", "2:00:00", "5:00:00"], "y": [1, 2, 5]}, "y")
    spans = pd.DataFrame({"x": pd.to_timedelta([210], "min")})
    assert model.predict(spans)["prediction"][0] == pytest.approx(3.5)


@pytest.mark.parametrize("form", ["{}", "{} min", "0{}:30"])
@pytest.mark.parametrize("new", [datetime.timedelta(minutes=3), "0:03:00"])
def test_a_duration_clashes_with_a_model_that_may_count_minutes(form, new):
    model = lineal.fit({"x": [*map(form.format, range(1, 9))], "y": range(8)}, "y")
    with pytest.raises(DataError, match="'h:mm:ss', but the model's"):
        model.predict(pl.DataFrame({"x": [new]}))


def test_two_parts_count_in_the_first_whether_hours_or_minutes(column):
    path = column(["0:30", "12:45", "59:06", "125:00", "3:07.5", "1:03", "1:12"])
    values = pytest.approx([0.5, 12.75, 59.1, 125, 3.125, 1.05, 1.2])
    assert encoded(path, formula="y ~ x")["x"] == values
    assert encoded(path, formula="x ~ y")["x"] == values
    assert "12:30 is 12.5" in said(learned(path, formula="y ~ x"))


@pytest.mark.parametrize("cells", [["59:30", "1:02:10", "1:10:00"], [*VARIED, "14:35:10"]])
def test_two_parts_beside_three_are_refused(cells, column):
    with pytest.raises(DataError, match="Write each in three parts"):
        learned(column(cells * 3), "y")


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["02jan1970", "11feb1970", "01jan1971"], [1, 41, 365]),
        (["02JAN1970:06:00:00", "11FEB1970:12:00:00", "01JAN1971:00:00:00"], [1.25, 41.5, 365]),
        (["02jan1970 06:00:00", "1feb1970 12:00:00", "01jan1971 00:00:00"], [1.25, 31.5, 365]),
        (["1970q1", "1970q2", "1971q1"], [0, 90, 365]),
        (["1970:Q1", "Q2 1970", "1Q1971", "1970-H2"], [0, 90, 365, 181]),
        (["1970M01", "1970m2", "1970 M12", "1971 Jan"], [0, 31, 334, 365]),
        (["1970-W02", "1970W03", "1971-W01"], [4, 11, 368]),
        (["Jan-70", "Feb-70", "Jan '71", "Dec-68"], [0, 31, 365, -396]),
    ],
)
def test_dates_and_periods_as_other_programs_write_them(cells, days, column):
    assert encoded(column(cells), "y")["x"] == days


@pytest.mark.parametrize("form", ["%b-%y", "%d-%b-%y", "%y-%b-%d", "%d %b %y"])
def test_a_named_month_beside_two_digits_is_asked_about(form, column):
    months = pd.date_range("2001-01-01", periods=324, freq="MS")
    path = column(list(months.strftime(form)))
    with pytest.raises(DataError, match=f"--date-format.* '{form}'"):
        learned(path, "y")
    model = lineal.fit(path, "y", date_format=form)
    dates = pl.read_csv(path).to_pandas().assign(x=months)
    assert model.fit.coef == pytest.approx(lineal.fit(dates, "y").fit.coef)
    assert model.predict(path).equals(pl.from_pandas(model.predict(dates)))


@pytest.mark.parametrize("form", ["%d-%b-%y", "%d/%m/%y"])
def test_a_first_field_with_every_day_of_the_month_is_the_day(form, column):
    days = pd.date_range("2006-01-01", periods=400)
    path = column(list(days.strftime(form)))
    assert encoded(path, "y")["x"] == (days - pd.Timestamp(0)).days.tolist()
    model = lineal.fit(path, "y")
    assert model.predict(pl.read_csv(path)[14:15]).equals(model.predict(path)[14:15])


def test_a_named_month_says_nothing_of_the_order_of_numbers(column):
    days = pd.date_range("1996-01-01", periods=40, freq="97D")
    model = lineal.fit(column(list(days.strftime("%d-%b-%y"))), formula="y ~ x")
    assert model.predict({"x": "03-Apr-06"}).equals(model.predict({"x": "2006-04-03"}))
    with pytest.raises(DataError, match="day or the month may come first"):
        model.predict({"x": "03/04/2006"})


@pytest.mark.parametrize("others", [["US", "DE"], ["ZA", "MW"], ["EMEA", "APJ"]])
def test_na_beside_places_is_a_level_with_a_finding(others, column):
    path = column([*others, "NA"] * 9)
    assert learned(path, "y").train.n == 27
    assert "give --na NA" in said(learned(path, "y"))
    assert learned(path, "y", na="NA").train.n == 18


@pytest.mark.parametrize(
    "others", [["AA", "AG", "GG"], ["CA", "NY", "TX"], ["IT", "HR", "Sales"], ["FR", "SO", "JR"]]
)
def test_na_beside_other_codes_is_missing(others, column):
    assert learned(column([*others, "NA"] * 9), "y").train.n == 27


def test_an_unknown_word_before_scattered_numbers_is_a_finding(column):
    scattered = [f"Alter {at}" for at in range(18, 80, 3)]
    assert "'Alter 18' is a quantity" in said(learned(column(scattered * 3), "y"))
    assert not learned(column([f"Room {at}" for at in range(1, 30)] * 3), "y").notes


def test_chance_among_thousands_of_columns_is_no_finding(rng, save):
    genes = rng.integers(0, 50, (40, 300))
    genes[3, 7] = -9
    frame = pl.DataFrame(genes).with_columns(y=pl.Series(["ALL", "AML"] * 20))
    assert not learned(save(frame.write_csv()), "y", penalty="lasso").notes


def test_a_model_of_durations_reads_them_as_text():
    model = lineal.fit(pd.DataFrame({"x": pd.to_timedelta([1, 2, 5], "h"), "y": [1, 2, 5]}), "y")
    assert model.predict({"x": "03:30:00"})["prediction"][0] == pytest.approx(3.5)
    with pytest.raises(DataError, match="'h:mm or m:ss'"):
        lineal.fit({"x": [1, 2, 5], "y": [1, 2, 5]}, "y").predict({"x": "03:30"})


def test_fractions_are_not_classes_but_genotypes_are():
    with pytest.raises(DataError, match="shares such as '1/10'"):
        learned({"x": [1, 2, 3, 4], "y": ["1/10", "3/10"] * 2}, "y")
    assert learned({"x": [1, 2, 3, 4], "y": ["0/1", "1/1"] * 2}, "y").schema.labels == [
        "0/1",
        "1/1",
    ]


@pytest.mark.parametrize(
    ("y", "message"),
    [("12,5", r"',' in .*b.csv but '\.' in .*a.csv"), ("12", r"'1,125' in .*b.csv.*--decimal")],
)
def test_a_part_never_borrows_a_decimal_mark(y, message, save):
    points = save("x,y\n1.125,11\n2.25,23\n", "a.csv")
    commas = save(f"x;y\n1,125;{y}\n2,250;22\n", "b.csv")
    with pytest.raises(DataError, match=message):
        learned([points, commas], "y")
    with pytest.raises(DataError, match=r"--decimal|one mark"):
        lineal.fit(points, "y").predict([points, commas])


def test_a_stored_number_is_not_read_by_another_parts_mark(save, tmp_path):
    pl.DataFrame({"x": [1.125, 3.375], "y": [11, 34]}).write_parquet(tmp_path / "a.parquet")
    parts = [tmp_path / "a.parquet", save("x;y\n1,125;12,5\n2,250;22,1\n")]
    assert encoded(parts, "y")["x"] == [1.125, 3.375, 1.125, 2.25]


def test_parts_in_two_orders_of_dates_are_refused(column):
    days = pd.date_range("2023-01-13", periods=9)
    parts = [column(list(days.strftime(f"%{a}/%{b}/%Y")), f"{a}.csv") for a, b in ("dm", "md")]
    with pytest.raises(DataError, match=r"'%d/%m/%Y' in .*d.csv but '%m/%d/%Y' in .*m.csv"):
        learned(parts, "y")


@pytest.mark.parametrize("times", [1, 4])
def test_dates_that_may_be_versions_are_asked_about(times, column):
    cells = ["1.1.70", "10.1.70", "19.1.70", "6.2.70"] * times
    path = column(cells)
    with pytest.raises(DataError, match=r"--date-format '%d\.%m\.%y'"):
        learned(path, "y")
    assert encoded(path, "y", date_format="%d.%m.%y")["x"] == [0, 9, 18, 36] * times
    assert {*learned(path, formula="y ~ C(x)").schema.by_name["x"].levels} == {*cells}


@pytest.mark.parametrize("frequency", ["Q", "M", "W"])
def test_a_period_is_its_first_day(frequency, rng):
    periods = pd.period_range("2020-01-01", periods=30, freq=frequency)
    got = encoded(pd.DataFrame({"x": periods, "y": rng.normal(size=30)}), "y")["x"]
    assert got == (periods.start_time - pd.Timestamp(0)).days.tolist()


@pytest.mark.parametrize("levels", [["US", "NA", "DE"], ["N/A", "?", "no"], ["2020Q1", "2020Q2"]])
def test_a_declared_level_is_a_level(levels, rng, tmp_path):
    cells = pd.Categorical([*levels * 9, None], levels)
    frame = pd.DataFrame({"x": cells, "y": [None, *rng.normal(size=len(cells) - 1)]})
    frame.to_parquet(tmp_path / "table.parquet")
    model = lineal.fit(tmp_path / "table.parquet", "y")
    assert model.schema.by_name["x"].levels == tuple(levels)
    assert model.predict(frame)["prediction"].isna().sum() == 1


@pytest.mark.parametrize(
    "cells", [["1 kg", "-999 kg", "4 kg"], ["1", "−999", "4"], ["1 kg", "−999", "4 kg"]]
)
def test_a_missing_code_matches_by_its_value(cells, column):
    path = column(cells)
    assert encoded(path, "y", features=["x"], na=["-999"])["x"] == [1, 4]
    assert "--na" not in said(learned(path, "y", features=["x"], na=["-999"]))


@pytest.mark.parametrize("text", ["1970-01-11", "1970-01-11 06:00", "1969-12-31T23:59:59Z"])
def test_one_iso_date_reads_as_it_does_among_others(text):
    model = lineal.fit({"x": ["1970-01-02", "1970-01-05", "1970-01-09"], "y": [1, 4, 8]}, "y")
    days = (pd.Timestamp(text.removesuffix("Z")) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    for records in ({"x": text}, [{"x": text}] * 2):
        assert model.predict(records)["prediction"][0] == pytest.approx(days)


def test_one_iso_date_is_named_as_written_in_an_error():
    with pytest.raises(DataError, match="'2024-01-31' is not a number"):
        lineal.fit({"x": [1, 2, 4], "y": [1, 4, 8]}, "y").predict({"x": "2024-01-31"})


def test_a_mistyped_missing_code_is_a_finding(column):
    path = column(["a", "Unknown", None, "b"] * 5)
    assert "is not the level 'Unknown'" in said(learned(path, "y", na=["unkown"]))
    assert "--na" not in said(learned(path, "y", na=["Unknown"]))


@pytest.mark.parametrize("times", [1, 3])
@pytest.mark.parametrize("form", ["%d%b%y", "%m.%d.%Y", "%Y_%m_%d", "%a %b %d %H:%M:%S %Y"])
def test_dates_in_an_unknown_form_name_their_flag(form, times, column):
    days = pd.date_range("1970-01-11", periods=20).repeat(times)
    path = column(list(days.strftime(form)))
    assert "--date-format" in said(learned(path, "y"))
    assert encoded(path, "y", date_format=form)["x"] == (days - pd.Timestamp(0)).days.tolist()


@pytest.mark.parametrize("name", ["treatment_id", "ArmID", "zip"])
def test_a_code_that_repeats_stays_with_a_finding(name, rng):
    arm = np.arange(60) % 3 + 1
    y = 5 * arm + rng.normal(size=60)
    model = lineal.fit({name: arm, "id": [None, *rng.permutation(900)[:59]], "y": y}, "y")
    assert model.fit.coef[:, 0] == pytest.approx(np.polyfit(arm, y, 1)[:1])
    assert f"'{name}' is fitted as a number, but is named as a code" in said(model.summary())


@pytest.mark.parametrize(
    "slots",
    [
        ["06:00", "14:00", "22:00"],
        ["8:00", "9:00"],
        [f"{hour:02}:00" for hour in range(24)],
        ["1:10", "1:20", "1:40", "1:80"],
        ["50:50", "60:40", "70:30"],
    ],
)
def test_a_few_times_or_ratios_that_repeat_are_levels(slots, column):
    assert learned(column(slots * 5), "y").schema.columns[0].levels == tuple(slots)


def test_a_model_of_times_reads_a_few_that_repeat_as_numbers(save):
    hours = np.arange(6, 22)
    model = lineal.fit(
        {"at": [f"{hour:02}:00" for hour in hours], "y": 2.0 * hours}, formula="y ~ at"
    )
    got = model.predict(save("at\n" + "07:30\n18:00\n" * 4))["prediction"]
    assert got.to_list() == pytest.approx([15, 36] * 4)


def test_a_treatment_keeps_its_effect_beside_numbered_patients(rng):
    patient = np.arange(120) // 4 + 101
    treated = patient > 115
    y = rng.normal(size=120) - 10 * treated
    model = lineal.fit({"patient_id": patient, "treated": treated, "y": y}, "y")
    assert model.fit.coef[:, 0] == pytest.approx([y[treated].mean() - y[~treated].mean()])


@pytest.mark.parametrize("codes", [[1, 2, 3, 4], ["T1", "T2", "T3", "T4"]])
def test_a_few_coded_treatments_stay_beside_their_kind(codes, rng):
    data = {"treatment_id": codes * 9, "oral": [True, True, False, False] * 9}
    result = learned(data | {"y": rng.normal(size=36)}, "y")
    assert [column.name for column in result.schema.columns] == [*data]


def test_case_tells_the_symbols_of_genes_apart(column):
    result = learned(column(["Sox2"] * 30 + ["SOX2"] * 3), "y")
    assert result.schema.by_name["x"].levels == ("SOX2", "Sox2")


@pytest.mark.parametrize(
    ("form", "remedy"),
    [
        ("{}.{:02}", "write it as 1995-01"),
        ("{}{:02}", "--date-format %Y%m."),
        ("{1:02}.{0}", "--date-format %m.%Y"),
    ],
)
def test_digits_that_may_be_months_stay_numbers_with_a_finding(form, remedy, column):
    months = [form.format(year, month) for year in (1995, 1996) for month in range(1, 11)]
    assert encoded(column(months), "y")["x"] == [*map(float, months)]
    assert remedy in said(learned(column(months), "y"))
    assert remedy not in said(learned(column([*months, form.format(1996, 13)]), "y"))


def test_terms_are_not_taken_for_months(column):
    terms = ["1970-1", "1970-2", "1971-1", "1971-2"]
    with pytest.raises(DataError, match=r"--date-format '%Y-%m'.* C\(x\)"):
        learned(column(terms), "y")
    assert encoded(column(terms), "y", date_format="%Y-%m")["x"] == [0, 31, 365, 396]
    assert encoded(column(terms), formula="y ~ C(x)")["x[1971-1]"] == [0, 0, 1, 0]
    assert encoded(column([*terms, "1970-5"]), "y")["x"] == [0, 31, 365, 396, 120]


def test_days_with_no_year_may_be_a_category(column):
    assert encoded(column(["Jan-20", "Jan-21"] * 2), formula="y ~ C(x)")["x[Jan-21]"] == [0, 1] * 2


@pytest.mark.parametrize("last", ["7.2-8", "8+"])
def test_a_range_among_decimals_does_not_make_bands(last, column):
    with pytest.raises(DataError, match="is not a number"):
        learned(column(["4.8", "5.1", "5.7", "6.2", "6.8", last] * 3), "y")


def priced(cells, y, separator=","):
    return pl.DataFrame({"x": cells, "y": y}).write_csv(separator=separator)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("y", [[1, 5, 2], [1.5, 5.25, 2.0]])
@pytest.mark.parametrize(
    "form", ["{}", "R$ {}", "{} kr", "Rp{}", "{} zł", "CHF {}", "${}", "{} km", "{} Stück"]
)
def test_a_point_beside_whole_numbers_may_be_for_thousands(form, y, separator, save):
    path = save(priced([*map(form.format, ["1.234", "950", "2.500"])], y, separator))
    with pytest.raises(DataError, match=r"1\.234.*--decimal"):
        learned(path, "y")
    assert encoded(path, "y", decimal=",")["x"] == [1234, 950, 2500]


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1.234", "95"], ",", [1234, 95]),
        (["EUR 1.234", "EUR 2.345"], ",", [1234, 2345]),
        (["1.234 kr", "2.345 kr"], "\t", [1234, 2345]),
        (["$1.234", "$2.345"], ";", [1234, 2345]),
        ([f"{at}.500 km" for at in range(10, 20)], ",", [*range(10500, 20000, 1000)]),
        (["1,250", "0", "3,125"], "\t", [1.25, 0, 3.125]),
        (["1,250", "2", "3,125"], "\t", [1.25, 2, 3.125]),
    ],
)
def test_a_mark_that_no_cell_settles_is_asked_about(cells, separator, values, save):
    path = save(priced(cells, range(len(cells)), separator))
    with pytest.raises(DataError, match="--decimal"):
        learned(path, "y")
    assert encoded(path, "y", decimal=",")["x"] == values


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("values", [range(100, 2000), range(900, 999_999, 307)], ids=str)
def test_thousands_are_doubted_in_a_sorted_file_too(values, step, save):
    values = [*values][::step]
    path = save(priced([f"{value:,}".replace(",", ".") for value in values], range(len(values))))
    with pytest.raises(DataError, match="--decimal"):
        learned(path, "y")
    assert encoded(path, "y", decimal=",")["x"] == values


def test_a_column_with_a_currency_shows_the_files_mark(save):
    path = save(priced(["1.234", "2.345"], ["R$ 12,50", "R$ 7,25"], "\t"))
    assert encoded(path, "y") == {"x": [1234, 2345], "y": [12.5, 7.25]}


def test_points_between_thousands_do_not_make_thousands_of_commas(save):
    path = save("n\tx\ty\n1.200\t1,250\t1\n950\t2,125\t5\n")
    with pytest.raises(DataError, match="--decimal"):
        learned(path, formula="y ~ x")


@pytest.mark.parametrize("absent", [1, 9])
def test_pairs_stay_paired_when_some_have_lost_a_row(absent, rng):
    pair = np.arange(40) // 2
    y = 10 * rng.normal(size=20)[pair] + rng.normal(size=40)
    data = pd.DataFrame({"pair": [f"P{at}" for at in pair], "arm": [*"ab"] * 20, "y": y})
    model = lineal.fit(data.drop(range(0, 2 * absent, 2)), "y")
    assert model.fit.coef[-1, 0] == pytest.approx(np.diff(y)[2 * absent :: 2].mean())


def test_numbered_pairs_are_no_identifier_in_any_order(rng):
    data = {"pair_id": rng.permutation(999) // 2, "z": rng.normal(size=999)}
    assert "'pair_id' is fitted as a number" in said(learned(data | {"y": range(999)}, "y"))


def test_remarks_are_free_text_though_one_is_common(rng):
    data = {"remark": ["ok"] * 18 + [f"note {at}" for at in range(22)], "z": rng.normal(size=40)}
    assert learned(data | {"y": rng.normal(size=40)}, "y").schema.term_names == ("z",)


def test_a_patient_who_missed_a_visit_does_not_hide_the_treatment(rng):
    patient = np.arange(1, 40) // 2
    data = {"patient": [f"P{at}" for at in patient], "arm": patient % 2, "y": rng.normal(size=39)}
    assert learned(data, "y").schema.term_names == ("arm",)


@pytest.mark.parametrize("zeros", [1, 60])
@pytest.mark.parametrize("form", [" {:.2f} ", " {:,.2f} "])
@pytest.mark.parametrize("dash", [" -   ", " - "])
def test_the_dashes_of_accounts_are_not_taken_for_gaps(dash, form, zeros, column, small_pieces):
    amounts = [*range(500, 20_500, 500)]
    cells = [*map(form.format, amounts), *[dash] * zeros]
    for data in (column(cells), pl.read_csv(column(cells))):
        with pytest.raises(DataError, match="Write them as 0, or give --na=-"):
            learned(data, "y")
    assert encoded(column(cells), formula="y ~ x", na="-")["x"] == amounts
    assert encoded(column(["0", *cells]), formula="y ~ x")["x"] == [0, *amounts]


def test_a_new_rows_dash_is_a_gap_whatever_the_other_rows_are(column):
    model = lineal.fit(column([*map(str, range(9))]), formula="y ~ x")
    for other in ("0", "5"):
        new = column([" - ", other], "new.csv")
        assert model.predict(new)["prediction"].is_null().to_list() == [True, False]


def test_a_dash_between_pipes_is_missing(save):
    assert encoded(save("y | x | z\n1 | 4 | 1\n2 | - | 3\n3 | 5 | 2\n"), formula="y ~ x")["x"] == [
        4,
        5,
    ]


@pytest.mark.parametrize("form", ["{} {}M", "{}{}m", "{} {}.m.", "{}.00 {}m"])
def test_hours_of_a_twelve_hour_clock_are_times(form, column):
    cells = [form.format((hour - 1) % 12 + 1, "AP"[hour // 12]) for hour in range(24)]
    for first in (0, 12):
        got = encoded(column(cells[first:]), formula="y ~ x")["x"]
        assert got == pytest.approx(np.arange(first, 24) / 24)
    assert {*learned(column(cells[12:] * 3), "y").schema.by_name["x"].levels} == {*cells[12:]}


def test_picometres_are_no_times(column):
    assert encoded(column(["154 pm", "120 pm", "96 pm"]), "y")["x"] == [154, 120, 96]


def test_picomolar_doses_are_no_times(column):
    doses = [1, 2, 5, 10, 12, 0.25] * 3
    assert encoded(column([f"{dose} pM" for dose in doses]), "y")["x"] == doses


def test_a_format_may_end_in_a_whole_year(column):
    cells = ["Tue Jan 01 00:00:00 2030", "Wed Jan 02 12:00:00 2030", "Thu Jan 03 00:00:00 2030"]
    got = encoded(column(cells), formula="y ~ x", date_format="%a %b %d %H:%M:%S %Y")["x"]
    assert got == [21_915, 21_916.5, 21_917]


@pytest.mark.parametrize("form", ["1:{}", "{}:10", "1:{}.5"])
def test_many_ratios_are_not_taken_for_times(form, column):
    path = column([*map(form.format, range(10, 45))] * 3)
    with pytest.raises(DataError, match=r"ratios or times.*C\(x\)"):
        learned(path, "y")
    assert len(learned(path, formula="y ~ C(x)").schema.by_name["x"].levels) == 35
