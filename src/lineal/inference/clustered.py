"""Errors that are clustered by one column or by two, by the conventions of R's fixest."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lineal.data import Dataset, Floats, Indices, Mask, Rows, as_dense, is_sparse, stacked, to_host
from lineal.data.arrays import COMPILES
from lineal.data.rows import CACHED_ROWS
from lineal.errors import DataError
from lineal.inference.covariance import NEGLIGIBLE, Covariance, symmetric
from lineal.inference.middle import Middle, gradient_products, row_gradients
from lineal.solvers.result import Fit
from lineal.solvers.whitening import Arrow

# Cluster codes, and for each output a row of summed gradients for each code: dense or sparse.
_ClusterSums = tuple[Indices, list[Any]]
_Parts = list[_ClusterSums]
# Codes are marked in a table, unless it would be so many times longer than they are.
_SPARSEST = 16
# A difference that is this share of its terms is rounding.
_CANCELLED = 1e-9


class ByCluster(Middle):
    """Two columns give the middle of each, less that of the cells in which they cross."""

    def measure(self, data: Dataset, fit: Fit, classical: Covariance) -> Covariance:
        each_way = data.reduce(partial(_sums_of_each_way, fit, classical), _join_each_way)
        summed = list(map(_merged, each_way))
        ways = tuple(len(codes) for codes, _ in summed)
        if (clusters := min(ways)) < 2:
            raise DataError("Clustered errors need two clusters or more, and all rows are in one.")
        arrow = _cluster_arrow(classical, summed[0][1][0]) if len(ways) == 1 else None
        middle: Any = arrow or sum(_cluster_products(classical, sums) for _, sums in summed)
        if len(ways) > 1:
            middle -= _by_cell(data, fit, classical)
        n, counted = data.observations, classical.coefficients + classical.absorbed_ranks[1]
        middle *= clusters / (clusters - 1) * (n - 1) / (n - counted)
        return replace(classical.around(middle), df=clusters - 1, ways=ways)


def cluster_codes(rows: Rows) -> Indices:
    """A column for each way of clustering."""
    if rows.clusters is None:
        raise DataError("Clustered errors need a column of clusters: use lineal.fit(cluster=...).")
    return to_host(rows.clusters).reshape(len(rows), -1)


def without_negative_variances(covariance: Covariance) -> Covariance:
    """A difference of middles may have them. As in fixest, negative eigenvalues become zero."""
    assert covariance.inner is not None
    inner, user = covariance.inner, covariance.whitening.about_zero()
    spectrum = np.linalg.eigvalsh(inner)
    if spectrum[0] >= -NEGLIGIBLE * spectrum[-1]:
        return covariance
    each = _of_earliest_terms(user.lift(np.eye(user.rank)), covariance)
    root = np.kron(np.eye(covariance.outputs), each[each.any(axis=1)])
    # A matrix whose entries fall from its first corner keeps its small eigenvalues accurate.
    root = root[np.argsort(-np.linalg.norm(root, axis=1))]
    values, vectors = np.linalg.eigh(root @ inner @ root.T)
    lacking = np.linalg.solve(root, vectors * np.sqrt(np.maximum(-values, 0.0)))
    # In far-apart units, rounding hides some of those eigenvalues. None is hidden here.
    values, vectors = np.linalg.eigh(inner + lacking @ lacking.T)
    return replace(covariance, inner=vectors * np.maximum(values, 0.0) @ vectors.T, repaired=True)


def _of_earliest_terms(root: Floats, covariance: Covariance) -> Floats:
    """The root with zeros for the last term of each dependency, which is the one that R drops.

    The repair depends on that choice, which pivoting leaves to rounding.
    """
    null = np.vstack([covariance.null, -covariance.totals])
    while len(tied := np.flatnonzero(null[:-1].any(axis=1))):
        row = null[tied[-1]]
        tie = null[:, np.abs(row).argmax()] / row[np.abs(row).argmax()]
        root, step = root - np.outer(tie, root[tied[-1]]), np.outer(tie, row)
        null = (null - step) * (np.abs(null - step) > _CANCELLED * np.abs(step))
    return root


def _by_cell(data: Dataset, fit: Fit, classical: Covariance) -> Floats:
    """Most cells of a panel have one row. Keeping a sum for each would be keeping the data."""
    cells = np.sort(np.concatenate(list(data.source.results(_cells))))
    shared = np.unique(cells[1:][cells[1:] == cells[:-1]])
    middle = data.reduce(partial(_unshared_products, fit, classical, shared))
    if not len(shared):
        return middle
    crowded = data.where(partial(_in_cells, shared))
    sums = crowded.reduce(lambda rows: [_cluster_sums(fit, classical, rows, _cells(rows))], _joined)
    return middle + _cluster_products(classical, _merged(sums)[1])


def _cells(rows: Rows) -> Indices:
    codes = cluster_codes(rows).astype(np.int64)
    return codes[:, 0] << 32 | codes[:, 1]


def _in_cells(cells: Indices, rows: Rows) -> Mask:
    """They are sorted already, and `np.isin` would sort them again for each part."""
    own = _cells(rows)
    return np.append(cells, -1)[cells.searchsorted(own)] == own


def _unshared_products(fit: Fit, classical: Covariance, shared: Indices, rows: Rows) -> Floats:
    gradients = row_gradients(fit, classical, rows)[1] * ~_in_cells(shared, rows)[:, None]
    return gradient_products(classical, rows, gradients)


def _sums_of_each_way(fit: Fit, classical: Covariance, rows: Rows) -> list[_Parts]:
    return [[_cluster_sums(fit, classical, rows, codes)] for codes in cluster_codes(rows).T]


def _join_each_way(left: list[_Parts], right: list[_Parts]) -> list[_Parts]:
    return list(map(_joined, left, right))


def _cluster_sums(fit: Fit, classical: Covariance, rows: Rows, clusters: Indices) -> _ClusterSums:
    tiles = rows.tiles(max(CACHED_ROWS, 4 * len(fit.coef)))
    gradients = np.concatenate([to_host(row_gradients(fit, classical, tile)[1]) for tile in tiles])
    origin, count = classical.whitening.origin, int(clusters.max()) + 1
    if classical.outputs == 1 and count <= len(rows) and _suits_kernel(fit, rows):
        from lineal.inference.cluster_kernel import cluster_sums

        codes, sums = cluster_sums(rows.X.array(), origin, gradients[:, 0], clusters, count)
        return codes, [sums]
    X = rows.X.minus(origin).matrix()
    codes, at = _numbered(clusters)
    return codes, [_summed(_adder(at, len(codes), u), X) for u in gradients.T]


def _suits_kernel(fit: Fit, rows: Rows) -> bool:
    """Absorbing has loaded Numba already."""
    is_large = rows.X.compiled or (fit.effects is not None and len(rows) > CACHED_ROWS)
    return COMPILES and is_large and rows.X.cells == len(rows) * len(fit.coef)


def _summed(adder: Any, X: Any) -> Any:
    """adder · [X 1]. SciPy would first copy a matrix that is stored by column."""
    ones = np.ones(X.shape[0])
    if is_sparse(X) or X.flags.c_contiguous:
        return stacked([_added(adder, X), (adder @ ones)[:, None]], axis=1)
    return np.column_stack([adder @ column for column in (*X.T, ones)])


def _added(adder: Any, X: Any) -> Any:
    """SciPy would turn a sparse X to the adder's layout, and the adder is far smaller."""
    return (adder.asformat(X.format) if is_sparse(X) else adder) @ X


