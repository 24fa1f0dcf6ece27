"""The run under test, and the parts of it that several checks need."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from dxecon.decision.markov.chain import Chain
from dxecon.decision.markov.cohorts import Cohort
from dxecon.decision.markov.counting import run_cohort
from dxecon.decision.markov.engine import Watch
from dxecon.decision.markov.starts import start_of
from dxecon.decision.markov.state_values import Reward
from dxecon.decision.markov.trace import CohortResult
from dxecon.decision.structure import Structure
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.evaluation import Evaluation
from dxecon.psa.results.breakdown import cohort_scopes
from dxecon.psa.results.strategy_totals import costs_and_qalys

T = TypeVar("T")
MOST = 30  # strategies or cohorts; a family of thousands repeats a few shapes


@dataclass
class Watched(Watch):
    """A cohort's result, with its extremes over all draws and cycles."""

    sums: list[float] = field(default_factory=list)
    least_share: float = 0
    least_deaths: float = 0  # in a cycle
    negative: set[str] = field(default_factory=set)  # the measures with a reward below 0
    result: CohortResult = field(init=False)

    @property
    def cycles(self) -> int:
        return len(self.result.trace) - 1

    @property
    def years(self) -> float:
        return self.result.years

    def shares(self, trace: Array, dead: NDArray[np.bool_]) -> None:
        whole = trace.sum(axis=1)
        self.sums += [whole.min(), whole.max()]
        self.least_share = min(self.least_share, trace.min())
        deaths = np.diff(trace[:, dead].sum(axis=1), axis=0)
        self.least_deaths = min(self.least_deaths, deaths.min())

    def rewards(self, rewards: list[Reward]) -> None:
        self.negative |= {reward.item.measure for reward in rewards if reward.amount.min() < 0}


@dataclass(frozen=True)
class Followed:
    """A cohort as some strategy meets it, with the values that hold within it."""

    label: str
    cohort: Cohort
    scope: Scope

    def run(
        self,
        numbers: Mapping[str, float] | None = None,
        *,
        chain: Chain | None = None,
        rates: Mapping[str, float] | None = None,
    ) -> Watched:
        """The cohort with these values set, and perhaps another chain or other discount rates."""
        cohort, watched = self.cohort, Watched()
        scope = self.scope.at(numbers or {})
        start = start_of(chain or cohort.chain, cohort.start, rates or cohort.rates, scope)
        watched.result = run_cohort(start, cohort.fineness(self.scope), watched)
        return watched

    @cached_property
    def as_written(self) -> Watched:
        return self.run()


@dataclass
class Subject:
    run: Evaluation
    notes: dict[str, None] = field(default_factory=dict)

    @property
    def structure(self) -> Structure:
        return self.run.structure

    @property
    def means(self) -> Scope:
        return self.run.at_means

    @cached_property
    def strategies(self) -> list[str]:
        return self._some(self.run.strategies, "strategies", self.run.context.featured)

    @cached_property
    def cohorts(self) -> list[Followed]:
        """At the means."""
        return self._followed(self.means)

    @cached_property
    def drawn_cohorts(self) -> list[Followed]:
        return self._followed(self.run.scope)

    def results(self, numbers: Mapping[str, float]) -> Array:
        """Cost and QALYs as (2, strategy), with these values held whatever a `with` says."""
        held = self.means.at(numbers, hold=True)
        return costs_and_qalys(self.structure, held, self.strategies)[..., 0]

    def _followed(self, scope: Scope) -> list[Followed]:
        found = cohort_scopes(self.structure, scope, self.strategies)
        return [
            Followed(label, cohort, cohort.inside(inner))
            for label, (cohort, inner) in self._some(found.items(), "cohorts")
        ]

    def _some(self, items: Iterable[T], what: str, first: Iterable[T] = ()) -> list[T]:
        every = list(items)
        if len(every) <= MOST:
            return every
        some = list(first)
        some += [item for item in every[:: -(-len(every) // MOST)] if item not in some]
        self.notes[f"Inputs were changed for {len(some)} of the {len(every):,} {what}."] = None
        return some
