"""A cohort through its cycles, for all rows at once.

With x_k the share in each state after cycle k, d(t) = (1 + r)^-t and cycles of y years, cycle k
adds reward_k y (a x_(k-1) d((k-1) y) + (1 - a) x_k d(k y)), where a is 1 under `start`, 0 under
`end` and a half under `trapezoid`. A move's toll adds toll_k flow_k d(k y).

Under `time_points`, a is a half too, but x_k has the reward that holds at its own time, which is
reward_(k+1). The last cycle's tolls count half, as all else at the last point does.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from dxecon.decision.markov.chain import TIME_POINTS, TRAPEZOID, Chain, Move, State
from dxecon.decision.markov.engine import BaseEngine, Watch
from dxecon.decision.markov.recurrence import MANY_ROWS, follow, sum_up, weighted_sums
from dxecon.decision.markov.state_values import Reward, chances_of, rewards_of
from dxecon.decision.markov.trace import MOST_KEPT, OVERHEAD, CohortResult, cycles_together
from dxecon.errors import InputError
from dxecon.graph.checked import Named
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.expressions.nodes import Expression, Kind
from dxecon.graph.expressions.rows import FEW_DRAWS, ROUNDING
from dxecon.graph.streams import Array

N = TypeVar("N")

AT_START = {"start": 1.0, TRAPEZOID: 0.5, TIME_POINTS: 0.5, "end": 0.0}


@dataclass(frozen=True)
class _Moves(Kind):
    """Where a cohort's people go. Its arguments are its timing, chances and first shares."""

    chain: Chain
    starts: tuple[str, ...]
    rates: tuple[float, ...]  # of discount
    unfollowed: str


