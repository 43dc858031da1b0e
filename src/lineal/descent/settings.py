"""What either door asks of gradient descent."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from lineal.data.arrays import Floats
from lineal.errors import LinealError

TOLERANCE = 1e-11


@dataclass(eq=False, repr=False, kw_only=True)
class Parameters:
    """Those of `GradientDescentRegressor`, which may hold anything until it is fitted."""

    learning_rate: Any = "auto"
    epochs: int | None = None
    batch_size: int | None = None
    shuffle: bool = True
    momentum: Any = "auto"
    alpha: float = 0.0
    l1_ratio: float = 0.0
    scale: str | None = "standard"
    tol: float | None = TOLERANCE
    start: Any = None
    fit_intercept: bool = True
    random_state: Any = 0


@dataclass(kw_only=True)
class Settings(Parameters):
    """Parameters that have been checked."""

    def __post_init__(self) -> None:
        above_zero = np.nextafter(0.0, 1.0)
        self._check("learning_rate", '"auto" or a number above 0', ["auto"], Real, above_zero)
        self._check("epochs", "a whole number from 1", [None], Integral, 1)
        self._check("batch_size", "a whole number from 1", [None], Integral, 1)
        self._check("momentum", '"auto" or a number from 0 to below 1', ["auto"], Real, 0, 1)
        self._check("alpha", "a number from 0", [], Real, 0)
        self._check("l1_ratio", "a number from 0 to 1", [1], Real, 0, 1)
        self._check("tol", "None or a number from 0", [None], Real, 0)
        self._check("scale", '"standard", "minmax" or None', ["standard", "minmax", None])
        if not isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            self._check("random_state", "a whole number from 0", [None], Integral, 0)

    def _check(
        self,
        name: str,
        wanted: str,
        words: list[Any],
        kind: Any = (),
        low: Any = 0,
        high: Any = np.inf,
    ) -> None:
        value = getattr(self, name)
        is_word = (value is None or np.isscalar(value)) and value in words
        if not (is_word or (isinstance(value, kind) and low <= value < high)):
            raise LinealError(f"{name} must be {wanted}, not {value!r}.")

    @property
    def automatic(self) -> bool:
        """Whether the rate is lineal's to choose."""
        return isinstance(self.learning_rate, str)

    def starting_model(self, p: int, outputs: int) -> tuple[Floats, Floats]:
        """`start` as coefficients, features × outputs, and intercepts."""
        try:
            start = np.atleast_2d(np.asarray(0.0 if self.start is None else self.start, float))
            width = p + (self.fit_intercept and start.shape[-1] == p + 1)
            model = np.zeros((p + 1, outputs))
            model[:width] = np.broadcast_to(start, (outputs, width)).T
        except (TypeError, ValueError):
            model = np.full((1, 1), np.nan)
        if not np.isfinite(model).all():
            raise LinealError(
                f"start must be one number, or one for each of the {p} coefficients"
                + (", optionally followed by the intercept." if self.fit_intercept else ".")
            )
        return model[:-1], model[-1]
