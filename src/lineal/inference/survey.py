"""The one pass that judges a fit: its scores, a sample of its rows, and the order of its errors."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lineal.data.arrays import Floats, Indices, to_host
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.inference.evidence import log_weights
from lineal.inference.sample import Sample, choose_rows
from lineal.inference.scores import (
    ClassTally,
    ErrorTally,
    bare,
    host_weights,
    linear_predictor,
    tally_rows,
)
from lineal.inference.uncertainty import Uncertainty
from lineal.solvers.result import Fit


@dataclass(frozen=True)
class Survey:
    """`lagged` sums the products of neighbouring weighted residuals, between `first` and `last`.

    `worst` is the row with the largest one, `largest`, which the sample would probably miss.
    These four describe linear fits only.
    """

    tally: ErrorTally | ClassTally
    sample: Sample
    log_weights: float
    worst: Sample
    largest: float = 0.0
    lagged: float = 0.0
    first: float = 0.0
    last: float = 0.0

    def __add__(self, other: "Survey") -> "Survey":
        worse = other if other.largest > self.largest else self
        return Survey(
            self.tally + other.tally,  # type: ignore[operator]
            self.sample + other.sample,
            self.log_weights + other.log_weights,
            worse.worst,
            worse.largest,
            self.lagged + self.last * other.first + other.lagged,
            self.first,
            other.last,
        )


def survey(data: Dataset, fit: Fit, uncertainty: Uncertainty, columns: Indices) -> Survey:
    """The sample holds these `columns` of X."""
    look = partial(_survey_part, bare(fit), uncertainty, columns)
    return data.source.map(look, data.starts, choose_rows(data)).reduce(lambda part: part)


def _survey_part(
    fit: Fit, uncertainty: Uncertainty, columns: Indices, rows: Rows, start: int, at: Indices
) -> Survey:
    z, weights = to_host(linear_predictor(rows.X, fit)), host_weights(rows)
    draw = partial(Sample.of, fit, uncertainty, columns, rows, start)
    common = tally_rows(fit, rows, z), draw(at), log_weights(rows)
    if fit.classes:
        return Survey(*common, draw(at[:0]))
    errors: Floats = to_host(rows.y)[:, 0] - z[:, 0]
    if weights is not None:
        errors *= np.sqrt(weights)
    worst = np.abs(errors).argmax(keepdims=True)
    lagged = errors[1:] @ errors[:-1]
    return Survey(*common, draw(worst), abs(errors[worst[0]]), lagged, errors[0], errors[-1])
