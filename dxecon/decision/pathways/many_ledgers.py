"""The same sums over the ledgers of many strategies. Those that are alike share one ledger."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from dxecon.decision.pathways.alike import alike
from dxecon.decision.pathways.ledger import Ledger, ledger_of
from dxecon.decision.pathways.versions import naming_withs
from dxecon.decision.structure import Structure
from dxecon.errors import InputError
from dxecon.graph.expressions.rows import faulty_draws
from dxecon.graph.expressions.side_by_side import SideBySide
from dxecon.graph.scope import Scope
from dxecon.graph.streams import Array

FEWEST_TOGETHER = 4  # strategies
MOST_ROWS = 50_000  # of all that share a ledger, so that its arrays stay in the processor's cache

Sums = Callable[[Ledger], Sequence[Array]]  # each has one number, or one from each row alone


def from_ledgers(
    structure: Structure, scope: Scope, strategies: Sequence[str], sums: Sums
) -> Iterator[tuple[list[str], Array]]:
    """These strategies in some order, a few at a time, with their sums as (sum, strategy, row)."""
    left = dict.fromkeys(strategies)
    families = alike(structure).families(left) if len(left) >= FEWEST_TOGETHER else []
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
    size = MOST_ROWS // width
    for start in range(0, len(family), size) if size >= FEWEST_TOGETHER else ():
        names = family[start : start + size]
        members = tuple(families.numbers[name] for name in names)
        wide = SideBySide(
            rows.draws, rows.seed, rows.at_means, one=rows, members=members, width=width
        )
        with faulty_draws():
            ledger = ledger_of(families.structure, families.first[names[0]], scope, wide)
            found = wide.apart(np.stack(np.broadcast_arrays(*sums(ledger))))
        yield names, found


def of_each(structure: Structure, scope: Scope, strategies: Sequence[str], sums: Sums) -> Array:
    """`from_ledgers` in one array, in the order of these strategies. There must be one at least."""
    return in_order(strategies, list(from_ledgers(structure, scope, strategies, sums)), scope)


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
