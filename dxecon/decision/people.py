"""The true states that people can be in, and the share of people in each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dxecon.decision.varying import pick
from dxecon.errors import listed
from dxecon.graph.declare import Declarations
from dxecon.graph.definitions import Computed, Partition, alias, total
from dxecon.graph.expressions.methods import Method
from dxecon.graph.expressions.nodes import Expression, Kind, Labelled, add_up
from dxecon.graph.expressions.rows import Rows, Values
from dxecon.graph.named_values import PROBABILITY, Value
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.spec.model import ModelSpec
from dxecon.spec.places import Place
from dxecon.spec.sections.by import TRUE_STATE, By, Varying

MAX_STATES = 100
PREVALENCE = "prevalence"
PEOPLE = "People"
STATE, ROW = -2, -1  # an array by state ends in (state, row)


def by_state(arrays: list[Array]) -> Array:
    """One array for each state, stacked along the axis `STATE`."""
    return np.stack(np.broadcast_arrays(*arrays), axis=STATE)


@dataclass(frozen=True)
class ByState(Kind):
    """Its arguments, one for each true state, along the axis `STATE`."""

    is_kept, keeps_to_rows = False, True

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return by_state([rows[arg] for arg in args])


@dataclass(frozen=True)
class InState(Kind):
    """What its argument is in one true state, whether or not it differs by state."""

    at: int

    def compute(self, rows: Rows, *args: Expression) -> Array:
        values = rows[args[0]]
        return values[self.at] if values.ndim > 1 else values


def in_each_state(nodes: Sequence[Expression]) -> Expression:
    """One node for all states. It has their axis only if they differ."""
    return nodes[0] if len(set(nodes)) == 1 else ByState().of(*nodes)


def in_states(scope: Values, value: Varying[str], states: Sequence[str]) -> Expression:
    """The node of a value that may vary by true state."""
    cases = states if isinstance(value, By) else states[:1]
    return in_each_state([scope.expression(pick(value, {TRUE_STATE: state})) for state in cases])


@dataclass(frozen=True, eq=False)
class People:
    """The true states, and which of them count as having the condition."""

    partition: Partition
    diseased: tuple[str, ...]

    @cached_property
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

    def expression(self, scope: Scope) -> Expression:
        """Each state's share. A replaced `prevalence` rescales within each group, row by row."""

        def find(owner: Scope) -> Expression:
            shares = _Shares(self, tuple(self.names), is_rescaled=not self._agrees(owner))
            return Labelled("Share of people", PEOPLE).of(shares.reading(owner))

        return scope.remember(self, self.names, find)

    def shares(self, scope: Scope) -> Array:
        """The value of that `expression`."""
        return scope.rows[self.expression(scope)]

    def _agrees(self, scope: Scope) -> bool:
        """Whether prevalence and the states' shares are one written in terms of the other."""
        if not self.has_prevalence:
            return True
        *shares, prevalence = values = [scope.graph.values[name] for name in self.names]
        derived = [isinstance(value.definition, Computed) and not value.text for value in values]
        ill = {self.partition.names[state] for state in self.diseased}
        return all(derived[: len(shares)]) or (derived[-1] and prevalence.definition.inputs == ill)

    def within(self, shares: Array, group: tuple[str, ...]) -> Array:
        """The mix of states within a group: NaN if it has several states and nobody in them."""
        inside = np.isin(self.states, group)[:, None].astype(float)
        if len(group) == 1:
            return inside
        with np.errstate(invalid="ignore"):
            return shares * inside / (shares * inside).sum(axis=STATE)


@dataclass(frozen=True)
class _Shares(Method):
    people: People
    names: tuple[str, ...]
    is_rescaled: bool

    def compute(self, rows: Rows, *args: Expression) -> Array:
        people, values = self.people, self.arguments(rows, *args)
        written = by_state(people.partition.evaluate(values))
        ill = written[np.isin(people.states, people.diseased)].sum(axis=STATE)
        if not self.is_rescaled or np.allclose(ill, values[PREVALENCE], rtol=1e-14, atol=0):
            return written
        if np.isnan(rescaled := rows[self.formula(rows, *args)]).any():
            raise people.partition.place.error(
                f"prevalence cannot be changed, as nobody is in {listed(people.diseased, 'or')}, "
                "or everybody is, so the mix within that group is unknown. Give each state a share."
            )
        return rescaled

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        people, shares = self.people, dict(zip(self.people.states, args, strict=False))
        if self.is_rescaled:
            for group, whole in ((people.diseased, args[-1]), (people.healthy, 1 - args[-1])):
                written = add_up(shares[state] for state in group)
                shares |= {s: whole * shares[s] / written if group[1:] else whole for s in group}
        return ByState().of(*shares.values())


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
