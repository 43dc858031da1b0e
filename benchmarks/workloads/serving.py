"""Serving: a loaded model scores records one at a time, as a web service would."""

import pickle

import numpy as np

from benchmarks.workload import Entrant, Workload


def make_records(seed, folder, n, numbers, texts, requests):
    """Training columns, and some of their rows as dicts."""
    rng = np.random.default_rng(seed)
    columns = {f"x{j}": rng.standard_normal(n) for j in range(numbers)}
    y = sum(columns.values()) + rng.standard_normal(n)
    for j in range(texts):
        codes = rng.integers(8, size=n)
        columns[f"g{j}"] = np.array([f"level {level}" for level in range(8)])[codes]
        y += rng.standard_normal(8)[codes]
    records = [
        {name: cells[at].item() for name, cells in columns.items()} for at in range(requests)
    ]
    return {"columns": columns, "y": y, "records": records, "path": f"{folder}/model.json"}


def squared_error(data, predictions):
    return np.mean((data["y"][: len(predictions)] - predictions) ** 2)


def lineal_model(data, setting):
    import lineal

    lineal.fit(data["columns"] | {"y": data["y"]}, target="y", save=data["path"])
    model = lineal.load(data["path"])
    return lambda: [model.predict(record)["prediction"][0] for record in data["records"]]


def sklearn_pipeline(data, setting):
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LinearRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    frame = pd.DataFrame(data["columns"])
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), [name for name in frame if name[0] == "g"]),
        (StandardScaler(), [name for name in frame if name[0] == "x"]),
    )
    fitted = make_pipeline(encoder, LinearRegression()).fit(frame, data["y"])
    model = pickle.loads(pickle.dumps(fitted))
    # It takes no dict. Making its frames is not timed.
    rows = [pd.DataFrame([record]) for record in data["records"]]
    return lambda: [model.predict(row)[0] for row in rows]


WORKLOADS = [
    Workload(
        "one-row",
        "A loaded model scores 100 records of 20 columns, one at a time",
        5,
        make_records,
        {"n": 5000, "numbers": 16, "texts": 4, "requests": 100},
        squared_error,
        [Entrant("lineal", lineal_model), Entrant("scikit-learn Pipeline", sklearn_pipeline)],
    )
]
