"""However a table is saved, it gives the same rows, or an error that names the cause."""

import bz2
import csv
import gzip
import io
import json
import re
import sys
from unicodedata import normalize

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from support import SHARED, shared
from table_support import encoded, learned, said

from lineal.errors import DataError, LinealError
from lineal.reading import text_blocks

WILD = SHARED / "wild" / "expected.json"


def lines(frame, **options):
    return frame.write_csv(**options).splitlines()


def inserted(frame, at, *extra):
    rows = lines(frame)
    rows[at:at] = extra
    return "\n".join(rows) + "\n"


def total_row(frame, label):
    return f"{label},,{frame['size'].sum():.2f},{frame['visits'].sum()},,{frame['sales'].sum():.1f}"


def mean_row(frame, label):
    size, visits = frame["size"].mean(), frame["visits"].mean()
    return f"{label},,{size:.2f},{visits:.0f},,{frame['sales'].mean():.1f}"


def with_subtotals(frame):
    rows = lines(frame)[:1]
    for part in (frame[:20], frame[20:21], frame[21:]):
        rows += [*lines(part)[1:], total_row(part, "Week total")]
    return "\n".join([*rows, total_row(frame, "Grand Total")])


def spelled(frame, number, separator=","):
    columns = {name: [number(v) for v in frame[name]] for name in ("size", "visits", "sales")}
    return frame.with_columns(**{k: pl.Series(v) for k, v in columns.items()}).write_csv(
        separator=separator
    )


def dated(frame, form):
    return frame.with_columns(pl.col("day").cast(pl.Datetime).dt.strftime(form)).write_csv()


def aligned(frame):
    rows = csv.reader(lines(frame))
    return "\n".join("".join(f"{cell:>12}" for cell in row) for row in rows)


def parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(frame):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["About this file", "sales are net"])
        sheet = book.add_worksheet("Data")
        sheet.write(1, 1, "Shops")
        for at, row in enumerate([frame.columns, *frame.rows()]):
            sheet.write_row(3 + at, 1, row)
        sheet.write_row(4 + len(frame), 1, ["Total", None, None, frame["visits"].sum()])
    return buffer.getvalue()


