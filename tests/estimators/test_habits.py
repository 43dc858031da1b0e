"""What programs written for scikit-learn do with an estimator, beside `fit` and `predict`."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

import lineal

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
Y = X @ [1, -2, 0] + RNG.normal(size=60)
FRAME = pd.DataFrame(X, columns=[*"abc"])


@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        ([2, 1, 0], [0, 1, 2]),
        ([*"abc"], [0, 1, 2]),
        ([0, 1, 2], [*"cba"]),
        ([0.5, 1.5, 2.5], [2.5, 0.5, 1.5]),
    ],
)
def test_labels_that_are_not_strings_are_taken_by_position(fitted, later):
    model = lineal.LinearRegression().fit(pd.DataFrame(X, columns=fitted), Y)
    assert_allclose(model.predict(pd.DataFrame(X, columns=later)), model.predict(X))


@pytest.mark.parametrize("name", ["Ridge", "LogisticRegression", "PoissonRegressor"])
def test_an_empty_dask_partition_is_scored(name):
    frame = FRAME.assign(y=(Y > 0) * 1)
    model = getattr(lineal, name)().fit(FRAME, frame.y)
    parts = dd.from_pandas(frame.assign(at=np.arange(60)), 3)
    parts, kept = parts[parts["at"] >= 25], frame[25:]
    assert_allclose(model.predict(parts[[*"abc"]]).compute(), model.predict(FRAME[25:]))
    assert model.score(parts[[*"abc"]], parts.y) == pytest.approx(model.score(FRAME[25:], kept.y))


def test_the_error_of_an_unfitted_model_crosses_processes():
    with pytest.raises(NotFittedError) as raised:
        lineal.Ridge().predict(X)
    again = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(again, NotFittedError)
    assert isinstance(again, lineal.LinealError)
    assert str(again) == str(raised.value)
