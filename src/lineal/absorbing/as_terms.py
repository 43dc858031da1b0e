"""One absorbed effect whose levels are also columns of X, and are reported as such.

The coefficients and the inverse are those of the indicators, whose cross-products are never made.
"""

from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import ClassVar, Self

import numpy as np

from lineal.absorbing.linkage import Linkage
from lineal.absorbing.within import Absorber, WithinFit, without_target
from lineal.data import EPS, ColumnMoments, Dataset, Floats, Indices, Rows, itself, lazy
from lineal.data.blocks import matrix_product
from lineal.data.moments import is_constant
from lineal.solvers.factorisation import ITERATED, Inverse
from lineal.solvers.newton.hessian import curved
from lineal.solvers.newton.likelihood import Likelihood
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Fit
from lineal.solvers.whitening import Whitening

# One effect has a closed form, so only the rounding of long sums blurs a column.
_RESOLUTION = 1e-12
# A level takes part in a dependency by more than this share of its columns' spread.
_TIED, _ROUNDINGS = 1e-9, 64.0


class Category:
    """`span` has the indicators. The rows that have none are level 0, the baseline."""

    def __init__(self, data: Dataset, span: range, intercept: bool) -> None:
        self.span, self.intercept = slice(span.start, span.stop), intercept
        self.others = np.delete(np.arange(data.p), span)
        numbering = np.zeros(data.p)
        numbering[span] = np.arange(1, len(span) + 1)
        coded = data.map(partial(_coded, numbering, self.others))
        self._coded = replace(coded, p=len(self.others), has_offset=False).keep()
        codes = np.concatenate(list(self._coded.source.results(attrgetter("absorbed"))))[:, 0]
        self._linkage = Linkage((codes,), [slice(0, len(span) + 1)], None, np.ones(data.n, bool))
        # Zero keeps a sparse column sparse.
        self.is_centred = (self._coded.typical != 0) & intercept

    @property
    def is_whole(self) -> bool:
        """Whether the indicators and any intercept give each level one effect."""
        rows = self._linkage.rows
        return bool(rows[1:].all()) and bool(rows[0]) == self.intercept

    def least_squares(self) -> Fit:
        """With its factorisation."""
        within = Absorber(self._coded, self._linkage, False, _RESOLUTION).fit(itself)
        coef, effects = np.empty((len(self.others) + len(within.totals) - 1, 1)), within.effects
        baseline = effects[:1] * self.intercept
        coef[self.others], coef[self.span, 0] = within.fit.coef, effects[1:] - baseline
        fit = Fit(coef, baseline, within.fit.family, deviance=within.fit.deviance)
        return self.completed(fit, LevelInverse(self, within))

    def inverse(self, weighted: Dataset) -> "LevelInverse":
        """Under the weights that these same rows have there."""
        weights = np.concatenate(list(weighted.source.results(attrgetter("weights"))))
        data = self._coded.map(_reweighted, np.split(weights, self._coded.starts[1:]))
        return LevelInverse(
            self, Absorber(data, self._linkage, False, ITERATED).fit(without_target)
        )

    def completed(self, fit: Fit, inverse: "LevelInverse") -> Fit:
        """Of equally good coefficients, the shortest."""
        coef = inverse.shortest(fit.coef)
        intercept = fit.intercept + inverse.centre @ (fit.coef - coef)
        fit = replace(fit, coef=coef, intercept=intercept, factorisation=inverse)
        return replace(fit, route="absorbed", has_intercept=self.intercept)


class LevelInverse(Inverse):
    """From each level's weight and means, and the other columns' factorisation within them."""

    def __init__(self, category: Category, within: WithinFit) -> None:
        self._category, self._within, self.intercept = category, within.factor, category.intercept
        self._totals, self._table = within.totals, within.table
        self._means = within.table[:, :-1]
        self._baseline = self._means[0] * self.intercept
        self._p = len(category.others) + len(within.totals) - 1

    @lazy
    def columns(self) -> ColumnMoments:
        span, at = self._category.span, np.append(self._category.others, self._p)
        totals, total = self._totals, self._totals.sum()
        mean, squares = np.empty((2, self._p + 1))
        mean[span], mean[at] = totals[1:] / total, totals @ self._table / total
        squares[span] = mean[span] * (total - totals[1:])
        squares[at] = self._within.columns.squares + totals @ (self._table - mean[at]) ** 2
        squares[is_constant(_ROUNDINGS * mean, squares, total)] = 0.0
        return ColumnMoments(total, mean, squares)

    @lazy
    def null(self) -> Floats:  # type: ignore[override]
        """A combination that is constant within each level is also one of the indicators."""
        others, own = self._category.others, self._within.null
        spread, size = self.columns.variance[others] ** 0.5, np.abs(self.columns.mean[others])
        noise = (_TIED * spread + _ROUNDINGS * EPS * size) @ np.abs(own)
        null, ties = np.zeros((self._p, own.shape[1])), (self._baseline - self._means[1:]) @ own
        null[others], null[self._category.span] = own, ties * (np.abs(ties) > noise)
        return null

    @lazy
    def inflation(self) -> Floats:  # type: ignore[override]
        squares = self.columns.weight * self.columns.about(self.intercept)[1] ** 2
        return (self.root.diagonal() * squares)[:-1]

    @lazy
    def whitening(self) -> Whitening:
        return replace(self.root, ill_conditioned=self.ill_conditioned)

    @lazy
    def root(self) -> Whitening:
        """The levels' indicators, the baseline's last, and the other columns less their means."""
        span, others, own = self._category.span, self._category.others, self._within.root
        origin, scales, rank = *np.zeros((2, self._p)), own.shape[1]
        origin[others] = self._totals @ self._means / self._totals.sum() * self._category.is_centred
        # A level with no weight has no coordinate.
        levels = np.where(self._totals > 0, self._totals, np.inf) ** -0.5
        scales[span] = levels[1:]
        root = np.zeros((self._p + 1, rank + self.intercept))
        gaps = self._baseline - self._means[1:]
        root[others, :rank], root[span, :rank] = own, matrix_product(gaps, own, gaps.size * rank)
        if self.intercept:
            root[-1, :rank] = (origin[others] - self._baseline) @ own
            root[span, -1], root[-1, -1] = -levels[0], levels[0]
        return Whitening(origin, scales, root)

    def log_volume(self, plain: Self) -> float:
        levels = np.log(self._totals[self._totals > 0]).sum()
        return self._within.log_volume(plain._within) - levels / 2


class LevelHessian:
    """Stands for a plain fit's `Hessian`."""

    paces_itself: ClassVar = False

    def __init__(self, category: Category, likelihood: Likelihood, coef: Floats) -> None:
        weighted = likelihood.data.map(partial(curved, likelihood.at(coef), likelihood.weight))
        self._inverse, self._origin = category.inverse(weighted), likelihood.origin

    def factorisation(self, l2: Floats) -> LevelInverse:
        """That of the columns, under the curvature's weights."""
        return self._inverse

    def step(self, coef: Floats, gradient: Floats, penalty: Penalty, accuracy: float) -> Floats:
        """See `Curvature`."""
        return self._root.lift(self._root.project(-gradient))

    @lazy
    def _root(self) -> Whitening:
        return self._inverse.root.about(self._origin)


def _coded(numbering: Floats, others: Indices, rows: Rows) -> Rows:
    codes = rows.X.dot(numbering).astype(np.int32)
    return Rows(rows.X.columns(others), rows.less_offset().y, rows.weights, absorbed=codes[:, None])


def _reweighted(rows: Rows, weights: Floats) -> Rows:
    return replace(rows, weights=weights)
