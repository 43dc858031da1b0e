"""How each database writes a cell and each operation. NULL runs through all of them."""

from dataclasses import dataclass

from lineal.terms.expression import HOUR_SLACK

# Where there is no finite value these give NULL, since a database may raise an error.
_TEMPLATES = {
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} / NULLIF({1}, 0))",
    "power": "CASE WHEN {0} > 0 OR ({0} = 0 AND {1} >= 0) OR ({0} < 0 AND {1} = FLOOR({1})) "
    "THEN POWER({0}, {1}) END",
    "log": "CASE WHEN {0} > 0 THEN LN({0}) END",
    "log2": "CASE WHEN {0} > 0 THEN LN({0}) / 0.6931471805599453e0 END",
    "log10": "CASE WHEN {0} > 0 THEN LN({0}) / 2.302585092994046e0 END",
    "log1p": "CASE WHEN ABS({0}) < 1e-8 THEN {0} WHEN {0} > -1 THEN LN(1 + {0}) END",
    "sqrt": "CASE WHEN {0} >= 0 THEN SQRT({0}) END",
    "abs": "ABS({0})",
    "pmax": "CASE {0} >= {1} WHEN TRUE THEN {0} WHEN FALSE THEN {1} END",
    "pmin": "CASE {0} < {1} WHEN TRUE THEN {0} WHEN FALSE THEN {1} END",
    **{
        sign: f"(1e0 * CAST({{0}} {sign} {{1}} AS INTEGER))"
        for sign in ("<", "<=", ">", ">=", "!=")
    },
    "==": "(1e0 * CAST({0} = {1} AS INTEGER))",
    "&": "(1e0 * CAST({0} != 0 AS INTEGER) * CAST({1} != 0 AS INTEGER))",
    "|": "(1e0 * CAST(ABS({0}) + ABS({1}) > 0 AS INTEGER))",
    "weekday": "(FLOOR({0}) + 4 - 7 * FLOOR((FLOOR({0}) + 3) / 7))",
    "hour": f"FLOOR(({{0}} - FLOOR({{0}})) * 24 + {HOUR_SLACK})",
}


@dataclass(frozen=True)
class Dialect:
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
    # The same, less any zone. A TIMESTAMPTZ keeps no clock of its own, and shows the session's.
    clock: str = (
        "CASE WHEN {1} ~ '^[0-9]{{4}}-.*' THEN DATE_PART('epoch', CAST(LEFT({1}, 10) || "
        "REGEXP_REPLACE(SUBSTR({1}, 11), '[-+Z].*', '') AS TIMESTAMP)) / 86400 END"
    )
    # Whether that text has a zone.
    zoned: str = "{0} ~ '^[0-9]{{4}}-.*:.*[-+Z].*'"
    duration: str = "(DATE_PART('epoch', CAST(CAST({0} AS TEXT) AS INTERVAL)) / 86400)"
    number: str = "NULLIF(NULLIF(NULLIF(CAST({0} AS FLOAT8), 'NaN'), 'inf'), '-inf')"
    # A column that may be a BOOLEAN, in a form that `number` takes.
    flag: str = "{0}"
    text: str = (
        "TRIM(CAST({0} AS TEXT), ' ' || CHR(9) || CHR(10) || CHR(13) || CHR(160) || CHR(12288))"
    )
    finite: str = "{0}"
    exp: str = "NULLIF(EXP({0}), 'inf')"
    # An exponential that may be as large as it likes, since a probability divides by it.
    odds: str = "EXP({0})"
    greatest: str = "GREATEST"
    quote: str = '"'
    # Of days since 1970.
    year: str = "DATE_PART('year', DATE '1970-01-01' + CAST(FLOOR({0}) AS INTEGER))"
    month: str = "DATE_PART('month', DATE '1970-01-01' + CAST(FLOOR({0}) AS INTEGER))"

    def template(self, operation: str) -> str:
        """For one of the operations of expressions."""
        return (_TEMPLATES | {"exp": self.exp, "year": self.year, "month": self.month})[operation]


DIALECTS = {
    # SQLite reads an unknown name in double quotes as text, and casts any text to the number 0.
    "sqlite": Dialect(
        # It reads a zone only as +09:00.
        iso="CASE WHEN {0} GLOB '*:*[-+][0-9][0-9]' THEN {0} || ':00' "
        "WHEN {0} GLOB '*:*[-+][0-9][0-9][0-9][0-9]' "
        "THEN SUBSTR({0}, 1, LENGTH({0}) - 2) || ':' || SUBSTR({0}, -2) ELSE {0} END",
        days="CASE WHEN {0} GLOB '????-*' "
        "THEN ROUND((JULIANDAY({1}) - 2440587.5) * 864e5) / 864e5 END",
        clock="CASE WHEN {0} GLOB '????-*' THEN ROUND((JULIANDAY(SUBSTR({0}, 1, 9 + "
        "INSTR(REPLACE(SUBSTR({0}, 11), '-', '+') || '+', '+'))) - 2440587.5) * 864e5) / 864e5 END",
        zoned="{0} GLOB '*:*[-+Z]*'",
        duration="CASE WHEN {0} GLOB '??:??*' "
        "THEN ROUND((JULIANDAY({0}) - JULIANDAY('00:00')) * 864e5) / 864e5 END",
        number="CASE WHEN CAST({0} AS NUMERIC) = {0} AND ABS({0}) < 9e999 THEN {0} * 1e0 END",
        text="TRIM({0}, CHAR(32, 9, 10, 13, 160, 12288))",
        finite="NULLIF(NULLIF({0}, 9e999), -9e999)",
        exp="NULLIF(EXP({0}), 9e999)",
        greatest="MAX",
        quote="`",
        year="(1e0 * STRFTIME('%Y', FLOOR({0}) + 2440588))",
        month="(1e0 * STRFTIME('%m', FLOOR({0}) + 2440588))",
    ),
    # Each NULLIF doubles what DuckDB computes. A remainder by infinity makes an infinity NaN.
    "duckdb": Dialect(
        number="NULLIF(CAST({0} AS FLOAT8) % FLOAT8 'inf', 'NaN')",
        finite="NULLIF({0} % FLOAT8 'inf', 'NaN')",
    ),
    "postgres": Dialect(
        # Its cast to text follows DateStyle, but its JSON is always ISO.
        iso="(TO_JSON({0}) #>> '{{}}')",
        flag="CASE CAST({0} AS TEXT) WHEN 'true' THEN '1' WHEN 'false' THEN '0' "
        "ELSE CAST({0} AS TEXT) END",
        # It raises an error where a number would overflow, and where EXP would underflow.
        exp="CASE WHEN {0} < 709.78 THEN EXP(GREATEST({0}, -700)) END",
        odds="CASE WHEN {0} IS NOT NULL THEN EXP(LEAST(GREATEST({0}, -700), 700)) END",
    ),
}
