"""The rules that tests done in the same people can make, each as the patterns it calls positive.

A rule is named as a model file would write it. A table has an axis for each test.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dxecon.graph.result_order import named_order
from dxecon.graph.streams import Array, Flags
from dxecon.synthesis.data.pattern_cells import BINARY


@dataclass(frozen=True)
class PositivityRules:
    results: Mapping[str, tuple[str, ...]]  # by test

    @cached_property
    def by_test(self) -> list[dict[str, Flags]]:
        """Ordered results are cut at each step; others are asked for one by one."""
        axes = np.indices([len(results) for results in self.results.values()])
        found = []
        for (test, results), shown in zip(self.results.items(), axes, strict=True):
            if results == BINARY:
                found.append({test: shown == 0})
            elif order := named_order(results):
                cuts = {f"{test}.{results[order[0]]}": shown == order[0]}
                if len(order) > 2:
                    cuts[f"not {test}.{results[order[-1]]}"] = shown != order[-1]
                found.append(cuts)
            else:
                found.append({f"{test}.{name}": shown == at for at, name in enumerate(results)})
        return found

    @cached_property
    def single(self) -> dict[str, Flags]:
        return {name: shown for test in self.by_test for name, shown in test.items()}

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        tests = itertools.combinations(self.by_test, 2)
        return [pair for one, other in tests for pair in itertools.product(one, other)]

    @cached_property
    def rules(self) -> dict[str, Flags]:
        rules = dict(self.single)
        for first, second in self.pairs:
            rules[f"{first} and {second}"] = rules[first] & rules[second]
            rules[f"{first} or {second}"] = rules[first] | rules[second]
        binary = [test for test, results in self.results.items() if results == BINARY]
        for count in range(1, len(binary) + 1) if len(binary) > 2 else ():
            positives = sum(rules[test].astype(int) for test in binary)
            rules[f"at_least({count}, {', '.join(binary)})"] = np.asarray(positives) >= count
        return rules

    def two_by_two(self, table: Array, first: str, second: str) -> Array:
        """A table collapsed to two findings, positive first. Any further axes are kept."""
        a, b = self.single[first], self.single[second]
        return np.array([[table[x & y].sum(axis=0) for y in (b, ~b)] for x in (a, ~a)])
