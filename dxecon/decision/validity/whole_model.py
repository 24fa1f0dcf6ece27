"""Mistakes that show only in a model as a whole, once each section has been read."""

import itertools
from functools import cache

from dxecon.decision.delays.amounts import Made
from dxecon.decision.markov.chain import CLOCKS
from dxecon.decision.markov.cohorts import Total, cohorts_behind
from dxecon.decision.markov.trace import MEASURES
from dxecon.decision.pathways.reading import DEFAULT_ACTIONS
from dxecon.decision.pathways.tree import Leaf, nodes, opening, withs
from dxecon.decision.screening.programmes import ProgrammeTotal
from dxecon.decision.severity import read_by_severity
from dxecon.decision.structure import Structure
from dxecon.decision.tallies.reading import check_tallies
from dxecon.decision.tallies.subjects import Call
from dxecon.decision.validity.delays import courses, delays_within_a_cycle
from dxecon.decision.validity.programmes import idle_parts
from dxecon.decision.validity.withs import cancelled_withs
from dxecon.errors import listed


def check_whole(structure: Structure) -> None:
    _check_choices(structure)
    _check_ends(structure)
    _check_kin(structure)
    _check_clocks(structure)
    check_tallies(structure)
    _check_replacements(structure)


def check_actions(structure: Structure) -> list[str]:
    """Refuse an outcome that no strategy reaches, as a likely slip. Return the run's warnings."""
    trees = [*structure.exemplars.values(), *(delay.tree for delay in structure.delays)]
    reached = {node.action for tree in trees for node in nodes(tree) if isinstance(node, Leaf)}
    notes = []
    for action, place in structure.outcomes.actions.items():
        if action in reached:
            continue
        if action in structure.programmes:
            if action not in _counted(structure):
                notes.append(f"{place}: no strategy leads to the programme {action}.")
            continue
        if action not in DEFAULT_ACTIONS.values():
            raise place.error(
                f"the outcome of {action!r} is unreachable: no strategy ends in that action. "
                f"They end in {listed(sorted(reached))}. Route a pathway to it, or remove it."
            )
        notes.append(f"{place}: no strategy ends in {action!r}, so its outcomes are not used.")
    return notes


def _counted(structure: Structure) -> set[str]:
    """The cohorts and programmes whose people some formula counts."""
    calls = (value.definition for value in structure.graph.values.values())
    return {call.subject.name for call in calls if isinstance(call, Call)}


def slips(structure: Structure) -> list[str]:
    """Warnings of what does less than it seems to."""
    natural = [programme.natural for programme in structure.programmes.values()]
    natural += cohorts_behind(structure.graph, structure.read_by_targets)
    natural += cohorts_behind(structure.graph, read_by_severity(structure))
    counted = _counted(structure)
    delayed = [phase.cohort for course in courses(structure) for phase in course.phases]
    unused = [
        f"{cohort.place}: no strategy leads to the cohort {cohort.name}."
        for cohort in structure.cohorts.values()
        if cohort not in [*natural, *delayed]
        and cohort.name not in counted
        and structure.used.isdisjoint(f"{cohort.name}.{measure}" for measure in MEASURES)
    ]
    return [
        *_idle_replacements(structure),
        *unused,
        *_idle_withs(structure),
        *idle_parts(structure),
        *delays_within_a_cycle(structure),
        *unmarked_secrets(structure),
    ]


def _idle_replacements(structure: Structure) -> list[str]:
    shares = structure.subgroups.names.values() if structure.subgroups else ()
    used = (
        structure.used
        | structure.graph.behind([*shares, *structure.plans.names])
        | structure.read_by_targets
    )
    used |= read_by_severity(structure)
    overruled = [
        f"{place}: each strategy's `with` sets its own {name}, so replacing it changes nothing."
        for name, place in structure.replaced.items()
        if structure.is_overruled(name)
    ]
    return overruled + [
        f"{place}: no strategy uses {name}, so replacing it changes nothing."
        for name, place in structure.replaced.items()
        if used.isdisjoint([name, *structure.graph.implied.get(name, ())])
    ]


