"""Parse a block of CSV or its relatives into a piece."""

import csv
import io
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lineal.notes import Note, count, quote
from lineal.reading.layout import GAPS, SPACES, Layout, split
from lineal.reading.non_data_rows import BLANK, EMPTY, find_footers, find_non_data
from lineal.reading.pieces import Piece
from lineal.reading.spelling import are_markers, read_bare
from lineal.reading.totals import find_totals


@dataclass(frozen=True)
class TextBlock:
    """The reader of whole records, which `load` gives in UTF-8."""

    layout: Layout
    load: Callable[[], bytes]
    first: bool
    last: bool
    # Whether a row that may be data stays, so that predictions line up with the file.
    aligned: bool

    def __call__(self, needed: Sequence[str], as_text: frozenset[str]) -> Piece:
        layout, data = self.layout, self.load()
        data = data.rstrip(b"\r\n") if self.last else data
        frame = None if layout.loose else _parse(data, layout, layout.separator, as_text)
        widths: dict[int, int] = {}
        if frame is None or _may_be_ragged(frame, data, layout.separator):
            data, widths, fault = _mend(data, layout)
            frame = _parse(data, layout, ",", as_text)
            if fault or frame is None:
                return Piece({}, 0, fault=fault or (0, "cannot be read as text with columns."))
        non_data = self._non_data(frame, widths)
        if ragged := widths.keys() - non_data.keys():
            return Piece({}, 0, fault=(min(ragged), _describe(widths[min(ragged)], layout)))
        skipped, notes = sorted(non_data), _notes(frame, non_data)
        if non_data:
            frame = frame[np.delete(np.arange(len(frame)), skipped)]
        columns = frame.to_dict()
        texts = (n for n in needed if n not in as_text and columns[n].dtype == pl.String)
        columns |= _convert(columns, {n: layout.plain[n] for n in texts if n in layout.plain})
        return Piece(columns, len(frame), skipped, notes)

    def _non_data(self, frame: pl.DataFrame, misshapen: Collection[int]) -> dict[int, str]:
        non_data = find_non_data(frame, self.layout, misshapen, self.first)
        if self.last:
            non_data |= find_footers(frame, self.layout, non_data, misshapen)
        totals = find_totals(frame, self.layout, non_data, self.first, self.last, not self.aligned)
        non_data |= dict.fromkeys(totals, "a total")
        for at in sorted(non_data, reverse=True) if self.aligned else ():
            # An empty row that only sets a total or a footer apart is no data.
            if non_data[at] == EMPTY and non_data.get(at + 1, BLANK) == BLANK:
                del non_data[at]
        return non_data


def _parse(
    data: bytes, layout: Layout, separator: str, as_text: frozenset[str]
) -> pl.DataFrame | None:
    """With the clean columns as numbers if they all still are; else as text; else not at all."""
    # Polars would take some first bytes for the signature of a compressed file.
    guard = data[:1] == b"x"
    for numbers in (layout.clean - as_text, frozenset()):
        schema = {name: pl.Float64 if name in numbers else pl.String for name in layout.names}
        try:
            return pl.read_csv(
                b"\n" + data if guard else data,
                has_header=False,
                separator=separator,
                schema=schema,
                skip_lines=int(guard),
            )
        except pl.exceptions.PolarsError:
            continue
    return None


def _may_be_ragged(frame: pl.DataFrame, data: bytes, separator: str) -> bool:
    """Polars fills a short record with empty cells, which would hide a cut or shifted row."""
    if not frame.to_series(-1).null_count():
        return False
    unquoted = re.sub(rb'"[^"]*"', b"", data) if b'"' in data else data
    return unquoted.count(separator.encode()) != len(frame) * (frame.width - 1)


def _mend(data: bytes, layout: Layout) -> tuple[bytes, dict[int, int], tuple[int, str] | None]:
    """The block as regular CSV, the true width of each record that had another, and any fault."""
    width, widths = len(layout.names), {}
    # A comment is free text, whose quotes need not pair.
    text = re.sub(r"(?m)^# .*", lambda line: line[0].replace('"', "'"), data.decode())
    mended = io.StringIO()
    write, at = csv.writer(mended).writerow, -1
    try:
        for at, (row, _) in enumerate(split(text, layout.separator, strict=True)):
            if len(row) != width:
                if any(row[width:]) or 1 < width > len(row):
                    widths[at] = len(row)
                row = (row + [""] * width)[:width]
            write(row)
    except csv.Error:
        return b"", {}, (at + 1, 'has a stray or unclosed quote. Write a quote in a cell as "".')
    return mended.getvalue().encode(), widths, None


def _describe(width: int, layout: Layout) -> str:
    if layout.separator in (SPACES, GAPS):
        remedy = "Write NA for a missing cell, and put quotes around text with spaces."
    elif width > len(layout.names):
        remedy = f"Put quotes around a cell that holds {layout.separator!r}, or give --separator."
    else:
        remedy = "If the file is not cut short or damaged, add the empty cells."
    return f"has {count(width, 'cell')} where the header has {len(layout.names)}. {remedy}"


def _notes(frame: pl.DataFrame, non_data: dict[int, str]) -> list[Note]:
    notes = []
    for what in sorted(set(non_data.values()) - {BLANK, EMPTY}):
        rows = sorted(at for at in non_data if non_data[at] == what)
        cells = " ".join(str(cell) for cell in frame.row(rows[0]) if cell)
        message = f"Skipped {count(len(rows), 'line')} holding {what}: {quote(cells)}."
        notes.append(Note("lines-skipped", message))
    return notes


def _convert(columns: dict[str, pl.Series], marks: dict[str, str]) -> dict[str, pl.Series]:
    """Those of these text columns that hold only bare numbers and missing markers, as numbers."""
    converted: dict[str, pl.Series] = {}
    for mark in set(marks.values()):
        names = [name for name in marks if marks[name] == mark]
        # One long column, so that thousands of short ones cost no more than it.
        texts, n = pl.concat([columns[name] for name in names]), len(columns[names[0]])
        numbers = read_bare(texts, mark).rechunk()
        left = (numbers.is_null() & texts.is_not_null()).arg_true()
        unread = set((left.filter(~are_markers(texts.gather(left))) // max(n, 1)).unique())
        converted |= {
            name: numbers.slice(at * n, n) for at, name in enumerate(names) if at not in unread
        }
    return converted
