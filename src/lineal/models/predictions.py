"""Results with one row for each input row, made part by part and then joined or written."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import numpy as np
import polars as pl

from lineal.data import Floats, Rows
from lineal.errors import LinealError
from lineal.models.frame_output import frame_like, write_csv
from lineal.notes import Note, quote, tell
from lineal.reading.access import Access
from lineal.reading.frames import library_of
from lineal.solvers.result import Fit
from lineal.terms.apply_schema import Applied, RowTally, Scorable, near_range
from lineal.terms.back_transform import BackTransform
from lineal.terms.factors import Power
from lineal.terms.schema import Schema

Outputs = Callable[[Rows], dict[str, Any]]


@dataclass(frozen=True)
class PredictionColumns:
    """How `predict` was asked. `bounds` may give an interval, which may be `of_mean`."""

    schema: Schema
    fit: Fit
    bounds: Callable[..., Any] | None
    of_mean: bool
    needs_weights: bool
    back: BackTransform | None
    threshold: float | None

    def __call__(self, rows: Rows) -> dict[str, Any]:
        """Its columns, for rows that can be scored."""
        z, back = _finite(self.fit.linear_predictor(rows)), self.back
        means = self.fit.family.mean(z)
        means = _finite(back.apply(back.mean, means) if back else means)
        columns = {"prediction": self._labels(z, means) if self.schema.classes else means[:, 0]}
        columns |= zip(self.schema.probability_names, means.T, strict=False)
        if self.bounds:
            lacks_weights = self.needs_weights and rows.weights is None
            weights = np.full(len(rows), np.nan) if lacks_weights else rows.weights
            ends = self.bounds(rows.X, z[:, 0], weights=weights, margin=back.margin if back else 0)
            ends = back.interval(ends, self.of_mean) if back else ends
            columns["low"], columns["high"] = np.where(np.isnan(means[:, 0]), np.nan, ends)
        return columns

    def tally(self, part: Scorable, predicted: pl.Series) -> RowTally:
        """Of the predictions that overflowed, and those that are far from any training row's."""
        schema, lost = self.schema, predicted.null_count()
        tally = RowTally(dropped=lost, undefined=Counter(prediction=lost))
        in_own_units = self.back or isinstance(schema.response, Power)
        has_range = not schema.probability_names and schema.target.low != schema.target.high
        if schema.offsets or not (in_own_units and has_range):
            return tally
        (low, high), values = near_range(schema.target), predicted.to_numpy()
        wild = np.flatnonzero((values < low) | (values > high))
        first = part.start + part.at[wild[:1]] + 1
        return replace(tally, wild=len(wild), wild_rows=first.tolist())

    def _labels(self, z: Floats, chances: Floats) -> Any:
        codes = self.schema.class_scores(z).argmax(axis=1)
        if self.threshold is not None:
            codes = (chances[:, 0] >= self.threshold).astype(np.intp)
        codes[np.isnan(chances[:, 0])] = -1
        return pl.Series([*self.schema.labels, None], strict=False).gather(codes)


def _finite(values: Floats) -> Floats:
    return np.where(np.isinf(values), np.nan, values)


def joined(
    replay: Callable[[Access, Any], Applied],
    access: Access,
    columns: Outputs,
    data: Any,
    partition_info: dict[str, Any] | None = None,
) -> Any:
    """All the rows, in the kind of frame that `data` is.

    A Dask frame stays lazy, unless it is to run on a scheduler whose client closes on return.
    Each partition then has notes of its own, and Dask passes its `partition_info`.
    """
    if library_of(data) == "dask":
        from dask.dataframe import from_pandas

        each = partial(joined, replay, Access(access.options), columns)
        lazy = data.map_partitions(each, meta=each(data._meta))
        if access.client is None:
            return lazy
        return from_pandas(access.client.compute(lazy).result(), data.npartitions, sort=False)
    place = f"In partition {partition_info['number']}: " if partition_info else ""
    frames = list(_frames(replay(access, data), columns, place))
    return frame_like(data, pl.concat(frames, how="vertical_relaxed"))


def write(applied: Applied, columns: Outputs, file: IO[bytes]) -> None:
    """All the rows as CSV, with only a few parts in memory at a time."""
    for position, frame in enumerate(_frames(applied, columns)):
        write_csv(frame, file, header=not position)
        file.flush()  # a closed pipe or a full disk shows here, before any note


def _frames(applied: Applied, columns: Outputs, place: str = "") -> Iterator[pl.DataFrame]:
    total = RowTally()
    for frame, tally in applied.parts.results(partial(_frame, columns)):
        total += tally
        yield frame
    tell(Note(note.kind, place + note.message) for note in [*applied.notes, *total.notes()])


def _frame(columns: Outputs, part: Scorable) -> tuple[pl.DataFrame, RowTally]:
    """A row that cannot be scored, and a value that is undefined, are null."""
    with np.errstate(all="ignore"):
        frame = pl.DataFrame(columns(part.rows), nan_to_null=True)
    tally = part.tally
    if isinstance(columns, PredictionColumns):
        tally += columns.tally(part, frame["prediction"])
    if len(part.at) < part.n:
        sources = np.full(part.n, len(part.at))
        sources[part.at] = np.arange(len(part.at))
        frame = pl.concat([frame, frame.clear(1)])[sources]
    if not part.kept.width:
        return frame, tally
    for name in set(part.kept.columns) & set(frame.columns):
        raise LinealError(f"Cannot keep {quote(name)}: the result has a column of that name.")
    return part.kept.hstack(frame), tally
