"""What a table for a paper holds: models side by side, or the answer to a question."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias, TypeVar

from lineal.display.typeset import PaperTable
from lineal.errors import LinealError
from lineal.fitted import FittedModel
from lineal.inference.labels import whole_terms
from lineal.inference.summary import Coefficient, penalty_name
from lineal.inference.tabulate import at_level
from lineal.notes import count, listing
from lineal.questions.answer import Answer, AnswerRow
from lineal.questions.variables import readers_of
from lineal.reading.names import Names
from lineal.terms.schema import Schema
from lineal.text import number, percent

Fact: TypeAlias = str | float | None
T = TypeVar("T")
_STARS = {"***": 0.001, "**": 0.01, "*": 0.05}
# Anything smaller has too many zeros to count, and gets an exponent.
_LEAST_PLAIN = 1e-4
_AMOUNTS = ("estimate", "se", "sum_sq", "mean_sq", "low", "high")
# Only their differences matter, so their decimals do and their significant digits do not.
_LIKELIHOODS = ("Log-likelihood", "AIC")


class _Column(NamedTuple):
    """What is shown of one model. `ratio` is the kind that has taken the coefficients' place."""

    coefficients: dict[str, Coefficient]
    # The terms that its penalty has set to zero.
    dropped: set[str]
    # How many coefficients of each of the formula's terms are not shown.
    omitted: dict[str, Fact]
    facts: dict[str, Fact]
    baselines: dict[str, str]
    ratio: str | None


class SideBySide:
    """With a `level`, intervals take the place of errors. `omit` has columns and terms."""

    def __init__(
        self,
        models: Mapping[str, FittedModel],
        level: float | None,
        ratios: bool,
        omit: Sequence[str],
    ) -> None:
        known = [name for model in models.values() for name in _terms_by_name(model.schema)]
        omit = _matched(omit, list(dict.fromkeys(known)))
        # A ratio's error is lopsided, so only its interval is of use.
        self._level = 0.95 if ratios and level is None else level
        self._ratios = ratios
        self._columns = {name: _column(m, self._level, ratios, omit) for name, m in models.items()}

    def paper(self, digits: int) -> PaperTable:
        """Rounded, with stars and notes."""

        def figure(value: float | None, error: float | None) -> str:
            return _figure(value, digits, None if self._ratios else error)  # that of its log

        def estimate(row: Coefficient) -> str:
            stars = (marks for marks, p in _STARS.items() if row.p is not None and row.p < p)
            return figure(row.coef, row.se) + next(stars, "") if row.identified else "unidentified"

        def spread(row: Coefficient) -> str:
            if row.se is None:
                return ""
            if self._level is None:
                return f"({_figure(row.se, digits)})"
            return f"[{figure(row.low, row.se)}, {figure(row.high, row.se)}]"

        def cells(show: Callable[[Coefficient], str], rows: list[Coefficient | None]) -> list[str]:
            return ["" if row is None else show(row) for row in rows]

        def fact(name: str, value: Fact) -> str:
            if isinstance(value, float):
                return f"{value:.1f}" if name in _LIKELIHOODS else _figure(value, digits)
            return f"{value:,}" if isinstance(value, int) else value or ""

        estimates, each = [], self._columns.values()
        for term, rows in self._by_term().items():
            if all(term in one.dropped or term not in one.coefficients for one in each):
                continue
            estimates.append([term, *cells(estimate, rows)])
            if any(below := cells(spread, rows)):
                estimates.append(["", *below])
        fits = [[name, *(fact(name, v) for v in row)] for name, row in self._footer().items()]
        notes = [*self._about_cells(), *self._about_baselines()]
        return PaperTable(["", *self._columns], estimates, fits, notes)

    def records(self) -> list[list[Fact]]:
        """A header, then a row for each term and statistic, with every digit."""
        each = self._columns.values()
        names = {"coef": "coef", "se": "se", "p": "p"}
        if any(one.ratio for one in each):
            names = {"coef": "ratio", "p": "p"}
        names |= {} if self._level is None else {"low": "low", "high": "high"}
        lines: list[list[Fact]] = [["term", "statistic", *self._columns]]
        for term, rows in self._by_term().items():
            known = [vars(row) if row and row.identified else {} for row in rows]
            for key, name in names.items():
                lines.append([term, name, *(cells.get(key) for cells in known)])
        for column, levels in _across([one.baselines for one in each]).items():
            lines.append([column, "baseline", *levels])
        return lines + [[None, name, *row] for name, row in self._footer().items()]

    def _by_term(self) -> dict[str, list[Coefficient | None]]:
        return _across([one.coefficients for one in self._columns.values()])

    def _footer(self) -> dict[str, list[Fact]]:
        each = self._columns.values()
        rows = _across([one.facts for one in each])
        rows = _across([one.omitted for one in each]) | rows
        return {name: row for name, row in rows.items() if any(cell is not None for cell in row)}

    def _about_cells(self) -> list[str]:
        each, level = self._columns.values(), self._level
        kinds = listing([*dict.fromkeys(one.ratio for one in each if one.ratio)]).capitalize()
        if not any(one.facts["Errors"] for one in each):
            return [f"{kinds} ratios."] if kinds else []
        about = f"{percent(level)} intervals" if level else "Standard errors in parentheses"
        stars = ", ".join(f"{marks} p < {p}" for marks, p in reversed(_STARS.items()))
        return [f"{kinds} ratios, with {about}." if kinds else f"{about}.", f"{stars}."]

    def _about_baselines(self) -> list[str]:
        """One note, unless the models differ in a category's baseline."""
        each = {f" of {name}": one.baselines for name, one in self._columns.items()}
        merged = {column: level for own in each.values() for column, level in own.items()}
        if all(own.items() <= merged.items() for own in each.values()):
            each = {"": merged}
        return [
            f"Baseline{'s' * (len(own) > 1)}{whose}: {', '.join(map(' = '.join, own.items()))}."
            for whose, own in each.items()
            if own
        ]


