"""Run gradient descent: from a start, or onward with more rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from lineal.data.arrays import Floats
from lineal.data.dataset import Dataset
from lineal.data.threads import one_blas_thread
from lineal.descent.epochs import automatic, textbook
from lineal.descent.history import Recorder
from lineal.descent.outcome import MOST_PASSES, NEARLY, Outcome, Referee
from lineal.descent.settings import Settings
from lineal.descent.setup import Seen, surface_of, survey, tethered
from lineal.descent.surface import Point, Surface
from lineal.solvers.result import Fit

# Rows in parts are shuffled as one where that costs little memory.
_COLLECTED_CELLS = 1 << 22
# This many rows of one class are no accident.
_LONE_ROWS = 50


@dataclass
class State:
    """What a later partial fit continues from. It holds no rows."""

    seen: Seen
    theta: Floats
    velocity: Floats
    rng: np.random.Generator
    recorder: Recorder = field(default_factory=Recorder)
    # The classes that have filled a whole call of their own.
    lone_classes: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Run:
    """`rate` is the last one used. `stable_rate` is known for full-batch squared error."""

    fit: Fit
    outcome: Outcome
    # What the user should know, unless the run has converged or finished.
    message: str | None
    rate: float
    stable_rate: float | None
    progress: State
    surface: Surface


def run_descent(data: Dataset, classes: int, settings: Settings) -> Run:
    """Descend from `settings.start`. A linear model has 0 classes."""
    if settings.batch_size and data.whole is None and data.cells <= _COLLECTED_CELLS:
        data = Dataset.of(data.collect())
    seen = survey(data, settings)
    surface = surface_of(data, classes, settings, seen, seen)
    return _run(surface, classes, settings, _begin(surface, settings, seen))


def descend_further(data: Dataset, classes: int, settings: Settings, earlier: State | None) -> Run:
    """Go on with more rows, and record one more epoch. Scaling follows all the rows so far.

    | Rate | What a call does |
    |---|---|
    | A number | One textbook epoch on the new rows |
    | "auto", squared error | Converges on the cross-products of all the rows so far |
    | "auto", otherwise | Fits the new rows, held near the old model by the rows behind it |
    """
    new = survey(data, settings)
    seen = new if earlier is None else earlier.seen + new
    exact = settings.automatic and not classes and seen.moments is not None
    surface = surface_of(data, classes, settings, seen if exact else new, seen)
    earlier = earlier or _begin(surface, settings, seen)
    # A copy, so that a call that fails loses nothing.
    recorder = replace(earlier.recorder, rows=earlier.recorder.rows.copy())
    progress = replace(earlier, seen=seen, velocity=earlier.velocity.copy(), recorder=recorder)
    if not settings.automatic:
        return _run(surface, classes, replace(settings, epochs=1, tol=None), progress, whole=False)
    if exact:
        inner, settings = surface, replace(settings, batch_size=None, epochs=MOST_PASSES)
    else:
        inner = tethered(surface, progress.theta, seen)
        settings = replace(settings, epochs=20, tol=1e-4)  # the next rows will move it further
    if not recorder.rows:
        _record(surface, recorder, surface.at(progress.theta))
    run = _run(inner, classes, settings, replace(progress, recorder=Recorder()), whole=False)
    progress.theta, run = run.progress.theta, replace(run, progress=progress)
    _record(surface, recorder, surface.at(progress.theta))
    if classes and data.n >= _LONE_ROWS and not new.columns.variance[-1]:
        progress.lone_classes |= {round(new.columns.mean[-1])}
    if len(progress.lone_classes) > max(1, len(earlier.lone_classes)):
        message = "The rows come sorted by class, so the last ones count most. Shuffle them first."
        return replace(run, outcome="unfinished", message=message)
    if exact and run.fit.optimality > NEARLY:
        return run
    return replace(run, outcome="finished", message=None)


def _begin(surface: Surface, settings: Settings, seen: Seen) -> State:
    start = settings.starting_model(surface.data.p, surface.loss.outputs)
    theta = surface.coordinates.to_theta(*start)
    return State(seen, theta, np.zeros_like(theta), np.random.default_rng(settings.random_state))


def _run(
    surface: Surface, classes: int, settings: Settings, progress: State, whole: bool = True
) -> Run:
    """Advance `progress`. `whole` says that these rows are all there are."""
    recorder, rng = progress.recorder, progress.rng if settings.shuffle else None
    batch = settings.batch_size if (settings.batch_size or np.inf) < surface.data.n else None
    momentum = float(settings.automatic if settings.momentum == "auto" else settings.momentum)
    with one_blas_thread(), np.errstate(all="ignore"):
        point = surface.at(progress.theta)
        if not recorder.rows:
            _record(surface, recorder, point)
        if settings.automatic:
            epochs = automatic(surface, point, momentum, batch, rng)
        else:
            rate = float(settings.learning_rate)
            epochs = textbook(surface, point, rate, momentum, progress.velocity, batch, rng)
        referee = Referee(surface, classes, settings, batch, momentum, whole, recorder.rows[0][1])
        for point, rate in epochs:  # noqa: B007 (returned)
            _record(surface, recorder, point)
            if referee.stops_at(point):
                break
        outcome, message = referee.verdict(point)
        progress.theta = point.theta
        unpenalised_classes = classes and whole and not settings.alpha
        fit = Fit(
            *surface.coordinates.to_model(point.theta),
            "gradient descent",
            referee.epochs,
            surface.optimality(point),
            classes,
            surface.intercept,
            float(settings.alpha),
            float(settings.l1_ratio),
            # The deviance spares the summary a pass.
            rss=np.array([2 * surface.weight * point.loss]) if unpenalised_classes else None,
        )
        return Run(fit, outcome, message, rate, referee.stable_rate, progress, surface)


def _record(surface: Surface, recorder: Recorder, point: Point) -> None:
    coef, intercept = surface.coordinates.to_model(point.theta)
    slope = surface.slope(point)
    recorder.add(point.loss, float(np.vdot(slope, slope)) ** 0.5, coef.T, intercept)
