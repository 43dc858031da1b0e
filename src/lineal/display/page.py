"""The report: one HTML page with no scripts, and nothing to fetch."""

import math
import re
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from lineal.data import Dataset
from lineal.display.adjusted import AVERAGED_ROWS, SHOWN_LEVELS
from lineal.display.figures import ADJUSTED, MOST_DOTS, MOST_EFFECTS, figures, sized_terms
from lineal.display.style import ORANGE, Picture, label
from lineal.fitted import FittedModel
from lineal.inference.findings import KINDS
from lineal.notes import count, listing
from lineal.questions.combinations import Combiner
from lineal.questions.variables import Variables
from lineal.reading.column import Column
from lineal.terms.factors import levels_in
from lineal.terms.schema import Schema
from lineal.text import inert, number, percent
from lineal.version import __version__

# Bounds on the page's size, whatever the names and however many the columns.
_MOST_COLUMNS, _LONGEST_CELL = 100, 200
_CAPTIONS = {
    "fitted": ("Actual against fitted", "A good fit stays near the diagonal."),
    "residuals": (
        "Residuals",
        "They should form an even band around zero. A bend suggests a missing term, and a funnel "
        "unequal variance.",
    ),
    "order": (
        "Residuals in row order",
        "Long runs on one side of zero are serial correlation. A drift or a step suggests a "
        "missing trend or event.",
    ),
    "qq": ("Normal Q-Q", "Normal errors follow the line. Ends that leave it mean heavy tails."),
    "roc": (
        "ROC curve",
        "The nearer the top left corner, the better the model ranks the rows. Any numbers along "
        "it are thresholds of probability.",
    ),
    "calibration": (
        "Calibration",
        "Each dot is a group of rows with similar predictions. On the diagonal, probabilities mean "
        "what they say.",
    ),
    "path": ("Coefficient path", "A larger alpha shrinks more. The dashed line is the chosen one."),
    "cv": ("Cross-validation", "The loss on held-out rows, with a band of one standard error."),
}
_GENERALISED_CAPTIONS = {
    "fitted": (
        "Actual against fitted",
        "Single rows may scatter widely, but on average they should follow the diagonal.",
    ),
    "residuals": (
        "Pearson residuals",
        "Each is divided by the spread that the family expects, so they should be as wide "
        "everywhere, though skewed or in stripes. A funnel suggests another family, and a bend a "
        "missing term.",
    ),
    "qq": (
        "Q-Q of deviance residuals",
        "If the family suits the target, they are nearly normal and run along the line.",
    ),
}


def render(model: FittedModel, data: Dataset | None = None) -> str:
    """The page. Without `data`, it lacks the figures that need rows."""
    summary, schema = model.results, model.schema
    captions = _CAPTIONS | {"coefficients": ("Sizes of the terms", _effects_caption(model, data))}
    captions |= {} if schema.family.squared else _GENERALISED_CAPTIONS
    svgs = {name: _inline(one) for name, one in figures(model, data).items()}
    drawn = {name: (svg, *captions[name]) for name, svg in svgs.items() if name in captions}
    for name in drawn.keys() & {"fitted", "residuals", "order"}:
        if ORANGE in svgs[name]:  # few rows get no such line
            svg, title, caption = drawn[name]
            drawn[name] = svg, title, f"{caption} The orange line is their local average."
    adjusted = [(name.removeprefix(ADJUSTED), svgs[name]) for name in svgs if name not in drawn]
    is_finding = [note.kind in KINDS for note in summary.notes]
    notes = list(zip(summary.notes, is_finding, strict=True))
    scores = {"Fitted rows": summary.fit, "Test rows": summary.test}
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, finalize=_as_text, trim_blocks=True
    )
    environment.filters |= {"cell": lambda text: label(inert(text), _LONGEST_CELL), "count": count}
    template = files("lineal.display").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        summary=summary,
        subtitle=summary.subtitle(),
        findings=[note.message for note, finding in notes if finding],
        steps=[note.message for note, finding in notes if not finding],
        coefficients=summary.coefficient_table()[:2],
        hidden=summary.shown_coefficients()[1],
        tests=summary.test_table(),
        scores=[
            (name, one.n, list(one.shown().items()), one.confusion_table())
            for name, one in scores.items()
            if one is not None
        ],
        figures=drawn,
        adjusted=adjusted,
        about_adjusted=data and _adjusted_caption(model, data),
        rows=data and data.observations,
        most_dots=MOST_DOTS,
        schema=schema,
        columns=[[one.name, _treatment(one, schema)] for one in schema.columns[:_MOST_COLUMNS]],
        command=model.command,
        version=__version__,
    )


def _as_text(value: Any) -> Any:
    return value if isinstance(value, Markup) else inert(value)


def _inline(figure: Picture) -> Markup:
    """The SVG element alone. Matplotlib has escaped its text; its ids would repeat in a page."""
    svg = figure.to_bytes("svg").decode()
    svg = re.sub(r"<metadata>.*?</metadata>", "", svg[svg.index("<svg") :], count=1, flags=re.S)
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg))


def _effects_caption(model: FittedModel, data: Dataset | None) -> str:
    summary = model.results
    words = [
        "Coefficients, each in its own unit."
        if data is None
        else "The effect of one standard deviation of each term."
    ]
    if summary.se:
        words.append(f"Bars are {percent(summary.level)} intervals.")
    terms = len(sized_terms(model))
    if terms > MOST_EFFECTS:
        words.append(f"These are the largest {MOST_EFFECTS} of {terms:,}.")
    if not all(row.identified for row in summary.coefficients):
        words.append("Unidentified terms are left out.")
    return " ".join(words if terms else ["No term has an effect to show."])


def _adjusted_caption(model: FittedModel, data: Dataset) -> str:
    few = data.observations <= AVERAGED_ROWS
    rows = "every row" if few else f"each of {AVERAGED_ROWS:,} sampled rows"
    words = (
        f"The mean prediction with {rows} set to one value of a column, and its other columns left "
        "as they are. The columns that matter most come first, and ticks mark where the data lies."
    )
    if not Combiner(model).lack:
        words += f" Bands and bars are {percent(model.results.level)} intervals."
    if any(len(column.levels) > SHOWN_LEVELS for column in model.schema.columns):
        words += f" A category shows its {SHOWN_LEVELS} commonest levels."
    return words


def _treatment(column: Column, schema: Schema) -> str:
    for labels in schema.absorbed:
        if labels.name == column.name:
            return f"absorbed, with {count(len(labels), 'level')}"
    if column.levels:
        first = [label(one.label, 24) for one in Variables(schema).levels(column.name)[:6]]
        levels = listing([*first, *column.levels[6:]], 5 if column.levels[6:] else 6)
        words = f"{count(len(column.levels), 'level')}: {levels}"
        own = (factor for factor in levels_in(schema.factors) if factor.column == column.name)
        has_baseline = any(column.levels[0] not in factor.levels for factor in own)
        return words + "; the first is the baseline" * has_baseline
    words = column.kind + ", in days" * (column.kind == "date" and column.name in schema.numeric)
    if column.low is not None:
        words += f", from {_shown(column, column.low)} to {_shown(column, column.high)}"
    return words + ("" if column.fill is None else f"; a gap is {_shown(column, column.fill)}")


def _shown(column: Column, value: Any) -> str:
    if column.kind == "date":
        return str(np.datetime64(math.floor(value), "D"))
    return number(int(value) if value == int(value) and abs(value) < 1e7 else value)
