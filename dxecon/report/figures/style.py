"""One look for every figure, and one colour for each strategy."""

import re
import textwrap
import threading
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from dxecon.display import number
from dxecon.errors import InputError, listed
from dxecon.psa.results.result import Context, Result

WIDTH = 6.7  # inches: the text of an A4 page
INK, GREY, PALE = "#222222", "#6b6b6b", "#d9d9d9"
# Okabe and Ito's palette, which readers with any common colour blindness can tell apart. Their
# yellow is too faint for a line, so one of Paul Tol's colours stands in for it.
COLOURS = ("#555555", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288")
BLUE, RED, GREEN = COLOURS[1:4]
DASHES = ((4, 1.5), (), (6, 1.5, 1, 1.5), (1.2, 1.2), (9, 2), (3, 1, 1, 1, 1, 1), (2.5, 2.5))
MARKERS = "osD^vPX*h"
WTP_DASHES = ("-", "--", ":", "-.")  # for the headline values, in order
HATCHES = ("", "///", "...", "\\\\\\", "xxx", "---", "|||")
OTHERS = "Other strategies: see the table"
FPF = "False positive fraction (1 \u2212 specificity)"
MOST_BARS = 15
MOST_CROSSES = 200

Look = dict[str, Any]  # keywords for matplotlib

_RC: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # or else it is found anew at every drawing
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-12, 15),  # a power of ten would lie under the title
    "figure.constrained_layout.w_pad": 0.07,
    "figure.constrained_layout.h_pad": 0.06,
    "lines.linewidth": 1.7,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.handlelength": 2.8,
    "text.parse_math": False,  # a $ in a user's name is a $
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "dxecon",
}
_DRAWING = threading.RLock()  # matplotlib's settings and fonts are shared by every thread


@contextmanager
def styled(more: dict[Any, Any] | None = None) -> Iterator[None]:
    with _DRAWING, mpl.rc_context(_RC | (more or {})), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG keeps them as text
        yield


def own_axes(figure: Figure, size: tuple[float, float]) -> Axes:
    figure.set_size_inches(size)
    figure.set_layout_engine("constrained")
    figure.set_gid("dxecon")  # ours alone, so a legend may take its whole width
    return figure.add_subplot()


def context_of(result: Result) -> Context:
    assert result.context
    return result.context


def at_wtp(table: pd.DataFrame, result: Result, wtp: float | None) -> tuple[pd.DataFrame, str]:
    """The rows at one headline value, by default the first, and a title that names it."""
    context = context_of(result)
    wtp = context.wtp[0] if wtp is None else wtp
    if wtp not in context.wtp:
        raise InputError(f"wtp must be a headline value: {listed(context.wtp, 'or')}.")
    return table[table["wtp"] == wtp], at_price(context, wtp)


def at_price(context: Context, wtp: float) -> str:
    return f"{context.effect.opening(wtp, context.currency)}"


def nth_colour(at: int) -> str:
    """For a series that is not a strategy, such as a test or a chain. Blue comes first."""
    return COLOURS[(at + 1) % len(COLOURS)]


def nth_point(at: int) -> Look:
    return {"color": nth_colour(at), "marker": MARKERS[at % len(MARKERS)]}


def rank(context: Context, strategy: str) -> int:
    return list(dict.fromkeys((*context.featured, *context.strategies))).index(strategy)


def colour(context: Context, strategy: str) -> str:
    return COLOURS[rank(context, strategy) % len(COLOURS)]


def line(context: Context, strategy: str) -> Look:
    """Dashes as well as colour, so that a line can be followed in grey print."""
    dashes = DASHES[rank(context, strategy) % len(DASHES)]
    return {"color": colour(context, strategy), "linestyle": (0, dashes) if dashes else "-"}


def point(context: Context, strategy: str) -> Look:
    marker = MARKERS[rank(context, strategy) % len(MARKERS)]
    return {"color": colour(context, strategy), "marker": marker}


def crowd(count: int) -> Look:
    """For the points of strategies that have no name. Thousands would bloat a vector figure."""
    if count <= MOST_CROSSES:
        return {"color": GREY, "marker": "+", "ms": 4, "ls": ""}
    return {"color": "#9a9a9a", "marker": ".", "ms": 3, "mew": 0, "ls": "", "rasterized": True}


def shown_strategies(context: Context, winners: Iterable[str] = ()) -> list[str]:
    """The featured strategies, and a few more that are best somewhere in this figure."""
    extra = Counter(name for name in winners if name not in context.featured)
    return [*context.featured, *(name for name, _ in extra.most_common(4))]


