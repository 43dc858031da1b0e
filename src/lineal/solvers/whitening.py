"""Coordinates in which the columns of a model are orthonormal.

Leverage is a squared length there, and every covariance is well conditioned, whatever the units.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lineal.data import (
    TILE_CELLS,
    Array,
    Block,
    Floats,
    Indices,
    beside,
    lazy,
    namespace,
    to_host,
)


@dataclass(frozen=True)
class Arrow:
    """The matrix [[diag(shaft), edge], [edgeᵀ, corner]], in a whitening's coordinates.

    Unless it is `whole`, the block of the shaft has other entries, which were not kept.
    """

    shaft: Floats
    edge: Floats
    corner: Floats
    whole: bool = True

    def __add__(self, other: "Arrow") -> "Arrow":
        sums = self.shaft + other.shaft, self.edge + other.edge, self.corner + other.corner
        return Arrow(*sums, self.whole and other.whole)

    def __mul__(self, factor: float) -> "Arrow":
        return Arrow(self.shaft * factor, self.edge * factor, self.corner * factor, self.whole)

    def widened(self, at: Indices) -> "Arrow":
        """For the other coordinates of the shaft, with these ones last in the corner."""
        corner = np.block(
            [[self.corner, self.edge[at].T], [self.edge[at], np.diag(self.shaft[at])]]
        )
        return replace(self, edge=np.pad(self.edge, ((0, 0), (0, len(at)))), corner=corner)


@dataclass(frozen=True)
class Whitening:
    """F, with F·Fᵀ an inverse of AᵀWA for A = [X − origin, 1]. A row a has coordinates z = Fᵀa.

    Columns that never share a row, as the levels of a text column, are orthogonal as they stand.
    Each such column is a coordinate by itself, times its entry in `scales`, and `root` gives
    the other coordinates. So thousands of levels cost thousands of numbers, not millions.
    """

    origin: Floats
    scales: Floats
    root: Floats
    ill_conditioned: bool = False

    @lazy
    def disjoint_at(self) -> Indices:
        """The positions of the disjoint columns, whose coordinates come first."""
        return np.flatnonzero(self.scales)

    @property
    def rank(self) -> int:
        """The number of coordinates: the independent columns and the intercept."""
        return len(self.disjoint_at) + self.root.shape[1]

    def about(self, origin: Floats) -> "Whitening":
        """The same for another origin, which is zero in the disjoint columns."""
        last = self.root[-1] + (origin - self.origin) @ self.root[:-1]
        return replace(self, origin=origin, root=np.vstack([self.root[:-1], last]))

    def about_zero(self) -> "Whitening":
        """The same for A = [X 1], where the last row of F belongs to the intercept."""
        return self.about(np.zeros_like(self.origin))

    def with_disjoint(self, at: Indices, squares: Floats) -> "Whitening":
        """The same inverse, where these independent columns have these squares and share no row."""
        scales = np.zeros_like(self.scales)
        scales[at] = squares**-0.5
        others = self.root.any(axis=1) & np.append(scales == 0, True)
        root = self.root @ np.linalg.qr(self.root[others].T)[0]  # those rows span what is left
        return replace(self, scales=scales, root=root)

    def project(self, columns: Floats) -> Floats:
        """Fᵀ · columns."""
        at = self.disjoint_at
        return np.vstack([self.scales[at, None] * columns[at], self.root.T @ columns])

    def lift(self, columns: Floats) -> Floats:
        """F · columns."""
        at = self.disjoint_at
        lifted = self.root @ columns[len(at) :]
        lifted[at] += self.scales[at, None] * columns[: len(at)]
        return lifted

    def diagonal(self, inner: "Floats | Arrow | None" = None) -> Floats:
        """The diagonal of F · inner · Fᵀ, where None is the identity."""
        at = self.disjoint_at
        if inner is None:
            return np.einsum("ij,ij->i", self.root, self.root) + np.append(self.scales, 0.0) ** 2
        if not isinstance(inner, Arrow):
            own, rest = slice(len(at)), slice(len(at), None)
            inner = Arrow(inner.diagonal()[own], inner[own, rest], inner[rest, rest])
        total, scales = np.vecdot(self.root @ inner.corner, self.root), self.scales[at]
        total[at] += scales * (scales * inner.shaft + 2 * np.vecdot(inner.edge, self.root[at]))
        return total

    def quadratic(self, X: Block, inner: Floats | None = None) -> Array:
        """Each row's zᵀ · inner · z, where None is the identity, and inner is symmetric."""
        at, pieces = self.disjoint_at, []
        if inner is not None and len(at):
            whole = replace(self, scales=0 * self.scales, root=self.lift(np.eye(self.rank)))
            return whole.quadratic(X, inner)
        for _, tile, z in self._coordinates(X):
            xp = namespace(z)
            total = xp.vecdot(z, z if inner is None else z @ beside(inner, z))
            if len(at):
                total += tile.entrywise(_scaled_square, self.scales).dot(np.ones(len(self.scales)))
            pieces.append(total)
        return xp.concat(pieces)

    def products(self, X: Block, weights: Array) -> Floats:
        """Σ weight · z·zᵀ over the rows, for weights of any sign."""
        xp, at = namespace(weights), self.disjoint_at
        if xp.any(weights < 0):
            size = xp.abs(weights)
            below = self.products(X, (size - weights) / 2)
            return self.products(X, (size + weights) / 2) - below if xp.any(weights > 0) else -below
        if not self.ill_conditioned:
            sums = X.cross(weights[:, None][:, :0], weights, self.origin)
            return self.project(self.project(sums).T)
        total = np.zeros((self.rank, self.rank))
        for rows, tile, z in self._coordinates(X):
            if len(at):
                total += tile.columns(at).cross(z, weights[rows], np.zeros(self.rank))[:-1, :-1]
            else:
                total += to_host(z.mT @ (z * weights[rows][:, None]))
        scale = np.append(self.scales[at], np.ones(self.root.shape[1]))
        return total * scale * scale[:, None]

    def arrow(self, X: Block, weights: Floats) -> Arrow:
        """The same without its zeros, for rows on the host."""
        at, width = self.disjoint_at, self.root.shape[1]
        edge, corner = np.zeros((len(at), width)), np.zeros((width, width))
        for rows, tile, z in self._coordinates(X):
            edge += tile.tdot(z * weights[rows, None])[at]
            corner += z.T @ (z * weights[rows, None])
        scales = self.scales[at]
        return Arrow(X.squared().tdot(weights)[at] * scales**2, edge * scales[:, None], corner)

    def _coordinates(self, X: Block) -> Iterator[tuple[slice, Block, Array]]:
        """Runs of rows, with the coordinates that `root` gives them."""
        n = X.shape[0]
        step = max(256, min(X.tile_rows, 32 * TILE_CELLS // max(self.root.shape[1], 1)))
        for start in range(0, max(n, 1), step):
            rows = slice(start, min(start + step, n))
            tile = X if step >= n else X.take(rows)
            z = tile.minus(self.origin).dot(self.root[:-1])
            z += beside(self.root[-1], z)
            yield rows, tile, z


def _scaled_square(cells: Array, scale: Array) -> Array:
    return (cells * scale) ** 2
