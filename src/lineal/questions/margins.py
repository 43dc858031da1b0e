"""Sums over some rows of predictions and of their slopes, each with its exact gradient.

A margin is classes × (1 + outputs · terms): its value, then its combination. Only a multinomial
model has several classes, and outputs, of which its first class has none.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from lineal.data import Block, Floats, Indices, lazy
from lineal.questions.variables import Readers, Setting, reads, set_to
from lineal.solvers.result import Fit
from lineal.terms.raw_rows import RawRows
from lineal.terms.schema import Product

# The margins × classes that share one product with X.
_BATCH = 32


class Asked(NamedTuple):
    """The slopes in some columns, then the mean under each setting of each sweep.

    The settings of one sweep are of the same columns.
    """

    slopes: Sequence[str]
    sweeps: Sequence[Sequence[Setting]]

    @property
    def size(self) -> int:
        """The number of margins."""
        return len(self.slopes) + sum(map(len, self.sweeps))


class Margins:
    """Of rows whose X is at hand. Only the terms that a question changes are made again."""

    def __init__(
        self, fit: Fit, readers: Readers, raw: RawRows, X: Block, frequency: Indices | None
    ) -> None:
        self._fit, self._readers, self._raw, self._X = fit, readers, raw, X
        self._frequency, self._link = frequency, fit.family.response

    def each(self, asked: Asked) -> Iterator[Floats]:
        """The margins in order, a few at a time."""
        yield from map(self._slopes, self._batches(asked.slopes))
        for settings in asked.sweeps:
            yield from self._means(settings)

    @lazy
    def _response(self) -> tuple[Floats, Floats]:
        z = self._predictor(self._X, self._fit.coef, self._raw.offset())
        return self._link.inverse(z + self._fit.intercept[:, None])

    def _slopes(self, columns: Sequence[str]) -> Floats:
        (mean, first), owns = self._response, [self._own({column}) for column in columns]
        blocks = [self._raw.block(own[0], name) for own, name in zip(owns, columns, strict=True)]
        rates = np.empty((len(columns), *mean.shape))
        for rate, block, (_, at), column in zip(rates, blocks, owns, columns, strict=True):
            rate[:] = self._predictor(block, self._fit.coef[at], self._raw.offset(column))
        slopes, second = self._link.along(mean, first, self._repeated(rates))
        gradients = self._gradients(second)
        for gradient, block, (_, at) in zip(gradients, blocks, owns, strict=True):
            gradient[..., at] += _transposed(block, self._repeated(first))
        return _joined(slopes, gradients)

    def _means(self, settings: Sequence[Setting]) -> Iterator[Floats]:
        fit, raw, columns = self._fit, self._raw, {value.column for value in settings[0]}
        products, at = self._own(columns)
        others = fit.coef.copy()
        others[at] = 0.0
        moves_offset = any(reads(factor) & columns for factor in raw.schema.offsets)
        rest = self._predictor(self._X, others, None if moves_offset else raw.offset())
        rest += fit.intercept[:, None]
        # Without an interaction, a setting's terms are the same in every row: one row will do.
        if not moves_offset and all(reads(f) <= columns for p in products for f in p.effect):
            table = set_to(raw.take(np.zeros(len(settings), np.intp)), settings).block(products)
            margins = self._link.shifted(self._shifted, rest, table.dot(fit.coef[at]))
            gradients = margins[..., 1:].reshape(*margins.shape[:2], -1, len(fit.coef) + 1)
            gradients[..., at] = gradients[..., -1:] * table.array()[:, None, None, :]
            yield margins
            return
        for batch in self._batches(settings):
            changed = [set_to(raw, [setting]) for setting in batch]
            blocks = [rows.block(products) for rows in changed]
            offsets = [rows.offset() if moves_offset else None for rows in changed]
            pairs = zip(blocks, offsets, strict=True)
            own = np.stack([self._predictor(X, fit.coef[at], offset) for X, offset in pairs])
            mean, first = map(self._repeated, self._link.inverse(rest + own))
            gradients = self._gradients(first)
            gradients[..., at] = np.stack(list(map(_transposed, blocks, first)))
            yield _joined(mean.sum(axis=-1), gradients)

    def _shifted(self, rest: Floats, shifts: Floats) -> Floats:
        """The margin with each row of `shifts` added to every row's z, in X as it is."""
        each = (self._summed(rest + some[..., None]) for some in self._batches(shifts))
        return np.concatenate(list(each))

    def _batches(self, items: Any) -> Iterator[Any]:
        size = max(_BATCH // self._fit.family.outputs, 1)
        return (items[at : at + size] for at in range(0, len(items), size))

    def _summed(self, z: Floats) -> Floats:
        mean, first = map(self._repeated, self._link.inverse(z))
        return _joined(mean.sum(axis=-1), self._gradients(first))

    def _repeated(self, values: Floats) -> Floats:
        return values if self._frequency is None else values * self._frequency

    def _own(self, columns: set[str]) -> tuple[list[Product], Indices]:
        """The products that change with these columns, and their terms."""
        places = {place for name in columns for place in self._readers.get(name, ())}
        own = [self._raw.schema.products[place] for place in sorted(places)]
        return own, np.array([at for one in own for at in one.span], np.intp)

    @staticmethod
    def _predictor(X: Block, coef: Floats, offset: Floats | None) -> Floats:
        """Outputs × rows, and laid out so: NumPy sums over a few adjacent numbers slowly."""
        z = np.ascontiguousarray(X.dot(coef).T)
        return z if offset is None else z + offset

    def _gradients(self, weights: Floats) -> Floats:
        if not weights.any():  # as for a linear model's slopes, which then need no product with X
            return np.zeros((*weights.shape[:-1], self._X.shape[1] + 1))
        return np.concatenate([_transposed(self._X, weights), weights.sum(-1, keepdims=True)], -1)


def _transposed(X: Block, weights: Floats) -> Floats:
    """Xᵀ times the last axis."""
    sums = X.tdot(weights.reshape(-1, X.shape[0]).T)
    return sums.T.reshape(*weights.shape[:-1], X.shape[1])


def _joined(values: Floats, gradients: Floats) -> Floats:
    flat = gradients.reshape(*gradients.shape[:2], -1)
    return np.concatenate([values[..., None], flat], axis=-1)
