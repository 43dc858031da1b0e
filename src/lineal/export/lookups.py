"""What SQL and ONNX both need to know of a model: its effects as tables, and their keys."""

import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lineal.data.arrays import Floats
from lineal.reading.column import Column
from lineal.terms.schema import Factor, Schema


class Lookup(NamedTuple):
    """An effect: the product of `numbers`, times the entry of `table` at the levels of `keys`.

    The table has an axis for each key, baseline included, and then the axes of a coefficient.
    """

    numbers: list[Factor]
    keys: list[Column]
    table: Floats


def lookups(schema: Schema, coef: Floats) -> Iterator[Lookup]:
    """The effects whose sum, with the intercept, is the linear predictor."""
    for effect, span in zip(schema.effects, schema.spans, strict=True):
        coded = [factor for factor in effect if factor.transform == "levels"]
        keys = [schema.by_name[factor.column] for factor in coded]
        table = np.zeros([len(key.levels) for key in keys] + list(coef.shape[1:]))
        past_baselines: Any = (*(slice(factor.first, None) for factor in coded), ...)
        fitted = table[past_baselines]
        fitted[...] = coef[span.start : span.stop].reshape(fitted.shape)
        yield Lookup([factor for factor in effect if factor not in coded], keys, table)


def spellings(column: Column) -> dict[Any, int]:
    """Each way to write a level, once trimmed, with the level's position."""
    positions = {level: position for position, level in enumerate(column.levels)}
    positions |= {spelling: positions[level] for spelling, level in column.spellings}
    found = {}
    for level, position in positions.items():
        value = column.value_of(level)
        if column.kind == "boolean":
            ways: list[Any] = [level, level.lower(), level.upper(), str(int(value))]
        elif column.kind == "text":
            ways = [level, unicodedata.normalize("NFD", level)]
        else:
            ways = [float(value)]
        found.update(dict.fromkeys(ways, position))
    return found


def class_scores(coef: Floats, intercept: Floats) -> tuple[Floats, Floats]:
    """A column for each class. A binary model stores only the second; the first is zero."""
    if len(intercept) > 1:
        return coef, intercept
    return np.pad(coef, ((0, 0), (1, 0))), np.pad(intercept, (1, 0))
