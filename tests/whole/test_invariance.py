"""What must not change a model, for every model."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

import lineal
from lineal.data import dataset

# Each model with the number of classes that it is given, and its accuracy.
FIXED = {
    "least squares": (lineal.LinearRegression, 0, 1e-9),
    "non-negative": (lambda: lineal.LinearRegression(positive=True), 0, 1e-6),
    "ridge": (lambda: lineal.Ridge(3, scale="standard"), 0, 1e-9),
    "lasso": (lambda: lineal.Lasso(0.1, scale="standard"), 0, 1e-6),
    "elastic net": (lambda: lineal.ElasticNet(0.02, scale="minmax"), 0, 1e-6),
    "logistic": (lambda: lineal.LogisticRegression(C=np.inf), 2, 1e-6),
    "l1 logistic": (lambda: lineal.LogisticRegression(l1_ratio=1, scale="standard"), 2, 1e-6),
    "multinomial": (lambda: lineal.LogisticRegression(scale="standard"), 3, 1e-6),
    "descent": (lineal.GradientDescentRegressor, 0, 1e-5),
    "descent on classes": (lineal.GradientDescentClassifier, 2, 1e-5),
}
# Their folds follow the positions of the rows.
TUNED = {
    "ridge cv": (lambda: lineal.RidgeCV(scale="standard"), 0, 1e-6),
    "lasso cv": (lambda: lineal.LassoCV(scale="standard"), 0, 1e-6),
    "elastic net cv": (lambda: lineal.ElasticNetCV(scale="minmax"), 0, 1e-6),
    "logistic cv": (lambda: lineal.LogisticRegressionCV(scale="standard"), 2, 1e-6),
}


class Case:
    def __init__(self, name, seed):
        self.make, classes, self.accuracy = (FIXED | TUNED)[name]
        self.rng = rng = np.random.default_rng(seed)
        self.n, self.p = n, p = rng.integers(150, 250), rng.integers(1, 7)
        self.X = rng.normal(size=(n, p)) * (rng.random((n, p)) < 0.6)
        y = self.X @ rng.normal(size=p) + 2 * rng.normal(size=n)
        self.y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
        self.weights = rng.integers(0, 4, n)
        self.model = self.fit(self.X, self.y, self.weights)

    def fit(self, X, y, weights=None):
        return self.make().fit(X, y, sample_weight=weights)

    def assert_same(self, coef, intercept):
        close = {"rtol": self.accuracy, "atol": self.accuracy}
        assert_allclose(coef, self.model.coef_, **close)
        assert_allclose(intercept, self.model.intercept_, **close)

    def assert_refits(self, *arguments):
        other = self.fit(*arguments)
        self.assert_same(other.coef_, other.intercept_)


def for_each(models):
    seeded = given(seed=st.integers(0, 2**32))
    return lambda test: pytest.mark.parametrize("name", models)(
        settings(max_examples=4)(seeded(test))
    )


@for_each(FIXED)
def test_row_order(name, seed):
    case = Case(name, seed)
    order = case.rng.permutation(case.n)
    case.assert_refits(case.X[order], case.y[order], case.weights[order])


@for_each(FIXED)
def test_integer_weights_are_repeated_rows(name, seed):
    case = Case(name, seed)
    case.assert_refits(case.X.repeat(case.weights, axis=0), case.y.repeat(case.weights))


@for_each(FIXED | TUNED)
def test_block_size_and_thread_count(name, seed):
    case = Case(name, seed)
    with pytest.MonkeyPatch.context() as patch, threadpool_limits(1 + seed % 2):
        patch.setattr(dataset, "_count_parts", lambda rows: 2 + seed % 5)
        case.assert_refits(case.X, case.y, case.weights)


@for_each(FIXED | TUNED)
def test_sparse_and_other_layouts(name, seed):
    case = Case(name, seed)
    for layout in (sparse.csr_array, sparse.csc_matrix, np.asfortranarray):
        case.assert_refits(layout(case.X), case.y, case.weights)


@for_each(FIXED | TUNED)
def test_units_and_shifts(name, seed):
    case = Case(name, seed)
    units, shifts = 10 ** case.rng.uniform(-9, 9, case.p), case.rng.uniform(-1e3, 1e3, case.p)
    other = case.fit((case.X + shifts) * units, case.y, case.weights)
    case.assert_same(other.coef_ * units, other.intercept_ + (other.coef_ * units) @ shifts)


@for_each(FIXED | TUNED)
def test_pickling_and_read_only_input(name, seed):
    case = Case(name, seed)
    for array in (case.X, case.y, case.weights):
        array.flags.writeable = False
    copy = pickle.loads(pickle.dumps(case.fit(case.X, case.y, case.weights)))
    assert_array_equal(copy.predict(case.X), case.model.predict(case.X))
