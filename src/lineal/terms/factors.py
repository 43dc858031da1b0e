"""The kinds of factor that terms are products of: records, saved with what they have learned."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Annotated, ClassVar, Literal, NamedTuple, Self, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import replace

from lineal.data import Floats, Indices, Mask, Source
from lineal.errors import DataError
from lineal.limits import MAX_DF, MAX_POWER
from lineal.reading.cells import ABSENT, Numbers
from lineal.reading.column import Column, require
from lineal.terms import splines
from lineal.terms.expression import (
    OPERATIONS,
    Call,
    Clock,
    Expression,
    Holds,
    Inputs,
    Lacks,
    call,
    columns_in,
    is_risky,
    nodes_of,
    slope_of,
    value_of,
)
from lineal.terms.quantiles import Counted

# The level of a missing cell, under --missing fill. No real level is empty.
MISSING_LEVEL = ""
Style: TypeAlias = Literal["date", "month", "weekday", "boolean"]
_LABELS: dict[str, dict[float, str]] = {
    "month": dict(enumerate("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(), 1)),  # noqa: SIM905
    "weekday": dict(enumerate(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], 1)),
    "boolean": dict(enumerate(["False", "True"])),
}


class TrainingColumns(NamedTuple):
    """What a factor may learn from: the training rows, or those of a fold, and no others."""

    # An expression's values, part by part, in the rows that lack none of its cells.
    values: Callable[[Expression], Source[Counted]]
    # With their levels, ranges and fills.
    columns: Mapping[str, Column]
    # Under --missing fill, each level's share of the rows.
    shares: Mapping[str, Mapping[str, float]]
    in_fold: bool = False


class Factor(msgspec.Struct, frozen=True, tag_field="kind"):
    """One or more columns of numbers, made from raw columns."""

    # Whether each fold must learn it anew.
    from_values: ClassVar[bool] = False

    @property
    def name(self) -> str:
        """Of the factor as a whole."""
        raise NotImplementedError

    @property
    def source(self) -> Expression:
        """What it is made from."""
        raise NotImplementedError

    @property
    def inputs(self) -> tuple[str, ...]:
        """The raw columns that it reads."""
        return columns_in(self.source)

    @property
    def variable(self) -> str:
        """The name that the powers of one `poly` share."""
        return self.name

    def learn(self, training: TrainingColumns) -> Self:
        """With its learned state filled in."""
        return self

    def names(self) -> tuple[str, ...]:
        """One for each column that it gives."""
        return (self.name,)

    def expressions(self) -> tuple[Expression, ...]:
        """One for each column that it gives."""
        return (self.source,)

    def columns(self, inputs: Inputs) -> list[Floats]:
        """Their values."""
        return [value_of(expression, inputs) for expression in self.expressions()]

    def derivative(self, inputs: Inputs, column: str) -> list[Floats]:
        """Their slopes in one raw column of numbers."""
        ones = np.ones_like(inputs[column])
        return [ones * slope_of(each, inputs, column) for each in self.expressions()]

    def undefined(self, inputs: Inputs) -> Mask | None:
        """The rows that give no number, if any can. A missing cell gives none."""
        return np.isnan(value_of(self.source, inputs)) if is_risky(self.source) else None

    def check(self, columns: Mapping[str, Column]) -> None:
        """Refuse a record that its columns cannot give, as one from a file may be."""
        require(
            self.inputs and all(name in columns for name in self.inputs), "a term has no column"
        )
        for node in nodes_of(self.source):
            if isinstance(node, Call):
                known = OPERATIONS.get(node.operation)
                require(known and known.arity == len(node.arguments), "an operation is unknown")
            elif isinstance(node, Holds):
                require(columns[node.column].levels, "a term does not fit its column")
            elif isinstance(node, str | Clock | Lacks):
                kind = columns[columns_in(node)[0]].kind
                require(kind in ("number", "date"), "a term does not fit its column")


class Power(Factor, frozen=True, tag="power"):
    """`x`, or `x^2` and so on."""

    column: str
    exponent: Annotated[int, msgspec.Meta(ge=1, le=MAX_POWER)] = 1

    @property
    def name(self) -> str:
        return self.column if self.exponent == 1 else f"{self.column}^{self.exponent}"

    @property
    def source(self) -> Expression:
        return self.column

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.column,)

    @property
    def variable(self) -> str:
        return self.column

    def expressions(self) -> tuple[Expression, ...]:
        power = call("power", self.column, float(self.exponent))
        return (self.column if self.exponent == 1 else power,)

    def columns(self, inputs: Inputs) -> list[Floats]:
        x = inputs[self.column]
        return [x if self.exponent == 1 else x**self.exponent]


class Computed(Factor, frozen=True, tag="computed"):
    """`log(x + 1)`, `I(a / b)`, `year(d)` and the like."""

    text: str
    expression: Expression
    # For a higher power in a `poly`, the name of the first.
    power_of: str = ""

    @property
    def name(self) -> str:
        return self.text

    @property
    def source(self) -> Expression:
        return self.expression

    @property
    def variable(self) -> str:
        return self.power_of or self.text


class Spline(Factor, frozen=True, tag="spline"):
    """`ns(x, df)`. The first and last `knots` are the ends of the training range."""

    from_values: ClassVar[bool] = True

    text: str
    expression: Expression
    df: Annotated[int, msgspec.Meta(ge=1, le=MAX_DF)]
    # The inner knots, where the formula gives them.
    given: tuple[float, ...] = ()
    knots: tuple[float, ...] = ()

    @property
    def name(self) -> str:
        return self.text

    @property
    def source(self) -> Expression:
        return self.expression

    def learn(self, training: TrainingColumns) -> Self:
        values = training.values(self.expression)
        if (
            not training.in_fold
            and (count := splines.count_distinct(values, self.df + 1)) <= self.df
        ):
            raise DataError(
                f"{self.name} needs {self.df + 1} distinct values, and the rows to fit have "
                f"{count}. Give it fewer degrees of freedom, or write C(x) for a level for each."
            )
        knots = splines.knots_of(values, self.df, self.given)
        if len(knots) <= self.df or not splines.are_sound(knots):
            if not training.in_fold:
                raise DataError(f"{self.name} {self._fault(knots)}")
            # A fold's few rows must not stop a model that all the rows can give.
            low, high = (knots.min(), knots.max()) if len(knots) else (0.0, 0.0)
            knots = np.linspace(low, high if high > low else low + 1 + abs(low), self.df + 1)
        return replace(self, knots=tuple(knots.tolist()))

    def _fault(self, knots: Floats) -> str:
        if self.given:
            return f"needs distinct knots inside the range, from {knots[0]:g} to {knots[-1]:g}."
        return (
            "has knots that coincide, since many rows share one value. Give it fewer degrees of "
            "freedom, or place them, as in ns(x, knots = c(1, 5))."
        )

    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.name}{at + 1}" for at in range(self.df))

    def expressions(self) -> tuple[Expression, ...]:
        return tuple(map(self.curve, np.eye(self.df)))

    def curve(self, coef: Floats) -> Expression:
        """Its columns times these coefficients, which are not all zero, as one expression."""
        return splines.pieces_of(self.knots).expression(self.expression, coef)

    def columns(self, inputs: Inputs) -> list[Floats]:
        return list(splines.pieces_of(self.knots).values(value_of(self.expression, inputs)))

    def derivative(self, inputs: Inputs, column: str) -> list[Floats]:
        outer = splines.pieces_of(self.knots).slopes(value_of(self.expression, inputs))
        return list(outer * slope_of(self.expression, inputs, column))

    def check(self, columns: Mapping[str, Column]) -> None:
        super().check(columns)
        sound = len(self.knots) == self.df + 1 and splines.are_sound(np.array(self.knots))
        require(sound, "a spline's knots are out of order")


class Levels(Factor, frozen=True, tag="levels"):
    """An indicator for each of `levels`. A level of the column that has none is the baseline.

    Indicators are never written out one by one, so they have positions in place of expressions.
    With an `expression`, the column is not a raw one but is made from that, as `month(d)` is.
    """

    column: str
    levels: tuple[str, ...] = ()
    expression: Expression | None = None
    # How a level that is a number is to be read.
    style: Style | None = None
    # Under --missing fill: what each indicator is in a row whose level no training row had.
    shares: tuple[float, ...] = ()

    @property
    def name(self) -> str:
        return self.column

    @property
    def source(self) -> Expression:
        return Holds(self.column, MISSING_LEVEL) if self.expression is None else self.expression

    def learn(self, training: TrainingColumns) -> Self:
        levels = training.columns[self.column].levels
        if (shares := training.shares.get(self.column)) is None:
            return replace(self, levels=levels)
        levels += (MISSING_LEVEL,) * (MISSING_LEVEL in shares)
        return replace(self, levels=levels, shares=tuple(shares[level] for level in levels))

    def with_baseline(self) -> Self:
        """Without an indicator for its first level."""
        return replace(self, levels=self.levels[1:], shares=self.shares[1:])

    def label(self, level: str) -> str:
        """A level as people write it."""
        if level == MISSING_LEVEL:
            return "(missing)"
        if self.style == "date":
            return Numbers.of(np.array([float(level)]), "date").text(0)
        return _LABELS[self.style].get(float(level), level) if self.style else level

    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}[{self.label(level)}]" for level in self.levels)

    def positions(self, column: Column) -> Indices:
        """For each code of the column, the position of its indicator, or −1 for the baseline.

        The codes UNSEEN and ABSENT find the last two. Without an indicator they give one more.
        """
        unknown = len(self.levels)
        found = np.append(np.full(len(column.levels), -1), [unknown, unknown])
        codes = np.fromiter(map(column.codes.get, self.levels, repeat(ABSENT)), np.intp, unknown)
        found[codes] = np.arange(unknown)
        return found

    def check(self, columns: Mapping[str, Column]) -> None:
        super().check(columns)
        require(self.column in columns, "a term has no column")
        own, column = set(self.levels), columns[self.column]
        known = own <= {*column.levels, MISSING_LEVEL} and len(own) == len(self.levels)
        numbered = column.kind in ("number", "date") or not (self.style or self.expression)
        fits = known and numbered and len(self.shares) in (0, len(own))
        require(column.levels and fits, "a term does not fit its column")


# The kinds that a model file may hold, and those of them that are one column of numbers.
AnyFactor: TypeAlias = Power | Computed | Spline | Levels
Single: TypeAlias = Power | Computed
# A product of factors. It has a term for each combination of their columns.
Effect: TypeAlias = tuple[AnyFactor, ...]


def name_of(effect: Effect) -> str:
    """As in `x:city`."""
    return ":".join(factor.name for factor in effect)


def levels_in(effect: Iterable[Factor]) -> list[Levels]:
    """Its factors that are indicators."""
    return [factor for factor in effect if isinstance(factor, Levels)]


def numbers_in(effect: Iterable[AnyFactor]) -> list[AnyFactor]:
    """All its other factors."""
    return [factor for factor in effect if not isinstance(factor, Levels)]


# The raw columns that are read as numbers and as levels; and the categories made from expressions.
Reads = tuple[frozenset[str], frozenset[str], dict[str, Expression]]


def counted_by(factors: Iterable[Factor]) -> frozenset[str]:
    """The raw columns that they read as numbers."""
    nodes = (node for factor in factors for node in nodes_of(factor.source))
    return frozenset(columns_in(node)[0] for node in nodes if isinstance(node, str | Clock))


def coded_by(factors: Iterable[Factor]) -> frozenset[str]:
    """The raw columns that they read as levels."""
    nodes = (node for factor in factors for node in nodes_of(factor.source))
    return frozenset(node.column for node in nodes if isinstance(node, Holds))


def read_by(factors: Sequence[AnyFactor]) -> Reads:
    """What a table must give them."""
    made = {f.column: f.expression for f in levels_in(factors) if f.expression is not None}
    return counted_by(factors), coded_by(factors), made
