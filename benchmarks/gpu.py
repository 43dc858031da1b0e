"""Least squares and logistic fits on a GPU, beside peers on the same card.

Run `SCIPY_ARRAY_API=1 python -m benchmarks.gpu` where CuPy, PyTorch and scikit-learn are installed.
The data is on the card before the clock starts, in float64.
"""

import argparse
import time
import warnings
from functools import partial

import cupy
import numpy as np
import sklearn
import torch
from sklearn import linear_model

import lineal
from benchmarks import generate
from benchmarks.workloads.logistic import TOLERANCES, labels

LIBRARIES = {"CuPy": cupy.asarray, "PyTorch": lambda values: torch.asarray(values, device="cuda")}


def on_host(values):
    if isinstance(values, torch.Tensor):
        return values.cpu().numpy()
    return cupy.asnumpy(values)


def seconds(call):
    start = time.perf_counter()
    call()
    cupy.cuda.Device().synchronize()
    return time.perf_counter() - start


def fitted(model):
    def fit(X, y):
        model.fit(X, y)
        return model.coef_, model.intercept_

    return fit


def library_lstsq(X, y):
    solve = torch.linalg.lstsq if isinstance(X, torch.Tensor) else cupy.linalg.lstsq
    centre, level = X.mean(0), y.mean()
    coef = solve(X - centre, (y - level)[:, None])[0][:, 0]
    return coef, level - centre @ coef


def squares(X, y, coef, intercept):
    return np.sum((y - X @ coef - intercept) ** 2)


def penalised_log_loss(X, y, coef, intercept):
    z = X @ coef + intercept
    return np.sum(np.logaddexp(0, z) - y * z) + coef @ coef / 2


def race(title, X, y, objective, entrants):
    """Each entrant is a list of fits from loose to tight. The first of equal accuracy is timed."""
    for library, put in LIBRARIES.items():
        there, values, cells = (put(X), put(y)), [], []
        for name, fits in entrants.items():
            timing = "not accurate"
            for fit in fits:
                try:
                    answer = fit(*there)
                except RuntimeError:  # cuSOLVER refuses the largest
                    timing = "failed"
                    break
                values.append(objective(X, y, *(on_host(part).ravel() for part in answer)))
                if values[-1] <= min(values) * (1 + 1e-6):
                    timing = f"{1e3 * min(seconds(partial(fit, *there)) for _ in range(5)):.3g} ms"
                    break
            cells.append(f"{name} {timing}")
        print(f"| {title} | {library} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    rng = np.random.default_rng(parser.parse_args().seed)
    warnings.simplefilter("ignore")
    sklearn.set_config(array_api_dispatch=True)
    print(torch.cuda.get_device_name())
    for n, p in ((1_000_000, 100), (5_000_000, 100), (500_000, 1000)):
        X, signal = generate.dense(rng, n, p)
        least_squares = {
            "lineal": [fitted(lineal.LinearRegression())],
            "lstsq": [library_lstsq],
            "scikit-learn": [fitted(linear_model.Ridge(1e-9, solver="svd"))],
        }
        race(f"Least squares, {n:,} × {p}", X, signal + rng.normal(size=n), squares, least_squares)
        peers = (linear_model.LogisticRegression(tol=tol, max_iter=2000) for tol in TOLERANCES)
        logistic = {
            "lineal": [fitted(lineal.LogisticRegression())],
            "scikit-learn": list(map(fitted, peers)),
        }
        race(f"Logistic, {n:,} × {p}", X, labels(rng, 2 * signal), penalised_log_loss, logistic)


main()
