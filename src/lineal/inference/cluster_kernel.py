"""Each cluster's sum of its rows' gradients, in one reading of a dense X."""

import numpy as np

from lineal.data import Floats, Indices, Mask
from lineal.data.jit import kernel


def cluster_sums(
    X: Floats, origin: Floats, gradients: Floats, clusters: Indices, count: int
) -> tuple[Indices, Floats]:
    """The codes that occur, of so many, and for each the sum of gradient · [X − origin, 1]."""
    sums, present = np.zeros((count, len(origin) + 1)), np.zeros(count, bool)
    _add_rows(X, origin, gradients, np.ascontiguousarray(clusters), sums, present)
    return np.flatnonzero(present), sums.compress(present, axis=0)


@kernel()
def _add_rows(
    X: Floats, origin: Floats, gradients: Floats, clusters: Indices, sums: Floats, present: Mask
) -> None:
    for row in range(len(clusters)):
        cluster, gradient = np.uintp(clusters[row]), gradients[row]
        for column in range(len(origin)):
            sums[cluster, column] += gradient * (X[row, column] - origin[column])
        sums[cluster, len(origin)] += gradient
        present[cluster] = True
