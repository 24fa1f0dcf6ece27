"""The cells of a model in the order in which they can be computed, each under a name of its own."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dxecon.display import sentence_case
from dxecon.export.cells.terms import Axis, Cell, Op, Term, cells_in, op
from dxecon.graph.expressions.nodes import NoFormulaError
from dxecon.graph.streams import Array

INPUTS, FORMULAS, JOINT, PATHWAYS, CHECKS = (
    "Inputs",
    "Formulas",
    "Joint probabilities",
    "Pathways",
    "Checks",
)
EXPORT_AGAIN = "Make that change in dxecon, and export again."
# A formula this large is within Excel's 8,192 characters and 64 levels, and R's 50 levels.
LONGEST_NAME, LARGEST, DEEPEST, MOST_ARGUMENTS = 64, 130, 16, 40
LONGEST_SYMBOL = 40  # a longer name counts as two
# R's own words, Excel's own names, and those that the script and the workbook use.
R_WORDS = "if else repeat while function for in next break"
_RESERVED = (
    f"{R_WORDS} true false null inf nan na na_integer_ "
    "na_real_ na_character_ na_complex_ at_means before cycle draw drawn dxecon inputs n row wtp "
    "by_state by_strategy each_state over_draws over_states must_lie_in "
    "in_state over_points natural_history follow_programme "
    "means counts_per draw_in_use chosen_case case_number rerun_psa psa_is_live "
    "inputs_changed print_area print_titles auto_open auto_close auto_activate auto_deactivate"
)
_LIKE_A_CELL = re.compile(r"(?i)[a-z]{1,3}\d+$|(r|c|rc)(\d|$)|[^a-z]|$")

Found = tuple[Array, Array | None]  # an input's value at the means, and any draws


class Ceiling(NamedTuple):
    """The most that a cell may be, if the cells as laid out are to give dxecon's answer."""

    cell: Cell
    most: float
    remedy: str


