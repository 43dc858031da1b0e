"""A thread pool for passes, with one BLAS thread inside each worker."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class _Threads:
    """Process-wide state. BLAS has one limit for all threads, so its holders are counted."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limits: list[tuple[Any, int]] = []
        self.worker = threading.local()
        self.pool = ThreadPoolExecutor(_cores(), "lineal", self._mark_worker)

    def _mark_worker(self) -> None:
        self.worker.busy = True

    def restore_blas(self) -> None:
        for library, limit in self.limits:
            library.set_num_threads(limit)
        self.limits = []


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@cache
def _blas_libraries(scipy_loaded: bool) -> list[Any]:
    """SciPy brings a BLAS of its own, so the search is repeated once it has loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number of threads that the user allows."""
    state = _state
    with state.lock:
        if not state.holders:
            libraries = _blas_libraries("scipy.linalg" in sys.modules)
            state.limits = [(library, library.num_threads) for library in libraries]
            for library in libraries:
                library.set_num_threads(1)
        state.holders += 1
    try:
        yield min([_cores(), *(limit for _, limit in state.limits)])
    finally:
        with state.lock:
            state.holders -= 1
            if not state.holders:
                state.restore_blas()


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Results in order, with few enough in flight that memory stays bounded."""
    if getattr(_state.worker, "busy", False):  # waiting on its own pool could deadlock a worker
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    with one_blas_thread() as threads:
        # One task queued ahead keeps the pool busy, unless fewer threads than cores are allowed.
        in_flight = threads + 1 if threads == _cores() else threads
        try:
            for item in items:
                pending.append(_state.pool.submit(function, item))
                if len(pending) >= in_flight:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            wait([future for future in pending if not future.cancel()])


def _start_afresh() -> None:
    """A forked child inherits the pool and the BLAS limit, but none of the threads behind them."""
    global _state
    _state.restore_blas()
    _state = _Threads()


_state = _Threads()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_start_afresh)
