"""What the search ranges over: the sets of tests that one person may have, and their points."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from dxecon.decision.structure import Structure
from dxecon.psa.search.points import PointAxis

MAX_POSITIONS = 200_000  # eleven binary tests have 177,147

Done = tuple[str, ...]  # tests, in the model's order
Options = tuple[float | None, ...]  # operating points; None leaves the test as it is modelled


@dataclass(frozen=True)
class Space:
    """A position is a set of tests done, with the operating points chosen and the results.

    An array over a set's positions has an axis for each of `chosen`, then one for each test.
    """

    structure: Structure
    max_tests: int | None = None
    axes: Mapping[str, PointAxis] = field(default_factory=dict)  # those at the start come first
    options: Mapping[str, Options] = field(default_factory=dict)  # for each of the axes
    only: frozenset[str] | None = None  # the tests, if not all

    def chosen(self, done: Done) -> tuple[str, ...]:
        """The operating points that have been chosen once these tests are done."""
        return tuple(
            name
            for name, axis in self.axes.items()
            if axis.at_start or not axis.readers.isdisjoint(done)
        )

    def grid(self, done: Done) -> tuple[int, ...]:
        return tuple(len(self.options[name]) for name in self.chosen(done))

    def shape(self, done: Done) -> tuple[int, ...]:
        return tuple(len(self.structure.tests[test].all_results) for test in done)

    def added_axes(self, done: Done, wider: Done) -> tuple[list[int], list[int]]:
        """The axes of a wider set's array that this set's lacks: of points, and of results."""
        before, after = self.chosen(done), self.chosen(wider)
        points = [at for at, name in enumerate(after) if name not in before]
        return points, [len(after) + at for at, test in enumerate(wider) if test not in done]

    @cached_property
    def size(self) -> int:
        """The number of positions. Counting stops once it is over `MAX_POSITIONS`."""
        count = 0
        for done in self._sets():
            if (count := count + math.prod(self.grid(done) + self.shape(done))) > MAX_POSITIONS:
                break
        return count

    @cached_property
    def moves(self) -> dict[Done, dict[str, Done]]:
        """For each set, the largest first: the tests that may come next, and the sets they make."""
        rank = {test: at for at, test in enumerate(self.structure.tests)}
        found: dict[Done, dict[str, Done]] = {done: {} for done in self._sets()}
        for done in found:
            for at, test in enumerate(done):
                if (before := done[:at] + done[at + 1 :]) in found:
                    found[before][test] = done
        return {
            done: {test: found[done][test] for test in sorted(found[done], key=rank.__getitem__)}
            for done in reversed(found)
        }

    @cached_property
    def originals(self) -> dict[str, str]:
        """The test that each repeat must follow, unless a listed strategy does it without."""
        tests, paths = self.structure.tests, self.structure.paths.values()
        return {
            name: test.repeats
            for name, test in tests.items()
            if test.repeats
            and all(test.repeats in p[: p.index(name)] for own in paths for p in own if name in p)
        }

    def measures_twice(self, first: str, second: str) -> bool:
        """Whether two tests read one column of a cohort, unless the model itself does both."""
        a, b = self.structure.tests[first], self.structure.tests[second]
        if not (a.curve and b.curve) or a.evidence != b.evidence or a.repeats or b.repeats:
            return False
        return not set(a.curve.columns).isdisjoint(b.curve.columns) and not any(
            first in path and second in path
            for paths in self.structure.paths.values()
            for path in paths
        )

    def _sets(self) -> Iterator[Done]:
        joint, originals = self.structure.joint, self.originals
        tests = [test for test in self.structure.tests if self.only is None or test in self.only]
        sets: list[Done] = [()]
        for done in sets:  # it grows as it is read, so the smallest come first
            if all(originals.get(test, test) in done for test in done):
                yield done
            if len(done) != self.max_tests:
                later = tests[tests.index(done[-1]) + 1 :] if done else tests
                sets += [
                    (*done, test)
                    for test in later
                    if not any(
                        joint.needs_entry(test, other) or self.measures_twice(test, other)
                        for other in done
                    )
                ]
