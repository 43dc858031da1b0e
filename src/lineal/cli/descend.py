"""`lineal descend`."""

from typing import Annotated, Any

from typer import Option

import lineal
from lineal.cli.options import Data, Json, show, with_options
from lineal.models.options import COLUMNS, READING


@with_options(*COLUMNS, "scale", "seed", "save", *READING)
def descend(
    data: Data,
    learning_rate: Annotated[
        list[str] | None, Option(metavar="A,B", help="Rates to compare; by default, auto.")
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="The most to run; by default, until converged.")
    ] = None,
    batch_size: Annotated[
        int | None, Option(metavar="N", help="Rows for each step; by default, all.")
    ] = None,
    shuffle: Annotated[bool, Option(help="Take the batches in random order.")] = True,
    momentum: Annotated[
        str, Option(metavar="B|auto", help="The share of the last step to repeat.")
    ] = "auto",
    alpha: Annotated[float, Option(metavar="A", help="The strength of a penalty.")] = 0.0,
    l1_ratio: Annotated[float, Option(metavar="R", help="0 is ridge, and 1 the lasso.")] = 0.0,
    tol: Annotated[
        str, Option(metavar="T|none", help="The gradient to stop at; none runs every epoch.")
    ] = "1e-11",
    start: Annotated[
        str | None, Option(metavar="A,B", help="Coefficients, then optionally the intercept.")
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw a PNG or SVG, or animate a GIF.")
    ] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Watch gradient descent beside the exact solution."""
    result = lineal.descend(
        data,
        learning_rate=",".join(learning_rate or ["auto"]),
        epochs=epochs,
        batch_size=batch_size,
        shuffle=shuffle,
        momentum=momentum,
        alpha=alpha,
        l1_ratio=l1_ratio,
        tol=tol,
        start=start,
        plot=plot,
        **options,
    )
    show(result, json)
