"""How many numbers the absorbed effects determine, and which changes of them no row would show.

Connected groups give the dependencies between two effects. Some take three, as age, period and
cohort do. Solving for random effects from their own fitted values finds those: what does not come
back is a dependency.
"""

from typing import NamedTuple

import numpy as np

from lineal.absorbing.lanes import LANES
from lineal.absorbing.level_equations import LevelEquations
from lineal.absorbing.level_kernels import add_less_levels
from lineal.absorbing.linkage import Linkage
from lineal.data import Floats

# What does not come back of unit draws: far above the solve's error, and below any dependency's.
_LOST = 1e-3
# More draws than dependencies make it all but certain that none of them is faint in every draw.
_SPARE = 2
# Counting stops at so many draws, or at so many draws × rows if that allows more.
_MOST_DRAWS, _MOST_WORK = 16, 20_000_000
# A sample has so many rows for each level outside the largest effect, and this many at least.
_ROWS_A_LEVEL, _FEWEST_ROWS = 4, 2000
# Scales down a dependency that was solved for, until its error is below what predictions allow.
_SOLVED = 1e-2


class Rank(NamedTuple):
    """`joint` counts the dependencies that take three effects or more.

    `shifts` is a random change of the levels' effects that changes no fitted row.
    """

    rank: int
    joint: int
    shifts: Floats
    is_estimate: bool = False


def rank_of(linkage: Linkage) -> Rank:
    """Joint dependencies that are too many to count are estimated."""
    generator = np.random.default_rng(0)
    paired = sum(linkage.levels) - sum(linkage.groups_of(*pair)[0] for pair in linkage.tree)
    shifts = linkage.shifts(generator)
    if len(linkage.spans) < 3 or _has_none_in_a_sample(linkage, generator):
        return Rank(paired, 0, shifts)
    equations = LevelEquations(linkage, None, linkage.rows.astype(float))
    lost, joint, trace = np.empty((len(shifts), 0)), 0, 0.0
    most = max(_MOST_DRAWS, _MOST_WORK // linkage.n)
    while joint + _SPARE > (draws := lost.shape[1]) and draws < most:
        effects = _drawn(linkage, generator, max(draws, LANES))
        unseen = effects - _recovered(linkage, equations, effects)
        lost, trace = np.hstack([lost, unseen]), trace + np.einsum("ij,ij", effects, unseen)
        joint = _count(linkage, lost)
    if is_estimate := joint + _SPARE > draws:
        # What is lost is a projection on all the dependencies, so its trace is their number.
        joint = max(joint, round(trace / draws) - (sum(linkage.levels) - paired))
    return Rank(paired - joint, joint, shifts + _SOLVED * lost[:, 0] * bool(joint), is_estimate)


def _has_none_in_a_sample(linkage: Linkage, generator: np.random.Generator) -> bool:
    """More rows only remove dependencies, so a few of the largest effect's runs may settle it."""
    others = sum(linkage.levels) - linkage.levels[linkage.largest]
    if 2 * (rows := max(_ROWS_A_LEVEL * others, _FEWEST_ROWS)) > linkage.n:
        return False
    sample, levels = linkage.sample(rows)
    equations = LevelEquations(sample, None, sample.rows.astype(float))
    # Nothing comes back for the levels that it lacks. Its own largest effect may be another.
    lost, effects = (_drawn(each, generator, _SPARE) for each in (linkage, sample))
    lost[levels] = effects - _recovered(sample, equations, effects)
    return not _count(linkage, lost)


def _drawn(linkage: Linkage, generator: np.random.Generator, draws: int) -> Floats:
    """Random effects, but for the largest's, which the others decide."""
    effects = np.zeros((len(linkage.rows), draws), order="F")
    for span in (span for at, span in enumerate(linkage.spans) if at != linkage.largest):
        present = linkage.rows[span, None] > 0
        effects[span] = generator.normal(size=effects[span].shape) * present
    return effects


def _recovered(linkage: Linkage, equations: LevelEquations, effects: Floats) -> Floats:
    """Some effects that give the rows the same values as these."""
    sums, zeros = np.zeros(effects.shape, order="F"), np.zeros(linkage.n)
    columns = zip(np.ascontiguousarray(-effects.T), sums.T, strict=True)
    squares = [add_less_levels(linkage.codes, zeros, None, *column) for column in columns]
    return equations.solve(sums, np.array(squares))


def _count(linkage: Linkage, lost: Floats) -> int:
    """The independent dependencies among these, apart from the connected groups'."""
    anchored = linkage.anchored(lost, linkage.tree[:0:-1])
    later = np.vstack([anchored[linkage.spans[effect]] for _, effect in linkage.tree[1:]])
    return int(np.linalg.matrix_rank(later, tol=_LOST))
