"""Arrays that cannot be read from the host give the host's model.

array-api-strict simulates such a device anywhere. CuPy and PyTorch are tested where there is a GPU.
"""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal.data.arrays import to_host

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


@pytest.fixture(params=["array_api_strict", "cupy", "torch"])
def on_device(request):
    """The function that copies a NumPy array to the device."""
    library = pytest.importorskip(request.param)
    if request.param == "array_api_strict":
        return partial(library.asarray, device=library.Device("device1"))
    if not library.cuda.is_available():
        pytest.skip("there is no GPU")
    return library.asarray if request.param == "cupy" else partial(library.asarray, device="cuda")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_same_model_and_only_summaries_move(name, weighted, on_device, monkeypatch):
    make, classes = MODELS[name]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 4)).astype(np.float32) * 30 + 100
    y = X @ [0.01, -0.02, 0.0, 0.01] + rng.normal(size=len(X))
    y = np.digitize(y, np.arange(classes - 1)) if classes else y
    arguments = [X, y, *[rng.integers(0, 3, len(y)) * 1.0] * weighted]
    want = make().fit(*arguments)

    moved, move = [], np.from_dlpack

    def counted(array, **to):
        moved.append(np.prod(array.shape))
        return move(array, **to)

    monkeypatch.setattr(np, "from_dlpack", counted)
    there = list(map(on_device, arguments))
    model = make().fit(*there)
    assert max(moved) < len(y) / 10
    assert_allclose(model.coef_, want.coef_, rtol=1e-6, atol=1e-9)
    predictions = model.predict(there[0])
    assert predictions.device == there[0].device
    assert_allclose(to_host(predictions), want.predict(X), atol=1e-6)


def test_dependent_columns_on_a_device(on_device):
    x = np.arange(50.0) ** 2
    X, y = np.column_stack([x, 2 * x, x + np.sin(x) / 1e4]), np.cos(x)
    model = lineal.LinearRegression().fit(on_device(X), y)
    assert_allclose(model.coef_, lineal.LinearRegression().fit(X, y).coef_, rtol=1e-9)
