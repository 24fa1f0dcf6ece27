"""A Markov model as one linear step after another, for one person who starts each in any slot.

A slot is a state, or one cycle of a tunnel. A column is something that is added up: an amount, or a
count of some moves. These steps can be taken backwards, which values every start at once.
"""

import operator
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dxecon.decision.markov import trace
from dxecon.decision.markov.by_cycles import CycleEngine
from dxecon.decision.markov.continuous import Continuous
from dxecon.decision.markov.starts import Layout, Start
from dxecon.decision.markov.state_values import Reward
from dxecon.decision.markov.trace import Item
from dxecon.graph.streams import Array, Integers


class Amounts(NamedTuple):
    """A column of all of a measure or, with an `item`, of that alone."""

    measure: str
    is_discounted: bool
    item: Item | None = None

    def holds(self, item: Item) -> bool:
        return item.measure == self.measure and self.item in (None, item)


class Moves(NamedTuple):
    """A column that counts the moves between these pairs of states."""

    name: str
    pairs: frozenset[tuple[str, str]]


Column = Amounts | Moves


class Block(NamedTuple):
    """Some steps. Along each edge, a share of the people in its source go to its target."""

    cycles: Integers  # of each step, from 0
    chances: Array  # (step, edge, row)
    rewards: Array  # (step, slot, column, row), with any discounting to the model's start


def slots_of(layout: Layout) -> list[str]:
    """The state of each slot."""
    states = layout.chain.states
    return [s.name for s in states for _ in range(1 if layout.is_continuous else s.tunnel)]


def _rows(arrays: Sequence[Array]) -> int:
    return max(array.shape[-1] for array in arrays)


@dataclass
class CycleSteps(CycleEngine):
    """A step is a cycle."""

    @property
    def count(self) -> int:
        return self.cycles

    def block(self, begin: int, end: int, columns: Sequence[Column]) -> Block:
        states, scopes = self.chain.states, self._scopes(begin, end)
        values = [self._values(state, *scopes) for state in states]
        rows = _rows([chance for row, _ in values for chance in row])
        chances = np.empty((end - begin, len(self.sources), rows))
        for state, (row, _) in zip(states, values, strict=True):
            for move, chance in zip(state.moves, row, strict=True):
                chances[:, self.edges[state.name, move.to]] = chance
        opening = [own for _, own in values]
        closing = [
            self._closing(s, own, begin, end) for s, own in zip(states, opening, strict=True)
        ]
        is_level = all(map(operator.is_, opening, closing))
        rows = _rows([chances, *(amount for own in opening + closing for *_, amount in own)])
        leaving = np.equal.outer(np.arange(len(self.dead)), self.sources).astype(float)
        rewards = np.zeros((end - begin, len(self.dead), len(columns), rows))

        def along_edges(amounts: Array) -> Array:
            """What one person in each slot gets, from so much on each edge."""
            if amounts.shape[-1] == 1 and chances.shape[-1] > len(leaving):
                return (leaving * amounts.swapaxes(1, 2)) @ chances
            return leaving @ (chances * amounts)

        for at, column in enumerate(columns):
            if isinstance(column, Moves):
                tolls = np.zeros((1, len(self.sources), 1))
                for pair in column.pairs:
                    tolls[:, self.edges[pair]] = 1
                rewards[:, :, at] = along_edges(tolls)
                continue
            yearly, tolls = self._amounts(column, opening, end - begin)
            later = yearly if is_level else self._amounts(column, closing, end - begin)[0]
            rate = self.rates[column.measure] if column.is_discounted else 0
            start, stop, toll = self._weights(rate, begin, end)[..., None, None]
            on_arrival = stop * later[:, self.targets] + toll * tolls
            rewards[:, :, at] = start * yearly + along_edges(on_arrival)
        return Block(np.arange(begin, end), chances, rewards)

    def _amounts(
        self, column: Amounts, rewards: Sequence[list[Reward]], count: int
    ) -> tuple[Array, Array]:
        """Of each state's rewards in some steps: those of a year in each slot, and of each edge."""
        held = [
            (state, on_move, amount)
            for state, own in zip(self.chain.states, rewards, strict=True)
            for item, on_move, amount in own
            if column.holds(item)
        ]
        width = max((amount.shape[-1] for *_, amount in held), default=1)
        yearly, tolls = (np.zeros((count, len(own), width)) for own in (self.dead, self.sources))
        for state, on_move, amount in held:
            if on_move is None:
                yearly[:, self.slots[state.name]] += amount
            else:
                tolls[:, self.edges[state.name, state.moves[on_move].to]] += amount
        return yearly, tolls


