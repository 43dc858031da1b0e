"""How cells, columns and rows become a model's data."""

import numpy as np
import polars as pl
import pytest
from support import shared
from table_support import encoded, learned, said

import lineal
from lineal.errors import DataError, LinealError


@pytest.fixture
def read(save):
    """The values of a column with these cells."""

    def read(cells, separator=",", **options):
        frame = pl.DataFrame({"x": cells, "y": range(5, 5 + len(cells))})
        return encoded(save(frame.write_csv(separator=separator)), "y", features=["x"], **options)

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "12,5"], [1.234, 12.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "869"], [1234, 869]),
        (["$1,234", "$2,000"], [1234, 2000]),
        ([f"{at},500" for at in range(10, 30)], list(range(10500, 30000, 1000))),
        (["$5.00", " $-   ", "$(2.00)"], [5, 0, -2]),
        (["5 beds", "1 bed", "0"], [5, 1, 0]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1.234", "2.500.000"], [1234, 2.5e6]),
        (["12,34,567", "1'000", "1 000.5"], [1234567, 1000, 1000.5]),
        (["-.5", "5.", "1E3", "１２", "3.5-", "-$4", "$-4"], [-0.5, 5, 1000, 12, -3.5, -4, -4]),
        (["1", "NA", "n/a", "#DIV/0!", "None", "-", "?", "***", "NaN", " ", "2"], [1, 2]),
        (["31/12/68", "13/01/70"], [-366, 12]),
        (["1970-01-02 06:00", "1970-01-01T23:00:00-01:00", "Feb 1970"], [1.25, 1, 31]),
    ],
)
def test_cells(cells, values, read):
    assert read(cells)["x"] == values


@pytest.mark.parametrize(
    ("cells", "separator", "flag", "value", "first"),
    [
        (["1,234", "5,678"], ",", "decimal", ",", 1.234),
        (["1,234", "5,678"], ";", "decimal", ".", 1234),
        (["1.234", "5.678"], ";", "decimal", ".", 1.234),
        ([f"{at}.500" for at in range(10, 30)], "\t", "decimal", ",", 10500),
        (["1.234", "567"], ";", "decimal", ",", 1234),
        (["1.200", "950", "2.351"], "\t", "decimal", ",", 1200),
        (["€1.275", "€3.951"], ",", "decimal", ",", 1275),
        (["24.01.15", "24.02.03", "24.02.27"], ",", "date_format", "%y.%m.%d", 19737),
        (["01/02/1970", "03/04/1970"], ",", "date_format", "%d/%m/%Y", 31),
        (["01/02/70", "03/04/70"], ",", "date_format", "%m/%d/%Y", 1),
    ],
)
def test_ambiguity_names_the_flag_that_settles_it(cells, separator, flag, value, first, read):
    with pytest.raises(DataError, match=f"{cells[0]}.*--{flag.replace('_', '-')}"):
        read(cells, separator)
    assert read(cells, separator, **{flag: value})["x"][0] == first


def test_a_date_format_makes_dates_of_digits(read):
    assert read(["19700102", "19700201"], date_format="%Y%m%d")["x"] == [1, 31]


@pytest.mark.parametrize(
    "cells",
    [
        ["1.5", "2.25", "3,5"],
        ["$1", "€2"],
        ["5%", "0.1"],
        ["1", "2", "3²"],
        ["1", "2", "3 kg"],
        ["1.5", "2,5"],
        [*map(str, range(40)), *["low"] * 99],
        ["1", "2", "1,2,3"],
    ],
)
def test_mixed_spellings_are_refused(cells, read):
    with pytest.raises(DataError, match="'x'"):
        read(cells)


def test_levels(read):
    assert list(read(["None", "b", " b ", "NA", "B", "é", "e\u0301"])) == [
        "x[None]",
        "x[b]",
        "x[é]",
        "y",
    ]
    assert list(read(["2WD", "4WD", "2WD"])) == ["x[4WD]", "y"]
    assert "x[9b]" in read([f"{floor}{door}" for floor in range(10) for door in "ab"] * 3)
    assert read(["EU", "NA", "APAC"])["x[NA]"] == [0, 1, 0]
    assert read(["YES", "NA", "NO"])["x[YES]"] == [1, 0]
    assert read(["K", "Na", "na"])["x[Na]"] == [0, 1]
    assert read(["AA"] * 9 + ["Aa"])["x[Aa]"] == [0] * 9 + [1]


def test_names():
    frame = pl.DataFrame({"Größe": [1, 3, 2], "ab": [1, 2, 4], "AB": [2, 1, 1], "Y": [1, 2, 5]})
    assert list(encoded(frame, " y", features=["gro\u0308ße", "AB"])) == ["Größe", "AB", "Y"]
    with pytest.raises(DataError, match="more than one column named 'Ab'"):
        learned(frame, "Ab")
    with pytest.raises(DataError, match=r"no column 'Grosse'. Did you mean 'Größe'\?"):
        learned(frame, "Grosse")


