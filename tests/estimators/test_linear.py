import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse

import lineal
from lineal import DataError, LinearRegression

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 3))
y = X @ [1, -2, 3] + rng.normal(size=60)


def with_cell(values, place, value):
    changed = np.array(values)
    changed[place] = value
    return changed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((with_cell(X, (7, 1), np.nan), y), "NaN in column 1, row 7"),
        ((sparse.csr_array(with_cell(X, (7, 1), np.inf)), y), "infinity in column 1, row 7"),
        ((pd.DataFrame(with_cell(X, (7, 1), np.nan), columns=[*"abc"]), y), "column 'b', row 7"),
        ((pd.DataFrame({"a": [1, None, 2], "b": 1}, dtype="Int64"), y[:3]), "column 'a', row 1"),
        ((np.ma.masked_equal(X, X[4, 2]), y), "NaN in column 2, row 4"),
        ((X, with_cell(y, 9, -np.inf)), "y holds infinity in row 9"),
        ((with_cell(X, (7, 1), 1e200), y), "limit is 1e"),
        ((X * 1e-200, y), "smaller unit"),
        ((X[:0], y[:0]), "no rows"),
        ((X, y[1:]), "X has 60 rows and y has 59"),
        ((X[:, 0], y), "Reshape"),
        (([[1, 2], [3]], [1, 2]), "differ in length"),
        (([["a"], ["b"]], [1, 2]), "must hold numbers"),
        ((X, y, with_cell(np.ones(60), 5, -1)), "negative in row 5"),
        ((X, y, with_cell(np.ones(60), 5, np.nan)), "not finite in row 5"),
        ((X, y, np.zeros(60)), "Every weight is zero"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(DataError, match=message):
        LinearRegression().fit(*arguments)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, lambda d: pl.DataFrame(d).to_arrow()])
def test_columns_are_matched_by_name(kind):
    columns = dict(zip("abc", X.T, strict=True))
    model = LinearRegression().fit(kind(columns), y)
    assert_allclose(model.predict(kind(dict(reversed(columns.items())))), model.predict(X))
    with pytest.raises(DataError, match=r"Missing: \['c'\]. Unseen: \['d'\]"):
        model.predict(kind(dict(zip("abd", X.T, strict=True))))


def test_several_targets_are_separate_fits():
    both = LinearRegression().fit(X, np.column_stack([y, y**2]))
    second = LinearRegression().fit(X, y**2)
    assert_allclose(both.coef_[1], second.coef_)
    assert_allclose(both.predict(X)[:, 1], second.predict(X))


def test_positive_is_non_negative_least_squares():
    model = LinearRegression(positive=True, fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_, optimize.nnls(X, y)[0])


def test_large_predictions_are_made_in_float64_and_checked():
    model, many = LinearRegression().fit(X, y), np.tile(X.astype(np.float32), (20_000, 1))
    assert_allclose(model.predict(many), many.astype(float) @ model.coef_ + model.intercept_)
    with pytest.raises(DataError, match="column 0, row 1000001"):
        model.predict(with_cell(many, (1_000_001, 0), np.nan))


INCREMENTAL = {
    "least squares": LinearRegression,
    "through the origin": lambda: LinearRegression(fit_intercept=False),
    "ridge": lambda: lineal.Ridge(5, scale="standard"),
    "lasso": lambda: lineal.Lasso(0.05, scale="minmax"),
    "elastic net": lambda: lineal.ElasticNet(0.1),
}


@pytest.mark.parametrize("name", INCREMENTAL)
@pytest.mark.parametrize("awkward", [False, True])
def test_partial_fit_is_one_fit_on_all_rows(name, awkward):
    extra = [X[:, 0] + 1e-4 * np.sin(y), np.full(60, 0.1), 1e5 + np.arange(60)] * awkward
    wider, weights = np.column_stack([X, *extra]), np.arange(60) % 4 + 1
    model, want = INCREMENTAL[name](), INCREMENTAL[name]().fit(wider, y, weights)
    for rows in np.split(np.arange(60), [1, 3, 40]):
        model.partial_fit(wider[rows], y[rows], weights[rows])
    assert_allclose(model.coef_, want.coef_, rtol=1e-8, atol=1e-10)
    assert_allclose(model.predict(wider), want.predict(wider), rtol=1e-8)


def test_partial_fit_continues_a_fit_and_its_summary():
    twice = np.column_stack([X, 2 * X[:, 0]])
    model = LinearRegression().fit(twice[:20], y[:20]).partial_fit(twice[20:], y[20:])
    got, want = model.summary(), LinearRegression().fit(twice, y).summary()
    assert got.n == 60
    assert got.coefficients[2].se == pytest.approx(want.coefficients[2].se)
    assert got.fit["aic"] == pytest.approx(want.fit["aic"])


def test_a_refused_batch_leaves_the_model_as_it_was():
    model = LinearRegression().partial_fit(X[:30], y[:30])
    before = model.coef_.copy()
    for batch in ((X[:, :2], y), (with_cell(X, 0, np.nan), y), (X, X)):
        with pytest.raises(DataError):
            model.partial_fit(*batch)
    assert_array_equal(model.coef_, before)
    assert_allclose(model.partial_fit(X[30:], y[30:]).coef_, LinearRegression().fit(X, y).coef_)


def test_rank_and_singular_values():
    twice = np.column_stack([X, 2 * X[:, 0]])
    model = LinearRegression().fit(twice, y)
    assert model.rank_ == 3
    assert_allclose(model.singular_, np.linalg.svdvals(twice - twice.mean(axis=0)), atol=1e-12)
    assert LinearRegression().fit(rng.normal(size=(60, 99)), y).rank_ == 59


def test_partial_fit_keeps_a_dependency_through_many_rows():
    three = np.array([[1.1, 2.0, 0.3], [0.7, 5.0, 0.1], [0.2, 3.0, 0.9]])
    model, want = LinearRegression(), LinearRegression().fit(three, y[:3])
    for _ in range(20):
        model.partial_fit(np.tile(three, (3000, 1)), np.tile(y[:3], 3000))
    assert_allclose(model.coef_, want.coef_, rtol=1e-9)
