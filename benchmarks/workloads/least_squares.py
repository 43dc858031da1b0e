"""Least squares on arrays."""

from importlib import import_module

import numpy as np

from benchmarks import generate
from benchmarks.workload import Entrant, Workload


def make(seed, folder, n, p, fortran=False):
    rng = np.random.default_rng(seed)
    X, signal = generate.dense(rng, n, p, raw=True)
    return np.asfortranarray(X) if fortran else X, signal + rng.standard_normal(n)


def squared_error(data, model):
    X, y = data
    return np.mean((y - X @ model.coef_ - model.intercept_) ** 2)


def estimator(module):
    def prepare(data, setting):
        kind = import_module(module).LinearRegression
        return lambda: kind().fit(*data)

    return prepare


ENTRANTS = [
    Entrant("lineal", estimator("lineal")),
    Entrant("scikit-learn-intelex", estimator("sklearnex.linear_model")),
    Entrant("scikit-learn", estimator("sklearn.linear_model")),
]
WORKLOADS = [
    Workload(name, "Least squares, raw", goal, make, {"n": n, "p": p}, squared_error, ENTRANTS)
    for name, goal, n, p in [
        ("ols-small", 3, 100, 5),
        ("ols-tall", 2, 5_000_000, 10),
        ("ols-large", 2.5, 1_000_000, 100),
    ]
]
