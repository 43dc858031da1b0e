"""A family's mean loss as a function of the coefficients, and the passes that it takes.

Coefficients here are (features + 1) × outputs. The last row is the intercept, for X taken about
`origin`; it stays zero in a model without one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from lineal.data import (
    Array,
    Dataset,
    Floats,
    Indices,
    LocalSource,
    Rows,
    add_each,
    beside,
    column_sums,
    far_origin,
    is_on_device,
    lazy,
    look_up,
    namespace,
    sample_rows,
)
from lineal.errors import NotFiniteError
from lineal.families.family import Family
from lineal.solvers.penalty import Penalty

# Bounds the linear predictors of a tile, where many models or classes share a pass.
_MOST_SCORES = 1 << 21
# From so many outputs for each column, a pass is all exponentials: its tiles must fit the cache.
_MANY_OUTPUTS, _CACHED_SCORES = 32, 1 << 16
# The allocator reuses temporaries of this size, and takes larger ones anew from the system. But a
# tile needs so many rows for each coefficient, to repay adding up its gradients.
_REUSED_SCORES, _ROWS_EACH = 3 << 16, 8
# BLAS's threads share wide rows well from so many, which are taken up to 32 times the cache.
_SHARED_ROWS = 400
# Less doubt than the first changes no step, and more than the second shortens good ones.
_LEAST_DOUBT, _MOST_DOUBT = 1e-3, 0.1
_GOLDEN = (5**0.5 - 1) / 2
# An iterative fit can spare two more digits to a column far from zero than a direct one.
_SPARE = 100.0

# A sparse pass repays two threads from so many multiplications.
_SPARSE_PART = 1 << 19

# The chosen columns of tall data are copied up to this many cells, and beyond that picked anew.
_COPIED_CELLS = 1 << 23


@dataclass(slots=True)
class Point:
    """Coefficients, with the mean loss and its gradient there."""

    coef: Floats
    value: float
    gradient: Floats


@dataclass(frozen=True)
class Predictor:
    """What a part needs to turn its rows into linear predictors, and back into a gradient."""

    family: Family
    origin: Floats
    coef: Floats
    # Whether to hold the predictors back from where curvature vanishes.
    bounded: bool = False

    def tiles(self, rows: Rows, length: int = 4) -> Iterator[Rows]:
        """Runs of rows about the origin, long enough to repay the calls made on each."""
        width = self.coef.shape[1]
        most = max(_MOST_SCORES // width, 64)
        if width > _MANY_OUTPUTS * len(self.coef) and not is_on_device(rows.y):
            most = max(_CACHED_SCORES // width, 2 * len(self.coef))
        elif width > self.family.outputs and not is_on_device(rows.y):
            most = min(most, max(_REUSED_SCORES // width, _ROWS_EACH * len(self.coef)))
        cached = rows.X.tile_rows
        runs = rows.tiles(min(max(length * cached, min(_SHARED_ROWS, 32 * cached)), most))
        return (run.about(self.origin) for run in runs)

    def linear(self, tile: Rows) -> Array:
        """The linear predictors of rows that are about the origin already."""
        X, coef = tile.X.in_use(self.coef[:-1])
        z = (tile if X is tile.X else replace(tile, X=X)).linear_predictor(coef, self.coef[-1])
        return self.family.bounded(z) if self.bounded else z

    def all_linear(self, rows: Rows) -> Array:
        """The linear predictors of rows as they come."""
        tiles = list(map(self.linear, self.tiles(rows)))
        return tiles[0] if len(tiles) == 1 else namespace(rows.y).concat(tiles)

    def steering(self, rows: Rows) -> Array:
        """See `Family.steering`."""
        return self.family.steering(self.all_linear(rows), rows.y)


@dataclass(frozen=True)
class Likelihood:
    """`totals` are the family's, of all the rows."""

    data: Dataset
    family: Family
    intercept: bool
    totals: Floats
    origin: Floats
    bounded: bool = False

    @classmethod
    def of(cls, data: Dataset, family: Family, intercept: bool, totals: Floats) -> "Likelihood":
        """The likelihood about an origin that protects columns far from zero."""
        origin = data.source.pick([0]).reduce(_far_columns) if intercept else np.zeros(data.p)
        return cls(_in_parts(data, family.outputs), family, intercept, totals, origin)

    @lazy
    def weight(self) -> float:
        """The sum of the weights."""
        return float(self.totals[1].sum())

    @property
    def no_penalty(self) -> Penalty:
        """The penalty of a plain fit."""
        return Penalty.none(self.data.p)

    def null(self) -> Floats:
        """The best coefficients that use no feature, or with an offset nearly so."""
        coef = np.zeros((self.data.p + 1, self.family.outputs))
        coef[-1] = self.intercept * self.family.start(self.totals)
        return coef

    def at(self, coef: Floats) -> Predictor:
        """The model of these coefficients, for a pass."""
        return Predictor(self.family, self.origin, coef, self.bounded)

    def evaluate(self, coefs: list[Floats]) -> list[Point]:
        """One pass, however many sets of coefficients there are."""
        model = self.at(coefs[0] if len(coefs) == 1 else np.concatenate(coefs, axis=1))
        values, gradients = self.data.reduce(partial(summed_loss, model), add_each)
        values /= self.weight
        gradients /= self.weight
        if not self.intercept:
            gradients[-1] = 0.0
        k = self.family.outputs
        return [
            Point(coef, float(values[at]), gradients[:, at * k : (at + 1) * k])
            for at, coef in enumerate(coefs)
        ]

    def start(self, coef: Floats) -> Point:
        """The first point of a fit, where a cell that is not finite shows."""
        (point,) = self.evaluate([coef])
        if not np.isfinite(point.gradient).all():
            raise NotFiniteError("The data holds NaN, infinity or values too large to add up.")
        return point

    def reach(self, step: Floats) -> float:
        """The most that a step changes any row's predictor, or any gap between its outputs."""
        return self.data.reduce(partial(_reach, Predictor(self.family, self.origin, step)), max)

    def unshifted(self, coef: Floats) -> tuple[Floats, Floats]:
        """The coefficients and the intercept for X itself. `coef` may be several, stacked."""
        slopes = coef[..., :-1, :]
        intercept = coef[..., -1, :] - self.origin @ slopes
        if self.family.coupled:
            intercept -= intercept.mean(axis=-1, keepdims=True)
        return slopes, intercept

    def on_columns(self, columns: Indices) -> "Likelihood":
        """That of a model with only these columns, which ascend."""
        narrow = self.data.on_columns(columns)
        if narrow.cells <= _COPIED_CELLS or self.data.sparse:
            narrow = narrow.keep()
        return replace(self, data=narrow, origin=self.origin[columns])

    def sample(self, size: float) -> "Likelihood":
        """A likelihood like this one on about so many of the rows.

        Each stratum gives as many rows, or all that it has, weighted to stand for the rest. They
        are spread evenly by position, so neither their order nor the size of the parts matters.
        """
        counts = np.maximum(self.totals[0], 1)
        draw = partial(_draw, self.family, np.minimum(size / len(counts) / counts, 1.0))
        return replace(self, data=self.data.sample(draw, self.data.starts))


