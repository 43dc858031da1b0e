"""Open files of any format as parts. A format is told from the first bytes, not from the name."""

import bz2
import codecs
import glob
import gzip
import io
import lzma
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from lineal.errors import DataError
from lineal.notes import Note, count
from lineal.options import Options
from lineal.reading import text_blocks
from lineal.reading.delimited import TextBlock
from lineal.reading.frames import frame_reader
from lineal.reading.layout import Layout, sniff
from lineal.reading.names import header_names
from lineal.reading.pieces import Part, Piece, blaming

# In a folder. Names that start with "_" or "." are the bookkeeping of the tools that write parts.
_NOT_A_PART = re.compile(
    r"(?i)(^|[/\\])([_~]|readme|licen[cs]e)|\.(md|json|crc|log|html|pdf|png|svg|py|ipynb|sql)$"
)
_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
# Not JSON, but what Python writes for a missing number.
_JSON_NAN = re.compile(rb": ?NaN(?= ?[,}\n])")
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_CELLS = 1 << 21
# A piece of a wide table needs enough rows to repay the work done for each column.
_BYTES_PER_COLUMN = 1 << 13


def find_paths(data: Any) -> list[str] | None:
    """The files that a path, a glob, a folder or a list of those stands for; None for a frame."""
    items = list(data) if isinstance(data, list | tuple) else [data]
    if not items or not all(isinstance(item, str | os.PathLike) for item in items):
        return None
    return [path for item in items for path in _expand(os.path.expanduser(item))]


def _expand(path: str) -> list[str]:
    if os.path.isdir(path):
        inside = [
            n for n in glob.glob("**", root_dir=path, recursive=True) if not _NOT_A_PART.search(n)
        ]
        if files := [p for p in (os.path.join(path, n) for n in inside) if os.path.isfile(p)]:
            return sorted(files, key=_in_order)
        raise DataError(f"The folder {path} holds no tables. Give a glob, such as 'parts/*.json'.")
    if path == "-" or os.path.exists(path):
        return [path]
    if matches := sorted(glob.glob(path, recursive=True), key=_in_order):
        return list(dict.fromkeys(name for match in matches for name in _expand(match)))
    raise DataError(f"There is no file {path}. Check the path.")


