"""A descent as text: progress by epoch, the coefficients reached, and how each run ended."""

from collections.abc import Iterator

import numpy as np

from lineal.descent.runs import Attempt, Descent
from lineal.notes import count
from lineal.text import number, table, wrap

# Coefficients beside the loss in the table of epochs; rows in their own table; rates in one table.
_FOLLOWED, _MOST_TERMS, _RATES_ABREAST = 3, 40, 5
_DIGITS = 6


def describe(descent: Descent) -> str:
    """Within 80 columns."""
    attempts, sections = descent.attempts, [_heading(descent)]
    follows = len(attempts) == 1 and len(descent.rows(attempts[0].fit)) <= _FOLLOWED
    for at in range(0, len(attempts), _RATES_ABREAST):
        some = attempts[at : at + _RATES_ABREAST]
        sections.append(
            _one_run(descent, follows) if len(attempts) == 1 else _losses(descent, some)
        )
        if not follows:
            sections.append(_coefficients(descent, some))
    sections.append("\n".join(wrap(line, "* ", "  ") for line in _remarks(descent)))
    return "\n\n".join(sections)


def _heading(descent: Descent) -> str:
    settings, size = descent.settings, descent.settings.batch_size
    facts = [
        count(descent.surface.data.n, "row"),
        "full batch" if size is None else f"batches of {size:,}",
        f"{settings.scale} scaling" if settings.scale else "no scaling",
        f"the loss is the {descent.loss_name}",
    ]
    return f"{wrap(f'Gradient descent for {descent.schema.target_name}')}\n{wrap('; '.join(facts))}"


def _one_run(descent: Descent, follows: bool) -> str:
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
    return table(["epoch", "loss", "gradient", *names], rows)


def _losses(descent: Descent, attempts: tuple[Attempt, ...]) -> str:
    def loss(attempt: Attempt, epoch: int) -> str:
        history = attempt.history
        if epoch > history.epoch[-1]:
            return "diverged" if attempt.outcome == "diverged" else "stopped"
        at = history.epoch.searchsorted(epoch)
        return _cell(history.loss[at] if history.epoch[at] == epoch else None)

    rows = [[f"{epoch:,}", *(loss(one, epoch) for one in attempts)] for epoch in _epochs(attempts)]
    if descent.exact is not None:
        rows.append(["exact", *[_cell(descent.exact_loss)] * len(attempts)])
    return table(["loss at epoch", *(attempt.rate for attempt in attempts)], rows)


def _epochs(attempts: tuple[Attempt, ...]) -> list[int]:
    """All of a few epochs; else round ones, or the nearest that the longest history has kept."""
    last = max(int(attempt.history.epoch[-1]) for attempt in attempts)
    if last <= 12:
        return list(range(last + 1))
    longest = max((attempt.history.epoch for attempt in attempts), key=lambda kept: kept[-1])
    wanted = np.outer(10 ** np.arange(len(str(last))), [1, 2, 5]).ravel()
    ends = {int(attempt.history.epoch[-1]) for attempt in attempts}
    return sorted({0, *longest[longest.searchsorted(wanted[wanted < last])].tolist(), *ends})


def _coefficients(descent: Descent, attempts: tuple[Attempt, ...]) -> str:
    terms = descent.rows(attempts[0].fit)
    columns = {
        one.rate: [
            "diverged" if one.outcome == "diverged" else _cell(row["coef"])
            for row in descent.rows(one.fit)[:_MOST_TERMS]
        ]
        for one in attempts
    }
    if descent.exact is not None:
        columns["exact"] = [_cell(row["coef"]) for row in descent.rows(descent.exact)]
    text = table(["term", *columns], list(zip(map(_name, terms), *columns.values(), strict=False)))
    hidden = len(terms) - _MOST_TERMS
    return text + f"\nAnd {count(hidden, 'more term')}: --json lists them all." * (hidden > 0)


def _remarks(descent: Descent) -> Iterator[str]:
    for attempt in descent.attempts:
        epochs = count(attempt.fit.iterations, "epoch")
        ending = f"Converged in {epochs}." if attempt.outcome == "converged" else f"Ran {epochs}."
        yield f"{attempt.rate.capitalize()}: {attempt.message or ending}"
    if descent.stable_rate is not None and all(
        one.outcome != "diverged" for one in descent.attempts
    ):
        yield f"The largest stable rate is {descent.stable_rate:.4g}."
    yield from (note.message for note in descent.notes)


def _name(row: dict[str, object]) -> str:
    return f"{row['class']}: {row['term']}" if "class" in row else str(row["term"])


def _cell(value: float | None) -> str:
    return number(value if value is None else float(value), _DIGITS)
