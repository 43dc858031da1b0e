"""A progress bar on standard error, for long reads on a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# A quicker read shows no bar, and does not pay for importing one.
_PATIENCE_SECONDS = 0.5


class _Bar:
    def __init__(self) -> None:
        self.due = time.monotonic() + _PATIENCE_SECONDS
        self.lock = threading.Lock()
        self.shown: Any = None

    def update(self, done: int, total: int) -> None:
        with self.lock:
            if done >= total:
                self.close()
            elif time.monotonic() > self.due:
                self.shown = self.shown or _start()
                self.shown.update(self.shown.task_ids[0], completed=done, total=total)

    def close(self) -> None:
        if self.shown:
            self.shown.stop()
        self.shown = None


def _start() -> Any:
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("Reading")
    bar.start()
    return bar


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    """A callback for the pieces read so far and their total; None away from a terminal."""
    bar = _Bar()
    try:
        yield bar.update if sys.stderr.isatty() else None
    finally:
        bar.close()
