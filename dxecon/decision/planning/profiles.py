"""A strategy's ledger by the year since entry: what one entrant costs and uses, undiscounted."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from dxecon.decision.delays import budgeting
from dxecon.decision.markov.cohorts import Total
from dxecon.decision.pathways.itemising import programme_counts
from dxecon.decision.pathways.ledger import Entry, Ledger, ledger_of
from dxecon.decision.pathways.payoffs import Payoff
from dxecon.decision.pathways.sources import ACTION
from dxecon.decision.planning import rounds
from dxecon.decision.planning.accrual import add_to
from dxecon.decision.planning.lifetimes import (
    Lifetimes,
    amounts_of,
    linear_parts,
    totals_behind,
    with_totals,
)
from dxecon.decision.planning.plans import Budget
from dxecon.decision.planning.rounds import Costs, Uses
from dxecon.decision.structure import Structure
from dxecon.decision.varying import each, pick
from dxecon.errors import listed
from dxecon.graph.declare import categories
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.sections.by import TRUE_STATE
from dxecon.spec.sections.planning import AT_ENTRY, LEFT_OUT


@dataclass
class Profile:
    """For one entrant. Each array is (year since entry, row)."""

    costs: Costs = field(default_factory=dict)
    uses: Uses = field(default_factory=dict)
    typed: dict[str, None] = field(default_factory=dict)  # the outcomes' costs that have no year


class Part(NamedTuple):
    """One category of a payoff's cost."""

    name: str
    category: str
    written: str  # the whole cost's name


def parts_of(payoff: Payoff, state: str, scope: Scope) -> Iterator[Part]:
    """Those that are written for one true state, and then any cohort's."""
    if name := pick((payoff.own or payoff).cost, {TRUE_STATE: state}):
        yield from (Part(part, key, name) for key, part in categories(scope.graph, name).items())
    if payoff.cohort:
        yield Part(name := f"{payoff.cohort.name}.cost", "", name)


def profile_of(structure: Structure, strategy: str, scope: Scope, budget: Budget) -> Profile:
    """The first years of a strategy's ledger."""
    ledger, found = ledger_of(structure, strategy, scope), Profile()
    lifetimes = Lifetimes(budget.years, budget.place / "years")
    first = (np.arange(budget.years) == 0)[:, None]
    for name, in_each_state in [*ledger.tests.items(), *ledger.actions.items()]:
        if name not in structure.programmes:
            add_to(found.uses, name, first * ledger.per_person(in_each_state))
    for entry in ledger.entries:
        _check_programme(structure, entry)
        people = ledger.shares * ledger.rows[entry.reach]
        for (state, payoff), share in zip(entry.source.payoffs.items(), people, strict=True):
            if not payoff or payoff.programme or not share.any():
                continue
            _add_visits(found, payoff, entry.scope, share, lifetimes)
            with_outcomes = budget.outcome_costs != LEFT_OUT
            own = budgeting.as_budgeted(payoff, entry.scope, with_outcomes=with_outcomes)
            for part in parts_of(payoff, state, own):
                fixed, later = _timed(part, own, lifetimes)
                if entry.source.kind == ACTION and fixed.any():
                    found.typed[part.written] = None
                    fixed = fixed * with_outcomes
                for category, amounts in [(part.category, first * fixed), *later]:
                    if amounts.any():
                        add_to(found.costs, (payoff.stage, category), share * amounts)
    for counts in programme_counts(structure, ledger):
        calendar = counts.following.calendar
        whose = f"the programme {counts.label}"
        lifetimes.check_horizon(calendar.cycles * calendar.years, calendar.chain.name, whose)
        costs, uses = rounds.by_year(counts, budget.years)
        for key, amounts in costs.items():
            add_to(found.costs, key, amounts)
        for name, count in uses.items():
            add_to(found.uses, name, count)
    return found


def _add_visits(
    found: Profile, payoff: Payoff, scope: Scope, share: Array, lifetimes: Lifetimes
) -> None:
    """What a delay's visits use in each year, and the typed costs in which they end."""
    for cohort, own in budgeting.delayed_in(payoff, scope):
        found.typed |= dict.fromkeys(budgeting.typed_costs(cohort.course.delay, scope))
        cost = partial(_all_categories, lifetimes, Total(cohort, "cost", is_discounted=True))
        for name, count in budgeting.uses(cohort, scope, cost).items():
            add_to(found.uses, name, share * own * count)


def _all_categories(lifetimes: Lifetimes, total: Total, scope: Scope) -> Array:
    return sum(lifetimes.by_year(total, scope).values(), np.zeros(1))


def _timed(part: Part, scope: Scope, lifetimes: Lifetimes) -> tuple[Array, list[tuple[str, Array]]]:
    """What has no year; and by category, what it takes from cohorts in each year."""
    totals = totals_behind(scope.graph, [part.name])
    fixed, weights = linear_parts(
        totals, lambda nodes: with_totals(scope, nodes)[part.name], scope.graph.place(part.name)
    )
    return fixed, [
        (part.category or category, weight * amounts)
        for name, weight in weights.items()
        if weight.any()
        for category, amounts in lifetimes.by_year(totals[name], scope).items()
    ]


def _check_programme(structure: Structure, entry: Entry) -> None:
    if entry.source.kind != ACTION or not (own := structure.programmes.get(entry.source.name)):
        return
    sources = (place.source for track in own.tracks.values() for place in track.flow.places)
    costs = [name for s in sources for p in s.payoffs.values() if p for name in each(p.cost)]
    for name in (*amounts_of(own.history, "cost"), *costs):
        if totals := totals_behind(entry.scope.graph, [name]):
            raise entry.scope.graph.place(name).error(
                f"within a programme this reads {listed(totals)}, a whole lifetime, which a budget "
                f"cannot place in years. Give {own.history.chain.name} a state for those people."
            )


def refuse_untimed(structure: Structure, budget: Budget, typed: Collection[str]) -> None:
    """Stop if these costs have no year, and the model does not say what to do with them."""
    if typed and not budget.outcome_costs:
        lines = (
            f"{name} (line {line})" if (line := structure.graph.place(name).line) else name
            for name in typed
        )
        raise budget.place.error(
            "a cost that is typed under `outcomes` may be a discounted lifetime sum, which has no "
            f"year: {listed(lines, most=12)}. Add `outcome_costs: {AT_ENTRY}` if those fall in the "
            f"year of entry, or `outcome_costs: {LEFT_OUT}`; or charge them in a cohort."
        )


def lifetime_uses(structure: Structure, ledger: Ledger, wanted: Collection[str]) -> Uses:
    """How often one entrant ever has each of these tests and actions: (row,)."""
    uses = Uses()
    for name, in_each_state in [*ledger.tests.items(), *ledger.actions.items()]:
        if name in wanted:
            add_to(uses, name, ledger.per_person(in_each_state))
    for name, count in budgeting.at_visits(ledger).items():
        if name in wanted:
            add_to(uses, name, count)
    for counts in programme_counts(structure, ledger):
        for name, count in rounds.lifetime_uses(counts, wanted).items():
            add_to(uses, name, count)
    return uses
