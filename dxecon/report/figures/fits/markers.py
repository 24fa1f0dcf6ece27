"""Figures of markers in one cohort. They are drawn from summaries, so none shows a person."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator

from dxecon.display import number
from dxecon.errors import InputError
from dxecon.report.figures.style import (
    BLUE,
    DASHES,
    GREY,
    INK,
    PALE,
    RED,
    WIDTH,
    Look,
    key,
    legend,
    nth_colour,
    nth_point,
    panels,
    roc_axes,
    ticks,
    wrap,
)
from dxecon.report.registry import Drawing
from dxecon.spec.places import Origin, Place
from dxecon.synthesis.estimates import STATES
from dxecon.synthesis.models.markers.result import MarkerFit

MOST_SHOWN = 6  # tests in one figure
MOST_BANDED = 3
STATE_COLOURS = dict(zip(STATES, (RED, BLUE), strict=True))
CONTOURS = {0.5: "-", 0.9: "--"}  # the share of a normal distribution inside each ellipse
SHADES = ("#ffffff", "#fdf0e3", "#f9dcc0", "#f4c49a", "#eeab74")


def shown_tests(table: pd.DataFrame, test: str | None = None) -> list[str]:
    names = list(dict.fromkeys(table["test"]))
    return [Place(Origin("plot")).choose(test, names, "test")] if test else names[:MOST_SHOWN]


def _line(at: int) -> Look:
    dashes = DASHES[(at + 1) % len(DASHES)]
    return {"color": nth_colour(at), "linestyle": (0, dashes) if dashes else "-"}


def _curves(ax: Axes, table: pd.DataFrame, names: Sequence[str], x: str, y: str) -> None:
    for at, name in enumerate(names):
        own = table[table["test"] == name]
        ax.plot(own[x], own[y], **_line(at))
        if at < MOST_BANDED:
            band = own[f"{y}_lower"], own[f"{y}_upper"]
            ax.fill_between(own[x], *band, color=nth_colour(at), alpha=0.13, lw=0)


def roc(fit: MarkerFit, ax: Axes, test: str | None = None) -> None:
    """Each marker's and score's curve, and each rule's point."""
    names, rows = shown_tests(fit.roc, test), fit.estimates
    roc_axes(ax)
    _curves(ax, fit.roc, names, "fpf", "sensitivity")
    keys = [
        (key(**_line(at)), f"{wrap(name, 26, 1)}: AUC {rows.loc[(name, 'auc'), 'estimate']:.3f}")
        for at, name in enumerate(names)
    ]
    for at, name in enumerate([] if test else fit.rules[:MOST_SHOWN], start=len(names)):
        sensitivity, specificity = rows.loc[(name, "sensitivity")], rows.loc[(name, "specificity")]
        x, y = 1 - specificity["estimate"], sensitivity["estimate"]
        ax.plot(1 - specificity[["lower", "upper"]], [y, y], color=nth_colour(at), lw=1)
        ax.plot([x, x], sensitivity[["lower", "upper"]], color=nth_colour(at), lw=1)
        ax.plot(x, y, **nth_point(at), clip_on=False)
        keys.append((key(**nth_point(at), ls=""), name))
    legend(ax, keys)


