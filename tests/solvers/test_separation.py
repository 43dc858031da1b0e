"""Separation is found where it is and nowhere else, and Firth's method has an answer there."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special
from support import family_of

from lineal import LinealError, LogisticRegression, SeparationError
from lineal.data.blocks import DenseBlock
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource
from lineal.fitting.estimate import estimate
from lineal.fitting.request import Request
from lineal.solvers import costs

HOURS, PASSED = np.arange(2.0, 15, 2)[:, None], np.array([0, 0, 0, 1, 1, 1, 1])


def culprits(X, y, **settings):
    try:
        LogisticRegression(C=np.inf, **settings).fit(X, y)
    except SeparationError as error:
        return list(error.columns)
    return []


def separable(X, y, intercept):
    """One linear programme over every row."""
    A, unit = np.column_stack([X, np.full(len(X), intercept)]), np.eye(y.max() + 1)
    margins = np.vstack([np.kron(unit[own] - unit, row) for row, own in zip(A, y, strict=True)])
    return (
        optimize.linprog(-margins.sum(0), -margins, 0 * margins[:, 0], bounds=(-1, 1)).fun < -1e-6
    )


def planted(kind, n):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(n, 6))
    y = (rng.logistic(size=n) < X[:, 0]) * 1
    if kind == "flag":
        X[:, 4] = y * (np.arange(n) < 12)
    elif kind == "two flags":
        X[:, 1], X[:, 4] = (1 - y) * (np.arange(n) < 12), y * (np.arange(n) < 12)
    elif kind == "slant":
        y = (X[:, 1] + X[:, 4] > 0.3) * 1
    elif kind == "slant with ties":
        X[:, [1, 4]] = rng.integers(5, size=(n, 2))
        y = np.where(X[:, 1] == X[:, 4], y, X[:, 1] > X[:, 4])
    elif kind == "baseline level":
        level = np.where(np.arange(n) < 4, 0, rng.integers(1, 3, n))
        X[:, 1], X[:, 4], y[:4] = level == 1, level == 2, 1
    elif kind == "third class":
        y[X[:, 1] - X[:, 4] > 1] = 2
    return X, y, [4] if kind == "flag" else [1, 4]


KINDS = ["flag", "two flags", "slant", "slant with ties", "baseline level", "third class"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_columns_responsible_are_named(kind):
    X, y, want = planted(kind, 300)
    assert culprits(X, y) == want
    assert culprits(sparse.csr_array(X), y) == want
    assert culprits((X + 1024) * 2.0 ** np.array([-20, 20, 0, 5, -10, 0]), y) == want


@pytest.mark.parametrize("kind", KINDS)
def test_streamed_rows_are_never_collected(kind, monkeypatch):
    monkeypatch.setattr(costs, "_LEAST_SAMPLED_CELLS", 0)
    monkeypatch.delattr(Dataset, "collect")
    X, y, want = planted(kind, 8000)
    parts = Rows(DenseBlock(X), y[:, None] * 1.0).take(np.argsort(y)).tiles(3000)
    with pytest.raises(SeparationError) as caught:
        estimate(Dataset.over(LocalSource.of(parts).keep()), Request(family_of(y.max() + 1)))
    assert list(caught.value.columns) == want


@pytest.mark.parametrize("seed", range(40))
def test_agrees_with_one_whole_linear_programme(seed):
    rng = np.random.default_rng(seed)
    classes, intercept = 2 + seed % 2, seed % 5 > 0
    X = rng.integers(-1, 3, (8 * classes, 4)) * 1.0
    y = np.argmax(X @ rng.normal(size=(4, classes)) / 2 + rng.gumbel(size=(len(X), classes)), 1)
    y[:classes] = range(classes)
    found = culprits(X, y, fit_intercept=intercept)
    assert bool(found) == separable(X, y, intercept)
    assert not found or separable(X[:, found], y, intercept)


@pytest.mark.parametrize("gap", [1e-2, 1e-6])
def test_one_crossed_pair_is_enough_for_an_estimate(gap):
    x = np.append(np.linspace(-1, 1, 40), [-gap, gap])
    y = np.append(x[:40] > 0, [True, False])
    model = LogisticRegression(C=np.inf).fit(x[:, None], y)
    slope = optimize.brentq(lambda w: x @ (special.expit(w * x) - y), 1, 1e4)
    assert_allclose(model.coef_[0, 0], slope, rtol=1e-6)


@pytest.mark.parametrize("outlier", [1e4, 1e10])
def test_a_far_row_on_its_own_side_is_no_separation(outlier):
    X, y, _ = planted("nothing", 200)
    model = LogisticRegression(C=np.inf)
    want = model.fit(X, y).coef_
    assert_allclose(model.fit(np.vstack([X, [outlier, 0, 0, 0, 0, 0]]), [*y, 1]).coef_, want, 1e-6)


def test_messages_name_the_columns_and_the_remedy():
    model, frame = LogisticRegression(C=np.inf), pd.DataFrame({"hours": HOURS[:, 0]})
    with pytest.raises(SeparationError, match=r"separated by column 'hours'.*finite C.*firth"):
        model.fit(frame, PASSED)
    with pytest.raises(SeparationError, match="lasso penalty"):
        model.fit(np.random.default_rng(0).normal(size=(40, 300)), np.arange(40) % 2)
    with pytest.raises(SeparationError, match=r"column 1\..*penalty_factor"):
        LogisticRegression(penalty_factor=[1, 0]).fit(np.hstack([HOURS % 4, HOURS]), PASSED)


def test_firth_matches_brglm2():
    model = LogisticRegression(C=np.inf, firth=True).fit(HOURS, PASSED)
    assert_allclose([model.intercept_[0], model.coef_[0, 0]], [-3.7712207464, 0.5344800586], 1e-9)


@pytest.mark.parametrize("far", [30, 100, 300])
def test_a_far_row_does_not_hold_firths_slope_flat(far):
    """The objective has two minima. At 100, logistf stops at the higher, with a slope of 0.014."""
    x, y = np.append(np.arange(1.0, 9), far), np.arange(9) > 3
    intercepts, slopes = np.meshgrid(np.linspace(-8, 1, 300), np.geomspace(1e-3, 2, 300))
    z = intercepts[..., None] + slopes[..., None] * x
    curvature = np.exp(-np.logaddexp(0, z) - np.logaddexp(0, -z))
    determinant = curvature.sum(-1) * (curvature @ x**2) - (curvature @ x) ** 2
    objective = (np.logaddexp(0, z) - y * z).sum(-1) - np.log(determinant.clip(1e-300)) / 2
    model = LogisticRegression(C=np.inf, firth=True).fit(x[:, None], y)
    assert model.coef_[0, 0] == pytest.approx(slopes.flat[objective.argmin()], rel=0.05)


def firth_objective(X, y, coef, intercept):
    A, z = np.c_[X, np.ones(len(X))], X @ coef + intercept
    curvature = np.exp(-np.logaddexp(0, z) - np.logaddexp(0, -z))
    volume = np.linalg.slogdet(A.T @ (curvature[:, None] * A))[1]
    return (np.logaddexp(0, z) - y * z).sum() - volume / 2


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("far", [[1e4], [1e9], [9999] * 5, [1e6, 1e6, -999], [1e8, 1e5, 1e3]])
def test_far_rows_on_their_own_side_leave_firths_fit_as_it_was(far, container):
    """They could hold the first slope at zero, which is a root too, and a far worse one."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(300, 2)), np.arange(300) < 4]
    y = (X[:, 0] + X[:, 1] > rng.logistic(size=300)) & (X[:, 2] == 0)
    model = LogisticRegression(C=np.inf, firth=True)
    want = model.fit(X, y).coef_
    added = np.c_[far, rng.normal(size=len(far)), np.zeros(len(far))]
    model.fit(container(np.r_[X, added]), np.r_[y, added[:, 0] > 0])
    assert_allclose(model.coef_, want, rtol=1e-6)


