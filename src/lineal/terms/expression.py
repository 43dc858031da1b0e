"""Small expressions over raw columns, with a value and a slope. The exporters translate them.

Where an operation has no finite value it gives NaN, which every other operation passes on.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from lineal.data import Array, Floats


class Call(msgspec.Struct, frozen=True, tag_field="kind", tag="call"):
    """One of the `OPERATIONS`, applied to some expressions."""

    operation: str
    arguments: tuple["Expression", ...]


class Holds(msgspec.Struct, frozen=True, tag_field="kind", tag="holds"):
    """1 where a category has this level, and otherwise 0."""

    column: str
    level: str


class Lacks(msgspec.Struct, frozen=True, tag_field="kind", tag="lacks"):
    """1 where a number was missing before it was filled, and otherwise 0."""

    column: str


class Clock(msgspec.Struct, frozen=True, tag_field="kind", tag="clock"):
    """A time as its own clock shows it. The column itself is the instant, in UTC."""

    column: str


# What is read from a row. Text is the name of a column of numbers or dates.
Leaf: TypeAlias = str | Clock | Holds | Lacks
Expression: TypeAlias = str | float | Clock | Holds | Lacks | Call
Inputs: TypeAlias = Mapping[Leaf, Floats]

# In hours. Days since 1970 round a whole hour by less, and this is under a microsecond.
HOUR_SLACK = 1.5e-10


class Operation(NamedTuple):
    """A function, and its partial derivative in each argument. A step has no `slopes`."""

    arity: int
    value: Callable[..., Array]
    slopes: Callable[..., tuple[Array, ...]] | None = None
    # Whether some numbers give it no finite value.
    risky: bool = False


def _test(function: Callable[..., Array]) -> Operation:
    return Operation(2, lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, function(a, b)))


def _power(a: Array, b: Array) -> Array:
    """NumPy gives 1 for NaN to the power 0, and for 1 to the power NaN."""
    return np.asarray(a) ** b if is_whole(b) else np.power(a, b) + 0.0 * a * b


def _since_1970(unit: str, days: Array) -> Array:
    whole = np.floor(np.nan_to_num(days)).astype(np.int64)
    return whole.astype("M8[D]").astype(f"M8[{unit}]").astype(np.int64) + 0.0 * days


def _log(function: Callable[..., Array], base: float) -> Operation:
    return Operation(1, function, lambda a: (1 / (a * math.log(base)),), risky=True)


# Each also has a line in `export/sql_dialects.py` and in `export/onnx_operations.py`.
OPERATIONS = {
    "add": Operation(2, np.add, lambda a, b: (1.0, 1.0)),
    "subtract": Operation(2, np.subtract, lambda a, b: (1.0, -1.0)),
    "multiply": Operation(2, np.multiply, lambda a, b: (b, a)),
    "divide": Operation(2, np.divide, lambda a, b: (1 / b, -a / b / b), risky=True),
    "power": Operation(
        2, _power, lambda a, b: (b * a ** (b - (b != 0)), a**b * np.log(a + (a == 0))), risky=True
    ),
    "exp": Operation(1, np.exp, lambda a: (np.exp(a),), risky=True),
    "log": _log(np.log, math.e),
    "log2": _log(np.log2, 2),
    "log10": _log(np.log10, 10),
    "log1p": Operation(1, np.log1p, lambda a: (1 / (1 + a),), risky=True),
    "sqrt": Operation(1, np.sqrt, lambda a: (0.5 / np.sqrt(a),), risky=True),
    "abs": Operation(1, np.abs, lambda a: (np.sign(a),)),
    "pmax": Operation(2, np.maximum, lambda a, b: (a >= b, a < b)),
    "pmin": Operation(2, np.minimum, lambda a, b: (a < b, a >= b)),
    "<": _test(np.less),
    "<=": _test(np.less_equal),
    ">": _test(np.greater),
    ">=": _test(np.greater_equal),
    "==": _test(np.equal),
    "!=": _test(np.not_equal),
    "&": _test(np.logical_and),
    "|": _test(np.logical_or),
    # A year stands for a trend, so its slope is that of the steps on average.
    "year": Operation(1, lambda days: _since_1970("Y", days) + 1970, lambda _: (1 / 365.2425,)),
    "month": Operation(1, lambda days: _since_1970("M", days) % 12 + 1),
    # Monday is 1.
    "weekday": Operation(1, lambda days: (np.floor(days) + 3) % 7 + 1),
    "hour": Operation(1, lambda days: np.floor((days - np.floor(days)) * 24 + HOUR_SLACK)),
}
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
CALENDAR = ("year", "month", "weekday", "hour")


def call(operation: str, *arguments: Expression) -> Call:
    """As in `call("log", call("add", "x", 1.0))`."""
    return Call(operation, arguments)


def is_whole(exponent: object) -> bool:
    """Whether it is a constant, and a whole number from 1."""
    return isinstance(exponent, float) and exponent >= 1 and exponent.is_integer()


def nodes_of(expression: Expression) -> Iterator[Expression]:
    """All that it is made of, each before what uses it; and last, itself."""
    if isinstance(expression, Call):
        for argument in expression.arguments:
            yield from nodes_of(argument)
    yield expression


def calls_in(expression: Expression) -> list[Call]:
    """The innermost first."""
    return [node for node in nodes_of(expression) if isinstance(node, Call)]


def is_risky(expression: Expression) -> bool:
    """Whether some numbers give it no finite value."""
    return any(OPERATIONS[each.operation].risky for each in calls_in(expression))


def columns_in(expression: Expression) -> tuple[str, ...]:
    """The raw columns that it reads, each once."""
    leaves = (node for node in nodes_of(expression) if isinstance(node, Leaf))
    return tuple(dict.fromkeys(leaf if isinstance(leaf, str) else leaf.column for leaf in leaves))


def substituted(expression: Expression, others: Mapping[str, Expression]) -> Expression:
    """With other expressions in the place of some columns."""
    if isinstance(expression, Call):
        inner = map(partial(substituted, others=others), expression.arguments)
        return call(expression.operation, *inner)
    return others.get(expression, expression) if isinstance(expression, str) else expression


def on_clocks(expression: Expression, dates: Collection[str]) -> Expression:
    """With these columns read by their clocks, where it asks of the calendar or tests a date."""
    if not isinstance(expression, Call):
        return expression
    is_against_constant = expression.operation in COMPARISONS and len(columns_in(expression)) == 1
    if is_against_constant or expression.operation in CALENDAR:
        return substituted(expression, {name: Clock(name) for name in dates})
    return call(expression.operation, *(on_clocks(each, dates) for each in expression.arguments))


def value_of(expression: Expression, inputs: Inputs) -> Array:
    """For each row."""
    if not isinstance(expression, Call):
        return inputs[expression] if isinstance(expression, Leaf) else expression
    operation = OPERATIONS[expression.operation]
    arguments = [value_of(argument, inputs) for argument in expression.arguments]
    with np.errstate(all="ignore"):
        value = operation.value(*arguments)
    if operation.risky and (infinite := np.isinf(value)).any():
        return np.where(infinite, np.nan, value)
    return value


def has_slope(expression: Expression, column: str) -> bool:
    """Whether it moves with a raw column other than by steps."""
    if not isinstance(expression, Call):
        return expression in (column, Clock(column))
    is_step = OPERATIONS[expression.operation].slopes is None
    return not is_step and any(has_slope(each, column) for each in expression.arguments)


def slope_of(expression: Expression, inputs: Inputs, column: str) -> Array:
    """The derivative in one raw column, by the chain rule."""
    if not isinstance(expression, Call):
        return float(expression in (column, Clock(column)))
    if (slopes := OPERATIONS[expression.operation].slopes) is None:
        return 0.0
    with np.errstate(all="ignore"):
        outer = slopes(*(np.asarray(value_of(each, inputs)) for each in expression.arguments))
        inner = (slope_of(argument, inputs, column) for argument in expression.arguments)
        # What does not move adds nothing, even where its own slope is infinite.
        return sum(np.where(b == 0, 0.0, a * b) for a, b in zip(outer, inner, strict=True))
