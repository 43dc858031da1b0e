"""The kinds of factor that terms are products of: records, saved with what they have learned."""

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Literal, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np

from lineal.data import Floats, Indices, Mask, Source
from lineal.limits import MAX_POWER
from lineal.reading.column import Column, require
from lineal.terms.expression import Expression, Inputs, call, slope_of, value_of


class TrainingColumns(NamedTuple):
    """What a factor may learn from: the training rows, and no others."""

    # With their levels, ranges and fills.
    columns: Mapping[str, Column]
    # A column's numbers, part by part. Those that are missing are NaN.
    values: Callable[[str], Source[Floats]]


class Factor(msgspec.Struct, frozen=True, tag_field="kind"):
    """One or more columns of numbers, made from a raw column. A kind must give its expressions."""

    column: str

    @property
    def name(self) -> str:
        """Of the factor as a whole."""
        return self.column

    def learn(self, training: TrainingColumns) -> Self:
        """With its learned state filled in."""
        return self

    def names(self) -> tuple[str, ...]:
        """One for each column that it gives."""
        return (self.name,)

    def expressions(self) -> tuple[Expression, ...]:
        """One for each column that it gives."""
        raise NotImplementedError

    def columns(self, inputs: Inputs) -> list[Floats]:
        """Their values."""
        return [value_of(expression, inputs) for expression in self.expressions()]

    def derivative(self, inputs: Inputs) -> list[Floats]:
        """Their slopes in the raw column."""
        ones = np.ones_like(inputs[self.column])
        return [ones * slope_of(each, inputs, self.column) for each in self.expressions()]

    def undefined(self, values: Floats) -> Mask | None:
        """The raw values that give no number, if any can."""
        return None

    def check(self, column: Column) -> None:
        """Refuse a record that its column cannot give, as one from a file may be."""
        require(column.kind in ("number", "date"), "a term does not fit its column")


class Power(Factor, frozen=True, tag="power"):
    """`x`, or `x^2` and so on."""

    exponent: Annotated[int, msgspec.Meta(ge=1, le=MAX_POWER)] = 1

    @property
    def name(self) -> str:
        return self.column if self.exponent == 1 else f"{self.column}^{self.exponent}"

    def expressions(self) -> tuple[Expression, ...]:
        return (self.column if self.exponent == 1 else call("power", self.column, self.exponent),)


class Transformed(Factor, frozen=True, tag="transformed"):
    """`log(x)` or `sqrt(x)`."""

    function: Literal["log", "sqrt"]

    @property
    def name(self) -> str:
        return f"{self.function}({self.column})"

    def expressions(self) -> tuple[Expression, ...]:
        return (call(self.function, self.column),)

    def undefined(self, values: Floats) -> Mask:
        return values <= 0 if self.function == "log" else values < 0


class Levels(Factor, frozen=True, tag="levels"):
    """An indicator for each of `levels`. A level of the column that has none is the baseline.

    Indicators are never written out one by one, so they have positions in place of expressions.
    """

    levels: tuple[str, ...] = ()

    def learn(self, training: TrainingColumns) -> "Levels":
        return Levels(self.column, training.columns[self.column].levels)

    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}[{level}]" for level in self.levels)

    def positions(self, column: Column) -> Indices:
        """For each of the column's levels, the position of its indicator, or −1."""
        places = {level: place for place, level in enumerate(self.levels)}
        return np.array([places.get(level, -1) for level in column.levels], np.intp)

    def check(self, column: Column) -> None:
        own = set(self.levels)
        known = own <= set(column.levels) and len(own) == len(self.levels)
        require(column.levels and known, "a term does not fit its column")


# The kinds that a model file may hold.
AnyFactor: TypeAlias = Power | Transformed | Levels
# A product of factors. It has a term for each combination of their columns.
Effect: TypeAlias = tuple[AnyFactor, ...]


class Function(NamedTuple):
    """What a formula may call. `make` takes the column, and a whole number if there is a `most`."""

    usage: str
    make: Callable[..., list[AnyFactor]]
    most: int = 0


FUNCTIONS = {
    "poly": Function("poly(x, k)", lambda x, k: [Power(x, n + 1) for n in range(k)], MAX_POWER),
    "log": Function("log(x)", lambda x: [Transformed(x, "log")]),
    "sqrt": Function("sqrt(x)", lambda x: [Transformed(x, "sqrt")]),
    "C": Function("C(x)", lambda x: [Levels(x)]),
}


def name_of(effect: Effect) -> str:
    """As in `x:city`."""
    return ":".join(factor.name for factor in effect)


def levels_in(effect: Iterable[Factor]) -> list[Levels]:
    """Its factors that are indicators."""
    return [factor for factor in effect if isinstance(factor, Levels)]


def numbers_in(effect: Iterable[AnyFactor]) -> list[AnyFactor]:
    """All its other factors."""
    return [factor for factor in effect if not isinstance(factor, Levels)]