GERMAN = str.maketrans(",.", ".,")
SAVED = {
    "tabs": lambda f: f.write_csv(separator="\t"),
    "pipes": lambda f: f.write_csv(separator="|"),
    "colons": lambda f: f.write_csv(separator=":"),
    "title that is the target": lambda f: "sales\n" + f.write_csv(separator="\t"),
    "title in words": lambda f: "Weekly sales by shop\n" + f.write_csv(separator=" "),
    "carets": lambda f: f.write_csv(separator="^"),
    "spaces": lambda f: f.write_csv(separator=" "),
    "aligned": aligned,
    "markdown": lambda f: "\n".join(
        f"| {row.replace(',', ' | ')} |" for row in inserted(f, 1, "---," * 5 + "---").splitlines()
    ),
    "all quoted": lambda f: f.write_csv(quote_style="always"),
    "padded quotes": lambda f: f.write_csv(quote_style="always").replace(",", ", "),
    "crlf": lambda f: f.write_csv(line_terminator="\r\n"),
    "cr": lambda f: f.write_csv(line_terminator="\r"),
    "bom": lambda f: f.write_csv().encode("utf-8-sig"),
    "utf-16": lambda f: f.write_csv().encode("utf-16"),
    "utf-16 with no mark": lambda f: f.write_csv().encode("utf-16-be"),
    "cp1252": lambda f: f.write_csv().encode("cp1252"),
    "decomposed": lambda f: normalize("NFD", f.write_csv()).replace("o\u0308", "ö", 3),
    "gzip": lambda f: gzip.compress(f.write_csv().encode()),
    "bzip2": lambda f: bz2.compress(f.write_csv().encode(), 1),
    "feather": lambda f: f.write_ipc(None).getvalue(),
    "arrow stream": lambda f: f.write_ipc_stream(None).getvalue(),
    "parquet": parquet,
    "workbook": workbook,
    "json lines": lambda f: f.write_ndjson(),
    "json": lambda f: f.write_json(),
    "title": lambda f: inserted(f, 0, "Report on sales, by city", ""),
    "padded title": lambda f: inserted(f, 0, "sales,,,,,", ",,,,,"),
    "group names": lambda f: inserted(f, 0, "Where,,How,,,What"),
    "sep line": lambda f: "sep=;\n" + f.write_csv(separator=";"),
    "comments above": lambda f: inserted(f, 0, '# a 5" disk', "# target,sales"),
    "comment inside": lambda f: inserted(f, 30, '# checked, 2, 3, 4, 5, 6, 7 "twice'),
    "commented header": lambda f: "# " + f.write_csv(),
    "units": lambda f: inserted(f, 1, ",,m2,people,,$"),
    "blank rows": lambda f: inserted(f, 1, "", "  ", ",,,,,") + "\n,,,,,\n\n",
    "header again": lambda f: inserted(f, 30, lines(f)[0]),
    "total": lambda f: inserted(f, 99, total_row(f, "TOTAL:")),
    "total with no label": lambda f: inserted(f, 99, total_row(f, "")),
    "total in Korean": lambda f: inserted(f, 99, total_row(f, "합계")),
    "total, mean and footer": lambda f: inserted(
        f, 99, "", total_row(f, "Sum"), mean_row(f, "Mean"), "", "Source: Census, 2020"
    ),
    "leading mean": lambda f: inserted(f, 1, mean_row(f, "Mean")),
    "end mark": lambda f: inserted(f, 99, "End,,,,,"),
    "one unit": lambda f: inserted(f, 1, "name,EUR,EUR,EUR,flag,EUR"),
    "units with digits": lambda f: inserted(f, 1, ",,1000 m2,%,,$000"),
    "guarded cells": lambda f: spelled(f, "'{}".format).replace("Köln", '="Köln"'),
    "row count": lambda f: inserted(f, 99, "(60 rows)"),
    "trailing separator": lambda f: f.write_csv(line_terminator=",\n"),
    "trailing separator in rows": lambda f: f.write_csv(line_terminator=",\n").replace(
        ",\n", "\n", 1
    ),
    "index": lambda f: f.to_pandas().sample(frac=1, random_state=0).sort_index().to_csv(),
    "row names": lambda f: "\n".join(
        f'"r{at}",' * (at > 0) + row for at, row in enumerate(lines(f))
    ),
    "spaced names": lambda f: f.write_csv().replace(",", " ,", 5),
    "decimal comma": lambda f: spelled(f, lambda v: f"{v}".translate(GERMAN), ";"),
    "quoted decimal comma": lambda f: spelled(f, lambda v: f"{v}".translate(GERMAN)),
    "thousands": lambda f: spelled(f, "{:,}".format),
    "thousands points": lambda f: spelled(f, lambda v: f"{v:,}".translate(GERMAN), ";"),
    "thousands spaces": lambda f: spelled(f, lambda v: f"{v:,}".replace(",", "\u202f")),
    "accounting": lambda f: spelled(f, lambda v: f"(${-v:,})" if v < 0 else f"${v:,} "),
    "euros": lambda f: spelled(f, lambda v: f"{v:,} €".translate(GERMAN).replace("-", "−"), ";"),
    "percent": lambda f: spelled(f, "{}%".format),
    "unit": lambda f: spelled(f, "{} kg".format),
    "upper-case booleans": lambda f: (
        f.write_csv().replace("true", "TRUE").replace("false", "FALSE")
    ),
    "a slip of case": lambda f: f.write_csv().replace("New York", " new york", 1),
} | {
    form: lambda f, form=form: dated(f, form)
    for form in [
        "%d/%m/%Y",
        "%-m/%-d/%y",
        "%d.%m.%Y",
        "%d-%b-%y",
        "%B %-d, %Y",
        "%A, %B %-d, %Y",
        "%Y년 %-m월 %-d일",
        "%Y-%m-%dT09:00:00+09:00",
        "%m/%d/%Y 12:00 AM",
    ]
}


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_table_gives_the_same_rows(way, shop, save):
    assert encoded(save(SAVED[way](shop)), "sales") == encoded(shop, "sales")


@pytest.mark.parametrize(
    "way",
    [
        "crlf",
        "cr",
        "utf-16",
        "gzip",
        "json lines",
        "units",
        "total",
        "decimal comma",
        "thousands points",
        "aligned",
    ],
)
def test_pieces_change_nothing(way, shop, save, small_pieces):
    assert encoded(save(SAVED[way](shop)), "sales") == encoded(shop, "sales")


def test_the_clean_table_is_read_right(shop):
    assert encoded(shop, "sales") == {
        "city[New York]": (shop["city"] == "New York").to_list(),
        "city[Zürich]": (shop["city"] == "Zürich").to_list(),
        "day": shop["day"].cast(pl.Int32).to_list(),
        "size": shop["size"].to_list(),
        "visits": shop["visits"].to_list(),
        "open[True]": shop["open"].to_list(),
        "sales": shop["sales"].to_list(),
    }


