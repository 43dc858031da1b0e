"""What all the cells of a column say about its kind and its format."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lineal.data import Floats, lazy
from lineal.reading.cells import WAYS, Cells, Numbers, Texts, level_of
from lineal.reading.column import Column, Kind
from lineal.reading.dates import (
    DAY_FIRST,
    DOTTED,
    DOUBTED,
    HALF_DAY,
    MONTH_FIRST,
    NO_DATE,
    NO_YEAR,
    SHORT_YEAR,
    YEAR_FIRST,
)
from lineal.reading.names import fold
from lineal.reading.spelling import INTERVAL, MARKED, are_quantities, is_missing

_TYPED_TAGS = {
    "number": ("filled", "typed", "numeric", *WAYS["number"]),
    "date": ("filled", "typed", "dated", *WAYS["date"]),
    "other": ("filled", "typed", "other"),
}
# A spelling is a slip when the level's usual spelling is this many times as common.
_SLIP = 5
# Of a column's texts, unless all are asked for. Free text would take as much room as the table.
_MOST_LISTED = 20_000
# Beside one of these, "NA" is North America or Namibia. IT, FR and MZ mean too many other things.
_PLACES = re.compile("EUR?|EMEA|APAC|APJ|LATAM|AMER|ASIA|ROW|US|GB|UK|JP|KR|MX|Z[AMW]|BW|KE|[NT]Z")
# As in "18-24", and in "65+" or "5 or more".
_RANGE = re.compile(r"(\d+)[kKM%]? ?(?:[-–~]|to) ?\D?(\d+)\D*$")
_OPEN = re.compile(r"\d[ \w]*(?:\+|plus|more|less|over|under|above|이상|以上)\D*$|^[<>≤≥].*\w{4}$")
# Among a few, "06:00" names a shift and "1:20" a dilution.
_SLOT = re.compile(rf"\d+:\d\d|{HALF_DAY}|\D*")
# Labels are no more than this, and bands have no more single values between them.
_MOST_LABELS, _MOST_POINTS = 25, 12


@dataclass
class ColumnProfile:
    """Add the profiles of pieces to get a table's."""

    # Cells by tag: "filled" (neither empty nor a missing marker), "typed" (not text), "numeric",
    # "marked" (that, or nearly), "dated", each way of reading, "short" (from 10 to 999 by either
    # mark), "padded" (as 1.200), "zero", "zeroed" (as 1:05), "trailing" (with the minus last) and
    # "suffixed" (with the usual letters last, but no decade).
    # Distinct texts: "figures" and "words".
    # Flags: "infinite", "duration", "dashed", "other" (lists or records), "many" (texts to list).
    counts: dict[str, int]
    # The range of its numbers or dates, by any way of reading.
    low: float
    high: float
    texts: Counter[str] = field(default_factory=Counter)
    units: frozenset[str] = frozenset()
    # For "number" and "date", a cell whose two readings differ.
    doubts: dict[str, str] = field(default_factory=dict)
    declared: tuple[str, ...] | None = None
    # The years that were read from two digits: the last two, and where they may be, the first.
    short_years: frozenset[int] = frozenset()
    first_years: frozenset[int] = frozenset()
    # The counts and doubts of each file that has numbers or dates as text, by its label.
    parts: dict[str, "ColumnProfile"] = field(default_factory=dict)

    @classmethod
    def of(cls, cells: Cells, list_all: bool, part: str) -> "ColumnProfile":
        """The profile of one piece of the `part` with that label."""
        if isinstance(cells, Numbers):
            counts = dict.fromkeys(_TYPED_TAGS[cells.kind], len(cells.values) - cells.missing)
            counts["infinite"] = cells.low == -np.inf or cells.high == np.inf
            return cls(counts | {"duration": cells.duration}, cells.low, cells.high)
        sizes = cells.sizes()
        found = cls(_count(cells, sizes), np.inf, -np.inf, units=cells.units)
        found.declared, found.counts["dashed"] = cells.declared, cells.dashed
        if cells.readings:
            found._read(cells)
            found.parts[part] = cls(dict(found.counts), found.low, found.high, doubts=found.doubts)
        if list_all or len(sizes) <= _MOST_LISTED:
            for text, size in zip(cells.texts.to_list(), sizes.tolist(), strict=True):
                found.texts[text] += size
        else:
            found.counts["many"] = 1
        return found

    def _read(self, cells: Texts) -> None:
        for kind in WAYS:
            if len(differing := np.flatnonzero(cells.doubted(kind))):
                self.doubts[kind] = cells.texts.gather(differing).sort()[0]
        read = Numbers.of(cells.any_reading("date" if self._is_dated else "number"))
        self.low, self.high = read.low, read.high
        if self._is_dated:
            self.short_years = _years(cells.readings[SHORT_YEAR])
            self.first_years = _years(cells.readings[YEAR_FIRST])

    def __getitem__(self, tag: str) -> int:
        return self.counts.get(tag, 0)

    def absorb(self, other: "ColumnProfile", list_all: bool) -> None:
        """Add another piece's profile to this."""
        for tag, number in other.counts.items():
            self.counts[tag] = self[tag] + number
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.units |= other.units
        self.short_years |= other.short_years
        self.first_years |= other.first_years
        self.doubts = other.doubts | self.doubts
        for label, part in other.parts.items():
            if self.parts.setdefault(label, part) is not part:
                self.parts[label].absorb(part, list_all=False)
        if other.declared not in (None, self.declared):
            self.declared = tuple(dict.fromkeys((*(self.declared or ()), *(other.declared or ()))))
        if list_all or not self["many"]:
            self.texts.update(other.texts)
            self.counts["many"] = self["many"] or len(self.texts) > _MOST_LISTED

    def way(self, kind: Kind) -> Any:
        """The decimal mark, or the order of dates, that fits more cells than the other."""
        one, other = WAYS[kind]
        return None if self[one] == self[other] else max(one, other, key=self.__getitem__)

    def readable(self, kind: Kind) -> int:
        """How many cells are numbers, or dates, by the way of reading that fits most."""
        return self[self.way(kind) or WAYS[kind][0]]

    @property
    def _is_dated(self) -> bool:
        return max(self["dated"], self[YEAR_FIRST]) > 0.75 * self["filled"]

    @lazy
    def kind(self) -> Kind:
        """Either "number" or "date", if most cells or nearly all distinct texts are; or "text"."""
        filled, texts = self["filled"], self.present_texts()
        if self.declared is not None:
            return "text"
        if self._is_dated:
            doubted = self[NO_DATE] and self[DOTTED] + self[NO_YEAR]
            return "text" if doubted or (not self["typed"] and _are_seasons(texts)) else "date"
        values = np.inf if self["many"] or self["typed"] else len(texts)
        # Labels are few, and repeat.
        is_few = values <= 6 or (
            values <= _MOST_LABELS and 2 * max(values, self["suffixed"]) <= filled
        )
        if is_few and (_are_bands(texts) or all(map(_SLOT.fullmatch, texts))):
            return "text"
        # Two values give one model either way. Beside words, "<5" and ">10" are bands.
        marked = self["marked"] > 0.75 * filled and values > (3 if self["words"] else 2)
        varied = self["figures"] > 5 * self["words"] and not is_few
        return "number" if 2 * self["numeric"] > filled or marked or varied else "text"

    @property
    def doubted_forms(self) -> tuple[str, ...]:
        """Its form as dates, if it may be something else. One version such as 1.2.10 is enough."""
        shown = (p for p in DOUBTED if self[p] and (p == DOTTED or self[p] == self["filled"]))
        return tuple(DOUBTED[pattern] for pattern in shown)

    @property
    def is_typed(self) -> bool:
        """Whether no cell came as text, so that there is no spelling to judge."""
        return self["typed"] == self["filled"]

    def is_levels(self, levelled: bool) -> bool:
        """Whether it is text; or, where the user asks for levels, numbers would not keep them."""
        kind = self.kind
        if kind == "text" or not levelled:
            return kind == "text"
        if self.readable(kind) < self["filled"] or max(-self.low, self.high) >= 2**53:
            return True
        if kind == "date":
            return bool(self.doubted_forms)
        digits = (text for text in self.texts if re.fullmatch(r"[-+]?\d+([.eE]\d+)?", text))
        changed = any(level_of(float(text)) != re.sub(r"\.0+$", "", text) for text in digits)
        return changed or bool(self["trailing"] or self.units - {""})

    def needs_text(self, levelled: bool) -> bool:
        """Whether some pieces were read as numbers in a way that the others put in doubt."""
        if not self["typed"] or self["other"] or (self.is_typed and not levelled):
            return False
        if self.is_levels(levelled):
            return not self["many"]
        return "number" in self.doubts or self[","] > self["."] or bool(self["dashed"])

    def present_texts(self) -> dict[str, int]:
        """The texts that do not mean "missing", with the number of cells that hold each."""
        declared = self.declared is not None
        sizes = {text: size for text, size in self.texts.items() if not is_missing(text, declared)}
        if self.texts["NA"] and any(map(_PLACES.fullmatch, sizes)):
            sizes["NA"] = self.texts["NA"]
        return sizes

    def as_levels(self, name: str, as_written: bool = False) -> Column:
        """The column as text or booleans, with every level that it holds."""
        sizes = self.present_texts()
        ranks = {level: rank for rank, level in enumerate(self.declared or ())}
        if self.kind == "number" and all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in sizes):
            ranks = {text: rank for rank, text in enumerate(sorted(sorted(sizes), key=float))}
        levels = sorted(sizes, key=lambda text: (ranks.get(text, len(ranks)), text))
        if sizes and all(text.lower() in ("true", "false") for text in sizes):
            truths = [text.title() for text in levels]
            return Column(
                name, "boolean", tuple(dict.fromkeys(truths if ranks else sorted(truths)))
            )
        spellings = {} if as_written or self.declared is not None else _slips(sizes)
        levels = [level for level in levels if level not in spellings]
        return Column(name, "text", tuple(levels), tuple(sorted(spellings.items())))


