"""Which level of each category is the baseline, and which effects leave it out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from lineal.errors import LinealError
from lineal.notes import listing, quote
from lineal.reading.column import Column
from lineal.reading.names import clean, fold
from lineal.terms.factors import Effect, Factor, Levels, levels_in


def with_baselines(effects: list[Effect], intercept: bool) -> list[Effect]:
    """R's rule: a factor loses its first level where an earlier effect has the rest of its own.

    With no intercept, the first that would lose it keeps it, unless that rest is an effect itself.
    """
    holders, whole = defaultdict[Factor, set[int]](set), set(map(frozenset, effects))
    coded, first = [], not intercept
    for position, effect in enumerate(effects):
        dropped: dict[Factor, Levels] = {}
        for factor in levels_in(effect):
            rest = frozenset(effect) - {factor}
            if not rest or set.intersection(*sorted((holders[other] for other in rest), key=len)):
                if not first or rest in whole:
                    dropped[factor] = factor.with_baseline()
                first = False
        for each in effect:
            holders[each].add(position)
        coded.append(tuple(dropped.get(factor, factor) for factor in effect))
    return coded


def with_references(
    columns: Mapping[str, Column],
    categories: Iterable[Levels],
    references: Mapping[str, Sequence[str]],
) -> dict[str, Column]:
    """The columns, with the levels that were asked for first. Those not named follow."""
    columns, known = dict(columns), {factor.column: factor for factor in categories}
    for name, asked in references.items():
        if name not in known:
            raise LinealError(
                f"{quote(name)} is not a category of the model, so it has no baseline. To make it "
                'one, write C(x, ref="a") in --formula.'
            )
        column = columns[name]
        first = [_existing_level(column, each, known[name]) for each in asked]
        columns[name] = replace(column, levels=tuple(dict.fromkeys([*first, *column.levels])))
    return columns


def _existing_level(column: Column, asked: str, factor: Levels) -> str:
    if (level := level_named(column, asked, factor)) is None:
        raise LinealError(
            f"{quote(asked)} is not a level of {quote(factor.column)} in the rows to fit. "
            f"Its levels are {listing([quote(factor.label(each)) for each in column.levels], 20)}."
        )
    return level


def level_named(column: Column, asked: object, factor: Levels | None = None) -> str | None:
    """The level that is written or labelled so, or the only one that is in another case."""
    text = clean(asked)
    if text in column.codes:
        return column.levels[column.codes[text]]
    labels = map(factor.label, column.levels) if factor else column.levels
    pairs = zip(column.levels, labels, strict=True)
    matches = [level for level, label in pairs if fold(label) == fold(text)]
    return matches[0] if len(matches) == 1 else None
