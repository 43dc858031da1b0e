"""The HTML report. No peer makes one, so it is timed alone."""

import numpy as np

from benchmarks import generate
from benchmarks.workload import Entrant, Workload


def make(seed, folder, n, p, classes=False):
    rng = np.random.default_rng(seed)
    X, signal = generate.dense(rng, n, p, raw=True)
    y = signal + rng.logistic(size=n)
    columns = {f"x{j}": X[:, j].copy() for j in range(p)}
    return columns | {"y": y > 0 if classes else y}, folder / "report.html"


def report(data, setting):
    import polars as pl

    import lineal

    frame, path = pl.DataFrame(data[0]), data[1]
    model = lineal.fit(frame, target="y")
    return lambda: model.report(path, frame)


def size(data, answer):
    return data[1].stat().st_size


SHAPE = {"n": 1_000_000, "p": 20}
WORKLOADS = [Workload("report", "HTML report", 0, make, SHAPE, size, [Entrant("lineal", report)])]
