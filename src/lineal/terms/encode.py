"""Turn a chunk into rows of X and y, as a schema says."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from lineal.data.arrays import Array, Floats, Indices, Mask
from lineal.data.blocks import Block, DenseBlock
from lineal.data.rows import Rows
from lineal.reading.cells import ABSENT, UNSEEN, Numbers, Texts
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.terms.schema import Effect, Factor, Schema, has_levels

TRANSFORMS: dict[str, Any] = {"identity": np.asarray, "log": np.log, "sqrt": np.sqrt}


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
    def of(cls, columns: Iterable[Column], effects: Iterable[Effect], **rest: Any) -> "Plan":
        """The plan for what these effects read."""
        factors = [factor for effect in effects for factor in effect]
        counted = frozenset(f.column for f in factors if f.transform != "levels")
        coded = frozenset(f.column for f in factors if f.transform == "levels")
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
            y = TRANSFORMS[schema.target_transform](self.y[at].astype(float, copy=False))[:, None]
        extras = (None if v is None else v[at] for v in (self.weights, self.groups, self.clusters))
        weights, groups, clusters = extras
        return Rows(X, y, weights, groups, clusters, raw if with_gaps else None)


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

    def filled(self, means: Floats) -> Block:
        """X with these means in the gaps."""
        numbers = dict(self.numbers)
        for column, mean in zip(self.fillable, means, strict=True):
            numbers[column.name] = np.where(
                np.isnan(numbers[column.name]), mean, numbers[column.name]
            )
        schema, n = self.schema, len(self.positions)
        spanned = list(zip(schema.effects, schema.spans, strict=True))
        coded = [pair for pair in spanned if has_levels(pair[0]) and not is_dense(schema)]
        dense = np.empty((n, schema.p - sum(len(span) for _, span in coded)), order="F")
        columns = iter(dense.T)
        for effect, span in spanned:
            if not has_levels(effect):
                next(columns)[:] = _product(effect, numbers)
            elif not coded:
                codes, product = self._combined(effect), _product(effect, numbers)
                for code in range(len(span)):
                    next(columns)[:] = (codes == code) * (True if product is None else product)
        if not coded:
            return DenseBlock(dense)
        from lineal.data.sparse import MixedBlock, indicators

        thin = indicators(
            [(self._combined(e), len(span), _product(e, numbers)) for e, span in coded]
        )
        thin_at = np.concatenate([np.arange(span.start, span.stop) for _, span in coded])
        return MixedBlock(DenseBlock(dense), thin, thin_at)

    def _combined(self, effect: Effect) -> Indices:
        """Each row's term within an effect; negative where a factor is at its baseline."""
        combined: Any = None
        for factor in effect:
            if factor.transform == "levels":
                codes = self.codes[factor.column] - factor.first
                if combined is not None:
                    width = len(self.schema.levels_of(factor))
                    codes = np.where((combined < 0) | (codes < 0), -1, combined * width + codes)
                combined = codes
        return combined


def is_dense(schema: Schema) -> bool:
    """Whether levels are so few that a column for each is quicker than their codes."""
    return schema.p <= 2 * len(schema.effects) + 8


def total(values: Floats, weights: Floats | None) -> tuple[Any, Any]:
    """The weighted sum of the cells that are present, and their weight."""
    present = ~np.isnan(values)
    if weights is None:
        return values[present].sum(), np.count_nonzero(present)
    return values[present] @ weights[present], weights[present].sum()


def outside_domain(factor: Factor, values: Floats) -> Mask:
    """The cells that have no log, or no square root."""
    return values <= 0 if factor.transform == "log" else values < 0


def _product(effect: Effect, numbers: dict[str, Floats]) -> Any:
    product = None
    for factor in effect:
        if factor.transform != "levels":
            values = TRANSFORMS[factor.transform](numbers[factor.column])
            with np.errstate(over="ignore"):  # the fit says which column is too large
                values = values if factor.power == 1 else values**factor.power
                product = values if product is None else product * values
    return product
