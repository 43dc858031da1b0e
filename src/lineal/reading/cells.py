"""One column of one piece of a table, parsed once into NumPy arrays."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import polars as pl

from lineal.data import Floats, Indices, Mask
from lineal.reading.column import Column, Kind
from lineal.reading.dates import (
    DAY_FIRST,
    MONTH_FIRST,
    ZONE,
    in_days,
    read_dates,
    read_iso,
    read_stamps,
)
from lineal.reading.names import clean
from lineal.reading.spelling import (
    IS_MARKER,
    MAYBE_VALUE,
    PADDED_DASH,
    are_markers,
    is_missing,
    read_numbers,
)

ABSENT, UNSEEN = -1, -2
WAYS: dict[Kind, tuple[str, str]] = {"number": (".", ","), "date": (DAY_FIRST, MONTH_FIRST)}
_EMPTY = pl.Series([""])
_CLEANED = pl.first().str.strip_chars(" \0\u200b\ufeff").str.strip_chars().str.normalize("NFC")
# Exports write ="007" to keep a spreadsheet from changing a cell.
_CLEANED = _CLEANED.str.replace('^="(.*)"$', "$1")


@dataclass(slots=True)
class Numbers:
    """Cells that came as numbers or dates. NaN is missing."""

    values: Floats
    kind: str
    low: float
    high: float
    missing: int
    duration: bool = False
    # For times with a zone, how far each one's clock is ahead of UTC, in days. Others are NaN.
    zones: Floats | None = None
    # The name of their zone, which tells how its clocks change.
    time_zone: str | None = None
    # The values in 32 bits, once labels have found them all to be whole.
    whole: np.ndarray | None = field(default=None, init=False, repr=False)

    @classmethod
    def of(cls, values: np.ndarray, kind: str = "number") -> "Numbers":
        """Any real array, with its range."""
        values = values.astype(np.float64, copy=False)
        if len(values) == 1 and (only := values.item()) == only:  # quicker than two reductions
            return cls(values, kind, only, only, 0)
        low, high, missing = values.min(initial=np.inf), values.max(initial=-np.inf), 0
        if low != low:
            missing = int(np.count_nonzero(np.isnan(values)))
            low = np.fmin.reduce(values, initial=np.inf)
            high = np.fmax.reduce(values, initial=-np.inf)
        return cls(values, kind, float(low), float(high), missing)

    def numbers(self, column: Column) -> "Numbers":
        """The cells, read as `column` says."""
        return self

    def codes(self, column: Column) -> Indices:
        """Each cell's position among the column's levels, or ABSENT, or UNSEEN."""
        distinct = np.unique(self.values)
        levels = map(level_of, distinct.tolist())
        codes = [ABSENT if level == "nan" else column.codes.get(level, UNSEEN) for level in levels]
        return np.array(codes, np.intp)[np.searchsorted(distinct, self.values)]

    def text(self, row: int) -> str:
        """A cell, for a message. A time is by its own clock."""
        value = float(self.values[row] + (0 if self.zones is None else self.zones[row]))
        if self.kind == "date" and np.isfinite(value):
            return str(np.datetime64(round(value * 86_400), "s")).removesuffix("T00:00:00")
        return level_of(value)


@dataclass(slots=True)
class Texts:
    """Cells that came as text: positions in `texts`, whose last is the empty cell.

    `readings` has each text's value for each way of writing numbers and dates that fits any.
    """

    positions: np.ndarray
    texts: pl.Series
    # The texts that mean "missing" among numbers.
    markers: Mask
    readings: dict[str, Floats] = field(default_factory=dict)
    units: frozenset[str] = frozenset()
    # Whether any text looks at all like a number or a date.
    hopeful: bool = False
    # Whether any was written as accounts write a zero.
    dashed: bool = False
    # Where the table itself calls the column a category: its levels, if they have an order.
    declared: tuple[str, ...] | None = None

    @classmethod
    def of(cls, series: pl.Series, date_format: str | None, known: Collection[str] = ()) -> "Texts":
        """Only the distinct texts are read, and none if all are `known`."""
        dtype = series.dtype
        if dtype.is_float():  # a frame's 7.0 is a file's 7
            series = series.cast(pl.String).str.strip_suffix(".0")
        distinct, positions = _factorised(series)
        if known and all(text in known for text in distinct.to_list()):
            markers = np.arange(len(distinct) + 1) == len(distinct)
            return cls(positions, distinct.clone().append(_EMPTY), markers)
        frame = distinct.to_frame().lazy().select(text=_CLEANED.extend_constant("", 1))
        hopeful = pl.first().str.contains("[0-9]" if date_format else MAYBE_VALUE)
        texts, missing, values = frame.with_columns(marker=IS_MARKER, value=hopeful).collect()
        cells = cls(positions, texts, missing.to_numpy())
        cells.dashed = "-" in texts and distinct.str.contains(PADDED_DASH).any()
        if isinstance(dtype, pl.Categorical | pl.Enum):
            cells.declared = tuple(
                map(clean, dtype.categories if isinstance(dtype, pl.Enum) else ())
            )
        cells.hopeful = values.any()
        if cells.hopeful:
            cells._read(date_format)
        if dtype.is_numeric() and "." in cells.readings:  # a stored number has no mark to doubt
            cells.readings[","] = cells.readings["."]
        return cells

    def _read(self, date_format: str | None) -> None:
        if (numbers := read_numbers(self.texts)) is not None:
            self.readings |= {mark: numbers[mark].to_numpy() for mark in ".,"}
            values, units = numbers["."].fill_null(numbers[","]), numbers["unit"]
            # A bare zero needs no unit, but 0 °F is not 0 °C.
            self.units = frozenset(
                units.filter((values != 0) | ((values == 0) & (units != ""))).unique()
            )
        if (dates := read_dates(self.texts, date_format)) is not None:
            self.readings |= {order: dates[order].to_numpy() for order in dates.columns}

    def reading(self, column: Column) -> Floats:
        """The value of each distinct text, read as `column` says."""
        if column.kind == "boolean":
            codes = self._lookup(replace(column, levels=("False", "True")))
            return np.where(codes < 0, np.nan, codes)
        return self.read_by(way_of(column))

    def read_by(self, way: str) -> Floats:
        """The same by a decimal mark or an order of dates."""
        return self.readings.get(way, np.full(len(self.texts), np.nan))

    def any_reading(self, kind: Kind) -> Floats:
        """The same before the column's format is known, by the first way that fits each text."""
        one, other = map(self.read_by, WAYS[kind])
        return np.where(np.isnan(one), other, one)

    def doubted(self, kind: Kind) -> Mask:
        """The texts whose two readings differ."""
        one, other = map(self.read_by, WAYS[kind])
        return (one < other) | (one > other)

    def numbers(self, column: Column) -> Numbers:
        """The cells, read as `column` says."""
        numbers = Numbers.of(self.reading(column)[self.positions], column.kind)
        if column.kind == "date" and ZONE in self.readings:
            numbers.zones = self.readings[ZONE][self.positions]
        return numbers

    def codes(self, column: Column) -> Indices:
        """Each cell's position among the column's levels, or ABSENT, or UNSEEN."""
        if column.kind in ("number", "date"):
            return self.numbers(column).codes(column)
        return self._lookup(column)[self.positions]

    def _lookup(self, column: Column) -> np.ndarray:
        texts = self.texts.to_list()
        if column.kind == "boolean":
            texts = [text.title() for text in texts]
        declared = self.declared is not None
        codes = [
            column.codes.get(text, ABSENT if is_missing(text, declared) else UNSEEN)
            for text in texts
        ]
        return np.array(codes, np.int32)

    def sizes(self) -> np.ndarray:
        """How many cells hold each text."""
        return np.bincount(self.positions, minlength=len(self.texts))

    def text(self, row: int) -> str:
        """A cell, for a message."""
        return self.texts[int(self.positions[row])]


