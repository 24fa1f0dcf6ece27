"""The model as one script in base R, with its draws beside it."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from itertools import chain, groupby

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from dxecon.export.cells import MEASURES, Program, translate
from dxecon.export.cells.book import JOINT, LONGEST_NAME, PATHWAYS, R_WORDS, reads
from dxecon.export.cells.bounds import Bound, bounds
from dxecon.export.cells.budget import BUDGET
from dxecon.export.cells.programmes.calls import PROGRAMMES
from dxecon.export.cells.terms import (
    CYCLES,
    POINTS,
    ROUNDS,
    ROWS,
    Axis,
    Call,
    Cell,
    Op,
    Picked,
    Term,
    is_op,
)
from dxecon.export.cells.variants import Variant, variants_of
from dxecon.export.notation import Notation, number
from dxecon.formulas.operations import OPERATIONS
from dxecon.graph.streams import Array
from dxecon.psa.run import Run
from dxecon.spec.sections.planning import MIXES

WIDTH = 100
_HEADINGS = {CYCLES: "The cohort", ROUNDS: "A round of", POINTS: "At each point of"}
_TEMPLATES = {
    **{name: operation.r for name, operation in OPERATIONS.items()},
    "by_state": "by_state({all})",
    "truth": "({0})",
    "undefined": "NA",
    "draws": "n",
    "at_means": "at_means",
    "is_checked": "at_means",
    "cycle": "cycle",
    "before": "before${0}",
    "column": "drawn${0}",
    "mean": "means${0}",
    "average": "over_draws({0})",
    "dot": "over_states({p[0]} * {p[1]})",
    "in_state": "in_state({all})",
    "row": "{0}",
    "greatest": "max({all})",
    "point": "rep(seq_len(max({0}, 1, na.rm = TRUE)), each = n)",
    "over_points": "over_states({0})",
    **{measure: f"{{0}}${measure}" for measure in MEASURES},
    "lookup": "look_up({all})",
    "next_key": "next_key({all})",
    "within": "is_within({all})",
}


def script(run: Run, stem: str, *, redact: bool) -> dict[str, bytes]:
    program = translate(run, redact=redact, in_loops=True)
    variants, left_out = variants_of(program)
    left_out += program.counts.left_out if program.counts else []
    environment = Environment(
        loader=PackageLoader("dxecon.export"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"comment": lambda text: "\n".join(_comment(text)), "string": _string}
    function = environment.get_template("function.R")
    functions, entries = {_model(program, function): "model"}, []
    columns = _draws(program.inputs, "") | _results(program)
    for at, variant in enumerate(variants, 2):
        _name_as_in_the_base_case(variant)
        name = functions.setdefault(_model(variant.program, function), f"model_{at}")
        entries.append(_entry(variant) | {"function": name, "prefix": f"{at}:"})
        columns |= _draws(variant.own, f"{at}:")
    stored_counts = [own.stored for own in program.counts.counts.values()] if program.counts else []
    text = environment.get_template("model.R").render(
        run=run,
        program=program,
        notes=[*run.notes, *left_out],
        holds_secret=any(own.holds_secret for own in (program, *(v.program for v in variants))),
        version=version("dxecon"),
        stem=stem,
        effect=run.effect.column,
        states=", ".join(run.model.structure.people.states),
        inputs="\n".join(_inputs(program, program.inputs, "  ")),
        functions=functions,
        body="".join(functions),
        variants=entries,
        unfollowed="\n".join(_unfollowed(program)),
        strategies=_listed("strategies <- c(", list(map(_string, run.strategies))),
        budget=bool(program.budget and program.budget.results),
        stored_budget=[
            _listed(f"  {line} = c(", _numbers(values))
            for line, values in zip(
                MIXES, program.budget.stored if program.budget else (), strict=False
            )
        ],
        stored_counts=_listed("stored_counts <- c(", _numbers(np.ravel(stored_counts)) or [""]),
        wtp=", ".join(map(number, run.wtp)),
    )
    table = pd.DataFrame({"draw": np.arange(run.simulation.size + 1), **columns})
    draws = table.to_csv(index=False, lineterminator="\n", na_rep="NA")
    return {f"{stem}.R": text.encode(), f"{stem}_draws.csv": draws.encode()}


def _model(program: Program, template: Template) -> str:
    """The function from inputs to results."""
    ranges = bounds(program)
    budget = program.budget.results if program.budget else {}
    counts = program.counts.counts if program.counts else {}
    results = chain(
        *program.results.values(), *budget.values(), program.shortfall, program.counted.values()
    )
    return template.render(
        run=program.run,
        shortfall=program.shortfall,
        body="\n".join(_body(program.book.behind([*results, *ranges]), ranges)),
        results={
            measure: _listed(
                f"    {measure} = by_strategy(",
                [cells[at].identifier for cells in program.results.values()],
            )
            for at, measure in enumerate(MEASURES)
        },
        counts=[
            _listed(
                f"    {_string(f'events.{name}')} = by_strategy(", [c.identifier for c in own.cells]
            )
            for name, own in counts.items()
        ],
        budget=[
            _listed(f"    {line} = by_year(", [cell.identifier for cell in budget[line]])
            for line in (MIXES if budget else ())
        ],
    )


def _name_as_in_the_base_case(variant: Variant) -> None:
    """So that it reads the inputs that it shares from the same list."""
    book, taken = variant.program.book, {twin.identifier for twin in variant.shared.values()}
    book.reserve(taken)
    for cell in book.cells:
        if twin := variant.shared.get(cell):
            cell.identifier = twin.identifier
        elif cell.identifier in taken:
            cell.identifier = book.identifier(cell.identifier)


def _entry(variant: Variant) -> dict[str, str]:
    """The parts of its item in the list `variants`."""
    program, indent = variant.program, " " * 4
    follows = [
        f'{own.identifier} = list(name = "{twin.identifier}", exported = {_numbers(twin.value)[0]})'
        for own, twin in variant.following.items()
    ]
    stale = dict.fromkeys(other for cell in variant.own for other in program.unfollowed(cell))
    stays = [_with_value(f"{cell.identifier} = ", cell) for cell in stale]
    means = [float(mean) for _, _, mean, _ in program.stored]
    means += [draws.mean() if draws.size else np.nan for *_, draws in program.stored]
    return {
        "kind": variant.kind,
        "name": variant.name,
        "own": "\n".join(_inputs(program, variant.own, f"{indent}  ")),
        "follows": _listed(f"{indent}follows = list(", follows or [""]),
        "stays": _listed(f"{indent}stays = list(", stays or [""]),
        "stored": _listed(f"{indent}dxecon = c(", _numbers(np.array(means))),
    }


def _inputs(program: Program, listed: list[Cell], indent: str) -> Iterator[str]:
    groups: dict[str, list[Cell]] = {}
    for cell in listed:
        group = f"The table {cell.axis.name}" if cell.axis else cell.group
        groups.setdefault(group, []).append(cell)
    last = [*groups.values()][-1][-1] if groups else None
    for group, cells in groups.items():
        yield from _comment(f"-- {group}", indent)
        for cell in cells:
            about = [cell.name * (cell.name.replace(".", "_") != cell.identifier)]
            if (written := cell.written) and not cell.hidden:
                about += [
                    written.label,
                    program.as_written(cell),
                    (source := program.source(cell)) and f"Source: {source}",
                ]
            yield from _comment("; ".join(filter(None, about)), indent)
            yield from _comment(
                program.remark(cell).replace("Confidential", "CONFIDENTIAL"), indent
            )
            yield _with_value(f"{indent}{cell.identifier} = ", cell) + "," * (cell is not last)


def _numbers(values: Array) -> list[str]:
    return ["NA" if np.isnan(x) else number(float(x)) for x in values.flat]


def _with_value(start: str, cell: Cell) -> str:
    numbers = _numbers(cell.value)
    return _listed(f"{start}c(", numbers) if cell.axis else start + numbers[0]


def _unfollowed(program: Program) -> Iterator[str]:
    """A test of each input that a stored value rests on, and cannot follow."""
    stale = {other: cell for cell in program.inputs[::-1] for other in program.unfollowed(cell)}
    for cell in filter(stale.__contains__, program.inputs):
        start = f'must_stay("{cell.identifier}", {_string(stale[cell].name)}, '
        yield _with_value(start, cell) + ")"


def _check(cell: Cell, ranges: Mapping[Cell, Bound], indent: str) -> Iterator[str]:
    if bound := ranges.get(cell):
        limits = [number(x) if np.isfinite(x) else str(x).title() for x in bound[1:4]]
        texts = map(_string, filter(None, (bound.name, bound.remedy)))
        yield _listed(f"{indent}must_lie_in(", [cell.identifier, *limits, *texts])


def _body(cells: list[Cell], ranges: Mapping[Cell, Bound]) -> Iterator[str]:
    """Values and cohorts, then tests, then pathways, except where one must wait for another."""
    for cell in (cell for cell in cells if not cell.formula):
        yield from _check(cell, ranges, "  ")
    cells = [cell for cell in cells if cell.formula]
    loops: dict[Axis, list[Cell]] = {}
    stages: dict[Cell | Axis, int] = {}
    for cell in cells:
        own = {JOINT: 1, PATHWAYS: 2}.get(str(cell.home), 0)
        stages[cell] = max([own, *(stages.get(other, 0) for other in reads(cell))])
        if isinstance(axis := cell.home, Axis) and axis.kind in (CYCLES, ROUNDS):
            loops.setdefault(axis, []).append(cell)
            stages[axis] = max(stages.get(axis, 0), stages[cell])
            stages[cell] = stages[axis]
    firsts = {next((c for c in own if not c.axis), own[-1]): own for own in loops.values()}
    loop_of = {cell: first for first, own in firsts.items() for cell in own}
    steps: dict[Cell, None] = {}

    def add(step: Cell) -> None:
        """After all that it reads. A programme adds to a cohort's loop once that has totals."""
        if step not in steps:
            read = (other for cell in firsts.get(step, [step]) for other in reads(cell))
            for other in dict.fromkeys(loop_of.get(each, each) for each in read if each.formula):
                if other is not step:
                    add(other)
            steps[step] = None

    for step in sorted(
        (c for c in cells if c in firsts or c not in loop_of), key=stages.__getitem__
    ):
        add(step)

    def heading(cell: Cell) -> str:
        if isinstance(home := cell.home, Axis) and home.kind in _HEADINGS:
            return f"{_HEADINGS[home.kind]} {home.name}"
        if home == BUDGET:
            return BUDGET
        if PROGRAMMES in (home, cell.group):
            return PROGRAMMES
        if cell.home in (PATHWAYS, ""):
            return f"Strategy: {cell.group}" if cell.in_strategy else "Amounts and people"
        return "Chances of test results" if cell.home == JOINT else "Values"

    for title, part in groupby(steps, heading):
        yield ""
        yield from _comment(f"-- {title}", "  ")
        for cell in part:
            if cell in firsts and getattr(cell.home, "kind", "") == ROUNDS:
                yield from _function(firsts[cell], ranges)
            elif cell in firsts:
                yield from _loop(firsts[cell], ranges)
            else:
                yield from _assignment(cell, ranges, "  ")