def _count(cells: Texts, sizes: np.ndarray) -> dict[str, int]:
    readings, filled = cells.readings, ~cells.markers
    if not cells.hopeful:
        return {"filled": int(sizes @ filled), "words": int(np.count_nonzero(filled))}
    masks = {way: ~np.isnan(values) for way, values in readings.items()} | {"filled": filled}
    numeric = masks["numeric"] = masks["."] | masks[","] if "." in masks else filled & False
    marked = cells.texts.str.contains(MARKED) & ~cells.texts.str.contains(INTERVAL)
    figures = masks["marked"] = numeric | (marked.to_numpy() & filled)
    if DAY_FIRST in masks:
        masks["dated"] = masks[DAY_FIRST] | masks[MONTH_FIRST]
        masks |= {p: cells.texts.str.contains(p).to_numpy() for p in (*DOUBTED, NO_DATE)}
    if (filled & ~figures & ~masks.get("dated", figures)).any():
        worded, suffixed = are_quantities(cells.texts)
        figures = figures | (worded | suffixed).to_numpy()
        masks["suffixed"] = (suffixed & ~cells.texts.str.contains("0[s대代]$")).to_numpy()
    if "." in masks:
        least, most = np.sort(np.abs([readings["."], readings[","]]), axis=0)
        masks["short"] = (least == most) & (least >= 10) & (least < 1000)
        masks["padded"] = (least < most) & (np.round(most, -1) == most)
        masks["zero"] = (least == 0) & cells.texts.str.contains("0").to_numpy()
        masks["zeroed"] = cells.texts.str.contains("^0|:0").to_numpy()
        masks["trailing"] = cells.texts.str.ends_with("-").to_numpy() & numeric
    return {tag: int(sizes[mask].sum()) for tag, mask in masks.items()} | {
        "figures": int(figures.sum()),
        "words": int((filled & ~figures).sum()),
        "infinite": any(np.isinf(values).any() for values in readings.values()),
    }


