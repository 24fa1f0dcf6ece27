"""What is settled once for all the cohorts of a Markov model, so that no analysis changes it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from dxecon.decision.markov.counting import (
    Start,
    at_means,
    is_continuous,
    meeting_boundaries,
    settled_fineness,
)
from dxecon.decision.markov.gap import chosen_gap, gap_key, unchosen_gap
from dxecon.errors import InputError
from dxecon.graph.named_values import Value
from dxecon.graph.scope import Scope
from dxecon.spec.places import Place

if TYPE_CHECKING:
    from dxecon.decision.markov.cohorts import Cohort

_TOO_FAST = (
    "a rate or reward changes too fast to be followed in continuous time over this horizon. Give "
    "fewer `cycles` or a shorter `tunnel`, write a brief phase as a state of its own that is left "
    "at a rate, or name a `counting`."
)


def own_scope(scope: Scope) -> Scope:
    """The model's own values, before any `with` or analysis."""
    return scope if scope.parent is None else own_scope(scope.parent)


@dataclass(eq=False)
class Siblings:
    """The cohorts of one Markov model."""

    withs: list[tuple[dict[str, Value], Place]]  # all of the model's, once it has been read
    cohorts: list["Cohort"] = field(default_factory=list)
    _fineness: int | None = 0  # until it is known
    _follows_boundaries: bool = False
    _gap: str | None = None

    def fineness(self, start: Start) -> int:
        """How many times shorter than usual their steps through continuous time are."""
        chain, scope = start.chain, start.scope
        if self._fineness == 0:
            self._fineness = 1  # for a cohort whose totals a sibling reads
            starts = [each for group in self._groups(scope) for each in group.values()]
            self._fineness = settled_fineness(starts)
            self._follows_boundaries = start.continuous(1).steps.has_fixed_boundaries
        if self._fineness is None:
            scope.rows.faults[f"{chain.name}.steps"] = f"{chain.place}: {_TOO_FAST}"
            return 1
        if not self._follows_boundaries:
            return self._fineness
        # An analysis may move a boundary in a tunnel to where those stages are too long for it.
        engine = start._replace(scope=at_means(scope)).continuous(self._fineness)
        if (fineness := meeting_boundaries([engine], self._fineness)) is None:
            raise chain.place.error(_TOO_FAST)
        return fineness

    def tell_gap(self, start: Start) -> None:
        """Leave a note of a gap that the model chose, or a fault for one that it did not."""
        chain, rows = start.chain, start.scope.rows
        unreplaced = start.scope.graph.redefine(start.scope.before_withs)
        written = own_scope(start.scope).graph
        if is_continuous(chain, written) and not is_continuous(chain, unreplaced):
            raise chain.place.error(
                "its moves are rates, which are followed in continuous time, so an analysis cannot "
                "set the probability of one. Vary that move's `rate` or `hazard_ratio`."
            )
        if self._gap is None:
            self._gap = ""  # for a cohort whose totals a sibling reads
            self._gap = (chosen_gap if chain.counting else unchosen_gap)(self._groups(start.scope))
        if self._gap:
            (rows.notes if chain.counting else rows.faults)[gap_key(chain)] = self._gap

    def _groups(self, scope: Scope) -> Iterator[dict[str, Start]]:
        """The cohorts at the model's means, and again under each other `with` that reaches any."""
        means, own = at_means(own_scope(scope)), [id(each.replacements) for each in self.cohorts]
        read = means.graph.behind(name for cohort in self.cohorts for name in cohort.inputs)
        others = (each for each, _ in self.withs if id(each) not in own)
        reaching = [each for each in others if not read.isdisjoint(means.graph.expand(each))]
        for replacements in ({}, *reaching):
            group = {}
            for cohort in self.cohorts:
                with suppress(InputError):  # no strategy may meet the two together
                    title = cohort.name if cohort.label in group else cohort.label
                    group[title] = cohort.starting(means.replace(replacements))
            yield group
