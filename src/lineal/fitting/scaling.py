"""Scales learned from training rows. No column is ever rescaled: its penalty is."""

from dataclasses import dataclass

import numpy as np

from lineal.data.arrays import Floats
from lineal.data.column_moments import ColumnMoments
from lineal.data.moments import Moments, is_constant
from lineal.data.rows import Rows
from lineal.errors import NotFiniteError

Ranges = tuple[Floats, Floats]


@dataclass(frozen=True)
class Scaling:
    """A scaled column is (x − shift) / scale.

    A constant column is scaled by its own size, so that its unit matters no more than another's.
    """

    shift: Floats
    scale: Floats

    @classmethod
    def standard(cls, columns: ColumnMoments, p: int) -> "Scaling":
        """The first p columns, to a mean of 0 and a variance of 1."""
        return cls._by(columns.mean[:p], np.sqrt(columns.variance[:p]))

    @classmethod
    def minmax(cls, ranges: Ranges) -> "Scaling":
        """To values from 0 to 1."""
        low, high = ranges
        return cls._by(low, high - low)

    @classmethod
    def _by(cls, shift: Floats, scale: Floats) -> "Scaling":
        if not np.isfinite(scale).all():
            raise NotFiniteError("The data holds NaN, infinity or values too large to square.")
        size = np.where(shift == 0, 1.0, np.abs(shift))
        return cls(shift, np.where(is_constant(shift, scale**2), size, scale))


def columns_in(moments: Moments) -> ColumnMoments:
    """The column statistics that moments hold."""
    squares = moments.sums.diagonal()[:-1] - moments.weight * moments.offset**2
    return ColumnMoments(moments.weight, moments.mean, np.maximum(squares, 0.0))


def ranges_of(rows: Rows) -> Ranges:
    """Each column's least and greatest value in one part."""
    return rows.X.ranges()


def widest(left: Ranges, right: Ranges) -> Ranges:
    """The merge for ranges."""
    return np.minimum(left[0], right[0]), np.maximum(left[1], right[1])
