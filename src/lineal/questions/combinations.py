"""Linear combinations of a model's coefficients: which are identified, and their covariance.

A combination is outputs × terms, with the intercept last. A smooth function of the coefficients
has its gradient as its combination, which is the delta method.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineal.data import Floats, Mask, lazy
from lineal.errors import LinealError
from lineal.fitted import FittedModel
from lineal.inference.covariance import MOST_KEPT, NEGLIGIBLE, Covariance
from lineal.inference.distributions import critical_value, two_sided_p
from lineal.inference.studentised_range import tukey
from lineal.inference.uncertainty import Alias
from lineal.notes import Note, listing, quote
from lineal.questions.answer import AnswerRow
from lineal.scoring.scores import rows_used
from lineal.scoring.tallies import finite
from lineal.text import percent

# A dependency that moves a combination by under this share of its terms does so by rounding.
_UNMOVED = 1e-8
# The combinations that are judged at a time.
_TILE = 1024
REFIT = "Its file, from an earlier release, does not hold all that is needed: fit it again."


class Estimates(NamedTuple):
    """Some values, each with its combination, and with the cells that name its row."""

    names: Sequence[AnswerRow]
    values: Floats
    combinations: Floats


class Combiner:
    """What a model knows of combinations of its coefficients."""

    def __init__(self, model: FittedModel) -> None:
        self.model, self._kept = model, model.uncertainty
        coef = np.vstack([model.fit.coef, model.fit.intercept])
        # Terms × outputs. A multinomial model's are differences from its first class.
        self.coef = coef[:, 1:] - coef[:, :1] if model.fit.family.coupled else coef

    @lazy
    def lack(self) -> str | None:
        """Why the model has no covariance, if it has none."""
        kept, summary = self._kept, self.model.results
        if self.model.fit.alpha:
            return "It is penalised, which biases its coefficients: fit it without a penalty."
        # A saturated model of counts or trials has errors, which need no residual.
        saturated = summary.fit.df_residual == 0
        if not summary.se or (saturated and (summary.df == 0 or kept.whitening is None)):
            return "Its fit gave none, having too many columns for its rows or using descent."
        if kept.whitening is not None and (kept.inner is not None or not kept.robust):
            return None
        if summary.n - (summary.fit.df_residual or 0) <= MOST_KEPT:
            return REFIT
        return f"A robust or multinomial covariance is kept for up to {MOST_KEPT:,} coefficients."

    @lazy
    def covariance(self) -> Covariance:
        """Raises where there is none."""
        if self.lack:
            raise LinealError(f"This model has no covariance to answer from. {self.lack}")
        return Covariance.kept_in(self._kept)

    def for_tests(self) -> Covariance:
        """The covariance, if there is any error in it."""
        if not self.covariance.scale:
            raise LinealError("This model fits exactly, so there is no error to test against.")
        return self.covariance

    @property
    def lost_aliases(self) -> bool:
        """Whether the columns are dependent in ways that its file does not record."""
        kept, fit = self._kept, self.model.fit
        if kept.whitening is None:
            return False
        return kept.whitening.rank + len(kept.aliases) < len(fit.coef) + fit.has_intercept

    def identified(self, combinations: Floats) -> Mask:
        """Those on which all equally good coefficients agree."""
        known = np.ones(len(combinations), bool)
        for alias in self._aliases():
            moves = combinations[..., [*alias.terms, -1]] * [*alias.weights, -alias.total]
            known &= (np.abs(moves.sum(axis=2)) <= _UNMOVED * np.abs(moves).sum(axis=2)).all(axis=1)
        return known

    def whitened(self, combinations: Floats) -> Floats:
        """Rows H, whose covariance is scale² · H · inner · Hᵀ."""
        user = self.covariance.whitening.about_zero()
        columns = combinations.reshape(-1, len(self.coef)).T
        return user.project(columns).T.reshape(len(combinations), -1)

    @np.errstate(over="ignore", invalid="ignore")
    def errors(self, combinations: Floats) -> Floats:
        """Standard errors. NaN where the sandwich cannot give one."""
        covariance, rows = self.covariance, self.whitened(combinations)
        variances = classical = np.vecdot(rows, rows)
        if covariance.inner is not None:
            variances = np.vecdot(rows @ covariance.inner, rows)
        known = np.isfinite(variances) & (variances >= NEGLIGIBLE * classical)
        known &= ~combinations[..., covariance.unmeasured].any(axis=(1, 2))
        return covariance.scale * np.sqrt(np.where(known, variances, np.nan))

    def matrix(self) -> Floats:
        """The covariance in the order of the coefficient table, with NaN where it has no error."""
        covariance, fit = self.covariance, self.model.fit
        order = np.arange(-int(fit.has_intercept), len(fit.coef))
        each = covariance.whitening.about_zero().lift(np.eye(covariance.whitening.rank))[order]
        root = np.kron(np.eye(covariance.outputs), covariance.scale * each)
        matrix = root @ (root.T if covariance.inner is None else covariance.inner @ root.T)
        known = np.array([row.se is not None for row in self.model.results.coefficients], bool)
        return np.where(known & known[:, None], (matrix + matrix.T) / 2, np.nan)

    def table(
        self, estimates: Estimates, level: float, means: int = 2
    ) -> tuple[list[AnswerRow], list[Note]]:
        """With errors, tests and intervals. Those of all pairs of several `means` are Tukey's.

        Its p has five digits, however small it is.
        """
        names, values, combinations = estimates
        defined = np.isfinite(values) & np.isfinite(combinations).all(axis=(1, 2))
        identified, se = np.ones(len(values), bool), np.full(len(values), np.nan)
        usable = np.flatnonzero(defined)
        for start in range(0, len(usable), _TILE):
            at = usable[start : start + _TILE]
            identified[at] = self.identified(combinations[at])
            if not self.lack:
                se[at] = self.errors(combinations[at])
        values, se = np.where(defined & identified, [values, se], np.nan)
        statistic = p = reach = np.full(len(values), np.nan)
        if not self.lack:
            df = self.covariance.df
            statistic = values / np.where(se > 0, se, np.nan)
            p, critical = two_sided_p(statistic, df), critical_value(level, df)
            if means > 2:
                p, critical = tukey(statistic, level, means, df)
            reach = se * critical
        keys = "estimate", "se", "statistic", "p", "low", "high"
        cells = np.column_stack([values, se, statistic, p, values - reach, values + reach])
        rows = [
            name | dict(zip(keys, map(finite, row), strict=True))
            for name, row in zip(names, cells.tolist(), strict=True)
        ]
        unmeasured = np.isnan(se) & ~np.isnan(values)
        return rows, self._notes(names, ~defined, ~identified, unmeasured)

    def subtitle(self, level: float | None = None, n: int | None = None) -> str:
        """The rows, the kind of errors and the level of the intervals."""
        summary = self.model.results
        parts = [rows_used(summary.n, 0) if n is None else f"Averaged over {rows_used(n, 0)}"]
        if not self.lack:
            parts += [summary.about_errors(), f"{percent(level)} intervals" if level else ""]
        return "; ".join(filter(None, parts))

    def _aliases(self) -> Sequence[Alias]:
        if self._kept.aliases:
            return self._kept.aliases
        if self.lost_aliases:
            rows = self.model.results.coefficients[self.model.fit.has_intercept :]
            return [Alias((at,), (1.0,), 0.0) for at, row in enumerate(rows) if row.se is None]
        tie = self.model.schema.dependence  # a fit with no errors keeps one mixture of them all
        return [Alias(tie.terms, tie.weights, tie.total)] if tie else []

    def _notes(
        self, names: Sequence[AnswerRow], undefined: Mask, unidentified: Mask, unmeasured: Mask
    ) -> list[Note]:
        dependent = (
            "The data cannot identify {}: it rests on dependent columns, or on levels that never "
            "occur together. Leave out the terms that the summary names."
        )
        if self.lost_aliases:
            dependent = "The model has dependent columns, which may leave {} unidentified. " + REFIT
        unknown = (
            "There is no standard error of {}: it overflows, rests on a row with leverage 1, or "
            "only tells clusters apart."
        )
        said = [
            ("undefined", undefined, "There is no finite value of {} in some of the rows."),
            ("unidentified", unidentified, dependent),
            ("no-errors", unmeasured, unknown),
        ]
        if self.lack:
            said[-1] = "no-errors", unmeasured, f"This model gives no errors. {self.lack}"
        terms = np.array(list(map(_called, names)), object)
        return [
            Note(kind, words.format(listing([*map(quote, dict.fromkeys(terms[rows]))], 5)))
            for kind, rows, words in said
            if rows.any()
        ]


def _called(name: AnswerRow) -> str:
    step = name.get("contrast", "slope")
    return str(name["term"]) if step == "slope" else f"{name['term']}: {step}"
