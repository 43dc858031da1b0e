"""The mean log loss of a dataset as a function of the coefficients, and the passes that it takes.

Coefficients here are (features + 1) × outputs. The last row is the intercept, for X taken about
`origin`; it stays zero in a model without one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lineal.data.arrays import Array, Floats, beside, namespace, to_host
from lineal.data.blocks import Block, DenseBlock, sample_rows
from lineal.data.dataset import Dataset
from lineal.data.lazy import lazy
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource, add_each
from lineal.errors import NotFiniteError
from lineal.families.losses import BinaryLoss, LogLoss, MultinomialLoss
from lineal.solvers.factorisation import far_origin
from lineal.solvers.penalty import Penalty

# Enough for a sample's Hessian to be right within about a tenth.
_SAMPLE_ROWS_EACH = 150
# Larger samples cost little beside a pass, up to this share of the rows and this many cells.
_SAMPLE_SHARE, _SAMPLE_CELLS = 1 / 24, 1 << 22
_LEAST_SAMPLED_CELLS = 1 << 20
_COMPILED_CELLS = 1 << 19
# Bounds the linear predictors of a tile, where many models or classes share a pass.
_MOST_SCORES = 1 << 21
_GOLDEN = (5**0.5 - 1) / 2
# An iterative fit can spare two more digits to an offset than a direct one.
_SPARE = 100.0
# A row whose class is given no chance has next to no curvature, and would get an endless step.
_LEAST_OBSERVED, _LEAST_CHANCE = 1e-8, 1e-100
_MOST_AGAINST = -math.log(_LEAST_OBSERVED)


@dataclass(slots=True)
class Point:
    """Coefficients, with the mean loss and its gradient there."""

    coef: Floats
    value: float
    gradient: Floats


@dataclass(frozen=True)
class Predictor:
    """What a part needs to turn its rows into linear predictors, and back into a gradient."""

    loss: LogLoss
    origin: Floats
    coef: Floats

    def tiles(self, rows: Rows) -> Iterator[Rows]:
        """Runs of rows about the origin, long enough to repay the calls made on each."""
        most = max(_MOST_SCORES // self.coef.shape[1], 64)
        for tile in rows.tiles(min(4 * rows.X.tile_rows, most)):
            yield Rows(tile.X.minus(self.origin), tile.y, tile.weights)

    def linear(self, X: Block) -> Array:
        """The linear predictors of rows that are about the origin already."""
        z = X.dot(self.coef[:-1])
        z += beside(self.coef[-1], z)
        return z

    def curvature(self, rows: Rows) -> Array:
        """Each row's p·(1 − p) for two classes, as a column. None of them is zero."""
        against = self.all_linear(rows) * (1.0 - 2.0 * rows.y)
        return (
            self.loss.curvature(namespace(against).minimum(against, _MOST_AGAINST)) + _LEAST_CHANCE
        )

    def chances(self, rows: Rows) -> Array:
        """The probabilities that curvature is made of, rows × classes. None of them is zero."""
        xp, chances = namespace(rows.y), self.loss.probabilities(self.all_linear(rows))
        observed = rows.y == beside(np.arange(float(chances.shape[1])), chances)
        least = xp.astype(observed, xp.float64) * _LEAST_OBSERVED + _LEAST_CHANCE
        return xp.maximum(chances, least)

    def all_linear(self, rows: Rows) -> Array:
        """The linear predictors of rows as they come."""
        tiles = [self.linear(tile.X) for tile in self.tiles(rows)]
        return tiles[0] if len(tiles) == 1 else namespace(rows.y).concat(tiles)


