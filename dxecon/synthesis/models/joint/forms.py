"""Two ways to describe two tests' table in one state by numbers that may take any value.

Results run from the most positive down. Step k of a test sets its results before k against result
k itself, so a binary test has one step, whose logit is that of a positive.

`conditional` has the first test's steps, then the second's after each result of the first.
`odds-ratio` has each test's steps, then the log odds ratio of each pair of steps.

`xp` is numpy or PyTensor, so that the fit and its summaries share one formula.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

import numpy as np

from dxecon.errors import listed
from dxecon.graph.streams import Array
from dxecon.special import expit
from dxecon.synthesis.data.pattern_cells import BINARY
from dxecon.synthesis.engines.links import Values

FORMS = ("odds-ratio", "conditional")


@dataclass(frozen=True)
class Parameter:
    """A contrast of the logs of sums of cells: `signs` weighs the sums that `masks` picks."""

    subject: str
    masks: Array  # (sum, first test, second test)
    signs: tuple[int, ...]
    needs: tuple[bool, bool]  # whether it is about the first test, and the second

    @property
    def is_odds_ratio(self) -> bool:
        return len(self.signs) == 4

    def observed(self, counts: Array) -> Array:
        """Its value in tables along the last two axes, with a half added to a sum."""
        sums = np.einsum("...ab,kab->...k", counts, self.masks) + 0.5
        return np.asarray(np.log(sums) @ np.array(self.signs, float))


@dataclass(frozen=True)
class Form:
    name: str
    results: Mapping[str, tuple[str, ...]]

    @property
    def shape(self) -> tuple[int, int]:
        first, second = map(len, self.results.values())
        return first, second

    @cached_property
    def parameters(self) -> list[Parameter]:
        """In the order that `chances` takes them: every logit, then any log odds ratios."""
        (test, labels), _ = self.results.items()
        rows, columns = (_steps(*item) for item in self.results.items())
        all_rows, all_columns = (np.ones((1, size)) for size in self.shape)
        found = [_contrast(name, step, all_columns, (True, False)) for name, step in rows]
        if self.name == "conditional":
            return found + [
                _contrast(f"{name} given {test}.{label}", row[None], step, (True, True))
                for label, row in zip(labels, np.eye(len(labels)), strict=True)
                for name, step in columns
            ]
        found += [_contrast(name, all_rows, step, (False, True)) for name, step in columns]
        return found + [
            _contrast(f"{first} and {second}", row, column, (True, True))
            for (first, row), (second, column) in itertools.product(rows, columns)
        ]

    def chances(self, values: Array) -> Array:
        """From (parameter, state, row) to (state, first test, second test, row)."""
        rows, steps = self.shape[0], self.shape[1] - 1
        logits = as_conditional(self.name, self.shape, list(values), np)
        first, rest = logits[: rows - 1], logits[rows - 1 :]
        table = [
            [share * chance for chance in _shares(rest[row * steps : (row + 1) * steps])]
            for row, share in enumerate(_shares(first))
        ]
        return np.moveaxis(np.array(table), 2, 0)


def _steps(test: str, labels: tuple[str, ...]) -> list[tuple[str, Array]]:
    at = np.arange(len(labels))
    return [
        (
            test if labels == BINARY else f"{test} ({listed(labels[:k], 'or')} v {labels[k]})",
            np.array([at < k, at == k], float),
        )
        for k in range(1, len(labels))
    ]


def _contrast(subject: str, rows: Array, columns: Array, needs: tuple[bool, bool]) -> Parameter:
    masks = np.array([np.outer(row, column) for row in rows for column in columns])
    return Parameter(subject, masks, (1, -1, -1, 1)[: len(masks)], needs)


def _shares(logits: Sequence[Array]) -> list[Array]:
    """Each result's chance, from the steps' logits."""
    left, found = np.ones(1), []
    for logit in reversed(logits):
        found.append(left * expit(-logit))
        left = left * expit(logit)
    return [left, *reversed(found)]


def as_conditional(
    form: str, shape: tuple[int, int], values: Sequence[Values], xp: ModuleType
) -> list[Values]:
    """The parameters of the conditional form that give the same table.

    Results of the first test are peeled off from the least positive. Each time, the second test's
    logits are split into those of the people peeled off and those of the people who remain.
    """
    if form == "conditional":
        return list(values)
    rows, steps = shape[0], shape[1] - 1
    first, rest = values[: rows - 1], values[rows - 1 :]
    remaining, *log_odds = (list(rest[row * steps : (row + 1) * steps]) for row in range(rows))
    peeled: list[Values] = []
    for a, ratios in zip(reversed(first), reversed(log_odds), strict=True):
        for step in reversed(range(steps)):
            b, ratio = remaining[step], ratios[step]
            remaining[step] = after_positive(a, b, ratio, xp)
            if step:
                a = after_positive(b, a, ratio, xp)
        peeled = [logit - ratio for logit, ratio in zip(remaining, ratios, strict=True)] + peeled
    return [*first, *remaining, *peeled]


def after_positive(a: Values, b: Values, ratio: Values, xp: ModuleType) -> Values:
    """logit P(B+ | A+), from logit P(A+), logit P(B+) and the log odds ratio.

    This is the root of Plackett's quadratic (1965, JASA 60:516), written in logits so that it has
    no special case at independence and no cell is the difference of two larger ones.
    """
    sinh = xp.sinh(b / 2) * xp.cosh(ratio / 2)
    sinh = sinh - xp.tanh(a / 2) * xp.cosh(b / 2) * xp.sinh(ratio / 2)
    return (b + ratio) / 2 + xp.arcsinh(sinh)
