"""A distribution that may mean differences between people, or uncertainty."""

from collections.abc import Iterator

from dxecon.decision.structure import Structure
from dxecon.decision.validity.cohort_uses import under, ways
from dxecon.graph.definitions import Drawn
from dxecon.graph.named_values import Graph, Value, layers
from dxecon.graph.spreads import Spread, is_said_to_be_uncertain
from dxecon.spec.sections.spreads import BETWEEN_PEOPLE, UNCERTAIN


def ambiguous_ages(structure: Structure) -> list[str]:
    """A message for each distribution behind a starting age that does not say which it means."""
    found = []
    for cohort, applied in ways(structure):
        chain, graph = cohort.chain, under(structure.graph, applied)
        for value in _unexplained(structure, graph, chain.timing.get("start_age")):
            found.append(
                f"{value.place}: {value.text} gives the starting age of {chain.name}, and may mean "
                f"two things. If people differ in age, write `start_age: {{{BETWEEN_PEOPLE}: "
                f'"{value.text}"}}`, and results are averaged over them. If everyone has one age, '
                f"which is uncertain, put that model's `start_age` under `{UNCERTAIN}`, as in "
                f'`start_age: {{{UNCERTAIN}: "{value.text}"}}`.'
            )
    return list(dict.fromkeys(found))


def _unexplained(structure: Structure, graph: Graph, age: str | None) -> Iterator[Value]:
    """The distributions behind an age. Behind a spread, they are its parameters' uncertainty."""
    spreads = {own.value for own in structure.traits.values() if isinstance(own, Spread)}
    waiting = [age] if age else []
    for name in waiting:  # it grows as it is read
        written = structure.written.values.get(name)
        if written and is_said_to_be_uncertain(written, "start_age"):
            continue
        for layer in layers(graph.values[name]):
            if name in spreads and written and layer.place == written.place:
                break
            own = getattr(layer.definition, "definition", layer.definition)
            if isinstance(own, Drawn):
                yield layer
                break
            waiting += sorted(own.inputs.difference(waiting))


def spreads_in_programmes(structure: Structure) -> list[str]:
    """Rounds fall at whole cycles, which the points of a distribution of ages miss."""
    spreads = [t for t in structure.traits.values() if isinstance(t, Spread) and not t.is_listed]
    return [
        f"{spread.place}: the rounds of the programme {programme.name} fall at set ages, so it "
        "cannot start from a distribution of ages. List the share at each, as in "
        f"`{BETWEEN_PEOPLE}: {{50: 0.3, 55: 0.4, 60: rest}}`."
        for programme in structure.programmes.values()
        if programme.tracks
        for spread in spreads
        if spread.value in structure.graph.behind([programme.natural.chain.timing["start_age"]])
        and any(n.startswith(f"{spread.value}.") for n in structure.graph.behind([spread.value]))
    ]
