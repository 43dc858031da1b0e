"""Reach the user's data as the options say: how to read it, and where the passes run."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lineal.options import Options
from lineal.reading.forks import check_polars_runs

# Called from any thread, with the pieces read so far and their total.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Access:
    """What it reads may be used only until `accessing` ends, which closes the cluster's client."""

    options: Options
    progress: Progress | None = None
    client: Any = None

    def __post_init__(self) -> None:
        check_polars_runs()


@contextmanager
def accessing(options: Options, progress: Progress | None = None) -> Iterator[Access]:
    """Access on this machine, or on the cluster that the options name."""
    with ExitStack() as stack:
        client = None
        if options.scheduler is not None:
            from lineal.data.cluster import connect

            client = connect(options.scheduler)
            stack.callback(client.close)
        yield Access(options, progress, client)


@contextmanager
def rereadable(data: Any) -> Iterator[Any]:
    """The same data, with a pipe saved in a private folder."""
    piped = isinstance(data, str) and (data == "-" or Path(data).is_fifo())
    if not piped:
        yield data
        return
    with TemporaryDirectory(prefix="lineal-") as folder:
        path = Path(folder, "input")
        with path.open("wb") as file, sys.stdin.buffer if data == "-" else open(data, "rb") as pipe:
            shutil.copyfileobj(pipe, file)
        yield path
