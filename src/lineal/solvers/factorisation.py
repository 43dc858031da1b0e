"""The one factorisation of X's cross-products: it solves, and gives leverages and dependencies.

Pivoted Cholesky settles every column that the cross-products show to be well apart from the
others. What remains of each other column is too small to trust after squaring, so a pass measures
it from the rows, and the same step repeats on those remainders. That has the accuracy of QR at the
cost of products with a few vectors, for every kind of block.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.linalg.lapack import dpotrf, dpotrs, dpstrf, dtrtri

from lineal.data import (
    EPS,
    Centre,
    ColumnMoments,
    Dataset,
    Floats,
    Indices,
    Moments,
    Rows,
    add_each,
    lazy,
    to_host,
)
from lineal.data.blocks import matrix_product
from lineal.data.moments import largest
from lineal.solvers.whitening import Whitening

# A column is settled while this share of its variance is its own.
_APART = 1e-6
# Past this inflation, a ridge fit on many rows finds its dependencies for less than refining costs.
_PENALTY_APART = 4e4
# With fewer columns than this for each target, products with a root repay it.
_COLUMNS_EACH = 4
# A remainder within this many roundings of the values it came from is no remainder.
_ROUNDINGS = 8.0
# Nor, for Newton's method, is one within this share of their spread. Its coefficients would be so
# large that rounding in the predictors hid the loss's slope.
ITERATED = 1e-10

# Past this variance inflation, products of the raw columns would keep fewer than 9 digits.
_ILL_CONDITIONED = 1e7


class Inverse(ABC):
    """What errors and Newton's steps need of the cross-products C, which need not have been formed.

    With an intercept, C is about the mean. `null` has a column for each dependency, with exact
    zeros for the columns that take no part in it. `inflation` has the variance inflation factors.
    """

    intercept: bool
    null: Floats
    inflation: Floats

    @property
    @abstractmethod
    def columns(self) -> ColumnMoments:
        """Those of X and y."""

    @property
    @abstractmethod
    def whitening(self) -> Whitening:
        """A root of the inverse with the intercept, which gives leverages and errors."""

    @abstractmethod
    def log_volume(self, plain: Self) -> float:
        """Of that root, beside the dependencies of the same rows under other weights."""

    @property
    def rank(self) -> int:
        """The number of independent columns, not counting the intercept."""
        return len(self.null) - self.null.shape[1]

    @property
    def centre(self) -> Floats:
        """The point that C is taken about."""
        return self.columns.mean[: len(self.null)] * self.intercept

    @property
    def ill_conditioned(self) -> bool:
        """Whether products of the raw columns would lose too many digits."""
        return bool(self.inflation.max(initial=0) > _ILL_CONDITIONED)

    def shortest(self, coef: Floats) -> Floats:
        """The shortest coefficients that fit the same values as these."""
        if not self.null.shape[1]:
            return coef
        # Stepping along the null vectors themselves leaves the fitted values untouched. The
        # second step removes what the first one lost to cancellation.
        for _ in range(2):
            coef = coef - self.null @ (self._null_inverse @ coef)
        return coef

    @lazy
    def _null_inverse(self) -> Floats:
        q, r, pivots = graded_qr(self.null)
        return solve_triangular(r, q.T)[np.argsort(pivots)]


@dataclass
class Factorisation(Inverse):
    """With C the (penalised) cross-products of `moments`: rootᵀ·C·root = I and C·null = 0.

    `root`·`root`ᵀ is a generalised inverse of C, and `norms` the square root of C's diagonal.
    """

    moments: Moments
    intercept: bool
    norms: Floats
    root: Floats
    null: Floats
    inflation: Floats

    @property
    def rank(self) -> int:
        return self.root.shape[1]

    @property
    def columns(self) -> ColumnMoments:
        return ColumnMoments(self.moments.weight, self.moments.mean, self.moments.centred_squares)

    def with_intercept(self, origin: Floats) -> Floats:
        """The root for [X − origin, 1]. Its last column is zero in a model without an intercept."""
        return self.moments.with_intercept(self.root, origin, self.intercept)

    @lazy
    def whitening(self) -> Whitening:
        p = self.moments.p
        origin = self.centre * (self.moments.origin[:p] != 0)  # zero keeps a sparse column sparse
        root = self.with_intercept(origin)[:, : self.rank + self.intercept]
        return Whitening(origin, np.zeros(p), root, self.ill_conditioned)

    def log_volume(self, plain: Self) -> float:
        volume = np.linalg.slogdet(np.hstack([self.root, plain.null]))[1]
        return volume - self.intercept * np.log(self.moments.weight) / 2

    def solve(self, gradient: Floats) -> Floats:
        """Of all w with C·w = gradient, the shortest in the user's units."""
        if gradient.size == len(gradient):  # one vector has nothing to share among threads
            return self.shortest(self.root.dot(self.root.T.dot(gradient)))
        work = 2 * len(self.root) * gradient.size
        along = matrix_product(self.root.T, gradient, work)
        return self.shortest(matrix_product(self.root, along, work))


