"""Formulas: a small closed grammar that is parsed into data, and never evaluated.

formula = target "~" sum ["|" name {"+" name}]
sum     = ["-"] product {("+" | "-") product}, where a product may be 0, 1 or an offset
product = term {("*" | "/") term}   term = power {(":" | "%in%") power}
power   = atom ["^" count]          atom = name | "." | call | "(" sum ")"
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain

from lineal.errors import LinealError
from lineal.limits import MAX_FACTORS, MAX_TERMS
from lineal.reading.names import clean
from lineal.terms.factors import AnyFactor, Effect, Levels, Power, Single
from lineal.terms.functions import FactorReader
from lineal.terms.tokens import NUMERAL, Tokens

# Keyed by their factors, because a:b and b:a are one effect.
_Effects = dict[frozenset[AnyFactor], Effect]
_ARITHMETIC = "Arithmetic and comparisons go inside I(), as in I(x / 1000) or I(x > 0)"
_ONE_TARGET = (
    "The target is made from one column, as in log(y + 1). For a rate, add offset(log(t)) on the "
    "right; for a share of trials, give --trials"
)


@dataclass(frozen=True)
class Formula:
    """A plain name is a `Power` until its column turns out to hold levels."""

    target: Single
    effects: list[Effect]
    intercept: bool = True
    offsets: tuple[Single, ...] = ()
    # The baselines that were asked for, by column.
    references: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # Whether the target was written as C(y).
    has_classes: bool = False
    # The columns after |.
    absorbed: tuple[str, ...] = ()

    @property
    def factors(self) -> list[AnyFactor]:
        """Those of the effects and the offsets, each once."""
        return list(dict.fromkeys(chain(*self.effects, self.offsets)))

    @property
    def columns(self) -> list[str]:
        """The raw columns that they read, in order."""
        return list(dict.fromkeys(name for factor in self.factors for name in factor.inputs))


def parse_formula(
    text: str, find: Callable[[str], str] = clean, others: Sequence[str] = ()
) -> Formula:
    """`find` gives a name as the table spells it, and `others` are the columns behind "."."""
    if not isinstance(text, str):
        raise LinealError(f'A formula is text, such as "y ~ a + b", not {text!r}.')
    return _Parser(Tokens(text, find), others).formula()


class _Parser:
    def __init__(self, tokens: Tokens, others: Sequence[str]) -> None:
        self.tokens, self.others, self.reader = tokens, others, FactorReader(tokens)
        self.intercept = True
        self.offsets: list[Single] = []

    def formula(self) -> Formula:
        tokens = self.tokens
        target, has_classes = self.target()
        if tokens.peek() == "/" and not NUMERAL.fullmatch(tokens.peek(1)):
            tokens.fail(_ONE_TARGET)
        if tokens.peek() in ("+", "-", "*", "/", "^", "<", ">", "<=", ">=", "=="):
            tokens.fail(f"Expected ~ here. {_ARITHMETIC}")
        tokens.expect("~")
        effects = sorted(self.sum().values(), key=len)
        absorbed = self.absorbed() if tokens.accept("|") else ()
        if tokens.peek():
            self.unexpected()
        offsets, references = tuple(dict.fromkeys(self.offsets)), self.reader.references
        return Formula(target, effects, self.intercept, offsets, references, has_classes, absorbed)

    def absorbed(self) -> tuple[str, ...]:
        tokens, names = self.tokens, list[str]()
        while not names or tokens.accept("+"):
            if tokens.function in ("C", "factor"):
                tokens.take()
                with tokens.brackets():
                    names.append(tokens.column())
            else:
                names.append(tokens.column())
        if tokens.peek():
            tokens.fail(
                "Only columns are absorbed, with + between them. For a combination such as "
                "firm^year, add a column that names it"
            )
        return tuple(dict.fromkeys(names))

    def target(self) -> tuple[Single, bool]:
        target, *powers = self.reader.factors()
        if isinstance(target, Levels) and target.expression is None:
            return Power(target.column), True
        if isinstance(target, Levels):
            self.tokens.fail(
                "Classes come from a column, and --positive picks one of two. For a linear model "
                "of a comparison, write I(1 * (y > 0))",
                0,
            )
        if powers or not isinstance(target, Single) or len(target.inputs) > 1:
            self.tokens.fail(_ONE_TARGET, 0)
        return target, False

    def sum(self) -> _Effects:
        tokens, effects = self.tokens, _Effects()
        sign = tokens.accept("+", "-") or "+"
        while sign:
            if constant := tokens.accept("0", "1"):
                self.intercept = (constant == "1") == (sign == "+")
            elif sign == "-":
                for key in self.product():
                    effects.pop(key, None)
            elif tokens.function == "offset" and not tokens.depth:
                tokens.take()
                with tokens.brackets():
                    self.offsets.append(self.reader.argument().as_number())
            else:
                effects.update({k: v for k, v in self.product().items() if k not in effects})
            self.check_size(len(effects))
            sign = tokens.accept("+", "-")
        return effects

    def product(self) -> _Effects:
        left = self.term()
        while sign := self.tokens.accept("*", "/"):
            if self.tokens.peek().replace(".", "").isdigit():
                self.tokens.fail(_ARITHMETIC)
            right = self.term()
            if sign == "*":
                added = [*right.values(), *self.crossed(left, right).values()]
            else:
                outer = reduce(self.crossed, _by_variable(chain(*left.values())), _keyed([()]))
                added = list(self.crossed(outer, right).values())
            left = _keyed([*left.values(), *added])
        return left

    def term(self) -> _Effects:
        left = self.power()
        while self.tokens.accept(":", "%in%"):
            left = self.crossed(left, self.power())
        return left

    def power(self) -> _Effects:
        tokens, is_group = self.tokens, self.tokens.peek() in ("(", ".")
        effects = atom = self.atom()
        if tokens.peek() == "^" and not is_group:
            tokens.fail("Write a power as I(x^2), or all the powers as poly(x, k)")
        if not tokens.accept("^"):
            return effects
        if not (order := tokens.accept(*map(str, range(1, MAX_FACTORS + 1)))):
            tokens.fail(f"In (a + b)^k, the number is a whole one from 1 to {MAX_FACTORS}")
        for _ in range(int(order) - 1):
            # A polynomial is one variable, so its powers are not crossed with each other.
            crossed = self.crossed(effects, atom).values()
            effects = _keyed(
                e for e in crossed if len({(type(f), f.variable) for f in e}) == len(e)
            )
        return effects

    def atom(self) -> _Effects:
        tokens = self.tokens
        if tokens.accept("."):
            return _keyed((Power(name),) for name in self.others)
        if tokens.peek() != "(":
            return _keyed((factor,) for factor in self.reader.factors())
        with tokens.brackets():
            effects = self.sum()
            if tokens.peek() not in (")", ""):
                self.unexpected()
        return effects

    def crossed(self, left: _Effects, right: _Effects) -> _Effects:
        self.check_size(len(left) * len(right))
        effects = _keyed(tuple(dict.fromkeys(a + b)) for a in left.values() for b in right.values())
        if any(len(key) > MAX_FACTORS for key in effects):
            self.tokens.fail(
                f"An interaction has at most {MAX_FACTORS} columns", self.tokens.at - 1
            )
        return effects

    def unexpected(self) -> None:
        tokens = self.tokens
        if tokens.peek() == "|":
            tokens.fail(
                "There are no random effects: write the group as a category, or give --cluster. "
                "Absorbed effects go last and outside brackets, as in y ~ x | firm"
            )
        if tokens.peek() in ("<", ">", "<=", ">=", "==", "!=", "&"):
            tokens.fail(_ARITHMETIC)
        tokens.fail("Expected + - * or : here. Put a name with spaces or signs in backticks")

    def check_size(self, size: int) -> None:
        if size > MAX_TERMS:
            problem = f"It expands past {MAX_TERMS:,} terms. Use fewer interactions"
            self.tokens.fail(problem, self.tokens.at - 1)


def _by_variable(factors: Iterable[AnyFactor]) -> Iterable[_Effects]:
    """The powers of a polynomial stay together, so that they are not crossed with each other."""
    found: dict[tuple[type, str], _Effects] = {}
    for factor in factors:
        found.setdefault((type(factor), factor.variable), {}).update(_keyed([(factor,)]))
    return found.values()


def _keyed(effects: Iterable[Effect]) -> _Effects:
    keyed: _Effects = {}
    for effect in effects:
        keyed.setdefault(frozenset(effect), effect)
    return keyed
