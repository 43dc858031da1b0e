"""When the user names no features: which columns to leave out, and why."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from lineal.data import Floats, Mask
from lineal.limits import MAX_CLASSES, MAX_LEVELS
from lineal.notes import quote
from lineal.reading.cells import ABSENT, Numbers
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.names import UNNAMED
from lineal.reading.notation import may_hide_zeros
from lineal.reading.profiles import ColumnProfile
from lineal.reading.table import Table
from lineal.terms.column_notes import IDENTIFIER
from lineal.terms.roles import sum_of

_SUBJECT = re.compile(
    r"(?i)(patient|subject|participant|person|individual|respondent|volunteer|student|customer"
    r"|user|animal|mouse|rat|plot|name)s?([\W_]?(name|no|nr|number|code|id))?$"
)
_ROW_NUMBER = re.compile(r"(?i)(no\.?|nr|index|idx|row[\W_]?(num(ber)?)?|obs|#|번호)$")
_SERIAL = re.compile(r"(?i:(^|[\W_])(no|nr|number|key|code|serial|order|phone|index))\W*$|ID$")
_INDEX = re.compile(
    rf"{UNNAMED}0(\.\d+)?$|\.\.\.1$|(?i:row\W?_?names?)$|__index_level_|__null_dask_index__"
)
# These rows of each piece clear most columns. With fewer than _FEW in all, a pattern may be chance.
_SAMPLE, _FEW = 200, 10
# So many levels may be treatments in the smallest table, if one of them repeats.
_FEW_LEVELS = 6
# Text is an identifier with more levels than this share of its cells: with a penalty, and without.
_NEARLY_ALL, _HALF = 0.9, 0.5
# Without a penalty, a column with more levels than this is used only if it is named.
MOST_UNASKED = 10_000
# The share of the target's variance that rounding leaves an exact restatement; and a near one.
_EXACT, _NEAR = 1e-22, 0.01
# Columns are compared with each other, two by two, where there are no more than this.
_COMPARED = 150
CONSTANT, _RESTATES = "is constant", "only restates the target"


class Screening(NamedTuple):
    """`missing` is the option: where cells are filled, a column with few of them costs no rows.

    A level may have only one row, and yet many cases by its `frequency` or its `trials`.
    """

    missing: str
    frequency: Column | None
    trials: Column | None
    penalised: bool


def unusable(table: Table, names: list[str], target: Column, how: Screening) -> dict[str, str]:
    """The reasons that hold however the cells are read. Only rows with a target count."""
    found = {name: table.profiles[name] for name in (target.name, *names)}
    present = {name: _filled(each) for name, each in found.items()}
    # Beside other columns, a label for each row of trials would leave them nothing to explain.
    counts = how.frequency or (how.trials if len(names) == 1 else None)
    copies = sum_of(table, counts) / table.n if counts else 1
    reasons = {
        name: why for name in names if (why := _unusable(table, name, copies, how.penalised))
    }
    if present[target.name] < table.n or counts:
        worded = {name: each.kind == "text" for name, each in found.items()}
        sums = table.chunks.reduce(partial(_present, worded, counts))
        present = dict(zip(found, sums, strict=True))
    n = present[target.name]
    for name in names:
        gaps = n - present[name]
        too_few = not present[name] if how.missing == "fill" else 3 * gaps > n
        if n and too_few and name not in reasons and not may_hide_zeros(table, name):
            share = f"is missing in {100 * gaps // n}% of the rows"
            reasons[name] = share if found[name]["filled"] else "is empty"
    return reasons


def _filled(found: ColumnProfile) -> int:
    is_listed = found.kind == "text" and not found["many"]
    return sum(found.present_texts().values()) if is_listed else found["filled"]


def _unusable(table: Table, name: str, copies: float, penalised: bool) -> str | None:
    found = table.profiles[name]
    present = _filled(found)
    if found["other"]:
        return "holds lists or records"
    if _INDEX.match(name):
        return "is a row number or an index"
    if found.kind == "text":
        sizes = [] if found["many"] else [*found.present_texts().values()]
        levels = table.count_texts(name) if found["many"] else len(sizes)
        cases, share = copies * present, _NEARLY_ALL if penalised else _HALF
        varied = levels > float(most_levels(cases, share)) and not _most_repeat(np.array(sizes))
        if not varied and levels > (MAX_LEVELS if penalised else MOST_UNASKED):
            return (
                f"has {levels:,} levels (use it with --absorb{' or a --penalty' * (not penalised)})"
            )
    else:  # codes such as ticket numbers, of which only some have letters
        strays = present - found["numeric"]
        varied = found.kind == "number" and found["words"] > max(20, strays // 2, present // 20)
    return "is an identifier or free text" if varied else None


def most_levels(cases: float | np.ndarray, share: float = _HALF) -> np.ndarray:
    """With more, a column names its rows and does not group them."""
    return np.maximum(np.clip(cases - 1, 2, _FEW_LEVELS), share * cases)


def _most_repeat(sizes: np.ndarray) -> bool:
    """By the cells that hold each value. Pairs still group the rows when some have lost one."""
    return 2 * int(np.count_nonzero(sizes > 1)) > len(sizes)


def _names_rows(values: Floats) -> bool:
    sizes = np.unique_counts(values[~np.isnan(values)]).counts
    return len(sizes) > float(most_levels(sizes.sum())) and not _most_repeat(sizes)


def _present(worded: dict[str, bool], counts: Column | None, chunk: Chunk) -> np.ndarray:
    """For each column, the rows that have both it and the first."""

    def rows(name: str) -> Mask:
        cells = chunk.cells[name]
        if isinstance(cells, Numbers):
            return ~np.isnan(cells.values)
        if worded[name]:
            return cells.codes(Column(name, "text")) != ABSENT
        return ~cells.markers[cells.positions]

    targeted = rows(next(iter(worded)))
    copies = targeted if counts is None else targeted * np.nan_to_num(as_floats(counts, chunk))
    return np.array([int(copies[rows(name)].sum()) for name in worded])


def uninformative(
    table: Table, columns: list[Column], target: Column, how: Screening
) -> tuple[dict[str, str], dict[str, str]]:
    """From the values: the reasons to leave columns out, and doubts about some that stay."""
    filled = table.chunks.pick([at for at, size in enumerate(table.sizes) if size])
    look = filled.reduce(partial(_Look.of, columns, target))
    n = sum_of(table, how.frequency) if how.frequency else table.n
    reasons: dict[str, str] = {}
    doubts: dict[str, str] = {}
    for column in columns:
        name, found = column.name, table.profiles[column.name]
        whole = column.kind == "number" and name in look.whole
        counts = whole and name in look.distinct and found.high - found.low == n - 1
        left = look.unexplained[name] if n >= _FEW and not column.levels else 1.0
        if len(column.levels) == 1 or (found.low >= found.high and not column.levels):
            has_gaps = how.missing == "fill" and _filled(found) < table.n  # which tell rows apart
            reasons |= {} if has_gaps else {name: CONSTANT}
        elif counts and _ROW_NUMBER.match(name):
            reasons[name] = "is a row number"
        elif whole and name in look.identifiers:
            reasons[name] = "is an identifier"
        elif left < _EXACT:
            reasons[name] = _RESTATES
        elif left < _NEAR:
            doubts[name] = "follows the target so closely that it may restate it"
        elif counts and n >= _FEW:
            doubts[name] = "counts the rows, so it may be only a row number"
        elif whole and name in look.distinct and n >= _FEW and _SERIAL.search(name):
            doubts[name] = "never repeats, so it may be only an identifier"
    order = {column.name: at for at, column in enumerate([target, *columns])}
    levels = {column.name: column.levels for column in columns}
    half = _filled(table.profiles[target.name]) / 2
    sparse = {name for name in levels if _filled(table.profiles[name]) <= half}
    for a, b in sorted(look.pairs, key=lambda names: [order[name] for name in names]):
        sources = {source for source, _ in look.pairs[a, b]}
        images = Counter(image for _, image in look.pairs[a, b])
        # Each value of a gives one of b, and often enough that it is not chance.
        decides = len(sources) == images.total() and len(images) > 1
        often = n >= max(_FEW, 1.5 * len(sources)) and not sparse & {a, b}
        if not (decides and often) or a in reasons or b in reasons:
            continue
        recodes = len(images) == len(sources)
        many_codes = IDENTIFIER.search(a) and len(sources) > _FEW_LEVELS  # few may be treatments
        first, later = sorted((a, b), key=order.__getitem__)
        if b == target.name:
            reasons |= {a: _RESTATES} if recodes else {}
        elif min(images.values()) > 1 and (_SUBJECT.match(a) or many_codes):
            reasons[a] = f"would hide the effect of {quote(b)} (see --cluster and --features)"
        elif not recodes:
            doubts[a] = f"decides {quote(b)}, and so may hide its effect"
        elif _spelled_alike(levels[a], levels[b], look.pairs[a, b]):
            reasons[later] = f"only repeats {quote(first)}"
        else:  # either may be the treatment, but a category says all that its numbers do
            kept, spare = (first, later) if levels[first] else (later, first)
            doubts[spare] = f"recodes {quote(kept)}, so one of the two may be redundant"
    return reasons, doubts


def _spelled_alike(
    short: tuple[str, ...], long: tuple[str, ...], pairs: set[tuple[float, float]]
) -> bool:
    """Whether two categories have the same labels, or one spells out the other's initials."""
    return bool(short and long) and all(long[int(b)].startswith(short[int(a)]) for a, b in pairs)


