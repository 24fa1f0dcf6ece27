"""The natural history, valued once for every schedule of rounds that shares it.

With M_k the moves of step k and r_k its rewards, one person in each slot is worth
V_k = r_k + M_k' V_(k+1) from then on. A round changes the future only by moving people, and a move
from slot i to slot j then gains V_k(j) - V_k(i). So a programme is its natural history, plus those
gains, plus what its rounds themselves cost.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from dxecon.decision.markov import starts
from dxecon.decision.markov.cohorts import Trace
from dxecon.decision.markov.linear_steps import Column, LinearSteps, blocks, linear_steps
from dxecon.decision.markov.starts import Layout, Start
from dxecon.decision.markov.trace import BLOCK, MOST_KEPT, OVERHEAD
from dxecon.graph.expressions.blocks import in_blocks, side_by_side
from dxecon.graph.expressions.methods import Arguments
from dxecon.graph.expressions.nodes import Expression, Kind
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.streams import Array
from dxecon.spilling import Spilled

MAX_GAINS = 100_000_000
MANY_ROWS = 500
LEAST_KEPT = 4  # histories, however large: one for each kind of person


@dataclass(frozen=True)
class Slots:
    """Those of a Markov model that matter to a programme."""

    states: tuple[str, ...]  # of every slot
    true_states: tuple[str, ...]
    followed: tuple[int, ...]  # those from which someone can be in a true state, then or later
    moves: tuple[tuple[int, int], ...]  # from which to which an action can move people
    diagnosed: tuple[str, ...]  # the states in which a case is known

    @cached_property
    def first(self) -> list[int]:
        """In which people of each true state start."""
        return [self.states.index(state) for state in self.true_states]

    @cached_property
    def invited(self) -> Array:
        """1 where a followed slot is of a true state: (followed slot, true state)."""
        own = np.array([self.states[slot] for slot in self.followed])
        return np.equal.outer(own, np.array(self.true_states)).astype(float)


@dataclass(frozen=True)
class Valued:
    """A natural history at every `stride` cycles."""

    stride: int
    at_start: Array  # (true state, column, row)
    gains: dict[int, Array]  # by cycle: (move, column, row)
    _onward: dict[int, Array]  # by cycle: where those in each followed slot are a stride later
    _spans: dict[tuple[int, int], Array] = field(default_factory=dict)

    @staticmethod
    def joined(sizes: Sequence[int], parts: Sequence["Valued"]) -> "Valued":
        """Of blocks of so many draws, which give up their arrays."""
        if len(parts) == 1:
            return parts[0]
        gains, onward = (
            {at: side_by_side(sizes, [own.pop(at) for own in each]) for at in list(each[0])}
            for each in ([part.gains for part in parts], [part._onward for part in parts])  # noqa: SLF001
        )
        at_start = side_by_side(sizes, [part.at_start for part in parts])
        return Valued(parts[0].stride, at_start, gains, onward)

    def between(self, begin: int, end: int) -> Array:
        """The chances of going among the followed slots between two cycles: (to, from, row)."""
        if (begin, end) in self._spans:
            return self._spans[begin, end]
        # From the longest span that is known and ends then, since schedules' spans overlap.
        cycles = range(begin, end, self.stride)
        start = next((cycle for cycle in cycles if (cycle, end) in self._spans), cycles[-1])
        whole = self._spans.get((start, end), self._onward[start])
        for cycle in range(start - self.stride, begin - 1, -self.stride):
            whole = np.einsum("ijr,jkr->ikr", whole, self._onward[cycle])
        if len(self._spans) * whole.size < BLOCK:
            self._spans[begin, end] = whole
        return whole

    def in_rows(self, rows: slice) -> "Valued":
        """For some of its rows alone."""
        if self.at_start.shape[-1] == 1:
            return self
        gains, onward = (
            {cycle: some_rows(each, rows) for cycle, each in own.items()}
            for own in (self.gains, self._onward)
        )
        return Valued(self.stride, self.at_start[..., rows], gains, onward)


class ByBlocks:
    """A natural history in its blocks of draws. With many draws, those wait in a temporary file."""

    def __init__(
        self, parts: Iterable[tuple[int, tuple[Valued, Array]]], *, are_many: bool
    ) -> None:
        self._parts: Spilled[Valued] | list[Valued] = Spilled() if are_many else []
        self._ends, self.size, alive = [0], 0, []
        for draws, (part, share) in parts:
            self._parts.append(part)
            self._ends.append(self._ends[-1] + draws)
            self.size += sum(each.size for each in part.gains.values())
            alive.append(share)
            del part  # before the next is made
        sizes = np.diff(self._ends).tolist()
        self.alive = float(np.average(alive, 0, sizes).max())  # at the end, of any true state
        if isinstance(self._parts, list):
            self._parts, self._ends = [Valued.joined(sizes, self._parts)], [0, sum(sizes)]

    @cached_property
    def whole(self) -> Valued:
        is_held = isinstance(self._parts, list)
        return self._parts[0] if is_held else self.in_rows(slice(0, self._ends[-1]))

    def in_rows(self, rows: slice) -> Valued:
        sizes, parts = [], []
        for at, (begin, end) in enumerate(pairwise(self._ends)):
            if (low := max(begin, rows.start)) < (high := min(end, rows.stop)):
                sizes.append(high - low)
                parts.append(self._parts[at].in_rows(slice(low - begin, high - begin)))
        return Valued.joined(sizes, parts)


def some_rows(values: Array, rows: slice) -> Array:
    """Those rows, or the one that stands for all."""
    return values if values.shape[-1] == 1 else values[..., rows]


def steps_of(rows: Rows, trace: Expression, absorbing: Collection[str] = ()) -> LinearSteps:
    assert isinstance(trace.kind, Trace)
    start = trace.kind.start(rows, *trace.args)
    return linear_steps(start, trace.kind.fineness(start), absorbing)


@dataclass(frozen=True)
class History(Kind):
    """Its argument is the `Trace` of a Markov model, which is read but not run."""

    slots: Slots
    columns: tuple[Column, ...]
    stride: int
    until: frozenset[str] = frozenset()  # states on entering which nothing more is counted

    def compute(self, rows: Rows, *args: Expression) -> ByBlocks:
        (trace,) = args
        assert isinstance(trace.kind, Trace)
        with trace.kind.cohort.blame():
            steps = steps_of(rows, trace, self.until)
            draws = steps.values.draws_of(steps.values.nodes)
            steps.chain.place.limit(
                MAX_GAINS,
                (-(-steps.cycles // self.stride), "ages"),
                (len(self.slots.moves) * len(self.columns) + len(self.slots.followed) ** 2, "sums"),
                (draws, "draws"),
            )
            start = steps.start
            method = partial(self._of_block, start.layout, trace.kind.fineness(start))
            collect = partial(ByBlocks, are_many=draws > starts.MOST_DRAWS)
            found = in_blocks(method, start.values, start.layout.most_draws, collect)
        if not self.until:
            trace.kind.tell(start, found.alive)
        return found

    def kept(self, rows: Rows, trace: Expression) -> ByBlocks:
        """Its value. Each use puts it last to be dropped, as rounds are far sooner found again."""
        found = rows[node := self.of(trace)]
        size = found.size + BLOCK // 10 + OVERHEAD
        rows.kept.pop(node, None)
        rows.keep(node, min(size, MOST_KEPT // (2 * LEAST_KEPT)), MOST_KEPT)
        return found

    def _of_block(self, layout: Layout, fineness: int, values: Arguments) -> tuple[Valued, Array]:
        return self._backwards(linear_steps(Start(layout, values), fineness, self.until))

    def _backwards(self, steps: LinearSteps) -> tuple[Valued, Array]:
        """With the share of each true state who are alive at the end."""
        from scipy.sparse import csr_array

        slots, edges = self.slots, len(steps.sources)
        size, followed = len(slots.states), list(slots.followed)
        leaving = csr_array((np.ones(edges), (steps.sources, np.arange(edges))), (size, edges))

        def earlier(later: Array, chances: Array) -> Array:
            if (
                max(chances.shape[-1], later.shape[-1]) > MANY_ROWS
            ):  # all edges would not fit the cache
                found = np.zeros(np.broadcast_shapes(later.shape, chances.shape[-1:]))
                for source, target, chance in zip(
                    steps.sources, steps.targets, chances, strict=True
                ):
                    found[source] += chance * later[target]
                return found
            along = chances[:, None] * later[steps.targets]
            return (leaving @ along.reshape(edges, -1)).reshape(size, *along.shape[1:])

        # What is followed to the next grid point; and, last, who is alive at the end.
        arrived = np.eye(size)[:, followed, None]
        alive = np.array([[[state not in steps.chain.dead]] for state in slots.states], float)
        worth, whereto = np.zeros((size, len(self.columns), 1)), np.hstack([arrived, alive])
        gains, onward, ended = {}, {}, [state in self.until for state in slots.states]
        sources, targets = np.array(slots.moves, int).reshape(-1, 2).T
        for block in blocks(steps, self.columns, backwards=True):
            for cycle, chances, rewards in reversed(list(zip(*block, strict=True))):
                if (cycle + 1) % self.stride == 0 and cycle + 1 - self.stride not in onward:
                    whereto = whereto.copy()  # the last step before a grid point starts anew
                    whereto[:, :-1] = arrived
                worth, whereto = rewards + earlier(worth, chances), earlier(whereto, chances)
                worth[ended] = 0
                # Earlier steps overwrite these, up to the first of the stride.
                begin = int(cycle - cycle % self.stride)
                onward[begin] = whereto[followed, :-1].swapaxes(0, 1)
                if cycle == begin:
                    gains[begin] = worth[targets] - worth[sources]
        still_alive = whereto[slots.first, -1].mean(axis=-1)
        return Valued(self.stride, worth[slots.first], gains, onward), still_alive
