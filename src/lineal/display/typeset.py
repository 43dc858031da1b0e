"""A table of text for a paper, in each markup. Users' text stays text in all of them."""

import html
import re
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from lineal.text import Grid, aligned, escape, html_row, inert, wrap

# As in TNF-α. pdfLaTeX has Greek letters only in mathematics, and none that look Latin.
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA").lower()
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
}
_LATEX = {
    **{g: f"$\\{name.title() if g.isupper() else name}$" for g, name in _GREEK.items()},
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "²": r"\textsuperscript{2}",
    "≤": r"$\le$",
    "≥": r"$\ge$",
}
# Braces go between marks that would join, and before those that the line break above would read.
_JOINING = re.compile(r"(?<=-)(?=-)|(?<=,)(?=,)|(?<=')(?=')|^(?=\s*[\[*])")
_MARKDOWN = {
    **{mark: "\\" + mark for mark in "\\`*_[]|~$^"},
    **{mark: html.escape(mark) for mark in "&<>"},
}
_FIGURE = re.compile(r"[-+\d.,e]+")
_NARROWEST_NOTE = 40


class PaperTable(NamedTuple):
    """Each row starts with `left` names. In `estimates`, only those are users' text.

    The other cells are `centred` where each has its error below it, and else set to the right.
    """

    header: Sequence[str]
    estimates: Sequence[Sequence[str]]
    fits: Sequence[Sequence[str]]
    notes: Sequence[str]
    left: int = 1
    centred: bool = True


def _text(table: PaperTable) -> str:
    """Stars and brackets hang to the right, so that the digits line up."""

    def hung(row: Sequence[str]) -> list[str]:
        return [row[0], *(c + " " * (3 - len(c) + len(c.rstrip("*)]"))) for c in row[1:])]

    rows = [*table.estimates, [""] * len(table.header), *table.fits]
    grid = Grid(hung(table.header), list(map(hung, rows)))
    return "\n".join([aligned(*grid, sys.maxsize), "", *map(wrap, table.notes)]).rstrip()


def _markdown(table: PaperTable) -> str:
    def escaped(text: str) -> str:
        return inert(text).translate(str.maketrans(_MARKDOWN))

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escaped, cells))} |"

    rule = "|" + ":--|" * table.left + "--:|" * (len(table.header) - table.left)
    lines = [line(table.header), rule, *map(line, [*table.estimates, *table.fits])]
    return "\n\n".join(["\n".join(lines), *map(escaped, table.notes)])


def _latex(table: PaperTable) -> str:
    """It needs no package."""

    def escaped(text: str) -> str:
        return _JOINING.sub("{}", inert(text).translate(str.maketrans(_LATEX)))

    def figure(cell: str) -> str:
        cell = re.sub(r"(e[-+]\d+)\*", r"\1~*", cell)  # or stars would read as part of the power
        cell = re.sub(r"e([-+]\d+)", lambda power: rf"$\times10^{{{int(power[1])}}}$", cell)
        cell = re.sub(r"(?<![\w{])-(?=\d)", "$-$", cell)
        return re.sub(r"\*+", r"$^{\g<0>}$", cell).replace("<", "$<$")

    def line(names: Sequence[str], cells: Iterable[str] = ()) -> str:
        return " & ".join([*map(escaped, names), *cells]) + r" \\"

    left, width = table.left, len(table.header)
    columns = "l" * left + ("c" if table.centred else "r") * (width - left)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", line(table.header), r"\hline"]
    lines += [*(line(row[:left], map(figure, row[left:])) for row in table.estimates), r"\hline"]
    for name, *cells in table.fits:
        lines.append(
            line([name], (figure(c) if _FIGURE.fullmatch(c) else escaped(c) for c in cells))
        )
    lines += [r"\hline"] * bool(table.fits)
    # A note that is wider than the table would stretch its last column.
    cells_by_column = zip(table.header, *table.estimates, *table.fits, strict=True)
    room = max(sum(max(map(len, cells)) + 4 for cells in cells_by_column), _NARROWEST_NOTE)
    for text in chain.from_iterable(textwrap.wrap(inert(note), room) for note in table.notes):
        quoted = re.sub(r"(?<!\S)'", "{}`", escaped(text))
        lines.append(rf"\multicolumn{{{width}}}{{l}}{{\footnotesize {quoted}}} \\")
    return "\n".join([*lines, r"\end{tabular}"])


def _html(table: PaperTable) -> str:
    def section(name: str, tag: str, rows: Sequence[Sequence[str]]) -> str:
        lines = (
            html_row(tag, row, table.left, "center" if table.centred else "right") for row in rows
        )
        return "\n".join([f'<{name} style="border-bottom:1px solid">', *lines, f"</{name}>"])

    notes = "<br>".join(map(escape, table.notes))
    parts = [
        '<table cellpadding="4" style="border-collapse:collapse">',
        section("thead", "th", [table.header]),
        *(section("tbody", "td", rows) for rows in (table.estimates, table.fits) if rows),
        f'<tfoot><tr><td colspan="{len(table.header)}"><small>{notes}</small></td></tr></tfoot>',
        "</table>",
    ]
    # A fragment cannot name its encoding, and a browser that guesses shows R² as RÂ².
    return "\n".join(parts).encode("ascii", "xmlcharrefreplace").decode()


MARKUPS: dict[str, Callable[[PaperTable], str]] = {
    "text": _text,
    "markdown": _markdown,
    "latex": _latex,
    "html": _html,
}
