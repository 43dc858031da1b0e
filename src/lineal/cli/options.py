"""Turn the table door's options into flags, and print its results."""

import inspect
import json
import sys
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Annotated, Any

import typer

from lineal.cli.progress import progress_bar
from lineal.models.options import FIELDS, SOURCE, flag

Command = Callable[..., None]
Data = Annotated[
    str, typer.Argument(metavar="DATA", help="A file, a glob or folder of parts, or - for a pipe.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")]


def with_options(*names: str) -> Callable[[Command], Command]:
    """Give a command these flags. It receives them, and a `progress` callback, as `**options`."""

    def decorate(function: Command) -> Command:
        @wraps(function)
        def command(**values: Any) -> None:
            if "features" in values:
                values["features"] = joined(values["features"])
            with progress_bar() as progress:
                function(**values, progress=progress)

        *own, _ = inspect.signature(function).parameters.values()
        own = [one.replace(kind=one.KEYWORD_ONLY) for one in own]
        shared = [_as_flag(name) for name in names]
        # The help starts with the target, where there is one, and ends with how to read files.
        at = sum(name not in SOURCE for name in names)
        command.__signature__ = inspect.Signature([*shared[:at], *own, *shared[at:]])  # type: ignore[attr-defined]
        return command

    return decorate


def joined(lists: Iterable[str] | None) -> str | None:
    """The names from a flag that may be repeated."""
    return ",".join(lists) if lists else None


def show(result: Any, as_json: bool) -> None:
    """Print a result, which has `to_dict` and a text form."""
    if as_json:
        text = json.dumps(result.to_dict(), indent=2, ensure_ascii=False, allow_nan=False)
        sys.stdout.buffer.write(text.encode() + b"\n")
    else:
        print(result)


def _as_flag(name: str) -> inspect.Parameter:
    option = FIELDS[name]
    annotation = Annotated[option.type, typer.Option(flag(name), **option.metadata)]  # type: ignore[name-defined]
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=option.default, annotation=annotation)
