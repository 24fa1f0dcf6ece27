"""Two tests, each with its cut-off as a covariate: Hoyer and Kuss (2018, Stat Methods Med Res).

In study i, test j at the cut-off c has

    logit Se = mu_j + alpha_j g(c) + phi_ij,    logit Sp = nu_j + beta_j g(c) + psi_ij,

and the four study effects are those of the quadrivariate model. So this is that model with a cell
for each side of each table, and another design matrix.
"""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field

from dxecon.display import percent
from dxecon.errors import InputError, listed, nearest
from dxecon.graph.streams import Array
from dxecon.spec.records import Text, Texts, as_list
from dxecon.special import expit, logit
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.design import Design
from dxecon.synthesis.engines.quadrature.likelihood import Counts
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.inputs import Options
from dxecon.synthesis.models.bivariate.adequacy import FEWEST_PAIRED
from dxecon.synthesis.models.bivariate.bayes.priors import prior_table
from dxecon.synthesis.models.bivariate.layout import (
    ACROSS_TESTS,
    check_quantiles,
    read_structure,
    spread_names,
)
from dxecon.synthesis.models.cutoffs.reading import numbers_as_typed, read_cutoffs, shown_cutoffs
from dxecon.tables import Source

MOST_CUTOFFS = 60  # of one test in one study


def _cutoffs(texts: list[str]) -> list[str]:
    numbers_as_typed([text.rpartition("=")[2] for text in texts])
    return texts


def _sides(raw: object) -> str:
    sides = [side.strip() for one in as_list(raw) for side in str(one).split(",")]
    if not 1 <= len(sides) <= 2 or set(sides) - {"above", "below"}:
        raise ValueError(
            f"found {raw!r}, but it should be 'above' or 'below', or one for each test in order, "
            "as in 'above,below'."
        )
    return ",".join(sides)


class TwoTestOptions(Options):
    model: Text = "cutoff-covariate"
    cutoff: Annotated[Texts, AfterValidator(_cutoffs)] = Field(default=[])
    positive: Annotated[str, BeforeValidator(_sides)] = "above"
    scale: Literal["linear", "log"] = "linear"
    structure: Text = "unstructured"
    zero: Texts = Field(default=[])
    quantiles: Literal["t", "normal"] = "t"

    @property
    def sides(self) -> list[str]:
        return (self.positive.split(",") * 2)[:2]


def read(source: Source, options: TwoTestOptions) -> Studies:
    check_quantiles(options)
    studies = read_cutoffs(source, options, positive=options.sides, logged=options.scale == "log")
    for (study, test), count in studies.table.value_counts(["study", "test"]).items():
        if count > MOST_CUTOFFS:
            raise InputError(
                f"{studies.source}: {study!r} has {count} cut-offs of {test}, over this model's "
                f"limit of {MOST_CUTOFFS}. Keep fewer, spread over the range."
            )
    lines = CutoffRegression(studies, options)
    prior_table(options.priors, design=lines.design)  # for its errors
    for test, asked in zip(lines.tests, lines.cutoffs, strict=True):
        if lines.logged and min(asked.values(), default=1) <= 0:
            raise InputError(f"On the log scale a cut-off of {test} must be above 0. Change it.")
    if options.method != "bayes" and (why := lines.too_few_paired()):
        raise InputError(
            f"{studies.source}: {why}. Use the structure `independent`, or the method `bayes`."
        )
    return studies


