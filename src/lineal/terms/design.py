"""Decide what is modelled: the target, the features, and how each is read."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import DataError, LinealError
from lineal.limits import MAX_CLASSES, MAX_LEVELS
from lineal.notes import Note, quote
from lineal.reading.cells import level_of
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.names import UNNAMED, clean
from lineal.reading.spec import Spec
from lineal.reading.spelling import CURRENCY, DAY_FIRST, MONTH_FIRST
from lineal.reading.table import Table
from lineal.terms.encode import GroupLabels, Plan, outside_domain
from lineal.terms.formula import Formula, parse_formula
from lineal.terms.schema import Effect, Factor
from lineal.terms.screening import CONSTANT, uninformative, unusable

_ORDERS = {DAY_FIRST: " (day first)", MONTH_FIRST: " (month first)"}


def formula_of(spec: Spec, find: Any = clean, others: Sequence[str] = ()) -> Formula:
    """What the spec asks for, in either of its forms."""
    if spec.formula is not None:
        formula = parse_formula(spec.formula, find, others)
        return replace(formula, intercept=formula.intercept and spec.intercept)
    features = [spec.features] if isinstance(spec.features, str) else spec.features
    names = others if features is None else dict.fromkeys(map(find, features))
    effects: list[Effect] = [(Factor(name),) for name in names]
    return Formula(Factor(find(spec.target)), effects, spec.intercept)


def design(table: Table, spec: Spec) -> tuple[Plan, Formula, list[Note]]:
    """Load the columns that the spec needs, and decide how to read each.

    The plan's levels are those of all the rows, and no factor has a baseline yet.
    """
    find = table.names.find
    roles = [None if n is None else find(n) for n in (spec.weights, spec.cluster, spec.groups)]
    weights, cluster, groups = roles
    named = formula_of(spec, find)
    y = named.target.column
    if y in named.columns:
        raise LinealError(f"{quote(y)} is the target, so it cannot also be a feature.")
    others = [name for name in table.columns if name != y and name not in roles]
    widest = formula_of(spec, find, others)
    needed = list(dict.fromkeys([y, *filter(None, roles), *widest.columns]))
    levelled = _levelled(widest) | ({y} if spec.family == "logistic" else set())
    table.load(needed, as_text={*filter(None, (cluster, groups))}, levelled=levelled)
    if not table.n:
        raise DataError(f"{table.label} has no rows.")
    target = _target(table, named.target, spec)
    columns, reasons = _features(table, widest, set(named.columns), target)
    formula = formula_of(spec, find, [n for n in others if n not in reasons]) if reasons else widest
    notes = _left_out(table, reasons)
    if not formula.effects and (reasons or spec.formula is None):
        said = "".join(f"{note.message} " for note in notes[:10])
        raise DataError(f"No column is left to predict {quote(y)} from. {said}Use --features.")
    effects = [tuple(_resolved(table, f, columns[f.column]) for f in e) for e in formula.effects]
    plan = Plan.of(
        (columns[name] for name in formula.columns),
        effects,
        target=target,
        weights=weights and weight_column(table, weights),
        cluster=cluster and _labels(table, cluster),
        groups=groups and _labels(table, groups),
    )
    notes += _readings(table, [target, *plan.columns])
    return plan, replace(formula, effects=effects), notes


def _features(
    table: Table, formula: Formula, named: set[str], target: Column
) -> tuple[dict[str, Column], dict[str, str]]:
    """How to read each column, and the reasons to leave out some that the user did not name."""
    levelled, names = _levelled(formula), formula.columns
    free = [name for name in names if name not in named]
    reasons = {name: why for name in free if (why := unusable(name, table.profiles[name], table.n))}
    columns = {
        name: _column(table, name, name in levelled) for name in names if name not in reasons
    }
    if candidates := [columns[name] for name in free if name in columns]:
        found = uninformative(table, candidates, target)
        if not formula.intercept:  # a column of ones is then the user's own
            found = {n: why for n, why in found.items() if why != CONSTANT or columns[n].levels}
        # A lone x that counts 1, 2, 3, or that y follows exactly, is the feature.
        alone = len(found) == len(columns)
        reasons |= {name: why for name, why in found.items() if why == CONSTANT or not alone}
    return columns, {name: reasons[name] for name in free if name in reasons}


def _left_out(table: Table, reasons: dict[str, str]) -> list[Note]:
    alike = defaultdict(list)
    for name, reason in reasons.items():
        if table.profiles[name]["filled"] or not name.startswith(UNNAMED):
            alike[reason].append(quote(name))
    messages = []
    for reason, names in alike.items():
        if len(names) > 3:
            messages.append(f"Left out {', '.join(names)}, each of which {reason}.")
        else:
            messages += [f"Left out {name}, which {reason}." for name in names]
    return [Note("column-left-out", message) for message in messages]


def weight_column(table: Table, name: str) -> Column:
    """A column of weights, none of which is negative."""
    column = table.numeric(name, "number")
    negative = partial(_outside, Factor(name, "sqrt"), column)
    table.forbid(name, negative, "is a negative weight. Weights are zero or more.")
    return column


def _levelled(formula: Formula) -> set[str]:
    return {f.column for effect in formula.effects for f in effect if f.transform == "levels"}


def _column(table: Table, name: str, levelled: bool, most: int = MAX_LEVELS) -> Column:
    found = table.profiles[name]
    if found["other"]:
        raise DataError(f"Column {quote(name)} holds lists or records, which a model cannot use.")
    if found.is_levels(levelled):
        column = found.as_levels(name)
        if not column.levels and not found["many"]:
            raise DataError(f"Column {quote(name)} is empty. Leave it out.")
    else:
        column = table.numeric(name, found.kind)
        if levelled:
            values = table.chunks.reduce(partial(_distinct, column, most), np.union1d)
            column = replace(column, levels=tuple(map(level_of, values.tolist())))
    if found["many"] or len(column.levels) > most:
        remedy = "Merge its rare values, or leave it out."
        if most == MAX_CLASSES:
            remedy = "That is too many classes. If it holds numbers, give --family linear."
        raise DataError(f"Column {quote(name)} has over {most:,} different values. {remedy}")
    return column


def _target(table: Table, factor: Factor, spec: Spec) -> Column:
    """The target, whose levels are its classes if the family is logistic."""
    name, family = factor.column, spec.family
    if factor.transform != "identity":
        if family == "logistic":
            raise LinealError(f"A logistic model cannot predict {factor.name}.")
        family = "linear"
    elif family is None and spec.positive is not None:
        family = "logistic"
    found = table.profiles[name]
    if family == "linear" and found.kind == "text" and found["filled"]:
        if found.as_levels(name).kind == "boolean" and factor.transform == "identity":
            return Column(name, "boolean")
        return table.numeric(name, "number")
    column = _column(table, name, family == "logistic", MAX_CLASSES)
    if family is None and column.kind == "number":
        values = table.chunks.reduce(partial(_binary, column), np.union1d)
        column = replace(column, levels=("0", "1")) if values.tolist() == [0, 1] else column
    if spec.positive is not None and not column.levels:
        raise LinealError("--positive names a class, and a linear model has none.")
    _resolved(table, factor, column)
    return column


def _resolved(table: Table, factor: Factor, column: Column) -> Factor:
    """The factor, once its column's kind is known and its cells are known to suit it."""
    if column.kind in ("text", "boolean"):
        if factor.transform not in ("identity", "levels") or factor.power > 1:
            raise DataError(f"{factor.name} needs numbers, but {quote(column.name)} holds text.")
        return replace(factor, transform="levels")
    if factor.transform in ("log", "sqrt"):
        problem = f"has no {factor.transform}. Empty the cell, or use the column as it is."
        table.forbid(column.name, partial(_outside, factor, column), problem)
    return factor


