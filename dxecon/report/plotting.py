"""Which figure draws which result."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dxecon.errors import InputError
from dxecon.psa.run import PSA
from dxecon.report.figures.style import styled
from dxecon.report.registry import gathered
from dxecon.spec.places import Origin, Place

DPI = 200


def plot(
    result: object, kind: str | None = None, *, ax: Axes | None = None, **options: object
) -> Axes:
    """Draw a fit, a run or a result.

    Parameters
    ----------
    result
        A `Fit`; a `Result`, such as ``run.ceac()``; or a run, for its cost-effectiveness plane.
    kind
        Which figure, where there are several. A bivariate fit has ``sroc``, ``forest``,
        ``influence`` and ``trace``; the manual's page on Python lists those of each result.
        Default: the first.
    ax
        The axes to draw on. Default: those of a new figure.
    **options
        What to show, where the figure has a choice: ``wtp``, ``strategy``, ``test``, ``pair``,
        ``cohort`` or ``markov``.

    Returns
    -------
    matplotlib.axes.Axes
        The axes, whose ``figure`` can be changed or saved.

    Examples
    --------
    >>> plot(fit, "forest")
    >>> plot(run.prevalence_sweep(), "probability", wtp=30_000).figure.savefig("sweep.png")
    """
    result = result.incremental() if isinstance(result, PSA) else result
    draw, size = sketch(result, kind, **options)
    if ax is None:
        from matplotlib import pyplot

        # A notebook's first figure turns on inline display, which leaving the style would undo.
        figure = pyplot.figure()
    with styled():
        if ax is None:
            ax = _axes(figure, size)
        draw(ax)
    return ax


def sketch(
    result: object, kind: str | None = None, **options: Any
) -> tuple[Callable[[Axes], None], tuple[float, float]]:
    """What draws the figure, and its size in inches."""
    figures = gathered("figures", "FIGURES").get(getattr(result, "kind", ""))
    if not figures:
        raise InputError(
            "There is no figure of this. Plot a fit, a run, or a result such as `run.ceac()`."
        )
    kind = Place(Origin("plot")).choose(kind or next(iter(figures)), figures, "kind")
    drawing = figures[kind]
    size = drawing.size(result, **options) if callable(drawing.size) else drawing.size
    return partial(_draw, result, kind, options), size


def _draw(result: Any, kind: str, options: dict[str, Any], ax: Axes) -> None:
    gathered("figures", "FIGURES")[result.kind][kind].draw(result, ax, **options)


def render_drawing(
    draw: Callable[[Axes], None], size: tuple[float, float], *, with_svg: bool = True
) -> tuple[bytes, bytes]:
    """The figure as PNG and SVG."""
    png, svg, figure = io.BytesIO(), io.BytesIO(), Figure()
    with styled():
        draw(_axes(figure, size))
        dpi = min(DPI, 8_000 / max(size))
        figure.set_dpi(dpi)
        if len(figure.axes) == 1 and not figure.axes[0].axison and not figure.legends:
            figure.axes[0].set_position((0.01, 0, 0.98, 1))  # it has laid itself out
        elif engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)  # once is enough for both formats
        figure.savefig(png, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
        if with_svg:
            figure.savefig(svg, format="svg", dpi=dpi, metadata={"Date": None, "Creator": None})
    return png.getvalue(), svg.getvalue()


def _axes(figure: Figure, size: tuple[float, float]) -> Axes:
    figure.set_size_inches(size)
    figure.set_layout_engine("constrained")
    figure.set_gid("dxecon")  # ours alone, so a legend may take its whole width
    return figure.add_subplot()
