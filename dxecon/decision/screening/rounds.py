"""One round of a track: where its pathway leaves people, and what it costs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dxecon.decision.markov.trace import MOST_KEPT, OVERHEAD
from dxecon.decision.pathways.flow import Flow, chances_at_forks
from dxecon.decision.pathways.payoffs import Payoff
from dxecon.decision.pathways.sources import ACTION, STEP, Source
from dxecon.decision.pathways.tree import Tree
from dxecon.decision.screening.history import Slots
from dxecon.decision.screening.persistence import tilt_of
from dxecon.decision.screening.schedule import Timing
from dxecon.decision.testing.joint_results import Joint
from dxecon.graph.expressions.nodes import Expression, Kind, add_up
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array

MEASURES = ("cost", "qalys")


class Action(NamedTuple):
    payoff: Payoff
    moves: Mapping[str, str]  # from a true state to a Markov state
    track: str | None  # "" for the same, and None to leave the programme


def moved_to(actions: Mapping[str, Action]) -> list[str]:
    """The Markov states to which any of these moves people."""
    return list(dict.fromkeys(state for each in actions.values() for state in each.moves.values()))


@dataclass(frozen=True, eq=False)
class Track:
    name: str
    timing: Timing
    flow: Flow
    tests: tuple[str, ...]
    actions: Mapping[str, Action]  # those of its programme

    @property
    def tree(self) -> Tree:
        """The pathway of a round, unfolded."""
        return self.flow.stops[0].node

    @cached_property
    def leads(self) -> tuple[str, ...]:
        """The tracks on which a round may leave people. Those who miss it stay on this one."""
        ends = (self.actions[p.source.name] for p in self.flow.places if p.source.kind == ACTION)
        return tuple(dict.fromkeys([self.name, *(end.track for end in ends if end.track)]))

    def round(
        self, joint: Joint, slots: Slots, latent: Expression, scope: Scope, *, charged: bool = True
    ) -> Expression:
        """The node of its `Round`. `latent` is that of its programme's `Persistence`."""
        scopes, args, parts = self.flow.scopes(scope), [], []
        for source, region, seen in self.flow.places:
            results = [(test, result, scopes[done_in]) for test, result, done_in in seen]
            amounts = source.parts(scopes[region]) if charged else {}
            args += [tilt_of(joint, latent, results), *amounts.values()]
            is_positive = any(result == joint.tests[test].most_positive for test, result, _ in seen)
            parts.append((tuple(amounts), is_positive))
        flow = self.flow.of(*chances_at_forks(joint, self.flow, scopes))
        return _Round(self, slots, tuple(parts)).of(flow, *args)

    def entries(self, node: Expression) -> Iterator[tuple[Expression, dict[str, Expression]]]:
        """From the node of its `Round`: each entry's `Tilt`, and its amount of each measure."""
        assert isinstance(node.kind, _Round)
        args = iter(node.args[1:])
        for parts, _ in node.kind.entries:
            tilt, own = next(args), [(measure, next(args)) for measure, _ in parts]
            yield tilt, {m: add_up(a for measure, a in own if measure == m) for m in MEASURES}


class Charge(NamedTuple):
    """An entry of a round's ledger. Arrays are (point of z, followed slot, row)."""

    source: Source
    reach: Array
    amounts: Mapping[tuple[str, str], Array]  # by measure and category
    is_positive: bool  # whether a test has been, by then


class Routes(NamedTuple):
    """Where a round leaves people, by their next track, unless they leave the programme."""

    staying: dict[str, Array]  # in their slot: (point of z, followed slot, row)
    moving: dict[tuple[str, int, int], Array]  # and by followed slots, from and to: (point, row)


