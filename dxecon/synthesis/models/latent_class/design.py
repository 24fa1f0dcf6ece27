"""Which parameters a latent class model has, and what they are called."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dxecon.graph.streams import Array, Integers
from dxecon.synthesis.estimates import SIDES, STATES
from dxecon.synthesis.models.latent_class.likelihood import MOST_CORRELATED, Dependence

STRENGTHS = tuple(f"dependence_{state}" for state in STATES)


@dataclass(frozen=True)
class Design:
    """The parameters that studies share lie in a table, and are numbered along its rows.

    It has a row for each test, then one for each term of dependence, and a column for each state.
    """

    tests: tuple[str, ...]
    owners: tuple[int, ...]  # the test whose accuracy each test has: itself, unless it is a repeat
    dependence: Dependence = Dependence()  # noqa: RUF009
    fixed: tuple[tuple[int, float], ...] = ()  # by an owner's or a term's number

    @cached_property
    def terms(self) -> list[str]:
        return [" with ".join(self.tests[at] for at in tests) for tests in self.dependence.sets]

    @cached_property
    def keys(self) -> list[tuple[str, str]]:
        """The test or term, and the quantity, of each parameter."""
        accuracies = [(test, side) for test in self.tests for side in SIDES]
        return accuracies + [(term, strength) for term in self.terms for strength in STRENGTHS]

    @cached_property
    def sources(self) -> Integers:
        """The parameter that each one equals."""
        rows = [*self.owners, *range(len(self.tests), len(self.keys) // 2)]
        return (2 * np.array(rows)[:, None] + np.arange(2)).ravel()

    @cached_property
    def free(self) -> list[int]:
        return sorted(set(self.sources.tolist()) - set(dict(self.fixed)))

    @property
    def free_accuracies(self) -> list[int]:
        return [at for at in self.free if at < 2 * len(self.tests)]

    @property
    def free_strengths(self) -> list[int]:
        return self.free[len(self.free_accuracies) :]

    @property
    def estimated(self) -> list[int]:
        """The tests with some accuracy of their own to estimate."""
        return sorted({at // 2 for at in self.free_accuracies})

    @property
    def compared(self) -> tuple[str, ...]:
        """The tests with nothing fixed, a repeat aside."""
        whole = (at for at in self.estimated if np.isnan(self.fixed_accuracy[at]).all())
        return tuple(self.tests[at] for at in whole)

    @cached_property
    def places(self) -> Integers:
        """Where each parameter is, in a list of the free ones and then the fixed."""
        order = [*self.free, *dict(self.fixed)]
        return np.array([order.index(source) for source in self.sources])

    @property
    def constants(self) -> Array:
        return np.array([value for _, value in self.fixed], float)

    @cached_property
    def fixed_accuracy(self) -> Array:
        """As (test, state), and NaN where it is estimated."""
        fixed, sources = dict(self.fixed), self.sources[: 2 * len(self.tests)]
        return np.array([fixed.get(at, np.nan) for at in sources], float).reshape(-1, 2)

    @property
    def known_test(self) -> int | None:
        """The first test that is fixed to be better than chance, which so labels the classes."""
        known = np.flatnonzero(self.fixed_accuracy.sum(axis=1) > 1)
        return int(known[0]) if known.size else None

    def bounds(self, at: int) -> tuple[float, float]:
        if at < 2 * len(self.tests):
            return 0.0, 1.0
        return (0.0, MOST_CORRELATED) if self.dependence.group else (-1.0, 1.0)

    def name(self, at: int) -> str:
        return ".".join(self.keys[at])
