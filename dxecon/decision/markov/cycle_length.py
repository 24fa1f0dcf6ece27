"""Whether a Markov model still means the same when its cycle's length is replaced.

Rates and curves follow a new length by themselves. Probabilities for one cycle have no single right
conversion where moves compete or follow each other, so they, and all else that is counted in
cycles, must be restated by whoever changes the length.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dxecon.decision.markov.chain import Chain, State, clocks_read, rate_names
from dxecon.decision.markov.curves import Survival
from dxecon.decision.markov.hazards import equivalent_rates
from dxecon.decision.markov.state_values import chances_of
from dxecon.display import number
from dxecon.errors import InputError, listed
from dxecon.graph.definitions import chain_of_names
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Definition, Graph, Shadow, Value, layers
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array

TIMES = 24  # at which the moves are compared


@dataclass(frozen=True)
class Change:
    """A model `before` and `after` some values were replaced."""

    chain: Chain
    before: Graph
    after: Graph
    rows: Rows  # at the means
    reshaped: Collection[str] = ()  # the keys, such as a tunnel's length, that changed too

    @cached_property
    def causes(self) -> list[str]:
        """The values behind the cycle's length that were replaced."""
        behind = self.after.behind([self.chain.timing["cycle_years"]])
        return sorted(n for n in behind if n in self.before.values and self._is_replaced(n))

    def fault(self) -> str:
        """What does not follow the new length, and what to do. It is empty if all does."""
        try:
            if not self.causes or np.isclose(*self._lengths, rtol=1e-9, atol=0):
                return ""
            left = [*self._horizon(), *self._moves(), *self._counts()]
        except InputError:
            return ""  # running it gives the reason
        old, new = self._lengths
        return (
            f"the cycle of {self.chain.name} changes from {number(old)} to {number(new)} years, "
            f"but not all follows it. {' '.join(left)}"
            if left
            else ""
        )

    def _is_replaced(self, name: str) -> bool:
        """A `with` that reads what it replaces makes a new value each time that it is applied."""
        if name not in self.before.values:
            return True
        now, then = (layers(graph.values[name]) for graph in (self.after, self.before))
        return list(map(_own_definition, now)) != list(map(_own_definition, then))

    def _is_restated(self, name: str) -> bool:
        """Whether it, or any value behind it, was replaced or is the cycle's length."""
        return any(map(self._is_replaced, self.after.behind([name])))

    def _timing(self, graph: Graph, key: str) -> float:
        return float(Scope(graph, self.rows)[self.chain.timing[key]].mean())

    @cached_property
    def _lengths(self) -> tuple[float, float]:
        return self._timing(self.before, "cycle_years"), self._timing(self.after, "cycle_years")

    def _horizon(self) -> Iterator[str]:
        name, (old, new) = self.chain.timing["cycles"], self._lengths
        if not self._is_restated(name):
            cycles = self._timing(self.before, "cycles")
            yield (
                f"The horizon would go from {number(cycles * old)} to {number(cycles * new)} "
                f"years: give {name} too, as {cycles * old / new:.6g} to keep it."
            )

    def _moves(self) -> Iterator[str]:
        fixed = [name for state in self.chain.states for name in self._unconverted(state)]
        if fixed:
            yield (
                f"These moves are for one cycle, and do not follow it: {listed(fixed, most=4)}. "
                "Write them as rates (for a yearly probability p, `rate: -log(1 - p)`), or give "
                "them new values too."
            )

    def _unconverted(self, state: State) -> Iterator[str]:
        """The moves whose yearly rate is nearer to changing with the length than to staying."""
        # The length alone shows what follows it, and the whole change what was restated.
        undone = self.after.redefine({name: self.before.values[name] for name in self.causes})
        (old, new), found = self._lengths, self._rates(self.after, state)
        earlier = [self._rates(graph, state) for graph in (undone, self.before)]
        for move in (move for move in state.moves if move.to in found):
            if move.chance and any(map(self._is_replaced, chain_of_names(self.after, move.chance))):
                continue
            drifts = (_drift(found[move.to], rates[move.to]) for rates in earlier)
            if min(drifts) > abs(np.log(new / old)) / 2:
                yield move.chance or f"{self.chain.name}.states.{state.name}.to.{move.to}"

    def _rates(self, graph: Graph, state: State) -> dict[str, Array]:
        """The yearly rate of each move, at times that are the same before and after."""
        sides = zip((self.before, self.after), self._lengths, strict=True)
        last = min((self._timing(each, "cycles") - 1) * years for each, years in sides)
        scope, years = Scope(graph, self.rows), self._timing(graph, "cycle_years")
        time = np.linspace(0, last, TIMES)[:, None, None]
        clocks = {"time": time, "cycle": np.floor(time / years) + 1}
        if self.chain.has_age:
            clocks["age"] = scope[self.chain.timing["start_age"]] + time
        scope = scope.at({**clocks, "cycle_in_state": 1, "time_in_state": 0})
        if (names := rate_names(graph, state)) is None:
            return equivalent_rates(state.name, chances_of(state, scope), years, self.chain.dead)
        # A curve's mean rate in a first cycle rightly depends on how long that is.
        return {to: np.ones(1) if _is_curve(graph, n) else scope[n] for to, n in names.items()}

    def _counts(self) -> Iterator[str]:
        chain, graph = self.chain, self.after
        behind = graph.behind(chain.names, stop=lambda node: hasattr(node, "cohort"))
        counting = [
            name
            for name in sorted(behind)
            if any(
                not each.definition.inputs.isdisjoint(["cycle", "cycle_in_state"])
                for each in layers(graph.values[name])
            )
        ]
        if fixed := [name for name in counting if not self._is_restated(name)]:
            yield (
                f"These count cycles: {listed(fixed, most=4)}. Write them with `time` or "
                "`time_in_state`, which are in years, or give them new values too."
            )
        staying = (m for state in chain.states for m in state.moves if m.to == state.name)
        tolls = [name for move in staying for name in (move.cost, move.qalys) if name]
        if fixed := [name for name in tolls if not self._is_restated(name)]:
            yield (
                f"These are paid in each cycle: {listed(fixed, most=4)}. Make them the state's "
                "yearly `cost` or `utility`, or give them new values too."
            )
        old, new = self._lengths
        for state in (state for state in chain.states if state.tunnel > 1):
            key = f"{chain.name}.states.{state.name}.tunnel"
            remembers = clocks_read(graph, state.names) & {"cycle_in_state", "time_in_state"}
            if remembers and key not in self.reshaped:
                yield (
                    f"The tunnel of {state.name} is counted in cycles: in a scenario, a subgroup "
                    f"or `--set`, give {key} too, as {np.ceil(state.tunnel * old / new - 1e-9):g}."
                )


def _is_curve(graph: Graph, name: str) -> bool:
    return any(isinstance(graph.values[each].definition, Survival) for each in graph.behind([name]))


def _own_definition(value: Value) -> Definition:
    return value.definition.definition if isinstance(value.definition, Shadow) else value.definition


def _drift(now: Array, then: Array) -> float:
    """The usual size of the log of their ratio, where both are above 0."""
    with np.errstate(all="ignore"):
        ratios = np.abs(np.log(now / then))
    known = ratios[np.isfinite(ratios)]
    return float(np.median(known)) if known.size else 0.0
