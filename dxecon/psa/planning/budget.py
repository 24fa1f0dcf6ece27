"""What two mixes of strategies cost in each year, undiscounted. Arrays are (year, row).

The cost in year t is the sum, over strategies s and years of entry e up to t, of
people_e x share_es x c_s(t - e), where c_s(k) is one entrant's cost k years after entering
(Sullivan et al., Value in Health 2014;17:5).
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from dxecon.decision.pathways.versions import naming_withs
from dxecon.decision.planning.accrual import add_to
from dxecon.decision.planning.plans import Budget
from dxecon.decision.planning.profiles import Profile, profile_of, refuse_untimed
from dxecon.decision.structure import Structure
from dxecon.errors import InputError, listed
from dxecon.formulas.formula import DISCOUNT_RATE
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.net_benefit import interval, mean
from dxecon.psa.results.result import Result
from dxecon.psa.simulation import computed_once
from dxecon.spec.sections.planning import AT_ENTRY, CURRENT, MIXES, PROPOSED

K = TypeVar("K", bound=Hashable)
COLUMNS = [*MIXES, "impact", "lower", "upper"]
UNCATEGORISED = "other"


def budget_of(structure: Structure) -> Budget:
    if not structure.plans.budget:
        raise InputError(
            "The model has no `budget`. Add one, with its `people` and the mixes `current` and "
            "`proposed`."
        )
    return structure.plans.budget


def overlaid(entrants: Array, each: Array) -> Array:
    """What falls in each year, if each entrant brings `each` in the years since entering."""
    found = np.zeros(np.broadcast_shapes(entrants.shape, each.shape))
    for since in np.flatnonzero(each.any(axis=-1)):
        found[since:] += entrants[: len(found) - since] * each[since]
    return found


@dataclass(frozen=True)
class Spending:
    """A model's budget under one set of values."""

    structure: Structure
    scope: Scope
    people: Array | None = None  # who enter, if they are not all of the budget's own

    @cached_property
    def budget(self) -> Budget:
        return budget_of(self.structure)

    @cached_property
    def entrants(self) -> dict[str, dict[str, Array]]:
        """By mix, and then by strategy."""
        budget = self.budget
        people = budget.entrants(self.scope) if self.people is None else self.people
        return {
            key: {name: people * share for name, share in budget.shares(key, self.scope).items()}
            for key in MIXES
        }

    @cached_property
    def profiles(self) -> dict[str, Profile]:
        found = {}
        for strategy in self.budget.strategies:
            with naming_withs(self.structure, strategy):
                found[strategy] = profile_of(self.structure, strategy, self.scope, self.budget)
        refuse_untimed(self.structure, self.budget, _typed(found))
        return found

    def totals(self) -> Array:
        """The cost of each mix: (mix, year, row)."""
        none = np.zeros((self.budget.years, 1))
        return self.split(lambda own: {"": sum(own.costs.values(), none)})[""]

    def split(self, parts: Callable[[Profile], Mapping[K, Array]]) -> dict[K, Array]:
        """Each of some parts of an entrant's profile, over all entrants: (mix, year, row)."""
        found: dict[K, Array] = {}
        for is_own, mix in zip(np.eye(len(MIXES)), self.entrants.values(), strict=True):
            for strategy, entrants in mix.items():
                for key, each in parts(self.profiles[strategy]).items():
                    add_to(found, key, is_own[:, None, None] * overlaid(entrants, each))
        return found


def _typed(profiles: Mapping[str, Profile]) -> list[str]:
    return list(dict.fromkeys(name for own in profiles.values() for name in own.typed))


def compared(mixes: Array) -> pd.DataFrame:
    """From (mix, line, row): each line's means, and the 95% interval of its impact."""
    current, proposed = mixes
    impact = proposed - current
    columns = (mean(current), mean(proposed), mean(impact), *interval(impact))
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))


def by_year(mixes: Array, **labels: object) -> pd.DataFrame:
    table = compared(mixes)
    return pd.DataFrame({**labels, "year": table.index + 1, **table})


def in_all(mixes: Array, **labels: object) -> pd.DataFrame:
    """One row, of all the years together."""
    whole = mixes.sum(axis=1, keepdims=True)
    impact = whole[1] - whole[0]
    more = {"impact_error": monte_carlo_error(impact), "probability_saving": (impact < 0).mean()}
    return pd.DataFrame({**labels, "years": mixes.shape[1], **compared(whole), **more})


def _stacked(parts: Mapping[str, Array], column: str) -> pd.DataFrame:
    tables = [by_year(mixes, **{column: key}) for key, mixes in parts.items() if mixes.any()]
    if not tables:
        return pd.DataFrame(columns=[column, "year", *COLUMNS])
    return pd.concat(tables, ignore_index=True)


def _grouped(profile: Profile, key: Callable[[str, str], str]) -> dict[str, Array]:
    found: dict[str, Array] = {}
    for (stage, category), amounts in profile.costs.items():
        add_to(found, key(stage, category or UNCATEGORISED), amounts)
    return found


@computed_once
def budget(run: Evaluation) -> Result:
    spending = Spending(run.structure, run.scope)
    totals, years = spending.totals(), np.arange(spending.budget.years) + 1
    categories = spending.split(lambda own: _grouped(own, lambda _, category: category))
    stages = spending.split(lambda own: _grouped(own, lambda stage, _: stage))
    entrants = {
        name: np.stack(
            [mean(mix.get(name, np.zeros((len(years), 1)))) for mix in spending.entrants.values()]
        )
        for name in spending.profiles
    }
    each = [
        pd.DataFrame(
            {
                "strategy": name,
                "year": years,
                CURRENT: entrants[name][0],
                PROPOSED: entrants[name][1],
                "cost_per_entrant": mean(sum(own.costs.values(), np.zeros((len(years), 1)))),
            }
        )
        for name, own in spending.profiles.items()
    ]
    return run.result(
        "budget",
        f"Budget impact in each year ({run.currency}, undiscounted)",
        by_year(totals),
        _notes(spending),
        total=in_all(totals),
        categories=_stacked(categories, "category"),
        stages=_stacked(stages, "stage"),
        counts=_stacked(spending.split(lambda own: own.uses), "counted"),
        entrants=pd.concat(each, ignore_index=True),
    )


def _notes(spending: Spending) -> list[str]:
    notes, budget = [], spending.budget
    if typed := listed(names, most=6) if (names := _typed(spending.profiles)) else "":
        later = " or, after a delay, in that of the visit" if spending.structure.delays else ""
        notes.append(
            f"Costs that are typed under `outcomes` fall whole in the year of entry{later}: "
            f"{typed}."
            if budget.outcome_costs == AT_ENTRY
            else f"Costs that are typed under `outcomes` are left out: {typed}."
        )
    if any(DISCOUNT_RATE in spending.structure.reads[name] for name in budget.strategies):
        notes.append(
            "Equipment under an annuity is charged by its yearly equivalent, not when it is "
            "bought. That includes interest at the discount rate for costs, so the budget moves "
            "with that rate, though nothing in it is discounted."
        )
    if any(map(spending.structure.programmes_of, budget.strategies)):
        notes.append(
            "A programme's entrants start at its Markov model's first age. People who are already "
            "past that age when the budget begins are not counted."
        )
    return notes
