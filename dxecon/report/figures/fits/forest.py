"""Coupled forest plots of one test, or of several in the same studies."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dxecon.report.figures.style import GREEN, GREY, INK, PALE, RED, Look, nth_colour
from dxecon.synthesis.data import quadas
from dxecon.synthesis.data.studies import CELLS
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.bivariate.result import MixedFit

INTERVAL = "{:.2f} ({:.2f}, {:.2f})"
ROW = 0.165  # inches
FONT = 7.5
RATING = 0.17  # inches
# A sign as well as a colour, so that a rating survives a grey printer.
MARKS = {quadas.LOW: ("+", GREEN), quadas.HIGH: ("\u2212", RED), quadas.UNCLEAR: ("?", "#f0e442")}


def style_of(test: int) -> Look:
    """Squares come first, as a forest plot of one test has them."""
    return {"color": nth_colour(test), "marker": "soD^vPX*"[test]}


def shortened(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most - most // 3 - 2]}…{name[-most // 3 :]}"


def _forest_rows(fit: MixedFit, rows: slice) -> tuple[pd.DataFrame, list[tuple[str, str, int]]]:
    """These studies, each with its tests together; and each summary's label, prefix and test."""
    tests, table = fit.studies.tests, fit.study_table()
    table = table.assign(
        place=pd.Index(fit.studies.names[rows]).get_indexer(table["study"]),
        test=fit.studies.test_positions,
    )
    labels = {"": "Summary", "predictive_": "Prediction for a new study"}
    pooled = [(labels[prefix], prefix, test) for prefix in labels for test in range(len(tests))]
    return table[table["place"] >= 0].sort_values(["place", "test"]), pooled


def _test_column(fit: MixedFit) -> float:
    """Its width in inches."""
    tests = fit.studies.tests
    return (0.12 + 0.075 * np.clip(max(map(len, tests)), 4, 14)) * (len(tests) > 1)


def forest_size(fit: MixedFit, *, rows: slice = slice(None)) -> tuple[float, float]:
    rated = _rating_columns(fit)
    height = ROW * (sum(map(len, _forest_rows(fit, rows))) + 5 + 2.5 * bool(rated))
    return 8.2 + _test_column(fit) + _ratings_width(rated), height


def _rating_columns(fit: MixedFit) -> dict[str, float]:
    """The middle of each, in inches, with room for the title of each kind."""
    found, left = dict[str, float](), 0.0
    for kind in quadas.KINDS:
        own = [column for column in fit.studies.ratings if column.startswith(kind)]
        found |= {column: left + RATING * (at + 0.5) for at, column in enumerate(own)}
        left += (4 * RATING + 0.12) * bool(own)
    return found


def _ratings_width(columns: dict[str, float]) -> float:
    return (4 * RATING + 0.12) * len({column[:-3] for column in columns})


def _ratings(ax: Axes, ratings: pd.DataFrame, columns: dict[str, float], key_at: float) -> None:
    """A mark for each QUADAS-2 rating, and a key below the plot."""
    text: Look = {"va": "center", "fontsize": FONT}
    titled = set()
    for column, x in columns.items():
        kind, domain = column.split("_")
        if kind not in titled:
            ax.text(x - RATING / 2, -2.2, quadas.KINDS[kind], fontweight="bold", **text)
            titled.add(kind)
        ax.text(x, -1.3, domain, ha="center", va="center", fontsize=FONT - 1)
        for rating, (sign, colour) in MARKS.items():
            rows = np.flatnonzero(ratings[column] == rating)
            ax.plot([x] * len(rows), rows, ls="", marker="o", ms=9, color=colour, mew=0)
            ink = INK if rating == quadas.UNCLEAR else "white"
            for row in rows.tolist():
                ax.text(x, row + 0.05, sign, ha="center", color=ink, fontweight="bold", **text)
    signs = ", ".join(f"{sign} {rating}" for rating, (sign, _) in MARKS.items())
    shown = {column[-2:] for column in columns}
    domains = ", ".join(f"{key} {name}" for key, name in quadas.DOMAINS.items() if key in shown)
    ax.text(0, key_at, f"QUADAS-2: {signs}. {domains}.", color=GREY, **text)


