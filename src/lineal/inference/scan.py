"""The one pass that judges a fit: its scores, a sample of its rows, and the order of its errors."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lineal.data.arrays import Indices
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.data.sources import itself
from lineal.inference.sample import RowSample, choose_rows
from lineal.inference.statistics import log_weights
from lineal.inference.uncertainty import Uncertainty
from lineal.scoring.tallies import ClassTally, ErrorTally, bare, linear_predictor, tally_rows
from lineal.solvers.result import Fit


@dataclass(frozen=True)
class Neighbours:
    """Weighted residuals in row order: the sum of neighbours' products, and the two ends.

    The row at `position` has the `largest` of them, which a sample would probably miss.
    """

    lagged: float
    first: float
    last: float
    largest: float
    position: int
    row: Rows

    def __add__(self, later: "Neighbours") -> "Neighbours":
        lagged = self.lagged + self.last * later.first + later.lagged
        worse = later if later.largest > self.largest else self
        return replace(worse, lagged=lagged, first=self.first, last=later.last)


@dataclass(frozen=True)
class ResidualScan:
    """Only a linear fit has `log_weights` and a `run`."""

    tally: ErrorTally | ClassTally
    sample: RowSample
    log_weights: float = 0.0
    run: Neighbours | None = None

    def __add__(self, later: "ResidualScan") -> "ResidualScan":
        both = zip(vars(self).values(), vars(later).values(), strict=True)
        return ResidualScan(*(None if a is None else a + b for a, b in both))  # type: ignore[arg-type]


def scan_rows(data: Dataset, fit: Fit, uncertainty: Uncertainty, columns: Indices) -> ResidualScan:
    """Of rows on the host. The sample holds these `columns` of X."""
    look = partial(_survey_part, bare(fit), uncertainty, columns)
    return data.source.map(look, data.starts, choose_rows(data)).reduce(itself)


def _survey_part(
    fit: Fit, uncertainty: Uncertainty, columns: Indices, rows: Rows, start: int, at: Indices
) -> ResidualScan:
    sample = RowSample.of(fit, uncertainty, columns, rows, start, at)
    if fit.classes:
        return ResidualScan(tally_rows(fit, rows), sample)
    z = linear_predictor(rows.X, fit)
    errors = rows.y[:, 0] - z[:, 0]
    if rows.weights is not None:
        errors *= np.sqrt(rows.weights)
    worst = int(np.abs(errors).argmax())
    ends = errors[1:] @ errors[:-1], errors[0], errors[-1]
    row = replace(rows, gaps=None).take(np.array([worst]))
    run = Neighbours(*ends, abs(errors[worst]), start + worst, row)
    return ResidualScan(ErrorTally.of(rows.y, z, rows.weights), sample, log_weights(rows), run)
