"""The layout of a text table, from its first lines: separator, header and columns of numbers."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from lineal.data import lazy
from lineal.errors import DataError, LinealError
from lineal.limits import MAX_LINE_BYTES
from lineal.options import Options
from lineal.reading.names import fold, header_names
from lineal.reading.spelling import are_markers, read_as, written_with

# Columns that are aligned by any run of spaces; or by runs of two, where cells hold single ones.
SPACES, GAPS = " ", "  "
_SEPARATORS = (",", ";", "\t", "|", SPACES, GAPS)
_SPELLED = {"tab": "\t", "\\t": "\t", "space": SPACES, "whitespace": SPACES, "\\s+": SPACES}
_SAMPLE_ROWS, _FEW = 500, 10
NUMERIC = r"^\s*[^\w\s]{0,3}\s?\d[^:/]*$"

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """The data starts after `header_lines` lines."""

    separator: str
    names: tuple[str, ...]
    header_lines: int
    title_lines: int
    # The positions of the columns that mostly hold numbers.
    numeric: tuple[int, ...]
    # Columns of bare numbers, with the decimal mark that they may hold: ".", "," or none.
    plain: dict[str, str]
    # Those of them that the CSV parser can convert by itself.
    clean: frozenset[str]
    decimals: dict[str, str | None]
    # Whether only the lenient splitter reads the records right.
    loose: bool

    @lazy
    def worded(self) -> list[int]:
        """The positions of the other columns."""
        return sorted({*range(len(self.names))} - {*self.numeric})


def split(text: str, separator: str, strict: bool = False) -> Iterator[tuple[Row, int]]:
    """Each record's cells, and the number of lines that have been read by its end."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    if separator in (SPACES, GAPS):
        text = "\n".join(map(str.strip, text.split("\n")))
        text = text.replace("\t", " ") if separator == SPACES else re.sub(r"[ \t]{2,}", "\t", text)
        separator = " " if separator == SPACES else "\t"
    lines = io.StringIO(text, newline="\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((row, reader.line_num) for row in reader)


def sniff(head: str, label: str, wanted: Collection[str], options: Options) -> Layout:
    """The header is the record that names the `wanted` columns, however it has to be split."""
    skipped = options.skip_rows or 0
    head = head.split("\n", skipped)[-1] if head.count("\n") >= skipped else ""
    if not head.strip():
        raise DataError(f"{label} is empty{' after --skip-rows' if skipped else ''}.")
    keys = {fold(name) for name in wanted}
    if options.separator is not None:
        separators = [_separator(options.separator)]
    else:
        separators = [mark for mark in _SEPARATORS if mark in head or mark in ",;"]
    first_only = options.skip_rows is not None
    best = max((_Guess(head, mark, keys, first_only) for mark in separators), key=_Guess.merit)
    if not best.named and options.separator is None:
        import clevercsv

        dialect = clevercsv.Detector().detect(head[:20_000], delimiters=[*",;\t|: ~^"])
        best = _Guess(head, getattr(dialect, "delimiter", "") or ",", keys, first_only)
    names = header_names(best.header())
    body = [row for row in best.body if len(row) == len(names)]
    loose = best.separator in (SPACES, GAPS) or f'{best.separator} "' in head
    numeric, plain, clean, decimals = _profile(names, body, best.separator, options)
    lines = skipped + best.ends[best.at]
    titles = sum(any(row) for row in best.rows[: best.at])
    return Layout(
        best.separator, tuple(names), lines, titles, numeric, plain, clean, decimals, loose
    )


def _separator(given: str) -> str:
    separator = _SPELLED.get(given, given)
    if not (isinstance(separator, str) and len(separator.encode()) == 1) or separator in '"\r\n':
        raise LinealError(f"--separator is one character, 'tab' or 'space', not {given!r}.")
    return separator


class _Guess:
    """The first records by one separator, and the likeliest header among them."""

    def __init__(self, head: str, separator: str, keys: set[str], first_only: bool) -> None:
        self.separator, self.keys, self.quoted = separator, keys, '\n"' in head
        self.rows, self.ends = zip(*islice(split(head, separator), _SAMPLE_ROWS), strict=True)
        filled = [at for at, row in enumerate(self.rows) if any(row)] or [0]
        self.width = _commonest([len(self.rows[at]) for at in filled[len(filled) // 2 :]])
        ranks = {at: self._rank(self.rows[at]) for at in filled[: 1 if first_only else None]}
        self.at = max(ranks, key=ranks.__getitem__)
        self.named = ranks[self.at][0]
        self.body = [row for row in self.rows[self.at + 1 :] if any(row)]
        self.width = _commonest([len(row) for row in self.body] or [len(self.rows[self.at])])

    def _rank(self, row: Row) -> tuple[int, bool, bool]:
        cells = fold("\0".join(row)).split("\0")
        named = len(self.keys.intersection(map(str.strip, [*cells, cells[0].lstrip("#")])))
        return named, 2 * (len(row) - row.count("")) > self.width, not cells[0].startswith("#")

    def merit(self) -> tuple[int, bool, float, bool]:
        fitting = sum(len(row) == self.width for row in self.body) / max(len(self.body), 1)
        made, given = (len(row) == self.width for row in (self.header(), self.rows[self.at]))
        return self.named, made, round(fitting, 1), given

    def header(self) -> Row:
        """The names, made as many as the cells of a row where the reason is plain."""
        names = list(self.rows[self.at]) or [""]
        if names[0] == "#" and len(names) > self.width:
            del names[0]
        elif fold(names[0]) not in self.keys:
            names[0] = names[0].removeprefix("# ")
        while len(names) > self.width and not names[-1]:
            names.pop()
        if len(names) + 1 != self.width:
            return names
        if not any(row[-1] for row in self.body if len(row) == self.width):
            return [*names, ""]
        # R gives no name to its row names, which are quoted, or else words or counts from 0 or 1.
        leads = [row[0] for row in self.body]
        bare = self.separator != "," and (
            "".join(leads[:3]) in "0123" or not re.match(NUMERIC, leads[0])
        )
        return ["", *names] if len({*leads}) == len(leads) and (self.quoted or bare) else names


def _commonest(values: list[int]) -> int:
    return Counter(values).most_common(1)[0][0]


def _profile(
    names: list[str], body: list[Row], separator: str, options: Options
) -> tuple[tuple[int, ...], dict[str, str], frozenset[str], dict[str, str | None]]:
    """The fields of a `Layout` that come from the cells, all columns at once."""
    cells = pl.Series([cell for row in body for cell in row], dtype=pl.String)
    texts = cells.str.strip_chars()

    def tally(mask: pl.Series) -> np.ndarray:
        return mask.to_numpy().reshape(-1, len(names)).sum(axis=0)

    filled = tally(~are_markers(texts))
    numeric = 2 * tally(texts.str.contains(NUMERIC)) > filled
    digits = texts.str.replace_all(r"^[^\w.,]+|[^\w.,]+$", "")
    marked = digits.str.contains(r"\d[.,]|[.,]\d")
    by_point, by_comma = (marked & digits.str.contains(written_with(mark)) for mark in ".,")
    points = numeric & (tally(by_point & ~by_comma) > 0)
    commas = numeric & (tally(by_comma & ~by_point) > 0) & ~points
    # As decimals, "305.900" and "127.800" would all end in a needless zero.
    rounded = tally(marked & by_point & by_comma & digits.str.ends_with("0"))
    # And what writes "1.200" as a decimal would not write "950" beside it.
    mixed = (rounded > 0) & (tally(digits.str.contains(r"^[1-9]\d\d$")) > 0)
    grouped = np.any(((rounded >= _FEW) & (rounded == tally(marked))) | mixed)
    decimals = _decimals(points.any(), commas.any(), bool(grouped), separator)
    wary = (
        decimals.get(".", ".") != "." or commas.any() or separator == ";" or options.decimal == ","
    )
    marks = np.where(commas, ",", np.where(points | (not wary), ".", ""))
    bare = numeric & (2 * tally(texts.str.contains(r"^[-+]?\d*[.,]?\d+([eE].*)?$")) > filled)
    if options.date_format is not None:
        bare &= 2 * tally(read_as(texts, options.date_format).is_not_null()) <= filled
    converts = tally(cells.cast(pl.Float64, strict=False).is_null() & (cells != "")) == 0
    plain = {names[at]: str(marks[at]) for at in np.flatnonzero(bare)}
    clean = frozenset(names[at] for at in np.flatnonzero(bare & converts & (marks == ".")))
    return tuple(np.flatnonzero(numeric).tolist()), plain, clean, decimals


def _decimals(points: bool, commas: bool, grouped: bool, separator: str) -> dict[str, str | None]:
    """The decimal mark for a column like "1.234", and for one like "1,234". None is doubt."""
    if points:
        return {".": ".", ",": None if commas else "."}
    if commas:
        return {".": None if separator == "," else ",", ",": ","}
    return {".": None, ",": "."} if grouped and separator != ";" else {}
