"""Beside one effect, other categories' columns stay sparse, where a sweep would fill them in.

Their cross-products within the levels are the raw ones less those of their levels' means. That
cancels digits, so it serves only for columns that the levels leave enough of, or nothing.
"""

from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from lineal.absorbing.linkage import Linkage
from lineal.data import Block, Dataset, Floats, Indices, Moments, Rows, block_of
from lineal.data.blocks import matrix_product

# Fewer columns are swept more quickly than their sparse products are found.
_FEWEST = 16
# With this share of its squares left, a column's products keep ten digits.
_ENOUGH = 1e-5
# Without its effects X is dense, and a part holds up to so many cells of it.
_PART_CELLS = 1 << 22
_NONE = np.empty(0, np.intp)


class Swept(NamedTuple):
    """See `WithinFit`. `left` is for least squares, and `before` has its columns' old norms."""

    table: Floats
    totals: Floats
    data: Dataset
    left: Dataset
    before: Floats


def sparse_columns(data: Dataset, linkage: Linkage) -> Indices:
    """The positions of those that are to stay sparse."""
    if len(linkage.spans) > 1 or data.p < _FEWEST:
        return _NONE
    at = data.source.pick([0]).reduce(attrgetter("X.sparse_at"))
    return at if len(at) >= _FEWEST else _NONE


def swept_columns(X: Block, count: int) -> Floats:
    """All of them, or else the dense ones."""
    return (X.parted()[0] if count < X.shape[1] else X).array()


def with_swept(X: Block, swept: Floats) -> Block:
    """With other values in those columns."""
    return X.with_dense(swept) if swept.shape[1] < X.shape[1] else block_of(swept)


def with_sparse_columns(swept: Swept, at: Indices, linkage: Linkage) -> Swept | None:
    """As if they too had been swept, unless one would lose its digits."""
    totals, moments = swept.totals, swept.left.moments
    means = _level_means(swept.left, totals, weighted=True)
    _, products, squares = moments.about(False)
    sums, between = products.copy(), means * np.sqrt(totals)[:, None]
    sums[np.ix_(at, at)] -= matrix_product(between.T, between, between.size * len(at))
    if len(shrunk := np.flatnonzero(sums[at, at] < _ENOUGH * squares[at])):
        shares = _level_means(swept.left, linkage.rows, weighted=False)[:, shrunk]
        if not np.isin(shares, (0.0, 1.0)).all():  # as the indicator of whole levels has
            return None
        sums[at[shrunk]] = sums[:, at[shrunk]] = 0.0
    table, before = np.empty((len(totals), len(squares))), np.sqrt(squares)
    dense = np.delete(np.arange(len(squares)), at)
    table[:, dense], table[:, at], before[dense] = swept.table, means, swept.before
    data, left = (
        in_small_parts(rows).map(partial(_less_means, at, means))
        for rows in (swept.data, swept.left)
    )
    left.moments = Moments.of_centred(
        sums, squares[-1], moments.n, moments.weight, moments.lightest
    )
    return Swept(table, totals, data, left, before)


def in_small_parts(data: Dataset) -> Dataset:
    """Each of which has room to be dense. The parts must be kept, as each is cut several times."""
    step = max(_PART_CELLS // (data.p + 1), 1)
    runs = [
        (at, slice(start, min(start + step, size)))
        for at, size in enumerate(data.sizes)
        for start in range(0, size, step)
    ]
    if len(runs) == len(data.sizes):
        return data
    parts, slices = zip(*runs, strict=True)
    source = data.source.pick(parts).map(Rows.take, slices)
    return data.subset(source, [run.stop - run.start for run in slices])


def _level_means(data: Dataset, totals: Floats | Indices, weighted: bool) -> Floats:
    sums = data.reduce(partial(_level_sums, len(totals), weighted)).toarray()
    return np.divide(sums, totals[:, None], out=sums, where=totals[:, None] > 0)


def _level_sums(levels: int, weighted: bool, rows: Rows) -> Any:
    assert rows.absorbed is not None
    weights = rows.weights if weighted and rows.weights is not None else np.ones(len(rows))
    entries = weights, rows.absorbed[:, 0], np.arange(len(rows) + 1, dtype=np.int32)
    return csc_array(entries, shape=(levels, len(rows))).tocsr() @ rows.X.parted()[1].matrix()


def _less_means(at: Indices, means: Floats, rows: Rows) -> Rows:
    assert rows.absorbed is not None
    X = rows.X.array()
    X[:, at] -= means[rows.absorbed[:, 0]]
    return replace(rows, X=block_of(X))