def _years(days: Floats) -> frozenset[int]:
    years = days[~np.isnan(days)].astype(int).astype("M8[D]").astype("M8[Y]").astype(int)
    return frozenset((1970 + np.unique(years)).tolist())


def _are_seasons(texts: Collection[str]) -> bool:
    """As 2007-08 and 2008-09 are."""
    spans = (re.fullmatch(r"(\d{4})[-/](\d\d)", text) for text in texts)
    return len(texts) > 1 and all(at and (int(at[1]) + 1) % 100 == int(at[2]) for at in spans)


def _are_bands(texts: Collection[str]) -> bool:
    """Whether they cut a scale into parts, as "0", "1-2" and "3+" do. Lone values leave no gap."""
    ends = {int(end) for found in map(_RANGE.search, texts) if found for end in found.groups()}
    others = [text for text in texts if not (_RANGE.search(text) or _OPEN.search(text))]
    points = {float(found[0]) for text in others if (found := re.match(r"\d+(\.\d+)?", text))}
    counting = len(points) <= _MOST_POINTS and all(np.diff(sorted(points)) == 1)
    return len(others) < len(texts) and counting and ends.isdisjoint(points)


def look_alikes(texts: Iterable[str]) -> list[list[str]]:
    """The groups of texts that differ only in case, width or a final full stop."""
    alike = defaultdict(list)
    for text in texts:
        alike[fold(text).removesuffix(".")].append(text)
    return [group for group in alike.values() if len(group) > 1]


def _slips(sizes: dict[str, int]) -> dict[str, str]:
    """Rare spellings of a word. Case may mean something in "mW", "aabb", "ABC" and "SOX2"."""
    slips: dict[str, str] = {}
    for texts in look_alikes(sizes):
        usual = max(texts, key=sizes.__getitem__)
        letters = 3 if any(map(str.isupper, texts)) else 2
        is_word = len(set(usual.lower())) > letters or usual.lower() in ("yes", "no")
        plain = all(t in (t.lower(), t.upper(), t.title(), t.capitalize()) for t in texts)
        if is_word and plain and not re.search(r"[^\W\d]\d", usual):
            slips |= {text: usual for text in texts if _SLIP * sizes[text] <= sizes[usual]}
    return slips
