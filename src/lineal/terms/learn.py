"""From a table and a spec to a schema and the rows to fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import numpy as np

from lineal.data.arrays import Mask
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource, Source, itself
from lineal.errors import DataError, LinealError
from lineal.limits import MAX_INDICATORS, MAX_TERMS
from lineal.notes import Note, count, lacking, quote
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.names import clean, fold
from lineal.reading.spec import AS_FOUND, Progress, ReadOptions, Spec
from lineal.reading.table import Table
from lineal.terms.design import design, formula_of
from lineal.terms.encode import Plan, Values, is_dense
from lineal.terms.formula import Formula
from lineal.terms.holdout import Split, splits_of
from lineal.terms.schema import Effect, Factor, Schema, has_levels, name_of
from lineal.terms.training_stats import TrainingStats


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


def learn(
    data: Any,
    spec: Spec,
    options: ReadOptions = AS_FOUND,
    *,
    client: Any = None,
    progress: Progress | None = None,
) -> Learned:
    """Read a path or a frame. Levels, fills and ranges come from the training rows alone."""
    asked = formula_of(spec)
    table = Table(data, [asked.target.column, *asked.columns], options, client, progress)
    plan, formula, decisions = design(table, spec)
    if spec.missing == "mean":
        plan = replace(plan, filled=plan.counted - plan.coded)
    splits = splits_of(table, plan, spec)
    stats = table.chunks.map(partial(TrainingStats.of, plan), splits).reduce(itself)
    _check_rows(table, plan, stats, spec)
    schema = _schema(plan, formula, stats, spec)
    target = replace(schema.target, levels=schema.classes)
    plan = replace(plan, columns=schema.columns, target=target)
    if form := options.date_format:
        columns = (replace(c, date_format=form) if c.kind == "date" else c for c in schema.columns)
        schema = replace(schema, columns=tuple(columns))
    training = table.chunks.map(partial(_training, schema, plan, bool(stats.filled)), splits)
    train = dataset_of(training, schema, stats.sizes)
    notes = [*table.notes, *decisions, *stats.notes()]
    row_number = partial(_row_number, table, plan, splits, stats.sizes)
    if not stats.held:
        return Learned(schema, train, None, stats.dropped, notes, row_number)
    testing = table.chunks.map(partial(_testing, schema, plan), splits)
    sizes = list(testing.results(len))
    if lost := stats.held - sum(sizes):
        message = f"Could not score {count(lost, 'held-out row')}: no training row has the level."
        notes.append(Note("rows-dropped", message))
    test = dataset_of(testing, schema, sizes) if any(sizes) else None
    return Learned(schema, train, test, stats.dropped, notes, row_number)


def dataset_of(parts: Source[Rows], schema: Schema, sizes: list[int]) -> Dataset:
    """One local part is encoded once. More are encoded in each pass, so that memory is bounded."""
    if len(parts) == 1 and isinstance(parts, LocalSource) and sizes[0]:
        return Dataset.of(parts.reduce(itself))
    width = schema.p if is_dense(schema) else len(schema.effects)
    return Dataset.counted(parts, sizes, schema.p, 1, sum(sizes) * width)


def _training(schema: Schema, plan: Plan, gaps: bool, chunk: Chunk, split: Split) -> Rows:
    values = Values(plan, chunk)
    return values.rows(schema, split.training(values), gaps)


def _testing(schema: Schema, plan: Plan, chunk: Chunk, split: Split) -> Rows:
    values = Values(plan, chunk)
    unseen = values.any_of(values.unseen.values())
    return values.rows(schema, values.complete & ~split.training(values) & ~unseen)


def _row_number(table: Table, plan: Plan, splits: list[Split], sizes: list[int], at: int) -> int:
    chunk = int(np.searchsorted(np.cumsum(sizes), at, "right"))
    within = at - sum(sizes[:chunk])
    if sizes[chunk] < table.sizes[chunk]:
        within = table.chunks.pick([chunk]).reduce(partial(_position, plan, splits[chunk], within))
    return sum(table.sizes[:chunk]) + within + 1


def _position(plan: Plan, split: Split, at: int, chunk: Chunk) -> int:
    return int(np.flatnonzero(split.training(Values(plan, chunk)))[at])


def _check_rows(table: Table, plan: Plan, stats: TrainingStats, spec: Spec) -> None:
    if spec.missing == "error" and stats.dropped:
        name = next(iter(+stats.absent))
        problem = "is missing. Fill it in, or give --missing drop or --missing mean."
        table.forbid(name, partial(_absent, plan, name), problem)
    if sum(stats.sizes):
        return
    if stats.held:
        raise DataError("No rows are left to fit. Give a smaller --test-size.")
    if not stats.dropped:
        raise DataError("All the weights are zero, so there are no rows to fit.")
    raise DataError(
        f"No rows are complete: {lacking(stats.absent)}. Leave columns out with --features, or "
        "give --missing mean."
    )


def _absent(plan: Plan, name: str, chunk: Chunk) -> Mask:
    values = Values(plan, chunk)
    return values.counts & values.absent.get(name, False)


def _schema(plan: Plan, formula: Formula, stats: TrainingStats, spec: Spec) -> Schema:
    assert plan.target is not None
    columns = stats.columns(plan)
    effects = formula.effects
    if spec.drop_first:
        effects = _with_baselines(effects, formula.intercept)
    _check_size(effects, columns)
    target = stats.with_seen_levels(plan.target)
    return Schema(
        target,
        tuple(columns.values()),
        tuple(effects),
        formula.intercept,
        _classes(target, spec.positive),
        formula.target.transform,
        plan.weights.name if plan.weights else None,
    )


def _with_baselines(effects: list[Effect], intercept: bool) -> list[Effect]:
    """R's rule: a factor loses its first level where the rest of its effect is in the model."""
    spanned: set[frozenset[Factor]] = {frozenset(effect) for effect in effects}
    spanned |= {frozenset()} if intercept else set()
    coded = []
    for effect in effects:
        drops = (f.transform == "levels" and frozenset(effect) - {f} in spanned for f in effect)
        coded.append(
            tuple(replace(f, first=1) if d else f for f, d in zip(effect, drops, strict=True))
        )
        if len(effect) == 1 and has_levels(effect):  # all its levels span the intercept
            spanned.add(frozenset())
    return coded


