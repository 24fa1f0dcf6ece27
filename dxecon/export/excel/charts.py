"""The acceptability curves and the plane, as Excel's own charts of the PSA in use."""

from typing import Any, NamedTuple

from xlsxwriter.utility import xl_col_to_name

from dxecon.export.excel.live_psa import LivePSA, if_live
from dxecon.export.excel.pages import TOP, Formula, Page
from dxecon.psa.run import Run

POINTS = 500  # draws on the plane
# Okabe and Ito's colours, which readers with colour blindness can tell apart.
_COLOURS = ["#000000", "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7", "#999999"]
_GRID = {"visible": True, "line": {"color": "#E5E5E5"}}


class Source(NamedTuple):
    """What the charts are drawn from."""

    stored: Page
    live: LivePSA | None
    status: str  # the cell that says which of the two is in use


def write_charts(run: Run, page: Page, top: int, data: Page, source: Source, mark: str) -> None:
    colours = dict(zip(run.simulation.context.featured, _COLOURS, strict=False))
    data.widths(*[15] * (3 * len(run.strategies) + 2))
    data.sheet.print_area(0, 0, 35, 11)

    def title(row: int, words: str) -> dict[str, Any]:
        """A cell, so that a chart that is copied alone still says if it is out of date."""
        words += " (confidential)" * bool(mark)
        text = f'"{words}"&IF(LEFT({source.status},5)="These","",": OUT OF DATE")'
        data.put(row, 0, Formula(text, words), "note")
        return {"name": f"={data.at(row, 0)}", "data": [words]}

    charts = [
        _dressed(
            _ceac(run, data, source.live, colours, mark),
            title(0, "Cost-effectiveness acceptability"),
            {
                "name": f"Willingness to pay per {run.effect.singular}, {run.currency}",
                "num_format": "#,##0",
                "max": max(run.simulation.acceptability),
            },
            {"name": "Probability of being best", "min": 0, "max": 1, "num_format": "0.0"},
        ),
        _dressed(
            _plane(run, data, source, colours, mark),
            title(1, "Cost-effectiveness plane, against the comparator"),
            {
                "name": f"Incremental {run.effect.plural}",
                "label_position": "low",
                "num_format": "General",
            },
            {
                "name": f"Incremental cost, {run.currency}",
                "label_position": "low",
                "num_format": "General",
            },
        ),
    ]
    for at, chart in enumerate(chart for chart in charts if chart.series):
        page.sheet.insert_chart(
            top + 21 * at, 0, chart, {"description": "A chart of the PSA's results"}
        )
    page.sheet.set_portrait()


def _ceac(run: Run, data: Page, live: LivePSA | None, colours: dict[str, str], mark: str) -> Any:
    chart = data.pages.workbook.add_chart({"type": "scatter", "subtype": "straight"})
    data.band(TOP - 1, "Probability of being best", 1 + len(run.strategies))
    data.header(TOP, ["WTP", *run.strategies], range(len(run.strategies) + 1))
    for row, (wtp, acceptability) in enumerate(run.simulation.acceptability.items(), TOP + 1):
        data.put(row, 0, wtp, "stored whole")
        for own, stored in enumerate(acceptability.probability.tolist()):
            if live:
                again = live.probability_best(row - TOP - 1, own, stored)
                data.put(row, 1 + own, again, f"share{mark}")
            else:
                data.put(row, 1 + own, stored, f"stored share{mark}")
    for name, colour in colours.items():
        column = 1 + run.strategies.index(name)
        series = _series(data, (TOP, column), 0, column, len(run.simulation.acceptability))
        chart.add_series(series | {"line": {"color": colour, "width": 2}})
    return chart


def _plane(run: Run, data: Page, source: Source, colours: dict[str, str], mark: str) -> Any:
    chart = data.pages.workbook.add_chart({"type": "scatter"})
    count, base = len(run.strategies), run.strategies.index(run.comparator)
    stored, live, _ = source
    size = live.draws if live else run.simulation.size
    draws, column = range(0, size, -(-size // POINTS)), count + 2
    for name in (name for name in colours if name != run.comparator):
        own = run.strategies.index(name)
        data.row(TOP - 1, [name, ""], "band", column)
        data.row(
            TOP, [f"Incremental {run.effect.plural}", "Incremental cost"], "header right", column
        )
        for step, (first, values) in enumerate(
            ((1 + count, run.simulation.qalys), (1, run.simulation.cost))
        ):
            this, other = (stored.prefix + xl_col_to_name(first + at) for at in (own, base))
            for row, draw in enumerate(draws, TOP + 1):
                gap = Formula(
                    f"{this}{draw + 2}-{other}{draw + 2}", values[own, draw] - values[base, draw]
                )
                if live:
                    ends = (live.result(first - 1 + at, draw) for at in (own, base))
                    gap = if_live("-".join(ends), gap)
                data.put(row, column + step, gap, ("money" if step else "fine") + mark)
        fill = {"color": colours[name], "transparency": 40}
        marker = {"type": "circle", "size": 3, "fill": fill, "border": {"none": True}}
        chart.add_series(
            _series(data, (TOP - 1, column), column, column + 1, len(draws)) | {"marker": marker}
        )
        column += 2
    return chart


def _series(data: Page, name: tuple[int, int], x: int, y: int, rows: int) -> dict[str, Any]:
    """Its name is a reference, so a strategy's name stays text."""
    categories, values = ([data.name, TOP + 1, at, TOP + rows, at] for at in (x, y))
    return {"name": [data.name, *name], "categories": categories, "values": values}


def _dressed(chart: Any, title: dict[str, Any], x: dict[str, Any], y: dict[str, Any]) -> Any:
    chart.set_title(title | {"name_font": {"size": 12}})
    chart.set_x_axis(x | {"major_gridlines": _GRID, "name_font": {"bold": False}})
    chart.set_y_axis(y | {"major_gridlines": _GRID, "name_font": {"bold": False}})
    chart.set_legend({"position": "bottom"})
    chart.set_size({"width": 820, "height": 400})
    return chart
