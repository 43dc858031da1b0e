"""Every route to a logistic fit, held to optimality conditions that are checked here."""

import array_api_strict as xp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from support import family_of

import lineal
from lineal import LogisticRegression
from lineal.data.blocks import DenseBlock
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource
from lineal.data.sparse import MixedBlock, indicators
from lineal.errors import ConvergenceError
from lineal.families.binomial import Binomial
from lineal.families.categorical import Categorical
from lineal.fitting.estimate import estimate
from lineal.fitting.request import Request
from lineal.solvers import costs, suits
from lineal.solvers.lasso.quadratic import Quadratic
from lineal.solvers.newton import coordinate_step
from lineal.solvers.newton.likelihood import Likelihood


def problem(n, p, classes=2, filled=1.0, raw=False, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) * (rng.random((n, p)) < filled)
    scores = X[:, :5] @ rng.normal(size=(min(p, 5), classes)) / 2
    y = np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)
    if raw:
        X = (X + rng.uniform(-30, 30, p)) * 10 ** rng.uniform(-2, 3, p)
    return X, y, rng.uniform(0.2, 2, n)


def violation(X, y, weights, coef, intercept, l1, l2, centred=True):
    """The worst optimality condition of the summed loss, on columns of unit variance."""
    z = X @ coef.T + intercept
    fitted = special.expit(z) if len(coef) == 1 else special.softmax(z, axis=1)
    excess = weights[:, None] * (fitted - (y[:, None] == np.unique(y)[-len(coef) :]))
    X = X - centred * X.mean(axis=0)
    slope = excess.T @ X + l2 * coef
    off = np.where(coef == 0, np.maximum(abs(slope) - l1, 0), abs(slope + l1 * np.sign(coef)))
    spread = np.sqrt(np.mean(X**2, axis=0))
    worst = (off / np.where(spread > 0, spread, 1)).max()
    return max(worst, centred * abs(excess.sum(axis=0)).max()) / weights.sum()


def check(model, X, y, weights, limit=1e-9, container=np.asarray):
    model.fit(container(X), y, weights)
    strength = (1 if model.penalty_factor is None else model.penalty_factor) / model.C
    l1, l2 = model.l1_ratio * strength, (1 - model.l1_ratio) * strength
    found = model.coef_, model.intercept_
    assert violation(X, y, weights, *found, l1, l2, model.fit_intercept) < limit
    return model


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("C", "l1_ratio"), [(np.inf, 0), (1, 0), (0.1, 0.5), (0.05, 1)])
@pytest.mark.parametrize("raw", [False, True])
def test_tall(raw, C, l1_ratio, classes, intercept):
    model = LogisticRegression(C=C, l1_ratio=l1_ratio, fit_intercept=intercept)
    check(model, *problem(400, 8, classes, raw=raw))
    assert intercept or not model.intercept_.any()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("n", "p", "filled", "container"),
    [
        (40, 500, 1, np.asarray),
        (300, 900, 0.02, sparse.csr_array),
        (900, 300, 0.03, sparse.csc_array),
    ],
)
def test_wide_and_sparse(n, p, filled, container, l1_ratio, classes):
    X, y, weights = problem(n, p, classes, filled)
    X[:, -1] = np.random.default_rng(1).normal(5, 1, n)
    factors = np.append(np.linspace(0.5, 2, p - 1), 0)
    model = LogisticRegression(l1_ratio=l1_ratio, penalty_factor=factors)
    check(model, X, y, weights, container=container)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("C", "l1_ratio"), [(np.inf, 0), (1, 0), (1, 0.8)])
def test_without_a_matrix(C, l1_ratio, classes, monkeypatch):
    X, y, weights = problem(600, 12, classes, filled=0.4)
    X[:, -1] = 3 * X[:, 0]
    want = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y, weights)
    for limit in ("FEW_COEFFICIENTS", "MOST_COEFFICIENTS", "MOST_WITH_L1"):
        monkeypatch.setattr(suits, limit, 0)
    monkeypatch.setattr(coordinate_step, "MOST_COEFFICIENTS", 0)
    # Newton's own step must prove that there is an estimate, in spite of the dependency.
    monkeypatch.delattr("lineal.solvers.newton.unpenalised.separators")
    got = check(LogisticRegression(C=C, l1_ratio=l1_ratio), X, y, weights, 1e-8, sparse.csr_array)
    assert_allclose(got.coef_, want.coef_, atol=1e-7)


