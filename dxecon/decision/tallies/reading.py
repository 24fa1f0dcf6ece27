"""Declaring each call of `share_in` and the like as a value, and checking it."""

import ast
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from dxecon.decision.markov.chain import CLOCKS
from dxecon.decision.markov.cohorts import CohortReader
from dxecon.decision.markov.tallies import Counted
from dxecon.decision.screening.programmes import Programme
from dxecon.decision.screening.tallies import countable
from dxecon.decision.structure import Structure
from dxecon.decision.tallies.subjects import Call, OfCohort, OfProgramme, Subject
from dxecon.errors import InputError, Withheld, listed, nearest
from dxecon.formulas.formula import CALL, Formula
from dxecon.formulas.tallies import (
    COUNT_OF,
    ENTERING,
    TALLIES,
    TallyCall,
    how_to_call,
    tallies_among,
)
from dxecon.graph.declare import Declarations
from dxecon.graph.expressions.calculations import calculation
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.member_withs import With
from dxecon.graph.named_values import Graph, Value
from dxecon.graph.scope import Scope
from dxecon.graph.traits import level_name
from dxecon.spec.places import Place

_FOLLOWS = "this is counted from the Markov model, so it cannot be replaced. Change its moves."


@dataclass
class TallyReader:
    """Make it once every value and `with` has been read. It declares the calls that those make."""

    values: Declarations
    markov: CohortReader
    programmes: Mapping[str, Programme]
    _subjects: dict[str, Subject] = field(default_factory=dict)

    def __post_init__(self) -> None:
        replacements = (value for own, _ in self.values.withs for value in own.values())
        self._declare([*self.values.values.values(), *replacements])

    def completed(self, graph: Graph) -> Graph:
        """The graph in which values have been replaced, with any calls that the new ones make.

        It also settles what each call rests on.
        """
        declared = self.values.values
        self._declare([v for name, v in graph.values.items() if v is not declared.get(name)])
        graph = graph.redefine({n: v for n, v in declared.items() if n not in graph.values})
        # One subject's `with` may reach the moves of another, whose tallies it reads.
        while any([self._widen(subject, graph) for subject in self._subjects.values()]):  # noqa: C419
            pass
        return graph

    def _declare(self, readers: Iterable[Value]) -> None:
        # A total makes no call, and a programme's does not yet know its inputs.
        for reader in (each for each in readers if not hasattr(each.definition, "cohort")):
            self._declare_among(reader.definition.inputs, reader.place)

    def _declare_among(self, names: frozenset[str], place: Place) -> None:
        new = names.difference(self.values.values)
        for function in (function for function in TALLIES if function + CALL in new):
            raise place.error(how_to_call(function))  # it has one argument, and is no lookup
        for name, written in tallies_among(new).items():
            subject = self._subject(name, written, place)
            times = tuple(Formula(ast.unparse(time), time) for time in written.times)
            call = Call(name, subject, _counted(name, written, subject, place), times, place)
            subject.calls[name] = call
            self.values.add(name, Value(call, place, irreplaceable=_FOLLOWS))
            self._declare_among(call.read_by_times, place)

    def _subject(self, call: str, written: TallyCall, place: Place) -> Subject:
        name, traits, cohorts = written.subject, self.values.traits, self.markov.cohorts
        if name not in self._subjects:
            if programme := self.programmes.get(name):
                history = self.markov.without_rewards(programme.history)
                self._subjects[name] = OfProgramme(name, history, traits, programme)
            elif name in cohorts:
                cohort = self.markov.without_rewards(cohorts[name])
                self._subjects[name] = OfCohort(name, cohort, traits)
            else:
                known = [*cohorts, *self.programmes]
                hint = nearest(name, known) or f" There are {listed(known)}."
                if name in self.markov.chains:
                    hint = " That is a Markov model, which has no start. Name a cohort of it."
                raise place.error(f"in {call}, no cohort or programme is named {name!r}.{hint}")
        return self._subjects[name]

    def _widen(self, subject: Subject, graph: Graph) -> bool:
        """Give it its inputs: what it reads, and what those entries of a `with` read that reach it.

        Returns whether they have changed.
        """
        every = [_targets(graph, own) for own, _ in self.values.withs]
        reached, waiting = set[str](), list(subject.reads)
        while waiting:
            if (name := waiting.pop()) not in reached:
                reached.add(name)
                versions = (own[name] for own in (graph.values, *every) if name in own)
                waiting += [read for value in versions for read in value.definition.inputs]
        entries = (entry for own in subject.withs for entry in _entries(graph, own))
        read = (
            value.definition.inputs
            for entry in entries
            if not reached.isdisjoint(entry)
            for value in entry.values()
        )
        before = subject.inputs
        subject.inputs = subject.reads.union(*(names & graph.values.keys() for names in read))
        subject.watched = subject.inputs.union(*(c.read_by_times for c in subject.calls.values()))
        return subject.inputs != before


