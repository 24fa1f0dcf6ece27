"""The budget impact over all its years, as one input moves at a time."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dxecon.decision.planning.plans import WRITTEN_YEAR, YEAR
from dxecon.decision.structure import Structure
from dxecon.errors import InputError, plural
from dxecon.graph.expressions.nodes import Expression, apply
from dxecon.graph.expressions.substitution import given
from dxecon.graph.named_values import Definition
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.planning.budget import Spending, budget_of
from dxecon.psa.results.result import Result
from dxecon.psa.sensitivity.input_groups import FIXED_SPREAD
from dxecon.psa.sensitivity.one_way import FIXED, Bar, Outcome, bars
from dxecon.psa.simulation import computed_once

logger = logging.getLogger(__name__)

FACTORS = np.array([1 - FIXED_SPREAD, 1 + FIXED_SPREAD])
COLUMNS = ["input", "label", "joint", "low", "high", "at_low", "at_high", "at_means", "fixed"]


@computed_once
def budget_tornado(run: Evaluation) -> Result:
    structure, budget = run.structure, budget_of(run.structure)

    def impact(scope: Scope) -> Array:
        current, proposed = Spending(structure, scope).totals().sum(axis=1)
        return proposed - current

    logger.info("Varying each input of the budget in turn")
    base, notes, forecasts = impact(run.at_means).item(), list[str](), _fixed_forecasts(structure)
    used = structure.graph.behind([*budget.names, *structure.people.names])
    used = used.union(*(structure.reads[name] for name in budget.strategies))
    found = [*bars(run, used.difference(*forecasts.values()), impact, notes)]
    found += _forecast_bars(run, forecasts, impact, notes)
    rows = [(*bar.cells(bar.found), base, bar.kind == FIXED) for bar in found]
    table = pd.DataFrame(rows, columns=COLUMNS)
    ends = table[["at_low", "at_high"]].to_numpy(float)
    table = table[~np.isclose(ends, base, rtol=1e-9, atol=1e-6).all(axis=1)]  # as utilities are
    table = table.iloc[np.argsort(-(table["at_high"] - table["at_low"]).abs(), kind="stable")]
    title = f"Budget impact over {plural(budget.years, 'year')}, as each input varies"
    return run.result("budget_tornado", title, table.reset_index(drop=True), notes, (*COLUMNS[1:],))


def _fixed_forecasts(structure: Structure) -> dict[str, set[str]]:
    """The budget's lists and formulas of the year that hold only plain numbers; and their parts."""
    graph, found = structure.graph, {}
    for name in budget_of(structure).names:
        parts = (behind := graph.behind([name])) - {YEAR, WRITTEN_YEAR}
        if YEAR in behind and all(n.startswith(name) and not graph.values[n].random for n in parts):
            found[name] = parts
    return found


@dataclass(frozen=True, eq=False)
class _Scaled:
    """A definition times each of `FACTORS`, up to its most."""

    written: Definition
    most: float

    @property
    def inputs(self) -> frozenset[str]:
        return self.written.inputs

    def expression(self, scope: Scope) -> Expression:
        return apply("min", self.written.expression(scope) * given(FACTORS), self.most)


def _forecast_bars(
    run: Evaluation, names: Iterable[str], impact: Outcome, notes: list[str]
) -> Iterator[Bar]:
    """One bar for each, since a forecast that is too low in one year is so in the next."""
    graph = run.at_means.graph
    for name in names:
        value, label = graph.values[name], run.labels[name]
        scaled = replace(value, definition=_Scaled(value.definition, graph.ranges[name].high))
        try:
            found = impact(run.at_means.redefine({name: scaled}))
        except InputError:
            notes.append(f"{label} has no bar, as the shares would then not sum to 1.")
        else:
            yield Bar(name, f"{label} (factor on each year)", FIXED, FACTORS, found)
