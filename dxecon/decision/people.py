"""The true states that people can be in, and the share of people in each."""

from dataclasses import dataclass

import numpy as np

from dxecon.errors import listed
from dxecon.graph.declare import Declarations
from dxecon.graph.named_values import PROBABILITY, Value
from dxecon.graph.nodes import Partition, alias, total
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place

MAX_STATES = 100
PREVALENCE = "prevalence"
STATE, ROW = -2, -1  # an array by state ends in (state, row)


def by_state(arrays: list[Array]) -> Array:
    """One array for each state, stacked along the axis `STATE`."""
    return np.stack(np.broadcast_arrays(*arrays), axis=STATE)


@dataclass(frozen=True)
class People:
    """The true states, and which of them count as having the condition."""

    partition: Partition
    diseased: tuple[str, ...]

    @property
    def states(self) -> tuple[str, ...]:
        """Every state, in the order written."""
        return tuple(self.partition.names)

    @property
    def healthy(self) -> tuple[str, ...]:
        """The states that do not count as diseased."""
        return tuple(state for state in self.states if state not in self.diseased)

    @property
    def groups(self) -> dict[str, str]:
        """Whether each state counts as `diseased` or as `healthy`."""
        return {state: "diseased" if state in self.diseased else "healthy" for state in self.states}

    @property
    def has_prevalence(self) -> bool:
        """Whether some states are diseased and some are not."""
        return bool(self.diseased and self.healthy)

    @property
    def names(self) -> list[str]:
        """The values that the shares read."""
        return [*self.partition.names.values(), *([PREVALENCE] if self.has_prevalence else [])]

    def shares(self, scope: Scope) -> Array:
        """Each state's share. A replaced `prevalence` rescales within each group, row by row."""
        shares = by_state(self.partition.evaluate(scope))
        if not self.has_prevalence:
            return shares
        ill = np.isin(self.states, self.diseased)
        prevalence = scope[PREVALENCE]
        if np.allclose(shares[ill].sum(axis=STATE), prevalence, rtol=1e-14, atol=0):
            return shares
        diseased, healthy = self.within(shares, self.diseased), self.within(shares, self.healthy)
        if np.isnan(diseased).any() or np.isnan(healthy).any():
            raise self.partition.place.error(
                f"prevalence cannot be changed, as nobody is in {listed(self.diseased, 'or')}, or "
                "everybody is, so the mix within that group is unknown. Give each state a share."
            )
        return prevalence * diseased + (1 - prevalence) * healthy

    def within(self, shares: Array, group: tuple[str, ...]) -> Array:
        """The mix of states within a group: NaN if it has several states and nobody in them."""
        inside = np.isin(self.states, group)[:, None].astype(float)
        if len(group) == 1:
            return inside
        with np.errstate(invalid="ignore"):
            return shares * inside / (shares * inside).sum(axis=STATE)


def declare_people(spec: ModelSpec, values: Declarations, root: Place) -> People:
    """The true states, from either `prevalence` or `states`."""
    settings = spec.settings
    if spec.states is not None:
        partition = values.partition("states", spec.states, root / "states")
    else:
        assert spec.prevalence is not None  # a spec has one of the two
        place = root / PREVALENCE
        values.value(PREVALENCE, spec.prevalence, place, PROBABILITY)
        values.derive("states.diseased", alias(PREVALENCE), place)
        values.derive("states.healthy", total([PREVALENCE], taken_from=1), place)
        partition = Partition({"diseased": "states.diseased", "healthy": "states.healthy"}, place)
    partition.place.limit(MAX_STATES, (len(partition.names), "states"))
    if settings.given("diseased"):
        for state in settings.diseased:
            (root / "settings" / "diseased").choose(state, partition.names, "state")
    people = People(partition, tuple(s for s in partition.names if s in settings.diseased))
    if spec.states is None and people.diseased != ("diseased",):
        raise (root / "settings" / "diseased").error(
            "`prevalence` makes the states diseased and healthy. For others, use `states`."
        )
    if spec.states is not None and people.has_prevalence:
        ill = total(partition.names[state] for state in people.diseased)
        values.add(PREVALENCE, Value(ill, partition.place), PROBABILITY)
    return people
