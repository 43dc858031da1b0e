"""The commands. Each calls the Python function of its name."""

from typing import Annotated, Any

from typer import Argument, Option

import lineal
from lineal.cli.options import Data, Json, joined, show, with_options
from lineal.models.options import COMPARING, FIELDS, READING, SOURCE

ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file from --save.")]
Output = Annotated[str | None, Option(metavar="FILE", help="In place of standard output.")]


@with_options(*FIELDS)
def fit(data: Data, json: Json = False, **options: Any) -> None:
    """Fit a model and print its coefficient table."""
    show(lineal.fit(data, **options).summary(), json)


@with_options(*READING)
def predict(
    model: ModelFile,
    data: Data,
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Add low and high at a level such as 0.95.")
    ] = None,
    interval_kind: Annotated[
        str, Option(metavar="prediction|confidence", help="For a new row, or for its mean.")
    ] = "prediction",
    interval_method: Annotated[
        str, Option(metavar="auto|classical", help="classical assumes an equal spread.")
    ] = "auto",
    keep: Annotated[list[str] | None, Option(metavar="A,B", help="Columns to copy.")] = None,
    output: Output = None,
    **options: Any,
) -> None:
    """Write CSV with a prediction for each row."""
    lineal.load(model).predict(
        data,
        interval=interval,
        interval_kind=interval_kind,
        interval_method=interval_method,
        keep=joined(keep),
        output=output or "-",
        **options,
    )


@with_options(*SOURCE)
def evaluate(model: ModelFile, data: Data, json: Json = False, **options: Any) -> None:
    """Score a saved model on labelled rows."""
    show(lineal.load(model).evaluate(data, **options), json)


@with_options(*COMPARING)
def compare(data: Data, json: Json = False, **options: Any) -> None:
    """Rank penalties and scalings by cross-validation."""
    show(lineal.compare(data, **options), json)


def export(
    model: ModelFile,
    to: Annotated[str, Option(metavar="sql|onnx", help="The format.")],
    dialect: Annotated[
        str | None, Option(metavar="sqlite|duckdb|postgres", help="By default, sqlite.")
    ] = None,
    column: Annotated[
        str | None, Option(metavar="NAME", help="The column of predict that the SQL gives.")
    ] = None,
    output: Output = None,
) -> None:
    """Write a model as a SQL expression or an ONNX graph."""
    lineal.load(model).export(to, output, dialect=dialect, column=column)
