"""Arrays that cannot be read from the host, as on a GPU, give the host's model."""

import array_api_strict as xp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal.data.arrays import to_host

DEVICE = xp.Device("device1")
MODELS = {
    "least squares": (lineal.LinearRegression, 0),
    "robust errors": (lambda: lineal.LinearRegression(se="HC3"), 0),
    "ridge": (lambda: lineal.Ridge(scale="minmax"), 0),
    "ridge cv": (lineal.RidgeCV, 0),
    "lasso cv": (lambda: lineal.LassoCV(scale="standard"), 0),
    "logistic": (lambda: lineal.LogisticRegression(C=np.inf), 2),
    "l1 logistic": (lambda: lineal.LogisticRegression(C=0.05, l1_ratio=1), 2),
    "logistic cv": (lineal.LogisticRegressionCV, 2),
    "multinomial": (lineal.LogisticRegression, 3),
    "descent": (lineal.GradientDescentClassifier, 2),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_same_model_and_only_summaries_move(name, weighted, monkeypatch):
    make, classes = MODELS[name]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 4)).astype(np.float32) * 30 + 100
    y = X @ [0.01, -0.02, 0.0, 0.01] + rng.normal(size=len(X))
    y = np.digitize(y, np.arange(classes - 1)) if classes else y
    arguments = [X, y, *[rng.integers(0, 3, len(y)) * 1.0] * weighted]
    want = make().fit(*arguments)

    moved, move = [], np.from_dlpack
    monkeypatch.setattr(np, "from_dlpack", lambda a, **to: moved.append(a.size) or move(a, **to))
    there = [xp.asarray(values, device=DEVICE) for values in arguments]
    model = make().fit(*there)
    assert max(moved) < len(y) / 10
    assert_allclose(model.coef_, want.coef_, rtol=1e-6, atol=1e-9)
    predictions = model.predict(there[0])
    assert predictions.device == DEVICE
    assert_allclose(to_host(predictions), want.predict(X), atol=1e-6)


def test_dependent_columns_on_a_device():
    x = np.arange(50.0) ** 2
    X, y = np.column_stack([x, 2 * x, x + np.sin(x) / 1e4]), np.cos(x)
    model = lineal.LinearRegression().fit(xp.asarray(X, device=DEVICE), y)
    assert_allclose(model.coef_, lineal.LinearRegression().fit(X, y).coef_, rtol=1e-9)