def _loop(cells: list[Cell], ranges: Mapping[Cell, Bound]) -> Iterator[str]:
    axis = cells[0].axis
    assert axis and axis.horizon
    trace, totals = [c for c in cells if c.start], [c for c in cells if is_op(c.formula, "total")]
    for cell in trace:
        yield _wrapped(f"  {cell.identifier} <- {_code(cell.start)}")
    yield from (f"  {cell.identifier} <- 0" for cell in totals)
    lists = [cell for cell in cells if isinstance(cell.formula, Call)]
    yield from (f"  {cell.identifier} <- list()" for cell in lists)
    yield f"  for (cycle in seq_len(round({_code(axis.horizon)}[1]))) {{"
    if trace:
        yield _listed("    before <- mget(c(", [f'"{cell.identifier}"' for cell in trace]) + ")"
    for cell in cells:
        if cell in totals:
            yield f"    {cell.identifier} <- {cell.identifier} + {reads(cell)[0].identifier}"
        elif cell in lists:
            yield _wrapped(f"    {cell.identifier}[[cycle]] <- {_code(cell.formula)}")
        else:
            yield from _assignment(cell, ranges, "    ")
    yield "  }"


def _function(cells: list[Cell], ranges: Mapping[Cell, Bound]) -> Iterator[str]:
    """A round that reads a clock."""
    for result in (cell for cell in cells if not cell.axis):
        yield f"  {result.identifier} <- function(cycle) {{"
        for cell in (cell for cell in cells if cell.axis):
            yield from _assignment(cell, ranges, "    ")
        yield _wrapped(f"    {_code(result.formula)}")
        yield "  }"


