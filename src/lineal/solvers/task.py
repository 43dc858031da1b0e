"""What a solver is asked: all that decides its route."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lineal.data import Dataset, Floats, Rows
from lineal.families.family import Family
from lineal.solvers.penalty import Penalty
from lineal.solvers.ridge_path import TallRidge, WideRidge


@dataclass(slots=True)
class Task:
    """Minimise the family's mean loss + alpha · penalty, at each of some descending alphas.

    Under squared loss, any offset has been taken from y.
    """

    data: Dataset
    family: Family
    intercept: bool
    penalty: Penalty
    alphas: Floats
    # A path is solved less closely than one fit, and is returned in its last fit.
    is_path: bool = False
    # The path is only to choose an alpha by, and to be drawn.
    is_sketch: bool = False
    # Under squared loss, an alpha for each target, not all the same. `alphas` has their largest.
    target_alphas: Floats | None = None
    firth: bool = False
    # Standard errors are to follow, which need a factorisation.
    wants_errors: bool = False
    # The data's moments are known already, or are needed in any case.
    has_moments: bool = False
    # Takes the route of this name, whatever would be quickest.
    route: str | None = None
    # The relative gap in the objective at which an iterative solver may stop.
    tol: float | None = None
    # Coefficients and intercepts to start one fit from, where they do better than no column does.
    start: tuple[Floats, Floats] | None = None
    # All the rows in this process, for a route that gathers them.
    rows: Rows | None = None
    # The products of the same rows, if they were decomposed for other alphas.
    decomposed: TallRidge | WideRidge | None = None
    # The family's totals of the rows, which Newton's method starts from.
    totals: Floats | None = None

    @property
    def summed_l2(self) -> Floats | None:
        """One fit's L2 strengths against the summed loss; None where there are none."""
        if not self.alphas[0] or not self.penalty.l2.any():
            return None
        return self.penalty.l2 * (self.alphas[0] * self.data.weight)


@dataclass(frozen=True)
class Steering:
    """The curvature that the table of routes has chosen. By default, the matrix at every step."""

    # About how many passes it costs to form and factor the matrix.
    cost: float = 0.0
    # The size of a sample whose matrix is tried first.
    sample_rows: float = 0.0
    # Conjugate gradients take its place, until they are too slow if it `may_form` after all.
    products: bool = False
    may_form: bool = True
    # After so many products in a step, they are preconditioned by the columns' covariance.
    basis_patience: float = 0.0
    # The gathered rows, on which coordinate descent takes its place.
    rows: Rows | None = None
    # What stands for `Hessian` in a plain fit that absorbs a large category.
    hessian: Callable[..., Any] | None = None


# Gives the curvature that suits some rows under a penalty: a task's own, or some of its columns.
Steer = Callable[[Dataset, Penalty], Steering]
