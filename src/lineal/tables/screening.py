"""When the user names no features: which columns to leave out, and why."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from lineal.data.arrays import Floats, Mask
from lineal.tables.chunks import Chunk
from lineal.tables.evidence import Evidence
from lineal.tables.limits import MAX_CLASSES, MAX_LEVELS
from lineal.tables.names import UNNAMED
from lineal.tables.notes import quote
from lineal.tables.schema import Column
from lineal.tables.table import Table

_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_])|[a-z]I[dD]$|^[A-Z]ID$|^pid$")
# These names make an identifier only of a column whose values all differ.
_SERIAL = re.compile(
    r"(?i)(^|[\W_])(no|nr|number|key|code|serial)\W*$|^(index|idx|row.*|obs|#)$|번호$"
)
_INDEX = re.compile(rf"{UNNAMED}0$|__index_level_|__null_dask_index__")
# These rows of each piece clear most columns. With fewer than _FEW in all, a pattern may be chance.
_SAMPLE, _FEW = 200, 10
# The share of the target's variance that a restatement leaves: the rounding of a few decimals.
_RESTATING = 1e-8
# Columns are compared with each other, two by two, where there are no more than this.
_COMPARED = 150
CONSTANT, _RESTATES = "is constant", "only restates the target"


def unusable(name: str, found: Evidence, n: int) -> str | None:
    """The reason, if the column's evidence alone gives one."""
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
    if column.kind == "number" and facts.whole:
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
        return np.logical_or.reduce([_on_a_line(a, b, ~np.isnan(columns + y)) for a, b in pairs])


def _on_a_line(columns: Floats, y: Floats, present: Mask) -> Mask:
    size = present.sum(axis=1, keepdims=True)
    a, b = (np.where(present, values, 0.0) for values in (columns, y))
    a, b = (present * (v - v.sum(axis=1, keepdims=True) / size) for v in (a, b))
    return np.vecdot(a, b) ** 2 > (1 - _RESTATING) * np.vecdot(a, a) * np.vecdot(b, b)