@pytest.mark.parametrize(
    "name", json.loads(WILD.read_text("utf-8")) if WILD.exists() else ["absent"]
)
def test_wild_files(name):
    case = json.loads(shared("wild/expected.json").read_text("utf-8"))[name]
    *X, y = encoded(shared(f"wild/{name}"), case["target"], features=case["features"]).values()
    X = np.column_stack([np.ones(len(y)), *X])
    coef = np.linalg.lstsq(X / X.max(axis=0), y)[0] / X.max(axis=0)
    assert len(y) == case["n"]
    np.testing.assert_allclose(coef, case["coef"], rtol=1e-8)


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.to_pandas,
        pl.DataFrame.to_arrow,
        pl.DataFrame.lazy,
        pl.DataFrame.to_dicts,
        lambda f: f.to_pandas().astype(object),
        lambda f: f.to_pandas().convert_dtypes().astype({"city": "category"}),
    ],
)
def test_frames(convert, shop):
    assert encoded(convert(shop), "sales") == encoded(shop, "sales")


def test_a_frame_may_call_numbers_a_category_and_mix_types():
    frame = pd.DataFrame(
        {"g": pd.Categorical([1, 2, 1, 2]), 7: [1.5, "?", "3", 4], "y": [1, 2, 3, 5]}
    )
    assert encoded(frame, "y") == {"g[2]": [0, 0, 1], "7": [1.5, 3, 4], "y": [1, 3, 5]}


def test_a_frames_integers_may_pass_64_bits():
    frame = pd.DataFrame({"x": [10**40, 3 * 10**40, 2 * 10**40], "y": [1, 2, 4]})
    assert encoded(frame, "y")["x"] == [1e40, 3e40, 2e40]


def test_periods_are_dates_and_bins_are_levels():
    months, bins = (
        pd.period_range("1970-01", periods=3, freq="M"),
        pd.cut([1, 9, np.nan], [0, 5, 9]),
    )
    got = encoded(pd.DataFrame({"m": months, "b": bins, "y": [3, 4, 6]}), formula="y ~ m + b")
    assert got == {"m": [0, 31], "b[(5, 9]]": [0, 1], "y": [3, 4]}


def test_standard_input(shop, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(shop.write_csv().encode())))
    assert encoded("-", "sales") == encoded(shop, "sales")


def test_a_workbook_keeps_every_digit(save):
    frame = pl.DataFrame({"x": [1 / 3, 2e-12, 123456.789012345], "y": [1.0, 2.0, 4.0]})
    frame.write_excel(buffer := io.BytesIO())
    assert encoded(save(buffer.getvalue()), "y")["x"] == frame["x"].to_list()


def test_options_override_what_is_found(shop, save):
    path = save(("sales!size\n1!2\n" + shop.write_csv(separator="!")).encode("cp850"))
    got = encoded(path, "sales", separator="!", skip_rows=2, encoding="cp850")
    assert got == encoded(shop, "sales")
    with pytest.raises(DataError, match=r"no sheet 'Third'. Its sheets are 'Notes', 'Data'"):
        learned(save(workbook(shop)), "sales", sheet="Third")
    assert learned(save(workbook(shop)), "sales", sheet=2).train.n == 60
    for option in [
        {"encoding": "klingon"},
        {"encoding": "hex"},
        {"separator": "ab"},
        {"date_format": "%Q"},
    ]:
        with pytest.raises(LinealError, match="--" + next(iter(option)).replace("_", "-")):
            learned(save(shop.write_csv()), "sales", **option)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_subtotals_and_a_leading_total_are_skipped(order, shop, save):
    header, *rows = with_subtotals(shop).splitlines()
    path = save("\n".join([header, *rows[order]]))
    assert encoded(path, "sales") == encoded(shop[order], "sales")
    assert "Skipped 4 lines holding a total" in said(learned(path, "sales"))


@pytest.mark.parametrize("label", ["Total", "Average", "Total Recall", "#1", "Source: web"])
def test_a_level_is_not_mistaken_for_a_remark(label, shop, save):
    shop = shop.with_columns(pl.col("city").replace(shop["city"][-1], label))
    assert encoded(save(shop.write_csv()), "sales") == encoded(shop, "sales")


