"""What every format gives: a part with named columns, in pieces that any machine reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from lineal.data.arrays import Indices
from lineal.tables.notes import Note


@dataclass(frozen=True)
class Piece:
    """Some rows of a part, by column. A column that is absent is empty in these rows."""

    columns: Mapping[str, pl.Series | np.ndarray]
    n: int
    # The records that were skipped, counted from the first of the piece.
    skipped: Indices | None = None
    notes: Sequence[Note] = ()
    # A record that cannot be read, and why. Only the whole table knows its line.
    fault: tuple[int, str] | None = None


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
