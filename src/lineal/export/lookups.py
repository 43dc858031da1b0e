"""What SQL and ONNX both need to know of a model: its effects as tables, and their keys."""

import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from lineal.data import Floats
from lineal.reading.cells import UNSEEN, missing_values
from lineal.reading.column import Column
from lineal.reading.names import clean
from lineal.reading.spelling import MISSING, NO_NUMBER, is_missing
from lineal.terms.expression import Expression, Holds
from lineal.terms.factors import Levels, Spline
from lineal.terms.schema import Schema


class Lookup(NamedTuple):
    """Some terms: the product of `numbers`, times the entry of `table` at the levels of `keys`.

    The table has an axis for each key, and then the axes of a coefficient. After a key's levels
    come an unseen level and a missing cell, which are NaN unless the model fills them.
    """

    numbers: list[Expression]
    keys: list[Column]
    table: Floats

    @property
    def is_zero(self) -> bool:
        """Whether it adds nothing in any row that has its cells."""
        return not np.nan_to_num(self.table).any()


def with_effects(coef: Floats, effects: Floats | None) -> Floats:
    """As `lookups` takes them."""
    return coef if effects is None else np.concatenate([coef, effects.reshape(-1, *coef.shape[1:])])


def lookups(schema: Schema, coef: Floats) -> Iterator[Lookup]:
    """The terms whose sum, with the intercept and the offsets, is the linear predictor.

    After the terms' coefficients come the effects of any absorbed levels.
    """
    effects = coef[schema.p :]
    for labels, at in zip(schema.absorbed, schema.absorbed_spans, strict=True):
        key = replace(schema.by_name[labels.name], levels=labels.levels, spellings=())
        unknown = np.full((2, *effects.shape[1:]), np.nan)
        yield Lookup([], [key], np.concatenate([effects[at], unknown]))
    expressions = cache(lambda factor: factor.expressions())
    for (first, *others), group in groupby(schema.products, attrgetter("effect")):
        products = list(group)
        own = coef[products[0].span.start : products[-1].span.stop]
        if isinstance(first, Spline) and not others and own.ndim == 1 and own.any():
            yield Lookup([first.curve(own)], [], np.ones(()))  # far shorter than its columns
            continue
        for _, numbers, levels, span in products:
            keyed = _keyed(schema, levels, coef[span.start : span.stop])
            yield Lookup([expressions(factor)[at] for factor, at in numbers], *keyed)


def _keyed(schema: Schema, levels: list[Levels], coef: Floats) -> tuple[list[Column], Floats]:
    keys = [schema.by_name[factor.column] for factor in levels]
    table = coef.reshape((*(len(factor.levels) for factor in levels), *coef.shape[1:]))
    for axis, (factor, key) in enumerate(zip(levels, keys, strict=True)):
        table = np.moveaxis(table, axis, 0)
        zeros = np.zeros(table.shape[1:])
        mean = np.tensordot(factor.shares, table, 1) if schema.fills_all else zeros + np.nan
        # A baseline's position of −1 finds the zeros.
        table = np.concatenate([table, [mean, zeros]])[factor.positions(key)]
        table = np.moveaxis(table, 0, axis)
    return keys, table


def guard_of(schema: Schema) -> tuple[Floats, float, float] | None:
    """Coefficients, an intercept and a tolerance: a row is scored if its sum is so near zero."""
    if (tie := schema.dependence) is None or schema.fills_all:
        return None
    return with_effects(tie.coefficients(schema.p), tie.effects), -tie.total, tie.tolerance


def level_test(schema: Schema, holds: Holds) -> tuple[list[Column], Floats]:
    """The key and the table that give a test of a level."""
    column = schema.by_name[holds.column]
    table = 1.0 * (np.arange(len(column.levels) + 2) == column.codes.get(holds.level, -1))
    table[UNSEEN:] = 0.0 if column.name in schema.optional else np.nan
    return [column], table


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


def missing_texts(schema: Schema, column: Column) -> list[str]:
    """The usual ways to write a missing cell. A level that is written so comes first."""
    among_text = column.kind in ("text", "boolean")
    texts = MISSING if among_text else NO_NUMBER
    cases = (case(text) for text in texts for case in (str.lower, str.upper, str.title))
    found = filter(is_missing, cases) if among_text else cases
    return sorted({*found, "NaN", "NaT", *map(clean, schema.na)})


def missing_numbers(schema: Schema, column: Column) -> list[float]:
    """The values that mean "missing" in a column of numbers or dates, in 64 and in 32 bits."""
    if column.kind not in ("number", "date") or column.duration:
        return []
    codes = missing_values(schema.na, column.kind)
    rounded = [float(np.float32(code)) for code in codes if code % 1]
    return sorted({*codes, *rounded})
