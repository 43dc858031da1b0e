"""Choose the solver for a request. Solvers load on demand, because most of them need Numba."""

from lineal.data.dataset import Dataset
from lineal.fitting.request import Request
from lineal.solvers.least_squares import least_squares
from lineal.solvers.result import Fit


def estimate(data: Dataset, request: Request) -> Fit:
    """The model that the request defines."""
    if request.classes:
        from lineal.fitting.likelihood_problem import fit_logistic

        return fit_logistic(data, request)
    if request.alpha != 0 or request.positive:
        from lineal.fitting.least_squares_problem import fit_linear

        return fit_linear(data, request)
    return least_squares(data, request.intercept, wants_basis=request.inference)
