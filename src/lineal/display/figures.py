"""The report's figures: which ones a model has, and those of its coefficients and its penalty."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from lineal.data import Dataset, Floats
from lineal.display import check_figures
from lineal.display.adjusted import adjusted_predictions
from lineal.display.style import (
    BLUE,
    COLOURS,
    FAINT,
    INK,
    MUTED,
    Picture,
    class_legend,
    dot_and_bar,
    label,
    legend,
    log_ticks,
    name_axes,
    name_rows,
    picture,
    styled,
)
from lineal.fitted import FittedModel
from lineal.inference.evaluation import class_curves
from lineal.inference.scan import draw_sample
from lineal.inference.summary import Coefficient

# More would be ink, not information.
MOST_EFFECTS, MOST_DOTS, _NAMED_PATHS, _MOST_PATHS = 20, 4000, 6, 60
ADJUSTED = "adjusted:"


@styled()
def figures(model: FittedModel, data: Dataset | None = None) -> dict[str, Picture]:
    """Those that apply of: coefficients, fitted, residuals, order, qq, roc, calibration, path, cv.

    Then the adjusted prediction along each main column, such as "adjusted:area".
    """
    schema, fit = model.schema, model.fit
    # A standard deviation makes the terms comparable, whatever their units.
    steps = None if data is None else np.sqrt(data.column_moments.variance[: data.p])
    drawn = {"coefficients": _coefficients(model, steps)} if schema.p else {}
    if data is not None and fit.family.categorical:
        curves = class_curves(data, fit)
        names = schema.classes if curves[1:] else [f"{schema.target_name} = {schema.classes[1]}"]
        drawn |= {
            "roc": check_figures.roc(curves, names),
            "calibration": check_figures.calibration(curves, names),
        }
    elif data is not None:
        # Absorbed effects leave the rows no leverages.
        sample = draw_sample(data, fit, None if schema.absorbed else model.uncertainty, MOST_DOTS)
        drawn["fitted"] = check_figures.fitted(sample, fit.family, schema.target_name)
        drawn["residuals"] = check_figures.residuals(sample, fit.family)
        kinds = {note.kind for note in model.results.notes}
        if model.results.se == "HAC" or "serial-correlation" in kinds:
            drawn["order"] = check_figures.in_order(sample, fit.family)
        if fit.family.strata == 1:  # the residuals of counts and of zeros are never normal
            drawn["qq"] = check_figures.quantiles(sample, fit.family)
    if fit.path is not None and fit.curves and fit.path.alphas.any():
        drawn |= {"path": _path(model, steps), "cv": _cross_validation(model)}
    if data is not None and not schema.absorbed:
        drawn |= {ADJUSTED + name: one for name, one in adjusted_predictions(model, data).items()}
    return drawn


def sized_terms(model: FittedModel) -> list[Coefficient]:
    """The terms that have an effect to draw."""
    names = set(model.schema.term_names)
    rows = model.results.coefficients
    return [row for row in rows if row.term in names and row.coef and row.identified]


def _effect_name(model: FittedModel, steps: Floats | None) -> str:
    target = label(model.schema.target_name, 16)
    outcomes = {None: target, "rate": "the log of the mean", "odds": "log-odds"}
    return "coefficient" if steps is None else f"effect on {outcomes[model.fit.family.ratio]}"


def _coefficients(model: FittedModel, steps: Floats | None) -> Picture:
    names = model.schema.term_names
    step_of = dict(zip(names, np.ones(len(names)) if steps is None else steps, strict=True))
    rows = sized_terms(model)
    rows.sort(key=lambda row: -abs((row.coef or 0) * step_of[row.term]))
    del rows[MOST_EFFECTS:]
    figure = picture()
    axes, classes = figure.add_subplot(), model.schema.labels * model.fit.family.coupled
    axes.axvline(0, color=MUTED, lw=0.8)
    few = len(classes) <= len(COLOURS)
    for at, row in enumerate(rows):
        colour = COLOURS[classes.index(row.label)] if classes and few else BLUE
        ends = np.array([row.coef, row.low, row.high], float) * step_of[row.term]
        dot_and_bar(axes, at, ends.tolist(), colour)
    name_axes(axes, _effect_name(model, steps), "", ticks=4)
    name_rows(figure, [row.term if few else f"{row.label}: {row.term}" for row in rows])
    if classes and few:
        class_legend(figure, classes)
    return figure


def _path(model: FittedModel, steps: Floats | None) -> Picture:
    assert model.fit.path is not None
    path, schema, figure = model.fit.path, model.schema, picture(1, 1.3)
    unit = 1.0 if steps is None else steps[:, None]
    lines = (path.coef * unit).reshape(len(path.alphas), -1)[path.alphas > 0]
    # Those that matter in the chosen model come first, then those that grow largest.
    order = np.lexsort([-np.abs(lines).max(axis=0), -np.abs(model.fit.coef * unit).ravel()])
    axes, alphas, keys = figure.add_subplot(), path.alphas[path.alphas > 0], []
    for at, colour in zip(order[:_NAMED_PATHS], COLOURS, strict=False):
        term, output = divmod(at, path.coef.shape[2])
        prefix = f"{schema.classes[output]}: " if model.fit.family.coupled else ""
        name = label(prefix + schema.term_names[term], 28)
        keys += axes.plot(alphas, lines[:, at], color=colour, label=name, zorder=3)
    axes.plot(alphas, lines[:, order[_NAMED_PATHS:_MOST_PATHS]], color=FAINT, lw=0.6, alpha=0.7)
    _along_alphas(axes, model, _effect_name(model, steps))
    legend(figure, keys)
    return figure


def _cross_validation(model: FittedModel) -> Picture:
    curve = next(curve for curve in model.fit.curves if curve.l1_ratio == model.fit.l1_ratio)
    alphas, mean, error = (v[curve.alphas > 0] for v in (curve.alphas, curve.mean, curve.error))
    figure = picture(1, 1.3)
    axes = figure.add_subplot()
    axes.fill_between(alphas, mean - error, mean + error, color=BLUE, alpha=0.18, lw=0)
    axes.plot(alphas, mean, color=BLUE)
    legend(figure, [_along_alphas(axes, model, f"held-out {model.fit.family.loss_name}")])
    return figure


def _along_alphas(axes: Any, model: FittedModel, name: str) -> Line2D:
    axes.set_xscale("log")
    name_axes(axes, "alpha", name)
    log_ticks(axes.xaxis)
    chosen = f"chosen alpha {model.fit.alpha:.4g}"
    return axes.axvline(model.fit.alpha, color=INK, ls=(0, (4, 3)), lw=1, label=chosen)
