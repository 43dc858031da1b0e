"""What a fitted model gives of its absorbed effects, and what it cannot give."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from lineal.data import Dataset, Indices, Rows
from lineal.errors import LinealError
from lineal.fitted import FittedModel
from lineal.reading.notation import in_formula
from lineal.terms.factors import Levels
from lineal.terms.group_labels import GroupLabels
from lineal.terms.schema import Dependence, Schema


def as_terms(absorbed: Iterable[str]) -> str:
    """The remedy for whatever absorbing these columns leaves out."""
    terms = (f"C({in_formula(name)})" for name in absorbed)
    return f"write each as an ordinary term, {' + '.join(terms)}"


def refuse_absorbed(model: FittedModel, what: str) -> None:
    """For whatever needs the errors of the effects, which are never computed."""
    if model.schema.absorbed:
        raise LinealError(
            f"Absorbed effects have no standard errors or leverages, so there can be no {what}. "
            f"For that, {as_terms(labels.name for labels in model.schema.absorbed)}."
        )


def scorable(data: Dataset, before: Schema, after: Schema) -> Dataset | None:
    """Those rows that a model can score, of some that were encoded before its fit lost levels."""
    if not after.absorbed:
        return data
    kept = np.concatenate(list(map(GroupLabels.among, before.absorbed, after.absorbed)))
    codes = np.where(kept, kept.cumsum(dtype=np.int32) - 1, -1)
    parts = data.source.map(partial(_renumbered, codes, after.dependence))
    sizes = list(parts.results(len))
    return data.subset(parts, sizes) if any(sizes) else None


def _renumbered(codes: Indices, dependence: Dependence | None, rows: Rows) -> Rows:
    absorbed = codes[rows.absorbed]
    rows = replace(rows, absorbed=absorbed).where((absorbed >= 0).all(axis=1))
    return dependence.obeying(rows) if dependence else rows


def effects_frame(model: FittedModel) -> pl.DataFrame:
    """A row for each level of each absorbed column."""
    schema, effects = model.schema, model.fit.effects
    if effects is None:
        raise LinealError(
            "This model has no absorbed effects. Name them with --absorb, or after |."
        )
    columns: list[str] = []
    levels: list[str] = []
    for labels in schema.absorbed:
        dated = Levels(labels.name, style="date")
        columns += [labels.name] * len(labels)
        levels += map(dated.label, labels.levels) if labels.column.kind == "date" else labels.levels
    return pl.DataFrame({"column": columns, "level": levels, "effect": effects})
