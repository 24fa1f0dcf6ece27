"""The model as a workbook of live formulas."""

import io
from datetime import date, datetime, time

import numpy as np
from xlsxwriter import Workbook

from dxecon.export.cells import Program, translate
from dxecon.export.cells.book import FORMULAS, INPUTS, JOINT, PATHWAYS
from dxecon.export.cells.selector import with_selector
from dxecon.export.cells.terms import CYCLES, POINTS, ROUNDS, ROWS, SCHEDULE, WAITS, Axis, Cell
from dxecon.export.cells.variants import variants_of
from dxecon.export.excel import calculations, inputs
from dxecon.export.excel.about import write_about
from dxecon.export.excel.budget import add_budget
from dxecon.export.excel.charts import Source, write_charts
from dxecon.export.excel.checks import write_checks
from dxecon.export.excel.counts import write_counts
from dxecon.export.excel.formulas import CASE, DRAW, Addresses
from dxecon.export.excel.live_psa import LivePSA, live_draws, write_status
from dxecon.export.excel.lookups import write_lookup
from dxecon.export.excel.pages import GREY, NAVY, Formula, Page, Pages, writable
from dxecon.export.excel.results import Comparison
from dxecon.export.excel.scenarios import Cases
from dxecon.psa.run import Run

_INPUT, _RESULT = "#FFD966", NAVY  # the colours of tabs
_TITLES = {  # how the name and the title of an axis's sheet start
    CYCLES: ("Trace", "The cohort"),
    POINTS: ("Points of", "One round at each point of"),
    ROUNDS: ("Round", "One round:"),
    WAITS: ("Between", "Between rounds, in"),
    SCHEDULE: ("Rounds", "All rounds:"),
}
_NOTES = {
    "Results": "The model's results, at the means or in one draw.",
    "PSA": "The means of the probabilistic analysis.",
    "Counts": "Costs and events, at the means or in one draw. Events are not discounted.",
    "Scenarios": "What each scenario and subgroup replaces, and dxecon's own results in each.",
    "Live PSA": "A data table, which puts each draw through this workbook when PSA asks for it.",
    INPUTS: "Each input by name. An uncertain one has its mean, and is in use at the chosen draw.",
    FORMULAS: "Values that are formulas of the inputs.",
    JOINT: "The chance of results in each true state. Tests that share no row are independent.",
    PATHWAYS: "The share of each true state on each branch, and the amounts that follow.",
    "Ranking": "The working behind the incremental tables.",
    "Checks": "Each result beside dxecon's own.",
    "Draws": "The correlated draws of the uncertain inputs, a row for each draw.",
    "PSA results": "dxecon's results for the base case in each of those draws.",
    "Chart data": "The acceptability curves, and evenly spaced draws for the plane.",
}


def workbook(run: Run, stem: str, *, redact: bool) -> dict[str, bytes]:
    base, file = translate(run, redact=redact), io.BytesIO()
    variants, left_out = variants_of(base)
    left_out += base.counts.left_out if base.counts else []
    cases = Cases(base, variants)
    with Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        today = datetime.combine(date.today(), time())
        book.set_properties({"title": writable(run.title), "created": today})
        _write(Pages(book), with_selector(base, variants), cases, left_out)
    return {f"{stem}.xlsx": file.getvalue()}


