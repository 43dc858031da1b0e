"""When the user names no features: which columns to leave out, and why."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from lineal.data import Floats, Mask
from lineal.limits import MAX_CLASSES, MAX_LEVELS
from lineal.notes import quote
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.names import UNNAMED
from lineal.reading.profiles import ColumnProfile
from lineal.reading.table import Table

_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|zip|(zip|post(al)?)[\W_]?code|phone)$|^id[\W_])"
    r"|[a-z]I[dD]$|^[A-Z]ID$|^pid$"
)
# These names make an identifier only of a column whose values all differ.
_SERIAL = re.compile(
    r"(?i)(^|[\W_])(no|nr|number|key|code|serial)\W*$|^(index|idx|row(names?|num)?|obs|#)$|번호$"
)
# Under these, 1, 2, 3 is a quantity and no row number.
_QUANTITY = re.compile(r"(?i)(t|time|(hour|day|week|month|quarter|year|period)s?|age|dose|rank)$")
_INDEX = re.compile(rf"{UNNAMED}0(\.\d+)?$|\.\.\.1$|__index_level_|__null_dask_index__")
# These rows of each piece clear most columns. With fewer than _FEW in all, a pattern may be chance.
_SAMPLE, _FEW = 200, 10
# The share of the target's variance that a restatement leaves; and that a rounded copy may.
_RESTATING, _ROUNDED = 1e-8, 0.05
# Columns are compared with each other, two by two, where there are no more than this.
_COMPARED = 150
CONSTANT, _RESTATES = "is constant", "only restates the target"


def unusable(name: str, found: ColumnProfile, n: int) -> str | None:
    """The reason, if the column's profile alone gives one."""
    if found["other"]:
        return "holds lists or records"
    if _INDEX.match(name):
        return "is a row number or an index"
    present = found["filled"]
    if found.kind == "text":
        if found["many"]:
            return "is an identifier or free text"
        levels = found.present_texts()
        present = sum(levels.values())
        if len(levels) > MAX_LEVELS or (len(levels) > 2 and 2 * len(levels) > present):
            return "is an identifier or free text"
    if 3 * (n - present) > n:
        return f"is missing in {100 * (n - present) // n}% of the rows" if present else "is empty"
    # Codes such as ticket numbers, of which only some have letters.
    strays = present - found["numeric"]
    if found.kind == "number" and 10 * strays > present and found["words"] > max(20, strays // 2):
        return "is an identifier or free text"
    return None


def uninformative(table: Table, columns: list[Column], target: Column) -> dict[str, str]:
    """The reasons that take a look at the values. A target with levels holds classes."""
    filled = table.chunks.pick([at for at, size in enumerate(table.sizes) if size])
    facts, pairs = filled.reduce(partial(_look, columns, target), _merge)
    suspects = (column for column in columns if column.name in facts)
    reasons = {c.name: why for c in suspects if (why := _reason(c, facts[c.name], table.n))}
    order = {column.name: at for at, column in enumerate([target, *columns])}
    for a, b in sorted(pairs, key=lambda names: [order[name] for name in names]):
        sources, images = ({pair[side] for pair in pairs[a, b]} for side in (0, 1))
        # Each value of a gives one of b, and often enough that it is not chance.
        decides = 1 < len(sources) == len(pairs[a, b]) and table.n >= max(_FEW, 3 * len(sources))
        if not decides or a in reasons or b in reasons:
            continue
        if len(images) == len(sources):
            first, later = sorted((a, b), key=order.__getitem__)
            reasons[later] = _RESTATES if first == target.name else f"only recodes {quote(first)}"
        elif target.name not in (a, b) and columns[order[a] - 1].levels:
            reasons[b] = f"follows from {quote(a)}"
    return reasons


@dataclass(frozen=True)
class _Facts:
    low: float
    high: float
    total: float
    whole: bool
    distinct: bool
    # Whether it is the target in another unit, or its log; None where nothing varies.
    follows: bool | None

    @classmethod
    def of(cls, x: Floats, y: Floats) -> "_Facts":
        values = np.unique(x[~np.isnan(x)])
        flat = len(values) < 2 and len(np.unique(y[~np.isnan(x + y)])) < 2
        follows = None if flat else bool(_follows(x[None], y)[0])
        ends = values.min(initial=np.inf), values.max(initial=-np.inf)
        whole = bool(np.all(values == np.rint(values)))
        return cls(*ends, x.sum(), whole, len(values) == len(x), follows)

    def __add__(self, other: "_Facts") -> "_Facts":
        verdicts = [facts.follows for facts in (self, other) if facts.follows is not None]
        return _Facts(
            min(self.low, other.low),
            max(self.high, other.high),
            self.total + other.total,
            self.whole and other.whole,
            self.distinct and other.distinct,
            all(verdicts) if verdicts else None,
        )


def _reason(column: Column, facts: _Facts, n: int) -> str | None:
    if facts.low >= facts.high:
        return CONSTANT
    named = _QUANTITY.match(column.name)
    if column.kind == "number" and facts.whole and (facts.low, facts.high) != (0, 1) and not named:
        counts = facts.low in (0, 1) and facts.high - facts.low == n - 1 and n >= _FEW
        if counts and facts.distinct and facts.total == (facts.low + facts.high) * n / 2:
            return "is a row number"
        if _IDENTIFIER.search(column.name) or (facts.distinct and _SERIAL.search(column.name)):
            return "is an identifier"
    return _RESTATES if facts.follows and not column.levels and n >= _FEW else None


# Facts about columns, and the pairs of values in two columns. What a chunk clears is absent.
_Look = tuple[dict[str, _Facts], dict[tuple[str, str], set[tuple[float, float]]]]


def _look(columns: list[Column], target: Column, chunk: Chunk) -> _Look:
    values = {column.name: _floats(column, chunk) for column in (target, *columns)}
    y, sample = values[target.name], np.array([values[c.name][:_SAMPLE] for c in columns])
    ordered = np.sort(sample, axis=1)
    distinct = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
    counting = np.all(sample == np.rint(sample), axis=1) & (distinct == sample.shape[1])
    suspect = (distinct == 1) | (counting & (ordered[:, 0] >= 0)) | _follows(sample, y[:_SAMPLE])
    facts = {
        column.name: _Facts.of(values[column.name], y)
        for column, picked in zip(columns, suspect, strict=True)
        if picked or _IDENTIFIER.search(column.name)
    }
    coded = [c for c in (target, *columns * (len(columns) <= _COMPARED)) if c.levels]
    pairs = {
        (a.name, b.name): found
        for a, size in zip(columns, distinct, strict=True)
        for b in coded
        if a is not b and (a.levels or size <= len(b.levels) <= MAX_CLASSES)
        if (found := _pairs(values[a.name], values[b.name], len(a.levels or b.levels))) is not None
    }
    return facts, pairs


def _merge(left: _Look, right: _Look) -> _Look:
    facts = {name: left[0][name] + right[0][name] for name in left[0].keys() & right[0].keys()}
    return facts, {key: left[1][key] | right[1][key] for key in left[1].keys() & right[1].keys()}


def _pairs(x: Floats, y: Floats, most: int) -> set[tuple[float, float]] | None:
    """The distinct pairs, if they are few and x decides y. Nearly always, a sample says no."""
    for rows in (slice(_SAMPLE), slice(None, None, len(x) // _SAMPLE + 1), slice(None)):
        joined = x[rows] + 1j * y[rows]
        pairs = np.unique(joined[~np.isnan(joined)])
        if len(pairs) > most or np.any(pairs.real[1:] == pairs.real[:-1]):
            return None
    return set(zip(pairs.real.tolist(), pairs.imag.tolist(), strict=True))


def _floats(column: Column, chunk: Chunk) -> Floats:
    cells = chunk.cells[column.name]
    if not column.levels:
        return cells.numbers(column).values
    codes = cells.codes(column)
    return np.where(codes < 0, np.nan, codes)


def _follows(columns: Floats, y: Floats) -> Mask:
    """For each row of `columns`: whether it, or its log, lies on a line with y or its log."""
    with np.errstate(all="ignore"):
        pairs = ((columns, y), (columns, np.log(y)), (np.log(columns), y))
        present = ~np.isnan(columns + y)
        left = np.fmin.reduce([_unexplained(a, b, present) for a, b in pairs])
        for at in np.flatnonzero(left < _ROUNDED):
            left[at] *= not _rounds(columns[at, present[at]], y[present[at]])
    return left < _RESTATING


def _unexplained(columns: Floats, y: Floats, present: Mask) -> Floats:
    size = present.sum(axis=1, keepdims=True)
    a, b = (np.where(present, values, 0.0) for values in (columns, y))
    a, b = (present * (v - v.sum(axis=1, keepdims=True) / size) for v in (a, b))
    return 1 - np.vecdot(a, b) ** 2 / (np.vecdot(a, a) * np.vecdot(b, b))


def _rounds(x: Floats, y: Floats) -> bool:
    """Whether x is y in thousands or the like, or its log, rounded to x's own decimals."""
    step = next((10.0**-places for places in range(7) if np.array_equal(x, x.round(places))), 0)
    unit = 10 ** np.rint(np.log10(x.sum() / y.sum()))
    return any(np.abs(x - t).max() <= 0.501 * step for t in (y * unit, np.log(y), np.log10(y)))
