"""Figures that hold a model against its rows."""

from collections.abc import Sequence
from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from lineal.data import Floats
from lineal.display.style import (
    COLOURS,
    FAINT,
    INK,
    MUTED,
    ORANGE,
    Picture,
    dots,
    label,
    legend,
    log_ticks,
    name_axes,
    picture,
)
from lineal.families.family import Family
from lineal.inference.scan import RowSample
from lineal.scoring.ranking import ClassCurves

# A trend takes up to this many averages, each of at least this many rows.
_MOST_BINS, _BIN_ROWS = 12, 25
_MOST_CURVES, _QUANTILES, _THRESHOLDS = 30, 250, 6
_NEAR_MARK = 0.07  # of the ROC curve's length of 2: a quarter of the way to the next mark


def fitted(sample: RowSample, family: Family, target: str) -> Picture:
    """Actual values against fitted ones."""
    if family.ratio == "odds":
        figure, axes = _panel("fitted probability", "actual share")
    else:
        figure, axes = _panel("fitted", f"actual {label(target, 22)}")
    dots(axes, sample.fitted, sample.observed)
    _diagonal(axes, float(np.median(sample.fitted)))
    if not family.squared:
        _trend(axes, sample.fitted, sample.observed, sample.weights)
    return figure


def residuals(sample: RowSample, family: Family) -> Picture:
    """Residuals against fitted values."""
    figure = _residuals(sample, family, sample.fitted, "fitted")
    if family.ratio == "rate":
        figure.axes[0].set_xscale("log")
        log_ticks(figure.axes[0].xaxis)
    return figure


def in_order(sample: RowSample, family: Family) -> Picture:
    """Residuals along the rows, as a series."""
    return _residuals(sample, family, sample.positions.astype(float) + 1, "row")


def _residuals(sample: RowSample, family: Family, along: Floats, x: str) -> Picture:
    """With their local average. A linear model's are raw."""
    values, weights, name = sample.residual, sample.weights, "residual"
    if not family.squared:
        z, y = family.bounded(sample.predictor[:, None]), sample.observed[:, None]
        values = family.pearson(z, y) * np.sqrt(weights)
        weights, name = np.ones_like(weights), "Pearson residual"
    figure, axes = _panel(x, name)
    dots(axes, along, values)
    axes.axhline(0, color=MUTED, lw=1)
    _trend(axes, along, values, weights)
    return figure


def quantiles(sample: RowSample, family: Family) -> Picture:
    """The residuals' quantiles against a normal distribution's."""
    values, name = sample.studentised[np.isfinite(sample.studentised)], "studentised residual"
    if not len(values):
        losses = family.evaluate(sample.predictor[:, None], sample.observed[:, None])[0]
        values = np.sign(sample.residual) * np.sqrt(sample.weights * losses)
        values, name = values / (values.std() or 1.0), "standardised residual"
    figure, axes = _panel("normal quantile", name)
    normal = ndtri((np.arange(len(values)) + 0.5) / len(values))
    # Evenly along the axis: that keeps the tails whole, and thins the crowded middle.
    shown = np.unique(normal.searchsorted(np.linspace(normal[0], normal[-1], _QUANTILES)))
    dots(axes, normal[shown], np.sort(values)[shown])
    _diagonal(axes, 0.0)
    return figure


def roc(curves: Sequence[ClassCurves], classes: Sequence[str]) -> Picture:
    """A curve for each class against the rest."""
    lines = [(curve.false_positive, curve.true_positive) for curve in curves]
    names = [
        label(name, 24) + ("" if curve.auc is None else f", AUC {curve.auc:.3f}")
        for curve, name in zip(curves, classes, strict=True)
    ]
    figure = _by_class(lines, names, "1 − specificity", "sensitivity", marker="")
    if len(curves) == 1:
        _mark_thresholds(figure.axes[0], curves[0])
    return figure


def _mark_thresholds(axes: Axes, curve: ClassCurves) -> None:
    """Evenly along the curve, since a rare class has only small probabilities."""
    along = curve.false_positive + curve.true_positive
    points = np.unique(along.searchsorted(np.linspace(0, along[-1], _THRESHOLDS + 2)[1:-1]))
    last = -np.inf
    for wanted in points:
        # A reader will use the rounded value, so it gets enough digits to lead to about this point.
        for digits in range(2, 7):
            # Rounding up would leave out all the rows that tie at the threshold.
            rounded = float(Context(digits, ROUND_FLOOR).create_decimal(curve.thresholds[wanted]))
            at = np.count_nonzero(curve.thresholds >= rounded) - 1
            if abs(along[at] - along[wanted]) < _NEAR_MARK:
                break
        if along[at] - last < 2 * _NEAR_MARK:
            continue
        last = along[at]
        point = curve.false_positive[at], curve.true_positive[at]
        axes.plot(*point, "o", color=INK, ms=4, zorder=4)
        axes.annotate(f"{rounded:g}", point, (4, -11), textcoords="offset points", fontsize=9)


def calibration(curves: Sequence[ClassCurves], classes: Sequence[str]) -> Picture:
    """How often a class came true, in up to ten groups of rows by their predicted probability."""
    lines = [(curve.predicted, curve.observed) for curve in curves]
    names = [label(name, 24) for name in classes]
    return _by_class(lines, names, "predicted probability", "observed share", marker="o")


def _by_class(lines: list[Any], names: list[str], x: str, y: str, marker: str) -> Picture:
    figure, axes = _panel(x, y, 1.15)
    _diagonal(axes, 0.0)
    keys = []
    for line, name, colour in zip(lines, names, COLOURS, strict=False):
        keys += axes.plot(*line, color=colour, marker=marker, ms=4.5, label=name, zorder=3)
    for line in lines[len(COLOURS) : _MOST_CURVES]:
        axes.plot(*line, color=FAINT, lw=0.7)
    legend(figure, keys)
    return figure


def _panel(x: str, y: str, height: float = 1.0) -> tuple[Picture, Any]:
    figure = picture(1, height)
    axes = figure.add_subplot()
    name_axes(axes, x, y)
    return figure, axes


def _trend(axes: Axes, x: Floats, y: Floats, weights: Floats) -> None:
    if (count := min(_MOST_BINS, len(x) // _BIN_ROWS)) >= 3:
        points, bins = np.c_[x, y], np.array_split(np.argsort(x), count)
        means = [np.average(points[rows], 0, weights[rows]) for rows in bins]
        axes.plot(*np.transpose(means), color=ORANGE, lw=2.2)


def _diagonal(axes: Any, through: float) -> None:
    axes.axline((through, through), slope=1, color=MUTED, lw=1)
