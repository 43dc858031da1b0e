"""The schema: plain data that says how a table's columns become the columns of X and y."""

from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any, Literal

from lineal.data.lazy import lazy
from lineal.limits import MAX_FACTORS, MAX_POWER, MAX_TERMS
from lineal.reading.column import Column, require

Transform = Literal["identity", "log", "sqrt", "levels"]


@dataclass(frozen=True)
class Factor:
    """`transform(column) ** power`; or, for "levels", an indicator for each level from `first`.

    In a `Term`, `level` names the one indicator.
    """

    column: str
    transform: Transform = "identity"
    power: int = 1
    first: Literal[0, 1] = 0
    level: str | None = None

    @property
    def name(self) -> str:
        """As in `x`, `log(x)`, `x^2` and `city[Seoul]`."""
        if self.transform == "levels":
            return self.column if self.level is None else f"{self.column}[{self.level}]"
        name = self.column if self.transform == "identity" else f"{self.transform}({self.column})"
        return name if self.power == 1 else f"{name}^{self.power}"


# A product of factors. An effect gives a term for each combination of its factors' levels.
Effect = tuple[Factor, ...]
Term = tuple[Factor, ...]


def name_of(factors: Effect) -> str:
    """The name of an effect or a term."""
    return ":".join(factor.name for factor in factors)


@dataclass(frozen=True)
class Schema:
    """Learned at fit, applied at predict, and saved as data."""

    target: Column
    columns: tuple[Column, ...]
    effects: tuple[Effect, ...]
    intercept: bool = True
    # In the order of their codes; of two, the positive one is last. Empty for a linear model.
    classes: tuple[str, ...] = ()
    target_transform: Transform = "identity"
    weights: str | None = None

    def __post_init__(self) -> None:
        """A schema may come from a file, so it checks what types cannot say."""
        require(len(self.by_name) == len(self.columns), "a column is listed twice")
        require(len(self.classes) != 1, "it has one class")
        require(self.classes or self.target.kind != "text", "a text target has no classes")
        require(self.target_transform != "levels", "its target has no such transform")
        replace(self.target, levels=self.classes)  # classes obey the rules for levels
        for effect in self.effects:
            require(1 <= len(effect) <= MAX_FACTORS, "an effect is empty or too long")
            for factor in effect:
                require(factor.column in self.by_name, "a term has no column")
                column = self.by_name[factor.column]
                numeric = column.kind in ("number", "date") and 1 <= factor.power <= MAX_POWER
                fits = column.levels if factor.transform == "levels" else numeric
                require(fits, "a term does not fit its column")
        counted = {f.column for effect in self.effects for f in effect if f.transform != "levels"}
        filled = {column.name for column in self.columns if column.fill is not None}
        require(filled <= counted, "a category has a fill")
        require(self.p <= MAX_TERMS, "it has too many terms")

    @lazy
    def by_name(self) -> dict[str, Column]:
        """The columns that the terms read."""
        return {column.name: column for column in self.columns}

    @property
    def family(self) -> str:
        """Either "linear" or "logistic"."""
        return "logistic" if self.classes else "linear"

    @property
    def target_name(self) -> str:
        """What the model predicts, as in `price` or `log(price)`."""
        return Factor(self.target.name, self.target_transform).name

    @property
    def labels(self) -> list[Any]:
        """The classes as the text, booleans or numbers that the target holds."""
        return [self.target.value_of(label) for label in self.classes]

    @lazy
    def spans(self) -> tuple[range, ...]:
        """For each effect, the positions of its terms."""
        spans = [range(0)]
        for effect in self.effects:
            width = prod(len(self.levels_of(f)) for f in effect if f.transform == "levels")
            spans.append(range(spans[-1].stop, spans[-1].stop + width))
        return tuple(spans[1:])

    @property
    def p(self) -> int:
        """The number of terms, without the intercept."""
        return self.spans[-1].stop if self.spans else 0

    @property
    def terms(self) -> list[Term]:
        """The columns of X. Within an effect, the last factor's level changes fastest."""
        return [term for effect in self.effects for term in product(*map(self._choices, effect))]

    @lazy
    def term_names(self) -> tuple[str, ...]:
        """The name of each column of X."""
        return tuple(map(name_of, self.terms))

    @property
    def categories(self) -> dict[str, range]:
        """The positions of the terms of each effect that has levels, for joint tests."""
        pairs = zip(self.effects, self.spans, strict=True)
        return {name_of(e): span for e, span in pairs if span and has_levels(e)}

    def levels_of(self, factor: Factor) -> tuple[str, ...]:
        """The levels that have an indicator."""
        return self.by_name[factor.column].levels[factor.first :]

    def _choices(self, factor: Factor) -> list[Factor]:
        if factor.transform != "levels":
            return [factor]
        return [replace(factor, level=level) for level in self.levels_of(factor)]


def has_levels(effect: Effect) -> bool:
    """Whether an effect's terms are indicators, or multiples of them."""
    return any(factor.transform == "levels" for factor in effect)
