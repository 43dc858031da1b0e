import json

import numpy as np
import pytest
from exact import exact_least_squares
from scipy import sparse
from support import check_hard_case, hard_cases, shared

from lineal import LinearRegression
from lineal.estimators.training import read_training
from lineal.solvers.conjugate import fit_by_iteration
from lineal.solvers.least_squares import least_squares
from lineal.solvers.row_space import fit_wide

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{number}" for number in range(1, 6)]


@pytest.mark.parametrize("name", NIST)
def test_nist_digits(name):
    certified = json.loads(shared("nist/certified.json").read_text())[name]
    table = np.loadtxt(shared(f"nist/{name}.csv"), delimiter=",", skiprows=1)
    X, y = table[:, 1:], table[:, 0]
    if X.shape[1] == 1:
        X = np.hstack([X**power for power in range(1, certified["degree"] + 1)])
    model = LinearRegression(fit_intercept=certified["intercept"]).fit(X, y)
    got = [model.intercept_, *model.coef_] if certified["intercept"] else model.coef_
    want = np.array(certified["coef"], dtype=float)
    np.testing.assert_allclose(got, want, rtol=1e-7 if name == "Filip" else 1e-12)


@pytest.mark.parametrize("name", hard_cases("LinearRegression"))
def test_hard_case(name):
    check_hard_case(name)


def assert_exact(X, y, weights=None, intercept=True, l2=None, container=np.asarray, rtol=1e-9):
    fit = least_squares(read_training(container(X), y, weights).data, intercept, l2)
    coef, constant = exact_least_squares(X, y, weights, intercept, l2)
    spread = X.std(axis=0)
    floor = 1e-3 * y.std() / np.where(spread > 0, spread, 1)
    assert np.all(np.abs(fit.coef[:, 0] - coef) <= rtol * (np.abs(coef) + floor))
    assert fit.intercept[0] == pytest.approx(constant, rel=rtol, abs=rtol)
    return fit


def test_small_worked_examples():
    hours, scores = [[2], [4], [6], [8]], [81, 93, 91, 97]
    model = LinearRegression().fit(hours, scores)
    assert (model.coef_[0], model.intercept_) == pytest.approx((2.3, 79), rel=1e-14)
    assert np.mean((model.predict(hours) - scores) ** 2) == pytest.approx(8.3)
    square = LinearRegression(fit_intercept=False).fit([[2, 2], [2, 3]], [1, 2])
    assert square.coef_ == pytest.approx([-0.5, 1], rel=1e-14)


@pytest.mark.parametrize("seed", range(40))
def test_awkward_columns_give_the_exact_answer(seed):
    """Copies, sums, near copies, flags and constants, with wild units, offsets and weights."""
    rng = np.random.default_rng(seed)
    n, p, intercept = rng.choice([3, 8, 30, 60]), rng.integers(2, 8), bool(seed % 4)
    X = rng.integers(-4096, 4096, (n, p)).astype(float)
    for j in range(1, p):
        earlier = X[:, rng.integers(j)]
        near = earlier + rng.integers(-2, 3, n) / 1024
        kinds = [
            3 * earlier,
            X[:, :j].sum(axis=1),
            near,
            rng.integers(2, size=n),
            1,
            *[X[:, j]] * 3,
        ]
        X[:, j] = kinds[rng.integers(len(kinds))]
    X += intercept * 2.0 ** rng.integers(0, 32, p) * (rng.random(p) < 0.3)
    X *= 2.0 ** rng.integers(-25, 25, p)
    weights = rng.choice([0.5, 1, 3.1, 7], n) if seed % 3 == 0 else None
    l2 = np.full(p, 1e-3) if seed % 5 == 0 else None
    container = sparse.csr_array if seed % 2 else np.asarray
    assert_exact(X, rng.normal(5, 1, n), weights, intercept, l2, container)


def test_extreme_weights():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    assert_exact(X, y, np.r_[1e15, 1e15, np.ones(28)])
    X[:4, 0] = 1e36
    assert_exact(X[4:], y[4:])
    ignoring = LinearRegression().fit(X, y, np.arange(30) >= 4)
    assert ignoring.coef_ == pytest.approx(LinearRegression().fit(X[4:], y[4:]).coef_)


