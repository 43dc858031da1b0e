"""The errors that lineal raises. Each message names the cause and the remedy."""

from typing import Any


class LinealError(ValueError):
    """Base of every error that input or settings can cause."""


class DataError(LinealError):
    """The data, or a file, cannot be used as it is."""


class NotFiniteError(DataError):
    """A pass met NaN or infinity. The door that took the data says where."""


class ConvergenceError(LinealError):
    """A solver stopped short of its certificate."""


class SeparationError(LinealError):
    """The classes are separated by `columns`, so no unpenalised estimate exists."""

    def __init__(self, message: str, columns: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.columns = columns


class DivergenceError(LinealError):
    """Gradient descent ran away; `history` holds its epochs until then."""

    def __init__(self, message: str, history: Any = None) -> None:
        super().__init__(message)
        self.history = history
