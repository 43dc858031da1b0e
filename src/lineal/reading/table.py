"""A table from anywhere, parsed once into chunks, with a profile of each column."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain
from itertools import count as counter
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl

from lineal.data import Indices, LocalSource, Mask, Source, itself
from lineal.data.spool import Spool
from lineal.errors import DataError
from lineal.notes import Note, listing, quote
from lineal.reading.access import Access, Progress
from lineal.reading.cells import Texts
from lineal.reading.chunks import Chunk, Recipe, parse_chunk
from lineal.reading.files import Opener
from lineal.reading.folders import find_paths
from lineal.reading.frames import open_frame
from lineal.reading.names import UNNAMED, Names
from lineal.reading.pieces import NotSplittable, Part, Piece, Reader
from lineal.reading.profiles import ColumnProfile
from lineal.reading.records import open_records
from lineal.reading.text_blocks import check_unchanged, stamp
from lineal.reading.totals import CERTAIN, DOUBTFUL, Ledger, find_totals

# Parsing all the dates of a large piece would take ten times as long as a fit.
FIRST_ROWS = 10_000


class Table:
    """Opening reads only the names; `load` then parses the columns that are needed.

    `wanted` names help to find the header. An `aligned` table keeps rows whose cells are all empty.
    `levels` are those of a model's columns, and say whether it knows a value by its label.
    """

    def __init__(
        self,
        data: Any,
        wanted: Collection[str],
        access: Access,
        aligned: bool = False,
        levels: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        self._wanted, self._aligned, self._levels = wanted, aligned, levels or {}
        self.options, self._client, self._progress = access.options, access.client, access.progress
        self._paths = find_paths(data) or []
        self._stamps = {path: stamp(path) for path in self._paths if os.path.isfile(path)}
        if self._paths:
            self.parts = self._open(ranges=True)
        else:
            self.parts = [open_records(data) or open_frame(data, self._client)]
        first, *others = self.parts
        if others:
            _check_parts(self.parts, wanted)
        self.columns = list(first.names)
        self.names = Names(self.columns, first.label, first.notes)
        for part in others:
            if new := [n for n in part.names if not self.names.get(n) and UNNAMED not in n]:
                self.columns += new
                self.names = Names(self.columns, first.label)

    def _open(self, ranges: bool) -> list[Part]:
        hold = Spool().hold if self._client is None else lambda block: partial(itself, block)
        opener = Opener(self._wanted, self.options, hold, ranges, self._aligned, self._levels)
        return [
            opener.open(path) if ranges or path in self._stamps else self.parts[at]
            for at, path in enumerate(self._paths)
        ]

    def first_rows(self) -> "Table":
        """A table of only those, which is yet to be loaded."""
        part = self.parts[0]
        readers = part.readers.pick([0]) if isinstance(part.readers, Source) else part.readers[:1]
        return self._narrowed([replace(part, readers=readers)], _first_rows)

    def some_rows(self, pick: Callable[[int], Indices]) -> "Table":
        """The same, of the rows that `pick` gives for the size of each piece."""
        return self._narrowed(self.parts, lambda piece: pick(piece.n))

    def _narrowed(self, parts: list[Part], pick: Callable[[Piece], Indices]) -> "Table":
        table, wrap = copy(self), partial(partial, _read_rows, pick)
        table.parts, table._progress = [], None
        for part in parts:
            own = part.readers
            readers = own.map(wrap) if isinstance(own, Source) else [*map(wrap, own)]
            table.parts.append(replace(part, readers=readers))
        return table

    def load(self, needed: Sequence[str], **how: Any) -> None:
        """Parse the `needed` columns. The keywords are the other fields of a `Recipe`."""
        recipe = Recipe(needed, **how)
        levelled = recipe.levelled
        try:
            self._parse(recipe)
        except NotSplittable:
            self.parts = self._open(ranges=False)
            self._parse(recipe)
        for name in levelled:
            self.list_texts(name)
        # Rare: what a later piece holds shows that an earlier one was not numbers after all.
        if again := [n for n, found in self.profiles.items() if found.needs_text(n in levelled)]:
            self._parse(replace(recipe, as_text={*recipe.as_text, *again}))
        for path, before in self._stamps.items():
            check_unchanged(path, before)

    def _parse(self, recipe: Recipe) -> None:
        self._owners, places, used = [], [], [*recipe.needed, *recipe.keep]
        for part in self.parts:
            names = Names(part.names, part.label, part.notes) if self.parts[1:] else self.names
            # Only an index has no name, and a part may well have none.
            own = {n: names.find(n) for n in used if UNNAMED not in n or names.get(n)}
            self._owners += [part] * len(part.readers)
            places += [(part.label, own)] * len(part.readers)
        parse = partial(parse_chunk, recipe, self.options)
        chunks = self._readers().map(parse, *zip(*places, strict=True))
        self.chunks: Source[Chunk] = self._keep(chunks)
        self.sizes, self._skipped = [], []
        self.profiles: dict[str, ColumnProfile] = {}
        notes = [note for part in self.parts for note in part.notes]
        summaries = self.chunks.results(attrgetter("summary", "profiles"))
        ledgers: dict[int, dict[int, Ledger]] = defaultdict(dict)
        for at, (summary, profiles) in enumerate(summaries):
            self.sizes.append(summary.n)
            self._skipped.append(np.array(summary.skipped, np.intp))
            label = self._owners[at].label
            if summary.fault:
                record, problem = summary.fault
                raise DataError(f"{label}, line {self._line(at, record)} {problem}")
            if summary.ledger:
                ledgers[id(self._owners[at])][at] = summary.ledger
            notes += summary.notes
            for name, found in profiles.items():
                if self.profiles.setdefault(name, found) is not found:
                    self.profiles[name].absorb(found, name in recipe.as_text)
        self.notes = list(dict.fromkeys(notes))
        if ledgers:
            self._settle_totals(ledgers.values(), recipe)

    def _settle_totals(self, files: Collection[dict[int, Ledger]], recipe: Recipe) -> None:
        """Tell each reader which of its rows are totals, and parse again if any are."""
        totals, kept = defaultdict(list), []
        for at, row, shown, verdict in chain(*map(find_totals, files)):
            if verdict == CERTAIN or self.options.totals == "skip":
                totals[at].append(row)
            elif verdict == DOUBTFUL:
                raise DataError(
                    f"{self._place(at, row)}: {quote(shown)} may be a total of other rows. Give "
                    "--totals skip, or --totals keep if it is data."
                )
            else:
                kept.append(quote(shown))
        places = [(part.readers, own) for part in self.parts for own in range(len(part.readers))]
        for at in chain(*files):
            readers, own = places[at]
            readers[own] = replace(readers[own], totals=totals.get(at, []))
        if totals:
            self._parse(recipe)
        if kept:
            message = f"Kept {listing(kept, 2)} as data. If it is not, give --totals skip."
            self.notes.append(note := Note("possible-total", message))
            self.parts[0] = replace(self.parts[0], notes=[*self.parts[0].notes, note])

    def _readers(self) -> Source[Reader]:
        if isinstance(self.parts[0].readers, Source):
            return self.parts[0].readers
        readers = [reader for part in self.parts for reader in part.readers]
        if self._client is None:
            return LocalSource.of(readers)
        from lineal.data.cluster import ClusterSource

        return ClusterSource.of(self._client, readers)

    def _keep(self, chunks: Source[Chunk]) -> Source[Chunk]:
        if not isinstance(chunks, LocalSource):
            return chunks.keep()
        if self._progress is not None:
            chunks = chunks.map(partial(_tick, self._progress, counter(1), len(chunks)))
        if len(chunks) == 1 or self.parts[0].in_memory:
            return LocalSource.of(chunks.results(itself))
        return chunks.keep()

    @property
    def n(self) -> int:
        """The number of rows."""
        return sum(self.sizes)

    @property
    def label(self) -> str:
        """What messages call the table."""
        return self.parts[0].label if len(self.parts) == 1 else "The data"

    def count_texts(self, name: str) -> int:
        """How many different texts a column has, by their hashes, however many they are."""
        return len(np.unique(np.concatenate(list(self.chunks.results(partial(_hashes, name))))))

    def list_texts(self, name: str) -> None:
        """Complete the profile of a column that had too many texts to list."""
        found = self.profiles[name]
        if found["many"]:
            sizes = pl.concat(self.chunks.results(partial(_text_sizes, name)))
            texts, totals = sizes.group_by("text").sum()
            found.texts = Counter(dict(zip(texts.to_list(), totals.to_list(), strict=True)))
            found.counts["many"] = 0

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


def _check_parts(parts: Sequence[Part], wanted: Collection[str]) -> None:
    """A stray file would add its words as columns, and the others be blamed for lacking them."""
    strays = [part for part in parts if not any(map(Names(part.names, "").get, wanted))]
    if 0 < len(strays) < len(parts):
        raise DataError(
            f"{strays[0].label} has no column {quote(next(iter(wanted)))}, unlike other parts. "
            "If it is not a part of the table, move it, or give a glob such as '*.csv'."
        )


def _first_rows(piece: Piece) -> Indices:
    # Only the whole file tells whether a labelled row is a total.
    labelled = piece.ledger.starts[piece.ledger.labels > 0].tolist() if piece.ledger else []
    return np.arange(min(piece.n, FIRST_ROWS, *labelled[:1]))


def _read_rows(
    pick: Callable[[Piece], Indices], reader: Reader, needed: Sequence[str], as_text: frozenset[str]
) -> Piece:
    piece = reader(needed, as_text)
    rows = pick(piece)
    columns = {name: piece.columns[name][rows] for name in needed if name in piece.columns}
    return replace(piece, columns=columns, n=len(rows), ledger=None)


def _tick(progress: Progress, done: Any, total: int, chunk: Chunk) -> Chunk:
    progress(next(done), total)
    return chunk


def _first(name: str, mask: Callable[[Chunk], Mask], chunk: Chunk) -> tuple[int, str] | None:
    rows = np.flatnonzero(mask(chunk))
    return (int(rows[0]), chunk.cells[name].text(rows[0])) if len(rows) else None


def _texts(name: str, chunk: Chunk) -> Texts:
    if isinstance(cells := chunk.cells[name], Texts):
        return cells
    return Texts.of(pl.Series(cells.values, nan_to_null=True), None)


def _hashes(name: str, chunk: Chunk) -> np.ndarray:
    cells = _texts(name, chunk)
    return cells.texts.filter(~cells.markers).hash().to_numpy()


def _text_sizes(name: str, chunk: Chunk) -> pl.DataFrame:
    cells = _texts(name, chunk)
    return pl.DataFrame({"text": cells.texts, "size": cells.sizes()})
