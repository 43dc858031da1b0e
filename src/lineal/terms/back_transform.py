"""From a prediction of a transformed target to the target's own units."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from lineal.data import Dataset, Floats, Rows
from lineal.errors import LinealError
from lineal.scoring.tallies import ErrorTally
from lineal.terms.expression import Call, Expression, call, calls_in, columns_in, slope_of, value_of
from lineal.terms.schema import Schema

# The one column of the expressions here.
PREDICTED = "predicted"
_BASES = {"log": math.e, "log1p": math.e, "log2": 2.0, "log10": 10.0}


@dataclass(frozen=True)
class BackTransform:
    """`inverse` undoes the transform, and `mean` also smears. Both read `PREDICTED`.

    `margin` is the standard error of the smearing, on the scale of that prediction.
    """

    inverse: Expression
    mean: Expression
    margin: float

    @classmethod
    def of(cls, schema: Schema, n: int) -> "BackTransform":
        """Of a fit to n rows. Raises an error where the model has none."""
        source, name = schema.response.source, schema.target_name
        inverse, curves = _undone(source, PREDICTED, floored=True), _curves(source)
        if inverse is None or len(curves) > schema.family.squared:
            raise LinealError(
                f"--back-transform cannot undo {name}. It undoes adding and scaling and, in a "
                "linear model, one log or square root."
            )
        if curves and not schema.smearing:
            raise LinealError("--back-transform needs the model's residuals: fit it again.")
        shifts = schema.smearing or (0.0,)
        shifted = (_undone(source, call("add", PREDICTED, shift)) or 0.0 for shift in shifts)
        mean = call("divide", reduce(partial(call, "add"), shifted), float(len(shifts)))
        is_log = len(shifts) == 1 and shifts[0] != 0
        return cls(inverse, mean, _smearing_error(inverse, shifts[0], n) if is_log else 0.0)

    def apply(self, expression: Expression, predicted: Floats) -> Floats:
        """Either of the two."""
        return value_of(expression, {PREDICTED: predicted})

    def interval(self, ends: tuple[Floats, Floats], of_mean: bool) -> tuple[Floats, Floats]:
        """The ends in the target's units, in order. Those of a mean are smeared, as the mean is."""
        # A smeared square turns where its root is zero, which may be between the ends.
        points = (*ends, (ends[0] + ends[1]) / 2)
        values = [self.apply(self.mean if of_mean else self.inverse, each) for each in points]
        return np.min(values, axis=0), np.max(values, axis=0)

    def errors(self, fit: Callable[[Rows], Floats], rows: Rows) -> ErrorTally:
        """Of the means that `fit` gives, in the target's units."""
        observed = self.apply(self.inverse, rows.y)
        tally = ErrorTally.of(observed, self.apply(self.mean, fit(rows)), rows.weights)
        return replace(tally, n=rows.observations)


def smeared(schema: Schema, train: Dataset, predictor: Callable[[Rows], Floats]) -> Schema:
    """With a residual or two that give the same mean as Duan's smearing over all of them.

    One does for a logarithm; and for a square root, two with the residuals' mean and variance.
    """
    source = schema.response.source
    inverse, curves = _undone(source, PREDICTED), _curves(source)
    if inverse is None or len(curves) != 1 or not schema.family.squared:
        return schema
    level = train.source.pick([0]).reduce(lambda rows: float(rows.y.mean()))
    weight, *sums = train.reduce(partial(_residual_sums, inverse, level, predictor))
    mean, square, undone = np.array(sums) / weight
    shifts = mean + np.array([-1, 1]) * np.sqrt(max(square - mean**2, 0.0))
    if curves[0] in _BASES:
        shifts = value_of(source, {schema.target.name: np.array([undone])}) - level
    return replace(schema, smearing=tuple(shifts[np.isfinite(shifts)].tolist()))


def _residual_sums(
    inverse: Expression, level: float, predictor: Callable[[Rows], Floats], rows: Rows
) -> Floats:
    residuals = (rows.y - predictor(rows))[:, 0]
    undone = value_of(inverse, {PREDICTED: level + residuals})
    return np.array([rows.total(v) for v in (np.ones(len(rows)), residuals, residuals**2, undone)])


@np.errstate(all="ignore")
def _smearing_error(inverse: Expression, shift: float, n: int) -> float:
    """With normal residuals whose variance is v in natural logarithms, the shift is v/2 in those.

    Its estimate has the variance (eᵛ − 1 − v)/n.
    """
    rises = slope_of(inverse, {PREDICTED: np.array([0.0, shift])}, PREDICTED)
    v = 2 * np.log(rises[1] / rises[0])
    return float(np.nan_to_num(abs(2 * shift / v) * np.sqrt((np.expm1(v) - v) / n)))


def _curves(source: Expression) -> list[str]:
    bending = (each for each in calls_in(source) if each.operation in (*_BASES, "sqrt", "power"))
    return [each.operation for each in bending if columns_in(each)]


def _undone(source: Expression, value: Expression, floored: bool = False) -> Expression | None:
    """The column at which `source` is `value`. If `floored`, a negative square root is zero."""
    if not isinstance(source, Call):
        return value
    moving = [argument for argument in source.arguments if columns_in(argument)]
    if len(moving) != 1:
        return None
    constants = (float(value_of(a, {})) for a in source.arguments if not columns_in(a))
    other, is_first = next(constants, 0.0), source.arguments[0] is moving[0]
    match source.operation:
        case "add":
            value = call("subtract", value, other)
        case "subtract":
            value = call("add", value, other) if is_first else call("subtract", other, value)
        case "multiply" if other:
            value = call("divide", value, other)
        case "divide" if is_first:
            value = call("multiply", value, other)
        case "sqrt" | "power" if source.operation == "sqrt" or (is_first and other == 0.5):
            value = call("power", call("pmax", value, 0.0) if floored else value, 2.0)
        case name if name in _BASES:
            value = call("exp", call("multiply", value, math.log(_BASES[name])))
            value = call("subtract", value, 1.0) if name == "log1p" else value
        case _:
            return None
    return _undone(moving[0], value, floored)
