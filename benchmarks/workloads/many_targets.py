"""Ridge on many targets at once, as in encoding models of brain images."""

from importlib import import_module

import numpy as np

from benchmarks import generate
from benchmarks.workload import Entrant, Workload

ALPHAS = np.logspace(-1, 5, 13)


def make(seed, folder, n, p, targets):
    """Some targets are mostly signal and some mostly noise, so their best alphas differ."""
    rng = np.random.default_rng(seed)
    X = generate.dense(rng, n, p)[0]
    strength = np.geomspace(0.05, 5, targets) / np.sqrt(p)
    Y = X @ (rng.standard_normal((p, targets)) * strength) + rng.standard_normal((n, targets))
    return X.astype(np.float32), Y.astype(np.float32)


def ridge_objective(data, model):
    """Summed over the targets, each at its own alpha."""
    X, Y = data
    coef = model.coef_.astype(float)
    alpha = model.alpha_ if hasattr(model, "alpha_") else model.alpha
    squares = np.sum((Y - X @ coef.T - model.intercept_) ** 2)
    return (squares + np.sum(alpha * np.sum(coef**2, axis=1))) / Y.size


def entrants(name, **settings):
    def estimator(module):
        def prepare(data, setting):
            kind = getattr(import_module(module), name)
            return lambda: kind(**settings).fit(*data)

        return prepare

    modules = {"lineal": "lineal", "scikit-learn": "sklearn.linear_model"}
    return [Entrant(entrant, estimator(module)) for entrant, module in modules.items()]


SHAPE = {"n": 2500, "p": 700, "targets": 1200}
WORKLOADS = [
    Workload(name, title, goal, make, SHAPE, ridge_objective, rivals)
    for name, title, goal, rivals in [
        ("ridge-targets", "Ridge, many targets, float32", 1, entrants("Ridge")),
        (
            "ridge-cv-targets",
            "RidgeCV, an alpha for each target, float32",
            2,
            entrants("RidgeCV", alphas=ALPHAS, alpha_per_target=True),
        ),
    ]
]