@dataclass
class ContinuousSteps(Continuous):
    """Within a step people may move more than once, so there is an edge for every two states."""

    absorbing: Collection[str] = ()  # states that nobody leaves, whatever the model says

    def __post_init__(self) -> None:
        super().__post_init__()
        self.knots, size = self.steps.knots(), len(self.chain.states)
        if self.tunnels or self.knots.shape[-1] > 1:
            why = "remembers the time in a state" if self.tunnels else "has an uncertain boundary"
            raise self.chain.place.error(
                f"this {why}, so a programme cannot follow it in continuous time. Name a "
                "`counting`, with cycles that are short enough."
            )
        self.targets, self.sources = np.divmod(np.arange(size**2), size)
        self.count = len(self.knots) - 1

    def block(self, begin: int, end: int, columns: Sequence[Column]) -> Block:
        values, size = self._values(begin, end), len(self.chain.states)
        starts, lengths, cycles = self._timing(begin, end)
        rates = [_by_step(values[source].rates[target]) for source, target in self.edges]
        hazards = np.stack(np.broadcast_arrays(lengths, *rates))[1:] * lengths  # (move, step, row)
        hazards[[source in self.absorbing for source, _ in self.edges]] = 0
        discounts = self.forces[..., None] * lengths * (not self.chain.discount_at)
        discounts = np.broadcast_to(discounts, (len(discounts), *hazards.shape[1:]))
        width = discounts[0].size
        matrices = self.exponential.matrices(
            *(a.reshape(len(a), width) for a in (hazards, discounts))
        )
        moved, *spent = matrices.reshape(-1, size, size, *hazards.shape[1:])
        if at := self.chain.discount_at:
            starts = (cycles - (at == "start")) * self.years
        found = []
        for column in columns:
            yearly = []
            for name, (row, rewards) in values.items():
                if isinstance(column, Moves):
                    own = [rate for to, rate in row.items() if (name, to) in column.pairs]
                else:
                    own = [amount for item, amount in rewards.items() if column.holds(item)]
                yearly.append(sum(map(_by_step, own), np.zeros_like(lengths)))
            is_discounted = isinstance(column, Amounts) and column.is_discounted
            kind = self.counted.index(self.rates[column[0]] if is_discounted else 0)
            accrued = np.einsum(
                "ijkr,ikr->kjr", spent[kind], np.stack(np.broadcast_arrays(*yearly))
            )
            found.append(accrued * (lengths * np.exp(-self.forces[kind] * starts))[:, None])
        chances = moved.reshape(size**2, *hazards.shape[1:]).swapaxes(0, 1)
        none = np.empty((end - begin, size, 0, 1))
        by_column = np.stack(np.broadcast_arrays(*found), 2) if found else none
        return Block(cycles[:, 0].astype(int) - 1, chances, by_column)


def _by_step(values: Array) -> Array:
    """From (step, stage, row), where there is one stage, to (step, row)."""
    return values[:, 0] if values.ndim == 3 else values


LinearSteps = CycleSteps | ContinuousSteps


def linear_steps(start: Start, fineness: int, absorbing: Collection[str] = ()) -> LinearSteps:
    """Nobody passes through an `absorbing` state within a step."""
    if start.layout.is_continuous:
        return ContinuousSteps(start, fineness=fineness, absorbing=absorbing)
    return CycleSteps(start)


def blocks(steps: LinearSteps, columns: Sequence[Column], *, backwards: bool) -> Iterator[Block]:
    """All the steps, in blocks that fit in memory."""
    rows = steps.values.draws_of(steps.values.nodes)
    rows = max(rows, _rows(steps.block(0, 1, columns)[1:]))
    size = max(trace.LEAST_CYCLES, trace.BLOCK // (rows * len(steps.sources)) // 4)
    starts = range(0, steps.count, size)
    for begin in reversed(starts) if backwards else starts:
        yield steps.block(begin, min(begin + size, steps.count), columns)
