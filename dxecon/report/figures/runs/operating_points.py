"""Figures of a test moved along its curve: by false positive fraction, or by cut-off."""

import re
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator

from dxecon.errors import InputError, listed
from dxecon.psa.operating_points.axis import NAMES, WIDEST_EVEN
from dxecon.psa.results.result import Result
from dxecon.report.figures import style
from dxecon.report.figures.runs.prevalence import prevalence_axis
from dxecon.report.figures.style import (
    BLUE,
    GREY,
    INK,
    PALE,
    RED,
    WIDTH,
    WTP_DASHES,
    at_wtp,
    key,
    legend,
    ticks,
)
from dxecon.report.registry import Drawing

MOST_LINES = 4


def distinct(curve: pd.DataFrame) -> dict[str, str]:
    """One test's strategies, less those that differ from an earlier one only by its point.

    Each has a label, which shows whether it stands for others.
    """
    twins: dict[bytes, list[pd.Series]] = {}
    for _, rows in curve.groupby("strategy", sort=False):
        twins.setdefault(rows["nmb"].to_numpy().tobytes(), []).append(rows.iloc[0])
    labels = {}
    for first, *others in twins.values():
        name, family = first["strategy"], first["family"]
        if others and all(other["family"] == family for other in others):
            labels[name] = re.sub(r"{\w+}", "…", family)
        else:
            labels[name] = name + (f", and {len(others)} like it" if others else "")
    return labels


def _keys(result: Result, names: dict[str, str]) -> list[tuple[object, str]]:
    return [(key(**style.line(style.context_of(result), n)), label) for n, label in names.items()]


def _one_test(
    result: Result, test: str | None
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, str]]:
    """Its best points, its curves, and the strategies to draw."""
    curve, context = result.details["curve"], style.context_of(result)
    if curve.empty:
        raise InputError(" ".join(["No test in this model has a summary curve.", *result.notes]))
    tests = list(curve["test"].unique())
    if (test := test or tests[0]) not in tests:
        raise InputError(f"{test!r} has no curve here. Choose {listed(tests, 'or')}.")
    curve = curve[curve["test"] == test]
    names = sorted(distinct(curve).items(), key=lambda item: style.rank(context, item[0]))
    return result.table[result.table["test"] == test], curve, dict(names[:MOST_LINES])


def _point_axis(
    ax: Axes, axis: Literal["x", "y"], result: Result, curve: pd.DataFrame, start: str = ""
) -> None:
    kind, test, points = curve["kind"].iloc[0], curve["test"].iloc[0], curve["point"]
    text = f"{start}{NAMES[kind]} of {style.context_of(result).labels[test]}"
    ax.set(**{f"{axis}label": text[0].upper() + text[1:]})
    if kind == "cutoff" and 0 < WIDEST_EVEN * points.min() < points.max():
        ax.set(**{f"{axis}scale": "log"})
        ax.minorticks_off()
        steps = (1, 2, 5) if points.max() < 1000 * points.min() else (1,)
        getattr(ax, f"{axis}axis").set_major_locator(LogLocator(subs=steps))
    ticks(ax, axis)


def at_own_prevalence(best: pd.DataFrame, result: Result) -> pd.DataFrame:
    own = style.context_of(result).own_prevalence
    return best[np.isclose(best["prevalence"], own, atol=0, equal_nan=True)]


def along_curve(
    result: Result, ax: Axes, *, test: str | None = None, wtp: float | None = None
) -> None:
    context, (best, curve, names) = style.context_of(result), _one_test(result, test)
    curve, title = at_wtp(curve, result, wtp)
    best, _ = at_wtp(at_own_prevalence(best, result), result, wtp)
    ax.axhline(0, color=PALE, lw=0.8)
    for name in names:
        rows, colour = curve[curve["strategy"] == name], style.colour(context, name)
        limits = rows["incremental_nmb_lower"], rows["incremental_nmb_upper"]
        ax.fill_between(rows["point"], *limits, color=colour, alpha=0.3 / (1 + len(names)), lw=0)
        ax.plot(rows["point"], rows["incremental_nmb"], **style.line(context, name))
        for top in best[best["strategy"] == name].itertuples():
            gain = top.nmb - (rows["nmb"] - rows["incremental_nmb"]).mean()
            ax.plot([top.acceptable_from, top.acceptable_to], [gain] * 2, "|-", color=INK, lw=0.9)
            ax.plot(top.point, gain, "o", color=colour, mec=INK, ms=6.5, clip_on=False, zorder=5)
    ax.set(ylabel=style.gain_label(context), title=title)
    ticks(ax, "y")
    _point_axis(ax, "x", result, curve)
    entries = [
        *_keys(result, names),
        (key(ls="", marker="o", color=INK, mfc="white"), "Best point"),
        (key(color=INK, lw=0.9, marker="|"), "Within the acceptable loss"),
    ]
    if (curve["incremental_nmb_lower"] < curve["incremental_nmb_upper"]).any():
        entries.append((Patch(color=GREY, alpha=0.2, lw=0), "95% interval"))
    legend(ax, entries)


