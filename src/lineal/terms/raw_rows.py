"""Rows as raw numbers and codes, and the columns of X that a schema makes of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, reduce
from math import prod

import numpy as np

from lineal.data import Array, Block, Floats, Indices, Rows
from lineal.data.blocks import DenseBlock
from lineal.limits import MAX_FACTORS
from lineal.reading.cells import ABSENT, UNSEEN
from lineal.reading.column import Column
from lineal.reading.dates import DAY
from lineal.terms.expression import Clock, Expression, Holds, Lacks, Leaf, value_of
from lineal.terms.factors import Levels
from lineal.terms.schema import Product, Schema


class RawInputs(dict[Leaf, Floats]):
    """What expressions read, each made when it is first asked for. Unfilled gaps are NaN."""

    def __init__(
        self,
        columns: Mapping[str, Column],
        numbers: Mapping[str, Floats],
        codes: Mapping[str, Indices],
        zones: Mapping[str, Floats],
        filled: bool = False,
    ) -> None:
        self._zones = zones
        self._columns, self._numbers, self._codes, self._filled = columns, numbers, codes, filled

    def __missing__(self, leaf: Leaf) -> Floats:
        if isinstance(leaf, Lacks):
            values = 1.0 * np.isnan(self._numbers[leaf.column])
        elif isinstance(leaf, Clock):
            values = self[leaf.column]
            if (zones := self._zones.get(leaf.column)) is not None:
                # In whole microseconds, so that midnight stays in its day.
                values = (np.round(values * DAY) + np.round(np.nan_to_num(zones) * DAY)) / DAY
        elif isinstance(leaf, Holds):
            code = self._columns[leaf.column].codes.get(leaf.level, np.nan)
            values = 1.0 * (self._codes[leaf.column] == code)
        else:
            values = self._numbers[leaf]
            if self._filled and (fill := self._columns[leaf].fill) is not None:
                values = np.where(np.isnan(values), fill, values)
        self[leaf] = values
        return values

    def codes(self, expression: Expression, made: Column) -> Indices:
        """Each row's position among the levels of a column that is made from an expression."""
        values, levels = value_of(expression, self), np.array(made.levels, float)
        order = levels.argsort()
        codes = order.take(levels[order].searchsorted(values), mode="clip")
        return np.where(levels[codes] == values, codes, np.where(np.isnan(values), ABSENT, UNSEEN))


