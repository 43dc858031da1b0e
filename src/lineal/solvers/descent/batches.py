"""One epoch of updates by batches. Parts take turns, and a batch may span two of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lineal.data.arrays import Floats, Indices, to_host
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource
from lineal.solvers.descent.row_kernel import to_probabilities, update_by_batches
from lineal.solvers.descent.surface import Point, Surface

# In data too large for the cache, runs of this many rows stay near each other in the shuffle.
_RUN, _CACHED_ROWS = 8, 1 << 16
_NO_POSITIONS = np.empty(0, np.intp)


def sweep(
    surface: Surface,
    point: Point,
    rate: Floats | float,
    batch: int,
    rng: np.random.Generator | None,
    momentum: float = 0.0,
    velocity: Floats | float = 0.0,
    anchored: bool = False,
) -> tuple[Floats, Floats]:
    """Theta and its velocity after an epoch from `point`, in an order drawn from `rng`, or as is.

    `anchored` takes from each batch's gradient its value at `point`, and adds the whole gradient
    there (SVRG). The noise then fades as the run converges, whatever the order of the rows.
    """
    data, coordinates, theta = surface.data, surface.coordinates, point.theta
    # The kernel works on unscaled cells, so the scales move into the rule.
    unit = np.append(1 / coordinates.spread, surface.intercept)[:, None]
    centre = np.append(coordinates.centre - surface.origin, 0.0)[:, None]
    drift = point.gradient - surface.l2 * theta if anchored else -surface.l2 * surface.rest

    def rule(rate: Floats | float) -> tuple[Floats, Floats]:
        by_column = centre, rate * unit**2, 1 - rate * surface.l2, rate * unit * surface.l1
        return np.hstack(by_column).T.copy(), (np.zeros_like(theta) - rate * unit * drift).T.copy()

    state = np.stack([theta, 0 * theta, velocity + 0 * theta]) * unit
    anchor = (state[0, :-1], state[0, -1] - centre[:, 0] @ state[0]) if anchored else None
    state = state.transpose(0, 2, 1).copy()
    weight = surface.factor * data.n / surface.weight
    walk = _Walk(
        surface.origin,
        coordinates.level,
        anchor,
        weight,
        not surface.squared,
        batch,
        momentum,
        *rule(rate),
    )
    source = data.source if data.whole is None else LocalSource.of([data.whole])
    waiting = 0
    for part in range(len(source)) if rng is None else rng.permutation(len(source)).tolist():
        seed = None if rng is None else int(rng.integers(1 << 62))
        state, waiting = source.pick([part]).reduce(partial(walk.through, state, waiting, seed))
    if waiting:
        if anchored:  # the rate suits a full batch, so a short one takes a short step
            walk.rule[:], walk.push[:] = rule(rate * waiting / batch)
        no_rows = np.empty(0), _NO_POSITIONS, _NO_POSITIONS, np.empty((0, 0)), np.empty(0)
        walk.update(no_rows, state, waiting)
    state *= np.append(coordinates.spread, 1.0)
    return state[0].T.copy(), state[2].T


@dataclass(frozen=True)
class _Walk:
    """What stays the same through an epoch. It is small, so it can travel to the rows."""

    origin: Floats
    level: Floats
    anchor: tuple[Floats, Floats] | None
    weight: float
    logistic: bool
    batch: int
    momentum: float
    rule: Floats
    push: Floats

    def through(
        self, state: Floats, waiting: int, seed: int | None, rows: Rows
    ) -> tuple[Floats, int]:
        """Other threads gather the next rows while this one updates."""
        state, rows = state.copy(), replace(rows, folds=None, clusters=None, gaps=None)
        tiles = LocalSource.of(_order(len(rows), 4 * rows.X.tile_rows, seed))
        for tile in tiles.results(partial(self._gather, rows)):
            waiting = self.update(tile, state, waiting)
        return state, waiting

    def update(self, tile: tuple[Any, ...], state: Floats, waiting: int) -> int:
        """Change `state` in place."""
        rule = self.logistic, self.batch, self.momentum, self.rule, self.push
        return update_by_batches(*tile, *rule, state, waiting)

    def _gather(self, rows: Rows, positions: slice | Indices) -> tuple[Any, ...]:
        rows = rows.take(positions)
        X = rows.X.minus(self.origin).matrix()
        if self.anchor is None:
            targets = to_host(rows.y) - self.level
            if len(self.push) > targets.shape[1]:
                targets = np.equal(targets, np.arange(len(self.push)))
        else:
            targets = X @ self.anchor[0] + self.anchor[1]
            if self.logistic:
                to_probabilities(targets)
        weights = np.ones(len(rows)) if rows.weights is None else to_host(rows.weights)
        if isinstance(X, np.ndarray):
            cells = np.require(X, requirements="CW").ravel(), _NO_POSITIONS, _NO_POSITIONS
        else:
            X = X.tocsr()
            cells = X.data.copy(), X.indices.astype(np.intp), X.indptr.astype(np.intp)
        return *cells, np.ascontiguousarray(targets, float), self.weight * weights


def _order(n: int, size: int, seed: int | None) -> Iterator[slice | Indices]:
    """The rows of each tile: random runs from anywhere, mixed row by row."""
    if seed is None:
        yield from (slice(at, at + size) for at in range(0, n, size))
        return
    rng, run = np.random.default_rng(seed), _RUN if n > max(size, _CACHED_ROWS) else 1
    starts, count = rng.permutation(np.arange(0, n, run)), min(size, n) // run
    which, within = np.divmod(rng.permutation(count * run), run)
    for at in range(0, len(starts), count):
        runs = starts[at : at + count]
        there = slice(None) if len(runs) == count else which < len(runs)
        positions = runs[which[there]] + within[there]
        yield positions[positions < n] if runs.max() + run > n else positions
