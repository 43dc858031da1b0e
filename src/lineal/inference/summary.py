"""The summary of a fit, and its layout. None stands for whatever does not apply."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain, groupby
from typing import Any, Literal

from lineal.families import family_named
from lineal.notes import Note, count
from lineal.scoring.scores import FitScores, Label, Scores, rows_used
from lineal.text import Grid, Passage, Shown, number

# Past this many rows, a table shows only the first levels of each text column.
_MOST_ROWS, _FIRST_LEVELS = 500, 10
RATIOS, _ENDS = ("odds", "rate"), ("ratio", "low", "high")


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
    offsets: Sequence[str] = ()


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
    rate_ratio: float | None = None
    rate_low: float | None = None
    rate_high: float | None = None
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


@dataclass(frozen=True, repr=False)
class Summary(Shown):
    """`se` is None where there are no standard errors; `test` scores rows that the fit never saw.

    The coefficients of an unpenalised multinomial model are differences from its first class.
    """

    family: str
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
        own = family_named(self.family).ratio
        spare = {"label", *(f"{ratio}_{end}" for ratio in RATIOS if ratio != own for end in _ENDS)}
        return vars(self) | {
            "coefficients": [_as_dict(row, spare) for row in self.coefficients],
            "fit": self.fit.to_dict() | {"n_dropped": self.n_dropped},
            "tests": [asdict(test) for test in self.tests],
            "test": self.test and self.test.to_dict(),
            "notes": [asdict(note) for note in self.notes],
        }

    def sections(self) -> Iterator[Sequence[Passage]]:
        yield [self.title, self.subtitle()]
        shown, hidden = self.shown_coefficients()
        for label, rows in groupby(shown, lambda row: row.label):
            heading = [] if label is None else [f"Class {label}"]
            yield [*heading, self._table_of(list(rows))]
        if hidden:
            yield [f"And {count(hidden, 'more term')}: --json and to_dict() list them all."]
        if self.tests:
            yield [self.test_table()]
        yield from self.fit.sections("Scores on the fitted rows")
        if test := self.test:
            yield from test.sections(f"Scores on {rows_used(test.n, test.n_dropped, 'test row')}")
        yield self.notes

    def subtitle(self) -> str:
        """The rows used, and the penalty or the kind of standard errors."""
        parts = [rows_used(self.n, self.n_dropped)]
        if self.alpha:
            parts.append(f"alpha {self.alpha:.4g}")
        if self.l1_ratio:
            kept = sum(bool(row.coef) for row in self.coefficients if row.term != "Intercept")
            among = sum(row.term != "Intercept" for row in self.coefficients)
            parts += [f"l1 ratio {self.l1_ratio:g}"] * (self.l1_ratio < 1)
            parts.append(f"kept {kept:,} of {count(among, 'term')}")
        if self.se:
            errors = f"errors from {self.clusters:,} clusters" if self.clusters else None
            parts += [errors or f"{self.se} errors", "95% intervals"]
        return "; ".join(parts)

    def shown_coefficients(self) -> tuple[list[Coefficient], int]:
        """The terms worth printing, and how many others there is no room for."""
        rows = [r for r in self.coefficients if r.coef or not self.alpha or r.term == "Intercept"]
        if len(rows) <= _MOST_ROWS:
            return rows, 0
        seen: Counter[Any] = Counter()
        shown: list[Coefficient] = []
        for row in rows:
            column = row.label, row.term.partition("[")[0]
            seen[column] += 1
            if seen[column] <= _FIRST_LEVELS and len(shown) < _MOST_ROWS:
                shown.append(row)
        return shown, len(rows) - len(shown)

    def coefficient_table(self) -> Grid:
        """In one piece. A multinomial model's rows start with the class."""
        rows = self.shown_coefficients()[0]
        table = self._table_of(rows)
        if not rows or rows[0].label is None:
            return table
        body = [[str(row.label), *line] for row, line in zip(rows, table.rows, strict=True)]
        return Grid(["class", *table.header], body)

    def test_table(self) -> Grid:
        """The overall test, and the joint test of each text column."""
        rows = [
            [
                "(all terms)" if test.term is None else test.term,
                test.kind,
                number(test.statistic),
                ", ".join(str(df) for df in (test.df, test.df_residual) if df),
                _probability(test.p),
            ]
            for test in self.tests
        ]
        return Grid(["joint test", "kind", "statistic", "df", "p"], rows)

    def _table_of(self, rows: list[Coefficient]) -> Grid:
        family, columns = family_named(self.family), {"coef": "estimate"}
        if self.se:
            statistic = "t" if family.has_dispersion or self.clusters else "z"
            columns |= {"se": "std err", "statistic": statistic, "p": "p"}
        if family.ratio:
            columns[f"{family.ratio}_ratio"] = f"{family.ratio} ratio"
        if self.se:
            columns |= {f"{family.ratio}_{end}" if family.ratio else end: end for end in _ENDS[1:]}
        body = [[row.term, *(_cell(key, getattr(row, key)) for key in columns)] for row in rows]
        return Grid(["term", *columns.values()], body)


class Summaries(Shown, tuple[Summary, ...]):
    """A summary for each of several targets."""

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data."""
        return {"targets": [summary.to_dict() for summary in self]}

    def sections(self) -> Iterator[Sequence[Passage]]:
        return chain.from_iterable(summary.sections() for summary in self)


def _as_dict(row: Coefficient, spare: set[str]) -> dict[str, Any]:
    values = {key: value for key, value in vars(row).items() if key not in spare}
    return values if row.label is None else {"class": row.label} | values


def _cell(key: str, value: float | None) -> str:
    if key == "statistic" and value is not None and abs(value) < 1000:
        return f"{value:.2f}"
    if key.startswith(RATIOS) and value is not None and 0 < abs(value - 1) < 1e-3:
        return f"{value:.6f}"
    return _probability(value) if key == "p" else number(value, 5 if key == "coef" else 4)


def _probability(p: float | None) -> str:
    return "-" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
