"""The summary of a fit, and its layout. None stands for whatever does not apply."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain, groupby
from typing import Any, Literal, NamedTuple, TypeAlias

from lineal.families import family_named
from lineal.notes import Note, count, listing
from lineal.scoring.scores import FitScores, Label, Scores, rows_used
from lineal.text import Grid, Passage, Shown, number, p_value, percent, t_value

# Past this many rows, a table shows only the first levels of each text column.
_MOST_ROWS, _FIRST_LEVELS = 500, 10
_MOST_BASELINES = 50
# A ratio this near to 1, and its interval, need more digits to show any effect.
_NEAR_ONE = 1e-3
RATIOS, _ENDS = ("odds", "rate"), ("ratio", "low", "high")
_MEAN_RATIO = "mean ratio", "ratio low", "ratio high"

TestKind: TypeAlias = Literal["F", "Wald F", "Wald chi2", "LR chi2"]


class WholeTerm(NamedTuple):
    """A term of the formula, such as a category or a polynomial, with its coefficients' positions.

    `containing` has the positions of the interactions that it is a part of.
    """

    name: str
    positions: Sequence[int]
    containing: Sequence[int] = ()
    # Whether it is more than one plain number.
    grouped: bool = True


@dataclass(frozen=True)
class Labels:
    """`classes` are in the order of their codes. Arrays have no `whole_terms`.

    `row_number` turns a position among the fitted rows into the user's row, and `time_order` gives
    their `TimeOrder`. Both may read the data again.
    """

    terms: Sequence[str]
    target: str = "y"
    classes: Sequence[Label] = ()
    whole_terms: Sequence[WholeTerm] = ()
    row_number: Callable[[int], int] | None = None
    offsets: Sequence[str] = ()
    baselines: Mapping[str, str] = field(default_factory=dict)
    time_order: Callable[[], str | None] | None = None
    trials: str | None = None
    clusters: Sequence[str] = ()
    # The positions of the terms that share a raw column with another, as `x` and `I(x^2)` do.
    related: Sequence[int] = ()

    @property
    def grouped(self) -> list[int]:
        """The positions of the terms that are not plain numbers."""
        return [at for term in self.whole_terms if term.grouped for at in term.positions]


@dataclass(frozen=True)
class Coefficient:
    """One term, with its interval. `label` is its class in a multinomial model.

    Where it is not `identified`, `coef` is only one of many values that fit equally well.
    """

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
    identified: bool = True


@dataclass(frozen=True)
class JointTest:
    """The type II test of a whole term. The overall test has no term."""

    term: str | None
    kind: TestKind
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
    level: float = 0.95
    lags: int | None = None
    # The clusters in each of two columns, of which `clusters` is the fewer.
    two_way: tuple[int, ...] = ()
    # The level of each category that the others are compared with.
    baselines: dict[str, str] = field(default_factory=dict)
    # The number of levels of each absorbed effect.
    absorbed: dict[str, int] = field(default_factory=dict)

    @property
    def df(self) -> int | None:
        """Of the t tests; None for z tests."""
        if self.clusters:
            return self.clusters - 1
        return self.fit.df_residual if family_named(self.family).has_dispersion else None

    @property
    def statistic(self) -> str:
        """The name of an estimate over its error."""
        return "z" if self.df is None else "t"

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data, with every coefficient."""
        own = family_named(self.family).ratio
        spare = {"label", *(f"{ratio}_{end}" for ratio in RATIOS if ratio != own for end in _ENDS)}
        return vars(self) | {
            "coefficients": [_as_dict(row, spare) for row in self.coefficients],
            "fit": self.fit.to_dict() | {"n_dropped": self.n_dropped},
            "tests": [asdict(test) for test in self.tests],
            "two_way": list(self.two_way),
            "test": self.test and self.test.to_dict(),
            "notes": [asdict(note) for note in self.notes],
        }

    def sections(self) -> Iterator[Sequence[Passage]]:
        yield [self.title, self.subtitle()]
        shown, hidden = self.shown_coefficients()
        for label, rows in groupby(shown, lambda row: row.label):
            heading = [] if label is None else [f"Class {label}"]
            yield [*heading, self._table_of(list(rows))]
        if self.absorbed:
            sizes = [f"{name} ({count(size, 'level')})" for name, size in self.absorbed.items()]
            yield [f"Absorbed: {listing(sizes, _MOST_BASELINES)}"]
        if self.baselines:
            yield [self.about_baselines()]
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
            parts += [self.about_errors(), f"{percent(self.level)} intervals"]
        return "; ".join(parts)

    def about_errors(self) -> str:
        """The kind of standard errors."""
        if self.clusters:
            counts = (f"{clusters:,}" for clusters in self.two_way or [self.clusters])
            return f"errors from {' by '.join(counts)} clusters"
        return f"{self.se} errors" + ("" if self.lags is None else f" ({count(self.lags, 'lag')})")

    def about_baselines(self) -> str:
        """The levels that have no row in the table."""
        pairs = [f"{name} = {level}" for name, level in self.baselines.items()]
        return f"Baseline{'s' * (len(pairs) > 1)}: {listing(pairs, _MOST_BASELINES)}"

    def shown_coefficients(self) -> tuple[list[Coefficient], int]:
        """The terms worth printing, and how many others there is no room for."""
        rows = [r for r in self.coefficients if r.coef or not self.alpha or r.term == "Intercept"]
        if len(rows) <= _MOST_ROWS:
            return rows, 0
        seen: Counter[tuple[Label | None, str]] = Counter()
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
        """The overall test, and those of the terms that no one row of the table tests."""
        rows = [
            [
                "(all terms)" if test.term is None else test.term,
                test.kind,
                number(test.statistic),
                ", ".join(str(df) for df in (test.df, test.df_residual) if df is not None),
                p_value(test.p),
            ]
            for test in self.tests
        ]
        return Grid(["joint test (type II)", "kind", "statistic", "df", "p"], rows)

    def _table_of(self, rows: list[Coefficient]) -> Grid:
        family, columns = family_named(self.family), {"coef": "estimate"}
        if self.se:
            columns |= {"se": "std err", "statistic": self.statistic, "p": "p"}
        if family.ratio:
            ends = _ENDS if self.se else _ENDS[:1]
            # Amounts are not rates.
            heads = _MEAN_RATIO if family.has_dispersion else [f"{family.ratio} {e}" for e in ends]
            columns |= {f"{family.ratio}_{end}": heads[at] for at, end in enumerate(ends)}
        elif self.se:
            columns |= {"low": "low", "high": "high"}
        body = [[row.term, *(_cell(row, key) for key in columns)] for row in rows]
        return Grid(["term", *columns.values()], body)


class Summaries(Shown, tuple[Summary, ...]):
    """A summary for each of several targets."""

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON data."""
        return {"targets": [summary.to_dict() for summary in self]}

    def sections(self) -> Iterator[Sequence[Passage]]:
        return chain.from_iterable(summary.sections() for summary in self)


def penalty_name(l1_ratio: float | None) -> str:
    """As --penalty has it."""
    return "ridge" if not l1_ratio else "lasso" if l1_ratio == 1 else "elastic-net"


def _as_dict(row: Coefficient, spare: set[str]) -> dict[str, Any]:
    values = {key: value for key, value in vars(row).items() if key not in spare}
    return values if row.label is None else {"class": row.label} | values


def _cell(row: Coefficient, key: str) -> str:
    value = getattr(row, key)
    if not row.identified:
        return "unidentified" * (key == "coef")
    if key.startswith(RATIOS) and value is not None and 0 < abs(row.coef or 0) < _NEAR_ONE:
        return f"{value:.6f}" if 0.5 < value < 2 else number(value)
    if key in ("statistic", "p"):
        return p_value(value) if key == "p" else t_value(value)
    return number(value, 5 if key == "coef" else 4)
