"""Time the estimators beside scikit-learn on shapes and forms that no workload has.

`python -m benchmarks.corners [TEXT ...]` runs the corners whose names hold every text, in one
process. scikit-learn gets its fastest solver and tolerance that reach equal accuracy.
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
from sklearn import linear_model, preprocessing

import lineal
from benchmarks import generate
from benchmarks.entrant import counts

SHAPES = [(50, 1), (50, 10), (2000, 50), (200_000, 3), (30_000, 200), (600, 600), (200, 5000)]
FORMS = ["float32", "integers", "fortran", "strided", "weights", "targets", "dependent", "frame"]
CORNERS = [(*shape, "plain") for shape in [*SHAPES, (5_000_000, 1)]]
CORNERS += [(100_000, 40, form) for form in FORMS]
CORNERS += [(50_000, 300, "sparse"), (20_000, 5000, "sparse")]
TOLERANCES = (1e-2, 1e-3, 1e-4, 1e-6, 1e-8)


def make(n, p, form, classes):
    rng = np.random.default_rng(n + p)
    X, signal = generate.sparse(rng, n, p, 8 / p) if form == "sparse" else generate.dense(rng, n, p)
    y = signal + rng.standard_normal(n)
    if form == "frame":
        import pandas as pd

        X = pd.DataFrame(X).add_prefix("x")
    changes = {
        "float32": lambda: X.astype(np.float32),
        "integers": lambda: (X * 10).astype(np.int64),
        "fortran": lambda: np.asfortranarray(X),
        "strided": lambda: X.repeat(2, axis=1)[:, ::2],
        "dependent": lambda: np.column_stack([X, X[:, 0] + X[:, 1]]),
    }
    if classes:
        y = np.digitize(y, [-1, 0, 1] if form == "targets" else [0])
    elif form == "targets":
        y = y[:, None] + rng.standard_normal((n, 5))
    return changes.get(form, lambda: X)(), y, rng.uniform(0.1, 2, n) if form == "weights" else None


def objective(model, X, y, weights):
    """Each model's own objective, over the sum of the weights."""
    X = X.astype(float) if hasattr(X, "tocsr") else np.asarray(X, float)
    coef, total = model.coef_.astype(float), len(y) if weights is None else weights.sum()
    z, ratio = X @ coef.T + model.intercept_, getattr(model, "l1_ratio", 0)
    penalty = ratio * np.abs(coef).sum() + (1 - ratio) * (coef**2).sum() / 2
    if hasattr(model, "C"):
        z = np.column_stack([0 * z, z]) if z.shape[1] == 1 else z
        losses = np.logaddexp.reduce(z, axis=1) - z[np.arange(len(y)), y]
        return np.average(losses, weights=weights) + penalty / model.C / total
    alpha = getattr(model, "alpha", 0) / (1 if ratio else total)
    # A floor, so that fits that are both exact count as equal.
    return np.average((y - z) ** 2, 0, weights).sum() / 2 + alpha * penalty + 1e-9


def seconds(call):
    start, times = time.perf_counter(), []
    while len(times) < 2 or (time.perf_counter() - start < 0.2 and len(times) < 50):
        before = time.perf_counter()
        call()
        times.append(time.perf_counter() - before)
        if times[-1] > 1:
            break
    return min(times)


def time_fits(name, params, solvers, data):
    ours = getattr(lineal, name)(**params).fit(*data)
    best, theirs = objective(ours, *data), np.inf
    for solver in solvers:
        for tolerance in TOLERANCES:
            peer = getattr(linear_model, name)(**params, **solver, tol=tolerance)
            start = time.perf_counter()
            peer.fit(*data)
            if time.perf_counter() - start > 2 * theirs + 0.01:
                break
            if counts(reached := objective(peer, *data), best):
                assert counts(best, reached), "lineal stopped short"
                theirs = min(theirs, seconds(partial(peer.fit, *data)))
                break
    time.sleep(0.05)  # lets the peer's BLAS threads stop spinning
    return seconds(partial(ours.fit, *data)), theirs


def fit_corner(name, params, n, p, form):
    solvers = [{}]
    if name in ("Lasso", "ElasticNet"):
        solvers = [{"precompute": tall, "max_iter": 10**5} for tall in {n > p, False}]
    elif params.get("l1_ratio") == 1:
        solvers = [{"solver": "saga" if form == "targets" else "liblinear", "max_iter": 300}]
        solvers[0] |= {} if form == "targets" else {"intercept_scaling": 100}
    elif name == "LogisticRegression":
        kinds = ["lbfgs", "newton-cg", *["newton-cholesky"] * (p < 1000)]
        solvers = [{"solver": kind, "max_iter": 1000} for kind in kinds]
    return time_fits(name, params, solvers, make(n, p, form, "Logistic" in name))


def method_corner(name, method, n, p, form):
    X, y, _ = make(max(n, 500), p, form, "Logistic" in name)
    home = preprocessing if "Scaler" in name else linear_model
    models = [getattr(module, name)().fit(X[:500], y[:500]) for module in (lineal, home)]
    return [seconds(partial(getattr(model, method), X[:n])) for model in models]


def corners():
    for label, name, params in [
        ("least squares", "LinearRegression", {}),
        ("ridge", "Ridge", {}),
        ("lasso", "Lasso", {"alpha": 0.02}),
        ("logistic", "LogisticRegression", {}),
        ("l1 logit", "LogisticRegression", {"C": 0.1, "l1_ratio": 1}),
    ]:
        for n, p, form in CORNERS:
            yield f"{label} {n}x{p} {form}", partial(fit_corner, name, params, n, p, form)
    for name, method in [
        ("LinearRegression", "predict"),
        ("LogisticRegression", "predict"),
        ("LogisticRegression", "predict_proba"),
        ("StandardScaler", "fit_transform"),
        ("MinMaxScaler", "fit_transform"),
    ]:
        for shape in [(1, 10, "plain"), (10**7, 5, "plain"), (300_000, 40, "float32")]:
            label = "{}.{} {}x{} {}".format(name, method, *shape)
            yield label, partial(method_corner, name, method, *shape)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Corner | lineal, ms | scikit-learn, ms | Ratio |\n|---|--:|--:|--:|")
    for label, run in corners():
        if all(text in label for text in sys.argv[1:]):
            ours, theirs = run()
            print(f"| {label} | {ours * 1e3:.3g} | {theirs * 1e3:.3g} | {theirs / ours:.1f} |")
