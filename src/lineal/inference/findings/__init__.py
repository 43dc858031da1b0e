"""What to know about a fit: one sentence each, with its remedy, and only if it matters."""

from collections.abc import Iterator

from lineal.data import Floats
from lineal.inference.assess import FitStatistics
from lineal.inference.findings.coefficients import coefficient_notes
from lineal.inference.findings.counts import count_notes
from lineal.inference.findings.residuals import residual_notes
from lineal.inference.summary import Labels
from lineal.notes import Note

# The kinds of note that are findings, here or in `terms`, `models` and `descent`.
KINDS = frozenset(
    {
        "doubtful-column",
        "missing-code",
        "similar-levels",
        "separation",
        "dependent-columns",
        "no-errors",
        "constant-target",
        "perfect-fit",
        "leverage-one",
        "rare-level",
        "few-clusters",
        "negative-variance",
        "collinearity",
        "influential-row",
        "extreme-values",
        "unequal-variance",
        "curvature",
        "serial-correlation",
        "incidental-parameters",
        "overdispersion",
        "count-target",
        "frequency-column",
        "descent",
    }
)


def findings(
    statistics: FitStatistics, target: int, coef: Floats, labels: Labels
) -> Iterator[Note]:
    """Of one target, whose `coef` are those of its table."""
    yield from coefficient_notes(statistics, target, coef, labels)
    yield from residual_notes(statistics, labels)
    yield from count_notes(statistics, labels)
