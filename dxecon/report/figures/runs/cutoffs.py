"""What strategies gain at their best cut-offs in a cohort."""

from matplotlib.axes import Axes

from dxecon.errors import InputError
from dxecon.psa.results.result import Result
from dxecon.report.figures import style
from dxecon.report.figures.style import BLUE, GREY, INK, MOST_BARS, PALE, WIDTH
from dxecon.report.registry import Drawing


def gains(result: Result, ax: Axes, *, wtp: float | None = None) -> None:
    if result.table.empty:
        raise InputError(
            " ".join(["No strategy has cut-offs to choose in a cohort.", *result.notes])
        )
    context, (table, title) = style.context_of(result), style.at_wtp(result.table, result, wtp)
    table = table.sort_values("corrected_nmb", ascending=False, kind="stable").head(MOST_BARS)
    rows, corrected = range(len(table)), table["corrected_incremental_nmb"]
    modelled = table["nmb_as_modelled"] - table["nmb"] + table["incremental_nmb"]
    ax.hlines(rows, corrected, table["incremental_nmb"], color=BLUE, lw=1)
    marks = {
        "Best cut-offs, corrected": ax.plot(corrected, rows, "o", color=BLUE, zorder=4),
        "Best cut-offs, apparent": ax.plot(table["incremental_nmb"], rows, "o", c=BLUE, mfc="w"),
        "Cut-offs as modelled": ax.plot(modelled, rows, "x", color=GREY, zorder=5),
    }
    low, high = ax.get_xlim()
    if low < 0 < high:
        ax.axvline(0, color=INK, lw=0.8, ls=":")
    ax.grid(axis="y", color=PALE, lw=0.5)
    labels = table["strategy"] + table["adaptive"].map({True: " (adaptive)", False: ""})
    style.rows_axis(ax, list(labels))
    style.ticks(ax, "x")
    ax.set(xlabel=style.gain_label(context), title=title)
    style.legend(ax, [(lines[0], label) for label, lines in marks.items()])


def _size(result: Result, **options: object) -> tuple[float, float]:
    rows = len(result.table.drop_duplicates(["strategy", "adaptive"]))
    return WIDTH, 1.8 + 0.36 * min(rows, MOST_BARS)


FIGURES = {"best_cutoffs": {"gains": Drawing(gains, _size)}}
