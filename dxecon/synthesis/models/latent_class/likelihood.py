"""The latent class likelihood: the chance of a pattern of results in each true state.

A test's `right` and `wrong` are the chances that it is right and wrong, each kept to full precision
near 0. Their axes are (study and test, state, ...), the diseased first, so `right` holds
sensitivity and specificity. Further axes, such as draws, are carried along.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dxecon.graph.streams import Array, Integers
from dxecon.special import erfc, erfcinv
from dxecon.synthesis.models.latent_class.cells import NOT_DONE

TINY = 1e-30  # stands for a chance of 0, so that ratios and normal quantiles stay finite
MOST_CORRELATED = 0.95  # the quadrature's relative error is under 0.001 up to here
NODES = np.linspace(-5.4, 5.4, 73)
WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()


@dataclass(frozen=True)
class Dependence:
    """Tests, by position, that go together in one person: in `pairs`, or as one `group`."""

    pairs: tuple[tuple[int, int], ...] = ()
    group: tuple[int, ...] = ()

    @property
    def sets(self) -> tuple[tuple[int, ...], ...]:
        """The tests of each term of dependence."""
        return (self.group,) if self.group else self.pairs

    @property
    def tests(self) -> list[int]:
        """The tests that go together with any other."""
        return sorted(test for members in self.sets for test in members)


class Lookup(NamedTuple):
    """Where each cell finds its chances, among the negatives, the positives and a closing 1."""

    study: Integers
    alone: Integers  # (slot, cell): a slot for each test done, the group's aside
    linked: Integers  # (pair's first, pair's second, ... or each test of the group; cell)
    sign: Array  # (pair, cell): 1 if the two agree, -1 if not, 0 unless both were done

    @classmethod
    def of(cls, study: Integers, results: Integers, dependence: Dependence) -> Self:
        """From each cell's study and its results as (cell, test)."""
        tests = results.shape[1]
        size = (study.max() + 1) * tests
        places = study[:, None] * tests + np.arange(tests) + size * results
        places = np.where(results == NOT_DONE, 2 * size, places)
        alone = np.sort(np.delete(places, dependence.group, axis=1), axis=1)
        paired = [test for pair in dependence.pairs for test in pair]
        signs = np.where(results == NOT_DONE, 0.0, 2.0 * results - 1)[:, paired]
        return cls(
            study,
            alone.T[: (alone < 2 * size).sum(axis=1).max()],
            places[:, paired or list(dependence.group)].T,
            (signs[:, ::2] * signs[:, 1::2]).T,
        )


def in_each_state(
    right: Array,
    wrong: Array,
    strength: Array,
    lookup: Lookup,
    dependence: Dependence,
    *,
    tests: int,
) -> Array:
    """P(pattern | state), as (cell, state, ...). `strength` is (term of dependence, state, ...).

    A pair's covariance is added to the cells where its tests agree and taken from the others
    (Dendukuri and Joseph 2001, Biometrics 57:158); its strength is the covariance as a share of
    its bound. A group's tests are positive with chance Phi((q + sqrt(r) z) / sqrt(1 - r)) in a
    person with the standard normal effect z (Qu, Tan and Kutner 1996, Biometrics 52:797), where
    Phi(q) is the chance over all people and r, the strength, is the latent correlation.
    """
    extra = (None,) * (right.ndim - 2)
    diseased = np.array([1.0, 0.0])[(..., *extra)]
    positive = diseased * right + (1 - diseased) * wrong
    negative = diseased * wrong + (1 - diseased) * right
    chances = np.concatenate([negative, positive, np.ones_like(right[:1])])
    found = chances[lookup.alone].prod(axis=0)
    for at, (a, b) in enumerate(dependence.pairs):
        margins = (side[test::tests] for test in (a, b) for side in (positive, negative))
        term = covariance(*margins, share=strength[at])[lookup.study]
        apart = chances[lookup.linked[2 * at]] * chances[lookup.linked[2 * at + 1]]
        found = found * (1 + lookup.sign[at][(..., None, *extra)] * term / apart)
    if dependence.group:
        # In units of sqrt(2), and from the smaller chance, whose digits are exact.
        far = erfcinv(2 * np.minimum(positive, negative)) * np.where(positive > negative, 1, -1)
        r = strength[0][..., None]
        shifted = (far[..., None] + np.sqrt(r / 2) * NODES) / np.sqrt(1 - r)
        given = np.concatenate([erfc(shifted) / 2, erfc(-shifted) / 2, np.ones_like(shifted[:1])])
        found = found * (given[lookup.linked].prod(axis=0) * WEIGHTS).sum(axis=-1)
    return found


def covariance(a: Array, not_a: Array, b: Array, not_b: Array, *, share: Array) -> Array:
    """That share of the upper bound or, if negative, of the lower, for two tests' chances."""
    upper, lower = np.minimum(a * not_b, not_a * b), np.minimum(a * b, not_a * not_b)
    return share * np.where(share < 0, lower, upper)


def mixed(states: Array, diseased: Array, healthy: Array, lookup: Lookup) -> Array:
    """P(pattern), from each study's shares of the two states."""
    return states[:, 0] * diseased[lookup.study] + states[:, 1] * healthy[lookup.study]
