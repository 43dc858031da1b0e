"""Arrays that cannot be read from the host give the host's model.

array-api-strict simulates such a device anywhere. CuPy and PyTorch are tested where there is a GPU.
"""

import threading
from functools import partial

import array_api_strict as strict
import numpy as np
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal.data.arrays import to_host
from lineal.data.device import DeviceBlock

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


@pytest.fixture
def moved(monkeypatch):
    """The shape of each array that comes to the host."""
    shapes, move = [], np.from_dlpack

    def counted(array, **to):
        shapes.append(tuple(array.shape))
        return move(array, **to)

    monkeypatch.setattr(np, "from_dlpack", counted)
    return shapes


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_same_model_and_only_summaries_move(name, weighted, on_device, moved):
    make, classes = MODELS[name]
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 4)).astype(np.float32) * 30 + 100
    y = X @ [0.01, -0.02, 0.0, 0.01] + rng.normal(size=len(X))
    y = np.digitize(y, np.arange(classes - 1)) if classes else y
    arguments = [X, y, *[rng.integers(0, 3, len(y)) * 1.0] * weighted]
    want = make().fit(*arguments)

    there = list(map(on_device, arguments))
    model = make().fit(*there)
    assert max(map(np.prod, moved)) < len(y) / 10
    assert_allclose(model.coef_, want.coef_, rtol=1e-6, atol=1e-9)
    predictions = model.predict(there[0])
    assert predictions.device == there[0].device
    assert_allclose(to_host(predictions), want.predict(X), atol=1e-6)


@pytest.mark.parametrize("far", [[1e4], [9999, 9999]])
def test_firth_lets_far_rows_go_on_a_device(far, on_device, moved):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = 1.0 * (X.sum(axis=1) > rng.logistic(size=len(X)))
    make = partial(lineal.LogisticRegression, C=np.inf, firth=True)
    with_far = np.r_[X, np.c_[far, np.zeros(len(far))]], np.r_[y, np.ones(len(far))]
    assert_allclose(make().fit(*map(on_device, with_far)).coef_, make().fit(X, y).coef_, rtol=1e-6)
    assert max(map(np.prod, moved)) < len(y) / 10


def test_dependent_columns_on_a_device(on_device):
    x = np.arange(50.0) ** 2
    X, y = np.column_stack([x, 2 * x, x + np.sin(x) / 1e4]), np.cos(x)
    model = lineal.LinearRegression().fit(on_device(X), y)
    assert_allclose(model.coef_, lineal.LinearRegression().fit(X, y).coef_, rtol=1e-9)


@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 0), (12, 0), (3, 1)])
def test_many_coefficients_on_a_device(classes, l1_ratio, on_device):
    rng = np.random.default_rng(0)
    y, p = rng.integers(classes, size=900), 1700 // classes
    X = rng.normal(size=(classes, p))[y] / 5 + rng.normal(size=(900, p)) + rng.normal(size=(900, 1))
    make = partial(lineal.LogisticRegression, C=0.1, l1_ratio=l1_ratio, tol=0)
    got = make().fit(on_device(X), on_device(y))
    assert_allclose(got.coef_, make().fit(X, y).coef_, atol=1e-6)


@pytest.mark.parametrize("model", [lambda: lineal.Lasso(0.05), lineal.LassoCV])
@pytest.mark.parametrize(("shape", "copies"), [((600, 200), 0), ((100, 300), 1)])
def test_rows_move_only_if_they_are_smaller_than_their_products_and_then_once(
    model, shape, copies, on_device, moved
):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = X[:, 0] + rng.normal(size=len(X))
    got = model().fit(on_device(X), on_device(y))
    assert sum(size[0] for size in moved if size[1:] == shape[1:] and size[0] > 10) == copies * len(
        X
    )
    assert_allclose(got.coef_, model().fit(X, y).coef_, atol=1e-9)


def test_parts_run_on_the_thread_that_chose_the_device(on_device, monkeypatch):
    threads, cross = set(), DeviceBlock.cross

    def watched(*arguments):
        threads.add(threading.current_thread())
        return cross(*arguments)

    monkeypatch.setattr(DeviceBlock, "cross", watched)
    monkeypatch.setattr("lineal.data.dataset._DEVICE_PART_CELLS", 30_000)
    X = np.random.default_rng(0).normal(size=(30_000, 4))
    lineal.LogisticRegressionCV(Cs=[1, 2], cv=2).fit(
        on_device(X), on_device(X[:, 0] ** 3 > X[:, 1])
    )
    assert threads == {threading.current_thread()}


def test_a_device_without_float64_is_fitted_on_the_host():
    X = np.eye(3, dtype=np.float32)[np.arange(300) % 3]
    y = (X @ [1, 2, 6] + np.sin(np.arange(300))).astype(np.float32)
    device = strict.Device("no_float64")
    got = lineal.LinearRegression().fit(*(strict.asarray(v, device=device) for v in (X, y)))
    assert_allclose(got.coef_, lineal.LinearRegression().fit(X, y).coef_, rtol=1e-12)


def test_jax_in_its_default_precision():
    jax = pytest.importorskip("jax.numpy")
    X = np.eye(3, dtype=np.float32)[np.arange(300) % 3]
    y = (X @ [1, 2, 6] + np.sin(np.arange(300))).astype(np.float32)
    got = lineal.LinearRegression().fit(jax.asarray(X), jax.asarray(y))
    assert_allclose(got.coef_, lineal.LinearRegression().fit(X, y).coef_, rtol=1e-12)


def test_complex_values_are_refused(on_device):
    X = np.arange(6.0).reshape(3, 2)
    for arguments in ((X + 1j, X[:, 0]), (X, X[:, 0] + 1j)):
        with pytest.raises(lineal.DataError, match="Complex"):
            lineal.LinearRegression().fit(*map(on_device, arguments))


def test_tensors_as_a_training_loop_has_them():
    torch = pytest.importorskip("torch")
    place = {"device": "cuda" if torch.cuda.is_available() else "cpu"}
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(200, 3)), rng.uniform(1, 2, 200)
    y = 1.0 * (X[:, 0] > rng.logistic(size=200))
    tracked = [torch.tensor(values, requires_grad=True, **place) for values in (X, y, weights)]
    for model in (lineal.Ridge, lineal.LogisticRegression):
        want = model().fit(X, y, weights)
        assert_allclose(model().fit(*tracked).coef_, want.coef_, rtol=1e-9)
        brief = model().fit(tracked[0], tracked[1].to(torch.bfloat16), tracked[2])
        assert_allclose(brief.coef_, want.coef_, rtol=1e-9)
        assert brief.score(*tracked) == pytest.approx(want.score(X, y, weights))
    with pytest.raises(lineal.DataError, match="sparse tensor"):
        lineal.Ridge().fit(tracked[0].to_sparse(), y)
