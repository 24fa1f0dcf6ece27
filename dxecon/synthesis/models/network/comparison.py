"""Tests set against each other, from draws of their summary accuracy."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from dxecon.display import number
from dxecon.graph.streams import Array, monte_carlo_error
from dxecon.spec.places import Origin, Place
from dxecon.special import logit
from dxecon.synthesis import printing
from dxecon.synthesis.estimates import COLUMNS, SIDES, Quantities, median_row
from dxecon.synthesis.fit import Fit

DIFFERENCES = tuple(f"{side}_difference" for side in SIDES)
RATIOS = (*(f"{side}_ratio" for side in SIDES), "relative_dor")
RANKED = (*SIDES, "diagnostic_odds_ratio")
MOST_PRINTED = 6  # pairs of tests


def accuracy_of(draws: pd.DataFrame, test: str) -> dict[str, Array]:
    """A test's RANKED quantities, from the columns `TEST.sensitivity` and `TEST.specificity`."""
    found = {side: draws[f"{test}.{side}"].to_numpy() for side in SIDES}
    # A chance that has rounded to 0 or 1 would give odds that no ratio can be taken of.
    edge = np.finfo(float).epsneg
    log_odds = sum(logit(np.clip(chance, edge, 1 - edge)) for chance in found.values())
    return found | {"diagnostic_odds_ratio": np.exp(log_odds)}


def against(draws: pd.DataFrame, test: str, other: str) -> dict[str, Array]:
    """DIFFERENCES and RATIOS of one test against another."""
    one, two = accuracy_of(draws, test), accuracy_of(draws, other)
    values = [one[side] - two[side] for side in SIDES] + [one[key] / two[key] for key in RANKED]
    return dict(zip((*DIFFERENCES, *RATIOS), values, strict=True))


def pairwise(draws: pd.DataFrame, tests: Sequence[str]) -> Quantities:
    """Every pair's differences, under `A - B`, and ratios, under `A / B`."""
    return {
        (f"{test} {'-' if name in DIFFERENCES else '/'} {other}", name): values
        for test, other in combinations(tests, 2)
        for name, values in against(draws, test, other).items()
    }


def with_limits(estimate: float, lower: float, upper: float, *, ratio: bool = False) -> str:
    """As `0.5 (0.4 to 0.6)`. A fixed value has no limits, and an undefined one is blank."""
    if np.isnan(estimate):
        return ""
    texts = [number(x, 3) if ratio else f"{x:z.3f}" for x in (estimate, lower, upper)]
    return texts[0] if np.isnan(lower) else "{} ({} to {})".format(*texts)


class ComparativeFit(Fit):
    """A fit of several tests, whose draws have `TEST.sensitivity` and `TEST.specificity`."""

    @property
    def compared_tests(self) -> tuple[str, ...]:
        """The tests whose accuracy was estimated in full."""
        return self.studies.tests

    @property
    def default_baseline(self) -> str:
        """The test that the others are set against, where the pairs are too many to show."""
        return self.compared_tests[0]

    def comparisons(self, baseline: str | None = None) -> pd.DataFrame:
        """Give the differences, ratios and relative diagnostic odds ratio of pairs of tests.

        Parameters
        ----------
        baseline
            A test to set each of the others against. Default: give every pair.

        Returns
        -------
        pandas.DataFrame
            A row for each `test`, `against` and `quantity`, with its median and 95% limits.
            `probability_higher` is the chance that `test` has the higher value.
        """
        pairs = list(combinations(self.compared_tests, 2))
        if baseline is not None:
            baseline = Place(Origin("comparisons")).choose(baseline, self.compared_tests, "test")
            pairs = [(test, baseline) for test in self.compared_tests if test != baseline]
        rows = []
        for pair in pairs:
            for name, values in against(self.sample, *pair).items():
                higher = (1 + np.sign(values - (name in RATIOS))) / 2
                error = float(monte_carlo_error(higher))
                rows.append([*pair, name, *median_row(values), higher.mean(), error])
        chance = ["probability_higher", "probability_higher_mc_error"]
        return pd.DataFrame(rows, columns=["test", "against", "quantity", *COLUMNS, *chance])

    def league(self, quantity: str = "sensitivity_difference") -> pd.DataFrame:
        """Give a league table: each row's test against each column's.

        Parameters
        ----------
        quantity
            `sensitivity_difference`, `specificity_difference`, `sensitivity_ratio`,
            `specificity_ratio` or `relative_dor`.

        Returns
        -------
        pandas.DataFrame
            Medians and 95% limits, as text. The diagonal has each test's own value.
        """
        quantity = Place(Origin("league")).choose(quantity, (*DIFFERENCES, *RATIOS), "quantity")
        own = dict(zip((*DIFFERENCES, *RATIOS), (*SIDES, *RANKED), strict=True))[quantity]

        def cell(test: str, other: str) -> str:
            if test == other:
                values, ratio = accuracy_of(self.sample, test)[own], own not in SIDES
            else:
                values, ratio = against(self.sample, test, other)[quantity], quantity in RATIOS
            return with_limits(*np.quantile(values, [0.5, 0.025, 0.975]), ratio=ratio)

        tests = list(self.compared_tests)
        cells = [[cell(test, other) for other in tests] for test in tests]
        return pd.DataFrame(cells, pd.Index(tests, name="test"), tests)

    def ranks(self) -> pd.DataFrame:
        """Give the chance of each rank, by sensitivity, specificity and diagnostic odds ratio.

        Returns
        -------
        pandas.DataFrame
            A row for each `test`, `quantity` and `rank` (1 is the highest), with its `probability`
            and `mc_error`.
        """
        accuracy = [accuracy_of(self.sample, test) for test in self.compared_tests]
        places, rows = np.arange(1, len(accuracy) + 1), []
        for name in RANKED:
            values = np.array([one[name] for one in accuracy])
            for test, own in zip(self.compared_tests, values, strict=True):
                above, tied = (values > own).sum(axis=0), (values == own).sum(axis=0)
                held = ((above < places[:, None]) & (places[:, None] <= above + tied)) / tied
                found = zip(places, held.mean(axis=-1), monte_carlo_error(held), strict=True)
                rows += [(test, name, *row) for row in found]
        return pd.DataFrame(rows, columns=["test", "quantity", "rank", "probability", "mc_error"])

    def _abridged(self) -> Self:
        """Without the rows for pairs, where they are too many to read."""
        quantity = self.table.index.get_level_values("quantity")
        if (quantity == DIFFERENCES[0]).sum() <= MOST_PRINTED:
            return self
        note = "Pairs of tests are left out here. They are in `table`, `--csv` and the report."
        table = self.table[~quantity.isin([*DIFFERENCES, *RATIOS])]
        return replace(self, table=table, notes=(*self.notes, note))

    def __repr__(self) -> str:
        return printing.as_text(self._abridged())

    def _repr_html_(self) -> str:
        return printing.as_html(self._abridged())
