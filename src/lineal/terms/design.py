"""Decide what is modelled: the target, the features, and how each is read."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lineal.data import Mask, parallel_map
from lineal.errors import DataError, LinealError
from lineal.families import family_named
from lineal.families.family import Family
from lineal.families.proportion import Proportion
from lineal.limits import MAX_CLASSES, MAX_LEVELS
from lineal.notes import Note, quote
from lineal.options import Options, split_names
from lineal.reading.cells import level_of
from lineal.reading.chunks import Chunk
from lineal.reading.column import Column
from lineal.reading.names import clean
from lineal.reading.notation import numeric_column
from lineal.reading.table import Table
from lineal.terms.column_notes import column_notes, left_out
from lineal.terms.contingency import frequency_notes
from lineal.terms.encode import Plan
from lineal.terms.expression import call
from lineal.terms.factors import Computed, Power, Single, coded_by, counted_by, levels_in
from lineal.terms.formula import Formula, parse_formula
from lineal.terms.group_labels import GroupLabels
from lineal.terms.resolve import made_column, resolved
from lineal.terms.roles import (
    check_exposure,
    forbid_outside,
    frequency_column,
    offset_column,
    role_column,
    trials_column,
    weight_column,
    whole_of,
)
from lineal.terms.screening import CONSTANT, Screening, uninformative, unusable


def formula_of(
    options: Options, find: Callable[[Any], str] = clean, others: Sequence[str] = ()
) -> Formula:
    """What the options ask for, in either of their forms."""
    if options.formula is not None:
        formula = parse_formula(options.formula, find, others)
    elif options.target is not None:
        names = others if options.features is None else dict.fromkeys(map(find, options.features))
        formula = Formula(Power(find(options.target)), [(Power(name),) for name in names])
    else:
        raise LinealError("Name the column to predict with --target, or give a --formula.")
    offsets = list(formula.offsets)
    if options.offset is not None:
        offsets.append(Power(find(options.offset)))
    if options.exposure is not None:
        offsets.append(
            Computed(f"log({find(options.exposure)})", call("log", find(options.exposure)))
        )
    if len(set(offsets)) < len(offsets):
        raise LinealError("The formula has that offset already: leave out --offset or --exposure.")
    made = {factor.column for factor in levels_in(formula.factors) if factor.expression}
    references = dict(formula.references)
    for name, level in (options.reference or {}).items():
        if references.setdefault(name if name in made else find(name), (level,))[0] != level:
            raise LinealError(f"--reference and the formula give {quote(name)} two baselines.")
    absorbed = tuple(dict.fromkeys([*formula.absorbed, *map(find, options.absorb or ())]))
    # Absorbed effects hold a constant, whatever is asked.
    intercept = bool(absorbed) or (formula.intercept and not options.no_intercept)
    formula = replace(formula, intercept=intercept, absorbed=absorbed)
    return replace(formula, offsets=tuple(offsets), references=references)


def design(table: Table, options: Options) -> tuple[Plan, Formula, list[Note]]:
    """Load the columns that the options need, and decide how to read each.

    The plan's levels are those of all the rows, and no factor has a baseline yet.
    """
    find = table.names.find
    asked = options.weights, options.trials, options.frequency, options.groups
    weights, trials, frequency, groups = (None if name is None else find(name) for name in asked)
    clusters = _clusters(table, options.cluster or ())
    named = formula_of(options, find)
    roles = [weights, trials, frequency, *clusters, groups, *named.absorbed]
    (y,) = named.target.inputs
    if y in (*named.columns, *named.absorbed):
        raise LinealError(f"{quote(y)} is the target, so it cannot also be a feature or an offset.")
    if y in (trials, frequency):
        raise LinealError(f"{quote(y)} is the target, so it cannot also count trials or rows.")
    taken = {y, *roles, *(name for factor in named.offsets for name in factor.inputs)}
    others = [name for name in table.columns if name not in taken]
    widest = formula_of(options, find, others)
    needed = list(dict.fromkeys([y, *filter(None, roles), *widest.columns]))
    family = implied_family(named, options)
    classes = {y} if family and family.categorical else set()
    levelled = {*_as_written(named), *classes, *clusters, *named.absorbed}
    table.load(needed, as_text=[groups] if groups else [], levelled=levelled)
    if not table.n:
        raise DataError(f"{table.label} has no rows.")
    target = _target(table, named.target, family, options)
    tried = trials_column(table, trials, target) if trials else None
    repeats = frequency_column(table, frequency) if frequency else None
    offsets = {name: offset_column(table, name) for name in counted_by(named.offsets)}
    if options.exposure is not None:
        check_exposure(table, find(options.exposure))
    screening = Screening(options.missing, repeats, tried, options.penalised)
    columns, reasons, doubts = _features(table, widest, named, target, screening)
    formula = (
        formula_of(options, find, [n for n in others if n not in reasons]) if reasons else widest
    )
    notes = left_out(table, reasons)
    if not formula.effects and (reasons or options.formula is None):
        said = "".join(f"{note.message} " for note in notes[:10])
        raise DataError(f"No column is left to predict {quote(y)} from. {said}Use --features.")
    columns |= {name: column for name, column in offsets.items() if columns[name].kind != "number"}
    known = {factor: resolved(table, factor, columns) for factor in formula.factors}
    effects = (tuple(dict.fromkeys(map(known.__getitem__, effect))) for effect in formula.effects)
    formula = replace(formula, effects=list(dict.fromkeys(effects)))
    read = [columns[name] for name in formula.columns]
    made = [made_column(table, f, columns) for f in levels_in(formula.factors) if f.expression]
    each = parallel_map(lambda name: _absorbed(table, name, columns.get(name)), named.absorbed)
    absorbed = dict(zip(named.absorbed, each, strict=True)) if named.absorbed else {}
    plan = Plan.of(
        read + made,
        formula.factors,
        target=target,
        weights=weight_column(table, weights) if weights else None,
        trials=tried,
        frequency=repeats,
        clusters=tuple(absorbed.get(n) or GroupLabels.of(table, n, as_text=True) for n in clusters),
        groups=groups and GroupLabels.of(table, groups, as_text=True),
        absorbed=tuple(absorbed.values()),
    )
    notes += column_notes(table, [target, *read], doubts)
    if not (weights or trials or repeats or absorbed):
        notes += frequency_notes(table, target, [c for c in read if c.name not in offsets])
    return plan, formula, notes


def _clusters(table: Table, asked: Sequence[str]) -> list[str]:
    """A column's own name may have a comma in it."""
    whole = table.names.get(asked) if isinstance(asked, str) else None
    names = [whole] if whole else list(dict.fromkeys(map(table.names.find, split_names(asked))))
    if len(names) > 2:
        raise LinealError(f"--cluster takes one column or two, not {len(names)}.")
    return names