def _write(pages: Pages, program: Program, cases: Cases, left_out: list[str]) -> None:
    def add(name: str, colour: str = GREY) -> Page:
        return pages.add(name, name, _NOTES[name], colour=colour)

    run, addresses = program.run, Addresses()
    homes: dict[str | Axis, list[Cell]] = {}
    for cell in program.cells:
        homes.setdefault(cell.home, []).append(cell)
    axes = [home for home in homes if isinstance(home, Axis)]

    about = pages.add("About", run.title, colour=_RESULT)
    results, psa = (add(name, colour=_RESULT) for name in ("Results", "PSA"))
    counts = add("Counts", colour=_RESULT) if program.counts else None
    if program.budget:
        add_budget(pages, program.budget, addresses)
        cases.note_years(pages.pages[-1])
    if cases.variants:
        cases.write(add("Scenarios", colour=_RESULT), results, 2)
    else:
        pages.workbook.define_name(CASE, "=1")
    named = add(INPUTS, colour=_INPUT)
    tables = {
        axis: pages.add(
            f"Table {axis.name}",
            f"The table {axis.name}",
            f"Formulas read the last row whose key is not above their own. {axis.about}",
            colour=_INPUT,
        )
        for axis in axes
        if axis.kind == ROWS
    }
    if FORMULAS in homes:
        calculations.place_named(add(FORMULAS), homes[FORMULAS], addresses)
    for axis in (axis for axis in axes if axis not in tables):
        name, title = (f"{start} {axis.name}" for start in _TITLES[axis.kind])
        page = pages.add(name, title, axis.about, margin=calculations.TRACE_MARGIN)
        if page.name != name:  # for the list of sheets
            page.note = f"{title}. {page.note}"
        calculations.place_trace(page, axis, homes[axis], addresses)
    for home in (home for home in (JOINT, PATHWAYS) if home in homes):
        calculations.place_by_state(
            add(home), homes[home], run.model.structure.people.states, addresses
        )
    if counts:
        write_counts(counts, program, addresses)
    ranking = results if run.effect.is_none else add("Ranking")
    checks = add("Checks", colour=_RESULT)
    draws, stored = (pages.add(name, note=_NOTES[name]) for name in ("Draws", "PSA results"))

    inputs.write_draws(draws, program, addresses)
    columns = [(name, values, cell.secret) for name, cell, _, values in program.stored]
    inputs.write_numbers(stored, columns, run.simulation.size)
    changes = {
        axis: write_lookup(page, homes[axis], program, addresses) for axis, page in tables.items()
    }
    typed = [inputs.write_inputs(named, program, addresses, changes, cases.variants)]
    typed += [cell.identifier for cell in program.inputs if cell.axis]

    totals = [Formula(addresses.whole(cell), cell.value) for _, cell, _, _ in program.stored]
    means = [
        Formula(f"AVERAGE({stored.at(1, at, run.simulation.size)})", values.mean())
        if values.size
        else Formula("NA()", np.nan)
        for at, (_, values, _) in enumerate(columns, 1)
    ]
    if ranking is not results:
        ranking.widths(36, *[13] * 5, 22, *[13] * 3)
    live = _comparison(program, totals, results, 7, ranking, 3)
    live.write(run.wtp[0], "Results")
    again = None
    if count := live_draws(program):
        again = LivePSA(add("Live PSA"), count, len(run.strategies))
        again.write(live, list(run.simulation.acceptability), typed)
        means = [again.mean(at, mean) for at, mean in enumerate(means)]
    else:
        results.define(DRAW, 3, 1)
    of_means = _comparison(program, means, psa, 6, ranking, 8 + len(run.strategies))
    free = of_means.write(run.wtp[0], "PSA")
    verdict = write_checks((checks, stored, named), program, addresses, live, cases)
    _controls(results, run, verdict)
    source = Source(stored, again, write_status(psa, 3, run.simulation.size, again, verdict))
    if not (program.redact and program.is_secret) and not run.effect.is_none:
        data = pages.add("Chart data", note=_NOTES["Chart data"])
        write_charts(run, psa, free + 1, data, source, " secret" * program.is_secret)
    calculations.write_formulas(program.cells, addresses)
    write_about(about, program, cases, left_out, is_live=again is not None)
    for page in pages.pages:
        page.flush()


def _comparison(
    program: Program, totals: list[Formula], page: Page, top: int, working: Page, start: int
) -> Comparison:
    page.widths(38, 14, 14, 14, 14, 14, 22)
    count, pairs = len(program.results), program.results.values()
    secret = any(cost.secret for cost, _ in pairs), any(qalys.secret for _, qalys in pairs)
    return Comparison(
        program.run.strategies,
        totals[:count],
        totals[count:],
        secret,
        page,
        top,
        working,
        start,
        program.run.effect,
    )


def _controls(page: Page, run: Run, verdict: Formula) -> None:
    controls = {
        "draw": (
            f"Draw: 0 for the means, or 1 to {run.simulation.size:,}",
            0,
            {"validate": "integer", "maximum": run.simulation.size},
        ),
        "wtp": (
            f"Willingness to pay per {run.effect.singular}",
            run.wtp[0],
            {"validate": "decimal", "maximum": 1e12},
        ),
    }
    if run.effect.is_none:
        del controls["wtp"]
    for row, (name, (label, value, rule)) in enumerate(controls.items(), 3):
        page.put(row, 0, label, "bold")
        page.put(row, 1, value, "input whole")
        page.define(name, row, 1)
        page.sheet.data_validation(row, 1, row, 1, rule | {"criteria": "between", "minimum": 0})
    page.put(5, 0, verdict, "note")
    page.flag((5, 0), (5, 0), "STOP")
