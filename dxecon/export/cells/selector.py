"""Scenarios and subgroups within the base case's cells, where a selector chooses among them.

A variant's cell is matched with the base case's of the same name, whose formula then follows the
selector wherever the two differ. A cell with no match, such as one of a longer trace, is added as
it is. What is added always holds its own variant's values, so it reads no cell that is switched.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np

from dxecon.errors import listed
from dxecon.export.cells import Program
from dxecon.export.cells.book import CHECKS, FORMULAS, INPUTS, JOINT, PATHWAYS, Ceiling, reads
from dxecon.export.cells.terms import ROWS, STATES, Axis, Cell, Number, Op, Picked, Term, is_op, op
from dxecon.export.cells.variants import Variant
from dxecon.formulas.operations import OPERATIONS

SWITCHED = "Inputs that a scenario or subgroup replaces"
Versions = dict[int, Term]  # by the number of the case. The base case's is 1
Slot = tuple[Cell | Axis, str]  # what has a term, and that attribute


def with_selector(base: Program, variants: list[Variant]) -> Program:
    """The base case, made to give each variant's results too. Both are changed in place."""
    if not variants:
        return base
    versions: dict[Slot, Versions] = {}
    cases = [_Case(base, variant, number, versions) for number, variant in enumerate(variants, 2)]
    checks, ceilings = list(base.checks), list(base.book.ceilings)
    for case in cases:
        case.note_versions()
        checks += case.further_checks()
        base.book.ceilings += case.further_ceilings(ceilings)
    _mark_unused(base, cases)
    switched = _switch(base, versions)
    own = [cell for case in cases for cell in case.added(switched)]
    further = [*(cell for pair in checks for cell in pair), *(c.cell for c in base.book.ceilings)]
    cells = base.book.behind([*base.cells, *own, *further])
    while not base.redact and (hidden := [c for c in cells if _rests_on_secret(c)]):
        for cell in hidden:
            cell.secret = True
    return replace(base, cells=cells, checks=checks)


def _rests_on_secret(cell: Cell) -> bool:
    return not cell.secret and any(other.secret for other in reads(cell))


