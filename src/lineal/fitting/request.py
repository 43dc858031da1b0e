"""What either door asks of the engine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lineal.data import Floats, Indices
from lineal.errors import LinealError
from lineal.families.family import Family
from lineal.families.gaussian import Gaussian
from lineal.rules import check_setting
from lineal.solvers.result import Fit
from lineal.solvers.task import Task


@dataclass(frozen=True)
class Folding:
    """How cross-validation divides the rows.

    `random` folds are seeded and stratified. `groups` keeps together the rows that
    share a code in `Rows.folds`. `forward` trains on earlier rows and scores on the next ones.
    `given` takes `splits`, pairs of training and held-out positions. `loo` is exact leave-one-out,
    for ridge.
    """

    kind: Literal["random", "groups", "forward", "given", "loo"] = "random"
    count: int = 5
    seed: int = 0
    splits: tuple[tuple[Indices, Indices], ...] = ()

    def __post_init__(self) -> None:
        check_setting("cv", self.count)
        check_setting("seed", self.seed, "The seed")


@dataclass(slots=True)
class Request:
    """Minimise the mean loss + alpha · Σ factor · (ρ|w| + ½(1 − ρ)w²), on scaled columns.

    The mean loss is the family's: rᵀWr / 2ΣW, the weighted mean log loss, and so on.
    """

    family: Family = Gaussian()  # noqa: RUF009 (it is frozen)
    intercept: bool = True
    # None chooses among `alphas` and `l1_ratios` by cross-validation.
    alpha: float | None = 0.0
    # A grid, or how many to take from the data.
    alphas: int | tuple[float, ...] = 100
    # An automatic grid's last alpha over its first; None takes it from the data's shape.
    eps: float | None = None
    # The values of ρ: one, unless cross-validation chooses.
    l1_ratios: tuple[float, ...] = (0.0,)
    # Whether alphas weigh against the summed loss, as Ridge's alpha and 1/C do.
    summed: bool = False
    scale: Literal["standard", "minmax"] | None = None
    penalty_factor: Floats | None = None
    positive: bool = False
    folding: Folding = Folding()
    one_se: bool = False
    # "if separated" falls back to Firth's method where no unpenalised estimate exists.
    firth: bool | Literal["if separated"] = False
    # The columns' names, for messages.
    names: tuple[str, ...] | None = None
    # False lets least squares on many sparse columns skip the factor that standard errors need.
    inference: bool = True
    # The relative gap in the objective at which a fit may stop; None leaves it to the solver.
    tol: float | None = None
    # Coefficients (features × outputs) and intercepts from which one iterative fit starts.
    start: tuple[Floats, Floats] | None = None
    # An alpha for each target, in the place of `alpha`.
    target_alphas: Floats | None = None
    # Takes the route of this name, whatever would be quickest.
    route: str | None = None
    # For a likelihood with a large category: tried before the routes, and may decline.
    solver: Callable[[Task], Fit | None] | None = None

    def check(self, p: int) -> None:
        """Refuse settings that define no model of p columns."""
        if not self.l1_ratios or (self.alpha is not None and len(self.l1_ratios) > 1):
            raise LinealError("Give one l1_ratio, or several with alpha left to cross-validation.")
        if not (self.alphas >= 1 if isinstance(self.alphas, int) else len(self.alphas)):
            raise LinealError(
                "alphas must be a count of 1 or more, or a list of at least one alpha."
            )
        grid = () if isinstance(self.alphas, int) else self.alphas
        chosen = () if self.alpha is None else (self.alpha,)
        for alpha in (*grid, *(chosen if self.target_alphas is None else self.target_alphas)):
            check_setting("alpha", alpha)
        for ratio in self.l1_ratios:
            check_setting("l1_ratio", ratio)
        for name, value in (("eps", self.eps), ("scale", self.scale), ("tol", self.tol)):
            if value is not None:
                check_setting(name, value)
        if self.positive and not self.family.squared:
            raise LinealError("positive=True is for linear models only.")
        if self.target_alphas is not None and not self.family.squared:
            raise LinealError("An alpha for each target is for linear models only.")
        if self.firth is True and (self.alpha != 0 or not self.family.has_firth):
            raise LinealError(
                "Firth's method is for two classes and no other penalty. Leave it out, and use a "
                "ridge penalty (a finite C) to keep the coefficients finite."
            )
        if self.penalty_factor is not None:
            _check_factors(self.penalty_factor, p)


def _check_factors(factors: Floats, p: int) -> None:
    if factors.shape != (p,):
        raise LinealError(
            f"penalty_factor needs a number for each of {p} columns, but has shape {factors.shape}."
        )
    if not (factors.min() >= 0 and factors.max() < np.inf):
        raise LinealError("Each penalty_factor must be finite and not negative; 0 is unpenalised.")
