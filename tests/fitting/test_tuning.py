"""Cross-validation, against refitting a scaler and a model on each fold the slow way."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model, model_selection, preprocessing
from support import family_of

import lineal
from lineal.data.blocks import DenseBlock
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource
from lineal.fitting.estimate import estimate, problem_of
from lineal.fitting.folds import Folds
from lineal.fitting.nested_cv import rank_models
from lineal.fitting.request import Folding, Request
from lineal.fitting.tuning import held_out_fits

ALPHAS = [1.0, 0.3, 0.1]
FOLDS = model_selection.KFold(3, shuffle=True, random_state=0)


def problem(n=60, p=6, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    y = X[:, :3] @ [2, -1, 0.5] + noise * rng.normal(size=n)
    return (X + 1) * 10 ** rng.uniform(-0.5, 1, p), y, rng.uniform(0.5, 2, n)


def slow_residuals(model, scale, X, y, weights, train, test):
    if scale == "standard":
        X = preprocessing.StandardScaler().fit(X[train], sample_weight=weights[train]).transform(X)
    elif scale == "minmax":
        X = preprocessing.MinMaxScaler().fit(X[train]).transform(X)
    return y[test] - model.fit(X[train], y[train], weights[train]).predict(X[test])


@pytest.mark.parametrize("scale", [None, "standard", "minmax"])
@pytest.mark.parametrize(
    ("p", "contain", "cv"),
    [
        (6, np.asarray, FOLDS),
        (6, sparse.csr_array, model_selection.TimeSeriesSplit(3)),
        (6, np.asarray, model_selection.ShuffleSplit(7, test_size=0.4, random_state=0)),
        (120, np.asarray, FOLDS),
        (120, sparse.csc_array, FOLDS),
    ],
)
def test_scores_equal_the_slow_way(scale, p, contain, cv):
    X, y, weights = problem(p=p)
    model = lineal.ElasticNetCV(alphas=ALPHAS, cv=cv, scale=scale).fit(contain(X), y, weights)
    for alpha, losses in zip(ALPHAS, model.mse_path_, strict=True):
        slow = linear_model.ElasticNet(alpha, tol=1e-13, max_iter=10**6)
        for (train, test), loss in zip(cv.split(X), losses, strict=True):
            residuals = slow_residuals(slow, scale, X, y, weights, train, test)
            assert loss == pytest.approx(np.average(residuals**2, weights=weights[test]), rel=1e-7)


@pytest.mark.parametrize("scale", [None, "standard", "minmax"])
@pytest.mark.parametrize("p", [6, 120])
@pytest.mark.parametrize("intercept", [True, False])
def test_leave_one_out_equals_leaving_each_row_out(scale, p, intercept):
    X, y, weights = problem(20, p)
    options = {"scale": scale, "fit_intercept": intercept, "penalty_factor": np.arange(p) % 200}
    model = lineal.RidgeCV([5.0, 0.1], **options).fit(X, y, weights)
    (curve,) = model.curves_
    for alpha, mean, error in zip(curve.alphas, curve.mean, curve.error, strict=True):
        slow = lineal.Ridge(alpha, **options)
        splits = model_selection.LeaveOneOut().split(X)
        residuals = np.concatenate([slow_residuals(slow, None, X, y, weights, *s) for s in splits])
        losses = residuals**2 * weights / weights.mean()
        assert (mean, error) == pytest.approx((losses.mean(), losses.std(ddof=1) / 20**0.5), 1e-7)


@pytest.mark.parametrize("p", [6, 120])
def test_a_ridge_path_is_exact_whatever_the_units(p):
    X, y, _ = problem(p=p)
    X[:, :6] *= [1e-6, 1e-3, 1, 1e3, 1e6, 1e9]
    path = lineal.path(X, y, np.geomspace(1e-6, 1e3, 10), l1_ratio=0)
    for alpha, coef in zip(path.alphas, path.coef, strict=True):
        np.testing.assert_allclose(coef, lineal.Ridge(alpha * len(y)).fit(X, y).coef_, rtol=1e-7)


@pytest.mark.parametrize("scale", ["standard", "minmax"])
@pytest.mark.parametrize("p", [6, 120])
def test_changing_held_out_rows_changes_nothing_learned(scale, p):
    X, y, _ = problem(p=p)
    splits = tuple(FOLDS.split(X))
    request = Request(
        alpha=0.1, l1_ratios=(0.5,), scale=scale, folding=Folding("given", splits=splits)
    )

    def first_fit():
        data = Dataset.of(Rows(DenseBlock(X), y[:, None]))
        return held_out_fits(problem_of(data, request), data, 0.1)[0][1]

    before = first_fit()
    X[splits[0][1]], y[splits[0][1]] = 1e12, -1e12
    after = first_fit()
    assert (before.coef == after.coef).all() and before.coef.any()


@pytest.mark.parametrize("kind", [lineal.RidgeCV, lineal.LassoCV])
@pytest.mark.parametrize("scale", ["standard", "minmax"])
@pytest.mark.parametrize("p", [6, 120])
def test_with_scaling_a_unit_changes_no_prediction(kind, scale, p):
    X, y, _ = problem(30, p)
    units = 10 ** np.random.default_rng(0).uniform(-30, 30, p)
    expected = kind(scale=scale).fit(X, y).predict(X)
    np.testing.assert_allclose(
        kind(scale=scale).fit(X * units, y).predict(X * units), expected, atol=1e-7
    )


def test_tall_data_is_read_once_and_block_size_changes_nothing():
    X, y, weights = problem(200)
    rows, reads = Rows(DenseBlock(X), y[:, None], weights), []
    parts = Dataset.over(LocalSource.of(rows.tiles(30)))
    counted = parts.map(lambda part: reads.append(len(part)) or part)
    request = Request(alpha=None, l1_ratios=(0.0, 0.5, 1.0), scale="minmax")
    found = estimate(counted, request)
    assert sum(reads) <= len(y) + 30  # and one look at the first part
    for data in (Dataset.of(rows), replace(parts, whole=rows)):
        np.testing.assert_allclose(found.curves[1].losses, estimate(data, request).curves[1].losses)
        np.testing.assert_allclose(found.coef, estimate(data, request).coef, atol=1e-10)


@pytest.mark.parametrize("kind", [lineal.RidgeCV, lineal.LassoCV])
def test_a_grid_is_extended_past_a_best_alpha_at_its_edge(kind):
    X, y, _ = problem(p=30, noise=1e-3)
    model = kind(scale="standard", cv=5).fit(X, y)
    assert len(model.alphas_) > 100 and model.alphas_[-1] < model.alpha_ < model.alphas_[99]
    given = kind(alphas=model.alphas_[:100], scale="standard", cv=5).fit(X, y)
    assert given.alpha_ == given.alphas_[-1]


def test_a_ridge_grid_is_extended_upward_for_pure_noise():
    X, _, _ = problem()
    y = np.random.default_rng(3).normal(size=len(X))
    y -= lineal.LinearRegression().fit(X, y).predict(X)
    model = lineal.RidgeCV().fit(X, y)
    assert len(model.alphas_) > 100 and model.alpha_ > model.alphas_[-100]


def test_fits_in_several_threads_do_not_wait_on_each_other():
    X, y, _ = problem(300, 1000)

    def tuned(seed):
        return (
            lineal.LassoCV(alphas=ALPHAS, scale="minmax", random_state=seed % 2).fit(X, y).mse_path_
        )

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(tuned, range(4), timeout=120))
    np.testing.assert_allclose(found[:2], found[2:])


def test_the_one_standard_error_rule():
    X, y, _ = problem()
    model = lineal.LassoCV(one_se=True).fit(X, y)
    mean, error = model.mse_path_.mean(axis=1), model.mse_path_.std(axis=1, ddof=1) / 5**0.5
    within = model.alphas_[mean <= mean.min() + error[mean.argmin()]]
    assert model.alpha_ == within.max() > lineal.LassoCV().fit(X, y).alpha_
    np.testing.assert_allclose(model.coef_, lineal.Lasso(model.alpha_).fit(X, y).coef_, atol=1e-10)


@pytest.mark.parametrize("kind", ["random", "groups", "forward"])
def test_a_comparison_tunes_inside_each_training_fold(kind):
    X, y, weights = problem()
    data = Dataset.of(Rows(DenseBlock(X), y[:, None], weights, folds=np.arange(len(y)) % 7))
    entries = rank_models(data, Request(alphas=10, folding=Folding(kind, 3)))
    assert len(entries) == 11 and entries[-1].penalty == "baseline"
    assert [entry.mean for entry in entries] == sorted(entry.mean for entry in entries)
    for fold, (train, test) in enumerate(Folds(data, Folding(kind, 3), family_of(0)).splits()):
        known, new = train.collect(), test.collect()
        for entry in entries:
            fitted = np.average(known.y[:, 0], weights=known.weights)
            if entry.request:
                model = estimate(train, entry.request)
                fitted = new.X.dot(model.coef) + model.intercept
            loss = np.average((new.y - fitted)[:, 0] ** 2, weights=new.weights)
            assert entry.losses[fold] == pytest.approx(loss)


def test_a_comparison_of_classes_has_their_shares_as_its_baseline():
    X, y, _ = problem(90, noise=2)
    data = Dataset.of(Rows(DenseBlock(X), (y > np.quantile(y, 1 / 3)).astype(float)[:, None]))
    request = Request(family_of(2), alphas=5, folding=Folding(count=3))
    entries = {entry.penalty: entry for entry in rank_models(data, request)}
    assert entries["baseline"].mean == pytest.approx(-np.log([1 / 3, 2 / 3]) @ [1 / 3, 2 / 3])
    assert entries["none"].mean < entries["baseline"].mean
    separated = Dataset.of(replace(data.whole, y=(X[:, :1] > X[:, 0].mean()).astype(float)))
    worst = rank_models(separated, request)[-1]
    assert worst.penalty == "none" and "separat" in worst.failure


def test_a_column_in_huge_units_does_not_use_up_an_unscaled_lassos_grid():
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(size=200) for j in range(4)}
    columns["y"] = 3 * columns["x0"] - 2 * columns["x1"] + rng.normal(size=200) / 10
    columns["serial"] = rng.normal(size=200) * 1e9
    model = lineal.fit(columns, "y", penalty="lasso", scale="none")
    np.testing.assert_allclose(model.fit.coef[:2, 0], [3, -2], atol=0.05)
