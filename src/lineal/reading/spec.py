"""What the user asks of a table: how to read it, and which model to learn from it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from lineal.errors import LinealError

# Called from any thread, with the pieces read so far and their total.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what is otherwise worked out from the file."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    # A name, or a position from 1.
    sheet: str | int | None = None
    skip_rows: int | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.date_format is not None and not re.search("%[YyFDs]", str(self.date_format)):
            raise LinealError(
                f"--date-format is a format such as %d/%m/%Y, not {self.date_format!r}."
            )
        rows = self.skip_rows
        if rows is not None and not (isinstance(rows, Integral) and rows >= 0):
            raise LinealError(f"--skip-rows is a whole number from 0, not {rows!r}.")


@dataclass(frozen=True)
class Spec:
    """The columns of a model and the treatment of its rows."""

    target: str | None = None
    features: Sequence[str] | None = None
    formula: str | None = None
    family: str | None = None
    positive: Any = None
    weights: str | None = None
    cluster: str | None = None
    groups: str | None = None
    missing: str = "drop"
    intercept: bool = True
    # Whether a category's first level is the baseline, as in an unpenalised fit.
    drop_first: bool = True
    test_size: float | None = None
    # Whether the held-out rows are the last ones.
    ordered: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.formula is None and self.target is None:
            raise LinealError("Name the column to predict with --target, or give a --formula.")
        if self.formula is not None and (self.target is not None or self.features is not None):
            raise LinealError("--formula takes the place of --target and --features: give one.")
        share = self.test_size
        if share is not None and not (isinstance(share, Real) and 0 < share < 1):
            raise LinealError(f"--test-size is a share between 0 and 1, not {share!r}.")
        if not (isinstance(self.seed, Integral) and self.seed >= 0):
            raise LinealError(f"--seed is a whole number from 0, not {self.seed!r}.")


AS_FOUND = ReadOptions()
