"""The page as a function of the work: each part as HTML, under its element's id.

The templates escape all text. A control carries the request that it makes, as `data-ask`.
"""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from dxecon.app import downloads, figures, shapes, uploads
from dxecon.app.draft import Draft
from dxecon.app.form import additions, evidence, pathways, tests, values
from dxecon.app.library import Library
from dxecon.app.results import Results, threshold
from dxecon.app.sliding import Sliding
from dxecon.app.work import UNEXPECTED, Work
from dxecon.app.yaml_edits import at
from dxecon.display import formatted, money, number, percent
from dxecon.effects import QALYS
from dxecon.report import verdict
from dxecon.report.templating import templates_of

MOST_OF_A_KIND = 6  # sliders shown before any is asked for
MOST_ROWS = 40
MOST_STUDIES = 500
LOG_STEPS = 100
# The values that a programme is explored by come first.
KINDS = (
    "schedule",
    "attendance",
    "persistence",
    "capacity",
    "prevalence",
    "wtp",
    "point",
    "dependence",
)


@dataclass(frozen=True)
class Message:
    text: str
    is_refusal: bool


def ident(ask: Mapping[str, object]) -> str:
    """The id of the control that makes this request, whatever else is on the page."""
    return f"c{zlib.crc32(json.dumps(ask, sort_keys=True).encode()):08x}"


_templates = templates_of("dxecon.app")
_templates.globals |= {"ident": ident, "downloads": downloads, "values": values}
_templates.globals["unfinished"] = evidence.unfinished
_templates.filters |= {
    "as_printed": lambda value, like: f"{value:,.{len(like.partition('.')[2])}f}",
    "base64": lambda raw: base64.b64encode(raw).decode(),
    "money": money,
    "number": number,
    "percent": percent,
    "people": shapes.people,
}


def shell() -> str:
    return _templates.get_template("page.html").render(uploads=uploads)


def failure() -> dict[str, Any]:
    """For a page that could not be made. It shows no result."""
    html = _templates.get_template("failure.html").render(text=UNEXPECTED)
    return {"parts": {"view": html}, "busy": False, "progress": ""}


def page(
    work: Work | None,
    view: str,
    messages: Mapping[str, Message],
    library: Library,
    examples: Mapping[str, Path],
    is_drawing: bool,
) -> dict[str, Any]:
    common = {"work": work, "view": view, "messages": messages, "problem": work and work.problem}
    if work is None or view == "start":
        titles = {name: _title_of(folder) for name, folder in examples.items()}
        own = {"examples": titles, "listings": library.listings(), "folder": library.folder}
    else:
        own = _of_work(work) | _VIEWS[view](work)
    parts = {
        "bar": _templates.get_template("bar.html").render(common),
        "view": _templates.get_template(f"{view}.html").render(common | own),
    }
    is_busy = view != "start" and bool(work and work.is_busy)
    return {
        "parts": parts,
        "address": f"{work.name if work else ''}/{view}",
        "busy": is_busy or is_drawing,
        "progress": work.progress if work and is_busy else "Drawing" if is_drawing else "",
    }


@cache
def _title_of(example: Path) -> str:
    return Draft((example / "model.yaml").read_text("utf-8")).title


def _of_work(work: Work) -> dict[str, Any]:
    """Results of an earlier draft are shown only as out of date, while the new ones are made."""
    found, now = work.results, work.current
    return {
        "draft": work.draft,
        "results": found,
        "is_current": now is not None,
        "may_download": bool(now and now.is_checked),
        "psa": found and found.psa,
        "verdict": found and verdict(found.psa, found.psa.wtp[0]),
        "pinned": work.kept.pinned and work.kept.pinned[1],
        "threshold": found and threshold(found.psa),
        "has_people": bool(work.draft.before_moves.people_files),
    }


def _evidence(work: Work) -> dict[str, Any]:
    fits, found = [], work.results
    for name, (fit, key) in figures.fits_in(found).items() if found else ():
        assert found
        is_pooled = {"sensitivity", "predictive_sensitivity"} <= set(fit.table.index)
        table = fit.table.reset_index(drop=fit.table.index.names == [None]).head(MOST_ROWS)
        fits.append(
            {
                "label": evidence.label_of(found.draft, name),
                "fit": fit,
                "table": None if is_pooled else formatted(table.dropna(axis="columns", how="all")),
                "figures": figures.drawn(key),
            }
        )
    return {"sources": evidence.sources(work.draft), "fits": fits, "most": MOST_STUDIES}


