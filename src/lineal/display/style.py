"""The look of every picture, and how one is saved. Nothing here touches pyplot."""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lineal.text import cells

INK, MUTED, FAINT, RULE = "#1f2933", "#5f6b7a", "#9aa5b1", "#e4e7eb"
# Told apart by colour-blind readers too. Red is kept for what went wrong.
BLUE, ORANGE, GREEN, PURPLE, RED = "#1f6fb2", "#e08a00", "#00916e", "#8a5fb5", "#d1342f"
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, "#4fb0e0", "#8c6239", "#d678a8", "#4a5560")
# Inches. One panel fills the width of a phone at about its own size.
PANEL = (4.0, 3.1)

# Matplotlib's own font has no Hangul, kana or hanzi; these ship with Linux, macOS and Windows.
_FALLBACK_FONTS = ("Noto Sans CJK KR", "NanumGothic", "Apple SD Gothic Neo", "Malgun Gothic")
# Past this, dots are drawn into an image, which keeps an SVG small.
_VECTOR_DOTS = 300
# A wider name would leave its row too little of a panel.
_NAME_CELLS = 24
# Matplotlib's settings are shared by all threads.
_lock = threading.RLock()


@cache
def _settings() -> Any:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fallbacks = [name for name in _FALLBACK_FONTS if name in installed]
    return {
        "font.family": ["sans-serif", *fallbacks],
        "font.sans-serif": ["DejaVu Sans"],
        "font.size": 10,
        "text.parse_math": False,
        "text.usetex": False,
        "text.color": INK,
        "axes.prop_cycle": cycler(color=COLOURS),
        "axes.edgecolor": FAINT,
        "axes.labelcolor": INK,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 10.5,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.formatter.use_mathtext": False,
        "figure.constrained_layout.w_pad": 0.08,
        "figure.constrained_layout.h_pad": 0.06,
        "grid.color": RULE,
        "grid.linewidth": 0.7,
        "legend.fontsize": 9,
        "legend.frameon": False,
        "legend.columnspacing": 1.4,
        "legend.handlelength": 1.4,
        "lines.linewidth": 1.8,
        "savefig.dpi": 160,
        "svg.fonttype": "none",
        "svg.hashsalt": "lineal",
        **{
            f"{axis}tick.{name}": value
            for axis in "xy"
            for name, value in [("color", FAINT), ("labelcolor", MUTED), ("labelsize", 9)]
        },
    }


@contextmanager
def styled() -> Iterator[None]:
    """lineal's style, for the length of a block or of a decorated function."""
    with _lock, matplotlib.rc_context(_settings()):
        yield


class Picture(Figure):
    """A Matplotlib figure that keeps its style whenever it is drawn, and shows in a notebook."""

    def draw(self, renderer: Any) -> None:
        with styled():  # ticks are made only now
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with styled():
            super().savefig(*args, **options)

    def to_bytes(self, kind: str) -> bytes:
        """The content of a `png` or `svg` file: the same for the same picture."""
        file, layout = io.BytesIO(), self.get_layout_engine()
        with styled(), warnings.catch_warnings():
            if kind == "svg":  # its text is drawn by the viewer, from the viewer's fonts
                warnings.filterwarnings("ignore", "Glyph .* missing")
            if layout is not None:  # left to savefig, it would cost a whole drawing more
                layout.execute(self)
            self.set_layout_engine(None)
            self.savefig(file, format=kind, metadata={"Date": None} if kind == "svg" else None)
        self.set_layout_engine(layout)
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.to_bytes("png")


def picture(columns: float = 1, rows: float = 1) -> Picture:
    """An empty picture with room for this many panels."""
    return Picture((PANEL[0] * columns, PANEL[1] * rows), layout="constrained")


def legend(figure: Figure, handles: list[Any]) -> None:
    """A key above the panels, where it covers nothing, in as many columns as fit."""
    widest = max(len(handle.get_label().encode("utf-8")) for handle in handles)
    columns = max(1, int(figure.get_figwidth() / (0.55 + 0.07 * widest)))
    names = [handle.get_label() for handle in handles]  # named outright, or "_x" would be hidden
    figure.legend(handles, names, loc="outside upper left", ncols=columns)


def class_legend(figure: Figure, classes: Sequence[object]) -> None:
    """A key to the colours of the first classes."""
    keys = zip(classes, COLOURS, strict=False)
    legend(figure, [Line2D([], [], color=colour, label=label(key, 20)) for key, colour in keys])


