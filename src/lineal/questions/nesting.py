"""Whether one model is a special case of another, on the same rows."""

from typing import NoReturn

import numpy as np

from lineal.data import Floats, Indices
from lineal.errors import LinealError
from lineal.fitted import FittedModel
from lineal.notes import listing, quote
from lineal.questions.combinations import REFIT
from lineal.questions.equations import in_any_order
from lineal.terms.raw_rows import RawRows
from lineal.terms.schema import Schema

# Sums over the same rows agree to this share. A term that others span leaves less than this.
_SAME, _SPANNED = 1e-9, 1e-6
# What rounding may leave of a sum that cancels, as a share of the intercept's.
_CANCELLED = 1e-12
# Spans are compared on made-up rows: so many for each term, for up to so many terms.
_ROWS_A_TERM, _MOST_TERMS = 8, 1000


def check_nested(model: FittedModel, smaller: FittedModel) -> None:
    """Raise an error that says how they differ."""
    large, small = model.schema, smaller.schema
    if (large.target_name, {*large.classes}) != (small.target_name, {*small.classes}):
        _refuse(f"their targets differ ({quote(large.target_name)} and {quote(small.target_name)})")
    if large.family != small.family:
        _refuse("their families differ")
    if lacking := listing([*map(quote, sorted(_absorbed(small) - _absorbed(large)))]):
        _refuse(f"the larger does not absorb {lacking}. Absorb it in both")
    _check_rows(model, smaller)
    if model.results.fit.df_residual == smaller.results.fit.df_residual:
        _refuse("they have equally many coefficients")
    own = {*map(in_any_order, _names(large))}
    foreign = [name for name in _names(small) if in_any_order(name) not in own]
    if (foreign or {*large.offsets} != {*small.offsets}) and not _spans(large, small):
        lacking = listing([*map(quote, foreign)]) or "the same offset"
        _refuse(f"the larger lacks {lacking}. Add what it lacks to its formula")


def added_terms(model: FittedModel, smaller: FittedModel) -> Indices:
    """The positions of the coefficients that the smaller model holds at zero."""
    large, small = model.schema, smaller.schema
    names, own = ([*map(in_any_order, schema.term_names)] for schema in (large, small))
    added = np.flatnonzero(~np.isin(names, own))
    same_base = large.intercept == small.intercept and {*large.offsets} == {*small.offsets}
    same_base &= _absorbed(large) == _absorbed(small)
    if not (same_base and len(added) == large.p - small.p):
        raise LinealError(
            "For Wald's test, as under robust errors, the smaller model must be the larger with "
            "some terms left out, and have the same baselines and absorbed effects. Write it so, "
            "with C(x) for the effects to test, or use `test`."
        )
    return added


def _names(schema: Schema) -> list[str]:
    return [*schema.term_names, *["Intercept"] * _has_constant(schema)]


def _has_constant(schema: Schema) -> bool:
    return schema.intercept or bool(schema.absorbed)


def _absorbed(schema: Schema) -> set[str]:
    return {labels.name for labels in schema.absorbed}


def _check_rows(model: FittedModel, smaller: FittedModel) -> None:
    remedy = "Fit both to the rows that are complete for the larger, with the same weights"
    if model.results.n != smaller.results.n:
        _refuse(f"they have {model.results.n:,} and {smaller.results.n:,} rows. {remedy}")
    sums = []
    for one in (model, smaller):
        if (fingerprint := one.uncertainty.fingerprint) is None:
            raise LinealError(f"There is no telling which rows one of these models had. {REFIT}")
        sums.append(dict(zip([*one.schema.term_names, None], fingerprint.tolist(), strict=True)))
    # Beside absorbed effects, a term's sum is of what they leave, under the fit's own weights.
    names = [None] if model.schema.absorbed else sums[0].keys() & sums[1].keys()
    shared = np.array([[one[name] for name in names] for one in sums])
    # In a balanced design a column's sum may cancel, and leave only rounding.
    if not np.allclose(shared[0], shared[1], rtol=_SAME, atol=_CANCELLED * sums[0][None]):
        _refuse(f"their rows, weights or positive classes differ. {remedy}")


def _spans(large: Schema, small: Schema) -> bool:
    """Whether the larger's terms can give any predictor that the smaller's can, as `ns(x, 3)` x."""
    if large.p > _MOST_TERMS or any(c.name not in large.by_name for c in small.columns):
        return False
    rng, n = np.random.default_rng(0), _ROWS_A_TERM * large.p + 100
    numbers: dict[str, Floats] = {}
    levels: dict[str, np.ndarray] = {}
    for column in (*large.columns, *small.columns):
        if column.levels:
            levels[column.name] = rng.permutation(np.resize(column.levels, n))
            if column.kind in ("number", "date"):
                numbers[column.name] = levels[column.name].astype(float)
        elif column.name not in numbers:
            numbers[column.name] = rng.uniform(column.low or 0.0, column.high or 0.0, n)
    X, offset = _design(large, numbers, levels, n)
    own, own_offset = _design(small, numbers, levels, n)
    wanted = np.column_stack([own, own_offset - offset])
    X /= np.linalg.norm(X, axis=0) + ~X.any(axis=0)
    left = wanted - X @ np.linalg.lstsq(X, wanted)[0]
    return bool((np.linalg.norm(left, axis=0) <= _SPANNED * np.linalg.norm(wanted, axis=0)).all())


def _design(
    schema: Schema, numbers: dict[str, Floats], levels: dict[str, np.ndarray], n: int
) -> tuple[Floats, Floats]:
    """[X 1] and the offset, with zeros for what is undefined."""
    codes = {
        column.name: np.array([column.codes.get(level, 0) for level in levels[column.name]])
        for column in schema.columns
        if column.levels
    }
    raw = RawRows(schema, numbers, codes, np.arange(n))
    with np.errstate(all="ignore"):
        X, offset = raw.block().array(), raw.offset()
    X = np.column_stack([X, np.full(n, float(_has_constant(schema)))])
    offset = np.zeros(n) if offset is None else offset
    return np.where(np.isfinite(X), X, 0.0), np.where(np.isfinite(offset), offset, 0.0)


def _refuse(reason: str) -> NoReturn:
    raise LinealError(f"These models are not nested: {reason}.")
