"""Products with centred columns, which neither fill a sparse column nor lose a far one's digits."""

from dataclasses import dataclass

import numpy as np

from lineal.data.arrays import Array, Floats, beside, column_sums
from lineal.data.blocks import Block

# Taking the origin from a column this many deviations away is exact.
_FAR = 64.0


def far_origin(centre: Floats, spread: Floats) -> Floats:
    """The centre of columns whose distance from zero dwarfs their spread, and zero for the others.

    Products with `X.minus(this)` lose no digits to that distance; for most data it changes nothing.
    """
    return np.where(np.abs(centre) > _FAR * spread, centre, 0.0)


@dataclass(frozen=True)
class Centre:
    """The point `origin + shift`. The origin is taken from the cells, the shift from products."""

    origin: Floats
    shift: Floats

    @classmethod
    def at(cls, point: Floats, spread: Floats) -> "Centre":
        """For columns that spread so far about this point."""
        origin = far_origin(point, spread)
        return cls(origin, point - origin)

    def view(self, X: Block) -> "Centred":
        """X less this point."""
        return Centred(X.minus(self.origin), self.shift)


@dataclass(frozen=True)
class Centred:
    """X − shift, with the products of a `Block`."""

    X: Block
    shift: Floats

    def dot(self, coef: Floats) -> Array:
        """See `Block`."""
        product = self.X.dot(coef)
        product -= beside(self.shift @ coef, product)
        return product

    def tdot(self, values: Array) -> Floats:
        """See `Block`."""
        return self.X.tdot(values) - np.multiply.outer(self.shift, column_sums(values))
