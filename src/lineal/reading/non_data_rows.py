"""Find the records of a text table that are not data: blanks, units, comments and footers."""

import re
from collections.abc import Collection, Iterator

import polars as pl

from lineal.reading.layout import NUMERIC, Layout
from lineal.reading.names import fold
from lineal.reading.spelling import NO_NUMBER

# A line with nothing on it, and a row whose cells are all empty.
BLANK, EMPTY, _UNITS = "blank", "empty", "units"
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$|\d+$)|//|```")
_RULE = re.compile(r"[-=_+:*\x1a]*")
_FOOTER = re.compile(r"(?i)\w: |^[*(©†]|^(?:sources?|notes?|copyright|end)\b|(?:\S+ ){3}")
_BARE = r"[-+]?[\d.,' ]+(?:[eE].*)?$"
# A few columns of numbers stand for all, in finding the records that need a closer look.
_WITNESSES = 4


def find_non_data(
    frame: pl.DataFrame, layout: Layout, misshapen: Collection[int], first: bool
) -> dict[int, str]:
    """What each such record is, by its position. The `first` piece may start with units."""
    lead = frame.to_series(0)
    odd = lead.is_null()
    if lead.dtype == pl.String:
        odd |= lead.str.contains(r"^\W|^$") | (lead.str.strip_chars() == layout.names[0])
    rows = odd.arg_true()
    for column in (frame.to_series(at) for at in layout.numeric[:_WITNESSES] if len(rows)):
        cells = column.gather(rows).cast(pl.String)
        rows = rows.filter(~cells.str.contains(NUMERIC).fill_null(False))
    suspects = sorted({*rows, *misshapen, *range(min(3, len(frame)) * first)})
    found: dict[int, str] = {}
    for at, record in zip(suspects, _records(frame, suspects), strict=True):
        on_top = first and at == len(found) < 3
        what = _kind_of(record, layout, at in misshapen, on_top)
        if what and not (what == _UNITS and has_usual_levels(frame, layout, at)):
            found[at] = what
    return found


def has_usual_levels(frame: pl.DataFrame, layout: Layout, at: int) -> bool:
    """Whether other rows share each of a row's first texts, which marks it as one of them."""
    texts = [frame.to_series(position) for position in layout.worded[:3]]
    return bool(texts) and all(c[int(at)] and (c == c[int(at)]).sum() > 1 for c in texts)


def find_footers(
    frame: pl.DataFrame, layout: Layout, found: dict[int, str], misshapen: Collection[int]
) -> dict[int, str]:
    """The notes that end a file, among any blank rows."""
    footers = {}
    for at in reversed(range(len(frame))):
        if at in found:
            continue
        (cells,) = _records(frame, [at])
        numbers, words = _numbers_and_words(cells, layout)
        disjoint = not numbers and len(cells) > 1 and not any(cells[1:])
        prose = _FOOTER.search(cells[0]) and (disjoint or (at in misshapen and numbers < 2))
        phrase = " " in cells[0] or at in misshapen  # one word may name a row of missing cells
        apart = disjoint and (words or (phrase and found.get(at - 1) in (BLANK, EMPTY)))
        if not (at and (prose or apart) and cells[0].isprintable()):
            break
        footers[at] = "a footer"
    return footers


def _records(frame: pl.DataFrame, rows: list[int]) -> Iterator[list[str]]:
    records = map(frame.row, rows)
    return (["" if cell is None else str(cell).strip() for cell in row] for row in records)


def _numbers_and_words(cells: list[str], layout: Layout) -> tuple[int, int]:
    """How many of each a record has in its first columns of numbers."""
    filled = [at for at in layout.numeric[:50] if cells[at].lower() not in NO_NUMBER]
    # Among bare numbers, "1000 t" is a word.
    forms = ((_BARE if layout.names[at] in layout.plain else NUMERIC, cells[at]) for at in filled)
    words = sum(not re.match(form + "|-?inf$", cell) for form, cell in forms)
    return len(filled) - words, words


def _kind_of(cells: list[str], layout: Layout, misshapen: bool, on_top: bool) -> str | None:
    if not any(cells):
        return None if len(cells) == 1 else BLANK if misshapen else EMPTY
    numbers, words = _numbers_and_words(cells, layout)
    if _COMMENT.match(cells[0]) and (misshapen or not any(cells[1:]) or words > numbers):
        return "a comment"
    if numbers > words:
        return None
    if len(cells) > 1 and _RULE.fullmatch("".join(cells)):
        return BLANK if misshapen or any(cell not in ("", "-", "--") for cell in cells) else EMPTY
    if 2 * sum(fold(a) == fold(b) for a, b in zip(cells, layout.names, strict=True)) > len(cells):
        return "the header again"
    # Where one word stands in a row that is otherwise whole, it may as well be a stray.
    stray = len(layout.numeric) == 1 and all(re.match(r"\w", cell) for cell in cells)
    return _UNITS if on_top and words > numbers and not stray else None
