"""A model as one SQL expression over the raw columns. NULL runs through it from any bad cell."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from lineal.data import Floats
from lineal.errors import LinealError
from lineal.export.lookups import (
    Lookup,
    guard_of,
    level_test,
    lookups,
    missing_numbers,
    missing_texts,
    spellings,
    with_effects,
)
from lineal.export.sql_dialects import DIALECTS
from lineal.notes import listing, quote
from lineal.reading.cells import ABSENT, UNSEEN
from lineal.reading.column import Column
from lineal.solvers.result import Fit
from lineal.terms.expression import (
    Call,
    Clock,
    Expression,
    Holds,
    Lacks,
    call,
    columns_in,
    is_risky,
    is_whole,
)
from lineal.terms.schema import Schema
from lineal.terms.utc_offsets import allowed_offsets

# SQLite and DuckDB refuse an expression that is 1,000 deep, as a plain sum of that many terms is.
_LONGEST_SUM = 50
# DuckDB reads the cell again for each WHEN, so it looks more levels up in a map.
_LONGEST_CASE = 30
# Some operations repeat their argument, so nesting them multiplies the text.
_LONGEST_TERM = 1 << 20
# Of all the terms' arithmetic, which every interaction writes out again.
_MOST_TEXT = 1 << 26
_YES_NO = dict.fromkeys(["yes", "t", "true"], "true") | dict.fromkeys(["no", "f", "false"], "false")


def to_sql(schema: Schema, fit: Fit, dialect: str, column: str | None, undo: Expression) -> str:
    """The expression for one column of `predict`: by default the probability, if there is one.

    `undo` makes a quantity's prediction from its mean.
    """
    name = str(dialect).lower().replace("postgresql", "postgres")
    if name not in DIALECTS:
        raise LinealError(f"--dialect is one of {', '.join(DIALECTS)}, not {dialect!r}.")
    if name != "postgres":
        _check_case(schema, name)
    writer, coef = _Writer(schema, name), with_effects(fit.coef, fit.effects)
    family, probabilities = fit.family, schema.probability_names
    column = column or ("probability" if "probability" in probabilities else "prediction")
    if column not in (choices := ["prediction", *probabilities]):
        raise LinealError(f"--column is one of {', '.join(map(repr, choices))}, not {column!r}.")
    if not schema.classes:
        z = writer.predictor(coef[:, 0], fit.intercept[0])
        chance = f"(1 / (1 + {writer.dialect.odds.format(f'-({z})')}))"
        mean = {"log": writer.dialect.exp.format(z), "logit": chance}.get(family.link, z)
        return writer.guarded(writer.expression(undo, lambda _: mean, len(mean)))
    scores = [schema.class_scores(v) for v in (coef, fit.intercept, np.ones(family.outputs))]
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
        self.schema, self.name, self.dialect = schema, dialect, DIALECTS[dialect]
        self.written = 0
        self.read: dict[str, Column] = {}

    def predictor(self, coef: Floats, intercept: Any, offset_share: Any = 1.0) -> str:
        terms = [f"CAST({self.literal(float(intercept))} AS DOUBLE PRECISION)"]
        terms += map(self.effect, filter(self.matters, lookups(self.schema, coef)))
        for offset in self.schema.offsets:
            terms.append(
                self.expression(call("multiply", float(offset_share), *offset.expressions()))
            )
        return self.dialect.finite.format(_sum(terms))

    def matters(self, lookup: Lookup) -> bool:
        """A term that a lasso dropped does, if its cells can leave a row unscored."""
        return not (self.schema.fills_all and lookup.is_zero) or any(map(is_risky, lookup.numbers))

    def guarded(self, value: str) -> str:
        """NULL for a row with a cell that cannot be read, or that breaks the model's dependence."""
        # The other databases raise an error at text among numbers.
        kinds = ("date", "number") if self.name == "sqlite" else ("date",)
        fillable = (c for c in self.read.values() if c.name in self.schema.optional)
        checks = [self.legible(column) for column in fillable if column.kind in kinds]
        checks += [self.in_zones(c) for c in self.read.values() if c.zones]
        if checks:
            value = f"CASE WHEN {_sum(checks)} = 0 THEN {value} END"
        if (guard := guard_of(self.schema)) is None:
            return value
        weights, constant, tolerance = guard
        effects = (each for each in lookups(self.schema, weights) if not each.is_zero)
        gap = _sum([self.literal(constant), *map(self.effect, effects)])
        return f"CASE WHEN ABS({gap}) <= {self.literal(tolerance)} THEN {value} END"

    def legible(self, column: Column) -> str:
        """0, or NULL for a cell such as $1,250, which must not be filled as if it were a gap."""
        texts = sorted({text.lower() for text in missing_texts(self.schema, column)})
        cell = f"COALESCE(LOWER({self.dialect.text.format(self.quoted(column))}), '')"
        is_gap = f"{cell} IN ({', '.join(map(self.literal, texts))})"
        return f"CASE WHEN {self.parsed(column)} IS NOT NULL OR {is_gap} THEN 0 END"

    def in_zones(self, column: Column) -> str:
        """0, or NULL for a time in another zone than the training rows'."""
        zoned = self.dialect.zoned.format(self.dialect.iso.format(self.quoted(column)))
        return f"CASE WHEN {zoned} AND NOT {self.has_allowed_offset(column)} THEN NULL ELSE 0 END"

    def has_allowed_offset(self, column: Column) -> str:
        """Each change of clocks is written out, since SQLite knows no zones."""
        ahead = f"ROUND(({self.parsed(column, True)} - {self.parsed(column)}) * 1440)"
        changes, *ends = allowed_offsets(column)
        first, *later = map("BETWEEN {:.0f} AND {:.0f}".format, *ends)
        if not later:
            return f"({ahead} {first})"
        cases = [
            f"WHEN lineal_minute >= {change:.0f} THEN lineal_ahead {between}"
            for change, between in zip(changes, later, strict=True)
        ]
        allowed = f"CASE {' '.join(cases[::-1])} ELSE lineal_ahead {first} END"
        # The subquery reads the cell once for all the cases, and LIMIT keeps it from being inlined.
        minute = f"{self.parsed(column)} * 1440 + 1e-6"
        instant = f"SELECT {minute} AS lineal_minute, {ahead} AS lineal_ahead LIMIT 1"
        return f"(SELECT {allowed} FROM ({instant}) AS instant)"

    def effect(self, lookup: Lookup) -> str:
        numbers, keys, table = lookup
        factors = list(map(self.expression, numbers))
        self.written += sum(map(len, factors))
        if self.written > _MOST_TEXT:
            raise LinealError("The terms would take over 64 MB of SQL. Export the model to ONNX.")
        return " * ".join([self.entry(keys, table), *factors])

    def probability(self, code: int, *scores: Floats) -> str:
        """`scores` are the arguments of `predictor`, with a last axis for the classes."""
        others = (at for at in range(len(self.schema.classes)) if at != code)
        gaps = (self.predictor(*(v[..., at] - v[..., code] for v in scores)) for at in others)
        return f"(1 / {_sum(['1', *map(self.dialect.odds.format, gaps)])})"

    def label(self, coef: Floats, intercept: Floats, offset_shares: Floats) -> str:
        scores = list(map(self.predictor, coef.T, intercept, offset_shares))
        cases = zip(scores, map(self.literal, self.schema.labels), strict=True)
        return _case(f"{self.dialect.greatest}({', '.join(scores)})", cases)

    def entry(self, keys: list[Column], table: Floats) -> str:
        if not keys:
            return self.literal(float(table))
        ways = spellings(keys[0])
        if self.name == "duckdb" and keys[0].kind == "text":  # it reads yes and no as booleans
            ways |= _as_booleans(keys[0].levels)
        cases = ((self.literal(way), self.entry(keys[1:], table[at])) for way, at in ways.items())
        name, cell = keys[0].name, self.key(keys[0])
        is_long = self.name == "duckdb" and len(keys) == 1 and len(ways) > _LONGEST_CASE
        found = _map(cell, cases) if is_long else _case(cell, cases)
        if name not in self.schema.optional:
            return found
        other, absent = self.entry(keys[1:], table[UNSEEN]), self.entry(keys[1:], table[ABSENT])
        if absent != other:
            texts = ", ".join(map(self.literal, missing_texts(self.schema, keys[0])))
            is_text = keys[0].kind in ("text", "boolean")
            lacks = f"COALESCE({cell}, '') IN ({texts})" if is_text else f"{cell} IS NULL"
            other = f"CASE WHEN {lacks} THEN {absent} ELSE {other} END"
        return f"COALESCE({found}, {other})"

    def key(self, column: Column) -> str:
        if column not in self.schema.made:
            return self.cell(column)
        source = self.schema.categories[column.name].source
        return self.expression(source, self.unfilled)

    def expression(
        self,
        expression: Expression,
        read: Callable[[str | Clock], str] | None = None,
        size: int = 0,
    ) -> str:
        """`read` gives a column's text in place of its filled cell, and is of about that `size`."""
        if isinstance(expression, str | Clock):
            return (read or self.filled)(expression)
        if isinstance(expression, Holds):
            return self.entry(*level_test(self.schema, expression))
        if isinstance(expression, Lacks):
            return f"CAST({self.cell(self.schema.by_name[expression.column])} IS NULL AS INTEGER)"
        if not isinstance(expression, Call):
            return self.literal(expression)
        template = self.dialect.template(expression.operation)
        if expression.operation == "power" and is_whole(expression.arguments[1]):
            template = "POWER({0}, {1})"
        text = template.format(*(self.expression(a, read, size) for a in expression.arguments))
        if len(text) > _LONGEST_TERM + 4 * size:
            raise LinealError("A term nests too many functions to write as SQL. Export it to ONNX.")
        return text

    def cell(self, column: Column, by_clock: bool = False) -> str:
        self.read[column.name], value = column, self.parsed(column, by_clock)
        for code in missing_numbers(self.schema, column):
            value = f"NULLIF({value}, {self.literal(code)})"
        return value

    def parsed(self, column: Column, by_clock: bool = False) -> str:
        dialect, name = self.dialect, self.quoted(column)
        if column.kind == "date":
            template = dialect.clock if by_clock else dialect.days
            return template.format(name, dialect.iso.format(name))
        if column.kind != "number":
            return dialect.text.format(name)
        if column.duration:
            return dialect.duration.format(name)
        return dialect.number.format(dialect.flag.format(name) if column.is_flag else name)

    def quoted(self, column: Column) -> str:
        mark = self.dialect.quote
        return mark + (column.header or column.name).replace(mark, 2 * mark) + mark

    def unfilled(self, leaf: str | Clock) -> str:
        return self.cell(self.schema.by_name[columns_in(leaf)[0]], isinstance(leaf, Clock))

    def filled(self, leaf: str | Clock) -> str:
        column, value = self.schema.by_name[columns_in(leaf)[0]], self.unfilled(leaf)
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


def _as_booleans(levels: tuple[str, ...]) -> dict[str, int]:
    """What each level becomes in a file where it stands alone, unless two would become the same."""
    words = {at: word for at, level in enumerate(levels) if (word := _YES_NO.get(level.lower()))}
    counts = Counter(words.values())
    return {word: at for at, word in words.items() if counts[word] == 1}


def _case(subject: str, cases: Any) -> str:
    return f"CASE {subject}" + "".join(f"\n    WHEN {a} THEN {b}" for a, b in cases) + " END"


def _map(subject: str, cases: Any) -> str:
    return (
        "MAP_EXTRACT(MAP {" + ",".join(f"\n    {a}: {b}" for a, b in cases) + f"}}, {subject})[1]"
    )


def _sum(terms: list[str]) -> str:
    if len(terms) > _LONGEST_SUM:
        starts = range(0, len(terms), _LONGEST_SUM)
        return _sum([_sum(terms[at : at + _LONGEST_SUM]) for at in starts])
    return "(" + "\n  + ".join(terms) + ")"
