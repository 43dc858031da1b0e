"""The lasso's solvers, held to optimality conditions that are computed here from the raw data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn import linear_model
from support import check_hard_case, hard_cases

import lineal
from lineal.solvers.lasso import lasso_path as lasso
from lineal.solvers.lasso.quadratic import Quadratic
from lineal.solvers.penalty import Penalty

SHAPES = {"tall": (120, 12), "wide": (40, 150), "sparse": (90, 200), "tall sparse": (300, 15)}


def problem(shape, seed=0):
    rng, (n, p) = np.random.default_rng(seed), SHAPES[shape]
    X = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) + 2) * 10 ** rng.uniform(-1, 1, p)
    if "sparse" in shape:
        X[:, 1:] *= rng.random((n, p - 1)) < 0.1
    y = X[:, :6] @ (rng.normal(size=6) / X[:, :6].std(axis=0)) + rng.normal(size=n)
    return X, sparse.csr_array(X) if "sparse" in shape else X, y, rng.uniform(0.2, 3, n)


def worst_violation(X, y, weights, coef, intercept, l1, l2, positive=False, centred=True):
    """On unit-variance columns, relative to the target's spread."""
    residual = weights * (y - X @ coef - intercept) / weights.sum()
    pull = (X - centred * X.mean(axis=0)).T @ residual - l2 * coef
    at_zero = np.maximum((pull if positive else np.abs(pull)) - l1, 0)
    violation = np.where(coef == 0, at_zero, np.abs(pull - l1 * np.sign(coef)))
    spread = np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    return max((violation / spread).max(), centred * abs(residual.sum())) / y.std()


@pytest.mark.parametrize("name", hard_cases("Ridge", "Lasso", "ElasticNet"))
def test_hard_cases(name):
    check_hard_case(name)


@given(
    st.sampled_from(list(SHAPES)),
    st.sampled_from([0.0, 0.3, 1.0]),
    st.booleans(),
    st.booleans(),
    st.integers(0, 1000),
)
def test_paths_meet_the_optimality_conditions(shape, l1_ratio, positive, intercept, seed):
    X, given_X, y, weights = problem(shape, seed)
    factors = np.random.default_rng(seed).choice(
        [0, 0.5, 1, 3], X.shape[1], p=[0.04, 0.32, 0.32, 0.32]
    )
    path = lineal.path(
        given_X, y, 20, l1_ratio, positive=positive, fit_intercept=intercept,
        penalty_factor=factors, sample_weight=weights,
    )  # fmt: skip
    assert not positive or path.coef.min() >= 0
    assert intercept or not path.intercept.any()
    for alpha, coef, level in zip(path.alphas, path.coef, path.intercept, strict=True):
        l1, l2 = alpha * factors * l1_ratio, alpha * factors * (1 - l1_ratio)
        assert worst_violation(X, y, weights, coef, level, l1, l2, positive, intercept) < 1e-7


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
def test_agrees_with_scikit_learn_run_tightly(shape, l1_ratio):
    X, given_X, y, weights = problem(shape)
    ours = lineal.ElasticNet(0.1, l1_ratio=l1_ratio).fit(given_X, y, weights)
    theirs = linear_model.ElasticNet(0.1, l1_ratio=l1_ratio, tol=1e-14, max_iter=10**6)
    theirs.fit(X, y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-7)
    assert 0 <= ours.dual_gap_ < 1e-9 * y.var() and ours.optimality_ < 1e-11


def test_the_duality_gap_bounds_the_distance_from_the_optimum():
    X, _, y, _ = problem("tall")
    X, y, penalty = X - X.mean(axis=0), y - y.mean(), Penalty(np.full(12, 0.1), np.full(12, 0.1))
    best = lineal.ElasticNet(0.2).fit(X, y).coef_[:, None]

    def objective(coef):
        return np.mean((y[:, None] - X @ coef) ** 2) / 2 + np.sum(
            0.1 * np.abs(coef) + 0.05 * coef**2
        )

    residual = y[:, None] - X @ (0.9 * best)
    gap = penalty.gap(0.9 * best, X.T @ residual / len(y), np.mean(residual**2, axis=0))
    assert gap[0] >= objective(0.9 * best) - objective(best) > 0


@pytest.mark.parametrize("shape", SHAPES)
def test_the_automatic_grid_starts_where_the_first_column_enters(shape):
    _, X, y, _ = problem(shape)
    factors = np.r_[0, np.ones(X.shape[1] - 1)]
    path = lineal.path(X, y, penalty_factor=factors, eps=0.5)
    assert path.coef.shape == (100, X.shape[1]) and path.coef[0, 0] != 0
    assert not path.coef[0, 1:].any() and path.coef[1, 1:].any()


