"""The page, and each part of it as HTML under its element's id. The templates escape all text."""

import base64
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dxecon.app import downloads, form, shapes, uploads
from dxecon.app.review import Review
from dxecon.display import money, number, percent
from dxecon.psa import PSA, Explorer
from dxecon.report import verdict
from dxecon.report.plotting import render_drawing, sketch
from dxecon.report.templating import templates_of
from dxecon.spec.yaml_reader import read_yaml

MOST_IN_A_FOREST = 150
SROC_INCHES = (4.7, 4.6)  # smaller than the report's, so that its type is larger on the page

_templates = templates_of("dxecon.app")
_templates.filters |= {
    "base64": lambda raw: base64.b64encode(raw).decode(),
    "money": money,
    "number": number,
    "percent": percent,
    "people": shapes.people,
}


def _part(template: str, name: str, *arguments: Any, **named: Any) -> str:
    macro = getattr(_templates.get_template(f"{template}.html").module, name)
    return str(macro(*arguments, **named))


def page(examples: Mapping[str, Path]) -> str:
    titles: dict[str, Any] = {
        name: read_yaml((folder / "model.yaml").read_text("utf-8"), name)[0]
        for name, folder in examples.items()
    }
    return _templates.get_template("page.html").render(
        examples={name: sections.get("title", name) for name, sections in titles.items()},
        form=form,
        uploads=uploads,
    )


def choices(review: Review) -> dict[str, str]:
    return {"choices": _part("parts", "choices", review)}


def fits(review: Review, notes: Callable[[], list[str]]) -> str:
    shown = [
        {
            "label": label,
            "count": len(fit.studies),
            "table": fit.table,
            "sroc": render_drawing(sketch(fit, "sroc")[0], SROC_INCHES)[1],
            "forest": render_drawing(*sketch(fit, "forest", rows=slice(MOST_IN_A_FOREST)))[1],
        }
        for label, fit in zip(review.labels, review.fits, strict=True)
    ]
    return _part("parts", "fits", shown, notes(), MOST_IN_A_FOREST)


def result(psa: PSA, notes: list[str]) -> dict[str, str]:
    parts = _results(psa)
    html = _part("parts", "result", parts["ceac"], parts["benefit"], notes)
    return {"result": html, "result-verdict": parts["verdict"]}


def about(title: str, notes: list[str]) -> dict[str, str]:
    return {"title": _part("parts", "text", title), "notes": _part("parts", "notes", notes)}


def panel(explorer: Explorer, shown: list[str]) -> dict[str, str]:
    others = {name: label for name, label in explorer.names.items() if name not in shown}
    return {"sliders": _part("parts", "sliders", list(map(explorer.slider, shown)), others)}


def strategies(psa: PSA, chosen: str) -> dict[str, str]:
    return {"strategy": _part("parts", "strategies", psa.strategies, chosen)}


def figures(explorer: Explorer, strategy: str) -> dict[str, str]:
    roc = shapes.roc(explorer.curves, explorer.points(), strategy)
    return _results(explorer.psa) | {
        "roc": _part("figures", "roc", notes=explorer.psa.notes, **roc),
        "tree": _part("figures", "tree", shapes.tree(explorer.tree(strategy))),
        "command": _part("parts", "text", downloads.command(explorer)),
    }


def _results(psa: PSA) -> dict[str, str]:
    rows = shapes.benefits(psa)
    return {
        "verdict": _part("parts", "verdict", verdict(psa, psa.wtp[0])),
        "ceac": _part("figures", "ceac", psa, **shapes.acceptability(psa, rows)),
        "benefit": _part("figures", "benefit", psa, rows),
    }
