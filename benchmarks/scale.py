"""Time and peak memory of `lineal fit` as a CSV file grows: `python -m benchmarks.scale`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.workloads.tables import make_columns

ROWS = 2_420_000


def write(path, copies):
    import polars as pl

    frame = pl.DataFrame(make_columns(0, None, ROWS, 20, 5)).with_columns(high=pl.col("y") > 0)
    with open(path, "wb") as file:
        for copy in range(copies):
            frame.write_csv(file, include_header=not copy, float_precision=6)


def run(path, formula):
    start = time.perf_counter()
    words = [sys.executable, "-m", "lineal", "fit", path, "--formula", formula]
    _, status, usage = os.wait4(subprocess.Popen(words, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


if __name__ == "__main__":
    print("| File | Least squares | Logistic |\n|---|--:|--:|")
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            # In a process of its own, because a child's peak starts from its parent's size.
            code = f"from benchmarks.scale import write; write({str(path)!r}, {copies})"
            subprocess.run([sys.executable, "-c", code], check=True)
            os.sync()
            figures = run(path, "y ~ . - high"), run(path, "high ~ . - y")
            print(f"| {path.stat().st_size / 1e9:.1f} GB | {' | '.join(figures)} |")
