"""The schema: plain data that says how a table's columns become the columns of X and y."""

from dataclasses import dataclass
from itertools import accumulate, chain, pairwise, product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lineal.data import Floats, Rows, lazy
from lineal.families import family_named
from lineal.families.family import Family
from lineal.families.proportion import Proportion
from lineal.limits import MAX_FACTORS, MAX_INDICATORS, MAX_TERMS
from lineal.reading.column import Column, require
from lineal.terms.factors import (
    AnyFactor,
    Effect,
    Levels,
    Power,
    Reads,
    Single,
    counted_by,
    levels_in,
    numbers_in,
    read_by,
)
from lineal.terms.group_labels import GroupLabels


class Product(NamedTuple):
    """The terms at `span`: some numbers times the indicator of each combination of `levels`.

    Each number is a factor with the position of one of its columns. The last level changes fastest.
    """

    effect: Effect
    numbers: tuple[tuple[AnyFactor, int], ...]
    levels: list[Levels]
    span: range


@dataclass(frozen=True)
class Dependence:
    """In each training row, these terms times these weights sum to `total`, within `tolerance`.

    Equally good coefficients disagree on a row in which they do not, so it is not scored.
    """

    terms: tuple[int, ...]
    weights: tuple[float, ...]
    total: float
    tolerance: float
    # What each absorbed level adds to the sum.
    levels: tuple[float, ...] = ()

    def coefficients(self, p: int) -> Floats:
        """A weight for each of p terms."""
        coef = np.zeros(p)
        coef[list(self.terms)] = self.weights
        return coef

    @lazy
    def effects(self) -> Floats | None:
        """The `levels`, if there are any, as a fit has its own."""
        return np.array(self.levels) if self.levels else None

    def gaps(self, rows: Rows) -> Floats:
        """How far each row's sum is from the total."""
        sums = rows.X.dot(self.coefficients(rows.X.shape[1])) - self.total
        return np.abs(sums if self.effects is None else sums + rows.level_sums(self.effects))

    def obeying(self, rows: Rows) -> Rows:
        """Those that can be scored."""
        return rows.where(self.gaps(rows) <= self.tolerance) if len(rows) else rows


