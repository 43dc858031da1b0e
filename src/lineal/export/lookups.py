"""What SQL and ONNX both need to know of a model: its effects as tables, and their keys."""

import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lineal.data import Floats
from lineal.reading.cells import missing_values
from lineal.reading.column import Column
from lineal.terms.expression import Expression
from lineal.terms.schema import Schema


class Lookup(NamedTuple):
    """Some terms: the product of `numbers`, times the entry of `table` at the levels of `keys`.

    The table has an axis for each key, baseline included, and then the axes of a coefficient.
    """

    numbers: list[Expression]
    keys: list[Column]
    table: Floats


def lookups(schema: Schema, coef: Floats) -> Iterator[Lookup]:
    """The terms whose sum, with the intercept and the offsets, is the linear predictor."""
    for _, numbers, levels, span in schema.products:
        keys = [schema.by_name[factor.column] for factor in levels]
        widths = [len(factor.levels) for factor in levels]
        table = coef[span.start : span.stop].reshape((*widths, *coef.shape[1:]))
        for axis, (factor, key) in enumerate(zip(levels, keys, strict=True)):
            # A baseline's position of −1 finds the zeros at the end.
            table = np.insert(table, widths[axis], 0.0, axis).take(factor.positions(key), axis)
        yield Lookup([factor.expressions()[at] for factor, at in numbers], keys, table)


def spellings(column: Column) -> dict[Any, int]:
    """Each way to write a level, once trimmed, with the level's position."""
    found = {}
    for level, position in column.codes.items():
        if column.kind == "boolean" and level not in column.levels:
            continue
        value = column.value_of(level)
        if column.kind == "boolean":
            ways: list[Any] = [level, level.lower(), level.upper(), str(int(value))]
        elif column.kind == "text":
            ways = [level, unicodedata.normalize("NFD", level)]
        else:
            ways = [float(value)]
        found.update(dict.fromkeys(ways, position))
    return found


def missing_numbers(schema: Schema, column: Column) -> list[float]:
    """The values that mean "missing" in a column of numbers or dates, in 64 and in 32 bits."""
    if column.kind not in ("number", "date") or column.duration:
        return []
    codes = missing_values(schema.na, column.kind)
    rounded = [float(np.float32(code)) for code in codes if code % 1]
    return sorted({*codes, *rounded})
