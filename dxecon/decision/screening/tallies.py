"""Counting the people of a programme, and what happens to them in its rounds."""

from collections.abc import Sequence

import numpy as np

from dxecon.decision.markov.tallies import Counted, Jump, Tally, tally
from dxecon.decision.pathways.sources import STEP
from dxecon.decision.screening.following import TRACE, Following
from dxecon.decision.screening.history import Slots
from dxecon.decision.screening.programmes import Programme
from dxecon.decision.screening.rounds import Round
from dxecon.formulas.tallies import COUNT_OF, ENTERING
from dxecon.graph.streams import Array

INVITATIONS = "invitations"


def countable(programme: Programme) -> list[str]:
    """What `count_of` can count."""
    sources = (place.source for track in programme.tracks.values() for place in track.flow.places)
    reached = (source.name for source in sources if source.kind != STEP)
    return list(dict.fromkeys([INVITATIONS, *reached, *programme.actions]))


def tally_programme(following: Following, start: Array, tallies: Sequence[Tally]) -> list[Array]:
    """The value of each tally, for people who enter as `start` says: (true state, row)."""
    trace, slots = following.values.nodes[TRACE], following.slots
    history = following.trace.start(following.values.rows, *trace.args)
    fineness = following.trace.fineness(history)
    following = following.shortened(max(1, *(each.end for each in tallies)))
    found = [np.zeros(1) for _ in tallies]
    jumps: dict[int, list[Jump]] = {}
    # A history takes far longer than the tallies, and only rounds need one.
    has_rounds = following.tracks and following.due_cycles
    rounds = following.rounds(start[None], following.history(())) if has_rounds else ()
    for cycle, own, people in rounds:
        moved = zip(slots.moves, following.moved(own, people), strict=True)
        jumped = [Jump(*move, count[0]) for move, count in moved]
        jumps.setdefault(cycle, []).extend(jumped)
        for at, (counted, begin, end) in enumerate(tallies):
            if begin <= cycle < end and counted.function == COUNT_OF:
                found[at] = found[at] + _in_round(counted, own, people[0])
            elif begin <= cycle < end and counted.function == ENTERING:
                found[at] = sum(_entering(counted, slots, jumped), found[at])
    of_states = [at for at, each in enumerate(tallies) if each.counted.function != COUNT_OF]
    if of_states:
        shares = dict(zip(slots.true_states, start, strict=True))
        between = tally(history, fineness, [tallies[at] for at in of_states], shares, jumps)
        for at, count in zip(of_states, between, strict=True):
            found[at] = found[at] + count
    return found


def _entering(counted: Counted, slots: Slots, jumps: Sequence[Jump]) -> list[Array]:
    states = slots.states
    return [moved for at, to, moved in jumps if counted.holds(states[at], states[to])]


def _in_round(counted: Counted, own: Round, people: Array) -> Array:
    """`people` are those who are due: (point of z, followed slot, row)."""
    slots = own.slots
    among = slots.invited @ [counted.only in ("", state) for state in slots.true_states]
    if counted.what == INVITATIONS and INVITATIONS not in own.track.actions:
        return among @ people.sum(axis=0)
    reaches = (
        charge.reach
        for charge in own.charges
        if charge.source.kind != STEP and charge.source.name == counted.what
    )
    return among @ (people * sum(reaches, np.zeros(1))).sum(axis=0)
