"""A family is all that differs between linear, logistic and other generalised linear models.

`z` is the linear predictor, with the outputs on its last axis: a column for each target, one
log-odds for two classes, or a score for each class. `y` is as in `Rows`, and broadcasts against
`z`. Arrays may belong to any array API library: take their functions from `namespace(z)`.
"""

import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from lineal.data import (
    Array,
    Dataset,
    Floats,
    Indices,
    Rows,
    column_sums,
    count_codes,
    namespace,
)
from lineal.families.links import LINKS, Link
from lineal.scoring.tallies import DevianceTally, ErrorTally, Tally

# Rows whose linear predictor is farther out than this have a curvature that rounding would hide.
SURE = 20.0
# No row's curvature is taken to be less, or it would have no weight at all.
LEAST_CURVATURE = 1e-100
# Nor is an outcome that happened taken to be less likely, or its row would get an endless step.
LEAST_OBSERVED = 1e-8
# Below this, the calls that add up a column cost more than its additions.
_FEW_ROWS = 1000


@dataclass(frozen=True)
class Family(ABC):
    """The defaults suit one quantity that Newton's method fits, and that always has an estimate."""

    outputs: int = 1

    # Its key in `FAMILIES`.
    name: ClassVar[str]
    # The name by which `mean` and the exporters invert it.
    link: ClassVar[Literal["identity", "log", "logit", "softmax"]]
    # What exp(coefficient) is a ratio of, if anything.
    ratio: ClassVar[Literal["odds", "rate"] | None] = None
    # What users know as the loss: its key among the scores, its name, and its multiple of ours.
    loss_key: ClassVar[str] = "mean_deviance"
    loss_name: ClassVar[str] = "mean deviance"
    loss_factor: ClassVar[float] = 2.0
    # The loss is half the squared residual, so least squares solves it.
    squared: ClassVar[bool] = False
    # y holds the codes of classes. Coupled outputs share a row's Hessian, diag(p) − ppᵀ.
    categorical: ClassVar[bool] = False
    coupled: ClassVar[bool] = False
    # The variance has a factor that is estimated, so tests are t and F.
    has_dispersion: ClassVar[bool] = False
    has_firth: ClassVar[bool] = False
    # The target may be computed from a column, as log(price) is.
    takes_expression: ClassVar[bool] = True
    # No eigenvalue of a row's Hessian in z is larger. Gradient descent needs a finite one.
    most_curvature: ClassVar[float] = np.inf
    # A fall in the held-out loss below this share of its curve's height is no gain.
    least_gain: ClassVar[float] = 1e-10
    # Refuses rows that `among` cannot fit. Without it, they get the `start`.
    degenerate_message: ClassVar[str] = ""
    # Refuses an offset, where one would mean nothing.
    offset_message: ClassVar[str] = ""
    # What is said of columns that leave no estimate.
    separation_message: ClassVar[str] = ""

    @property
    @abstractmethod
    def title(self) -> str:
        """How a summary's title begins."""

    @property
    def outside_message(self) -> str:
        """What is said of a y that `outside` picks, if it can pick any."""
        return ""

    @property
    def response(self) -> Link:
        """The bounds and the derivatives of its mean."""
        return LINKS[self.link]

    @abstractmethod
    def evaluate(self, z: Array, y: Array) -> tuple[Array, Array]:
        """Each row's loss, which is half its deviance, without the last axis; and the gradient."""

    @abstractmethod
    def curvature(self, z: Array) -> Array:
        """The expected second derivative of the loss in each output."""

    def mean(self, z: Array) -> Array:
        """The inverse link."""
        return namespace(z).exp(z) if self.link == "log" else z

    def outside(self, y: Array) -> Array:
        """The values that this family's target cannot have."""
        return namespace(y).zeros_like(y, dtype=namespace(y).bool)

    # Fitting

    def totals(self, rows: Rows) -> Floats:
        """For each stratum, a column of sums: its rows, their weight, and their weighted y."""
        return self._by_stratum(rows, rows.y[:, 0])

    def start(self, totals: Floats) -> Floats:
        """A finite intercept for a model with no column: its best, unless there is an offset."""
        mean = totals[2].sum(keepdims=True) / totals[1].sum()
        return np.log(mean) if self.link == "log" else mean

    def near(self, y: Floats, totals: Floats) -> Floats:
        """A finite z for each row, from which absorbed effects start: at best, near its own y."""
        return np.full_like(y, self.start(totals)[0])

    def floor(self, totals: Floats) -> float:
        """The size against which a mean loss counts as solved, where the loss itself may vanish."""
        return 1.0

    def typical_gradient(self, totals: Floats) -> float:
        """The size against which a row's gradient counts as none."""
        return 1.0

    def stretch(self, promise: float) -> float:
        """By how much to lengthen the first step from the null model, which promises this gain."""
        return 1.0

    def steering(self, z: Array, y: Array) -> Array:
        """What Newton's Hessian is made of, never zero: the curvature, or coupled outputs' p."""
        return self.curvature(z) + LEAST_CURVATURE

    def summed(self, z: Array, rows: Rows) -> tuple[Floats, Array, Floats]:
        """For models side by side in z: each one's weighted loss, the gradients, and their sums.

        The gradients are weighted, and may take the place of z.
        """
        xp = namespace(z)
        losses, slopes = self.evaluate(
            xp.reshape(z, (len(rows), -1, self.outputs)), rows.y[:, None, :]
        )
        slopes = rows.weighted(xp.reshape(slopes, z.shape))
        return rows.total(losses), slopes, column_sums(slopes)

    def swept(self, coef: Floats, rows: Rows) -> tuple[Floats, Floats] | None:
        """One model's summed loss and its gradient in `coef`, if a kernel can fuse them."""
        return None

    # Whether an estimate exists

    @property
    def strata(self) -> int:
        """The kinds of row that a sample must hold. Only two or more can be separated."""
        return 1

    def sides(self, y: Floats) -> Array:
        """For each row, −1 or 1 where z fits it ever better as it falls or rises; or else 0."""
        low, high = self.response.bounds
        return (y[:, 0] >= high).view(np.int8) - (y[:, 0] <= low).view(np.int8)

    def stratum(self, y: Array) -> Array:
        """Each row's code among them, as a float."""
        return namespace(y).zeros_like(y[:, 0])

    def as_classes(self, rows: Rows) -> Rows:
        """Rows with strata for y, which are separated just where no estimate exists."""
        return rows

    def bounded(self, z: Array) -> Array:
        """z, held back from where a row's curvature vanishes."""
        return z

    def among(self, data: Dataset, totals: Floats) -> "tuple[Family, Dataset, Indices] | None":
        """What these rows can fit: a family, the rows for it, and which of the outputs it gives.

        None where they hold nothing to learn from, as in a fold with one class.
        """
        return self, data, np.arange(self.outputs)

    # Judging

    @np.errstate(over="ignore", invalid="ignore")  # the mean of a new row may have no float
    def tally(self, z: Array, rows: Rows) -> Tally:
        """How well z predicts these rows."""
        errors = ErrorTally.of(rows.y, self.mean(z), rows.weights)
        return DevianceTally(replace(errors, n=rows.observations), self.deviance(z, rows))

    def deviance(self, z: Array, rows: Rows) -> float:
        """Twice the weighted sum of the losses."""
        return 2 * float(rows.total(self.evaluate(z, rows.y)[0]))

    def pearson(self, z: Array, y: Array) -> Array:
        """Each row's residual over the deviation that the family gives it, in the first output."""
        xp = namespace(z)
        deviation = xp.sqrt(xp.maximum(self.curvature(z), sys.float_info.min))
        return -(self.evaluate(z, y)[1] / deviation)[:, 0]

    def residuals(self, z: Floats, y: Floats) -> tuple[Floats, Floats]:
        """Each row's fitted value, and what was observed less that."""
        fitted = self.mean(z)[:, 0]
        return fitted, y[:, 0] - fitted

    def likelihood_sum(self, rows: Rows) -> Array:
        """The sum or sums that the log-likelihood needs beside the deviance. NaN gives no AIC."""
        return np.nan

    def log_likelihood(self, deviance: float, n: int, summed: Array) -> float:
        """From the deviance of n rows, and their `likelihood_sum`."""
        return summed - deviance / 2

    def _by_stratum(self, rows: Rows, *values: Array) -> Floats:
        """Each stratum's rows, their weight, and their weighted sum of each of `values`."""
        codes, xp = self.stratum(rows.y), namespace(rows.y)
        weighted = [None, rows.weights, *map(rows.weighted, values)]
        if self.strata > 2 or len(rows) < _FEW_ROWS:
            return np.array([count_codes(codes, self.strata, each) for each in weighted], float)
        # Counting into so few bins is slow, because each addition waits for the last.
        masks = [1 - codes, codes][: self.strata]
        return np.array(
            [[float(xp.sum(m if each is None else m * each)) for m in masks] for each in weighted]
        )


def log_or_zero(y: Array) -> Array:
    """Of its size. Where y is not above zero, it is then multiplied by zero or set aside."""
    xp = namespace(y)
    return xp.log(xp.abs(y) + xp.astype(y == 0, y.dtype))
