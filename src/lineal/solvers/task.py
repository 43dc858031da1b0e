"""What a solver is asked: all that decides its route."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from lineal.data import Dataset, Floats, Rows
from lineal.families.family import Family
from lineal.solvers.penalty import Penalty

if TYPE_CHECKING:  # least squares has no need to load it
    from lineal.solvers.newton.likelihood import Likelihood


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
    firth: bool = False
    # Standard errors are to follow, which need a factorisation.
    wants_errors: bool = False
    # The data's moments are known already, or are needed in any case.
    has_moments: bool = False
    # Takes the route of this name, whatever would be quickest.
    route: str | None = None
    # All the rows in this process, for a route that gathers them.
    rows: Rows | None = None
    # The same data, family and intercept, for every family but the linear one.
    likelihood: "Likelihood | None" = None

    @property
    def summed_l2(self) -> Floats | None:
        """One fit's L2 strengths against the summed loss; None where there are none."""
        if not self.alphas[0] or not self.penalty.l2.any():
            return None
        return self.penalty.l2 * (self.alphas[0] * self.data.weight)
