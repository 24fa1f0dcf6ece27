"""From a drawing to the bytes of its files, with nothing measured more often than it must be."""

import gc
import io
import struct
import zlib
from collections.abc import Callable
from functools import cache

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.offsetbox import OffsetBox
from numpy.typing import NDArray

from dxecon.report.figures.style import own_axes, styled

DPI = 200
MOST_PIXELS = 8_000  # along a side
INCH = 0.0254  # metres


def render_drawing(
    draw: Callable[[Axes], None], size: tuple[float, float], *, with_svg: bool = True
) -> tuple[bytes, bytes]:
    """The figure as PNG and SVG."""
    gc.collect(0)  # the last figure, whose megabytes of pixels this one can then use
    dpi, svg = min(DPI, MOST_PIXELS / max(size)), io.BytesIO()
    # Fitting letters to the pixels is slow, and at this resolution cannot be seen.
    with styled({"text.hinting": "none"}):
        canvas = FigureCanvasAgg(figure := Figure())
        draw(own_axes(figure, size))
        figure.set_dpi(dpi)
        _lay_out(figure)
        canvas.draw()  # type: ignore[no-untyped-call]
        _keep_labels_in_place(figure)
        png = _png(np.asarray(canvas.buffer_rgba()), dpi)  # type: ignore[no-untyped-call]
        if with_svg:
            figure.savefig(svg, format="svg", dpi=dpi, metadata={"Date": None, "Creator": None})
    return png, svg.getvalue()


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


def _png(pixels: NDArray[np.uint8], dpi: float) -> bytes:
    """Rows of RGBA as a PNG file (ISO/IEC 15948).

    Pillow tries every filter on every row, which takes three times as long and saves nothing here.
    """
    height, width, _ = pixels.shape
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))  # a first 0 means "no filter"
    chunks = [
        b"IHDR" + struct.pack(">2I5B", width, height, 8, 6, 0, 0, 0),
        b"pHYs" + struct.pack(">2IB", round(dpi / INCH), round(dpi / INCH), 1),
        b"IDAT" + zlib.compress(rows.data, 1),
        b"IEND",
    ]
    framed = ((len(own) - 4).to_bytes(4) + own + zlib.crc32(own).to_bytes(4) for own in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)