@pytest.mark.parametrize("classes", [2, 3])
def test_dependent_columns_get_the_shortest_coefficients(classes):
    X, y, _ = problem(300, 3, classes)
    alone = LogisticRegression(C=np.inf).fit(X, y)
    more = np.column_stack([X, 1000 * X[:, 0], np.full(len(X), 7.0)])
    model = LogisticRegression(C=np.inf).fit(more, y)
    share = alone.coef_[:, :1] / (1 + 1000**2)
    want = np.hstack([share, alone.coef_[:, 1:], 1000 * share, 0 * share])
    assert_allclose(model.coef_, want, rtol=1e-7)
    assert_allclose(model.intercept_, alone.intercept_, rtol=1e-7)


@pytest.mark.parametrize("stretches", [True, False])
@pytest.mark.parametrize("classes", [2, 3])
def test_offsets_and_powers_change_no_probability(classes, stretches, monkeypatch):
    if not stretches:  # another way down, which ends among steps of mere rounding
        monkeypatch.setattr(Categorical, "stretch", lambda *_: 1.0)
    rng = np.random.default_rng(0)
    t, y = rng.integers(-10, 11, 500) * 1.0, rng.integers(classes, size=500)
    tame, raw = (np.column_stack([v, v**2, v**3]) for v in (t, t + 2000))
    for X in (raw, tame + 1e12):
        got, want = (LogisticRegression(C=np.inf).fit(A, y).predict_proba(A) for A in (X, tame))
        assert_allclose(got, want, atol=1e-5)


def troubled(kind, n=12_000):
    rng = np.random.default_rng(3)
    X = rng.standard_t(1.5, (n, 4)) if kind == "heavy tails" else rng.normal(size=(n, 4))
    log_odds = X @ [1, -1, 0.5, 0] - 7.5 * kind.startswith("rare class")
    y = (rng.logistic(size=n) < log_odds) * 1
    if kind.endswith("dummy"):
        X[:, 3] = 0
        X[np.flatnonzero(y)[:5], 3] = X[np.flatnonzero(1 - y)[7], 3] = 1
    if kind == "three classes":
        y += X[:, 3] > rng.logistic(size=n)
    order = np.argsort(y, kind="stable") if kind == "sorted" else slice(None)
    return X[order], y[order], np.ones(n)