@dataclass(frozen=True)
class _Look:
    """Looks at chunks add. The sets name the columns whose samples are so."""

    whole: set[str]
    distinct: set[str]
    # By their names and all their values.
    identifiers: set[str]
    # The most that a line through each column leaves of the target; NaN where nothing varies.
    unexplained: dict[str, float]
    # The pairs of values in two columns, unless a chunk shows that the first does not decide.
    pairs: dict[tuple[str, str], set[tuple[float, float]]]

    @classmethod
    def of(cls, columns: list[Column], target: Column, chunk: Chunk) -> "_Look":
        values = {column.name: as_floats(column, chunk) for column in (target, *columns)}
        names = np.array([column.name for column in columns], object)
        y, sample = values[target.name], np.array([values[name][:_SAMPLE] for name in names])
        ordered = np.sort(sample, axis=1)
        sizes = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
        left = _unexplained(sample, y[:_SAMPLE])
        for at in np.flatnonzero(~(left >= _EXACT)):
            left[at] = _unexplained(values[names[at]][None], y)[0]
        size = dict(zip(names, sizes, strict=True)) | {target.name: len(target.levels) or np.inf}
        own = {
            c.name: len(c.levels) or MAX_LEVELS * bool(IDENTIFIER.search(c.name)) for c in columns
        }
        pairs = {
            (a.name, b.name): found
            for b in (target, *columns * (len(columns) <= _COMPARED))
            for a in columns
            if a is not b and (most := own[a.name] or len(b.levels))
            if own[a.name] or most <= MAX_CLASSES
            if max(size[a.name], size[b.name]) <= most
            if (found := _pairs(values[a.name], values[b.name], most)) is not None
        }
        whole, distinct = ~np.any(sample % 1 > 0, axis=1), sizes == sample.shape[1]
        identifiers = {n for n in names[whole] if IDENTIFIER.search(n) and _names_rows(values[n])}
        unexplained = dict(zip(names, left, strict=True))
        return cls({*names[whole]}, {*names[distinct]}, identifiers, unexplained, pairs)

    def __add__(self, other: "_Look") -> "_Look":
        return _Look(
            self.whole & other.whole,
            self.distinct & other.distinct,
            self.identifiers & other.identifiers,
            {n: np.fmax(left, other.unexplained[n]) for n, left in self.unexplained.items()},
            {key: own | other.pairs[key] for key, own in self.pairs.items() if key in other.pairs},
        )


