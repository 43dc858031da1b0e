"""Excel and OpenDocument sheets, which are rewritten as CSV to be read as any other table is."""

import io
import zipfile
from collections.abc import Collection
from typing import Any
from xml.etree import ElementTree

import fastexcel
import polars as pl

from lineal.errors import DataError
from lineal.notes import Note, quote
from lineal.reading.dates import DAY
from lineal.reading.folders import ZIP
from lineal.reading.names import fold
from lineal.reading.pieces import reason_of
from lineal.reading.sheet_files import check_xlsb, mended_ods, mended_xlsx

_HEADER_ROWS = 100
_DAMAGE = (fastexcel.FastExcelError, LookupError, UnicodeError, ElementTree.ParseError)


def sheet_as_csv(
    data: bytes, label: str, wanted: Collection[str], asked: str | int | None
) -> tuple[bytes, list[Note]]:
    """The sheet that was asked for, or else the first that names the most `wanted` columns."""
    try:
        archive, timed = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(ZIP) else None, False
        if archive and "content.xml" in archive.namelist():
            data, timed = mended_ods(archive, label)
        book = fastexcel.read_excel(data)
        names = book.sheet_names
        candidates = names if asked is None else [_find(names, str(asked), label)]
        if archive and "xl/workbook.bin" in archive.namelist():
            check_xlsb(archive, label)
        elif archive and "xl/workbook.xml" in archive.namelist():
            mended = mended_xlsx(archive, candidates, label)
            book = fastexcel.read_excel(mended) if mended else book
        name, keys = candidates[0], {fold(column) for column in wanted}
        if candidates[1:]:
            name = max(candidates, key=lambda name: _merit(book, name, keys))
        texts, numbers = _cells(book, name, "string"), _cells(book, name, "float")
        durations = _durations(book, name, texts)
    except _DAMAGE as error:
        reason = reason_of(error)
        raise DataError(f"Cannot read {label} as a workbook: {reason}. Is it whole?") from error
    # As text a number is rounded, so its digits are taken from the cell as a number.
    exact = [
        pl.when((text.cast(pl.Float64, strict=False) - number).abs() > 0)
        .then(number.cast(pl.String))
        .otherwise(text)
        .alias(text.name)
        for text, number in zip(texts, numbers, strict=True)
    ]
    message = f"Read the sheet {quote(name)}, one of {len(names)}. Choose another with --sheet."
    notes = [Note("sheet", message)] if names[1:] and asked is None else []
    if durations or timed:
        notes.append(Note("durations", "Read the sheet's durations and times of day as days."))
    cells = texts.select(exact).with_columns(durations)
    return cells.write_csv(include_header=False).encode(), notes


def _durations(book: Any, name: str, texts: pl.DataFrame) -> list[pl.Series]:
    """The columns of durations or times of day, in days. As text they are dates around 1900."""
    dated = texts.select(pl.all().str.contains(r"^\d{4}-\d\d-\d\d \d\d:"))
    if not any(column.any() for column in dated):
        return []
    # fastexcel tells only a column's type, and refuses a mixed one, so it is asked of one row.
    at = dated.select(pl.sum_horizontal("*").arg_max()).item()
    row = book.load_sheet(name, header_row=None, skip_rows=at, n_rows=1, schema_sample_rows=1)
    names = {info.name for info in row.available_columns() if info.dtype == "duration"}
    # A clock's format passes for a date's. A sheet has no true dates so early.
    early = texts.select(pl.all().str.contains(r"^(1899-12|1900-0[12])-\d\d \d\d:"))
    names |= {column.name for column in early if 2 * column.sum() > dated[column.name].sum()}
    if not names:
        return []
    spans = _cells(book, name, "duration").select(*names)
    days = (span.dt.total_microseconds() / DAY for span in spans)
    return [day.cast(pl.String).fill_null(texts[day.name]) for day in days]


def _cells(book: Any, name: str, kind: str, rows: int | None = None) -> pl.DataFrame:
    return book.load_sheet(name, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind).to_polars()


def _merit(book: Any, name: str, keys: set[str]) -> tuple[int, bool]:
    top = _cells(book, name, "string", _HEADER_ROWS)
    named = (len(keys & {fold(cell or "") for cell in row}) for row in top.iter_rows())
    return max(named, default=0), top.width > 1


def _find(names: list[str], asked: str, label: str) -> str:
    known = {str(at): name for at, name in enumerate(names, 1)} | {fold(n): n for n in names}
    if fold(asked) not in known:
        listed = ", ".join(map(quote, names))
        raise DataError(f"{label} has no sheet {quote(asked)}. Its sheets are {listed}.")
    return known[fold(asked)]
