"""What the search holds while it chooses ages: a listed strategy, less its schedule."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from dxecon.decision.model import Model
from dxecon.decision.pathways.itemising import programme_counts
from dxecon.decision.pathways.ledger import ledger_of
from dxecon.decision.pathways.versions import with_written
from dxecon.decision.screening.counts import Counts
from dxecon.decision.screening.programmes import Programme
from dxecon.decision.screening.schedule import OFF_THE_GRID
from dxecon.decision.structure import Structure
from dxecon.decision.validity.programmes import only_sets_rounds
from dxecon.graph.scope import Scope
from dxecon.psa.search.plans import in_one_line
from dxecon.psa.search.points import PointAxis, point_axes
from dxecon.spec.families import members
from dxecon.spec.places import Origin, Place

MOST_POINTS = 20  # across one curve
MOST_COMBINATIONS = 40  # of points, where several curves are moved
NAME = "searched"

Ages = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Design:
    structure: Structure
    strategy: str  # the first listed one that has it
    programme: Programme  # whose first track is searched
    written: Mapping[str, Any]  # the strategy's pathway, less its schedule
    dropped: tuple[str, ...]  # the values that gave that schedule
    points: Mapping[str, float]  # operating points that the search has moved

    def _changes(self, ages: Ages) -> dict[str, Any]:
        return {**self.points, self.programme.first_track.timing.whole: list(ages)}

    def having(self, ages: Ages) -> Structure:
        """The model with this as its one strategy."""
        tree = with_written(
            self.structure.strategies[self.strategy],
            self._changes(ages),
            Place(Origin("the ages searched")),
            instead_of=[*self.dropped, *self.written["with"].keys() & self.points],
        )
        return replace(self.structure, strategies={NAME: tree})

    def as_yaml(self, ages: Ages) -> str:
        """One line that can stand after a strategy's name in the model file."""
        changes = {**self.written["with"], **self._changes(ages)}
        return in_one_line({**self.written, "with": changes})

    def entering(self, ages: Ages, scope: Scope) -> list[Counts]:
        return _entering(self.having(ages), NAME, self.programme, scope)


def _entering(structure: Structure, strategy: str, own: Programme, scope: Scope) -> list[Counts]:
    each = programme_counts(structure, ledger_of(structure, strategy, scope))
    return [counts for counts in each if counts.following.tracks is own.tracks]


def listed_designs(model: Model, strategies: Sequence[str]) -> list[Design]:
    """One for each way in which these strategies differ, other than in that schedule."""
    structure, wanted = model.structure, set(strategies)
    graph, place = structure.graph, structure.place / "strategies"
    is_schedule = cache(partial(only_sets_rounds, structure))
    found: dict[tuple[str, str], Design] = {}
    for title, spec in model.spec.strategies.items():
        for name, body in members(title, spec, place / title):
            for programme in structure.programmes_of(name) if name in wanted else ():
                if not programme.tracks:
                    continue
                written: dict[str, Any] = (
                    dict(body) if isinstance(body, Mapping) else {"pathway": body}
                )
                given = {graph.resolve(k, place): v for k, v in written.pop("with", {}).items()}
                dropped = tuple(k for k in given if is_schedule(programme.first_track.timing, k))
                written["with"] = {k: v for k, v in given.items() if k not in dropped}
                design = Design(structure, name, programme, written, dropped, {})
                found.setdefault((programme.name, design.as_yaml(())), design)
    return list(found.values())


def movable_points(design: Design, scope: Scope) -> list[PointAxis]:
    """The operating points on which the results of its rounds rest."""
    axes = point_axes(design.having(()), scope).values()
    return [a for a in axes if a.free and not a.readers.isdisjoint(design.programme.tests)]


def at_other_points(design: Design, axes: Sequence[PointAxis]) -> Iterator[Design]:
    """The same at round points across each curve, in every combination."""
    if axes:
        count = min(MOST_POINTS, int(MOST_COMBINATIONS ** (1 / len(axes))))
        for points in itertools.product(*(dict.fromkeys(axis.spread(count)) for axis in axes)):
            yield replace(design, points={a.name: x for a, x in zip(axes, points, strict=True)})


def usual_ages(
    structure: Structure, strategies: Sequence[str], programme: Programme, scope: Scope
) -> Ages:
    """Each year from the least age that a listed schedule allows, to the greatest.

    The step is shorter where a listed schedule needs it. With no listed round, it is a lifetime.
    """
    own = (name for name in strategies if programme in structure.programmes_of(name))
    schedules = {
        (counts.following.calendar, counts.following.schedule[programme.first_track.name])
        for name in own
        for counts in _entering(structure, name, programme, scope)
    }
    allowed = [(calendar, rounds) for calendar, rounds in schedules if rounds.allowed]
    ends = [c.age(rounds.allowed[end]) for c, rounds in allowed for end in (0, -1)]
    ends = ends or [c.age(cycle) for c, _ in schedules for cycle in (0, c.cycles - 1)]
    first, years = min(ends), min(calendar.years for calendar, _ in schedules)
    gaps = [rounds.every * (c.years / years) for c, rounds in allowed if rounds.is_regular]
    for calendar, rounds in allowed:
        listed = rounds.allowed[:1] if rounds.is_regular else rounds.allowed
        gaps += [(calendar.age(cycle) - first) / years for cycle in listed]
    a_year = max(1, 1 / years)
    if abs(a_year - round(a_year)) < OFF_THE_GRID:
        gaps.append(a_year)
    step = years * (math.gcd(*map(round, gaps)) or 1)
    count = int((max(ends) - first) / step + OFF_THE_GRID)
    return tuple(round(first + at * step, 9) for at in range(count + 1))
