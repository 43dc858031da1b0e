"""Leave-one-out leaves a row out of the scales too, however many rows there are."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lineal
from lineal.data import Dataset, LocalSource
from lineal.estimators.training import read_training
from lineal.fitting import own_scales
from lineal.fitting.estimate import estimate, problem_of
from lineal.fitting.request import Folding, Request

ALPHAS = np.geomspace(1e6, 0.1, 8)


def with_extreme_cell(n, p=4, cell=1e4):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, p))
    y = X[:, :4].sum(axis=1) + rng.normal(size=n)
    X[n // 2, 1] = cell
    return X, y, rng.uniform(0.5, 2, n)


def brute_force(X, y, weights, scale, rows):
    """Rows × alphas: the weighted squared residuals."""
    found = []
    for row in rows:
        A, b, w = (np.delete(values, row, axis=0) for values in (X, y, weights))
        mean, level = np.average(A, 0, w), np.average(b, 0, w)
        unit = np.sqrt(np.average((A - mean) ** 2, 0, w)) if scale == "standard" else np.ptp(A, 0)
        Z, own = (A - mean) / unit, (X[row] - mean) / unit
        systems = Z.T * w @ Z + ALPHAS[:, None, None] * np.eye(len(unit))
        fitted = level + np.linalg.solve(systems, Z.T * w @ (b - level)) @ own
        found.append(weights[row] * (y[row] - fitted) ** 2)
    return np.array(found)


@pytest.mark.parametrize("scale", ["standard", "minmax"])
@pytest.mark.parametrize(("n", "cell"), [(1001, 1e4), (3000, -1e12), (3000, 15.0), (700, 0.0)])
def test_the_curve_is_that_of_refitting_every_row(scale, n, cell):
    X, y, weights = with_extreme_cell(n, cell=cell)
    model = lineal.RidgeCV(ALPHAS, scale=scale, store_cv_results=True).fit(X, y, weights)
    want = brute_force(X, y, weights, scale, range(n))
    assert_allclose(model.curves_[0].mean, want.sum(axis=0) / weights.sum(), rtol=1e-3)
    if cell:
        assert_allclose(model.cv_results_[n // 2], want[n // 2], rtol=1e-8)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_worst_row_of_wide_data_is_refitted_at_any_cost(container, monkeypatch):
    monkeypatch.setattr(own_scales, "_MOST_OPERATIONS", 0)
    X, y, weights = with_extreme_cell(60, 200)
    model = lineal.RidgeCV(ALPHAS, scale="standard", store_cv_results=True)
    model.fit(container(X), y, weights)
    assert_allclose(model.cv_results_[30], brute_force(X, y, weights, "standard", [30])[0], 1e-7)


@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_of_many_rows_only_the_extreme_ones_are_refitted(scale):
    X, y, _ = with_extreme_cell(100_000)
    X = np.column_stack([X, np.arange(len(X)) == 7])  # without row 7, its scale means nothing
    request = Request(alpha=None, scale=scale)
    problem = problem_of(read_training(X, y, None).data, request)
    refitted = own_scales.refitted_residuals(problem, request, ALPHAS)[0]
    assert 50_000 in refitted and 7 not in refitted and len(refitted) <= 3


def test_parts_change_nothing():
    whole = read_training(*with_extreme_cell(1501)).data
    parts = Dataset.over(LocalSource.of(whole.whole.tiles(250)))
    request = Request(alpha=None, alphas=(1.0, 0.01), scale="standard", folding=Folding("loo"))
    first, second = (estimate(data, request).curves[0].mean for data in (whole, parts))
    assert_allclose(first, second, rtol=1e-9)
