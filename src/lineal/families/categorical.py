"""What the families of two classes and of more have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lineal.data import Array, Dataset, Floats, Indices, Rows, to_host
from lineal.data.arrays import COMPILES
from lineal.errors import DataError
from lineal.families.family import Family
from lineal.scoring.ranking import Ranking
from lineal.scoring.tallies import ClassTally

MOST_CLASSES = 20_000
# Over the passes of a path, so many scores in each repay loading Numba.
_COMPILED_SCORES = 1 << 14


class Categorical(Family):
    """The loss is minus the log of the probability given to the observed class."""

    name, ratio = "logistic", "odds"
    loss_key, loss_name, loss_factor = "log_loss", "log loss", 1.0
    categorical, takes_expression = True, False
    # The log loss of separated classes falls for ever, and each step down is a harder fit.
    least_gain = 1e-3
    separation_message = (
        "The classes are separated by {}. Under complete or quasi-complete separation the fit "
        "improves for ever as coefficients grow, so no estimate exists."
    )

    @abstractmethod
    def probabilities(self, z: Array) -> Array:
        """A column for each class, also when there are two."""

    @abstractmethod
    def log_probabilities(self, z: Array) -> Array:
        """Their logarithms, which stay finite where they round to zero."""

    @abstractmethod
    def log_odds(self, z: Floats) -> Floats:
        """Of each class that has an output, against all the others."""

    @abstractmethod
    def most_probable(self, z: Array) -> Array:
        """The code of each row's likeliest class."""

    def mean(self, z: Array) -> Array:
        return self.probabilities(z)[:, -self.outputs :]

    def totals(self, rows: Rows) -> Floats:
        return self._by_stratum(rows)

    def start(self, totals: Floats) -> Floats:
        """A class that the rows lack counts as half a row."""
        logs = np.log(np.where(totals[1] > 0, totals[1], totals[1].sum() / totals[0].sum() / 2))
        return logs - logs.mean() if self.coupled else logs[1:] - logs[0]

    def floor(self, totals: Floats) -> float:
        return 0.0

    def stretch(self, promise: float) -> float:
        """That step is least squares, and promises its R². Stretched, it is the discriminant."""
        return 1 / max(1 - promise / (self.strata - 1), 0.4)

    def summed(self, z: Array, rows: Rows) -> tuple[Floats, Array, Floats]:
        on_a_path = z.shape[1] > self.outputs and COMPILES and isinstance(z, np.ndarray)
        if not (rows.X.compiled or (on_a_path and z.size >= _COMPILED_SCORES)):
            return super().summed(z, rows)
        from lineal.families.log_loss_kernel import summed_log_loss

        return summed_log_loss(z, rows, self.outputs)

    def stratum(self, y: Array) -> Array:
        return y[:, 0]

    def among(self, data: Dataset, totals: Floats) -> tuple[Family, Dataset, Indices] | None:
        return super().among(data, totals) if np.count_nonzero(totals[0]) > 1 else None

    def tally(self, z: Array, rows: Rows) -> ClassTally:
        z, weights, codes = to_host(z), rows.host_weights, to_host(rows.y)[:, 0].astype(np.intp)
        odds = enumerate(self.log_odds(z).T, self.strata - self.outputs)
        rankings = (Ranking.of(v, codes == code, weights).bounded(self.outputs) for code, v in odds)
        tally = ClassTally.of(codes, self.log_probabilities(z), weights)
        return replace(tally, n=rows.observations, rankings=tuple(rankings))

    def likelihood_sum(self, rows: Rows) -> float:
        return 0.0


def check_labels(labels: Sequence[Any]) -> None:
    """Refuse a target with one class, or with so many that they cannot be classes."""
    if len(labels) < 2:
        raise DataError(
            f"The target has only one class, {labels[0]!r}, and a classifier needs at least two."
        )
    if len(labels) > MOST_CLASSES:
        raise DataError(
            f"The target has {len(labels):,} distinct labels: too many classes (the limit is "
            f"{MOST_CLASSES:,}). If it is a quantity, fit a linear model; otherwise group them."
        )
