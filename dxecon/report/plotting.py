"""Which figure draws which result."""

from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.axes import Axes

from dxecon.errors import InputError
from dxecon.psa.run import PSA
from dxecon.report.figures.style import own_axes, styled
from dxecon.report.registry import gathered
from dxecon.spec.places import Origin, Place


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
            ax = own_axes(figure, size)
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
