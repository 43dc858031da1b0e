"""Small expressions over raw columns, with a value and a slope. The exporters translate them."""

import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from lineal.data import Array, Floats


class Call(NamedTuple):
    """One of the `OPERATIONS`, applied to some expressions."""

    operation: str
    arguments: tuple["Expression", ...]


# A raw column by its name, a constant, or a call.
Expression: TypeAlias = str | float | Call
# The values of the raw columns, by name.
Inputs: TypeAlias = Mapping[str, Floats]


class Operation(NamedTuple):
    """A function, and its partial derivative in each argument."""

    value: Callable[..., Array]
    slopes: Callable[..., tuple[Array, ...]]


# Each also has a line in `export/sql.py` and in `export/onnx.py`. An exponent is a constant.
OPERATIONS = {
    "add": Operation(np.add, lambda a, b: (1.0, 1.0)),
    "multiply": Operation(np.multiply, lambda a, b: (b, a)),
    "power": Operation(operator.pow, lambda a, b: (b * a ** (b - 1), 0.0)),
    "exp": Operation(np.exp, lambda a: (np.exp(a),)),
    "log": Operation(np.log, lambda a: (1 / a,)),
    "sqrt": Operation(np.sqrt, lambda a: (0.5 / np.sqrt(a),)),
    "positive_part": Operation(partial(np.maximum, 0.0), lambda a: (1.0 * (a > 0),)),
}


def call(operation: str, *arguments: Expression) -> Call:
    """As in `call("log", call("add", "x", 1.0))`."""
    return Call(operation, arguments)


def value_of(expression: Expression, inputs: Inputs) -> Array:
    """For each row."""
    if not isinstance(expression, Call):
        return inputs[expression] if isinstance(expression, str) else expression
    arguments = (value_of(argument, inputs) for argument in expression.arguments)
    return OPERATIONS[expression.operation].value(*arguments)


def slope_of(expression: Expression, inputs: Inputs, column: str) -> Array:
    """The derivative in one raw column, by the chain rule."""
    if not isinstance(expression, Call):
        return float(expression == column)
    outer = OPERATIONS[expression.operation].slopes(
        *(value_of(a, inputs) for a in expression.arguments)
    )
    inner = (slope_of(argument, inputs, column) for argument in expression.arguments)
    return sum(map(operator.mul, outer, inner))
