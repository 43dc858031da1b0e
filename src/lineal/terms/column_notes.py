"""What to tell the user about the columns: those left out, how others were read, and doubts."""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from functools import partial

import numpy as np

from lineal.data import Floats
from lineal.notes import Note, listing, quote
from lineal.reading.cells import Numbers, level_of
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.dates import CLOCK, DAY_FIRST, MONTH_FIRST, TWO_PARTS
from lineal.reading.names import UNNAMED, fold
from lineal.reading.notation import in_formula, ways_out
from lineal.reading.profiles import ColumnProfile, look_alikes
from lineal.reading.spelling import CURRENCY
from lineal.reading.table import Table

IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|(zip|post(al)?)[\W_]?code)|^zip)$|[a-z]I[dD]$")
_ORDERS = {DAY_FIRST: " (day first)", MONTH_FIRST: " (month first)"}
_TIMES = {
    CLOCK: "counted in days: 12:00:00 is 0.5",
    TWO_PARTS: "counted in its first part: 12:30 is 12.5",
}
# What surveys and instruments write for a missing number.
_MISSING_CODE = re.compile(r"-9|-?9+[789](\.9+)?|-?(7{2,}|8{2,})|-200|-32768")
_WORDED_NUMBER, _MANY_LEVELS = re.compile(r"[^\W\d]+:? [1-9]\d{0,8}"), 12
_MOST_NAMED = 8
_LIKE_A_DATE = re.compile(
    r"(?i)(^|\D)(19|20)\d\d\D\d|\d\D+(19|20)\d\d($|\D)|^(19|20)\d{6}T|^(\dQ|Q\d\W)\d\d$"
    r"|^(?=.*\d\d)[\d\W]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[\d\W]*$"
)
# Numbers that may be dates, and what to do if so. As a number, October 1995 is 1995.1.
_DIGITS_OF_DATES = {
    re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d"): "a date, give --date-format %Y%m%d",
    re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])"): "a month, give --date-format %Y%m",
    re.compile(r"(1[89]|20)\d\d\.(0[1-9]|1[12]?)"): "a month, write it as 1995-01",
    re.compile(r"(1[0-2]?|[2-9])\.(19|20)\d\d?"): "a month, give --date-format %m.%Y",
}


def left_out(table: Table, reasons: dict[str, str]) -> list[Note]:
    """A note for each column, or for many that share a reason."""
    alike = defaultdict(list)
    for name, reason in reasons.items():
        if table.profiles[name]["filled"] or not name.startswith(UNNAMED):
            dated = _may_be_dates(table.profiles[name])
            alike[reason + " (if it holds dates, give --date-format)" * dated].append(quote(name))
    messages = []
    for reason, names in alike.items():
        if len(names) > 3:
            messages.append(f"Left out {', '.join(names)}, each of which {reason}.")
        else:
            messages += [f"Left out {name}, which {reason}." for name in names]
    return [Note("column-left-out", message) for message in messages]


def column_notes(table: Table, columns: list[Column], doubts: dict[str, str]) -> list[Note]:
    """Of the columns that the model reads. `doubts` say why some may not belong in it."""
    notes = [*_readings(table, columns), *_missing_codes(table, columns)]
    notes += _unmatched_codes(table, columns)
    doubted = defaultdict(list)
    for column in columns:
        if column.name in doubts:
            doubted[doubts[column.name]].append(column.name)
        name, found = quote(column.name), table.profiles[column.name]
        ends = [level_of(round(end, 4)) for end in (found.low, found.high)]
        if not column.levels and IDENTIFIER.search(column.name) and found.high > 1:
            message = f"{name} is fitted as a number, but is named as a code."
            notes.append(Note("doubtful-column", message + ways_out(column.name)))
        for digits, remedy in _DIGITS_OF_DATES.items():
            if not column.levels and all(map(digits.fullmatch, ends)):
                message = f"{name} is fitted as a number: if it is {remedy}."
                notes.append(Note("doubtful-column", message))
        if column.kind == "text" and (groups := look_alikes(column.levels)):
            levels = listing([*map(quote, groups[0])])
            message = f"{name} has the levels {levels}: if they are one, respell them."
            notes.append(Note("similar-levels", message))
        if "NA" in column.levels and found.declared is None:
            message = f"{name} holds places, so 'NA' is a level: if it means missing, give --na NA."
            notes.append(Note("missing-code", message))
        if len(column.levels) > _MANY_LEVELS and _may_be_dates(found):
            message = f"{name} is fitted as levels: if it holds dates, give their --date-format."
            notes.append(Note("doubtful-column", message))
        if _are_worded_numbers(column.levels):
            message = f"{name} is fitted as levels: if {quote(column.levels[0])} is a quantity, "
            notes.append(Note("doubtful-column", message + "write only its number."))
    for doubt, names in doubted.items():
        subject = "Each of " * bool(names[1:]) + listing([*map(quote, names)], _MOST_NAMED)
        removal = " - ".join([".", *map(in_formula, names[:_MOST_NAMED])])
        remedy = f'leave it out of --features, or write "{removal}" in --formula'
        notes.append(Note("doubtful-column", f"{subject} {doubt}: if so, {remedy}."))
    return notes


