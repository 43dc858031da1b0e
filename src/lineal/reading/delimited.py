"""Parse a block of CSV or its relatives into a piece."""

import csv
import io
import re
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from lineal.data import Indices
from lineal.notes import Note, count, quote
from lineal.reading.cells import missing_values
from lineal.reading.header import GAPS, SPACES, split
from lineal.reading.layout import Layout
from lineal.reading.non_data_rows import RULED_LINE, SECOND_TABLE, Lines
from lineal.reading.pieces import Piece
from lineal.reading.spelling import read_bare
from lineal.reading.totals import Ledger, ledger_of, rows_as_text

_STRAY_QUOTE = 'has a stray or unclosed quote. Write a quote in a cell as "".'
_TWO_TABLES = (
    "starts a second table. Save each in a file of its own, or give --skip-rows to read the last. "
    "If they are one table, delete the lines between their rows."
)
# The columns of numbers, and of text, in which totals are sought.
_AMOUNTS, _LABELS = 6, 3


@dataclass(frozen=True)
class TextBlock:
    """The reader of whole records, which `load` gives in UTF-8."""

    layout: Layout
    load: Callable[[], bytes]
    first: bool
    last: bool
    # Whether a row that may be data stays, so that predictions line up with the file.
    aligned: bool
    # The rows to skip as totals, once the whole file has shown them.
    totals: Sequence[int] | None

    def __call__(self, needed: Sequence[str], as_text: frozenset[str]) -> Piece:
        layout, data = self.layout, self.load()
        data = data.rstrip(b"\r\n") if self.last else data
        regular = not layout.loose and not _mostly_blank(data, layout)
        frame = _parse(data, layout, layout.separator, as_text) if regular else None
        mended = _Mended()
        if frame is None or _may_be_ragged(frame, data, layout.separator):
            frame = _parse(mended.rewrite(data, layout), layout, ",", as_text)
            if mended.unclosed is not None:
                return mended.fault(mended.unclosed, _STRAY_QUOTE)
            if frame is None:
                return mended.fault(0, "cannot be read as text with columns.")
        lines = Lines(frame, layout, mended.ragged, mended.gaps)
        found = lines.non_data(self.first, self.last, self.aligned)
        if starts := [at for at, what in found.items() if what == SECOND_TABLE]:
            return mended.fault(min(starts), _TWO_TABLES)
        if ragged := mended.ragged.keys() - found.keys():
            return mended.fault(min(ragged), _describe(mended.ragged[min(ragged)], layout))
        keep = lines.staying(found, self.aligned)
        if self.totals:
            found |= dict.fromkeys(np.flatnonzero(keep)[self.totals].tolist(), "a total")
            keep = lines.staying(found, self.aligned)
        frame = frame if keep.all() else frame.filter(keep)
        columns = frame.to_dict()
        unproven = [columns[name] for name in needed if name in layout.unproven]
        if unchecked := {column.name for column in unproven if _has_fractions(column)}:
            layout = replace(layout, clean=layout.clean - unchecked)
            return replace(self, layout=layout)(needed, as_text)
        as_text |= {column.name for column in unproven if _may_have_thousands(column)}
        texts = [n for n in needed if n not in as_text and columns[n].dtype == pl.String]
        for mark in set(layout.plain.values()):
            if names := [name for name in texts if layout.plain.get(name) == mark]:
                numbers = read_bare([columns[name] for name in names], mark, layout.na)
                columns |= zip(names, numbers, strict=True)
        skipped, notes = mended.skipped(np.flatnonzero(~keep)), _notes(lines.frame, found)
        ledger = self._ledger(frame, [*columns.values()]) if self.totals is None else None
        return Piece(columns, len(frame), skipped, notes, ledger=ledger)

    def _ledger(self, frame: pl.DataFrame, columns: list[pl.Series]) -> Ledger | None:
        layout = self.layout
        if not (len(frame) and layout.numeric):
            return None
        texts = [
            columns[at] for at in {0, *layout.worded[:_LABELS]} if columns[at].dtype == pl.String
        ]
        numeric = sorted(layout.numeric, key=lambda at: at not in layout.asked)[:_AMOUNTS]
        amounts = [_amounts(columns[at].alias(layout.names[at]), layout) for at in numeric]
        return ledger_of(frame, texts, pl.DataFrame(amounts), self.first, self.last)


