"""Find the records of a text table that are not data: blanks, units, comments and footers."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from operator import eq

import numpy as np
import polars as pl

from lineal.data import Indices, Mask, lazy
from lineal.reading.header import NUMERIC
from lineal.reading.layout import Layout
from lineal.reading.names import fold
from lineal.reading.spelling import CURRENCY, NO_NUMBER, UNITS
from lineal.reading.totals import rows_named_total

RULED_LINE, SECOND_TABLE, _UNITS = "a rule", "a second table", "units or descriptions"
_COMMENT = re.compile(r"#(?!\d|N/A)|//|```")
_RULE = re.compile(r"[-=_+:]*[-=_]{3}[-=_+:]*")
# Words that start a footer, and no name; and those that do in a line with too few cells.
_CREDIT = re.compile(
    r"(?i)(?:sources?|notes?|quelle|fuente|출처|자료) ?[:：]|[©※]|[*†]+ |\(\d+ rows?"
)
_PROSE = re.compile(r"(?i)\w: |^[(*†]|^(?:sources?|notes?|copyright|end)\b|^\d+ rows?|(?:\S+ ){3}")
# Units leave the first cell empty, or put it in brackets.
_NO_NAME = re.compile(r"(?i)$|units?$|[(\[]")
# What describes a column: its unit, or in a survey its question and that question's key.
_HEADING = re.compile(rf'\W?(?:{UNITS}|{CURRENCY}|%)\W?|\D+ \D+\?|\{{".*\}}')
_DIGITS = r"[-+]?[\d.,' ]+(?:[eE].*)?$"
# A few columns of numbers stand for all, in finding the records that need a closer look.
_WITNESSES = 4


@dataclass(frozen=True)
class Lines:
    """The `ragged` rows had too few or too many cells. Those in `gaps` follow a blank line."""

    frame: pl.DataFrame
    layout: Layout
    ragged: Collection[int]
    gaps: Indices

    def non_data(self, first: bool, last: bool, aligned: bool) -> dict[int, str]:
        """What each such row is, but for the empty ones."""
        found: dict[int, str] = {}
        for at in self._suspects(first):
            on_top = first and at == len(found) + self._empty[: min(at, 3)].sum() < 3
            if what := self._kind(at, on_top, aligned):
                found[at] = what
        if aligned:
            found |= dict.fromkeys(self._unscorable_totals(), "a total")
        if last:
            found |= dict.fromkeys(self._footers(found, aligned), "a footer")
        return found

    def staying(self, found: Collection[int], aligned: bool) -> Mask:
        """The rows other than those `found`. Empty ones stay only if `aligned`."""
        keep = np.ones(len(self.frame), bool) if aligned else ~self._empty
        for at in found:
            keep[at] = False
            while at and self._empty[at - 1]:  # it only sets that row apart
                at -= 1
                keep[at] = False
        return keep

    def _unscorable_totals(self) -> pl.Series:
        """The rows that start with such a label, where a model reads numbers or dates."""
        lead = self.frame.to_series(0)
        read = 0 in self.layout.asked and lead.dtype == pl.String
        has_digits = read and lead.head(20).str.contains(r"^\W?\d").mode().any()
        return rows_named_total(lead) if has_digits else lead.clear()

    def _has_usual_levels(self, at: int) -> bool:
        """Whether other rows share each of a row's first texts, which marks it as one of them."""
        texts = [self.frame.to_series(position) for position in self.layout.worded[:3]]
        return bool(texts) and all(c[at] and (c == c[at]).sum() > 1 for c in texts)

    @lazy
    def _empty(self) -> Mask:
        if self.frame.width == 1 or not self.frame.to_series(0).has_nulls():
            return np.zeros(len(self.frame), bool)
        return self.frame.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()

    def _suspects(self, first: bool) -> list[int]:
        lead = self.frame.to_series(0)
        odd = lead.is_null()
        if lead.dtype == pl.String:
            odd |= lead.str.contains(r"^\W|^$") | lead.str.strip_chars().is_in(self.layout.names)
        rows = (odd & pl.Series(~self._empty)).arg_true()
        for at in self.layout.numeric[:_WITNESSES] if len(rows) else ():
            cells = self.frame.to_series(at).gather(rows).cast(pl.String)
            rows = rows.filter(~cells.str.contains(NUMERIC).fill_null(False))
        return sorted({*rows, *self.ragged, *range(min(3, len(self.frame)) * first)})

    def _kind(self, at: int, on_top: bool, aligned: bool) -> str | None:
        cells, layout, ragged = self._cells(at), self.layout, at in self.ragged
        numbers, words = self._numbers_and_words(cells)
        if _COMMENT.match(cells[0]) and self._is_text(at, aligned):
            return "a comment"
        if ragged and not "".join(cells).strip("-=_+:*\x1a"):
            return RULED_LINE
        if len(cells) > 1 and _RULE.fullmatch("".join(cells)) and max(map(len, cells)) > 2:
            # Dashes also stand for missing cells, but not under the header of a drawn table.
            drawn = on_top and layout.separator not in ",;\t"
            return RULED_LINE if drawn or self._is_text(at, aligned) else None
        own, names = (
            [fold(text).replace(" ", "") for text in row] for row in (cells, layout.names)
        )
        same, named = sum(map(eq, own, names)), len({*own} & {*names})
        # Among text alone, a column "married" may well hold "married".
        is_copy = same == len(cells) and (layout.numeric or not aligned)
        if is_copy or (2 * named > len(cells) and len(words) >= max(numbers, 1)):
            is_new = same < named or (not on_top and self._is_set_apart(at))
            return SECOND_TABLE if is_new else "the header again"
        numbers += sum(bool(re.match(r"[<>≤≥]=? ?[\d.,]", word)) for word in words)
        if not on_top or numbers or not words or self._has_usual_levels(at):
            return None
        # "TBD" is no unit. But a fit loses nothing with a row that has only words for numbers.
        unusable = _NO_NAME.match(cells[0]) or (len(words) > 1 and not aligned)
        describes = same or any(map(_HEADING.fullmatch, words))
        return _UNITS if describes or (unusable and self._is_text(at, aligned)) else None

    def _is_text(self, at: int, aligned: bool) -> bool:
        """Whether a row cannot be used. A name among empty cells may be one to predict for."""
        cells = self._cells(at)
        numbers, words = self._numbers_and_words(cells)
        if aligned:
            read = [cell if i in self.layout.asked else "" for i, cell in enumerate(cells)]
            words = self._numbers_and_words(read)[1]
        return at in self.ragged or (not numbers and bool(words or not (aligned or any(cells[1:]))))

    def _footers(self, found: dict[int, str], aligned: bool) -> list[int]:
        """Of the last rows that hold only text, those from the first that cannot be data."""
        texts: list[int] = []
        footers = 0
        for at in map(int, np.flatnonzero(~self._empty)[:0:-1]):
            if at in found:
                continue
            cells, ragged = self._cells(at), at in self.ragged
            numbers, _ = self._numbers_and_words(cells)
            alone = not numbers and len(cells) > 1 and not any(cells[1:])
            prose = ragged and numbers < 2 and _PROSE.search(cells[0])
            if not ((alone or prose) and cells[0].isprintable()):
                break
            texts.append(at)
            # A short line may be a row that was cut, and one word may name a row of empty cells.
            apart = self._follows_gap(at) if ragged else " " in cells[0] or not aligned
            if prose or _CREDIT.match(cells[0]) or (apart and self._is_text(at, aligned)):
                footers = len(texts)
        return texts[:footers]

    def _is_set_apart(self, at: int) -> bool:
        """By a blank or a title, where files that were joined would have a row of data."""
        if not at or self.frame.width == 1:
            return False
        above = self._cells(at - 1)
        numbers, words = self._numbers_and_words(above)
        title = at - 1 in self.ragged or sum(map(bool, above)) < 2 or (words and not numbers)
        return bool(title) or self._follows_gap(at)

    def _follows_gap(self, at: int) -> bool:
        after_blank = np.searchsorted(self.gaps, at, "right") > np.searchsorted(self.gaps, at)
        return bool(after_blank or (at and self._empty[at - 1]))

    def _cells(self, at: int) -> list[str]:
        return ["" if cell is None else str(cell).strip() for cell in self.frame.row(at)]

    def _numbers_and_words(self, cells: list[str]) -> tuple[int, list[str]]:
        """Among a row's cells in the first columns of numbers: how many are, and the others."""
        layout, numbers, words = self.layout, 0, []
        for at in layout.numeric[:50]:
            # Among bare numbers, "1000 t" is a word.
            form = _DIGITS if layout.names[at] in layout.plain else NUMERIC
            if re.match(form + "|-?inf$", cells[at]) and cells[at] not in NO_NUMBER:
                numbers += 1
            elif cells[at].lower() not in NO_NUMBER and cells[at] not in layout.na:
                words.append(cells[at])
        return numbers, words
