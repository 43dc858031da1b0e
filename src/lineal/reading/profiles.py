"""What all the cells of a column say about its kind and its format."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lineal.errors import DataError
from lineal.limits import MAX_LEVELS
from lineal.notes import quote
from lineal.reading.cells import Cells, Numbers, Texts
from lineal.reading.column import Column, Kind
from lineal.reading.names import fold
from lineal.reading.spelling import CURRENCY, DAY_FIRST, MONTH_FIRST, is_missing

WAYS = {"number": (".", ","), "date": (DAY_FIRST, MONTH_FIRST)}
_TYPED_TAGS = {
    kind: ("filled", "typed", "unlisted", *tags)
    for kind, tags in (WAYS | {"number": ("numeric", ".", ","), "other": ("other",)}).items()
}
# A spelling is a slip when the level's usual spelling is this many times as common.
_SLIP = 5
# Beside one of these, "NA" is North America or Namibia.
_REGIONS = frozenset({"EU", "EMEA", "APAC", "LATAM", "AF", "OC", "ZA", "BW"})


@dataclass(slots=True)
class ColumnProfile:
    """Add the profiles of pieces to get a table's."""

    # Cells by tag: "filled" (neither empty nor a missing marker), "typed" (not text), "numeric",
    # each way of reading, "short" (whole numbers below 1000) and "unlisted" (absent from `texts`).
    # Distinct texts: "figures" and "words". Flags: "infinite", "declared" (as a category), "other"
    # (lists or records) and "many" (too varied to list).
    counts: dict[str, int]
    texts: Counter[str] = field(default_factory=Counter)
    units: frozenset[str] = frozenset()
    # For "number" and "date", a cell whose two readings differ.
    doubts: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, cells: Cells, list_all: bool) -> "ColumnProfile":
        """The profile of one piece. Texts are listed where they may turn out to be levels."""
        if isinstance(cells, Numbers):
            counts = dict.fromkeys(_TYPED_TAGS[cells.kind], len(cells.values) - cells.missing)
            counts["infinite"] = cells.low == -np.inf or cells.high == np.inf
            return cls(counts)
        sizes = np.bincount(cells.positions, minlength=len(cells.texts))
        found = cls(_count(cells, sizes), units=cells.units)
        for kind, (one, other) in WAYS.items():
            if one in cells.readings:
                a, b = cells.readings[one], cells.readings[other]
                if len(differing := np.flatnonzero((a < b) | (a > b))):
                    found.doubts[kind] = cells.texts.gather(differing).sort()[0]
        if not list_all and found.kind != "text":
            found.counts["unlisted"] = found["filled"]
        elif not list_all and len(sizes) > 2 * MAX_LEVELS:
            found.counts["many"] = 1
        else:
            for text, size in zip(cells.texts.to_list(), sizes.tolist(), strict=True):
                found.texts[text] += size
        return found

    def __getitem__(self, tag: str) -> int:
        return self.counts.get(tag, 0)

    def absorb(self, other: "ColumnProfile", list_all: bool) -> None:
        """Add another piece's profile to this."""
        for tag, number in other.counts.items():
            self.counts[tag] = self[tag] + number
        self.units |= other.units
        self.doubts = other.doubts | self.doubts
        if list_all or not self["many"]:
            self.texts.update(other.texts)
            self.counts["many"] = self["many"] or len(self.texts) > 2 * MAX_LEVELS

    def readable(self, kind: str) -> int:
        """How many cells are numbers, or dates, by the way of reading that fits most."""
        one, other = WAYS[kind]
        return max(self[one], self[other])

    @property
    def kind(self) -> Kind:
        """Either "number" or "date", if most cells or nearly all distinct texts are; or "text"."""
        if self.readable("date") > 0.75 * self["filled"]:
            return "date"
        numeric = 2 * self["numeric"] > self["filled"] or self["figures"] > 20 + 5 * self["words"]
        return "number" if numeric and not self["declared"] else "text"

    def is_levels(self, levelled: bool) -> bool:
        """Whether the column is text; or, where the user asks for levels, holds any word."""
        kind = self.kind
        return kind == "text" or (levelled and self.readable(kind) < self["filled"])

    def needs_text(self, levelled: bool) -> bool:
        """Whether some pieces were read in a way that the others put in doubt."""
        if self.is_levels(levelled):
            return bool(self["unlisted"]) and not self["many"] and not self["other"]
        return bool(self["typed"]) and ("number" in self.doubts or self[","] > self["."])

    def present_texts(self) -> dict[str, int]:
        """The texts that do not mean "missing", with the number of cells that hold each."""
        sizes = {text: size for text, size in self.texts.items() if not is_missing(text)}
        if self.texts["NA"] and not _REGIONS.isdisjoint(sizes):
            sizes["NA"] = self.texts["NA"]
        return sizes

    def as_levels(self, name: str) -> Column:
        """The column as text or booleans, with every level that it holds."""
        sizes = self.present_texts()
        if sizes and all(text.lower() in ("true", "false") for text in sizes):
            return Column(name, "boolean", tuple(sorted({text.title() for text in sizes})))
        spellings = _slips(sizes)
        levels = tuple(sorted(sizes.keys() - spellings.keys()))
        return Column(name, "text", levels, tuple(sorted(spellings.items())))

    def as_numbers(self, name: str, otherwise: str | None) -> Column:
        """The column as numbers. `otherwise` is the decimal mark if its own cells do not say."""
        mark = self._way("number")
        if mark is None and "number" in self.doubts:
            mark = otherwise or ("." if self.units & {"$", "£", "₩", "¥", "원"} else None)
            if mark is None:
                raise DataError(
                    f"Column {quote(name)} holds {quote(self.doubts['number'])}, whose mark may "
                    "be for decimals or for thousands. Give the decimal mark: --decimal . or "
                    "--decimal ,"
                )
        if self.units:
            self._check_units(name)
        return Column(name, "number", decimal=mark or ("," if otherwise == "," else None))

    def as_dates(self, name: str, otherwise: str | None) -> Column:
        """The column as dates. `otherwise` is a format that says whether the day comes first."""
        order = self._way("date")
        if order is None and "date" in self.doubts:
            if (lead := re.match("%-?([dem])", otherwise or "")) is None:
                raise DataError(
                    f"Column {quote(name)} holds dates such as {quote(self.doubts['date'])}, where "
                    f"the day or the month may come first. Give --date-format {DAY_FIRST} or "
                    f"--date-format {MONTH_FIRST}"
                )
            order = MONTH_FIRST if lead[1] == "m" else DAY_FIRST
        return Column(name, "date", date_format=order)

    def _way(self, kind: str) -> Any:
        one, other = WAYS[kind]
        return None if self[one] == self[other] else max(one, other, key=self.__getitem__)

    def _check_units(self, name: str) -> None:
        units = sorted(self.units - {""})
        bare = "" in self.units or self["typed"]
        if len(units) > 1 or (units and bare and not re.fullmatch(CURRENCY, units[0])):
            other = quote(units[1]) if len(units) > 1 else "no unit"
            raise DataError(
                f"Column {quote(name)} mixes numbers in {quote(units[0])} with numbers in {other}. "
                "Write them all in one unit, or leave the column out with --features."
            )


