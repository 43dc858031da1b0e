"""A chunk is a piece of a table whose cells have been parsed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from lineal.data import parallel_map
from lineal.reading.cells import Cells, cells_of
from lineal.reading.pieces import Piece, Reader, blaming
from lineal.reading.profiles import ColumnProfile

# From this many rows, a frame's columns are worth a thread each.
_THREADED_ROWS = 100_000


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


@dataclass(frozen=True)
class Recipe:
    """What to parse_chunk from a part. `own` gives each column's name there."""

    label: str
    own: dict[str, str]
    needed: Sequence[str]
    as_text: frozenset[str]
    keep: Sequence[str]
    date_format: str | None


def parse_chunk(reader: Reader, recipe: Recipe) -> Chunk:
    """Read a piece, and parse_chunk the columns that are needed."""
    own, as_text = recipe.own, recipe.as_text
    untouched = frozenset(own[name] for name in [*as_text, *recipe.keep] if name in own)
    with blaming(recipe.label):
        piece = reader(list(dict.fromkeys(own.values())), untouched)

    def raw(name: str) -> Any:
        column = piece.columns.get(own.get(name, ""))
        return pl.Series(dtype=pl.String).clear(piece.n) if column is None else column

    def parsed(name: str) -> tuple[Cells, ColumnProfile]:
        cells = cells_of(raw(name), name in as_text, recipe.date_format)
        return cells, ColumnProfile.of(cells, name in as_text)

    cells, profiles = {}, {}
    each = parallel_map if piece.n >= _THREADED_ROWS else map
    for name, pair in zip(recipe.needed, each(parsed, recipe.needed), strict=True):
        cells[name], profiles[name] = pair
    kept = pl.DataFrame({name: raw(name) for name in recipe.keep}) if recipe.keep else None
    return Chunk(piece.n, cells, kept, replace(piece, columns={}), profiles)
