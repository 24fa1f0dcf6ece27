"""In words, the parts of a model that read each version of a value."""

from collections.abc import Mapping

from dxecon.decision.pathways.sites import Site

MOST_NAMED = 12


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