def test_firth_lets_go_of_a_part_that_has_only_far_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    near = Rows(DenseBlock(X), 1.0 * (X.sum(axis=1) > rng.logistic(size=300))[:, None])
    far = Rows(DenseBlock(np.array([[9999.0, 0], [9999, 1]])), np.ones((2, 1)))
    got, want = (
        estimate(Dataset.over(LocalSource.of(parts)), Request(family_of(2), firth=True))
        for parts in ([far, near], [near])
    )
    assert_allclose(got.coef, want.coef, rtol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_no_random_start_finds_a_better_root_of_firths_on_skewed_columns(seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(0, 2.5, size=(60, 3))
    y = (X - np.median(X, axis=0)) @ rng.normal(size=3) > rng.logistic(size=60)
    model = LogisticRegression(C=np.inf, firth=True).fit(X, y)
    found = firth_objective(X, y, model.coef_[0], model.intercept_[0])
    for start in rng.normal(size=(10, 4)) * rng.choice([0.01, 0.3], (10, 1)):
        other = optimize.minimize(lambda b: firth_objective(X, y, b[:-1], b[-1]), start)
        assert found < other.fun + 1e-6


@pytest.mark.parametrize("seed", [1844, 1908, 2381])
def test_firth_crosses_a_ridge_to_a_steeper_root(seed):
    """In these samples no row is far, but repeats make the first root a poor one."""
    rng = np.random.default_rng(seed)
    X, times = rng.normal(size=(15, 2)), rng.lognormal(0, 2, 15).round().astype(int) + 1
    score = X @ [1, 4]
    y = score > np.median(score)
    model = LogisticRegression(C=np.inf, firth=True).fit(X, y, times)
    X, y = X.repeat(times, axis=0), y.repeat(times)
    found = firth_objective(X, y, model.coef_[0], model.intercept_[0])
    for start in np.outer([1, 3, 10], [1, 4, 0]):
        other = optimize.minimize(lambda b: firth_objective(X, y, b[:-1], b[-1]), start)
        assert found < other.fun + 1e-6


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_firth_adds_a_half_to_each_cell_of_a_table(container):
    level = np.repeat(np.arange(5), [4, 9, 1, 30, 6])
    y = np.concatenate([np.arange(n) < k for n, k in zip([4, 9, 1, 30, 6], [4, 3, 0, 0, 5])])  # noqa: B905
    X = container(np.eye(5)[level])
    model = LogisticRegression(C=np.inf, firth=True).fit(X, y)
    want = (np.bincount(level, y) + 0.5) / (np.bincount(level) + 1)
    assert_allclose(model.predict_proba(X)[:, 1], want[level], rtol=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", ["nothing", *KINDS[:-1]])
def test_firth_solves_its_score_equations(kind, intercept):
    X, y, _ = planted(kind, 60)
    weights = np.linspace(0.5, 3, 60)
    model = LogisticRegression(C=np.inf, firth=True, fit_intercept=intercept).fit(X, y, weights)
    A, p = np.column_stack([X, np.ones(60)][: 1 + intercept]), model.predict_proba(X)[:, 1]
    leverage = np.sum(np.linalg.qr(A * np.sqrt(weights * p * (1 - p))[:, None])[0] ** 2, axis=1)
    assert_allclose(A.T @ (weights * (y - p) + leverage * (0.5 - p)), 0, atol=1e-7)


def test_the_fall_back_to_firth_says_why():
    data = Dataset.of(Rows(DenseBlock(HOURS), PASSED[:, None] * 1.0))
    fit = estimate(data, Request(family_of(2), firth="if separated"))
    assert (fit.firth, fit.separating) == (True, (0,))


@pytest.mark.parametrize(
    ("C", "X", "y"),
    [(1, HOURS, PASSED), (np.inf, HOURS, [0, 1, 2] * 2 + [0]), (np.inf, np.eye(7), PASSED)],
)
def test_firth_refuses_what_it_cannot_serve(C, X, y):
    with pytest.raises(LinealError, match=r"Firth.*ridge"):
        LogisticRegression(C=C, firth=True).fit(X, y)
