"""Scales learned from training rows. No column is ever rescaled: its penalty is."""

from dataclasses import dataclass

import numpy as np

from lineal.data import ColumnMoments, Floats, Ranges, is_constant
from lineal.errors import NotFiniteError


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
        return cls._by(ranges.low, ranges.high - ranges.low)

    @classmethod
    def _by(cls, shift: Floats, scale: Floats) -> "Scaling":
        if not np.isfinite(scale).all():
            raise NotFiniteError("The data holds NaN, infinity or values too large to square.")
        size = np.where(shift == 0, 1.0, np.abs(shift))
        return cls(shift, np.where(is_constant(shift, scale**2), size, scale))
