"""Whether a table's rows are in the order of time, by any of its columns."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import numpy as np

from lineal.data import Floats, Indices
from lineal.errors import DataError
from lineal.reading.cells import WAYS, Numbers
from lineal.reading.chunks import Chunk
from lineal.reading.column import Kind
from lineal.reading.dates import YEAR_FIRST
from lineal.reading.frames import library_of
from lineal.reading.profiles import ColumnProfile
from lineal.reading.table import Table

# Rows are only "sorted" by a time that many share, and "shuffled" if they have times in no order.
_Order = Literal["series", "panel", "sorted", "shuffled"] | None

# From the coarsest, of which dates and years are.
_UNITS = (
    "year|yr|date(?:time)?|timestamp|yyyymm(?:dd)?|연도|년도|날짜|일자",
    *("quarter|qtr", "month", "week", "day", "hour|hr", "minute", "t|time|period|wave"),
)
_TIME = re.compile(rf"(?i)(?:^|[\W_]|(?=[연년날일]))(?:({')|('.join(_UNITS)}))s?(?![a-z])")
# Other names, such as `hours`, `lead_time` and a temperature's `T`, may be those of amounts.
_ONLY_TIME = re.compile(
    rf"(?i)(?!t$)(?:{'|'.join(_UNITS)})(?:[\W_]?(?:no|nr|num|number|id|index))?"
)
_YEARS, _MOST_COLUMNS, _MOST_LABELS = (1500, 2100), 100, 24
# Of the steps from row to row, the share that must go one way: in a series, where none goes back;
# and in a cycle, which starts again with each unit of a panel, or as quarters do with each year.
_SERIES, _CYCLE = 0.5, 0.74
# The share of rows that may be out of place in a series, where dates are mistyped or swapped.
_STRAYS = 0.02
# About so many rows are judged at most, in runs that are spread evenly.
_MOST_ROWS, _RUN = 100_000, 1000


class TimeOrder(NamedTuple):
    """With the columns that show it. An index has no name."""

    order: _Order
    names: list[str]


class _Times(NamedTuple):
    """A column that may hold times. Its `unit` is a position in `_UNITS`."""

    name: str
    values: Floats
    unit: int
    # The shares of steps in the usual direction; and in the other, unless those are strays.
    onward: float
    back: float
    # Whether it holds dates or counts in even steps; and whether that or its name shows times.
    counts: bool
    sure: bool

    @property
    def has_order(self) -> bool:
        """Whether it only goes on, or goes round."""
        return self.onward >= _CYCLE * (self.onward + self.back)


def time_order(table: Table, data: Any) -> TimeOrder:
    """By dates, years, names such as `week` and a pandas index, in the model or not.

    The first rows are enough for a finding, but not for errors that rest on the order.
    """
    seen, spread = table.first_rows(), partial(_runs, 1 + table.n // _MOST_ROWS)
    names = sorted(table.parts[0].names, key=lambda name: not _TIME.search(name))
    pieces = zip(accumulate(table.sizes, initial=0), table.sizes, strict=False)
    rows = np.concatenate([start + spread(size) for start, size in pieces])
    try:
        seen.load(names[:_MOST_COLUMNS])
        kinds = {n: found.kind for n, found in seen.profiles.items() if _may_be_times(n, found)}
        if table.options.se != "HAC" or seen.n == table.n:
            rows = np.arange(seen.n)
        elif kinds:
            seen = table.some_rows(spread)
            seen.load([*kinds])
    except (DataError, OverflowError):  # a column that the model does not use must not stop it
        kinds = {}
    columns = [_judged("", "date", level) for level in _indexed(data, rows)]
    if kinds:
        readings = zip(*seen.chunks.results(partial(_readings, kinds)), strict=True)
        columns += map(_judged, kinds, kinds.values(), map(np.hstack, readings))
    times = [each for each in columns if each and (each.sure or each.has_order)]
    return TimeOrder(_order(times), [each.name for each in times if each.name])


def _runs(step: int, n: int) -> Indices:
    rows = np.ravel(np.arange(0, n, step * _RUN)[:, None] + np.arange(_RUN))
    return rows[rows < n]


def _order(columns: list[_Times]) -> _Order:
    shuffled = not all(each.has_order for each in columns)
    cycles = any(each.back and each.onward >= _CYCLE for each in columns)
    if steady := [each for each in columns if not each.back and each.onward >= _SERIES]:
        # Sorting by an amount, such as a temperature `t`, gives uneven steps.
        return "shuffled" if shuffled and not any(each.counts for each in steady) else "series"
    coarsest = min((each.unit for each in columns), default=0)
    leading = [each for each in columns if each.unit == coarsest and not each.back]
    if cycles:
        # Months may go round within years, but not years within months, nor twice in one year.
        keys = np.nan_to_num([each.values for each in columns if each.has_order])
        distinct = np.unique(keys, axis=1).shape[1] >= _CYCLE * keys.shape[1]
        return "series" if leading and distinct else "panel"
    if any(not each.back and each.onward * len(each.values) >= 3 for each in columns):
        return "sorted"
    starts_again = any(each.sure and each.back and not each.unit for each in columns)
    return "shuffled" if shuffled or starts_again else None


def _may_be_times(name: str, found: ColumnProfile) -> bool:
    if found["other"] or (found.kind == "text" and len(found.texts) > _MOST_LABELS + 1):
        return False
    years = found.kind == "number" and _YEARS[0] <= found.low <= found.high <= _YEARS[1]
    return bool(_TIME.search(name)) or years or found.kind == "date"


def _indexed(data: Any, rows: Indices) -> Iterator[Floats]:
    """The ranks of the times in each level of a pandas index."""
    for at in range(data.index.nlevels if library_of(data) == "pandas" else 0):
        level = data.index.get_level_values(at)
        if level.inferred_type in ("datetime64", "datetime", "date", "period"):
            yield level[rows].to_series().rank().to_numpy()[None]


def _readings(kinds: dict[str, Kind], chunk: Chunk) -> list[Floats]:
    """For each column, the rows by each way to read it. Text gives its hashes."""
    columns = []
    for name, kind in kinds.items():
        cells, ways = chunk.cells[name], (*WAYS.get(kind, ()), YEAR_FIRST)
        if isinstance(cells, Numbers):
            columns.append(np.tile(cells.values, (len(ways), 1)))
            continue
        values = [*map(cells.read_by, ways)]
        if kind == "text":
            values = [np.where(cells.markers, np.nan, cells.texts.hash().to_numpy())]
        columns.append(np.array(values)[:, cells.positions])
    return columns


def _judged(name: str, kind: Kind, ways: Floats) -> _Times | None:
    """By the way that reads most cells, and then goes back least. None if it shows no order."""
    read = np.isfinite(ways).sum(axis=1)
    values = min(ways[read == read.max()], key=lambda way: _shares(way[np.isfinite(way)])[1])
    known = values[np.isfinite(values)]
    if kind == "text":  # such as Jan and Feb, in the order that they come
        _, first_rows, codes = np.unique(known, return_index=True, return_inverse=True)
        known = first_rows[codes] if 2 * len(first_rows) <= len(known) else known[:0]
    onward, back = _shares(known)
    if np.count_nonzero(np.diff(known)) < (3 if back else 1):
        return None
    steps = np.diff(np.sort(known))
    usual = np.median(steps)
    counts = kind == "date" or np.mean(np.abs(steps - usual) < 0.05 * usual) >= _CYCLE
    named = _TIME.search(name)
    unit = (named.lastindex or 1) - 1 if named and kind != "date" else 0
    sure = counts or bool(_ONLY_TIME.fullmatch(name))
    return _Times(name, values, unit, onward, back, counts, sure)


def _shares(times: Floats) -> tuple[float, float]:
    """Of the steps in the usual direction; and in the other, unless those are strays."""
    steps = np.diff(times)
    up, down = (np.sum(way) / max(len(steps), 1) for way in (steps > 0, steps < 0))
    if 0 < min(up, down) <= _STRAYS:  # a running median takes out single rows, but not a new start
        smooth = np.median([times[:-2], times[1:-1], times[2:]], axis=0) * np.sign(up - down)
        if np.mean(smooth < np.maximum.accumulate(smooth)) <= _STRAYS:
            return max(up, down), 0
    return max(up, down), min(up, down)
