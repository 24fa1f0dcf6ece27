"""How far counting by cycles leaves a cohort's totals from those in continuous time."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from dxecon.decision.markov.chain import (
    MAX_CYCLES,
    MAX_STATES,
    Chain,
    Move,
    State,
    has_rates,
    rate_names,
    states_by_cycle,
)
from dxecon.decision.markov.clocks import IN_STATE, SPANS, TIME, Reading
from dxecon.decision.markov.counting import Start, at_means, gaps, largest, settled_fineness
from dxecon.decision.markov.hazards import CERTAIN, Survival, equivalent_rates
from dxecon.decision.markov.trace import (
    MEASURES,
    Reward,
    Watch,
    _Engine,
    chances_of,
    rewards_of,
)
from dxecon.display import percent
from dxecon.errors import InputError, listed
from dxecon.special import exprel
from dxecon.values.graph import Graph
from dxecon.values.nodes import Computed
from dxecon.values.scope import Scope
from dxecon.values.streams import Array

MATTERS = 0.01  # as a share of a total
# The same where every move is a probability, and so the model is one of whole cycles by design.
MATTERS_BY_DESIGN = 0.1
_PARTS = (2, 4, 12, 26, 52, 104, 365, 730)  # into which a cycle may be cut
_WORDS = dict(zip(MEASURES, ("cost", "QALYs", "life years"), strict=True))


@dataclass(frozen=True)
class Gap:
    """How far a cohort's totals by cycles are from those in continuous time, at the means."""

    start: Start
    shares: Mapping[str, float]
    years: float

    @classmethod
    def of(cls, start: Start) -> "Gap | None":
        """None if the model has no meaning in continuous time, or that cannot be computed."""
        start = start._replace(scope=at_means(start.scope))
        chain, shares, rates, scope = start
        if Reading(chain, scope.graph).instants or not any(s.moves[1:] for s in chain.states):
            return None
        try:
            course = _Engine(chain, rates, scope, Watch()).run(shares)
            exact = start.continuous(settled_fineness([start]) or 1).run(shares)
        except InputError:
            return None
        return cls(start, gaps(course, exact), course.years)

    @property
    def size(self) -> float:
        return largest(self.shares)

    def __str__(self) -> str:
        graph = self.start.scope.graph
        read = graph.behind([*self.start.chain.names, *self.start.shares.names.values()])
        if any(graph.values[name].confidential for name in read):
            return f"totals {'over' if self.size > MATTERS else 'within'} 1% from those"
        parts = [
            f"{_WORDS[measure]} {percent(abs(gap), 2)} {'above' if gap > 0 else 'below'}"
            for measure, gap in self.shares.items()
            if abs(gap) >= MATTERS / 20
        ]
        return f"{listed(parts)} those" if parts else "totals within 0.05% of those"

    def cycle_that_will_do(self) -> float | None:
        """The longest of some shorter cycles, in years, that brings every total within MATTERS."""
        chain, shares, rates, scope = self.start
        exact = self.start.continuous(settled_fineness([self.start]) or 1).run(shares)
        for parts in _PARTS:
            stages = sum(state.tunnel * parts if state.tunnel > 1 else 1 for state in chain.states)
            if (len(exact.trace) - 1) * parts > MAX_CYCLES or stages > MAX_STATES:
                break
            with suppress(InputError):
                shorter = _Shortened(chain, rates, scope, Watch(), parts).run(shares)
                # With room for the draws to differ from the means.
                if largest(gaps(shorter, exact)) <= 0.8 * MATTERS:
                    return self.years / parts
        return None


@dataclass
class Judge:
    """Leaves a note of the widest gap that a model chose, and a fault for one that it did not."""

    widest: float = 0

    def __call__(self, cohort: str, start: Start) -> None:
        chain, graph, rows = start.chain, start.scope.graph, start.scope.rows
        is_by_design = not (chain.counting or has_rates(graph, chain))
        key = gap_key(chain)
        if key in rows.faults or (is_by_design and not _is_made_of_rates(graph, chain)):
            return
        gap = Gap.of(start)
        if gap is None or gap.size <= (MATTERS_BY_DESIGN if is_by_design else MATTERS):
            return
        if not chain.counting:
            rows.faults[key] = _refusal(cohort, gap)
        elif key not in rows.notes or gap.size > self.widest:
            self.widest = gap.size
            how = "Leave `counting` out to compute those."
            if states_by_cycle(graph, chain):
                how = "There each probability is taken as a level rate."
            rows.notes[key] = (
                f"With `counting: {chain.counting}`, the cohort {cohort} has {gap} in continuous "
                f"time. {how}"
            )


