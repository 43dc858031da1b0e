"""Logistic models of a request: plain, penalised, tuned, or by Firth's method."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from lineal.data.arrays import Floats, beside, namespace
from lineal.data.dataset import Dataset
from lineal.data.lazy import lazy
from lineal.data.rows import Rows
from lineal.data.threads import one_blas_thread
from lineal.errors import LinealError, SeparationError
from lineal.families.losses import BinaryLoss, MultinomialLoss, log_loss_for
from lineal.fitting.classes import class_totals
from lineal.fitting.problem import Problem
from lineal.fitting.request import Request
from lineal.fitting.tuning import cross_validate
from lineal.fitting.validation import validate
from lineal.solvers.newton.firth import fit_firth
from lineal.solvers.newton.likelihood import Likelihood
from lineal.solvers.newton.method import MOST_COEFFICIENTS
from lineal.solvers.newton.newton_path import fit_path, joined_path, on_columns
from lineal.solvers.newton.search import Solution
from lineal.solvers.newton.unpenalised import fit_unpenalised
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Fit, Path

# How far a fit may end from the minimum, as `Solution.optimality`: where passes cost next to
# nothing, and on larger data; for one fit, and for each alpha of a path.
_SMALL_CELLS, _SMALL_TOLERANCES, _TOLERANCES = 1 << 20, (1e-10, 1e-8), (1e-7, 1e-4)
# A fold's rows are copied for a path up to this size; larger ones are picked anew in each pass.
_KEPT_CELLS = 1 << 23
_MOST_SETTLED, _MOST_NAMED = 1000, 8


def fit_logistic(data: Dataset, request: Request) -> Fit:
    """The model that the request defines."""
    validate(request, data.p)
    if request.firth is True and (request.alpha != 0 or request.classes > 2):
        raise LinealError(
            "Firth's method is for two classes and no other penalty. Leave it out, and use a "
            "ridge penalty (a finite C) to keep the coefficients finite."
        )
    problem = LikelihoodProblem(data, request)
    return cross_validate(problem, request) if request.alpha is None else problem.fit(request)


class LikelihoodProblem(Problem):
    """A class that these rows lack, as a fold may, gets the probability of half a row."""

    def __init__(self, data: Dataset, request: Request) -> None:
        if request.positive:
            raise LinealError("positive=True is for linear models only.")
        super().__init__(data, request)

    def neg_gradient(self, penalty: Penalty) -> Floats:
        neg_gradient = np.zeros((self.data.p, self._outputs))
        if len(self._present) > 1:
            likelihood = self._likelihood(self.data)
            gradient = likelihood.start(self._start(likelihood, penalty)).gradient
            neg_gradient[:, self._fitted_outputs] = -gradient[:-1]
        return neg_gradient

    def path(self, penalty: Penalty, alphas: Floats) -> Path:
        data = self.data.keep() if self.data.cells <= _KEPT_CELLS else self.data
        return self._solve(data, penalty, alphas, self._tolerances[1])[0]

    def loss(self, path: Path) -> Floats:
        loss, intercept = log_loss_for(self.request.classes), self.request.intercept
        likelihood = Likelihood.of(self.data, loss, intercept, self._totals)
        levels = path.intercept + likelihood.origin @ path.coef
        coefs = np.concatenate([path.coef, levels[:, None]], axis=1)
        return np.array([point.value for point in likelihood.evaluate(list(coefs))])

    def fit(self, request: Request) -> Fit:
        alpha = self.mean_alpha(request)
        penalty = self.penalty(request) if alpha else Penalty(*np.zeros((2, self.data.p)))
        separating: tuple[int, ...] = ()
        firth = request.firth is True
        if firth and not self._firth_serves:
            raise LinealError(
                f"Firth's method needs fewer columns than rows, and under {MOST_COEFFICIENTS:,}; "
                f"here are {self.data.p:,} and {self.data.n:,}. Use a lasso or ridge penalty."
            )
        solve = partial(self._solve, self.data, penalty, np.array([alpha]), self._tolerances[0])
        try:
            path, loss = solve(firth)
        except SeparationError as error:
            if not (request.firth and self._firth_serves and not alpha):
                raise
            (path, loss), firth, separating = solve(True), True, error.columns
        return Fit(
            path.coef[0],
            path.intercept[0],
            "Firth" if firth else "Newton",
            path.iterations,
            path.optimality,
            classes=request.classes,
            has_intercept=request.intercept,
            alpha=alpha,
            l1_ratio=request.l1_ratios[0],
            firth=firth,
            separating=separating,
            rss=None if loss is None else np.array([2 * self.weight * loss]),
        )

    @lazy
    def weight(self) -> float:
        return float(self._totals[1].sum())

    @lazy
    def _totals(self) -> Floats:
        return class_totals(self.data, self.request.classes)

    @lazy
    def _present(self) -> np.ndarray:
        return np.flatnonzero(self._totals[0])

    @property
    def _outputs(self) -> int:
        return 1 if self.request.classes == 2 else self.request.classes

    @property
    def _fitted_outputs(self) -> np.ndarray | slice:
        return slice(None) if self._outputs == 1 else self._present

    @property
    def _firth_serves(self) -> bool:
        return self.request.classes == 2 and self.data.p < min(self.data.n, MOST_COEFFICIENTS)

    @property
    def _tolerances(self) -> tuple[float, float]:
        work = max(self.data.cells, 100 * self.data.p) * self._outputs
        return _SMALL_TOLERANCES if work <= _SMALL_CELLS else _TOLERANCES

    def _likelihood(self, data: Dataset) -> Likelihood:
        """Of the classes that are present."""
        present = self._present
        if len(present) < self.request.classes:
            data = data.map(partial(_recoded, np.cumsum(self._totals[0] > 0) - 1.0))
        loss = BinaryLoss() if self._outputs == 1 else MultinomialLoss(len(present))
        return Likelihood.of(data, loss, self.request.intercept, self._totals[:, present])

    def _solve(
        self, data: Dataset, penalty: Penalty, alphas: Floats, tolerance: float, firth: bool = False
    ) -> tuple[Path, float | None]:
        """The path, and the mean loss at its end."""
        coef = np.zeros((len(alphas), data.p, self._outputs))
        intercept = np.full((len(alphas), self._outputs), -np.log(2 * data.n))
        if len(self._present) == 1:
            if self._outputs > 1:
                intercept[:, self._present] = 0.0
            elif self._present[0] == 1:
                intercept = -intercept
            return Path(alphas, coef, intercept), None
        likelihood = self._likelihood(data)
        penalised = alphas[:0] if penalty.free.all() else alphas[alphas > 0]
        solutions: list[Solution] = []
        # Idle BLAS threads spin, and would slow the next pass.
        threaded = len(likelihood.data.sizes) > 1 or (data.p > 30 and min(data.n, data.p) <= 600)
        with one_blas_thread() if threaded else nullcontext():
            if len(penalised):
                start = self._start(likelihood, penalty)
                solutions = fit_path(likelihood, penalty, penalised, start, tolerance)
            mixed = len(penalised) == 1 and penalty.l1.any() and penalty.l2.any()
            if mixed and self._outputs == 1 and data.p <= _MOST_SETTLED:
                from lineal.solvers.newton.ties import settle_ties

                solutions = [settle_ties(likelihood, penalty * penalised[0], solutions[0])]
            if rest := len(alphas) - len(penalised):
                last = fit_firth(likelihood, tolerance) if firth else self._plain(likelihood)
                solutions += [last] * rest
        path = joined_path(likelihood, alphas, solutions)
        coef[..., self._fitted_outputs] = path.coef
        intercept[..., self._fitted_outputs] = path.intercept
        return replace(path, coef=coef, intercept=intercept), solutions[-1].value

    def _start(self, likelihood: Likelihood, penalty: Penalty) -> Floats:
        """The fit of the intercept and the columns that have no penalty."""
        coef, free = likelihood.null(), np.flatnonzero(penalty.free)
        if len(free):
            coef[np.append(free, -1)] = self._plain(on_columns(likelihood, free), free).coef
        return coef

    def _plain(self, likelihood: Likelihood, columns: np.ndarray | None = None) -> Solution:
        try:
            return fit_unpenalised(likelihood, self._tolerances[0])
        except SeparationError as error:
            found = error.columns if columns is None else columns[list(error.columns)].tolist()
            message = self._separation(found, penalised=columns is not None)
            raise SeparationError(message, tuple(found)) from None

    def _separation(self, columns: tuple[int, ...], penalised: bool) -> str:
        names, n, p = self.request.names, self.data.n, self.data.p
        shown = [repr(names[at]) if names else str(at) for at in columns[:_MOST_NAMED]]
        more = f" and {len(columns) - len(shown):,} more" * (len(columns) > len(shown))
        cause = f"column{'s' * (len(columns) > 1)} {', '.join(shown)}{more}"
        # Only the table door falls back to Firth's method, and it has flags where arrays have C.
        kind = "lasso" if p >= n else "ridge"
        setting = f"--penalty {kind}" if self.request.firth else "a finite C"
        remedy = f"Add a {kind} penalty ({setting})"
        if penalised:
            remedy = "Give a penalty_factor above 0"
        elif p >= n:
            remedy += f": {p:,} columns can separate almost any {n:,} rows"
        elif self._firth_serves:
            remedy += ", or use Firth's method (firth=True)"
        return (
            f"The classes are separated by {cause}. Under complete or quasi-complete separation "
            f"the fit improves for ever as coefficients grow, so no estimate exists. {remedy}."
        )


def _recoded(codes: Floats, rows: Rows) -> Rows:
    xp = namespace(rows.y)
    return replace(
        rows, y=xp.take(beside(codes, rows.y), xp.astype(rows.y[:, 0], xp.int64))[:, None]
    )
