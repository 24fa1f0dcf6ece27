"""A ledger's amounts by source, true state, health state, category and time.

A payoff is taken apart alike whether it names its cohorts or reads their totals in a formula.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from dxecon.decision.markov.cohorts import Cohort, Items, Total, Trace, discounting
from dxecon.decision.markov.trace import MEASURES, Item
from dxecon.decision.pathways.ledger import Ledger
from dxecon.decision.pathways.mixtures import members
from dxecon.decision.pathways.payoffs import Payoff
from dxecon.decision.pathways.sources import ACTION
from dxecon.decision.screening.counts import Counts
from dxecon.decision.structure import Structure
from dxecon.decision.validity.lifetimes import cohort_totals, totals_read
from dxecon.decision.varying import pick
from dxecon.errors import InputError
from dxecon.graph.declare import categories
from dxecon.graph.expressions.nodes import Expression
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.sections.by import TRUE_STATE

TOLERANCE = 1e-9
Weights = dict[Cohort, Array]


@dataclass(frozen=True)
class Amount:
    """One line of a ledger."""

    item: Item
    each: Array  # (undiscounted or discounted, row), before it is weighted
    # How much of that falls, undiscounted, in so many cycles. Without it, all falls at the start.
    by_cycle: Callable[[int], Array] | None = None
    stage: str = ""  # where in the pathway it falls
    weight: Array = field(default_factory=lambda: np.ones((2, 1)))

    @property
    def values(self) -> Array:
        """(undiscounted or discounted, row)"""
        return self.weight * self.each

    def times(self, weight: Array) -> "Amount":
        return replace(self, weight=self.weight * weight)

    def after(self, cycles: int) -> Array:
        """How much of it has fallen, undiscounted, by the end of that many of its cycles."""
        return self.weight[0] * (self.by_cycle(cycles) if self.by_cycle else self.each[0])


def _in_first_cycles(trace: Expression, rows: Rows, item: Item, cycles: int) -> Array:
    assert isinstance(trace.kind, Trace)
    items = rows.quietly()[Items().of(trace.kind.shortened(cycles, *trace.args))]
    return items.get(item, np.zeros((2, 1)))[0]


def itemised(structure: Structure, ledger: Ledger) -> Iterator["Parts | ProgrammeParts"]:
    """Each payoff of a ledger, for each true state in which anyone bears it; and each programme."""
    for source, scope, reach in ledger.entries:
        people = ledger.shares * ledger.rows[reach]
        for (state, payoff), share in zip(source.payoffs.items(), people, strict=True):
            if payoff and not payoff.programme and share.any():
                yield Parts(structure, payoff, scope, state, share)
    yield from map(ProgrammeParts, programme_counts(structure, ledger))


def programme_counts(structure: Structure, ledger: Ledger) -> Iterator[Counts]:
    """For each entry of a ledger at which people enter a programme."""
    for source, scope, reach in ledger.entries:
        if source.kind == ACTION and (programme := structure.programmes.get(source.name)):
            entering = ledger.shares * ledger.rows[reach]
            yield Counts(programme.label, programme.following(scope), structure.people, entering)


@dataclass(frozen=True)
class ProgrammeParts:
    """All that follows for those who enter a programme, whatever their true state."""

    counts: Counts

    def amounts(self) -> list[Amount]:
        label = self.counts.label
        return [
            Amount(
                item,
                each,
                partial(self._by_cycle, stage, item),
                f"{label}: {stage or 'health states'}",
            )
            for (stage, item), each in self.counts.amounts().items()
        ]

    def _by_cycle(self, stage: str, item: Item, cycles: int) -> Array:
        early = replace(self.counts, following=self.counts.following.shortened(cycles))
        return early.amounts().get((stage, item), np.zeros((2, 1)))[0]


@dataclass(frozen=True)
class Parts:
    """A payoff for the people of one true state."""

    structure: Structure
    payoff: Payoff
    scope: Scope
    state: str
    share: Array  # of all people, who are in that state and bear it

    def amounts(self) -> list[Amount]:
        """Its cost, QALYs and any life years, for each person tested."""
        every = [*self.of("cost"), *self.of("qalys"), *(self.life_years or ())]
        return [replace(each, stage=self.payoff.stage).times(self.share) for each in every]

    def own(self, measure: str) -> str:
        """The name of the amount that is written beside any `cohort`."""
        return pick(getattr(self.payoff.own or self.payoff, measure), {TRUE_STATE: self.state})

    def of(self, measure: str) -> Iterator[Amount]:
        """Its parts of a measure, as the payoff writes that measure."""
        if name := self.own(measure):
            for category, part in categories(self.scope.graph, name).items():
                yield from self._formula(part, measure, category)
        if self.payoff.cohort:
            yield from self._formula(f"{self.payoff.cohort.name}.{measure}", measure, "")

    @cached_property
    def life_years(self) -> list[Amount] | None:
        """Its life years, or None if they do not follow from the model."""
        if self.own("life_years"):
            return list(self.of("life_years"))
        if (people := self._people()) is None:
            return None
        if any(hands_on(self.structure, cohort, self.scope) for cohort in people):
            return None
        return [
            amount.times(share)
            for cohort, share in people.items()
            for amount in self._total(cohort, "life_years")
        ]

    def _people(self) -> Weights | None:
        """The share who live as each cohort does, as far as the payoff's QALYs show it."""
        own, cohort = self.own("qalys"), self.payoff.cohort
        if own in self.scope.held:  # a redacted run, whose QALYs are stand-ins
            graph = self.structure.graph
            if totals_read(self.structure, graph, [own]):
                return None
            if graph.values[own].text and not cohort and self._is_outcome:
                return None
            mixed = members(cohort) if cohort else {}
            return {own: self.scope[n] if n else np.ones(1) for own, n in mixed.items()}
        qalys, cost = (
            pick(whole, {TRUE_STATE: self.state}) for whole in (self.payoff.qalys, self.payoff.cost)
        )
        if not totals_read(self.structure, self.scope.graph, [qalys]):
            return None if self._is_outcome and not self._is_toll(self.scope[qalys]) else {}
        shares = self._weights(qalys, "qalys", self.scope)
        if shares == {}:
            shares = self._weights(qalys, "life_years", self.scope)
        if not shares:
            return None
        if _is_whole(shares):
            return shares
        # 0.9 of a cohort's QALYs may be worse health. With 0.9 of its cost too, it is fewer people.
        paid = self._weights(cost, "cost", self.scope) or {}
        agree = paid.keys() == shares.keys() and all(_close(paid[c], shares[c]) for c in shares)
        return shares if agree else None

    @property
    def _is_outcome(self) -> bool:
        return self.payoff in self.structure.outcomes.payoffs.values()

    def _is_toll(self, qalys: Array) -> bool:
        """Whether typed QALYs are nothing, or a loss among people whose lives are not followed."""
        rivals = [p for (s, _), p in self.structure.outcomes.payoffs.items() if s == self.state]
        names = [name for rival in rivals for name in rival.names]
        is_followed = any(rival.life_years or rival.programme for rival in rivals) or totals_read(
            self.structure, self.scope.graph, names
        )
        return not qalys.any() or bool(qalys.mean() < 0 and not is_followed)

    def _formula(self, name: str, measure: str, category: str) -> Iterator[Amount]:
        """What a formula takes from each cohort, and then what is left."""
        scopes = self._scopes(measure)
        left = _stacked(*(inner[name] for inner in scopes))
        plain, discounted = (self._weights(name, measure, inner) for inner in scopes)
        # A fraction of a cohort's cost under a category of its own is a new cost, not the cohort's.
        if plain and discounted and (not category or _is_whole(discounted)):
            size = np.abs(left).max()
            for cohort in discounted:
                weight = _stacked(plain[cohort], discounted[cohort])
                for amount in (each.times(weight) for each in self._total(cohort, measure)):
                    item = amount.item._replace(category=category or amount.item.category)
                    yield replace(amount, item=item)
                    left, size = left - amount.values, max(size, np.abs(amount.values).max())
            left = np.where(np.abs(left) > 1e-12 * size, left, 0)  # rounding is not a part
        yield Amount(Item(measure, "", category), left)

    def _total(self, cohort: Cohort, measure: str) -> Iterator[Amount]:
        name, scopes = f"{cohort.name}.{measure}", self._scopes(measure)
        if not isinstance(self.scope.graph.values[name].definition, Total):
            # It has been replaced, so has no parts.
            yield Amount(Item(measure, ""), _stacked(*(inner[name] for inner in scopes)))
            return
        # The two differ where a toll is another cohort's total.
        plain, discounted = (cohort.items(inner) for inner in (scopes[0], self.scope))
        for item in (item for item in discounted if item.measure == measure):
            each = _stacked(plain.get(item, discounted[item])[0], discounted[item][1])
            trace = cohort.expression(scopes[0])
            yield Amount(item, each, partial(_in_first_cycles, trace, self.scope.rows, item))

    def _scopes(self, measure: str) -> tuple[Scope, Scope]:
        """A cost that reads life years reads them undiscounted, here as in the totals."""
        if measure == "life_years":
            return self._undiscounted, discounting(
                self.scope, self.structure.cohorts.values(), MEASURES
            )
        return self._undiscounted, self.scope

    @cached_property
    def _undiscounted(self) -> Scope:
        return discounting(self.scope, self.structure.cohorts.values(), ())

    def _weights(self, name: str, measure: str, scope: Scope) -> Weights | None:
        """The weight of each cohort's total of `measure` in a value; None if it is not linear."""
        totals = cohort_totals(self.structure)
        read = totals_read(self.structure, scope.graph, [name])
        varied = [total for total in read if totals[total][1] == measure]
        if not varied:
            return {}
        if varied == [name]:
            return {totals[name][0]: np.ones(1)}
        origin = {total: scope[total] for total in read} | dict.fromkeys(varied, np.zeros(1))
        weights = {}
        try:
            rest = scope.at(origin)[name]
            for total in varied:
                step = 2 * np.abs(scope[total]).max() + 1
                weights[total] = (scope.at(origin | {total: step})[name] - rest) / step
        except InputError:  # as when it divides by a total
            return None
        terms = [rest, *(weight * scope[total] for total, weight in weights.items())]
        if not _close(sum(terms), scope[name], size=max(np.abs(term).max() for term in terms)):
            return None
        return {totals[total][0]: weight for total, weight in weights.items()}


def hands_on(structure: Structure, cohort: Cohort, scope: Scope) -> bool:
    """Whether a move gives people another cohort's QALYs, and so years that this one omits."""
    tolls = [move.qalys for state in cohort.chain.states for move in state.moves if move.qalys]
    graph = cohort.inside(scope).graph if tolls else scope.graph
    return bool(totals_read(structure, graph, tolls))


def _is_whole(weights: Mapping[Cohort, Array]) -> bool:
    """Whether these make a mixture of cohorts, or the difference between two mixtures."""
    together = sum(weights.values())
    return _close(together, 1) or _close(together, 0)


def _close(found: Array | float, expected: Array | float, size: float = 1) -> bool:
    return bool(np.allclose(found, expected, rtol=0, atol=TOLERANCE * size))


def _stacked(undiscounted: Array, discounted: Array) -> Array:
    return np.stack(np.broadcast_arrays(undiscounted, discounted))
