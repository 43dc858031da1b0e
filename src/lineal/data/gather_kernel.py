"""Chosen rows of a block in the flat form that a kernel walks row by row."""

import numpy as np

from lineal.data.arrays import Array, Floats, Indices
from lineal.data.blocks import Block, DenseBlock
from lineal.data.jit import kernel
from lineal.data.matrices import is_sparse

NO_POSITIONS = np.empty(0, np.intp)
_GATHERED_TYPES = (np.float64, np.float32)


def flat_rows(
    X: Block, positions: Indices, slots: Indices, origin: Floats, memory: Floats
) -> tuple[Array, tuple[Floats, Indices, Indices]]:
    """The rows at `positions` less `origin`, in the order of `slots`: as a matrix, and as CSR.

    Dense rows have no columns or row starts. They are written to `memory`, if it has room.
    """
    if isinstance(X, DenseBlock) and X.values.dtype in _GATHERED_TYPES and len(memory):
        matrix: Array = memory[: len(positions)]
        _gather(X.values, positions, slots, origin, matrix)
    else:
        matrix = X.take(positions[np.argsort(slots)]).minus(origin).matrix()
    if not is_sparse(matrix):
        cells = np.require(matrix, requirements=["C", "W"]).ravel()
        return matrix, (cells, NO_POSITIONS, NO_POSITIONS)
    by_row = matrix.tocsr()
    return by_row, (by_row.data, by_row.indices.astype(np.intp), by_row.indptr.astype(np.intp))


@kernel()
def _gather(values: Floats, rows: Indices, slots: Indices, origin: Floats, out: Floats) -> None:
    """`out[slots] = values[rows] − origin`, for any layout and with no copy in between."""
    for at in range(len(rows)):
        row, slot = np.uint64(rows[at]), np.uint64(slots[at])
        for j in range(len(origin)):
            out[slot, j] = values[row, j] - origin[j]
