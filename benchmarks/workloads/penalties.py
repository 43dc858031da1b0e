"""Ridge, the lasso and the elastic net. Paths and cross-validation share one grid of alphas."""

import subprocess
import sys
from functools import partial
from importlib import import_module

import numpy as np

from benchmarks import generate, glmnet
from benchmarks.workload import Entrant, Workload

TOLERANCES = (1e-3, 1e-4, 1e-5, 1e-6, 1e-8)


def make(seed, folder, n, p, depth=1e-3, count=100, l1_ratio=1.0, filled=None, **layout):
    """X, y, the alphas and the l1_ratio. A count of 1 is the last alpha alone."""
    rng = np.random.default_rng(seed)
    if filled:
        X, signal = generate.sparse(rng, n, p, filled)
    else:
        X, signal = generate.dense(rng, n, p, layout.get("raw", False))
        if shared := layout.get("correlation"):
            X = np.sqrt(1 - shared) * X + np.sqrt(shared) * rng.standard_normal((n, 1))
            signal *= np.sqrt(1 - shared)
    y = signal + signal.std() * rng.standard_normal(n)
    if layout.get("fortran"):
        X = X.tocsc() if filled else np.asfortranarray(X)
    top = np.abs(X.T @ (y - y.mean())).max() / n / l1_ratio if l1_ratio else n
    return X, y, top * np.geomspace(depth, 1, count)[::-1].copy(), l1_ratio


def objectives(data, answer):
    X, y, alphas, l1_ratio = data
    coef = np.atleast_2d(answer() if callable(answer) else answer)
    if len(coef) < len(alphas):
        return np.full(len(alphas), np.inf)
    penalty = l1_ratio * np.abs(coef).sum(axis=1) + (1 - l1_ratio) * (coef**2).sum(axis=1) / 2
    return (y[:, None] - X @ coef.T).var(axis=0) / 2 + alphas * penalty


def held_out_error(data, model):
    return model.mse_path_.mean(axis=1).min()


def left_out_error(data, model):
    return -model.best_score_


def ridge_objective(data, model):
    X, y, alphas, _ = data
    return np.sum((y - model.predict(X)) ** 2) + alphas[0] * np.sum(model.coef_**2)


def by_column(X):
    return np.asfortranarray(X) if isinstance(X, np.ndarray) else X.tocsc()


def lineal_path(data, setting):
    from lineal import ElasticNet, path

    X, y, alphas, l1_ratio = data
    if len(alphas) == 1:
        return lambda: ElasticNet(alphas[0], l1_ratio=l1_ratio).fit(X, y).coef_
    return lambda: path(X, y, alphas, l1_ratio).coef


def sklearn_path(precompute, data, tol):
    from sklearn.linear_model import ElasticNet, enet_path

    X, y, alphas, l1_ratio = data
    X, options = by_column(X), {"l1_ratio": l1_ratio, "tol": tol, "max_iter": 10**6}
    if len(alphas) == 1:
        return lambda: ElasticNet(alphas[0], precompute=precompute, **options).fit(X, y).coef_
    # Its path fits no intercept, so centring is part of its work.
    options |= {"alphas": alphas, "precompute": precompute, "copy_X": False}
    return lambda: enet_path(X - X.mean(axis=0), y - y.mean(), **options)[1].T


def adelie_path(data, tol):
    import adelie

    X, y, alphas, l1_ratio = data
    X = by_column(X)
    wrap = adelie.matrix.dense if isinstance(X, np.ndarray) else adelie.matrix.sparse

    def call():
        state = adelie.grpnet(
            wrap(X, method="naive", n_threads=2), adelie.glm.gaussian(y), lmda_path=alphas,
            alpha=l1_ratio, tol=tol, early_exit=False, n_threads=2, progress_bar=False,
        )  # fmt: skip
        return state.betas.toarray

    return call


def sklearn_centred_path(data, tol):
    """Spared the centring that an intercept needs, which lineal still does."""
    from sklearn.linear_model import lasso_path

    X, y, alphas, _ = data
    X, y = by_column(X - X.mean(axis=0)), y - y.mean()
    options = {"precompute": True, "copy_X": False, "tol": tol, "max_iter": 10**6}
    return lambda: lasso_path(X, y, alphas=alphas, **options)[1].T


def glmnet_path(data, threshold):
    call = glmnet.lasso_path("gaussian", *data[:3], threshold)
    return lambda: partial(lambda fetch: fetch()[0], call())


def elastic_net_cv(module, data, tol):
    from sklearn.model_selection import KFold

    X, y, alphas, l1_ratio = data
    options = {} if tol is None else {"tol": tol, "max_iter": 10**6}
    kind, folds = import_module(module).ElasticNetCV, KFold(5, shuffle=True, random_state=0)
    return lambda: kind(alphas=alphas, l1_ratio=l1_ratio, cv=folds, **options).fit(X, y)


def ridge_cv(module, options, data, setting):
    X, y, alphas, _ = data
    kind = import_module(module).RidgeCV
    return lambda: kind(alphas, **options).fit(X, y)


def ridge(module, data, setting):
    X, y, alphas, _ = data
    kind = import_module(module).Ridge
    return lambda: kind(alphas[0]).fit(X, y)


