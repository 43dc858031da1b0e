"""Least squares with standard errors that allow for unequal variance."""

import numpy as np

from benchmarks import generate
from benchmarks.workload import Entrant, Workload


def make(seed, folder, n, p, se, fortran=False):
    rng = np.random.default_rng(seed)
    X, signal = generate.dense(rng, n, p, raw=True)
    y = signal + np.exp(signal / 2) * rng.standard_normal(n)
    return np.asfortranarray(X) if fortran else X, y, se


def distance_from_definition(data, errors):
    """One, plus the largest relative difference from the sandwich written out in full."""
    X, y, se = data
    q, r = np.linalg.qr(np.column_stack([np.ones(len(y)), X]))
    free = 1 - np.einsum("ij,ij->i", q, q)
    factor = {"HC0": 1, "HC1": len(q) / (len(q) - len(r)), "HC2": 1 / free, "HC3": free**-2}[se]
    q *= ((y - q @ (y @ q)) * np.sqrt(factor))[:, None]
    bread = np.linalg.inv(r)
    return 1 + np.abs(errors / np.sqrt((bread @ (q.T @ q) @ bread.T).diagonal()) - 1).max()


def lineal(data, setting):
    from lineal import LinearRegression

    X, y, se = data
    return lambda: np.array(
        [row.se for row in LinearRegression(se=se).fit(X, y).summary().coefficients]
    )


def statsmodels(method):
    def prepare(data, setting):
        import statsmodels.api as sm

        X, y, se = data
        design = np.asfortranarray(sm.add_constant(X))
        return lambda: sm.OLS(y, design, hasconst=True).fit(method, cov_type=se).bse

    return prepare


WORKLOADS = [
    Workload(
        "robust-errors",
        "Least squares with robust errors",
        10,
        make,
        {"n": 500_000, "p": 50, "se": "HC1"},
        distance_from_definition,
        [
            Entrant("lineal", lineal),
            Entrant("statsmodels", statsmodels("pinv")),
            Entrant("statsmodels qr", statsmodels("qr")),
        ],
    )
]
