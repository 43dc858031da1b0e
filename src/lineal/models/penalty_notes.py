"""What a penalised model of a table says in the place of its standard errors."""

from collections.abc import Iterator

import numpy as np

from lineal.inference.summary import Summary
from lineal.notes import Note, listing, quote
from lineal.solvers.result import Fit
from lineal.terms.learn import Learned
from lineal.text import number

# An effect of so many times the RMSE is large, and a level of under so many rows is rare.
_LARGE, _RARE = 3.0, 2.5


def penalty_notes(learned: Learned, fit: Fit, summary: Summary) -> Iterator[Note]:
    """There are none without a penalty."""
    for curve in fit.curves:
        loss = curve.mean[np.abs(curve.alphas - fit.alpha).argmin()]
        held, name = (loss**0.5, "RMSE") if fit.family.squared else (loss, fit.family.loss_name)
        message = f"Cross-validation chose alpha, with a held-out {name} of {number(held)}."
        yield Note("tuning", message)
    if fit.alpha and fit.family.squared and (rare := _rare_levels(learned, fit, summary)):
        yield Note(
            "rare-level",
            f"The large effect of {listing(rare)} rests on one or two rows, and moves every "
            "prediction there: check those rows, or merge the level with another.",
        )


def _rare_levels(learned: Learned, fit: Fit, summary: Summary) -> list[str]:
    """Standardising makes a rare level's indicator large, so the penalty hardly shrinks it."""
    schema, data = learned.schema, learned.train
    large = np.abs(fit.coef[:, 0]) > _LARGE * (summary.fit.rmse or np.inf)
    for product in schema.products:
        if product.numbers:
            large[product.span] = False
    if large.any():
        large &= data.column_moments.mean[: data.p] * data.observations < _RARE
    return [quote(schema.term_names[at]) for at in np.flatnonzero(large)]
