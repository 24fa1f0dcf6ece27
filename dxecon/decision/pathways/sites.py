"""The parts of a model in which each value is read, and the scope that holds in each."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dxecon.decision.markov.cohorts import Cohort, Total
from dxecon.decision.pathways.flow import Flow, Stop
from dxecon.decision.pathways.tree import Chance, Split, Step
from dxecon.decision.pathways.versions import flows_of, opening_scope
from dxecon.decision.screening.programmes import ProgrammeTotal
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
    for strategy in structure.strategies:
        first = opening_scope(structure, strategy, scope)
        yield from _behind(structure.people.names, Site(strategy), first)
        for flow, scopes in flows_of(structure, strategy, scope):
            yield from _in_flow(structure, strategy, flow, scopes)


def _in_flow(
    structure: Structure, strategy: str, flow: Flow, scopes: list[Scope]
) -> Iterator[tuple[str, Site, Scope]]:
    for (step, region), stops in _regions(structure, flow).items():
        # A `with` does not reach back to a test that has been done.
        done = (test for test, where in stops[0].done_in.items() if where != region)
        settled = [name for test in done for name in structure.tests[test].names]
        read = structure.read_at(stop.node for stop in stops).difference(settled)
        yield from _behind(read, Site(strategy, step), scopes[region])


def _regions(structure: Structure, flow: Flow) -> dict[tuple[str, int], list[Stop]]:
    """The nodes of a tree, by the way to the last `with` above them and by region."""
    found: dict[tuple[str, int], list[Stop]] = {}
    waiting: list[tuple[tuple[str, ...], str]] = [((), "")]
    for stop in flow.stops:
        node, (path, step) = stop.node, waiting.pop()
        if isinstance(node, Step):
            step = ", ".join(path) if node.replacements else step
            waiting.append((path, step))
        elif isinstance(node, Split | Chance):
            subject = structure.labels[node.test] if isinstance(node, Split) else node.label
            waiting += [((*path, f"{subject} {result}"), step) for result in node.branches][::-1]
        found.setdefault((step, stop.region), []).append(stop)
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
                elif isinstance(own, ProgrammeTotal):  # its rounds are flows of their own
                    waiting += [*own.programme.history.inputs, *own.programme.schedule]
                else:
                    waiting += own.inputs
    for name in sorted(cohorts):
        cohort = cohorts[name]
        read = [*cohort.chain.names, *cohort.start.names.values()]
        yield from _behind(read, site._replace(cohort=name), cohort.inside(scope))
