"""No row of data is skipped on a guess, and no other line is taken for data or for the header."""

import gzip
import tracemalloc

import numpy as np
import pytest
from table_support import encoded, learned, said

import lineal
from lineal.errors import DataError

X = [31, 25, 12, 40, 38, 17, 22, 35, 29, 14, 33, 26]
Y = [280, 160, 77, 265, 345, 120, 201, 310, 233, 98, 290, 188]


def firms(n, *more):
    rows = [f"f{at},{x},{y}" for at, (x, y) in enumerate(zip(X[:n], Y[:n], strict=True))]
    return "\n".join(["firm,x,y", *rows, *more]) + "\n"


def total(n, label):
    return f"{label},{sum(X[:n])},{sum(Y[:n])}"


def targets(path, **options):
    return encoded(path, "y", features=["x"], **options)["y"]


@pytest.mark.parametrize(("n", "label"), [(3, "Total"), (3, "All"), (12, ""), (12, "Yhteensä")])
def test_a_certain_total_is_skipped_unless_it_is_kept(n, label, save):
    path = save(firms(n, total(n, label)))
    assert targets(path) == Y[:n]
    assert "holding a total" in said(learned(path, "y"))
    assert targets(path, totals="keep") == [*Y[:n], sum(Y[:n])]


@pytest.mark.parametrize(
    "row", [total(5, "f5"), "Total,22,200", "Total,900,9000", "Mean,29.2,225.4"]
)
def test_a_doubtful_total_is_asked_about(row, save):
    path = save(firms(5, row))
    with pytest.raises(DataError, match=r"line 7 .* --totals skip, or --totals keep"):
        learned(path, "y")
    assert targets(path, totals="skip") == Y[:5]
    assert len(targets(path, totals="keep")) == 6


def test_a_mean_goes_with_the_total_above_it(save):
    assert targets(save(firms(5, total(5, "Total"), "Mean,29.2,225.4"))) == Y[:5]
    with pytest.raises(DataError, match=r"line 7 .* --totals"):
        learned(save(firms(5, "Total,900,9000", "Mean,29.2,225.4")), "y")


def test_a_firm_called_total_is_kept_beside_the_real_one(save):
    path = save(firms(6, total(6, "Sum")).replace("f2", "Total"))
    assert targets(path) == Y[:6]
    assert "Kept 'Total 12 77' as data" in said(learned(path, "y"))


@pytest.mark.parametrize("row", ["Average,38,300", "Max,20,150", "f12,26.83,213.9", "f12,322,100"])
def test_a_row_without_both_label_and_arithmetic_is_data(row, save):
    assert len(targets(save(firms(12, row)))) == 13


def test_max_is_a_name_among_other_rows(save):
    assert len(targets(save(firms(12, "Max,40,345", "Ida,20,150")))) == 14


def test_standards_that_add_up_by_chance_are_data_when_more_follow(save):
    standards = [1, 2, 3, 4, 10, 20, 50]
    assert targets(save("x,y\n" + "".join(f"{x},{x}\n" for x in standards))) == standards


def test_a_level_that_adds_up_the_others_is_skipped(save):
    rows = [
        f"{year},a,{X[at]},{Y[at]}\n{year},b,{X[at + 1]},{Y[at + 1]}\n"
        f"{year},Total,{sum(X[at : at + 2])},{sum(Y[at : at + 2])}\n"
        for year, at in enumerate(range(0, 12, 2), 2000)
    ]
    assert targets(save("year,g,x,y\n" + "".join(rows))) == Y


def test_an_unlabelled_total_of_many_pieces_is_asked_about(shop, save, small_pieces):
    sums = f",,{shop['size'].sum()},{shop['visits'].sum()},,{shop['sales'].sum()}"
    path = save(shop.write_csv() + sums)
    with pytest.raises(DataError, match=r"line 62 .* --totals"):
        learned(path, "sales")
    assert encoded(path, "sales", totals="skip") == encoded(shop, "sales")


