"""The arithmetic inside a formula's functions, parsed into an expression with R's precedence."""

import math
from typing import NoReturn

from lineal.limits import MAX_OPERATIONS
from lineal.reading.dates import read_iso
from lineal.reading.names import clean
from lineal.terms.expression import (
    CALENDAR,
    COMPARISONS,
    OPERATIONS,
    Call,
    Clock,
    Expression,
    Holds,
)
from lineal.terms.tokens import NUMERAL, Tokens

# How tightly each sign binds, and its operation.
_SIGNS = {
    "|": (1, "|"),
    "&": (2, "&"),
    **{sign: (3, sign) for sign in COMPARISONS},
    "+": (4, "add"),
    "-": (4, "subtract"),
    "*": (5, "multiply"),
    "/": (5, "divide"),
    "^": (6, "power"),
}
_PLAIN = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "pmax", "pmin", *CALENDAR)
_FUNCTIONS = {name: name for name in _PLAIN} | {
    "power": "power",
    "maximum": "pmax",
    "minimum": "pmin",
}
TRUTHS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}
_TEXT = (
    'Text is for a level, as in I(g == "a"), or for a date or a time with no zone, as in '
    'I(d >= "2024-01-31")'
)
_EMPTY = "An empty cell is missing. --missing fill gives such cells a level of their own"
# What to write for the functions of R and patsy that are not here.
_INSTEAD = {
    ("bs", "cr", "cc", "s", "rcs", "lo", "te"): "For a smooth curve, write ns(x, 4)",
    ("scale", "center", "standardize", "mean", "sd", "std"): (
        "Write x alone, or give the numbers, as in I((x - 50) / 10)"
    ),
    ("cut", "ifelse", "where"): "Write comparisons, as in I(x > 10) + I(x > 20) or I(x * (x > 0))",
    ("cbind",): "Name the successes alone, and give --trials a column of successes plus failures",
    ("ordered", "interaction"): "Write C(x) for a category, and a:b for the cells of two",
    (
        "as.numeric",
        "as.integer",
    ): "Write a column of numbers alone, and a comparison as I(1 * (x > 0))",
    ("strata",): "Write the group as a category, or give --cluster",
    ("Error",): "Write its terms in the formula, as in B*V, and give `lineal anova --error B:V`",
    (
        "lag",
        "lead",
        "diff",
        "l",
        "L",
        "shift",
    ): "A term reads one row. Make a lag as a column first",
    ("offset",): "An offset is added by itself, as in y ~ x + offset(log(t))",
    (
        "C",
        "factor",
        "poly",
        "ns",
    ): "This function makes several terms, so it cannot be inside another",
}


class Arithmetic:
    """Reads one expression, of at most `MAX_OPERATIONS`."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens, self.size = tokens, 0

    def expression(self, least: int = 1) -> Expression:
        """Up to the first sign that binds less tightly than `least`."""
        tokens, left = self.tokens, self.operand()
        while _SIGNS.get(tokens.peek(), (0,))[0] >= least:
            binding, operation = _SIGNS[tokens.take()]
            if operation in ("==", "!=") and isinstance(left, str) and (level := self._level()):
                holds = Holds(left, level)
                left = holds if operation == "==" else self._call("==", holds, 0.0)
                continue
            if operation in COMPARISONS and isinstance(left, str) and self._is_date():
                left = Clock(left)
            with tokens.nested():
                right = self.expression(binding + (operation != "power"))
            left = self._call(operation, left, right)
            if operation in COMPARISONS and tokens.peek() in COMPARISONS:
                tokens.fail("Join two comparisons with &, as in I(0 < x & x < 5)")
        if tokens.peek() == "%":
            tokens.fail("There is no %% or %/%. Make that column first")
        if tokens.peek() == "%in%":
            tokens.fail('Write I(g == "a" | g == "b")')
        return left

    def operand(self) -> Expression:
        """A number, a column, a call or what is in brackets, with any sign before it."""
        tokens, start = self.tokens, self.tokens.at
        if sign := tokens.accept("-", "+", "!"):
            with tokens.nested():
                inner = self.expression(_SIGNS["==" if sign == "!" else "^"][0])
            if sign == "!":
                return self._call("==", inner, 0.0)
            return inner if sign == "+" else self._call("multiply", -1.0, inner)
        if tokens.function not in ("", "Q"):
            return self._function()
        if tokens.peek() == "(":
            with tokens.brackets():
                return self.expression()
        if (text := tokens.quoted()) is not None:
            if (day := read_iso(text)) is None or text.endswith("Z"):
                tokens.fail(_TEXT, start)
            return float(day)
        if tokens.peek() in TRUTHS:
            return TRUTHS[tokens.take()]
        return self.number() if NUMERAL.fullmatch(tokens.peek()) else tokens.column()

    def number(self) -> float:
        """A constant, which may have a minus."""
        sign = -1 if self.tokens.accept("-") else 1
        if not NUMERAL.fullmatch(self.tokens.peek()) or math.isinf(float(self.tokens.peek())):
            self.tokens.fail("Expected a number here")
        return sign * float(self.tokens.take())

    def _level(self) -> str | None:
        """Text in quotes that is not a date."""
        if self._is_date() or (text := self.tokens.quoted()) is None:
            return None
        return clean(text) or self.tokens.fail(_EMPTY, self.tokens.at - 1)

    def _is_date(self) -> bool:
        return read_iso(self.tokens.peek()[1:-1]) is not None

    def _function(self) -> Expression:
        tokens, name = self.tokens, self.tokens.function
        if name != "I" and name not in _FUNCTIONS:
            self._unknown(name)
        tokens.take()
        with tokens.brackets():
            arguments = [self.expression()]
            if name != "I" and OPERATIONS[_FUNCTIONS[name]].arity == 2:
                tokens.expect(",")
                arguments.append(self.expression())
            if name == "log" and tokens.peek() == ",":
                tokens.fail("For another base, write log2(x), log10(x) or I(log(x) / log(3))")
        return arguments[0] if name == "I" else self._call(_FUNCTIONS[name], *arguments)

    def _unknown(self, name: str) -> NoReturn:
        known = f"The functions are I, C, poly, ns, offset, {', '.join(_PLAIN)}"
        self.tokens.fail(next((hint for names, hint in _INSTEAD.items() if name in names), known))

    def _call(self, operation: str, *arguments: Expression) -> Call:
        self.size += 1
        if self.size > MAX_OPERATIONS:
            self.tokens.fail(f"An expression has at most {MAX_OPERATIONS} operations")
        return Call(operation, arguments)