def _count(cells: Texts, sizes: np.ndarray) -> dict[str, int]:
    readings, filled = cells.readings, ~cells.markers
    masks = {way: ~np.isnan(values) for way, values in readings.items()} | {"filled": filled}
    numeric = masks["numeric"] = masks["."] | masks[","] if "." in masks else filled & False
    if "." in masks:
        masks["short"] = (readings["."] == readings[","]) & (np.abs(readings["."]) < 1000)
    return {tag: int(sizes[mask].sum()) for tag, mask in masks.items()} | {
        "figures": int(numeric.sum()),
        "words": int((filled & ~numeric).sum()),
        "infinite": any(np.isinf(values).any() for values in readings.values()),
        "declared": cells.declared,
    }


def _slips(sizes: dict[str, int]) -> dict[str, str]:
    """Rare spellings that differ from a level only in case, width or a final full stop."""
    alike = defaultdict(list)
    for text in sizes:
        if len(set(key := fold(text).removesuffix("."))) > 1:  # "Aa" is no slip for "AA"
            alike[key].append(text)
    slips: dict[str, str] = {}
    for texts in alike.values():
        usual = max(texts, key=sizes.__getitem__)
        slips |= {text: usual for text in texts if _SLIP * sizes[text] <= sizes[usual]}
    return slips
