"""A progress bar on standard error, for long reads on a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# A quicker read shows no bar, and does not pay for importing one.
_PATIENCE_SECONDS = 0.5


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A callback for the pieces read so far and their total; None away from a terminal."""
    due, lock, shown = time.monotonic() + _PATIENCE_SECONDS, threading.Lock(), list[Any]()

    def update(done: int, total: int) -> None:
        with lock:
            if done >= total and shown:
                shown.pop().stop()
            elif done < total and time.monotonic() > due:
                shown[:] = shown or [_start()]
                shown[0].update(shown[0].task_ids[0], completed=done, total=total)

    try:
        yield update if sys.stderr.isatty() else None
    finally:
        update(0, 0)


def _start() -> Any:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("Reading")
    bar.start()
    return bar
