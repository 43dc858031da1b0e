"""The runs of one table at several rates, beside its exact solution."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.data import Rows
from lineal.descent.driver import Run
from lineal.descent.schedule import Schedule
from lineal.descent.surface import Surface
from lineal.notes import Note
from lineal.solvers.result import Fit
from lineal.terms.schema import Schema


@dataclass(frozen=True, repr=False)
class Runs:
    """`exact` is None where the loss has no minimum."""

    schema: Schema
    attempts: tuple[Run, ...]
    exact: Fit | None
    exact_loss: float | None
    stable_rate: float | None
    notes: tuple[Note, ...]
    # For the pictures: the loss as a function, and a few of the rows.
    surface: Surface
    sample: Rows

    @property
    def schedule(self) -> Schedule:
        """The first run's, from which the others differ only in their rate."""
        return self.attempts[0].schedule

    @property
    def loss_name(self) -> str:
        """What descent minimises."""
        return self.surface.family.loss_name + " + penalty" * bool(self.surface.request.alpha)

    @property
    def best(self) -> Run | None:
        """The run that ended on the lowest loss, of those that did not diverge."""
        kept = [attempt for attempt in self.attempts if not attempt.diverged]
        return min(kept, key=lambda attempt: attempt.history.loss[-1], default=None)

    def rows(self, fit: Fit) -> list[dict[str, Any]]:
        """A fit's coefficients, in the order and form of a summary's."""
        schema, skipped = self.schema, not self.schema.intercept
        terms = ("Intercept", *schema.term_names)[skipped:]
        columns = strict_json(np.vstack([fit.intercept, fit.coef])[skipped:].T)
        classes = [{"class": label} for label in schema.labels] if len(columns) > 1 else [{}]
        return [
            {"term": term, "coef": coef, **label}
            for label, column in zip(classes, columns, strict=True)
            for term, coef in zip(terms, column, strict=True)
        ]


def strict_json(values: Any) -> Any:
    """Lists in which a number that has overflowed is None."""
    return np.ma.masked_invalid(values).tolist()


def run_label(run: Run) -> str:
    """The rate, and whether it diverged."""
    return run.name + " diverges" * run.diverged
