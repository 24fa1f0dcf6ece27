"""How many slots a year each strategy takes, in the steady state."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.pathways.versions import naming_withs
from dxecon.decision.planning.plans import Capacity
from dxecon.decision.planning.profiles import lifetime_uses
from dxecon.decision.structure import Structure
from dxecon.display import number
from dxecon.errors import InputError, listed
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.psa.planning.mixes import MixProblem, fits
from dxecon.psa.results.net_benefit import mean


class NothingFitsError(InputError):
    """No mix of strategies keeps within the limits."""


def capacity_of(structure: Structure) -> Capacity:
    if not structure.plans.capacity:
        raise InputError(
            "The model has no `capacity`. Add one, with its `people` a year and its `limits`."
        )
    return structure.plans.capacity


@dataclass(frozen=True)
class Demand:
    """A model's capacity under one set of values. Arrays are (resource, row)."""

    structure: Structure
    scope: Scope

    @cached_property
    def capacity(self) -> Capacity:
        return capacity_of(self.structure)

    @property
    def people(self) -> Array:
        return self.scope[self.capacity.people]

    @cached_property
    def limits(self) -> Array:
        each = (self.scope[limit.name] for limit in self.capacity.limits.values())
        return np.stack(np.broadcast_arrays(*each))

    def per_entrant(self, strategy: str) -> Array:
        """Over all their years: with as many entering each year, a year sees one of each."""
        limits = self.capacity.limits.values()
        with naming_withs(self.structure, strategy):
            ledger = ledger_of(self.structure, strategy, self.scope)
            uses = lifetime_uses(self.structure, ledger, {n for own in limits for n in own.counted})
        each = (sum((uses.get(name, 0) for name in own.counted), np.zeros(1)) for own in limits)
        return np.stack(np.broadcast_arrays(*each))

    def of(self, strategy: str) -> Array:
        """If everyone had this strategy."""
        return self.people * self.per_entrant(strategy)

    def chances_over(self, uses: Array) -> Array:
        """That of each limit, and then that of any."""
        over = ~fits(uses, self.limits)
        return np.vstack([over, over.any(axis=0)]).mean(axis=-1)

    def check(self) -> None:
        """Stop if no mix fits. As a rule the first strategy does, and no other is followed."""
        uses = []
        for strategy in self.structure.strategies:
            uses.append(mean(self.of(strategy)))
            if fits(uses[-1], mean(self.limits)).all():
                return
        self.refuse_if_none_fits(np.transpose(uses))

    def refuse_if_none_fits(self, uses: Array) -> None:
        """`uses` is what each strategy is expected to take: (resource, strategy)."""
        limits, place = mean(self.limits), self.capacity.place / "limits"
        if MixProblem(np.zeros(uses.shape[1]), uses, limits).solve():
            return
        graph, remedy = self.scope.graph, "lower `people`, or add a strategy that needs fewer"
        for (resource, own), use, limit in zip(
            self.capacity.limits.items(), uses, limits, strict=True
        ):
            if not fits(use.min(), limit):
                raise NothingFitsError(
                    f"{graph.place(own.name)}: no strategy fits this limit of {number(limit)} a "
                    f"year. {list(self.structure.strategies)[use.argmin()]} needs the least of "
                    f"{resource}, {number(use.min())}. Raise the limit, {remedy}."
                )
        raise NothingFitsError(
            f"{place}: no mix of strategies fits the limits on {listed(self.capacity.limits)} "
            f"together, though each can be met alone. Raise one, {remedy}."
        )
