"""A table from anywhere, parsed once into chunks, with a profile of each column."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import count as counter
from operator import attrgetter
from typing import Any

import numpy as np

from lineal.data import LocalSource, Mask, Source, itself
from lineal.data.spool import Spool
from lineal.errors import DataError
from lineal.notes import quote
from lineal.reading.access import Access, Progress
from lineal.reading.cells import Texts
from lineal.reading.chunks import Chunk, Recipe, parse_chunk
from lineal.reading.column import Column, Kind
from lineal.reading.files import Opener, find_paths
from lineal.reading.frames import open_frame
from lineal.reading.names import UNNAMED, Names
from lineal.reading.pieces import NotSplittable, Part, Reader
from lineal.reading.profiles import ColumnProfile
from lineal.reading.text_blocks import check_unchanged, stamp


class Table:
    """Opening reads only the names; `load` then parses the columns that are needed.

    `wanted` names help to find the header. An `aligned` table keeps rows whose cells are all empty.
    """

    def __init__(
        self, data: Any, wanted: Collection[str], access: Access, aligned: bool = False
    ) -> None:
        self._wanted, self._aligned = wanted, aligned
        self.options, self._client, self._progress = access.options, access.client, access.progress
        self._paths = find_paths(data) or []
        self._stamps = {path: stamp(path) for path in self._paths if os.path.isfile(path)}
        self._parts = self._open(ranges=True) if self._paths else [open_frame(data, self._client)]
        first, *others = self._parts
        self.columns = list(first.names)
        self.names = Names(self.columns, first.label)
        for part in others:
            if new := [n for n in part.names if not self.names.get(n) and UNNAMED not in n]:
                self.columns += new
                self.names = Names(self.columns, first.label)

    def _open(self, ranges: bool) -> list[Part]:
        hold = Spool().hold if self._client is None else lambda block: partial(itself, block)
        opener = Opener(self._wanted, self.options, hold, ranges, self._aligned)
        return [
            opener.open(path) if ranges or path in self._stamps else self._parts[at]
            for at, path in enumerate(self._paths)
        ]

    def load(
        self,
        needed: Sequence[str],
        as_text: Collection[str] = (),
        keep: Sequence[str] = (),
        levelled: Collection[str] = (),
    ) -> None:
        """Parse the `needed` columns, of which those in `levelled` are asked for as levels."""
        try:
            self._parse(needed, frozenset(as_text), keep)
        except NotSplittable:
            self._parts = self._open(ranges=False)
            self._parse(needed, frozenset(as_text), keep)
        # Rare: what a later piece holds shows that an earlier one was not numbers after all.
        if again := [n for n, found in self.profiles.items() if found.needs_text(n in levelled)]:
            self._parse(needed, frozenset([*as_text, *again]), keep)
        for path, before in self._stamps.items():
            check_unchanged(path, before)

    def _parse(self, needed: Sequence[str], as_text: frozenset[str], keep: Sequence[str]) -> None:
        self._owners, recipes = [], []
        for part in self._parts:
            names = self.names if len(self._parts) == 1 else Names(part.names, part.label)
            # Only an index has no name, and a part may well have none.
            own = {n: names.find(n) for n in [*needed, *keep] if UNNAMED not in n or names.get(n)}
            recipe = Recipe(part.label, own, needed, as_text, keep, self.options.date_format)
            self._owners += [part] * len(part.readers)
            recipes += [recipe] * len(part.readers)
        self.chunks: Source[Chunk] = self._keep(self._readers().map(parse_chunk, recipes))
        self.sizes, self._skipped = [], []
        self.profiles: dict[str, ColumnProfile] = {}
        notes = [note for part in self._parts for note in part.notes]
        summaries = self.chunks.results(attrgetter("summary", "profiles"))
        for at, (summary, profiles) in enumerate(summaries):
            self.sizes.append(summary.n)
            self._skipped.append(np.array(summary.skipped, np.intp))
            if summary.fault:
                record, problem = summary.fault
                label = self._owners[at].label
                raise DataError(f"{label}, line {self._line(at, record)} {problem}")
            notes += summary.notes
            for name, found in profiles.items():
                if self.profiles.setdefault(name, found) is not found:
                    self.profiles[name].absorb(found, name in as_text)
        self.notes = list(dict.fromkeys(notes))

    def _readers(self) -> Source[Reader]:
        if isinstance(self._parts[0].readers, Source):
            return self._parts[0].readers
        readers = [reader for part in self._parts for reader in part.readers]
        if self._client is None:
            return LocalSource.of(readers)
        from lineal.data.cluster import ClusterSource

        return ClusterSource.of(self._client, readers)

    def _keep(self, chunks: Source[Chunk]) -> Source[Chunk]:
        if not isinstance(chunks, LocalSource):
            return chunks.keep()
        if self._progress is not None:
            chunks = chunks.map(partial(_tick, self._progress, counter(1), len(chunks)))
        if len(chunks) == 1 or self._parts[0].in_memory:
            return LocalSource.of(chunks.results(itself))
        return chunks.keep()

    @property
    def n(self) -> int:
        """The number of rows."""
        return sum(self.sizes)

    @property
    def label(self) -> str:
        """What messages call the table."""
        return self._parts[0].label if len(self._parts) == 1 else "The data"

    def numeric(self, name: str, kind: Kind, saved: Column | None = None) -> Column:
        """A column as numbers or dates, which every cell must be unless it is missing.

        An ambiguous column follows the options, then the rest of its file, then `saved`.
        """
        found = self.profiles[name]
        if kind == "date":
            column = found.as_dates(
                name, self.options.date_format or (saved.date_format if saved else None)
            )
            remedy = "Correct the cell, or give --date-format."
        else:
            column = found.as_numbers(name, self.options.decimal or self._decimal(found, saved))
            remedy = "Correct or empty the cell."
            remedy += "" if saved else " For a category, write C(column) in --formula."
        if found.readable(kind) < found["filled"]:
            self.forbid(name, partial(_unread, column), f"is not a {kind}. {remedy}")
        if found["infinite"]:
            self.forbid(name, partial(_infinite, column), "is infinite. Correct or empty the cell.")
        return column

    def _decimal(self, found: ColumnProfile, saved: Column | None) -> str | None:
        """The decimal mark of a column that does not say, or None if nothing else does."""
        mark = "." if "." in found.doubts.get("number", "") else ","
        for part in self._parts:
            if mark in part.decimals:
                return part.decimals[mark]
        # Semicolons hint at decimal commas.
        semicolons = self._parts[0].separator == ";"
        if saved and saved.decimal and (saved.decimal == "," or not semicolons):
            return saved.decimal
        # Few decimals are whole, so "869" beside "1,395" says that the comma is for thousands.
        plain = found["short"] if mark == "," else "€" not in found.units
        return "." if plain and not semicolons else None

    def forbid(self, name: str, mask: Callable[[Chunk], Mask], problem: str) -> None:
        """Raise an error for the first cell of a column that `mask` picks, if there is one."""
        for at, first in enumerate(self.chunks.results(partial(_first, name, mask))):
            if first:
                row, text = first
                cell = "the cell" if text in ("", "nan") else quote(text)
                raise DataError(f"{self._place(at, row)}, column {quote(name)}: {cell} {problem}")

    def _place(self, at: int, row: int) -> str:
        part, skipped = self._owners[at], self._skipped[at]
        place = f"row {sum(self.sizes[piece] for piece in self._before(at)) + row + 1}"
        if part.line is not None:
            record = row + int(np.searchsorted(skipped - np.arange(len(skipped)), row, "right"))
            place += f" (line {self._line(at, record)})"
        return f"{part.label}, {place}"

    def _before(self, at: int) -> list[int]:
        return [piece for piece in range(at) if self._owners[piece] is self._owners[at]]

    def _line(self, at: int, record: int) -> int:
        records = sum(self.sizes[piece] + len(self._skipped[piece]) for piece in self._before(at))
        return (self._owners[at].line or 1) + records + record


def _tick(progress: Progress, done: Any, total: int, chunk: Chunk) -> Chunk:
    progress(next(done), total)
    return chunk


def _first(name: str, mask: Callable[[Chunk], Mask], chunk: Chunk) -> tuple[int, str] | None:
    rows = np.flatnonzero(mask(chunk))
    return (int(rows[0]), chunk.cells[name].text(rows[0])) if len(rows) else None


def _unread(column: Column, chunk: Chunk) -> Mask:
    cells = chunk.cells[column.name]
    if not isinstance(cells, Texts):
        return ~np.isnan(cells.values) & (cells.kind != column.kind)
    return (np.isnan(cells.reading(column)) & ~cells.markers)[cells.positions]


def _infinite(column: Column, chunk: Chunk) -> Mask:
    return np.isinf(chunk.cells[column.name].numbers(column).values)
