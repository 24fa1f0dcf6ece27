"""A figure's files show what matplotlib would have saved."""

import io
import re

import numpy as np
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from PIL import Image
from pytest import approx

from dxecon import Model, evaluate, plot
from dxecon.report.figures.style import key, legend, own_axes, styled
from dxecon.report.rendering import DPI, render_drawing

SIZE = (3.3, 2.1)


def draw(ax):
    ax.plot([0, 1, 2], [0, 3_000_000, 1_000_000], alpha=0.5)
    ax.set(xlabel="Across", ylabel="Up", title="Title")
    legend(ax, [(key(color="red"), "First"), (key(color="blue"), "Second")])


def places(svg):
    """Each text of an SVG file, and the numbers that place it."""
    texts = re.findall(r'<text [^>]*transform="([^"]*)">([^<]*)', svg.decode())
    return [(text, [*map(float, re.findall(r"-?[\d.]+", place))]) for place, text in texts]


def test_both_files_are_those_of_a_plain_savefig():
    png, svg = render_drawing(draw, SIZE)
    with styled({"text.hinting": "none"}):
        draw(own_axes(figure := Figure(dpi=DPI), SIZE))
        figure.savefig(plain_png := io.BytesIO(), format="png")
        figure.savefig(plain_svg := io.BytesIO(), format="svg")
    image = Image.open(io.BytesIO(png))
    assert_array_equal(np.asarray(image), np.asarray(Image.open(plain_png)))
    assert image.info["dpi"] == approx((DPI, DPI), abs=0.02)  # it is stored by the metre
    found, plain = places(svg), places(plain_svg.getvalue())
    assert {"Across", "Up", "Title", "Second", "3000000"} <= dict(found).keys()
    for (text, place), (plain_text, plain_place) in zip(found, plain, strict=True):
        assert (text, place) == (plain_text, approx(plain_place, abs=1))  # points


def test_dependence_is_shown_for_a_strategy_that_has_it_though_others_lead():
    model = Model(
        prevalence=0.2,
        parameters={"price": 0},
        tests={
            "A": {"sensitivity": 0.9, "specificity": 0.8, "cost": "price"},
            "B": {"sensitivity": 0.8, "specificity": 0.9, "cost": 5_000},
        },
        strategies={
            "A at {p}": {"rule": "A", "for": {"p": list(range(12))}, "with": {"price": "p"}},
            "Both": "A and B",
        },
        outcomes={
            "diseased": {"treat": {"qalys": 1}, "discharge": {}},
            "healthy": {"treat": {"cost": 100}, "discharge": {}},
        },
    )
    sweep = evaluate(model).dependence_sweep()
    assert "Both" not in sweep.context.featured
    figure = plot(sweep, ax=Figure().add_subplot()).figure
    (panel,) = (ax for ax in figure.axes if ax.get_ylabel() == "Sensitivity")
    sensitivity = panel.lines[0].get_ydata()
    assert (min(sensitivity), max(sensitivity)) == approx((0.7, 0.8))  # Fréchet's bounds
