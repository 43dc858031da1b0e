"""The command line: flags in, text out."""

import os
import signal
import sys
from functools import wraps
from typing import Annotated, Any

import typer

import lineal
from lineal.cli import commands
from lineal.cli.descend import descend
from lineal.cli.options import Command

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def main() -> None:
    """Run the command in `sys.argv`."""
    # Ending by an exception lets temporary files be removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="lineal")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"lineal {lineal.__version__}")
        raise typer.Exit


@app.callback()
def _lineal(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Linear and logistic regression, from a table to a model."""


def _guarded(command: Command) -> Command:
    """End with a message and status 2 for whatever input or the machine can cause."""

    @wraps(command)
    def run(**values: Any) -> None:
        try:
            command(**values)
            sys.stdout.flush()
        except (lineal.LinealError, OSError, MemoryError) as error:
            if isinstance(error, OSError):  # else Python tries to write the rest as it exits
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if not isinstance(error, BrokenPipeError):  # the reader has all that it wants
                print(f"lineal: {str(error) or 'There is not enough memory.'}", file=sys.stderr)
                raise typer.Exit(2) from error

    return run


for _command in (
    commands.fit,
    commands.predict,
    commands.evaluate,
    commands.compare,
    descend,
    commands.export,
):
    app.command()(_guarded(_command))
