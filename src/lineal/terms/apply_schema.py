"""Apply a schema to new data: by name, whatever that file's own order and format."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, filterfalse
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl

from lineal.data import Dataset, Indices, Mask, Rows, Source
from lineal.errors import DataError
from lineal.notes import Note, count, lacking, quote
from lineal.reading.access import Access
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.dates import DAY_FIRST, DAY_NAME_YEAR, MONTH_FIRST
from lineal.reading.notation import numeric_column
from lineal.reading.profiles import ColumnProfile
from lineal.reading.table import Table
from lineal.terms.encode import Plan, Values
from lineal.terms.learn import dataset_of
from lineal.terms.roles import forbid_outside, frequency_column, trials_column, weight_column
from lineal.terms.schema import Schema
from lineal.terms.zones import forbid_other_zones

# A value is far outside the training range when it is beyond it by this share of its width.
_FAR = 0.5
# A model's formats that were found in its cells, and not given.
_ORDERS = {None, DAY_FIRST, MONTH_FIRST, DAY_NAME_YEAR}
_WORDED = ("text", "boolean")
UNIDENTIFIED = "the values are combined as in no training row, so the fit cannot tell the result"


@dataclass(frozen=True)
class RowTally:
    """The rows that could not be scored, and the cells to be wary of, by column. Tallies add."""

    dropped: int = 0
    # Those of them that only have gaps or new levels in features.
    fillable: int = 0
    absent: Counter[str] = field(default_factory=Counter)
    unseen: Counter[str] = field(default_factory=Counter)
    undefined: Counter[str] = field(default_factory=Counter)
    far: Counter[str] = field(default_factory=Counter)
    # Rows that break the schema's dependence; and scored rows without a weight, by its column.
    unidentified: int = 0
    weightless: Counter[str] = field(default_factory=Counter)
    # Scored rows whose level is unseen; and those that break the dependence.
    averaged: Counter[str] = field(default_factory=Counter)
    doubtful: int = 0
    # One unseen level of each column.
    examples: dict[str, str] = field(default_factory=dict)
    # Rows whose prediction is far outside the target's training range.
    wild: int = 0
    # The number of each part's first row that is `far`, and of its first that is `wild`.
    far_rows: list[int] = field(default_factory=list)
    wild_rows: list[int] = field(default_factory=list)

    def __add__(self, other: "RowTally") -> "RowTally":
        return RowTally(*map(_added, vars(self).values(), vars(other).values()))

    def notes(self) -> list[Note]:
        """What to tell the user."""
        notes = []
        if self.dropped:
            examples = ", ".join(map(quote, list(dict.fromkeys(self.examples.values()))[:5]))
            causes = [
                lacking(self.absent),
                examples and f"{lacking(self.unseen, 'an unseen level in')} (such as {examples})",
                lacking(self.undefined, "no finite value of"),
                f"in {self.unidentified:,}, {UNIDENTIFIED}" * bool(self.unidentified),
            ]
            message = f"Could not score {count(self.dropped, 'row')}: "
            message += "; ".join(filter(None, causes)) + "."
            if self.fillable:
                scored = "them" if self.fillable == self.dropped else f"{self.fillable:,} of them"
                message += f" A fit with --missing fill would score {scored}."
            notes.append(Note("rows-dropped", message))
        if +self.averaged:
            message = "Rows with a level that the fit never saw are scored as the average level: "
            message += lacking(self.averaged, "an unseen level in") + "."
            notes.append(Note("levels-averaged", message))
        if self.doubtful:
            message = f"Scored {count(self.doubtful, 'row')} whose values are combined as in no "
            notes.append(
                Note("out-of-range", message + "training row: a penalty would settle them.")
            )
        if +self.far:
            far = lacking(self.far, "a value far outside the training range of")
            message = f"Some rows are extrapolated: {far}. The first is row {self.far_rows[0]:,}."
            notes.append(Note("out-of-range", message))
        if self.wild:
            message = (
                f"The prediction is far outside the target's training range in "
                f"{count(self.wild, 'row')}. The first is row {self.wild_rows[0]:,}."
            )
            notes.append(Note("out-of-range", message))
        if +self.weightless:
            message = (
                f"Some rows have no prediction interval: {lacking(self.weightless)}, on which its "
                "width depends. Add their weights, or give --interval-kind confidence."
            )
            notes.append(Note("no-interval", message))
        return notes


def _added(earlier: Any, later: Any) -> Any:
    """Counts and lists add up, and the earlier of two examples stays."""
    if not later:  # adding Counters is slow beside scoring one row
        return earlier
    return later | earlier if type(earlier) is dict else earlier + later


@dataclass(frozen=True)
class Scorable:
    """Of `n` input rows, those at the positions `at` can be scored. `kept` has all `n`."""

    # The input rows before these.
    start: int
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
    schema: Schema,
    access: Access,
    data: Any,
    keep: Sequence[str] = (),
    labelled: bool = False,
    needs_weights: bool = False,
    repeated: bool = False,
) -> Applied:
    """Encode a path or a frame. `labelled` rows also need the target.

    With `needs_weights`, the rows of a weighted model that have no weight are counted. Rows that
    are labelled or `repeated` go by their frequency, if the data has the model's column of those.
    """
    saved = [*schema.columns, *[schema.target] * labelled]
    names = [column.name for column in saved]
    levels: dict[str, Collection[str]]
    levels = {c.name: c.codes if c.kind in _WORDED else {} for c in saved}
    levels |= {labels.name: labels.known for labels in schema.absorbed if labels.texts}
    table = Table(data, names, _remembering(schema, saved, access), not labelled, levels)
    for offset in schema.offsets:
        for name in filterfalse(table.names.get, offset.inputs):
            raise DataError(
                f"{table.label} has no column {quote(name)}, which the offset {offset.name} needs. "
                "For a rate, give an exposure of 1 in every row."
            )
    roles = schema.weights, schema.frequency if labelled or repeated else None
    weights, frequency = (name if name and table.names.get(name) else None for name in roles)
    trials = table.names.find(schema.trials) if schema.trials and labelled else None
    texts = {column.name for column in saved if column.kind == "text"}
    # Where decimal commas are about, the file's reader must not choose a mark by other rows.
    commas = any(part.decimals.get(",", ".") != "." for part in table.parts)
    table.load(
        list(dict.fromkeys([*names, *filter(None, (weights, trials, frequency))])),
        as_text=texts,
        keep=[table.names.find(name) for name in keep],
        verbatim=[column.name for column in saved if commas or column.decimal == ","],
        # A level may be among the missing codes that only this call names.
        known={} if access.options.na else {c.name: c.codes for c in saved if c.kind in _WORDED},
    )
    flags = [c.name for c in saved if c.is_flag and _holds_booleans(table.profiles[c.name])]
    if flags:
        table.chunks = table.chunks.map(partial(_with_numbers, flags))
    columns = [c if c.name in flags else _as_written(table, c) for c in saved]
    if labelled and not schema.trials:
        forbid_outside(table, schema.family, schema.response, columns[-1])
    for column in columns:
        forbid_other_zones(table, column)
    written = {column.name: column for column in columns}
    plan = Plan(
        (*columns[: len(schema.columns)], *schema.made),
        *schema.reads,
        target=columns[-1] if labelled else None,
        weights=weight_column(table, weights) if weights else None,
        trials=trials_column(table, trials, columns[-1]) if trials else None,
        frequency=frequency_column(table, frequency) if frequency else None,
        filled=schema.optional,
        absorbed=tuple(labels.read_as(written[labels.name]) for labels in schema.absorbed),
    )
    starts = list(accumulate(table.sizes[:-1], initial=0))
    parts = table.chunks.map(partial(_scorable, schema, plan, needs_weights), starts)
    return Applied(parts, table.notes)


def _remembering(schema: Schema, saved: list[Column], access: Access) -> Access:
    """With the missing codes and the date format that the model was fitted with."""
    options = access.options
    formats = {column.date_format for column in saved} - _ORDERS
    if formats and options.date_format is None:
        options = replace(options, date_format=formats.pop())
    if schema.na:
        options = replace(options, na=[*schema.na, *(options.na or ())])
    return replace(access, options=options)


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


def _holds_booleans(found: ColumnProfile) -> bool:
    if found["typed"] or found["many"] or found["numeric"] == found["filled"]:
        return False
    return {text.lower() for text in found.present_texts()} <= {"true", "false", "0", "1"}


def _with_numbers(flags: list[str], chunk: Chunk) -> Chunk:
    numbers = {name: chunk.cells[name].numbers(Column(name, "boolean")) for name in flags}
    return replace(chunk, cells=chunk.cells | numbers)


def _as_written(table: Table, saved: Column) -> Column:
    if saved.kind in _WORDED:
        return saved
    found = table.profiles[saved.name]
    if (
        found.is_typed
        and found.readable(saved.kind)
        and not (found["infinite"] or found["duration"])
        and saved.unit != "%"
    ):
        return saved
    read = numeric_column(table, saved.name, saved.kind, saved)
    if (read.decimal, read.date_format) == (saved.decimal, saved.date_format):
        return saved
    return replace(saved, decimal=read.decimal, date_format=read.date_format)


def _scorable(
    schema: Schema, plan: Plan, needs_weights: bool, chunk: Chunk, start: int
) -> Scorable:
    values = Values(plan, chunk)
    inputs = values.inputs(schema)
    found = {factor.name: factor.undefined(inputs) for factor in schema.fallible}
    if plan.target:
        found[schema.target_name] = schema.response.undefined({plan.target.name: values.y})
    undefined = {name: rows & values.complete for name, rows in found.items() if rows is not None}
    mask = values.complete & ~values.any_of([*values.unseen.values(), *undefined.values()])
    encoded, unidentified = values.rows(schema, values.copies(mask), with_gaps=True), 0
    if schema.dependence and len(encoded):
        broken = mask.copy()
        broken[mask] = schema.dependence.gaps(encoded) > schema.dependence.tolerance
        if (unidentified := values.count(broken)) and not schema.fills_all:
            mask &= ~broken
            encoded = values.rows(schema, values.copies(mask), with_gaps=True)
    at = np.flatnonzero(mask)
    weightless = Counter[str]()
    if needs_weights and schema.weights:
        weighted = 0 if encoded.weights is None else np.count_nonzero(encoded.weights > 0)
        weightless[schema.weights] = len(at) - int(weighted)
    unseen = {name: rows & values.complete for name, rows in values.unseen.items()}
    far = _far(schema, values)
    first_far = np.flatnonzero(values.any_of(far.values()) & mask)[:1].tolist() if far else []
    tally = RowTally(
        dropped=values.count(values.counts & ~mask),
        fillable=_fillable(schema, values, undefined) if len(at) < chunk.n else 0,
        absent=values.tally(values.absent),
        unseen=values.tally(unseen),
        undefined=values.tally(undefined),
        far=values.tally(far, mask),
        unidentified=0 if schema.fills_all else unidentified,
        weightless=weightless,
        averaged=values.tally(values.averaged, mask),
        doubtful=unidentified if schema.fills_all else 0,
        examples={n: _example(schema, chunk, n, rows) for n, rows in unseen.items() if rows.any()},
        far_rows=[start + row + 1 for row in first_far],
    )
    kept = pl.DataFrame() if chunk.kept is None else chunk.kept
    return Scorable(start, chunk.n, encoded, at, kept, tally)


def _fillable(schema: Schema, values: Values, undefined: dict[str, Mask]) -> int:
    if schema.absorbed:
        return 0
    gaps = [*values.absent.items(), *values.unseen.items()]
    lost = [*undefined.values(), *(rows for name, rows in gaps if name not in schema.features)]
    return values.count(values.counts & values.any_of(r for _, r in gaps) & ~values.any_of(lost))


def _example(schema: Schema, chunk: Chunk, name: str, rows: Mask) -> str:
    raw = name if name in chunk.cells else schema.categories[name].inputs[0]
    return chunk.cells[raw].text(int(rows.argmax()))


def _far(schema: Schema, values: Values) -> dict[str, Mask]:
    far = {}
    for name in schema.numeric:
        numbers, (low, high) = values.numbers[name], near_range(schema.by_name[name])
        if numbers.low < low or numbers.high > high:
            far[name] = (numbers.values < low) | (numbers.values > high)
    return far


def near_range(column: Column) -> tuple[float, float]:
    """Beyond these ends a value is far outside the training range, where that is known."""
    if column.low is None or column.high is None:
        return -np.inf, np.inf
    margin = _FAR * (column.high - column.low)
    return column.low - margin, column.high + margin