def _may_be_dates(found: ColumnProfile) -> bool:
    """Whether it is text in which each cell has a year, or a month's name, beside other digits."""
    is_listed = found.kind == "text" and found.declared is None and not found["many"]
    return is_listed and all(map(_LIKE_A_DATE.search, found.present_texts() or [""]))


def _are_worded_numbers(levels: tuple[str, ...]) -> bool:
    """Many levels of one word and a number that skips, as "Room 1" to "Room 30" do not."""
    if len(levels) <= _MANY_LEVELS or not all(map(_WORDED_NUMBER.fullmatch, levels)):
        return False
    words, numbers = zip(*(level.split() for level in levels), strict=True)
    return len({*words}) == 1 and np.ptp([*map(int, numbers)]) >= len(levels)


def _readings(table: Table, columns: list[Column]) -> list[Note]:
    """Notes on each reading that the user might have meant otherwise."""
    alike = defaultdict(list)
    for column in columns:
        found, name = table.profiles[column.name], quote(column.name)
        if column.kind == "date" and not column.levels:
            order = _ORDERS.get(column.date_format or "", "")
            if years := found.short_years:
                order += f" of the years {min(years)} to {max(years)}"
            alike["date-trend", f"as dates{order}, counted in days since 1970-01-01"].append(name)
        if column.kind == "number" and "number" in found.doubts:
            alike["number-format", f"with {quote(column.decimal)} as the decimal mark"].append(name)
        if column.unit in _TIMES:
            alike["durations", f"as {column.unit}, {_TIMES[column.unit]}"].append(name)
        elif column.unit and not re.fullmatch(CURRENCY, column.unit):
            alike["number-format", f"without the unit: 12 {column.unit} is 12"].append(name)
        if column.spellings:
            pairs = ", ".join(f"{quote(a)} as {quote(b)}" for a, b in column.spellings[:5])
            alike["spellings-merged", f"with {pairs}"].append(name)
    return [Note(kind, f"Read {', '.join(names)} {how}.") for (kind, how), names in alike.items()]


def _missing_codes(table: Table, columns: list[Column]) -> Iterator[Note]:
    """An end of a column's range that looks like a code, and stands apart from its other values."""
    suspects = [
        (column, end)
        for column in columns
        if column.kind == "number" and not column.levels
        for end in (table.profiles[column.name].low, table.profiles[column.name].high)
        if _MISSING_CODE.fullmatch(_written(end))
    ]
    if not suspects:
        return
    holders = defaultdict(list)
    ranges = np.min([*table.chunks.results(partial(_other_ends, suspects))], axis=0) * [1, -1]
    for (column, code), (low, high) in zip(suspects, ranges, strict=True):
        if low <= high and (code < 0 <= low or max(low - code, code - high) > high - low):
            holders[_written(code)].append(quote(column.name))
    for text, names in holders.items():
        if 100 * len(names) < len(columns):  # among thousands of columns, chance gives a few
            continue
        yield Note(
            "missing-code",
            f"{text} stands apart from the other values of {listing(names)}: if it means missing, "
            f"give --na={text}.",
        )


def _unmatched_codes(table: Table, columns: list[Column]) -> Iterator[Note]:
    """Spellings of --na that look mistyped."""
    for code in table.options.na or ():
        levels = {fold(level): level for column in columns for level in column.levels}
        for near in get_close_matches(fold(code), levels, 1, 0.9):
            message = f"--na {quote(code)} is not the level {quote(levels[near])}: if that means "
            yield Note("missing-code", message + "missing, give it too.")


def _written(value: float) -> str:
    """Without the digits that 32 bits add to -99.9."""
    return level_of(round(value, 3))


def _other_ends(suspects: list[tuple[Column, float]], chunk: Chunk) -> Floats:
    """For each column, without its code: the least value, and minus the greatest."""
    ends = []
    for column, code in suspects:
        values = chunk.values(column)
        others = Numbers.of(values[values != code])
        ends.append((others.low, -others.high))
    return np.array(ends)