def answer_table(answer: Answer) -> PaperTable:
    """Its title goes among the notes, since a paper gives each table a caption of its own."""
    header, rows, left = answer.grid(answer.rows)
    said = [f"{line}." for line in (answer.title, answer.subtitle, *answer.about_joint())]
    notes = [*said, *(note.message for note in answer.notes)]
    return PaperTable(header, rows, [], notes, left, centred=False)


def rounded(answer: Answer, digits: int) -> Answer:
    """With its amounts as text, which is printed as it is. t, z and p keep their decimals."""
    keys = _AMOUNTS if answer.statistic in ("t", "z") else (*_AMOUNTS, "statistic")

    def of_row(row: AnswerRow) -> AnswerRow:
        amounts = {k: v for k, v in row.items() if k in keys and isinstance(v, float)}
        return row | {k: _figure(v, digits, amounts.get("se")) for k, v in amounts.items()}

    return replace(answer, rows=list(map(of_row, answer.rows)))


def _figure(value: float | None, digits: int, error: float | None = None) -> str:
    """A tiny value takes its error's decimals, since any further digits are noise."""
    text = number(value, digits)
    if value is None or "e" not in text:
        return text
    size = min(max(abs(value), error or 0), 0.1)
    if abs(value) < 1 and size >= _LEAST_PLAIN:
        return f"{value:.{digits - 1 - math.floor(math.log10(size))}f}"
    return f"{value:.{digits - 1}e}"


def _across(each: Sequence[Mapping[str, T]]) -> dict[str, list[T | None]]:
    """Every key, in the order in which they first come, with its value in each model."""
    return {key: [one.get(key) for one in each] for own in each for key in own}