@pytest.mark.parametrize(
    "columns",
    [
        {"g": [*"ababa"], "x": [1, 2, 3, 4, 10], "y": [2, 4, 6, 8, 20]},
        {"g": ["Good", "Poor"] * 15 + ["Average"], "x": range(31), "y": range(31, 0, -1)},
        {"a": [1, 3, 1, 3, 2, 2], "b": [10, 10, 30, 30, 20, 20], "y": [1, 2, 4, 5, 3, 3]},
    ],
)
def test_a_last_row_that_only_resembles_a_summary_stays(columns, save):
    frame = pl.DataFrame(columns)
    assert learned(save(frame.write_csv()), "y").train.n == len(frame)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;y\n7;3;1\n2;5;0\n9;6;1\n", "line 2 has 3 cells"),
        ("g,x,y\na,high,low\na,1,2\nb,3,5\nb,4,9\n", "row 1 .* is not a number"),
        ("1.5,2\n3,4\n", "add a row of names"),
    ],
)
def test_a_doubtful_start_is_refused(content, message, save):
    with pytest.raises(DataError, match=message):
        learned(save(content), "y")


def test_spaces_between_thousands_are_not_row_names(save):
    got = encoded(save("x    y\n1    3 000\n2    5 100\n7    6 200\n"), "y")
    assert got == {"x": [1, 2, 7], "y": [3000, 5100, 6200]}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Köln,2023-01-05,1.5,1,200,true,5.0", "has 7 cells where the header has 6"),
        ("Köln,2023-01-05,1.5,true", "has 4 cells where the header has 6"),
        ("something went wrong", "has 1 cell where"),
        ('"Köln,2023-01-05,1.5,1,true,5.0', "has a stray or unclosed quote"),
        ("Köln,2023-01-05,about 2,1,true,5.0", "'size': 'about 2' is not a number"),
        ("Köln,2023-01-05,-inf,1,true,5.0", "'size': '-inf' is infinite"),
        ("Köln,2023-02-30,1,1,true,5.0", "'day': '2023-02-30' is not a date"),
    ],
)
@pytest.mark.parametrize("pieces", [False, True])
def test_a_bad_row_is_named(row, message, pieces, shop, save, request):
    if pieces:
        request.getfixturevalue("small_pieces")
    path = save("Title\n" + inserted(shop, 45, "", row))
    with pytest.raises(DataError, match=rf"table.csv, (line 48|row 45 \(line 48\)).*{message}"):
        learned(path, "sales")


def test_a_file_that_is_cut_short_is_named(shop, save):
    for content in (
        shop.write_csv()[:-20],
        gzip.compress(shop.write_csv().encode())[:-30],
        parquet(shop)[:-9],
        shop.write_ipc(None).getvalue()[:-9],
        workbook(shop)[:999],
        shop.write_ndjson()[:-9],
        b"",
        np.random.default_rng(0).bytes(999),
    ):
        with pytest.raises(DataError, match=r"table\.csv"):
            learned(save(content), "sales")


def test_late_evidence_counts(save, small_pieces):
    rows = [f"{at % 7},{at % 3:03},{at % 9 + 1}.{at % 5}00,{at}" for at in range(300)]
    rows += ['0.5,B7,"1.234,5",1'] + [f"1,{'AB'[at % 2]},1,{at}" for at in range(400)]
    got = encoded(save("\n".join(["x,g,w,y", *rows])), "y", features=["x", "g", "w"])
    assert list(got) == ["x", "g[001]", "g[002]", "g[A]", "g[B]", "g[B7]", "w", "y"]
    assert (got["x"][300], got["w"][1], got["w"][300]) == (0.5, 2100, 1234.5)


