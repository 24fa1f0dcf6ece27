"""The joint meta-analysis of two tests, and the corrections for partial verification."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dxecon.report.figures.fits import paired
from dxecon.report.figures.fits.trace import trace_of
from dxecon.report.figures.style import (
    BLUE,
    FPF,
    GREY,
    INK,
    PALE,
    RED,
    WIDTH,
    Look,
    key,
    legend,
    nth_point,
    panels,
    ticks,
)
from dxecon.report.registry import Drawing
from dxecon.synthesis.estimates import STATES
from dxecon.synthesis.models.joint.meta import JointFit
from dxecon.synthesis.models.joint.verification import VerificationFit

MOST_POINTS = 9


def roc(fit: JointFit, ax: Axes) -> None:
    """Each test and rule in ROC space, and where independence would put it."""
    table, entries = fit.rule_table.head(MOST_POINTS), []
    for at, row in enumerate(table.to_dict("records")):
        look = nth_point(at)
        x, y = 1 - row["specificity"], row["sensitivity"]
        faint: Look = {"color": look["color"], "lw": 0.8, "alpha": 0.6}
        ax.hlines(y, 1 - row["specificity_upper"], 1 - row["specificity_lower"], **faint)
        ax.vlines(x, row["sensitivity_lower"], row["sensitivity_upper"], **faint)
        ax.plot(x, y, ms=7, zorder=3, **look)
        assumed = 1 - row["specificity_if_independent"], row["sensitivity_if_independent"]
        ax.plot(*assumed, ms=7, mfc="white", **look)
        entries.append((key(ls="", **look), row["rule"]))
    ax.set(xlabel=FPF, ylabel="Sensitivity")
    ax.set(xlim=(0, min(1, ax.get_xlim()[1])), ylim=(max(0, ax.get_ylim()[0]), 1.01))
    ax.grid(color=PALE, lw=0.5)
    ax.set_axisbelow(True)
    hollow = key(ls="", marker="o", color=INK, mfc="white")
    legend(ax, [*entries, (hollow, "Hollow: if the tests were independent")])


def _paired_studies(fit: JointFit) -> list[int]:
    return np.flatnonzero(fit.studies.people[:, :-1, :-1, :-1].any(axis=(1, 2, 3))).tolist()


def dependence_size(fit: JointFit, **options: object) -> tuple[float, float]:
    return WIDTH, 1.9 + 0.22 * len(_paired_studies(fit))


def dependence(fit: JointFit, ax: Axes, *, pair: int = 0) -> None:
    """The odds ratio of one pair of findings in each study that gave anyone both tests."""
    findings, studies = fit.findings, _paired_studies(fit)
    first, second = findings.pairs[pair]
    names, bottom = [fit.studies.names[at] for at in studies], len(studies) + 0.4
    shrunken = [fit.study_chances(name) for name in names]
    (axes,) = panels(ax, 1, 2, sharey=True, sharex=True)
    for state, (panel, title) in enumerate(zip(axes, STATES, strict=True)):
        for y, (at, chances) in enumerate(zip(studies, shrunken, strict=True)):
            (a, b), (c, d) = findings.two_by_two(chances[state], first, second)
            middle, low, high = np.quantile(a * d / (b * c), [0.5, 0.025, 0.975])
            panel.hlines(y, low, high, color=BLUE, lw=1)
            panel.plot(middle, y, "s", color=BLUE, ms=4)
            seen = findings.two_by_two(fit.studies.people[at, state, :-1, :-1], first, second)
            if seen.all():
                panel.plot(seen.diagonal().prod() / seen[::-1].diagonal().prod(), y, "x", color=INK)
        row = fit.table.to_dict("index")[f"{first} and {second}", f"odds_ratio_{title}"]
        corners = [row[name] for name in ("lower", "estimate", "upper", "estimate")]
        panel.fill(corners, bottom + np.array([0, 0.35, 0, -0.35]), color=RED, lw=0)
        panel.axvline(1, color=GREY, lw=0.7, ls=":")
        panel.set(xscale="log", xlabel="Odds ratio (1 is independence)", title=title.capitalize())
        ticks(panel, "x")
        panel.minorticks_off()
    labels = [textwrap.shorten(name, 30, placeholder="…") for name in names]
    axes[0].set_yticks([*range(len(names)), bottom], [*labels, "Summary"])
    axes[0].set_ylim(bottom + 0.8, -0.7)
    legend(
        ax,
        [
            (key(color=BLUE, marker="s", ms=4, lw=1), "Shrunken, with 95% interval"),
            (key(color=INK, marker="x", ls=""), "Observed, if no cell is empty"),
        ],
    )


def _parameters(fit: JointFit) -> pd.DataFrame:
    """The draws of the model's own parameters, which are the last columns, named in words."""

    def title(name: str) -> str:
        subject, _, quantity = name.rpartition(".")
        words = quantity.replace("sd_s", "sd_logit_s").replace("sd_", "SD of ").replace("_", " ")
        return f"{subject}: {words}"

    return fit.draws.iloc[:, -4 * len(fit.parameterisation.parameters) :].rename(columns=title)


def corrections(fit: VerificationFit, ax: Axes) -> None:
    table = fit.comparison
    labels = table["test"] + ": " + table["form"].str.replace("-", " ")
    labels = labels.str.replace("begg greenes", "Begg and Greenes")
    paired.intervals(table, labels, ax, "Estimate, with 95% interval")


_RULES = paired.rules(lambda fit: fit.rule_table, "Estimate, with 95% interval")
FIGURES = {
    "joint": {
        "rules": _RULES,
        "roc": Drawing(roc, (WIDTH, 5.2)),
        "dependence": Drawing(dependence, dependence_size),
        "trace": trace_of(_parameters),
    },
    "verification": {
        "corrections": Drawing(corrections, lambda fit: paired.rows_size(len(fit.comparison))),
        "rules": _RULES,
    },
}
