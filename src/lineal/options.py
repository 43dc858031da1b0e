"""The table door's options, stated once: each is a Python keyword and a flag of the same name."""

import csv
import inspect
import os
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, TypeVar

from lineal.errors import LinealError

F = TypeVar("F", bound=Callable[..., Any])

READING = ("separator", "decimal", "encoding", "sheet", "skip_rows", "date_format")
SOURCE = (*READING, "scheduler")
COLUMNS = (
    "target",
    "features",
    "formula",
    "family",
    "positive",
    "no_intercept",
    "weights",
    "missing",
)
FOLDS = ("cv", "groups", "ordered", "one_se", "seed")
COMPARING = (*COLUMNS, "l1_ratio", *FOLDS, "save", *SOURCE)
L1_RATIOS = {"none": 0.0, "ridge": 0.0, "lasso": 1.0, "elastic-net": 0.5}


def _option(metavar: str | None, about: str, default: Any = None) -> Any:
    about += f" Default: {default}." if metavar and default is not None else ""
    return field(default=default, metadata={"metavar": metavar, "about": about})


@dataclass(frozen=True)
class Options:
    """What the user asked for. An option with choices lists them, between bars, as its metavar."""

    target: str | None = _option("COL", "The column to predict.")
    features: Sequence[str] | None = _option("A,B", "By default, every other usable column.")
    formula: str | None = _option("TEXT", 'In place of those two: "y ~ a + poly(b, 2)".')
    family: str | None = _option("linear|logistic", "By default, recognised from the target.")
    positive: str | None = _option("LABEL", "The class that the probability is of.")
    no_intercept: bool = _option(None, "Fit through the origin.", False)
    weights: str | None = _option("COL", "Precision weights.")
    missing: str = _option("drop|mean|error", "For rows with a missing feature.", "drop")

    penalty: str = _option("|".join(L1_RATIOS), "Shrinks the coefficients.", "none")
    alpha: float | None = _option("A", "The penalty's strength; by default, by cross-validation.")
    l1_ratio: float | None = _option("R", "The lasso's share of the elastic net; by default 0.5.")
    scale: str = _option("standard|minmax|none", "Scaling before a penalty or descent.", "standard")
    cv: int | None = _option("K", "The number of folds; by default 5.")
    groups: str | None = _option("COL", "Hold out whole groups of rows.")
    ordered: bool = _option(None, "Train on earlier rows and score on later ones.", False)
    one_se: bool = _option(
        None, "Take the largest alpha within one standard error of the best.", False
    )
    seed: int = _option("N", "Decides every random choice.", 0)

    se: str = _option("classical|HC0|HC1|HC2|HC3", "The kind of standard error.", "classical")
    cluster: str | None = _option("COL", "Cluster the standard errors by this column.")
    firth: bool = _option(None, "A bias-reduced logistic fit.", False)
    test_size: float | None = _option("SHARE", "Hold out this share of the rows, and score on it.")
    test: str | None = _option("FILE", "Also score on these rows.")
    save: str | None = _option("FILE", "Write the model.")
    report: str | None = _option("FILE", "Write an HTML report.")

    separator: str | None = _option("CHAR", "Between cells.")
    decimal: str | None = _option(".|,", "The decimal mark.")
    encoding: str | None = _option("NAME", "Such as utf-8 or cp949.")
    sheet: str | None = _option("NAME", "A workbook's sheet, by name or by number from 1.")
    skip_rows: int | None = _option("N", "The lines above the header.")
    date_format: str | None = _option("FORMAT", "Such as %d/%m/%Y.")
    scheduler: str | None = _option("ADDRESS", "Run on this Dask cluster.")

    def __post_init__(self) -> None:
        if self.ordered and self.groups is not None:
            raise LinealError("--groups and --ordered are two ways to hold rows out: give one.")

    @property
    def penalised(self) -> bool:
        """Whether the coefficients are shrunk."""
        return self.penalty != "none" and self.alpha != 0

    @classmethod
    def of(cls, allowed: Iterable[str], /, **given: Any) -> "Options":
        """Check a function's keywords. None stands for an option's default, except in `scale`."""
        allowed = list(allowed)
        if "intercept" in given and "no_intercept" in allowed:  # as Python users write it
            given["no_intercept"] = not given.pop("intercept")
        if given.get("scale", "") is None:  # as the estimators write it
            given["scale"] = "none"
        for name in given.keys() - allowed:
            nearest = get_close_matches(name, allowed, 1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else f"They are {', '.join(allowed)}."
            raise LinealError(f"There is no option {name!r}. {hint}")
        return cls(**{k: _checked(k, value) for k, value in given.items() if value is not None})

    def given(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of these options that differ from their defaults."""
        pairs = ((name, getattr(self, name), FIELDS[name].default) for name in names)
        return {
            name: value
            for name, value, default in pairs
            if value is not None and (default is None or value != default)
        }

    def command(self, verb: str, data: Any, **extra: Any) -> str:
        """The shell command that makes the same model. A frame is called DATA."""
        words = ["lineal", verb, _word(data)]
        shaping = [name for name in FIELDS if name not in ("save", "report", "scheduler")]
        for name, value in (self.given(shaping) | extra).items():
            if name == "features":
                value = ",".join(map(_quoted, value))
            if value is True and name != "positive":
                words.append(flag(name))
            elif (word := _word(value)).startswith("-"):
                words.append(f"{flag(name)}={word}")
            else:
                words += [flag(name), word]
        return shlex.join(words)


FIELDS = {option.name: option for option in fields(Options)}


def flag(name: str) -> str:
    """An option as the command line writes it."""
    return "--" + name.replace("_", "-")


def kind_of(name: str) -> type:
    """What an option's text on the command line is read as."""
    held = FIELDS[name].type
    return next((kind for kind in (bool, int, float) if held in (kind, kind | None)), str)


def split_names(names: Any) -> list[str]:
    """Column names from a list, or from text that separates them as a CSV line does."""
    if names is None:
        return []
    if not isinstance(names, str):
        return list(map(str, names)) if isinstance(names, Iterable) else [str(names)]
    cells = [
        cell for line in csv.reader(names.splitlines(), skipinitialspace=True) for cell in line
    ]
    return [cell for cell in cells if cell.strip()]


def takes(names: Iterable[str]) -> Callable[[F], F]:
    """Show these options in the signature of a function that receives them as `**options`."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        own = {k: one for k, one in signature.parameters.items() if one.kind != one.VAR_KEYWORD}
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [
            inspect.Parameter(name, keyword, default=FIELDS[name].default)
            for name in names
            if name not in own
        ]
        function.__signature__ = signature.replace(parameters=[*own.values(), *added])  # type: ignore[attr-defined]
        return function

    return decorate


def _checked(name: str, value: Any) -> Any:
    kind, metavar = kind_of(name), FIELDS[name].metadata["metavar"] or ""
    if name == "features":
        return split_names(value)
    if metavar == "COL":
        return str(value)
    if "|" in metavar:
        choices = {choice.lower(): choice for choice in metavar.split("|")}
        if (choice := choices.get(str(value).lower().replace("_", "-"))) is None:
            listed = ", ".join(map(repr, choices.values()))
            raise LinealError(f"{flag(name)} is one of {listed}, not {value!r}.")
        return choice
    if kind in (int, float) and not isinstance(value, Integral if kind is int else Real):
        raise LinealError(f"{flag(name)} is a {'whole ' * (kind is int)}number, not {value!r}.")
    return value if kind is str else kind(value)


def _word(value: Any) -> str:
    if not isinstance(value, str | os.PathLike | Real):
        return "DATA"
    return str(value).encode(errors="replace").decode()  # a file's name need not be Unicode


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"' if "," in name or '"' in name else name
