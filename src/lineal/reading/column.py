"""A raw column as a model knows it: its kind, its levels, and how its cells are written."""

from dataclasses import dataclass
from math import isfinite
from typing import Any, Literal

from lineal.errors import DataError

Kind = Literal["number", "date", "text", "boolean"]


@dataclass(frozen=True)
class Column:
    """A raw column. A date's value is its days since 1970-01-01, with the time as a fraction."""

    name: str
    kind: Kind
    # Text is in code-point order; booleans are "False" and "True"; numbers in C() ascend.
    levels: tuple[str, ...] = ()
    # Rare spellings in the training rows, each with the level that it was taken for.
    spellings: tuple[tuple[str, str], ...] = ()
    # How the training file was written, which settles a new file that is ambiguous.
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    # Stands in for a missing value, before any transform.
    fill: float | None = None
    # The range in the training rows.
    low: float | None = None
    high: float | None = None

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
