"""A model as an ONNX graph with an input for each raw column. A bad cell makes its row NaN."""

from collections.abc import Callable
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from lineal.data import Floats
from lineal.errors import LinealError
from lineal.export.lookups import (
    Lookup,
    guard_of,
    level_test,
    lookups,
    missing_numbers,
    missing_texts,
    spellings,
    with_effects,
)
from lineal.export.onnx_operations import Tensor, applied, month_start
from lineal.reading.column import Column
from lineal.solvers.result import Fit
from lineal.terms.back_transform import PREDICTED
from lineal.terms.expression import Call, Clock, Expression, Holds, Lacks
from lineal.terms.schema import Schema
from lineal.version import __version__

try:
    from onnx import ModelProto, TensorProto, helper, numpy_helper
except ImportError as error:
    raise LinealError("Writing ONNX needs lineal's [export] extra: install it.") from error

_ML = "ai.onnx.ml"
_OPSETS = {"": 20, _ML: 4}
_INVERSES: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda z: z,
    "log": lambda z: applied("exp", z),
    "logit": lambda z: z.to("Sigmoid"),
}
_ISO_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?"


def to_onnx(schema: Schema, fit: Fit, undo: Expression) -> ModelProto:
    """The outputs are `prediction` and, for classes, `probability`, as `predict` gives them.

    `undo` makes a quantity's prediction from its mean.
    """
    if not schema.columns:
        raise LinealError("The model reads no column, so a graph could not count its rows.")
    graph, family, coef = _Graph(schema), fit.family, with_effects(fit.coef, fit.effects)
    if schema.classes:
        scores = map(schema.class_scores, (coef, fit.intercept, np.ones(family.outputs)))
        graph.classify(graph.predictor(*scores))
    else:
        z = graph.predictor(coef[:, 0], fit.intercept[0], np.ones(()))
        mean = _INVERSES[family.link](z)
        for name in ("prediction", *schema.probability_names):
            graph.output(name, graph.expression(undo, {PREDICTED: mean}))
    return helper.make_model_gen_version(
        helper.make_graph(graph.nodes, "lineal", graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        producer_name="lineal",
        producer_version=__version__,
    )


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
        # The rows that are not to be scored, though they would get a number.
        self.refused: list[Tensor] = []
        self.cells = {column.name: self.read(column) for column in schema.columns}
        # The columns with their fills, and each expression of them so far.
        self.filled: dict[Expression, Tensor] = dict(self.cells.items())
        for name, cell in self.cells.items():
            if (fill := schema.by_name[name].fill) is not None:
                self.filled[name] = self.node("Where", cell.to("IsNaN"), fill, cell)
        for made in schema.made:
            source = schema.categories[made.name].source
            self.cells[made.name] = self.expression(source, dict(self.cells.items()))

    def node(self, operator: str, *operands: Any, **attributes: Any) -> Tensor:
        inputs = [self.name_of(operand) for operand in operands]
        name = f"{self.prefix}{len(self.nodes)}"
        outputs = [name, f"{name}.counts"] if operator == "StringSplit" else [name]
        self.nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return Tensor(self.node, name)

    def name_of(self, operand: Any) -> str:
        if isinstance(operand, Tensor):
            return operand.name
        name = f"{self.prefix}constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def output(self, name: str, value: Tensor, *width: int, text: bool = False) -> None:
        if name in self.schema.by_name:
            raise LinealError(f"ONNX needs the name {name!r} for an output. Rename that column.")
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))
        self.outputs.append(_tensor(name, text, *width))

    def read(self, column: Column) -> Tensor:
        """A column's trimmed text, or its number."""
        self.inputs.append(_tensor(column.name, column.kind != "number"))
        value = Tensor(self.node, column.name)
        if column.kind == "number":
            value = value.finite()
        else:
            (value,) = self.split(value, "", 1, "")
        if column.kind == "date":
            text, value = value, self.days(value)
            if column.name in self.schema.optional:  # 01/31/2024 must not be filled as a gap
                gaps = dict.fromkeys(missing_texts(self.schema, column), 1)
                is_written = self.encoded(text, gaps, 0).to("Equal", 0)
                self.refused.append(value.to("IsNaN").to("And", is_written))
        for code in missing_numbers(self.schema, column):
            value = self.node("Where", value.to("Equal", code), np.nan, value)
        return value

    def split(self, text: Tensor, mark: str, count: int, default: str = "0") -> list[Tensor]:
        """The first pieces of each text, with `default` for those it lacks."""
        pieces = text.to("StringSplit", delimiter=mark, maxsplit=count - 1)
        shape = text.to("Shape").to("Concat", [count], axis=0)
        pieces = pieces.to("Concat", self.node("Expand", "", shape), axis=1)
        found = [pieces.to("Gather", at, axis=1) for at in range(count)]
        return [self.node("Where", piece.to("Equal", ""), default, piece) for piece in found]

    def days(self, text: Tensor) -> Tensor:
        """Days since 1970, from ISO 8601 text."""

        def numbers(text: Tensor, mark: str) -> list[Tensor]:
            return [piece.to("Cast", to=TensorProto.DOUBLE) for piece in self.split(text, mark, 3)]

        valid = text.to("RegexFullMatch", pattern=_ISO_DATE)
        date, after_t = self.split(self.node("Where", valid, text, "1970-01-01"), "T", 2)
        date, after_space = self.split(date, " ", 2)
        year, month, day = numbers(date, "-")
        timed = self.node("Where", after_t.to("Equal", "0"), after_space, after_t)
        hour, minute, second = numbers(timed, ":")
        days = month_start(year, month) + day - 1.0
        valid = valid.to("And", days.to("Less", month_start(year, month + 1.0)))
        seconds = (hour * 60.0 + minute) * 60.0 + second
        return self.node("Where", valid, days + seconds / 86400.0, np.nan)

    def predictor(self, coef: Floats, intercept: Floats, offset_share: Floats) -> Tensor:
        z = self.total(coef, intercept, offset_share).finite()
        if (guard := guard_of(self.schema)) is not None:
            weights, constant, tolerance = guard
            gap = self.total(weights, np.array(constant), np.zeros(()))
            self.refused.append(gap.to("Abs").to("Greater", tolerance))
        for rows in self.refused:
            z = self.node("Where", rows.to("Unsqueeze", [1]) if coef.ndim > 1 else rows, np.nan, z)
        return z

    def total(self, coef: Floats, intercept: Floats, offset_share: Floats) -> Tensor:
        offsets = (Lookup([*each.expressions()], [], offset_share) for each in self.schema.offsets)
        effects = (
            self.effect(each, coef.ndim) for each in chain(lookups(self.schema, coef), offsets)
        )
        return reduce(Tensor.__add__, effects) + intercept

    def effect(self, lookup: Lookup, axes: int) -> Tensor:
        numbers, keys, table = lookup
        value: Any = table
        if keys:
            value = self.node(
                "GatherND", table, self.node("Concat", *map(self.codes, keys), axis=1)
            )
        for number in (self.expression(each, self.filled) for each in numbers):
            value = (number if axes == 1 else number.to("Unsqueeze", [1])) * value
        return value

    def codes(self, column: Column) -> Tensor:
        """Positions in a lookup's table, as rows × 1."""
        ways, cell, unseen = spellings(column), self.cells[column.name], len(column.levels)
        is_optional, is_text = (
            column.name in self.schema.optional,
            column.kind in ("text", "boolean"),
        )
        if is_optional and is_text:
            ways = dict.fromkeys(missing_texts(self.schema, column), unseen + 1) | ways
        codes = self.encoded(cell, ways, unseen)
        if is_optional and not is_text:
            codes = self.node("Where", cell.to("IsNaN"), unseen + 1, codes)
        return codes.to("Unsqueeze", [1])

    def encoded(self, cell: Tensor, codes: dict[Any, int], otherwise: int) -> Tensor:
        return cell.to(
            "LabelEncoder",
            domain=_ML,
            keys_tensor=numpy_helper.from_array(np.array(list(codes))),
            values_int64s=list(codes.values()),
            default_int64=otherwise,
        )

    def expression(self, expression: Expression, known: dict[Expression, Tensor]) -> Tensor:
        """`known` has the columns, and gains each expression so that it is made only once."""
        if expression in known:
            return known[expression]
        if isinstance(expression, Call):
            arguments = (self.expression(argument, known) for argument in expression.arguments)
            value = applied(expression.operation, *arguments)
        elif isinstance(expression, Clock):  # a graph reads no time with a zone
            value = known[expression.column]
        elif isinstance(expression, Holds):
            value = self.effect(Lookup([], *level_test(self.schema, expression)), 1)
        elif isinstance(expression, Lacks):
            value = self.cells[expression.column].to("IsNaN").to("Cast", to=TensorProto.DOUBLE)
        else:
            value = Tensor(self.node, self.name_of(float(expression)))
        return known.setdefault(expression, value)

    def classify(self, scores: Tensor) -> None:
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


def _tensor(name: str, text: bool, *width: int) -> Any:
    kind = TensorProto.STRING if text else TensorProto.DOUBLE
    return helper.make_tensor_value_info(name, kind, ["rows", *width])
