"""What a model can be asked about: its columns, and the values that rows can be set to."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import chain, product
from math import isfinite
from typing import NamedTuple, TypeAlias

import numpy as np

from lineal.errors import DataError, LinealError
from lineal.notes import Note, listing, quote
from lineal.options import split_names
from lineal.reading.cells import Numbers
from lineal.reading.names import Names, clean
from lineal.terms.expression import has_slope
from lineal.terms.factors import Factor, Levels, levels_in, numbers_in
from lineal.terms.raw_rows import RawRows
from lineal.terms.schema import Schema


class Value(NamedTuple):
    """Of a column: as people write it, and as a number, a level's code, or both."""

    column: str
    label: str
    number: float | None
    code: int | None = None
    # How far a time's clock is ahead of UTC, in days.
    zone: float = 0.0


# A value for each of some columns.
Setting: TypeAlias = tuple[Value, ...]
# For each variable, the positions of the schema's products that change with it.
Readers: TypeAlias = dict[str, list[int]]


class Variables:
    """The raw columns, and the categories that are made from them, such as `month(d)`."""

    def __init__(self, schema: Schema) -> None:
        self.schema, self._names = schema, Names(list(schema.by_name), "The model")
        self.absorbed = {labels.name for labels in schema.absorbed}

    def features(self) -> list[str]:
        """Those that the terms read, in the columns' order. An offset's column is no feature."""
        made: dict[str, list[str]] = {}
        direct = set[str]()
        for factor in dict.fromkeys(chain(*self.schema.effects)):
            if isinstance(factor, Levels) and factor.expression is not None:
                made.setdefault(factor.inputs[0], []).append(factor.column)
            else:
                direct.update(factor.inputs)
        names = (column.name for column in self.schema.columns)
        each = ([*[name] * (name in direct), *made.get(name, [])] for name in names)
        return list(dict.fromkeys(chain(*each)))

    def varied(self, names: object, given: Container[str] = ()) -> list[str]:
        """The named variables. The categories made from one, such as `month(d)`, take its place
        where nothing else reads it, unless its own values are `given`.
        """
        found = []
        for name in self.named(names):
            readers = [factor for factor in self.schema.factors if name in factor.inputs]
            made = [f.column for f in levels_in(readers) if f.expression is not None]
            found += made if made and len(made) == len(readers) and name not in given else [name]
        return list(dict.fromkeys(found))

    def named(self, names: object) -> list[str]:
        """From one name, a list, or text with commas. A name that is unknown gets the nearest."""
        return list(dict.fromkeys(map(self._names.find, self._listed(names))))

    def grouping(self, names: object) -> list[str]:
        """As `named`, but a column need not be the model's."""
        return list(dict.fromkeys(self._names.get(name) or name for name in self._listed(names)))

    def stepped(self, names: Iterable[str]) -> list[str]:
        """Those of these that change the prediction only in jumps, as `2 * (x > 0)` does."""
        factors = numbers_in(self.schema.factors)
        sloped = {name for one in factors for name in one.inputs if has_slope(one.source, name)}
        return [name for name in names if name not in sloped]

    def levels(self, name: str) -> list[Value]:
        """The baseline first. Empty for a column of numbers."""
        column, factor = self.schema.by_name[name], self.schema.categories.get(name)
        numbered = column.kind != "text"
        return [
            Value(
                name,
                factor.label(level) if factor else level,
                float(column.value_of(level)) if numbered else None,
                code,
            )
            for code, level in enumerate(column.levels)
        ]

    def may_be_flag(self, name: str) -> bool:
        """Whether its numbers ran from 0 to 1 in the fitted rows."""
        column = self.schema.by_name[name]
        return not column.levels and (column.low, column.high) == (0, 1)

    def at(self, asked: object) -> dict[str, list[Value]]:
        """From `{"x": [1, 2]}`, or from texts such as `x=1,2`, which may repeat a column."""
        if isinstance(asked, Mapping):
            pairs = list(asked.items())
        else:
            pairs = [] if asked is None else list(map(self._assignment, _several(asked)))
        found: dict[str, list[Value]] = {}
        for key, given in pairs:
            name = self._names.find(key)
            values = [self.value(name, one) for one in _several(given)]
            if not values:
                raise LinealError(f"--at gives no value for {quote(name)}.")
            found[name] = list(dict.fromkeys([*found.get(name, []), *values]))
        return found

    def outside(self, values: Iterable[Value]) -> Iterator[Note]:
        """A note on those that lie beyond the fitted rows."""
        beyond = []
        for value in values:
            column = self.schema.by_name[value.column]
            if value.number is None or column.low is None or column.high is None:
                continue
            if not column.low <= value.number <= column.high:
                beyond.append(quote(f"{value.column}={value.label}"))
        if beyond:
            message = f"The model is extrapolated to {listing(beyond, 5)}, beyond the fitted range."
            yield Note("out-of-range", message)

    def value(self, name: str, given: object) -> Value:
        """A level, a number or a date, as the column has them."""
        column, text = self.schema.by_name[name], clean(given)
        if levels := self.levels(name):
            code = next((one.code for one in levels if one.label == text), column.codes.get(text))
            if code is None:
                known = listing([quote(one.label) for one in levels])
                raise LinealError(f"{quote(name)} has no level {quote(text)}: it has {known}.")
            return levels[code]
        ahead = timedelta()
        try:
            if column.kind == "date":
                time = datetime.fromisoformat(text)
                number, ahead = _days(time), time.utcoffset() or ahead
            else:
                number = float(given if isinstance(given, bool) else text)
        except ValueError:
            number = np.nan
        if not isfinite(number):
            wanted = "a date such as 2024-01-31" if column.kind == "date" else "a number"
            raise LinealError(f"--at needs {wanted} for {quote(name)}, not {quote(text)}.")
        return self.number(name, number)._replace(zone=ahead / timedelta(days=1))

    def number(self, name: str, number: float) -> Value:
        """A date is its days since 1970."""
        cell = Numbers.of(np.array([number]), self.schema.by_name[name].kind)
        return Value(name, cell.text(0), number)

    def _listed(self, names: object) -> list[str]:
        is_one = isinstance(names, str) and self._names.get(names)
        return [str(names)] if is_one else split_names(names)

    def _assignment(self, given: object) -> tuple[str, list[str]]:
        """A name may hold `=` too."""
        text = str(given)
        cuts = [at for at, letter in enumerate(text) if letter == "="]
        if not cuts:
            raise LinealError(f"--at is a column and its values, as x=1,2, not {quote(text)}.")
        cut = next((at for at in cuts if self._names.get(text[:at])), cuts[0])
        return text[:cut], split_names(text[cut + 1 :])