def _idle_withs(structure: Structure) -> list[str]:
    """A `with` may be reached by many paths, and is idle if it changes nothing on any."""
    if cancelled_withs(structure):  # which is refused, with the true cause
        return []
    graph, behind = structure.graph, cache(structure.graph.behind)
    works: dict[tuple[str, str], bool] = {}
    for replacements, read in structure.under_each_with:
        for name, value in replacements.items():
            if not works.get(key := (str(value.place), name)):
                works[key] = not behind(read).isdisjoint(graph.expand({name: value}))
    return [
        f"{place}: nothing under this `with` uses {name}, so replacing it changes nothing."
        for (place, name), used in works.items()
        if not used and name not in structure.only_for_qalys
    ]


def unmarked_secrets(structure: Structure) -> list[str]:
    """A value under `with` is left out: it is confidential if the one that it replaces is."""
    places = (
        value.place
        for name, value in structure.graph.values.items()
        if value.public is not None and not value.confidential and "with" not in value.place.keys
    )
    return [
        f"{place}: this has a `public` value but is not confidential, so a redacted copy would "
        "show it. Add `confidential: true`, or remove `public`."
        for place in dict.fromkeys(map(str, places))
    ]


def _check_choices(structure: Structure) -> None:
    settings, place = structure.settings, structure.place / "settings"
    if settings.comparator is not None:
        (place / "comparator").choose(settings.comparator, structure.strategies, "strategy")
    if settings.given("positive"):
        for action in settings.positive:
            (place / "positive").choose(action, structure.outcomes.actions, "action")


def _check_ends(structure: Structure) -> None:
    for name, tree in structure.exemplars.items() if structure.programmes else ():
        for leaf in (node for node in nodes(tree) if isinstance(node, Leaf)):
            if leaf.action not in structure.outcomes.actions:
                raise leaf.place.error(
                    f"the strategy {name!r} reaches {leaf.action!r} outside any round, where it "
                    "has no outcome. Add it under `outcomes`, or end in `{programme: NAME}`."
                )


def _check_kin(structure: Structure) -> None:
    places = {
        pair: structure.place / "strategies" / names[0] for pair, names in structure.pairs.items()
    }
    for programme in structure.programmes.values():
        for track in programme.tracks.values():
            paths = (stop.node.done for stop in track.flow.stops if isinstance(stop.node, Leaf))
            pairs = (pair for path in paths for pair in itertools.combinations(path, 2))
            places |= dict.fromkeys(pairs, programme.place / "tracks" / track.name)
    for (first, second), place in places.items():
        if structure.joint.needs_entry(first, second):
            raise place.error(
                f"{first} and {second} measure the same thing and share a path, so their "
                "dependence must be stated. Add `dependence: {pair: {tests: "
                f"[{first}, {second}], correlation: ...}}}}`, if only with a correlation of 0."
            )


def _check_clocks(structure: Structure) -> None:
    values = structure.graph.values
    waiting = [
        *structure.people.names,
        *(n for s in structure.exemplars for n in structure.direct(s)),
    ]
    seen = set(waiting)
    for name in waiting:
        node = values[name].definition
        if isinstance(node, Total | ProgrammeTotal | Made | Call):
            continue
        for clock in sorted(node.inputs.intersection(CLOCKS)):
            raise values[name].place.error(
                f"{name} uses `{clock}`, so it has a value only inside a cohort, but a test, a "
                "pathway or an outcome reads it. Move it to a Markov state, or use another value."
            )
        waiting += sorted(node.inputs - seen)
        seen |= node.inputs


def _check_replacements(structure: Structure) -> None:
    shares = (name for trait in structure.traits.values() for name in trait.names.values())
    settled = {*structure.people.names, *shares}
    for at, tree in enumerate(structure.shapes):
        first = opening(tree) if at < len(structure.exemplars) else []
        for replacements in (own for step, own in withs(tree) if step not in first):
            for name in replacements.keys() & settled:
                raise replacements[name].place.error(
                    f"{name} cannot change part-way along a pathway, as people's states are "
                    "settled before it starts. Put this `with` on the strategy."
                )
