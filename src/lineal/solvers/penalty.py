"""A penalty is plain data. Scaling the columns, or weighing them, only changes its numbers."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from lineal.data import Floats, Indices, Mask, lazy


@dataclass(frozen=True)
class Penalty:
    """Σ l1·|w| + ½·l2·w², with a strength for each column; `positive` also demands w ≥ 0.

    Methods take coefficients as columns × outputs.
    """

    l1: Floats
    l2: Floats
    positive: bool = False

    @classmethod
    def none(cls, p: int, positive: bool = False) -> "Penalty":
        """That of a plain fit of p columns."""
        nothing = np.zeros(p)
        return cls(nothing, nothing, positive)

    def __mul__(self, alpha: float) -> "Penalty":
        return Penalty(alpha * self.l1, alpha * self.l2, self.positive)

    @property
    def free(self) -> Mask:
        """The columns that are not penalised."""
        return (self.l1 == 0) & (self.l2 == 0)

    @lazy
    def smooth(self) -> bool:
        """Whether nothing can hold a coefficient at exactly zero."""
        return not (self.positive or np.count_nonzero(self.l1))

    @lazy
    def slack(self) -> Floats | None:
        """One over each L2 strength, unless a column has none."""
        return 1 / self.l2 if self.l2.all() else None

    def take(self, columns: Indices) -> "Penalty":
        """The penalty of some columns."""
        return Penalty(self.l1[columns], self.l2[columns], self.positive)

    def value(self, coef: Floats) -> Floats:
        """The penalty of each output."""
        return self.l1 @ np.abs(coef) + self.l2 @ coef**2 / 2

    def change(self, coef: Floats, step: Floats) -> float:
        """What a step adds to the penalty. Both have one number for each column."""
        kinks = self.l1 @ (np.abs(coef + step) - np.abs(coef))
        return float(kinks + self.l2 @ (step * (coef + step / 2)))

    def shrinking(self, coef: Floats) -> Floats:
        """The L2 part's gradient, for coefficients that end with a row of intercepts."""
        gradient = np.empty_like(coef)
        # NumPy is slow to spread a column over a few outputs, so equal strengths go as one.
        l2 = self.l2[:1, None] if self._is_even else self.l2[:, None]
        np.multiply(coef[:-1], l2.astype(coef.dtype, copy=False), out=gradient[:-1])
        gradient[-1] = 0.0
        return gradient

    @lazy
    def _is_even(self) -> bool:
        return not np.count_nonzero(self.l2 != self.l2[:1])

    def entry(self, neg_gradient: Floats) -> Floats:
        """The alpha below which each column leaves zero.

        It is infinite for a column with no L1 strength.
        """
        force = reduce(np.maximum, (neg_gradient if self.positive else np.abs(neg_gradient)).T)
        return np.divide(force, self.l1, out=np.full(force.shape, np.inf), where=self.l1 > 0)

    def violation(self, coef: Floats, neg_gradient: Floats) -> Floats:
        """How far each coefficient is from its optimality condition, in the gradient's units."""
        l1, neg_gradient = self.l1[:, None], neg_gradient - self.l2[:, None] * coef
        at_zero = np.maximum((neg_gradient if self.positive else np.abs(neg_gradient)) - l1, 0.0)
        return np.where(coef == 0, at_zero, np.abs(neg_gradient - l1 * np.sign(coef)))

    def gap(self, coef: Floats, neg_gradient: Floats, mean_square: Floats) -> Floats:
        """Each target's duality gap under squared loss, given its mean squared residual.

        The dual point is the residual, shrunk until it is feasible. Free columns count as solved.
        """
        l1, l2 = self.l1[:, None], self.l2[:, None]
        force = neg_gradient - l2 * coef
        reach = np.divide(force, l1, out=np.zeros_like(force), where=l1 > 0)
        shrink = 1 / (reach if self.positive else np.abs(reach)).max(axis=0, initial=1.0)
        kinks = np.where(l1 > 0, l1 * np.abs(coef) - shrink * coef * force, 0.0)
        curved = self.violation(coef, neg_gradient) ** 2 / np.where(
            (l1 == 0) & (l2 > 0), 2 * l2, np.inf
        )
        gap = (1 - shrink) ** 2 * (mean_square + self.l2 @ coef**2) / 2
        return np.maximum(gap + (kinks + curved).sum(axis=0), 0.0)
