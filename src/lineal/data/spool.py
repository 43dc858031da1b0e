"""Hold parts in memory while they fit, and in a temporary file after that."""

import mmap
import pickle
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import partial
from typing import IO, Any, TypeVar

import numpy as np

from lineal.data.cached import lazy
from lineal.errors import DataError

T = TypeVar("T")

# Small, because the system's page cache keeps spilled parts in memory for as long as it has room.
MEMORY_BYTES = 96 << 20
_ALIGNMENT = 64


class Spool:
    """The file is private and has no name, so it is gone however the process ends."""

    def __init__(self) -> None:
        self._room = MEMORY_BYTES
        self._lock = threading.Lock()
        self._map: mmap.mmap | None = None

    def hold(self, part: T) -> Callable[[], T]:
        """Take a part, and give the function that brings it back."""
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(part, protocol=5, buffer_callback=buffers.append)
        chunks = [memoryview(outline), *(buffer.raw() for buffer in buffers)]
        with self._lock:
            self._room -= sum(chunk.nbytes for chunk in chunks)
            if self._room >= 0:
                return lambda: part
            try:
                spans = [self._append(chunk) for chunk in chunks]
                self._file.flush()
            except OSError as error:
                raise DataError(
                    f"Cannot keep the parsed data in {tempfile.gettempdir()}: {error.strerror}. "
                    "Free some space there, or set TMPDIR to a folder that has room."
                ) from error
        return partial(self._load, spans)

    @lazy
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(prefix="lineal-")  # noqa: SIM115 (lives as long as the spool)
        weakref.finalize(self, file.close)
        return file

    def _append(self, chunk: memoryview) -> tuple[int, int]:
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        start = self._file.tell()
        return start, start + self._file.write(chunk)

    def _load(self, spans: list[tuple[int, int]]) -> Any:
        """Parts share one map, since each would hold a descriptor of its own."""
        base, end = spans[0][0] - spans[0][0] % mmap.PAGESIZE, spans[-1][1]
        with self._lock:
            if self._map is None or len(self._map) < end:
                self._map = mmap.mmap(self._file.fileno(), 0)
            pages = np.frombuffer(self._map, np.uint8, end - base, base)
            if sys.platform != "win32":  # or every page that was read would count as the process's
                weakref.finalize(pages, self._map.madvise, mmap.MADV_DONTNEED, base, end - base)
        outline, *buffers = (pages.data[start - base : stop - base] for start, stop in spans)
        return pickle.loads(outline, buffers=buffers)
