"""Products of large arrays, in the widest vectors that the processor has.

BLAS spends as long repacking a tall array as multiplying it, and may use narrower vectors.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lineal.data.arrays import Floats
from lineal.data.jit import kernel
from lineal.data.patches import DOUBLES, HEIGHT, add_patch, aligned_zeros
from lineal.data.slices import even_slices
from lineal.data.threads import parallel_map

# A general product packs so many terms of so many rows at a time, for the second-level cache.
_DEPTH, _PACKED_ROWS = 192, 384


def cross(X: np.ndarray, y: Floats, weights: Floats | None, origin: Floats) -> Floats:
    """See `Block.cross`."""
    width = len(origin) + 1
    padded = -(-width // DOUBLES) * DOUBLES
    total = aligned_zeros(padded, padded)
    tile = aligned_zeros(64 if width < 256 else 128, padded)
    roots = np.empty(0) if weights is None else np.sqrt(weights)
    _accumulate(X, np.ascontiguousarray(y), roots, origin, tile, total)
    return total[:width, :width]


def multiply(left: Floats, right: Floats) -> Floats:
    """left · right, on all threads."""
    height, width = len(left), right.shape[1]
    total = aligned_zeros(height + -height % HEIGHT, width + -width % (3 * DOUBLES))

    def fill(rows: slice) -> None:
        if DOUBLES < 8:  # without the widest vectors, there is nothing to gain on BLAS
            np.matmul(left[rows], right, out=total[:height][rows, :width])
            return
        panels = aligned_zeros(len(total[rows]), _DEPTH).reshape(-1, _DEPTH, HEIGHT)
        _multiply(left[rows], right, panels, aligned_zeros(_DEPTH, 3 * DOUBLES), total[rows])

    runs = even_slices(len(total) // HEIGHT, _PACKED_ROWS // HEIGHT)
    list(parallel_map(fill, [slice(HEIGHT * run.start, HEIGHT * run.stop) for run in runs]))
    return total[:height, :width]


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """In a kernel: start fetching this address into the cache. Any address is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        read, to_second_level, data = (cgutils.int32_t(flag) for flag in (0, 2, 1))
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [pointer, read, to_second_level, data])

    return types.void(types.intp), generate


@kernel()
def _accumulate(X: Any, y: Any, roots: Floats, origin: Floats, tile: Floats, total: Floats) -> None:
    """Add to the lower triangle of `total`, a tile at a time, and then mirror it."""
    (n, p), k, padded = X.shape, y.shape[1], len(total)
    by_column = X.strides[0] < X.strides[1]
    # The next tile is fetched while this one is multiplied: so many runs of so many bytes.
    runs, run_bytes = (p, len(tile) * X.strides[0]) if by_column else (len(tile), p * X.strides[1])
    lines_each_patch = runs * run_bytes * HEIGHT * 3 * DOUBLES // (32 * padded**2) + 1
    for start in range(0, n, len(tile)):
        count = min(len(tile), n - start)
        rows = X[start : start + count]
        # Four columns at a time turn a column-major tile without thrashing the cache.
        turned = p - p % 4 if by_column else 0
        for j in range(0, turned, 4):
            for r in range(count):
                for step in range(4):
                    at = np.uintp(j + step)
                    tile[r, at] = rows[r, at] - origin[at]
        for r in range(count):
            for column in range(np.uintp(turned), np.uintp(p)):  # unsigned, so that it vectorises
                tile[r, column] = rows[r, column] - origin[column]
        for j in range(k):
            for r in range(count):
                tile[r, p + j] = y[start + r, j] - origin[p + j]
        for r in range(count):
            tile[r, p + k] = 1.0
        if len(roots):
            for r in range(count):
                root = roots[start + r]
                for j in range(padded):
                    tile[r, j] *= root
        ahead, run, byte = np.intp(rows.ctypes.data) + count * X.strides[0], 0, 0
        for j in range(0, padded, 3 * DOUBLES):
            for i in range(j, p + k + 1, HEIGHT):
                for _ in range(lines_each_patch if run < runs else 0):
                    prefetch(ahead + run * max(X.strides) + byte)  # type: ignore[call-arg]
                    run, byte = (run + 1, 0) if byte >= run_bytes else (run, byte + 64)
                add_patch(tile, tile, total, count, i, j, i, j, (i - j) // DOUBLES + 1)
    for i in range(padded):
        for j in range(i):
            total[j, i] = total[i, j]


@kernel()
def _multiply(left: Floats, right: Floats, panels: Floats, strip: Floats, total: Floats) -> None:
    """`panels` takes runs of four rows of left, and `strip` three vectors' columns of right."""
    (height, terms), width = left.shape, right.shape[1]
    for start in range(0, terms, _DEPTH):
        count, rows = min(_DEPTH, terms - start), left[:, start : start + _DEPTH]
        for i in range(0, height, HEIGHT):
            panel = panels[i // HEIGHT]
            for r in range(np.uintp(count)):
                for step in range(HEIGHT):  # the last row stands in for any beyond it
                    panel[r, step] = rows[np.uintp(min(i + step, height - 1)), r]
        # A triangular factor is half zeros.
        filled = [at for at in range(len(panels)) if panels[at, :count].any()]
        for j in range(0, width, 3 * DOUBLES):
            columns = right[start : start + count, j : j + 3 * DOUBLES]
            for r in range(np.uintp(count)):
                for column in range(np.uintp(columns.shape[1])):
                    strip[r, column] = columns[r, column]
            for at in filled:
                add_patch(panels[at], strip, total, count, 0, 0, at * HEIGHT, j, 3)
