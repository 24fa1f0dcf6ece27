"""A cohort or a programme whose people are counted, and the nodes of its tallies."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from dxecon.decision.markov.chain import CLOCKS
from dxecon.decision.markov.cohorts import Cohort, Trace
from dxecon.decision.markov.tallies import Counted, Tally, tally
from dxecon.decision.pathways.tree import Chance, withs
from dxecon.decision.screening.programmes import Programme, Totals
from dxecon.decision.screening.schedule import OFF_THE_GRID
from dxecon.decision.screening.tallies import tally_programme
from dxecon.decision.varying import each
from dxecon.display import number
from dxecon.errors import InputError
from dxecon.formulas.formula import Formula
from dxecon.graph.definitions import Partition
from dxecon.graph.expressions.calculations import calculation
from dxecon.graph.expressions.nodes import Expression, Kind, NoFormulaError, add_up
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.member_withs import With
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.graph.traits import having, level_name
from dxecon.spec.places import Place

FEW_CYCLES = 12  # so many more are not worth a pass of their own
Nodes = dict[str, Expression | str]  # by the name of each call: its node, or why it has none


@dataclass(frozen=True, eq=False)
class Call:
    """One call in a formula: the definition of the value that has the call as its name."""

    name: str
    subject: "Subject"
    counted: Counted
    times: tuple[Formula, ...]
    place: Place

    @property
    def cohort(self) -> Cohort:
        """Which keeps its own clocks."""
        return self.subject.cohort

    @property
    def read_by_times(self) -> frozenset[str]:
        return frozenset().union(*(time.names for time in self.times))

    @property
    def inputs(self) -> frozenset[str]:
        return self.subject.inputs | self.read_by_times

    def expression(self, scope: Scope) -> Expression:
        if isinstance(found := self.subject.nodes(scope)[self.name], str):
            raise InputError(found)
        return found

    def error(self, message: str) -> InputError:
        return self.place.error(f"in {self.name}, {message}")


class Grid(NamedTuple):
    """The cycles of a Markov model."""

    chain: str
    cycles: int
    years: float

    def tally(self, call: Call, rows: Rows, times: Sequence[Expression]) -> Tally:
        """What a call counts, if these nodes of its times are ends of cycles."""
        cycles = [self._cycle(call, rows, time) for time in times]
        if cycles[-1] < cycles[0]:
            begin, end = (number(cycle * self.years, 6) for cycle in cycles)
            raise call.error(
                f"the second time, {end}, is before the first, {begin}. Both are years from the "
                "start: give the earlier first."
            )
        return Tally(call.counted, cycles[0], cycles[-1])

    def _cycle(self, call: Call, rows: Rows, time: Expression) -> int:
        for clock in sorted(time.axes.intersection(CLOCKS)):
            raise call.error(f"a time is one number, so it cannot use `{clock}`.")
        if np.ptp(values := rows[time]) > 0:
            raise call.error("a time cannot be uncertain. Give one number.")
        years, horizon = float(values[0]), self.cycles * self.years
        count = years / self.years
        if np.isnan(count):
            raise call.error("the time is undefined. Look for a division by zero.")
        if count < -OFF_THE_GRID:
            raise call.error(f"the time is {years:g}, but is the years since the start: 0 or more.")
        if count > self.cycles + OFF_THE_GRID:
            raise call.error(
                f"the time {years:g} is past the horizon of {self.chain}, which is {horizon:g} "
                f"years. Times are years from the start, not ages or cycles. Give an earlier one, "
                f"or raise {self.chain}.cycles."
            )
        if abs(count - round(count)) > OFF_THE_GRID:
            low, high = (number((count // 1 + more) * self.years, 6) for more in (0, 1))
            raise call.error(
                f"the time {years:g} is not the end of a cycle of {self.chain}, whose cycles last "
                f"{self.years:g} years. Give {low} or {high}, perhaps as a fraction, or shorten "
                "`cycle_years`."
            )
        return round(count)


@dataclass(frozen=True)
class Pass(Kind):
    """The values of some tallies of one cohort. Its argument is a `Trace`, read but not run."""

    tallies: tuple[Tally, ...]

    def compute(self, rows: Rows, *args: Expression) -> list[Array]:
        (trace,) = args
        assert isinstance(trace.kind, Trace)
        start = trace.kind.start(rows, *trace.args)
        with trace.kind.cohort.blame():
            return tally(start, trace.kind.fineness(start), self.tallies)


@dataclass(frozen=True)
class ProgrammePass(Pass):
    """Its arguments are a programme's `Totals`, read but not run, and the shares of true states."""

    def compute(self, rows: Rows, *args: Expression) -> list[Array]:
        totals, people = args
        assert isinstance(totals.kind, Totals)
        # A calibration would fill the memory with histories and rounds that are never used again.
        following = totals.kind.following(replace(rows, kept={}), *totals.args)
        return tally_programme(following, rows[people], self.tallies)


@dataclass(frozen=True)
class Tallied(Kind):
    """The value of one tally. Its arguments are the `Pass` that finds it, and its times."""

    name: str  # the call
    counted: Counted
    at: int  # among those of that pass

    def compute(self, rows: Rows, *args: Expression) -> Array:
        return rows[args[0]][self.at]

    def formula(self, rows: Rows, *args: Expression) -> Expression:
        raise NoFormulaError("it counts the people of a programme")