def forest(fit: MixedFit, ax: Axes, *, rows: slice = slice(None)) -> None:
    """Coupled forest plots, laid out in inches on one set of axes."""
    (studies, pooled), tests, column = _forest_rows(fit, rows), fit.studies.tests, _test_column(fit)
    count, right = len(studies), 8.1 + column
    levels, bottom = count + 0.7 + np.arange(len(pooled)), count + len(pooled)
    estimates = fit.long_table().set_index(["test", "quantity"])[["estimate", "lower", "upper"]]

    def write(x: float, at: float, text: str, align: str = "left", weight: str = "normal") -> None:
        ax.text(x, at, text, ha=align, va="center", fontsize=FONT, fontweight=weight)

    write(0, -1.3, "Study", weight="bold")
    firsts = np.flatnonzero(~studies["place"].duplicated())
    for at in firsts.tolist():
        write(0, at, shortened(studies["study"].iloc[at], 29))
    for level, (label, _, test) in zip(levels, pooled, strict=True):
        write(0, level, label if test == 0 else "", weight="bold")
    if column:
        write(1.78, -1.3, "Test", weight="bold")
        named = [*studies["test"], *(test for *_, test in pooled)]
        for at, test in zip([*range(count), *levels], named, strict=True):
            write(1.78, at, shortened(tests[test], 14))
        ax.hlines(firsts[1:] - 0.5, 0, right, color=PALE, lw=0.4, zorder=0)
    digits = len(str(studies[CELLS].to_numpy().max()))
    step = 0.1 + 0.066 * max(3, digits)
    for position, cell in enumerate(CELLS, start=1):
        write(1.7 + column + position * step, -1.3, cell.upper(), "right", "bold")
        for at, people in enumerate(studies[cell]):
            write(1.7 + column + position * step, at, str(people), "right")
    start = 1.85 + column + 4 * step
    width = (right - start) / 2
    for side, left in zip(SIDES, (start, start + width), strict=True):
        origin, scale = left + 1.15, width - 1.35
        write(left, -1.3, f"{side.capitalize()} (95% interval)", weight="bold")
        shown = studies[[side, f"{side}_lower", f"{side}_upper"]].to_numpy()
        for at, row in enumerate(shown):
            write(left, at, "no people" if np.isnan(row[0]) else INTERVAL.format(*row))
        x = origin + scale * shown
        ax.hlines(range(count), x[:, 1], x[:, 2], color=INK, lw=0.8)
        for test in range(len(tests)):
            own = np.flatnonzero(studies["test"] == test)
            ax.plot(x[own, 0], own, ls="", ms=3.2, **style_of(test))
        for level, (_, prefix, test) in zip(levels, pooled, strict=True):
            row = estimates.loc[(tests[test], prefix + side)].to_numpy()
            write(left, level, INTERVAL.format(*row))
            (middle, first, last), colour = origin + scale * row, style_of(test)["color"]
            colour = colour if column else RED
            if prefix:
                ax.hlines(level, first, last, color=colour, lw=1.6)
            else:
                heights = level + np.array([0, 0.4, 0, -0.4])
                ax.fill([first, middle, last, middle], heights, color=colour, lw=0)
                ax.vlines(middle, -0.6, level, color=colour, lw=0.6, ls=":")
        marks = origin + scale * np.array([0, 0.5, 1])
        ax.vlines(marks, -0.6, bottom + 0.7, color=PALE, lw=0.6, zorder=0)
        ax.hlines(bottom + 0.5, marks[0], marks[-1], color=GREY, lw=0.7)
        for mark, text in zip(marks, ("0", "0.5", "1"), strict=True):
            write(mark, bottom + 1.3, text, "center")
    if rated := _rating_columns(fit):
        places = {name: right + x for name, x in rated.items()}
        _ratings(ax, fit.studies.ratings.loc[studies.index], places, bottom + 2.6)
        right += _ratings_width(rated)
    ax.hlines([-0.65, count - 0.1], 0, right, color=GREY, lw=0.6)
    ax.set(xlim=(0, right), ylim=(bottom + 2 + 1.5 * bool(rated), -2 - bool(rated)))
    ax.set_axis_off()
