"""Poisson regression."""

from dataclasses import dataclass

from lineal.estimators.generalised import GeneralisedRegressor


@dataclass(eq=False, repr=False, kw_only=True)
class PoissonRegressor(GeneralisedRegressor):
    """Counts or rates, whose mean is exp(Xw + b + offset)."""

    _family_name = "poisson"
