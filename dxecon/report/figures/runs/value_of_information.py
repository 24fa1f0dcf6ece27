"""The value of knowing some inputs, and of a new study."""

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from dxecon.errors import InputError
from dxecon.psa.results.result import Result
from dxecon.report.figures import style
from dxecon.report.figures.style import (
    BLUE,
    GREY,
    INK,
    MOST_BARS,
    WIDTH,
    at_wtp,
    key,
    legend,
    rows_axis,
    ticks,
)
from dxecon.report.registry import Drawing


def evppi(result: Result, ax: Axes, *, wtp: float | None = None) -> None:
    table, title = at_wtp(result.table, result, wtp)
    if table.empty:
        raise InputError("No input is uncertain, so there is nothing to learn.")
    table = table.sort_values("evppi", ascending=False, kind="stable").head(MOST_BARS)
    errors = {"xerr": 1.96 * table["standard_error"], "error_kw": {"lw": 0.9, "ecolor": INK}}
    bars = ax.barh(range(len(table)), table["evppi"], 0.6, color=BLUE, **errors)
    rows_axis(ax, list(table["parameters"].map(style.context_of(result).labels)))
    entries = [(bars, "EVPPI"), (key(color=INK, lw=0.9), "1.96 standard errors")]
    for evpi in (table["evppi"] / table["share_of_evpi"]).dropna().head(1):
        entries.append((ax.axvline(evpi, color=INK, lw=0.8, ls=":"), "EVPI"))
    ax.set(title=title, xlabel=f"{style.context_of(result).currency} per person", xlim=(0, None))
    ticks(ax, "x")
    legend(ax, entries)


def evsi(result: Result, ax: Axes, *, wtp: float | None = None) -> None:
    (table, title), currency = at_wtp(result.table, result, wtp), style.context_of(result).currency
    if table.empty:
        raise InputError("The model lists no study under `research`.")
    sides = {"evsi": ("standard_error", f"EVSI ({currency} per person)")}
    if "net_gain" in table:
        sides["net_gain"] = ("net_gain_error", f"Expected net gain ({currency})")
    grid, entries = style.panels(ax, 1, len(sides))[0], {}
    for axes, (column, (error, label)) in zip(grid, sides.items(), strict=True):
        for at, (name, own) in enumerate(table.groupby("study", sort=False)):
            colour, reach = style.nth_colour(at), 1.96 * own[error]
            axes.fill_between(
                own["size"],
                (own[column] - reach).clip(lower=0 if column == "evsi" else None),
                own[column] + reach,
                color=colour,
                alpha=0.15,
                lw=0,
            )
            entries[name] = axes.plot(own["size"], own[column], ms=4, **style.nth_point(at))[0]
            if column == "evsi":
                axes.axhline(own["evppi"].iloc[0], color=colour, lw=0.9, ls=":")
        axes.axhline(0, color=GREY, lw=0.6)
        axes.set(xscale="log", xlabel="People in the study", ylabel=label)
        axes.minorticks_off()
        sizes = sorted(set(table["size"]))
        axes.set_xticks(sizes[:: 1 + len(sizes) // 5])
        ticks(axes, "x", "y")
    grid[0].set_title(title)
    band = (Patch(color=GREY, alpha=0.2, lw=0), "1.96 standard errors")
    limit = (key(color=INK, lw=0.9, ls=":"), "Perfect knowledge of what it measures")
    legend(ax, [*((line, name) for name, line in entries.items()), limit, band])


def _evppi_size(result: Result, **options: object) -> tuple[float, float]:
    return WIDTH, 1.3 + 0.34 * min(MOST_BARS, result.table["parameters"].nunique())


FIGURES = {
    "evppi": {"ranking": Drawing(evppi, _evppi_size)},
    "evsi": {"size": Drawing(evsi, (WIDTH, 3.9))},
}