def _grid(count: int) -> tuple[int, int]:
    return max(1, -(-count // 2)), 1 if count < 2 else 2


def distributions(fit: MarkerFit, ax: Axes, test: str | None = None) -> None:
    """The share of each state in each band of a marker."""
    names = shown_tests(fit.bands, test)
    if not names:
        raise InputError("This fit has only rules. Add a marker by itself, with `test`.")
    grid = panels(ax, *_grid(len(names))).ravel()
    for name, axes in zip(names, grid, strict=False):
        own = fit.bands[fit.bands["test"] == name]
        rows = np.arange(len(own))
        for state, shift in zip(STATES, (0.2, -0.2), strict=True):
            axes.barh(rows + shift, own[state] / own[state].sum(), 0.38, **_bar(state))
        axes.set_yticks(rows, [wrap(label, 22, 1) for label in fit.band_labels(name)])
        axes.tick_params(axis="y", length=0)
        axes.set(title=wrap(name, 36, 1), xlabel="Share of the state")
        axes.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
        ticks(axes, "x", percent=True)
    for axes in grid[len(names) :]:
        axes.set_axis_off()
    legend(ax, [(Patch(**_bar(state)), state.capitalize()) for state in STATES])


def _bar(state: str) -> Look:
    """Filled and pale, so that grey print tells them apart."""
    return {"color": STATE_COLOURS[state], "alpha": 1 if state == "diseased" else 0.45, "lw": 0}


def _needs_a_score(figure: str) -> InputError:
    return InputError(
        f"{figure} needs a predicted risk. Add a score, which may have one marker, as in "
        'scores={"risk": "A"}.'
    )


def calibration(fit: MarkerFit, ax: Axes, test: str | None = None) -> None:
    """Observed against predicted risk, in groups."""
    if fit.calibration.empty:
        raise _needs_a_score("Calibration")
    names = shown_tests(fit.calibration, test)
    shown = fit.calibration[fit.calibration["test"].isin(names)]
    top = min(1, 1.1 * shown[["predicted", "observed_upper"]].to_numpy().max())
    ax.plot([0, top], [0, top], color=PALE, lw=1, zorder=0)
    for at, name in enumerate(names):
        own = shown[shown["test"] == name]
        limits = own["observed_lower"], own["observed_upper"]
        ax.vlines(own["predicted"], *limits, color=nth_colour(at), lw=0.9)
        ax.plot(own["predicted"], own["observed"], **nth_point(at), ms=5, ls="", clip_on=False)
    ax.set(xlim=(0, top), ylim=(0, top), aspect="equal")
    ax.set(xlabel="Predicted risk", ylabel="Share who are diseased")
    ticks(ax, "x", "y", percent=True)
    keys = [(key(**nth_point(at), ls=""), name) for at, name in enumerate(names)]
    legend(ax, [*keys, (key(color=PALE, lw=1), "Perfect calibration")])


def decision_curve(fit: MarkerFit, ax: Axes, test: str | None = None) -> None:
    """Net benefit against the risk at which one would treat."""
    if fit.decision_curve.empty:
        raise _needs_a_score("A decision curve of a marker with no cut-off")
    names, prevalence = shown_tests(fit.decision_curve, test), fit.prevalence
    _curves(ax, fit.decision_curve, names, "threshold", "net_benefit")
    risks = fit.decision_curve["threshold"].unique()
    everybody: Look = {"color": GREY, "lw": 1, "ls": "--"}
    ax.plot(risks, prevalence - (1 - prevalence) * risks / (1 - risks), **everybody)
    ax.axhline(0, color=INK, lw=1)
    ax.set(xlim=(0, np.clip(10 * prevalence, 0.1, 1)), ylim=(-0.2 * prevalence, 1.25 * prevalence))
    ax.set(xlabel="Risk at which one would treat", ylabel="Net true positives for each person")
    ticks(ax, "x", percent=True)
    ticks(ax, "y")
    keys = [(key(**_line(at)), name) for at, name in enumerate(names)]
    legend(ax, [*keys, (key(**everybody), "Treat all"), (key(color=INK, lw=1), "Treat none")])


def plane(fit: MarkerFit, ax: Axes, test: str | None = None) -> None:
    """Two markers, with the regions of a rule or score and the ellipses of each state."""
    if not fit.planes:
        raise InputError(
            "The plane needs two markers, or a rule or score of two, that were measured in at "
            "least 5 people of each state."
        )
    by_name = {own["name"]: own for own in fit.planes}
    own = by_name[Place(Origin("plot")).choose(test, by_name, "test")] if test else fit.planes[0]
    values, labels = np.array(own["values"]), _regions(own)
    shades = [SHADES[at] for at in np.linspace(0, len(SHADES) - 1, len(labels)).round().astype(int)]
    ax.contourf(*own["grids"], values, [-1, *own["levels"], 3], colors=shades)
    if inside := [level for level in own["levels"] if values.min() < level < values.max()]:
        ax.contour(*own["grids"], values, inside, colors=GREY, linewidths=0.7)
    turn = np.linspace(0, 2 * np.pi, 121)
    for state, mean, covariance in zip(STATES, own["means"], own["covariances"], strict=True):
        variances, axes = np.linalg.eigh(covariance)
        unit = axes * np.sqrt(variances.clip(0)) @ [np.cos(turn), np.sin(turn)]
        for share, dashes in CONTOURS.items():
            points = np.array(mean)[:, None] + np.sqrt(-2 * np.log(1 - share)) * unit
            x, y = (np.exp(p) if log else p for p, log in zip(points, own["logged"], strict=True))
            ax.plot(x, y, color=STATE_COLOURS[state], ls=dashes, lw=2 if state == "diseased" else 1)
    _plane_axes(fit, own, ax)
    keys: list[tuple[Any, str]] = [
        (key(color=STATE_COLOURS[state], lw=2 if state == "diseased" else 1), state.capitalize())
        for state in STATES
    ]
    keys += [(Patch(fc=c, ec=GREY, lw=0.7), text) for c, text in zip(shades, labels, strict=True)]
    legend(ax, keys)


def _regions(plane: Mapping[str, Any]) -> list[str]:
    if plane["kind"] == "rule":
        return ["Negative", "Positive"]
    if plane["kind"] == "pair":
        return ["Neither is positive", "One is positive", "Both are positive"]
    risks = [number(level) for level in plane["levels"]]
    return [f"Risk up to {risks[0]}", *(f"Risk above {risk}" for risk in risks)]


def _plane_axes(fit: MarkerFit, plane: Mapping[str, Any], ax: Axes) -> None:
    for side, axis, name, grid, log in zip(
        ("x", "y"),
        (ax.xaxis, ax.yaxis),
        plane["markers"],
        plane["grids"],
        plane["logged"],
        strict=True,
    ):
        if log:
            ax.set(**{f"{side}scale": "log"})
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if grid[-1] < 2e3 * grid[0] else (1,)))
            axis.set_minor_locator(NullLocator())
        ticks(ax, "x" if side == "x" else "y")
        if levels := fit.studies.details["levels"].get(name):
            axis.set_ticks(range(1, len(levels) + 1), [wrap(level, 12, 1) for level in levels])
        axis.set_label_text(wrap(name, 50, 1) + (" (log scale)" if log else ""))
        ax.set(**{f"{side}lim": (grid[0], grid[-1])})


def _distributions_size(fit: MarkerFit, test: str | None = None) -> tuple[float, float]:
    return WIDTH, 0.5 + 2.7 * _grid(len(shown_tests(fit.bands, test)))[0]


FIGURES = {
    "markers": {
        "roc": Drawing(roc, (WIDTH, 5.2)),
        "distributions": Drawing(distributions, _distributions_size),
        "calibration": Drawing(calibration, (WIDTH, 4.6)),
        "decision_curve": Drawing(decision_curve),
        "plane": Drawing(plane, (WIDTH, 4.8)),
    }
}
