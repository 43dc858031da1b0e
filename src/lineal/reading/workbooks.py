"""Excel and OpenDocument sheets, which are rewritten as CSV to be read as any other table is."""

from collections.abc import Collection
from typing import Any

import fastexcel
import polars as pl

from lineal.errors import DataError
from lineal.notes import Note, quote
from lineal.reading.names import fold

_HEADER_ROWS = 100


def sheet_as_csv(
    data: bytes, label: str, wanted: Collection[str], asked: str | int | None
) -> tuple[bytes, list[Note]]:
    """The sheet that was asked for, or else the first that names the most `wanted` columns."""
    try:
        book = fastexcel.read_excel(data)
        names = book.sheet_names
        if asked is not None:
            name = _find(names, str(asked), label)
        else:
            keys = {fold(column) for column in wanted}
            name = max(names, key=lambda name: _merit(book, name, keys)) if names[1:] else names[0]
        texts, numbers = _cells(book, name, "string"), _cells(book, name, "float")
    except fastexcel.FastExcelError as error:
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
    return texts.select(exact).write_csv(include_header=False).encode(), notes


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
