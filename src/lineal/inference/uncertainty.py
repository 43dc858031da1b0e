"""What a model keeps, in place of its rows, to give intervals and diagnose rows."""

from dataclasses import dataclass

import numpy as np

from lineal.data.arrays import Floats, to_host
from lineal.data.blocks import Block
from lineal.data.rows import Rows
from lineal.errors import LinealError
from lineal.families.losses import log_loss_for
from lineal.inference.distributions import critical_value
from lineal.inference.residual_scale import ResidualScale
from lineal.scoring.tallies import host_weights, linear_predictor
from lineal.solvers.result import Fit
from lineal.solvers.whitening import Whitening

# A leverage this close to one is one: the fit passes through the row, whatever it holds.
PINNED = 1e-9


@dataclass(frozen=True)
class Uncertainty:
    """A fit with standard errors has a `whitening`; `df` and `sigma` are its classical ones.

    `robust` says that confidence bounds follow a sandwich, which is `inner` if it could be kept.
    `spread` replaces equal variance in prediction bounds. `weight` stands in for a missing one.
    """

    classes: int = 0
    whitening: Whitening | None = None
    sigma: float = 1.0
    df: int | None = None
    robust: bool = False
    inner: Floats | None = None
    robust_df: int | None = None
    spread: ResidualScale | None = None
    weight: float = 1.0

    def fits(self, p: int) -> bool:
        """Whether the record is sound for a model of p columns, as one from a file may not be."""
        white, spread = self.whitening, self.spread
        shapes: list[tuple[Floats | None, tuple[int, ...]]] = []
        if white is not None:
            width = white.root.size // (p + 1)
            shapes += [(white.origin, (p,)), (white.lone, (p,)), (white.root, (p + 1, width))]
            shapes += [(self.inner, (len(white.disjoint_at) + width,) * 2)]
        if spread is not None:
            knots, levels = spread.knots.size or -1, spread.levels.size or -1
            shapes += [(spread.knots, (knots,)), (spread.sizes, (knots,))]
            shapes += [(spread.levels, (levels,)), (spread.quantiles, (knots, levels))]
        return (
            all(a is None or (a.shape == shape and np.isfinite(a).all()) for a, shape in shapes)
            and (spread is None or spread.in_order)
            and self.sigma >= 0
            and all(value is None or value > 0 for value in (self.weight, self.df, self.robust_df))
        )

    def check(self, level: float, kind: str = "prediction", method: str = "auto") -> None:
        """Raise, with the remedy, unless there are such bounds."""
        if not isinstance(level, float | np.floating) or not 0 < level < 1:
            raise LinealError(f"An interval's level is between 0 and 1, as 0.95, not {level!r}.")
        if kind not in ("prediction", "confidence"):
            raise LinealError(f"An interval's kind is prediction or confidence, not {kind!r}.")
        if method not in ("auto", "classical"):
            raise LinealError(f"An interval's method is auto or classical, not {method!r}.")
        if self.classes > 2:
            raise LinealError("A model of three classes or more has no intervals: ask for none.")
        of_mean = kind == "confidence" or self.classes
        if self.whitening is None and (of_mean or method == "classical" or self.spread is None):
            remedy = "Fit it without a penalty, and with fewer columns than rows."
            raise LinealError(
                "This interval needs standard errors, and the model has none: it is penalised, or "
                "has too few rows for its columns. "
                + ("Ask for the default interval." if self.spread else remedy)
            )
        if of_mean and method == "auto" and self.robust and self.inner is None:
            raise LinealError(
                "This model's robust covariance is too large to keep, or undefined for some terms. "
                "Ask for the classical interval method."
            )

    def bounds(
        self,
        X: Block,
        z: Floats,
        level: float,
        kind: str = "prediction",
        method: str = "auto",
        weights: Floats | None = None,
    ) -> tuple[Floats, Floats]:
        """Bounds for new rows, whose linear predictor is z: on the target, or on its mean.

        A model of two classes always bounds the probability.
        """
        self.check(level, kind, method)
        of_mean, auto = kind == "confidence" or self.classes, method == "auto"
        robust = of_mean and auto and self.robust
        reach = np.zeros_like(z)
        if self.whitening is not None:
            unit = critical_value(level, self.robust_df if robust else self.df) * self.sigma
            variance = self.whitening.quadratic(X, self.inner if robust else None)
            reach = unit * np.sqrt(np.maximum(to_host(variance), 0.0))
        if not of_mean:
            noise = self.spread.reach(z, level) if auto and self.spread else unit
            weight = self.weight if weights is None else np.where(weights > 0, weights, self.weight)
            reach = np.hypot(reach, noise / np.sqrt(weight))
        if self.classes:
            return np.exp(-np.logaddexp(0.0, reach - z)), np.exp(-np.logaddexp(0.0, -reach - z))
        return z - reach, z + reach

    def diagnose(self, rows: Rows, fit: Fit) -> dict[str, Floats]:
        """R's measures of each row, taken as one of those fitted. NaN where there is none.

        For two classes, `fitted` is a probability; for more, that of the row's own class.
        """
        z, y = to_host(linear_predictor(rows.X, fit)), to_host(rows.y)
        weights = np.ones(len(rows)) if rows.weights is None else host_weights(rows)
        assert weights is not None
        fitted, observed, variance = z[:, 0], y[:, 0], 1.0
        if self.classes:
            loss = log_loss_for(self.classes)
            deviance, gradient = loss.evaluate(z, y)
            fitted, variance = loss.probabilities(z)[:, 1], loss.curvature(z)[:, 0]
        if self.classes > 2:
            fitted, observed = np.exp(-deviance), np.ones(len(rows))
        residual = -gradient[:, 0] if self.classes == 2 else observed - fitted
        leverage, rank = np.full(len(rows), np.nan), 1
        if self.whitening is not None:
            leverage = weights * variance * to_host(self.whitening.quadratic(rows.X))
            rank = self.whitening.rank
        with np.errstate(all="ignore"):
            free = np.where(1 - leverage > PINNED, 1 - leverage, np.nan)
            standard = residual / (self.sigma or np.nan) * np.sqrt(weights / variance / free)
            if self.classes:
                squares = 2 * weights * deviance + leverage * standard**2
            else:
                df = self.df or np.nan
                squares = standard**2 * ((df - 1) or np.nan) / np.maximum(df - standard**2, 0.0)
            return {
                "fitted": fitted,
                "residual": residual,
                "studentised": np.sign(residual) * np.sqrt(squares),
                "leverage": leverage,
                "cooks_distance": standard**2 * leverage / (free * rank),
            }
