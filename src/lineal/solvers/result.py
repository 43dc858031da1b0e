"""What a fit returns. Tables, JSON, plots, export and the model file all read these records."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from lineal.data.arrays import Floats
from lineal.data.moments import Moments

if TYPE_CHECKING:
    from lineal.solvers.factorisation import Factorisation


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

    A loss is the mean squared error or the mean log loss on the held-out rows.
    """

    l1_ratio: float
    alphas: Floats
    losses: Floats
    mean: Floats
    error: Floats


@dataclass(frozen=True)
class Fit:
    """`coef` is features × outputs, in the user's units; `intercept` has a value for each output.

    The outputs are the targets of a linear fit, one log-odds for two classes, or one a class.
    """

    coef: Floats
    intercept: Floats
    method: str
    iterations: int = 0
    # The certificate reached, which has no units: zero is exact.
    optimality: float = 0.0
    # 0 for a linear fit.
    classes: int = 0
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
    # What a direct solve learned on its way, which spares inference a pass.
    moments: Moments | None = None
    basis: "Factorisation | None" = None
    # Each target's weighted sum of squared residuals.
    rss: Floats | None = None
    # Each target's duality gap, in the objective's units.
    gap: Floats | None = None
    # The rank of X, where a solve without a basis found it.
    rank: int | None = None
