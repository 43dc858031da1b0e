"""What the training rows hold: their levels, ranges and means, and why other rows were dropped."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lineal.data import Floats, Mask
from lineal.errors import DataError
from lineal.notes import Note, count, lacking, quote
from lineal.reading.cells import Numbers
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.terms.encode import Plan, Values, total
from lineal.terms.holdout import Split


@dataclass(frozen=True)
class TrainingStats:
    """Surveys add. Arrays have a row for each column of numbers."""

    # The training rows of each chunk.
    sizes: list[int]
    held: int
    dropped: int
    absent: Counter[str]
    filled: Counter[str]
    # The least value, and minus the greatest.
    ends: Floats
    totals: Floats
    seen: dict[str, Mask]

    @classmethod
    def of(cls, plan: Plan, chunk: Chunk, split: Split) -> "TrainingStats":
        """Those of one chunk."""
        values = Values(plan, chunk)
        mask = split.training(values)
        n, complete = int(mask.sum()), int(values.complete.sum())
        at: Any = slice(None) if n == chunk.n else np.flatnonzero(mask)
        weights = None if values.weights is None else values.weights[at]
        ends, totals, filled = [], [], Counter[str]()
        for name, cells in values.numbers.items():
            cells = cells if n == chunk.n else Numbers.of(cells.values[at])
            ends.append((cells.low, -cells.high))
            totals.append(total(cells.values, weights) if name in plan.filled else (0.0, 0.0))
            if cells.missing:
                filled[name] = cells.missing
        assert plan.target is not None
        codes = values.codes | ({plan.target.name: values.y} if plan.target.levels else {})
        seen = {
            column.name: np.bincount(codes[column.name][at], minlength=len(column.levels)) > 0
            for column in (plan.target, *plan.columns)
            if column.name in codes
        }
        dropped, absent = int(values.counts.sum()) - complete, values.tally(values.absent)
        return cls(
            [n], complete - n, dropped, absent, filled, np.array(ends), np.array(totals), seen
        )

    def __add__(self, other: "TrainingStats") -> "TrainingStats":
        return TrainingStats(
            self.sizes + other.sizes,
            self.held + other.held,
            self.dropped + other.dropped,
            self.absent + other.absent,
            self.filled + other.filled,
            np.minimum(self.ends, other.ends),
            self.totals + other.totals,
            {name: seen | other.seen[name] for name, seen in self.seen.items()},
        )

    def columns(self, plan: Plan) -> dict[str, Column]:
        """The plan's columns, with the levels, ranges and fills of the training rows."""
        columns = {column.name: self.with_seen_levels(column) for column in plan.columns}
        counted = [name for name in columns if name in plan.counted]
        rows = zip(counted, self.ends.tolist(), self.totals.tolist(), strict=True)
        for name, (low, high), (weighted, weight) in rows:
            if low > -high:
                raise DataError(f"Column {quote(name)} is empty in the rows to fit. Leave it out.")
            fill = weighted / weight if name in plan.filled else None
            columns[name] = replace(columns[name], low=low, high=-high, fill=fill)
        return columns

    def with_seen_levels(self, column: Column) -> Column:
        """A column without the levels that no training row has."""
        if column.name not in self.seen:
            return column
        pairs = zip(column.levels, self.seen[column.name], strict=True)
        levels = dict.fromkeys(level for level, seen in pairs if seen)
        spellings = tuple(pair for pair in column.spellings if pair[1] in levels)
        return replace(column, levels=tuple(levels), spellings=spellings)

    def notes(self) -> list[Note]:
        """What was done about missing cells."""
        notes = []
        if self.dropped:
            message = f"Dropped {count(self.dropped, 'row')}: {lacking(self.absent)}."
            notes.append(Note("rows-dropped", message))
        if self.filled:
            message = f"Filled gaps with the training rows' means: {lacking(self.filled)}."
            notes.append(Note("cells-filled", message))
        return notes
