"""`lineal.descend`: watch gradient descent on a table, at one rate or at several."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.descent.driver import run_descent
from lineal.descent.runs import Attempt, Descent, picture_kind
from lineal.descent.settings import TOLERANCE, Settings
from lineal.destinations import Destination, check_apart
from lineal.errors import ConvergenceError, LinealError, SeparationError
from lineal.fitting.estimate import estimate
from lineal.fitting.request import Request
from lineal.inference.sample import choose_rows
from lineal.models.access import Access
from lineal.models.fit import model_of
from lineal.models.model import Model
from lineal.notes import Note, count
from lineal.options import COLUMNS, READING, Options, takes
from lineal.reading.spec import Progress
from lineal.terms.learn import Learned

OPTIONS = (*COLUMNS, "scale", "seed", "save", *READING)
_OWN_FLAGS = (
    "learning_rate",
    "epochs",
    "batch_size",
    "momentum",
    "alpha",
    "l1_ratio",
    "tol",
    "start",
)
# More would fit neither a terminal nor a picture.
_MOST_RATES = 10
_SAMPLE_ROWS = 1000


@takes(OPTIONS)
def descend(
    data: Any,
    target: Any = None,
    *,
    learning_rate: Any = "auto",
    epochs: int | None = None,
    batch_size: int | None = None,
    shuffle: bool = True,
    no_shuffle: bool = False,
    momentum: float | str = "auto",
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    tol: float | str | None = TOLERANCE,
    start: Any = None,
    plot: Destination | None = None,
    progress: Progress | None = None,
    **given: Any,
) -> Descent:
    """Descend at each of `learning_rate`, beside the exact solution. Divergence is no error here.

    The settings are `GradientDescentRegressor`'s, and the other options `lineal.fit`'s. `plot`
    names a PNG, SVG or GIF to write, and `save` keeps the model with the lowest loss.
    """
    options = Options.of(OPTIONS, target=target, **given)
    settings = Settings(
        epochs=epochs,
        batch_size=batch_size,
        shuffle=shuffle and not no_shuffle,
        momentum=_value(momentum),
        alpha=alpha,
        l1_ratio=l1_ratio,
        scale=_value(options.scale),
        tol=_value(tol),
        start=_values(start) if isinstance(start, str) else start,
        fit_intercept=not options.no_intercept,
        random_state=options.seed,
    )
    each = [replace(settings, learning_rate=rate) for rate in _values(learning_rate)]
    if not 1 <= len(each) <= _MOST_RATES:
        raise LinealError(f"Give from 1 to {_MOST_RATES} learning rates, not {len(each)}.")
    if plot is not None:
        picture_kind(plot)
    check_apart(data, plot, options.save)
    learned = Access(options, progress).learn(data, penalised=bool(settings.alpha))
    result = _compare(
        replace(learned, train=learned.train.keep()), each, partial(_command, options, data)
    )
    if plot is not None:
        result.plot(plot)
    if options.save is not None:
        result.model.save(options.save)
    return result


def _compare(learned: Learned, each: list[Settings], command: Callable[[Settings], str]) -> Descent:
    rows, classes, notes = learned.train, len(learned.schema.classes), learned.notes
    runs = [run_descent(rows, classes, settings) for settings in each]
    attempts = tuple(
        Attempt(one, run.outcome, run.message, run.progress.recorder.history(), run.fit)
        for one, run in zip(each, runs, strict=True)
    )
    surface, exact, lowest = runs[0].surface, None, None
    try:
        exact = estimate(rows, _request(learned, each[0]))
        lowest = surface.at(surface.coordinates.to_theta(exact.coef, exact.intercept)).loss
    except (SeparationError, ConvergenceError) as error:
        why = (
            "the classes are separated" if isinstance(error, SeparationError) else "none was found"
        )
        notes = [*notes, Note("no-exact-solution", f"There is no exact solution to show: {why}.")]
    picked = rows.source.map(Rows.take, choose_rows(rows, _SAMPLE_ROWS))
    return Descent(
        schema=learned.schema,
        attempts=attempts,
        exact=exact,
        exact_loss=lowest,
        stable_rate=max(run.stable_rate or 0 for run in runs) or None,
        notes=tuple(notes),
        surface=surface,
        sample=Dataset.over(picked).collect(),
        make_model=partial(_model, learned, command),
    )


def _request(learned: Learned, settings: Settings) -> Request:
    scale: Any = settings.scale
    alpha, l1_ratios = float(settings.alpha), (float(settings.l1_ratio),)
    classes, intercept = len(learned.schema.classes), settings.fit_intercept
    return Request(classes, intercept, alpha, l1_ratios=l1_ratios, scale=scale)


def _model(learned: Learned, command: Callable[[Settings], str], attempt: Attempt) -> Model:
    if attempt.outcome != "converged":
        epochs = count(attempt.fit.iterations, "epoch")
        message = attempt.message or f"Descent ran {epochs}, with no test of convergence."
        learned = replace(learned, notes=[*learned.notes, Note("descent", message)])
    return model_of(learned, attempt.fit, command(attempt.settings), se=None)


def _command(options: Options, data: Any, settings: Settings) -> str:
    flags: dict[str, Any] = {} if settings.shuffle else {"no_shuffle": True}
    for name in _OWN_FLAGS:
        values = np.ravel(getattr(settings, name)).tolist()
        if values != [getattr(Settings, name)]:
            flags[name] = ",".join(map(str, values)).lower()
    return options.command("descend", data, **flags)


def _value(word: Any) -> Any:
    """What a flag's text stands for. `Settings` refuses any text that is left."""
    if not isinstance(word, str):
        return word
    try:
        return float(word)
    except ValueError:
        return None if word.strip().lower() == "none" else word.strip().lower()


def _values(words: Any) -> list[Any]:
    if isinstance(words, str):
        words = [word for word in words.split(",") if word.strip()]
    values = map(_value, words if isinstance(words, Iterable) else [words])
    return [value.item() if hasattr(value, "item") else value for value in values]
