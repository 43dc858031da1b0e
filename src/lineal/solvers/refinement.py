"""The least-squares gradient in extended precision, from ordinary float64 products.

Numbers rounded to a coarse common grid multiply and add without error. So each factor is split
into such a head and a small tail: the product of the heads is exact, and the terms with a tail are
a million times smaller than the whole, as are their rounding errors.
"""

from functools import partial, reduce

import numpy as np

from lineal.data import TILE_CELLS, Array, Dataset, Floats, Rows, beside, namespace, to_host

# Bits of a head beneath its vector's norm. By Cauchy-Schwarz, a dot product of two heads needs
# twice as many, however long it is.
_HEAD_BITS = 25

# A sum kept as its float64 value and the error of that; then the squared residuals.
_Sums = tuple[Floats, Floats, Floats]


def precise_gradient(
    data: Dataset, origin: Floats, norms: Floats, coef: Floats, constant: Floats
) -> tuple[Floats, Floats]:
    """[X 1]ᵀWr and rᵀWr, for r = y − X·coef − constant and X taken about `origin`.

    `norms` bounds the root mean square of each column about `origin`.
    """
    value, error, squares = data.reduce(partial(_part_sums, origin, norms, coef, constant), _merge)
    return value + error, squares


def _part_sums(origin: Floats, norms: Floats, coef: Floats, constant: Floats, rows: Rows) -> _Sums:
    tiles = rows.tiles(max(rows.X.tile_rows // 4, TILE_CELLS // 256))
    return reduce(_merge, map(partial(_tile_sums, origin, norms, coef, constant), tiles))


def _tile_sums(origin: Floats, norms: Floats, coef: Floats, constant: Floats, tile: Rows) -> _Sums:
    xp, k = namespace(tile.y), coef.shape[1]
    X, bound = tile.X.minus(origin), _power_of_two(norms * len(tile) ** 0.5)
    head, tail = X.entrywise(_head, bound), X.entrywise(_tail, bound)

    coef_head = _head(coef, _power_of_two(bound @ np.abs(coef)) / bound[:, None])
    products = head.dot(np.hstack([coef_head, coef - coef_head]))
    value, error = _two_sum(tile.y, -products[:, :k])
    value, more = _two_sum(value, beside(-constant, value))
    value, error = _two_sum(value, (error + more) - (products[:, k:] + tail.dot(coef)))
    squares = to_host(xp.sum(tile.weighted(value * value), axis=0))

    # Rounding here is a relative change of one part in 1e16 to a weight, which is harmless.
    value, error = tile.weighted(value), tile.weighted(error)
    length = np.sqrt(to_host(xp.sum(value * value, axis=0)))
    value_head = _head(value, beside(_power_of_two(length), value))
    pieces = xp.concat([value_head, (value - value_head) + error], axis=1)
    sums = np.vstack([head.tdot(pieces), to_host(xp.sum(pieces, axis=0))])
    sums[:-1, k:] += tail.tdot(value)
    return sums[:, :k], sums[:, k:], squares


def _power_of_two(sizes: Floats) -> Floats:
    return np.ldexp(1.0, np.frexp(sizes)[1])


def _head(values: Array, bound: Array) -> Array:
    """Adding a large number rounds away the low bits."""
    large = bound * (1.5 * 2.0 ** (52 - _HEAD_BITS))
    return (values + large) - large


def _tail(values: Array, bound: Array) -> Array:
    return values - _head(values, bound)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """a + b rounded, and the exact error of that (Knuth)."""
    total = a + b
    b_rounded = total - a
    return total, (a - (total - b_rounded)) + (b - b_rounded)


def _merge(left: _Sums, right: _Sums) -> _Sums:
    value, error = _two_sum(left[0], right[0])
    return value, error + left[1] + right[1], left[2] + right[2]