def _labels(table: Table, name: str) -> GroupLabels:
    found = table.profiles[name]
    if not (labels := sorted(found.present_texts())):
        raise DataError(f"Column {quote(name)} is empty.")
    return GroupLabels(name, pl.Series(labels))


def _readings(table: Table, columns: list[Column]) -> list[Note]:
    """Notes on each reading that the user might have meant otherwise."""
    alike = defaultdict(list)
    for column in columns:
        found, name = table.profiles[column.name], quote(column.name)
        if column.kind == "date" and not column.levels:
            order = _ORDERS.get(column.date_format or "", "")
            alike["date-trend", f"as dates{order}, counted in days since 1970-01-01"].append(name)
        if column.kind == "number" and "number" in found.doubts:
            alike["number-format", f"with {quote(column.decimal)} as the decimal mark"].append(name)
        unit = max(found.units, default="") if column.kind == "number" else ""
        if unit and not re.fullmatch(CURRENCY, unit):
            alike["number-format", f"without the unit: 12 {unit} is 12"].append(name)
        if column.spellings:
            pairs = ", ".join(f"{quote(a)} as {quote(b)}" for a, b in column.spellings[:5])
            alike["spellings-merged", f"with {pairs}"].append(name)
    return [Note(kind, f"Read {', '.join(names)} {how}.") for (kind, how), names in alike.items()]


def _distinct(column: Column, most: int, chunk: Chunk) -> np.ndarray:
    values = chunk.cells[column.name].numbers(column).values
    return np.unique(values[~np.isnan(values)])[: most + 1]


def _binary(column: Column, chunk: Chunk) -> np.ndarray:
    """The values of a column of zeros and ones; for any other, something else."""
    numbers = chunk.cells[column.name].numbers(column)
    within = numbers.low >= 0 and numbers.high <= 1
    return _distinct(column, 2, chunk) if within else np.array([-1.0])


def _outside(factor: Factor, column: Column, chunk: Chunk) -> np.ndarray:
    return outside_domain(factor, chunk.cells[column.name].numbers(column).values)
