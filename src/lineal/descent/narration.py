"""A descent as text: progress by epoch, the coefficients reached, and how each run ended."""

from collections.abc import Iterator

import numpy as np

from lineal.descent.driver import Run
from lineal.descent.runs import Runs
from lineal.notes import Note, count
from lineal.text import Grid, Passage, number

# Coefficients beside the loss in the table of epochs; rows in their own table; rates in one table.
_FOLLOWED, _MOST_TERMS, _RATES_ABREAST = 3, 40, 5
_DIGITS = 6


def describe(descent: Runs) -> Iterator[list[Passage]]:
    """The sections of its text."""
    attempts = descent.attempts
    yield _heading(descent)
    follows = len(attempts) == 1 and len(descent.rows(attempts[0].fit)) <= _FOLLOWED
    for at in range(0, len(attempts), _RATES_ABREAST):
        some = attempts[at : at + _RATES_ABREAST]
        yield [_one_run(descent, follows) if len(attempts) == 1 else _losses(descent, some)]
        if not follows:
            yield _coefficients(descent, some)
    yield [*(Note("descent", line) for line in _endings(descent)), *descent.notes]


def _heading(descent: Runs) -> list[Passage]:
    scale, size = descent.surface.request.scale, descent.schedule.batch_size
    facts = [
        count(descent.surface.data.n, "row"),
        "full batch" if size is None else f"batches of {size:,}",
        f"{scale} scaling" if scale else "no scaling",
        f"the loss is the {descent.loss_name}",
    ]
    return [f"Gradient descent for {descent.schema.target_name}", "; ".join(facts)]


def _one_run(descent: Runs, follows: bool) -> Grid:
    (attempt,) = descent.attempts
    history, skipped = attempt.history, not descent.schema.intercept
    names = [_name(row) for row in descent.rows(attempt.fit)] if follows else []
    rows = []
    for at in np.flatnonzero(np.isin(history.epoch, _epochs((attempt,)))):
        coefs = np.c_[history.intercept[at], history.coef[at]][:, skipped:].ravel()[: len(names)]
        values = [history.loss[at], history.gradient_norm[at], *coefs]
        rows.append([f"{history.epoch[at]:,}", *map(_cell, values)])
    if descent.exact is not None:
        coefs = [row["coef"] for row in descent.rows(descent.exact)][: len(names)]
        rows.append(["exact", *map(_cell, [descent.exact_loss, 0, *coefs])])
    return Grid(["epoch", "loss", "gradient", *names], rows)


def _losses(descent: Runs, attempts: tuple[Run, ...]) -> Grid:
    def loss(attempt: Run, epoch: int) -> str:
        history = attempt.history
        if epoch > history.epoch[-1]:
            return "diverged" if attempt.diverged else "stopped"
        at = history.epoch.searchsorted(epoch)
        return _cell(history.loss[at] if history.epoch[at] == epoch else None)

    rows = [[f"{epoch:,}", *(loss(one, epoch) for one in attempts)] for epoch in _epochs(attempts)]
    if descent.exact is not None:
        rows.append(["exact", *[_cell(descent.exact_loss)] * len(attempts)])
    return Grid(["loss at epoch", *(attempt.name for attempt in attempts)], rows)


def _epochs(attempts: tuple[Run, ...]) -> list[int]:
    """All of a few epochs; else round ones, or the nearest that the longest history has kept."""
    last = max(int(attempt.history.epoch[-1]) for attempt in attempts)
    if last <= 12:
        return list(range(last + 1))
    longest = max((attempt.history.epoch for attempt in attempts), key=lambda kept: kept[-1])
    wanted = np.outer(10 ** np.arange(len(str(last))), [1, 2, 5]).ravel()
    ends = {int(attempt.history.epoch[-1]) for attempt in attempts}
    return sorted({0, *longest[longest.searchsorted(wanted[wanted < last])].tolist(), *ends})


def _coefficients(descent: Runs, attempts: tuple[Run, ...]) -> list[Passage]:
    terms = descent.rows(attempts[0].fit)
    columns = {
        one.name: [
            "diverged" if one.diverged else _cell(row["coef"])
            for row in descent.rows(one.fit)[:_MOST_TERMS]
        ]
        for one in attempts
    }
    if descent.exact is not None:
        columns["exact"] = [_cell(row["coef"]) for row in descent.rows(descent.exact)]
    grid = Grid(["term", *columns], list(zip(map(_name, terms), *columns.values(), strict=False)))
    hidden = len(terms) - _MOST_TERMS
    return [grid, *[f"And {count(hidden, 'more term')}: --json lists them all."] * (hidden > 0)]


def _endings(descent: Runs) -> Iterator[str]:
    for attempt in descent.attempts:
        epochs = count(attempt.fit.iterations, "epoch")
        ending = f"Converged in {epochs}." if attempt.outcome == "converged" else f"Ran {epochs}."
        yield f"{attempt.name.capitalize()}: {attempt.message or ending}"
    if descent.stable_rate is not None and all(not one.diverged for one in descent.attempts):
        yield f"The largest stable rate is {descent.stable_rate:.4g}."


def _name(row: dict[str, object]) -> str:
    return f"{row['class']}: {row['term']}" if "class" in row else str(row["term"])


def _cell(value: float | None) -> str:
    return number(value if value is None else float(value), _DIGITS)
