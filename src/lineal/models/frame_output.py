"""Results on their way out: as the kind of frame that came in, or as CSV."""

from typing import IO, Any

import polars as pl

from lineal.reading.frames import library_of

# A spreadsheet runs a cell that starts so, unless it is just a number.
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[-+][\d.,]*(?:\d[eE][-+]?\d+)?%?\s*$"


def frame_like(data: Any, frame: pl.DataFrame) -> Any:
    """A pandas frame keeps the index of `data`. A path gives a Polars frame."""
    library = library_of(data)
    if library == "pyarrow":
        return frame.to_arrow()
    if library not in ("pandas", "dask"):
        return frame.lazy() if isinstance(data, pl.LazyFrame) else frame
    import pandas

    index = data.index if library == "pandas" and len(data) == len(frame) else None
    if data.ndim == 1:  # a Series is one row, and its name is that row's label
        index = None if data.name is None or not len(frame) else [data.name]
    return pandas.DataFrame({column.name: column.to_numpy() for column in frame}, index)


def write_csv(frame: pl.DataFrame, stream: IO[bytes], header: bool = True) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    columns = [_as_text(c) if c.dtype in (pl.String, pl.Categorical, pl.Enum) else c for c in frame]
    names = _as_text(pl.Series(frame.columns))
    safe = pl.DataFrame(dict(zip(names, columns, strict=True)))
    # A lone empty cell would be a blank line, which readers skip.
    empty = '""' if frame.width == 1 else ""
    stream.write(safe.write_csv(include_header=header, null_value=empty).encode())


def _as_text(column: pl.Series) -> pl.Series:
    column = column.cast(pl.String)
    risky = column.str.contains(_FORMULA) & ~column.str.contains(_SIGNED_NUMBER)
    return ("'" + column).zip_with(risky, column)
