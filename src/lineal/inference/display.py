"""A summary or its scores laid out once, and then written as terminal text or as HTML."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any, TypeAlias

from lineal import text
from lineal.inference.summary import Coefficient, Scores, Summary
from lineal.notes import Note, count
from lineal.text import number

Grid: TypeAlias = tuple[list[str], list[list[str]]]
# A paragraph, a note, a table, or named scores.
_Piece: TypeAlias = str | Note | Grid | list[tuple[str, str]]

# Past this many rows, a table shows only the first levels of each text column.
_MOST_ROWS, _FIRST_LEVELS = 500, 10
_MOST_CLASSES = 12
_SCORE_NAMES = {
    "r2": "R²",
    "adj_r2": "adjusted R²",
    "rmse": "RMSE",
    "mae": "MAE",
    "mse": "MSE",
    "sigma": "sigma",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "auc": "AUC",
    "brier": "Brier",
    "mcfadden_r2": "McFadden's R²",
    "loglik": "log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
}


def as_text(record: Any) -> str:
    """A `Summary` or `Scores`, within 80 columns."""
    sections = ("\n".join(map(_piece_as_text, section)) for section in _sections(record))
    return "\n\n".join(filter(None, sections))


def as_html(record: Any) -> str:
    """A `Summary` or `Scores`, for a notebook."""
    pieces = (_piece_as_html(piece) for section in _sections(record) for piece in section)
    return f"<div>{''.join(pieces)}</div>"


def _rows_used(record: Summary | Scores, noun: str = "row") -> str:
    return count(record.n, noun) + f" ({record.n_dropped:,} dropped)" * bool(record.n_dropped)


def subtitle(summary: Summary) -> str:
    """The rows used, and the penalty or the kind of standard errors."""
    parts = [_rows_used(summary)]
    if summary.alpha:
        parts.append(f"alpha {summary.alpha:.4g}")
    if summary.l1_ratio:
        kept = sum(bool(row.coef) for row in summary.coefficients if row.term != "Intercept")
        among = sum(row.term != "Intercept" for row in summary.coefficients)
        parts += [f"l1 ratio {summary.l1_ratio:g}"] * (summary.l1_ratio < 1)
        parts.append(f"kept {kept:,} of {count(among, 'term')}")
    if summary.se:
        errors = f"errors from {summary.clusters:,} clusters" if summary.clusters else None
        parts += [errors or f"{summary.se} errors", "95% intervals"]
    return "; ".join(parts)


def shown_coefficients(summary: Summary) -> tuple[list[Coefficient], int]:
    """The terms worth printing, and how many others there is no room for."""
    rows = [r for r in summary.coefficients if r.coef or not summary.alpha or r.term == "Intercept"]
    if len(rows) <= _MOST_ROWS:
        return rows, 0
    seen: Counter[Any] = Counter()
    shown: list[Coefficient] = []
    for row in rows:
        column = row.label, row.term.partition("[")[0]
        seen[column] += 1
        if seen[column] <= _FIRST_LEVELS and len(shown) < _MOST_ROWS:
            shown.append(row)
    return shown, len(rows) - len(shown)


def coefficient_table(summary: Summary) -> Grid:
    """The header and rows. A multinomial model's start with the class."""
    rows = shown_coefficients(summary)[0]
    header, body = _coefficient_table(summary, rows)
    if rows and rows[0].label is not None:
        body = [[str(row.label), *line] for row, line in zip(rows, body, strict=True)]
        header = ["class", *header]
    return header, body


def test_table(summary: Summary) -> Grid:
    """The overall test, and the joint test of each text column."""
    rows = [
        [
            "(all terms)" if test.term is None else test.term,
            test.kind,
            number(test.statistic),
            ", ".join(str(df) for df in (test.df, test.df_residual) if df),
            _probability(test.p),
        ]
        for test in summary.tests
    ]
    return ["joint test", "kind", "statistic", "df", "p"], rows


