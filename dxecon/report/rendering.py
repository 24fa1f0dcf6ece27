"""From a drawing to the bytes of its files, with nothing measured more often than it must be."""

import gc
import io
from collections.abc import Callable
from functools import cache

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.offsetbox import OffsetBox

from dxecon.report.figures.style import own_axes, styled

DPI = 200
MOST_PIXELS = 8_000  # along a side


def render_drawing(
    draw: Callable[[Axes], None], size: tuple[float, float], *, with_svg: bool = True
) -> tuple[bytes, bytes]:
    """The figure as PNG and SVG."""
    gc.collect(0)  # the last figure, whose megabytes of pixels this one can then use
    dpi, png, svg = min(DPI, MOST_PIXELS / max(size)), io.BytesIO(), io.BytesIO()
    # Fitting letters to the pixels is slow, and at this resolution cannot be seen.
    with styled({"text.hinting": "none"}):
        FigureCanvasAgg(figure := Figure())  # so the layout and the PNG share what is measured
        draw(own_axes(figure, size))
        figure.set_dpi(dpi)
        _lay_out(figure)
        figure.savefig(png, format="png", dpi=dpi, pil_kwargs={"compress_level": 2})
        _keep_labels_in_place(figure)
        if with_svg:
            figure.savefig(svg, format="svg", dpi=dpi, metadata={"Date": None, "Creator": None})
    return png.getvalue(), svg.getvalue()


def _lay_out(figure: Figure) -> None:
    """Place everything once, for both formats."""
    for legend in figure.legends:  # each box in one asks the size of all those within it
        for box in legend.findobj(OffsetBox):
            box.get_bbox = cache(box.get_bbox)  # type: ignore[method-assign]
    if len(figure.axes) == 1 and not figure.axes[0].axison and not figure.legends:
        figure.axes[0].set_position((0.01, 0, 0.98, 1))  # it has laid itself out
    elif engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)


def _keep_labels_in_place(figure: Figure) -> None:
    """Once drawn. Each format would find their places again by measuring every tick's text."""
    for axes in (axes for axes in figure.axes if axes.axison):
        for axis in (axes.xaxis, axes.yaxis):
            to_axes = axis.label.get_transform() + axes.transAxes.inverted()
            axis.set_label_coords(*to_axes.transform(axis.label.get_position()))
            for tick in axis.majorTicks:
                tick.label1.set_in_layout(False)