@dataclass
class CycleEngine(BaseEngine):
    """By cycles. Values have the axes (cycle, place in a tunnel, row), where they vary by them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.counting = self.chain.counting or TRAPEZOID
        self.values, self.unfollowed = self.reading.by_cycles, ""
        states = self.chain.states
        ends = np.cumsum([state.tunnel for state in states])
        self.slots = {
            s.name: slice(end - s.tunnel, end) for s, end in zip(states, ends, strict=True)
        }
        sources: list[int] = []
        targets: list[int] = []
        self.edges = {}
        for state, move in ((each, move) for each in states for move in each.moves):
            places = range(state.tunnel)
            self.edges[state.name, move.to] = slice(len(sources), len(sources) + state.tunnel)
            sources += [self.slots[state.name].start + place for place in places]
            targets += [self.slots[move.to].start + place_after(state, at, move) for at in places]
        self.sources, self.targets = np.array(sources), np.array(targets)
        self.dead = np.repeat([not s.alive for s in states], [s.tunnel for s in states])

    def _prepare(self, shares: Mapping[str, Array]) -> tuple[Array, int]:
        """The share who start in each place, and how many cycles to work out together."""
        stages = {state.name: state.tunnel for state in self.chain.states}
        self._check_size(stages, (self.cycles, "cycles"))
        # The first cycle shows which values vary by row, and so how much each cycle takes.
        scopes = self._scopes(0, 1)
        self.latest = first = [self._values(state, *scopes) for state in self.chain.states]
        rows = max(a.shape[-1] for a in (*shares.values(), *(c for row, _ in first for c in row)))
        now = np.zeros((len(self.dead), rows))
        for name, share in shares.items():
            now[self.slots[name].start] = share
        widest = max(rows, *(a.shape[-1] for _, rewards in first for *_, a in rewards))
        return now, cycles_together(widest * len(now))

    def run(self) -> CohortResult:
        now, size = self._prepare(self.first_shares())
        self.counted = sorted({0.0, *self.rates.values()})
        self.unfollowed = self._left_over(now)
        rows, node = self.values.rows, self._node_of_moves(now)
        if node and node in rows.values:
            self.stays, self.moved, whole = rows.values[node]
            self._add_steady()
            return self._result(whole, self.counting)
        first, now = now.mean(axis=-1), now[:-1] if self.unfollowed else now
        self._start_counting(now)
        room = np.empty((min(size, self.cycles) + 1, *now.shape))  # new memory is slow to touch
        for begin in range(0, self.cycles, size):
            trace = self._block(now, begin, min(begin + size, self.cycles), room)
            self.watch.shares(trace, self.dead)
            now = trace[-1]
        whole = self._mean_trace(first)
        if node:
            rows.values[node] = self.stays, self.moved, whole
            held = sum(each.size for each in (self.stays, *self.moved.values(), whole))
            rows.keep(node, held + OVERHEAD, MOST_KEPT)
        return self._result(whole, self.counting)

    def _left_over(self, now: Array) -> str:
        """The last state, if nobody leaves it and it has no rewards: the dead, as a rule.

        Its share is what the others leave, which saves up to a third of the moves. A check, which
        watches, follows them all.
        """
        last, (_, rewards) = self.chain.states[-1], self.latest[-1]
        if now.shape[-1] < MANY_ROWS or type(self.watch) is not Watch:
            return ""
        is_closed = all(any(not move.chance for move in s.moves) for s in self.chain.states)
        is_final = last.moves == (Move(last.name, None),) and last.tunnel == 1 < len(now)
        is_idle = not rewards and not self.reading.clocks(last.names)
        return last.name if is_closed and is_final and is_idle else ""

    def _mean_trace(self, first: Array) -> Array:
        """As (time, state), from the mean shares at the start and those of each block."""
        later = np.vstack([own[1:] for own in self.means])
        if self.unfollowed:
            left = first.sum() - later.sum(axis=1)
            later = np.column_stack([later, np.where(left > ROUNDING, left, 0)])
        starts = [own.start for own in self.slots.values()]
        return np.add.reduceat(np.vstack([first, later]), starts, axis=1)

    def _node_of_moves(self, now: Array) -> Expression | None:
        """Cohorts that differ only in rewards that read no clock share this, and move only once."""
        chain, shares = self.chain, self.start.layout.shares.names
        chances = [move.chance for state in chain.states for move in state.moves if move.chance]
        rewards = {name for state in chain.states for name in state.names}.difference(chances)
        if now.shape[-1] < FEW_DRAWS or type(self.watch) is not Watch:
            return None
        if self.reading.clocks(rewards):
            return None
        nodes = [self.values.nodes[name] for name in (*chain.timing.values(), *chances)]
        for share in (self.values.nodes[name] for name in shares.values()):
            nodes += share.args if isinstance(share.kind, Named) else [share]  # each names its own
        return _Moves(chain, tuple(shares), tuple(self.counted), self.unfollowed).of(*nodes)

    def _start_counting(self, now: Array) -> None:
        """At each rate that is `counted`: the years in each place, and each move with a toll."""
        self.means: list[Array] = []
        self.stays = np.zeros((len(self.counted), *now.shape))
        self.moved = {
            (state.name, at): np.zeros((len(self.counted), state.tunnel, now.shape[-1]))
            for state in self.chain.states
            for at, move in enumerate(state.moves)
            if move.cost or move.qalys
        }

    def _advance(
        self,
        now: Array,
        chances: list[list[Array]],
        begin: int,
        end: int,
        room: Array | None = None,
    ) -> Array:
        """The shares at the start of cycle `begin` + 1 and after each cycle up to `end`."""
        trace = np.empty((end - begin + 1, *now.shape)) if room is None else room[: end - begin + 1]
        trace[0] = now
        moves = [
            (self.edges[state.name, move.to], chance)
            for state, row in zip(self.chain.states, chances, strict=True)
            for move, chance in zip(state.moves, row, strict=True)
            if move.to != self.unfollowed
        ]
        follow(trace, self.sources, self.targets, moves)
        return trace

    def _block(self, now: Array, begin: int, end: int, room: Array | None = None) -> Array:
        """The same shares, once the rewards of those cycles have been added."""
        scopes, values = self._scopes(begin, end), self.latest
        # Each state's arrays take over from its last, as memory that is freed all at once goes
        # back to the system, and is slow to get again.
        for at, state in enumerate(self.chain.states):
            values[at] = self._values(state, *scopes)
        trace = self._advance(now, [row for row, _ in values], begin, end, room)
        weights = {rate: self._weights(rate, begin, end) for rate in self.counted}
        at_start, at_end, tolls = np.stack(list(weights.values()), axis=1)
        points = np.zeros((len(weights), len(trace)))
        points[:, :-1] = at_start
        points[:, 1:] += at_end
        by_measure = {m: np.stack([weights[0], weights[r]], 1) for m, r in self.rates.items()}
        self.means.append(sum_up(self.stays, points, trace))
        for state, (row, rewards) in zip(self.chain.states, values, strict=True):
            own = trace[:, self.slots[state.name]]
            for at, chance in enumerate(row):
                if (state.name, at) in self.moved:
                    self.moved[state.name, at] += weighted_sums(tolls, own[:-1] * chance)
            for item, on_move, amount in self._closing(state, rewards, begin, end):
                if on_move is None and amount.ndim == 3:
                    self._add(item, _summed(by_measure[item.measure][1], own[1:] * amount))
            for item, on_move, amount in (each for each in rewards if each.amount.ndim == 3):
                start, _, toll = by_measure[item.measure]
                if on_move is None:
                    self._add(item, _summed(start, own[:-1] * amount))
                else:
                    self._add(item, _summed(toll, own[:-1] * (row[on_move] * amount)))
        if end == self.cycles:
            self._add_steady()
        return trace

    def _add_steady(self) -> None:
        """A reward that is the same in every cycle needs only the years, or the moves, in all."""
        for state, (_, rewards) in zip(self.chain.states, self.latest, strict=True):
            years = self.stays[:, self.slots[state.name]]
            for item, on_move, amount in (each for each in rewards if each.amount.ndim < 3):
                borne = years if on_move is None else self.moved[state.name, on_move]
                at = self.counted.index(self.rates[item.measure])
                kinds = borne if (at, len(borne)) == (1, 2) else borne[[0, at]]  # saves a copy
                self._add(item, _over_stages(kinds * amount))

    def _weights(self, rate: float, begin: int, end: int) -> Array:
        """For each cycle: the weight of its start, of its end, and of a toll."""
        factors = (1 + rate) ** -(np.arange(begin, end + 1) * self.years)
        share, discount_at = AT_START[self.counting], self.chain.discount_at
        weights = np.stack(
            half_cycle_weights(self.years, share, factors[:-1], factors[1:], discount_at)
        )
        if self.counting == TIME_POINTS and end == self.cycles:
            weights[-1, -1] *= 1 - share
        return weights

    def _closing(self, state: State, rewards: list[Reward], begin: int, end: int) -> list[Reward]:
        """What counts for people at the end of each cycle, where `rewards` count at its start."""
        if self.counting != TIME_POINTS or not self.reading.clocks(state.yearly):
            return rewards
        scope, _ = self._scopes(begin + 1, end + 1)
        try:
            return list(
                rewards_of(self.start, replace(state, moves=()), self._within(state, scope))
            )
        except InputError as error:
            if end > begin + 1:  # again, to find the first at fault
                for cycle in range(begin, end):
                    self._closing(state, rewards, cycle, cycle + 1)
            where = f"in the state {state.name} of {self.chain.name}, at the end of cycle {end}"
            raise type(error)(f"{error} This is {where}.") from None

    def _within(self, state: State, scope: Arguments) -> Arguments:
        """With the clocks of its tunnel, if it reads them."""
        if not self._remembers(state):
            return scope
        return scope.at(self._tunnel_clocks(np.arange(state.tunnel, dtype=float)[:, None]))

    def _scopes(self, begin: int, end: int) -> tuple[Arguments, range]:
        before = np.arange(begin, end, dtype=float)[:, None, None]
        return self.values.at(self._clocks(before + 1, before * self.years)), range(begin, end)

    def _values(
        self, state: State, scope: Arguments, cycles: range
    ) -> tuple[list[Array], list[Reward]]:
        """The chance of each move, and each reward."""
        try:
            row, rewards = self._state(state, self._within(state, scope))
        except InputError as error:
            if len(cycles) == 1:
                raise self._in_cycle(error, state, cycles.stop) from None
            # Again in halves, to find the first at fault.
            for begin, end in pairwise([cycles.start, cycles[len(cycles) // 2], cycles.stop]):
                self._values(state, *self._scopes(begin, end))
            raise
        self.watch.rewards(rewards)
        return row, rewards

    def _tunnel_clocks(self, before: Array) -> dict[str, Array]:
        return {"cycle_in_state": before + 1, "time_in_state": before * self.years}

    def _state(self, state: State, scope: Arguments) -> tuple[list[Array], list[Reward]]:
        row = list(chances_of(state, scope).values())
        tolls = (name for move in state.moves for name in (move.cost, move.qalys) if name)
        return row, scope.remember(
            state.name, [*state.yearly, *tolls], lambda own: [*rewards_of(self.start, state, own)]
        )


def half_cycle_weights(years: Any, at_start: Any, before: N, after: N, discount_at: str) -> list[N]:
    """What the shares at a cycle's start count for, those at its end, and a toll.

    `at_start` is one of `AT_START`, and `before` and `after` are the discount factors at the two
    ends. An export passes its cells for these, and numpy its arrays.
    """
    return [
        years * at_start * (after if discount_at == "end" else before),
        years * (1 - at_start) * (before if discount_at == "start" else after),
        after,
    ]


def place_after(state: State, place: int, move: Move) -> int:
    """Where in a tunnel a move leads: one further for those who stay, and else to its first."""
    return min(place + 1, state.tunnel - 1) if move.to == state.name else 0


def _summed(weights: Array, amounts: Array) -> Array:
    return weighted_sums(weights, _over_stages(amounts))


def _over_stages(amounts: Array) -> Array:
    return amounts[:, 0] if amounts.shape[1] == 1 else amounts.sum(axis=1)
