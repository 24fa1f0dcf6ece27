"""Several cut-offs of one marker: one measurement, whose results are nested."""

import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from dxecon.decision.testing.tests import Test
from dxecon.errors import InfeasibleError, listed
from dxecon.graph.streams import Array

Group = tuple[Test, ...]  # the tests that read one measurement


def nested_table(
    groups: Sequence[Group], orders: Mapping[Test, list[int]], table_of: Callable[[Group], Array]
) -> Array:
    """The joint table of all the tests, from `table_of` one test from each measurement.

    Rank each test's results from the most positive. "At least this positive" on several tests of
    one measurement is the rarest of those events, so each cumulative probability is the least of
    those of the smaller tables.
    """
    tests = [test for group in groups for test in group]
    parts = []
    for chosen in itertools.product(*groups):
        part = table_of(chosen)
        for axis, test in enumerate(chosen):
            part = part.take(orders[test], axis).cumsum(axis)
        parts.append(np.expand_dims(part, [at for at, t in enumerate(tests) if t not in chosen]))
    table = parts[0]
    for part in parts[1:]:
        table = np.minimum(table, part)
    corners = (tuple(slice(-size, None) for size in part.shape[:-1]) for part in parts)
    gap = max(np.abs(table[at] - part).max() for at, part in zip(corners, parts, strict=True))
    for axis, test in enumerate(tests):
        table = np.diff(table, axis=axis, prepend=0).take(np.argsort(orders[test]), axis)
    if max(gap, -table.min()) > 1e-7:
        raise InfeasibleError(
            f"{tests[0].place}: the dependence of {listed(test.name for test in tests)} cannot "
            "hold at every cut-off at once. Use `latent_correlation` or `odds_ratio`, which can."
        )
    return np.maximum(table, 0)
