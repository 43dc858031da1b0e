"""The commands and their flags. Each passes them on to the Python function of its name."""

import signal
import sys
from collections.abc import Callable
from functools import partial
from json import dumps
from typing import Any, NamedTuple

import lineal
from lineal.cli.progress import progress_bar
from lineal.destinations import check_apart
from lineal.errors import LinealError
from lineal.options import COMPARING, DESCENDING, FIELDS, FITTING, SOURCE, kind_of


class Flag(NamedTuple):
    """A name in capitals is an argument, and any other an option. `times` is argparse's `nargs`."""

    name: str
    metavar: str | None
    about: str
    kind: type = str
    times: str | None = None


def run_fit(json: bool = False, **options: Any) -> None:
    """Fit a model and print its coefficient table."""
    _show(_watched(lineal.fit, options).summary(), json)


def run_summary(model: str, json: bool = False) -> None:
    """Print a saved model's coefficient table again."""
    _show(lineal.load(model).summary(), json)


def run_predict(model: str, output: str = "-", **options: Any) -> None:
    """Write CSV with a prediction for each row."""
    check_apart(model, output)
    _watched(lineal.load(model).predict, options | {"output": output})


def run_evaluate(model: str, json: bool = False, **options: Any) -> None:
    """Score a saved model on labelled rows."""
    _show(_watched(lineal.load(model).evaluate, options), json)


def run_test(model: str, hypothesis: list[str], **options: Any) -> None:
    """Test equations in a saved model's coefficients."""
    show = _showing(options, model)
    show(lineal.load(model).test(*hypothesis, **options))


def run_anova(model: str, smaller: str | None = None, **options: Any) -> None:
    """Test each term, or a model against a smaller one."""
    show = _showing(options, model, smaller)
    show(lineal.load(model).anova(None if smaller is None else lineal.load(smaller), **options))


def run_effects(model: str, **options: Any) -> None:
    """Give each column's average marginal effect."""
    show = _showing(options, model, options["data"])
    show(_watched(lineal.load(model).effects, options))


def run_means(model: str, **options: Any) -> None:
    """Give the adjusted mean of each level, or their differences."""
    show = _showing(options, model, options["data"])
    show(_watched(lineal.load(model).means, options))


def run_table(model: list[str], output: str = "-", **options: Any) -> None:
    """Set models side by side, for a paper."""
    lineal.table(model, output=output, **options)


def run_compare(json: bool = False, **options: Any) -> None:
    """Rank penalties and scalings by cross-validation."""
    _show(_watched(lineal.compare, options), json)


def run_descend(json: bool = False, **options: Any) -> None:
    """Watch gradient descent beside the exact solution."""
    _show(_watched(lineal.descend, options), json)


def run_export(model: str, to: str = "", **options: Any) -> None:
    """Write a model as a SQL expression or an ONNX graph."""
    if not to:
        raise LinealError("Give --to sql or --to onnx.")
    check_apart(model, options.get("output"))
    lineal.load(model).export(to, **options)


