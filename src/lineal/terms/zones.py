"""Calendar terms read each time by its own clock, so new times must be in the training zones."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from lineal.data import Floats, Mask
from lineal.errors import DataError
from lineal.reading.cells import days_ahead
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.dates import DAY
from lineal.reading.table import Table
from lineal.terms.expression import Clock, nodes_of
from lineal.terms.factors import Factor

# From before the first standard time to after the last change of clocks that Polars knows.
_DAYS = np.array(["1840", "2101"], "datetime64[D]").astype(np.float64)


def with_zones(
    table: Table, columns: Iterable[Column], factors: Iterable[Factor]
) -> tuple[Column, ...]:
    """The columns, of which those that are read by their clocks have learned their zones."""
    clocks = {node for each in factors for node in nodes_of(each.source) if isinstance(node, Clock)}
    return tuple(_learned(table, c) if Clock(c.name) in clocks else c for c in columns)


def forbid_other_zones(table: Table, column: Column) -> None:
    """A time with no zone is taken to be by the training rows' clock."""
    if column.zones is not None:
        problem = (
            "is in another time zone than the training rows, so its hour and day would differ. "
            "Convert it to theirs, or write its local time with no zone."
        )
        table.forbid(column.name, partial(_outside, column, *column.zones), problem)


def clock_changes(time_zone: str) -> tuple[Floats, Floats]:
    """The minutes since 1970 at which a zone's clocks change, and its offset around each.

    The offsets are in hours, and begin with the one before the first change.
    """
    days = np.arange(_DAYS[0], _DAYS[1], dtype=np.float64)
    hours = _hours_in(time_zone, days)
    eves = np.flatnonzero(np.diff(hours))
    minutes = 1440 * days[eves, None] + np.arange(1441, dtype=np.float64)
    by_minute = _hours_in(time_zone, minutes.ravel() / 1440).reshape(minutes.shape)
    changes = minutes[:, 0] + (by_minute != hours[eves, None]).argmax(axis=1)
    return changes, hours[np.r_[0, eves + 1]]


def _learned(table: Table, column: Column) -> Column:
    hours, names = zip(*table.chunks.results(partial(_in_all_seasons, column)), strict=True)
    zones = np.unique(np.concatenate(hours))
    if not len(zones := zones[~np.isnan(zones)]):
        return column
    if len(zones) == 1 and zones[0]:  # summer time may begin or end, but UTC is no sign of that
        zones = np.array([zone for zone in zones + np.arange(-1, 2) if zone])
    # A range of one offset is exact already, and quicker than asking a named zone.
    name = names[0] if len(set(names)) == 1 and len(zones) > 1 else None
    return replace(column, zones=(float(zones[0]), float(zones[-1])), time_zone=name)


def _in_all_seasons(column: Column, chunk: Chunk) -> tuple[Floats, str | None]:
    """The hours ahead of UTC, and the zone's name, which alone tells a London winter from UTC."""
    times = chunk.cells[column.name].numbers(column)
    hours = _hours(times.zones)
    if times.time_zone and np.isfinite(times.high):
        months = times.high + np.arange(0, 365, 30, dtype=np.float64)
        hours = np.r_[hours, _hours_in(times.time_zone, months)]
    return np.unique(hours), times.time_zone


def _hours_in(time_zone: str, days: Floats) -> Floats:
    """How far a zone's clocks are ahead of UTC at each instant."""
    instants = pl.Series(np.round(days * DAY)).cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    try:
        return _hours(days_ahead(instants.dt.convert_time_zone(time_zone)))
    except pl.exceptions.ComputeError:
        raise DataError(f"Polars does not know the model's time zone, {time_zone!r}.") from None


def _hours(days: Floats | None) -> Floats:
    return np.array([np.nan]) if days is None else np.round(24 * days, 6)


def _outside(column: Column, low: float, high: float, chunk: Chunk) -> Mask:
    times = chunk.cells[column.name].numbers(column)
    hours = np.broadcast_to(_hours(times.zones), chunk.n)
    if column.time_zone and times.zones is not None:
        # Text gives offsets in whole minutes, and some old ones had seconds.
        return np.abs(hours - _hours_in(column.time_zone, times.values)) > 1 / 60
    return (hours < low) | (hours > high)
