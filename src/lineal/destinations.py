"""Write a file whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from lineal.errors import LinealError

Destination: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(destination: Destination) -> Iterator[BinaryIO]:
    """A file that takes the place of `destination` only if the block ends without an error.

    A link is followed. A device or a pipe cannot be replaced, so it is written directly, as
    standard output is for `-`.
    """
    path = as_path(destination)
    try:
        if destination == "-":
            yield sys.stdout.buffer
        elif _is_stream(path):
            with path.open("ab") as file:
                yield file
        else:
            yield from _staged(Path(os.path.realpath(path)))
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if destination == "-" else destination
        raise LinealError(f"Cannot write {name}: {error.strerror or error}.") from error


def as_path(name: Destination) -> Path:
    """A file's name as users give it, with `~` for their home."""
    if not isinstance(name, str | os.PathLike) or not name:
        raise LinealError(f"{name!r} is not a path.")
    return Path(os.path.expanduser(name))


def check_apart(*files: Any) -> None:
    """Refuse a run that would write over its own input, or write two outputs to one file."""
    paths = [as_path(file) for file in files if isinstance(file, str | os.PathLike)]
    seen = set()
    for path in paths:
        if (real := os.path.realpath(path)) in seen and path != Path("-") and not _is_stream(path):
            raise LinealError(f"{path} would be written over. Give each output a name of its own.")
        seen.add(real)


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
