"""A mixed model's table: each test, the effects of covariates, and the tests against each other."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from dxecon.special import expit, log_expit
from dxecon.synthesis.data.regression import Point
from dxecon.synthesis.engines.maximum_likelihood.intervals import LOG, LOGIT, PLAIN
from dxecon.synthesis.estimates import SIDES, Key, Rows, as_table, overall_rows
from dxecon.synthesis.models.bivariate.layout import Layout
from dxecon.synthesis.models.bivariate.summaries import Margin, Uncertainty

Row = tuple[Key, list[float]]


def tabulate(
    layout: Layout, margins: Sequence[Margin], point: Point, overall: Mapping[str, float]
) -> pd.DataFrame:
    known, rows = margins[0].known, Rows()
    for test, (name, margin) in enumerate(zip(layout.tests, margins, strict=True)):
        own = margin.table(layout.studies.fpf_range_of(test))
        rows |= {(name, quantity): row for quantity, row in own.items()}
        rows |= _effects(layout, known, test, point)
    for pair in layout.pairs:
        rows |= between_tests(layout, known, pair, point)
    for (i, j), _ in layout.crossed:
        rows[correlation_key(layout.tests, i, j)] = known.correlation_interval(i, j)
    table = as_table(rows | overall_rows(overall))
    return table if layout.pairs else table.droplevel("test")


def correlation_key(tests: Sequence[str], i: int, j: int) -> Key:
    """The row for the correlation of two of the four study effects of two tests, where i > j."""
    if i // 2 == j // 2:
        return tests[i // 2], "correlation"
    return " ~ ".join(tests), f"correlation_{SIDES[j % 2]}_{SIDES[i % 2]}"


def between_tests(
    layout: Layout, known: Uncertainty, pair: tuple[int, int], point: Point
) -> Iterator[Row]:
    """The first test less the second, at this point and in each category; then their ratios."""
    first, second = (layout.tests[test] for test in pair)
    places = {"": point} | {
        f"@{name}={category}": {**point, name: category}
        for name, category in layout.regression.categories()
    }
    logits = {}
    for suffix, place in places.items():
        means = layout.means(known.rows, place)
        logits[suffix] = [(means[:, 2 * pair[0] + i], means[:, 2 * pair[1] + i]) for i in (0, 1)]
        for side, (one, other) in zip(SIDES, logits[suffix], strict=True):
            row = known.interval(expit(one) - expit(other), PLAIN, layout.quantile)
            yield (f"{first} - {second}", f"{side}_difference{suffix}"), row
    for side, (one, other) in zip(SIDES, logits[""], strict=True):
        row = known.interval(one - other, PLAIN, layout.quantile)
        yield (f"{first} - {second}", f"logit_{side}_difference"), row
    for side, (one, other) in zip(SIDES, logits[""], strict=True):
        row = known.interval(np.exp(log_expit(one) - log_expit(other)), LOG, layout.quantile)
        yield (f"{first} / {second}", f"{side}_ratio"), row


def _effects(layout: Layout, known: Uncertainty, test: int, point: Point) -> Iterator[Row]:
    """Each term's effect on the logits, then the accuracy in each category and its change."""
    name, regression, cells = layout.tests[test], layout.regression, 2 * len(layout.tests)
    for at, term in enumerate(regression.terms, start=1):
        for cell, side in enumerate(SIDES, start=2 * test):
            row = known.interval(
                known.rows[:, at * cells + cell] / term.scale, PLAIN, layout.quantile
            )
            yield (name, f"logit_{side}_effect@{term.name}"), row
    for covariate, category in regression.categories():
        first = regression.first(covariate)
        own, base = (
            expit(layout.means(known.rows, {**point, covariate: c})) for c in (category, first)
        )
        for cell, side in enumerate(SIDES, start=2 * test):
            yield (name, f"{side}@{covariate}={category}"), known.interval(own[:, cell], LOGIT)
        for cell, side in enumerate(SIDES if category != first else (), start=2 * test):
            row = known.interval(own[:, cell] - base[:, cell], PLAIN, layout.quantile)
            yield (name, f"{side}_change@{covariate}={category}"), row
