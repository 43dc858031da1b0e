"""Whether a table's rows are in the order of time, by the columns of its first rows."""

import re
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from lineal.data import Floats
from lineal.errors import DataError
from lineal.reading.cells import Numbers, Texts
from lineal.reading.chunks import Chunk
from lineal.reading.column import Kind
from lineal.reading.frames import library_of
from lineal.reading.table import FIRST_ROWS, Table

if TYPE_CHECKING:
    import pandas

# Rows are only "sorted" by a time that many share, and "shuffled" if they have dates in no order.
TimeOrder = Literal["series", "panel", "sorted", "shuffled"] | None

_TIME = re.compile(
    r"(^|[\W_])(t|yr|qtr|hr|(year|quarter|month|week|day|date|hour|minute|time|period|wave)s?|timestamp)"
    r"($|[\W_\d])|연도|년도|날짜|일자",
    re.IGNORECASE,
)
_YEARS, _MOST_COLUMNS = (1500, 2100), 100
# Of the steps from row to row, the share that must go one way: in a series, where none goes back;
# and in a cycle, which starts again with each unit of a panel, or as quarters do with each year.
_SERIES, _CYCLE = 0.5, 0.74
# The share of steps that may go back in a series, where single dates are mistyped or swapped.
_STRAYS = 0.02
_MONTHS = 12


def time_order(table: Table, data: object) -> TimeOrder:
    """By any column of dates or years, or with a name such as `week`, in the model or not.

    The `data` behind the table may have an index of times.
    """
    indexed = _index_order(data) if library_of(data) == "pandas" else None
    if indexed == "series":
        return indexed
    first, names = table.first_rows(), table.parts[0].names
    try:
        first.load(sorted(names, key=lambda name: not _TIME.search(name))[:_MOST_COLUMNS])
    except (DataError, OverflowError):  # a column that the model does not use must not stop it
        return indexed
    kinds = {name: found.kind for name, found in first.profiles.items() if not found["other"]}
    moves = first.chunks.reduce(partial(_moves, kinds))
    onward = [most for least, most, _ in moves if not least]
    if any(most >= _CYCLE for _, most, _ in moves):
        return "series" if onward else "panel"
    if onward:
        return "series" if max(onward) >= _SERIES else "sorted"
    return "shuffled" if any(is_date for *_, is_date in moves) else indexed


def _index_order(frame: "pandas.DataFrame") -> TimeOrder:
    index = frame.index
    if index.inferred_type not in ("datetime64", "datetime", "date", "period"):
        return None
    if not _shares(index[:FIRST_ROWS].dropna().to_series().rank().to_numpy())[0]:
        return "series"
    return "shuffled" if index.is_unique else None


def _moves(kinds: dict[str, Kind], chunk: Chunk) -> list[tuple[float, float, bool]]:
    """For each column of times, its `_shares`, and whether it surely holds dates."""
    moves = []
    for name, kind in kinds.items():
        for times in _as_times(chunk.cells[name], kind, bool(_TIME.search(name))):
            if np.count_nonzero(np.diff(known := times[np.isfinite(times)])) > 2:
                moves.append((*_shares(known), kind == "date" or name.lower() == "year"))
    return moves


def _shares(times: Floats) -> tuple[float, float]:
    """The shares of steps in the rarer direction, but for a few strays, and in the other."""

    def each_way(values: Floats) -> list[float]:
        steps = np.diff(values)
        return sorted(np.sum(way) / max(len(steps), 1) for way in (steps < 0, steps > 0))

    least, most = each_way(times)
    if 0 < least <= _STRAYS:  # a running median takes out single rows, but not a new start
        least = each_way(np.median([times[:-2], times[1:-1], times[2:]], axis=0))[0]
    return least, most


def _as_times(cells: Numbers | Texts, kind: Kind, named: bool) -> list[Floats]:
    """Each way to read the cells as times."""
    if isinstance(cells, Numbers):
        years = _YEARS[0] <= cells.low and cells.high <= _YEARS[1]
        return [cells.values] * (named or years or kind == "date")
    if named and kind == "text":  # such as Jan and Feb, in the order that they come
        _, first_rows, codes = np.unique(cells.positions, return_index=True, return_inverse=True)
        return [first_rows[codes].astype(float)] * (len(first_rows) <= _MONTHS)
    return [times[cells.positions] for times in cells.readings.values() if named or kind == "date"]