def dot_and_bar(axes: Axes, at: float, ends: Sequence[float], colour: str) -> None:
    """An estimate, then its interval's ends, at some height among `name_rows`."""
    axes.plot(ends[1:], [at, at], color=colour, alpha=0.55, lw=2.4, solid_capstyle="butt")
    axes.plot(ends[0], at, "o", color=colour, ms=5.5)


def name_rows(figure: Figure, names: Sequence[str]) -> None:
    """Names down the left side, from the top. The picture grows as tall as they need."""
    folded = list(map(_folded, names))
    row_height = 0.08 + 0.15 * max(map(len, folded), default=1)
    figure.set_figheight(max(PANEL[1], 0.8 + row_height * len(names)))
    axes = figure.axes[0]
    axes.set_yticks(range(len(names)), list(map("\n".join, folded)), color=INK)
    axes.set_ylim(max(len(names), 1) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def _folded(name: str) -> list[str]:
    """A long name's lines, which break between its words, factors and levels."""
    lines: list[str] = []
    for word in re.split(r"(?<=[ _:])|(?=\[)", label(name, 3 * _NAME_CELLS)):
        if lines and cells(lines[-1] + word) <= _NAME_CELLS:
            lines[-1] += word
        elif word:
            lines.append(label(word, _NAME_CELLS))
    return lines


def label(text: object, width: int = 36) -> str:
    """A user's name on one line of at most `width` cells. Both ends stay: levels differ last."""
    letters = [letter if letter.isprintable() else " " for letter in str(text)]
    sizes = list(map(cells, letters))
    if sum(sizes) > width:
        head, tail = (np.count_nonzero(np.cumsum(end) <= width / 2) for end in (sizes, sizes[::-1]))
        letters = [*letters[:head], "…", *letters[len(letters) - tail + 1 :]]
    return "".join(letters)


def name_axes(axes: Axes, x: str, y: str, ticks: int = 5) -> None:
    """Label both axes, and keep the numbers on the linear ones few and short."""
    axes.set(xlabel=x, ylabel=y)
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "linear":
            few_ticks(axis, ticks)


def few_ticks(axis: Axis, count: int) -> None:
    """Round numbers, written as 250k and 1.5M where they are large."""
    axis.set_major_locator(ticker.MaxNLocator(count, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(_ShortNumbers())


def log_ticks(axis: Axis) -> None:
    """Plain numbers on a log axis, where Matplotlib's own are mathematical text."""
    low, high = sorted(axis.get_view_interval())
    if high < 10 * low:
        axis.set_major_locator(ticker.MaxNLocator(4, min_n_ticks=3))
    else:
        # Each span then holds three ticks at least.
        steps = (1, 2, 5) if high < 50 * low else (1, 3) if high < 1000 * low else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=6))
    axis.set_major_formatter(_power_of_ten)
    axis.set_minor_locator(ticker.NullLocator())


def dots(axes: Axes, *coordinates: Any, colour: str = BLUE) -> list[Any]:
    """A scatter whose dots shrink and fade as they grow in number."""
    count = max(len(coordinates[0]), 1)
    size, alpha = np.clip(16 / count**0.25, 2.4, 7), np.clip(9 / count**0.45, 0.3, 0.95)
    look = {"markersize": size, "alpha": alpha, "markeredgewidth": 0, "color": colour}
    return axes.plot(*coordinates, "o", rasterized=count > _VECTOR_DOTS, **look)


def _power_of_ten(value: float, _: float) -> str:
    if 1e-3 <= value < 1e5 or value <= 0:
        return f"{value:,g}"
    digits, power = f"{value:.3e}".split("e")
    raised = str(int(power)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{float(digits):g}×10{raised}".removeprefix("1×")


class _ShortNumbers(ticker.ScalarFormatter):
    def __init__(self) -> None:
        super().__init__()
        self.set_powerlimits((-4, 12))

    def __call__(self, value: float, position: int | None = None) -> str:
        low, high = sorted(self.axis.get_view_interval())  # type: ignore[union-attr]
        reach = max(-low, high)
        if not 1e4 < reach < 1e12 or self.get_offset() or high - low < 0.02 * reach:
            return super().__call__(value, position)
        power = int(np.log10(reach) // 3)
        return self.fix_minus(f"{value / 1000**power:g}{' kMB'[power]}") if value else "0"
