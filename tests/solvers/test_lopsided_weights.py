"""A few rows with nearly all the weight: each answer is right, or is refused."""

from itertools import product

import numpy as np
import pytest
from exact import exact_least_squares
from numpy.testing import assert_allclose

import lineal

ALPHAS = np.array([100.0, 1.0, 0.01])


def heavy(n, p, weight):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(n, p)), np.ones(n)
    weights[[1, 5, 7]] = weight
    return X, X.sum(axis=1) + rng.normal(size=n), weights


def exact_ridge(X, y, weights, alpha):
    """The answer lies in the span of the rows, which keeps wide problems small."""
    basis = np.linalg.qr(X.T)[0] if X.shape[1] > len(X) else np.eye(X.shape[1])
    l2 = np.full(basis.shape[1], alpha)
    return basis @ exact_least_squares(X @ basis, y, weights, l2=l2)[0]


@pytest.mark.parametrize(
    ("shape", "weight"), [*product([(40, 6), (9, 130)], [1e8, 1e12, 1e16]), ((40, 6), 1e24)]
)
def test_a_ridge_path_is_exact(shape, weight):
    X, y, weights = heavy(*shape, weight)
    path = lineal.path(X, y, ALPHAS / weights.sum(), l1_ratio=0, sample_weight=weights)
    each = lineal.Ridge(ALPHAS).fit(X, np.column_stack([y] * 3), weights)
    for alpha, *found in zip(ALPHAS, path.coef, each.coef_, strict=True):
        want = exact_ridge(X, y, weights, alpha)
        assert_allclose(found, [want] * 2, atol=1e-7 * np.abs(want).max())


@pytest.mark.parametrize("shape", [(40, 6), (9, 130)])
def test_leave_one_out_refuses_what_it_would_round_away(shape):
    with pytest.raises(lineal.DataError, match=r"weights differ so much.*cv=5"):
        lineal.RidgeCV(ALPHAS).fit(*heavy(*shape, 1e16))
    X, y, weights = heavy(*shape, 1e16)
    model = lineal.RidgeCV(ALPHAS, cv=3).fit(X, y, weights)
    assert_allclose(model.coef_, exact_ridge(X, y, weights, model.alpha_), atol=1e-7)


@pytest.mark.parametrize("kind", [lineal.LinearRegression, lineal.Ridge, lineal.Lasso])
@pytest.mark.parametrize("weight", [1e8, 1e16, 1e24])
def test_partial_fit_does_not_continue_from_rounded_products(kind, weight):
    X, y, weights = heavy(40, 6, weight)
    model = kind().fit(X[:30], y[:30], weights[:30])
    with pytest.raises(lineal.LinealError, match="kept too little"):
        model.partial_fit(X[30:], y[30:], weights[30:])


def test_nor_from_columns_that_only_the_rows_tell_apart():
    X, y, _ = heavy(40, 3, 1.0)
    X[:, 2] = X[:, 0] + 1e-9 * X[:, 2]
    with pytest.raises(lineal.LinealError, match="kept too little"):
        lineal.LinearRegression().fit(X[:30], y[:30]).partial_fit(X[30:], y[30:])


def test_partial_fit_alone_is_right_while_it_has_the_digits():
    X, y, weights = heavy(40, 6, 1e16)
    model = lineal.Ridge().partial_fit(X[:30], y[:30], weights[:30])
    model.partial_fit(X[30:], y[30:], weights[30:])
    assert_allclose(model.coef_, exact_ridge(X, y, weights, 1.0), rtol=1e-7)
    with pytest.raises(lineal.DataError, match="weights differ so much"):
        lineal.Ridge().partial_fit(*heavy(40, 6, 1e24))
