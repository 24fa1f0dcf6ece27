"""The parts of a model in which each value is read, and the scope that holds in each."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from dxecon.decision.markov.cohorts import Cohort, Total
from dxecon.decision.pathways.tally import opening_scope, scopes_of
from dxecon.decision.pathways.tree import Chance, Split, Step, Tree
from dxecon.decision.structure import Structure
from dxecon.graph.named_values import Shadow, layers
from dxecon.graph.scope import Scope

MOST_NAMED = 12


class Site(NamedTuple):
    """A strategy, the results that lead to a step with a `with` (if any), and a cohort (if any)."""

    strategy: str
    step: str = ""
    cohort: str = ""


def readings(structure: Structure, scope: Scope) -> Iterator[tuple[str, Site, Scope]]:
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
                node = layer.node.node if isinstance(layer.node, Shadow) else layer.node
                if isinstance(node, Total):
                    cohorts[node.cohort.name] = node.cohort
                else:
                    waiting += node.inputs
    for name in sorted(cohorts):
        cohort = cohorts[name]
        own = [*cohort.chain.names, *cohort.start.names.values()]
        yield from _behind(own, site._replace(cohort=name), scope.replace(cohort.replacements))


def telling_apart(groups: list[list[Site]]) -> list[str]:
    """The fewest of strategy, step and cohort by which these groups of sites differ."""
    if _differ_by_cohort(groups):
        return ["cohort"]
    used = {term for terms in _within_strategies(groups).values() for term in terms}
    return ["strategy", *(term for term in ("step", "cohort") if term in used)]


def in_words(groups: list[list[Site]], labels: Mapping[str, str]) -> list[str]:
    """Where each group of sites lies, in no more terms than tell it from the others."""
    if _differ_by_cohort(groups):
        return _joined([[_cohort(site, labels) for site in sites] for sites in groups])
    terms = _within_strategies(groups)
    return _joined(
        [[_place(site, terms.get(site.strategy, ()), labels) for site in own] for own in groups]
    )


def _differ_by_cohort(groups: list[list[Site]]) -> bool:
    return sum(map(bool, groups)) > 1 and _are_apart(groups, "cohort")


def _within_strategies(groups: list[list[Site]]) -> dict[str, tuple[str, ...]]:
    """For each strategy that has sites in more than one group, the terms that tell those apart."""
    split: dict[str, dict[int, list[Site]]] = {}
    for at, sites in enumerate(groups):
        for site in sites:
            split.setdefault(site.strategy, {}).setdefault(at, []).append(site)
    return {name: _telling_terms([*own.values()]) for name, own in split.items() if len(own) > 1}


def _are_apart(groups: list[list[Site]], term: str) -> bool:
    own = [{getattr(site, term) for site in sites} for sites in groups]
    return sum(map(len, own)) == len(set().union(*own))


def _telling_terms(groups: list[list[Site]]) -> tuple[str, ...]:
    for term in ("step", "cohort"):
        if _are_apart(groups, term):
            return (term,)
    return "step", "cohort"


def _place(site: Site, terms: tuple[str, ...], labels: Mapping[str, str]) -> str:
    words = {
        "step": f"after {site.step}" if site.step else "at its other steps",
        "cohort": _cohort(site, labels),
    }
    return ", ".join([site.strategy, *(words[term] for term in terms)])


def _cohort(site: Site, labels: Mapping[str, str]) -> str:
    return f"cohort {labels[site.cohort]}" if site.cohort else "outside the cohorts"


def _joined(places: list[list[str]]) -> list[str]:
    """Each list as text. If just one is too long to read, it is "everywhere else"."""
    distinct = [list(dict.fromkeys(own)) for own in places]
    long = [own for own in distinct if len(own) > MOST_NAMED]
    rest = "everywhere else" if len(distinct) > 1 else "everywhere"
    return [rest if long == [own] else "; ".join(own) for own in distinct]
