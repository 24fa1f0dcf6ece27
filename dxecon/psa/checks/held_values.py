"""What a check holds still, because a sound model may let it follow the input that is changed."""

from collections.abc import Iterable, Iterator

from dxecon.decision.pathways.tree import Chance, nodes
from dxecon.decision.varying import each
from dxecon.errors import InputError, listed
from dxecon.psa.checks.subject import Subject


def chances(subject: Subject) -> list[str]:
    """The probabilities of the chance nodes."""
    trees = subject.structure.trees
    gambles = (node for tree in trees for node in nodes(tree) if isinstance(node, Chance))
    return list(dict.fromkeys(name for node in gambles for name in each(node.chance)))


def probabilities(subject: Subject) -> list[str]:
    """Every value that decides who is tested, and where they go."""
    structure = subject.structure
    results = sorted(structure.joint.names(structure.tests))
    return [*chances(subject), *structure.people.names, *results]


def at_means(subject: Subject, names: Iterable[str]) -> dict[str, float]:
    found = {}
    for name in names:
        try:
            found[name] = float(subject.means[name][0])
        except InputError:  # an amount that has a value only on a pathway, so any will do
            found[name] = 0.0
    return found


def told(held: Iterable[str], changed: str) -> Iterator[str]:
    """A remark on what was held, if anything was. Complements go without saying."""
    if names := [name for name in held if not name.startswith("1 - ")]:
        yield f"Held still, so as not to follow {changed}: {listed(names, most=4)}."