def _absorbed(table: Table, name: str, feature: Column | None) -> GroupLabels:
    """A model reads each column in one way."""
    labels = GroupLabels.of(table, name)
    if feature and feature.kind != labels.column.kind:
        raise DataError(
            f"Column {quote(name)} holds codes that numbers would merge, such as 007 and 7, so it "
            "cannot be both absorbed and a number. Copy it to another column for the term."
        )
    return labels


def _features(
    table: Table, formula: Formula, named: Formula, target: Column, screening: Screening
) -> tuple[dict[str, Column], dict[str, str], dict[str, str]]:
    """How to read each column; and of those not named, reasons to leave some out, and doubts."""
    levelled, written, names = coded_by(formula.factors), _as_written(named), formula.columns
    asked = set(named.columns)
    free = [name for name in names if name not in asked]
    reasons = unusable(table, free, target, screening) if free else {}
    doubts: dict[str, str] = {}
    columns = {
        name: _column(table, name, name in levelled, name in written)
        for name in names
        if name not in reasons
    }
    if candidates := [columns[name] for name in free if name in columns]:
        found, doubts = uninformative(table, candidates, target, screening)
        if not formula.intercept:  # a column of ones is then the user's own
            found = {n: why for n, why in found.items() if why != CONSTANT or columns[n].levels}
        # A lone x that y follows exactly is the feature.
        alone = len(found) == len(columns)
        reasons |= {name: why for name, why in found.items() if why == CONSTANT or not alone}
    doubts = doubts if len(columns.keys() - reasons.keys()) > 1 else {}
    return columns, {name: reasons[name] for name in free if name in reasons}, doubts


def _as_written(formula: Formula) -> set[str]:
    """The columns that are wanted as levels, and nowhere as numbers."""
    return set(coded_by(formula.factors) - counted_by(formula.factors))


def _column(
    table: Table, name: str, levelled: bool, written: bool, most: int = MAX_LEVELS
) -> Column:
    found = table.profiles[name]
    if found["other"]:
        raise DataError(f"Column {quote(name)} holds lists or records, which a model cannot use.")
    many = False
    if found.is_levels(written):
        if found["many"] and most == MAX_LEVELS >= table.count_texts(name):
            table.list_texts(name)
        column = found.as_levels(name, as_written=written and most == MAX_LEVELS)
        many = bool(found["many"])
        if not column.levels and not many:
            raise DataError(f"Column {quote(name)} is empty. Leave it out.")
    else:
        column = numeric_column(table, name, found.kind, feature=most != MAX_CLASSES)
        if levelled:
            values = table.chunks.reduce(partial(_distinct, column, most), np.union1d)
            column = replace(column, levels=tuple(map(level_of, values.tolist())))
    if many or len(column.levels) > most:
        remedy = "Absorb it with --absorb, merge its rare values, or leave it out."
        if most == MAX_CLASSES:
            remedy = (
                "That is too many classes. If it holds numbers, give --family linear, or for "
                "successes their --trials."
            )
        raise DataError(f"Column {quote(name)} has over {most:,} different values. {remedy}")
    return column


