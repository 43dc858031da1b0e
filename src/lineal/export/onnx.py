"""A model as an ONNX graph with an input for each raw column. A bad cell makes its row NaN."""

from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from lineal.data import Floats
from lineal.errors import LinealError
from lineal.export.lookups import Lookup, lookups, missing_numbers, spellings
from lineal.families.categorical import Categorical
from lineal.reading.column import Column
from lineal.solvers.result import Fit
from lineal.terms.expression import Call, Expression
from lineal.terms.schema import Schema
from lineal.version import __version__

try:
    from onnx import ModelProto, TensorProto, helper, numpy_helper
except ImportError as error:
    raise LinealError("Writing ONNX needs lineal's [export] extra: install it.") from error

_OPERATORS = {
    "add": "Add",
    "multiply": "Mul",
    "power": "Pow",
    "exp": "Exp",
    "log": "Log",
    "sqrt": "Sqrt",
}
_ML = "ai.onnx.ml"
_OPSETS = {"": 20, _ML: 4}
_ISO_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?"


def to_onnx(schema: Schema, fit: Fit) -> ModelProto:
    """The outputs are `prediction` and, for classes, `probability`, as `predict` gives them."""
    if not schema.columns:
        raise LinealError("The model reads no column, so a graph could not count its rows.")
    graph, family = _Graph(schema), fit.family
    if isinstance(family, Categorical):
        scores = map(family.class_scores, (fit.coef, fit.intercept, np.ones(family.outputs)))
        graph.classify(graph.predictor(*scores))
    else:
        z = graph.predictor(fit.coef[:, 0], fit.intercept[0], np.ones(()))
        graph.output("prediction", z.to("Exp") if family.link == "log" else z)
    return helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "lineal", graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        producer_name="lineal",
        producer_version=__version__,
    )


