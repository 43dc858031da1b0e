"""Calendar terms read each time by its own clock, so new times must be in the training zones."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from zoneinfo import available_timezones

import numpy as np
import polars as pl

from lineal.data import Floats, Mask
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.table import Table
from lineal.terms.expression import Clock, nodes_of
from lineal.terms.factors import Factor
from lineal.terms.utc_offsets import allowed_offsets, is_known, minutes_ahead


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
        table.forbid(column.name, partial(_outside, column), problem)


def _learned(table: Table, column: Column) -> Column:
    parts, names = zip(*table.chunks.results(partial(_offsets_seen, column)), strict=True)
    seen = pl.concat(parts)
    if seen.is_empty():
        return column
    hours = seen["hours"].to_numpy()
    if len(set(names)) == 1 and names[0]:
        zones = names[:1]
    else:
        zones = _zones_that_fit(seen)
        hours = np.concatenate([hours, *(_next_year(zone, seen) / 60 for zone in zones)])
        # Governments change their clocks' rules, so guessed zones serve only to keep out UTC.
        zones = () if hours.all() else zones
    return replace(column, zones=(float(hours.min()), float(hours.max())), time_zones=zones)


def _offsets_seen(column: Column, chunk: Chunk) -> tuple[pl.DataFrame, str | None]:
    """Each day's first and last instant at each offset, and the zone's name if it has one."""
    times = chunk.cells[column.name].numbers(column)
    hours = np.full(chunk.n, np.nan) if times.zones is None else np.round(24 * times.zones, 6)
    rows = pl.DataFrame({"instant": times.values, "hours": hours}).drop_nans()
    instant = pl.col("instant")
    days = rows.group_by("hours", day=instant.floor()).agg(first=instant.min(), last=instant.max())
    return days, times.time_zone


def _zones_that_fit(seen: pl.DataFrame) -> tuple[str, ...]:
    """Those whose clocks show each offset that was seen. Rows from several zones leave none.

    UTC is what times are most often converted to, so it is never taken for an unseen season.
    """
    instants = np.r_[seen["first"], seen["last"]]
    minutes = np.round(60 * np.tile(seen["hours"], 2))
    if not minutes.any():
        return ()

    def fits(zone: str) -> bool:
        if np.abs(minutes_ahead(zone, instants) - minutes).max() > 1:
            return False
        return bool(_next_year(zone, seen).all() or not minutes.all())

    return tuple(zone for zone in sorted(available_timezones()) if is_known(zone) and fits(zone))


def _next_year(zone: str, seen: pl.DataFrame) -> Floats:
    """Its offsets in minutes, month by month from the last row."""
    return minutes_ahead(zone, seen["last"].to_numpy().max() + np.arange(0, 365, 30))


def _outside(column: Column, chunk: Chunk) -> Mask:
    times = chunk.cells[column.name].numbers(column)
    if times.zones is None or times.low > times.high:
        return np.zeros(chunk.n, bool)
    changes, least, most = allowed_offsets(column, times.low, times.high)
    at = np.searchsorted(changes, 1440 * times.values + 1e-6, side="right")
    minutes = np.round(1440 * times.zones)
    return (minutes < least[at]) | (minutes > most[at])
