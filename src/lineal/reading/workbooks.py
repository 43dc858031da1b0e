"""Excel and OpenDocument sheets, which are rewritten as CSV to be read as any other table is."""

import io
import re
import zipfile
from collections.abc import Collection
from typing import Any
from xml.etree import ElementTree

import fastexcel
import polars as pl

from lineal.errors import DataError
from lineal.limits import MAX_EMPTY_CELLS
from lineal.notes import Note, listing, quote
from lineal.reading.folders import ZIP
from lineal.reading.names import fold
from lineal.reading.spelling import DAY

_HEADER_ROWS = 100
_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c [^>]*\bt=")e"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>(?!</)')
_DIMENSION = re.compile(rb'dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
# A sparse table may fill as little as one cell in so many, and a cell's XML takes more bytes.
_SPARSEST = 20


def sheet_as_csv(
    data: bytes, label: str, wanted: Collection[str], asked: str | int | None
) -> tuple[bytes, list[Note]]:
    """The sheet that was asked for, or else the first that names the most `wanted` columns."""
    try:
        book = fastexcel.read_excel(data)
        names = book.sheet_names
        candidates = names if asked is None else [_find(names, str(asked), label)]
        book = fastexcel.read_excel(_readable(data, candidates, label))
        name, keys = candidates[0], {fold(column) for column in wanted}
        if candidates[1:]:
            name = max(candidates, key=lambda name: _merit(book, name, keys))
        texts, numbers = _cells(book, name, "string"), _cells(book, name, "float")
        durations = _durations(book, name, texts)
    except (fastexcel.FastExcelError, KeyError, ElementTree.ParseError) as error:
        reason = str(error).partition("\n")[0]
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
    if durations:
        notes.append(Note("durations", "Read the sheet's durations and times of day as days."))
    cells = texts.select(exact).with_columns(durations)
    return cells.write_csv(include_header=False).encode(), notes


def _readable(data: bytes, names: list[str], label: str) -> bytes:
    """An .xlsx file with its error cells as text, since fastexcel fails on the newer ones."""
    if not data.startswith(ZIP):
        return data
    archive = zipfile.ZipFile(io.BytesIO(data))
    if "xl/workbook.xml" not in archive.namelist():
        return data
    changed = {}
    for name, member in _sheet_files(archive).items():
        if name in names:
            xml = archive.read(member)
            _check_extent(xml, f"{label}, sheet {quote(name)}")
            if b't="e"' in xml:
                changed[member] = _ERROR_CELL.sub(rb'\1str"', xml)
    if not changed:
        return data
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as rewritten:
        for member in archive.namelist():
            rewritten.writestr(member, changed.get(member) or archive.read(member))
    return copy.getvalue()


def _sheet_files(archive: zipfile.ZipFile) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    files = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        for target in (targets[v] for key, v in sheet.items() if key.endswith("}id") and v):
            files[sheet.get("name", "")] = "xl/" + target.lstrip("/").removeprefix("xl/")
    return files


def _check_extent(xml: bytes, place: str) -> None:
    """fastexcel takes memory for each cell up to the furthest, however few are filled."""
    stated = _DIMENSION.search(xml, 0, 4096)
    if stated and _area(*stated.groups()) <= max(MAX_EMPTY_CELLS, len(xml) // _SPARSEST):
        return
    if not (cells := _FILLED_CELL.findall(xml)):
        return
    right = max(cells, key=lambda cell: (len(cell[0]), cell[0]))
    if _area(right[0], cells[-1][1]) > MAX_EMPTY_CELLS + _SPARSEST * len(cells):
        far = listing([b"".join(cell).decode() for cell in dict.fromkeys([right, cells[-1]])])
        raise DataError(
            f"{place} reaches to {far}, over more than {MAX_EMPTY_CELLS:,} empty cells. Delete "
            "what lies outside the table, or give another --sheet."
        )


def _area(letters: bytes, row: bytes) -> int:
    return int(row) * sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters)))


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
