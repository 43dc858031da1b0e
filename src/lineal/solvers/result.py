"""What a fit returns."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from lineal.data import Array, Floats, Moments, Rows, namespace
from lineal.families.family import LEAST_CURVATURE, Family

if TYPE_CHECKING:  # it needs SciPy, which a loaded model does not
    from lineal.solvers.factorisation import Inverse


@dataclass(frozen=True)
class Path:
    """Fits at descending alphas: `coef` is alphas × features × outputs, `intercept` likewise."""

    alphas: Floats
    coef: Floats
    intercept: Floats
    iterations: int = 0
    optimality: float = 0.0


@dataclass(frozen=True)
class Curve:
    """Cross-validation for one `l1_ratio`: `losses` is alphas × folds.

    A loss is the one that the family's users know, such as the mean squared error.
    """

    l1_ratio: float
    alphas: Floats
    losses: Floats
    mean: Floats
    error: Floats


@dataclass(slots=True)
class Fit:
    """`coef` is features × outputs, in the user's units; `intercept` has a value for each output.

    The outputs are the targets of a linear fit, one log-odds for two classes, or one a class.
    The table of routes and the problem complete it; after that nothing changes it.
    """

    coef: Floats
    intercept: Floats
    family: Family
    iterations: int = 0
    # The certificate reached, which has no units: zero is exact.
    optimality: float = 0.0
    # The name of the way that it was solved.
    route: str = ""
    has_intercept: bool = True
    # The penalty on the mean loss, as `lineal.path` defines it.
    alpha: float = 0.0
    l1_ratio: float = 0.0
    firth: bool = False
    # The columns that separate the classes, where that is why Firth's method was used.
    separating: tuple[int, ...] = ()
    # From cross-validation: a curve for each l1_ratio, and the path of the chosen one on all rows.
    curves: tuple[Curve, ...] = ()
    path: Path | None = None
    # What a solver learned on its way, which spares inference a pass.
    moments: Moments | None = None
    factorisation: "Inverse | None" = None
    # Twice the weighted sum of the losses: for each target, the squared residuals.
    deviance: Floats | None = None
    # Each target's duality gap, in the objective's units.
    gap: Floats | None = None
    # The rank of X, where the solver found it.
    rank: int | None = None
    # Where each target has its own alpha. `alpha` is then the largest.
    target_alphas: Floats | None = None
    # Of each absorbed level. They hold the constant, so there is then no intercept.
    effects: Floats | None = None
    # How many numbers they determine; and how many without the effects nested in the clusters.
    absorbed_ranks: tuple[int, int] = (0, 0)

    @classmethod
    def at_end(cls, path: Path, family: Family) -> "Fit":
        """The last fit of a path, with the path."""
        ends = path.coef[-1], path.intercept[-1]
        return cls(*ends, family, path.iterations, path.optimality, path=path)

    @property
    def has_constant(self) -> bool:
        """Whether it has an intercept, or effects that hold one."""
        return self.has_intercept or self.effects is not None

    def bare(self) -> "Fit":
        """Only what predicts, which is small enough to send with a pass."""
        return Fit(self.coef, self.intercept, self.family, effects=self.effects)

    def linear_predictor(self, rows: Rows) -> Array:
        """Rows × outputs, where the rows live."""
        z = rows.linear_predictor(self.coef, self.intercept)
        if self.effects is not None:
            z[:, 0] += rows.level_sums(self.effects)
        return z

    def deviance_of(self, rows: Rows) -> float:
        """That of some rows, which after too long a step is not finite."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self.family.deviance(self.linear_predictor(rows), rows)

    def curved(self, rows: Rows) -> Rows:
        """The rows, weighted by their expected curvature, as the standard errors need."""
        curvature = self.family.curvature(self.linear_predictor(rows))
        weights = namespace(curvature).mean(curvature, axis=1) + LEAST_CURVATURE
        return replace(rows, weights=rows.weighted(weights))
