"""Settle how a column writes its numbers or dates, or stop and name what would settle it.

New data follows the `saved` column of a model, so that no row's reading depends on another row.
"""

import re
from functools import partial
from typing import Any, NoReturn

import numpy as np

from lineal.data import Mask
from lineal.errors import DataError
from lineal.notes import quote
from lineal.reading.cells import Texts, way_of
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column, Kind
from lineal.reading.dates import CLOCK, DAY_FIRST, DAY_NAME_YEAR, MONTH_FIRST, TWO_PARTS, YEAR_FIRST
from lineal.reading.pieces import Part
from lineal.reading.profiles import ColumnProfile
from lineal.reading.spelling import CURRENCY
from lineal.reading.table import Table

_PERIOD_DAYS = {1, 15, 28, 29, 30, 31}
# Spreadsheets put these years in the 1900s, and most other programs in the 2000s.
_DISPUTED_YEARS = range(2030, 2050)
_MONEY = re.compile(CURRENCY)
_POINT_CURRENCIES = frozenset("$£₩¥원")


def numeric_column(
    table: Table, name: str, kind: Kind, saved: Column | None = None, feature: bool = True
) -> Column:
    """A column as numbers or dates, which every cell must be unless it is missing.

    Only a `feature` that is not `saved` yet can be made a category instead, or left out.
    """
    found, others = table.profiles[name], ways_out(name) * (feature and not saved)
    remedy = "Correct the cell, or give --na if it means missing."
    if kind == "date":
        column = Column(name, kind, date_format=_date_order(table, name, saved))
        remedy += " For dates in another order or form, give --date-format."
    else:
        mark, unit = _decimal_mark(table, name, saved), _unit(table, name, saved)
        duration = bool(found["duration"]) or unit == CLOCK
        column = Column(name, kind, decimal=mark, unit=unit, duration=duration)
    read, problem = found[way_of(column)], f"is not a {kind}. {remedy}"
    if kind == "number" and 2 * read <= found["filled"] and found["figures"] > found["words"]:
        problem = "may be a number with a mark, or a label. If a number, write the column plainly."
    if read < found["filled"]:
        table.forbid(name, partial(_unread, column), problem + others)
    if found["infinite"]:
        problem = "is infinite. Correct or empty the cell."
        table.forbid(name, lambda chunk: np.isinf(chunk.values(column)), problem)
    if may_hide_zeros(table, name) and not saved:
        problem = "has dashes between spaces and no 0, as accounts that write 0 as a dash have."
        _refuse(name, f"{problem} Write them as 0, or give --na=- if they mean missing.")
    if 0 < found["trailing"] == found["filled"] and not saved:
        problem = "has a minus after every number, as open bands have. Remove it, or put it first."
        _refuse(name, problem + others)
    return column


def may_hide_zeros(table: Table, name: str) -> bool:
    """Whether a column's dashes may be zeros. Between pipes, every cell has spaces around it."""
    found, drawn = table.profiles[name], all(part.separator == "|" for part in table.parts)
    return bool(found["dashed"] and found.kind == "number" and not (found["zero"] or drawn))


def ways_out(name: str) -> str:
    """What to type for a column that is not to be read as numbers."""
    category = f"For a category, write C({in_formula(name)}) in --formula."
    return f" {category} To leave it out, give --features."


def in_formula(name: str) -> str:
    """A column's name as a formula spells it, for a message."""
    return quote(name if name.isidentifier() else f"`{name}`")[1:-1]


def _decimal_mark(table: Table, name: str, saved: Column | None) -> Any:
    """Each file shows its own mark, since one that is borrowed may be a thousand times off."""
    texts = table.profiles[name].parts
    marks = {p.label: _own_mark(table, p, name, saved) for p in table.parts if p.label in texts}
    if mark := _agreed(name, marks, "the decimal mark", "Write them all with one mark."):
        return mark
    beside = next((part.decimals[","] for part in table.parts if "," in part.decimals), None)
    return "," if (table.options.decimal or beside) == "," else None


def _agreed(name: str, ways: dict[str, str | None], what: str, remedy: str) -> str | None:
    """The one way of writing that the files show, if any does."""
    files = {way: label for label, way in reversed(ways.items()) if way}
    if len(files) > 1:
        both = " but ".join(f"{quote(way)} in {files[way]}" for way in sorted(files))
        _refuse(name, f"has {what} {both}. {remedy}")
    return next(iter(files), None)


def _own_mark(table: Table, part: Part, name: str, saved: Column | None) -> str | None:
    found, units = table.profiles[name].parts[part.label], table.profiles[name].units
    given, own = table.options.decimal, found.way("number")
    if not (doubt := found.doubts.get("number")):
        return own
    written = "." if "." in doubt else ","
    # What the other columns point to. Semicolons hint at decimal commas.
    semicolons = part.separator == ";"
    mark: str | None
    if saved:
        mark = given or saved.decimal or "."
        hint = own or given or part.decimals.get(written, "," if semicolons else mark)
        mark = mark if hint == mark else None
    elif own or given:
        mark = own or given
    else:
        is_money = any(map(_MONEY.fullmatch, units))
        # Few decimals are whole, so "869" beside "1,395" says that the comma is for thousands.
        plain = found["short"] if written == "," else not (found["short"] or is_money)
        points = not semicolons and (plain or units & _POINT_CURRENCIES)
        mark = part.decimals.get(written, "." if points else None)
        # Whatever other columns do, "950" is not written beside a decimal "1.200" or "$1.234".
        if mark == written and found["short"] and (found["padded"] or is_money):
            mark = None
    if mark is None:
        _refuse(
            name,
            f"holds {quote(doubt)}{f' in {part.label}' * (len(table.parts) > 1)}, whose mark may "
            "be for decimals or for thousands. Give the decimal mark: --decimal . or --decimal ,",
        )
    return mark