def _check_size(effects: list[Effect], columns: dict[str, Column]) -> None:
    widths = {
        effect: prod(
            len(columns[f.column].levels) - f.first for f in effect if f.transform == "levels"
        )
        for effect in effects
        if has_levels(effect)
    }
    indicators = sum(widths.values())
    if indicators > MAX_INDICATORS:
        raise DataError(
            f"The categories make {indicators:,} terms, and the limit is {MAX_INDICATORS:,}. Most "
            f"come from {quote(name_of(max(widths, key=widths.__getitem__)))}: merge its rare "
            "levels, or leave it out."
        )
    if indicators + len(effects) - len(widths) > MAX_TERMS:
        raise DataError(f"The model has over {MAX_TERMS:,} terms. Name fewer with --features.")


def _classes(target: Column, positive: Any) -> tuple[str, ...]:
    name, classes = quote(target.name), target.levels
    if len(classes) == 1:
        raise DataError(f"{name} has only one class in the rows to fit, {quote(classes[0])}.")
    if positive is None:
        return classes
    if len(classes) > 2:
        raise LinealError(f"--positive is for two classes, and {name} has {len(classes)}.")
    asked = clean(positive).removesuffix(".0" if target.kind == "number" else "")
    matches = [c for c in classes if c == asked] or [c for c in classes if fold(c) == fold(asked)]
    if len(matches) != 1:
        listed = " and ".join(map(quote, classes))
        raise LinealError(f"--positive {quote(positive)} is not a class: {name} has {listed}.")
    return tuple(sorted(classes, key=matches[0].__eq__))