@dataclass(frozen=True)
class Round:
    track: Track
    slots: Slots
    charges: list[Charge]
    _routes: dict[bool, Routes] = field(default_factory=dict)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """That to which all its arrays broadcast: (point of z, followed slot, row)."""
        arrays = (each for own in self.charges for each in (own.reach, *own.amounts.values()))
        return np.broadcast_shapes(*{each.shape for each in arrays})

    @property
    def size(self) -> int:
        """About how many numbers it holds, with all that is worked out from its charges."""
        return 2 * sum(charge.reach.size for charge in self.charges) + OVERHEAD

    @cached_property
    def amounts(self) -> Array:
        """(measure, point of z, followed slot, row)"""
        totals = dict.fromkeys(MEASURES, np.zeros((1, len(self.slots.followed), 1)))
        for charge in self.charges:
            for (measure, _), amount in charge.amounts.items():
                totals[measure] = totals[measure] + charge.reach * amount
        return np.stack(np.broadcast_arrays(*totals.values()))

    def uses(self, names: Sequence[str]) -> Array:
        """The chance of each of these tests and actions: (name, point of z, followed slot, row)."""
        none = np.zeros((1, len(self.slots.followed), 1))
        done = [charge for charge in self.charges if charge.source.kind != STEP]
        each = (sum((c.reach for c in done if c.source.name == name), none) for name in names)
        return np.stack(np.broadcast_arrays(*each))

    @cached_property
    def moved(self) -> list[Array]:
        """For each of the slots' moves, the chance that one who can make it does: (point, row)."""
        chances = dict.fromkeys(self.slots.moves, np.zeros((1, 1)))
        for charge, action in self._endings():
            for at, move in self._moves(action):
                chances[move] = chances[move] + charge.reach[:, at]
        return list(chances.values())

    @cached_property
    def positive(self) -> Array:
        """The chance that some test is positive: (point of z, followed slot, row)."""
        reaches = (charge.reach for charge, _ in self._endings() if charge.is_positive)
        return sum(reaches, np.zeros((1, len(self.slots.followed), 1)))

    def routes(self, *, healthy: Array | None = None) -> Routes:
        """With `healthy`, which marks slots, those who have a false positive are left out too."""
        if (key := healthy is None) not in self._routes:
            followed = self.slots.followed
            staying = {self.track.name: 1 - self.slots.invited.sum(axis=1)[None, :, None]}
            moving: dict[tuple[str, int, int], Array] = {}
            for charge, action in self._endings():
                if action.track is None:
                    continue
                track, reach = action.track or self.track.name, charge.reach.copy()
                if healthy is not None and charge.is_positive:
                    reach *= 1 - healthy
                for at, (_, target) in self._moves(action):
                    if target in followed:
                        move = track, at, followed.index(target)
                        moving[move] = moving.get(move, 0) + reach[:, at].copy()
                    reach[:, at] = 0
                staying[track] = staying.get(track, 0) + reach
            self._routes[key] = Routes(staying, moving)
        return self._routes[key]

    def _endings(self) -> Iterator[tuple[Charge, Action]]:
        for charge in self.charges:
            if charge.source.kind == ACTION:
                yield charge, self.track.actions[charge.source.name]

    def _moves(self, action: Action) -> Iterator[tuple[int, tuple[int, int]]]:
        """Each followed slot that an action moves people from, and that move."""
        states = self.slots.states
        for at, slot in enumerate(self.slots.followed):
            if states[slot] in action.moves:
                yield at, (slot, states.index(action.moves[states[slot]]))


@dataclass(frozen=True)
class _Round(Kind):
    """Its arguments are a `Flow` and then, for each entry, its `Tilt` and its amounts."""

    track: Track
    slots: Slots
    entries: tuple[tuple[tuple[tuple[str, str], ...], bool], ...]  # its amounts, and `is_positive`

    def compute(self, rows: Rows, *args: Expression) -> Round:
        reaches, others = rows[args[0]], iter(args[1:])
        invited = self.slots.invited
        states, is_invited = invited.argmax(axis=1), invited.sum(axis=1, keepdims=True)
        charges = []

        def in_slots(by_state: Array) -> Array:
            whole = by_state.reshape((1,) * (3 - by_state.ndim) + by_state.shape)
            return whole[:, states if whole.shape[1] > 1 else 0 * states] * is_invited

        places = zip(self.track.flow.places, self.entries, strict=True)
        for at, (place, (parts, is_positive)) in enumerate(places):
            # Where nobody comes, as for those who never attend, z and the row make no difference.
            tilt = rows[next(others)]
            reach = in_slots(reaches[at] * tilt if reaches[at].any() else np.zeros(1))
            amounts = {part: rows[next(others)] for part in parts}
            amounts = {part: in_slots(amount) for part, amount in amounts.items() if amount.any()}
            charges.append(Charge(place.source, reach, amounts, is_positive))
        # Every schedule of a family has the same rounds, so they are kept for the next.
        found = Round(self.track, self.slots, charges)
        rows.keep(self.of(*args), found.size, MOST_KEPT)
        return found