def _assignment(cell: Cell, ranges: Mapping[Cell, Bound], indent: str) -> Iterator[str]:
    if cell.written:
        about = [cell.written.label, cell.written.source and f"Source: {cell.written.source}"]
        about += ["CONFIDENTIAL"] * cell.written.confidential
        yield from _comment("; ".join(filter(None, about)), indent)
    elif cell.in_strategy and cell.axis:
        yield from _comment("| " * cell.level + cell.name, indent)
    if cell.axis and cell.axis.kind == ROWS and cell.axis.keys:
        code = (
            f"by_row({cell.axis.keys.identifier}, function(row) {_code(cell.formula, cell.axis)})"
        )
    else:
        code = _code(cell.formula)
    yield _wrapped(f"{indent}{cell.identifier} <- {code}")
    yield from _check(cell, ranges, indent)


def _code(formula: Term | None, rows: Axis | None = None) -> str:
    def name(cell: Cell) -> str:
        return f"column({cell.identifier}, row)" if rows and cell.axis is rows else cell.identifier

    def special(term: Op) -> str | None:
        if isinstance(term, Picked):  # R holds all of a column's points at once
            source = term.args[0]
            return f"({notation(source)})" if isinstance(source, Op) else notation(source)
        if isinstance(term, Call):
            keys = [f"{_key(key)} = " for key in term.keys] or [""] * len(term.args)
            given = (key + notation(arg) for key, arg in zip(keys, term.args, strict=True))
            return f"{term.name}({', '.join(given)})"
        if term.name == "by_state" and len({arg.key for arg in term.args}) == 1:
            return f"each_state({notation(term.args[0])})"
        return None

    notation = Notation(_TEMPLATES, name, special, {}, " ")
    assert formula
    return notation(formula)