@dataclass
class _Case:
    base: Program
    variant: Variant
    number: int
    versions: dict[Slot, Versions]
    axes: dict[Axis, Axis] = field(default_factory=dict)  # each of its own that has a match
    matches: dict[Cell, Cell] = field(default_factory=dict)
    needed: list[Cell] = field(default_factory=list)  # its cells that have none, but are read

    def __post_init__(self) -> None:
        self.own, self.shared = self.variant.program, self.variant.shared
        theirs = dict(_named_axes(self.base.cells))
        for key, axis in _named_axes(self.own.cells):
            if match := theirs.get(key):
                self.axes[axis] = match
        named, taken = dict(_named(self.base.cells, {})), set(self.shared.values())
        for key, cell in _named(self.own.cells, self.axes):
            if key in named and cell not in self.shared and named[key] not in taken:
                self.matches[cell] = named[key]
        order = {cell: at for at, cell in enumerate(self.base.cells)}
        while unfit := [cell for cell in self.own.cells if not self._fits(cell, order)]:
            for cell in unfit:
                self.matches.pop(cell, None)
                if _is_column(cell) or (cell.axis and not cell.formula):
                    self.axes.pop(cell.axis, None)  # type: ignore[arg-type]

    def _fits(self, cell: Cell, order: Mapping[Cell, int]) -> bool:
        """Whether its match, or its lack of one, can stand. A sheet's columns go together."""
        sheet = cell.home if isinstance(cell.home, Axis) else None
        if (match := self.matches.get(cell)) is None:
            is_needed = _is_column(cell) or not (cell.formula or cell in self.shared)
            return not (is_needed and cell.axis in self.axes)
        if sheet and (sheet not in self.axes or not cell.formula):
            return False
        if not np.array_equal(cell.filled, match.filled):  # type: ignore[arg-type]
            return False
        if _is_counter(cell) or _is_counter(match):
            return _is_counter(cell) == _is_counter(match) and (cell.value == match.value).all()
        # A reference to a later cell could close a circle.
        read = (self.matches.get(other) for other in _read_now(cell.formula))
        return bool(cell.start) == bool(match.start) and all(
            order[other] < order[match] for other in read if other
        )

    def note_versions(self) -> None:
        """What each of the base case's cells and sheets is in this case."""
        for cell, match in self.matches.items():
            if cell.formula and not _is_counter(cell):
                self._note((match, "formula"), cell.formula)
            if cell.start:
                self._note((match, "start"), cell.start)
        for axis, other in self.axes.items():
            if axis.horizon:
                self._note((other, "horizon"), axis.horizon)
        counted = self.own.counted
        pairs = [(cell, counted[key]) for key, cell in self.base.counted.items() if key in counted]
        for name, results in self.base.results.items():
            pairs += zip(results, self.own.results[name], strict=True)
        for result, cell in pairs:
            if self.matches.get(cell) is not result:
                self._note((result, "formula"), cell)
        base, in_use = self.base, set(self.matches.values())
        budget = base.budget.cells if base.budget else []
        overall = [cell.overall for cell in base.cells if cell.overall]
        idle = dict.fromkeys([*budget, *base.shortfall, *overall], op("undefined"))
        if self.own.budget and self.own.budget.results:  # it has fewer years or strategies
            idle |= dict.fromkeys(budget, Number(0))
        idle |= {cell: Number(at) for pair in base.checks for at, cell in enumerate(pair)}
        for cell, instead in idle.items():
            if cell not in in_use:
                self.versions.setdefault((cell, "formula"), {}).setdefault(self.number, instead)

    def further_checks(self) -> Iterator[tuple[Cell, Cell]]:
        """Those that the base case does not make."""
        for lowest, everyone in self.own.checks:
            if lowest not in self.matches or everyone not in self.matches:
                yield self._only_here(lowest, 0), self._only_here(everyone, 1)

    def further_ceilings(self, known: list[Ceiling]) -> Iterator[Ceiling]:
        """The same. Those of the base case that it does not have are met."""
        own = {c._replace(cell=self.matches.get(c.cell, c.cell)): c for c in self.own.book.ceilings}
        for ceiling in (ceiling for ceiling in known if ceiling not in own):
            self.versions.setdefault((ceiling.cell, "formula"), {})[self.number] = Number(0)
        for matched, ceiling in own.items():
            if matched not in known:
                yield ceiling._replace(cell=self._only_here(ceiling.cell, 0))

    def _only_here(self, cell: Cell, otherwise: float) -> Cell:
        self.needed.append(cell)
        formula = _choice(Number(otherwise), {self.number: cell})
        return self.base.book.fill(Cell(self._titled(cell.name), CHECKS), formula)

    def _note(self, slot: Slot, term: Term) -> None:
        self.versions.setdefault(slot, {})[self.number] = _rebuilt(term, self._switched, self.axes)

    def _switched(self, cell: Cell, is_raw: bool) -> Cell:
        if cell in self.shared:
            return self.shared[cell]
        if is_raw or (match := self.matches.get(cell)) is None:
            self.needed.append(cell)
            return cell
        if not cell.formula:
            self.versions.setdefault((match, "input"), {})[self.number] = cell
        return match

    def added(self, switched: set[Cell]) -> list[Cell]:
        """Its cells that the workbook gains, made to read nothing that follows the selector."""
        axes = {own: match for own, match in self.axes.items() if own.kind in (ROWS, STATES)}
        found, sheets = set[Cell](), set[Axis]()
        waiting = [*self.variant.own, *self.needed]

        def fixed(cell: Cell, is_raw: bool = False) -> Cell:
            match = self.matches.get(cell)
            if match and cell.formula and match not in switched and not _is_column(cell):
                return match
            if cell not in self.shared:
                waiting.append(cell)
            return self.shared.get(cell, cell)

        while waiting:
            if (cell := waiting.pop()) not in found:
                found.add(cell)
                cell.formula = cell.formula and _rebuilt(cell.formula, fixed, axes)
                cell.start = cell.start and _rebuilt(cell.start, fixed, axes)
                for axis in (own for own in _axes([cell]) if own not in {*axes, *sheets}):
                    sheets.add(axis)
                    axis.name = self._titled(axis.name)
                    axis.about = f"For the {self.variant.kind} “{self.variant.name}” alone."
                    axis.horizon = axis.horizon and _rebuilt(axis.horizon, fixed, axes)
                    axis.keys = axis.keys and fixed(axis.keys)
        cells = [cell for cell in self.own.book.cells if cell in found]
        for cell in cells:
            self._adopt(cell, axes)
        return cells

    def _adopt(self, cell: Cell, axes: Mapping[Axis, Axis]) -> None:
        """Give it a name and a place among the base case's cells."""
        is_on_own_sheet = isinstance(cell.home, Axis) and cell.home not in axes
        if isinstance(cell.home, Axis):
            cell.home = axes.get(cell.home, cell.home)
        elif cell.home not in (INPUTS, FORMULAS, JOINT, PATHWAYS):
            cell.home = FORMULAS
        if not is_on_own_sheet:
            where = f"{cell.group}: " if cell.in_strategy and cell.axis else ""
            cell.name, cell.group = self._titled(where + cell.name), self.variant.title
        cell.axis, cell.overall = cell.axis and axes.get(cell.axis, cell.axis), None
        cell.in_strategy = False
        cell.identifier = self.base.book.identifier(f"{cell.identifier} case {self.number}")
        twins = {own.stands_for: twin.stands_for for own, twin in self.shared.items() if cell.basis}
        cell.basis = [twins.get(each, each) for each in cell.basis]
        self.base.book.cells.append(cell)

    def _titled(self, name: str) -> str:
        return f"{name} ({self.variant.name})"


