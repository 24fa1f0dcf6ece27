"""What a programme cannot do, and shows without following it."""

from collections.abc import Iterator

from dxecon.decision.markov.chain import clocks_read
from dxecon.decision.pathways.tree import Leaf, nodes, withs
from dxecon.decision.screening.diagnoses import open_diagnoses
from dxecon.decision.screening.following import needs_persistence
from dxecon.decision.screening.programmes import Programme, ProgrammeTotal
from dxecon.decision.screening.schedule import Timing
from dxecon.decision.structure import Structure
from dxecon.errors import listed


def check_programmes(structure: Structure) -> None:
    for programme in structure.programmes.values():
        _check_withs(structure, programme)
        for name in programme.persistence_names:
            if clocks := clocks_read(structure.graph, [name]):
                raise structure.graph.place(name).error(
                    f"a persistence holds for life, so cannot read {listed(sorted(clocks))}. Give "
                    "one value, or one for each state."
                )
        _check_overruled(structure, programme)
        if shares := structure.graph.behind(programme.inputs).intersection(structure.shares_used):
            raise programme.place.error(
                f"it reads {listed(sorted(shares))}, which is of the pathway that leads to it, and "
                "not of its rounds. Keep `share()` to that pathway."
            )
    for tree in structure.exemplars.values() if structure.programmes else ():
        for leaf in (node for node in nodes(tree) if isinstance(node, Leaf)):
            if entered := structure.programmes.get(leaf.action):
                for test in (structure.tests[name] for name in leaf.done):
                    if test.name in entered.kindred and not test.persistence:
                        raise needs_persistence(test)


def _check_withs(structure: Structure, programme: Programme) -> None:
    """A `with` in a round lasts to the end of that round, so cannot change what outlasts it."""
    graph = structure.graph
    lasting = graph.behind(
        [*programme.history.inputs, *programme.schedule, *programme.persistence_names]
    )
    for track in programme.tracks.values():
        for _, replacements in withs(track.tree):
            for name, value in replacements.items():
                if not lasting.isdisjoint(graph.expand({name: value})):
                    raise value.place.error(
                        f"a `with` in a round lasts for that round, so it cannot change {name}, "
                        "on which the natural history, the schedule or a persistence rests. Put "
                        "it on the strategy, or `move` people to another state or `track`."
                    )


def _check_overruled(structure: Structure, programme: Programme) -> None:
    """A list of ages leaves nothing for a change of `every` to do, unless a formula reads that."""
    values = structure.graph.values
    replaced = {name: values[name] for name in structure.replaced if name in values}
    for timing in (track.timing for track in programme.tracks.values()):
        for own in (replaced, *(own for tree in structure.shapes for _, own in withs(tree))):
            if timing.whole not in own and timing.whole not in replaced:
                continue
            for name in (name for name in timing.regular + timing.ages if name in own):
                if only_sets_rounds(structure, timing, name):
                    raise own[name].place.error(
                        f"{name} has no effect, since {timing.whole} is replaced by a list, which "
                        "gives the age of every round. Keep one of the two."
                    )


def only_sets_rounds(structure: Structure, timing: Timing, name: str) -> bool:
    """Whether this value does nothing but say when the rounds of one track are."""
    values, own = structure.graph.values, structure.graph.behind(timing.names)
    totals = {n for n, value in values.items() if isinstance(value.definition, ProgrammeTotal)}
    touched = {name, *structure.followers([name])} - totals - structure.followers(totals)
    read = (each.inputs.difference(timing.names) for each in structure.programmes.values())
    return touched <= own and all(map(touched.isdisjoint, read))


def unclear_diagnoses(structure: Structure) -> Iterator[str]:
    """A move out of disease that may be a diagnosis or a recovery, on which overdiagnosis rests."""
    people, values = structure.people, structure.written.values
    for programme in structure.programmes.values():
        chain, known = programme.natural.chain, programme.diagnosed
        moves = (own.moves for own in programme.actions.values())
        found_into = {own[state] for own in moves for state in people.diseased if state in own}
        for state in open_diagnoses(chain, people, values, found_into):
            yield (
                f"{chain.place}: a move from disease to {state} may be a diagnosis or a recovery, "
                "and the count of the overdiagnosed rests on which. For a diagnosis, add "
                f"`diagnosed: [{', '.join([*known, state])}]`. For a recovery, add "
                f"`diagnosed: [{', '.join(known)}]`."
            )


def idle_parts(structure: Structure) -> Iterator[str]:
    """Warnings of tracks and actions that nobody reaches."""
    for programme in structure.programmes.values():
        reached = list(programme.tracks)[:1]
        for name in reached:  # it grows as it is read
            reached += [to for to in programme.tracks[name].leads if to not in reached]
        for name in (name for name in programme.tracks if name not in reached):
            yield (
                f"{programme.place / 'tracks' / name}: nobody comes to this track. Give an action "
                f"`track: {name}`."
            )
        trees = (track.tree for track in programme.tracks.values())
        ends = {node.action for tree in trees for node in nodes(tree) if isinstance(node, Leaf)}
        for name in (name for name in programme.actions if name not in ends):
            yield f"{programme.place / 'actions' / name}: no round ends in this action."


def kept_lists(structure: Structure) -> Iterator[str]:
    """A note of the strategies whose own ages ignore a change to a track's schedule."""
    for track in (each for own in structure.programmes.values() for each in own.tracks.values()):
        timing, trees = track.timing, structure.strategies.items()
        changed = [name for name in timing.regular + timing.ages if name in structure.replaced]
        if changed and (
            own := [n for n, t in trees if any(timing.whole in w for _, w in withs(t))]
        ):
            yield (
                f"Replacing {listed(changed)} does not change the ages that are listed in "
                f"{listed(own)}."
            )