def graded_qr(matrix: Floats) -> tuple[Floats, Floats, Indices]:
    """matrix[:, pivots] = q·r. Taking the large rows first keeps the digits of the small ones."""
    by_size = np.argsort(-np.abs(matrix).max(axis=1))
    q, r, pivots = qr(matrix[by_size], mode="economic", pivoting=True, check_finite=False)
    return q[np.argsort(by_size)], r, pivots


def factorise(
    data: Dataset, intercept: bool, l2: Floats | None = None, blur: Floats | float = 0.0
) -> Factorisation:
    """Of the data's cross-products, with `l2` added to the diagonal.

    `blur` is the norm of each column's error, where that is more than its rounding.
    """
    moments, p = data.moments, data.p
    centre, products, _ = moments.about(intercept)
    centre, plain = centre[:p], products[:p, :p]
    squares = plain.diagonal() if l2 is None else plain.diagonal() + l2
    norms = np.sqrt(squares)
    root = _inverse_cholesky(_copy(plain, l2))
    if root is not None:
        inflation = np.vecdot(root, root) * squares
        worst = largest(inflation)
        if worst > _PENALTY_APART and l2 is not None and l2.any() and p * p < data.n:
            return _penalised(factorise(data, intercept), l2, norms)
        if worst * _APART < 1:
            return Factorisation(moments, intercept, norms, root, np.empty((p, 0)), inflation)
    root, pending, own = _settle(_copy(plain, l2), norms)
    if l2 is not None and l2.any() and norms[own].any():
        return _penalised(factorise(data, intercept), l2, norms)
    # The rounding in a column's values follows their size, distance from zero included.
    rounding = _ROUNDINGS * EPS * np.hypot(norms, centre * moments.weight**0.5)
    constant = norms[own] == 0
    null, pending, own = pending[:, constant], pending[:, ~constant], own[~constant]
    while len(own):
        measure = partial(_remainders, moments.centre(intercept), pending)
        overlap, gram, totals = data.reduce(measure, add_each)
        # The mean has the rounding of a long sum, which must not pass for a remainder.
        gram -= intercept * np.outer(totals, totals) / moments.weight
        along = root.T @ overlap
        pending = pending - root @ along
        measured, gram = gram.diagonal(), gram - along.T @ along
        noise = (blur + rounding) @ np.abs(pending)
        # Where the projection cancelled most of a remainder, the next pass measures it again.
        trusted = gram.diagonal() + noise**2 > _APART * measured
        vanished = trusted & (gram.diagonal() <= noise**2)
        # An entry is an error when the noise that is really there could have made it.
        seen = rounding @ np.abs(pending) + _ROUNDINGS * np.sqrt(np.abs(gram.diagonal()))
        matters = np.abs(pending) > np.minimum(noise, seen) * _lengths(root)[:, None]
        null = np.hstack([null, (pending * matters)[:, vanished]])
        live = np.sqrt(np.abs(gram.diagonal())) * (trusted & ~vanished)
        settled, rest, kept = _settle(gram, live)
        root = np.hstack([root, pending @ settled])
        again = ~vanished[kept]
        pending, own = pending @ rest[:, again], own[kept[again]]
    return Factorisation(moments, intercept, norms, root, null, (_lengths(root) * norms) ** 2)


