"""What `lineal.descend` returns: each rate's run beside the exact solution."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.data.rows import Rows
from lineal.descent.history import History
from lineal.descent.outcome import Outcome
from lineal.descent.settings import Settings
from lineal.descent.surface import Surface
from lineal.destinations import Destination, replacing
from lineal.errors import DivergenceError, LinealError
from lineal.models.model import Model
from lineal.notes import Note
from lineal.solvers.result import Fit
from lineal.terms.schema import Schema

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Attempt:
    """The run at one rate. `history.coef` is epochs × outputs × terms."""

    settings: Settings
    outcome: Outcome
    message: str | None
    history: History
    fit: Fit

    @property
    def rate(self) -> str:
        """As in "rate 0.03" and "rate auto"."""
        rate = self.settings.learning_rate
        return f"rate {rate if isinstance(rate, str) else format(rate, '.12g')}"

    @property
    def name(self) -> str:
        """The rate, and whether it diverged."""
        return self.rate + " diverges" * (self.outcome == "diverged")


@dataclass(frozen=True, repr=False)
class Descent:
    """Prints as tables. `exact` is None where the loss has no minimum."""

    schema: Schema
    attempts: tuple[Attempt, ...]
    exact: Fit | None
    exact_loss: float | None
    stable_rate: float | None
    notes: tuple[Note, ...]
    # For the pictures: the loss as a function, and a few of the rows.
    surface: Surface
    sample: Rows
    make_model: Callable[[Attempt], Model]

    @property
    def settings(self) -> Settings:
        """The first run's, from which the others differ only in their rate."""
        return self.attempts[0].settings

    @property
    def loss_name(self) -> str:
        """What descent minimises."""
        name = "log loss" if self.schema.classes else "mean squared error"
        return name + " + penalty" * bool(self.settings.alpha)

    @property
    def best(self) -> Attempt | None:
        """The run that ended on the lowest loss, of those that did not diverge."""
        kept = [attempt for attempt in self.attempts if attempt.outcome != "diverged"]
        return min(kept, key=lambda attempt: attempt.history.loss[-1], default=None)

    @property
    def model(self) -> Model:
        """The best run's model, which predicts and saves like any other."""
        if self.best is None:
            first = self.attempts[0]
            raise DivergenceError(f"There is no model to keep. {first.message}", first.history)
        return self.make_model(self.best)

    def figures(self) -> "dict[str, Figure]":
        """Matplotlib figures: "loss", "path" and "fit", and the "overview" that holds them all."""
        from lineal.descent.pictures import descent_figures, overview

        return {**descent_figures(self), "overview": overview(self)}

    def plot(self, path: Destination) -> None:
        """Write the overview as PNG or SVG, or animate the fit as a GIF."""
        from lineal.descent.pictures import animation, overview

        kind = picture_kind(path)
        content = animation(self) if kind == "gif" else overview(self).to_bytes(kind)
        with replacing(path) as file:
            file.write(content)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON: a number that has overflowed is null."""
        exact = self.exact and {"loss": self.exact_loss, "coefficients": self.rows(self.exact)}
        return {
            "family": self.schema.family,
            "target": self.schema.target_name,
            "n": self.surface.data.n,
            "stable_rate": self.stable_rate,
            "exact": exact,
            "runs": [self._run_to_dict(attempt) for attempt in self.attempts],
            "notes": [vars(note) for note in self.notes],
        }

    def rows(self, fit: Fit) -> list[dict[str, Any]]:
        """A fit's coefficients, in the order and form of a summary's."""
        schema, skipped = self.schema, not self.schema.intercept
        terms = ("Intercept", *schema.term_names)[skipped:]
        columns = _plain(np.vstack([fit.intercept, fit.coef])[skipped:].T)
        classes = [{"class": label} for label in schema.labels] if len(columns) > 1 else [{}]
        return [
            {"term": term, "coef": coef, **label}
            for label, column in zip(classes, columns, strict=True)
            for term, coef in zip(terms, column, strict=True)
        ]

    def _run_to_dict(self, attempt: Attempt) -> dict[str, Any]:
        history = vars(attempt.history)
        if attempt.history.coef.shape[1] == 1:
            history = history | {name: history[name][:, 0] for name in ("coef", "intercept")}
        return {
            "learning_rate": attempt.settings.learning_rate,
            "outcome": attempt.outcome,
            "diverged": attempt.outcome == "diverged",
            "message": attempt.message,
            "epochs": attempt.fit.iterations,
            "loss": _plain(attempt.history.loss[-1]),
            "coefficients": self.rows(attempt.fit),
            "history": {name: _plain(values) for name, values in history.items()},
        }

    def __repr__(self) -> str:
        from lineal.descent.narration import describe

        return describe(self)


def picture_kind(path: Destination) -> str:
    """The format that a file's name asks for."""
    kind = Path(path).suffix.lower()[1:]
    if kind not in ("png", "svg", "gif"):
        raise LinealError(f"--plot needs a file ending in .png, .svg or .gif, not {str(path)!r}.")
    return kind


def _plain(values: Any) -> Any:
    return np.ma.masked_invalid(values).tolist()
