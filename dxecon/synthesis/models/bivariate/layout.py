"""From studies and options to a design: the bivariate, shared and quadrivariate models.

Test t has the cells 2t (the diseased) and 2t + 1 (the healthy). Each cell has its own intercept and
its own coefficient for each term of the regression. The quadrivariate model gives each cell a study
effect; the others have one for all the diseased cells, and one for all the healthy.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from dxecon.errors import InputError, listed, nearest
from dxecon.graph.streams import Array, Integers, Z
from dxecon.spec.records import Text, Texts, described, offered
from dxecon.special import expit
from dxecon.synthesis.data.regression import Point
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.design import CovarianceStructure, Design
from dxecon.synthesis.engines.quadrature.likelihood import Counts
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.inputs import Options
from dxecon.synthesis.models.bivariate.summaries import Margin, Uncertainty, t_quantile

QUANTILES = ("t", "normal")
ACROSS_TESTS = frozenset({(2, 0), (2, 1), (3, 0), (3, 1)})
STRUCTURES = {
    "unstructured": CovarianceStructure.unstructured(4),
    "equal-variances": CovarianceStructure((0, 1, 0, 1)),
    "independent": CovarianceStructure((0, 1, 2, 3), ACROSS_TESTS),
}


class MixedOptions(Options):
    covariate: Texts = described("Columns to regress on.", [])
    at: dict[str, object] = described(
        "The covariates' values at which accuracy is wanted, as in {age: 60}.", {}
    )
    quantiles: Text = described(
        "For the intervals of differences by maximum likelihood.",
        "t",
        json_schema_extra=offered(QUANTILES),
    )


class SharedOptions(MixedOptions):
    compare: bool = described(
        "Compare the covariance structures by BIC and likelihood ratio.", False
    )


class QuadrivariateOptions(SharedOptions):
    structure: Text = described(
        "The covariance of the study effects. Each model has its own choices.", "unstructured"
    )
    zero: Texts = described(
        "Pairs of study effects with no correlation, as in A.sensitivity~B.specificity.", []
    )


def check_quantiles(options: Options) -> None:
    if options.given("quantiles") and options.method not in ("ml", "pql"):
        raise InputError(
            f"The method {options.method!r} takes its intervals from draws, so it takes no "
            "`quantiles`. Leave that out, or use the method 'ml' or 'pql'."
        )


def read_structure(name: str, zero: Sequence[str], tests: Sequence[str]) -> CovarianceStructure:
    """A named structure, with no correlation in each pair such as `A.sensitivity~B.specificity`."""
    if name not in STRUCTURES:
        raise InputError(
            f"There is no structure {name!r}.{nearest(name, STRUCTURES)} Choose "
            f"{listed(STRUCTURES, 'or')}, and add any chosen zeros with `zero`."
        )

    def plain(text: str) -> str:
        return "".join(text.casefold().split())

    effects, base = [f"{test}.{side}" for test in tests for side in SIDES], STRUCTURES[name]
    pairs = {f"{effects[j]}~{effects[i]}": (i, j) for i, j in base.pairs}
    known = {plain(f"{effects[i]}~{effects[j]}"): (i, j) for i, j in base.pairs}
    known |= {plain(text): pair for text, pair in pairs.items()}
    for text in zero:
        if plain(text) not in known:
            raise InputError(
                f"`zero`: {text!r} is not a pair of study effects.{nearest(text, pairs)} The pairs "
                f"are {listed(pairs)}."
            )
    return CovarianceStructure(base.variances, base.zeros | {known[plain(text)] for text in zero})


def spread_names(tests: Sequence[str], structure: CovarianceStructure) -> list[str]:
    """Of the SDs and the correlations of two tests' four study effects."""
    effects = [f"{test}.{side}" for test in tests for side in SIDES]
    return [f"{test}.sd_{side}" for test in tests for side in SIDES] + [
        f"{effects[j]}~{effects[i]}" if (i, j) in ACROSS_TESTS else f"{tests[i // 2]}.correlation"
        for i, j in structure.pairs
    ]


