"""Many targets give what each gives alone, in memory that grows with their number and no faster."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model

import lineal
from lineal.data import Dataset, LocalSource, Moments
from lineal.estimators.training import read_training
from lineal.fitting.estimate import estimate
from lineal.fitting.request import Request
from lineal.solvers import suits

GRID = np.geomspace(1e-2, 1e4, 7)
KINDS = {
    "least squares": lineal.LinearRegression,
    "ridge": lineal.Ridge,
    "lasso": partial(lineal.Lasso, 0.1),
    "tuned": partial(lineal.RidgeCV, alpha_per_target=True),
}


def made(n, p, k):
    rng = np.random.default_rng(0)
    X = rng.normal(3, 1, (n, p))
    signal = X @ rng.normal(size=(p, k)) * np.geomspace(0.01, 1, k)
    return X, signal + rng.normal(1e4, 1, (n, k)), rng.uniform(0.5, 2, n)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(90, 7, 40), (4500, 30, 600)])
def test_moments_in_slabs_are_each_targets_own(shape, container):
    X, Y, weights = made(*shape)
    Y[:, 3] = 0.1
    rows = read_training(container(X), Y, weights).data.whole
    both = np.hstack([X, Y]) - np.average(np.hstack([X, Y]), 0, weights)
    for moments in (Moments.of(rows), Dataset.over(LocalSource.of(rows.tiles(41))).moments):
        assert_allclose(moments.centred, both[:, : shape[1]].T * weights @ both, atol=1e-6)
        assert_allclose(moments.centred_squares, weights @ both**2, atol=1e-6)
        assert moments.centred_squares[shape[1] + 3] == 0


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("shape", "l1_ratio", "alphas", "route"),
    [
        ((80, 6), 0.0, np.geomspace(1e-3, 10, 40), "eigen-columns"),
        ((20, 130), 0.0, np.geomspace(1e-3, 10, 40), "eigen-rows"),
        ((80, 6), 0.0, np.arange(40.0), "each-target"),
        ((20, 130), 0.0, np.arange(40.0), "each-target"),
        ((80, 6), 0.0, np.geomspace(1e-12, 1e18, 40), "each-target"),
        ((80, 6), 1.0, np.arange(40) % 3 / 10, "each-target"),
        ((20, 130), 0.5, np.geomspace(0.05, 1, 40), "each-target"),
    ],
)
def test_an_alpha_each_is_a_fit_each(shape, l1_ratio, alphas, route, intercept):
    X, Y, weights = made(*shape, 40)
    factors = np.arange(shape[1]) % 200.0
    asked = partial(Request, intercept=intercept, l1_ratios=(l1_ratio,), penalty_factor=factors)
    fit = estimate(read_training(X, Y, weights).data, asked(target_alphas=alphas))
    assert fit.route == route
    for at, alpha in enumerate(alphas):
        alone = estimate(read_training(X, Y[:, at], weights).data, asked(alpha=alpha))
        assert_allclose(fit.coef[:, [at]], alone.coef, atol=1e-8 * np.abs(alone.coef).max())
        assert_allclose(fit.intercept[at], alone.intercept, rtol=1e-9)


@pytest.mark.parametrize("shape", [(1100, 60, 500), (30, 130, 300)])
def test_tuning_each_target_decomposes_once_and_matches_scikit_learn(shape, monkeypatch):
    X, Y, weights = made(*shape)
    grid, sizes, eigh = GRID[[3, 0, 6, 1, 5, 2, 4]], [], np.linalg.eigh
    want = linear_model.RidgeCV(grid, alpha_per_target=True).fit(X, Y, weights)
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: sizes.append(len(matrix)) or eigh(matrix))
    got = lineal.RidgeCV(grid, alpha_per_target=True).fit(X, Y, weights)
    assert sizes == [min(shape[:2])] and len(set(got.alpha_)) > 2
    for name in ("alpha_", "best_score_", "coef_", "intercept_"):
        assert_allclose(getattr(got, name), getattr(want, name), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", ["least squares", "ridge", "lasso"])
def test_partial_fit_of_many_targets(name):
    X, Y, weights = made(90, 7, 50)
    model, want = KINDS[name]().fit(X[:30], Y[:30], weights[:30]), KINDS[name]().fit(X, Y, weights)
    for rows in np.split(np.arange(30, 90), [1, 6]):
        model.partial_fit(X[rows], Y[rows], weights[rows])
    assert_allclose(model.coef_, want.coef_, atol=1e-9)
    assert model.summary()[49].fit["r2"] == pytest.approx(want.summary()[49].fit["r2"])


@pytest.mark.parametrize("name", [*KINDS, "an alpha each", "partial_fit"])
def test_memory_and_pickles_grow_only_with_the_targets(name):
    X, Y, _ = made(100, 20, 3000)
    model = KINDS.get(name, partial(lineal.Ridge, np.geomspace(0.1, 100, 3000)))()
    fit = model.partial_fit if name == "partial_fit" else model.fit
    fit(X, Y)  # loads what it needs
    tracemalloc.start()
    fit(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * Y.nbytes < 3000**2 * 8
    assert len(pickle.dumps(model)) < 4 * model.coef_.nbytes


def test_alphas_must_match_the_targets():
    data = read_training(*made(30, 3, 4)).data
    for alphas, message in (([1.0, 2.0], "2 values"), ([1.0, 2.0, -1.0, 3.0], "not negative")):
        with pytest.raises(lineal.LinealError, match=message):
            estimate(data, Request(target_alphas=np.array(alphas)))


def test_each_summary_has_its_targets_own_alpha():
    X, Y = np.split(np.random.default_rng(0).normal(size=(20, 5)), [3], axis=1)
    summaries = lineal.Ridge([2.0, 60.0]).fit(X, Y).summary()
    assert [summary.alpha for summary in summaries] == pytest.approx([0.1, 3.0])


def test_too_many_sparse_columns_for_eigenvectors_are_solved_in_pieces(monkeypatch):
    monkeypatch.setattr(suits, "_SPARSE_SIDE", 10)
    X = sparse.random_array((300, 200), density=0.02, rng=0, format="csr")
    Y = made(300, 2, 3)[1]
    model = lineal.Ridge(GRID[:3]).fit(X, Y)
    assert model.solver_ == "each-target"
    assert_allclose(model.coef_, lineal.Ridge(GRID[:3]).fit(X.toarray(), Y).coef_, atol=1e-8)


def test_targets_large_enough_for_the_kernels_and_threads():
    X, Y, weights = made(1500, 450, 1300)
    for kind in ("Ridge", "RidgeCV"):
        settings = {"alphas": GRID[::3], "alpha_per_target": True} if kind == "RidgeCV" else {}
        got, want = (
            getattr(m, kind)(**settings).fit(X, Y, weights) for m in (lineal, linear_model)
        )
        assert_allclose(got.coef_, want.coef_, atol=1e-7)


def test_many_targets_on_a_device():
    strict = pytest.importorskip("array_api_strict")
    arrays = made(700, 6, 40)
    arrays[0][9, 1] = 1e4
    moved = [strict.asarray(values, device=strict.Device("device1")) for values in arrays]
    tuned = partial(lineal.RidgeCV, GRID, alpha_per_target=True, scale="standard")
    for kind in (tuned, partial(lineal.Ridge, np.arange(40.0))):
        assert_allclose(kind().fit(*moved).coef_, kind().fit(*arrays).coef_, atol=1e-10)
