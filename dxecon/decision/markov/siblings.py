"""What is settled once for all the cohorts of a Markov model, so that no analysis changes it."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from dxecon.decision.markov.counting import meeting_boundaries, settled_fineness, steps_of
from dxecon.decision.markov.gap import chosen_gap, gap_key, unchosen_gap
from dxecon.decision.markov.starts import Start
from dxecon.errors import InputError
from dxecon.graph.definitions import Partition
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.member_withs import With, reaching
from dxecon.graph.named_values import Graph, Value
from dxecon.graph.scope import Scope
from dxecon.graph.traits import having, kinds_of_people, level_name

_TOO_FAST = (
    "a rate or reward changes too fast to be followed in continuous time over this horizon. Give "
    "fewer `cycles` or a shorter `tunnel`, write a brief phase as a state of its own that is left "
    "at a rate, or name a `counting`."
)


class Sibling(Protocol):
    """A cohort."""

    @property
    def name(self) -> str: ...
    @property
    def label(self) -> str: ...
    @property
    def inputs(self) -> frozenset[str]: ...
    @property
    def replacements(self) -> Mapping[str, Value]: ...
    def starting(self, scope: Scope) -> Start: ...


@dataclass(eq=False)
class Siblings:
    """The cohorts of one Markov model. Each method takes the `model`'s own values."""

    withs: Sequence[With]  # all of the model's, once it has been read
    traits: Mapping[str, Partition]
    cohorts: list[Sibling] = field(default_factory=list)
    # Those whom a programme moves, who may be in states that no cohort reaches so soon, or at all.
    moved: list[Sibling] = field(default_factory=list)
    _fineness: int | None = 0  # until it is known
    _follows_boundaries: bool = False
    _gap: str | None = None

    def fineness(self, start: Start, model: Graph) -> int:
        """How many times shorter than usual their steps through continuous time are."""
        chain, rows = start.chain, start.values.rows
        if not start.layout.is_continuous:
            return 1
        if self._fineness == 0:
            self._fineness = 1  # for a cohort whose totals a sibling reads
            groups = self._groups([*self.cohorts, *self.moved], model, rows)
            starts = [each for group in groups for each in group.values()]
            self._fineness = settled_fineness(starts)
            self._follows_boundaries = steps_of(start).has_fixed_boundaries
        if self._fineness is None:
            rows.faults[f"{chain.name}.steps"] = f"{chain.place}: {_TOO_FAST}"
            return 1
        if not self._follows_boundaries:
            return self._fineness
        # An analysis may move a boundary in a tunnel to where those stages are too long for it.
        steps = steps_of(start.for_trials(), self._fineness)
        if (fineness := meeting_boundaries([steps], self._fineness)) is None:
            raise chain.place.error(_TOO_FAST)
        return fineness

    def tell_gap(self, start: Start, model: Graph) -> None:
        """Leave a note of a gap that the model chose, or a fault for one that it did not."""
        chain, rows = start.chain, start.values.rows
        if self._gap is None:
            self._gap = ""  # for a cohort whose totals a sibling reads
            groups = self._groups(self.cohorts, model, rows)
            self._gap = (chosen_gap if chain.counting else unchosen_gap)(groups)
        if self._gap:
            (rows.notes if chain.counting else rows.faults)[gap_key(chain)] = self._gap

    def _groups(
        self, cohorts: list[Sibling], model: Graph, rows: Rows
    ) -> Iterator[dict[str, Start]]:
        """The cohorts at the model's means, and again under each other `with` that reaches any.

        They come once for each kind of person, if they differ by a trait.
        """
        means = Scope(model, rows.for_trials())
        read = model.behind(name for cohort in cohorts for name in cohort.inputs)
        own = [id(cohort.replacements) for cohort in cohorts]
        others = [each for each in reaching(model, self.withs, read) if id(each) not in own]
        read |= model.behind(
            n
            for each in others
            for v in each.values()
            for n in v.definition.inputs & model.values.keys()
        )
        kinds = kinds_of_people(self.traits, (t for t in self.traits if level_name(t) in read))
        for levels, replacements in itertools.product(kinds, ({}, *others)):
            people = means.redefine(having(self.traits, levels))
            group = {}
            for cohort in cohorts:
                with suppress(InputError):  # no strategy may meet the two together
                    title = cohort.name if cohort.label in group else cohort.label
                    group[title] = cohort.starting(people.under_with(replacements))
            yield group
