"""A study table, the tests and studies chosen from it, and their fits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from dxecon import synthesize
from dxecon.errors import InputError
from dxecon.files import File
from dxecon.synthesis.data.studies import read_studies

MOST_TESTS = 2


@dataclass(frozen=True)
class Review:
    file: File
    studies: dict[str, list[str]]  # by test; "" where the table names none
    tests: tuple[str, ...]
    excluded: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for test in self.tests for name in self.studies[test]))

    @property
    def labels(self) -> list[str]:
        return [test or "New test" for test in self.tests]

    def choosing(self, tests: list[str], excluded: list[str]) -> "Review":
        chosen = replace(self, tests=tuple(test for test in self.studies if test in tests))
        if not 1 <= len(chosen.tests) <= MOST_TESTS:
            raise InputError("Choose one test or two.")
        for test, label in zip(chosen.tests, chosen.labels, strict=True):
            if set(self.studies[test]) <= set(excluded):
                raise InputError(f"No study of {label} is left. Tick at least one.")
        return replace(chosen, excluded=tuple(name for name in chosen.names if name in excluded))

    @cached_property
    def fits(self) -> list[Any]:
        return [
            synthesize(self.file, test=test or None, exclude=list(self.excluded))
            for test in self.tests
        ]


def read_review(file: File) -> Review:
    try:
        one = read_studies(file)
        return Review(file, {one.tests[0]: one.names}, one.tests)
    except InputError as as_one_test:
        several = read_studies(file, several_tests=True)
        if len(several.tests) == 1:
            raise as_one_test from None
    studies = {test: several.of_test(test).names for test in several.tests}
    return Review(file, studies, several.tests[:MOST_TESTS])
