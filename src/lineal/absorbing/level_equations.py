"""Least squares on the indicators of the absorbed effects, from each level's sums alone.

The effect with the most levels is eliminated in closed form, and conjugate gradients solve for the
others. Well-linked effects take a few steps. Where they would take many, each two effects are a
graph, and the factors of those graphs precondition the rest of the steps.
"""

from functools import partial
from itertools import combinations, pairwise

import numpy as np

from lineal.absorbing.lanes import LANES
from lineal.absorbing.laplacian import Elimination
from lineal.absorbing.level_kernels import balance_runs
from lineal.absorbing.linkage import Linkage
from lineal.data import Floats, Indices, lazy, parallel_map
from lineal.errors import ConvergenceError
from lineal.solvers.conjugate import conjugate_gradients

# The error that is left in a column, as a share of its size.
TOLERANCE = 1e-10
# The graphs' factors cost about so many plain steps, with the steps that they then need.
_PLAIN_STEPS, _MOST_STEPS = 40, 3000
# An effect with no more levels than this cannot slow the steps by much.
_FEW_LEVELS = 30
# The rows of a thread's share of a product, and the most shares.
_SHARE_ROWS, _MOST_SHARES = 150_000, 8
_NO_MEANS = np.empty((0, LANES))


class LevelEquations:
    """DᵀWD · effects = sums, for the indicators D. `totals` is its diagonal.

    `weights` are those of the rows that the linkage keeps.
    """

    def __init__(
        self, linkage: Linkage, weights: Floats | None, totals: Floats, barely_linked: bool = False
    ) -> None:
        self._linkage, self._span = linkage, linkage.spans[linkage.largest]
        self._row_weights = weights
        self._inverses = np.divide(1.0, totals, out=np.zeros_like(totals), where=totals > 0)
        # The other effects' levels are numbered without those of the largest.
        self._rest = np.delete(np.arange(len(totals)), self._span)
        self._places = np.zeros(len(totals), np.int32)
        self._places[self._rest] = np.arange(len(self._rest))
        self._diagonal = self._inverses[self._rest, None]
        self._graphs: list[tuple[int, int, Elimination]] = []
        self.barely_linked = False
        if barely_linked:
            self._factor_graphs()

    def solve(self, sums: Floats, squares: Floats) -> Floats:
        """Levels × columns. `squares` are the columns' own, against which the error counts."""
        effects = np.zeros_like(sums)
        for start in range(0, len(squares), LANES):
            at, width = slice(start, start + LANES), min(LANES, len(squares) - start)
            means = np.zeros((self._span.stop - self._span.start, LANES))
            means[:, :width] = sums[self._span, at] * self._inverses[self._span, None]
            if len(self._rest):
                residual = -self._product(np.zeros((len(self._rest), LANES)), means.copy())
                residual[:, :width] += sums[self._rest, at]
                goals = np.pad(TOLERANCE**2 * squares[at], (0, LANES - width))
                rest = self._iterate(residual, goals)
                self._product(rest, means)
                effects[self._rest, at] = rest[:, :width]
            effects[self._span, at] = means[:, :width]
        return effects

    @lazy
    def _weights(self) -> Floats | None:
        """In the linkage's order."""
        return None if self._row_weights is None else self._linkage.in_order(self._row_weights)

    def _iterate(self, residual: Floats, goals: Floats) -> Floats:
        sizes: list[Floats] = []

        def steer(residual: Floats) -> Floats:
            """A column that has reached its goal takes no more steps."""
            steered = self._precondition(residual)
            sizes.append(np.einsum("ij,ij->j", residual, steered))
            steered[:, sizes[-1] <= goals] = 0.0
            return steered

        solution = np.zeros_like(residual)
        for solution, _ in conjugate_gradients(self._product, steer, residual, 0):
            if len(sizes) > _MOST_STEPS:
                raise ConvergenceError(
                    "The absorbed effects are too nearly dependent to solve. Absorb fewer of them."
                )
            if not self.barely_linked and _are_slow(sizes, goals) and self._factor_graphs():
                return solution + self._iterate(residual, goals)
        return solution

    def _product(self, table: Floats, means: Floats = _NO_MEANS) -> Floats:
        """The Schur complement times a table. See `balance_runs` for the means."""
        starts = self._linkage.starts
        count = min(_MOST_SHARES, 2 * (self._linkage.n // (2 * _SHARE_ROWS))) or 1
        cuts = starts.searchsorted(np.arange(count) * self._linkage.n // count)
        rows = self._linkage.others, self._weights
        runs = pairwise([*cuts.tolist(), len(starts) - 1])
        each = parallel_map if count > 1 else map
        return np.sum(list(each(partial(self._share, *rows, table, means), runs)), axis=0)

    def _share(
        self,
        others: tuple[Indices, ...],
        weights: Floats | None,
        table: Floats,
        means: Floats,
        runs: tuple[int, int],
    ) -> Floats:
        (first, last), sums = runs, np.zeros_like(table)
        starts = self._linkage.starts[first : last + 1]
        balance_runs(starts, others, weights, table, means[first:last], sums)
        return sums

    def _factor_graphs(self) -> bool:
        """Whether there are any. With one effect's signs changed, two make a Laplacian."""
        linkage, self.barely_linked = self._linkage, True
        large = [at for at, levels in enumerate(linkage.levels) if levels > _FEW_LEVELS]
        large.sort(key=linkage.largest.__ne__)
        self._graphs = list(parallel_map(self._graph, combinations(large, 2)))
        for effect in large[1:]:
            self._diagonal[self._places[linkage.spans[effect]]] = 0.0
        return bool(self._graphs)

    def _graph(self, pair: tuple[int, int]) -> tuple[int, int, Elimination]:
        one, other = (self._linkage.spans[effect] for effect in pair)
        left, right = (self._linkage.in_order(self._linkage.codes[effect]) for effect in pair)
        width = one.stop - one.start
        left, right = left - one.start, right + (width - other.start)
        weights = np.ones(len(left)) if self._weights is None else self._weights
        return *pair, Elimination.of(left, right, weights, width + other.stop - other.start)

    def _precondition(self, residual: Floats) -> Floats:
        steered, spans = self._diagonal * residual, self._linkage.spans
        for a, b, graph in self._graphs:
            values, width = np.zeros((len(graph.order), LANES)), spans[a].stop - spans[a].start
            left, right = self._places[spans[a]], self._places[spans[b]]
            values[width:] = residual[right]
            if a != self._linkage.largest:
                values[:width] = -residual[left]
            graph.solve(values)
            steered[right] += values[width:]
            if a != self._linkage.largest:
                steered[left] -= values[:width]
        return steered


def _are_slow(sizes: list[Floats], goals: Floats) -> bool:
    """Whether at their last rate the plain steps would cost more than the graphs' factors."""
    if len(sizes) < 3:
        return False
    live = sizes[-1] > goals
    before, size = sizes[-2][live], sizes[-1][live]
    return bool((size * np.minimum(size / before, 1) ** _PLAIN_STEPS > goals[live]).any())