def _decision(work: Work) -> dict[str, Any]:
    draft, found = work.draft, work.results
    effect = found.psa.effect if found else QALYS
    form = {
        "tests": tests.tests(draft),
        "labels": pathways.labels(draft),
        "endings": pathways.endings(draft),
        "joinings": tests.joinings(draft),
        "strategies": pathways.strategies(draft),
        "comparator": pathways.comparator(draft),
        "comparators": found.psa.strategies if found else (),
        "currency": str(at(draft.sections, ("settings", "currency")) or values.CURRENCIES[0]),
        "wtp": not effect.is_none
        and values.willingness_to_pay(draft, f"Willingness to pay per {effect.singular}"),
        "most": MOST_ROWS * 2,
    }
    if found is None:
        return form
    rows, result = shapes.benefits(found.psa, work.colours), found.psa.incremental()
    leading = {row["name"] for row in rows}
    table = result.table
    if len(table) > MOST_ROWS:
        table = table[table["strategy"].isin(leading) | (table["status"] == "frontier")]
    cells = formatted(table[["cost", effect.column]]).to_numpy().tolist()
    return form | {
        "table": list(zip(table.to_dict("records"), cells, strict=True)),
        "rows": rows,
        "ceac": shapes.acceptability(found.psa, rows),
    }


def _explore(work: Work) -> dict[str, Any]:
    if (found := work.results) is None:
        return {}
    sliding, shown = found.sliding, _sliders(work, found)
    strategy, kinds = sliding.shown(work.kept.strategy), set(map(sliding.kind, sliding.names))
    needs = (need for move in found.draft.moves.values() for need in move.needs)
    added = [keys[1] for keys, _ in needs if keys[0] == "strategies"]
    others = [(name, label) for name, label in sliding.names.items() if name not in shown]
    has_limits = sliding.structure.plans.capacity
    board = sliding.remembered(strategy, lambda: _board(sliding, strategy, added, work.colours))
    return board | {
        "strategy": strategy,
        "sliders": shown,
        "others": dict(sorted(others, key=lambda own: own[0] == own[1])),  # those with labels first
        "resources": additions.resources(found.draft.before_moves),
        "lacks_attendance": "schedule" in kinds and "attendance" not in kinds,
        "capacity": has_limits
        and sliding.remembered(None, lambda: shapes.capacity(sliding.allocation)),
    }


def _board(
    sliding: Sliding, strategy: str, added: list[Any], colours: dict[str, int]
) -> dict[str, Any]:
    psa, structure = sliding.psa, sliding.structure
    rows = shapes.benefits(psa, colours, [strategy, *added])
    board = {"rows": rows, "ceac": shapes.acceptability(psa, rows), "rounds": None}
    if structure.programmes and not psa.effect.is_none:
        board["frontier"] = shapes.frontier(psa, rows, strategy)
    else:
        board["roc"] = shapes.roc(sliding.curves, sliding.points(), strategy)
    if structure.programmes_of(strategy):
        return board | {"rounds": shapes.rounds(structure, sliding.scope, strategy)}
    return board | {"tree": shapes.tree(sliding.tree(strategy))}


def _sliders(work: Work, found: Results) -> dict[str, dict[str, Any]]:
    sliding, moves, shown = found.sliding, found.draft.moves, {}
    names = [
        name
        for kind in KINDS
        for name in [own for own in sliding.names if sliding.kind(own) == kind][:MOST_OF_A_KIND]
    ]
    asked = (name for name in (*work.kept.sliders, *moves) if name in sliding.names)
    for name in dict.fromkeys([*names, *asked]):
        slider = sliding.slider(name)
        at_an_end = sliding.at_an_end(slider) if name in work.stopped else ""
        digits = 12 if name in moves else 3 if abs(slider.value) < 1_000 else 6
        shown[name] = {
            "slider": slider,
            "text": f"{float(f'{slider.value:.{digits}g}'):.12g}",
            "position": shapes.position(slider, LOG_STEPS) if slider.log else slider.value,
            "steps": LOG_STEPS,
            "is_moved": name in moves,
            "why": work.stopped.get(name, ""),
            "at_an_end": at_an_end,
        }
    return shown


_VIEWS = {"evidence": _evidence, "decision": _decision, "explore": _explore}