def _several(given: object) -> Iterable[object]:
    return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _days(time: datetime) -> float:
    """Since 1970. As in a file, a time without a zone is in UTC."""
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() / 86_400


def crossed(values: Iterable[Sequence[Value]]) -> list[Setting]:
    """Every combination of the columns' values. The last column changes fastest."""
    return list(product(*values))


def reads(factor: Factor) -> set[str]:
    """The variables that a factor changes with."""
    return {*factor.inputs, *[factor.name] * isinstance(factor, Levels)}


def readers_of(schema: Schema) -> Readers:
    """A variable that no product reads is left out."""
    readers: Readers = {}
    for place, one in enumerate(schema.products):
        for name in set().union(*map(reads, one.effect)):
            readers.setdefault(name, []).append(place)
    return readers


def set_to(raw: RawRows, settings: Sequence[Setting]) -> RawRows:
    """With one setting for all the rows, or one for each."""
    numbers, codes, zones = dict(raw.numbers), dict(raw.codes), dict(raw.zones)
    n = len(raw.positions)
    for values in zip(*settings, strict=True):
        name = values[0].column
        if name in numbers:
            numbers[name] = np.broadcast_to(np.array([one.number for one in values], float), n)
        if name in zones or any(one.zone for one in values):
            zones[name] = np.broadcast_to(np.array([one.zone for one in values]), n)
        if values[0].code is not None:
            codes[name] = np.broadcast_to(np.array([one.code for one in values]), n)
    changed = replace(raw, numbers=numbers, codes=codes, zones=zones)
    for made in () if raw.schema.fills_all else raw.schema.made:
        moved = not reads(raw.schema.categories[made.name]).isdisjoint(
            v.column for v in settings[0]
        )
        if moved and (changed.level_codes(made.name) < 0).any():
            raise DataError(f"These values give {quote(made.name)} a level that no fitted row had.")
    return changed