def area_colours(context: Context, areas: Mapping[str, float]) -> dict[str, str]:
    """For a map: the featured and largest areas, each in a colour of its own, the usual if free."""
    named = sorted(areas, key=lambda n: (n not in context.featured, -areas[n]))[: len(COLOURS)]
    owners = {colour(context, name): name for name in reversed(named)}
    usual = {name: own for own, name in owners.items()}
    spare = (own for own in COLOURS if own not in owners)
    return {name: usual.get(name) or next(spare) for name in areas if name in named}


def wrap(text: str, width: int = 34, lines: int = 2) -> str:
    # A name that is longer than a line breaks after one of its dots or underscores.
    text = re.sub(
        rf"(?<!\S)(?=\S{{{width + 1}}})\S{{0,{width - 1}}}[._](?=[^\W\d])", r"\g<0> ", text
    )
    return "\n".join(textwrap.wrap(text, width, max_lines=lines, placeholder=" …"))


def key(**style: Any) -> Line2D:
    """A line or mark that stands in a legend alone."""
    return Line2D([], [], **style)


def strategy_lines(
    ax: Axes, context: Context, wide: pd.DataFrame, strategies: Iterable[str], **look: Any
) -> None:
    """Each of these strategies' columns, against the index."""
    for name in strategies:
        ax.plot(wide.index, wide[name], **line(context, name), **look)


def gains(context: Context, table: pd.DataFrame, along: str) -> pd.DataFrame:
    """Net benefit over the comparator's, with a column for each strategy."""
    wide = table.pivot(index=along, columns="strategy", values="nmb")
    return wide.sub(wide[context.comparator], axis="index")


def strategy_keys(context: Context, strategies: Iterable[str]) -> list[tuple[Artist, str]]:
    return [(key(**line(context, name)), name) for name in strategies]


def legend(ax: Axes, entries: Sequence[tuple[Any, str]]) -> None:
    """Under the figure, where it can hide no data."""
    handles, labels = [entry[0] for entry in entries], [wrap(entry[1], 40) for entry in entries]
    longest = max((len(part) for label in labels for part in label.split("\n")), default=1)
    fitting = max(1, int(WIDTH / (0.068 * longest + 0.7)))
    columns = -(-len(labels) // -(-len(labels) // fitting)) if labels else 1
    figure = ax.get_figure()
    if figure is not None and figure.get_gid() == "dxecon":
        figure.legend(handles, labels, loc="outside lower center", ncols=columns)
    else:  # the user's own axes, among others
        ax.legend(handles, labels, loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)


def panels(ax: Axes, rows: int, columns: int, *, gap: float | None = None, **options: Any) -> Any:
    """A grid of axes in the place of `ax`, indexed [row, column]."""
    spec = ax.get_subplotspec()
    assert spec is not None
    ax.set_axis_off()
    return spec.subgridspec(rows, columns, wspace=gap).subplots(squeeze=False, **options)


def ticks(ax: Axes, *axes: Literal["x", "y"], percent: bool = False) -> None:
    def label(value: float, _: int) -> str:
        value = float(np.round(value, 12))
        text = f"{number(100 * value, 6)}%" if percent else number(value, 8)
        return text.replace("-", "\u2212")

    for axis in axes:
        (ax.xaxis if axis == "x" else ax.yaxis).set_major_formatter(FuncFormatter(label))


def rows_axis(ax: Axes, labels: list[str]) -> None:
    """One labelled row for each, from the top down."""
    ax.set_yticks(range(len(labels)), [wrap(label, 36) for label in labels])
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def roc_axes(ax: Axes) -> None:
    """The unit square, with the line of a useless test."""
    ax.plot([0, 1], [0, 1], color=PALE, lw=0.8, zorder=0)
    ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal", xlabel=FPF, ylabel="Sensitivity")


def wtp_axis(ax: Axes, context: Context, axis: Literal["x", "y"] = "x") -> None:
    """Label the axis of willingness to pay, and mark its headline values."""
    title = f"Willingness to pay ({context.currency} per {context.effect.singular})"
    (ax.set_xlabel if axis == "x" else ax.set_ylabel)(title)
    ticks(ax, axis)
    for wtp in context.wtp:
        (ax.axvline if axis == "x" else ax.axhline)(wtp, color=GREY, lw=0.7, ls=":")


def gain_label(context: Context) -> str:
    against = textwrap.shorten(context.comparator, 32, placeholder=" …")
    return f"Net benefit against {against}\n({context.currency} per person)"
