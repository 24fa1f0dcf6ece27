"""Changes in steps, so that each step can be made alone, and after all those before it."""

import re
from collections.abc import Callable
from itertools import chain

from dxecon.decision.testing.joint_results import connected
from dxecon.report.comparison.changes import ABSENT, FILES, Change, shown, without_notes

Group = tuple[Change, ...]
_NAMED = ("parameters", "evidence", "lookups", "states", "tests", "pathways", "markov", "cohorts")


def steps(changes: list[Change], work: Callable[[Group], bool]) -> list[Group]:
    """`work` says whether the first model can be run with just these changes."""
    groups = _by_names(changes)
    while len(groups) > 1:
        stuck = [group for group in groups if not work(group)]
        if stuck:
            joined = [stuck[0], *_needed(stuck[0], groups, stuck, work)]
        else:  # two changes that are each possible may be impossible together, until a later one
            ends = range(2, len(groups))
            end = next((end for end in ends if not work(_union(groups[:end]))), None)
            if end is None:
                break
            joined = groups[end - 1 : end + 1]
        if len(joined) == 1:
            break  # the second model itself cannot be run, and its own error will say why
        merged = tuple(sorted(_union(joined), key=changes.index))
        first = min(map(groups.index, joined))
        groups = [
            merged if at == first else g
            for at, g in enumerate(groups)
            if at == first or g not in joined
        ]
    return groups


def _union(groups: list[Group]) -> Group:
    return tuple(chain(*groups))


def _needed(
    group: Group, groups: list[Group], stuck: list[Group], work: Callable[[Group], bool]
) -> list[Group]:
    """One other step with which this one works or, failing that, as few as can be found."""
    others = [other for other in groups if other is not group]
    for other in sorted(others, key=lambda other: other not in stuck):
        if work(group + other):
            return [other]
    for other in list(others):
        fewer = [kept for kept in others if kept is not other]
        if work(group + _union(fewer)):
            others = fewer
    return others


def _by_names(changes: list[Change]) -> list[Group]:
    """A name that comes or goes, with each change that starts or stops using it."""
    words = [[_words(change, raw) for raw in (change.old, change.new)] for change in changes]
    links = []
    for at, change in enumerate(changes):
        if _defines(change):
            side, name = int(change.old is ABSENT), change.keys[-1]
            links.append([at, *(other for other, own in enumerate(words) if name in own[side])])
    found = connected([*map(str, range(len(changes)))], (list(map(str, link)) for link in links))
    return [tuple(changes[int(at)] for at in group) for group in dict.fromkeys(found.values())]


def _defines(change: Change) -> bool:
    head, depth = change.keys[0], len(change.keys)
    is_name = (head in _NAMED and depth == 2) or (head, depth) in (("outcomes", 3), ("markov", 4))
    return is_name and (change.old is ABSENT or change.new is ABSENT)


def _words(change: Change, raw: object) -> set[str]:
    if raw is ABSENT or change.keys[0] == FILES:
        return set()
    return set(re.findall(r"\w+", " ".join([*change.keys[1:], shown(without_notes(raw))])))
