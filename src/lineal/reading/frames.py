"""Tables whose columns have types already: pandas, Polars, Arrow and Dask frames."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import DataError
from lineal.reading.cells import own_categories
from lineal.reading.names import header_names
from lineal.reading.pieces import Part, Piece, Reader

# A frame is encoded whole up to this size, and beyond it slice by slice in each pass.
_WHOLE_CELLS = 1 << 25
_SLICE_CELLS = 1 << 22


def library_of(data: Any) -> str:
    """The package that a frame's class, or a class that it extends, comes from."""
    packages = (kind.__module__.partition(".")[0] for kind in type(data).__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow", "dask")), "")


def open_frame(data: Any, client: Any) -> Part:
    """A frame of any kind, or a mapping from names to columns."""
    library = library_of(data)
    if library == "dask" and hasattr(data, "columns"):
        from lineal.data.cluster import from_delayed

        with client.as_current() if client else nullcontext():
            frames = from_delayed(data.to_delayed())
        return Part("The data", header_names(data.columns), frames.map(frame_reader))
    frame: Any = data if library == "pandas" and data.ndim == 2 else _to_polars(data)
    n, width = frame.shape
    step = max(n if n * width <= _WHOLE_CELLS else _SLICE_CELLS // width, 1)
    rows = frame.iloc if library == "pandas" else frame
    slices = [frame] if step >= n else [rows[at : at + step] for at in range(0, n, step)]
    readers = list(map(frame_reader, slices))
    return Part("The data", header_names(frame.columns), readers, in_memory=True)


def frame_reader(frame: Any) -> Reader:
    """The reader of a pandas or Polars frame."""
    return partial(_read, frame)


def _read(frame: Any, needed: Sequence[str], as_text: frozenset[str]) -> Piece:
    positions = {name: at for at, name in enumerate(header_names(frame.columns))}
    take = frame.to_series if isinstance(frame, pl.DataFrame) else partial(_from_pandas, frame)
    return Piece({name: take(positions[name]) for name in needed if name in positions}, len(frame))


def _from_pandas(frame: Any, position: int) -> pl.Series | np.ndarray:
    column = frame.iloc[:, position]
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu":
        return column.to_numpy()
    if column.dtype.name == "category":
        whole = column.cat.categories.dtype.kind == "f"  # a frame's 7.0 is a file's 7
        levels = [str(level).removesuffix(".0" * whole) for level in column.cat.categories]
        texts = pl.Series([*levels, None], dtype=pl.String)
        return texts.cast(own_categories()).gather(column.cat.codes.to_numpy())
    with suppress(ImportError, TypeError, ValueError, NotImplementedError):
        if not column.dtype.name.startswith(("period", "interval")):
            return pl.Series(pl.from_pandas(column))
    # Cells of mixed types, types that Polars lacks, or pandas without Arrow.
    cells = column.astype("string").to_numpy(object, na_value=None)
    return pl.Series(cells.tolist(), dtype=pl.String)


def _to_polars(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    records = isinstance(data, list) and data and isinstance(data[0], Mapping)
    arrow = hasattr(data, "__arrow_c_stream__") and getattr(data, "ndim", 2) == 2
    if not (records or arrow or isinstance(data, Mapping)) or isinstance(data, pl.Series):
        raise DataError(
            f"Cannot read a {type(data).__name__} as a table. Give a path, or a pandas, Polars, "
            "Arrow or Dask frame. Arrays go to the estimators, such as lineal.LinearRegression."
        )
    try:
        return pl.DataFrame(data, strict=False, infer_schema_length=None)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise DataError(f"Cannot read the data as a table: {error}") from error