def test_missing_codes_are_neither_words_nor_part_of_a_sum(save):
    path = save("x,y\n:,:\n1,:\n" + "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True)))
    result = learned(path, "y", na=[":"])
    assert (result.train.n, result.dropped) == (12, 2)
    assert "holding a total" in said(
        learned(save(firms(4, "f,-9,-9", total(4, "Sum"))), "y", na=-9)
    )


@pytest.mark.parametrize(
    "text",
    [
        "id,x,a,b\nA,1,TBD,TBD\nB,2,3,9\nC,3,2,8\nD,4,6,7\n",
        "id,work,x\nA,None,10\nB,Partial,12\nC,Total,9\n",
        "id,work,x,beds\nA,None,10,1\nB,Partial,12,1\nC,Total,9,2\n",
        "id,state,x\nA,Poor,2\nB,Good,4\nC,Average,3\n",
        "id,x\nA,1\nB,2\nC,3\nD,4\nE,10\n",
        "id,x\nA,1\nB,2\nThe old mill house,\n",
        "id,x,age\nA,1,1\n#b-2,,\nC,9,3\n",
        "id,x\nA,1\nB,2\nEnd terrace,\n",
    ],
)
def test_predict_gives_each_row_a_row(text, save):
    model = lineal.fit({"x": X, "y": Y}, "y")
    ids = [row.split(",")[0] for row in text.splitlines()[1:]]
    assert model.predict(save(text), keep="id")["id"].to_list() == ids


@pytest.mark.parametrize(
    "between", ["\n", ",,\n", "Annual\n", "Annual,,\n", "# annual\n", "By,the,year\n"]
)
def test_a_second_table_is_not_pooled(between, save):
    path, line = save(firms(4) + between + firms(6)), 7
    with pytest.raises(DataError, match=f"line {line} starts a second table"):
        learned(path, "y")
    assert targets(path, skip_rows=line - 1) == Y[:6]


SPACED = firms(12).replace(",", " ")


def test_a_title_as_wide_as_the_header_is_asked_about(save):
    path = save("Yearly y values\n" + SPACED)
    with pytest.raises(DataError, match="--skip-rows 0 or --skip-rows 1"):
        learned(path, "y")
    assert targets(path, skip_rows=1) == Y


@pytest.mark.parametrize(
    "above", ["y values", "# y by firm", "# about y", "% about y", "All the y values now"]
)
def test_a_title_or_comment_that_names_the_target_is_no_header(above, save):
    assert targets(save(f"{above}\n{SPACED}")) == Y


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("gain,,\n" + firms(5), "gain"),
        ("# a b gain\n" + SPACED, "gain"),
        (firms(9), "f3"),
        (firms(9), "77"),
    ],
)
def test_a_name_outside_the_header_is_no_column(text, target, save):
    with pytest.raises(DataError, match=f"no column '{target}'. (Its columns are 'firm'|Did you)"):
        learned(save(text), target)


@pytest.mark.parametrize("first", ["0,2.5,7", "3,0,1"])
def test_a_row_of_data_is_no_header(first, save):
    path = save(f"{first}\n1,3.5,9\n2,1.5,4\n3,2.5,8\n")
    with pytest.raises(DataError, match=r"has no header.*--skip-rows 0"):
        learned(path, "0")
    assert learned(path, formula="`0` ~ 1", skip_rows=0).train.n == 3


@pytest.mark.parametrize("names", ["0,1,2", "2010,2015,2019"])
def test_numbers_may_be_names(names, save):
    target = names.split(",")[-1]
    assert encoded(save(f"{names}\n5,3.5,9\n2,1.5,4\n3,2.5,1\n"), target)[target] == [9, 4, 1]


def test_a_mistyped_name_still_finds_the_header_of_row_names(save):
    with pytest.raises(DataError, match="Its columns are 'Unnamed: 0', 'x', 'y'"):
        learned(save(SPACED.removeprefix("firm ")), "gain")


def test_a_repeated_name_is_asked_for_by_its_number(save):
    path = save("Saved today\n,North,South\n" + firms(5).replace("x,y", "y,y\n,mm,cm"))
    assert encoded(path, "y #2", features=["y #1"]) == {"y #1": X[:5], "y #2": Y[:5]}


def test_a_remark_beside_the_last_rows_is_named(save):
    with pytest.raises(DataError, match=r"line 13 .* ends with 'Provisional'"):
        learned(save(SPACED.replace(" ", "  ").rstrip() + "  Provisional\n"), "y")


def test_blank_lines_take_little_memory_and_are_counted(save):
    wide, blank = ",".join(["y", *(f"x{at}" for at in range(40))]), "\n" * 1_000_000
    rows = [",".join(map(str, row)) for row in np.arange(246).reshape(6, 41)]
    text = "\n".join([wide, *rows[:5], blank + rows[5]])
    path = save(gzip.compress(text.encode()))
    learned(save(firms(5), "warm.csv"), "y")
    tracemalloc.start()
    try:
        assert encoded(path, formula="y ~ 1")["y"] == list(range(0, 246, 41))
        assert tracemalloc.get_traced_memory()[1] < 60e6
    finally:
        tracemalloc.stop()
    with pytest.raises(DataError, match="line 1000008 has 2 cells"):
        learned(save(text + "\n1,2\n" + rows[0]), "y")
