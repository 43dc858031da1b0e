"""When the user names no features: which columns to leave out, and why."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from lineal.data.arrays import Floats, Mask
from lineal.tables.evidence import Evidence
from lineal.tables.limits import MAX_CLASSES, MAX_LEVELS
from lineal.tables.names import UNNAMED
from lineal.tables.schema import Column
from lineal.tables.table import Chunk, Table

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
CONSTANT = "is constant"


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
        return f"is missing in {(n - present) / n:.0%} of the rows" if present else "is empty"
    # Codes such as ticket numbers, of which only some have letters.
    strays = present - found["numeric"]
    if found.kind == "number" and 10 * strays > present and found["words"] > max(20, strays // 2):
        return "is an identifier or free text"
    return None


def uninformative(table: Table, columns: list[Column], target: Column) -> dict[str, str]:
    """The reasons that take a look at the values. A target with levels holds classes."""
    suspects = table.chunks.reduce(partial(_suspects, columns, target), _merge) or {}
    reasons = {c.name: _reason(c, suspects[c.name], table.n) for c in columns if c.name in suspects}
    return {name: reason for name, reason in reasons.items() if reason}


@dataclass(frozen=True)
class _Facts:
    low: float
    high: float
    total: float
    whole: bool
    distinct: bool
    # Whether it is the target in another unit, or its log; None where nothing varies.
    follows: bool | None
    # Its pairs with the target's classes, while they are few.
    pairs: frozenset[tuple[float, float]] | None

    @classmethod
    def of(cls, x: Floats, y: Floats, classes: bool) -> "_Facts":
        values = np.unique(x[~np.isnan(x)])
        both = ~np.isnan(x + y)
        pairs = None
        if classes and len(values) <= MAX_CLASSES:
            pairs = frozenset((z.real, z.imag) for z in np.unique(x[both] + 1j * y[both]).tolist())
        flat = len(values) < 2 and len(np.unique(y[both])) < 2
        follows = None if flat else not classes and bool(_follows(x[None], y)[0])
        ends = values.min(initial=np.inf), values.max(initial=-np.inf)
        whole = bool(np.all(values == np.rint(values)))
        return cls(*ends, x.sum(), whole, len(values) == len(x), follows, pairs)

    def __add__(self, other: "_Facts") -> "_Facts":
        verdicts = [facts.follows for facts in (self, other) if facts.follows is not None]
        return _Facts(
            min(self.low, other.low),
            max(self.high, other.high),
            self.total + other.total,
            self.whole and other.whole,
            self.distinct and other.distinct,
            all(verdicts) if verdicts else None,
            None if self.pairs is None or other.pairs is None else self.pairs | other.pairs,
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
    pairs = facts.pairs or ()
    paired = 1 < len(pairs) == len({x for x, _ in pairs}) == len({y for _, y in pairs})
    restates = paired or (facts.follows and column.kind != "text")
    return "only restates the target" if restates and n >= _FEW else None


def _suspects(columns: list[Column], target: Column, chunk: Chunk) -> dict[str, _Facts] | None:
    """The facts about each column that the first rows do not clear."""
    if not chunk.n:
        return None
    y, values = _floats(target, chunk), [_floats(column, chunk) for column in columns]
    sample = np.array([x[:_SAMPLE] for x in values])
    ordered = np.sort(sample, axis=1)
    distinct = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
    whole = np.all(sample == np.rint(sample), axis=1)
    counting = whole & (distinct == sample.shape[1]) & (ordered[:, 0] >= 0)
    classes = len(target.levels)
    restating = distinct <= classes if classes else _follows(sample, y[:_SAMPLE])
    suspect = (distinct == 1) | counting | restating
    return {
        column.name: _Facts.of(x, y, bool(target.levels))
        for column, x, picked in zip(columns, values, suspect, strict=True)
        if picked or _IDENTIFIER.search(column.name)
    }


def _merge(a: dict[str, _Facts] | None, b: dict[str, _Facts] | None) -> dict[str, _Facts] | None:
    if a is None or b is None:
        return b if a is None else a
    return {name: a[name] + b[name] for name in a.keys() & b.keys()}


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
