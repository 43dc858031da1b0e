"""Run workloads beside their peers, each entrant in its own process, and print a table."""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.entrant import counts
from benchmarks.workloads import all_workloads

UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


def run_entrant(workload, index, data_file, best):
    """The figures at the loosest setting that counts, or else at the tightest."""
    entrant = workload.entrants[index]
    python = os.environ.get(entrant.python) if entrant.python else sys.executable
    if not python:
        return {"absent": True}
    environment = {key: value for key, value in os.environ.items() if key not in UNSET}
    for setting in range(len(entrant.settings)):
        arguments = [workload.name, str(index), str(setting), data_file, json.dumps(best)]
        done = subprocess.run(
            [python, "-m", "benchmarks.entrant", *arguments],
            stdout=subprocess.PIPE,
            cwd=Path(__file__).parent.parent,
            env=environment,
        )
        if done.returncode:
            return {"failed": True}
        figures = json.loads(done.stdout.splitlines()[-1]) | {"setting": entrant.settings[setting]}
        if "absent" in figures or "warm" in figures:
            break
    return figures


def run_workload(workload, shape, seed, only):
    results, best = {}, None
    with tempfile.TemporaryDirectory() as folder:
        data_file = Path(folder, "data.pickle")
        # Protocol 4 keeps arrays readable by the NumPy 1 that one peer needs.
        data_file.write_bytes(pickle.dumps(workload.make(seed, Path(folder), **shape), protocol=4))
        for index, entrant in enumerate(workload.entrants):
            if only and not any(word in entrant.name for word in only):
                continue
            results[entrant.name] = figures = run_entrant(workload, index, data_file, best)
            if "objective" in figures:
                best = np.fmin(best or np.inf, figures["objective"]).tolist()
    for figures in results.values():
        if "warm" in figures and not counts(figures["objective"], best):
            del figures["warm"]
    return results


def duration(seconds):
    unit, size = next((u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= s)
    return f"{seconds / size:.3g} {unit}"


def print_table(workload, shape, results):
    sizes = ", ".join(f"{key}={value}" for key, value in shape.items())
    goal = f"; goal {workload.goal:g}×" if workload.goal else ""
    print(f"\n{workload.name}: {workload.title} ({sizes}){goal}\n")
    print("| Entrant | Warm | First call | Peak memory | Over lineal |\n|---|--:|--:|--:|--:|")
    ours = results.get(workload.entrants[0].name, {}).get("warm")
    for name, figures in results.items():
        if "warm" not in figures:
            state = next((key for key in ("absent", "failed") if key in figures), "not accurate")
            print(f"| {name} | {state} | | | |")
            continue
        name += "" if figures["setting"] is None else f" ({figures['setting']})"
        ratio = f"{figures['warm'] / ours:.1f}×" if ours else ""
        cells = duration(figures["warm"]), duration(figures["first"]), f"{figures['memory']:.0f} MB"
        print(f"| {name} | {' | '.join(cells)} | {ratio} |")


def main():
    workloads = all_workloads()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"all, or any of: {', '.join(workloads)}")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", action="append", help="entrants whose name holds this text")
    parser.add_argument("--set", action="append", default=[], help="change the shape: n=20000")
    options = parser.parse_args()
    names = list(workloads) if options.names == ["all"] else options.names
    if not names or set(names) - set(workloads):
        parser.error(f"name all, or any of: {', '.join(workloads)}")
    changes = {key: json.loads(value) for key, value in (pair.split("=") for pair in options.set)}
    for workload in map(workloads.get, names):
        shape = workload.shape | changes
        print_table(workload, shape, run_workload(workload, shape, options.seed, options.only))


main()
