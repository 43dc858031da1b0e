"""Wald's tests that some coefficients are all zero, and the type II tests that they give."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import qr, solve_triangular

from lineal.data import Array, Floats, Indices
from lineal.data.blocks import matrix_product
from lineal.inference.covariance import NEGLIGIBLE, Covariance, cholesky, symmetric
from lineal.inference.summary import WholeTerm
from lineal.solvers.whitening import Arrow

# Among vectors of about unit length, a remainder this short is rounding.
DEPENDENT = 1e-8
# From so many shared coordinates, as a second large category gives, their QR would take seconds.
_MANY_SHARED = 500


def type_two(covariance: Covariance, coef: Floats, term: WholeTerm) -> tuple[float, int]:
    """The chi-squared of a term, and its size, in the model without the terms that contain it."""
    whole, size = wald(covariance, coef, np.array([*term.positions, *term.containing], np.intp))
    if not term.containing:
        return whole, size
    above, less = wald(covariance, coef, np.array(term.containing, np.intp))
    return float(np.maximum(whole - above, 0.0)), size - less


def wald(covariance: Covariance, coef: Floats, positions: Indices) -> tuple[float, int]:
    """bᵀV⁻¹b and the size of b, for what the data identifies of the coefficients at `positions`.

    `coef` is terms × outputs. The statistic is NaN where V has no inverse.
    """
    tested = _Identified.among(covariance.null, positions)
    b, white = tested.of(coef[tested.rows]) / covariance.scale, covariance.whitening
    if not b.size:
        return 0.0, 0
    # The tested rows of F: each has a coordinate of its own, and shares those of `root`.
    scales, pivots = white.scales[tested.rest], white.scales[tested.pivots]
    root = np.hstack([tested.of(white.root[tested.rows]), -(tested.shares * pivots)[:, pivots > 0]])
    if covariance.inner is None and not covariance.arrow:
        if _MANY_SHARED < root.shape[1] > b.size / 2 and not white.ill_conditioned:
            variance = matrix_product(root, root.T, root.size * b.size) + np.diag(scales**2)
            return _quadratic(variance, variance.diagonal(), b[:, 0]), b.size
        return _least_squared_norm(scales, root, b[:, 0]), b.size
    if covariance.unmeasured[positions].any() or b.size >= (covariance.clusters or np.inf):
        return np.nan, b.size
    own = white.disjoint_at.searchsorted(tested.rows).clip(max=white.rank - 1)
    if covariance.arrow:
        arrow = covariance.arrow.widened(own[len(scales) :][pivots > 0])
        return _by_arrow(arrow, own[: len(scales)], scales, root, b[:, 0]), b.size
    assert covariance.inner is not None

    def restrict(matrix: Floats) -> Floats:
        shared = white.root[tested.rows] @ matrix[len(white.disjoint_at) :]
        return tested.of(shared + white.scales[tested.rows, None] * matrix[own])

    if white.ill_conditioned:
        rows: Array = np.kron(np.eye(covariance.outputs), restrict(np.eye(white.rank)))
        return wald_of_rows(rows, covariance.inner, b.T.ravel()), b.size
    part = partial(covariance.block, covariance.inner)
    variance = symmetric(covariance.outputs, lambda i, j: restrict(restrict(part(i, j)).T).T)
    classical = np.tile(scales**2 + np.vecdot(root, root), covariance.outputs)
    return _quadratic(variance, classical, b.T.ravel()), b.size


def wald_of_rows(rows: Floats, inner: Floats | None, b: Floats) -> float:
    """bᵀV⁻¹b for V = rows · inner · rowsᵀ, from the same hypothesis in orthonormal terms."""
    span, triangle = np.linalg.qr(rows.T)
    b = solve_triangular(triangle, b, trans="T")
    return float(b @ b) if inner is None else _quadratic(span.T @ inner @ span, np.ones(len(b)), b)


def independent_rows(matrix: Floats) -> tuple[Indices, Indices, Floats]:
    """As many rows as its rank, the other rows, and the shares of the first that give those.

    No row is zero, and each counts alike, whatever its unit.
    """
    sizes = np.linalg.norm(matrix, axis=1)
    triangle, order = qr((matrix / sizes[:, None]).T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > DEPENDENT)
    first, others = order[:rank], order[rank:]
    shares = solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:]).T
    return first, others, shares * sizes[others, None] / sizes[first]


def unit_free(null: Floats) -> Floats:
    """Dependencies, each rescaled so that no column's unit decides which of them stand out."""
    sizes = np.abs(null).max(axis=1, keepdims=True, initial=0.0)
    return null / np.linalg.norm(null / np.where(sizes > 0, sizes, 1.0), axis=0)


