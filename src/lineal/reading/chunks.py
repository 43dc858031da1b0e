"""A chunk is a piece of a table whose cells have been parsed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from lineal.data import Floats, parallel_map
from lineal.options import Options
from lineal.reading.cells import Cells, cells_of
from lineal.reading.column import Column
from lineal.reading.pieces import Piece, Reader, blaming
from lineal.reading.profiles import ColumnProfile

# From this many rows, a frame's columns are worth a thread each.
THREADED_ROWS = 100_000


@dataclass(frozen=True)
class Chunk:
    """A parsed piece. `kept` has the columns that pass through untouched.

    The `summary`, its piece without the columns, and the `profiles` come back from a cluster.
    """

    n: int
    cells: dict[str, Cells]
    kept: pl.DataFrame | None
    summary: Piece
    profiles: dict[str, ColumnProfile]

    def values(self, column: Column) -> Floats:
        """The numbers or days in a column's cells, read as it says."""
        return self.cells[column.name].numbers(column).values


@dataclass(frozen=True)
class Recipe:
    """What to parse from each part."""

    needed: Sequence[str]
    as_text: Collection[str] = ()
    # Columns that a text file must hand over as they are written. A frame's keep their type.
    verbatim: Collection[str] = ()
    # Those that are asked for as levels, which it must too.
    levelled: Collection[str] = ()
    # For some columns, the levels that a model has. A piece that holds no other needs no cleaning.
    known: Mapping[str, Collection[str]] = field(default_factory=dict)
    keep: Sequence[str] = ()


def parse_chunk(
    recipe: Recipe, options: Options, reader: Reader, label: str, own: dict[str, str]
) -> Chunk:
    """Read a piece, and parse the columns that are needed. `own` has their names in its part."""
    as_text, form, na = recipe.as_text, options.date_format, tuple(options.na or ())
    written = *as_text, *recipe.verbatim, *recipe.levelled, *recipe.keep
    untouched = frozenset(own[name] for name in written if name in own)
    with blaming(label):
        piece = reader(list(dict.fromkeys(own.values())), untouched)

    def raw(name: str) -> Any:
        column = piece.columns.get(own.get(name, ""))
        return pl.Series(dtype=pl.String).clear(piece.n) if column is None else column

    def parsed(name: str) -> tuple[Cells, ColumnProfile]:
        column = raw(name)
        if name in recipe.levelled and name not in as_text and not form:
            column = _as_whole_numbers(column)
        cells = cells_of(column, name in as_text, form, na, recipe.known.get(name, ()))
        return cells, ColumnProfile.of(cells, name in as_text, label)

    cells, profiles = {}, {}
    each = parallel_map if piece.n >= THREADED_ROWS else map
    for name, pair in zip(recipe.needed, each(parsed, recipe.needed), strict=True):
        cells[name], profiles[name] = pair
    kept = pl.DataFrame({name: raw(name) for name in recipe.keep}) if recipe.keep else None
    return Chunk(piece.n, cells, kept, replace(piece, columns={}), profiles)


def _as_whole_numbers(column: Any) -> Any:
    """Texts that read back the same from whole numbers, as most codes do, need no judging."""
    if not isinstance(column, pl.Series) or column.dtype != pl.String:
        return column
    numbers = column.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).equals(column) else column
