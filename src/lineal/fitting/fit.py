"""Choose the solver for a request. Solvers load on demand, because most of them need Numba."""

from lineal.data.dataset import Dataset
from lineal.fitting.request import Request
from lineal.solvers.least_squares import least_squares
from lineal.solvers.result import Fit


def fit(data: Dataset, request: Request) -> Fit:
    """The model that the request defines."""
    return least_squares(data, request.intercept)
