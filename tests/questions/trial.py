"""The made-up trial that the questions are asked of, and the models that R fits to it too.

`python tests/questions/trial.py FOLDER` writes the rows for `answers.R`.
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import lineal

MODELS = {
    "weighted": {"formula": "y ~ x * g + log(z) + flag + h", "weights": "w"},
    "hc3": {"formula": "y ~ g * h + poly(x, 2) * flag", "se": "HC3"},
    "origin": {"formula": "y ~ 0 + g + x:z + z"},
    "logged": {"formula": "log(amount) ~ g * h * flag + sqrt(z)"},
    "clustered": {"formula": "y ~ x * g + z", "cluster": "unit"},
    "two_way": {"formula": "y ~ x * h + z", "cluster": ["unit", "year"]},
    "crowded": {"formula": "y ~ x + z + flag", "cluster": ["unit", "era"], "weights": "w"},
    "repaired": {"formula": "y ~ x + C(year)", "cluster": ["unit", "year"]},
    "hac": {"formula": "drift ~ x + z + g", "se": "HAC", "weights": "w"},
    "hac_counts": {"formula": "count ~ x + h", "se": "HAC", "lags": 3, "family": "poisson"},
    "logistic": {"formula": "sick ~ x * g + log(z) + flag"},
    "two_way_logistic": {"formula": "sick ~ x + g", "cluster": ["unit", "year"]},
    "poisson": {"formula": "count ~ x * h + g", "family": "poisson", "exposure": "t", "se": "HC1"},
    "gamma": {"formula": "amount ~ x + g * flag", "family": "gamma"},
    "multinomial": {"formula": "pick ~ x * h + z"},
    "spline": {"formula": "sick ~ ns(x, 3) * h + I(z / 10) + I(z^2) + I(x * z)"},
}


@cache
def rows(n=360):
    rng = np.random.default_rng(18)
    at = np.arange(n)
    data = pd.DataFrame({"unit": at // 12, "year": 2000 + at % 12, "era": at % 12 // 2})
    data["x"], data["z"] = rng.normal(size=n), rng.uniform(0.5, 4, n)
    data["w"], data["t"] = rng.uniform(0.5, 2, (2, n))
    data["g"] = rng.choice(list("abc"), n, p=[0.5, 0.3, 0.2])
    data["h"] = np.where(rng.random(n) < 0.3 + 0.3 * (data.g == "b"), "v", "u")
    data["flag"] = rng.integers(2, size=n)
    signal = 0.4 * data.x * (1 + (data.g == "b")) + 0.5 * np.log(data.z) - 0.4 * (data.h == "v")
    shocks = rng.normal(size=n)[data.unit] + rng.normal(size=12)[at % 12]
    data["y"] = signal + shocks / 2 + rng.normal(size=n) * (1 + data.flag)
    data["drift"] = signal + np.convolve(rng.normal(size=n), np.ones(9), "same")
    data["sick"] = (signal + rng.logistic(size=n) > 0) * 1
    data["count"] = rng.poisson(data.t * np.exp(signal))
    data["amount"] = rng.gamma(3, np.exp(signal) / 3)
    scores = signal.to_numpy()[:, None] * [0, 1, -1] + rng.gumbel(size=(n, 3))
    data["pick"] = np.array(["bus", "car", "foot"])[scores.argmax(axis=1)]
    return data


def rows_for(name):
    """HAC errors refuse a panel, unless a column of times makes one series of it."""
    return rows().assign(period=rows().index) if "hac" in name else rows()


@cache
def model_named(name):
    return lineal.fit(rows_for(name), **MODELS[name])


def column(answer, key):
    return np.array([row[key] for row in answer.to_dict()["rows"]], float)


if __name__ == "__main__":
    rows().to_csv(Path(sys.argv[1]) / "trial.csv", index=False)
