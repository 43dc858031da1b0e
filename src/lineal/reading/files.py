"""Open files of any format as parts. A format is told from the first bytes, not from the name."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from lineal.errors import DataError
from lineal.notes import Note, count, listing, quote
from lineal.options import Options
from lineal.reading import columnar, statistical_files, text_blocks
from lineal.reading.delimited import TextBlock
from lineal.reading.folders import ZIP, InputFile, tables_in
from lineal.reading.frames import read_frame, slices_of
from lineal.reading.layout import Layout, sniff
from lineal.reading.names import header_names
from lineal.reading.pieces import Part, Piece, blaming, reason_of

_COMPRESSED: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
# NaN is not JSON, but Python writes it. The other branch steps over strings.
_JSON_NAN = re.compile(rb'(NaN)|(?:"(?:[^"\\]++|\\.)*+"|[^"N]++)++')
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
# A piece of a wide table needs enough rows to repay the work done for each column.
_BYTES_PER_COLUMN = 1 << 13


@dataclass(frozen=True)
class Opener:
    """`hold` keeps what can be read only once. `ranges` allows text to be cut unread."""

    wanted: Collection[str]
    options: Options
    hold: Callable[[Any], Callable[[], Any]]
    ranges: bool
    aligned: bool
    # Those of a fitted model, by column; none for a column of numbers.
    levels: Mapping[str, Collection[str]] = field(default_factory=dict)

    def open(self, source: InputFile) -> Part:
        """The part that a file holds."""
        piped = source.path == "-"
        with (
            blaming(str(source)),
            nullcontext(sys.stdin.buffer) if piped else open(source, "rb") as file,
        ):
            if source.member is not None:
                part = self._open(_member(zipfile.ZipFile(file), source.member), source, None)
            else:
                regular = not piped and os.path.isfile(source)
                part = self._open(file, source, os.path.abspath(source) if regular else None)
        return _noting_others(part, source.passed_over)

    def _open(self, file: Any, source: InputFile, path: str | None) -> Part:
        """With a `path`, the file can be opened again."""
        file = file if hasattr(file, "peek") else io.BufferedReader(file)
        start, label, fitting = file.peek(64), str(source), not self.levels
        for signature, unpack in _COMPRESSED.items():
            if re.match(signature, start):
                return self._open(unpack(file), source, None)
        if columnar.PARQUET.match(start):
            return columnar.open_parquet(path or file.read(), label, source.partitions(), fitting)
        if columnar.FEATHER.match(start):
            return self._open_frames(slices_of(columnar.read_feather(file.read(), fitting)), label)
        if kind := statistical_files.kind_by_start(start):
            frame, notes = statistical_files.read_labelled(
                file.read(), kind, source, self.options, self.levels
            )
            return replace(self._open_frames(slices_of(frame), label), notes=notes)
        if start.startswith(ZIP):
            return self._open_zip(file.read(), source)
        if start.startswith(_OLD_WORKBOOK):
            return self._open_workbook(file.read(), label)
        start = start.removeprefix(codecs.BOM_UTF8).translate(None, b" \t\r\n\0\xff\xfe")
        is_json = start.startswith((b'{"', b"[{"))
        if path and self.ranges and self.options.encoding is None and not is_json:
            is_plain = text_blocks.is_plain(file.read(text_blocks.HEAD_BYTES))
            file.seek(0)
            if is_plain:
                layout, at = sniff(file, label, self.wanted, self.options)
                step = max(text_blocks.BLOCK_BYTES, _BYTES_PER_COLUMN * len(layout.names))
                return self._text_part(label, layout, text_blocks.byte_ranges(file, path, at, step))
        notes = []
        stream = text_blocks.in_utf8(file, label, self.options.encoding, notes)
        if not is_json:
            part = self._open_text(text_blocks.blocks(stream, label), label)
        elif start.startswith(b"["):
            part = self._open_frames([_json(b"".join(stream), pl.read_json, label)], label)
        else:
            blocks = text_blocks.blocks(stream, label)
            part = self._open_frames((_json(b, pl.read_ndjson, label) for b in blocks), label)
        return replace(part, notes=[*notes, *part.notes])

    def _open_text(self, blocks: Iterator[bytes], label: str) -> Part:
        first = next(blocks, b"")
        layout, start = sniff(io.BytesIO(first), label, self.wanted, self.options)
        return self._text_part(label, layout, [self.hold(first[start:]), *map(self.hold, blocks)])

    def _text_part(self, label: str, layout: Layout, loaders: Sequence[Callable]) -> Part:
        last, told = len(loaders) - 1, self.options.totals
        # New data keeps a row that may be a total: other rows never cost it its prediction.
        totals = None if told == "skip" or not (told or self.aligned) else ()
        readers = [
            TextBlock(layout, load, at == 0, at == last, self.aligned, totals)
            for at, load in enumerate(loaders)
        ]
        message = f"Skipped {count(layout.title_lines, 'line')} above the header."
        notes = [Note("lines-skipped", message)] if layout.title_lines else []
        line = layout.header_lines + 1
        return Part(label, layout.names, readers, line, layout.decimals, layout.separator, notes)

    def _open_zip(self, data: bytes, source: InputFile) -> Part:
        """A workbook, or a zip that came through a pipe or inside another."""
        archive = zipfile.ZipFile(io.BytesIO(data))
        if (found := tables_in(archive)) is None:
            return self._open_workbook(data, str(source))
        members, others = found
        if len(members) != 1:
            raise DataError(f"{source} is a zip of {len(members)} tables. Give it as a file.")
        return _noting_others(self._open(_member(archive, members[0]), source, None), others)

    def _open_workbook(self, data: bytes, label: str) -> Part:
        from lineal.reading.workbooks import sheet_as_csv

        sheet, notes = sheet_as_csv(data, label, self.wanted, self.options.sheet)
        opener = replace(self, options=replace(self.options, separator=","))
        part = opener._open_text(iter([sheet]), label)
        return replace(part, notes=[*notes, *part.notes])

    def _open_frames(self, frames: Iterable[pl.DataFrame], label: str) -> Part:
        names: dict[str, None] = {}
        readers = []
        for frame in frames:
            names |= dict.fromkeys(header_names(frame.columns))
            readers.append(partial(_read_held, self.hold(frame)))
        return Part(label, list(names), readers)


def _member(archive: zipfile.ZipFile, name: str) -> Any:
    if archive.getinfo(name).flag_bits & 1:
        raise DataError(f"{name} is locked with a password. Unpack the zip first.")
    return archive.open(name)


def _read_held(load: Callable[[], Any], needed: Sequence[str], as_text: frozenset[str]) -> Piece:
    return read_frame(load(), needed, as_text)


def _json(block: bytes, read: Callable[..., pl.DataFrame], label: str) -> pl.DataFrame:
    if b"NaN" in block:
        block = _JSON_NAN.sub(lambda match: b"null" if match[1] else match[0], block)
    try:
        return read(block, infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        reason = reason_of(error)
        raise DataError(f"{label} is not JSON Lines or an array of records: {reason}.") from error


def _noting_others(part: Part, others: Sequence[str]) -> Part:
    message = f"Did not read {listing([*map(quote, others)])}. A glob or a list of paths can."
    return replace(part, notes=[Note("files-skipped", message), *part.notes]) if others else part