@pytest.mark.parametrize("shape", ["wide", "sparse"])
def test_descent_on_the_residual_finds_the_same_path(shape, monkeypatch):
    _, X, y, weights = problem(shape)
    options = {"alphas": 8, "l1_ratio": 0.5, "sample_weight": weights, "scale": "standard"}
    expected = lineal.path(X, y, **options)
    monkeypatch.setattr(lasso, "_MOST_GRAM_COLUMNS", 70)
    found = lineal.path(X, y, **options)
    assert found.iterations > expected.iterations
    np.testing.assert_allclose(X @ found.coef.T, X @ expected.coef.T, atol=2e-5)


@pytest.mark.parametrize("closeness", [1e-2, 1e-4])
def test_nearly_equal_columns_end_on_the_exact_support(closeness):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(80, 1)) + closeness * rng.normal(size=(80, 8))
    y = X @ rng.normal(size=8) + closeness * rng.normal(size=80)
    alpha = 0.1 * closeness**2
    exact = linear_model.lars_path(
        X - X.mean(axis=0), 1e6 * (y - y.mean()), method="lasso", alpha_min=1e6 * alpha
    )
    np.testing.assert_allclose(
        lineal.Lasso(alpha).fit(X, y).coef_, exact[2][:, -1] / 1e6, atol=1e-5
    )


@pytest.mark.parametrize("alpha", [1e-3, 1e-7])
def test_wide_data_at_a_small_alpha_keeps_fewer_columns_than_rows(alpha):
    X, _, y, _ = problem("wide")
    model = lineal.Lasso(alpha).fit(X, y)
    assert np.count_nonzero(model.coef_) < len(y)
    pull = X.T @ (y - model.predict(X)) / len(y)
    assert np.abs(pull).max() == pytest.approx(alpha, rel=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_the_target_changes_nothing(shape, unit):
    _, X, y, _ = problem(shape)
    expected = lineal.Lasso(0.05).fit(X, y).coef_
    np.testing.assert_allclose(
        lineal.Lasso(0.05 * unit).fit(X, y * unit).coef_ / unit, expected, atol=1e-9
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", [lineal.Lasso, lineal.RidgeCV])
def test_offsets_constants_and_copies_change_no_prediction(shape, kind):
    X, given_X, y, _ = problem(shape)
    X[:, 0] = np.round(X[:, 0] * 1024) / 1024
    contain = sparse.csr_array if sparse.issparse(given_X) else np.asarray
    moved = np.c_[X[:, 0] + 2.0**30, X[:, 1:], np.full(len(y), 0.1), np.zeros(len(y))]
    if kind is lineal.Lasso:
        moved = np.c_[moved, X[:, 1:3]]
    expected = kind(0.05).fit(contain(X), y).predict(X)
    np.testing.assert_allclose(
        kind(0.05).fit(contain(moved), y).predict(moved), expected, atol=1e-5
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_positive_least_squares(shape):
    X, given_X, y, _ = problem(shape)
    _, distance = optimize.nnls(X - X.mean(axis=0), y - y.mean())
    model = lineal.LinearRegression(positive=True).fit(given_X, y)
    assert model.coef_.min() >= 0
    assert np.linalg.norm(y - model.predict(X)) == pytest.approx(distance, abs=1e-7)


def test_positive_least_squares_keeps_its_digits_on_a_polynomial():
    X = np.linspace(1, 2, 60)[:, None] ** np.arange(1, 6)
    model = lineal.LinearRegression(positive=True).fit(X, X.sum(axis=1))
    np.testing.assert_allclose(model.coef_, 1, rtol=1e-8)


def test_a_singular_quadratic_with_free_columns_and_a_warm_start():
    A = np.random.default_rng(2).normal(size=(6, 10))
    A[:, 1] = A[:, 0]
    gram, linear = A.T @ A, A.T @ np.arange(6.0)
    penalty = Penalty(np.r_[0, 0, np.full(8, 0.3)], np.zeros(10))
    (coef,), _, _ = Quadratic().path(gram, linear, penalty, np.ones(1), np.ones(10), 1e-10)
    assert penalty.violation(coef[:, None], (linear - gram @ coef)[:, None]).max() < 1e-8
    assert Quadratic().path(gram, linear, penalty, np.ones(1), coef, 1e-10)[1] == 0
