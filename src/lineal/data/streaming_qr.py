"""Any number of rows, condensed to a few that give every linear fit the same answer."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from lineal.data.arrays import Floats, to_host
from lineal.data.blocks import DenseBlock
from lineal.data.column_moments import ColumnMoments
from lineal.data.dataset import Dataset
from lineal.data.matrices import as_dense
from lineal.data.moments import Moments
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource

# Eigenvalues of the correlations between these are neither accurate nor plainly zero.
_ZERO, _ACCURATE = 1e-14, 1e-5
_MERGE_ROUNDING = 1e-12


@dataclass(frozen=True)
class StreamingQR:
    """factorᵀ·factor is the centred cross-products of [X y], kept unsquared to lose no digits.

    The mean is `origin + shift`. Add to merge.
    """

    n: int
    p: int
    weight: float
    origin: Floats
    shift: Floats
    factor: Floats

    @classmethod
    def of(cls, rows: Rows) -> "StreamingQR":
        """One part, from its moments where they are accurate enough, else by QR."""
        n, p = rows.X.shape
        quick = cls.of_moments(Moments.of(rows), singular=False) if n > 2 * p else None
        if quick is not None:
            return quick
        tiles = rows.tiles(max(4 * p, 1024))
        return reduce(add, map(partial(_by_qr, ColumnMoments.of(rows).mean), tiles))

    @classmethod
    def of_moments(cls, moments: Moments, singular: bool) -> "StreamingQR | None":
        """None where squaring lost digits. `singular` takes what looks dependent to be so."""
        p, products = moments.p, moments.centred
        norms = np.sqrt(products.diagonal())
        varying = np.flatnonzero(norms[:p])
        unit = 1 / norms[varying]
        values, vectors = np.linalg.eigh(products[np.ix_(varying, varying)] * np.outer(unit, unit))
        kept = values > (_ZERO * len(values) if singular else -np.inf)
        if (values[kept] < _ACCURATE).any():
            return None
        upper = (vectors[:, kept].T * unit) @ products[varying] / np.sqrt(values[kept])[:, None]
        values, vectors = np.linalg.eigh(products[p:, p:] - upper[:, p:].T @ upper[:, p:])
        lower = np.pad((vectors * np.sqrt(np.abs(values))).T, ((0, 0), (p, 0)))
        factor = np.vstack([upper, lower])
        return cls(moments.n, p, moments.weight, moments.origin, moments.shift, factor)

    def __add__(self, other: "StreamingQR") -> "StreamingQR":
        weight = self.weight + other.weight
        gap = (other.origin - self.origin) + (other.shift - self.shift)
        between = gap * np.sqrt(self.weight * other.weight / weight)
        factor: Any = np.linalg.qr(np.vstack([self.factor, other.factor, between]), mode="r")
        shift = self.shift + gap * (other.weight / weight)
        return StreamingQR(self.n + other.n, self.p, weight, self.origin, shift, factor)

    def dataset(self) -> Dataset:
        """Rows to either side of the mean, with the same weight, means and cross-products."""
        X = self.factor[:, : self.p]
        norms = np.linalg.norm(X, axis=0)
        directions, sizes, _ = np.linalg.svd(X / np.where(norms, norms, 1.0))
        steps = directions.T @ self.factor * np.sqrt(len(self.factor) / self.weight)
        # The rounding of many merges must not turn a dependency into a column of its own.
        steps[np.count_nonzero(sizes > _MERGE_ROUNDING) :, : self.p] = 0.0
        table = self.origin + (self.shift + np.vstack([steps, -steps]))
        weights = np.full(len(table), self.weight / len(table))
        rows = Rows(DenseBlock(table[:, : self.p]), table[:, self.p :], weights)
        return Dataset(LocalSource.of([rows]), [len(rows)], self.p, rows.y.shape[1], rows.X.cells)


def _by_qr(origin: Floats, tile: Rows) -> StreamingQR:
    table = np.hstack([as_dense(tile.X.matrix()), to_host(tile.y)]) - origin
    weights = np.ones(len(tile)) if tile.weights is None else to_host(tile.weights)
    shift = np.average(table, axis=0, weights=weights)
    factor: Any = np.linalg.qr((table - shift) * np.sqrt(weights)[:, None], mode="r")
    return StreamingQR(len(tile), tile.X.shape[1], float(weights.sum()), origin, shift, factor)