@dataclass(frozen=True)
class Schema:
    """Learned at fit, applied at predict, and saved as data."""

    family_name: str
    # The levels of the target are its classes, in the order of their codes: of two, positive last.
    target: Column
    # What is predicted, made from the target.
    response: Single
    columns: tuple[Column, ...]
    effects: tuple[Effect, ...]
    # Added to the linear predictor as they are.
    offsets: tuple[Single, ...] = ()
    intercept: bool = True
    weights: str | None = None
    # Other spellings of a missing cell, in any column.
    na: tuple[str, ...] = ()
    dependence: Dependence | None = None
    # Tweedie's.
    power: float | None = None
    # The categories that are made from raw columns, such as `month(d)`.
    made: tuple[Column, ...] = ()
    # Whether a gap or a new level in any feature leaves its row scored, as with --missing fill.
    fills_all: bool = False
    # Residuals that stand for all the others, for the mean of a transformed target.
    smearing: tuple[float, ...] = ()
    frequency: str | None = None
    # The column of trials, if the target counts successes. They multiply the rows' weights.
    trials: str | None = None
    # The levels of each absorbed effect. Their columns are among the `columns`.
    absorbed: tuple[GroupLabels, ...] = ()
    # The columns that the errors are clustered by.
    clusters: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        """A schema may come from a file, so it checks what types cannot say."""
        require(len(self.by_name) == len(self.columns + self.made), "a column is listed twice")
        require(len(self.classes) != 1, "it has one class")
        require(bool(self.classes) == self.family.categorical, "its classes do not fit its family")
        require(self.has_shares or not self.trials, "it cannot have trials")
        require(self.classes or self.target.kind != "text", "a text target has no classes")
        require(self.response.inputs == (self.target.name,), "its response is not of its target")
        require(
            all(1 <= len(e) <= MAX_FACTORS for e in self.effects), "an effect is empty or too long"
        )
        for factor in self.factors:
            factor.check(self.by_name)
        self.response.check({self.target.name: Column(self.target.name, "number")})
        raw = {column.name for column in self.columns}
        require(all(raw.issuperset(f.inputs) for f in self.factors), "a term has no column")
        shared = (len(f.shares) == len(f.levels) * self.fills_all for f in levels_in(self.factors))
        require(all(shared), "a category lacks its shares")
        filled = {column.name for column in self.columns if column.fill is not None}
        require(filled <= set(self.numeric), "a category has a fill")
        require(self.p <= MAX_TERMS + MAX_INDICATORS, "it has too many terms")
        for labels in self.absorbed:
            labels.check()
            kind = labels.name in raw and self.by_name[labels.name].kind
            require(kind == labels.column.kind, "an absorbed effect has no column")
        if tie := self.dependence:
            require(len(tie.levels) == self.absorbed_levels, "a dependence has no level")
            known = all(0 <= at < self.p for at in tie.terms)
            require(known and len(tie.terms) == len(tie.weights), "a dependence has no term")

    @lazy
    def by_name(self) -> dict[str, Column]:
        """The columns that the terms and the offsets read, and those that are made from them."""
        return {column.name: column for column in self.columns + self.made}

    @lazy
    def reads(self) -> Reads:
        """Kept, because a server scores one row at a time."""
        return read_by(self.factors)

    @lazy
    def numeric(self) -> list[str]:
        """The raw columns in which a prediction may have a slope, in order."""
        counted = counted_by(numbers_in(self.factors))
        return [column.name for column in self.columns if column.name in counted]

    @lazy
    def features(self) -> frozenset[str]:
        """The columns that no offset reads."""
        return frozenset(self.by_name) - {name for each in self.offsets for name in each.inputs}

    @lazy
    def optional(self) -> frozenset[str]:
        """The columns whose gaps and new levels leave a row scored."""
        if self.fills_all:
            return self.features
        return frozenset(column.name for column in self.columns if column.fill is not None)

    @lazy
    def fallible(self) -> list[AnyFactor]:
        """The factors of numbers to which some rows may give no value."""
        return [factor for factor in numbers_in(self.factors) if not isinstance(factor, Power)]

    @lazy
    def categories(self) -> dict[str, Levels]:
        """A factor of each category, by its column."""
        return {factor.column: factor for factor in levels_in(self.factors)}

    @lazy
    def factors(self) -> list[AnyFactor]:
        """Those of the effects and the offsets, each once."""
        return list(dict.fromkeys(chain(*self.effects, self.offsets)))

    @lazy
    def family(self) -> Family:
        """The family of that name, for this target."""
        if self.has_shares:
            return Proportion()
        return family_named(self.family_name, len(self.classes), power=self.power)

    @property
    def has_shares(self) -> bool:
        """Whether y is the share of a row's trials that succeeded."""
        is_weighted = self.weights is not None or self.trials is not None
        return self.family_name == "logistic" and not self.classes and is_weighted

    @property
    def classes(self) -> tuple[str, ...]:
        """Empty for a quantity."""
        return self.target.levels

    @property
    def target_name(self) -> str:
        """What the model predicts, as in `price` or `log(price)`."""
        return self.response.name

    @property
    def labels(self) -> list[Any]:
        """The classes as the text, booleans or numbers that the target holds."""
        return [self.target.value_of(label) for label in self.classes]

    @property
    def probability_names(self) -> dict[str, int]:
        """The columns of probabilities that `predict` gives, each with the code of its class."""
        if self.family.coupled:
            return {f"probability[{label}]": code for code, label in enumerate(self.classes)}
        return {"probability": 1} if self.family.link == "logit" else {}

    def class_scores(self, values: Floats) -> Floats:
        """Values for each output as values for each class. A class with no output scores zero."""
        return np.insert(values, [0] * (len(self.classes) - self.family.outputs), 0.0, axis=-1)

    @lazy
    def products(self) -> list[Product]:
        """The columns of X, in order."""
        found, stop = [], 0
        for effect in self.effects:
            levels = levels_in(effect)
            width = prod(len(factor.levels) for factor in levels)
            choices = ([(f, at) for at in range(len(f.names()))] for f in numbers_in(effect))
            for numbers in product(*choices):
                found.append(Product(effect, numbers, levels, range(stop, stop + width)))
                stop += width
        return found

    @property
    def p(self) -> int:
        """The number of terms, without the intercept."""
        return self.products[-1].span.stop if self.products else 0

    @property
    def absorbed_levels(self) -> int:
        """Their number, in all the absorbed effects."""
        return sum(map(len, self.absorbed))

    @property
    def absorbed_spans(self) -> list[slice]:
        """Each absorbed effect's place among the levels of them all."""
        return [slice(*ends) for ends in pairwise(accumulate(map(len, self.absorbed), initial=0))]

    @property
    def is_dense(self) -> bool:
        """Whether levels are so few that a column for each is quicker than their codes."""
        return self.p <= 2 * len(self.products) + 8

    @lazy
    def term_names(self) -> tuple[str, ...]:
        """The name of each column of X."""
        names: list[str] = []
        for effect, numbers, *_ in self.products:
            chosen = {factor: [factor.names()[at]] for factor, at in numbers}
            names += map(":".join, product(*(chosen.get(f) or f.names() for f in effect)))
        return tuple(names)
