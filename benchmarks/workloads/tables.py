"""Tables: a frame with a column of many levels, and the command line on small and large files."""

import json
import subprocess
import sys

import numpy as np

from benchmarks import generate
from benchmarks.workload import Entrant, Workload


def make_columns(seed, folder, n, p, levels):
    """Numbers x0, x1, …, a text column g, and y."""
    rng = np.random.default_rng(seed)
    X, signal = generate.dense(rng, n, p)
    codes = rng.integers(levels, size=n)
    y = signal + rng.standard_normal(levels)[codes] + rng.standard_normal(n)
    labels = np.array([f"level {level}" for level in range(levels)])
    return {f"x{j}": X[:, j].copy() for j in range(p)} | {"g": labels[codes], "y": y}


def frame_of(columns):
    import pandas as pd

    return pd.DataFrame(columns).astype({"g": "category"})


def squared_error(columns, predict):
    return np.mean((columns["y"] - predict()) ** 2)


def lineal_on_frame(columns, setting):
    from lineal import fit

    frame = frame_of(columns)

    def run():
        model = fit(frame, target="y")
        return lambda: model.predict(frame)["prediction"].to_numpy()

    return run


def glum_on_frame(columns, tolerance):
    from glum import GeneralizedLinearRegressor

    X = frame_of(columns).drop(columns="y")

    def run():
        model = GeneralizedLinearRegressor(alpha=0, drop_first=True, gradient_tol=tolerance)
        model.fit(X, columns["y"])
        return lambda: model.predict(X)

    return run


def pyfixest_on_frame(columns, setting):
    from pyfixest import feols

    frame = frame_of(columns)
    formula = f"y ~ {' + '.join(name for name in columns if name[0] == 'x')} | g"

    def run():
        model = feols(formula, frame, vcov="iid")
        return lambda: columns["y"] - model.resid()

    return run


def make_file(seed, folder, n, p, levels):
    import polars as pl

    path = f"{folder}/table.csv"
    pl.DataFrame(make_columns(seed, folder, n, p, levels)).write_csv(path, float_precision=6)
    return path


# Each peer prints the mean squared error, as lineal does.
POLARS_SKLEARN = """
import sys, polars as pl
from sklearn.linear_model import LinearRegression
frame = pl.read_csv(sys.argv[1])
X, y = frame.drop("y").to_dummies("g", drop_first=True).to_numpy(), frame["y"].to_numpy()
print(((y - LinearRegression().fit(X, y).predict(X)) ** 2).mean())
"""
PANDAS_STATSMODELS = """
import sys, pandas as pd
from statsmodels.regression.linear_model import OLS
frame = pd.read_csv(sys.argv[1])
X = pd.get_dummies(frame.drop(columns="y"), drop_first=True, dtype=float).assign(const=1.0)
result = OLS(frame["y"], X).fit()
print(result.summary(), file=sys.stderr)
print(result.ssr / result.nobs)
"""


def process(name, *arguments):
    def prepare(path, setting):
        command = [sys.executable, *arguments, path]
        return lambda: json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    return Entrant(name, prepare, whole_process=True)


def printed_error(path, printed):
    return printed["fit"]["mse"] if isinstance(printed, dict) else printed


ON_FILES = [
    process("lineal", "-m", "lineal", "fit", "--target", "y", "--json"),
    process("Polars + scikit-learn", "-c", POLARS_SKLEARN),
    process("pandas + statsmodels", "-c", PANDAS_STATSMODELS),
]
WORKLOADS = [
    Workload(
        "frame-levels",
        "Least squares on a frame with a column of many levels",
        3,
        make_columns,
        {"n": 1_000_000, "p": 20, "levels": 2000},
        squared_error,
        [
            Entrant("lineal", lineal_on_frame),
            Entrant("glum", glum_on_frame, (1e-2, 1e-4, 1e-6)),
            Entrant("pyfixest", pyfixest_on_frame),
        ],
    ),
    *(
        Workload(name, title, goal, make_file, shape, printed_error, ON_FILES)
        for name, title, goal, shape in [
            ("csv-small", "lineal fit, whole process", 2, {"n": 400, "p": 6, "levels": 3}),
            ("csv-large", "lineal fit on 500 MB", 2.5, {"n": 2_420_000, "p": 20, "levels": 5}),
        ]
    ),
]