@pytest.mark.parametrize(("C", "l1_ratio"), [(np.inf, 0), (1, 0), (1, 1)])
@pytest.mark.parametrize(
    "kind", ["rare class", "sorted", "dummy", "rare class, dummy", "heavy tails", "three classes"]
)
def test_a_sample_that_misleads_changes_nothing(kind, C, l1_ratio, monkeypatch):
    X, y, weights = troubled(kind)
    want = check(LogisticRegression(C=C, l1_ratio=l1_ratio), X, y, weights)
    monkeypatch.setattr(costs, "_LEAST_SAMPLED_CELLS", 0)
    got = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y)
    assert_allclose(got.coef_, want.coef_, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("alpha", [0.0, 1e-3])
def test_blocks_parts_and_devices_agree(alpha, monkeypatch):
    monkeypatch.setattr(costs, "_LEAST_SAMPLED_CELLS", 0)
    X, y, weights = troubled("sorted")
    thin = indicators([(np.arange(len(y)) % 4 - 1, 3, None)])
    mixed = MixedBlock(DenseBlock(X), thin, np.array([0, 2, 6]))
    rows, request = Rows(mixed, y[:, None] * 1.0, weights), Request(family_of(2), alpha=alpha)
    model = LogisticRegression(C=1 / (alpha * len(y)) if alpha else np.inf)
    dense = mixed.matrix().toarray()
    want = check(model, dense, y, weights).coef_.T
    for data in (Dataset.of(rows), Dataset.over(LocalSource.of(rows.tiles(701)).keep())):
        assert_allclose(estimate(data, request).coef, want, atol=1e-9)
    model.fit(*(xp.asarray(values, device=xp.Device("device1")) for values in (dense, y)))
    assert_allclose(model.coef_.T, want, atol=1e-9)


def test_a_large_fit_is_accurate_in_few_passes():
    X, y, weights = problem(60_000, 20, raw=True)
    model = check(LogisticRegression(), X, y, weights, 1e-7)
    assert model.n_iter_[0] <= 7


@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize(("n", "p", "classes"), [(200, 6, 2), (3000, 230, 2), (50, 300, 3)])
def test_paths(n, p, classes, l1_ratio):
    X, y, weights = problem(n, p, classes)
    path = lineal.path(X, y, 20, l1_ratio, "logistic", sample_weight=weights)
    coefs = path.coef[:, None] if classes == 2 else path.coef.swapaxes(1, 2)
    for alpha, coef, level in zip(path.alphas * weights.sum(), coefs, path.intercept, strict=True):
        strengths = alpha * l1_ratio, alpha * (1 - l1_ratio)
        assert violation(X, y, weights, coef, level, *strengths) < 1e-8
    assert path.coef[0].any() == (l1_ratio == 0)
    assert path.coef[1].any()


def test_a_large_path_is_within_its_tolerance():
    X, y, weights = problem(5000, 250)
    path = lineal.path(X, y, 30, family="logistic", sample_weight=weights)
    for alpha, coef, level in zip(path.alphas, path.coef, path.intercept, strict=True):
        assert violation(X, y, weights, coef[None], level, alpha * weights.sum(), 0) < 1e-4


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_weak_penalty_on_separated_classes(l1_ratio):
    X, _, weights = problem(100, 3, raw=True)
    y = X[:, 0] > np.median(X[:, 0])
    check(LogisticRegression(C=1e10, l1_ratio=l1_ratio), X, y, weights, 1e-14)


@pytest.mark.parametrize(
    "settings",
    [{"C": np.inf}, {"l1_ratio": 1}, {"l1_ratio": 0.5}, {"penalty_factor": np.arange(12.0)}],
)
def test_a_column_that_the_sample_never_sees(settings):
    X, y, weights = problem(100_000, 12)
    X[:, 0] = 0
    X[np.flatnonzero(y)[20:26], 0] = X[np.flatnonzero(1 - y)[22], 0] = 1
    data = Dataset.of(Rows(DenseBlock(X), y[:, None] * 1.0))
    whole = Likelihood.of(data, Binomial(), True, data.reduce(Binomial().totals))
    sample = whole.sample(costs.sample_size(data, 1))
    assert not sample.data.collect().X.matrix()[:, 0].any()
    assert check(LogisticRegression(**settings), X, y, weights, 1e-7).coef_[0, 0] > 0


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("unit", [1, 1e7])
def test_wide_ridge_where_one_column_dwarfs_the_others(unit, intercept):
    X, y, weights = problem(30, 300)
    X[:, 0] *= unit
    check(LogisticRegression(fit_intercept=intercept), X, y, weights)


@pytest.mark.parametrize("unit", [1, 1e9])
def test_the_elastic_net_shares_equally_between_twins_in_any_unit(unit):
    X, y, weights = problem(200, 3)
    X = np.column_stack([X, X[:, 0]]) * [unit, 1, 1, unit]
    coef = check(LogisticRegression(l1_ratio=0.5), X, y, weights).coef_[0]
    assert coef[0] == pytest.approx(coef[3], rel=1e-6, abs=0) and coef[0] != 0


def test_an_l1_step_that_cannot_be_solved_is_damped_and_the_fit_ends_the_same(monkeypatch):
    X, y, weights = problem(300, 6)
    want = check(LogisticRegression(l1_ratio=1), X, y, weights)
    solve, diagonals = Quadratic.path, []

    def fail_first(self, gram, *problem):
        diagonals.append(gram.diagonal())
        if len(diagonals) == 1:
            raise ConvergenceError("too nearly singular")
        return solve(self, gram, *problem)

    monkeypatch.setattr(Quadratic, "path", fail_first)
    got = LogisticRegression(l1_ratio=1).fit(X, y, weights)
    assert (diagonals[1] > diagonals[0]).all()
    assert_allclose(got.coef_, want.coef_, atol=1e-9)
