"""Calendar terms read each time by its own clock, so new times must be in the training zones."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from lineal.data import Floats, Mask
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.table import Table
from lineal.terms.expression import Clock, nodes_of
from lineal.terms.factors import Factor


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


def _learned(table: Table, column: Column) -> Column:
    zones = table.chunks.reduce(lambda chunk: np.unique(_hours(column, chunk)), np.union1d)
    if not len(zones := zones[~np.isnan(zones)]):
        return column
    if len(zones) == 1 and zones[0]:  # summer time may begin or end, but UTC is no sign of that
        zones = np.array([zone for zone in zones + np.arange(-1, 2) if zone])
    return replace(column, zones=(float(zones[0]), float(zones[-1])))


def _hours(column: Column, chunk: Chunk) -> Floats:
    zones = chunk.cells[column.name].numbers(column).zones
    return np.full(chunk.n, np.nan) if zones is None else np.round(24 * zones, 6)


def _outside(column: Column, low: float, high: float, chunk: Chunk) -> Mask:
    hours = _hours(column, chunk)
    return (hours < low) | (hours > high)
