"""Cut a text file into blocks of whole records, in UTF-8."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import IO

from lineal.errors import DataError, LinealError
from lineal.limits import MAX_LINE_BYTES
from lineal.notes import Note
from lineal.reading.pieces import NotSplittable

BLOCK_BYTES = 20 << 20
HEAD_BYTES = 1 << 16
_HEAD_LINES = 12
_ENCODINGS = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp874", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp932", "cp949", "gb18030", "big5hkscs", "euc_jis_2004"),
)
# Digits, spaces and common marks: none is half of a two-byte letter.
_BETWEEN_WORDS = bytes.maketrans(bytes(range(64)), b" " * 64)
_FOREIGN = re.compile(rb"[\x80-\xff]{2}|(?=...).*[\x80-\xff]")
_LATIN = re.compile(rb"[A-Za-z]{2}")
# The Latin code pages keep their capitals where Latin-1 does.
_SMALL = bytes(range(256)).decode("latin-1").lower().encode("latin-1")
_LONE_RETURN = re.compile(rb"\r(?!\n|\Z)")


def stamp(path: str | os.PathLike[str]) -> tuple[int, int]:
    """What changes when a file does."""
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def check_unchanged(path: str | os.PathLike[str], before: tuple[int, int]) -> None:
    """Rows from two versions of a file must never meet in one fit."""
    if not os.path.exists(path):
        raise DataError(f"{path} was removed while it was being read, or this machine lacks it.")
    if stamp(path) != before:
        raise DataError(f"{path} changed while it was being read. Try again once it is written.")


@dataclass(frozen=True)
class ByteRange:
    """Some lines of a UTF-8 file, for any thread or machine to load."""

    path: str
    stamp: tuple[int, int]
    start: int
    stop: int

    def __call__(self) -> bytes:
        check_unchanged(self.path, self.stamp)
        with open(self.path, "rb") as file:
            file.seek(self.start)
            data = file.read(self.stop - self.start)
        check_unchanged(self.path, self.stamp)
        # An odd number of quotes means that the range ends inside a cell.
        if (b'"' in data and data.count(b'"') % 2) or not is_utf8(data):
            raise NotSplittable
        return data


def is_utf8(data: bytes) -> bool:
    """Whether the bytes, which may end inside a character, can be parsed as they are."""
    try:
        return b"\0" not in data and (data.isascii() or bool(codecs.utf_8_decode(data)))
    except UnicodeDecodeError:
        return False


def is_plain(head: bytes) -> bool:
    """Whether a file that starts so can be cut into byte ranges."""
    return is_utf8(head) and not _LONE_RETURN.search(head)


def read_head(file: IO[bytes], label: str, skipped: int) -> bytes:
    """The first whole lines: enough to show the layout of a narrow table or a wide one."""
    lines = [file.read(HEAD_BYTES)]
    for _ in range(max(1, skipped + _HEAD_LINES - lines[0].count(b"\n"))):
        lines.append(_rest_of_line(file, label))
        if not lines[-1]:
            break
    return b"".join(lines)


def byte_ranges(file: IO[bytes], path: str, start: int, step: int) -> list[ByteRange]:
    """The file from `start`, cut at the line ends after each `step` bytes."""
    seen, cuts = stamp(path), [start]
    while cuts[-1] + step * 5 // 4 < seen[0]:
        at = file.seek(cuts[-1] + step)
        cuts.append(at + len(_rest_of_line(file, path)))
    return [ByteRange(path, seen, a, b) for a, b in pairwise([*cuts, max(seen[0], start)])]


def _rest_of_line(file: IO[bytes], label: str) -> bytes:
    line = file.readline(MAX_LINE_BYTES + 1)
    _check_length(line, label)
    return line


def _check_length(line: bytes, label: str) -> None:
    if len(line) > MAX_LINE_BYTES:
        raise DataError(
            f"{label} has a line of over {MAX_LINE_BYTES >> 20} MB, or a quote that is never "
            "closed. Check that it is a table; if it is that wide, save it as Parquet."
        )


def blocks(stream: Iterable[bytes], label: str) -> Iterator[bytes]:
    """A stream of UTF-8, in blocks that end where a record does. The last is not a scrap."""
    whole = rest = b""
    for data in stream:
        rest = _LONE_RETURN.sub(b"\n", rest + data)
        if len(rest) >= BLOCK_BYTES // 2 and (cut := _last_record_end(rest)):
            if whole:
                yield whole
            whole, rest = rest[:cut], rest[cut:]
        _check_length(rest, label)
    if whole or rest:
        yield whole + rest


def _last_record_end(data: bytes) -> int:
    cut = end = data.rfind(b"\n") + 1
    quotes = data.count(b'"', 0, end)
    while quotes % 2 and cut > end // 2:
        previous = data.rfind(b"\n", 0, cut - 1) + 1
        quotes, cut = quotes - data.count(b'"', previous, cut), previous
    # If it is that far back, it is no open cell but a lone quote, as in 5" for inches.
    return end if quotes % 2 else cut


def in_utf8(
    file: IO[bytes], label: str, encoding: str | None, notes: list[Note]
) -> Iterator[bytes]:
    """A file's text as UTF-8. An encoding that had to be guessed is added to `notes`."""
    decoder = None
    for data in chain(iter(lambda: file.read(BLOCK_BYTES), b""), [b""]):
        if encoding is None:
            # ASCII reads the same in every encoding that it can begin, so the choice can wait.
            if data.isascii() and b"\0" not in data:
                yield data
                continue
            encoding = _encoding_of(data, label)
            if not encoding.startswith("utf"):
                message = f"Read the text as {encoding}. If it looks wrong, give --encoding."
                notes.append(Note("encoding", message))
        try:
            decoder = decoder or codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(data, not data).replace("\ufeff", "").encode()
        except UnicodeError as error:
            raise DataError(
                f"{label} is not {encoding} text throughout. Give its --encoding, such as "
                "utf-8, cp1252, cp1250 or cp932."
            ) from error
        except (LookupError, TypeError, ValueError, AssertionError) as error:
            raise LinealError(f"--encoding {encoding!r} is not a known encoding.") from error


def _as_prose(data: bytes) -> bytes:
    """A table's words that are not ASCII, as in the running text that chardet knows."""
    # Digits, repeats and signs such as m² say nothing, and would drown the words that do.
    words = [*filter(_FOREIGN.match, dict.fromkeys(data.translate(_BETWEEN_WORDS).split()))]
    latin = {word for word in words if _LATIN.search(word)}
    capitals = {word: word[:1] + word[1:].translate(_SMALL) for word in latin if word.isupper()}
    words = [capitals.get(word, word) for word in words]
    if latin:  # with no plain Western word among so many accents, Spanish would pass for Polish
        words.append(b"de " * (len(latin) + 3))
    return b"\t".join(words)  # with spaces between them, Chinese words would pass for Korean


def _encoding_of(data: bytes, label: str) -> str:
    from chardet import detect

    best = detect(
        data if b"\0" in data else _as_prose(data),
        max_bytes=BLOCK_BYTES,
        compat_names=False,
        include_encodings=_ENCODINGS,
        empty_input_encoding="cp1252",
    )
    if (encoding := best["encoding"]) is None:
        raise DataError(
            f"{label} is in no format that lineal reads. Unpack it, or save it as CSV or Parquet. "
            "If it is text, give its --encoding."
        )
    return encoding
