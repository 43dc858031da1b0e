"""Losses against their definitions, and derivatives against differences."""

import array_api_strict as xp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from support import family_of

from lineal.data.blocks import DenseBlock
from lineal.data.rows import Rows
from lineal.solvers.newton.likelihood import Predictor, summed_loss


def draw(classes, n=50, size=3.0):
    rng, loss = np.random.default_rng(classes), family_of(classes)
    y = rng.integers(classes, size=(n, 1)) if classes else rng.normal(size=(n, 1))
    return loss, size * rng.normal(size=(n, loss.outputs)), y.astype(float)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_derivatives_match_differences(classes):
    loss, z, y = draw(classes)
    for output, step in enumerate(1e-5 * np.eye(loss.outputs)):
        slope = (loss.evaluate(z + step, y)[0] - loss.evaluate(z - step, y)[0]) / 2e-5
        bend = (loss.evaluate(z + step, y)[1] - loss.evaluate(z - step, y)[1]) / 2e-5
        assert_allclose(loss.evaluate(z, y)[1][:, output], slope, atol=1e-8)
        assert_allclose(loss.curvature(z)[:, output], bend[:, output], atol=1e-8)
    assert loss.curvature(z).max() <= loss.most_curvature


@pytest.mark.parametrize("size", [1, 40, 1e4, 1e300])
@pytest.mark.parametrize("classes", [2, 4])
def test_any_linear_predictor_is_safe(classes, size):
    loss, z, y = draw(classes, size=size)
    scores = np.hstack([0 * z, z]) if classes == 2 else z
    logs = special.log_softmax(scores, axis=1)
    assert_allclose(loss.log_probabilities(z), logs, atol=1e-15)
    assert_allclose(loss.evaluate(z, y)[0], -logs[range(len(y)), y[:, 0].astype(int)], atol=1e-15)
    assert_allclose(loss.probabilities(z).sum(axis=1), 1)
    assert np.abs(loss.evaluate(z, y)[1]).max() <= 1 + 1e-15


@pytest.mark.parametrize(("classes", "z"), [(2, [-50.0]), (3, [50.0, 0.0, -900.0])])
def test_a_tiny_loss_keeps_its_digits(classes, z):
    value, gradient = family_of(classes).evaluate(np.array([z]), np.zeros((1, 1)))
    assert_allclose([value[0], abs(gradient[0, 0])], np.exp(-50), rtol=1e-13)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_other_array_libraries(classes):
    loss, z, y = draw(classes)
    for got, want in zip(loss.evaluate(xp.asarray(z), xp.asarray(y)), loss.evaluate(z, y)):  # noqa: B905
        assert_allclose(np.asarray(got), want)


@pytest.mark.parametrize("size", [1e-3, 1, 300])
@pytest.mark.parametrize(("classes", "models", "order"), [(2, 1, "C"), (2, 3, "F"), (4, 2, "C")])
def test_kernels_agree_with_the_losses(classes, models, order, size):
    loss, _, y = draw(classes, n=333)
    rng = np.random.default_rng(0)
    X, weights = np.asarray(rng.normal(size=(333, 7)), order=order), rng.random(333)
    model = Predictor(loss, np.zeros(7), size * rng.normal(size=(8, models * loss.outputs)))
    plain, fast = (summed_loss(model, Rows(DenseBlock(X, flag), y, weights)) for flag in (0, 1))
    assert_allclose(fast[0], plain[0], rtol=1e-12)
    assert_allclose(fast[1], plain[1], atol=1e-11)
