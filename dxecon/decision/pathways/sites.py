"""The parts of a model in which each value is read, and the scope that holds in each."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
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
        others = (
            replace(node, tests=()) if isinstance(node, Step) else node
            for node, *_ in stops
            if not isinstance(node, Split)
        )
        read = structure.read_at(others).union(*(_of_tests(structure, stop) for stop in stops))
        yield from _behind(read, Site(strategy, step), scopes[region])


def _of_tests(structure: Structure, stop: Stop) -> Iterator[str]:
    """What the tests that are done at a node read.

    A `with` reaches neither back to a test that has been done, nor on to one that may not be.
    """
    if not isinstance(node := stop.node, Step):
        return
    joint, here = structure.joint, (*node.tests, *node.further_cutoffs)
    done = {joint.tests[name].measurement for name in (*stop.done_in, *here)}
    yield from (name for test in node.tests for name in joint.tests[test].payoff.names)
    for test in (joint.tests[name] for name in here):
        yield from test.names
        yield from joint.names(test.parents).difference(
            *(joint.tests[name].names for name in stop.done_in)
        )
        entry = joint.entry_of.get(test.name)
        if entry and sum(other.measurement in done for other in entry.tests) > 1:
            yield from entry.names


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
