"""A formula's factors, once their columns' kinds are known and their cells are found to suit."""

import dataclasses
from collections.abc import Mapping
from functools import partial

import numpy as np
from msgspec.structs import replace

from lineal.data import Floats, Mask
from lineal.errors import DataError
from lineal.limits import MAX_LEVELS
from lineal.notes import listing, quote
from lineal.reading.cells import level_of
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.notation import in_formula
from lineal.reading.table import Table
from lineal.terms.encode import Plan, Values
from lineal.terms.expression import (
    CALENDAR,
    COMPARISONS,
    OPERATIONS,
    Call,
    Clock,
    Expression,
    Holds,
    calls_in,
    columns_in,
    is_risky,
    nodes_of,
    on_clocks,
    substituted,
    value_of,
)
from lineal.terms.factors import AnyFactor, Computed, Levels, Power
from lineal.terms.schema import Schema


def resolved(table: Table, factor: AnyFactor, columns: Mapping[str, Column]) -> AnyFactor:
    """A plain name becomes levels if it holds text, and in arithmetic a boolean is 0 or 1."""
    if isinstance(factor, Power):
        if columns[factor.column].kind in ("number", "date"):
            return factor
        if factor.exponent > 1:
            raise _needs(factor, "numbers", factor.column, "text")
        return Levels(factor.column)
    if factor.expression is None:
        assert isinstance(factor, Levels)
        return replace(factor, style="date") if columns[factor.column].kind == "date" else factor
    if isinstance(factor, Levels) and factor.column in columns:
        raise DataError(f"{factor.name} is both a term and a column. Rename the column.")
    for node in nodes_of(factor.expression):
        _check_kind(factor, node, columns)
    flags = {n: Holds(n, "True") for n in factor.inputs if columns[n].kind == "boolean"}
    dates = [name for name in factor.inputs if columns[name].kind == "date"]
    expression = on_clocks(substituted(factor.expression, flags), dates)
    for call in calls_in(expression):
        if OPERATIONS[call.operation].risky:
            _forbid_undefined(table, factor, call, columns)
    return replace(factor, expression=expression)


def made_column(table: Table, factor: Levels, columns: Mapping[str, Column]) -> Column:
    """The column of a category such as `month(d)`, with the levels of all the rows."""
    distinct = partial(_made_values, _plan_for(factor.source, columns), factor.source)
    values = table.chunks.reduce(distinct, np.union1d)
    if not 0 < len(values) <= MAX_LEVELS:
        many = f"over {MAX_LEVELS:,} different values" if len(values) else "no value in any row"
        raise DataError(f"{factor.name} has {many}. Leave it out.")
    return Column(factor.column, "number", tuple(map(level_of, values.tolist())))


def forbid_undefined_fills(table: Table, schema: Schema, plan: Plan) -> None:
    """A gap may hide a division by zero until it is filled."""
    for factor in schema.fallible:
        gaps = [
            n for n in factor.inputs if n in plan.filled and table.profiles[n]["filled"] < table.n
        ]
        if gaps and is_risky(factor.source):
            own = dataclasses.replace(_plan_for(factor.source, schema.by_name), filled=plan.filled)
            problem = (
                f"is in a row where {factor.name} has no finite value once its gaps are filled."
            )
            table.forbid(gaps[0], partial(_undefined, own, factor.source, schema=schema), problem)


def _check_kind(factor: AnyFactor, node: Expression, columns: Mapping[str, Column]) -> None:
    if isinstance(node, str) and columns[node].kind == "text":
        raise _needs(factor, "numbers", node, "text")
    if isinstance(node, Clock) and (kind := columns[node.column].kind) != "date":
        raise _needs(factor, "dates", node.column, "text" if kind == "text" else "none")
    if isinstance(node, Call) and node.operation in COMPARISONS:
        left, right = node.arguments
        if isinstance(left, str) and columns[left].kind == "date" and not columns_in(right):
            raise DataError(
                f"{factor.name} compares dates with a number. Write a date in quotes, as in "
                'I(d >= "2024-01-31"), or write I(year(d) >= 2024).'
            )
    if isinstance(node, Holds) and node.level not in (column := columns[node.column]).codes:
        raise DataError(
            f"In {factor.name}, {quote(node.level)} is not a level of {quote(node.column)}. Its "
            f"levels are {listing([*map(quote, column.levels)], 20)}."
        )
    if isinstance(node, Call) and node.operation in CALENDAR:
        read = [columns[name] for name in columns_in(node)]
        if not any(c.kind == "date" or (c.duration and node.operation == "hour") for c in read):
            raise _needs(factor, "dates", (read or [columns[factor.inputs[0]]])[0].name, "none")


def _needs(factor: AnyFactor, wanted: str, name: str, held: str) -> DataError:
    hint = " For dates such as 20240131, give --date-format." * (wanted == "dates")
    return DataError(f"{factor.name} needs {wanted}, but {quote(name)} holds {held}.{hint}")


def _forbid_undefined(
    table: Table, factor: AnyFactor, call: Call, columns: Mapping[str, Column]
) -> None:
    if not (read := columns_in(call)):
        if np.isnan(value_of(call, {})):
            raise DataError(f"{factor.name} has no value in any row. Correct the formula.")
        return
    problem, remedy = f"gives {factor.name} no finite value", "Correct the cell, or empty it."
    if call.operation == "divide":
        read, problem = read + columns_in(call.arguments[1]), f"makes {factor.name} divide by zero"
    elif call.operation != "exp" and call.arguments == read:
        problem = f"has no {call.operation}"
        if call.operation in ("log", "log2", "log10") and table.profiles[read[0]].low == 0:
            shifted = f"{call.operation}({in_formula(read[0])} + 1)"
            remedy = f"If zeros are true values, write {shifted}; if not, correct or empty them."
    mask = partial(_undefined, _plan_for(call, columns), call)
    table.forbid(read[-1], mask, f"{problem}. {remedy}")


def _plan_for(expression: Expression, columns: Mapping[str, Column]) -> Plan:
    return Plan.of(map(columns.__getitem__, columns_in(expression)), [Computed("", expression)])


def _undefined(
    plan: Plan, expression: Expression, chunk: Chunk, schema: Schema | None = None
) -> Mask:
    values = Values(plan, chunk)
    return np.isnan(value_of(expression, values.inputs(schema))) & values.complete


def _made_values(plan: Plan, expression: Expression, chunk: Chunk) -> Floats:
    values = value_of(expression, Values(plan, chunk).inputs())
    return np.unique(values[~np.isnan(values)])[: MAX_LEVELS + 1]