def _pairs(x: Floats, y: Floats, most: int) -> set[tuple[float, float]] | None:
    """The distinct pairs, if they are few and x decides y. Nearly always, a sample says no."""
    for rows in (slice(_SAMPLE), slice(None, None, len(x) // _SAMPLE + 1), slice(None)):
        joined = x[rows] + 1j * y[rows]
        pairs = np.unique(joined[~np.isnan(joined)])
        if len(pairs) > most or np.any(pairs.real[1:] == pairs.real[:-1]):
            return None
    return set(zip(pairs.real.tolist(), pairs.imag.tolist(), strict=True))


def as_floats(column: Column, chunk: Chunk) -> Floats:
    """Its numbers, or its levels' codes, with NaN for a gap."""
    if not column.levels:
        return chunk.values(column)
    codes = chunk.cells[column.name].codes(column)
    return np.where(codes < 0, np.nan, codes)


@np.errstate(all="ignore")
def _unexplained(columns: Floats, y: Floats) -> Floats:
    """For each row of `columns`: the share of y that a line leaves, with either logged or not."""
    present, shares = ~np.isnan(columns + y), []
    size = present.sum(axis=1, keepdims=True)
    for pair in ((columns, y), (columns, np.log(y)), (np.log(columns), y)):
        a, b = (np.where(present, values, 0.0) for values in pair)
        a, b = (present * (v - v.sum(axis=1, keepdims=True) / size) for v in (a, b))
        left = b - a * (np.vecdot(a, b) / np.vecdot(a, a))[:, None]
        one_is_flat = a.any(axis=1) != b.any(axis=1)
        shares.append(np.where(one_is_flat, 1.0, np.vecdot(left, left) / np.vecdot(b, b)))
    return np.fmin.reduce(shares)