Cells = Numbers | Texts


def way_of(column: Column) -> str:
    """The decimal mark, or the order of dates, by which a column's texts are read."""
    if column.kind == "date":
        return MONTH_FIRST if column.date_format == MONTH_FIRST else DAY_FIRST
    return column.decimal or "."


def _factorised(series: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The distinct texts, and each cell's position among them; one past the last if empty."""
    if len(series) == 1:  # setting up categories costs more than predicting the row
        series = series if series.dtype == pl.String else series.cast(pl.String)
        return series.clear() if series.null_count() else series, np.zeros(1, np.int32)
    if not isinstance(series.dtype, pl.Categorical | pl.Enum):
        # Categories of its own are freed with the column, and not kept by the process.
        series = series.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    codes = series.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
    # For each code, a row that has it; the last entry is for the empty cells.
    rows = np.full(codes.max(initial=0) + 2, -1)
    rows[codes] = np.arange(len(codes))
    used = np.append(rows[:-1] >= 0, False)
    positions = np.cumsum(used, dtype=np.int32) - used
    return series.gather(rows[used]).cast(pl.String), positions[codes]


def cells_of(
    column: pl.Series | np.ndarray,
    as_text: bool,
    date_format: str | None,
    na: tuple[str, ...] = (),
    known: Collection[str] = (),
) -> Cells:
    """Parse a column of any type, without the cells that a spelling in `na` names."""
    cells = _parsed(column, as_text, date_format, known)
    is_single = bool(na) and str(column.dtype).lower() == "float32"
    if na and (named := _holding(cells, na, is_single)).any():
        column = pl.Series(column, nan_to_null=True)
        column = pl.select(pl.when(~pl.Series(named)).then(column)).to_series()
        cells = _parsed(column, as_text, date_format, known)
    return cells


def _holding(cells: Cells, na: tuple[str, ...], is_single: bool) -> Mask:
    """The cells that are written as a code, or have its value however they are read."""
    if isinstance(cells, Numbers):  # -99.9 in 32 bits is not -99.9 in 64
        stored = np.array(missing_values(na, cells.kind), np.float32 if is_single else float)
        return np.isin(cells.values, stored)
    found = cells.texts.is_in([*map(clean, na)]).to_numpy()
    for kind in WAYS:
        found |= np.isin(cells.any_reading(kind), missing_values(na, kind)) & ~cells.doubted(kind)
    return found[cells.positions]


def _parsed(
    column: pl.Series | np.ndarray, as_text: bool, date_format: str | None, known: Collection[str]
) -> Cells:
    """Lists and records become "other", which no model can use."""
    if isinstance(column, np.ndarray):
        if not as_text:
            return Numbers.of(column)
        column = pl.Series(column, nan_to_null=True)
    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
        return Numbers.of(np.zeros(len(column)), "other")
    if dtype == pl.String and not (as_text or date_format) and (times := _iso_times(column)):
        return times
    if duration := dtype in (pl.Duration, pl.Time):
        column = in_days(column.cast(pl.Duration("us")).cast(pl.Int64).cast(pl.Datetime("us")))
    if as_text or not (dtype.is_numeric() or dtype.is_temporal()):
        return Texts.of(column, date_format, known)
    if duration:
        return replace(Numbers.of(column.to_numpy()), duration=True)
    if dtype.is_temporal():
        numbers = Numbers.of(in_days(column).to_numpy(), "date")
        if isinstance(dtype, pl.Datetime) and dtype.time_zone is not None:
            numbers.zones, numbers.time_zone = days_ahead(column), dtype.time_zone
        return numbers
    return Numbers.of((column if dtype.is_float() else column.cast(float)).to_numpy())


def _iso_times(column: pl.Series) -> Numbers | None:
    """The reading of any text is slow to set up for one row, and slow where all the rows differ."""
    if len(column) == 1 and (day := read_iso(column[0] or "")) is not None:
        zone = np.zeros(1) if column[0].endswith("Z") else None
        return Numbers(np.array([day]), "date", day, day, 0, zones=zone)
    if not (found := read_stamps(column)):
        return None
    days, zones = found
    if not are_markers(column.filter(days.is_null())).all():
        return None
    times = Numbers.of(days.to_numpy(), "date")
    times.zones = None if zones is None else zones.to_numpy()
    return times


def days_ahead(times: pl.Series) -> Floats:
    """Of UTC, by the clocks of times with a zone."""
    ahead = times.dt.base_utc_offset() + times.dt.dst_offset()
    return ahead.dt.total_seconds().to_numpy() / 86_400


@lru_cache
def missing_values(na: tuple[str, ...], kind: Kind) -> tuple[float, ...]:
    """The numbers, or the dates, that the texts of --na stand for."""
    cells = [Texts.of(pl.Series([text]), None) for text in na]
    values = [each.any_reading(kind)[0] for each in cells]
    return tuple(float(value) for value in values if np.isfinite(value))


def level_of(number: float) -> str:
    """A number as a level: the shortest text that reads back the same."""
    return repr(number + 0.0).removesuffix(".0")
