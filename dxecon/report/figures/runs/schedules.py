"""The best schedule for each number of rounds: its ages, and its net benefit."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dxecon.psa.results.result import Result
from dxecon.report.figures import style
from dxecon.report.figures.style import BLUE, INK, RED, WIDTH, Look, key, legend
from dxecon.report.registry import Drawing

LEAST_ROWS = 15  # beyond these, and twice the best number, a schedule is of little interest


def _most_shown(result: Result) -> int:
    return max(LEAST_ROWS, 2 * int(result.table["rounds"].max()))


def ages(result: Result, ax: Axes, *, wtp: float | None = None) -> None:
    """A row of dots for each number of rounds."""
    rows, title = style.at_wtp(result.details["by_rounds"], result, wtp)
    best = style.at_wtp(result.table, result, wtp)[0]["rounds"].iloc[0]
    usual: Look = {"color": BLUE, "marker": "o", "ms": 3.5, "lw": 0.5}
    chosen: Look = {"color": RED, "marker": "D", "ms": 4.5, "lw": 1.2}
    for row in rows[rows["rounds"].between(1, _most_shown(result))].itertuples():
        own = [float(age) for age in row.ages.split(",")]
        ax.plot(own, [row.rounds] * len(own), **(chosen if row.rounds == best else usual))
    ax.set(xlabel="Age at each round", ylabel="Number of rounds", title=title)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    entries = [(key(**usual), "The best for that number")]
    legend(ax, [*entries, (key(**chosen), "The best found")] if best else entries)


def rounds(result: Result, ax: Axes) -> None:
    """A line for each headline willingness to pay."""
    context, by_rounds = style.context_of(result), result.details["by_rounds"]
    listed = result.details["strategies"].set_index("strategy")
    entries = []
    ring: Look = {"color": INK, "marker": "o", "ms": 9, "mfc": "none", "ls": ""}
    for at, best in enumerate(result.table.itertuples()):
        own = by_rounds[
            (by_rounds["wtp"] == best.wtp) & (by_rounds["rounds"] <= _most_shown(result))
        ]
        nmb = best.wtp * listed[result.effect.column] - listed["cost"]
        look: Look = style.nth_point(at) | {"ms": 3.5, "lw": 1.2}
        origin = nmb[context.comparator]
        ax.plot(own["rounds"], own["nmb"] - origin, **look)
        ax.axhline(nmb.max() - origin, color=look["color"], lw=0.8, ls="--")
        ax.plot(best.rounds, best.nmb - origin, **ring)
        entries.append((key(**look), style.at_price(context, best.wtp)))
    entries.append((key(**ring), "The best found"))
    entries.append((key(color=INK, lw=0.8, ls="--"), "The best listed strategy"))
    ax.set(xlabel="Number of rounds", ylabel=style.gain_label(context))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.ticks(ax, "y")
    legend(ax, entries)


FIGURES = {
    "schedules": {"ages": Drawing(ages, (WIDTH, 4.4)), "rounds": Drawing(rounds, (WIDTH, 4.0))}
}
