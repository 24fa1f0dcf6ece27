"""The selector of scenarios and subgroups, and the sheet of dxecon's own results in each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dxecon.errors import listed, plural
from dxecon.export.cells import Program
from dxecon.export.cells.variants import Variant
from dxecon.export.excel.formulas import CASE
from dxecon.export.excel.pages import TOP, Formula, Page, digits
from dxecon.psa.results.frontier import incremental
from dxecon.spec.sections.analyses import BASE

CHOSEN = "chosen_case"
LONGEST_CHOICE = 200  # characters. A list takes 255


class Stored(NamedTuple):
    """One of dxecon's results."""

    value: Any
    is_secret: bool


def at_the_means(program: Program) -> dict[str, Stored]:
    """The results with which a workbook's are compared, by name."""
    found = {name: Stored(mean, cell.secret) for name, cell, mean, _ in program.stored}
    names = list(program.results)
    means = np.array([own.value for own in found.values()]).reshape(2, -1)
    if not np.isnan(means).any() and not program.run.effect.is_none:
        table = incremental(names, *means)[0].set_index("strategy").loc[names]
        for word in ("status", "icer"):
            for name, value in table[word].items():
                found[f"{word}.{name}"] = Stored("" if pd.isna(value) else value, program.is_secret)
    if (budget := program.budget) and budget.results:
        cells = (cell for row in budget.results.values() for cell in row)
        for cell, mean in zip(cells, budget.stored.flat, strict=True):
            found[cell.name] = Stored(mean, budget.is_secret)
    for count in program.counts.counts.values() if program.counts else ():
        for cell, mean in zip(count.cells, count.stored, strict=True):
            found[cell.name] = Stored(mean, cell.secret)
    return found


def _of_the_psa(program: Program) -> dict[str, Stored]:
    return {
        name: Stored(draws.mean() if draws.size else np.nan, cell.secret)
        for name, cell, _, draws in program.stored
    }


@dataclass
class Cases:
    """The base case and each variant. Make it before `with_selector` changes their cells."""

    base: Program
    variants: list[Variant]
    _rows: dict[str, str] = field(default_factory=dict)  # each result's range, once it is written

    def __post_init__(self) -> None:
        programs = [self.base, *(variant.program for variant in self.variants)]
        self.means = list(map(at_the_means, programs))
        budget = self.base.budget.results if self.base.budget else {}
        for program, means in zip(programs, self.means, strict=True):
            if program.budget and program.budget.results:  # a shorter one has nothing later
                for cell in (cell for row in budget.values() for cell in row):
                    means.setdefault(cell.name, Stored(0.0, is_secret=False))
        self.psa = list(map(_of_the_psa, programs))
        self.holds_secret = any(program.holds_secret for program in programs)
        names = [BASE, *(variant.name for variant in self.variants)]
        self.choices = [f"{at}. {name}"[:LONGEST_CHOICE] for at, name in enumerate(names, 1)]

    def expected(self, name: str) -> Any:
        """What a cell holds to give dxecon's result at the means, in the chosen case."""
        value = self.means[0][name].value
        return Formula(f"INDEX({self._rows[name]},{CASE})", value) if self.variants else value

    def note_years(self, page: Page) -> None:
        """On the budget's sheet, whose years are those of the base case."""
        assert self.base.budget
        shown, text = self.base.budget.stored.shape[1], '""'
        lengths: dict[int, list[str]] = {}
        for at, own in enumerate((variant.program.budget for variant in self.variants), 2):
            if own and (years := own.stored.shape[1]) != shown:
                lengths.setdefault(years, []).append(f"{CASE}={at}")
        for years, tests in lengths.items():
            rest = "later years are 0" if years < shown else f"only the first {shown} are here"
            note = f"The chosen case has a budget of {plural(years, 'year')}, so {rest}."
            text = f'IF(OR({",".join(tests)}),"{note}",{text})'
        if lengths:
            page.put(TOP - 1, 0, Formula(text, ""), "alert")

    def write(self, page: Page, results: Page, row: int) -> None:
        """The sheet, and the selector in this row of the results."""
        count = len(self.choices)
        page.widths(38, *[24] * count)
        page.header(TOP, ["", *self.choices], range(1, count + 1))
        page.sheet.freeze_panes(TOP + 1, 1)
        page.row(TOP + 1, ["Kind", "", *(own.kind for own in self.variants)], "right")
        changes = (listed(own.changes, most=12) for own in self.variants)
        page.row(TOP + 2, ["What it replaces", "", *changes], "wrap right")
        for at, title in enumerate(("Kind", "What it replaces"), TOP + 1):
            page.put(at, 0, title)
        top = _block(page, TOP + 4, "dxecon's results, with each input at its mean", self.means)
        self._rows = {
            name: page.at(at, 1, 1, count) for at, name in enumerate(self.means[0], TOP + 5)
        }
        top = _block(page, top + 1, "dxecon's results, as means of the PSA", self.psa)
        page.put(top + 1, 0, "The number of the chosen case", "bold")
        number = f'VALUE(LEFT({CHOSEN},FIND(".",{CHOSEN}&".")-1))'
        page.put(top + 1, 1, Formula(number, 1))
        page.define(CASE, top + 1, 1)
        results.put(row, 0, "Scenario or subgroup", "bold")
        results.put(row, 1, self.choices[0], "input")
        results.define(CHOSEN, row, 1)
        choices = {"validate": "list", "source": f"={page.at(TOP, 1, 1, count)}"}
        results.sheet.data_validation(row, 1, row, 1, choices)


def _block(page: Page, row: int, title: str, cases: Sequence[Mapping[str, Stored]]) -> int:
    """Returns the first row that is free."""
    page.band(row, title, len(cases) + 1)
    for name in cases[0]:
        page.put(row := row + 1, 0, name, "wrap")
        for column, own in enumerate(cases, 1):
            value, is_secret = own.get(name, Stored(np.nan, is_secret=False))
            style = "right" if isinstance(value, str) else digits(value)
            shown = Formula('""', "") if isinstance(value, str) and not value else value
            page.put(row, column, shown, f"stored {style}" + " secret" * is_secret)
    return row + 1
