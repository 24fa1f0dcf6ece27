"""Every pattern of results that a study could have seen, whether or not anyone had it."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from dxecon.graph.streams import Array, Flags, Integers

T = TypeVar("T", bound=np.number)
NOT_DONE = -1


@dataclass(frozen=True, eq=False)
class Cells:
    """Patterns, in the order of their studies. A result is 1, 0 or `NOT_DONE`.

    Where only some people had a test, `done` is the observed chance that someone with these
    results had just these tests. A cell's share of its study is `done` times its probability.
    """

    study: Integers
    results: Integers  # (cell, test)
    count: Integers
    done: Array
    degrees_of_freedom: int

    @property
    def sizes(self) -> Integers:
        return self.by_study(self.count)

    @property
    def observed(self) -> "Cells":
        seen = self.count > 0
        parts = ("study", "results", "count", "done")
        return replace(self, **{part: getattr(self, part)[seen] for part in parts})

    def by_study(self, values: NDArray[T]) -> NDArray[T]:
        """Sums over the first axis, within each study."""
        return np.add.reduceat(values, np.flatnonzero(np.diff(self.study, prepend=-1)))


def all_cells(study: Integers, results: Integers, count: Integers) -> Cells:
    """The observed patterns, and those with nobody that the same tests could have given.

    Whether a test is done may depend on the results of tests that were done more often.
    """
    found: list[tuple[int, Integers, int, float]] = []

    def grow(at: int, rows: Integers, known: Integers, done: float) -> int:
        """Split people by the test that most had, and so on. Gives the number of such splits."""
        had = results[rows] != NOT_DONE
        people = count[rows] @ had * (known == NOT_DONE)
        if not people.any():
            found.append((at, known, count[rows].sum(), done))
            return 0
        test, share, splits = people.argmax(), people.max() / count[rows].sum(), 1
        for result in (1, 0):
            further = np.where(np.arange(len(known)) == test, result, known)
            if len(own := rows[results[rows, test] == result]):
                splits += grow(at, own, further, done * share)
            else:
                unseen = completions(further, had[had[:, test]].all(axis=0))
                found.extend((at, pattern, 0, done * share) for pattern in unseen)
                splits += len(unseen) - 1
        if len(others := rows[~had[:, test]]):
            splits += grow(at, others, known, done * (1 - share))
        return splits

    blank = np.full(results.shape[1], NOT_DONE)
    freedom = sum(
        grow(at, np.flatnonzero((study == at) & (count > 0)), blank, 1.0)
        for at in range(study.max() + 1)
    )
    studies, patterns, counts, done = map(np.array, zip(*found, strict=True))
    return Cells(studies, patterns, counts, done, freedom)


def completions(known: Integers, tests: Flags) -> Integers:
    """`known` with every combination of results for those of `tests` that it lacks, 1 first."""
    blank = np.flatnonzero(tests & (known == NOT_DONE))
    filled = np.tile(known, (2 ** len(blank), 1))
    filled[:, blank] = 1 - (np.arange(len(filled))[:, None] >> np.arange(len(blank))[::-1]) % 2
    return filled