@dataclass(frozen=True)
class RawRows:
    """Rows before their gaps are filled and their terms are made: the `Gaps` of `Rows`.

    A category such as `month(d)` is made from the `numbers`, unless `codes` has it.
    """

    schema: Schema
    numbers: dict[str, Floats]
    codes: dict[str, Indices]
    positions: Indices
    # For times with a zone, how far each one's clock is ahead of UTC.
    zones: dict[str, Floats] = field(default_factory=dict)

    def take(self, rows: slice | Array) -> "RawRows":
        """The same, for some rows."""
        numbers = {name: values[rows] for name, values in self.numbers.items()}
        codes = {name: values[rows] for name, values in self.codes.items()}
        zones = {name: values[rows] for name, values in self.zones.items()}
        return RawRows(self.schema, numbers, codes, self.positions[rows], zones)

    def inputs(self, filled: bool = True) -> RawInputs:
        """For expressions."""
        return RawInputs(self.schema.by_name, self.numbers, self.codes, self.zones, filled)

    def level_codes(self, name: str) -> Indices:
        """Each row's position among a category's levels, or ABSENT, or UNSEEN."""
        if name in self.codes:
            return self.codes[name]
        source = self.schema.categories[name].source
        return self.inputs(filled=False).codes(source, self.schema.by_name[name])

    def offset(self, slope_in: str | None = None) -> Floats | None:
        """The sum of the offsets, or its derivative in a raw column of numbers."""
        inputs, offsets = self.inputs(), self.schema.offsets
        parts = [f.derivative(inputs, slope_in) if slope_in else f.columns(inputs) for f in offsets]
        return reduce(np.add, (values for (values,) in parts)) if parts else None

    @np.errstate(over="ignore")  # the fit says which column is too large
    def block(
        self, products: Sequence[Product] | None = None, slope_in: str | None = None
    ) -> Block:
        """X, or its columns for some products; or their derivatives in a raw column of numbers.

        The derivative at a filled cell is that at its fill.
        """
        products = self.schema.products if products is None else products
        terms = _Terms(self, slope_in)
        # A level that no training row had gets one more indicator, which is then shared out.
        spare = self.schema.fills_all and any(
            terms.has_unknown(factor) for product in products for factor in product.levels
        )
        widths = [prod(len(factor.levels) + spare for factor in each.levels) for each in products]
        is_thin = [bool(each.levels) and (spare or not self.schema.is_dense) for each in products]
        thin_columns = np.repeat(np.array(is_thin, bool), widths)
        dense = np.empty((len(self.positions), np.count_nonzero(~thin_columns)), order="F")
        free, coded = dense.T, []
        for product, width, thin in zip(products, widths, is_thin, strict=True):
            times = terms.multiplier(product)
            if thin:
                coded.append((terms.combined(product, spare), width, times))
                continue
            columns, free = free[:width], free[width:]
            if product.levels:
                columns[:] = terms.combined(product, spare) == np.arange(width)[:, None]
                if times is not None:
                    columns *= times
            else:
                columns[0] = times
        if not coded:
            return DenseBlock(dense)
        from lineal.data.sparse import MixedBlock, indicators
        from lineal.terms.shared_out import shared_out

        mixed = MixedBlock(DenseBlock(dense), indicators(coded), np.flatnonzero(thin_columns))
        return shared_out(mixed, products) if spare else mixed


def raw_of(rows: Rows) -> RawRows:
    """The cells behind them."""
    assert isinstance(rows.gaps, RawRows)
    return rows.gaps


class _Terms:
    """The products of one effect come together, and so share what its factors give."""

    def __init__(self, raw: RawRows, slope_in: str | None) -> None:
        self._raw, self._slope_in, inputs = raw, slope_in, raw.inputs()
        self._columns = lru_cache(MAX_FACTORS)(lambda factor: factor.columns(inputs))
        self._slopes = lru_cache(MAX_FACTORS)(lambda factor: factor.derivative(inputs, slope_in))
        self._codes = cache(raw.level_codes)

    def multiplier(self, product: Product) -> Floats | None:
        """The product of its numbers, if it has any, or the derivative of that."""
        numbers = [self._columns(factor)[at] for factor, at in product.numbers]
        if self._slope_in is None:
            return reduce(np.multiply, numbers) if numbers else None
        summands = (
            reduce(np.multiply, numbers[:place] + numbers[place + 1 :], self._slopes(factor)[at])
            for place, (factor, at) in enumerate(product.numbers)
            if self._slope_in in factor.inputs
        )
        return sum(summands, np.zeros(len(self._raw.positions)))

    def combined(self, product: Product, spare: bool) -> Indices:
        """Each row's term among a product's; negative where a factor is at its baseline."""
        combined, *others = (self._places(factor, spare) for factor in product.levels)
        for factor, places in zip(product.levels[1:], others, strict=True):
            width = len(factor.levels) + spare
            combined = np.where((combined < 0) | (places < 0), -1, combined * width + places)
        return combined

    def has_unknown(self, factor: Levels) -> bool:
        """Whether some row has a level, or a gap, that no training row had."""
        return bool(np.any(self._places(factor, True) == len(factor.levels)))

    def _places(self, factor: Levels, spare: bool) -> Indices:
        positions = factor.positions(self._raw.schema.by_name[factor.column])
        if not spare:
            positions[positions == len(factor.levels)] = -1
        return positions[self._codes(factor.column)]
