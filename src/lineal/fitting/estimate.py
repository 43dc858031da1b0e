"""From a request to its fit."""

from lineal.data import Dataset
from lineal.errors import DataError, LinealError
from lineal.fitting.least_squares_problem import LeastSquaresProblem
from lineal.fitting.leave_one_out import left_out_curves
from lineal.fitting.problem import Problem
from lineal.fitting.request import Request
from lineal.fitting.tuning import choose, curves
from lineal.solvers.costs import is_tall
from lineal.solvers.result import Fit
from lineal.solvers.routes import gather


def estimate(data: Dataset, request: Request) -> Fit:
    """The model that the request defines."""
    return solution_of(problem_of(data, request))


def solution_of(problem: Problem) -> Fit:
    """The model that its request defines."""
    request = problem.request
    if request.alpha is not None or request.target_alphas is not None:
        return problem.fit(request)
    if request.folding.kind == "loo":
        assert isinstance(problem, LeastSquaresProblem)
        return choose(problem, request, left_out_curves(problem, request))
    return choose(problem, request, curves(problem, request, problem.splits))


def problem_of(data: Dataset, request: Request) -> Problem:
    """These rows, for a request that has been checked against them."""
    request.check(data.p)
    if request.target_alphas is not None and request.target_alphas.shape != (data.targets,):
        count = request.target_alphas.size
        raise LinealError(f"alpha has {count} values, and y has {data.targets} target(s).")
    if request.family.squared:
        if data.on_device and not is_tall(data):  # every route and fold would fetch them anew
            data = Dataset.of(gather(data))
        return LeastSquaresProblem(data, request)
    if data.has_offset and request.family.offset_message:
        raise LinealError(request.family.offset_message)
    from lineal.fitting.likelihood_problem import LikelihoodProblem

    problem = LikelihoodProblem(data, request)
    refusal = request.family.degenerate_message
    if refusal and request.family.among(data, problem.totals) is None:  # a fold may be like that
        raise DataError(refusal)
    return problem
