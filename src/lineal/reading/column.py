"""A raw column as a model knows it: its kind, its levels, and how its cells are written."""

from dataclasses import dataclass
from math import isfinite
from typing import Any, Literal

import numpy as np

from lineal.data import lazy
from lineal.errors import DataError

Kind = Literal["number", "date", "text", "boolean"]


@dataclass(frozen=True)
class Column:
    """A raw column. A date's value is its days since 1970-01-01, with the time as a fraction."""

    name: str
    kind: Kind
    # Text is in its declared or else code-point order; booleans are "False" and "True".
    levels: tuple[str, ...] = ()
    # Rare spellings in the training rows, each with the level that it was taken for.
    spellings: tuple[tuple[str, str], ...] = ()
    # How the training file was written, which new data must not contradict.
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    # Stands in for a missing value, before any transform.
    fill: float | None = None
    # The range in the training rows.
    low: float | None = None
    high: float | None = None
    # The currency or unit of its numbers: "" for none, and None where that is not known.
    unit: str | None = None
    # Whether its numbers came as durations or times of day, and so count days.
    duration: bool = False
    # Its name in the training frame, where that had outer spaces or another Unicode form.
    header: str | None = None
    # The least and most hours that its times were ahead of UTC, if terms read their clocks.
    zones: tuple[float, float] | None = None
    # The zones that they may be in. If there are any, these settle each day's offset instead.
    time_zones: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require((self.low is None) == (self.high is None), "a range has one end")
        if self.levels or self.spellings:
            known = set(self.levels)
            require(len(known) == len(self.levels), "a level is listed twice")
            require(known >= {level for _, level in self.spellings}, "a spelling has no level")
            if self.kind == "boolean":
                require(known <= {"False", "True"}, "a boolean has other levels")
            elif self.kind != "text":
                require(all(isfinite(float(level)) for level in known), "a level is not finite")

    @property
    def is_flag(self) -> bool:
        """Whether its numbers run from 0 to 1, so that booleans may stand for them."""
        ends = {self.low, self.high} <= {0, 1, None}
        return self.kind == "number" and ends and {*self.levels} <= {"0", "1"}

    @lazy
    def codes(self) -> dict[str, int]:
        """Each level's position, by each way to write it."""
        codes = {level: code for code, level in enumerate(self.levels)}
        others = {spelling: codes[level] for spelling, level in self.spellings}
        others |= {f"{level}.0": code for level, code in codes.items() if level.isdigit()}
        if self.kind == "boolean":
            others |= {str(int(level == "True")): code for level, code in codes.items()}
            others |= {level.lower(): code for level, code in codes.items()}
        if self.kind == "number":  # as a column of 32-bit numbers holds them
            fractions = {level: code for level, code in codes.items() if "." in level}
            others |= {repr(float(np.float32(level))): code for level, code in fractions.items()}
        return others | codes

    def value_of(self, level: str) -> Any:
        """A level as the text, boolean or number that it stands for."""
        if self.kind == "boolean":
            return level == "True"
        if self.kind == "text":
            return level
        number = float(level)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise DataError(f"The schema is not valid: {otherwise}")
