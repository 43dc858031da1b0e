"""Split the first lines of a text table by one separator, and find the header among them."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from statistics import mode

from lineal.errors import DataError
from lineal.limits import MAX_LINE_BYTES
from lineal.reading.names import fold
from lineal.reading.spelling import CURRENCY, NO_NUMBER

# Columns that are aligned by any run of spaces; or by runs of two, where cells hold single ones.
SPACES, GAPS = " ", "  "
NUMERIC = rf"^\s*[^\w\s]{{0,3}}(?:(?:{CURRENCY}) ?[-(]?)?\s?\d[^:/]*$"
BARE = r"^[-+]?\d*[.,]?\d+([eE][-+]?\d+)?$"
# The records that are split; and the last rows and first columns that show what data looks like.
_SAMPLE_ROWS, _TYPICAL = 500, 30

Row = list[str]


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


class Sample:
    """The first records that are not blank. The header is at `at`: the first, if it is `given`."""

    def __init__(
        self, head: str, separator: str, keys: set[str], na: Collection[str], given: bool
    ) -> None:
        self.separator, self._keys, self._quoted = separator, keys, '\n"' in head
        self._missing = NO_NUMBER | {text.lower() for text in na}
        filled = islice((pair for pair in split(head, separator) if any(pair[0])), _SAMPLE_ROWS)
        self.rows, self.ends = zip(*list(filled) or [([""], 1)], strict=True)
        late = self.rows[len(self.rows) // 2 :]
        self.width = mode(map(len, late))
        typical = [row for row in late if len(row) == self.width][-_TYPICAL:]
        self._filled = mode(len(row) - row.count("") for row in typical)
        columns = islice(zip(*typical, strict=True), _TYPICAL)
        self._numeric = [at for at, cells in enumerate(columns) if self._are_numbers(cells)]
        self._start = next((at for at, row in enumerate(self.rows) if self._is_data(row)), 0)
        self._ranks = {at: self._rank(at) for at in ([0] if given else self._candidates())}
        self.at = max(self._ranks, key=self._ranks.__getitem__)
        self.body = self.rows[self.at + 1 :]
        self.width = mode(map(len, self.body or [self.rows[self.at]]))

    def _are_numbers(self, cells: Collection[str]) -> bool:
        filled = [cell for cell in cells if cell.strip().lower() not in self._missing]
        return 2 * sum(bool(re.match(NUMERIC, cell)) for cell in filled) > len(filled)

    def _is_whole(self, row: Row) -> bool:
        """A title or a comment is not. R's header lacks one name."""
        fits = len(row) >= self.width - 1 and not any(row[self.width :])
        return fits and 2 * (len(row) - row.count("")) > self._filled and row[0][:2].strip() != "#"

    def _is_data(self, row: Row) -> bool:
        if len(row) != self.width or not self._is_whole(row):
            return False
        return not self._numeric or self._are_numbers([row[at] for at in self._numeric])

    def _candidates(self) -> list[int]:
        """What looks like the first row of data may be names, such as years. No later row is."""
        whole = [at for at in range(self._start) if self._is_whole(self.rows[at])]
        later = [
            at
            for at, row in enumerate(self.rows)
            if at > self._start and self._named(row) and self._is_whole(row)
        ]
        above = [*whole, *range(max(whole, default=-1) + 1, self._start + 1)]
        return above + [at for at in later if not self._is_data(self.rows[at])]

    def _named(self, row: Row) -> int:
        cells = fold("\0".join(row)).split("\0")
        return len(self._keys.intersection(map(str.strip, [*cells, cells[0].lstrip("#")])))

    def _rank(self, at: int) -> tuple[int, bool, bool, bool]:
        row, named = self.rows[at], self._named(self.rows[at])
        uncommented = self._is_whole(row) and not row[0].startswith(("#", "%", "//"))
        cells = len(row) - (row[0] == "#" and len(row) > self.width)
        return named, at <= self._start, uncommented, named > 0 and cells == self.width

    def merit(self) -> tuple[float, ...]:
        """The right separator splits a line into the names asked for, and the rest into as many."""
        fitting = sum(len(row) == self.width for row in self.body) / max(len(self.body), 1)
        made, exact = (len(row) == self.width for row in (self.header(), self.rows[self.at]))
        named, several = self._ranks[self.at][0], self.width > 1
        return named, several and (exact if named else made), made, round(fitting, 1), exact

    def check_header(self, label: str) -> None:
        """Refuse a header that may be a title or a row of data."""
        best, row, line = self._ranks[self.at], self.rows[self.at], self.ends[self.at]
        for at in range(self.at + 1, self._start):
            if best[0] and self._ranks.get(at) == best and self.rows[at] != row:
                raise DataError(
                    f"In {label}, line {line} or line {self.ends[at]} may be the header. Give "
                    f"--skip-rows {line - 1} or --skip-rows {self.ends[at] - 1}."
                )
        cells = [row[at].strip() for at in self._numeric] if self._is_data(row) else []
        cells = [cell for cell in cells if cell.lower() not in self._missing]
        if cells and all(re.match(BARE, cell) for cell in cells) and not _are_names(cells):
            raise DataError(
                f"{label} has no header: line {line} looks like data. Please add a row of names "
                f"above it, or give --skip-rows {line - 1} if those are the names."
            )

    def header(self) -> Row:
        """The names, made as many as the cells of a row where the reason is plain."""
        names = list(self.rows[self.at])
        if names[0] == "#" and len(names) > self.width:
            del names[0]
        elif fold(names[0]) not in self._keys:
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
        return ["", *names] if len({*leads}) == len(leads) and (self._quoted or bare) else names


def _are_names(numbers: list[str]) -> bool:
    """Years are, and a count such as pandas' 0, 1, 2."""
    years = all(re.fullmatch(r"(1[89]|20)\d\d([01]\d)?", number) for number in numbers)
    return years or (len(numbers) > 1 and numbers == [*map(str, range(len(numbers)))])
