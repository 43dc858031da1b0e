"""Dask arrays and frames as chunks of rows."""

from typing import Any

import numpy as np

from lineal.data import Source
from lineal.errors import DataError
from lineal.estimators import inputs

# X, y, the weights and the offset of one chunk, as the user holds them.
ArrayChunk = tuple[Any, Any, Any, Any]


def is_dask(X: Any) -> bool:
    """Whether X is a Dask array or frame."""
    return hasattr(X, "__dask_graph__")


def dask_chunks(X: Any, y: Any, weights: Any, offset: Any) -> Source[ArrayChunk]:
    """Chunks of rows that line up, without bringing any to the client."""
    import dask
    import dask.array

    from lineal.data.cluster import from_delayed

    def as_array(values: Any) -> Any:
        if hasattr(values, "to_dask_array"):
            return values.to_dask_array(lengths=True)
        values = values if is_dask(values) else dask.array.from_array(np.asarray(values))
        return values.compute_chunk_sizes() if np.isnan(values.shape[0]) else values

    X = as_array(X)
    columns = []
    for what, values in (("X", X), ("y", y), ("sample_weight", weights), ("offset", offset)):
        if values is None:
            columns.append([None] * X.numblocks[0])
            continue
        values = as_array(values)
        inputs.check_length(values.shape, what, X.shape[0])
        columns.append(values.rechunk((X.chunks[0], *values.shape[1:])).to_delayed().ravel())
    chunks = [chunk for *chunk, size in zip(*columns, X.chunks[0], strict=True) if size]
    if not chunks:
        raise DataError("X has no rows.")
    return from_delayed([dask.delayed(tuple)(chunk) for chunk in chunks])
