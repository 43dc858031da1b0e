"""Dask arrays and frames as chunks of rows."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from lineal.data import Source
from lineal.errors import DataError
from lineal.estimators import inputs

# X, y, the weights and the offset of one chunk, as the user holds them.
ArrayChunk = tuple[Any, Any, Any, Any]
_NAMES = ("X", "y", "sample_weight", "offset")
# How Dask names the tasks that gather a shuffle's rows: on one machine, and on a cluster.
_UNORDERED = re.compile("diskshuffle-|shuffle-barrier-")


def is_dask(X: Any) -> bool:
    """Whether X is a Dask array or frame."""
    return hasattr(X, "__dask_graph__")


def dask_chunks(X: Any, y: Any, weights: Any, offset: Any) -> Source[ArrayChunk]:
    """Chunks of rows that line up, without bringing any to the client."""
    given = dict(zip(_NAMES, (X, y, weights, offset), strict=True))
    partitions = {v.npartitions if _is_frame(v) else None for v in given.values() if is_dask(v)}
    together = len(partitions) == 1 and None not in partitions
    return (_by_partition(given) if together else None) or _by_position(given)


def _is_frame(values: Any) -> bool:
    return hasattr(values, "to_dask_array")


def _by_partition(given: dict[str, Any]) -> Source[ArrayChunk] | None:
    """Frames are joined before Dask plans them, so that any shuffle behind them happens once.

    None if their partitions turn out to differ in length.
    """
    import dask.dataframe

    from lineal.data.cluster import from_delayed

    frames = {name: values for name, values in given.items() if is_dask(values)}
    as_they_are = {"meta": (None, object), "align_dataframes": False, "enforce_metadata": False}
    joined = dask.dataframe.map_partitions(_boxed, *frames.values(), **as_they_are)
    parts = from_delayed(joined.to_delayed()).map(partial(_unboxed, list(frames)))
    lengths = list(parts.results(lambda part: set(map(len, part.values()))))
    if any(len(found) > 1 for found in lengths):
        return None
    sizes = [min(found) for found in lengths]
    if not any(sizes):
        raise DataError("X has no rows.")
    local: list[dict[str, Any]] = [{} for _ in sizes]
    for name, values in given.items():
        if values is not None and name not in frames:
            values = inputs.as_array(values, name)
            inputs.check_length(values.shape, name, sum(sizes))
            for own, piece in zip(local, np.split(values, np.cumsum(sizes)[:-1]), strict=True):
                own[name] = piece
    return parts.map(_as_chunk, local).pick([at for at, size in enumerate(sizes) if size])


def _boxed(*partitions: Any) -> Any:
    import pandas

    return pandas.Series([partitions], dtype=object)


def _unboxed(names: list[str], box: Any) -> dict[str, Any]:
    return dict(zip(names, box.iloc[0], strict=True))


def _as_chunk(part: dict[str, Any], local: dict[str, Any]) -> ArrayChunk:
    X, y, weights, offset = map((part | local).get, _NAMES)
    return X, y, weights, offset


def _by_position(given: dict[str, Any]) -> Source[ArrayChunk]:
    import dask

    from lineal.data.cluster import from_delayed

    arrays = {name: _as_dask_array(v) for name, v in given.items() if v is not None}
    if len({frozenset(_unordered_steps(array)) for array in arrays.values()} - {frozenset()}) > 1:
        raise DataError(
            "X and y each come from a shuffle of their own, so their rows may not line up. Pass "
            "columns of one Dask frame as they are, or call persist() on it first."
        )
    sizes = arrays["X"].chunks[0]
    columns = dict.fromkeys(_NAMES, [None] * len(sizes))
    for name, array in arrays.items():
        inputs.check_length(array.shape, name, sum(sizes))
        columns[name] = array.rechunk((sizes, *array.shape[1:])).to_delayed().ravel()
    chunks = [chunk for *chunk, size in zip(*columns.values(), sizes, strict=True) if size]
    if not chunks:
        raise DataError("X has no rows.")
    return from_delayed([dask.delayed(tuple)(chunk) for chunk in chunks])


def _as_dask_array(values: Any) -> Any:
    import dask.array

    if _is_frame(values):
        return values.to_dask_array(lengths=True)
    values = values if is_dask(values) else dask.array.from_array(np.asarray(values))
    return values.compute_chunk_sizes() if np.isnan(values.shape[0]) else values


def _unordered_steps(array: Any) -> Iterator[str]:
    """The names of the shuffles behind an array that leave rows in the order of their arrival."""
    names = (str(key[0] if isinstance(key, tuple) else key) for key in array.__dask_graph__())
    return (name for name in names if _UNORDERED.match(name))
