"""From a table and the options to a schema and the rows to fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from lineal.data import Dataset, LocalSource, Mask, Rows, Source, itself
from lineal.errors import DataError, LinealError
from lineal.notes import Note, lacking, quote, unscored
from lineal.options import Options
from lineal.reading.access import Access
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.names import clean
from lineal.reading.table import Table
from lineal.reading.time_order import TimeOrder, time_order
from lineal.terms.coding import level_named, with_baselines, with_references
from lineal.terms.design import design, formula_of, implied_family
from lineal.terms.encode import Plan, Values
from lineal.terms.expression import Expression, Lacks, value_of
from lineal.terms.factors import (
    Computed,
    Effect,
    Levels,
    TrainingColumns,
    counted_by,
    levels_in,
    numbers_in,
)
from lineal.terms.formula import Formula
from lineal.terms.holdout import Split, splits_of
from lineal.terms.misfits import check_first_rows, check_target
from lineal.terms.quantiles import Counted, present
from lineal.terms.resolve import forbid_undefined_fills
from lineal.terms.schema import Schema
from lineal.terms.size_limits import absorbable, check_size, squares_held
from lineal.terms.training_stats import TrainingStats
from lineal.terms.zones import with_zones

# No random fold holds all of so many rows.
_COMMON_ROWS = 100


# With more terms, matching each part's levels again in every pass costs more than a spool does.
_KEPT_TERMS = 5000


@dataclass(frozen=True)
class Learned:
    """`dropped` counts the rows with a missing cell, apart from those of zero weight."""

    schema: Schema
    train: Dataset
    test: Dataset | None
    dropped: int
    notes: list[Note]
    # From a position among the training rows to the user's row, counted from 1.
    row_number: Callable[[int], int]
    time_order: Callable[[], TimeOrder]
    # For a report, the training rows with their raw cells.
    reported: Dataset


def learn(data: Any, access: Access, baselines: bool = True, absorbs: bool = False) -> Learned:
    """Read a path or a frame. All that is learned comes from the training rows alone.

    With `baselines`, as in an unpenalised fit, a category's first level has no term. Only a caller
    that `absorbs` may be asked for absorbed effects.
    """
    options = access.options
    asked = formula_of(options)
    if asked.absorbed and not absorbs:
        raise LinealError(
            "Only `fit` absorbs effects. Here, write each as an ordinary term, C(firm)."
        )
    implied_family(asked, options)  # which refuses what it can before any row is read
    table = Table(data, [*asked.target.inputs, *asked.columns, *asked.absorbed], access)
    check_first_rows(table, asked, options)
    plan, formula, decisions = design(table, options)
    numeric = counted_by(numbers_in(formula.factors))
    features = {column.name for column in plan.columns} - {
        n for f in formula.offsets for n in f.inputs
    }
    features -= {*formula.absorbed}  # a gap there cannot be filled
    filled = {"mean": (features & numeric) - plan.coded, "fill": features}.get(options.missing, ())
    plan = replace(plan, filled=frozenset(filled))
    splits = splits_of(table, plan, options)
    stats = table.chunks.map(partial(TrainingStats.of, plan, features), splits).reduce(itself)
    _check_rows(table, plan, stats, features, options)
    values = partial(_values_of, table, plan, splits)
    seen = TrainingColumns(values, stats.columns(plan, numeric), stats.shares(plan))
    schema = _schema(plan, formula, stats, seen, options, baselines, absorbs)
    plan = replace(plan, columns=schema.columns + schema.made, target=schema.target)
    forbid_undefined_fills(table, schema, plan)
    headers = _headers(data)
    zoned = with_zones(table, schema.columns, schema.factors)
    columns = (_remembered(column, options, headers) for column in zoned)
    schema = replace(schema, columns=tuple(columns), target=_remembered(schema.target, options, {}))

    def training(gaps: bool) -> Dataset:
        parts = table.chunks.map(partial(_training, schema, plan, gaps), splits)
        return dataset_of(parts, schema, stats.sizes)

    # Only then does a fold need the raw cells, and lose the one pass that serves all folds.
    learns = bool(numeric & stats.filled.keys()) or any(f.from_values for f in schema.factors)
    learns |= _may_lose_level(schema, sum(stats.sizes), options)
    train = training(learns)
    reported = training(True) if options.report and not learns else train
    notes = [*table.notes, *decisions, *stats.notes(options.missing)]
    row_number = partial(_row_number, table, plan, splits, stats.sizes)
    order = cache(partial(time_order, table, data))
    if not stats.held:
        return Learned(schema, train, None, stats.dropped, notes, row_number, order, reported)
    testing = table.chunks.map(partial(_testing, schema, plan), splits)
    sizes = list(testing.results(len))
    test = dataset_of(testing, schema, sizes) if any(sizes) else None
    lost = stats.held - (test.observations if test else 0)
    notes += unscored(lost, "no training row has the level")
    return Learned(schema, train, test, stats.dropped, notes, row_number, order, reported)


def _may_lose_level(schema: Schema, n: int, options: Options) -> bool:
    """Under fill, whether a fold may lack a level. Shares tell rows only without weights."""
    if not (shares := [share for f in levels_in(schema.factors) for share in f.shares]):
        return False
    is_uneven = options.groups or options.ordered or options.weights or options.frequency
    return bool(is_uneven or options.trials) or min(shares) * n < _COMMON_ROWS


def _headers(data: Any) -> dict[str, str]:
    """A frame's own names, where cleaning changes them. A database would hold those."""
    names = data if isinstance(data, Mapping) else getattr(data, "column_names", None)
    if isinstance(data, pl.LazyFrame):
        names = data.collect_schema()
    names = map(str, getattr(data, "columns", ()) if names is None else names)
    return {clean(name): name for name in names if clean(name) != name}


