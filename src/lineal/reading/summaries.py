"""The statistics that may close a table: their labels, and whether a row has one."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from lineal.data import Floats

Statistic = Callable[..., Any]

MEAN_WORDS = "average|avg|mean|mittelwert|평균|平均"
# Rounded cells agree with a statistic by this share of it and of their column's range.
_ROUNDING = 0.01


def _count(cells: Floats, axis: int) -> Any:
    return np.isfinite(cells).sum(axis)


def _variance(cells: Floats, axis: int) -> Any:
    return np.nanvar(cells, axis, ddof=1)


def _deviation(cells: Floats, axis: int) -> Any:
    return np.sqrt(_variance(cells, axis))


def _error(cells: Floats, axis: int) -> Any:
    return np.sqrt(_variance(cells, axis) / _count(cells, axis))


_ORDER_STATISTICS: dict[str, Statistic] = {
    "min|minimum": np.nanmin,
    "max|maximum": np.nanmax,
    "25 ?%|q1": partial(np.nanquantile, q=0.25),
    "50 ?%|q2": partial(np.nanquantile, q=0.5),
    "75 ?%|q3": partial(np.nanquantile, q=0.75),
}
_STATISTICS: dict[str, Statistic] = _ORDER_STATISTICS | {
    f"{MEAN_WORDS}|overall": np.nanmean,
    "median": np.nanmedian,
    r"sd|std|std?\W*dev|standard deviation": _deviation,
    r"sem?|std?\W*err(?:or)?|standard error": _error,
    "var|variance": _variance,
    "count|n": _count,
}
# Alone they show nothing: their labels may be people, doses, quarters, states or countries.
NAMELIKE = frozenset([*_ORDER_STATISTICS.values(), _deviation, _error])
_LABELS = {re.compile(rf"(?i)\W*(?:{words})\W*"): f for words, f in _STATISTICS.items()}


def statistic_named(label: str) -> Statistic | None:
    """The statistic that a label names, if any."""
    return next((f for pattern, f in _LABELS.items() if pattern.fullmatch(label)), None)


def holds(row: Floats, others: Floats, statistic: Statistic) -> bool:
    """Whether a row has this statistic of the others, in each column that varies."""
    if len(others) < 2:
        return False
    spread = np.fmax.reduce(others) - np.fmin.reduce(others)
    telling = np.isfinite(row) & (spread > 0)
    if not telling.any():
        return False
    cells, expected = row[telling], statistic(others[:, telling], axis=0)
    off = np.abs(cells - expected)
    # Where a few values are huge, most rows are near the mean by the measure of the range.
    rounded = np.any([np.round(expected, digits) == cells for digits in range(5)], axis=0)
    near = rounded | (off <= _ROUNDING * np.abs(expected))
    return bool((near & (off <= _ROUNDING * spread[telling])).all())