class Layout:
    """One model of these studies: its design, its counts, and where each test's parameters are.

    With no `structure`, the model is the one that the options name.
    """

    def __init__(
        self, studies: Studies, options: MixedOptions, structure: CovarianceStructure | None = None
    ) -> None:
        self.studies, self.options, self.tests = studies, options, studies.tests
        self.regression = options.regression(studies)
        self.point = self.regression.point(options.at)
        if structure is None and isinstance(options, QuadrivariateOptions):
            structure = read_structure(options.structure, options.zero, self.tests)
        self.structure = structure or CovarianceStructure.unstructured(2)
        self.pairs = list(combinations(range(len(self.tests)), 2))
        self.new_study_names = self.for_each_cell("predictive_logit_{}")

    def named(self, test: int, quantity: str) -> str:
        return f"{self.tests[test]}.{quantity}" if self.pairs else quantity

    def for_each_cell(self, template: str) -> list[str]:
        names = [template.replace("{}", side, 1) for side in SIDES]
        return [self.named(test, name) for test in range(len(self.tests)) for name in names]

    def of_test(self, test: int) -> Studies:
        return self._of_tests[test] if self.pairs else self.studies

    @cached_property
    def _of_tests(self) -> list[Studies]:
        return [self.studies.of_test(name) for name in self.tests]

    @cached_property
    def _places(self) -> tuple[Integers, Integers]:
        """The test and the study of each row of the table."""
        return self.studies.test_positions, self.studies.study_positions

    @cached_property
    def reported(self) -> Array:
        """Whether each test is in each study."""
        return self.counts.total.reshape(len(self.tests), 2, -1).sum(axis=1) > 0

    @cached_property
    def counts(self) -> Counts:
        (test, study), rows = self._places, self.studies.counts
        both = np.zeros((2, len(self.tests), 2, len(self.studies)))
        both[:, test, :, study] = np.array([rows.correct, rows.total])[:, :, 0].transpose(2, 0, 1)
        correct, total = both.reshape(2, 2 * len(self.tests), 1, -1)
        return Counts(correct, total, self.design)

    @cached_property
    def design(self) -> Design:
        terms, cells = self.regression.terms, 2 * len(self.tests)
        values = np.ones((1, len(self.tests), 1))
        if terms:
            (test, study), matrix = self._places, self.regression.matrix()
            # A test that a study lacks takes the covariates of the study's first row.
            values = np.repeat(
                matrix[:, None, np.unique(study, return_index=True)[1]], cells // 2, 1
            )
            values[:, test, study] = matrix
        fixed = np.einsum("cd,kcs->ckds", np.eye(cells), np.repeat(values, 2, axis=1))
        names = self.for_each_cell("intercept_{}" if terms else "logit_{}")
        for term in terms:
            names += self.for_each_cell(f"coefficient_{{}}@{term.name}")
        if self.structure.effects == 2:
            names += ["sd_sensitivity", "sd_specificity", "correlation"]
        else:
            names += spread_names(self.tests, self.structure)
        priors = ["mean_sensitivity", "mean_specificity"] * len(self.tests)
        priors += ["effect"] * cells * len(terms)
        fixed = fixed.reshape(cells, len(priors), -1)
        return Design(fixed, self.structure, tuple(names), tuple(priors))

    @property
    def crossed(self) -> list[tuple[tuple[int, int], int]]:
        """Each free pair of effects of different tests, and its place in a row in natural form."""
        free = ACROSS_TESTS.intersection(self.structure.pairs) - self.structure.zeros
        return [
            (pair, self.design.correlation(*pair)) for pair in sorted(free, key=lambda p: p[::-1])
        ]

    @property
    def freedom(self) -> int:
        return len(self.studies) - 1 - len(self.regression.terms)

    @property
    def quantile(self) -> float:
        """For the 95% interval of a difference, a ratio or an effect, by the delta method."""
        return t_quantile(self.freedom) if self.options.quantiles == "t" else Z

    def means(self, natural: Array, point: Point) -> Array:
        """Each cell's mean logit at this point, as (row, cell)."""
        cells, vector = 2 * len(self.tests), self.regression.vector(point)
        means = natural[:, :cells]
        for at, value in enumerate(vector[1:], start=1):
            means = means + value * natural[:, at * cells : (at + 1) * cells]
        return means

    def differences(self, means: Array) -> dict[str, Array]:
        """From rows of `means`, each pair's difference in accuracy, as `A - B.sensitivity`."""
        accuracy = expit(means).reshape(len(means), len(self.tests), 2)
        return {
            f"{self.tests[a]} - {self.tests[b]}.{side}": accuracy[:, a, i] - accuracy[:, b, i]
            for a, b in self.pairs
            for i, side in enumerate(SIDES)
        }

    def margins(self, known: Uncertainty, new_study: Array, point: Point) -> list[Margin]:
        """Each test as a bivariate model. `new_study` has a new study's logits, as (draw, cell)."""
        return [
            Margin(known, self.view(known.rows, test, point), logits)
            for test, logits in enumerate(np.hsplit(new_study, len(self.tests)))
        ]

    def view(self, natural: Array, test: int, point: Point) -> Array:
        """Rows in natural form as one test's (m1, m2, SD, SD, correlation) at this point."""
        first, design = 2 * test % self.structure.effects, self.design
        sds = natural[:, design.sds][:, first : first + 2]
        means = self.means(natural, point)[:, 2 * test : 2 * test + 2]
        return np.vstack([means.T, sds.T, natural[:, design.correlation(first + 1, first)]]).T
