"""The same run as it would be if sensitivity and specificity were drawn independently."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dxecon.decision.markov.chain import clocks_read
from dxecon.decision.pathways.versions import scopes_of
from dxecon.decision.structure import Structure
from dxecon.decision.varying import each
from dxecon.graph.expressions.nodes import Expression, Kind
from dxecon.graph.expressions.rows import Rows
from dxecon.graph.named_values import Definition, Graph, Value, layers
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array, stream


@dataclass(frozen=True, eq=False)
class _Shuffled(Kind):
    """The same draws in another order: the same distribution, independent of everything else."""

    definition: Definition
    order: NDArray[np.intp]

    @property
    def inputs(self) -> frozenset[str]:
        return self.definition.inputs

    def expression(self, scope: Scope) -> Expression:
        return self.of(self.definition.expression(scope))

    def compute(self, rows: Rows, *args: Expression) -> Array:
        values = rows[args[0]]
        return values[self.order] if values.size > 1 else values


@dataclass(frozen=True, kw_only=True)
class _Unlinking(Graph):
    """Shuffles a specificity whenever it is defined, as a strategy's `with` may do afresh."""

    partners: Mapping[str, list[str]]  # the sensitivities of each specificity's test
    order: NDArray[np.intp]

    def redefine(self, values: Mapping[str, Value]) -> Graph:
        graph = Graph.redefine(self, values)
        linked = {name for name in self.partners if _is_linked(graph, name, self.partners[name])}
        shuffled = {
            name: replace(value, definition=_Shuffled(value.definition, self.order))
            for name, value in values.items()
            if name in linked
            and not isinstance(layers(value)[-1].definition, _Shuffled)
            and graph.behind([name]).isdisjoint(linked - {name})  # a repeat follows its original
        }
        return Graph.redefine(graph, shuffled)


def _is_linked(graph: Graph, specificity: str, sensitivities: list[str]) -> bool:
    first, second = (
        {graph.values[name].random for name in graph.behind(names)} - {""}
        for names in ([specificity], sensitivities)
    )
    return not first.isdisjoint(second)


def uncorrelated(structure: Structure, scope: Scope) -> Scope | None:
    """With each specificity shuffled that shares an input with its sensitivity, if any does."""
    graph, partners = scope.graph, dict[str, list[str]]()
    # A cohort's diseased and healthy people are weighted independently already.
    for test in (test for test in structure.tests.values() if not test.is_counted):
        if test.accuracy:
            sensitivities = list(each(test.accuracy["sensitivity"]))
            partners |= dict.fromkeys(each(test.accuracy["specificity"]), sensitivities)
        for end in ("low", "high"):  # of a test with `cutoffs`
            if (name := f"{test.name}.{end}.specificity") in graph.values:
                partners[name] = [f"{test.name}.{end}.sensitivity"]
    partners = {name: others for name, others in partners.items() if name in structure.used}
    scopes = {
        inner for name in structure.strategies for _, inner in scopes_of(structure, name, scope)
    }
    if not any(
        _is_linked(inner.graph, name, others)
        and (clocks_read(inner.graph, [name]) or inner[name].size > 1)
        for inner in scopes
        for name, others in partners.items()
    ):
        return None
    order = stream(scope.rows.seed, "correlation ignored").permutation(scope.rows.draws)
    unlinking = _Unlinking(
        graph.values, graph.ranges, graph.implied, partners=partners, order=order
    )
    same = {name: graph.values[name] for name in partners}
    return Scope(unlinking, scope.rows, scope, held=scope.held).redefine(same)