def _unit(table: Table, name: str, saved: Column | None) -> str:
    found = table.profiles[name]
    units = sorted(found.units - {""})
    unit = units[0] if units else ""
    is_money = bool(_MONEY.fullmatch(unit))
    bare = "" in found.units or bool(found["typed"] and (found.low or found.high))
    if {CLOCK, TWO_PARTS} <= found.units:
        _refuse(
            name, f"has times as {CLOCK}, and others as {TWO_PARTS}. Write each in three parts."
        )
    if unit == TWO_PARTS and not (found["zeroed"] or saved):  # no ratio is written 1:05
        remedy = "Write a ratio as one number, or a time with a leading zero, as 01:30."
        _refuse(name, f"has cells that may be ratios or times. {remedy}" + ways_out(name))
    if len(units) > 1 or (unit and bare and not is_money):
        other = quote(units[1]) if len(units) > 1 else "no unit"
        _refuse(
            name,
            f"mixes numbers in {quote(unit)} with numbers in {other}. Write them all in one unit."
            + ways_out(name) * (not saved),
        )
    if saved and found["duration"]:
        unit = CLOCK
    if saved and saved.unit not in (None, unit):
        # A bare number is in the model's unit, unless 0.05 could stand for 5%.
        stands_in = not saved.unit and (is_money or (saved.duration and unit == CLOCK))
        agrees = stands_in if unit else not (bare and saved.unit == "%")
        if not agrees:
            now, then = (quote(each) if each else "no unit" for each in (unit, saved.unit))
            _refuse(name, f"has numbers in {now}, but the model's are in {then}. Convert them.")
    return unit


def _date_order(table: Table, name: str, saved: Column | None) -> str | None:
    found = table.profiles[name]
    form = table.options.date_format or (saved.date_format if saved else None)
    if not form and (forms := _possible_forms(found, bool(saved))):
        example = min(found.present_texts(), default="24-01-15")
        mark = next((sign for sign in example if sign in "-. "), "/")
        listed = " or ".join(repr(mark.join(f"%{part}" for part in way)) for way in forms)
        problem = f"holds cells such as {quote(example)}, which leave their year or month in doubt."
        _refuse(name, f"{problem} Give --date-format {listed}." + ways_out(name) * (not saved))
    for year in _doubtful_years(sorted(found.short_years), saved):
        either = f"19{year % 100:02} or 20{year % 100:02}"
        _refuse(name, f"has a year of two digits that may be {either}. Write each in four digits.")
    orders = {label: part.way("date") for label, part in found.parts.items()}
    _agreed(name, orders, "dates in the order", "Write them all in one order.")
    if lead := re.match("%-?([dem]).%-?[dem]", form or ""):
        return MONTH_FIRST if lead[1] == "m" else DAY_FIRST
    unsettled = any("date" in part.doubts and not orders[at] for at, part in found.parts.items())
    if "date" in found.doubts and (saved or unsettled):
        _refuse(
            name,
            f"holds dates such as {quote(found.doubts['date'])}, where the day or the month may "
            f"come first{', and the model does not say which' if saved else ''}. Give "
            f"--date-format {DAY_FIRST} or --date-format {MONTH_FIRST}",
        )
    return found.way("date") or (DAY_NAME_YEAR if found[YEAR_FIRST] and not form else None)


def _doubtful_years(years: list[int], saved: Column | None) -> list[int]:
    """Of the years that were read from two digits, those that may be of the other century."""
    if saved and saved.low is not None and saved.high is not None:
        ends = 1970 + saved.low // 365.25, 1970 + saved.high // 365.25
        both = np.array([years, [year + (100 if year < 2000 else -100) for year in years]])
        own, other = np.abs(both - np.clip(both, *ends))
        return both[0, other <= own].tolist()
    # A century is safe to supply where it ends in the widest gap between the years.
    if years[1:] and not saved and 100 - (years[-1] - years[0]) <= np.diff(years).max():
        return years
    return [year for year in years if year in _DISPUTED_YEARS]


def _possible_forms(found: ColumnProfile, is_new: bool) -> tuple[str, ...]:
    """Where no cell shows that it is a date, or which field is its year."""
    if found.doubted_forms and not is_new:
        return found.doubted_forms
    # As years, the days of a whole month would run into disputed ones, on only a few days of each.
    firsts, lasts = found.first_years, {year % 100 for year in found.short_years}
    scattered = len(firsts) > 2 * len(lasts) and max(firsts) - min(firsts) >= 20
    settled = (
        scattered and max(firsts) in _DISPUTED_YEARS and not is_new and not lasts <= _PERIOD_DAYS
    )
    if settled or found[YEAR_FIRST] < max(found.readable("date"), 1):
        return ()
    names_months = any(re.match(r"(?i)\d+.[a-z]", text) for text in found.texts)
    return ("ybd", "dby") if names_months else ("ymd", "dmy", "mdy")


def _refuse(name: str, problem: str) -> NoReturn:
    raise DataError(f"Column {quote(name)} {problem}")


def _unread(column: Column, chunk: Chunk) -> Mask:
    cells = chunk.cells[column.name]
    if not isinstance(cells, Texts):
        return ~np.isnan(cells.values) & (cells.kind != column.kind)
    return (np.isnan(cells.reading(column)) & ~cells.markers)[cells.positions]
