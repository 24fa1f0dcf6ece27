"""The fits of a run as the Evidence page shows them. Their figures are slow, and so are kept."""

import threading
from dataclasses import dataclass
from typing import Any

from dxecon.app.results import Results
from dxecon.app.yaml_edits import entries
from dxecon.report.plotting import sketch
from dxecon.report.registry import gathered
from dxecon.report.rendering import render_drawing
from dxecon.report.sections.evidence import fits_of

DRAWING = threading.Lock()  # matplotlib has one style for all threads
MOST_IN_A_FOREST = 150
MOST_KEPT = 24
CURVE_INCHES = (4.7, 4.6)  # smaller than the report's, so that its type is larger on the page
# Those that may stand beside the estimates, and below them. None shows a person's own values.
CURVES = {"sroc": "Summary ROC plot", "roc": "ROC plot"}
WIDE = {"forest": "Forest plot", "cutoffs": "Accuracy by cut-off"}


@dataclass(frozen=True)
class Figure:
    title: str
    svg: bytes
    is_wide: bool


_drawn: dict[str, list[Figure]] = {}


def fits_in(results: Results) -> dict[str, tuple[Any, str]]:
    """By entry of evidence: its fit, and a key for all that the fit rests on."""
    sections, settings = results.draft.sections, results.run.model.structure.settings
    files = sorted((name, own.digest) for name, own in results.draft.files.items())
    found = {}
    for name, fit in fits_of(results.run).items():
        rests_on = [entries(sections, "evidence", name), list(fit.table.index), files]
        found[name] = fit, repr([*rests_on, settings.draws, settings.seed])
    return found


def drawn(key: str) -> list[Figure] | None:
    return _drawn.get(key)


def draw(fit: Any, key: str) -> None:
    """Whatever happens, `drawn` has an answer afterwards."""
    known, figures = gathered("figures", "FIGURES").get(fit.kind, {}), []
    with DRAWING:
        try:
            if key in _drawn:
                return
            for kind in list(filter(known.__contains__, CURVES))[:1]:
                own, size = sketch(fit, kind)
                svg = render_drawing(own, CURVE_INCHES if size[1] > 4 else size)[1]
                figures.append(Figure(CURVES[kind], svg, is_wide=False))
            for kind in list(filter(known.__contains__, WIDE))[:1]:
                is_cut = kind == "forest" and len(fit.studies) > MOST_IN_A_FOREST
                options = {"rows": slice(MOST_IN_A_FOREST)} if is_cut else {}
                title = WIDE[kind] + (f" of the first {MOST_IN_A_FOREST} studies" if is_cut else "")
                figures.append(
                    Figure(title, render_drawing(*sketch(fit, kind, **options))[1], True)
                )
        finally:
            _drawn.setdefault(key, figures)
            for old in list(_drawn)[:-MOST_KEPT]:
                del _drawn[old]
