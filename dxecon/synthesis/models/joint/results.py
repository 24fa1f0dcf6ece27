"""What follows from the chance of each pattern in each state, however it was estimated.

Those chances are an array of (state, an axis for each test, row).
"""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.graph.evidence import Assay
from dxecon.graph.streams import Array
from dxecon.synthesis.data.pattern_cells import BINARY
from dxecon.synthesis.data.patterns import PatternCounts
from dxecon.synthesis.estimates import COLUMNS, ENDS, SIDES, STATES, Quantities
from dxecon.synthesis.evidence.formulas import formula_names
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.models.joint.contingency import phi
from dxecon.synthesis.models.joint.counts import PatternOptions
from dxecon.synthesis.models.joint.rules import PositivityRules

Results = Mapping[str, tuple[str, ...]]  # by test

NO_CURVE = "A table of patterns gives one point for each test."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PatternFit(Fit):
    """A fit whose draws hold each test's accuracy and the chance of each pattern in each state."""

    studies: PatternCounts
    options: PatternOptions
    exact_means: Mapping[str, float] | None = None  # of the columns of `draws`, where known

    @cached_property
    def findings(self) -> PositivityRules:
        """The patterns that each test and rule calls positive."""
        return PositivityRules(self.studies.results)

    def target_draws(self, target: str, study: str | None) -> dict[str, Array]:
        """What a decision model is given, with a value for each row of `draws`."""
        return {name: self.draws[name].to_numpy() for name in self.draws.columns}

    def wide_table(self, tests: Iterable[str], names: Iterable[str]) -> pd.DataFrame:
        """A row for each of these rules, with those of the quantities that any of them has."""
        found = self.table.to_dict("index")
        ends = dict(zip(COLUMNS, ENDS, strict=False))
        rows: dict[str, dict[str, object]] = {test: {"rule": test} for test in tests}
        for name, (test, row) in itertools.product(names, rows.items()):
            if (test, name) in found:
                row |= {name + end: found[test, name][column] for column, end in ends.items()}
        return pd.DataFrame(list(rows.values()))

    @property
    def rule_table(self) -> pd.DataFrame:
        """The accuracy of each test and rule: estimated, under independence and in a new study."""
        forms = ("{}", "{}_if_independent", "predictive_{}")
        names = [form.format(side) for form in forms for side in SIDES]
        return self.wide_table(self.findings.rules, names)


def within_states(weights: Array) -> Array:
    return np.asarray(weights / weights.sum(axis=tuple(range(1, weights.ndim - 1)), keepdims=True))


def margins(chances: Array) -> list[Array]:
    """Each test's own chances, in a shape that broadcasts against the whole table."""
    tests = range(1, chances.ndim - 1)
    return [chances.sum(tuple(a for a in tests if a != axis), keepdims=True) for axis in tests]


def _spelt(labels: tuple[str, ...], in_formulas: bool) -> tuple[str, ...]:
    """A test's results in a name. They follow a dot, so a formula can read any single word."""
    return tuple(
        name if in_formulas and not re.fullmatch(r"\w+", label) else label
        for label, name in zip(labels, formula_names(labels), strict=True)
    )


def cell_names(results: Results, *, in_formulas: bool = False) -> dict[str, tuple[str, ...]]:
    patterns = list(itertools.product(*(_spelt(own, in_formulas) for own in results.values())))
    return {state: tuple(".".join([state, *one]) for one in patterns) for state in STATES}


def assays(results: Results, *, in_formulas: bool = False) -> dict[str, Assay]:
    """A fit's draws are named as the file spells tests and results; a model's, `in_formulas`."""
    found = {}
    for (test, labels), name in zip(results.items(), formula_names(list(results)), strict=True):
        own = f"{name if in_formulas else test}." if len(results) > 1 else ""
        if labels == BINARY:
            found[test] = Assay(f"{own}sensitivity", f"{own}specificity", why_no_curve=NO_CURVE)
        else:
            spelt = dict(zip(labels, _spelt(labels, in_formulas), strict=True))
            names = {s: {label: f"{own}{s}.{spelt[label]}" for label in labels} for s in STATES}
            found[test] = Assay(None, None, why_no_curve=NO_CURVE, results=names)
    return found


def columns(results: Results, chances: Array, *, in_formulas: bool = False) -> dict[str, Array]:
    """Each test's accuracy, which is a sum of the chances, and then the chances themselves."""
    found: dict[str, Array] = {}
    tests = assays(results, in_formulas=in_formulas).values()
    for assay, margin in zip(tests, margins(chances), strict=True):
        own = margin.reshape(len(STATES), -1, chances.shape[-1])
        if assay.sensitivity and assay.specificity:
            found |= {assay.sensitivity: own[0, 0], assay.specificity: own[1, 1]}
        for names, in_state in zip(assay.results.values(), own, strict=False):
            found |= dict(zip(names.values(), in_state, strict=True))
    if len(results) > 1:
        cells = itertools.chain(*cell_names(results, in_formulas=in_formulas).values())
        found |= dict(zip(cells, chances.reshape(-1, chances.shape[-1]), strict=True))
    return found


def accuracy(findings: PositivityRules, chances: Array, name: str = "{}") -> Quantities:
    """The sensitivity and specificity of each test and rule, as the quantities `name` spells."""
    return {
        (rule, name.format(side)): table[right].sum(axis=0)
        for rule, positive in findings.rules.items()
        for side, right, table in zip(SIDES, (positive, ~positive), chances, strict=True)
    }


def quantities(results: Results, chances: Array) -> Quantities:
    """Accuracy, what independence would make of it, and each pair's difference and dependence."""
    findings = PositivityRules(results)
    found = accuracy(findings, chances)
    independent = math.prod(margins(chances), start=np.ones(1))
    assumed = accuracy(findings, independent, "{}_if_independent")
    found |= {key: values for key, values in assumed.items() if key[0] not in findings.single}
    for first, second in findings.pairs:
        for state, table in zip(STATES, chances, strict=True):
            (a, b), (c, d) = two = findings.two_by_two(table, first, second)
            found[f"{first} and {second}", f"phi_{state}"] = phi(two)
            with np.errstate(divide="ignore", invalid="ignore"):
                found[f"{first} and {second}", f"odds_ratio_{state}"] = a * d / (b * c)
        for side in SIDES:
            difference = found[first, side] - found[second, side]
            found[f"{first} - {second}", f"{side}_difference"] = difference
    return found