@dataclass(frozen=True)
class _Identified:
    """The combinations of some coefficients that no dependency moves: rest − shares · pivots."""

    rest: Indices
    pivots: Indices
    shares: Floats

    @classmethod
    def among(cls, null: Floats, positions: Indices) -> "_Identified":
        ties = null[positions]
        constant = ties[:, np.count_nonzero(null, axis=0) == 1].any(axis=1)
        positions, ties = positions[~constant], ties[~constant]
        tied = ties.any(axis=1)
        if not tied.any():
            return cls(positions, positions[:0], np.empty((len(positions), 0)))
        first, others, shares = independent_rows(unit_free(ties[tied][:, ties.any(axis=0)]))
        free, bound = positions[~tied], positions[tied]
        shares = np.vstack([np.zeros((len(free), len(first))), shares])
        return cls(np.concatenate([free, bound[others]]), bound[first], shares)

    @property
    def rows(self) -> Indices:
        return np.concatenate([self.rest, self.pivots])

    def of(self, values: Floats) -> Floats:
        """From a row of values for each of `rows`."""
        return values[: len(self.rest)] - self.shares @ values[len(self.rest) :]


def _quadratic(variance: Floats, classical: Floats, b: Floats) -> float:
    if not (variance.diagonal() > NEGLIGIBLE * classical).all():
        return np.nan
    unit = variance.diagonal() ** -0.5
    factor = cholesky(variance * unit * unit[:, None])
    if factor is None:
        return np.nan
    return float(np.sum(solve_triangular(factor, b * unit, lower=True) ** 2))


def _least_squared_norm(scales: Floats, root: Floats, b: Floats) -> float:
    """The least |s|² + |t|² with scales·s + root·t = b. Only t's few columns are factorised."""
    is_disjoint, k, total = scales > 0, root.shape[1], 0.0
    if is_disjoint.any():
        scaled = np.column_stack([root, b])[is_disjoint] / scales[is_disjoint, None]
        triangle: Array = np.linalg.qr(np.vstack([scaled, np.eye(k, k + 1)]), mode="r")
        root = solve_triangular(triangle[:k, :k], root[~is_disjoint].T, trans="T").T
        b, total = b[~is_disjoint] - root @ triangle[:k, k], triangle[k, k] ** 2
    if len(b):
        total += np.sum(solve_triangular(np.linalg.qr(root.T, mode="r"), b, trans="T") ** 2)
    return float(total)


def _by_arrow(arrow: Arrow, own: Indices, scales: Floats, root: Floats, b: Floats) -> float:
    """The rows' own coordinates are independent, so a rotation leaves only a few that matter."""
    own = own.clip(max=len(arrow.shaft) - 1)
    varies = (scales > 0) & (arrow.shaft[own] > NEGLIGIBLE)
    if np.count_nonzero(~varies) > root.shape[1] or (scales.any() and not arrow.whole):
        return np.nan
    still = np.flatnonzero((scales > 0) & ~varies)
    arrow = arrow.widened(own[still])
    root = np.hstack([root, scales[:, None] * (np.arange(len(b))[:, None] == still)])
    units = scales[varies] * np.sqrt(arrow.shaft[own[varies]])
    columns = np.column_stack([root, arrow.edge[own] * scales[:, None], b])
    rotated: Array = np.linalg.qr(columns[varies] / units[:, None], mode="r")
    (shared, edge), m = np.hsplit(rotated[:, :-1], 2), len(rotated)
    rows = np.hstack([np.eye(m + len(b) - len(units), m), np.vstack([shared, root[~varies]])])
    inner = np.block([[np.eye(m), edge], [edge.T, arrow.corner]])
    return wald_of_rows(rows, inner, np.append(rotated[:, -1], b[~varies]))