class _Value:
    """A tensor in a graph. Arithmetic on it adds nodes."""

    def __init__(self, graph: "_Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def to(self, operator: str, *others: Any, **attributes: Any) -> "_Value":
        return self.graph.node(operator, self, *others, **attributes)

    def __add__(self, other: Any) -> "_Value":
        return self.to("Add", other)

    def __sub__(self, other: Any) -> "_Value":
        return self.to("Sub", other)

    def __mul__(self, other: Any) -> "_Value":
        return self.to("Mul", other)

    def __truediv__(self, other: Any) -> "_Value":
        return self.to("Div", other)

    def __floordiv__(self, other: Any) -> "_Value":
        return (self / other).to("Floor")


class _Graph:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        # Columns share one namespace with the graph's own values.
        self.prefix = "_"
        while any(name.startswith(self.prefix) for name in schema.by_name):
            self.prefix += "_"
        self.cells = {column.name: self.read(column) for column in schema.columns}

    def node(self, operator: str, *operands: Any, **attributes: Any) -> _Value:
        inputs = [self.name_of(operand) for operand in operands]
        name = f"{self.prefix}{len(self.nodes)}"
        outputs = [name, f"{name}.counts"] if operator == "StringSplit" else [name]
        self.nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return _Value(self, name)

    def name_of(self, operand: Any) -> str:
        if isinstance(operand, _Value):
            return operand.name
        name = f"{self.prefix}constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def output(self, name: str, value: _Value, *width: int, text: bool = False) -> None:
        if name in self.schema.by_name:
            raise LinealError(f"ONNX needs the name {name!r} for an output. Rename that column.")
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))
        self.outputs.append(_tensor(name, text, *width))

    def read(self, column: Column) -> _Value:
        """A column's trimmed text, or its number with the fill applied."""
        self.inputs.append(_tensor(column.name, column.kind != "number"))
        value = _Value(self, column.name)
        if column.kind == "number":
            value = self.node("Where", value.to("IsInf"), np.nan, value)
        else:
            (value,) = self.split(value, "", 1, "")
        if column.kind == "date":
            value = self.days(value)
        for code in missing_numbers(self.schema, column):
            value = self.node("Where", value.to("Equal", code), np.nan, value)
        if column.fill is None:
            return value
        return self.node("Where", value.to("IsNaN"), column.fill, value)

    def split(self, text: _Value, mark: str, count: int, default: str = "0") -> list[_Value]:
        """The first pieces of each text, with `default` for those it lacks."""
        pieces = text.to("StringSplit", delimiter=mark, maxsplit=count - 1)
        shape = text.to("Shape").to("Concat", [count], axis=0)
        pieces = pieces.to("Concat", self.node("Expand", "", shape), axis=1)
        found = [pieces.to("Gather", at, axis=1) for at in range(count)]
        return [self.node("Where", piece.to("Equal", ""), default, piece) for piece in found]

    def days(self, text: _Value) -> _Value:
        """Days since 1970, from ISO 8601 text."""

        def numbers(text: _Value, mark: str) -> list[_Value]:
            return [piece.to("Cast", to=TensorProto.DOUBLE) for piece in self.split(text, mark, 3)]

        valid = text.to("RegexFullMatch", pattern=_ISO_DATE)
        date, after_t = self.split(self.node("Where", valid, text, "1970-01-01"), "T", 2)
        date, after_space = self.split(date, " ", 2)
        year, month, day = numbers(date, "-")
        timed = self.node("Where", after_t.to("Equal", "0"), after_space, after_t)
        hour, minute, second = numbers(timed, ":")
        days = _month_start(year, month) + day - 1.0
        valid = valid.to("And", days.to("Less", _month_start(year, month + 1.0)))
        seconds = (hour * 60.0 + minute) * 60.0 + second
        return self.node("Where", valid, days + seconds / 86400.0, np.nan)

    def predictor(self, coef: Floats, intercept: Floats, offset_share: Floats) -> _Value:
        z = self.total(coef, intercept, offset_share)
        if (tie := self.schema.dependence) is None:
            return z
        gap = self.total(tie.coefficients(self.schema.p), np.array(-tie.total), np.zeros(()))
        broken = gap.to("Abs").to("Greater", tie.tolerance)
        return self.node(
            "Where", broken.to("Unsqueeze", [1]) if coef.ndim > 1 else broken, np.nan, z
        )

    def total(self, coef: Floats, intercept: Floats, offset_share: Floats) -> _Value:
        offsets = (Lookup([*each.expressions()], [], offset_share) for each in self.schema.offsets)
        effects = (
            self.effect(each, coef.ndim) for each in chain(lookups(self.schema, coef), offsets)
        )
        return reduce(_Value.__add__, effects) + intercept

    def effect(self, lookup: Lookup, axes: int) -> _Value:
        numbers, keys, table = lookup
        value: Any = table
        if keys:
            # Each axis ends in NaN, for the levels that it does not know.
            ends = [(0, 1)] * len(keys) + [(0, 0)] * (axes - 1)
            codes = self.node("Concat", *map(self.codes, keys), axis=1)
            value = self.node("GatherND", np.pad(table, ends, constant_values=np.nan), codes)
        for number in map(self.expression, numbers):
            value = (number if axes == 1 else number.to("Unsqueeze", [1])) * value
        return value

    def codes(self, column: Column) -> _Value:
        ways = spellings(column)
        return (
            self.cells[column.name]
            .to(
                "LabelEncoder",
                domain=_ML,
                keys_tensor=numpy_helper.from_array(np.array(list(ways))),
                values_int64s=list(ways.values()),
                default_int64=len(column.levels),
            )
            .to("Unsqueeze", [1])
        )

    def expression(self, expression: Expression) -> _Value:
        if isinstance(expression, str):
            return self.cells[expression]
        if not isinstance(expression, Call):
            return _Value(self, self.name_of(float(expression)))
        first, *others = map(self.expression, expression.arguments)
        if expression.operation == "positive_part":
            return self.node("Where", first.to("Less", 0.0), 0.0, first)
        if expression.operation == "log":  # of zero, it is to be NaN and not infinite
            first = self.node("Where", first.to("Greater", 0.0), first, np.nan)
        return first.to(_OPERATORS[expression.operation], *others)

    def classify(self, scores: _Value) -> None:
        classes, text = len(self.schema.classes), self.schema.target.kind == "text"
        labels = np.array([*self.schema.labels, "" if text else np.nan])
        unscored = scores.to("ReduceSum", [1], keepdims=0).to("IsNaN")
        best = self.node("Where", unscored, classes, scores.to("ArgMax", axis=1, keepdims=0))
        self.output("prediction", self.node("Gather", labels, best), text=text)
        chances = scores.to("Softmax", axis=1)
        if not self.schema.family.coupled:
            self.output("probability", chances.to("Gather", 1, axis=1))
        else:
            self.output("probability", chances, classes)


def _month_start(year: _Value, month: _Value) -> _Value:
    """Days from 1970 to the first of a month. Years run from March, to end in the leap day."""
    shift = (month - 3.0) // 12.0
    year, month = year + shift, month - 3.0 - shift * 12.0
    leap_days = year // 4.0 - year // 100.0 + year // 400.0
    return year * 365.0 + leap_days + (month * 153.0 + 2.0) // 5.0 - 719468.0


def _tensor(name: str, text: bool, *width: int) -> Any:
    kind = TensorProto.STRING if text else TensorProto.DOUBLE
    return helper.make_tensor_value_info(name, kind, ["rows", *width])