def _in_order(path: str) -> list[Any]:
    """Part 2 comes before part 10."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"([0-9]+)", path))]


@dataclass(frozen=True)
class Opener:
    """`hold` keeps what can be read only once. `ranges` allows text to be cut unread."""

    wanted: Collection[str]
    options: Options
    hold: Callable[[Any], Callable[[], Any]]
    ranges: bool
    aligned: bool

    def open(self, path: str) -> Part:
        """The part that a file, or "-" for standard input, holds."""
        label = "Standard input" if path == "-" else path
        with (
            blaming(label),
            nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file,
        ):
            regular = path != "-" and os.path.isfile(path)
            return self._open(file, label, os.path.abspath(path) if regular else None)

    def _open(self, file: Any, label: str, path: str | None) -> Part:
        file = file if hasattr(file, "peek") else io.BufferedReader(file)
        start = file.peek(64)
        for signature, unpack in _COMPRESSED.items():
            if start.startswith(signature):
                return self._open(unpack(file), label, None)
        if start.startswith(b"PAR1") or (path or "").lower().endswith(".parquet"):
            return _open_parquet(path or file.read(), label)
        if start.startswith(_WORKBOOK):
            return self._open_workbook(file.read(), label)
        start = start.removeprefix(codecs.BOM_UTF8).translate(None, b" \t\r\n\0\xff\xfe")
        is_json = start.startswith((b'{"', b"[{"))
        if path and self.ranges and self.options.encoding is None and not is_json:
            if text_blocks.is_plain(file.read(text_blocks.HEAD_BYTES)):
                return self._open_ranges(file, label, path)
            file.seek(0)
        notes: list[Note] = []
        stream = text_blocks.in_utf8(file, label, self.options.encoding, notes)
        if not is_json:
            part = self._open_text(text_blocks.blocks(stream, label), label)
        elif start.startswith(b"["):
            part = self._open_json([b"".join(stream)], pl.read_json, label)
        else:
            part = self._open_json(text_blocks.blocks(stream, label), pl.read_ndjson, label)
        return replace(part, notes=[*notes, *part.notes])

    def _open_ranges(self, file: Any, label: str, path: str) -> Part:
        file.seek(0)
        layout, start = self._sniff(file, label)
        step = max(text_blocks.BLOCK_BYTES, _BYTES_PER_COLUMN * len(layout.names))
        return self._text_part(label, layout, text_blocks.byte_ranges(file, path, start, step))

    def _open_text(self, blocks: Iterator[bytes], label: str) -> Part:
        first = next(blocks, b"")
        layout, start = self._sniff(io.BytesIO(first), label)
        return self._text_part(label, layout, [self.hold(first[start:]), *map(self.hold, blocks)])

    def _text_part(
        self, label: str, layout: Layout, loaders: Sequence[Callable[[], bytes]]
    ) -> Part:
        last = len(loaders) - 1
        readers = [
            TextBlock(layout, load, at == 0, at == last, self.aligned)
            for at, load in enumerate(loaders)
        ]
        message = f"Skipped {count(layout.title_lines, 'line')} above the header."
        notes = [Note("lines-skipped", message)] if layout.title_lines else []
        line = layout.header_lines + 1
        return Part(label, layout.names, readers, line, layout.decimals, layout.separator, notes)

    def _sniff(self, file: Any, label: str) -> tuple[Layout, int]:
        """The layout, and the byte at which the data starts."""
        head = text_blocks.read_head(file, label, self.options.skip_rows or 0)
        layout = sniff(head.decode("utf-8-sig", "replace"), label, self.wanted, self.options)
        return layout, sum(len(line) + 1 for line in head.split(b"\n")[: layout.header_lines])

    def _open_workbook(self, data: bytes, label: str) -> Part:
        from lineal.reading.workbooks import sheet_as_csv

        sheet, notes = sheet_as_csv(data, label, self.wanted, self.options.sheet)
        opener = replace(self, options=replace(self.options, separator=","))
        part = opener._open_text(iter([sheet]), label)
        return replace(part, notes=[*notes, *part.notes])

    def _open_json(self, blocks: Iterable[bytes], read: Any, label: str) -> Part:
        names: dict[str, None] = {}
        readers = []
        for block in blocks:
            frame = read(_JSON_NAN.sub(b":null", block), infer_schema_length=None)
            names |= dict.fromkeys(header_names(frame.columns))
            readers.append(partial(_read_held, self.hold(frame)))
        return Part(label, list(names), readers)


def _read_held(load: Callable[[], Any], needed: Sequence[str], as_text: frozenset[str]) -> Piece:
    return frame_reader(load())(needed, as_text)


def _scan(source: str | bytes) -> pl.LazyFrame:
    """Folders with names such as year=2024 give columns."""
    return pl.scan_parquet(source, glob=False, hive_partitioning=isinstance(source, str))


def _open_parquet(source: str | bytes, label: str) -> Part:
    seen = text_blocks.stamp(source) if isinstance(source, str) else None
    scan = _scan(source)
    names, n = header_names(scan.collect_schema()), scan.select(pl.len()).collect().item()
    step = max(_PARQUET_CELLS // max(len(names), 1), 1024)
    starts = range(0, max(n, 1), step)
    return Part(
        label, names, [partial(_read_parquet, source, seen, names, at, step) for at in starts]
    )


def _read_parquet(
    source: Any,
    seen: tuple[int, int] | None,
    names: list[str],
    start: int,
    size: int,
    needed: Sequence[str],
    as_text: frozenset[str],
) -> Piece:
    positions = {name: at for at, name in enumerate(names)}
    try:
        scan = _scan(source).slice(start, size)
        frame = scan.select(pl.nth([positions[name] for name in needed] or [0])).collect()
    finally:
        if seen is not None:
            text_blocks.check_unchanged(source, seen)
    return Piece(dict(zip(needed, frame, strict=False)), len(frame))
