"""Find the records of a text table that are not data: units, comments, totals and footers."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from lineal.tables.layout import NUMERIC, Layout
from lineal.tables.names import fold
from lineal.tables.spelling import NO_NUMBER, read_numbers

_SUMS = "totals?|totale|totaal|sum|summe|gesamt|insgesamt|somme|suma|합계|총계|소계|계|合計|合计|总计|итого"
_MEANS = "average|avg|mean|평균|平均"
_TOTAL = rf"(?i)^\W*(?:(?:grand|sub)\W?)?(?:{_SUMS}|{_MEANS}|all|overall|전체)\W*$"
# "North total" or "Total sales" may be a name, so only its numbers can make it a total.
_MAYBE_TOTAL = rf"{_TOTAL}|^\W*(?:sub\W?)?total\b|total\W*$"
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$)|//|```")
_RULE = re.compile(r"[-=_+:*\x1a]*")
_FOOTER = re.compile(r"(?i)\w: |^[*(©†]|^(?:sources?|notes?|copyright|end)\b|(?:\S+ ){3}")
# Footers are sought in this many last records, and a few columns of numbers stand for all.
_TAIL, _WITNESSES = 40, 4


def find_remarks(
    frame: pl.DataFrame, layout: Layout, misshapen: set[int], first: bool, last: bool
) -> dict[int, str]:
    """What each such record is, by its position. `first` and `last` place the piece in its file."""
    numeric = [layout.names[at] for at in layout.numeric]
    held = [_holds_number(frame[name]) for name in numeric[:_WITNESSES]]
    bare = np.flatnonzero(~np.logical_or.reduce(held)) if held else np.arange(len(frame))
    ends = [*range(min(2, len(frame)) * first)]
    odd = sorted({*bare.tolist(), *misshapen, *ends})
    found: dict[int, str] = {}
    for at, cells in zip(odd, _texts(frame[odd]), strict=True):
        if what := _remark(cells, layout, at in misshapen, first and at == len(found) and at < 2):
            found[at] = what
    if last:
        found |= _footers(frame, layout, found, misshapen)
    if numeric:
        found |= _totals(frame, numeric, found, first, last)
    return found


def _texts(frame: pl.DataFrame) -> Iterator[list[str]]:
    return (["" if c is None else str(c).strip() for c in row] for row in frame.iter_rows())


def _holds_number(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.String:
        return column.str.contains(NUMERIC).fill_null(False).to_numpy()
    return column.is_not_null().to_numpy() if column.null_count() else np.ones(len(column), bool)


def _numbers_and_words(cells: list[str], layout: Layout) -> tuple[int, int]:
    """How many of each a record has in the columns of numbers."""
    filled = [cells[at] for at in layout.numeric if cells[at].lower() not in NO_NUMBER]
    words = sum(not re.match(NUMERIC + r"|-?inf$", cell) for cell in filled)
    return len(filled) - words, words


def _remark(cells: list[str], layout: Layout, misshapen: bool, on_top: bool) -> str | None:
    text = "".join(cells)
    if not text:
        return "blank" if len(cells) > 1 else None
    numbers, words = _numbers_and_words(cells, layout)
    if _COMMENT.match(cells[0]) and (misshapen or not any(cells[1:])):
        return "a comment"
    if not numbers and len(cells) > 1 and _RULE.fullmatch(text):
        return "blank"
    if sum(fold(a) == fold(b) for a, b in zip(cells, layout.names, strict=True)) * 2 > len(cells):
        return "the header again"
    return "units" if on_top and words > numbers and not _is_data(cells, layout) else None


def _is_data(cells: list[str], layout: Layout) -> bool:
    """Whether a first record with one word for a number is still an ordinary row."""
    word = max((cells[at] for at in layout.numeric), key=len)
    labelled = len(layout.numeric) == 1 and all(cells)
    return labelled and len(word) > 3 and word[0] not in "(["


def _footers(
    frame: pl.DataFrame, layout: Layout, found: dict[int, str], misshapen: set[int]
) -> dict[int, str]:
    footers = {}
    for at in range(len(frame) - 1, max(len(frame) - _TAIL, 0), -1):
        if at in found:
            continue
        (cells,) = _texts(frame[at])
        numbers, words = _numbers_and_words(cells, layout)
        lone = not numbers and len(cells) > 1 and not any(cells[1:])
        prose = _FOOTER.search(cells[0]) and (lone or (at in misshapen and numbers < 2))
        apart = lone and (words or found.get(at - 1) == "blank")
        if not (prose or apart) or not "".join(cells).isprintable():
            break
        footers[at] = "a footer"
    return footers


def _totals(
    frame: pl.DataFrame, numeric: list[str], found: dict[int, str], first: bool, last: bool
) -> dict[int, str]:
    """Rows whose numbers add up other rows, and rows at the end that say that they do."""
    rows = np.delete(np.arange(len(frame)), list(found))
    texts = [column for column in frame[:, :3] if column.dtype == pl.String]
    labelled = _labelled(texts, _MAYBE_TOTAL, len(frame))
    ends = [*rows[: int(first)], *rows[len(rows) - last :]]
    suspects = sorted({*rows[labelled[rows]].tolist(), *map(int, ends)})
    if not suspects or len(rows) < 3:
        return {}
    names = numeric[: 4 * _WITNESSES]
    values = np.column_stack([_roughly(frame[name]) for name in names])
    data = np.where(labelled[:, None], np.nan, values)
    data[list(found)] = np.nan
    totals = {}
    bounds = [-1, *np.flatnonzero(labelled).tolist(), len(frame)]
    for before, at, after in zip(bounds, bounds[1:], bounds[2:], strict=False):
        spans = [data[before + 1 : at], data[at + 1 : after], *[data] * (at in ends)]
        if at not in found and any(_adds_up(values[at], span, 1) for span in spans):
            totals[at] = "a total"
    for at in ends:
        others = np.delete(data, at, axis=0)
        if not labelled[at] and len(rows) > 5 and _adds_up(values[at], others, 2, first and last):
            totals[int(at)] = "a total"
    return totals | (_closing(rows, texts, totals) if last else {})


def _labelled(texts: list[pl.Series], pattern: str, n: int) -> np.ndarray:
    masks = [column.str.contains(pattern).fill_null(False).to_numpy() for column in texts]
    return np.logical_or.reduce([np.zeros(n, bool), *masks])


def _closing(rows: Any, texts: list[pl.Series], totals: dict[int, str]) -> dict[int, str]:
    """The last rows, while their label says "total" and is not a level of other rows."""
    closing = {}
    for at in rows[::-1][:_TAIL].tolist():
        own = (c for c in texts if c[at] and re.match(_TOTAL, c[at]) and (c == c[at]).sum() == 1)
        if at not in totals and next(own, None) is None:
            break
        closing[at] = "a total"
    return closing


def _roughly(column: pl.Series) -> np.ndarray:
    """A column's numbers, by whichever decimal mark reads more of them."""
    if column.dtype != pl.String:
        return column.to_numpy()
    numbers = read_numbers(column.str.strip_chars())
    if numbers is None:
        return np.full(len(column), np.nan)
    return min(numbers["."], numbers[","], key=pl.Series.null_count).to_numpy()


def _adds_up(row: np.ndarray, others: np.ndarray, least: int, whole: bool = True) -> bool:
    """Whether a row is the sum of others in `least` columns and in half of those that can tell.

    If the others are not the `whole` file, a total is at least their sum.
    """
    with np.errstate(all="ignore"):
        sums, sizes = np.nansum(others, axis=0), np.abs(others)
        telling = np.isfinite(row) & ((sizes > 0).sum(axis=0) >= 2)
        # Rounded cells add up only roughly; and a sum that cancels is no larger than one cell.
        telling &= np.abs(sums) > np.fmax.reduce(sizes, axis=0, initial=0)
        exact = len(others) < 20 and np.all(sums == np.rint(sums))
        close = np.abs(row - sums) <= (0 if exact else 2e-3) * np.abs(sums)
        fits = np.count_nonzero(telling & (close if whole else row / sums >= 1))
    return fits >= least and 2 * fits >= np.count_nonzero(telling)