def doubtful_steering(family: Family, z: Array, y: Array, left: float) -> Array:
    """The family's steering, for a step with about this share of the objective `left` to gain.

    Far from the end, what happened in a row may have next to no probability, and so no curvature,
    which asks for an endless step. It is given more, the more is left.
    """
    xp, steering, doubt = namespace(z), family.steering(z, y), min(float(left), _MOST_DOUBT)
    if not family.coupled:
        if doubt < _LEAST_DOUBT:
            return steering
        return xp.maximum(steering, doubt * xp.abs(family.evaluate(z, y)[1]))
    steering *= (1 - doubt) / xp.sum(steering, axis=1, keepdims=True)
    return xp.where(y == beside(np.arange(float(z.shape[1])), z), steering + doubt, steering)


def transposed(rows: Rows, values: Array) -> Floats:
    """[X 1]ᵀ · W · values."""
    values = rows.weighted(values)
    return np.concatenate([rows.X.tdot(values), column_sums(values)[None]])


def summed_loss(model: Predictor, rows: Rows) -> tuple[Floats, Floats]:
    """The summed loss and gradient of each of the models that stand side by side in `model`."""
    plain = model.coef.shape[1] == 1 and not (model.bounded or np.count_nonzero(model.origin))
    if plain and (sums := model.family.swept(model.coef, rows)):
        return sums
    with np.errstate(all="ignore"):
        return reduce(add_each, map(partial(_tile_loss, model), model.tiles(rows)))


def _tile_loss(model: Predictor, tile: Rows) -> tuple[Floats, Floats]:
    if (X := tile.X.converted()) is not tile.X:
        tile = replace(tile, X=X)
    losses, slopes, totals = model.family.summed(model.linear(tile), tile)
    return losses, np.concatenate([X.tdot(slopes), totals[None]])


def _in_parts(data: Dataset, outputs: int) -> Dataset:
    """Rows in memory, cut and laid out for many light passes, and not for cross-products."""
    if (whole := data.whole) is None or data.on_device:
        return data
    if data.sparse and data.cells * outputs < _SPARSE_PART:
        whole, count = replace(whole, X=whole.X.for_outputs(outputs)), 1
    elif len(data.sizes) > 1:
        return data
    elif data.sparse:
        # Each part reads and writes all the coefficients, which must be few beside its cells.
        count = 2 * min(4, max(1, data.cells // (4 * _SPARSE_PART + 8 * data.p)))
    elif data.n * outputs >= _MOST_SCORES:
        whole, count = replace(whole, X=whole.X.for_work(np.inf)), 4
    else:
        return data
    runs = whole.tiles(-(-data.n // count))
    parts = [replace(run, X=run.X.for_outputs(outputs)) for run in runs]
    return replace(data, source=LocalSource.of(parts), sizes=list(map(len, parts)), whole=whole)


def _far_columns(rows: Rows) -> Floats:
    low, high = rows.X.take(sample_rows(len(rows))).ranges()
    # An indicator that happens to be set in all these rows is best left sparse.
    with np.errstate(invalid="ignore"):
        return far_origin(low, _SPARE * (high - low)) * (low != 1)


def _reach(step: Predictor, rows: Rows) -> float:
    xp = namespace(rows.y)
    changes = map(step.linear, step.tiles(replace(rows, offset=None)))
    if step.family.coupled:
        return max(float(xp.max(xp.max(z, axis=1) - xp.min(z, axis=1))) for z in changes)
    return max(float(xp.max(xp.abs(z))) for z in changes)


def _draw(family: Family, rates: Floats, rows: Rows, start: int) -> Rows:
    xp = namespace(rows.y)
    turns = _GOLDEN * xp.arange(start, start + len(rows), dtype=xp.float64, device=rows.y.device)
    rate = look_up(rates, family.stratum(rows.y))
    (at,) = xp.nonzero(turns - xp.floor(turns) < rate)
    drawn = replace(rows, gaps=None).take(at)
    return replace(drawn, weights=drawn.weighted(1.0 / xp.take(rate, at)))
