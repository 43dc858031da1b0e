"""The summary of a fit, as immutable records. None stands for whatever does not apply."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, TypeAlias

from lineal.errors import LinealError
from lineal.notes import Note

Label: TypeAlias = str | bool | int | float

SE_KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster")
_SE_SPELLINGS = {kind.lower(): kind for kind in SE_KINDS}


def check_se(se: object, alpha: float = 0.0) -> str | None:
    """The kind of standard errors that `se` names, in any case. A penalised fit has none."""
    if not isinstance(se, str) or se.lower() not in _SE_SPELLINGS:
        raise LinealError(f"se must be one of {', '.join(SE_KINDS[:-1])}, not {se!r}.")
    if alpha and se.lower() != "classical":
        raise LinealError(f"A penalised fit has no standard errors: drop the penalty, or {se}.")
    return None if alpha else _SE_SPELLINGS[se.lower()]


@dataclass(frozen=True)
class Labels:
    """What the user calls things.

    `classes` are in the order of their codes. `groups` has the positions of the terms of each text
    column or polynomial. `row_number` turns a position among the fitted rows into the user's row.
    """

    terms: Sequence[str]
    target: str = "y"
    classes: Sequence[Label] = ()
    groups: Mapping[str, Sequence[int]] = field(default_factory=dict)
    row_number: Callable[[int], int] | None = None


@dataclass(frozen=True)
class Coefficient:
    """One term, with its 95% interval. `label` is its class in a multinomial model."""

    term: str
    coef: float | None
    se: float | None = None
    statistic: float | None = None
    p: float | None = None
    low: float | None = None
    high: float | None = None
    vif: float | None = None
    odds_ratio: float | None = None
    odds_low: float | None = None
    odds_high: float | None = None
    label: Label | None = None


@dataclass(frozen=True)
class JointTest:
    """That the coefficients of `term` are all zero. The overall test has no term."""

    term: str | None
    kind: Literal["F", "Wald F", "Wald chi2", "LR chi2"]
    statistic: float | None
    df: int
    df_residual: int | None
    p: float | None


class _Shown:
    """Prints as text and renders in a notebook."""

    def __repr__(self) -> str:
        from lineal.inference.display import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from lineal.inference.display import as_html

        return as_html(self)


@dataclass(frozen=True, repr=False)
class Scores(_Shown):
    """How well a model predicts `n` rows. Means and counts are weighted.

    `confusion` has a row for each observed class and a column for each predicted one.
    """

    n: int
    r2: float | None = None
    mse: float | None = None
    rmse: float | None = None
    mae: float | None = None
    log_loss: float | None = None
    accuracy: float | None = None
    auc: float | None = None
    brier: float | None = None
    mcfadden_r2: float | None = None
    classes: tuple[Label, ...] | None = None
    confusion: tuple[tuple[int | float, ...], ...] | None = None
    n_dropped: int = 0

    def __getitem__(self, name: str) -> Any:
        return self.to_dict()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def keys(self) -> list[str]:
        """The scores' names, so that `dict(scores)` works."""
        return list(self)

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data."""
        lists = {
            "classes": self.classes and list(self.classes),
            "confusion": self.confusion and [list(row) for row in self.confusion],
        }
        return asdict(self) | lists


@dataclass(frozen=True, repr=False)
class FitScores(Scores):
    """The scores on the fitted rows, and what else only they can tell.

    `f` is the classical statistic, whatever the standard errors. Without an intercept, R² is
    measured about zero, and `r2_kind` says so.
    """

    r2_kind: Literal["centred", "uncentred"] | None = None
    adj_r2: float | None = None
    sigma: float | None = None
    f: float | None = None
    df_residual: int | None = None
    loglik: float | None = None
    aic: float | None = None
    bic: float | None = None
    deviance: float | None = None


@dataclass(frozen=True, repr=False)
class Summary(_Shown):
    """`se` is None where there are no standard errors; `test` scores rows that the fit never saw.

    The coefficients of an unpenalised multinomial model are differences from its first class.
    """

    family: Literal["linear", "logistic"]
    target: str
    n: int
    title: str
    coefficients: tuple[Coefficient, ...]
    fit: FitScores
    n_dropped: int = 0
    positive: Label | None = None
    se: str | None = None
    clusters: int | None = None
    alpha: float | None = None
    l1_ratio: float | None = None
    firth: bool = False
    tests: tuple[JointTest, ...] = ()
    test: Scores | None = None
    notes: tuple[Note, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data, with every coefficient."""
        return vars(self) | {
            "coefficients": [self._row(coefficient) for coefficient in self.coefficients],
            "fit": self.fit.to_dict() | {"n_dropped": self.n_dropped},
            "tests": [asdict(test) for test in self.tests],
            "test": self.test and self.test.to_dict(),
            "notes": [asdict(note) for note in self.notes],
        }

    def _row(self, coefficient: Coefficient) -> dict[str, Any]:
        row = vars(coefficient).copy()
        label = row.pop("label")
        if self.family == "linear":
            del row["odds_ratio"], row["odds_low"], row["odds_high"]
        return row if label is None else {"class": label} | row


class Summaries(tuple[Summary, ...]):
    """A summary for each of several targets."""

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data."""
        return {"targets": [summary.to_dict() for summary in self]}

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self))

    def _repr_html_(self) -> str:
        return "".join(summary._repr_html_() for summary in self)
