"""Cells' formulas in Excel's notation, with only functions that Excel 2016 has."""

from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from xlsxwriter.utility import xl_col_to_name

from dxecon.export.cells.terms import STATES, Cell, Op, Picked, Term
from dxecon.export.excel.pages import Page
from dxecon.export.notation import Notation
from dxecon.formulas.operations import OPERATIONS

DRAW, CASE = "draw_in_use", "case_number"  # the names of those that the model reads
THIS_ROW, ROW_ABOVE = "\x01", "\x02"  # a column's formula is written once, for all its rows
PICKED = "\x03"  # on each side of the number of a reference that is another in each row
_TEMPLATES = {
    **{name: operation.excel for name, operation in OPERATIONS.items()},
    "truth": "(1*({0}))",
    "undefined": "NA()",
    "at_means": f"({DRAW}=0)",
    "is_checked": f"IF(OR({DRAW}=0,inputs_changed>0),1,0)",
    "column": "{0}",
    "greatest": "MAX({all})",
}
_COMPARISONS = {"==": "=", "!=": "<>"}


class Spot(NamedTuple):
    """Where a cell's first value is. Its others follow to the right, by state, or else below."""

    page: Page
    row: int
    column: int
    name: str = ""


@dataclass
class Addresses:
    spots: dict[Cell, Spot] = field(default_factory=dict)
    draws: dict[Cell, str] = field(default_factory=dict)  # each uncertain input's stored block
    typed_over: dict[Cell, str] = field(default_factory=dict)  # that, or what replaces it

    def whole(self, cell: Cell) -> str:
        """The name or range of all of a cell's values."""
        page, row, column, name = self.spots[cell]
        size = cell.axis.size if cell.axis else 1
        across = cell.axis is not None and cell.axis.kind == STATES
        return name or page.at(row, column, *((1, size) if across else (size, 1)))

    def column(self, term: Term, top: int, size: int) -> list[str]:
        """The formula in each row of a column that starts at `top`."""
        picks: list[Picked] = []
        parts = self.formula(term, picks=picks).split(PICKED)
        each = [
            self._picked(picks[int(part)]) if at % 2 else repeat(part, size)
            for at, part in enumerate(parts)
        ]
        return [
            "".join(own).replace(THIS_ROW, str(row + 1)).replace(ROW_ABOVE, str(row))
            for row, own in enumerate(zip(*each, strict=True), top)
        ]

    def _picked(self, term: Picked) -> list[str]:
        starts: list[tuple[str, int | None]] = []
        for source in term.args:
            if isinstance(source, Cell) and source.axis:
                page, row, column, _ = self.spots[source]
                starts.append((page.prefix + xl_col_to_name(column), row + 1))
            else:
                starts.append((self.formula(source), None))
        found = []
        for which, row in zip(term.which.tolist(), term.rows.tolist(), strict=True):
            text, top = starts[which] if row >= 0 else ("0", None)
            found.append(text if top is None else f"{text}{top + row}")
        return found

    def formula(self, term: Term, state: int = 0, picks: list[Picked] | None = None) -> str:
        """In one true state. A column's has marks for its rows, and adds its `picks` to a list."""

        def one(cell: Cell, row_mark: str = THIS_ROW) -> str:
            page, row, column, _ = self.spots[cell]
            if not cell.axis:
                return self.whole(cell)
            if cell.axis.kind == STATES:
                return f"{page.prefix}{xl_col_to_name(column + state)}{row + 1}"
            return f"{xl_col_to_name(column)}{row_mark}"

        def special(found: Op) -> str | None:
            if isinstance(found, Picked) and picks is not None:
                picks.append(found)
                return f"{PICKED}{len(picks) - 1}{PICKED}"
            first, *others = found.args or [found]
            match found.name:
                case "by_state":
                    return _closed(notation, found.args[state])
                case "average":
                    mean = f"AVERAGE({self._over_draws(first, notation)})"
                    return f"IF({DRAW}=0,{mean},{notation(first)})"
                case "mean" if isinstance(first, Cell):
                    return first.identifier
                case "is_case":
                    tests = [f"{CASE}={notation(number)}" for number in found.args]
                    return f"OR({','.join(tests)})" if others else tests[0]
            if not isinstance(first, Cell) or not (axis := first.axis):
                return None
            column = self.whole(first)
            match found.name, others:
                case "before", _:
                    return one(first, ROW_ABOVE)
                case "dot", [Cell() as second]:
                    return f"SUMPRODUCT({column},{self.whole(second)})"
                case "in_state", [number]:
                    page, row, left, _ = self.spots[first]
                    return page.at(row, left + int(number.value) - 1)
                case "row", [number]:
                    page, row, left, _ = self.spots[first]
                    return page.at(row + int(number.value), left)
                case "lowest", _:
                    return f"MIN({column})"
                case "total", _ if axis.keys and axis.horizon:
                    last = f"ROUND({notation(axis.horizon)},0)"
                    total = f'SUMIF({self.whole(axis.keys)},"<="&{last},{column})'
                    return f"IF({last}>{axis.size},NA(),{total})"
                case "total" | "over_points", _:
                    return f"SUM({column})"
                case "lookup", [Cell() as values, at]:
                    key = f"MAX({notation(at)}+1E-9,MIN({column}))"
                    return f"INDEX({self.whole(values)},MATCH({key},{column},1))"
                case "next_key", [at]:
                    passed = f"SUMPRODUCT(1*({column}<={_closed(notation, at)}))"
                    return f"INDEX({column},MIN({passed}+1,{axis.size}))"
                case "within", [at]:
                    key = notation(at)
                    return f"AND({key}>=MIN({column})-1E-9,{key}<=MAX({column})+1E-9)"
            return None

        notation = Notation(_TEMPLATES, one, special, _COMPARISONS)
        if isinstance(term, Op) and term.name == "by_state":
            term = term.args[state]
        return notation(term)

    def _over_draws(self, term: Term, plain: Notation) -> str:
        """For all draws at once, where MIN and MAX would take in the whole column."""

        def special(found: Op) -> str | None:
            if found.name == "column" and isinstance(cell := found.args[0], Cell):
                return self.typed_over[cell]
            if not found.axis:
                return _closed(plain, found)
            if found.name not in ("min", "max"):
                return None
            best, *others = map(notation, found.args)
            for other in others:
                best = f"IF({best}{'<' if found.name == 'min' else '>'}{other},{best},{other})"
            return best

        templates = _TEMPLATES | {"expit": "(1/2+TANH({p[0]}/2)/2)"}  # EXP could overflow
        notation = Notation(templates, plain.cell, special, _COMPARISONS)
        return notation(term)


def _closed(notation: Notation, term: Term) -> str:
    return (
        f"({notation(term)})"
        if isinstance(term, Op) or (term.value < 0 and not isinstance(term, Cell))
        else notation(term)
    )
