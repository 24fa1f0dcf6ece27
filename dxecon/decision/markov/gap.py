"""How far counting by cycles leaves a cohort's totals from those in continuous time."""

import itertools
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from dxecon.decision.markov.by_cycles import CycleEngine
from dxecon.decision.markov.chain import MAX_CYCLES, Chain, Move, State
from dxecon.decision.markov.clocks import IN_STATE, SPANS, TIME
from dxecon.decision.markov.counting import (
    gaps,
    largest,
    run_by_cycles,
    run_continuously,
    settled_fineness,
    steps_of,
)
from dxecon.decision.markov.hazards import equivalent_rates
from dxecon.decision.markov.starts import Start
from dxecon.decision.markov.state_values import Reward, chances_of, rewards_of
from dxecon.decision.markov.trace import CohortResult
from dxecon.display import percent
from dxecon.errors import InputError, Withheld, listed
from dxecon.formulas.operations import CERTAIN
from dxecon.graph.checked import named_behind
from dxecon.graph.expressions.calculations import Calculation
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.expressions.nodes import behind
from dxecon.graph.streams import Array
from dxecon.spec.sections.markov import MAX_STATES
from dxecon.special import exprel

MATTERS = 0.01  # as a share of a total
# The same where every move is a probability, and so the model is one of whole cycles by design.
BY_DESIGN = 0.1
# As a share of the difference between two cohorts, unless it is under so many years.
BETWEEN, UNSEEN = 0.25, 0.001
_PARTS = (2, 4, 12, 26, 52, 104, 365, 730)  # into which a cycle may be cut


@dataclass(frozen=True)
class Gap:
    """A cohort's result by cycles, beside that in continuous time, at the means."""

    cohort: str  # its label
    start: Start
    result: CohortResult
    exact: CohortResult

    @property
    def size(self) -> float:
        return largest(gaps(self.result, self.exact))

    def shortened(self, parts: int) -> "Gap":
        return replace(self, result=_Shortened(self.start, parts=parts).run())

    def __str__(self) -> str:
        words = self.start.chain.effect.measures
        parts = [
            f"{words[measure]} {percent(abs(gap), 2)} {'higher' if gap > 0 else 'lower'}"
            for measure, gap in gaps(self.result, self.exact).items()
            if abs(gap) >= MATTERS / 20
        ]
        if any(each.value.confidential for each in named_behind(self.start.values.nodes.values())):
            return f"the cohort {self.cohort} has totals over 1% from those in continuous time"
        return f"the cohort {self.cohort} has {listed(parts)} than in continuous time"


def gap_key(chain: Chain) -> str:
    """Its name among a run's notes and faults."""
    return f"{chain.name}.counting"


def chosen_gap(groups: Iterable[Mapping[str, Start]]) -> str:
    """A note of the widest gap that a model's own `counting` leaves, if that matters.

    Each of `groups` holds its cohorts, by label, under one `with` or none.
    """
    found = [gap for group in groups for gap in _gaps(group)]
    widest = max(found, key=lambda gap: gap.size, default=None)
    if widest is None or widest.size <= MATTERS:
        return ""
    chain, how = widest.start.chain, "Leave `counting` out to follow that."
    if widest.start.layout.states_by_cycle:
        how = "There each probability is taken as a level rate."
    return f"With `counting: {chain.counting}`, {widest}. {how}"


def unchosen_gap(groups: Iterable[Mapping[str, Start]]) -> str:
    """Why a model that names no `counting` cannot be counted by cycles, if it cannot."""
    judged = [_gaps({n: s for n, s in group.items() if _speaks_of_time(s)}) for group in groups]
    if not (harm := _harm(judged, 1)):
        return ""
    first = next(gap for group in judged for gap in group)
    chain = first.start.chain
    why, remedies = "no move is a rate", []
    if inclusive := first.start.reading.inclusive:
        remedies.append(
            f"in {inclusive[0]}, write `<` for `<=` and `>=` for `>`, since a cycle that starts on "
            "the boundary is counted whole"
        )
    if states := first.start.layout.states_by_cycle:
        why = f"the moves from {listed(states)} are for a whole cycle"
        remedies.append("write those as rates: for a yearly probability p, `rate: -log(1 - p)`")
    if parts := _parts_that_will_do(judged, first):
        length = str(Fraction(first.result.years / parts).limit_denominator(1_000_000))
        remedies.append(
            f"give `cycle_years: {length.replace('/', ' / ')}` and "
            f"`cycles: {(len(first.result.trace) - 1) * parts}`, and convert each probability and "
            "all else that is counted in cycles"
        )
    remedy = ". Or ".join([*remedies, "accept the gap, with `counting: trapezoid`"])
    return (
        f"{chain.place}: {why}, so this is counted by cycles. Then {harm}. "
        f"{remedy[0].upper()}{remedy[1:]}."
    )