def test_a_repeated_name_is_never_guessed(save):
    with pytest.raises(DataError, match="more than one column named 'x'"):
        learned(save("x,x,y\n1,2,3\n2,5,4\n"), "y", features=["x"])


@pytest.mark.parametrize("pieces", [False, True])
def test_unusable_columns_are_left_out_with_reasons(pieces, shop, save, request):
    if pieces:
        request.getfixturevalue("small_pieces")
    rng, sales = np.random.default_rng(1), shop["sales"].to_numpy()
    useless = {
        "No": (rng.permutation(60) + 1, "is a row number"),
        "shop_id": (rng.permutation(900)[:60], "is an identifier"),
        "remark": ([f"note {at}" for at in range(60)], "is an identifier or free text"),
        "year": ([2024] * 60, "is constant"),
        "land": (["DE"] * 60, "is constant"),
        "rent": ([None] * 21 + [*rng.random(39)], "is missing in 35% of the rows"),
        "thousands": (sales / 1000, "only restates the target"),
        "town": (shop["city"].str.slice(0, 2), "only repeats 'city'"),
        "Unnamed: 0.1": (rng.permutation(99)[:60], "is a row number or an index"),
        "logged": (np.log(sales), "only restates the target"),
    }
    frame = shop.with_columns(pl.Series(name, cells) for name, (cells, _) in useless.items())
    result = learned(save(frame.write_csv()), "sales")
    assert [column.name for column in result.schema.columns] == shop.columns[:-1]
    for name, (_, reason) in useless.items():
        assert f"Left out '{name}', which {reason}" in said(result)
    assert learned(frame, "sales", features=["No", "thousands"]).schema.p == 2


@pytest.mark.parametrize("pieces", [False, True])
def test_a_recoded_class_is_left_out_but_a_close_one_stays(pieces, save, request):
    if pieces:
        request.getfixturevalue("small_pieces")
    y = np.arange(600) // 200
    frame = pl.DataFrame({"code": 5 - y**2, "close": y, "y": np.array([*"abc"])[y]})
    frame[-2, "close"] = 0
    assert learned(save(frame.write_csv()), "y").schema.term_names == ("close",)


def test_quantities_that_resemble_identifiers_stay():
    rng = np.random.default_rng(0)
    data = {"month": range(1, 13), "has_id": [0, 1] * 6, "rowing_km": rng.permutation(99)[:12]}
    data["estimate"] = (y := rng.normal(500, 100, 12)).round() + rng.integers(-3, 4, 12)
    assert learned(data | {"y": y}, "y").schema.term_names == tuple(data)


def test_the_treatments_of_a_small_table_are_no_identifiers():
    data = {"drug": [*"abcdabc"], "x": [3, 1, 4, 1, 5, 9, 2], "y": [2, 7, 1, 8, 2, 8, 1]}
    assert learned(data, "y").schema.term_names == ("drug[b]", "drug[c]", "drug[d]", "x")


def test_a_column_with_few_cells_stays_where_cells_are_filled():
    data = {"x": [1, None, None, 4, None, None], "flag": ["Y", None, "Y", None, None, None]}
    data |= {"void": [None] * 6, "z": [3, 1, 4, 1, 5, 9], "y": [2, 7, 1, 8, 2, 8]}
    for missing, kept in (("fill", ["x", "flag", "z"]), ("drop", ["z"])):
        columns = learned(data, "y", missing=missing).schema.columns
        assert [column.name for column in columns] == kept


def test_a_constant_stays_where_there_is_no_intercept():
    data = {"one": [1, 1, 1], "x": [1, 5, 2], "y": [2, 3, 5]}
    assert learned(data, "y", intercept=False).schema.term_names == ("one", "x")


def test_a_lone_feature_stays_even_if_it_counts_rows():
    assert learned({"x": range(1, 21), "y": range(2, 42, 2)}, "y").schema.term_names == ("x",)


@pytest.mark.parametrize(
    ("file", "target", "n", "out"),
    [
        (
            "ames",
            "price",
            2218,
            {
                "rownames",
                "Alley",
                "Fireplace.Qu",
                "Pool.QC",
                "Fence",
                "Misc.Feature",
            },
        ),
        ("titanic", "survived", 712, {"deck", "alive", "embark_town"}),
        ("auto_mpg", "mpg", 392, {"name"}),
        ("bike_day", "cnt", 731, set()),
    ],
)
def test_real_files_need_only_a_target(file, target, n, out):
    result = learned(shared(f"real/{file}.csv"), target)
    left_out = {
        note.message.split("'")[1] for note in result.notes if note.kind == "column-left-out"
    }
    assert (result.train.n, left_out) == (n, out)