@dataclass(eq=False)
class Subject(ABC):
    name: str
    cohort: Cohort  # with no rewards
    traits: Mapping[str, Partition]
    calls: dict[str, Call] = field(default_factory=dict, init=False)
    inputs: frozenset[str] = field(default=frozenset(), init=False)  # set once all is read
    watched: frozenset[str] = field(default=frozenset(), init=False)  # and all that times read

    @property
    @abstractmethod
    def reads(self) -> frozenset[str]:
        """The values that say how its people move."""

    @property
    @abstractmethod
    def withs(self) -> list[With]:
        """Those that hold within it."""

    @abstractmethod
    def arguments(self, scope: Scope) -> tuple[Expression, ...]:
        """Those of its passes."""

    @abstractmethod
    def pass_of(self, tallies: tuple[Tally, ...]) -> Pass: ...

    def nodes(self, scope: Scope) -> Nodes:
        """Those of all its calls."""
        return scope.remember(self, self.watched, self._of_everyone)

    def grid(self, scope: Scope) -> Grid:
        """Where nothing that sets it differs between people."""
        chain, inside = self.cohort.chain, self.cohort.inside(scope)
        cycles, years = (inside[chain.timing[key]] for key in ("cycles", "cycle_years"))
        for key, values in (("cycles", cycles), ("cycle_years", years)):
            if np.ptp(values):
                raise (chain.place / key).error("this cannot be uncertain. Give one number.")
        return Grid(chain.name, round(cycles[0]), float(years[0]))

    def _of_everyone(self, scope: Scope) -> Nodes:
        """The mean over the levels of each trait that matters, unless this scope has set it."""
        arguments = self.arguments(scope)
        times = {
            name: [calculation(time, scope.expression) for time in call.times]
            for name, call in self.calls.items()
        }
        read = [*arguments, *(node for own in times.values() for node in own)]
        unset = [t for t in self.traits if any(level_name(t) in node.axes for node in read)]
        if not unset:
            return self._of_one_kind(scope, arguments, times)
        trait = unset[0]
        kinds = [
            (scope.expression(share), scope.redefine(having(self.traits, {trait: level})))
            for level, share in self.traits[trait].names.items()
        ]
        parts = [(share, self._of_everyone(kind)) for share, kind in kinds]
        return {name: _mean((share, own[name]) for share, own in parts) for name in self.calls}

    def _of_one_kind(
        self,
        scope: Scope,
        arguments: tuple[Expression, ...],
        times: Mapping[str, Sequence[Expression]],
    ) -> Nodes:
        grid, tallies, found = self.grid(scope), dict[str, Tally](), Nodes()
        for name, call in self.calls.items():
            try:
                tallies[name] = grid.tally(call, scope.rows, times[name])
            except InputError as error:  # which matters only if this call is read here
                found[name] = str(error)
        passes: dict[Tally, tuple[Expression, int]] = {}
        for group in _by_length(tallies.values()):
            node = self.pass_of(group).of(*arguments)
            passes |= {own: (node, at) for at, own in enumerate(group)}
        for name, own in tallies.items():
            node, at = passes[own]
            found[name] = Tallied(name, own.counted, at).of(node, *times[name])
        return found


def _mean(parts: Iterable[tuple[Expression, Expression | str]]) -> Expression | str:
    terms = []
    for share, node in parts:
        if isinstance(node, str):
            return node
        terms.append(share * node)
    return add_up(terms)


def _by_length(tallies: Iterable[Tally]) -> list[tuple[Tally, ...]]:
    """Groups that share a pass, so that targets at five years do not wait for a lifetime's tally.

    Each runs over twice as far as the one before, so all together take at most two whole passes.
    """
    groups: list[list[Tally]] = []
    for own in sorted(set(tallies), key=lambda each: (each.end, each)):
        if not groups or own.end > 2 * groups[-1][-1].end + FEW_CYCLES:
            groups.append([])
        groups[-1].append(own)
    return [tuple(group) for group in groups]


@dataclass(eq=False)
class OfCohort(Subject):
    @property
    def reads(self) -> frozenset[str]:
        return frozenset({*self.cohort.chain.names, *self.cohort.start.names.values()})

    @property
    def withs(self) -> list[With]:
        return [self.cohort.replacements]

    def arguments(self, scope: Scope) -> tuple[Expression, ...]:
        return (self.cohort.expression(scope),)

    def pass_of(self, tallies: tuple[Tally, ...]) -> Pass:
        return Pass(tallies)


@dataclass(eq=False)
class OfProgramme(Subject):
    """Everyone enters it at the start, in the model's true states."""

    programme: Programme

    @property
    def reads(self) -> frozenset[str]:
        own, joint = self.programme, self.programme.joint
        stops = (stop.node for track in own.tracks.values() for stop in track.flow.stops)
        chances = (name for node in stops if isinstance(node, Chance) for name in each(node.chance))
        of_rounds = joint.names(own.tests).union(own.persistence_names, own.schedule, chances)
        return of_rounds.union(self.cohort.chain.names, joint.people.names)

    @property
    def withs(self) -> list[With]:
        return [own for track in self.programme.tracks.values() for _, own in withs(track.tree)]

    def arguments(self, scope: Scope) -> tuple[Expression, ...]:
        programme = self.programme
        people = programme.joint.people.expression(scope)
        return programme.without_amounts(scope, self.cohort), people

    def pass_of(self, tallies: tuple[Tally, ...]) -> Pass:
        return ProgrammePass(tallies)
