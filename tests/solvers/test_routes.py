"""Every route that serves a problem gives the same answer, and each shape takes the right one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lineal
from lineal.data.dataset import Dataset
from lineal.data.sources import LocalSource
from lineal.estimators.training import read_training
from lineal.fitting.estimate import estimate, problem_of
from lineal.fitting.request import Folding, Request
from lineal.fitting.tuning import trace
from lineal.solvers import routes, suits
from lineal.solvers.ridge_path import WideRidge

NAMES = [route.name for route in routes.ROUTES]
NEWTON = {"newton-sampled", "newton"}
SMOOTH, L1 = {*NEWTON, "newton-cg"}, {*NEWTON, "newton-working-set", "newton-coordinates"}
DIRECT, EIGEN = {"cholesky", "conjugate-gradients"}, {"eigen-columns", "eigen-rows"}
LASSO = {"covariance-descent", "working-set"}
TALL, WIDE = (300, 8), (25, 70)


def dataset(family, shape, filled=1.0, offset=False):
    rng, classes = np.random.default_rng(0), {"binary": 2, "classes": 3}.get(family)
    X = rng.normal(1, 1, shape) * (rng.random(shape) < filled)
    z = (X[:, 0] - X[:, 1]) / 2
    y = rng.poisson(np.exp(z)) if family == "poisson" else z + rng.logistic(size=len(z))
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    X, weights = sparse.csr_array(X) if filled < 1 else X, rng.uniform(0.5, 2, len(y))
    offset = rng.normal(size=len(y)) if offset and classes != 3 else None
    return read_training(X, y, weights, "logistic" if classes else family, offset=offset)


def answers(training, solve, **settings):
    found = {}
    for name in NAMES:
        try:
            found[name] = solve(training.data, Request(training.family, route=name, **settings))
        except lineal.LinealError as error:
            assert "does not solve" in str(error)
    return found


def assert_agree(found, atol):
    first, *others = (np.append(each.coef, each.intercept) for each in found.values())
    for other in others:
        assert_allclose(other, first, atol=atol)


@pytest.mark.parametrize("filled", [1.0, 0.3])
@pytest.mark.parametrize("family", ["linear", "binary", "classes", "poisson"])
@pytest.mark.parametrize(
    ("shape", "alpha", "l1_ratio", "linear", "others"),
    [
        (TALL, 0.0, 0.0, DIRECT, SMOOTH),
        (TALL, 0.02, 0.0, DIRECT, SMOOTH),
        (WIDE, 0.1, 0.0, {*DIRECT, "row-products"}, {*SMOOTH, "newton-row-space"}),
        (TALL, 0.02, 0.5, LASSO, L1),
        (WIDE, 0.1, 0.5, LASSO, L1),
    ],
)
def test_routes_agree_on_one_fit(shape, alpha, l1_ratio, linear, others, family, filled):
    training = dataset(family, shape, filled, offset=True)
    found = answers(training, estimate, alpha=alpha, l1_ratios=(l1_ratio,))
    assert set(found) == (linear if family == "linear" else others)
    assert [fit.route for fit in found.values()] == list(found)
    assert_agree(found, 1e-7)


@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5])
@pytest.mark.parametrize("family", ["linear", "binary", "poisson"])
def test_routes_agree_on_a_path(family, l1_ratio, shape):
    def solve(data, request):
        return trace(problem_of(data, request), request)

    found = answers(dataset(family, shape), solve, alphas=(1.0, 0.5, 0.1), l1_ratios=(l1_ratio,))
    wanted = (
        LASSO | (set() if l1_ratio else EIGEN) if family == "linear" else L1 if l1_ratio else SMOOTH
    )
    assert set(found) >= wanted
    assert_agree(found, 1e-6)


def test_kept_eigenvectors_give_the_fit_of_a_solve():
    training = dataset("linear", (25, 150))
    tuned = estimate(training.data, Request(alpha=None, folding=Folding("loo")))
    alone = estimate(training.data, Request(alpha=tuned.alpha))
    assert (tuned.route, alone.route) == ("kept-eigenvectors", "row-products")
    assert_allclose(tuned.coef, alone.coef, atol=1e-12)


@pytest.mark.parametrize(
    ("route", "family", "shape", "filled", "settings"),
    [
        ("cholesky", "linear", TALL, 1.0, {}),
        ("conjugate-gradients", "linear", (4000, 2000), 0.005, {"alpha": 0.1}),
        ("covariance-descent", "linear", TALL, 1.0, {"alpha": 0.1, "l1_ratios": (1.0,)}),
        ("working-set", "linear", (50, 300), 1.0, {"alpha": 0.1, "l1_ratios": (1.0,)}),
        ("firth", "binary", TALL, 1.0, {"firth": True}),
        ("newton", "binary", TALL, 1.0, {}),
        ("newton-sampled", "poisson", (150_000, 8), 1.0, {}),
        ("newton-row-space", "binary", WIDE, 1.0, {"alpha": 0.1}),
        ("newton-cg", "binary", (500, 3000), 0.01, {"alpha": 0.1}),
        ("newton-coordinates", "binary", (50, 300), 1.0, {"alpha": 0.1, "l1_ratios": (1.0,)}),
        ("newton-working-set", "binary", (1200, 250), 1.0, {"alpha": 0.1, "l1_ratios": (1.0,)}),
    ],
)
def test_a_shape_takes_its_route(route, family, shape, filled, settings):
    training = dataset(family, shape, filled)
    assert estimate(training.data, Request(training.family, **settings)).route == route


def test_powers_of_a_year_beside_one_hot_rows_keep_their_digits(monkeypatch):
    monkeypatch.setattr(suits, "_DEAR_UNPENALISED", 0)  # as with thousands of levels
    rng = np.random.default_rng(0)
    year, codes = rng.integers(1990, 2020, (20_000, 1)), rng.integers(900, size=20_000)
    hot = sparse.csr_array((np.ones(20_000), codes, np.arange(20_001)))
    y, powers = rng.poisson(np.exp(2 + (year[:, 0] - 2005) ** 4 / 1e5)), np.arange(1.0, 5.0)
    raw, centred = (
        lineal.PoissonRegressor(alpha=0).fit(sparse.hstack([t**powers, hot], "csr"), y).coef_[3]
        for t in (year, year - 2005)
    )
    assert raw == pytest.approx(centred, rel=1e-6)


def test_too_many_cells_are_not_gathered(monkeypatch):
    monkeypatch.setattr(routes, "MOST_GATHERED_CELLS", 1000)
    whole = dataset("linear", (50, 300)).data
    parts = Dataset.over(LocalSource.of(whole.whole.tiles(20)))
    request = Request(alpha=0.1, l1_ratios=(1.0,))
    assert estimate(whole, request).route == "working-set"
    with pytest.raises(lineal.DataError, match="15,000 cells are past the limit of 1,000"):
        estimate(parts, request)


def test_a_ridge_path_on_barely_wide_rows_with_constant_columns_sets_none_apart():
    rng = np.random.default_rng(0)
    X = np.hstack([rng.normal(size=(40, 30)), np.zeros((40, 20))])
    data = read_training(X, rng.normal(size=40), None, "linear").data
    assert not len(WideRidge(data.whole, data.column_moments, True, np.ones(50)).space.loose)
