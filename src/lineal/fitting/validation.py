"""The one place that refuses settings which define no model."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from lineal.errors import LinealError
from lineal.fitting.request import Folding, Request


def validate(request: Request, p: int) -> None:
    """Raise an error that names the first bad setting. `p` is the number of columns."""
    if request.alpha is None:
        validate_grid(request)
        validate_folding(request.folding)
    else:
        _check_alpha(request.alpha)
    if not request.l1_ratios or (request.alpha is not None and len(request.l1_ratios) > 1):
        raise LinealError("Give one l1_ratio, or several with alpha left to cross-validation.")
    for ratio in request.l1_ratios:
        if not (isinstance(ratio, Real) and 0 <= float(ratio) <= 1):
            raise LinealError(
                f"l1_ratio must be between 0 (ridge) and 1 (lasso), but is {_shown(ratio)}."
            )
    if not isinstance(request.scale, str | None) or request.scale not in (
        None,
        "standard",
        "minmax",
    ):
        raise LinealError(f"scale must be 'standard', 'minmax' or None, not {request.scale!r}.")
    factors = request.penalty_factor
    if factors is not None and factors.shape != (p,):
        raise LinealError(
            f"penalty_factor needs a number for each of {p} columns, but has shape {factors.shape}."
        )
    if factors is not None and not (factors.min() >= 0 and factors.max() < np.inf):
        raise LinealError("Each penalty_factor must be finite and not negative; 0 is unpenalised.")


def validate_grid(request: Request) -> None:
    """Refuse `alphas` that make no grid."""
    alphas = request.alphas
    if not (alphas >= 1 if isinstance(alphas, int) else len(alphas)):
        raise LinealError("alphas must be a count of 1 or more, or a list of at least one alpha.")
    for alpha in () if isinstance(alphas, int) else alphas:
        _check_alpha(alpha)
    if not (request.eps is None or (isinstance(request.eps, Real) and 0 < request.eps <= 1)):
        raise LinealError(f"eps must be above 0 and at most 1, but is {_shown(request.eps)}.")


def validate_folding(folding: Folding) -> None:
    """Refuse a count of folds or a seed that no data could serve."""
    if not (isinstance(folding.count, Integral) and folding.count >= 2):
        raise LinealError(f"cv must be 2 or more folds, but is {_shown(folding.count)}.")
    if not (isinstance(folding.seed, Integral) and folding.seed >= 0):
        raise LinealError(f"The seed must be a whole number from 0, but is {_shown(folding.seed)}.")


def _check_alpha(alpha: Any) -> None:
    if not (isinstance(alpha, float | Real) and 0 <= float(alpha) < np.inf):
        raise LinealError(f"alpha must be finite and not negative, but is {_shown(alpha)}.")


def _shown(value: Any) -> str:
    return str(value) if isinstance(value, Real) else repr(value)