PANDAS_SKLEARN = """
import sys, pandas as pd
from sklearn.linear_model import LassoCV
from sklearn.preprocessing import scale
frame = pd.read_csv(sys.argv[1])
LassoCV(eps=0.01).fit(scale(frame.drop(columns="y")), frame["y"])
"""


def make_genes(seed, folder, n, p):
    """A file of whole numbers with the shape of a gene expression study."""
    X, y, *_ = make(seed, folder, n, p)
    header = ",".join(["y", *(f"gene{at}" for at in range(p))])
    np.savetxt(folder / "genes.csv", 500 * np.c_[y, X], "%d", ",", header=header, comments="")
    return str(folder / "genes.csv")


def command(arguments, path, setting):
    return lambda: subprocess.run(
        [sys.executable, *arguments, path], capture_output=True, check=True
    )


LASSO_FIT = ["-m", "lineal", "fit", "--target", "y", "--penalty", "lasso"]
COMMANDS = [
    Entrant("lineal", partial(command, LASSO_FIT), whole_process=True),
    Entrant("pandas + scikit-learn", partial(command, ["-c", PANDAS_SKLEARN]), whole_process=True),
]
SKLEARN = "sklearn.linear_model"
LINEAL = Entrant("lineal", lineal_path)
GRAM = Entrant("scikit-learn, Gram", partial(sklearn_path, True), TOLERANCES)
PLAIN = Entrant("scikit-learn", partial(sklearn_path, False), TOLERANCES)
ADELIE = Entrant("adelie", adelie_path, (1e-7, 1e-8, 1e-9, 1e-10, 1e-12), python="ADELIE_PYTHON")
CENTRED = Entrant("scikit-learn, Gram, X centred beforehand", sklearn_centred_path, TOLERANCES)
GLMNET = Entrant("glmnet", glmnet_path, glmnet.THRESHOLDS)
TUNED = [
    Entrant("lineal", partial(elastic_net_cv, "lineal")),
    Entrant("scikit-learn", partial(elastic_net_cv, SKLEARN), TOLERANCES),
]
LEFT_OUT = [
    Entrant("lineal", partial(ridge_cv, "lineal", {})),
    Entrant("scikit-learn, svd", partial(ridge_cv, SKLEARN, {"gcv_mode": "svd"})),
    Entrant("scikit-learn, eigen", partial(ridge_cv, SKLEARN, {"gcv_mode": "eigen"})),
]
RIDGE = [
    Entrant("lineal", partial(ridge, "lineal")),
    Entrant("scikit-learn", partial(ridge, SKLEARN)),
]

SMALL, TALL = {"n": 100, "p": 20}, {"n": 100_000, "p": 500}
WIDE = {"n": 500, "p": 20_000, "depth": 0.01}
SPARSE = {"n": 20_000, "p": 50_000, "filled": 0.002, "depth": 0.01}
ALIKE = {"n": 1000, "p": 200, "correlation": 0.95}
ONE, MIXED = {"count": 1, "depth": 0.05}, {"l1_ratio": 0.5}
RIDGES = {"count": 50, "l1_ratio": 0, "depth": 1e-7}

# A title, an objective and the entrants; then each workload's goal and shape.
KINDS = [
    ("RidgeCV, 50 alphas", left_out_error, LEFT_OUT, {
        "ridge-cv": (15, {"n": 100_000, "p": 200} | RIDGES),
        "ridge-cv-small": (1, SMALL | RIDGES),
    }),
    ("ElasticNetCV, 5 folds", held_out_error, TUNED, {
        "enet-cv": (10, {"n": 50_000, "p": 300} | MIXED),
        "enet-cv-small": (1, SMALL | MIXED),
    }),
    ("Lasso path", objectives, [LINEAL, GRAM, CENTRED, ADELIE, GLMNET], {"lasso-tall": (2, TALL)}),
    ("Lasso path", objectives, [LINEAL, GRAM, ADELIE, GLMNET], {
        "lasso-small": (1, SMALL),
        "lasso-correlated": (1, ALIKE),
    }),
    ("Lasso path", objectives, [LINEAL, ADELIE, GLMNET], {
        "lasso-wide": (2.5, WIDE),
        "lasso-sparse": (3, SPARSE),
    }),
    ("Lasso, one alpha", objectives, [LINEAL, PLAIN, ADELIE], {
        "lasso-one-tall": (1, TALL | ONE),
        "lasso-one-wide": (1, WIDE | ONE),
        "lasso-one-sparse": (1, SPARSE | ONE),
        "lasso-one-small": (1, SMALL | ONE),
    }),
    ("Ridge, one alpha", ridge_objective, RIDGE, {"ridge-small": (1, SMALL | RIDGES | ONE)}),
]  # fmt: skip
WORKLOADS = [
    Workload(name, title, goal, make, shape, objective, entrants)
    for title, objective, entrants, shapes in KINDS
    for name, (goal, shape) in shapes.items()
]
# The two choose alpha on different folds, so there is no common objective to hold them to.
WORKLOADS.append(
    Workload(
        "lasso-genes",
        "lineal fit --penalty lasso, whole process",
        1,
        make_genes,
        {"n": 72, "p": 7129},
        lambda path, done: 0.0,
        COMMANDS,
    )
)
