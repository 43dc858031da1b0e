"""R's glmnet as an entrant. R holds the data and waits, so that only the fit is timed."""

import subprocess
from pathlib import Path

import numpy as np

THRESHOLDS = (1e-7, 1e-8, 1e-9, 1e-10, 1e-12)


def lasso_path(family, X, y, alphas, threshold):
    """The call to time. It returns a function that fetches the coefficients and intercepts."""
    command = ["Rscript", Path(__file__).with_suffix(".R"), family, str(threshold)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen(command, **pipes)

    def ask(*vectors):
        for vector in vectors:
            server.stdin.write(np.append(float(len(vector)), vector).tobytes())
        server.stdin.flush()
        (count,) = np.frombuffer(server.stdout.read(8))
        return np.frombuffer(server.stdout.read(8 * int(count)))

    def answer():
        table = ask([1]).reshape(-1, X.shape[1] + 1)
        return table[:, 1:], table[:, 0]

    def call():
        ask([0])
        return answer

    X = X if isinstance(X, np.ndarray) else X.tocsc()
    parts = (X.ravel("F"), [], []) if isinstance(X, np.ndarray) else (X.data, X.indices, X.indptr)
    try:
        ask(y, alphas, *parts)
    except (BrokenPipeError, ValueError) as error:
        raise ImportError("R has no glmnet") from error
    return call