def test_a_dependency_that_holds_only_to_rounding_is_found_and_named():
    rng = np.random.default_rng(0)
    celsius, other = rng.normal(15, 5, 5000), rng.normal(size=5000) * 1e-9
    X = np.column_stack([celsius, other, celsius * 1.8 + 32, celsius + 273.15])
    fit = least_squares(read_training(X, 2 * celsius + 1e9 * other, None).data, True)
    assert np.flatnonzero(fit.factorisation.null.any(axis=1)).tolist() == [0, 2, 3]
    assert fit.coef[:, 0] == pytest.approx([2 / 5.24, 1e9, 3.6 / 5.24, 2 / 5.24], rel=1e-10)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("penalty", ["none", "ridge", "two columns free"])
@pytest.mark.parametrize(
    ("unit", "container"), [(u, c) for u in (1, 1e9) for c in (np.asarray, sparse.csr_array)]
)
def test_wide_data(intercept, penalty, unit, container):
    rng = np.random.default_rng(1)
    X = rng.integers(-9, 9, (6, 11)) * np.r_[np.ones(10), unit]
    y, weights = rng.integers(9, size=6) * 1.0, rng.integers(1, 4, 6) * 1.0
    l2 = {"none": None, "ridge": np.full(11, 0.5), "two columns free": np.r_[0, 0, 1:10] * 1.0}[
        penalty
    ]
    data = read_training(container(X), y, weights).data
    fit = fit_wide(data.whole, data.column_moments, intercept, l2)
    coef, constant = exact_least_squares(X, y, weights, intercept, l2)
    np.testing.assert_allclose([*fit.coef[:, 0], *fit.intercept], [*coef, constant], rtol=1e-9)


@pytest.mark.parametrize("shape", [(900, 80), (50, 200)])
@pytest.mark.parametrize("ridge", [0, 0.3])
def test_iteration_agrees_with_the_pseudo_inverse(shape, ridge):
    rng = np.random.default_rng(2)
    X = rng.normal(size=shape) * (rng.random(shape) < 0.1) * rng.uniform(0.2, 5, shape[1])
    X[:, 1], X[:, 2] = 8 * X[:, 0], 0
    y = rng.normal(size=(shape[0], 2))
    l2 = np.full(shape[1], ridge) if ridge else None
    fit = fit_by_iteration(read_training(sparse.csr_array(X), y, None).data, True, l2, 1000)
    stacked = np.vstack([X - X.mean(axis=0), ridge**0.5 * np.eye(shape[1])])
    want = np.linalg.pinv(stacked, 1e-12)[:, : shape[0]] @ (y - y.mean(axis=0))
    np.testing.assert_allclose(fit.coef, want, atol=1e-8)


@pytest.mark.parametrize("levels", [(300,), (300, 40, 5), (300, *[3] * 8)])
def test_iteration_gives_the_shortest_answer_for_categories_with_every_level(levels):
    rng = np.random.default_rng(0)
    hot = [np.eye(count)[(count * rng.random(5000) ** 3).astype(int)] for count in levels]
    X, y = np.hstack([rng.normal(size=(5000, 2)) * [1, 50], *hot]), rng.normal(size=(5000, 2))
    fit = fit_by_iteration(read_training(sparse.csr_array(X), y, None).data, True, None, 1000)
    want = np.linalg.pinv(X - X.mean(axis=0), 1e-12) @ y
    np.testing.assert_allclose(fit.coef, want, atol=1e-8)
    assert (fit.iterations < 40) == (len(levels) <= 3)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("ridge", [0, 0.3])
def test_hundreds_of_levels_beside_numbers(intercept, ridge):
    rng = np.random.default_rng(3)
    codes = rng.permutation(np.arange(900) % 251)
    X = np.insert(np.eye(251)[codes, 1:], [0, 99, 250], rng.normal(5, 1, (900, 3)), axis=1)
    y, l2 = rng.normal(size=900), np.full(253, ridge)
    fit = least_squares(read_training(sparse.csr_array(X), y, None).data, intercept, l2)
    centred = X - intercept * X.mean(axis=0)
    inverse = np.linalg.inv(centred.T @ centred + np.diag(l2))
    np.testing.assert_allclose(
        fit.factorisation.root @ fit.factorisation.root.T, inverse, atol=1e-10
    )
    np.testing.assert_allclose(fit.coef[:, 0], inverse @ centred.T @ y, atol=1e-9)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(5))
def test_a_dummy_trap_is_found_despite_rounding_in_the_mean(seed, container):
    rng = np.random.default_rng(seed)
    codes, y = rng.integers(3, size=30_000), rng.normal(size=30_000)
    model = LinearRegression().fit(container(np.eye(3)[codes]), y, np.full(30_000, rng.random()))
    means = np.bincount(codes, y) / np.bincount(codes)
    assert model.rank_ == 2
    np.testing.assert_allclose(model.coef_, means - means.mean(), atol=1e-12)
