"""Whether a fit absorbs a large category that is an ordinary term. Its output is the same."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from lineal.data import Dataset, lazy, one_blas_thread
from lineal.limits import MAX_SQUARE_BYTES, square_bytes
from lineal.options import Options
from lineal.solvers.result import Fit
from lineal.solvers.task import Steering, Task
from lineal.terms.factors import Effect
from lineal.terms.learn import Learned
from lineal.terms.schema import Schema
from lineal.terms.size_limits import absorbable, check_size, squares_held

if TYPE_CHECKING:  # it needs Numba, which other models do not
    from lineal.absorbing.as_terms import Category

# The cross-products of fewer terms are factorised in less time than Numba takes to load.
_MANY_TERMS = 1000
# Absorbing holds some numbers for each row, which past so many rows for each cross-product is more.
_ROWS_A_PRODUCT = 1.5
# Firth's method finds every row's leverage in each step, which repays absorbing from rows × terms.
_LEVERAGE_CELLS = 1 << 22
# Absorbing takes as long as so many of Newton's steps, apart from the other columns' algebra.
_STEPS, _PRODUCTS_A_CELL = 4.0, 100


@dataclass
class LargeCategory:
    """Of a fit without a penalty. `squares` are those that it holds if it does not absorb."""

    schema: Schema
    data: Dataset
    span: range
    squares: int

    @classmethod
    def of(cls, learned: Learned, asked: Options) -> "LargeCategory | None":
        """If the model has one that can be absorbed."""
        schema, data = learned.schema, learned.train
        span = span_of(schema, absorbable(schema.effects, data.n, asked, schema.target))
        return cls(schema, data, span, squares_held(asked, schema.target)) if span else None

    @one_blas_thread()
    def least_squares(self) -> Fit | None:
        """The fit, unless the cross-products are to give it."""
        return self._category.least_squares() if self._pays and self._category else None

    @one_blas_thread()
    def maximise(self, task: Task) -> Fit | None:
        """The same for a likelihood, by the steps and the checks of any other such fit."""
        p, k = self.data.p, self.data.p - len(self.span)
        pays = self._pays or (task.firth and self.data.n * p > _LEVERAGE_CELLS)
        if not (pays and (category := self._category)):
            return None
        from lineal.absorbing.as_terms import LevelHessian
        from lineal.solvers.newton.fits import NewtonFits

        cost = _STEPS + p * k**2 / (_PRODUCTS_A_CELL * self.data.cells)
        steering = Steering(cost, hessian=partial(LevelHessian, category))
        fit = NewtonFits(task, lambda *_: steering).solve(screens=False)
        return category.completed(fit, category.inverse(task.data.map(fit.bare().curved)))

    @property
    def _pays(self) -> bool:
        n, p = self.data.n, self.data.p
        has_room = square_bytes(p, n, self.squares) <= MAX_SQUARE_BYTES
        return not has_room or (p > _MANY_TERMS and n < _ROWS_A_PRODUCT * p**2)

    @lazy
    def _category(self) -> "Category | None":
        from lineal.absorbing.as_terms import Category

        if (category := Category(self.data, self.span, self.schema.intercept)).is_whole:
            return category
        check_size(self.schema.effects, self.data.n, self.squares)
        return None


def span_of(schema: Schema, category: Effect | None) -> range:
    """Its first run of columns, no two of which share a row."""
    return next((one.span for one in schema.products if one.effect == category), range(0))
