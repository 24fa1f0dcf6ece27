"""A programme's costs, tests and actions, by the year in which they fall."""

from collections.abc import Collection, Iterator

import numpy as np

from dxecon.decision.markov.linear_steps import Amounts, ContinuousSteps, blocks, linear_steps
from dxecon.decision.markov.trace import Item
from dxecon.decision.pathways.sources import STEP
from dxecon.decision.planning.accrual import add_to, cycles_until, undiscounted
from dxecon.decision.screening import valuing
from dxecon.decision.screening.counts import Counts
from dxecon.decision.screening.following import TRACE, Following
from dxecon.decision.screening.rounds import Charge
from dxecon.formulas.operations import SLACK
from dxecon.graph.streams import Array

STATES = "health states"
Costs = dict[tuple[str, str], Array]  # by stage and category
Uses = dict[str, Array]  # by test or action


def _bearing(people: Array, charge: Charge) -> Array:
    """How many of those in each slot reach an entry of a round: (followed slot, row)."""
    if len(charge.reach) > 1:
        return np.einsum("zir,zir->ir", people, charge.reach)
    return people.sum(axis=0) * charge.reach[0]


def lifetime_uses(counts: Counts, wanted: Collection[str]) -> Uses:
    """How often each of these is done in all the rounds: (row,)."""
    following = counts.following
    sources = (place.source for track in following.tracks.values() for place in track.flow.places)
    if not (names := sorted({s.name for s in sources if s.kind != STEP and s.name in wanted})):
        return Uses()
    return dict(zip(names, valuing.uses(following, counts.start, names), strict=True))


def by_year(counts: Counts, years: int) -> tuple[Costs, Uses]:
    """Each is (year since the start, row). A round falls in the year in which its cycle starts."""
    whole, costs, uses = counts.following, Costs(), Uses()
    length, moved = whole.calendar.years, dict[int, Array]()
    following = whole.shortened(cycles_until(years, length))
    for cycle, own, people in following.rounds(counts.start[None], following.history(())):
        year = (np.arange(years) == int(cycle * length + SLACK))[:, None]
        for charge in own.charges:
            source, bearing = charge.source, _bearing(people[0], charge)
            if source.kind != STEP:
                add_to(uses, source.name, year * bearing.sum(axis=0))
            for (measure, category), amount in charge.amounts.items():
                if measure == "cost":
                    key = f"{counts.label}: {source.stage}", category
                    add_to(costs, key, year * (bearing * amount[0]).sum(axis=0))
        if each := [count[0] for count in following.moved(own, people)]:
            add_to(moved, cycle, np.stack(np.broadcast_arrays(*each)))
    for category, amounts in _between_rounds(whole, counts.start, moved, years):
        add_to(costs, (f"{counts.label}: {STATES}", category), amounts)
    return costs, uses


def _between_rounds(
    following: Following, start: Array, moved: dict[int, Array], years: int
) -> Iterator[tuple[str, Array]]:
    """The Markov model's costs by category, for people of whom rounds have `moved` so many."""
    trace, slots = following.values.nodes[TRACE], following.slots
    history = following.trace.start(following.values.rows, *trace.args)
    steps = linear_steps(undiscounted(history), following.trace.fineness(history))
    if isinstance(steps, ContinuousSteps):
        knots, ends = steps.knots[steps.knots < years - SLACK], np.arange(1.0, years + 1)
        ends = ends[np.abs(ends[:, None] - knots).min(axis=1) > SLACK]
        times = np.sort([*knots, *ends])
        steps.knots, steps.count = times[:, None], len(times) - 1
    else:
        # One cycle more, as the last may be counted in a way of its own.
        steps.cycles = min(steps.cycles, cycles_until(years, steps.years) + 1)
        times = steps.years * np.arange(steps.cycles + 1)
    # The share of each step that falls in each year.
    passed = (np.arange(years + 1) - times[:-1, None]) / np.diff(times)[:, None]
    within = iter(np.diff(passed.round(9).clip(0, 1)))
    categories = dict.fromkeys(key for own in history.layout.categories.values() for key in own)
    columns = [_OfCategory("cost", False, Item("cost", "", key)) for key in categories]
    each = np.eye(len(slots.states))
    now, arriving = each[:, slots.first] @ start, each[:, steps.targets]
    changes = np.array([each[to] - each[at] for at, to in slots.moves]).T
    found, waiting = np.zeros((len(columns), years, 1)), dict(moved)
    for block in blocks(steps, columns, backwards=False) if columns else ():
        for cycle, chances, rewards in zip(*block, strict=True):
            if cycle in waiting:
                now = now + changes @ waiting.pop(cycle)  # once, though a cycle has several steps
            found = found + np.einsum("sr,scr->cr", now, rewards)[:, None] * next(within)[:, None]
            now = arriving @ (chances * now[steps.sources])
    return zip(categories, found, strict=True)


class _OfCategory(Amounts):
    """A column of the category of its `item`, in whichever state."""

    def holds(self, item: Item) -> bool:
        return item._replace(state="") == self.item
