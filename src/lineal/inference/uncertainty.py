"""What a model keeps, in place of its rows, for intervals, questions and diagnoses."""

from dataclasses import dataclass

import numpy as np

from lineal.data import Block, Floats, Rows, to_host
from lineal.errors import LinealError
from lineal.families.family import Family
from lineal.inference.distributions import critical_value
from lineal.inference.residual_scale import ResidualScale
from lineal.rules import check_setting
from lineal.solvers.result import Fit
from lineal.solvers.whitening import Whitening

# A leverage this close to one is one: the fit passes through the row, whatever it holds.
PINNED = 1e-9


@dataclass(frozen=True)
class Alias:
    """A dependency: in every fitted row, these terms times these weights sum to `total`."""

    terms: tuple[int, ...]
    weights: tuple[float, ...]
    total: float

    def fits(self, p: int) -> bool:
        """Whether a record from a file is sound for p terms."""
        known = 0 < len(self.terms) == len(self.weights) and all(0 <= at < p for at in self.terms)
        return known and all(self.weights) and bool(np.isfinite([*self.weights, self.total]).all())


@dataclass(frozen=True)
class Uncertainty:
    """A fit with standard errors has a `whitening`; `df` and `sigma` are its classical ones.

    `robust` says that the covariance has an `inner`, a sandwich's or a multinomial model's, which
    may have been too large to keep. `spread` replaces equal variance in prediction bounds.
    """

    family: Family
    whitening: Whitening | None = None
    sigma: float = 1.0
    df: int | None = None
    robust: bool = False
    inner: Floats | None = None
    robust_df: int | None = None
    spread: ResidualScale | None = None
    aliases: tuple[Alias, ...] = ()
    # The terms that the sandwich gives no error for. The intercept is the last.
    unmeasured: tuple[int, ...] = ()
    # Sums over the fitted rows, one for each term, which tell whether two models share those rows.
    fingerprint: Floats | None = None

    def check(self, level: float, kind: str = "prediction", method: str = "auto") -> None:
        """Raise, with the remedy, unless there are such bounds."""
        check_setting("level", level, "An interval's level")
        if kind not in ("prediction", "confidence"):
            raise LinealError(f"An interval's kind is prediction or confidence, not {kind!r}.")
        if method not in ("auto", "classical"):
            raise LinealError(f"An interval's method is auto or classical, not {method!r}.")
        if self.family.coupled:
            raise LinealError("A model of three classes or more has no intervals: ask for none.")
        of_mean = kind == "confidence" or not self.family.squared
        if self.whitening is None and (of_mean or method == "classical" or self.spread is None):
            remedy = "Fit it without a penalty, and with fewer columns than rows."
            raise LinealError(
                "This interval needs standard errors, and the model has none: it is penalised, or "
                "has too few rows for its columns. "
                + ("Ask for the default interval." if self.spread else remedy)
            )
        if of_mean and method == "auto" and self.robust and (self.inner is None or self.unmeasured):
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
        margin: float = 0.0,
    ) -> tuple[Floats, Floats]:
        """Bounds for new rows, whose linear predictor is z: on the target, or on its mean.

        Any model but a linear one always bounds the mean. `margin` is a further error of that.
        """
        self.check(level, kind, method)
        of_mean, auto = kind == "confidence" or not self.family.squared, method == "auto"
        robust = of_mean and auto and self.robust
        reach = np.zeros_like(z)
        if self.whitening is not None:
            t = critical_value(level, self.robust_df if robust else self.df)
            variance = to_host(self.whitening.quadratic(X, self.inner if robust else None))
            reach = t * np.sqrt(self.sigma**2 * np.maximum(variance, 0.0) + of_mean * margin**2)
        if not of_mean:
            noise = self.spread.reach(z, level) if auto and self.spread else t * self.sigma
            weight = 1.0 if weights is None else np.where(weights > 0, weights, np.nan)
            reach = np.hypot(reach, noise / np.sqrt(weight))
        low, high = (self.family.mean(end[:, None])[:, 0] for end in (z - reach, z + reach))
        return low, high

    def diagnose(self, rows: Rows, fit: Fit) -> dict[str, Floats]:
        """R's measures of each row, taken as one of those fitted. NaN where there is none."""
        family, z, y = self.family, to_host(fit.linear_predictor(rows)), to_host(rows.y)
        weights = rows.own_weights
        loss, curvature = family.evaluate(z, y)[0], family.curvature(z)[:, 0]
        fitted, residual = family.residuals(z, y)
        leverage, rank = np.full(len(rows), np.nan), 1
        if self.whitening is not None and not family.coupled:
            leverage = weights * curvature * to_host(self.whitening.quadratic(rows.X))
            rank = self.whitening.rank
        with np.errstate(all="ignore"):
            free = np.where(1 - leverage > PINNED, 1 - leverage, np.nan)
            sigma = self.sigma or np.nan
            pearson = weights * (family.pearson(z, y) / sigma) ** 2 / free
            squares = 2 * weights * loss / sigma**2 + leverage * pearson
            if family.has_dispersion:  # by the scale that the other rows give
                df = self.df or np.nan
                squares *= ((df - 1) or np.nan) / np.maximum(df - pearson, 0.0)
            return {
                "fitted": fitted,
                "residual": residual,
                "studentised": np.sign(residual) * np.sqrt(squares),
                "leverage": leverage,
                "cooks_distance": pearson * leverage / (free * rank),
            }
