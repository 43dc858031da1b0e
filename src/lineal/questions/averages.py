"""The pass that averages margins over the rows, within groups of them."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from lineal.data import Block, Floats, Indices, Source, parallel_map
from lineal.errors import DataError, LinealError
from lineal.notes import Note
from lineal.questions.margins import Asked, Margins
from lineal.questions.variables import Readers, Setting, Variables, set_to
from lineal.solvers.result import Fit
from lineal.terms.apply_schema import RowTally, Scorable
from lineal.terms.raw_rows import RawRows, raw_of

# The most numbers in an answer's combinations: its rows × the coefficients.
MOST_CELLS = 25_000_000
MOST_GROUPS = 1000
# Worked on at a time: rows × classes × outputs; and rows, unless the terms are so many that
# each tile's result would cost more than its rows.
_TILE_CELLS, _TILE_ROWS, _ROWS_A_TERM = 65_536, 16_384, 32

# For each column that rows are grouped by: a rank to sort on, and the label.
GroupKey: TypeAlias = tuple[tuple[float, str | None], ...]


class Averages(NamedTuple):
    """Each group's label in each column, and its margins: scenes × margins × classes × numbers."""

    groups: dict[tuple[str | None, ...], Floats]
    n: int
    notes: list[Note]


@dataclass(frozen=True)
class Question:
    """What is `asked` is asked in each scene, which sets some columns first."""

    fit: Fit
    readers: Readers
    asked: Asked
    scenes: Sequence[Setting] = ((),)
    by: Sequence[str] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one group's margins."""
        family = self.fit.family
        numbers = 1 + (family.outputs - family.coupled) * (len(self.fit.coef) + 1)
        return len(self.scenes), self.asked.size, family.outputs, numbers

    def averaged(self, parts: Source[Scorable]) -> Averages:
        """One pass. A row counts by its frequency, and not by its weight in the fit."""
        self._check_size(1)
        total = parts.reduce(self._of_part, self._merged)
        if not total.sums:
            said = (note.message for note in total.tally.notes())
            raise DataError(" ".join(["There are no rows to average over.", *said]))
        groups = {
            tuple(label for _, label in key): total.sums[key] / total.sizes[key]
            for key in sorted(total.sums, key=lambda key: [(r, text or "") for r, text in key])
        }
        return Averages(groups, sum(total.sizes.values()), total.tally.notes())

    def summed(self, raw: RawRows, X: Block, frequency: Indices | None = None) -> Floats:
        """Over these rows."""
        n, most = X.shape[0], max(_TILE_ROWS, _ROWS_A_TERM * X.shape[1])
        step = min(max(_TILE_CELLS // self.fit.family.outputs**2, 64), most)
        of_tile = partial(self._of_tile, raw, X, frequency)
        if n <= step:
            return of_tile(slice(None))
        tiles = [slice(at, at + step) for at in range(0, n, step)]
        return reduce(operator.iadd, parallel_map(of_tile, tiles))

    @np.errstate(all="ignore")  # what is not finite gets no estimate
    def _of_tile(self, raw: RawRows, X: Block, frequency: Indices | None, rows: slice) -> Floats:
        frequency = None if frequency is None else frequency[rows]
        raw, X, sums = raw.take(rows), X.take(rows), []
        for scene in self.scenes:
            changed = set_to(raw, [scene])
            block = changed.block() if scene else X
            margins = Margins(self.fit, self.readers, changed, block, frequency)
            sums.append(np.concatenate(list(margins.each(self.asked))))
        return np.stack(sums)

    def _of_part(self, part: Scorable) -> "_Sums":
        total = _Sums({}, {}, part.tally)
        if not len(part.at):
            return total
        groups = _groups(part, self.by) if self.by else {(): slice(None)}
        self._check_size(len(groups))
        for key, at in groups.items():
            own = part.rows.take(at)
            total.sums[key] = self.summed(raw_of(own), own.X, own.frequency)
            total.sizes[key] = own.observations
        return total

    def _merged(self, left: "_Sums", right: "_Sums") -> "_Sums":
        keys = left.sums.keys() | right.sums.keys()
        self._check_size(len(keys))
        sums = {key: np.add(left.sums.get(key, 0.0), right.sums.get(key, 0.0)) for key in keys}
        sizes = {key: left.sizes.get(key, 0) + right.sizes.get(key, 0) for key in keys}
        return _Sums(sums, sizes, left.tally + right.tally)

    def _check_size(self, groups: int) -> None:
        if groups > MOST_GROUPS:
            raise LinealError(f"--by makes over {MOST_GROUPS:,} groups. Group by fewer values.")
        check_cells(groups * prod(self.shape))


class _Sums(NamedTuple):
    sums: dict[GroupKey, Floats]
    sizes: dict[GroupKey, int]
    tally: RowTally


def check_cells(cells: int) -> None:
    """Refuse an answer that is past the limit."""
    if cells > MOST_CELLS:
        raise LinealError(
            f"The answer's rows times the model's coefficients come to over {MOST_CELLS:,}. Name "
            "fewer columns with --of, or fewer of their levels with --at."
        )


def _groups(part: Scorable, by: Sequence[str]) -> dict[GroupKey, Indices | slice]:
    """A column of the model is grouped as the model reads it, and any other as it is written."""
    raw = raw_of(part.rows)
    variables, kept = Variables(raw.schema), iter(part.kept)
    cells = [
        pl.Series(
            raw.level_codes(name).clip(-1) if column.levels else raw.numbers[name],
            nan_to_null=True,
        )
        if (column := raw.schema.by_name.get(name))
        else _as_labels(next(kept).gather(part.at))
        for name in by
    ]
    frame = pl.DataFrame({str(at): one for at, one in enumerate(cells)})
    found = frame.with_row_index().group_by(frame.columns).agg("index").head(MOST_GROUPS + 1)
    keys = zip(*map(partial(_ranked, variables), by, found), strict=True)
    return {key: rows.to_numpy() for key, rows in zip(keys, found["index"], strict=True)}


def _as_labels(cells: pl.Series) -> pl.Series:
    texts = cells.fill_nan(None) if cells.dtype.is_float() else cells
    texts = texts.cast(pl.String).str.strip_chars().replace("", None)
    return texts.str.strip_suffix(".0") if cells.dtype.is_float() else texts


def _ranked(variables: Variables, name: str, cells: pl.Series) -> list[tuple[float, str | None]]:
    missing = np.inf, None
    if name not in variables.schema.by_name:
        ranks = cells.cast(pl.Float64, strict=False).fill_nan(None).fill_null(np.inf)
        return list(zip(ranks, cells, strict=True))
    if levels := variables.levels(name):
        return [(code, levels[code].label) if code >= 0 else missing for code in cells]
    return [missing if x is None else (x, variables.number(name, x).label) for x in cells]
