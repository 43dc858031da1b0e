"""How well a fit predicts some rows, in one pass."""

import operator
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from lineal.data import Dataset, Rows
from lineal.families.family import Family
from lineal.scoring.ranking import Curves
from lineal.scoring.scores import Label, Scores
from lineal.scoring.tallies import ClassTally, DevianceTally, ErrorTally
from lineal.solvers.result import Fit

# Bounds the rows × outputs that are scored at a time.
_TILE_CELLS = 1 << 20
# A mean deviance below this share of the family's floor is rounding.
_EXACT = 1e-14


def score(data: Dataset, fit: Fit, classes: Sequence[Label] = ()) -> Scores:
    """The scores of a fit of one target."""
    tally = data.reduce(partial(tally_rows, fit.bare()))
    if isinstance(tally, ErrorTally):
        return tally.scores()
    return tally.scores(classes, null_deviance(data, fit.family, tally))


def class_curves(data: Dataset, fit: Fit) -> list[Curves]:
    """ROC and calibration: of the second of two classes, or else of each class."""
    tally = data.reduce(partial(tally_rows, fit.bare()))
    assert isinstance(tally, ClassTally)
    return [ranking.curves() for ranking in tally.rankings]


def tally_rows(fit: Fit, rows: Rows) -> Any:
    """The family's `Tally` of one part."""
    tiles = rows.tiles(_TILE_CELLS // fit.family.outputs)
    return reduce(operator.add, (fit.family.tally(fit.linear_predictor(t), t) for t in tiles))


def null_deviance(
    data: Dataset, family: Family, tally: ClassTally | DevianceTally, intercept: bool = True
) -> float:
    """That of the best model of these rows with no column: zero, if that fits them exactly."""
    if isinstance(tally, ClassTally) and intercept and not data.has_offset:
        return tally.null_deviance
    from lineal.solvers.newton.unpenalised import fit_null

    totals = data.reduce(family.totals)
    if intercept and family.among(data, totals) is None:
        return 0.0
    deviance = fit_null(data, family, intercept, totals).deviance
    assert deviance is not None
    rounding = _EXACT * family.floor(totals) * totals[1].sum()
    return float(deviance[0]) if deviance[0] > rounding else 0.0
