"""The record of a run, in bounded memory."""

from dataclasses import dataclass, field

import numpy as np

from lineal.data import Floats, Indices

_MOST_EPOCHS, _FEWEST_EPOCHS, _MOST_CELLS = 4096, 16, 1 << 20


@dataclass(frozen=True)
class History:
    """A row for each kept epoch, from epoch 0, the start, to the last.

    `coef` and `intercept` are in the user's units. `loss` holds the penalty, and `gradient_norm` is
    measured on the columns that descent sees.
    """

    epoch: Indices
    loss: Floats
    gradient_norm: Floats
    coef: Floats
    intercept: Floats

    def __len__(self) -> int:
        return len(self.epoch)


@dataclass
class Recorder:
    """Keeps every epoch until it is full; then the first ones, and ever fewer of the rest."""

    rows: list[tuple[int, float, float, Floats, Floats]] = field(default_factory=list)
    stride: int = 1

    def add(self, loss: float, gradient_norm: float, coef: Floats, intercept: Floats) -> None:
        """Record the next epoch."""
        room = min(max(_MOST_CELLS // (coef.size + 1), _FEWEST_EPOCHS), _MOST_EPOCHS)
        epoch = self.rows[-1][0] + 1 if self.rows else 0
        if (epoch - 1) % self.stride:
            self.rows.pop()  # it was kept only for being the last
        self.rows.append((epoch, loss, gradient_norm, coef, intercept))
        if len(self.rows) > room:
            self.stride *= 2
            kept = [row for row in self.rows[room // 4 : -1] if not row[0] % self.stride]
            self.rows[room // 4 : -1] = kept

    def history(self, flat: bool = False) -> History:
        """`coef` is epochs × outputs × features; or if `flat`, epochs × features."""
        epoch, loss, gradient_norm, coef, intercept = map(np.array, zip(*self.rows, strict=True))
        outputs = 0 if flat else slice(None)
        return History(epoch, loss, gradient_norm, coef[:, outputs], intercept[:, outputs])
