"""A model as one SQL expression over the raw columns. NULL runs through it from any bad cell."""

from dataclasses import dataclass
from typing import Any

from lineal.data.arrays import Floats
from lineal.errors import LinealError
from lineal.export.lookups import class_scores, lookups, spellings
from lineal.models.predictions import probability_names
from lineal.reading.column import Column
from lineal.solvers.result import Fit
from lineal.terms.schema import Factor, Schema

# SQLite and DuckDB refuse an expression that is 1,000 deep, as a plain sum of that many terms is.
_LONGEST_SUM = 50
_TRANSFORMS = {
    "identity": "{0}",
    "log": "CASE WHEN {0} > 0 THEN LN({0}) END",
    "sqrt": "CASE WHEN {0} >= 0 THEN SQRT({0}) END",
}
_YES_NO = {"yes": "true", "no": "false", "t": "true", "f": "false"}


@dataclass(frozen=True)
class _Dialect:
    """Templates that differ among databases. `number` and `days` are NULL for a bad cell."""

    # Only ISO text is read, and as UTC unless it has a zone, whatever the session's settings.
    days: str = (
        "CASE WHEN CAST({0} AS TEXT) ~ '^[0-9]{{4}}-.*:.*[-+Z].*' "
        "THEN DATE_PART('epoch', CAST({0} AS TIMESTAMPTZ)) / 86400 "
        "WHEN CAST({0} AS TEXT) ~ '^[0-9]{{4}}-.*' "
        "THEN DATE_PART('epoch', CAST({0} AS TIMESTAMP)) / 86400 END"
    )
    number: str = "NULLIF(NULLIF(NULLIF(CAST({0} AS FLOAT8), 'NaN'), 'inf'), '-inf')"
    text: str = (
        "TRIM(CAST({0} AS TEXT), ' ' || CHR(9) || CHR(10) || CHR(13) || CHR(160) || CHR(12288))"
    )
    exp: str = "EXP({0})"
    greatest: str = "GREATEST"
    quote: str = '"'


_DIALECTS = {
    # SQLite reads an unknown name in double quotes as text, and casts any text to the number 0.
    "sqlite": _Dialect(
        days="CASE WHEN {0} GLOB '????-*' "
        "THEN ROUND((JULIANDAY({0}) - 2440587.5) * 864e5) / 864e5 END",
        number="CASE WHEN CAST({0} AS NUMERIC) = {0} AND ABS({0}) < 9e999 THEN {0} * 1e0 END",
        text="TRIM({0}, CHAR(32, 9, 10, 13, 160, 12288))",
        greatest="MAX",
        quote="`",
    ),
    "duckdb": _Dialect(),
    # PostgreSQL raises an error when EXP is out of range.
    "postgres": _Dialect(
        exp="CASE WHEN {0} IS NOT NULL THEN EXP(LEAST(GREATEST({0}, -700), 700)) END",
    ),
}


def to_sql(schema: Schema, fit: Fit, dialect: str, column: str | None) -> str:
    """The expression for one column of `predict`: by default the probability, if there is one."""
    name = str(dialect).lower().replace("postgresql", "postgres")
    if name not in _DIALECTS:
        raise LinealError(f"--dialect is one of {', '.join(_DIALECTS)}, not {dialect!r}.")
    writer = _Writer(schema, name)
    probabilities = probability_names(schema)
    column = column or ("probability" if len(schema.classes) == 2 else "prediction")
    if column not in (choices := ["prediction", *probabilities]):
        raise LinealError(f"--column is one of {', '.join(map(repr, choices))}, not {column!r}.")
    if not schema.classes:
        return writer.predictor(fit.coef[:, 0], fit.intercept[0])
    scores = class_scores(fit.coef, fit.intercept)
    if column == "prediction":
        return writer.label(*scores)
    return writer.probability(*scores, probabilities[column])


class _Writer:
    def __init__(self, schema: Schema, dialect: str) -> None:
        self.schema, self.name, self.dialect = schema, dialect, _DIALECTS[dialect]

    def predictor(self, coef: Floats, intercept: float) -> str:
        terms = [f"CAST({self.literal(intercept)} AS DOUBLE PRECISION)"]
        for numbers, keys, table in lookups(self.schema, coef):
            terms.append(" * ".join([self.entry(keys, table), *map(self.factor, numbers)]))
        return _sum(terms)

    def probability(self, coef: Floats, intercept: Floats, code: int) -> str:
        odds = [
            self.dialect.exp.format(self.predictor(w - coef[:, code], b - intercept[code]))
            for other, (w, b) in enumerate(zip(coef.T, intercept, strict=True))
            if other != code
        ]
        return f"(1 / {_sum(['1', *odds])})"

    def label(self, coef: Floats, intercept: Floats) -> str:
        scores = list(map(self.predictor, coef.T, intercept))
        cases = zip(scores, map(self.literal, self.schema.labels), strict=True)
        return _case(f"{self.dialect.greatest}({', '.join(scores)})", cases)

    def entry(self, keys: list[Column], table: Floats) -> str:
        if not keys:
            return self.literal(float(table))
        ways = spellings(keys[0])
        if self.name == "duckdb" and keys[0].kind == "text":  # it reads yes and no as booleans
            words = [level.lower() for level in keys[0].levels]
            if len(set(words)) == len(words) <= 2 and _YES_NO.keys() >= set(words):
                ways |= {_YES_NO[word]: position for position, word in enumerate(words)}
        cases = ((self.literal(way), self.entry(keys[1:], table[at])) for way, at in ways.items())
        return _case(self.cell(keys[0]), cases)

    def factor(self, factor: Factor) -> str:
        value = _TRANSFORMS[factor.transform].format(self.cell(self.schema.by_name[factor.column]))
        return value if factor.power == 1 else f"POWER({value}, {factor.power})"

    def cell(self, column: Column) -> str:
        mark = self.dialect.quote
        name = mark + column.name.replace(mark, 2 * mark) + mark
        templates = {"number": self.dialect.number, "date": self.dialect.days}
        value = templates.get(column.kind, self.dialect.text).format(name)
        return value if column.fill is None else f"COALESCE({value}, {self.literal(column.fill)})"

    def literal(self, value: Any) -> str:
        if isinstance(value, float):  # DuckDB reads a number with no exponent as a decimal
            digits = repr(float(value))
            return digits if "e" in digits else f"{digits}e0"
        if not isinstance(value, str):
            return str(value).upper()
        text = "'" + value.replace("'", "''") + "'"
        if self.name == "postgres" and "\\" in text:  # else a server setting decides what it means
            return "E" + text.replace("\\", "\\\\")
        return text


def _case(subject: str, cases: Any) -> str:
    return f"CASE {subject}" + "".join(f"\n    WHEN {a} THEN {b}" for a, b in cases) + " END"


def _sum(terms: list[str]) -> str:
    if len(terms) > _LONGEST_SUM:
        starts = range(0, len(terms), _LONGEST_SUM)
        return _sum([_sum(terms[at : at + _LONGEST_SUM]) for at in starts])
    return "(" + "\n  + ".join(terms) + ")"
