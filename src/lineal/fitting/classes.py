"""What a target must be like for its classes to be fitted."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from lineal.data.arrays import Floats, namespace, to_host
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.errors import DataError

MOST_CLASSES = 1000


def check_labels(labels: Sequence[Any], rows: int) -> None:
    """Refuse a target with one class, or with so many that they cannot be classes."""
    if len(labels) < 2:
        raise DataError(
            f"The target has only one class, {labels[0]!r}, and a classifier needs at least two."
        )
    if len(labels) > min(MOST_CLASSES, max(100, rows // 2)):
        raise DataError(
            f"The target has {len(labels):,} distinct labels in {rows:,} rows: too many classes "
            f"(the limit is {MOST_CLASSES:,}, with two rows each). If it is a quantity, fit a "
            "linear model; otherwise group the labels."
        )


def check_weights(labels: Sequence[Any], weights: Floats) -> None:
    """Refuse a class that no row with a weight belongs to."""
    for label, weight in zip(labels, weights, strict=True):
        if not weight > 0:
            raise DataError(
                f"Every row of class {label!r} has a weight of zero. Give that class some weight, "
                "or drop its rows; at least two classes must remain."
            )


def class_totals(data: Dataset, classes: int) -> Floats:
    """Two rows: each class's number of rows, and their weight."""
    return data.reduce(partial(_totals, classes))


def _totals(classes: int, rows: Rows) -> Floats:
    xp, y = namespace(rows.y), rows.y[:, 0]
    if xp is np:
        codes = y.astype(np.intp)
        counts = np.bincount(codes, None, classes)
        weights = counts if rows.weights is None else np.bincount(codes, rows.weights, classes)
        return np.array([counts, weights], float)
    members = (xp.astype(y == code, xp.float64) for code in range(classes))
    sums = [xp.stack([xp.sum(member), xp.sum(rows.weighted(member))]) for member in members]
    return to_host(xp.stack(sums, axis=1))
