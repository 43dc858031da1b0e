"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from lineal.errors import LinealError

Destination: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(destination: Destination) -> Iterator[BinaryIO]:
    """A file that takes the place of `destination` only if the block ends without an error.

    A link is followed. A device or a pipe cannot be replaced, so it is written directly.
    """
    path = Path(destination).expanduser()
    try:
        if _is_stream(path):
            with path.open("ab") as file:
                yield file
        else:
            yield from _staged(Path(os.path.realpath(path)))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LinealError(f"Cannot write {destination}: {error.strerror or error}.") from error


def _is_stream(path: Path) -> bool:
    # /dev/stdout may lead to a regular file, which the shell holds open.
    descriptor = path.as_posix().startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))
    return descriptor or (path.exists() and not path.is_file())


def _staged(path: Path) -> Iterator[BinaryIO]:
    if path.exists():
        path.open("ab").close()  # renaming would go past a file's own protection
    staging = path.with_name(f".lineal-{os.urandom(6).hex()}.tmp")
    try:
        with staging.open("xb") as file:
            if path.exists():
                shutil.copymode(path, staging)
            yield file
            file.flush()
            os.fsync(file.fileno())
        staging.replace(path)
    finally:
        staging.unlink(missing_ok=True)