def test_late_accents_and_line_breaks_in_cells(save, small_pieces):
    notes = ["plain"] * 200 + ["a\n" * 30 + "crème brûlée à côté"] * 40
    frame = pl.DataFrame({"note": notes, "y": np.arange(240.0)})
    for encoding in ("utf-8", "cp1252"):
        assert encoded(save(frame.write_csv().encode(encoding)), "y") == encoded(frame, "y")


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [
        ("cp949", ["남", "여"]),
        ("cp1252", ["£", "é"]),
        ("cp1252", ["£12", "Café"]),
        ("utf-8", ["£", "남"]),
        ("cp932", ["ポイント", "東京"]),
        ("gbk", ["北京", "上海"]),
        ("big5", ["臺北市", "高雄市"]),
        ("euc_jp", ["ポイント", "東京"]),
        ("cp1251", ["да", "нет"]),
        ("utf-32", ["£", "남"]),
        ("cp1252", ["5 m²", "José £"]),
        ("cp1252", ["Genève", "Bern"]),
        ("cp1252", ["Tromsø", "Malmö"]),
        ("cp1252", ["España", "Perù"]),
        ("cp1252", ["naïve", "£bn"]),
        ("cp1252", ["Nuñez", "Ortiz"]),
        ("cp1252", ["Forlì", "lunedì"]),
        ("cp1252", ["Ibáñez Acuña", "Agustín Cañas Saldaña"]),
        ("cp1252", ["ISÈRE", "LOZÈRE"]),
        ("cp1254", ["ESKİŞEHİR", "DİYARBAKIR"]),
        ("cp1250", ["GDAŃSK", "WROCŁAW"]),
        ("cp932", ["男", "女"]),
        ("cp932", ["有", "無"]),
        ("cp1251", ["кг", "шт"]),
        ("cp1250", ["Plzeň", "Třebíč"]),
        ("cp1250", ["Łódź", "Gdańsk"]),
        ("cp1250", ["férfi", "Győr"]),
        ("cp1250", ["Čakovec", "Đakovo"]),
        ("cp1250", ["Braşov", "Constanţa"]),
        ("cp1257", ["Šiauliai", "Panevėžys"]),
        ("cp1257", ["Rīga", "Liepāja"]),
        ("gbk", ["教师", "工程师"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp1254", ["kadın", "Eskişehir"]),
        ("cp1255", ["חיפה", "ירושלים"]),
        ("cp1256", ["القاهرة", "الرياض"]),
        ("cp874", ["เชียงใหม่", "กรุงเทพ"]),
    ],
)
def test_a_few_letters_show_the_encoding(encoding, levels, save):
    frame = pl.DataFrame({"g": levels * 30, "y": range(60)})
    assert encoded(save(frame.write_csv().encode(encoding)), "y") == encoded(frame, "y")


def test_a_name_that_another_encoding_hides_is_explained(save):
    path = save("Fläche,Größe\n1,2\n2,5\n3,7\n".encode("mac_roman"))
    with pytest.raises(DataError, match="--encoding"):
        learned(path, "Größe")
    assert encoded(path, "Größe", encoding="mac_roman")["Größe"] == [2, 5, 7]


def test_one_doubtful_letter_gives_the_same_numbers_and_a_note_with_the_flag(save):
    frame = pl.DataFrame({"g": ["Plzeň", "Brno"] * 30, "y": range(60)})
    path = save(frame.write_csv().encode("cp1250"))
    assert [*encoded(path, "y").values()] == [*encoded(frame, "y").values()]
    assert any("--encoding" in note.message for note in learned(path, "y").notes)
    assert encoded(path, "y", encoding="cp1250") == encoded(frame, "y")


def test_the_end_of_a_doubling_series_is_no_total(save):
    frame = pl.DataFrame({"size": 2 ** np.arange(16), "y": 3 * 2 ** np.arange(16)})
    assert learned(save(frame.write_csv()), "y").train.n == 16


def test_a_lone_quote_is_text(save):
    got = encoded(save('g,y\n5" disk,1\ntape,2\n5" disk,3\ntape,4\n5" disk,5\n'), "y")
    assert got == {"g[tape]": [0, 1, 0, 1, 0], "y": [1, 2, 3, 4, 5]}


def test_parts_differ_in_format_order_and_levels(shop, save, tmp_path):
    shop = shop.sort("city")
    save(shop[:20].write_csv(), "parts/1.csv")
    save(parquet(shop[20:40].select(reversed(shop.columns))), "parts/2.parquet")
    save(shop[:0].write_csv(), "parts/3.csv")
    save(shop[40:].rename(str.upper).write_csv(separator=";"), "parts/10.csv")
    save("", "parts/_SUCCESS")
    for data in (tmp_path / "parts", tmp_path / "parts" / "*.*"):
        assert encoded(data, "sales") == encoded(shop, "sales")
    save(shop.drop("size").write_csv(), "parts/0.csv")
    with pytest.raises(DataError, match=r"0\.csv has no column 'size'"):
        learned(tmp_path / "parts", "sales")


def test_a_file_that_changes_is_named(shop, save, small_pieces, monkeypatch):
    path, cut = save(shop.write_csv()), text_blocks.byte_ranges

    def cut_then_change(*arguments):
        ranges = cut(*arguments)
        save(shop[:50].write_csv())
        return ranges

    monkeypatch.setattr(text_blocks, "byte_ranges", cut_then_change)
    with pytest.raises(DataError, match=re.escape(f"{path} changed")):
        learned(path, "sales")


def test_an_endless_line_is_refused(save):
    with pytest.raises(DataError, match="line of over 16 MB"):
        learned(save(b"y," * (9 << 20)), "y")
