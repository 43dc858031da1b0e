"""How far the clocks of a set of time zones are ahead of UTC, as steps through time."""

from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from lineal.data import Floats
from lineal.errors import DataError
from lineal.reading.cells import days_ahead
from lineal.reading.column import Column
from lineal.reading.dates import DAY

# From before the first standard time to after the last change of clocks that Polars knows.
_DAYS = np.array(["1840", "2101"], "datetime64[D]").astype(np.float64)


class Offsets(NamedTuple):
    """In minutes: the instants of change since 1970, and a range for before and after each."""

    changes: Floats
    least: Floats
    most: Floats


def allowed_offsets(column: Column, first: float = -np.inf, last: float = np.inf) -> Offsets:
    """Those that the column's new times may have, from the first day to the last."""
    assert column.zones is not None
    if column.time_zones:
        # In whole years, so that one record after another finds them in the cache.
        start, end = np.clip([first, last], *_DAYS) // 365 * 365
        changes, least, most = _offsets_of(column.time_zones, start, end + 365)
    else:
        changes, (least, most) = np.empty(0), np.round(60 * np.c_[list(column.zones)])
    # Text gives offsets in whole minutes, and some old ones had seconds.
    return Offsets(changes, least - 1, most + 1)


@cache
def is_known(zone: str) -> bool:
    """Polars has its own list of zones, which may be older than the system's or a model's."""
    with suppress(pl.exceptions.ComputeError):
        pl.Series([], dtype=pl.Datetime("us", zone))
        return True
    return False


def minutes_ahead(zone: str, days: Floats) -> Floats:
    """Of UTC, by a zone's clocks at each instant."""
    instants = pl.Series(np.round(days * DAY)).cast(pl.Int64).cast(pl.Datetime("us", zone))
    return np.round(1440 * days_ahead(instants))


@lru_cache
def _offsets_of(zones: tuple[str, ...], start: float, end: float) -> Offsets:
    if not (known := [*filter(is_known, zones)]):
        raise DataError(f"Polars does not know the model's time zone, {zones[0]!r}.")
    days = np.arange(start, end + 1)
    changes = np.unique(np.concatenate([_clock_changes(zone, days) for zone in known]))
    offsets = np.array([minutes_ahead(zone, np.r_[start, changes / 1440]) for zone in known])
    least, most = offsets.min(axis=0), offsets.max(axis=0)
    steps = np.flatnonzero((np.diff(least) != 0) | (np.diff(most) != 0))
    return Offsets(changes[steps], least[np.r_[0, steps + 1]], most[np.r_[0, steps + 1]])


def _clock_changes(zone: str, days: Floats) -> Floats:
    """Found to the day, then to the hour and the minute."""
    before = 1440 * days[np.flatnonzero(np.diff(minutes_ahead(zone, days)))]
    for ahead in (60 * np.arange(25), np.arange(61)):
        minutes = before[:, None] + ahead
        offsets = minutes_ahead(zone, minutes.ravel() / 1440).reshape(minutes.shape)
        before = before + ahead[(offsets != offsets[:, :1]).argmax(axis=1) - 1]
    return before + 1
