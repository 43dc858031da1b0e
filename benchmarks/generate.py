"""Generated data for the workloads."""

import numpy as np


def dense(rng, n, p, raw=False):
    """X, and a signal of unit variance in which about 40 columns matter.

    Neighbouring columns correlate 0.5 to 0.8. Raw columns have scales from 0.03 to 300, and means
    up to three deviations.
    """
    columns = rng.standard_normal((p, n))
    for j, rho in enumerate(rng.uniform(0.5, 0.8, p - 1), start=1):
        columns[j] *= np.sqrt(1 - rho**2)
        columns[j] += rho * columns[j - 1]
    signal = _coefficients(rng, p, p) @ columns
    if raw:
        columns += rng.uniform(-3, 3, (p, 1))
        columns *= 10 ** rng.uniform(np.log10(0.03), np.log10(300), (p, 1))
    return np.ascontiguousarray(columns.T), signal / signal.std()


def sparse(rng, n, p, filled):
    """A CSR matrix with a few common columns and many rare, and a signal of unit variance."""
    from scipy.sparse import csr_matrix

    count = int(n * p * filled)
    popularity = 1 / (np.arange(p) + 30.0)
    columns = rng.choice(p, count, p=popularity / popularity.sum())
    X = csr_matrix((rng.standard_normal(count), (rng.integers(n, size=count), columns)), (n, p))
    signal = X @ _coefficients(rng, p, min(p, 400))
    return X, signal / signal.std()


def _coefficients(rng, p, among):
    coef = np.zeros(p)
    matter = rng.choice(among, min(among, 40), replace=False)
    coef[matter] = rng.standard_normal(len(matter))
    return coef
