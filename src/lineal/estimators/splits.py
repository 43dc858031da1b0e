"""Turn an estimator's `cv` and `groups` into folds."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from lineal.data import Dataset, Indices, Mask, Rows, beside, is_on_device, to_host
from lineal.errors import DataError, LinealError
from lineal.estimators import inputs
from lineal.estimators.training import Training
from lineal.fitting.request import Folding


def read_folds(
    cv: Any, X: Any, y: Any, groups: Any, sample_weight: Any, training: Training, seed: Any = None
) -> tuple[Dataset, Folding]:
    """The training data, with its groups if it has any, and the folds that `cv` asks for."""
    data = training.data
    if cv is None or isinstance(cv, Real):
        folding = Folding("random", Folding.count if cv is None else cv, _as_seed(seed))  # type: ignore[arg-type]
        if groups is None:
            return data, folding
        codes = np.split(_group_codes(groups, _kept(training, sample_weight)), data.starts[1:])
        grouped = replace(data.map(_with_groups, codes), whole=data.whole)
        return grouped, replace(folding, kind="groups")
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise LinealError(
            f"cv must be a number of folds, a splitter, or pairs of row positions, not {cv!r}."
        )
    kept = _kept(training, sample_weight)
    try:
        pairs = list(cv.split(X, y, groups) if hasattr(cv, "split") else cv)
        splits = tuple((_positions(train, kept), _positions(test, kept)) for train, test in pairs)
    except (ValueError, IndexError, TypeError) as error:
        raise DataError(f"cv cannot split these {len(kept)} rows: {error}") from error
    if not splits:
        raise LinealError("cv gave no splits. A generator serves only one fit: pass a list.")
    return data, Folding("given", splits=splits)


def _as_seed(seed: Any) -> Any:
    if isinstance(seed, np.random.RandomState):
        return int(seed.randint(2**31 - 1))
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**31 - 1))
    return 0 if seed is None else seed


def _kept(training: Training, sample_weight: Any) -> Mask:
    """Which of the user's rows the dataset has: those with a weight."""
    if sample_weight is None and training.classes is None:
        return np.ones(training.data.n, bool)
    return np.concatenate(list(training.given.results(_has_weight)))


def _has_weight(rows: Rows) -> Mask:
    return np.ones(len(rows), bool) if rows.weights is None else to_host(rows.weights) > 0


def _positions(given: Any, kept: Mask) -> Indices:
    """Positions or a mask among the user's rows, as positions in the dataset."""
    rows = np.arange(len(kept))[given if len(given) else slice(0)]
    return rows if kept.all() else (np.cumsum(kept) - 1)[rows[kept[rows]]]


def _group_codes(groups: Any, kept: Mask) -> Indices:
    groups = to_host(groups) if is_on_device(groups) else inputs.as_array(groups, "groups")
    inputs.check_length(groups.shape, "groups", len(kept))
    groups = groups.reshape(len(kept), -1)[kept]
    try:
        if groups.shape[1] == 1 and (groups == groups).all():
            return np.unique_inverse(groups[:, 0]).inverse_indices
    except TypeError:
        pass
    raise DataError("groups must hold one label for each row, all of one kind and none missing.")


def _with_groups(rows: Rows, codes: Indices) -> Rows:
    return replace(rows, folds=beside(codes, rows.y))
