"""Run one entrant at one setting, in this process, and print its figures as JSON."""

import json
import pickle
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks.workloads import all_workloads


def _megabytes(field):
    """A line of Linux's account of this process."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith(field))


def _seconds(call):
    start = time.perf_counter()
    answer = call()
    return time.perf_counter() - start, answer


def main(name, index, setting, data_file, best):
    warnings.simplefilter("ignore")
    workload = all_workloads()[name]
    entrant = workload.entrants[int(index)]
    data = pickle.loads(Path(data_file).read_bytes())
    try:
        call = entrant.prepare(data, entrant.settings[int(setting)])
    except (ImportError, FileNotFoundError):
        return {"absent": True}
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _megabytes("VmRSS")
    first, answer = _seconds(call)
    memory = _megabytes("VmHWM") - before
    if entrant.whole_process:
        memory = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    objective = np.atleast_1d(workload.objective(data, answer))
    figures = {"first": first, "memory": memory, "objective": objective.tolist()}
    if counts(objective, json.loads(best) or objective):
        times = [_seconds(call)[0]]
        while sum(times) < (3 if len(times) < 3 else 0.7):
            times.append(_seconds(call)[0])
        figures["warm"] = min(times)
    return figures


def counts(objective, best):
    """Equal accuracy: within 1e-6, relative, of the best objective at every alpha."""
    return bool(np.all(np.subtract(objective, best) <= 1e-6 * np.abs(best)))


if __name__ == "__main__":
    print("\n" + json.dumps(main(*sys.argv[1:])))
