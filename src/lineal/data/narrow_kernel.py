"""Products of row-major float32 X with several vectors, for which BLAS would repack all of X."""

import numpy as np

from lineal.data.arrays import Floats
from lineal.data.jit import kernel
from lineal.data.patches import DOUBLES, HEIGHT, add_patch, add_patch_by_row, aligned_zeros

_VECTOR = 2 * DOUBLES
# So many rows of the vectors stay in the first-level cache.
_DEPTH = 128


def narrow_product(X: Floats, right: Floats, turned: bool) -> Floats:
    """X · right, or Xᵀ · right if it is `turned`."""
    left, width = X.T if turned else X, right.shape[1]
    if DOUBLES < 8:  # without the widest vectors, there is nothing to gain on BLAS
        return left @ right
    padded = aligned_zeros(len(right), width + -width % _VECTOR, np.float32)
    padded[:, :width] = right
    total = aligned_zeros(len(left), padded.shape[1], np.float32)
    patched = len(left) - len(left) % HEIGHT
    (_add_turned if turned else _add)(X, padded, total[:patched])
    total[patched:, :width] = left[patched:] @ right
    return np.ascontiguousarray(total[:, :width])


@kernel()
def _add(X: Floats, right: Floats, total: Floats) -> None:
    count, width = right.shape
    for i in range(0, len(total), HEIGHT):
        for j in range(0, width, 3 * _VECTOR):
            add_patch_by_row(X, right, total, count, i, j, i, j, (width - j) // _VECTOR)


@kernel()
def _add_turned(X: Floats, right: Floats, total: Floats) -> None:
    width = right.shape[1]
    for start in range(0, len(X), _DEPTH):
        rows, values = X[start : start + _DEPTH], right[start : start + _DEPTH]
        for i in range(0, len(total), HEIGHT):
            for j in range(0, width, 3 * _VECTOR):
                add_patch(rows, values, total, len(rows), i, j, i, j, (width - j) // _VECTOR)
