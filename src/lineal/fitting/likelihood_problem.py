"""Models of every family but the linear one: plain, penalised, or by Firth's method."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from lineal.data import Dataset, Floats, Indices, lazy
from lineal.errors import LinealError, SeparationError
from lineal.fitting.problem import Problem
from lineal.fitting.request import Request
from lineal.notes import listing
from lineal.solvers import routes
from lineal.solvers.costs import MOST_COEFFICIENTS
from lineal.solvers.newton.fits import NewtonFits
from lineal.solvers.newton.likelihood import Likelihood
from lineal.solvers.newton.unpenalised import fit_null
from lineal.solvers.penalty import Penalty
from lineal.solvers.result import Fit, Path
from lineal.solvers.task import Task

# A fold's rows are copied for a path up to this size; larger ones are picked anew in each pass.
_KEPT_CELLS = 1 << 23


class LikelihoodProblem(Problem):
    """A class that these rows lack, as a fold may, gets the probability of half a row."""

    def neg_gradient(self, penalty: Penalty) -> Floats:
        gradient = np.zeros((self.data.p, self.request.family.outputs))
        if found := self._task(self.data, penalty, np.ones(1)):
            task, outputs = found
            fits = NewtonFits(task, partial(routes.steering_for, task))
            with self._explaining(task):
                gradient[:, outputs] = fits.likelihood.start(fits.start()).gradient[:-1]
        return -gradient

    def path(self, penalty: Penalty, alphas: Floats) -> Path:
        return self._trace(penalty, alphas, is_sketch=False)

    def sketch(self, penalty: Penalty, alphas: Floats) -> Path:
        return self._trace(penalty, alphas, is_sketch=True)

    def _trace(self, penalty: Penalty, alphas: Floats, is_sketch: bool) -> Path:
        data = self.data.keep() if self.data.cells <= _KEPT_CELLS else self.data
        # A grid that grows goes on from where it ended.
        key = penalty.l1.tobytes() + penalty.l2.tobytes()
        alpha, start = self._ends.get(key, (0.0, None))
        start = start if alpha > alphas[0] else None
        path = self._solve(data, penalty, alphas, start, is_path=True, is_sketch=is_sketch).path
        assert path is not None
        self._ends[key] = alphas[-1], (path.coef[-1].copy(), path.intercept[-1])
        return path

    def loss(self, path: Path) -> Floats:
        family = self.request.family
        likelihood = Likelihood.of(self.data, family, self.request.intercept, self.totals)
        levels = path.intercept + likelihood.origin @ path.coef
        coefs = np.concatenate([path.coef, levels[:, None]], axis=1)
        return family.loss_factor * np.array([at.value for at in likelihood.evaluate(list(coefs))])

    def null(self) -> Fit:
        return fit_null(self.data, self.request.family, True, self.totals)

    def _fit(self, request: Request, penalty: Penalty, alphas: Floats) -> Fit:
        solve = partial(self._solve, self.data, penalty, alphas, request.start)
        if request.firth is True:
            if not self._firth_serves:
                raise LinealError(
                    "Firth's method needs fewer columns than rows, and under "
                    f"{MOST_COEFFICIENTS:,}; here are {self.data.p:,} and {self.data.n:,}. "
                    "Use a lasso or ridge penalty."
                )
            return solve(firth=True)
        try:
            return solve()
        except SeparationError as error:
            if not (request.firth and self._firth_serves and not alphas[0]):
                raise
            return replace(solve(firth=True), separating=error.columns)

    @lazy
    def totals(self) -> Floats:
        """The family's."""
        return self.data.reduce(self.request.family.totals)

    @lazy
    def _ends(self) -> dict[bytes, tuple[float, tuple[Floats, Floats] | None]]:
        """The last alpha and fit of each penalty's path."""
        return {}

    @property
    def _firth_serves(self) -> bool:
        has_room = self.data.p < MOST_COEFFICIENTS or self.request.solver is not None
        return self.request.family.has_firth and has_room and self.data.p < self.data.observations

    def _task(self, data: Dataset, penalty: Penalty, alphas: Floats) -> tuple[Task, Indices] | None:
        """For the outputs that these rows can fit, and which those are; None if there are none."""
        request, totals = self.request, self.totals
        if (fittable := request.family.among(data, totals)) is None:
            return None
        family, data, outputs = fittable
        task = Task(data, family, request.intercept, penalty, alphas, route=request.route)
        task.totals = totals[:, outputs] if family.coupled else totals
        return task, outputs

    def _solve(
        self,
        data: Dataset,
        penalty: Penalty,
        alphas: Floats,
        start: tuple[Floats, Floats] | None,
        is_path: bool = False,
        is_sketch: bool = False,
        firth: bool = False,
    ) -> Fit:
        family, solver = self.request.family, self.request.solver
        coef = np.zeros((len(alphas), data.p, family.outputs))
        if (found := self._task(data, penalty, alphas)) is None:
            intercept = np.tile(family.start(self.totals), (len(alphas), 1))
            return Fit.at_end(Path(alphas, coef, intercept), family)
        task, outputs = found
        task.tol, task.start = self.request.tol, start and (start[0][:, outputs], start[1][outputs])
        task.is_path, task.is_sketch, task.firth = is_path, is_sketch, firth
        with self._explaining(task):
            fit = (solver and solver(task)) or routes.solve(task)
        assert fit.path is not None
        if task.family != family:
            intercept = np.full((len(alphas), family.outputs), -np.log(2 * data.n))
            coef[..., outputs], intercept[..., outputs] = fit.path.coef, fit.path.intercept
            path = replace(fit.path, coef=coef, intercept=intercept)
            fit = replace(fit, coef=coef[-1], intercept=intercept[-1], family=family, path=path)
        fit.firth = firth
        return fit

    @contextmanager
    def _explaining(self, task: Task) -> Iterator[None]:
        """Give a `SeparationError` the names of its columns, and the remedy."""
        try:
            yield
        except SeparationError as error:
            columns, names, n, p = error.columns, self.request.names, self.data.n, self.data.p
            shown = listing([repr(names[at]) if names else str(at) for at in columns])
            cause = task.family.separation_message.format(
                f"column{'s' * (len(columns) > 1)} {shown}"
            )
            # Only the table door falls back to Firth's method. It has flags where arrays have C.
            kind = "lasso" if p >= n else "ridge"
            setting = "a finite C" if task.family.categorical else "alpha above 0"
            remedy = (
                f"Add a {kind} penalty ({f'--penalty {kind}' if self.request.firth else setting})"
            )
            if not task.penalty.free.all() and task.penalty.free[list(columns)].all():
                remedy = "Give a penalty_factor above 0"
            elif p >= n:
                remedy += f": {p:,} columns can separate almost any {n:,} rows"
            elif self._firth_serves:
                remedy += ", or use Firth's method (firth=True)"
            raise SeparationError(f"{cause} {remedy}.", columns) from None
