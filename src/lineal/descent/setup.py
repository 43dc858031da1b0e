"""From rows and settings to the surface that descent walks on."""

from dataclasses import dataclass, replace

import numpy as np

from lineal.data.arrays import Floats
from lineal.data.column_moments import ColumnMoments
from lineal.data.dataset import Dataset
from lineal.data.moments import Moments
from lineal.descent.settings import Settings
from lineal.descent.surface import Coordinates, Surface
from lineal.families.losses import loss_for
from lineal.fitting.scaling import Ranges, Scaling, columns_in, ranges_of, widest

# Cross-products repay their cost up to the first width always, and to the second on tall data.
NARROW, _WIDEST = 256, 2000
# Each earlier row stiffens the tether by this share of the most curvature that a row can have.
_STIFFENING = 0.03


@dataclass(frozen=True)
class Seen:
    """What descent knows of some rows. Add to merge."""

    n: int
    columns: ColumnMoments
    moments: Moments | None
    ranges: Ranges | None

    def __add__(self, other: "Seen") -> "Seen":
        moments = self.moments + other.moments if self.moments and other.moments else None
        ranges = widest(self.ranges, other.ranges) if self.ranges and other.ranges else other.ranges
        return Seen(self.n + other.n, self.columns + other.columns, moments, ranges)


def survey(data: Dataset, settings: Settings) -> Seen:
    """One pass, and one more for min-max scaling."""
    moments = None
    if data.p <= NARROW or (data.p <= _WIDEST and data.p**2 <= data.cells):
        moments = data.reduce(Moments.of)
        columns = columns_in(moments)
    else:
        columns = data.reduce(ColumnMoments.of)
    ranges = data.reduce(ranges_of, widest) if settings.scale == "minmax" else None
    return Seen(data.n, columns, moments, ranges)


def surface_of(data: Dataset, classes: int, settings: Settings, own: Seen, seen: Seen) -> Surface:
    """The loss on the rows that `own` describes, with the columns scaled as `seen` describes."""
    p, intercept, loss = data.p, bool(settings.fit_intercept), loss_for(classes, data.targets)
    scaling = _scaling(seen, p, settings.scale)
    centre, spread = scaling.shift * intercept, scaling.scale
    if settings.scale and not intercept:  # uncentred columns are as long as their offsets make them
        spread = np.hypot(spread, scaling.shift)
    shifts_y = intercept and not classes and bool(settings.scale or settings.automatic)
    level = seen.columns.mean[p:] * shifts_y
    mean, deviation = own.columns.mean.copy(), np.sqrt(own.columns.variance)
    if not intercept:
        deviation[:p], mean[:p] = np.hypot(mean, deviation)[:p], 0.0
    # alpha weighs against half the mean squared error, as it does in every other fit.
    alpha = settings.alpha * (1 if classes else 2)
    units = np.append(scaling.scale / spread, 0.0)[:, None]
    l1, l2 = alpha * settings.l1_ratio * units, alpha * (1 - settings.l1_ratio) * units**2
    squares = seen.columns.variance[p:] + (seen.columns.mean[p:] - level) ** 2
    return Surface(
        data=data,
        loss=loss,
        intercept=intercept,
        coordinates=Coordinates(centre, spread, level),
        weight=own.columns.weight,
        mean=mean,
        deviation=deviation,
        moments=own.moments,
        l1=l1,
        l2=l2,
        null_loss=float(np.log(classes) if classes else squares.sum()),
    )


def tethered(surface: Surface, theta: Floats, seen: Seen) -> Surface:
    """The surface tied back to `theta`, which stands in for the rows that came before.

    Its strength grows with their number, so that new rows move the model less and less.
    """
    size, share = len(theta), surface.weight / seen.columns.weight
    most = surface.factor * surface.loss.most_curvature
    lengths = np.append(np.sqrt(seen.columns.variance[: size - 1]) / surface.coordinates.spread, 1)
    tether = (
        most * (size / seen.n + _STIFFENING) / share * np.where(lengths, lengths, 1)[:, None] ** 2
    )
    return replace(surface, l2=surface.l2 + tether, rest=theta * tether / (surface.l2 + tether))


def _scaling(seen: Seen, p: int, kind: str | None) -> Scaling:
    if kind is None:
        return Scaling(np.zeros(p), np.ones(p))
    if seen.ranges is not None:
        return Scaling.minmax(seen.ranges)
    return Scaling.standard(seen.columns, p)
