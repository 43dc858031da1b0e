"""The layout of a text table, from its first lines: separator, header and columns of numbers."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import IO

import numpy as np
import polars as pl

from lineal.data import lazy
from lineal.errors import DataError, LinealError
from lineal.options import Options
from lineal.reading.dates import read_as
from lineal.reading.header import BARE, GAPS, NUMERIC, SPACES, Row, Sample
from lineal.reading.names import fold, header_names
from lineal.reading.spelling import CURRENCY, UNITS, are_markers, written_with
from lineal.reading.text_blocks import read_head

_SEPARATORS = (",", ";", "\t", "|", SPACES, GAPS, "^", "~", ":")
_SPELLED = {"tab": "\t", "\\t": "\t", "space": SPACES, "whitespace": SPACES, "\\s+": SPACES}
_FEW = 10
# What stands around a number's digits.
_SIGNS = rf"^(?:{CURRENCY}|[^\w.,])+|(?:{CURRENCY}|{UNITS}|[^\w.,])+$"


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
    # Those read with a point, though no cell has shown that it is not for thousands.
    unproven: frozenset[str]
    decimals: dict[str, str | None]
    # Whether only the lenient splitter reads the records right.
    loose: bool
    # The user's own spellings of a missing cell.
    na: tuple[str, ...]
    # The positions of the columns that were asked for.
    asked: frozenset[int]

    @lazy
    def worded(self) -> list[int]:
        """The positions of the other columns."""
        return sorted({*range(len(self.names))} - {*self.numeric})


def sniff(
    file: IO[bytes], label: str, wanted: Collection[str], options: Options
) -> tuple[Layout, int]:
    """The layout, and the byte at which the data starts.

    The header is the record that names the `wanted` columns, however it has to be split.
    """
    skipped = options.skip_rows or 0
    raw = read_head(file, label, skipped)
    head = raw.decode("utf-8-sig", "replace")
    head = head.split("\n", skipped)[-1] if head.count("\n") >= skipped else ""
    if not head.strip():
        raise DataError(f"{label} is empty{' after --skip-rows' if skipped else ''}.")
    # A repeated name is asked for with its number, as in "temp #2".
    keys = {fold(key) for name in wanted for key in (name, re.sub(r" #\d+$", "", name))}
    na = tuple(text.strip() for text in options.na or ())
    if options.separator is not None:
        separators = [_separator(options.separator)]
    else:
        separators = [mark for mark in _SEPARATORS if mark in head or mark in ",;"]
    given = options.skip_rows is not None
    best = max((Sample(head, mark, keys, na, given) for mark in separators), key=Sample.merit)
    if not given:
        best.check_header(label)
    names, separator = header_names(best.header()), best.separator
    body = [row for row in best.body if len(row) == len(names)]
    loose = separator in (SPACES, GAPS) or f'{separator} "' in head
    profile = _profile(names, body, separator, options, na)
    lines = skipped + best.ends[best.at]
    asked = frozenset(at for at, name in enumerate(names) if fold(name) in keys)
    start = sum(len(line) + 1 for line in raw.split(b"\n")[:lines])
    return Layout(separator, tuple(names), lines, best.at, *profile, loose, na, asked), start


def _separator(given: str) -> str:
    separator = _SPELLED.get(given, given)
    if not (isinstance(separator, str) and len(separator.encode()) == 1) or separator in '"\r\n':
        raise LinealError(f"--separator is one character, 'tab' or 'space', not {given!r}.")
    return separator


def _profile(
    names: list[str], body: list[Row], separator: str, options: Options, na: tuple[str, ...]
) -> tuple[tuple[int, ...], dict[str, str], frozenset[str], frozenset[str], dict[str, str | None]]:
    """The fields of a `Layout` that come from the cells, all columns at once."""
    cells = pl.Series([cell for row in body for cell in row], dtype=pl.String)
    texts = cells.str.strip_chars().replace(list(na), "")

    def tally(mask: pl.Series) -> np.ndarray:
        return mask.to_numpy().reshape(-1, len(names)).sum(axis=0)

    filled = tally(~are_markers(texts))
    numeric = 2 * tally(texts.str.contains(NUMERIC)) > filled
    digits = texts.str.replace_all(_SIGNS, "")
    marked = digits.str.contains(r"\d[.,]|[.,]\d")
    by_point, by_comma = (marked & digits.str.contains(written_with(mark)) for mark in ".,")
    points = numeric & (tally(by_point & ~by_comma) > 0)
    commas = numeric & (tally(by_comma & ~by_point) > 0) & ~points
    # As decimals, "305.900" and "127.800" would all end in a needless zero.
    padded = tally(by_point & by_comma & digits.str.ends_with("0"))
    # And what writes "1.200" as a decimal would not write "950" beside it.
    mixed = (tally(marked) > 0) & (tally(digits.str.contains(r"^[1-9]\d\d?$")) > 0)
    grouped = ~(points | commas) & (padded > 0)
    grouped &= mixed | ((padded >= _FEW) & (padded == tally(marked)))
    groups = {m for m in ".," if np.any(grouped & (tally(digits.str.contains(f"[{m}]")) > 0))}
    decimals = _decimals(points.any(), commas.any(), groups, separator)
    wary = (
        decimals.get(".", ".") != "." or commas.any() or separator == ";" or options.decimal == ","
    )
    # Commas beside points stay text, so that a model learns each column's own mark.
    marks = np.where(commas & ~points.any(), ",", np.where(points | ~(mixed | wary), ".", ""))
    bare = numeric & (2 * tally(texts.str.contains(BARE)) > filled)
    if options.date_format is not None:
        bare &= 2 * tally(read_as(texts, options.date_format).is_not_null()) <= filled
    converts = tally(cells.cast(pl.Float64, strict=False).is_null() & (cells != "")) == 0
    plain = {names[at]: str(marks[at]) for at in np.flatnonzero(bare)}
    converts &= points | (tally(marked) == 0)  # else later cells may show, as written, thousands
    clean = frozenset(names[at] for at in np.flatnonzero(bare & converts & (marks == ".")))
    unproven = frozenset(names[at] for at in np.flatnonzero(bare & ~points & (marks == ".")))
    return tuple(np.flatnonzero(numeric).tolist()), plain, clean, unproven, decimals


def _decimals(
    points: bool, commas: bool, groups: set[str], separator: str
) -> dict[str, str | None]:
    """The decimal mark for a column like "1.234", and for one like "1,234". None is doubt."""
    if points:
        return {".": ".", ",": None if commas else "."}
    if commas:
        return {".": None if separator == "," else ",", ",": ","}
    if not groups or separator == ";":
        return {}
    return dict.fromkeys(".,", None if "." in groups else ".")