def gap_key(chain: Chain) -> str:
    return f"{chain.name}.counting"


def _is_made_of_rates(graph: Graph, chain: Chain) -> bool:
    """Whether any probability is written as `probability(rate, years)`."""
    chances = (move.chance for state in chain.states for move in state.moves if move.chance)
    nodes = (graph.values[name].node for name in graph.behind(chances))
    return any(
        isinstance(part, ast.Call) and ast.unparse(part.func) == "probability"
        for node in nodes
        if isinstance(node, Computed)
        for part in ast.walk(node.formula.tree)
    )


def _refusal(name: str, gap: Gap) -> str:
    chain, scope = gap.start.chain, gap.start.scope
    states = listed(state.name for state in states_by_cycle(scope.graph, chain))
    shorter = ""
    if years := gap.cycle_that_will_do():
        length = Fraction(years).limit_denominator(1_000_000)
        cycles = round(scope[chain.timing["cycles"]][0] * gap.years / years)
        shorter = (
            f" Or give `cycle_years: {str(length).replace('/', ' / ')}` and `cycles: {cycles}`, "
            "with each probability converted to that length."
        )
    return (
        f"{chain.place}: the moves from {states} are for a whole cycle, so this is counted by "
        f"cycles, which gives the cohort {name} {gap} in continuous time. Write those moves as "
        f"rates: for a yearly probability p, `rate: -log(1 - p)`.{shorter} Or, to accept the gap, "
        "give `counting: trapezoid`."
    )


@dataclass
class _Shortened(_Engine):
    """The model with each cycle cut into `parts`, and all that is for one cycle converted."""

    parts: int = 1

    def __post_init__(self) -> None:
        self.written = {state.name: state for state in self.chain.states}
        self.chain = replace(self.chain, states=tuple(map(self._cut, self.chain.states)))
        super().__post_init__()
        values = self.scope.graph.values
        curves = {
            name: replace(values[name], node=replace(node, years=SPANS[TIME]))
            for name in self.reading.curves
            if isinstance(node := values[name].node, Survival)
        }
        self.scope = self.scope.at({SPANS[TIME]: self.years}).redefine(curves)

    def _cut(self, state: State) -> State:
        can_stay = any(move.to == state.name for move in state.moves)
        return replace(
            state,
            moves=state.moves if can_stay else (*state.moves, Move(state.name, None)),
            tunnel=state.tunnel * self.parts if state.tunnel > 1 else 1,
        )

    def _horizon(self) -> tuple[int, float]:
        cycles, years = super()._horizon()
        return cycles * self.parts, years / self.parts

    def _clocks(self, cycle: Array, time: Array) -> dict[str, Array]:
        return super()._clocks(np.ceil(cycle / self.parts), time)

    def _tunnel_clocks(self, before: Array) -> dict[str, Array]:
        return super()._tunnel_clocks(before) | {"cycle_in_state": before // self.parts + 1}

    def _state(self, state: State, scope: Scope) -> tuple[list[Array], list[Reward]]:
        written = self.written[state.name]
        if (names := rate_names(scope.graph, written)) is not None:
            rates = {to: np.minimum(scope[name], CERTAIN) for to, name in names.items()}
        else:
            whole = self.years * self.parts
            starts = super()._clocks(scope["cycle"], (scope["cycle"] - 1) * whole)
            if self._remembers(state):
                starts[IN_STATE] = (scope["cycle_in_state"] - 1) * whole
            chances = chances_of(written, scope.at(starts))
            rates = equivalent_rates(state.name, chances, whole, self.chain.dead)
        hazard = self.years * sum(rates.values(), np.zeros(1))
        row = [
            rates[move.to] * self.years * exprel(-hazard) if move.to in rates else np.exp(-hazard)
            for move in state.moves
        ]
        staying = [move.to for move in state.moves].index(state.name)
        return row, [
            reward._replace(amount=reward.amount / self.parts)
            if reward.on_move == staying
            else reward
            for reward in rewards_of(written, scope)
        ]
