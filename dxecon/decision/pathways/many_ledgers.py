"""The same sums over the ledgers of many strategies. Those that are alike share one ledger."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from dxecon.decision.moving import a_with_changes_shares, move_to
from dxecon.decision.pathways.alike import alike
from dxecon.decision.pathways.ledger import Ledger, ledger_of
from dxecon.decision.pathways.versions import naming_withs
from dxecon.decision.people import PREVALENCE
from dxecon.decision.structure import Structure
from dxecon.errors import InputError
from dxecon.graph.definitions import Fixed
from dxecon.graph.expressions.rows import faulty_draws
from dxecon.graph.expressions.side_by_side import OwnNumber, SideBySide
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array

FEWEST_TOGETHER = 4  # strategies
MOST_ROWS = 50_000  # of all that share a ledger, so that its arrays stay in the processor's cache
_PREVALENCE = "a prevalence that is tried"

Sums = Callable[[Ledger], Sequence[Array]]  # each has one number, or one from each row alone


def from_ledgers(
    structure: Structure, scope: Scope, strategies: Sequence[str], sums: Sums
) -> Iterator[tuple[list[str], Array]]:
    """These strategies in some order, a few at a time, with their sums as (sum, strategy, row)."""
    left = dict.fromkeys(strategies)
    families = alike(structure).families(left, scope) if len(left) >= FEWEST_TOGETHER else []
    for family in (family for family in families if len(family) >= FEWEST_TOGETHER):
        # Whatever goes wrong is told below, of the first strategy in which it does.
        with suppress(InputError):
            for names, found in _together(structure, scope, family, sums):
                yield names, found
                for name in names:
                    del left[name]
    for name in left:
        with naming_withs(structure, name):
            found = _alone(structure, scope, name, sums)
        yield [name], found


def _alone(structure: Structure, scope: Scope, strategy: str, sums: Sums) -> Array:
    return np.stack(np.broadcast_arrays(*sums(ledger_of(structure, strategy, scope))))[:, None]


def _together(
    structure: Structure, scope: Scope, family: list[str], sums: Sums
) -> Iterator[tuple[list[str], Array]]:
    rows, families, width = scope.rows, alike(structure), scope.rows.draws
    if rows.at_means:  # where an analysis may have set any number of rows
        with faulty_draws():
            found = _alone(structure, scope, family[0], sums)
        yield family[:1], found
        family, width = family[1:], found.shape[-1]
    members = [families.numbers[name] for name in family]
    first = families.first[family[0]]
    for some, found in _side_by_side(families.structure, first, scope, members, width, sums):
        yield family[some], found


def at_prevalences(
    structure: Structure, strategy: str, scope: Scope, prevalences: Sequence[float], sums: Sums
) -> Iterator[tuple[slice, Array]]:
    """One strategy's sums, as (sum, prevalence, draw), at those that can share a ledger."""
    if scope.rows.at_means or structure.programmes_of(strategy) or a_with_changes_shares(structure):
        return
    moved = move_to(structure, scope, {PREVALENCE: Fixed(OwnNumber(_PREVALENCE).of())})
    members = [{_PREVALENCE: prevalence} for prevalence in prevalences]
    with suppress(InputError):
        yield from _side_by_side(structure, strategy, moved, members, scope.rows.draws, sums)


def _side_by_side(
    structure: Structure,
    strategy: str,
    scope: Scope,
    members: Sequence[Mapping[str, float]],
    width: int,
    sums: Sums,
) -> Iterator[tuple[slice, Array]]:
    """For as many members at a time as fit; or for none, if that is too few to gain by."""
    rows, size = scope.rows, MOST_ROWS // width
    for start in range(0, len(members), size) if size >= FEWEST_TOGETHER else ():
        some = slice(start, start + size)
        run = rows.draws, rows.seed, rows.at_means
        wide = SideBySide(*run, one=rows, members=tuple(members[some]), width=width)
        with faulty_draws():
            ledger = ledger_of(structure, strategy, scope, wide)
            found = wide.apart(np.stack(np.broadcast_arrays(*sums(ledger))))
        yield some, found


def in_order(
    strategies: Sequence[str], parts: Sequence[tuple[list[str], Array]], scope: Scope
) -> Array:
    """Sums that came a few strategies at a time, as one array (sum, strategy, row)."""
    places = {name: at for at, name in enumerate(dict.fromkeys(strategies))}
    rows = 1 if scope.rows.at_means else scope.rows.draws
    rows = max([rows, *(part.shape[-1] for _, part in parts)])
    found = np.empty((len(parts[0][1]), len(places), rows))
    for names, part in parts:
        found[:, [places[name] for name in names]] = part
    return found if len(places) == len(strategies) else found[:, [places[s] for s in strategies]]
