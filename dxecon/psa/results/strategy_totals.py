"""Rows through the model: each strategy's cost and QALYs, at its own prevalence or at any other."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dxecon.decision.moving import move
from dxecon.decision.pathways.ledger import Ledger, ledger_of
from dxecon.decision.pathways.many_ledgers import at_prevalences, from_ledgers, in_order
from dxecon.decision.people import PREVALENCE, STATE
from dxecon.decision.screening.families import family_totals, schedule_families
from dxecon.decision.structure import Structure
from dxecon.errors import InputError
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, batch_means, error_of_batches
from dxecon.psa.results.net_benefit import mean

COST, QALYS = 0, 1


def totals(ledger: Ledger) -> list[Array]:
    """Cost and QALYs for each person tested."""
    return [ledger.per_person(ledger.cost), ledger.per_person(ledger.qalys)]


def _per_person(ledger: Ledger, shares: Array, scope: Scope) -> Array:
    parts = [(shares * by_state).sum(axis=STATE) for by_state in (ledger.cost, ledger.qalys)]
    rows = 1 if scope.rows.at_means else scope.rows.draws
    return np.stack(np.broadcast_arrays(*parts, np.empty(rows))[:2])


def costs_and_qalys(
    structure: Structure, scope: Scope, strategies: Iterable[str] | None = None
) -> Array:
    """Cost and QALYs for each person tested: (2, strategy, row)."""
    names = list(structure.strategies if strategies is None else strategies)
    parts: list[tuple[list[str], Array]] = [([], np.empty((2, 0, 1)))]
    apart = []
    for family in schedule_families(structure, dict.fromkeys(names)):
        for some, found in _of_family(structure, family, scope):
            if found is None:
                apart += some
            else:
                parts.append((some, found))
    return in_order(names, [*parts, *from_ledgers(structure, scope, apart, totals)], scope)


def _of_family(
    structure: Structure, family: list[str], scope: Scope
) -> Iterator[tuple[list[str], Array | None]]:
    """Of strategies that differ only in their schedules, in parts. None is for one left alone."""
    found = None
    if len(family) > 1:
        with suppress(InputError):  # the halves narrow a fault down to its strategy
            found = family_totals(structure, family, scope)
    if found is not None or len(family) == 1:
        yield family, found
    else:
        yield from _of_family(structure, family[: len(family) // 2], scope)
        yield from _of_family(structure, family[len(family) // 2 :], scope)


def tests_used(structure: Structure, strategies: Iterable[str]) -> list[str]:
    """The tests that any of these strategies does, in the model's order."""
    used = {test for strategy in strategies for test in structure.tests_of(strategy)}
    return [test for test in structure.tests if test in used]


def summarise(draws: Array) -> Array:
    """The mean of draws, then their batch means: all that a sweep keeps of them."""
    return np.concatenate([mean(draws)[..., None], batch_means(draws)], axis=-1)


def error_of(summary: Array) -> Array:
    return error_of_batches(summary[..., 1:])


@dataclass
class Response:
    """How one strategy's cost and QALYs, as (2, row), respond to prevalence.

    Where they are linear in it, two ends serve for every prevalence, and the tree is walked once.
    """

    structure: Structure
    strategy: str
    scope: Scope

    def own(self) -> Array:
        return _per_person(self._ledger, self._ledger.shares, self.scope)

    def at(self, prevalence: float) -> Array:
        if self.structure.is_linear(self.strategy):
            return (1 - prevalence) * self._ends[0] + prevalence * self._ends[1]
        scope = move(self.structure, self.scope, {PREVALENCE: prevalence})
        return Response(self.structure, self.strategy, scope).own()

    def summaries(self, prevalences: Sequence[float]) -> Array:
        """(prevalence, 2, mean and batches), with NaN where the model cannot be evaluated."""
        if self.structure.is_linear(self.strategy):
            share = np.array(prevalences)[:, None, None]
            return (1 - share) * self._summarised[0] + share * self._summarised[1]
        found = np.full((len(prevalences), *summarise(self.own()).shape), np.nan)
        done = 0
        for some, own in at_prevalences(
            self.structure, self.strategy, self.scope, prevalences, totals
        ):
            draws = np.broadcast_to(own, (*own.shape[:-1], self.scope.rows.draws))
            found[some], done = summarise(draws).swapaxes(0, 1), some.stop
        for at in range(done, len(prevalences)):
            with suppress(InputError):
                found[at] = summarise(self.at(prevalences[at]))
        return found

    @cached_property
    def _ledger(self) -> Ledger:
        return ledger_of(self.structure, self.strategy, self.scope)

    @cached_property
    def _ends(self) -> Array:
        people = self.structure.people
        ends = [
            _per_person(self._ledger, people.shares(self.scope.at({PREVALENCE: end})), self.scope)
            for end in (0, 1)
        ]
        return np.array(ends)

    @cached_property
    def _summarised(self) -> Array:
        return summarise(self._ends)