def _key(text: str) -> str:
    """The name of an argument, which may be a user's text."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", text)[:LONGEST_NAME]
    is_a_word = re.fullmatch(r"[a-z][a-z0-9_]*", plain) and plain not in R_WORDS.split()
    return plain if is_a_word else f"`{plain}`"


def _listed(start: str, items: list[str]) -> str:
    return _joined(start, [f"{item}," for item in items[:-1]] + [f"{items[-1]})"], first="")


def _wrapped(line: str) -> str:
    """R reads on past the end of a line only if that ends in an operator or a comma."""
    start, *others = re.split(r"(?<=[-+*/,]) ", line)
    return _joined(start, others, first=" ")


def _joined(start: str, parts: list[str], *, first: str) -> str:
    lines, indent = [start], " " * (len(start) - len(start.lstrip()) + 2)
    for at, part in enumerate(parts):
        if len(lines[-1]) + len(part) >= WIDTH:
            lines.append(indent + part)
        else:
            lines[-1] += (" " if at else first) + part
    return "\n".join(lines)


def _comment(text: str, indent: str = "") -> list[str]:
    """A user's text, in which nothing can end the comment."""
    words = "".join(" " if unicodedata.category(c)[0] in "CZ" else c for c in text).split()
    lines: list[str] = []
    for word in words:
        if not lines or len(lines[-1]) + len(word) >= WIDTH:
            lines.append(f"{indent}#")
        lines[-1] += f" {word}"
    return lines


def _string(text: str) -> str:
    """In ASCII, which R reads alike in every locale."""

    def escaped(match: re.Match[str]) -> str:
        character = match[0]
        return f"\\{character}" if character in '"\\' else f"\\U{{{ord(character) or 32:x}}}"

    return '"' + re.sub(r'[^ -~]|["\\]', escaped, text) + '"'


def _draws(inputs: list[Cell], prefix: str) -> dict[str, Array]:
    """Row 0 holds the means, against which the script tells whether an input has been changed."""
    columns = {}
    for cell in inputs:
        if cell.draws is not None:
            table = np.column_stack([np.atleast_1d(cell.value), np.atleast_2d(cell.draws)])
            for at, row in enumerate(table, 1):
                columns[prefix + cell.identifier + (f".{at}" if cell.axis else "")] = row
    return columns


def _results(program: Program) -> dict[str, Array]:
    count, unknown = len(program.results), np.full(program.run.simulation.size + 1, np.nan)
    return {
        f"dxecon.{MEASURES[at // count]}.{at % count + 1}": np.r_[mean, draws]
        if draws.size
        else unknown
        for at, (_, _, mean, draws) in enumerate(program.stored)
    }