def _switch(base: Program, versions: Mapping[Slot, Versions]) -> set[Cell]:
    """Have each term follow the selector. Gives the cells whose values then do."""
    book, chosen = base.book, {}
    for (cell, part), own in versions.items():
        if isinstance(cell, Cell) and part == "input":
            about = Cell(cell.name, FORMULAS, SWITCHED, f"{cell.identifier} chosen")
            chosen[cell] = book.fill(about, _choice(cell, own))
            about.secret = cell.secret

    def in_use(cell: Cell, is_raw: bool) -> Cell:
        return cell if is_raw else chosen.get(cell, cell)

    slots: list[Slot] = [(cell, part) for cell in base.cells for part in ("formula", "start")]
    slots += [(axis, "horizon") for axis in _axes(base.cells)]
    switched, readers = set(chosen.values()), dict[Cell, list[Cell]]()
    for slot in slots:
        owner, part = slot
        if (term := getattr(owner, part)) is None or (
            isinstance(owner, Cell) and _is_counter(owner)
        ):
            continue
        choice = _choice(term, versions.get(slot, {}))
        if choice is not term:
            switched |= {c for c in base.cells if c.axis is owner} if part == "horizon" else {owner}  # type: ignore[arg-type]
        term = _rebuilt(choice, in_use, {})
        setattr(owner, part, book.fitted(term, owner) if isinstance(owner, Cell) else term)
    for cell in book.behind(base.cells):
        for other in reads(cell):
            readers.setdefault(other, []).append(cell)
    waiting = list(switched)
    while waiting:
        new = [cell for cell in readers.pop(waiting.pop(), ()) if cell not in switched]
        switched.update(new)
        waiting += new
    return switched


