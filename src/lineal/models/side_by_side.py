"""`lineal.table`: several models side by side, or the answer to a question, for a paper."""

import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import polars as pl

from lineal.destinations import Destination, as_path, check_apart, replacing
from lineal.display.papers import SideBySide, answer_table, rounded
from lineal.display.typeset import MARKUPS
from lineal.errors import LinealError
from lineal.fitted import FittedModel
from lineal.models.frame_output import write_csv
from lineal.models.model import load
from lineal.notes import quote
from lineal.options import split_names
from lineal.questions.answer import Answer
from lineal.rules import check_setting

_SUFFIXES = {".txt": "text", ".md": "markdown", ".tex": "latex", ".html": "html", ".csv": "csv"}


def table(
    models: Any,
    format: str | None = None,
    *,
    level: float | None = None,
    digits: int | None = None,
    ratios: bool = False,
    omit: Any = None,
    output: Destination | None = None,
) -> str:
    """As text, markdown, latex, html or csv, which is also written to any `output`.

    Without a `format` it follows the output's suffix, and is otherwise text.

    `models` are models or their files: one, a list, or a dict by the names to head them with.
    Under each coefficient is its standard error, or with a `level` its interval. `ratios` shows
    exp(coefficient), and `omit` hides some terms, or all those of some columns.
    An answer, such as `model.anova()`, may take the models' place.
    `digits` are significant: by default 3 for models, and for an answer those that it prints with.
    """
    if format is None:
        suffix = as_path(output or "-").suffix.lower() or ".txt"
        if (format := _SUFFIXES.get(suffix)) is None:
            raise LinealError(
                f"A table cannot be written as {quote(suffix)}: end --output in one of "
                f"{', '.join(_SUFFIXES)}, or give --format."
            )
    if format not in (*MARKUPS, "csv"):
        raise LinealError(f"--format is one of {', '.join(MARKUPS)} or csv, not {format!r}.")
    if digits is not None:
        check_setting("digits", digits)
    check_setting("flag", ratios, "ratios")
    if isinstance(models, Answer):
        if (level, ratios, omit) != (None, False, None):
            raise LinealError("The table of an answer takes only a format, digits and an output.")
        text = _of_answer(models, format, digits)
    else:
        named = _named(models)
        for model in named.values():
            check_apart(model, output)
        loaded = {name: m if isinstance(m, FittedModel) else load(m) for name, m in named.items()}
        text = _of_models(SideBySide(loaded, level, ratios, split_names(omit)), format, digits)
    if output is not None:
        with replacing(output) as file:
            file.write(text.encode())
    return text


def _named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        named = {str(name): model for name, model in models.items()}
    else:
        several = isinstance(models, Iterable) and not isinstance(models, str)
        models = list(models) if several else [models]
        names = [Path(one).stem for one in models if isinstance(one, str | os.PathLike)]
        if len(set(names)) < len(models):
            names = [f"Model {at + 1}" for at in range(len(models))]
        named = dict(zip(names, models, strict=True))
    if not named or not all(isinstance(m, FittedModel | str | os.PathLike) for m in named.values()):
        raise LinealError("A table needs models from lineal.fit or lineal.load, or their files.")
    return named


def _of_answer(answer: Answer, format: str, digits: int | None) -> str:
    if format == "csv":
        return _csv(answer.to_frame(), header=True)
    if digits is not None:
        answer = rounded(answer, digits)
    return f"{answer if format == 'text' else MARKUPS[format](answer_table(answer))}\n"


def _of_models(models: SideBySide, format: str, digits: int | None) -> str:
    if format != "csv":
        return MARKUPS[format](models.paper(digits or 3)) + "\n"
    # Not the rounded cells: a spreadsheet reads (0.5) as −0.5. The header is a row like the
    # others, so that a model may have any name.
    texts = [[None if cell is None else str(cell) for cell in line] for line in models.records()]
    return _csv(pl.DataFrame(texts, orient="row", infer_schema_length=None), header=False)


def _csv(frame: pl.DataFrame, header: bool) -> str:
    stream = io.BytesIO()
    write_csv(frame, stream, header)
    return stream.getvalue().decode()
