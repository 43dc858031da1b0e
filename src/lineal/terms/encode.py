"""Turn a chunk into rows of X and y, as a schema says."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import polars as pl

from lineal.data import Array, Block, Floats, Indices, Mask, Rows
from lineal.data.blocks import DenseBlock
from lineal.limits import MAX_FACTORS
from lineal.reading.cells import ABSENT, UNSEEN, Numbers, Texts
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.terms.factors import AnyFactor, levels_in, numbers_in
from lineal.terms.schema import Product, Schema


@dataclass(frozen=True)
class GroupLabels:
    """A column that names clusters or groups, with all its labels in order."""

    name: str
    labels: pl.Series

    def codes(self, chunk: Chunk) -> Indices:
        """Each row's position among the labels, or ABSENT."""
        cells = chunk.cells[self.name]
        assert isinstance(cells, Texts)
        found = self.labels.search_sorted(cells.texts).clip(0, len(self.labels) - 1)
        known = (self.labels.gather(found) == cells.texts).to_numpy()
        return np.where(known, found.to_numpy().astype(np.intp), ABSENT)[cells.positions]


@dataclass(frozen=True)
class Plan:
    """The columns to read, as this table writes them. Those in `coded` are read as levels."""

    columns: tuple[Column, ...]
    counted: frozenset[str]
    coded: frozenset[str]
    # A target with levels holds classes.
    target: Column | None = None
    weights: Column | None = None
    cluster: GroupLabels | None = None
    groups: GroupLabels | None = None
    # Columns whose missing cells do not cost their row.
    filled: frozenset[str] = frozenset()

    @classmethod
    def of(cls, columns: Iterable[Column], factors: Sequence[AnyFactor], **rest: Any) -> "Plan":
        """The plan for what these factors read."""
        counted = frozenset(factor.column for factor in numbers_in(factors))
        coded = frozenset(factor.column for factor in levels_in(factors))
        return cls(tuple(columns), counted, coded, **rest)


class Values:
    """A chunk's cells as numbers and codes, with the rows that lack one or hold a new level."""

    def __init__(self, plan: Plan, chunk: Chunk) -> None:
        self.n, self._chunk = chunk.n, chunk
        self.absent: dict[str, Mask] = {}
        self.unseen: dict[str, Mask] = {}
        self.y: Any = None
        if target := plan.target:
            self.y = self._codes(target) if target.levels else self._numbers(target).values
        self.numbers = {
            c.name: self._numbers(c, c.name in plan.filled)
            for c in plan.columns
            if c.name in plan.counted
        }
        self.codes = {c.name: self._codes(c) for c in plan.columns if c.name in plan.coded}
        self.weights = self.clusters = self.groups = None
        if plan.weights:
            self.weights = self._numbers(plan.weights, optional=plan.target is None).values
        if plan.cluster:
            self.clusters = self._noted(plan.cluster.name, plan.cluster.codes(chunk))
        if plan.groups:
            self.groups = self._noted(plan.groups.name, plan.groups.codes(chunk))
        # A zero weight is the same as no row.
        self.counts: Mask = np.ones(self.n, bool)
        if plan.target and self.weights is not None:
            self.counts = self.weights != 0
        self.complete = self.counts & ~self.any_of(self.absent.values())

    def any_of(self, masks: Iterable[Mask]) -> Mask:
        """The rows that any of the masks picks."""
        return reduce(np.logical_or, masks, np.zeros(self.n, bool))

    def tally(self, masks: dict[str, Mask], among: Mask | None = None) -> Counter[str]:
        """How many rows each mask picks, among those that count."""
        among = self.counts if among is None else among
        return Counter({name: int(np.count_nonzero(mask & among)) for name, mask in masks.items()})

    def _numbers(self, column: Column, optional: bool = False) -> Numbers:
        numbers = self._chunk.cells[column.name].numbers(column)
        if numbers.missing and not optional:
            self.absent[column.name] = np.isnan(numbers.values)
        return numbers

    def _codes(self, column: Column) -> Indices:
        return self._noted(column.name, self._chunk.cells[column.name].codes(column))

    def _noted(self, name: str, codes: Indices) -> Indices:
        if codes.min(initial=0) < 0:
            self.absent[name], self.unseen[name] = codes == ABSENT, codes == UNSEEN
        return codes

    def rows(self, schema: Schema, mask: Mask, with_gaps: bool = False) -> Rows:
        """The rows that the mask picks, all of which can be encoded."""
        at: Any = slice(None) if mask.all() else np.flatnonzero(mask)
        numbers = {name: cells.values for name, cells in self.numbers.items()}
        raw = RawRows(schema, numbers, self.codes, np.arange(self.n)).take(at)
        X = raw.filled(np.array([column.fill for column in raw.fillable]))
        y = np.empty((X.shape[0], 0))
        if self.y is not None:
            y = schema.response.columns({schema.target.name: self.y[at].astype(float, copy=False)})[
                0
            ][:, None]
        extras = (None if v is None else v[at] for v in (self.weights, self.groups, self.clusters))
        weights, groups, clusters = extras
        offsets = [factor.columns(raw.numbers)[0] for factor in schema.offsets]
        offset, gaps = reduce(np.add, offsets) if offsets else None, raw if with_gaps else None
        return Rows(X, y, weights, offset=offset, folds=groups, clusters=clusters, gaps=gaps)