def accuracy(result: Result, ax: Axes, *, test: str | None = None) -> None:
    _, curve, _ = _one_test(result, test)
    rows, entries = curve.drop_duplicates("point"), []
    for side, colour, dashes in (("sensitivity", BLUE, "-"), ("specificity", RED, "--")):
        limits = rows[f"{side}_lower"], rows[f"{side}_upper"]
        ax.fill_between(rows["point"], *limits, color=colour, alpha=0.15, lw=0)
        entries.append((ax.plot(rows["point"], rows[side], dashes, color=colour)[0], side.title()))
    ax.set(ylim=(0, 1), ylabel="Accuracy")
    _point_axis(ax, "x", result, curve)
    legend(ax, [*entries, (Patch(color=GREY, alpha=0.2, lw=0), "95% interval")])


def how_often(
    result: Result, ax: Axes, *, test: str | None = None, wtp: float | None = None
) -> None:
    context, (_, curve, names) = style.context_of(result), _one_test(result, test)
    curve, title = at_wtp(curve, result, wtp)
    for name in names:
        rows = curve[curve["strategy"] == name]
        look = style.line(context, name) | style.point(context, name)
        ax.plot(rows["point"], rows["probability_best"], **look, ms=3.5, lw=1, clip_on=False)
    ax.set(
        ylabel="Probability of being the best\nof the points marked", ylim=(0, None), title=title
    )
    _point_axis(ax, "x", result, curve)
    legend(ax, _keys(result, names))


def best_points(
    result: Result, ax: Axes, *, test: str | None = None, wtp: float | None = None
) -> None:
    """A line for each strategy or, where there is one, for each headline `wtp`."""
    context, (best, curve, names) = style.context_of(result), _one_test(result, test)
    best = best[best["strategy"].isin(names)].dropna(subset="prevalence")
    if len(names) > 1 or wtp is not None:
        best, title = at_wtp(best, result, wtp)
        lines = {
            label: (best[best["strategy"] == n], style.line(context, n))
            for n, label in names.items()
        }
    else:
        ((name, label),) = names.items()
        title, colour = style.wrap(label, 70, 1), style.colour(context, name)
        lines = {
            style.at_price(context, price): (
                best[best["wtp"] == price],
                {"color": colour, "linestyle": dashes},
            )
            for price, dashes in zip(context.wtp, WTP_DASHES, strict=False)
        }
    if best.empty:
        raise InputError("This model has no prevalence to plot the best points against.")
    entries: list[tuple[object, str]] = []
    for label, (rows, look) in lines.items():
        dots = "o" if len(rows) < 12 else ""
        entries.append((ax.plot(rows["prevalence"], rows["point"], **look, marker=dots)[0], label))
    rows, look = next(iter(lines.values()))
    limits = rows["acceptable_from"], rows["acceptable_to"]
    band = ax.fill_between(rows["prevalence"], *limits, color=look["color"], alpha=0.15, lw=0)
    entries.append((band, "Acceptable, for the first" if len(lines) > 1 else "Acceptable"))
    if len(edge := best[best["at_limit"]]):
        marks = ax.plot(edge["prevalence"], edge["point"], "x", color=INK, ms=3.5, mew=0.7)[0]
        entries.append((marks, "At the edge of the range searched"))
    ax.set_title(title)
    _point_axis(ax, "y", result, curve, "best ")
    legend(ax, entries + prevalence_axis(ax, result, best["prevalence"]))


FIGURES = {
    "operating": {
        "curve": Drawing(along_curve),
        "best": Drawing(best_points),
        "accuracy": Drawing(accuracy, (WIDTH, 3.8)),
        "probability": Drawing(how_often, (WIDTH, 3.6)),
    },
}
