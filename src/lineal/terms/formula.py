"""Formulas: a small closed grammar that is parsed into data, and never evaluated.

formula = target "~" sum            product = term {"*" term}
sum     = ["-"] product {("+" | "-") product}, where a product may be 0 or 1
term    = atom {":" atom}           atom = name | "." | call | "(" sum ")"
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NoReturn

from lineal.errors import LinealError
from lineal.limits import MAX_FACTORS, MAX_NESTING, MAX_TERMS
from lineal.notes import listing
from lineal.reading.names import clean
from lineal.terms.factors import FUNCTIONS, AnyFactor, Effect, Power, Transformed

_TOKEN = re.compile(r"`[^`]+`|[^\s`~+\-*:(),^/|=;'\"\[\]{}<>!&%$@\\]+|\S")
# Keyed by their factors, because a:b and b:a are one effect.
_Effects = dict[frozenset[AnyFactor], Effect]


@dataclass(frozen=True)
class Formula:
    """A plain name is a `Power` until its column turns out to hold levels."""

    target: Power | Transformed
    effects: list[Effect]
    intercept: bool = True
    offsets: tuple[Power | Transformed, ...] = ()

    @property
    def columns(self) -> list[str]:
        """The columns that the effects and the offsets read, in order."""
        return list(dict.fromkeys(factor.column for factor in chain(*self.effects, self.offsets)))


def parse_formula(
    text: str, find: Callable[[str], str] = clean, others: Sequence[str] = ()
) -> Formula:
    """`find` gives a name as the table spells it, and `others` are the columns behind "."."""
    if not isinstance(text, str):
        raise LinealError(f'A formula is text, such as "y ~ a + b", not {text!r}.')
    return _Parser(text, find, others).formula()


class _Parser:
    def __init__(self, text: str, find: Callable[[str], str], others: Sequence[str]) -> None:
        self.text, self.find, self.others = text, find, others
        self.tokens = [(match[0], match.start()) for match in _TOKEN.finditer(text)]
        self.tokens.append(("", len(text)))
        self.at = self.depth = 0
        self.intercept = True

    def formula(self) -> Formula:
        target, *powers = self.factors()
        if powers or not isinstance(target, Power | Transformed):
            self.fail("The target is a column, its log or its sqrt", 0)
        self.expect("~")
        effects = sorted(self.sum().values(), key=len)
        if self.next:
            self.fail("Expected + - * or : here. Put a name with spaces or signs in backticks")
        return Formula(target, effects, self.intercept)

    def sum(self) -> _Effects:
        effects: _Effects = {}
        sign = self.accept("+", "-") or "+"
        while sign:
            if constant := self.accept("0", "1"):
                self.intercept = (constant == "1") == (sign == "+")
            elif sign == "+":
                effects.update({k: v for k, v in self.product().items() if k not in effects})
            else:
                for key in self.product():
                    effects.pop(key, None)
            self.check_size(len(effects))
            sign = self.accept("+", "-")
        return effects

    def product(self) -> _Effects:
        left = self.term()
        while self.accept("*"):
            right = self.term()
            left = _keyed(chain(left.values(), right.values(), self.crossed(left, right).values()))
        return left

    def term(self) -> _Effects:
        left = self.atom()
        while self.accept(":"):
            left = self.crossed(left, self.atom())
        return left

    def crossed(self, left: _Effects, right: _Effects) -> _Effects:
        self.check_size(len(left) * len(right))
        effects = _keyed(tuple(dict.fromkeys(a + b)) for a in left.values() for b in right.values())
        if any(len(key) > MAX_FACTORS for key in effects):
            self.fail(f"An interaction has at most {MAX_FACTORS} columns", self.at - 1)
        return effects

    def atom(self) -> _Effects:
        if self.accept("."):
            return _keyed((Power(name),) for name in self.others)
        if not self.accept("("):
            return _keyed((factor,) for factor in self.factors())
        self.depth += 1
        if self.depth > MAX_NESTING:
            self.fail(f"Brackets nest at most {MAX_NESTING} deep")
        effects = self.sum()
        self.depth -= 1
        self.expect(")")
        return effects

    def factors(self) -> list[AnyFactor]:
        if not self.next or self.tokens[self.at + 1][0] != "(":
            return [Power(self.name())]
        if not (name := self.accept(*FUNCTIONS)):
            self.fail(
                f"The functions are {listing([each.usage for each in FUNCTIONS.values()], 99)}"
            )
        self.expect("(")
        function, column, numbers = FUNCTIONS[name], self.name(), []
        if function.most:
            self.expect(",")
            if not (number := self.accept(*map(str, range(1, function.most + 1)))):
                self.fail(
                    f"In {function.usage}, the number is a whole one from 1 to {function.most}"
                )
            numbers.append(int(number))
        self.expect(")")
        return function.make(column, *numbers)

    def name(self) -> str:
        token = self.next
        quoted = len(token) > 2 and token[0] == "`"
        if not quoted and (token.isdigit() or not re.search(r"\w", token)):
            self.fail("Expected a column here. Put a name with spaces or signs in backticks")
        self.at += 1
        return self.find(token.strip("`"))

    @property
    def next(self) -> str:
        return self.tokens[self.at][0]

    def accept(self, *choices: str) -> str:
        token = self.next if self.next in choices else ""
        self.at += bool(token)
        return token

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(f"Expected {token} here")

    def check_size(self, size: int) -> None:
        if size > MAX_TERMS:
            self.fail(f"It expands past {MAX_TERMS:,} terms. Use fewer interactions", self.at - 1)

    def fail(self, problem: str, at: int | None = None) -> NoReturn:
        token, place = self.tokens[self.at if at is None else at]
        if token == "^":
            problem = "Write powers as poly(x, k)"
        start = max(0, place - 50)
        shown = "".join(c if c.isprintable() else " " for c in self.text[start : place + 24])
        raise LinealError(
            f"Cannot read the formula at character {place + 1}. {problem}.\n"
            f"  {shown}\n  {' ' * (place - start)}^"
        )


def _keyed(effects: Iterable[Effect]) -> _Effects:
    keyed: _Effects = {}
    for effect in effects:
        keyed.setdefault(frozenset(effect), effect)
    return keyed
