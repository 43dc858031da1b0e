"""The schema: plain data that says how a table's columns become the columns of X and y."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import isfinite, prod
from typing import Any

from lineal.errors import DataError
from lineal.tables.limits import MAX_FACTORS, MAX_POWER, MAX_TERMS

KINDS = ("number", "date", "text", "boolean")
TRANSFORMS = ("identity", "log", "sqrt", "levels")


@dataclass(frozen=True)
class Column:
    """A raw column. A date's value is its days since 1970-01-01, with the time as a fraction."""

    name: str
    kind: str
    # Text is in code-point order; booleans are "False" and "True"; numbers in C() ascend.
    levels: tuple[str, ...] = ()
    # How the training file was written, which settles a new file that is ambiguous.
    decimal: str | None = None
    date_format: str | None = None
    # Stands in for a missing value, before any transform.
    fill: float | None = None
    # The range in the training rows.
    low: float | None = None
    high: float | None = None

    def value_of(self, level: str) -> Any:
        """A level as the text, boolean or number that it stands for."""
        if self.kind == "boolean":
            return level == "True"
        if self.kind == "text":
            return level
        number = float(level)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number


@dataclass(frozen=True)
class Factor:
    """`transform(column) ** power`; or, for "levels", an indicator for each level from `first`.

    In a `Term`, `level` names the one indicator.
    """

    column: str
    transform: str = "identity"
    power: int = 1
    first: int = 0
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
    """Learned at fit, replayed at predict, and saved as data."""

    target: Column
    columns: tuple[Column, ...]
    effects: tuple[Effect, ...]
    intercept: bool = True
    # In the order of their codes; of two, the positive one is last. Empty for a linear model.
    classes: tuple[str, ...] = ()
    target_transform: str = "identity"
    weights: str | None = None
    by_name: dict[str, Column] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "by_name", {column.name: column for column in self.columns})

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

    @cached_property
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

    @cached_property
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

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON. A column or factor leaves out what it has at the default."""
        return {
            "target": _plain(self.target),
            "target_transform": self.target_transform,
            "classes": list(self.classes),
            "intercept": self.intercept,
            "weights": self.weights,
            "columns": [_plain(column) for column in self.columns],
            "effects": [[_plain(factor) for factor in effect] for effect in self.effects],
        }

    @classmethod
    def from_dict(cls, saved: Any) -> "Schema":
        """The inverse of `to_dict`, for data from anywhere."""
        try:
            fields = _checked(saved)
            fields["target"] = Column(**_checked(fields["target"]))
            fields["columns"] = tuple(Column(**_checked(one)) for one in fields["columns"])
            fields["effects"] = tuple(
                tuple(Factor(**_checked(one)) for one in effect) for effect in fields["effects"]
            )
            schema = cls(**fields)
            _check_sense(schema)
        except KeyError as error:
            raise DataError(f"The model's schema is damaged: it lacks {error}.") from error
        except (TypeError, ValueError, OverflowError) as error:
            raise DataError(f"The model's schema is damaged: {error}.") from error
        return schema


def has_levels(effect: Effect) -> bool:
    """Whether an effect's terms are indicators, or multiples of them."""
    return any(factor.transform == "levels" for factor in effect)


def _plain(record: Any) -> dict[str, Any]:
    fields = vars(record).items()
    changed = {key: value for key, value in fields if value != getattr(type(record), key, ...)}
    return {key: list(value) if key == "levels" else value for key, value in changed.items()}


def _is(*kinds: type) -> Any:
    return lambda value: type(value) in kinds


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and isfinite(value)


def _is_labels(value: Any) -> bool:
    return type(value) is list and all(map(_is(str), value)) and len(set(value)) == len(value)


_VALID = {
    **dict.fromkeys(["name", "column", "date_format"], _is(str)),
    **dict.fromkeys(["fill", "low", "high"], _is_number),
    **dict.fromkeys(["levels", "classes"], _is_labels),
    **dict.fromkeys(["columns", "effects"], _is(list)),
    "target": _is(dict),
    "intercept": _is(bool),
    "weights": _is(str, type(None)),
    "kind": KINDS.__contains__,
    "decimal": (".", ",").__contains__,
    "transform": TRANSFORMS.__contains__,
    "target_transform": TRANSFORMS[:3].__contains__,
    "power": lambda value: type(value) is int and 1 <= value <= MAX_POWER,
    "first": lambda value: type(value) is int and value in (0, 1),
}


def _checked(saved: Any) -> dict[str, Any]:
    _require(type(saved) is dict, "a record is not an object")
    for key, value in saved.items():
        _require(key in _VALID and _VALID[key](value), f"{key!r} is not valid")
    return {key: tuple(value) if type(value) is list else value for key, value in saved.items()}


def _check_sense(schema: Schema) -> None:
    _require(len(schema.by_name) == len(schema.columns), "a column is listed twice")
    _require(len(schema.classes) != 1, "it has one class")
    _require(schema.classes or schema.target.kind != "text", "a text target has no classes")
    for column in (replace(schema.target, levels=schema.classes), *schema.columns):
        _require((column.low is None) == (column.high is None), "a range has one end")
        if column.kind == "boolean":
            _require({*column.levels} <= {"False", "True"}, "a boolean has other levels")
        elif column.kind != "text":
            _require(all(isfinite(float(one)) for one in column.levels), "a level is not finite")
    for effect in schema.effects:
        _require(1 <= len(effect) <= MAX_FACTORS, "an effect is empty or too long")
        for factor in effect:
            column = schema.by_name[factor.column]
            fits = column.levels if factor.transform == "levels" else column.kind in KINDS[:2]
            _require(fits, f"the terms of {column.name!r} do not fit its kind")
    _require(schema.p <= MAX_TERMS, "it has too many terms")


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
