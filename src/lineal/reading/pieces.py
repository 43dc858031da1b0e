"""What every format gives: a part with named columns, in pieces that any machine reads."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from lineal.errors import DataError
from lineal.notes import Note
from lineal.reading.totals import Ledger

_DAMAGE = (
    OSError,
    EOFError,
    csv.Error,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


@dataclass(frozen=True)
class Piece:
    """Some rows of a part, by column. A column that is absent is empty in these rows."""

    columns: Mapping[str, pl.Series | np.ndarray]
    n: int
    # The records that were skipped, counted from the first of the piece.
    skipped: Sequence[int] | np.ndarray = ()
    notes: Sequence[Note] = ()
    # A record that cannot be read, and why. Only the whole table knows its line.
    fault: tuple[int, str] | None = None
    # Of text whose totals have yet to be found.
    ledger: Ledger | None = None


# Takes the columns that are needed, and those of them that must stay text.
Reader = Callable[[Sequence[str], frozenset[str]], Piece]


@dataclass(frozen=True)
class Part:
    """A file or a frame. `readers` is a list, or a `Source` of them for a Dask frame."""

    label: str
    names: Sequence[str]
    readers: Any
    # The line of the first record, in text.
    line: int | None = None
    # For "1.234" and "1,234": the decimal mark that the rest of the file points to.
    decimals: Mapping[str, str | None] = field(default_factory=dict)
    separator: str | None = None
    notes: Sequence[Note] = ()
    in_memory: bool = False


class NotSplittable(Exception):
    """A range of bytes cannot be read on its own, so its file must be read from the start."""


def reason_of(error: BaseException) -> str:
    """What the system or a library says, short enough for a message."""
    return getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]


@contextmanager
def blaming(label: str) -> Iterator[None]:
    """Turn what the system or a library says of a file into an error that names it."""
    try:
        yield
    except (NotImplementedError, ImportError) as error:
        lacking = getattr(error, "name", None)
        remedy = f"Install {lacking}, or save it as CSV" if lacking else "Save it as CSV or Parquet"
        raise DataError(f"Cannot read {label}: {error}. {remedy}.") from error
    except (*_DAMAGE, ValueError) as error:
        # PyArrow, which is optional, reports damage as a ValueError.
        if not isinstance(error, _DAMAGE) and type(error).__name__ != "ArrowInvalid":
            raise
        reason = reason_of(error)
        raise DataError(f"Cannot read {label}: {reason}. Is it whole and readable?") from error
