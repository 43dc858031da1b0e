"""Count the passes that each fit makes on a Dask cluster, and the bytes that they move.

`python -m benchmarks.traffic`. Bytes are the pickled sizes of what a pass sends to one part and
gets back from it; they do not grow with the rows in the part.
"""

from unittest.mock import patch

import cloudpickle
import numpy as np

import lineal
from benchmarks.workloads.cluster import make, on_cluster
from lineal.data.cluster import ClusterSource, _Recipe

FITS = {
    "`LinearRegression`": lineal.LinearRegression(),
    '`LinearRegression(se="HC1")`': lineal.LinearRegression(se="HC1"),
    "`LassoCV`": lineal.LassoCV(),
    "`LogisticRegression`": lineal.LogisticRegression(),
    "`LogisticRegression(C=inf)`": lineal.LogisticRegression(C=float("inf")),
    "`LogisticRegression(l1_ratio=1)`": lineal.LogisticRegression(l1_ratio=1),
}


def traffic(model, X, y, client):
    """For each pass: the parts it touched, and the bytes sent and returned."""
    passes, submit, keep = [], ClusterSource._submit, ClusterSource.keep

    def counted(source):
        futures = submit(source)
        sent = sum(len(cloudpickle.dumps(_Recipe(steps))) for _, steps in source._parts)
        sizes = client.map(lambda result: len(cloudpickle.dumps(result)), futures, pure=False)
        passes.append([len(futures), sent, sum(client.gather(sizes))])
        return futures

    def kept(source):
        held = keep(source)
        passes[-1][2] = 0  # these results stay where they are
        return held

    with patch.multiple(ClusterSource, _submit=counted, keep=kept):
        model.fit(X, y)
    return passes


if __name__ == "__main__":
    chunks = 8
    X, y, client = on_cluster(make(0, None, n=1_000_000, p=50, chunks=chunks))
    print("| Fit | Passes | Sent to a part, kB | Returned by a part, kB |\n|---|--:|--:|--:|")
    with client:
        for name, model in FITS.items():
            passes, sent, returned = np.sum(traffic(model, X, y, client), axis=0) / chunks
            print(f"| {name} | {passes:.0f} | {sent / 1e3:.0f} | {returned / 1e3:.0f} |")
