"""The functions of a formula, each read into factors."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from lineal.limits import MAX_DF, MAX_POWER
from lineal.reading.cells import level_of
from lineal.terms.arithmetic import TRUTHS, Arithmetic
from lineal.terms.expression import COMPARISONS, Call, Expression, Holds, call, columns_in
from lineal.terms.factors import AnyFactor, Computed, Levels, Power, Single, Spline, Style
from lineal.terms.tokens import NUMERAL, Tokens

_Item = TypeVar("_Item")
_CATEGORIES = ("C", "factor", "as.factor", "relevel")
_STYLES: dict[str, Style | None] = {"month": "month", "weekday": "weekday", "hour": None}
_STYLES |= dict.fromkeys((*COMPARISONS, "&", "|"), "boolean")


class Written(NamedTuple):
    """An expression, and how the formula has it."""

    text: str
    expression: Expression

    def as_number(self) -> Single:
        """One column of numbers."""
        return Power(self.expression) if isinstance(self.expression, str) else Computed(*self)

    def as_levels(self) -> Levels:
        """A level for each of its values."""
        if isinstance(self.expression, str):
            return Levels(self.expression)
        operation = self.expression.operation if isinstance(self.expression, Call) else "=="
        return Levels(self.text, expression=self.expression, style=_STYLES.get(operation))

    @property
    def is_category(self) -> bool:
        """As in R, a comparison is one, and not a number."""
        made = self.expression
        return isinstance(made, Holds) or (isinstance(made, Call) and made.operation in _STYLES)


class FactorReader:
    """`references` gathers the levels that the formula puts first, by column."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.references: dict[str, tuple[str, ...]] = {}
        self._meanings: dict[str, Expression] = {}

    def factors(self) -> list[AnyFactor]:
        """A name or a call. A plain name is a `Power` until its column turns out to hold levels."""
        tokens, name = self.tokens, self.tokens.function
        if not name:
            return [Power(tokens.column())]
        if name in _CATEGORIES:
            return [self._category()]
        if name in ("poly", "ns"):
            return self._polynomial() if name == "poly" else [self._spline()]
        written = self.argument(whole=False)
        if name == "I" and isinstance(written.expression, str):  # as in R, x:I(x) is a square
            return [Computed(*written)]
        return [written.as_levels() if written.is_category else written.as_number()]

    def argument(self, whole: bool = True) -> Written:
        """A `whole` expression, or else one call."""
        start, reader = self.tokens.at, Arithmetic(self.tokens)
        expression = reader.expression() if whole else reader.operand()
        if not columns_in(expression):
            self.tokens.fail("This reads no column", start)
        text = self.tokens.since(start)
        if self._meanings.setdefault(text, expression) != expression:
            self.tokens.fail(f"Two terms would be called {text}. Rename a column in them", start)
        return Written(text, expression)

    def _category(self) -> Levels:
        tokens = self.tokens
        tokens.take()
        with tokens.brackets():
            inner = tokens.function in _CATEGORIES
            factor = self._category() if inner else self.argument().as_levels()
            first = self._first_levels() if tokens.accept(",") else ()
            if first and self.references.setdefault(factor.column, first) != first:
                problem = "This category was given another baseline or order before"
                tokens.fail(problem, tokens.at - 1)
        return factor

    def _first_levels(self) -> tuple[str, ...]:
        tokens = self.tokens
        if tokens.accept("Treatment", "contr.treatment"):
            if tokens.peek() != "(":
                return ()
            with tokens.brackets():
                return () if tokens.peek() == ")" else self._first_levels()
        if self._keyword("levels"):
            return self._vector(self._level)
        self._keyword("ref", "reference", "base")
        return (self._level(),)

    def _level(self) -> str:
        tokens = self.tokens
        if (text := tokens.quoted()) is not None:
            return text
        if tokens.peek() in TRUTHS:
            return tokens.take().title()
        if tokens.peek() != "-" and not NUMERAL.fullmatch(tokens.peek()):
            usage = 'C(x), C(x, ref="a") or C(x, levels=c("a", "b"))'
            tokens.fail(f"Levels are set against a baseline: write {usage}, with quotes")
        return level_of(Arithmetic(tokens).number())

    def _polynomial(self) -> list[AnyFactor]:
        tokens = self.tokens
        tokens.take()
        with tokens.brackets():
            text, x = written = self.argument()
            self._comma("poly(x, 2)")
            self._keyword("degree")
            if tokens.peek(1) == "," and not tokens.peek().isdigit():
                tokens.fail("For a surface in two columns, write poly(a, 2) + poly(b, 2) + a:b")
            degree = self._count("poly(x, k)", MAX_POWER)
            if tokens.accept(",") and not (
                self._keyword("raw") and tokens.accept("TRUE", "True", "T")
            ):
                tokens.fail("Write poly(x, k), which gives the raw powers of one column")
        if isinstance(x, str):
            return [Power(x, power) for power in range(1, degree + 1)]
        base = f"({text})" if {" ", "^", "-"} & set(text) else text
        powers = range(2, degree + 1)
        higher = (Computed(f"{base}^{k}", call("power", x, float(k)), text) for k in powers)
        return [written.as_number(), *higher]

    def _spline(self) -> Spline:
        tokens, start = self.tokens, self.tokens.at
        tokens.take()
        with tokens.brackets():
            text, x = self.argument()
            self._comma("ns(x, 4)")
            knots = self._knots() if self._keyword("knots") else ()
            self._keyword("df")
            df = len(knots) + 1 if knots else self._count("ns(x, df)", MAX_DF)
            if tokens.peek() == "," or df > MAX_DF:
                tokens.fail(f"Write ns(x, 4) or ns(x, knots = c(1, 5)), with under {MAX_DF} knots")
        return Spline(tokens.since(start) if knots else f"ns({text}, {df})", x, df, knots)

    def _knots(self) -> tuple[float, ...]:
        return tuple(sorted(self._vector(Arithmetic(self.tokens).number)))

    def _vector(self, read: Callable[[], _Item]) -> tuple[_Item, ...]:
        """R's c(a, b), Python's [a, b] or (a, b), or one item."""
        tokens = self.tokens
        tokens.accept("c")
        opening, items = tokens.accept("(", "["), [read()]
        while opening and tokens.accept(","):
            items.append(read())
        if opening:
            tokens.expect(")" if opening == "(" else "]")
        return tuple(items)

    def _comma(self, usage: str) -> None:
        if not self.tokens.accept(","):
            self.tokens.fail(f"Expected , here, as in {usage}")

    def _keyword(self, *names: str) -> bool:
        return self.tokens.peek(1) == "=" and bool(
            self.tokens.accept(*names) and self.tokens.take()
        )

    def _count(self, usage: str, most: int) -> int:
        if not (number := self.tokens.accept(*map(str, range(1, most + 1)))):
            self.tokens.fail(f"In {usage}, the number is a whole one from 1 to {most}")
        return int(number)