def _choice(term: Term, versions: Versions) -> Term:
    """The base case's term, with a choice at the smallest parts that differ."""
    others = {number: own for number, own in versions.items() if own.key != term.key}
    if not others:
        return term
    if isinstance(term, Op) and all(_is_alike(own, term) for own in others.values()):
        parts = ({n: own.args[at] for n, own in others.items()} for at in range(len(term.args)))  # type: ignore[attr-defined]
        return Op(term.name, tuple(map(_choice, term.args, parts)), term.value, term.axis)
    cases: dict[Hashable, list[int]] = {}
    for number, own in others.items():
        cases.setdefault(own.key, []).append(number)
    for numbers in reversed(cases.values()):
        is_chosen = Op("is_case", tuple(map(Number, numbers)), np.array(0.0), None)
        term = Op("ifelse", (is_chosen, others[numbers[0]], term), term.value, term.axis)
    return term


def _is_alike(term: Term, other: Op) -> bool:
    """Whether both are one operation, which takes each of its arguments as a single number."""
    if not is_op(term, other.name) or other.name not in (*OPERATIONS, "by_state"):
        return False
    return len(term.args) == len(other.args)  # type: ignore[attr-defined]


def _rebuilt(term: Term, cell: Callable[[Cell, bool], Cell], axes: Mapping[Axis, Axis]) -> Term:
    """With other cells and axes. `cell` is told if an input's own draws or mean are meant."""
    if isinstance(term, Cell):
        return cell(term, False)
    if not isinstance(term, Op):
        return term
    found = copy(term)
    found.axis = term.axis and axes.get(term.axis, term.axis)
    if term.name in ("column", "mean") and isinstance(term.args[0], Cell):
        found.args = (cell(term.args[0], True),)
    else:
        found.args = tuple(_rebuilt(arg, cell, axes) for arg in term.args)
    return found


def _read_now(term: Term | None) -> Iterator[Cell]:
    """The cells that a term reads, but for those in another row of a column."""
    if isinstance(term, Cell):
        yield term
    elif isinstance(term, Op) and term.name != "before":
        own_rows = term.axis if isinstance(term, Picked) else None
        for arg in (arg for arg in term.args if not (own_rows and arg.axis is own_rows)):
            yield from _read_now(arg)


def _named(cells: list[Cell], axes: Mapping[Axis, Axis]) -> Iterator[tuple[Hashable, Cell]]:
    """Each with what tells it from the others of its model."""
    seen = Counter[Hashable]()
    for cell in cells:
        home = axes.get(cell.home, cell.home) if isinstance(cell.home, Axis) else cell.home
        strategy = cell.group if cell.in_strategy else ""
        key = cell.name, home, strategy, not cell.formula, cell.axis and cell.axis.kind
        seen[key] += 1
        yield (key, seen[key]), cell


def _axes(cells: Iterable[Cell]) -> list[Axis]:
    found = (own for cell in cells for own in (cell.axis, cell.home) if isinstance(own, Axis))
    return list(dict.fromkeys(found))


def _named_axes(cells: Iterable[Cell]) -> Iterator[tuple[Hashable, Axis]]:
    """Each with what tells it from the others of its model, though two may have one name."""
    seen = Counter[Hashable]()
    for axis in _axes(cells):
        seen[key := (axis.kind, axis.name, axis.size)] += 1
        yield (key, seen[key]), axis


def _is_column(cell: Cell) -> bool:
    """Whether its formula reads others in the same row of a sheet that is not a table."""
    return cell.axis is not None and cell.axis.kind not in (ROWS, STATES)


def _is_counter(cell: Cell) -> bool:
    """Whether a sheet holds its numbers, and not a formula."""
    return is_op(cell.formula, "cycle") or is_op(cell.formula, "point")


def _mark_unused(base: Program, cases: list[_Case]) -> None:
    for axis in _axes(base.cells):
        if names := [case.variant.name for case in cases if axis not in case.axes.values()]:
            axis.about += f" It is not used in {listed(f'“{name}”' for name in names)}."
