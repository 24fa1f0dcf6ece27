"""What a reader must know of a search for schedules."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dxecon.decision.screening.programmes import Programme
from dxecon.decision.structure import Structure
from dxecon.display import number
from dxecon.errors import listed, plural
from dxecon.graph.scope import Scope
from dxecon.psa.schedules.designs import MOST_POINTS, Ages, Design
from dxecon.psa.schedules.solving import Schedule
from dxecon.psa.search.plans import in_full


def what_was_searched(
    structure: Structure,
    allowed: Mapping[Programme, Ages],
    designs: Sequence[Design],
    max_rounds: int | None,
) -> Iterator[str]:
    limit = "any number" if max_rounds is None else f"up to {max_rounds}"
    for programme, ages in allowed.items():
        first, *others = programme.tracks
        own = dict.fromkeys(repr(d.strategy) for d in designs if d.programme is programme)
        yield (
            f"In {programme.label}, the track {first} may have rounds at {limit} of "
            f"{_in_words(ages)}. All else is as in {listed(own, 'or', most=6)}."
        )
        if others:
            can_return = any(first in programme.tracks[name].leads for name in others)
            returning = (
                f" People who come back to {first} wait for its next age, and not for a set number "
                "of years, so a listed strategy that has `every` may do better."
            )
            held = f"The timing of {listed(others)} is held, and rounds there are not counted."
            yield held + (returning if can_return else "")
    if any(sum(bool(p.tracks) for p in structure.programmes_of(d.strategy)) > 1 for d in designs):
        yield "Where a strategy has several programmes, one is searched while the others are held."


def _in_words(ages: Ages) -> str:
    if len(ages) > 2 and np.ptp(steps := np.diff(ages)) < 1e-6:
        first, last, step = (number(each, 6) for each in (ages[0], ages[-1], steps[0]))
        return f"the {len(ages)} ages from {first} to {last}, in steps of {step}"
    return f"these ages: {listed(number(age, 6) for age in ages)}"


def points_tried(designs: Sequence[Design], *, passed_over: bool) -> Iterator[str]:
    tried = defaultdict(set)
    for design in designs:
        for name, point in design.points.items():
            tried[name].add(point)
    if tried:
        spans = "; ".join(
            f"{n} at {listed(map(in_full, sorted(own)), most=MOST_POINTS)}"
            for n, own in tried.items()
        )
        yield (
            f"Operating points were tried as listed, and as follows: {spans}. One holds in every "
            "round whose pathway does not set its own, and none between these was tried."
        )
    if passed_over:
        yield "Operating points at which the model has no value were passed over."


def at_the_means(draws: int, fitting: int) -> str:
    remedy = f" With up to {plural(fitting, 'draw')}, it searches the draws." if fitting > 1 else ""
    return (
        f"{plural(draws, 'draw')} are more than the search can follow at once, so it chose ages "
        "with each input at its mean. Its choices were then compared on the draws, from which the "
        f"results come. The bound and `gap` hold at the means alone.{remedy}"
    )


def at_the_edge(
    winners: Sequence[Schedule], allowed: Mapping[Programme, Ages], scope: Scope
) -> Iterator[str]:
    """Of the ages searched, unless the Markov model starts or ends there too."""
    ends = set()
    for design, ages in winners:
        first, last = allowed[design.programme][0], allowed[design.programme][-1]
        for calendar in (each.following.calendar for each in design.entering((), scope)):
            ends |= {first} & set(ages) if calendar.age(0) < first else set()
            ends |= {last} & set(ages) if last < calendar.age(calendar.cycles - 1) else set()
    if ends:
        yield (
            f"A best schedule has a round at {listed(number(age, 6) for age in sorted(ends))}, "
            "at the edge of the ages searched. If people could be invited beyond it, search "
            "more `ages`."
        )
