"""What is reported, as functions of the design's table of parameters: (row, state, draw)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array, Integers
from dxecon.synthesis.estimates import SIDES, STATES, Key, Quantities, by_column
from dxecon.synthesis.models.latent_class.cells import NOT_DONE, completions
from dxecon.synthesis.models.latent_class.design import Design
from dxecon.synthesis.models.latent_class.likelihood import TINY, Lookup, in_each_state
from dxecon.synthesis.models.network.comparison import pairwise

BLOCK = 20_000  # cells times draws, so that a random effect's nodes stay in a few megabytes


def in_states(
    design: Design, study: Integers, results: Integers, right: Array, strength: Array
) -> Array:
    """P(pattern | state) as (cell, state, draw), from `right` as (study and test, state, draw)."""
    lookup = Lookup.of(study, results, design.dependence)
    step = max(1, BLOCK // max(len(study), len(right)))
    parts = (slice(start, start + step) for start in range(0, right.shape[-1], step))
    blocks = [
        in_each_state(
            right[..., part] + TINY,
            1 - right[..., part] + TINY,
            strength[..., part],
            lookup,
            design.dependence,
            tests=len(design.tests),
        )
        for part in parts
    ]
    # A cell that a covariance empties can round to just under 0.
    return np.maximum(np.concatenate(blocks, axis=-1), 0)


def joint(design: Design, table: Array, tests: Sequence[int]) -> Array:
    """The chance of each pattern of these tests, positives first, as (pattern, state, draw)."""
    size = len(design.tests)
    results = completions(np.full(size, NOT_DONE), np.isin(np.arange(size), tests))
    study = np.zeros(len(results), np.int64)
    return in_states(design, study, results, table[:size], table[size:])


def _of_pairs(design: Design, table: Array) -> Quantities:
    """For two dependent tests: their covariance and phi in each state, and the two rules."""
    found: Quantities = {}
    for term, members in zip(design.terms, design.dependence.sets, strict=True):
        if len(members) != 2:
            continue
        both, first, second, neither = joint(design, table, members)
        covariance = both * neither - first * second
        spread = np.sqrt((both + first) * (second + neither) * (both + second) * (first + neither))
        for name, values in (("covariance", covariance), ("phi", covariance / spread)):
            values = np.where(spread > 1e-12, values, 0)  # a test that never errs in this state
            found |= {(term, f"{name}_{state}"): values[at] for at, state in enumerate(STATES)}
        for word, sides in (("and", (both[0], 1 - both[1])), ("or", (1 - neither[0], neither[1]))):
            rule = f" {word} ".join(design.tests[test] for test in members)
            found |= {(rule, side): values for side, values in zip(SIDES, sides, strict=True)}
    return found


def prevalence_keys(studies: Sequence[str]) -> list[Key]:
    return [("", f"prevalence[{name}]" if len(studies) > 1 else "prevalence") for name in studies]


def of_prevalence(studies: Sequence[str], prevalence: Array) -> Quantities:
    return dict(zip(prevalence_keys(studies), prevalence, strict=True))


def in_order(design: Design, found: Quantities) -> Quantities:
    """Each test's quantities together, then those of no test, then the others as they came."""
    first = list(dict.fromkeys([*design.tests, "", *(test for test, _ in found)]))
    return dict(sorted(found.items(), key=lambda item: first.index(item[0][0])))


def of_table(design: Design, table: Array) -> Quantities:
    own = dict(zip(design.keys, table.reshape(len(design.keys), -1), strict=True))
    return own | _of_pairs(design, table)


def with_comparisons(design: Design, found: Quantities) -> Quantities:
    with np.errstate(all="ignore"):
        return in_order(design, found) | pairwise(pd.DataFrame(by_column(found)), design.compared)