def score_items(scores: Scores) -> list[tuple[str, str]]:
    """The name and value of each score that applies."""
    values, names = vars(scores), _SCORE_NAMES
    if values.get("r2_kind") == "uncentred":
        names = names | {"r2": "uncentred R²", "adj_r2": "adjusted uncentred R²"}
    return [
        (name, number(values[key], 6 if key in ("loglik", "aic", "bic") else 4))
        for key, name in names.items()
        if values.get(key) is not None
    ]


def confusion_table(scores: Scores) -> Grid | None:
    """Observed classes down and predicted ones across, unless there are too many to read."""
    if not scores.classes or not scores.confusion or len(scores.classes) > _MOST_CLASSES:
        return None
    names = [str(label) for label in scores.classes]
    rows = [[name, *map(number, row)] for name, row in zip(names, scores.confusion, strict=True)]
    if sum(max(text.cells(name), 5) + 2 for name in names) > text.WIDTH - 20:
        rows = [[f"({at}) {row[0]}", *row[1:]] for at, row in enumerate(rows, 1)]
        return ["predicted:", *(f"({at + 1})" for at in range(len(names)))], rows
    return ["observed \\ predicted", *names], rows


def _sections(record: Summary | Scores) -> Iterator[list[_Piece]]:
    if isinstance(record, Scores):
        yield from _score_sections(record, f"Scores on {_rows_used(record)}")
        return
    yield [record.title, subtitle(record)]
    shown, hidden = shown_coefficients(record)
    for label, rows in groupby(shown, lambda row: row.label):
        heading = [] if label is None else [f"Class {label}"]
        yield [*heading, _coefficient_table(record, list(rows))]
    if hidden:
        yield [f"And {count(hidden, 'more term')}: --json and to_dict() list them all."]
    if record.tests:
        yield [test_table(record)]
    yield from _score_sections(record.fit, "Scores on the fitted rows")
    if record.test:
        yield from _score_sections(record.test, f"Scores on {_rows_used(record.test, 'test row')}")
    yield [*record.notes]


def _score_sections(scores: Scores, heading: str) -> Iterator[list[_Piece]]:
    yield [heading, score_items(scores)]
    if confusion := confusion_table(scores):
        yield [confusion]


def _coefficient_table(summary: Summary, rows: list[Coefficient]) -> Grid:
    logistic = summary.family == "logistic"
    columns = {"coef": "estimate"}
    if summary.se:
        statistic = "z" if logistic and not summary.clusters else "t"
        columns |= {"se": "std err", "statistic": statistic, "p": "p"}
    if logistic:
        columns["odds_ratio"] = "odds ratio"
    if summary.se:
        low, high = ("odds_low", "odds_high") if logistic else ("low", "high")
        columns |= {low: "low", high: "high"}
    body = [[row.term, *(_cell(key, getattr(row, key)) for key in columns)] for row in rows]
    return ["term", *columns.values()], body


def _cell(key: str, value: float | None) -> str:
    if key == "statistic" and value is not None and abs(value) < 1000:
        return f"{value:.2f}"
    if key.startswith("odds") and value is not None and 0 < abs(value - 1) < 1e-3:
        return f"{value:.6f}"
    return _probability(value) if key == "p" else number(value, 5 if key == "coef" else 4)


def _probability(p: float | None) -> str:
    return "-" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def _piece_as_text(piece: _Piece) -> str:
    if isinstance(piece, str):
        return text.wrap(piece)
    if isinstance(piece, Note):
        return text.wrap(piece.message, "* ", "  ")
    if isinstance(piece, tuple):
        return text.table(*piece)
    lines = [""]
    for name, value in piece:
        item = f"  {name} {value}"
        if len(lines[-1]) + len(item) > text.WIDTH:
            lines.append("")
        lines[-1] += item + " "
    return "\n".join(line.rstrip() for line in lines)


def _piece_as_html(piece: _Piece) -> str:
    if isinstance(piece, str):
        return f"<p><strong>{text.escape(piece)}</strong></p>"
    if isinstance(piece, Note):
        return f"<p>{text.escape(piece.message)}</p>"
    if isinstance(piece, tuple):
        return text.html_table(*piece)
    return text.html_table([name for name, _ in piece], [[value for _, value in piece]], left=0)
