"""Rows: a block of X with everything else that belongs to each of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from lineal.data.arrays import Array, Floats, namespace
from lineal.data.blocks import Block
from lineal.data.device import take_rows


class Gaps(Protocol):
    """The raw cells behind an X that was filled with means, so that a fold can learn its own."""

    def take(self, rows: slice | Array) -> "Gaps":
        """The same, for some rows."""

    def totals(self, weights: Floats | None) -> Floats:
        """Two rows: each fillable column's weighted sum of present cells, and their weight."""

    def filled(self, means: Floats) -> Block:
        """X with these means in the gaps."""


@dataclass(slots=True)
class Rows:
    """`y` is float64, rows × targets. For classes it has one column, of codes 0, 1, ….

    `folds` and `clusters` are codes from 0. In a `Dataset`, every weight is positive.
    """

    X: Block
    y: Array
    weights: Array | None = None
    folds: Array | None = None
    clusters: Array | None = None
    gaps: Gaps | None = None

    def __len__(self) -> int:
        return self.X.shape[0]

    def take(self, rows: slice | Array) -> "Rows":
        """The rows of a slice or of an array of positions."""
        extras = (self.weights, self.folds, self.clusters)
        weights, folds, clusters = (None if v is None else take_rows(v, rows) for v in extras)
        gaps = None if self.gaps is None else self.gaps.take(rows)
        return Rows(self.X.take(rows), take_rows(self.y, rows), weights, folds, clusters, gaps)

    def where(self, mask: Array) -> "Rows":
        """The rows that a boolean mask keeps."""
        (kept,) = namespace(mask).nonzero(mask)
        return self if kept.shape[0] == len(self) else self.take(kept)

    def tiles(self, size: int | None = None) -> Iterator["Rows"]:
        """Runs of rows, by default short enough to stay in cache between products."""
        size = size or self.X.tile_rows
        if len(self) <= size:
            return iter([self])
        return (self.take(slice(at, at + size)) for at in range(0, len(self), size))

    def weighted(self, values: Array) -> Array:
        """A vector or matrix with each row multiplied by its weight."""
        if self.weights is None:
            return values
        return values * (self.weights if values.ndim == 1 else self.weights[:, None])