@dataclass(frozen=True)
class Likelihood:
    """`totals` has each class's number of rows, then their weight. No class is absent."""

    data: Dataset
    loss: LogLoss
    intercept: bool
    totals: Floats
    origin: Floats

    @classmethod
    def of(cls, data: Dataset, loss: LogLoss, intercept: bool, totals: Floats) -> "Likelihood":
        """The likelihood about an origin that protects columns with a large offset."""
        origin = data.source.pick([0]).reduce(_offsets) if intercept else np.zeros(data.p)
        return cls(_in_parts(data), loss, intercept, totals, origin)

    @lazy
    def weight(self) -> float:
        """The sum of the weights."""
        return float(self.totals[1].sum())

    @property
    def no_penalty(self) -> Penalty:
        """The penalty of a plain fit."""
        return Penalty(np.zeros(self.data.p), np.zeros(self.data.p))

    def null(self) -> Floats:
        """The best coefficients that use no feature."""
        coef = np.zeros((self.data.p + 1, self.loss.outputs))
        if self.intercept:
            logs = np.log(self.totals[1])
            coef[-1] = logs[1] - logs[0] if self.loss.outputs == 1 else logs - logs.mean()
        return coef

    def at(self, coef: Floats) -> Predictor:
        """The model of these coefficients, for a pass."""
        return Predictor(self.loss, self.origin, coef)

    def evaluate(self, coefs: list[Floats]) -> list[Point]:
        """One pass, however many sets of coefficients there are."""
        values, gradients = self.data.reduce(
            partial(summed_loss, self.at(np.concatenate(coefs, axis=1))), add_each
        )
        values, gradients = values / self.weight, gradients / self.weight
        gradients[-1] *= self.intercept
        k = self.loss.outputs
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
        """The most that a step changes any row's log-odds between two classes."""
        return self.data.reduce(partial(_reach, self.at(step)), max)

    def unshifted(self, coef: Floats) -> tuple[Floats, Floats]:
        """The coefficients and the intercept for X itself. `coef` may be several, stacked."""
        slopes = coef[..., :-1, :]
        intercept = coef[..., -1, :] - self.origin @ slopes
        if self.loss.outputs > 1:
            intercept -= intercept.mean(axis=-1, keepdims=True)
        return slopes, intercept

    @lazy
    def sample(self) -> "Likelihood | None":
        """A likelihood like this one on few of the rows, if there are many.

        Each class gives as many rows, or all that it has, weighted to stand for the rest. The rows
        are spread evenly by position, so neither their order nor the size of the parts matters.
        """
        data, counts = self.data, self.totals[0]
        needed = _SAMPLE_ROWS_EACH * (data.p + 1) * self.loss.outputs**0.4
        size = max(needed, data.n * min(_SAMPLE_SHARE, _SAMPLE_CELLS / (data.cells + 1)))
        if data.cells < _LEAST_SAMPLED_CELLS or data.n < 3 * size:
            return None
        rates = np.minimum(size / len(counts) / counts, 1.0)
        drawn = data.source.map(partial(_draw, rates), data.starts)
        sample = Dataset.over(drawn if data.on_device else drawn.keep())
        sample.on_device = data.on_device
        if data.whole is not None and isinstance(data.whole.X, DenseBlock):  # as fewer parts
            rows = sample.collect()
            sample = Dataset.of(replace(rows, X=DenseBlock(rows.X.matrix(), compiled=True)))
        small = replace(self, data=sample, totals=np.array([rates * counts, self.totals[1]]))
        if sample.whole is None:  # a pass may be a trip to the workers, however few rows it has
            vars(small)["sample"] = None
        return small


def transposed(rows: Rows, values: Array) -> Floats:
    """[X 1]ᵀ · W · values."""
    values = rows.weighted(values)
    totals = namespace(values).sum(values, axis=0, keepdims=True)
    return np.concatenate([rows.X.tdot(values), to_host(totals)])


def _in_parts(data: Dataset) -> Dataset:
    """Wide sparse rows come as one part, but passes that return no p² numbers can use threads."""
    count = min(8, 2 * (data.cells // (4 * _COMPILED_CELLS)))
    if data.whole is None or len(data.sizes) > 1 or not count or 2 * data.cells > data.n * data.p:
        return data
    parts = list(data.whole.tiles(-(-data.n // count)))
    return replace(data, source=LocalSource.of(parts), sizes=[len(part) for part in parts])


def _offsets(rows: Rows) -> Floats:
    low, high = rows.X.take(sample_rows(len(rows))).ranges()
    # An indicator that happens to be set in all these rows is best left sparse.
    with np.errstate(invalid="ignore"):
        return far_origin(low, _SPARE * (high - low)) * (low != 1)


def summed_loss(model: Predictor, rows: Rows) -> tuple[Floats, Floats]:
    """The summed loss and gradient of each of the models that stand side by side in `model`."""
    xp, k, width = namespace(rows.y), model.loss.outputs, model.coef.shape[1]
    values, gradient = np.zeros(width // k), np.zeros(model.coef.shape)
    large = rows.X.compiled if isinstance(rows.X, DenseBlock) else rows.X.cells >= _COMPILED_CELLS
    with np.errstate(all="ignore"):
        if large and xp is np and type(model.loss) in (BinaryLoss, MultinomialLoss):
            from lineal.families.log_loss_kernel import add_sums, is_row_major

            in_one = width == 1 and not model.origin.any() and is_row_major(rows.X)
            for tile in [rows] if in_one else model.tiles(rows):
                add_sums(tile, model.coef, values, gradient)
            return values, gradient
        for tile in model.tiles(rows):
            z = xp.reshape(model.linear(tile.X), (len(tile), width // k, k))
            losses, slopes = model.loss.evaluate(z, tile.y[:, None, :])
            values += to_host(xp.sum(tile.weighted(losses), axis=0))
            gradient += transposed(tile, xp.reshape(slopes, (-1, width)))
    return values, gradient


def _reach(step: Predictor, rows: Rows) -> float:
    xp = namespace(rows.y)
    changes = (step.linear(tile.X) for tile in step.tiles(rows))
    if step.loss.outputs > 1:
        changes = (xp.max(z, axis=1) - xp.min(z, axis=1) for z in changes)
    return max(float(xp.max(xp.abs(change))) for change in changes)


def _draw(rates: Floats, rows: Rows, start: int) -> Rows:
    xp = namespace(rows.y)
    turns = _GOLDEN * xp.arange(start, start + len(rows), dtype=xp.float64, device=rows.y.device)
    rate = xp.take(beside(rates, turns), xp.astype(rows.y[:, 0], xp.int64))
    (at,) = xp.nonzero(turns - xp.floor(turns) < rate)
    drawn = Rows(rows.X, rows.y, rows.weights).take(at)
    return Rows(drawn.X, drawn.y, drawn.weighted(1.0 / xp.take(rate, at)))
