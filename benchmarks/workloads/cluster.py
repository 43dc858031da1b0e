"""Logistic regression on a Dask cluster of two worker processes."""

import numpy as np

from benchmarks import generate
from benchmarks.workload import Entrant, Workload


def make(seed, folder, n, p, chunks):
    rng = np.random.default_rng(seed)
    X, signal = generate.dense(rng, n, p)
    return X, (2 * signal + rng.logistic(size=n) > 0).astype(float), chunks


def on_cluster(data):
    """X and y as Dask arrays that the workers hold, and their client."""
    import dask.array
    from distributed import Client

    X, y, chunks = data
    client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)

    def spread(values):
        parts = np.array_split(values, chunks)
        held = zip(client.scatter(parts), parts, strict=True)
        return dask.array.concatenate([dask.array.from_delayed(f, v.shape, float) for f, v in held])

    return spread(X).persist(), spread(y).persist(), client


def ours(data, setting):
    from lineal import LogisticRegression

    X, y, client = on_cluster(data)
    return lambda: client and LogisticRegression().fit(X, y)


def dask_ml(solver):
    def prepare(data, tolerance):
        from dask_ml.linear_model import LogisticRegression

        X, y, client = on_cluster(data)
        return lambda: client and LogisticRegression(solver=solver, tol=tolerance).fit(X, y)

    return prepare


def penalised_loss(data, model):
    X, y, _ = data
    coef = np.ravel(model.coef_)
    z = X @ coef + model.intercept_
    return np.sum(np.logaddexp(0, z) - y * z) + coef @ coef / 2


TOLERANCES = (1000, 100, 10, 1, 0.1, 1e-2, 1e-4, 1e-8)
WORKLOADS = [
    Workload(
        "dask-logistic",
        "Logistic on two Dask workers",
        5,
        make,
        {"n": 2_000_000, "p": 50, "chunks": 8},
        penalised_loss,
        [
            Entrant("lineal", ours),
            Entrant("dask-ml lbfgs", dask_ml("lbfgs"), TOLERANCES),
            Entrant("dask-ml newton", dask_ml("newton"), TOLERANCES),
        ],
    )
]
