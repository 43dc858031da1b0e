"""No row of data is skipped on a guess, and no other line is taken for data or for the header."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from table_support import encoded, learned, said

import lineal
from lineal.errors import DataError
from lineal.reading import files, text_blocks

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
    "row", ["Total,22,200", "Total,900,9000", "Total Wine,146,9", "Mean,29.2,225.4", total(5, "")]
)
def test_a_doubtful_total_is_asked_about(row, save):
    path = save(firms(5, row))
    with pytest.raises(DataError, match=r"line 7.* --totals skip, or --totals keep"):
        learned(path, "y")
    assert targets(path, totals="skip") == Y[:5]
    assert len(targets(path, totals="keep")) == 6


@pytest.mark.parametrize("row", ["All,13,300", "Total Wine,39,90"])
def test_a_row_that_cannot_sum_up_the_others_stays_whatever_its_label(row, save):
    result = learned(save(firms(12, row)), "y")
    assert result.train.n == 13
    assert "If it is not, give --totals skip" in said(result)


def test_a_sum_in_only_some_columns_is_asked_about(save):
    path = save(firms(12, "National,322,213.9"))
    with pytest.raises(DataError, match="--totals skip, or --totals keep"):
        learned(path, "y")
    assert targets(path, totals="skip") == Y


def test_a_mean_goes_with_the_total_above_it(save):
    assert targets(save(firms(5, total(5, "Total"), "Mean,29.2,225.4"))) == Y[:5]
    with pytest.raises(DataError, match=r"line 7.* --totals"):
        learned(save(firms(5, "Total,900,9000", "Mean,29.2,225.4")), "y")


@pytest.mark.parametrize("below", [[], [",9.2,87.5"]])
def test_a_mean_with_no_known_label_is_kept_with_a_note(below, save):
    path = save(firms(12, "Ortalama,26.83,213.9", *below))
    assert targets(path)[:13] == [*Y, 213.9]
    assert "Kept 'Ortalama" in said(learned(path, "y"))
    assert targets(path, totals="skip") == Y


def test_a_last_row_at_the_mean_of_one_column_is_plain_data(save):
    rows = "".join(f"{'ab'[at % 2]},{y}\n" for at, y in enumerate([*Y, 214]))
    assert "total" not in said(learned(save("g,y\n" + rows), "y"))


def test_a_firm_called_total_is_kept_beside_the_real_one(save):
    path = save(firms(6, total(6, "Sum")).replace("f2", "Total"))
    assert targets(path) == Y[:6]
    assert "Kept 'Total 12 77' as data" in said(learned(path, "y"))


@pytest.mark.parametrize("row", ["Average,38,300", "Max,20,150", "f12,26.83,213.9"])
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


@pytest.mark.parametrize("label", ["", "Total", "World"])
@pytest.mark.parametrize("at", [0, 23, 60])
def test_a_grand_total_is_skipped_in_a_file_of_many_pieces(at, label, shop, save, small_pieces):
    lines = shop.write_csv().splitlines()
    sums = shop["size"].sum(), shop["visits"].sum(), shop["sales"].sum()
    lines.insert(1 + at, "{},1970-01-01,{},{},true,{}".format(label or '""', *sums))
    assert encoded(save("\n".join(lines)), "sales") == encoded(shop, "sales")


def test_each_file_has_its_own_total(save, small_pieces):
    parts = [save(firms(n, total(n, "Sum")), f"{n}.csv") for n in (12, 7)]
    assert targets(parts) == Y + Y[:7]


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
        "id,x\nA,1\nB,2\nEnd,\n",
        "id,x\nA,1\n___,\nB,2\n",
        "id,x\nA,1\n---,---\nB,2\n---,---\n",
        "id,x,z\n---,---,---\nA,1,1\nB,2,2\n",
        "id,x\n1001A,\n1002,10\n1003,20\n1004,30\n",
        "id,x,y\nA7,,pending\nA8,10,5\nA9,20,6\nA10,30,7\n",
        "id,x\nchr1:100,1\nchr2:200,2\nchrX:300,\n",
        "id,x\nGO:001,1\nGO:002,2\nGO:003,\n",
        "id,x\nhttp://a.org,1\nhttp://b.org,\nhttp://c.org,\n",
        "id,x\nAlien,1\nUp,2\nRocky: The Return,\n*batteries,\n",
        "id,x\n1,1\n2,2\n3,3\n4,4\n#B-2,\n5 or 6,\n",
        "id,x\nBP,10\nShell,20\nTotal,30\nEni,5\n",
        "id,x\nBP,10\nShell,20\nTotal,30\n",
        "id,x\nTotal,30\nBP,10\nShell,20\n",
        "id,x\nBP,10\nShell,20\nEni,5\nTotal Wine,35\n",
        "id,x\nA,10\nB,20\nAll,30\n",
        "id,x,z\nBP,10,1\nShell,20,2\nTotal,30,3\n",
        "id,x,z\nA,1,1\n# B Mill Road,,\nC,9,3\n",
        "id,x,town\nA,1,Ely\n# B,,Ely\n// C,,\nD,9,Ely\n",
        firms(12, total(12, "Total")).replace("firm", "id"),
    ],
)
def test_predict_gives_each_row_a_row(text, save):
    model = lineal.fit({"x": X, "y": Y}, "y")
    ids = [row.split(",")[0] for row in text.splitlines()[1:]]
    assert model.predict(save(text), keep="id")["id"].to_list() == ids


@pytest.mark.parametrize("text", [",m2\nA,1\nB,2\n", "Unit,[m]\nA,1\nB,2\n\n* rounded,\n"])
def test_predict_skips_what_cannot_be_data(text, save):
    model = lineal.fit({"x": X, "y": Y}, "y")
    assert model.predict(save("id,x\n" + text), keep="id")["id"].to_list() == ["A", "B"]


@pytest.mark.parametrize(
    "headings",
    [
        "Response ID,How old are you?,Your rating",
        "ResponseId,Age in years,Your rating",
        'Response ID,Age,Rating\n"{""ImportId"":""_id""}","{""ImportId"":""QID1""}",',
    ],
)
def test_a_surveys_further_headers_are_skipped(headings, save):
    path = save(firms(12).replace("firm,x,y", f"ResponseId,x,y\n{headings}"))
    assert targets(path) == Y
    got = lineal.fit(path, "y").predict(path, keep="ResponseId")
    assert got["ResponseId"].to_list() == [f"f{at}" for at in range(12)]


def test_a_first_row_of_bounds_is_no_row_of_units(save):
    with pytest.raises(DataError, match=r"row 1 .* '<0\.1' is not a number"):
        learned(save(firms(12).replace("x,y", "x,y\nblank,<0.5,<0.1")), "y")


def test_predict_skips_a_unit_of_a_column_that_it_does_not_read(save):
    path = save(firms(12).replace("x,y", "x,y\n,-,$"))
    assert len(lineal.fit(path, "y").predict(path)) == 12


def test_predict_skips_a_total_only_if_told_to_or_it_cannot_be_scored(save):
    model, path = lineal.fit({"x": X, "y": Y}, "y"), save(firms(12, total(12, "Total")))
    alone = model.predict({"x": sum(X)})["prediction"][0]
    assert model.predict(path)["prediction"][12] == pytest.approx(alone)
    assert len(model.predict(path, totals="skip")) == 12
    rows = [f"{x},{y}" for x, y in zip(X, Y, strict=True)]
    assert len(model.predict(save("\n".join(["x,y", *rows, f"Total,{sum(Y)}"])))) == 12


@pytest.mark.parametrize(
    "text",
    ["id,x,y\nA7,pending,unknown\nA8,1,2\nA9,2,3\nB1,3,4\n", "x,y\npending,TBD\n1,2\n2,3\n3,4\n"],
)
def test_predict_does_not_take_a_row_of_words_for_units(text, save):
    with pytest.raises(DataError, match="'pending' is not a number"):
        lineal.fit({"x": X, "y": Y}, "y").predict(save(text))


def test_predict_skips_a_total_among_dates(save):
    rows = [f"{13 + at}/01/2024,{x},{y}" for at, (x, y) in enumerate(zip(X, Y, strict=True))]
    path = save("\n".join(["day,x,y", *rows, total(12, "Total")]))
    assert len(lineal.fit(path, "y").predict(path)) == 12


def test_the_margins_of_a_pivot_table_are_skipped(save):
    frame = pd.DataFrame({"firm": range(12), "x": X, "y": Y}).astype({"firm": str})
    for how in ("sum", "mean"):
        margins = frame.pivot_table(index="firm", aggfunc=how, margins=True, sort=False)
        assert targets(save(margins.to_csv())) == Y


def test_a_level_may_have_its_columns_name(save):
    text = "married,smoker,y\n" + "married,smoker,yes\nsingle,no,no\nmarried,no,no\n" * 3
    assert encoded(save(text), formula="y ~ married")["married[single]"] == [0, 1, 0] * 3
    model = lineal.fit({"married": ["married", "single"] * 2, "y": [1, 5, 3, 7]}, "y")
    got = model.predict(save("married\nsingle\nmarried\nsingle\n"))["prediction"]
    assert got.to_list() == pytest.approx([6, 2, 6])


def test_a_row_of_levels_is_no_comment(save):
    path = save("g,y\n" + "# two,yes\nplain,no\n# two,no\nplain,yes\n" * 3)
    assert encoded(path, "y") == {"g[plain]": [0, 1] * 6, "y": [1, 0, 0, 1] * 3}


def test_subtotals_are_found_beside_a_level_called_average(save):
    rows = []
    for region in ("North", "South"):
        grades = ["Good", "Average", "Poor"] * 4
        rows += [f"{region},{g},{x},{y}" for g, x, y in zip(grades, X, Y, strict=True)]
        rows += [total(12, f"{region} total,")]
    assert targets(save("\n".join(["region,grade,x,y", *rows]))) == Y * 2


def test_subtotals_are_found_across_pieces(save, small_pieces):
    group = firms(12, total(12, "Subtotal")).removeprefix("firm,x,y\n")
    assert targets(save("firm,x,y\n" + group * 30)) == Y * 30


@pytest.mark.parametrize("low", [1, -90])
@pytest.mark.parametrize("piece", [10_000, 70_000, 1 << 20])
def test_subtotals_with_no_label_are_found_in_a_file_of_any_size(piece, low, save, monkeypatch):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", piece)
    monkeypatch.setattr(files, "_BYTES_PER_COLUMN", 1)
    rng = np.random.default_rng(0)
    groups = [rng.integers(low, 999, (size, 2)) for size in rng.integers(12, 60, 800)]
    rows = [f"{x},{y}\n" for group in groups for x, y in [*group, group.sum(axis=0)]]
    assert targets(save("x,y\n" + "".join(rows))) == np.concatenate(groups)[:, 1].tolist()


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n0,0.001\n10,0.124\n20,0.245\n30,0.371\n40,0.490\n100,1.235\n",
        "x,y\n1,2\n2,4\n3,6\n4,8\n10,20\n",
        "x,y\n31,280\n25,160\n68,517\n12,77\n",
        "g,x,y\nb,4,5\nTotal,5,1\nTotal,5,5\na,1,3\n",
        "x,y\n" + "0,0\n" * 15 + "1,1\n" * 3 + "3,3\n",
        "co,x,y\nBP,10,4\nShell,20,7\nTotal,30,5\nEni,45,9\n",
    ],
)
def test_the_sum_of_a_few_rows_is_kept_with_a_note(text, save):
    result = learned(save(text), "y", features=["x"])
    assert result.train.n + result.dropped == text.count("\n") - 1
    assert "If it is not, give --totals skip" in said(result)


@pytest.mark.parametrize("row", ["Max,5,1", "Min,1,0", "Median,3,0.5"])
def test_a_lone_statistic_is_kept_with_a_note(row, save):
    people = "".join(f"p{at},{at % 5 + 1},{at % 2}\n" for at in range(12))
    assert len(targets(save(f"name,x,y\n{people}{row}\nIda,2,1\n"))) == 14
    path = save(f"name,x,y\n{people}{row}\n")
    assert len(targets(path)) == 13
    assert "give --totals skip" in said(learned(path, "y"))


@pytest.mark.parametrize("at", [20, 39])
@pytest.mark.parametrize("label", ["Average", "Average Joe", "SE"])
def test_a_wide_range_does_not_make_a_row_a_statistic(label, at, save):
    rows = [f"f{n},{n},{2 * n}" for n in range(100, 139)]
    rows.insert(0, "huge,1000000,2000000")
    size = 1_000_000 // at + 3000
    rows.insert(at, f"{label},{size},{2 * size}")
    assert len(targets(save("\n".join(["name,x,y", *rows])))) == 41


def summary(*statistics):
    frame = pd.DataFrame({"x": X, "y": Y})
    rows = frame.agg(list(statistics)) if statistics else frame.describe()
    return rows.round(2).to_csv(header=False).splitlines()


@pytest.mark.parametrize("leading", [False, True])
@pytest.mark.parametrize(
    "statistics",
    [
        (),
        ("mean", "std", "sem", "skew"),
        ("min", "max", "mean", "median"),
        ("sum", "max"),
        ("min", "max"),
    ],
)
def test_a_block_of_statistics_is_asked_about(statistics, leading, save):
    header, *rows = firms(12).splitlines()
    block = summary(*statistics)
    path = save("\n".join([header, *block, *rows] if leading else [header, *rows, *block]))
    with pytest.raises(DataError, match="--totals skip, or --totals keep"):
        learned(path, "y")
    assert targets(path, totals="skip") == Y


@pytest.mark.parametrize(
    "closing",
    [
        {"Subtotal: {}": np.sum},
        {"{} 소계": np.sum},
        {"{} Ergebnis": np.sum},
        {"{} yhteensä": np.sum},
        {"{} Average": np.mean},
        {"{} Total": np.sum, "{} Average": np.mean},
        {"Mean of {}": np.mean, "{} Total": np.sum},
    ],
)
def test_the_summaries_of_groups_are_skipped(closing, save):
    rows, expected = ["region,x,y"], []
    for shift, region in enumerate(["North", "South", "East"]):
        ys = [y + 40 * shift for y in Y]
        rows += [f"{region},{x},{y}" for x, y in zip(X, ys, strict=True)]
        rows += [f"{label.format(region)},{f(X):.1f},{f(ys):.1f}" for label, f in closing.items()]
        expected += ys
    assert targets(save("\n".join(rows))) == expected


def test_a_mean_that_does_not_hold_gets_a_note(save):
    result = learned(save(firms(12, "North Average,38,300")), "y")
    assert result.train.n == 13
    assert "Kept 'North Average 38 300' as data" in said(result)


@pytest.mark.parametrize(
    "between", ["\n", ",,\n", "Annual\n", "Annual,,\n", "# annual\n", "By,the,year\n"]
)
def test_a_second_table_is_not_pooled(between, save):
    path, line = save(firms(4) + between + firms(6)), 7
    with pytest.raises(DataError, match=f"line {line} starts a second table"):
        learned(path, "y")
    assert targets(path, skip_rows=line - 1) == Y[:6]


@pytest.mark.parametrize("names", ["firm,y,x", "x,y,firm"])
def test_a_header_again_in_another_order_is_not_pooled(names, save):
    with pytest.raises(DataError, match="line 6 starts a second table"):
        learned(save(firms(4) + firms(6).replace("firm,x,y", names)), "y")


@pytest.mark.parametrize("closing", [total(12, "Total"), total(12, ""), "Moyenne,26.83,213.9"])
def test_a_row_that_a_total_leaves_out_is_asked_about(closing, save):
    path = save(firms(12, closing, "Écart,9.2,87.5"))
    with pytest.raises(DataError, match=r"'Écart 9.2 87.5' may be a total"):
        learned(path, "y")
    assert targets(path, totals="skip") == Y


def test_subtotals_may_head_their_groups_as_in_a_pivot_table(save):
    group = [total(12, "North"), *firms(12).splitlines()[1:]]
    end = f"Grand Total,{3 * sum(X)},{3 * sum(Y)}"
    assert targets(save("\n".join(["firm,x,y", *group * 3, end]))) == Y * 3


def test_a_total_is_sought_in_the_columns_that_are_asked_for(save):
    rows = [f"{f'{at % 3},' * 8}{x},{y}" for at, (x, y) in enumerate(zip(X, Y, strict=True))]
    assert targets(save("\n".join(["a,b,c,d,e,f,g,h,x,y", *rows, total(12, "," * 7)]))) == Y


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


@pytest.mark.parametrize("at", [1, 5, 11])
def test_an_exact_total_is_found_wherever_sorting_put_it(at, save):
    lines = firms(12).splitlines()
    lines.insert(1 + at, total(12, "Europe"))
    assert targets(save("\n".join(lines))) == Y


def test_short_runs_that_add_up_are_kept_with_a_note(save):
    group = firms(5, total(5, "North")).removeprefix("firm,x,y\n")
    result = learned(save("firm,x,y\n" + group * 3), "y", features=["x"])
    assert result.train.n == 18
    assert "Kept 'North" in said(result)


@pytest.mark.parametrize("n", [12, 30_000])
@pytest.mark.parametrize("share", [0.5, 1])
def test_a_total_is_found_beside_larger_numbers_that_it_leaves_out(n, share, save):
    x, y = np.random.default_rng(0).integers(1, 50, (2, n))
    rows = [f"{10**9 + 7 * at},{x[at]},{y[at]}" for at in range(n)]
    rows.insert(int(share * n), f",{x.sum()},{y.sum()}")
    assert targets(save("\n".join(["id,x,y", *rows]))) == y.tolist()


@pytest.mark.parametrize("label", ["", "World"])
def test_a_total_at_both_ends_is_skipped(label, save):
    row = total(12, label)
    assert targets(save(firms(12, row).replace("x,y", f"x,y\n{row}"))) == Y


@pytest.mark.parametrize("row", ["SD,9.2,87.5", "S.D.,9.2,87.5", "n,12,12"])
def test_a_lone_terse_statistic_is_kept_with_a_note(row, save):
    path = save(firms(12, row))
    assert len(targets(path)) == 13
    assert f"Kept '{row.replace(',', ' ')}'" in said(learned(path, "y"))
    assert targets(path, totals="skip") == Y


@pytest.mark.parametrize("row", [",2019,2020", "Year,2020,2020"])
def test_years_under_the_header_are_kept_with_a_note(row, save):
    path = save(firms(12).replace("x,y", f"x,y\n{row}"))
    assert targets(path) == [2020, *Y]
    assert "2020' as data" in said(learned(path, "y"))
    assert targets(path, totals="skip") == Y


@pytest.mark.parametrize(
    "rows",
    [
        [(1990 + at, 1995 + at % 5) for at in range(12)],
        [(1, 4), (2, 3), (3, 7), *zip(X, Y, strict=True)],
        [*zip([1, 2, 3, 4, 5] * 4, [2, 5, 1, 4, 3] * 4, strict=True), (3, 3)],
    ],
    ids=["years in every row", "the sum of two rows", "ratings at their means"],
)
def test_ordinary_rows_are_not_doubted(rows, save):
    path = save("x,y\n" + "".join(f"{x},{y}\n" for x, y in rows))
    assert targets(path, totals="skip") == [y for _, y in rows]


def test_a_last_piece_may_start_inside_a_group(save, monkeypatch):
    groups, rows = np.random.default_rng(0).integers(1, 999, (3, 60, 2)), ["g,x,y"]
    for group in groups:
        rows += [*(f"a,{x},{y}" for x, y in group), "Subtotal,{},{}".format(*group.sum(axis=0))]
    text = "\n".join([*rows, "Total,{},{}".format(*groups.sum(axis=(0, 1)))])
    monkeypatch.setattr(files, "_BYTES_PER_COLUMN", 1)
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", len(text) // 2)
    assert targets(save(text)) == groups[..., 1].ravel().tolist()


def with_rounded_sums(groups, digits, at=None):
    """Each cell is rounded by itself, so that the sums are a little off."""
    rows = np.vstack([np.insert(g, at or len(g), g.sum(axis=0), axis=0) for g in groups])
    return pd.DataFrame(rows.round(digits), columns=["x", "y"]).to_csv(index=False)


@pytest.mark.parametrize("digits", [-1, 0, 1, 3])
@pytest.mark.parametrize(("groups", "at"), [(1, 44), (1, None), (5, None)])
def test_sums_to_the_cells_own_rounding_are_exact(groups, at, digits, save):
    amounts = np.random.default_rng(0).uniform(100, 1000, (groups, 50, 2))
    path = save(with_rounded_sums(amounts, digits, at))
    assert targets(path) == amounts[..., 1].ravel().round(digits).tolist()


def test_a_sum_that_rounding_cannot_explain_is_kept_with_a_note(save):
    lines = firms(12).splitlines()
    lines.insert(5, f"Europe,{sum(X)}.5,{sum(Y) + 20}")
    assert "Kept 'Europe" in said(learned(save("\n".join(lines)), "y"))
