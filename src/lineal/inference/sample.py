"""A bounded sample of the rows with their residuals, the same whatever the block size."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lineal.data.arrays import Floats, Indices, to_host
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.data.sources import itself
from lineal.inference.uncertainty import Uncertainty
from lineal.scoring.tallies import bare, host_weights
from lineal.solvers.result import Fit

SAMPLE_ROWS = 10_000
_NO_COLUMNS = np.empty(0, np.intp)


@dataclass(frozen=True)
class RowSample:
    """Rows in order, at `positions`, as `Uncertainty.diagnose` gives them. Add to join samples."""

    positions: Indices
    observed: Floats
    weights: Floats
    # Some chosen columns of X.
    columns: Floats
    fitted: Floats
    residual: Floats
    studentised: Floats
    leverage: Floats
    cooks_distance: Floats

    @classmethod
    def of(
        cls,
        fit: Fit,
        uncertainty: Uncertainty,
        columns: Indices,
        rows: Rows,
        start: int,
        at: Indices,
    ) -> "RowSample":
        """The rows `at` these positions of a part that begins at `start`."""
        if not len(at):
            return cls(at, at, at, np.empty((0, len(columns))), *np.empty((5, 0)))  # type: ignore[arg-type]
        rows = rows if len(at) == len(rows) else rows.take(at)
        weights, values = host_weights(rows), rows.X.columns(columns).dot(np.eye(len(columns)))
        return cls(
            start + at,
            to_host(rows.y)[:, 0],
            np.ones(len(at)) if weights is None else weights,
            to_host(values),
            **uncertainty.diagnose(rows, fit),
        )

    def __add__(self, other: "RowSample") -> "RowSample":
        both = zip(vars(self).values(), vars(other).values(), strict=True)
        return RowSample(*map(np.concatenate, both))


def choose_rows(data: Dataset, size: int = SAMPLE_ROWS) -> list[Indices]:
    """Positions in each part: one at random from each of `size` equal runs of all the rows."""
    chosen = np.arange(min(size, data.n) + 1) * data.n // min(size, data.n)
    chosen = (
        chosen[:-1]
        if data.n <= size
        else np.random.default_rng(0).integers(chosen[:-1], chosen[1:])
    )
    starts = data.starts
    parts = np.split(chosen, chosen.searchsorted(starts[1:]))
    return [part - start for part, start in zip(parts, starts, strict=True)]


def draw_sample(
    data: Dataset, fit: Fit, uncertainty: Uncertainty | None = None, size: int = SAMPLE_ROWS
) -> RowSample:
    """One pass. Without `uncertainty`, only the fitted values and residuals are known."""
    draw = partial(RowSample.of, bare(fit), uncertainty or Uncertainty(fit.classes), _NO_COLUMNS)
    return data.source.map(draw, data.starts, choose_rows(data, size)).reduce(itself)
