"""float32 products with several vectors, against whole numbers, which multiply exactly."""

import numpy as np
import pytest

from lineal.data.blocks import DenseBlock


@pytest.mark.parametrize("vectors", [5, 16, 17, 40, 50, 100])
@pytest.mark.parametrize(("n", "p"), [(1, 3), (3, 8), (131, 37), (300, 64)])
def test_products_are_exact_for_any_shape(n, p, vectors):
    rng = np.random.default_rng(0)
    X, coef, values = (rng.integers(-9, 10, size) for size in [(n, p), (p, vectors), (n, vectors)])
    block = DenseBlock(X.astype(float), compiled=True).rounded
    for got, want in [(block.dot(1.0 * coef), X @ coef), (block.tdot(1.0 * values), X.T @ values)]:
        assert got.dtype == np.float32
        assert np.array_equal(got, want)