@dataclass(frozen=True)
class RawRows:
    """Rows before their gaps are filled and their terms are made: the `Gaps` of `Rows`."""

    schema: Schema
    numbers: dict[str, Floats]
    codes: dict[str, Indices]
    positions: Indices

    @property
    def fillable(self) -> list[Column]:
        """The columns that have a fill."""
        return [column for column in self.schema.columns if column.fill is not None]

    def take(self, rows: slice | Array) -> "RawRows":
        """The same, for some rows."""
        numbers = {name: values[rows] for name, values in self.numbers.items()}
        codes = {name: values[rows] for name, values in self.codes.items()}
        return replace(self, numbers=numbers, codes=codes, positions=self.positions[rows])

    def totals(self, weights: Floats | None) -> Floats:
        """Two rows: each fillable column's weighted sum of present cells, and their weight."""
        return np.array([total(self.numbers[c.name], weights) for c in self.fillable]).T

    @np.errstate(over="ignore")  # the fit says which column is too large
    def filled(self, means: Floats) -> Block:
        """X with these means in the gaps."""
        schema, inputs = self.schema, dict(self.numbers)
        for column, mean in zip(self.fillable, means, strict=True):
            inputs[column.name] = np.where(np.isnan(inputs[column.name]), mean, inputs[column.name])
        # The terms of one effect come together, and so share their factors' columns.
        columns_of = lru_cache(MAX_FACTORS)(lambda factor: factor.columns(inputs))

        def multiplier(product: Product) -> Floats | None:
            numbers = [columns_of(factor)[at] for factor, at in product.numbers]
            return reduce(np.multiply, numbers) if numbers else None

        coded = [] if is_dense(schema) else [each for each in schema.products if each.levels]
        width = schema.p - sum(len(product.span) for product in coded)
        dense = np.empty((len(self.positions), width), order="F")
        columns = iter(dense.T)
        for product in schema.products:
            if not product.levels:
                next(columns)[:] = multiplier(product)
            elif not coded:
                codes, times = self._combined(product), multiplier(product)
                for code in range(len(product.span)):
                    next(columns)[:] = (codes == code) * (True if times is None else times)
        if not coded:
            return DenseBlock(dense)
        from lineal.data.sparse import MixedBlock, indicators

        thin = indicators(
            [(self._combined(each), len(each.span), multiplier(each)) for each in coded]
        )
        thin_at = np.concatenate([np.arange(each.span.start, each.span.stop) for each in coded])
        return MixedBlock(DenseBlock(dense), thin, thin_at)

    def _combined(self, product: Product) -> Indices:
        """Each row's term among a product's; negative where a factor is at its baseline."""
        combined, *others = (
            factor.positions(self.schema.by_name[factor.column])[self.codes[factor.column]]
            for factor in product.levels
        )
        for factor, codes in zip(product.levels[1:], others, strict=True):
            combined = np.where(
                (combined < 0) | (codes < 0), -1, combined * len(factor.levels) + codes
            )
        return combined


def is_dense(schema: Schema) -> bool:
    """Whether levels are so few that a column for each is quicker than their codes."""
    return schema.p <= 2 * len(schema.products) + 8


def total(values: Floats, weights: Floats | None) -> tuple[Any, Any]:
    """The weighted sum of the cells that are present, and their weight."""
    present = ~np.isnan(values)
    if weights is None:
        return values[present].sum(), np.count_nonzero(present)
    return values[present] @ weights[present], weights[present].sum()
