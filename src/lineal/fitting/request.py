"""What either door asks of the engine."""

from dataclasses import dataclass
from typing import Any, Literal

from lineal.data.arrays import Floats


@dataclass(frozen=True)
class Folding:
    """How cross-validation divides the rows.

    `random` folds are seeded, and stratified for classes. `groups` keeps together the rows that
    share a code in `Rows.folds`. `forward` trains on earlier rows and scores on the next ones.
    `given` takes `splits`, pairs of training and held-out positions. `loo` is exact leave-one-out,
    for ridge.
    """

    kind: Literal["random", "groups", "forward", "given", "loo"] = "random"
    count: int = 5
    seed: int = 0
    splits: tuple[tuple[Any, Any], ...] = ()


@dataclass(frozen=True)
class Request:
    """Minimise the mean loss + alpha · Σ factor · (ρ|w| + ½(1 − ρ)w²), on scaled columns.

    The mean loss is rᵀWr / 2ΣW, or the weighted mean log loss.
    """

    # 0 for a linear model.
    classes: int = 0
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
