"""Read an equation in named coefficients. It is parsed as data, and nothing in it is run."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from typing import NoReturn

import numpy as np

from lineal.data import Floats
from lineal.errors import LinealError
from lineal.limits import MAX_NESTING
from lineal.notes import quote
from lineal.reading.names import clean
from lineal.terms.tokens import NUMERAL

# What may follow a name, and what an unknown one is taken to be.
_BOUNDARY = re.compile(r"[\s+\-*/=)]|$")
_WORD = re.compile(r"(\[[^\]]*\]|(?<=\w)\([^)]*\)|[^\s+\-*/=()])+")
_OPERATION = re.compile(r"^(exp|log|log2|log10|sqrt|abs)\(|\^")
_LARGEST = 1e150


class EquationReader:
    """`positions` has each name's place among the coefficients, or None if it is always zero.

    A name may hold any character, so the longest that fits is taken. Backticks settle a doubt.
    A product or ratio of coefficients is read as its tangent at `coef`, which is the delta method.
    """

    def __init__(self, positions: Mapping[str, int | None], coef: Floats) -> None:
        self._positions, self._point = positions, np.append(coef, 1.0)
        # The coefficients that any equation so far has multiplied or divided by others.
        self.curved = np.zeros(len(coef), bool)
        self._lengths = sorted(set(map(len, positions)), reverse=True)
        self._text, self._at = "", 0

    @np.errstate(all="ignore")
    def read(self, text: str) -> Floats:
        """Left less right: each coefficient's factor, then the constant. `a` means `a = 0`."""
        self._text, self._at = clean(text), 0
        form = self._sum(0)
        if self._take("==", "="):
            form = form - self._sum(0)
        if self._text[self._at :].strip():
            self._refuse(f"cannot be read from {quote(self._text[self._at :].strip())} on")
        if not (np.abs(form) < _LARGEST).all():
            self._refuse("has a number that is not finite, or too large to square")
        if np.abs(form[:-1]).max() < 1 / _LARGEST:
            self._refuse("says nothing of any coefficient")
        return form

    def _sum(self, depth: int) -> Floats:
        total = self._product(depth)
        while sign := self._take("+", "-"):
            total = total + self._product(depth) * (1 if sign == "+" else -1)
        return total

    def _product(self, depth: int) -> Floats:
        left = self._operand(depth)
        while operator := self._take("*", "/"):
            right = self._operand(depth)
            if not right[:-1].any():
                left = left * right[-1] if operator == "*" else left / right[-1]
            elif operator == "*" and not left[:-1].any():
                left = right * left[-1]
            else:
                left = self._tangent(left, operator, right)
        return left

    def _tangent(self, left: Floats, operator: str, right: Floats) -> Floats:
        self.curved |= (left[:-1] != 0) | (right[:-1] != 0)
        a, b = left @ self._point, right @ self._point
        if operator == "*":
            form, constant = left * b + right * a, -a * b
        else:
            form, constant = (left - right * (a / b)) / b, a / b
        form[-1] += constant
        return form

    def _operand(self, depth: int) -> Floats:
        if depth > MAX_NESTING:
            self._refuse(f"is nested over {MAX_NESTING} deep")
        form = np.zeros_like(self._point)
        if self._take("`"):
            name, closed, _ = self._text[self._at :].partition("`")
            if not closed:
                self._refuse("has a backtick that is not closed")
            self._at += len(name) + 1
        else:
            name, digits = self._longest_name(), NUMERAL.match(self._text, self._at)
            if digits and len(digits[0]) >= len(name):
                form[-1], self._at = float(digits[0]), digits.end()
                return form
            if not name:
                return self._nested(depth)
            self._at += len(name)
        if name not in self._positions:
            self._refuse_name(name)
        if (position := self._positions[name]) is not None:
            form[position] = 1.0
        return form

    def _nested(self, depth: int) -> Floats:
        if sign := self._take("+", "-"):
            return self._operand(depth + 1) * (1 if sign == "+" else -1)
        if not self._take("("):
            if word := _WORD.match(self._text, self._at):
                self._refuse_name(word[0])
            self._refuse("lacks a term or a number")
        form = self._sum(depth + 1)
        if not self._take(")"):
            self._refuse("has a bracket that is not closed")
        return form

    def _longest_name(self) -> str:
        text, at = self._text, self._at
        names = (text[at : at + n] for n in self._lengths if _BOUNDARY.match(text, at + n))
        return next((name for name in names if name in self._positions), "")

    def _take(self, *marks: str) -> str | None:
        while self._text[self._at : self._at + 1].isspace():
            self._at += 1
        mark = next((mark for mark in marks if self._text.startswith(mark, self._at)), None)
        self._at += len(mark or "")
        return mark

    def _refuse_name(self, name: str) -> NoReturn:
        folded = {in_any_order(known.casefold()): known for known in self._positions}
        nearest = folded[get_close_matches(in_any_order(name.casefold())[:200], folded, 1, 0.0)[0]]
        message = f"The model has no term {quote(name)}. Did you mean {quote(nearest)}?"
        if _OPERATION.search(name):
            message += " Coefficients take only + - * /, and no functions or powers."
        raise LinealError(message)

    def _refuse(self, problem: str) -> NoReturn:
        raise LinealError(
            f"The hypothesis {quote(self._text)} {problem}. Write one such as 'a + 2*b = 1'."
        )


def in_any_order(term: str) -> str:
    """One spelling for `a:b` and `b:a`."""
    return ":".join(sorted(term.split(":")))
