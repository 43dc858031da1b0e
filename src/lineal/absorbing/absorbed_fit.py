"""A fit with absorbed effects: one least squares beside them, or Newton's method by several."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np

from lineal.absorbing.linkage import Linkage
from lineal.absorbing.newton import newton
from lineal.absorbing.rank import Rank, rank_of
from lineal.absorbing.within import Absorber, WithinFit, codes_of, held
from lineal.data import Dataset, Indices, Mask, Rows, one_blas_thread
from lineal.errors import DataError
from lineal.families.family import Family
from lineal.solvers.result import Fit


@dataclass(frozen=True)
class AbsorbedFit:
    """`fit` predicts the kept rows, `data`; and `within_fit` the same from `within.data`.

    `separated` counts the rows, among those not kept, that no single level fits perfectly.
    """

    fit: Fit
    data: Dataset
    within_fit: Fit
    within: WithinFit
    linkage: Linkage
    rank: Rank
    separated: int


@one_blas_thread()
def fit_absorbed(data: Dataset, family: Family, spans: Sequence[slice]) -> AbsorbedFit:
    """`spans` are the effects' ranges of codes. Rows that are fitted perfectly are left out."""
    in_memory, data = data.whole is not None and not data.sparse, data.keep()
    sides, *columns = _gathered_links(data, family)
    codes, clusters = tuple(columns[: len(spans)]), columns[len(spans) :]
    kept, separated = np.ones(data.n, bool), 0
    frequency = _gathered_frequency(data)
    while True:
        linkage = _informative(codes, spans, sides, kept, frequency)
        kept = linkage.kept
        absorber = Absorber(_kept_rows(data, kept, in_memory), linkage, in_memory)
        if family.squared:
            within = absorber.fit(Rows.less_offset)
            fit = replace(within.fit, effects=within.effects)
            break
        within, fit, drifting = newton(absorber, family)
        if not drifting.any():
            break
        apart = np.flatnonzero(kept)[drifting]
        kept[apart] = False
        separated += len(apart) if frequency is None else int(frequency[apart].sum())
    assert fit.effects is not None
    effects = linkage.anchored(fit.effects, [(0, later) for later in range(1, len(spans))])
    rank = rank_of(linkage)
    ranks = rank.rank, _rank_without(linkage.nested_in(clusters), linkage, rank)
    fit = replace(fit, route="absorbed", has_intercept=False, effects=effects, absorbed_ranks=ranks)
    within_fit = replace(fit, effects=effects + within.table[:, :-1] @ fit.coef[:, 0])
    return AbsorbedFit(fit, absorber.data, within_fit, within, linkage, rank, separated)


def _rank_without(nested: list[int], linkage: Linkage, whole: Rank) -> int:
    """A constant stays, even where all the effects are nested."""
    if len(nested) == len(linkage.spans):
        return 1
    return rank_of(linkage.without(nested)).rank if nested else whole.rank


def _gathered_links(data: Dataset, family: Family) -> Sequence[Indices]:
    """For all the rows: their sides, their codes in each effect, and then their clusters."""
    if data.whole is not None:
        return _links(family, data.whole)
    parts = zip(*data.source.results(partial(_links, family)), strict=True)
    return list(map(np.concatenate, parts))


def _links(family: Family, rows: Rows) -> tuple[Indices, ...]:
    return (
        family.sides(rows.y),
        *codes_of(rows),
        *(() if rows.clusters is None else rows.clusters.T),
    )


def _gathered_frequency(data: Dataset) -> Indices | None:
    if not data.has_frequency:
        return None
    return np.concatenate(list(data.source.results(attrgetter("frequency"))))


def _informative(
    codes: tuple[Indices, ...],
    spans: Sequence[slice],
    sides: Indices,
    kept: Mask,
    frequency: Indices | None,
) -> Linkage:
    """A row that stands for several is never alone in its level, so it is counted twice."""
    if frequency is None:
        return Linkage(codes, spans, sides, kept)
    at = np.append(np.arange(len(kept)), np.flatnonzero(frequency > 1))
    doubled = Linkage(tuple(levels[at] for levels in codes), spans, sides[at], kept[at])
    return Linkage(codes, spans, None, doubled.kept[: len(kept)])


def _kept_rows(data: Dataset, kept: Mask, in_memory: bool) -> Dataset:
    if not kept.any():
        raise DataError(
            "Every row is fitted perfectly, so nothing is left to estimate from: each level has "
            "one row or one outcome, or a column restates the target. Absorb fewer or coarser "
            "columns, or leave that one out."
        )
    if kept.all():
        return data
    masks = np.split(kept, data.starts[1:])
    sizes = [int(np.count_nonzero(mask)) for mask in masks]
    rows = data.subset(data.source.map(Rows.where, masks), sizes)
    return replace(rows, source=held(rows.source, in_memory))