def _terms_by_name(schema: Schema) -> dict[str, set[str]]:
    """The coefficients that each column, term of the formula and coefficient stands for."""
    terms, named = schema.term_names, {"Intercept": {"Intercept"}}
    for name, places in readers_of(schema).items():
        named[name] = {terms[at] for place in places for at in schema.products[place].span}
    for whole in whole_terms(schema):
        named.setdefault(whole.name, {terms[at] for at in whole.positions})
    for term in terms:
        named.setdefault(term, {term})
    return named


def _matched(pieces: Sequence[str], known: Sequence[str]) -> list[str]:
    """The known names, from a list that was split even at the comma of `ns(x,4)`."""
    names, rest, found = Names(known, "The table"), iter(pieces), []
    unspaced = {name.replace(" ", ""): name for name in known}
    for asked in rest:
        while not names.get(asked) and _is_open(asked) and (more := next(rest, None)):
            asked += f",{more}"
        found.append(names.get(asked) or unspaced.get(asked.replace(" ", "")) or names.find(asked))
    return found


def _is_open(text: str) -> bool:
    return sum(map(text.count, "([")) > sum(map(text.count, ")]"))


def _omitted(schema: Schema, hidden: set[str]) -> dict[str, Fact]:
    """The counts tell a trend in a column from an effect for each of its levels."""
    terms = schema.term_names
    sizes = Counter(
        whole.name for whole in whole_terms(schema) for at in whole.positions if terms[at] in hidden
    )
    return {f"Not shown: {name}": count(size, "term") for name, size in sizes.items()}


def _column(model: FittedModel, level: float | None, ratios: bool, omit: Sequence[str]) -> _Column:
    schema, family, named = model.schema, model.fit.family, _terms_by_name(model.schema)
    summary = model.results if level is None else at_level(model.results, level)
    hidden = {term for name in omit for term in named.get(name, ())}
    rows = {
        row.term if row.label is None else f"{row.label}:{row.term}": row
        for row in summary.coefficients
        if row.term not in hidden
    }
    dropped, ratio = {term for term, row in rows.items() if summary.alpha and not row.coef}, None
    if ratios:
        if not family.ratio:
            raise LinealError(
                f"--ratios needs a log or logit link: a {family.name} model has none."
            )
        rows = {term: _as_ratio(row, family.ratio) for term, row in rows.items()}
        ratio = "mean" if family.has_dispersion else family.ratio
    baselines = {name: level for name, level in summary.baselines.items() if named[name] - hidden}
    if family.coupled and not summary.alpha:
        baselines = {schema.target_name: schema.classes[0]} | baselines
    return _Column(rows, dropped, _omitted(schema, hidden), _facts(model), baselines, ratio)


def _as_ratio(row: Coefficient, kind: str) -> Coefficient:
    ratio, low, high = (getattr(row, f"{kind}_{end}") for end in ("ratio", "low", "high"))
    return replace(row, coef=ratio, low=low, high=high)


def _facts(model: FittedModel) -> dict[str, Fact]:
    summary, schema, scores = model.results, model.schema, model.results.fit
    errors = summary.about_errors().replace("errors from ", "").replace(" errors", "")
    penalty = penalty_name(summary.l1_ratio).replace("-", " ")
    return {
        "Target": summary.target + ("" if summary.positive is None else f" = {summary.positive}"),
        "Family": model.fit.family.title,
        "Penalty": penalty if summary.alpha else "Firth" if summary.firth else None,
        "Alpha": summary.alpha or None,
        "L1 ratio": summary.l1_ratio if summary.l1_ratio not in (0, 1) else None,
        "Trials": schema.trials,
        "Weights": schema.weights,
        "Offset": " + ".join(factor.name for factor in schema.offsets) or None,
        "Errors": errors if summary.se else None,
        "Clustered by": ", ".join(schema.clusters) or None,
        "Absorbed": ", ".join(summary.absorbed) or None,
        "Observations": summary.n,
        "R²": scores.r2,
        "Adjusted R²": scores.adj_r2,
        "Within R²": scores.within_r2,
        "Log-likelihood": scores.loglik if scores.adj_r2 is None else None,
        "AIC": scores.aic,
    }
