"""A model as one SQL expression over the raw columns. NULL runs through it from any bad cell."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.data import Floats
from lineal.errors import LinealError
from lineal.export.lookups import Lookup, lookups, missing_numbers, spellings
from lineal.families.categorical import Categorical
from lineal.notes import listing, quote
from lineal.reading.column import Column
from lineal.solvers.result import Fit
from lineal.terms.expression import Call, Expression, call
from lineal.terms.schema import Schema

# SQLite and DuckDB refuse an expression that is 1,000 deep, as a plain sum of that many terms is.
_LONGEST_SUM = 50
# The dialect gives "exp".
_OPERATIONS = {
    "add": "({0} + {1})",
    "multiply": "({0} * {1})",
    "power": "POWER({0}, {1})",
    "log": "CASE WHEN {0} > 0 THEN LN({0}) END",
    "sqrt": "CASE WHEN {0} >= 0 THEN SQRT({0}) END",
    "positive_part": "CASE WHEN {0} > 0 THEN {0} WHEN {0} <= 0 THEN 0e0 END",
}
_YES_NO = {"yes": "true", "no": "false", "t": "true", "f": "false"}


@dataclass(frozen=True)
class _Dialect:
    """Templates that differ among databases. `number` and `days` are NULL for a bad cell."""

    # A date or a time as text. Only ISO text is read, and as UTC unless it has a zone, whatever
    # the session's settings. `days` takes the column and then that text.
    iso: str = "CAST({0} AS TEXT)"
    days: str = (
        "CASE WHEN {1} ~ '^[0-9]{{4}}-.*:.*[-+Z].*' "
        "THEN DATE_PART('epoch', CAST({0} AS TIMESTAMPTZ)) / 86400 "
        "WHEN {1} ~ '^[0-9]{{4}}-.*' "
        "THEN DATE_PART('epoch', CAST({0} AS TIMESTAMP)) / 86400 END"
    )
    duration: str = "(DATE_PART('epoch', CAST(CAST({0} AS TEXT) AS INTERVAL)) / 86400)"
    number: str = "NULLIF(NULLIF(NULLIF(CAST({0} AS FLOAT8), 'NaN'), 'inf'), '-inf')"
    # A column that may be a BOOLEAN, in a form that `number` takes.
    flag: str = "{0}"
    text: str = (
        "TRIM(CAST({0} AS TEXT), ' ' || CHR(9) || CHR(10) || CHR(13) || CHR(160) || CHR(12288))"
    )
    exp: str = "EXP({0})"
    greatest: str = "GREATEST"
    quote: str = '"'


_DIALECTS = {
    # SQLite reads an unknown name in double quotes as text, and casts any text to the number 0.
    "sqlite": _Dialect(
        # It reads a zone only as +09:00.
        iso="CASE WHEN {0} GLOB '*:*[-+][0-9][0-9]' THEN {0} || ':00' "
        "WHEN {0} GLOB '*:*[-+][0-9][0-9][0-9][0-9]' "
        "THEN SUBSTR({0}, 1, LENGTH({0}) - 2) || ':' || SUBSTR({0}, -2) ELSE {0} END",
        days="CASE WHEN {0} GLOB '????-*' "
        "THEN ROUND((JULIANDAY({1}) - 2440587.5) * 864e5) / 864e5 END",
        duration="CASE WHEN {0} GLOB '??:??*' "
        "THEN ROUND((JULIANDAY({0}) - JULIANDAY('00:00')) * 864e5) / 864e5 END",
        number="CASE WHEN CAST({0} AS NUMERIC) = {0} AND ABS({0}) < 9e999 THEN {0} * 1e0 END",
        text="TRIM({0}, CHAR(32, 9, 10, 13, 160, 12288))",
        greatest="MAX",
        quote="`",
    ),
    "duckdb": _Dialect(),
    "postgres": _Dialect(
        # Its cast to text follows DateStyle, but its JSON is always ISO.
        iso="(TO_JSON({0}) #>> '{{}}')",
        flag="CASE CAST({0} AS TEXT) WHEN 'true' THEN '1' WHEN 'false' THEN '0' "
        "ELSE CAST({0} AS TEXT) END",
        # It raises an error when EXP is out of range.
        exp="CASE WHEN {0} IS NOT NULL THEN EXP(LEAST(GREATEST({0}, -700), 700)) END",
    ),
}


def to_sql(schema: Schema, fit: Fit, dialect: str, column: str | None) -> str:
    """The expression for one column of `predict`: by default the probability, if there is one."""
    name = str(dialect).lower().replace("postgresql", "postgres")
    if name not in _DIALECTS:
        raise LinealError(f"--dialect is one of {', '.join(_DIALECTS)}, not {dialect!r}.")
    if name != "postgres":
        _check_case(schema, name)
    writer = _Writer(schema, name)
    family, probabilities = fit.family, schema.probability_names
    column = column or ("probability" if "probability" in probabilities else "prediction")
    if column not in (choices := ["prediction", *probabilities]):
        raise LinealError(f"--column is one of {', '.join(map(repr, choices))}, not {column!r}.")
    if not isinstance(family, Categorical):
        z = writer.predictor(fit.coef[:, 0], fit.intercept[0])
        return writer.guarded(writer.dialect.exp.format(z) if family.link == "log" else z)
    scores = [family.class_scores(v) for v in (fit.coef, fit.intercept, np.ones(family.outputs))]
    if column == "prediction":
        return writer.guarded(writer.label(*scores))
    return writer.guarded(writer.probability(probabilities[column], *scores))


def _check_case(schema: Schema, dialect: str) -> None:
    """SQLite and DuckDB ignore the case of ASCII letters, even in quoted names."""
    alike = defaultdict(list)
    for column in schema.columns:
        alike[(column.header or column.name).encode().lower()].append(quote(column.name))
    for names in alike.values():
        if len(names) > 1:
            raise LinealError(
                f"{listing(names)} are one name in {dialect}. Rename one of them, and fit again."
            )


class _Writer:
    def __init__(self, schema: Schema, dialect: str) -> None:
        self.schema, self.name, self.dialect = schema, dialect, _DIALECTS[dialect]

    def predictor(self, coef: Floats, intercept: Any, offset_share: Any = 1.0) -> str:
        terms = [f"CAST({self.literal(float(intercept))} AS DOUBLE PRECISION)"]
        terms += map(self.effect, lookups(self.schema, coef))
        for offset in self.schema.offsets:
            terms.append(
                self.expression(call("multiply", float(offset_share), *offset.expressions()))
            )
        return _sum(terms)

    def guarded(self, value: str) -> str:
        """NULL for a row that breaks the model's dependence."""
        if (tie := self.schema.dependence) is None:
            return value
        effects = (
            e for e in lookups(self.schema, tie.coefficients(self.schema.p)) if e.table.any()
        )
        gap = _sum([self.literal(-tie.total), *map(self.effect, effects)])
        return f"CASE WHEN ABS({gap}) <= {self.literal(tie.tolerance)} THEN {value} END"

    def effect(self, lookup: Lookup) -> str:
        numbers, keys, table = lookup
        return " * ".join([self.entry(keys, table), *map(self.expression, numbers)])

    def probability(self, code: int, *scores: Floats) -> str:
        """`scores` are the arguments of `predictor`, with a last axis for the classes."""
        others = (at for at in range(len(self.schema.classes)) if at != code)
        gaps = (self.predictor(*(v[..., at] - v[..., code] for v in scores)) for at in others)
        return f"(1 / {_sum(['1', *map(self.dialect.exp.format, gaps)])})"

    def label(self, coef: Floats, intercept: Floats, offset_shares: Floats) -> str:
        scores = list(map(self.predictor, coef.T, intercept, offset_shares))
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

    def expression(self, expression: Expression) -> str:
        if isinstance(expression, str):
            return self.cell(self.schema.by_name[expression])
        if not isinstance(expression, Call):
            return self.literal(expression)
        template = (_OPERATIONS | {"exp": self.dialect.exp})[expression.operation]
        return template.format(*map(self.expression, expression.arguments))

    def cell(self, column: Column) -> str:
        dialect, mark = self.dialect, self.dialect.quote
        name = mark + (column.header or column.name).replace(mark, 2 * mark) + mark
        if column.kind == "date":
            value = dialect.days.format(name, dialect.iso.format(name))
        elif column.kind != "number":
            value = dialect.text.format(name)
        elif column.duration:
            value = dialect.duration.format(name)
        else:
            value = dialect.number.format(dialect.flag.format(name) if column.is_flag else name)
        for code in missing_numbers(self.schema, column):
            value = f"NULLIF({value}, {self.literal(code)})"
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