class CutoffRegression:
    """The design, and what follows from rows of its parameters in natural form.

    A row starts with the four logits at each test's mean cut-off, then their four slopes for each
    SD of its cut-offs.
    """

    def __init__(self, studies: Studies, options: TwoTestOptions) -> None:
        self.studies, self.options, self.tests = studies, options, studies.tests
        self.logged, self.positive = options.scale == "log", options.sides
        markers = [self._marker(self.of_test(test)["cutoff"].to_numpy()) for test in range(2)]
        self.centres = [float(marker.mean()) for marker in markers]
        self.widths = np.array([marker.std() for marker in markers])
        self.effects = [f"{test}.{side}" for test in self.tests for side in SIDES]

    def of_test(self, test: int) -> pd.DataFrame:
        return self.studies.of_test(self.tests[test]).table

    def _marker(self, cutoff: Array | float) -> Array:
        return np.log(cutoff) if self.logged else np.asarray(cutoff)

    @cached_property
    def cutoffs(self) -> list[dict[str, float]]:
        """Each test's cut-offs to show, named as typed. `TEST=X` is for that test alone."""
        asked: dict[str, list[str]] = {test.casefold(): [] for test in self.tests}
        for text in self.options.cutoff:
            test, _, value = (part.strip() for part in text.rpartition("="))
            if test and test.casefold() not in asked:
                raise InputError(
                    f"The cut-off {text!r} names no test.{nearest(test, self.tests)} The tests "
                    f"are {listed(self.tests)}."
                )
            for key in [test.casefold()] if test else asked:
                asked[key].append(value)
        return [
            shown_cutoffs(self.of_test(test), own, count=1)
            if own or not self.options.cutoff
            else {}
            for test, own in enumerate(asked.values())
        ]

    @cached_property
    def counts(self) -> Counts:
        """A study's k-th cut-off of each test fills cells 4k to 4k + 3; the rest hold nobody."""
        table, rows = self.studies.table, self.studies.counts
        study, test = pd.factorize(table["study"])[0], self.studies.test_positions
        slot = table.groupby(["study", "test"])["cutoff"].rank().to_numpy(int) - 1
        marker = self._marker(table["cutoff"].to_numpy())
        x = (marker - np.take(self.centres, test)) / self.widths[test]
        cells = 4 * (slot.max() + 1)
        correct, total = np.zeros((2, cells, 1, len(self.studies)))
        fixed = np.zeros((cells, 8, len(self.studies)))
        fixed[np.arange(cells), np.arange(cells) % 4] = 1
        for side in range(2):
            effect = 2 * test + side
            cell = 4 * slot + effect
            correct[cell, 0, study] = rows.correct[side, 0]
            total[cell, 0, study] = rows.total[side, 0]
            fixed[cell, 4 + effect, study] = x
        structure = read_structure(self.options.structure, self.options.zero, self.tests)
        names = [
            f"{name}.{kind}_{side}"
            for kind in ("logit", "scaled_slope")
            for name in self.tests
            for side in SIDES
        ]
        names += spread_names(self.tests, structure)
        priors = ("mean_sensitivity", "mean_specificity") * 2 + ("effect",) * 4
        return Counts(correct, total, Design(fixed, structure, tuple(names), priors))

    @property
    def design(self) -> Design:
        return self.counts.design

    def too_few_paired(self) -> str:
        tests = self.studies.table.groupby("study", sort=False)["test"].nunique()
        both = tests.index[tests == 2]
        if len(both) >= FEWEST_PAIRED or self.design.structure.zeros >= ACROSS_TESTS:
            return ""
        return (
            f"correlations between the tests need at least {FEWEST_PAIRED} studies that report "
            f"both, and those that do are {listed(both)}"
        )

    def slopes(self, natural: Array) -> Array:
        """For each unit of the cut-off, or of its logarithm."""
        return natural[:, 4:8] / np.repeat(self.widths, 2)

    def wrong_way(self, natural: Array) -> str:
        """Why these draws do not all give a curve that a marker could have; nothing if they do."""
        signs = [
            sign * (1 if side == "above" else -1) for side in self.positive for sign in (-1, 1)
        ]
        shares = (natural[:, 4:8] * signs < 0).mean(axis=0)
        if not shares.any():
            return ""
        test, side = divmod(int(shares.argmax()), 2)
        return (
            f"in {percent(shares.max())} of draws the {SIDES[side]} of {self.tests[test]} moves "
            "the wrong way with its cut-off, so the studies do not determine its curve. Check "
            "`positive`, or use the model `cutoffs`, whose curves cannot do that."
        )

    def logits(self, natural: Array, test: int, cutoff: float) -> Array:
        """Of sensitivity and of specificity, as (side, row)."""
        x = (self._marker(cutoff) - self.centres[test]) / self.widths[test]
        return (natural[:, 2 * test :][:, :2] + x * natural[:, 4 + 2 * test :][:, :2]).T

    def _reaching(self, natural: Array, test: int, logit_specificity: Array | float) -> Array:
        """The cut-off that gives this specificity, in SDs from the test's mean cut-off."""
        return (logit_specificity - natural[:, 2 * test + 1]) / natural[:, 2 * test + 5]

    def cutoff_at(self, natural: Array, test: int, logit_specificity: Array | float) -> Array:
        x = self._reaching(natural, test, logit_specificity)
        marker = self.centres[test] + self.widths[test] * x
        return np.exp(marker) if self.logged else marker

    def sensitivity_at(self, natural: Array, test: int, logit_specificity: Array | float) -> Array:
        x = self._reaching(natural, test, logit_specificity)
        return expit(natural[:, 2 * test] + x * natural[:, 2 * test + 4])

    @cached_property
    def common_range(self) -> tuple[float, float]:
        """The false positive fractions that studies of both tests reach; maybe none."""
        ranges = [self.studies.of_test(test).fpf_range for test in self.tests]
        lows, highs = zip(*ranges, strict=True)
        return max(lows), max(*lows, min(highs))

    def area(self, natural: Array, test: int, fpf: tuple[float, float] = (0, 1)) -> Array:
        """Under the summary ROC curve, by Gauss-Legendre quadrature over logit fpf."""
        low, high = np.clip(logit(fpf), -18, 18)
        nodes, weights = np.polynomial.legendre.leggauss(128)
        points = low + (high - low) * (nodes + 1) / 2
        weights = weights * (high - low) / 2 * expit(points) * expit(-points)
        area = np.zeros(len(natural))
        for point, weight in zip(points, weights, strict=True):
            area += weight * self.sensitivity_at(natural, test, -point)
        return area