def _remembered(column: Column, options: Options, headers: dict[str, str]) -> Column:
    form = options.date_format if column.kind == "date" else None
    return replace(column, date_format=form or column.date_format, header=headers.get(column.name))


def dataset_of(parts: Source[Rows], schema: Schema, sizes: list[int]) -> Dataset:
    """One local part is encoded once. More are encoded in each pass, so that memory is bounded."""
    if len(parts) == 1 and isinstance(parts, LocalSource) and sizes[0]:
        return Dataset.of(parts.reduce(itself))
    if schema.p > _KEPT_TERMS:
        parts = parts.keep()
    width = schema.p if schema.is_dense else len(schema.products)
    data = Dataset(parts, sizes, schema.p, 1, sum(sizes) * width, has_offset=bool(schema.offsets))
    data.has_frequency = schema.frequency is not None
    return data.subset(parts, sizes)


def _training(schema: Schema, plan: Plan, gaps: bool, chunk: Chunk, split: Split) -> Rows:
    values = Values(plan, chunk)
    return values.rows(schema, split.training(values), gaps)


def _values_of(
    table: Table, plan: Plan, splits: list[Split], expression: Expression
) -> Source[Counted]:
    def of_chunk(chunk: Chunk, split: Split) -> Counted:
        values = Values(plan, chunk)
        copies, found = split.training(values), value_of(expression, values.inputs())
        at = slice(None) if copies.all() else np.flatnonzero(copies)
        return present(found[at], None if values.frequency is None else copies[at].astype(int))

    return table.chunks.map(of_chunk, splits)


def _testing(schema: Schema, plan: Plan, chunk: Chunk, split: Split) -> Rows:
    values = Values(plan, chunk)
    unseen = values.any_of(values.unseen.values())
    held = values.copies(values.complete) - split.training(values).astype(int)
    return values.rows(schema, held * ~unseen)


def _row_number(table: Table, plan: Plan, splits: list[Split], sizes: list[int], at: int) -> int:
    chunk = int(np.searchsorted(np.cumsum(sizes), at, "right"))
    within = at - sum(sizes[:chunk])
    if sizes[chunk] < table.sizes[chunk]:
        within = table.chunks.pick([chunk]).reduce(partial(_position, plan, splits[chunk], within))
    return sum(table.sizes[:chunk]) + within + 1


def _position(plan: Plan, split: Split, at: int, chunk: Chunk) -> int:
    return int(np.flatnonzero(split.training(Values(plan, chunk)))[at])


