"""Tail areas and quantiles. A `df` of None is the normal, or chi-squared, limit."""

import numpy as np

from lineal.data import Floats


def critical_value(level: float, df: int | None) -> float:
    """The t that ±t holds with this probability."""
    from scipy.special import ndtri, stdtrit

    tail = (1 - level) / 2
    return -float(ndtri(tail) if df is None else stdtrit(df, tail))


def two_sided_p(statistics: Floats, df: int | None) -> Floats:
    """The chance of a t at least this far from zero."""
    from scipy.special import ndtr, stdtr

    return 2 * (ndtr(-np.abs(statistics)) if df is None else stdtr(df, -np.abs(statistics)))


def upper_p(statistic: float, terms: int, df: int | None) -> float:
    """The chance of a larger F, or chi-squared."""
    from scipy.special import chdtrc, fdtrc

    return float(chdtrc(terms, statistic) if df is None else fdtrc(terms, df, statistic))
