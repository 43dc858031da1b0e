"""Stata, SPSS and SAS files, whose value labels become levels in the order of their codes."""

import io
import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from lineal.errors import DataError, LinealError
from lineal.notes import Note, quote
from lineal.options import Options
from lineal.reading.cells import missing_values
from lineal.reading.folders import InputFile
from lineal.reading.names import Names, clean

# By pyreadstat's name for each format. Before version 13, Stata starts with three small numbers.
_SIGNATURES = {
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]@\(#\)",
    "por": rb"(?s).{40}ASCII SPSS PORT FILE",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
}


def kind_by_start(start: bytes) -> str | None:
    """The format of a file with these first bytes, if it is one of these."""
    return next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, start)), None)


def read_labelled(
    data: bytes,
    kind: str,
    source: InputFile,
    options: Options,
    levels: Mapping[str, Collection[str]],
) -> tuple[pl.DataFrame, list[Note]]:
    """A column with a label for each of its values is an Enum. Any other keeps its values.

    But where a model has `levels` for a column, they decide, whichever values these rows hold.
    """
    try:
        import pyreadstat
    except ImportError as error:
        raise LinealError(
            f"{source} is from Stata, SPSS or SAS, which needs lineal's [stats] extra: install it."
        ) from error
    settings: dict[str, Any] = {"output_format": "polars"}
    if options.encoding and kind != "por":
        settings["encoding"] = options.encoding
    try:
        frame, about = getattr(pyreadstat, f"read_{kind}")(io.BytesIO(data), **settings)
        sets = about.value_labels
        if kind in ("sas7bdat", "xport") and (catalog := _catalog_beside(source)):
            sets = pyreadstat.read_sas7bcat(catalog, **settings)[1].value_labels
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise DataError(
            f"Cannot read {source}: {error}. Is it whole, in its --encoding?"
        ) from error
    notes, texts = [], tuple(options.na or ())
    na = {*map(clean, texts), *missing_values(texts, "number")}
    names = Names([*map(clean, frame.columns)], str(source))
    known = {names.get(name): own for name, own in levels.items()}
    for name, label_set in about.variable_to_label.items():
        column = frame[name]
        # Stata's missing values may have labels too, under letters.
        is_text = column.dtype == pl.String
        labels = {k: v for k, v in sets.get(label_set, {}).items() if isinstance(k, str) == is_text}
        if missing := [code for code, label in labels.items() if {code, clean(label)} & na]:
            column = column.replace(missing, None)
        values = set(column.drop_nulls().unique()) - {""}
        own = known.get(clean(name))
        if (values and values <= labels.keys()) if own is None else _knows_labels(own, labels):
            column = _as_levels(column, dict.fromkeys(values, "") | labels)
        elif own is None and (labelled := sorted(values & labels.keys())):
            code = labelled[-1]
            message = (
                f"Only some values of {quote(name)} have labels, such as {quote(labels[code])} for "
                f"{_written(code)}, so the labels are not used. If it means missing, give --na."
            )
            notes.append(Note("value-labels", message))
        frame = frame.with_columns(column)
    return frame, notes


def _knows_labels(levels: Collection[str], labels: dict[Any, str]) -> bool:
    """Whether a model's levels are these labels, rather than their codes."""
    by_label = sum(clean(level) in levels for level in _levels(labels).values())
    return by_label >= max(sum(_written(code) in levels for code in labels), 1)


def _catalog_beside(source: InputFile) -> str | None:
    """SAS keeps its labels in a file of their own."""
    path = Path(source.path)
    beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next((str(catalog) for catalog in beside if catalog.is_file()), None)


def _levels(labels: dict[Any, str]) -> dict[Any, str]:
    """Codes that share a label, or have an empty one, stay apart."""
    times = Counter(labels.values())
    return {
        code: label if label and times[label] == 1 else f"{label} ({_written(code)})".strip()
        for code, label in sorted(labels.items())
    }


def _as_levels(column: pl.Series, labels: dict[Any, str]) -> pl.Series:
    levels = _levels(labels)
    if column.dtype != pl.String:
        column, levels = column.cast(pl.Float64), {float(k): v for k, v in levels.items()}
    return column.replace_strict(levels, default=None).cast(pl.Enum(list(levels.values())))


def _written(code: float | str) -> str:
    return str(code).removesuffix(".0")
