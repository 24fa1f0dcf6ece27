"""Under `states`, a formula that reads a state's share follows any change of prevalence.

The value `states.X` stays as it was written, since it is an input that is drawn and replaced.
Formulas are pointed instead at prevalence times that state's part of its group.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

from dxecon.decision.people import PREVALENCE, People
from dxecon.decision.tallies.subjects import Call
from dxecon.formulas.formula import Formula, parse_formula
from dxecon.graph.definitions import Computed, Fixed, total
from dxecon.graph.distributions.joint_inputs import Joint
from dxecon.graph.named_values import Graph, Value
from dxecon.spec.places import Place


def with_shares_rescaled(graph: Graph, people: People, withs: Sequence[dict[str, Value]]) -> Graph:
    """The graph with its formulas so changed. Those of each `with` are changed in place."""
    shares = people.partition.names
    if not people.has_prevalence or PREVALENCE in graph.behind(shares.values()):
        return graph
    # What settles the shares and prevalence themselves has to read them as written.
    settling = graph.behind(people.names)
    while more := {
        name
        for own in withs
        for key in settling & own.keys()
        for name in own[key].definition.inputs
    }.difference(settling):
        settling |= graph.behind(more)
    names = {share: f"{share} at this prevalence" for share in shares.values()}

    def changed(values: Mapping[str, Value]) -> dict[str, Value]:
        return {
            name: _renamed(value, names)
            for name, value in values.items()
            if name not in settling and not value.definition.inputs.isdisjoint(names)
        }

    found = [changed(values) for values in (graph.values, *withs)]
    if not any(found):
        return graph
    for own, changes in zip(withs, found[1:], strict=True):
        own.update(changes)
    return graph.redefine(_rescaled(people, names) | found[0])


def _rescaled(people: People, names: Mapping[str, str]) -> dict[str, Value]:
    values, place = {}, people.partition.place
    for group, whole in ((people.diseased, PREVALENCE), (people.healthy, f"(1 - {PREVALENCE})")):
        shares = [people.partition.names[state] for state in group]
        summed = " + ".join(shares)
        text = f"ifelse(summed > 0, {whole} * own / summed, 0)" if shares[1:] else whole
        if shares[1:]:
            values[summed] = Value(total(shares), place)
        for share in shares:
            formula = parse_formula(text).renamed({"own": share, "summed": summed})
            values[names[share]] = Value(Computed(formula), place)
    return values


def _renamed(part: Any, names: Mapping[str, str]) -> Any:
    """A value, or any part of one, with these names in every formula that it holds."""
    if isinstance(part, Formula):
        return part.renamed(names)
    if isinstance(part, Mapping):
        return {key: _renamed(item, names) for key, item in part.items()}
    if is_dataclass(part) and not isinstance(part, Place | type | Fixed | Joint | Call):
        own = {field.name: _renamed(getattr(part, field.name), names) for field in fields(part)}
        return replace(part, **own)
    return part
