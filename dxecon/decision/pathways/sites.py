"""The parts of a model in which each value is read, and the scope that holds in each."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dxecon.decision.markov.cohorts import Cohort, Total
from dxecon.decision.pathways.tree import Chance, Split, Step, Tree
from dxecon.decision.pathways.versions import opening_scope, scopes_of
from dxecon.decision.structure import Structure
from dxecon.graph.named_values import Shadow, layers
from dxecon.graph.scope import Scope


class Site(NamedTuple):
    """A strategy, the results that lead to a step with a `with` (if any), and a cohort (if any)."""

    strategy: str
    step: str = ""
    cohort: str = ""


def uses(structure: Structure, scope: Scope) -> Iterator[tuple[str, Site, Scope]]:
    """Each value that a strategy rests on, once for each site and scope in which it is read."""
    for strategy, tree in structure.strategies.items():
        first = opening_scope(structure, strategy, scope)
        yield from _behind(structure.people.names, Site(strategy), first)
        for (step, inner), own in _regions(structure, tree, scope).items():
            yield from _behind(structure.read_at(own), Site(strategy, step), inner)


def _regions(structure: Structure, tree: Tree, scope: Scope) -> dict[tuple[str, Scope], list[Tree]]:
    """The nodes of a tree, by the way to the last `with` above them and the scope that it makes."""
    found: dict[tuple[str, Scope], list[Tree]] = {}
    waiting: list[tuple[tuple[str, ...], str]] = [((), "")]
    for node, inner in scopes_of(tree, scope):
        path, step = waiting.pop()
        if isinstance(node, Step):
            step = ", ".join(path) if node.replacements else step
            waiting.append((path, step))
        elif isinstance(node, Split | Chance):
            subject = structure.labels[node.test] if isinstance(node, Split) else node.label
            waiting += [((*path, f"{subject} {result}"), step) for result in node.branches][::-1]
        found.setdefault((step, inner), []).append(node)
    return found


def _behind(names: Iterable[str], site: Site, scope: Scope) -> Iterator[tuple[str, Site, Scope]]:
    """These values and all that they rest on. What a cohort reads is under its own `with`."""
    seen, waiting = set[str](), list(names)
    cohorts: dict[str, Cohort] = {}
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            yield name, site, scope
            for layer in layers(scope.graph.values[name]):
                own = layer.definition
                own = own.definition if isinstance(own, Shadow) else own
                if isinstance(own, Total):
                    cohorts[own.cohort.name] = own.cohort
                else:
                    waiting += own.inputs
    for name in sorted(cohorts):
        cohort = cohorts[name]
        read = [*cohort.chain.names, *cohort.start.names.values()]
        yield from _behind(read, site._replace(cohort=name), cohort.inside(scope))
