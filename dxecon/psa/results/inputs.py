"""Every input of a run: its draws, and a row that says what it is and where it came from."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dxecon.decision.markov.chain import clocks_read
from dxecon.decision.markov.cohorts import Total
from dxecon.decision.pathways.sites import Site, uses
from dxecon.decision.planning.plans import YEAR
from dxecon.decision.structure import Structure
from dxecon.decision.varying import each
from dxecon.errors import InputError, Withheld
from dxecon.graph.definitions import Unbound
from dxecon.graph.evidence import Accuracy
from dxecon.graph.lookups import Lookup
from dxecon.graph.measured import is_weights
from dxecon.graph.named_values import Graph, Value
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array
from dxecon.graph.traits import level_name
from dxecon.psa.results.input_uses import in_words, telling_apart
from dxecon.psa.results.net_benefit import interval, mean

NUMBERS = ["mean", "lower", "upper"]
COLUMNS = ["name", "label", "as_written", *NUMBERS, "source", "confidential", "used", "differs_by"]
VERSION_COLUMNS = ["name", "label", "where", "as_written", *NUMBERS, "source", "confidential"]


def input_draws(structure: Structure, scope: Scope) -> dict[str, Array | None]:
    """Each input before any `with`. None if it has a value only in a strategy or a cycle."""
    found: dict[str, Array | None] = {}
    for name in _input_names(structure, scope.graph):
        try:
            found[name] = (
                None if isinstance(scope.graph.values[name].definition, Lookup) else scope[name]
            )
        except InputError:
            nodes = (scope.graph.values[other].definition for other in scope.graph.behind([name]))
            if name not in structure.used and not any(isinstance(n, Unbound) for n in nodes):
                raise
            found[name] = None  # the strategies have met it only under their own values
    return found


def _input_names(structure: Structure, graph: Graph) -> list[str]:
    """What the user wrote and what evidence gives."""
    accuracies = {
        name
        for test in structure.tests.values()
        for varying in test.accuracy.values()
        for name in each(varying)
    }
    return [
        name
        for name, value in graph.values.items()
        if not is_weights(value)
        if value.text
        or value.random
        or isinstance(value.definition, Accuracy | Lookup)
        or name in accuracies
        if name not in structure.only_for_qalys
    ]


def input_tables(structure: Structure, scope: Scope) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each input; and, of those that a `with` changes, a row for each version.

    In the first, an input has no numbers if those that it has as written do not hold everywhere.
    """
    graph = scope.graph
    names = [
        name
        for name in _input_names(structure, graph)
        if graph.values[name].random not in structure.evidence  # the fit's own table has those
    ]
    replaced = dict.fromkeys(n for n, _ in structure.versions if n not in structure.only_for_qalys)
    found = _versions(structure, scope, names, replaced)
    rows = [_row(structure, scope, name, found.get(name, {})) for name in names]
    versions = [
        {
            "name": name,
            "label": graph.values[name].label if name in graph.values else "",
            "where": place or "before any `with`",
            **version.cells,
        }
        for name, sites in found.items()
        # A formula that changes with the cycle has no numbers, so its versions would read alike.
        if any(version.numbers for version in sites) or name in replaced
        for version, place in zip(
            sites, in_words(list(sites.values()), structure.labels), strict=True
        )
    ]
    return pd.DataFrame(rows, columns=COLUMNS), pd.DataFrame(versions, columns=VERSION_COLUMNS)


@dataclass(frozen=True)
class _Version:
    """One way that a value is. Two are equal if a reader could not tell them apart."""

    as_written: str
    numbers: tuple[float, ...]  # none if it changes with the cycle, or is withheld
    source: str
    confidential: bool  # it is, or rests on a value that is
    replaced: frozenset[tuple[str, ...]]  # if it has no numbers: the replacements behind it

    @property
    def cells(self) -> dict[str, object]:
        numbers = dict(zip(NUMBERS, self.numbers or [np.nan] * len(NUMBERS), strict=True))
        notes = {"source": self.source, "confidential": self.confidential}
        return {"as_written": self.as_written, **numbers, **notes}


def _row(
    structure: Structure, scope: Scope, name: str, versions: dict[_Version, list[Site]]
) -> dict[str, object]:
    graph = scope.graph
    value, own = graph.values[name], _version(structure, scope, name)
    row = {"name": name, "label": value.label, **own.cells, "confidential": value.confidential}
    differs_by = []
    if any(not other.numbers or other.numbers != own.numbers for other in versions):
        row |= dict.fromkeys(NUMBERS, np.nan)
        differs_by = telling_apart(list(versions.values()))
    elif not graph.behind([name]).isdisjoint(structure.shares_used):
        differs_by = ["strategy"]
    read = graph.behind([name]) if structure.traits else ()
    differs_by += [trait for trait in structure.traits if level_name(trait) in read]
    if clocks_read(graph, [name]):
        differs_by.append("cycle")
    if YEAR in graph.behind([name]):
        differs_by.append("year")
    is_used = name in structure.used or name in graph.behind(structure.plans.names)
    return row | {"used": is_used, "differs_by": ", ".join(differs_by)}


def _versions(
    structure: Structure, scope: Scope, inputs: list[str], replaced: Collection[str]
) -> dict[str, dict[_Version, list[Site]]]:
    """For each input or replaced value that a `with` changes, the sites of each version."""
    owners: dict[str, dict[Scope, list[Site]]] = {name: {} for name in [*inputs, *replaced]}
    for name, site, inner in uses(structure, scope) if replaced else ():
        if name in owners:
            owners[name].setdefault(inner.owner([name]), []).append(site)
    found = {}
    for name, own in owners.items():
        written = _version(structure, scope, name) if name in scope.graph.values else None
        sites: dict[_Version, list[Site]] = {}
        if written and name in replaced:
            sites[written] = []  # even if no part uses it, as `cost * 2` starts from it
        for inner, where in own.items():
            sites.setdefault(_version(structure, inner, name, scope), []).extend(where)
        if any(version != written for version in sites):
            found[name] = sites
    return found


def _version(structure: Structure, scope: Scope, name: str, base: Scope | None = None) -> _Version:
    value = scope.graph.values[name]
    behind = {other: scope.graph.values[other] for other in scope.graph.behind([name])}
    levels = {level_name(trait) for trait in structure.traits}  # they are set, but by no `with`
    numbers = _numbers(scope, name) if levels.isdisjoint(behind) else ()
    replaced = frozenset(
        (other, str(own.place), own.text)
        for other, own in behind.items()
        if base and not numbers and own is not base.graph.values.get(other)
        if other not in levels
    )
    confidential = any(own.confidential for own in behind.values())
    text = value.text or _derivation(structure, value)
    return _Version(text, numbers, value.source, confidential, replaced)


def _numbers(scope: Scope, name: str) -> tuple[float, ...]:
    """The mean and 95% interval, or nothing if the value is not one column of draws here."""
    if isinstance(scope.graph.values[name].definition, Lookup):
        return ()
    try:
        draws = scope[name]
    except (InputError, Withheld):
        return ()
    return tuple(map(float, (mean(draws), *interval(draws))))


def _derivation(structure: Structure, value: Value) -> str:
    node = value.definition
    if isinstance(node, Total):
        return f"from the cohort {node.cohort.label}"
    if not isinstance(node, Accuracy):
        return ", ".join(sorted(node.inputs))
    name = node.joint.name
    if node.on_curve and not structure.evidence[name].people:
        return f"on the summary curve of {structure.labels[name]}"
    return f"from {name}: {structure.evidence[name].description}"