def _has_fractions(column: pl.Series) -> bool:
    return column.dtype == pl.Float64 and (column.floor() < column).any()


def _may_have_thousands(column: pl.Series) -> bool:
    """Whether 1.234 stands beside 950, and no 12.5 does. A sorted file starts with only one."""
    if column.dtype != pl.String or not column.str.contains(".", literal=True).any():
        return False
    has_short = column.str.contains(r"^[-+ ]*[1-9]\d\d? *$").any()
    return has_short and not column.str.contains(r"\.\d\d? *$").any()


def _amounts(column: pl.Series, layout: Layout) -> pl.Series:
    """Quickly, and only well enough to add up."""
    if column.dtype == pl.String:
        mark = layout.plain.get(column.name) or layout.decimals.get(",") or "."
        signs = {*"".join(column.drop_nulls().head(100)), *" ,.)"} - {*"0123456789-"}
        digits = column.str.replace_many(dict.fromkeys(signs, "") | {mark: ".", "−": "-", "(": "-"})
        column = digits.cast(pl.Float64, strict=False)
    codes = missing_values(layout.na, "number")
    return column.set(column.is_in(codes), None) if codes else column


@dataclass
class _Mended:
    """What is lost when a block is rewritten as regular CSV, by the positions of its rows."""

    # The cells of each record that had too few or too many.
    ragged: dict[int, list[str]] = field(default_factory=dict)
    # For each blank line, the row that follows it.
    gaps: Indices = field(default_factory=lambda: np.zeros(0, np.intp))
    unclosed: int | None = None

    def rewrite(self, data: bytes, layout: Layout) -> bytes:
        width, text, gaps, at = len(layout.names), io.StringIO(), array("q"), 0
        # A comment is free text, whose quotes need not pair.
        lines = re.sub(r"(?m)^# .*", lambda line: line[0].replace('"', "'"), data.decode())
        write = csv.writer(text).writerow
        try:
            for row, _ in split(lines, layout.separator, strict=True):
                if 1 < width > len(row) and not any(row):
                    gaps.append(at)
                    continue
                if any(row[width:]) or 1 < width > len(row):
                    self.ragged[at] = row
                write(row if len(row) == width else (row + [""] * width)[:width])
                at += 1
        except csv.Error:
            self.unclosed = at
        self.gaps = np.asarray(gaps)
        return text.getvalue().encode()

    def fault(self, at: int, problem: str) -> Piece:
        return Piece({}, 0, fault=(at + int(np.searchsorted(self.gaps, at, "right")), problem))

    def skipped(self, rows: Indices) -> Indices:
        """These rows and the blank lines, counted among all the records."""
        blank = self.gaps + np.arange(len(self.gaps))
        return np.sort(np.append(blank, rows + np.searchsorted(self.gaps, rows, "right")))


def _mostly_blank(data: bytes, layout: Layout) -> bool:
    """Polars would make a whole row of each blank line. One sample in each 64 kB shows them."""
    samples = b"".join(data[at : at + 256] for at in range(0, len(data), 1 << 16))
    return samples.count(b"\n") * len(layout.names) > len(samples)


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


def _describe(row: list[str], layout: Layout) -> str:
    if layout.separator in (SPACES, GAPS):
        remedy = "Write NA for a missing cell, and put quotes around text with spaces."
    elif len(row) > len(layout.names):
        remedy = f"Put quotes around a cell that holds {layout.separator!r}, or give --separator."
    else:
        remedy = "If the file is not cut short, add the empty cells."
    cells = f"{count(len(row), 'cell')} where the header has {len(layout.names)}"
    return f"has {cells}, and ends with {quote(row[-1])}. {remedy}"


def _notes(frame: pl.DataFrame, found: dict[int, str]) -> list[Note]:
    notes = []
    for what in sorted(set(found.values()) - {RULED_LINE}):
        rows = sorted(at for at in found if found[at] == what)
        (shown,) = rows_as_text(frame[rows[:1]])
        message = f"Skipped {count(len(rows), 'line')} holding {what}: {quote(shown)}."
        notes.append(Note("lines-skipped", message))
    return notes