def _check_rows(
    table: Table, plan: Plan, stats: TrainingStats, features: set[str], options: Options
) -> None:
    if options.missing == "error" and stats.dropped:
        name = next(iter(+stats.absent))
        ways = "--missing drop" + " or --missing fill" * (name in features)
        problem = f"is missing. Fill it in, or give {ways}."
        table.forbid(name, partial(_absent, plan, name), problem)
    if sum(stats.sizes):
        return
    if stats.held:
        raise DataError("No rows are left to fit. Give a smaller --test-size.")
    if not stats.dropped:
        raise DataError("All the weights are zero, or the trials or frequencies: no rows are left.")
    remedy = "Leave columns out with --features, or give --missing fill."
    if not stats.fillable:
        remedy = "Fill in the cells: only a feature's can be done without."
    raise DataError(f"No rows are complete: {lacking(stats.absent)}. {remedy}")


def _absent(plan: Plan, name: str, chunk: Chunk) -> Mask:
    values = Values(plan, chunk)
    return values.counts & values.absent.get(name, False)


def _schema(
    plan: Plan,
    formula: Formula,
    stats: TrainingStats,
    seen: TrainingColumns,
    options: Options,
    baselines: bool,
    absorbs: bool,
) -> Schema:
    assert plan.target is not None
    target, categories = stats.target(plan.target), levels_in(formula.factors)
    check_target(formula, options, len(target.levels))
    categories += [Levels(target.name)] * bool(target.levels)
    columns = with_references({**seen.columns, target.name: target}, categories, formula.references)
    target, seen = columns.pop(target.name), seen._replace(columns=columns)
    learned = {factor: factor.learn(seen) for factor in formula.factors}
    effects = [tuple(learned[factor] for factor in effect) for effect in formula.effects]
    if baselines:
        effects = with_baselines(effects, formula.intercept)
    if options.missing == "fill":
        effects += _indicators(
            formula, [n for n in columns if stats.filled[n] and columns[n].fill is not None]
        )
    rows = sum(stats.sizes)
    absorbs = absorbs and not plan.absorbed and bool(absorbable(effects, rows, options, target))
    check_size(effects, rows, squares_held(options, target, absorbs))
    classes = _classes(target, options.positive)
    if target.name in formula.references and classes != target.levels:
        raise LinealError("The baseline of the target cannot also be its --positive class.")
    columns |= {each.name: each.column for each in plan.absorbed if each.name not in columns}
    return Schema(
        options.family or ("logistic" if target.levels or options.trials else "linear"),
        replace(target, levels=classes),
        formula.target,
        tuple(column for name, column in columns.items() if name not in plan.made),
        tuple(effects),
        formula.offsets,
        formula.intercept and not plan.absorbed,
        plan.weights.name if plan.weights else None,
        tuple(options.na or ()),
        power=options.power,
        frequency=plan.frequency.name if plan.frequency else None,
        trials=plan.trials.name if plan.trials else None,
        made=tuple(columns[name] for name in plan.made),
        fills_all=options.missing == "fill",
        absorbed=plan.absorbed,
        clusters=tuple(labels.name for labels in plan.clusters),
    )


def _indicators(formula: Formula, names: list[str]) -> list[Effect]:
    """For columns of numbers with gaps, unless a category's level marks the same rows."""
    categories = levels_in(effect[0] for effect in formula.effects if len(effect) == 1)
    marked = {factor.inputs for factor in categories}
    return [(Computed(f"missing({name})", Lacks(name)),) for name in names if (name,) not in marked]


def _classes(target: Column, positive: Any) -> tuple[str, ...]:
    name, classes = quote(target.name), target.levels
    if len(classes) == 1:
        raise DataError(f"{name} has only one class in the rows to fit, {quote(classes[0])}.")
    if positive is None:
        return classes
    if (level := level_named(target, positive)) is None:
        listed = " and ".join(map(quote, classes))
        raise LinealError(f"--positive {quote(positive)} is not a class: {name} has {listed}.")
    return tuple(sorted(classes, key=level.__eq__))
