"""Polars' threads do not survive a fork, and a child that needs them would wait for ever."""

import os
import sys
import threading
from functools import cache

import polars as pl

from lineal.errors import LinealError

_LOADED_IN = os.getpid()
_PATIENCE_SECONDS = 5


def check_polars_runs() -> None:
    """A child forked before Polars started its threads is sound, and only a trial tells."""
    processes = sys.modules.get("multiprocessing")
    is_child = os.getpid() != _LOADED_IN or (processes and processes.parent_process())
    if is_child and not _trial(os.getpid()).is_set():
        raise LinealError(
            "This process was forked after Polars had started, so it cannot read a table. Start "
            'workers with spawn, as in multiprocessing.get_context("spawn").'
        )


@cache
def _trial(process: int) -> threading.Event:
    """Set once a query that needs each of Polars' pools has run in this process."""
    done = threading.Event()

    def query() -> None:
        pl.scan_csv(b"a,b\n2,1\n1,2\n").collect().sort("a", "b")
        done.set()

    threading.Thread(target=query, daemon=True).start()
    done.wait(_PATIENCE_SECONDS)
    return done
