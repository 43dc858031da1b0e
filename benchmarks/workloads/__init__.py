"""Each module here lists its `WORKLOADS`.

Entrants import their libraries when called, because a peer may run in an environment of its own.
"""

import pkgutil
from importlib import import_module

from benchmarks.workload import Workload


def all_workloads() -> dict[str, Workload]:
    modules = [
        import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    return {workload.name: workload for module in modules for workload in module.WORKLOADS}