def _joined(left: _Parts, right: _Parts) -> _Parts:
    """A merge copies all the sums so far, so it waits until as many more have come."""
    parts = left + right
    sizes = [len(codes) for codes, _ in parts]
    return [_merged(parts)] if sum(sizes) >= 2 * sizes[0] else parts


def _merged(parts: _Parts) -> _ClusterSums:
    if len(parts) == 1:
        return parts[0]
    codes, at = _numbered(np.concatenate([codes for codes, _ in parts]))
    adder = _adder(at, len(codes), np.ones(len(at)))
    by_output = zip(*(sums for _, sums in parts), strict=True)
    return codes, [_added(adder, stacked([*sums], axis=0)) for sums in by_output]


def _numbered(codes: Indices) -> tuple[Indices, Indices]:
    """The distinct codes, and each one's position among them. Sorting is the slower way."""
    if (size := int(codes.max()) + 1) > _SPARSEST * len(codes):
        return np.unique(codes, return_inverse=True)
    present = np.zeros(size, bool)
    present[codes] = True
    return np.flatnonzero(present), (present.cumsum(dtype=np.int32) - 1).take(codes)


def _adder(at: Indices, count: int, weights: Floats) -> Any:
    """The matrix that adds each weighted row to the sum at its position."""
    from scipy.sparse import csc_array

    return csc_array((weights, at, np.arange(len(at) + 1, dtype=at.dtype)), shape=(count, len(at)))


def _cluster_products(classical: Covariance, sums: list[Any]) -> Floats:
    white, clusters = classical.whitening, sums[0].shape[0]
    if white.ill_conditioned or clusters <= white.rank:
        scores = np.vstack([white.project(as_dense(matrix).T) for matrix in sums])
        return scores @ scores.T
    return symmetric(
        len(sums), lambda i, j: white.project(white.project(as_dense(sums[j].T @ sums[i])).T)
    )


def _cluster_arrow(classical: Covariance, sums: Any) -> Arrow | None:
    """Without the products of two disjoint columns, unless their joint test needs those."""
    if not classical.compact:
        return None
    white, at = classical.whitening, classical.whitening.disjoint_at
    own = sums[:, at] * white.scales[at]
    whole = bool(own.count_nonzero(axis=1).max() <= 1)
    if not whole and sums.shape[0] > len(at) - classical.null.shape[1] and classical.has_room:
        return None
    shared = sums @ white.root
    return Arrow((own * own).sum(axis=0), own.T @ shared, shared.T @ shared, whole)
