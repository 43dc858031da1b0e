"""The one pass that judges a fit: its scores, a sample of its rows, and the order of its errors."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from lineal.data import (
    Dataset,
    Floats,
    Indices,
    Mask,
    Rows,
    add_each,
    itself,
    one_blas_thread,
    to_host,
)
from lineal.data.rows import CACHED_ROWS
from lineal.families.family import Family
from lineal.inference.clustered import cluster_codes
from lineal.inference.evaluation import tally_rows
from lineal.inference.uncertainty import Uncertainty
from lineal.solvers.result import Fit

SAMPLE_ROWS = 10_000
_NO_COLUMNS = np.empty(0, np.intp)


@dataclass(frozen=True)
class RowSample:
    """Rows in order, at `positions`, as `Uncertainty.diagnose` gives them. Add to join."""

    positions: Indices
    observed: Floats
    weights: Floats
    # Some chosen columns of X.
    columns: Floats
    predictor: Floats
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
            return cls(at, at, at, np.empty((0, len(columns))), *np.empty((6, 0)))  # type: ignore[arg-type]
        rows = rows if len(at) == len(rows) and rows.frequency is None else rows.take(at)
        values = rows.X.columns(columns).dot(np.eye(len(columns)))
        return cls(
            start + at,
            to_host(rows.y)[:, 0],
            rows.own_weights,
            to_host(values),
            to_host(fit.linear_predictor(rows))[:, 0],
            **uncertainty.diagnose(rows, fit),
        )

    def __add__(self, other: "RowSample") -> "RowSample":
        both = zip(vars(self).values(), vars(other).values(), strict=True)
        return RowSample(*map(np.concatenate, both))

    def pearson(self, family: Family) -> Floats:
        """The weighted Pearson residuals."""
        residuals = family.pearson(self.predictor[:, None], self.observed[:, None])
        return residuals * np.sqrt(self.weights)

    def sizes(self) -> tuple[Mask, Floats]:
        """The rows that have a residual of their own, and its size, as if each had unit weight."""
        free = np.where(np.isnan(self.leverage), 1.0, 1.0 - self.leverage)
        usable = free > 1e-6
        return usable, np.abs(self.residual[usable]) * np.sqrt(self.weights[usable] / free[usable])


@dataclass(frozen=True)
class Neighbours:
    """Weighted residuals in row order. Add the later rows'.

    `sums` are over the neighbours that share no cluster: of their products, their mean squares and
    their number. `ends` has the first and the last residual, each with its row's clusters. The
    `worst` row has the `largest` residual, which a sample would probably miss.
    """

    sums: Floats
    ends: Floats
    largest: float
    worst: RowSample

    def __add__(self, later: "Neighbours") -> "Neighbours":
        seam = np.array([self.ends[1], later.ends[0]])
        sums = self.sums + _pair_sums(seam[:, 0], seam[:, 1:]) + later.sums
        worse = later if later.largest > self.largest else self
        return replace(worse, sums=sums, ends=np.array([self.ends[0], later.ends[1]]))


class ResidualScan(NamedTuple):
    """The sample holds some columns of X. Only a linear fit has `neighbours`."""

    tally: Any
    likelihood_sum: float
    fingerprint: Floats
    sample: RowSample
    neighbours: Neighbours | None


@one_blas_thread()
def scan_rows(data: Dataset, fit: Fit, uncertainty: Uncertainty, columns: Indices) -> ResidualScan:
    """Of rows on the host."""
    look = partial(_scan_part, fit.bare(), uncertainty, columns)
    parts = data.source.map(look, data.starts, choose_rows(data))
    return ResidualScan(*parts.reduce(itself, add_each))


def choose_rows(data: Dataset, size: int = SAMPLE_ROWS) -> list[Indices]:
    """Positions in each part: one at random from each of `size` equal runs of all the rows.

    A row with a frequency is drawn as its copies would be, and so may come several times.
    """
    n = data.observations
    chosen = np.arange(min(size, n) + 1) * n // min(size, n)
    chosen = (
        chosen[:-1] if n <= size else np.random.default_rng(0).integers(chosen[:-1], chosen[1:])
    )
    starts = data.repeated_starts
    parts = np.split(chosen, chosen.searchsorted(starts[1:]))
    parts = [part - start for part, start in zip(parts, starts, strict=True)]
    return list(data.source.map(_originals, parts).results(itself)) if data.has_frequency else parts


def draw_sample(
    data: Dataset, fit: Fit, uncertainty: Uncertainty | None = None, size: int = SAMPLE_ROWS
) -> RowSample:
    """One pass. Without `uncertainty`, only the fitted values and residuals are known."""
    draw = partial(RowSample.of, fit.bare(), uncertainty or Uncertainty(fit.family), _NO_COLUMNS)
    return data.source.map(draw, data.starts, choose_rows(data, size)).reduce(itself)


def _originals(rows: Rows, copies: Indices) -> Indices:
    assert rows.frequency is not None
    return rows.frequency.cumsum().searchsorted(copies, "right")


def _scan_part(
    fit: Fit, uncertainty: Uncertainty, columns: Indices, rows: Rows, start: int, at: Indices
) -> tuple[Any, ...]:
    sample = RowSample.of(fit, uncertainty, columns, rows, start, at)
    if not fit.family.squared:
        tally, summed = tally_rows(fit, rows), fit.family.likelihood_sum(rows)
        return tally, summed, _fingerprint(rows), sample, None
    errors, size = np.empty(len(rows)), max(CACHED_ROWS, 4 * len(fit.coef))
    runs = np.split(errors, range(size, len(rows), size))
    sums = reduce(add_each, map(partial(_scan_tile, fit), rows.tiles(size), runs))
    worst = max(errors.argmax(), errors.argmin(), key=lambda row: (abs(errors[row]), -row))
    clusters = np.empty((len(rows), 0)) if rows.clusters is None else cluster_codes(rows)
    ends: Any = np.column_stack([errors[[0, -1]], clusters[[0, -1]]])
    row = RowSample.of(fit, uncertainty, columns, rows, start, np.array([worst]))
    return *sums, sample, Neighbours(_pair_sums(errors, clusters), ends, abs(errors[worst]), row)


def _scan_tile(fit: Fit, rows: Rows, errors: Floats) -> tuple[Any, ...]:
    """Of a linear fit. It fills in the weighted residuals."""
    z = fit.linear_predictor(rows)
    np.subtract(rows.y[:, 0], z[:, 0], out=errors)
    if rows.weights is not None:
        errors *= np.sqrt(rows.own_weights)
    return fit.family.tally(z, rows), fit.family.likelihood_sum(rows), _fingerprint(rows)


def _pair_sums(errors: Floats, clusters: Indices | Floats) -> Floats:
    earlier, later, pairs = errors[:-1], errors[1:], len(errors) - 1
    if clusters.shape[1]:
        apart = (clusters[:-1] != clusters[1:]).all(axis=1)
        earlier, later, pairs = earlier * apart, later * apart, int(np.count_nonzero(apart))
    return np.array([earlier @ later, (earlier @ earlier + later @ later) / 2, pairs])


def _fingerprint(rows: Rows) -> Floats:
    """Each column times an arbitrary function of y, so that no balanced design cancels the sum."""
    marks = rows.y[:, 0] + 0.3
    marks = rows.weighted(np.sqrt(np.abs(marks, out=marks), out=marks))
    return np.append(rows.X.tdot(marks), marks.sum())
