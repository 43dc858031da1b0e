"""A problem is some rows as one family fits and scores them. Cross-validation knows no more."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from lineal.data.arrays import Floats, namespace, to_host
from lineal.data.column_moments import ColumnMoments
from lineal.data.dataset import Dataset
from lineal.data.lazy import lazy
from lineal.data.rows import Rows
from lineal.fitting.folds import Folds
from lineal.fitting.request import Folding, Request
from lineal.fitting.scaling import Ranges, Scaling, ranges_of, widest
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Fit, Path


class Problem(ABC):
    """`request` fixes the family and the intercept. What a pass learns is kept for later fits."""

    def __init__(self, data: Dataset, request: Request) -> None:
        self.data, self.request = data, request

    @abstractmethod
    def neg_gradient(self, penalty: Penalty) -> Floats:
        """Minus the mean loss's gradient, columns × outputs, where only free columns are fitted."""

    @abstractmethod
    def path(self, penalty: Penalty, alphas: Floats) -> Path:
        """The minimisers of the mean loss + alpha · penalty, at descending alphas."""

    @abstractmethod
    def loss(self, path: Path) -> Floats:
        """The mean squared error or log loss of these rows under each of the fits."""

    @abstractmethod
    def fit(self, request: Request) -> Fit:
        """The model of a request that has one alpha."""

    def split(self, folding: Folding) -> list[tuple[Self, Self]]:
        """The training and held-out samples of each split."""
        return self._problems(Folds(self.data, folding, self.request.classes))

    def penalty(self, request: Request, l1_ratio: float | None = None) -> Penalty:
        """The penalty at an alpha of 1, on the scales of these rows."""
        l1_ratio = request.l1_ratios[0] if l1_ratio is None else l1_ratio
        scale = np.ones(self.data.p)
        if request.scale == "standard":
            scale = Scaling.standard(self.columns, self.data.p).scale
        elif request.scale == "minmax":
            scale = Scaling.minmax(self.ranges).scale
        strength = scale if request.penalty_factor is None else scale * request.penalty_factor
        return Penalty(l1_ratio * strength, (1 - l1_ratio) * strength * scale, request.positive)

    def mean_alpha(self, request: Request) -> float:
        """The request's one alpha, as it weighs against the mean loss."""
        assert request.alpha is not None
        return request.alpha / self.unit(request)

    def unit(self, request: Request) -> float:
        """The request's alphas over the same alphas against the mean loss."""
        return self.weight if request.summed else 1.0

    @lazy
    def weight(self) -> float:
        """The sum of the weights."""
        return self.data.reduce(_weight)

    @lazy
    def columns(self) -> ColumnMoments:
        """The mean and variance of each column of X, then of y."""
        return self.data.reduce(ColumnMoments.of)

    @lazy
    def ranges(self) -> Ranges:
        """The least and greatest value of each column."""
        return self.data.reduce(ranges_of, widest)

    def _problems(self, folds: Folds) -> list[tuple[Self, Self]]:
        kind = type(self)
        return [(kind(a, self.request), kind(b, self.request)) for a, b in folds.splits()]


def _weight(rows: Rows) -> float:
    if rows.weights is None:
        return float(len(rows))
    return float(to_host(namespace(rows.weights).sum(rows.weights)))