def factorise_curvature(data: Dataset, intercept: bool, l2: Floats | None = None) -> Factorisation:
    """The same for a likelihood, whose plain fit cannot use columns' finest differences."""
    if l2 is not None:
        return factorise(data, intercept, l2)
    squares = data.moments.about(True)[2][: data.p]
    return factorise(data, intercept, blur=ITERATED * np.sqrt(squares))


def solve_held_apart(moments: Moments, intercept: bool, l2: Floats) -> Floats | None:
    """Ridge's coefficients, if its penalty alone keeps every column's inflation harmless.

    Nothing then needs measuring, which spares the root: it costs as much as the factor does.
    """
    p, (_, products, squares) = moments.p, moments.about(intercept)
    few_targets = _COLUMNS_EACH * (len(squares) - p) <= p
    if not (few_targets and (squares[:p] / _PENALTY_APART < l2).all()):
        return None
    factor, failed = dpotrf(_copy(products[:, :p], l2).T, lower=1, clean=0, overwrite_a=1)
    return None if failed else dpotrs(factor, products[:, p:], lower=1)[0]


def _penalised(plain: Factorisation, l2: Floats, norms: Floats) -> Factorisation:
    """Add a penalty that rounding would swamp in the cross-products, in the plain basis instead.

    Along a dependency only the penalty decides, so the root is made shortest by its measure.
    """
    metric = np.sqrt(np.where(l2 > 0, l2, EPS * l2[l2 > 0].min()))[:, None]
    root = replace(plain, null=plain.null * metric).shortest(plain.root * metric) / metric
    if plain.rank:
        _, r, pivots = graded_qr(np.vstack([root * np.sqrt(l2)[:, None], np.eye(plain.rank)]))
        root = solve_triangular(r, root[:, pivots].T, trans="T").T
    inflation = (_lengths(root) * norms) ** 2
    return replace(plain, norms=norms, root=root, null=plain.null[:, :0], inflation=inflation)


def _copy(gram: Floats, l2: Floats | None) -> Floats:
    """With `l2` added to its diagonal."""
    gram = gram.copy()
    if l2 is not None:
        gram.ravel()[:: len(gram) + 1] += l2
    return gram


def _lengths(matrix: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))


def _inverse_cholesky(gram: Floats) -> Floats | None:
    """A root in the place of `gram`, at half the cost of pivoting and as accurate in any units."""
    if not len(gram):
        return gram
    factor, failed = dpotrf(gram.T, lower=1, overwrite_a=1)
    return None if failed else dtrtri(factor, lower=1, overwrite_c=1)[0].T


def _settle(gram: Floats, norms: Floats) -> tuple[Floats, Floats, Indices]:
    """The root of the columns that are well apart, the others' remainders, and which those are.

    A column given a norm of zero is left as it is.
    """
    p = len(norms)
    unit = 1.0 / np.where(norms > 0, norms, np.inf)
    scaled = gram * unit
    scaled *= unit[:, None]
    order, rank = np.arange(p), 0
    if norms.any():
        factor, order, rank, _ = dpstrf(scaled.T, tol=_APART, lower=1, overwrite_a=1)
        order -= 1
    apart, others = order[:rank], order[rank:]
    root, rest = np.zeros((p, rank)), np.zeros((p, p - rank))
    if rank:
        root[apart] = dtrtri(np.tril(factor[:rank, :rank]), lower=1)[0].T * unit[apart, None]
        rest -= root @ (factor[rank:, :rank] * norms[others, None]).T
    rest[others, np.arange(p - rank)] = 1.0
    return root, rest, others


def _remainders(centre: Centre, vectors: Floats, rows: Rows) -> tuple[Floats, ...]:
    """XᵀWZ, ZᵀWZ and 1ᵀWZ for Z = X·vectors, with X taken about the centre."""
    overlap, gram = np.zeros_like(vectors), np.zeros((vectors.shape[1],) * 2)
    totals = np.zeros(vectors.shape[1])
    for tile in rows.tiles(max(rows.X.tile_rows, 4 * vectors.shape[1])):
        X = centre.view(tile.X)
        z = X.dot(vectors)
        totals += tile.total(z)
        overlap += X.tdot(tile.weighted(z))
        gram += to_host(z.mT @ tile.weighted(z))
    return overlap, gram, totals
