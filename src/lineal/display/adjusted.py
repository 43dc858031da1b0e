"""A picture for each main column: the mean prediction with every row set along it, and its band."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from lineal.data import Dataset, Floats, Indices, Rows, itself
from lineal.display.style import (
    COLOURS,
    INK,
    Picture,
    class_legend,
    dot_and_bar,
    dots,
    label,
    legend,
    name_axes,
    name_rows,
    picture,
)
from lineal.errors import DataError
from lineal.fitted import FittedModel
from lineal.inference.scan import choose_rows, draw_sample
from lineal.questions.averages import MOST_CELLS, Question
from lineal.questions.combinations import Combiner, Estimates
from lineal.questions.margins import Asked
from lineal.questions.variables import Readers, Value, Variables, crossed, readers_of
from lineal.terms.expression import Call
from lineal.terms.factors import Levels
from lineal.terms.raw_rows import RawRows, raw_of

MOST_PICTURES, AVERAGED_ROWS, SHOWN_LEVELS = 6, 2000, 20
_POINTS, _RUG = 41, 100
_SEASONS = ("month", "weekday", "hour")


def adjusted_predictions(model: FittedModel, data: Dataset) -> dict[str, Picture]:
    """By column, of those that move the predictor most. The rows must carry their raw cells."""
    family, variables = model.fit.family, Variables(model.schema)
    if family.outputs > len(COLOURS) or _POINTS * family.outputs * model.fit.coef.size > MOST_CELLS:
        return {}
    raw, drawn = _sample(data), {}
    X, combiner, readers = raw.block(), Combiner(model), readers_of(model.schema)
    for name in _main_columns(model, raw, {n: readers[n] for n in variables.features()}):
        values, discrete = _values(variables, raw, name)
        question = Question(model.fit.bare(), readers, Asked([], [crossed([values])]))
        try:
            margins = question.summed(raw, X).reshape(len(values) * family.outputs, -1) / X.shape[0]
        except DataError:  # between its values lie levels, of a category made from it, never fitted
            continue
        combinations = margins[:, 1:].reshape(len(margins), -1, data.p + 1)
        estimates = Estimates([{"term": name}] * len(margins), margins[:, 0], combinations)
        rows = combiner.table(estimates, model.results.level)[0]
        ends = np.array([[row[key] for row in rows] for key in ("estimate", "low", "high")], float)
        if len(values) > 1 and np.count_nonzero(np.isfinite(ends[0])) > family.outputs:
            ends = ends.reshape(3, len(values), -1).transpose(2, 0, 1)
            drawn[name] = _draw(model, raw, values, ends, discrete)
            # With another column, the shares would differ for reasons that the curve leaves out.
            if model.schema.has_shares and len(model.schema.columns) == 1 and not discrete:
                shares = draw_sample(data, model.fit, size=AVERAGED_ROWS).observed
                _draw_shares(drawn[name], raw.numbers[name], shares)
    return drawn


def _sample(data: Dataset) -> RawRows:
    """Each row keeps its month, weekday and hour, so that a trend is drawn without its seasons."""
    parts = list(data.source.map(_picked, choose_rows(data, AVERAGED_ROWS)).results(itself))
    sizes = [len(part.positions) for part in parts]

    def joined(each: list[dict[str, Any]]) -> dict[str, Any]:
        """A part whose times have no zone lacks their zones."""
        pairs = list(zip(each, sizes, strict=True))
        names = set[str]().union(*each)
        return {n: np.concatenate([own.get(n, np.zeros(k)) for own, k in pairs]) for n in names}

    numbers, codes, zones = (
        joined([getattr(part, cells) for part in parts]) for cells in ("numbers", "codes", "zones")
    )
    raw = RawRows(parts[0].schema, numbers, codes, np.arange(sum(sizes)), zones)
    seasons = [name for name, factor in raw.schema.categories.items() if _is_season(factor)]
    return replace(raw, codes=codes | {name: raw.level_codes(name) for name in seasons})


def _picked(rows: Rows, at: Indices) -> RawRows:
    return raw_of(rows).take(at)


def _is_season(factor: Levels) -> bool:
    return isinstance(factor.expression, Call) and factor.expression.operation in _SEASONS


def _main_columns(model: FittedModel, raw: RawRows, readers: Readers) -> list[str]:
    """By the spread of the part of the predictor that changes with each."""
    sizes = {}
    for name, places in readers.items():
        products = [model.schema.products[place] for place in places]
        if (coef := model.fit.coef[[at for one in products for at in one.span]]).any():
            sizes[name] = raw.block(products).dot(coef).std(axis=0).max()
    return sorted(sizes, key=lambda name: -sizes[name])[:MOST_PICTURES]


def _values(variables: Variables, raw: RawRows, name: str) -> tuple[list[Value], bool]:
    """The commonest levels, or points along the numbers; and whether they are levels."""
    if levels := variables.levels(name):
        codes = raw.level_codes(name)
        sizes = np.bincount(codes[codes >= 0], minlength=len(levels))
        return [levels[at] for at in sorted(np.argsort(-sizes, kind="stable")[:SHOWN_LEVELS])], True
    cells = np.unique(raw.numbers[name][~np.isnan(raw.numbers[name])])
    flag = cells.tolist() == [0, 1]
    if len(cells) > 2:
        cells = np.linspace(cells[0], cells[-1], _POINTS)
    return list(map(partial(variables.number, name), cells.tolist())), flag


def _draw(
    model: FittedModel, raw: RawRows, values: list[Value], ends: Floats, discrete: bool
) -> Picture:
    """`ends` is classes × (estimate, low, high) × values."""
    schema, name, family = model.schema, values[0].column, model.fit.family
    outcome, ends = label(schema.target_name, 24), ends.clip(*family.response.bounds)
    if family.ratio == "odds":
        positive = model.results.positive
        outcome = "probability" + (
            "" if positive is None else f" of {outcome} = {label(positive, 12)}"
        )
    figure = picture()
    axes = figure.add_subplot()
    if discrete:
        name_axes(axes, outcome, label(name))
        _draw_levels(axes, ends)
        name_rows(figure, [value.label for value in values])
    else:
        name_axes(axes, label(name), outcome)
        _draw_curves(axes, values, ends, raw.numbers[name])
        if schema.by_name[name].kind == "date":
            # With three at least, some spans have no step that fits, and Matplotlib warns.
            locator = dates.AutoDateLocator(minticks=2, maxticks=6)
            axes.xaxis.set(
                major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator)
            )
    if family.coupled:
        class_legend(figure, schema.classes)
    return figure


def _draw_levels(axes: Axes, ends: Floats) -> None:
    for output, own in enumerate(ends):
        shift = 0.6 * (output - (len(ends) - 1) / 2) / len(ends)
        for at, one in enumerate(own.T.tolist()):
            dot_and_bar(axes, at + shift, one, COLOURS[output])


def _draw_shares(figure: Picture, cells: Floats, shares: Floats) -> None:
    keys = dots(figure.axes[0], cells, shares, colour=INK)
    keys[0].set(label="observed share", zorder=1.9)  # under the curve
    legend(figure, keys)


def _draw_curves(axes: Axes, values: list[Value], ends: Floats, cells: Floats) -> None:
    along = np.array([value.number for value in values])
    for (estimate, low, high), colour in zip(ends, COLOURS, strict=False):
        axes.fill_between(along, low, high, color=colour, alpha=0.18, lw=0)
        axes.plot(along, estimate, color=colour)
    rug = np.sort(cells[~np.isnan(cells)])
    rug = np.unique(rug[np.linspace(0, len(rug) - 1, _RUG).astype(int)])
    bottom = axes.get_xaxis_transform()
    axes.plot(
        rug, np.full(len(rug), 0.015), "|", color=INK, alpha=0.35, ms=6, mew=0.6, transform=bottom
    )