def _watched(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    if sys.platform != "win32":
        # Polars has loaded by now, and its handler would resume a wait for input after Ctrl-C.
        signal.siginterrupt(signal.SIGINT, True)
    with progress_bar() as progress:
        return function(**options, progress=progress)


def _show(result: Any, as_json: bool) -> None:
    if as_json:
        text = dumps(result.to_dict(), indent=2, ensure_ascii=False, allow_nan=False)
        sys.stdout.buffer.write(text.encode() + b"\n")
    else:
        print(result)


def _showing(options: dict[str, Any], *inputs: str | None) -> Callable[[Any], object]:
    """How to show an answer, from the flags for that, which are taken out of the options."""
    as_json = options.pop("json", False)
    layout = {name: options.pop(name) for name in _LAYOUT if name in options}
    if not layout:
        return partial(_show, as_json=as_json)
    if as_json:
        raise LinealError(
            "--json prints to standard output, and takes no --format, --digits or --output."
        )
    for one in inputs:
        check_apart(one, layout.get("output"))
    layout.setdefault("output", "-")
    return partial(lineal.table, **layout)


def _shared(*names: str) -> list[Flag]:
    return [Flag(name, **FIELDS[name].metadata, kind=kind_of(name)) for name in names]


_DATA = Flag("DATA", None, "A file, a glob or folder of parts, or - for standard input.")
_MODEL = Flag("MODEL", None, "A file from --save.")
_JSON = Flag("json", None, "Print JSON in place of the table.", bool)
_OUTPUT = Flag("output", "FILE", "In place of standard output.")
_BACK = Flag("back_transform", None, "Give a target such as log(y) in the units of y.", bool)
_THRESHOLD = Flag("threshold", "P", "The probability from which a row is positive.", float)
_FORMAT = Flag(
    "format", "text|markdown|latex|html|csv", "By default, as --output's suffix, or text."
)
_ERROR = Flag("error", "A:B", "Test this interaction's parts against it, as in a split plot.")
_DIGITS = Flag("digits", "N", "Significant digits.", int)
_LAYOUT = ("format", "digits", "output")
_ANSWERING = [_FORMAT, _DIGITS, _OUTPUT, _JSON]
_AVERAGING = [
    Flag("by", "A,B", "Average within each group of rows."),
    Flag("at", "COL=A,B", "Set every row to each of these values first. May be repeated."),
    *_shared("level", *SOURCE),
    *_ANSWERING,
]

COMMANDS: dict[Callable[..., None], list[Flag]] = {
    run_fit: [_DATA, *_shared(*FITTING), _JSON],
    run_summary: [_MODEL, _JSON],
    run_predict: [
        _MODEL,
        _DATA,
        Flag("interval", "LEVEL", "Add low and high, at a level such as 0.95.", float),
        Flag(
            "interval_kind",
            "prediction|confidence",
            "For a new row (a linear model's default), or its mean.",
        ),
        Flag(
            "interval_method", "auto|classical", "Follow the spread (default), or take it as equal."
        ),
        _BACK,
        _THRESHOLD,
        Flag("keep", "A,B", "Columns to copy from the data."),
        _OUTPUT,
        *_shared(*SOURCE),
    ],
    run_evaluate: [_MODEL, _DATA, _BACK, _THRESHOLD, *_shared(*SOURCE), _JSON],
    run_test: [
        _MODEL,
        Flag("HYPOTHESIS", None, 'Such as "a = b" or "g[x] + 2*c = 1".', times="+"),
        *_shared("level"),
        *_ANSWERING,
    ],
    run_anova: [
        _MODEL,
        Flag("SMALLER", None, "A model nested in it.", times="?"),
        _ERROR,
        *_ANSWERING,
    ],
    run_effects: [_MODEL, _DATA, Flag("of", "A,B", "By default, every column."), *_AVERAGING],
    run_means: [
        _MODEL,
        _DATA,
        Flag("of", "A,B", "Set every row to each level of these columns."),
        Flag("pairwise", None, "Compare each pair, by Tukey's method.", bool),
        _ERROR,
        *_AVERAGING,
    ],
    run_table: [
        _MODEL._replace(times="+"),
        _FORMAT,
        Flag("ratios", None, "Give odds or rate ratios, with their intervals.", bool),
        Flag("omit", "A,B", "Hide these terms, or all those of these columns."),
        Flag("level", "LEVEL", "Give intervals in place of standard errors.", float),
        _DIGITS._replace(about="Significant digits; by default, 3."),
        _OUTPUT,
    ],
    run_compare: [_DATA, *_shared(*COMPARING), _JSON],
    run_descend: [_DATA, *_shared(*DESCENDING), _JSON],
    run_export: [
        _MODEL,
        Flag("to", "sql|onnx", "The format. Required."),
        Flag("dialect", "sqlite|duckdb|postgres", "By default, sqlite."),
        Flag("column", "NAME", "Which column of predict the SQL gives."),
        _BACK,
        _OUTPUT,
    ],
}
