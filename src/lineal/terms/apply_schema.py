"""Apply a schema to new data: by name, whatever that file's own order and format."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import starmap
from operator import add, attrgetter
from typing import Any

import numpy as np
import polars as pl

from lineal.data import Dataset, Indices, Mask, Rows, Source
from lineal.errors import DataError
from lineal.notes import Note, count, lacking, quote
from lineal.reading.access import Access
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.spelling import DAY_FIRST, MONTH_FIRST
from lineal.reading.table import Table
from lineal.terms.design import forbid_outside, weight_column
from lineal.terms.encode import Plan, Values
from lineal.terms.factors import numbers_in
from lineal.terms.learn import dataset_of
from lineal.terms.schema import Schema

# A value is far outside the training range when it is beyond it by this share of its width.
_FAR = 0.5


@dataclass(frozen=True)
class RowTally:
    """The rows that could not be scored, and the cells to be wary of, by column. Tallies add."""

    dropped: int = 0
    absent: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    undefined: Counter[str] = field(default_factory=Counter)
    far: Counter[str] = field(default_factory=Counter)
    # One unseen level of each column.
    examples: dict[str, str] = field(default_factory=dict)

    def __add__(self, other: "RowTally") -> "RowTally":
        *counts, (examples, later) = zip(vars(self).values(), vars(other).values(), strict=True)
        return RowTally(*starmap(add, counts), later | examples)  # type: ignore[call-arg]

    def notes(self) -> list[Note]:
        """What to tell the user."""
        notes = []
        if self.dropped:
            examples = ", ".join(map(quote, list(self.examples.values())[:5]))
            causes = [
                lacking(self.absent),
                examples and f"{lacking(self.unseen, 'an unseen level in')} (such as {examples})",
                lacking(self.undefined, "no log or square root of"),
            ]
            message = f"Could not score {count(self.dropped, 'row')}: "
            notes.append(Note("rows-dropped", message + "; ".join(filter(None, causes)) + "."))
        if +self.far:
            far = lacking(self.far, "a value far outside the training range of")
            notes.append(Note("out-of-range", f"Some rows are extrapolated: {far}."))
        return notes


@dataclass(frozen=True)
class Scorable:
    """Of `n` input rows, those at the positions `at` can be scored. `kept` has all `n`."""

    n: int
    rows: Rows
    at: Indices
    kept: pl.DataFrame
    tally: RowTally


@dataclass(frozen=True)
class Applied:
    """The parts of the data in order, and the notes from reading it."""

    parts: Source[Scorable]
    notes: list[Note]


def apply_schema(
    schema: Schema, access: Access, data: Any, keep: Sequence[str] = (), labelled: bool = False
) -> Applied:
    """Encode a path or a frame. `labelled` rows also need the target."""
    saved = [*schema.columns, *[schema.target] * labelled]
    formats = {column.date_format for column in saved} - {None, DAY_FIRST, MONTH_FIRST}
    if formats and access.options.date_format is None:
        access = replace(access, options=replace(access.options, date_format=formats.pop()))
    table = Table(data, [column.name for column in saved], access, aligned=not labelled)
    weights = schema.weights if schema.weights and table.names.get(schema.weights) else None
    needed = [column.name for column in saved] + ([weights] if weights else [])
    texts = {column.name for column in saved if column.kind == "text"}
    table.load(list(dict.fromkeys(needed)), texts, [table.names.find(name) for name in keep])
    columns = [_as_written(table, column) for column in saved]
    if labelled:
        forbid_outside(table, schema.family, schema.response, columns[-1])
    plan = Plan.of(
        columns[: len(schema.columns)],
        schema.factors,
        target=columns[-1] if labelled else None,
        weights=weight_column(table, weights) if weights else None,
        filled=frozenset(column.name for column in schema.columns if column.fill is not None),
    )
    return Applied(table.chunks.map(partial(_scorable, schema, plan)), table.notes)


def labelled_rows(schema: Schema, access: Access, data: Any) -> tuple[Dataset, int, list[Note]]:
    """The rows that can be scored, the number of the others, and what to say of them."""
    applied = apply_schema(schema, access, data, labelled=True)
    sizes, tallies = zip(*applied.parts.results(lambda p: (len(p.at), p.tally)), strict=True)
    tally = sum(tallies, RowTally())
    if not any(sizes):
        raise DataError(
            " ".join(["There are no rows to score.", *(n.message for n in tally.notes())])
        )
    rows = dataset_of(applied.parts.map(attrgetter("rows")), schema, list(sizes))
    return rows, tally.dropped, [*applied.notes, *tally.notes()]


def _as_written(table: Table, saved: Column) -> Column:
    if saved.kind in ("text", "boolean"):
        return saved
    read = table.numeric(saved.name, saved.kind, saved)
    if (read.decimal, read.date_format) == (saved.decimal, saved.date_format):
        return saved
    return replace(saved, decimal=read.decimal, date_format=read.date_format)


def _scorable(schema: Schema, plan: Plan, chunk: Chunk) -> Scorable:
    values = Values(plan, chunk)
    inputs = [
        (factor, values.numbers[factor.column].values) for factor in numbers_in(schema.factors)
    ]
    undefined: dict[str, Mask] = {}
    for factor, cells in inputs + [(schema.response, values.y)] * (plan.target is not None):
        if (rows := factor.undefined(cells)) is not None:
            undefined[factor.column] = rows | undefined.get(factor.column, False)
    mask = values.complete & ~values.any_of([*values.unseen.values(), *undefined.values()])
    at = np.flatnonzero(mask)
    unseen = {name: rows & values.complete for name, rows in values.unseen.items()}
    tally = RowTally(
        int(values.counts.sum()) - len(at),
        values.tally(values.absent),
        values.tally(unseen),
        values.tally(undefined),
        values.tally(_far(schema, values), mask),
        {n: chunk.cells[n].text(int(rows.argmax())) for n, rows in unseen.items() if rows.any()},
    )
    kept = pl.DataFrame() if chunk.kept is None else chunk.kept
    return Scorable(chunk.n, values.rows(schema, mask), at, kept, tally)


def _far(schema: Schema, values: Values) -> dict[str, Mask]:
    far = {}
    for name, numbers in values.numbers.items():
        low, high = schema.by_name[name].low, schema.by_name[name].high
        if low is not None and high is not None:
            low, high = low - _FAR * (high - low), high + _FAR * (high - low)
            if numbers.low < low or numbers.high > high:
                far[name] = (numbers.values < low) | (numbers.values > high)
    return far