def implied_family(formula: Formula, options: Options) -> Family | None:
    """The one that the options give, unless the target's cells must decide. All must suit it."""
    family, target = _family(formula, options), formula.target
    if family and not family.takes_expression and not isinstance(target, Power):
        raise LinealError(f"A logistic model cannot predict {target.name}.")
    if family and options.positive is not None and not family.categorical:
        raise LinealError(f"--positive names a class, and {quote(target.name)} is a quantity.")
    if family and options.firth and not family.has_firth:
        raise LinealError(f"--firth is for classes, but {quote(target.name)} is a quantity.")
    return family


def _family(formula: Formula, options: Options) -> Family | None:
    if options.trials is not None:
        return Proportion()
    if options.family is not None:
        return family_named(options.family, power=options.power)
    if not isinstance(formula.target, Power):
        return family_named("linear")
    has_classes = formula.has_classes or formula.target.column in formula.references
    return family_named("logistic") if has_classes or options.positive is not None else None


def _target(table: Table, response: Single, family: Family | None, options: Options) -> Column:
    """The target, whose levels are its classes if it has any."""
    (name,), plain = response.inputs, isinstance(response, Power)
    found = table.profiles[name]
    if family and family.categorical and found.kind == "number":
        family = Proportion() if _holds_shares(table, name, options) else family
    if family and not family.categorical and found.kind == "text" and found["filled"]:
        is_boolean = plain and found.as_levels(name).kind == "boolean"
        column = Column(name, "boolean") if is_boolean else role_column(table, name)
    else:
        classes = bool(family and family.categorical)
        column = _column(table, name, classes, classes, MAX_CLASSES)
    if column.kind == "text" and found.declared is None:
        _forbid_fractions(column)
    if family is None and column.kind == "number":
        values = table.chunks.reduce(partial(_binary, column), np.union1d)
        column = replace(column, levels=("0", "1")) if values.tolist() == [0, 1] else column
    if family and options.positive is not None and not column.levels:
        raise LinealError(f"--positive names a class, and {quote(name)} is read as a quantity.")
    if not plain:
        resolved(table, response, {name: column})
    if family and options.trials is None:
        forbid_outside(table, family, response, column)
    return column


def _holds_shares(table: Table, name: str, options: Options) -> bool:
    """Whether a logistic model's target of numbers has shares, which need their trials."""
    found = table.profiles[name]
    if not ("%" in found.units or (found.low >= 0 and found.high <= 1)):
        return False
    column = role_column(table, name)
    if options.weights is None:
        problem = (
            "is a share, not a class. Give each row's number of trials as --weights, or give "
            "--family linear."
        )
        table.forbid(name, partial(_fractions, column), problem)
    return any(table.chunks.results(lambda chunk: _fractions(column, chunk).any()))


def _forbid_fractions(column: Column) -> None:
    """Genotypes such as 0/0 and 0/1, and seasons such as 2019/20, are classes."""
    matches = [re.fullmatch(r"(\d{1,3}) ?/ ?(\d{1,4})", level) for level in column.levels]
    pairs = [(int(match[1]), int(match[2])) for match in matches if match]
    if len(pairs) == len(matches) and all(part <= whole > 1 for part, whole in pairs):
        raise DataError(
            f"Column {quote(column.name)} holds shares such as {quote(column.levels[0])}. Split "
            "it into the successes and their --trials, or write decimals. If they are classes, "
            "give them names."
        )


def _distinct(column: Column, most: int, chunk: Chunk) -> np.ndarray:
    values = chunk.values(column)
    return np.unique(values[~np.isnan(values)])[: most + 1]


def _binary(column: Column, chunk: Chunk) -> np.ndarray:
    """The values of a column of zeros and ones; for any other, something else."""
    numbers = chunk.cells[column.name].numbers(column)
    within = numbers.low >= 0 and numbers.high <= 1
    return _distinct(column, 2, chunk) if within else np.array([-1.0])


def _fractions(share: Column, chunk: Chunk) -> Mask:
    return chunk.values(share) % whole_of(share) > 0
