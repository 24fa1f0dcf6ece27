"""Which strategies, beyond the leading ones, are likeliest to be best once an input moves."""

from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

import numpy as np

from dxecon.psa.results.net_benefit import STRATEGY, mean
from dxecon.psa.simulation import Simulation


def rivals(psa: Simulation, tests: Sequence[Iterable[str]]) -> list[str]:
    """In turn: the best with each set of `tests`, and those that are most often best in a draw.

    The first kind gain when a test's price or accuracy moves far, and the second when any input
    moves within its own range.
    """
    wins, shortfall = np.zeros(len(tests)), np.full(len(tests), np.inf)
    for wtp in psa.wtp:
        benefit = psa.net_benefit(wtp)
        wins += np.bincount(benefit.argmax(axis=STRATEGY), minlength=len(tests))
        expected = mean(benefit)
        shortfall = np.minimum(shortfall, expected.max() - expected)
    best_with: dict[frozenset[str], int] = {}
    for at in np.argsort(shortfall, kind="stable"):
        best_with.setdefault(frozenset(tests[at]), at)
    often_best = np.argsort(-wins, kind="stable")[: np.count_nonzero(wins)]
    leading = set(psa.positions(psa.context.leading))
    kinds = ([at for at in kind if at not in leading] for kind in (best_with.values(), often_best))
    in_turn = dict.fromkeys(chain.from_iterable(zip_longest(*kinds)))
    return [psa.strategies[at] for at in in_turn if at is not None]