@dataclass
class Book:
    redact: bool  # each confidential input then stands as NaN
    in_loops: bool = False  # for R, which follows a programme by functions, at any size
    counting: tuple[str, str] | None = None  # the name and words of a count that stands for QALYs
    suffix: str = ""  # of the name of each calculation
    cells: list[Cell] = field(default_factory=list)
    ceilings: list[Ceiling] = field(default_factory=list)
    _taken: set[str] = field(default_factory=lambda: set(_RESERVED.split()))
    _counts: dict[str, int] = field(default_factory=dict)
    _known: dict[Hashable, Cell] = field(default_factory=dict)

    def __contains__(self, key: Hashable) -> bool:
        """Whether the input of this key has been made."""
        return key in self._known

    def identifier(self, text: str) -> str:
        """A name that both Excel, which ignores letter case, and R accept."""
        plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        stem = re.sub(r"[^A-Za-z0-9]+", "_", plain).strip("_")[:LONGEST_NAME]
        name = stem = f"x_{stem}" if _LIKE_A_CELL.match(stem) else stem
        while {name.lower(), f"{name.lower()}_live"} & self._taken:
            self._counts[stem] = self._counts.get(stem, 1) + 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken |= {name.lower(), f"{name.lower()}_live"}
        return name

    def reserve(self, identifiers: Iterable[str]) -> None:
        """Give these to no further cell."""
        self._taken |= {name.lower() for name in identifiers}

    def input(self, key: Hashable, cell: Cell, find: Callable[[], Found]) -> Cell:
        """The input of this `key`, made only once."""
        if key in self._known:
            return self._known[key]
        cell.hidden = cell.secret and self.redact
        cell.axis = cell.home if isinstance(cell.home, Axis) else None
        if cell.hidden:  # it is never computed, so it cannot get out
            value, cell.basis = np.full(cell.axis.size if cell.axis else (), np.nan), []
        else:
            value, cell.draws = find()
        # A spreadsheet keeps 15 digits, and a mean of 0.035 should read so.
        cell.value = np.array([float(f"{x:.15g}") for x in value.flat]).reshape(value.shape)
        self._known[key] = self._add(cell)
        return cell

    def constant(self, name: str, number: float, **about: Any) -> Cell:
        """An input that is a setting, not one of the graph's values."""
        return self.input(name, Cell(name, INPUTS, **about), lambda: (np.array(number), None))

    def named(
        self,
        name: str,
        formula: Term,
        owner: str = "",
        *,
        inherit: bool = True,
        stem: str = "",
        **about: Any,
    ) -> Cell:
        """A calculation, whose name says whose versions of values it follows."""
        inherited = (each for cell in cells_in(formula) if inherit for each in cell.owners)
        owners = tuple(dict.fromkeys(filter(None, (*inherited, owner))))
        if formula.axis and (sheet := formula.axis.name):  # its sheet says the rest
            owners = tuple(each for each in owners if each not in sheet.split(", "))
            name = re.sub(r"^\w+\.states\.", "", name.removeprefix(f"{sheet}."))
            stem = f"{sheet} {within(name, owners)}"
        about["identifier"] = stem or within(name.replace(".states.", "."), owners)
        home = about.pop("home", formula.axis or FORMULAS)
        return self.formula(within(name, owners), formula, home, owners=owners, **about)

    def formula(self, name: str, formula: Term, home: str | Axis, **about: Any) -> Cell:
        """The cell of this name and formula, made only once."""
        key = self._worded(name) + self.suffix, home, about.get("group"), formula.key
        if key not in self._known:
            self._known[key] = self.fill(Cell(name, home, **about), formula)
        return self._known[key]

    def fill(self, cell: Cell, formula: Term) -> Cell:
        cell.formula = self.fitted(formula, cell)
        cell.value, cell.axis = formula.value, formula.axis
        cell.secret |= formula.secret or bool(cell.written and cell.written.confidential)
        return self._add(cell)

    def limit(self, name: str, formula: Term, most: float, remedy: str) -> None:
        """Have the export stop, and give the remedy, if a change takes this past its most."""
        ceiling = Ceiling(self.formula(name, formula, CHECKS), most, remedy)
        if ceiling not in self.ceilings:
            self.ceilings.append(ceiling)

    def behind(self, roots: Iterable[Cell]) -> list[Cell]:
        """These cells and all that they read, in order."""
        found: set[Cell] = set()
        waiting = list(roots)
        while waiting:
            if (cell := waiting.pop()) not in found:
                found.add(cell)
                waiting += reads(cell)
        return [cell for cell in self.cells if cell in found]

    def _worded(self, text: str) -> str:
        if not self.counting:
            return text
        name, words = self.counting
        return in_other_words(text, name, words)

    def _add(self, cell: Cell) -> Cell:
        if cell.formula or cell.pasted:
            cell.name, cell.group, cell.identifier = map(
                self._worded, (cell.name, cell.group, cell.identifier)
            )
            cell.name = cell.name.removesuffix(self.suffix) + self.suffix
            cell.identifier += self.suffix if cell.identifier else ""
        cell.identifier = self.identifier(cell.identifier or cell.name)
        cell.size = 1 + (len(cell.identifier) > LONGEST_SYMBOL)
        self.cells.append(cell)
        return cell

    def fitted(self, formula: Term, owner: Cell) -> Term:
        """The formula with its parts in cells of their own, if it is too large for one."""
        if not isinstance(formula, Op) or (formula.size <= LARGEST and formula.depth <= DEEPEST):
            return formula
        if formula.name == "average":
            raise NoFormulaError("its formula is too long to average over the draws in one cell")
        args = list(formula.args)
        if formula.name in ("+", "min", "max") and len(args) > 2:
            step = max(2, min(MOST_ARGUMENTS, LARGEST // max(arg.size for arg in args) - 1))
            runs = [args[at : at + step] for at in range(0, len(args), step)]
            parts = [
                self._part(op(formula.name, *run) if run[1:] else run[0], owner) for run in runs
            ]
            return self.fitted(op(formula.name, *parts), owner) if parts[1:] else parts[0]
        parts = [self._part(arg, owner) for arg in args]
        return Op(formula.name, tuple(parts), formula.value, formula.axis)

    def _part(self, part: Term, owner: Cell) -> Term:
        if not isinstance(part, Op):
            return part
        home = owner.home if part.axis else FORMULAS
        name = f"Part of {owner.name.removeprefix('Part of ')}"
        identifier = f"{owner.identifier or owner.name}_part"
        return self.formula(
            name,
            part,
            home,
            group=owner.group,
            identifier=identifier,
            in_strategy=owner.in_strategy and home != FORMULAS,
        )


def within(name: str, owners: tuple[str, ...]) -> str:
    return f"{name} ({', '.join(owners)})" if owners else name


def in_other_words(text: str, name: str, plural: str) -> str:
    """Cells are laid out as for QALYs, whatever stands in their place."""
    text = re.sub(r"(?<=\.)qalys\b", lambda _: name, text)
    return re.sub(r"\bQALYs\b", lambda at: plural if at.start() else sentence_case(plural), text)


def reads(cell: Cell) -> list[Cell]:
    axis = cell.axis
    along = [*cells_in(axis.horizon), *cells_in(axis.keys)] if axis else []
    return [*cells_in(cell.formula), *cells_in(cell.start), *along]
