"""The constructor keywords that several estimators share with their scikit-learn namesakes.

lineal picks the algorithm, so a keyword that only picks one is checked and changes nothing.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lineal.data import Floats

Scale = Literal["standard", "minmax"] | None
Seed = int | np.random.RandomState | np.random.Generator | None


@dataclass(eq=False, repr=False, kw_only=True)
class Tolerance:
    """`tol` is the relative gap in the objective at which a fit may stop. None fits exactly."""

    tol: float | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class Iterations(Tolerance):
    """A fit converges or raises, whatever `max_iter` is."""

    max_iter: int | None = 100


@dataclass(eq=False, repr=False, kw_only=True)
class WarmStart:
    """With `warm_start`, a fit starts from `coef_` and `intercept_` if they have its shape."""

    warm_start: bool = False


@dataclass(eq=False, repr=False, kw_only=True)
class CopyX:
    """No fit writes to X, whatever `copy_X` is."""

    copy_X: bool = True


@dataclass(eq=False, repr=False, kw_only=True)
class Jobs:
    """A fit uses lineal's own threads, whatever `n_jobs` is."""

    n_jobs: int | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class Verbosity:
    """A fit prints nothing, whatever `verbose` is."""

    verbose: int = 0


@dataclass(eq=False, repr=False, kw_only=True)
class LassoChoices(Iterations, CopyX):
    """The choices of scikit-learn's solver for the lasso and the elastic net."""

    max_iter: int | None = 1000
    precompute: bool | Literal["auto"] | Floats = False
    selection: Literal["cyclic", "random"] = "cyclic"
