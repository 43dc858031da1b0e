"""Models that would be too large are refused from their terms alone, before a row is encoded."""

from collections.abc import Sequence
from math import prod

from lineal.errors import DataError
from lineal.limits import (
    LINEAR_SQUARES,
    MAX_INDICATORS,
    MAX_PLAIN_INDICATORS,
    MAX_SQUARE_BYTES,
    MAX_TERMS,
    NEWTON_SQUARES,
    ROBUST_SQUARES,
    has_room_for_sandwich,
    square_bytes,
)
from lineal.notes import quote
from lineal.options import Options, split_names
from lineal.reading.column import Column
from lineal.terms.factors import AnyFactor, Effect, Levels, levels_in, name_of, numbers_in

# Tables of the terms beside a large category, for robust joint tests that have no room for more.
_ARROW = 70
# Those of levels × terms, where the levels are absorbed.
_ABSORBING = 5
# Reporting them as terms as well takes so many times the memory.
_AS_TERMS = 1.5
# A category is large from so many levels.
_LARGE = 200


def squares_held(options: Options, target: Column, absorbs: bool = False) -> int:
    """How many tables of the terms' square a fit holds, and one that `absorbs` a large category.

    With a penalty, large ones iterate.
    """
    if options.penalised:
        return 0
    if absorbs:
        return ROBUST_SQUARES * (options.se == "HAC" or len(split_names(options.cluster)) > 1)
    if target.levels or options.trials is not None or options.family not in (None, "linear"):
        return NEWTON_SQUARES
    return ROBUST_SQUARES if _is_robust(options) else LINEAR_SQUARES


def largest_category(effects: Sequence[Effect]) -> Effect | None:
    """Of the large ones, in interactions too."""
    widths = {effect: prod(map(_width, levels_in(effect))) for effect in effects}
    largest = max(effects, key=lambda effect: (widths[effect], -len(effect)), default=None)
    return largest if largest and widths[largest] >= _LARGE else None


def absorbable(
    effects: Sequence[Effect], rows: int, options: Options, target: Column
) -> Effect | None:
    """The large category, or else crossing of some, that a fit can absorb and report as terms."""
    category = largest_category([effect for effect in effects if len(effect) == 1])
    category = category or largest_category([each for each in effects if not numbers_in(each)])
    if not category or options.penalised or len(target.levels) > 2:
        return None
    widths = _widths(effects)
    terms, levels = sum(widths.values()), widths[category]
    squares, others = squares_held(options, target), terms - levels
    as_arrow = _is_robust(options) and not has_room_for_sandwich(terms)
    needed = level_bytes(levels, others) + square_bytes(
        others, rows, _ARROW if as_arrow else squares
    )
    has_room = min(_AS_TERMS * needed, square_bytes(terms, rows, squares)) <= MAX_SQUARE_BYTES
    return category if terms < rows and has_room else None


def level_bytes(levels: int, terms: int) -> int:
    """What the tables take that absorbing so many levels out of so many terms holds."""
    return 8 * _ABSORBING * levels * terms


def check_size(effects: Sequence[Effect], rows: int, squares: int) -> None:
    """`squares` is the number of those tables."""
    widths, coded = _widths(effects), list(filter(levels_in, effects))
    terms, indicators = sum(widths.values()), sum(widths[effect] for effect in coded)
    if terms - indicators > MAX_TERMS:
        raise DataError(f"The model has over {MAX_TERMS:,} terms. Name fewer with --features.")
    most = MAX_PLAIN_INDICATORS if squares else MAX_INDICATORS
    needed = square_bytes(terms, rows, squares)
    if indicators > most:
        problem = f"and the limit is {most:,}"
    elif needed > MAX_SQUARE_BYTES and 2 * indicators > terms:
        problem = f"which need {needed / 1e9:.1f} GB, and the limit is {MAX_SQUARE_BYTES / 1e9:g}"
    else:
        return
    raise DataError(
        f"The categories make {indicators:,} terms, {problem}. Most come from "
        f"{quote(name_of(max(coded, key=widths.__getitem__)))}: take it out with --absorb, "
        f"{'add a --penalty, ' * bool(squares)}or merge its rare levels."
    )


def _is_robust(options: Options) -> bool:
    return options.se != "classical" or options.cluster is not None


def _widths(effects: Sequence[Effect]) -> dict[Effect, int]:
    return {effect: prod(map(_width, effect)) for effect in effects}


def _width(factor: AnyFactor) -> int:
    return len(factor.levels if isinstance(factor, Levels) else factor.names())
