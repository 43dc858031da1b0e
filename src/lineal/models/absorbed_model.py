"""Fitting a table with absorbed effects: the options that suit, and what is said and kept."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lineal.data import Dataset, Mask
from lineal.errors import DataError, LinealError
from lineal.fitted import FittedModel
from lineal.inference.evaluation import score
from lineal.inference.summary import Summary
from lineal.limits import MAX_SQUARE_BYTES
from lineal.models.absorbed_levels import as_terms, scorable
from lineal.models.identification import dependence_of
from lineal.notes import Note, count, unscored
from lineal.options import Options
from lineal.scoring.tallies import explained, finite
from lineal.solvers.result import Fit
from lineal.terms.apply_schema import UNIDENTIFIED
from lineal.terms.design import formula_of
from lineal.terms.learn import Learned
from lineal.terms.schema import Schema
from lineal.terms.size_limits import level_bytes

if TYPE_CHECKING:  # it needs Numba, which other models do not
    from lineal.absorbing.absorbed_fit import AbsorbedFit

# With fewer rows than this for each effect, a logistic fit is biased by over a twentieth.
_ROWS_A_LEVEL = 20


def check_absorbable(asked: Options) -> None:
    """Refuse the options that need what absorbing leaves out, such as each row's leverage."""
    write_out = as_terms(formula_of(asked).absorbed)
    rules = (
        (asked.penalised, "--penalty", f"To shrink them too, {write_out}"),
        (asked.se in ("HC2", "HC3", "HAC"), f"--se {asked.se}", "Give --se HC1 or --cluster"),
        (asked.firth, "--firth", f"Leave it out, or {write_out}"),
        (asked.missing == "fill", "--missing fill", f"Give --missing mean, or {write_out}"),
    )
    for broken, option, remedy in rules:
        if broken:
            raise LinealError(f"Absorbed effects do not go with {option}. {remedy}.")


def absorbed_model(learned: Learned, judge: Callable[[Learned, Fit], FittedModel]) -> FittedModel:
    """`judge` makes a model of the rows less their effects, which has the right errors."""
    from lineal.absorbing.absorbed_fit import fit_absorbed

    schema = learned.schema
    if (needed := level_bytes(schema.absorbed_levels, schema.p)) > MAX_SQUARE_BYTES:
        raise DataError(
            f"Taking {schema.absorbed_levels:,} levels out of {schema.p:,} terms needs "
            f"{needed / 1e9:.1f} GB, and the limit is {MAX_SQUARE_BYTES / 1e9:g}. Name the other "
            "large categories in --absorb too."
        )
    found = fit_absorbed(learned.train, schema.family, schema.absorbed_spans)
    row_number = partial(_kept_row_number, learned.row_number, found.linkage.kept)
    within = replace(learned, train=found.within.data, test=None, row_number=row_number)
    model = judge(within, found.within_fit)
    schema, present = model.schema, found.linkage.rows > 0
    spans = zip(schema.absorbed, schema.absorbed_spans, strict=True)
    schema = replace(schema, absorbed=tuple(labels.only(present[at]) for labels, at in spans))
    assert found.fit.effects is not None
    if (null := found.within.factor.null).size or found.rank.shifts.any():
        tie = dependence_of(
            null, found.data, False, (found.within.table[:, :-1], found.rank.shifts)
        )
        schema = replace(
            schema, dependence=replace(tie, levels=tuple(np.array(tie.levels)[present].tolist()))
        )
    fit = replace(model.fit, effects=found.fit.effects[present])
    summary = _summary(model.results, schema, found, learned.train.observations - model.results.n)
    model = replace(model, schema=schema, fit=fit, results=summary)
    return model if learned.test is None else _tested(model, learned.schema, learned.test)


def _tested(model: FittedModel, before: Schema, held_out: Dataset) -> FittedModel:
    rows, summary = scorable(held_out, before, model.schema), model.results
    if rows is not None:
        summary = replace(summary, test=score(rows, model.fit, model.schema.labels))
    lost = held_out.observations - (rows.observations if rows else 0)
    cause = "no fitted row has the level" + f", or {UNIDENTIFIED}" * bool(model.schema.dependence)
    return replace(model, results=replace(summary, notes=(*summary.notes, *unscored(lost, cause))))


def _kept_row_number(row_number: Callable[[int], int], kept: Mask, at: int) -> int:
    return row_number(int(np.flatnonzero(kept)[at]))


def _summary(summary: Summary, schema: Schema, found: "AbsorbedFit", lost: int) -> Summary:
    scores, within = summary.fit, found.within.fit
    if schema.family.squared:
        assert within.deviance is not None
        left, total = within.deviance[0], found.within.variation
        terms, sigma = found.within.factor.rank, scores.sigma
        f = finite((total - left) / terms / sigma**2) if terms and sigma else None
        scores = replace(scores, within_r2=explained(left, total), f=f)
    return replace(
        summary,
        fit=scores,
        n_dropped=summary.n_dropped + lost,
        absorbed={labels.name: len(labels) for labels in schema.absorbed},
        notes=(*_notes(schema, found, lost), *summary.notes),
    )


def _notes(schema: Schema, found: "AbsorbedFit", lost: int) -> Iterator[Note]:
    linkage, family = found.linkage, schema.family
    if lost:
        alike = " or only one outcome" if family.ratio == "odds" else " or only zeros"
        alike *= family.strata > 1
        message = f"Dropped {count(lost, 'row')} that the effects fit perfectly, as in a level "
        yield Note("rows-dropped", f"{message}with one row{alike}.")
    if found.separated:
        yield Note(
            "separation",
            f"The columns and effects together set {count(found.separated, 'row')} apart, whose "
            "fit improves for ever. They are among those dropped: check that no column restates "
            "the target.",
        )
    if linkage.groups > 1 and linkage.groups not in linkage.levels:  # else one effect nests another
        yield Note(
            "connected-groups",
            f"The levels form {linkage.groups:,} groups that no row connects, so their effects "
            "compare only within a group.",
        )
    if found.rank.joint:
        dependences = "about " * found.rank.is_estimate + count(found.rank.joint, "dependence")
        yield Note(
            "connected-groups",
            f"Taken together, the absorbed columns have {dependences} more than their groups "
            "show, as age, period and cohort do. Other effects would fit as well, with the same "
            "coefficients.",
        )
    trials = found.data.weight if schema.has_shares else found.data.observations
    each = trials / found.fit.absorbed_ranks[0]
    if family.ratio == "odds" and each < _ROWS_A_LEVEL and schema.p:
        yield Note(
            "incidental-parameters",
            f"With only {each:.1f} {'trials' if schema.has_shares else 'rows'} for each absorbed "
            "level, logistic coefficients are biased away from zero, by about "
            f"{1 / max(each - 1, 1):.0%} or more, however many levels there are: compare with "
            "--family linear, which has no such bias.",
        )