@pytest.mark.parametrize(
    ("y", "settings", "labels", "codes"),
    [
        (["no", "yes", "no"], {}, ["no", "yes"], [0, 1, 0]),
        (["no", "yes", "no"], {"positive": "No"}, ["yes", "no"], [1, 0, 1]),
        ([True, False, True], {}, [False, True], [1, 0, 1]),
        ([0, 1.0, 1], {"positive": 0}, [1, 0], [1, 0, 0]),
        ([10, 2, 3], {"family": "logistic"}, [2, 3, 10], [2, 0, 1]),
        ([0, 0.5, 1], {}, [], [0, 0.5, 1]),
        ([0, 1, 1], {"family": "linear"}, [], [0, 1, 1]),
        ([True, False, True], {"family": "linear"}, [], [1, 0, 1]),
    ],
)
def test_the_target_sets_the_family(y, settings, labels, codes):
    result = learned({"x": [1, 5, 2], "y": y}, "y", **settings)
    assert (result.schema.labels, result.train.collect().y[:, 0].tolist()) == (labels, codes)


GAPS = {
    "x": [1, None, 3, 8, 100],
    "g": ["a", "b", "b", None, "c"],
    "w": [1, 1, 3, 1, 0],
    "y": [1, 2, 3, 4, 5],
}


def test_missing_cells_and_zero_weights():
    settings = {"features": ["x", "g"], "weights": "w"}
    dropped = learned(GAPS, "y", **settings)
    assert (dropped.train.n, dropped.dropped, dropped.schema.term_names) == (2, 2, ("x", "g[b]"))
    assert [dropped.row_number(at) for at in (0, 1)] == [1, 3]
    assert "1 has no 'x', 1 has no 'g'" in said(dropped)
    assert encoded(GAPS, "y", missing="mean", **settings)["x"] == [1, 2.5, 3]
    with pytest.raises(DataError, match="row 2, column 'x': the cell is missing"):
        learned(GAPS, "y", missing="error", **settings)


def test_held_out_rows_teach_nothing(save, request):
    x = np.where(np.arange(200) % 9, np.arange(200.0) ** 2, np.nan)
    frame = pl.DataFrame({"x": x, "g": np.arange(200) % 10, "y": np.arange(200.0)})
    settings = {"features": ["x"], "test_size": 0.2, "missing": "mean"}
    result = learned(frame, "y", **settings)
    train, test = (data.collect().y[:, 0].astype(int) for data in (result.train, result.test))
    assert (len(test), sorted([*train, *test])) == (40, list(range(200)))
    assert result.schema.columns[0].fill == pytest.approx(np.nanmean(x[train]))
    assert learned(frame, "y", ordered=True, **settings).test.collect().y.min() == 160
    grouped = learned(frame, "y", groups="g", **settings)
    assert [len(set(data.collect().y[:, 0] % 10)) for data in (grouped.train, grouped.test)] == [
        8,
        2,
    ]
    request.getfixturevalue("small_pieces")
    assert (
        learned(save(frame.write_csv()), "y", **settings).test.collect().y[:, 0].tolist()
        == test.tolist()
    )


def test_clusters_line_up_after_dropped_rows():
    data = GAPS | {"c": [2**60, 1, 2**60 + 1, 2**60, None]}
    clusters = learned(data, "y", features=["x"], cluster="c").train.collect().clusters
    assert clusters[0] == clusters[2] != clusters[1]


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"w": [1, -2, 1, 1, 1]}, {"weights": "w"}, "row 2, column 'w': '-2' is a negative weight"),
        ({"w": [0] * 5}, {"weights": "w"}, "All the weights are zero"),
        ({"x": [1, 2, np.inf, 4, 5]}, {}, "row 3, column 'x': 'inf' is infinite"),
        ({"y": ["a"] * 5}, {}, "one class"),
        ({"y": list("ababa")}, {"positive": "c"}, "'c' is not a class"),
        ({"y": list("ababa")}, {"family": "linear"}, "'a' is not a number"),
        ({"y": [None, 1, None, None, None]}, {}, "No rows are complete"),
        ({"x": [[1]] * 5}, {}, "lists or records"),
        ({"x": [1, 2]}, {}, "Cannot read the data"),
        (dict.fromkeys(GAPS, ()), {}, "no rows"),
        ({}, {"features": ["y"]}, "is the target"),
    ],
)
def test_bad_input(change, settings, message):
    with pytest.raises(LinealError, match=message):
        learned(GAPS | change, "y", **{"features": ["x"]} | settings)


def test_limits():
    n = 30_000
    frame = pl.DataFrame({"a": np.arange(n) % 211, "b": np.arange(n) % 199, "y": np.arange(n) / 2})
    for settings, message in [
        ({"formula": "y ~ C(a):C(b)"}, "41,989 terms"),
        ({"formula": "a ~ C(y)"}, "29,999 terms, and the limit is 15,000"),
        ({"target": "y", "family": "logistic"}, "over 100 different values"),
    ]:
        with pytest.raises(DataError, match=message):
            learned(frame, **settings)


def test_titanics_findings_agree_on_the_column_to_leave_out():
    path = shared("real/titanic.csv")
    notes = said(lineal.fit(path, "survived").summary())
    assert "'pclass' recodes 'class'" in notes
    assert "leave out 'pclass' and 'adult_male'" in notes
    mended = lineal.fit(path, formula="survived ~ . - pclass - adult_male")
    assert mended.schema.dependence is None