def _gaps(group: Mapping[str, Start]) -> list[Gap]:
    """Of those that are counted by cycles, and have a meaning in continuous time."""
    found = []
    for name, start in group.items():
        has_moves = any(state.moves[1:] for state in start.chain.states)
        if start.layout.is_continuous or not (has_moves or _speaks_of_time(start)):
            continue
        with suppress(InputError, Withheld):  # a cohort that is used says so itself
            result = run_by_cycles(start)
            if not start.reading.instants:
                exact = run_continuously(start, settled_fineness([start]) or 1)
                found.append(Gap(name, start, result, exact))
    return found


def _harm(groups: list[list[Gap]], margin: float) -> str:
    """What counting by cycles gets wrong by more than `margin` times what is allowed."""
    rated = [[gap for gap in group if gap.start.layout.has_rates] for group in groups]
    every = [gap for group in groups for gap in group]
    widest = max(every, key=lambda gap: gap.size, default=None)
    if widest and widest.size > margin * (MATTERS if any(rated) or margin < 1 else BY_DESIGN):
        return str(widest)
    for one, other in (pair for group in rated for pair in itertools.combinations(group, 2)):
        for measure in ("qalys", "life_years"):
            found, exact = (
                (mine.totals[measure] - theirs.totals[measure])[int(measure == "qalys"), 0]
                for mine, theirs in ((one.result, other.result), (one.exact, other.exact))
            )
            is_reversed = found * exact < 0 and abs(found) > 1e-9
            if is_reversed or abs(found - exact) > margin * max(BETWEEN * abs(exact), UNSEEN):
                how = "has the wrong sign" if is_reversed else "is far from that in continuous time"
                word = one.start.chain.effect.measures[measure]
                return f"the difference in {word} of {one.cohort} and {other.cohort} {how}"
    return ""


def _parts_that_will_do(groups: list[list[Gap]], first: Gap) -> int | None:
    """Into how few parts each cycle can be cut, with room for draws to differ from the means."""
    states, cycles = first.start.chain.states, len(first.result.trace) - 1
    for parts in _PARTS:
        stages = sum(state.tunnel * parts if state.tunnel > 1 else 1 for state in states)
        if cycles * parts > MAX_CYCLES or stages > MAX_STATES:
            break
        with suppress(InputError):
            if not _harm([[gap.shortened(parts) for gap in group] for group in groups], 0.8):
                return parts
    return None


def _speaks_of_time(start: Start) -> bool:
    """Whether the model says what happens within a cycle, and is not just one of whole cycles."""
    with suppress(InputError, Withheld):
        steps = steps_of(start)
        has_boundary = steps.reading.inclusive or steps.compares_within_a_cycle()
        return _has_any_rate(start) or bool(has_boundary)
    return False


def _has_any_rate(start: Start) -> bool:
    """Whether any move is a rate or a curve, or is written as `probability(rate, years)`."""
    chances = (move.chance for state in start.chain.states for move in state.moves if move.chance)
    return start.layout.has_rates or any(
        isinstance(node.kind, Calculation) and node.kind.written.calls("probability")
        for node in behind(map(start.values.expression, chances))
    )


@dataclass
class _Shortened(CycleEngine):
    """The model with each cycle cut into `parts`, and all that is for one cycle converted."""

    parts: int = 1

    def __post_init__(self) -> None:
        layout = self.start.layout
        self.written = {state.name: state for state in layout.chain.states}
        cut = replace(layout.chain, states=tuple(map(self._cut, layout.chain.states)))
        self.start = replace(self.start, layout=replace(layout, chain=cut))
        super().__post_init__()
        self.values = self.reading.in_parts_of_cycles.at({SPANS[TIME]: self.years})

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

    def _state(self, state: State, scope: Arguments) -> tuple[list[Array], list[Reward]]:
        written = self.written[state.name]
        if (names := self.start.layout.rates[state.name]) is not None:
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
            for reward in rewards_of(self.start, written, scope)
        ]
