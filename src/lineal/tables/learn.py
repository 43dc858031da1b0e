"""From a table and a spec to a schema and the rows to fit."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from lineal.data.arrays import Floats, Mask
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.data.shuffle import shuffled_ranks
from lineal.data.sources import LocalSource, Source
from lineal.errors import DataError, LinealError
from lineal.tables.design import design, formula_of
from lineal.tables.encode import Plan, Values, total
from lineal.tables.formula import Formula
from lineal.tables.limits import MAX_INDICATORS, MAX_TERMS
from lineal.tables.names import clean, fold
from lineal.tables.notes import Note, count, lacking, quote
from lineal.tables.schema import Column, Effect, Factor, Schema, has_levels, name_of
from lineal.tables.spec import AS_FOUND, Progress, ReadOptions, Spec
from lineal.tables.table import Chunk, Table


@dataclass(frozen=True)
class Learned:
    """`dropped` counts the rows that are in neither dataset, apart from those of zero weight."""

    schema: Schema
    train: Dataset
    test: Dataset | None
    dropped: int
    notes: list[Note]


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
    designed = design(table, spec)
    plan = designed.plan
    if spec.missing == "mean":
        plan = replace(plan, filled=plan.counted - plan.coded)
    split, starts = _split(table, plan, spec)
    surveys = table.chunks.map(partial(_Survey.of, plan, split), starts)
    survey = surveys.reduce(_itself)
    _check_rows(table, plan, survey, spec)
    schema = _schema(plan, designed.formula, survey, spec)
    plan = replace(
        plan, columns=schema.columns, target=replace(schema.target, levels=schema.classes)
    )
    if options.date_format:
        schema = _with_date_format(schema, options.date_format)
    gaps = any(survey.filled.values())

    def rows(held: bool) -> Source[Rows]:
        return table.chunks.map(partial(_encode, schema, plan, split, held, gaps), starts)

    train = dataset_of(rows(False), schema, survey.sizes)
    notes = [*table.notes, *designed.notes, *_row_notes(survey)]
    if split is None:
        return Learned(schema, train, None, survey.dropped, notes)
    sizes = list(rows(True).results(len))
    if lost := survey.held - sum(sizes):
        message = f"Could not score {count(lost, 'held-out row')}: no training row has the level."
        notes.append(Note("rows-dropped", message))
    test = dataset_of(rows(True), schema, sizes) if any(sizes) else None
    return Learned(schema, train, test, survey.dropped + lost, notes)


def dataset_of(parts: Source[Rows], schema: Schema, sizes: list[int]) -> Dataset:
    """One local part is encoded once. More are encoded in each pass, so that memory is bounded."""
    if len(parts) == 1 and isinstance(parts, LocalSource) and sizes[0]:
        return Dataset.of(parts.reduce(_itself))
    return Dataset.counted(parts, sizes, schema.p, 1, sum(sizes) * len(schema.effects))


@dataclass(frozen=True)
class _Split:
    """Holds out `size` of the `total` complete rows, or of the groups."""

    size: int
    total: int
    spec: Spec

    def held(self, values: Values, start: int) -> Mask:
        held = np.zeros(values.n, bool)
        n, seed = int(values.complete.sum()), self.spec.seed
        if self.spec.ordered:
            ranks = start + np.arange(n)
        elif values.groups is not None:
            ranks = shuffled_ranks(0, self.total, self.total, seed, _STREAM)
            ranks = ranks[values.groups[values.complete]]
        else:
            ranks = shuffled_ranks(start, n, self.total, seed, _STREAM)
        if self.spec.ordered:
            held[values.complete] = ranks >= self.total - self.size
        else:  # ranks are shuffled only within windows, so those held out are evenly spread
            held[values.complete] = ranks * self.size % self.total < self.size
        return held


# The order that holds rows out is independent of the order that makes folds.
_STREAM = 7919


def _split(table: Table, plan: Plan, spec: Spec) -> tuple[_Split | None, list[int]]:
    """The split, and the number of complete rows before each chunk."""
    if spec.test_size is None:
        return None, [0] * len(table.sizes)
    *starts, n = accumulate(table.chunks.results(partial(_count_complete, plan)), initial=0)
    n = len(plan.groups.labels) if plan.groups and not spec.ordered else n
    return _Split(max(1, round(spec.test_size * n)), max(n, 1), spec), starts


def _count_complete(plan: Plan, chunk: Chunk) -> int:
    return int(Values(plan, chunk).complete.sum())


def _training(values: Values, split: _Split | None, start: int) -> Mask:
    return values.complete if split is None else values.complete & ~split.held(values, start)


def _encode(
    schema: Schema,
    plan: Plan,
    split: _Split | None,
    held: bool,
    gaps: bool,
    chunk: Chunk,
    start: int,
) -> Rows:
    values = Values(plan, chunk)
    mask = _training(values, split, start)
    if held:
        mask = values.complete & ~mask & ~values.any_of(values.unseen.values())
    return values.rows(schema, mask, gaps and not held)


@dataclass(frozen=True)
class _Survey:
    """What the training rows hold. Arrays have a row for each column of numbers."""

    sizes: list[int]
    held: int
    dropped: int
    absent: Counter[str]
    filled: Counter[str]
    ranges: Floats
    totals: Floats
    seen: dict[str, Mask]

    @classmethod
    def of(cls, plan: Plan, split: _Split | None, chunk: Chunk, start: int) -> "_Survey":
        values = Values(plan, chunk)
        mask = _training(values, split, start)
        n, complete = int(mask.sum()), int(values.complete.sum())
        at: Any = slice(None) if n == chunk.n else np.flatnonzero(mask)
        numbers = {
            name: c if n == chunk.n else c.of(c.values[at]) for name, c in values.numbers.items()
        }
        weights = None if values.weights is None else values.weights[at]
        totals = [
            total(c.values, weights) if name in plan.filled else (0, 0)
            for name, c in numbers.items()
        ]
        assert plan.target is not None
        codes = values.codes | ({plan.target.name: values.y} if plan.target.levels else {})
        return cls(
            [n],
            complete - n,
            int(values.counts.sum()) - complete,
            Counter(
                {name: int((gap & values.counts).sum()) for name, gap in values.absent.items()}
            ),
            Counter({name: c.missing for name, c in numbers.items() if c.missing}),
            np.array([(c.low, -c.high) for c in numbers.values()]),
            np.array(totals, float),
            {
                c.name: np.bincount(codes[c.name][at], minlength=len(c.levels)) > 0
                for c in (plan.target, *plan.columns)
                if c.name in codes
            },
        )

    def __add__(self, other: "_Survey") -> "_Survey":
        return _Survey(
            self.sizes + other.sizes,
            self.held + other.held,
            self.dropped + other.dropped,
            self.absent + other.absent,
            self.filled + other.filled,
            np.minimum(self.ranges, other.ranges),
            self.totals + other.totals,
            {name: seen | other.seen[name] for name, seen in self.seen.items()},
        )


def _check_rows(table: Table, plan: Plan, survey: _Survey, spec: Spec) -> None:
    if spec.missing == "error" and survey.dropped:
        name = next(iter(+survey.absent))
        problem = "is missing. Fill it in, or give --missing drop or --missing mean."
        table.fail(name, partial(_absent, plan, name), problem)
    if sum(survey.sizes):
        return
    if survey.held:
        raise DataError("No rows are left to fit. Give a smaller --test-size.")
    if not survey.dropped:
        raise DataError("All the weights are zero, so there are no rows to fit.")
    raise DataError(
        f"No rows are complete: {lacking(survey.absent)}. Leave columns out with --features, or "
        "give --missing mean."
    )


def _absent(plan: Plan, name: str, chunk: Chunk) -> Mask:
    values = Values(plan, chunk)
    return values.counts & values.absent.get(name, False)


def _schema(plan: Plan, formula: Formula, survey: _Survey, spec: Spec) -> Schema:
    assert plan.target is not None
    columns = {c.name: _with_seen_levels(c, survey) for c in plan.columns}
    counted = [name for name in columns if name in plan.counted]
    for name, (low, high), (total, weight) in zip(
        counted, survey.ranges.tolist(), survey.totals.tolist(), strict=True
    ):
        if low > -high:
            raise DataError(f"Column {quote(name)} is empty in the training rows. Leave it out.")
        fill = total / weight if name in plan.filled else None
        columns[name] = replace(columns[name], low=low, high=-high, fill=fill)
    intercept = spec.intercept and formula.intercept
    effects = formula.effects
    if spec.drop_first:
        effects = _with_baselines(effects, intercept)
    _check_size(effects, columns)
    target = _with_seen_levels(plan.target, survey)
    return Schema(
        target,
        tuple(columns.values()),
        tuple(effects),
        intercept,
        _classes(target, spec.positive),
        formula.target.transform,
        plan.weights and plan.weights.name,
    )


def _with_seen_levels(column: Column, survey: _Survey) -> Column:
    if column.name not in survey.seen:
        return column
    pairs = zip(column.levels, survey.seen[column.name], strict=True)
    levels = dict.fromkeys(level for level, seen in pairs if seen)
    spellings = tuple(pair for pair in column.spellings if pair[1] in levels)
    return replace(column, levels=tuple(levels), spellings=spellings)


def _with_date_format(schema: Schema, form: str) -> Schema:
    columns = (replace(c, date_format=form) if c.kind == "date" else c for c in schema.columns)
    return replace(schema, columns=tuple(columns))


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
        raise DataError(
            f"{name} has one class, {quote(classes[0])}, in the rows to fit: a logistic model needs two."
        )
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


def _row_notes(survey: _Survey) -> list[Note]:
    notes = []
    if survey.dropped:
        message = f"Dropped {count(survey.dropped, 'row')}: {lacking(survey.absent)}."
        notes.append(Note("rows-dropped", message))
    if survey.filled:
        message = f"Filled gaps with the training rows' means: {lacking(survey.filled)}."
        notes.append(Note("cells-filled", message))
    return notes


def _itself(value: Any) -> Any:
    return value