def _entries(graph: Graph, replacements: With) -> Iterable[dict[str, Value]]:
    """Each entry of a `with` that is still as it was written, with all that it implies."""
    for name, value in replacements.items():
        with suppress(InputError):  # an unknown name is refused when every `with` is checked
            yield graph.expand({graph.resolve(name, value.place): value})


def _targets(graph: Graph, replacements: With) -> dict[str, Value]:
    return {name: value for own in _entries(graph, replacements) for name, value in own.items()}


def _counted(call: str, written: TallyCall, subject: Subject, place: Place) -> Counted:
    function, name, what, _, only = written
    only, chain = only.removeprefix(f"{name}."), subject.cohort.chain
    programme = subject.programme if isinstance(subject, OfProgramme) else None

    def check(word: str, known: list[str], kind: str, hint: str = "") -> None:
        if word not in known:
            hint = hint or nearest(word, known) or f" There are {listed(known)}."
            raise place.error(f"in {call}, {name} has no {kind} named {word!r}.{hint}")

    if function == COUNT_OF:
        if not programme:
            raise place.error(
                f"in {call}, {name} is a cohort, which has no rounds. To count its moves, use "
                f"{ENTERING}()."
            )
        check(what, countable(programme), "test or action")
        if only:
            check(only, list(programme.joint.people.states), "true state")
        return Counted(function, what, only)
    states, counted = [state.name for state in chain.states], Counted(function, what, only)
    is_of_rounds = programme and what in countable(programme)
    check(what, states, "state", f" To count it, use {COUNT_OF}()." if is_of_rounds else "")
    if chain.is_partitioned and function == ENTERING and (only or what not in chain.dead):
        raise place.error(
            f"in {call}, {name} follows a partition, whose curves do not say who moves where. "
            f"Count deaths with no `from`, or take differences of share_in()."
        )
    if only:
        check(only, states, "state")
        moves = [(state.name, move.to) for state in chain.states for move in state.moves]
        actions = programme.actions.values() if programme else ()
        moves += [move for action in actions for move in action.moves.items()]
        sources = [source for source, to in moves if source != to == what]
        if only not in sources:
            others = f" It is entered from {listed(dict.fromkeys(sources))}." if sources else ""
            raise place.error(f"in {call}, nobody moves from {only} to {what}.{others}")
    return counted


def check_tallies(structure: Structure) -> None:
    """Refuse a time that is wrong, before anything is drawn or fitted."""
    graph = structure.graph
    calls = [v.definition for v in graph.values.values() if isinstance(v.definition, Call)]
    scope = Scope(graph, Rows(1, 0).for_trials())
    levels = {level_name(trait) for trait in structure.traits}
    # A scenario may have replaced the one formula that made a call.
    for call in (call for call in calls if structure.followers([call.name])):
        read = graph.behind(call.read_by_times, stop=lambda node: hasattr(node, "cohort"))
        for name in sorted(read):
            value = graph.values[name]
            if value.random or hasattr(value.definition, "cohort") or name in CLOCKS:
                why = "is uncertain" if value.random else "is not fixed before the model runs"
                raise call.error(
                    f"a time is one fixed number, but it rests on {name}, which {why}."
                )
        own = call.cohort.replacements
        timing = [call.cohort.chain.timing[key] for key in ("cycles", "cycle_years")]
        read |= graph.redefine(graph.expand(own)).behind(timing)
        # What differs within the model is checked in each part of it that makes the call.
        differs = _set_by_others(structure, own) | levels
        if read.isdisjoint(differs) and not any(graph.values[name].random for name in read):
            with suppress(Withheld):
                times = [calculation(time, scope.expression) for time in call.times]
                call.subject.grid(scope).tally(call, scope.rows, times)


def _set_by_others(structure: Structure, own: With) -> set[str]:
    """The values that some `with` replaces, other than this one."""
    others = (each for each, _ in structure.under_each_with if each is not own)
    return {name for each in others for name in structure.graph.expand(each)}
