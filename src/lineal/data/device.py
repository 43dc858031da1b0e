"""Dense blocks that live on a GPU, reached through the array API."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lineal.data.arrays import Array, Floats, Indices, beside, namespace, to_host
from lineal.data.blocks import Block, middle_value, sample_rows


class DeviceBlock(Block):
    """A CuPy, PyTorch or other array API matrix. Only summaries come to the host."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self.shape = (values.shape[0], values.shape[1])
        self._xp = namespace(values)

    @property
    def tile_rows(self) -> int:
        return max(self.shape[0], 1)  # a device wants few, large calls

    def take(self, rows: slice | Array) -> "DeviceBlock":
        return DeviceBlock(take_rows(self.values, rows))

    def columns(self, columns: Indices) -> "DeviceBlock":
        return DeviceBlock(self._xp.take(self.values, beside(columns, self.values), axis=1))

    def beside(self, values: Array) -> Array:
        values = beside(values, self.values) if isinstance(values, np.ndarray) else values
        return self._xp.astype(values, self._xp.float64, copy=False)

    def minus(self, origin: Floats) -> "DeviceBlock":
        return DeviceBlock(self._floats() - beside(origin, self.values)) if origin.any() else self

    def entrywise(self, function: Callable[[Array, Array], Array], by_column: Floats) -> Block:
        return DeviceBlock(function(self._floats(), beside(by_column, self.values)))

    def typical(self) -> Floats:
        return middle_value(self.take(sample_rows(self.shape[0])).matrix())

    def ranges(self) -> tuple[Floats, Floats]:
        values = self._floats()
        return to_host(self._xp.min(values, axis=0)), to_host(self._xp.max(values, axis=0))

    def dot(self, coef: Floats) -> Array:
        return self._floats() @ beside(coef, self.values)

    def tdot(self, values: Array) -> Floats:
        return to_host(self._floats().mT @ values)

    def cross(self, y: Array, weights: Array | None, origin: Floats) -> Floats:
        xp = self._xp
        ones = xp.ones((self.shape[0], 1), dtype=xp.float64, device=self.values.device)
        joined = xp.concat([self._floats(), y, ones], axis=1)
        joined -= beside([*origin, 0.0], joined)
        if weights is not None:
            joined *= xp.sqrt(weights)[:, None]
        return to_host(joined.mT @ joined)

    def quadratic(self, matrix: Floats) -> Array:
        return self._xp.sum(self.dot(matrix) * self._floats(), axis=1)

    def matrix(self) -> Any:
        return to_host(self._floats())

    def _floats(self) -> Array:
        return self._xp.astype(self.values, self._xp.float64, copy=False)


def take_rows(values: Array, rows: slice | Array) -> Array:
    """`values[rows]`, in the strict spelling that every array API library accepts."""
    if isinstance(rows, slice):
        return values[slice(*rows.indices(values.shape[0])), ...]
    on_host = namespace(rows) is not namespace(values)
    return namespace(values).take(values, beside(rows, values) if on_host else rows, axis=0)
