"""The result for two tests with the cut-off as a covariate, and the comparison of their curves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.display import number
from dxecon.errors import InputError, listed, nearest
from dxecon.graph.streams import Array, Z
from dxecon.special import expit, logit
from dxecon.synthesis.engines.maximum_likelihood.intervals import LOG, LOGIT, PLAIN
from dxecon.synthesis.engines.quadrature.likelihood import Counts
from dxecon.synthesis.estimates import ENDS, SIDES, Rows, median_row
from dxecon.synthesis.models.bivariate.contrasts import correlation_key
from dxecon.synthesis.models.bivariate.estimation import MixedModelFit
from dxecon.synthesis.models.bivariate.summaries import t_quantile
from dxecon.synthesis.models.cutoff_covariate.design import CutoffRegression, TwoTestOptions
from dxecon.synthesis.models.cutoffs.reading import cutoff_range
from dxecon.synthesis.models.cutoffs.result import ACCURACIES, CURVE_POINTS, options_line
from dxecon.synthesis.models.study_fit import Points, as_points

NEW_STUDY = [f"predictive_shift_{effect}" for effect in range(1, 5)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TwoCurvesFit(MixedModelFit):
    """Two tests at every cut-off."""

    kind = "two curves"

    options: TwoTestOptions

    @property
    def title(self) -> str:
        return "Quadrivariate model with a cut-off covariate"

    @cached_property
    def regression(self) -> CutoffRegression:
        """The design, and each test's lines in its cut-off."""
        return CutoffRegression(self.studies, self.options)

    @property
    def counts(self) -> Counts:
        return self.regression.counts

    @property
    def new_study_shifts(self) -> Array:
        """How far a new study's four logits lie from the lines, for each row of `draws`."""
        return self.thinned_sample()[NEW_STUDY].to_numpy()

    @property
    def _quantile(self) -> float:
        return t_quantile(len(self.studies) - 1) if self.options.quantiles == "t" else Z

    @cached_property
    def draws(self) -> pd.DataFrame:
        lines, natural = self.regression, self.natural_draws
        columns = {
            f"{name}.{side}@{label}": expit(logits)
            for test, name in enumerate(lines.tests)
            for label, cutoff in lines.cutoffs[test].items()
            for side, logits in zip(SIDES, lines.logits(natural, test, cutoff), strict=True)
        }
        return pd.DataFrame(columns | dict(zip(lines.design.names, natural.T, strict=True)))

    def curve(self, cutoff: Points | None = None, *, test: str | None = None) -> pd.DataFrame:
        """Give the summary accuracy, and a new study's, at any cut-off.

        Parameters
        ----------
        cutoff
            One cut-off or several. Default: points over each test's range in the studies.
        test
            One of the two tests. Default: both.

        Returns
        -------
        pandas.DataFrame
            A row for each `test` and `cutoff`, with `sensitivity`, `specificity`,
            `predictive_sensitivity` and `predictive_specificity`, each also with `_lower` and
            `_upper`: its 95% limits.
        """
        lines, rows = self.regression, []
        if test not in (None, *lines.tests):
            raise InputError(
                f"The fit has no test {test!r}.{nearest(str(test), lines.tests)} Its tests are "
                f"{listed(lines.tests)}."
            )
        spaced = np.geomspace if lines.logged else np.linspace
        low, wanted = (0, "above 0") if lines.logged else (-np.inf, "finite")
        for index in range(2) if test is None else [lines.tests.index(test)]:
            observed = cutoff_range(lines.of_test(index))
            points = spaced(*observed, CURVE_POINTS) if cutoff is None else cutoff
            for point in as_points(points, "cutoff", low, np.inf, wanted):
                limits = np.array(self._accuracies(index, point))[:, :3]
                rows.append([lines.tests[index], point, *limits.ravel()])
        names = [name + end for name in ACCURACIES for end in ENDS]
        return pd.DataFrame(rows, columns=["test", "cutoff", *names])

    def difference(self, specificity: Points | None = None) -> pd.DataFrame:
        """Give the first test's sensitivity less the second's, at equal specificity.

        Parameters
        ----------
        specificity
            One or several, between 0 and 1. Default: points over the range that studies of both
            tests reach.

        Returns
        -------
        pandas.DataFrame
            A row for each `specificity`, with each `TEST.sensitivity` and their `difference`, each
            also with `_lower` and `_upper`: its 95% limits.
        """
        lines, known = self.regression, self.uncertainty
        if specificity is None:
            low, high = np.clip(lines.common_range, 1e-3, 1 - 1e-3)
            count = CURVE_POINTS if high > low else 0
            specificity = expit(-np.linspace(logit(high), logit(low), count))
        rows = []
        for share in as_points(specificity, "specificity", 0, 1, "between 0 and 1"):
            both = [lines.sensitivity_at(known.rows, test, logit(share)) for test in range(2)]
            limits = [known.band(sensitivity, LOGIT) for sensitivity in both]
            limits.append(self._difference(both)[:3])
            rows.append([share, *np.ravel(limits)])
        names = [*(f"{test}.sensitivity" for test in lines.tests), "difference"]
        return pd.DataFrame(
            rows, columns=["specificity", *(n + end for n in names for end in ENDS)]
        )

    def study_draws(self, study: str) -> pd.DataFrame:
        """Draw how far one study's four logits lie from the summary lines.

        Parameters
        ----------
        study
            Its name, as in `studies.names`.

        Returns
        -------
        pandas.DataFrame
            Each `TEST.sensitivity` and `TEST.specificity`, as a shift of its logit, with a row for
            each row of `draws`.
        """
        logits, centres = self._study_logits(study)
        return pd.DataFrame((logits - centres)[:, :4], columns=self.regression.effects)

    def _accuracies(self, test: int, cutoff: float) -> list[list[float]]:
        """A row for each of ACCURACIES. A new study's limits are always those of the draws."""
        known, lines = self.uncertainty, self.regression
        found = [
            known.interval(expit(one), LOGIT) for one in lines.logits(known.rows, test, cutoff)
        ]
        shifts = self.sample[NEW_STUDY[2 * test : 2 * test + 2]].to_numpy().T
        for side, logits in enumerate(lines.logits(known.sample, test, cutoff) + shifts):
            drawn = median_row(expit(logits))
            found.append(drawn if known.estimate is None else [found[side][0], *drawn[1:3], np.nan])
        return found

    def _difference(self, both: list[Array]) -> list[float]:
        return self.uncertainty.interval(both[0] - both[1], PLAIN, self._quantile)

    def estimates(self) -> Rows:
        """The rows of `table` that follow from the parameters."""
        return self._results() | self._parameters()

    def _results(self) -> Rows:
        lines, known, natural = self.regression, self.uncertainty, self.uncertainty.rows
        pair, of_cutoff = " - ".join(lines.tests), LOG if lines.logged else PLAIN
        rows: Rows = {}
        for test, name in enumerate(lines.tests):
            other = lines.tests[1 - test]
            for label, cutoff in lines.cutoffs[test].items():
                for quantity, row in zip(ACCURACIES, self._accuracies(test, cutoff), strict=True):
                    rows[name, f"{quantity}@{label}"] = row
                at, specificity = f"@{name}={label}", lines.logits(natural, test, cutoff)[1]
                matching = lines.cutoff_at(natural, 1 - test, specificity)
                both = [lines.sensitivity_at(natural, one, specificity) for one in range(2)]
                rows[other, f"matching_cutoff{at}"] = known.interval(matching, of_cutoff)
                rows[other, f"matching_sensitivity{at}"] = known.interval(both[1 - test], LOGIT)
                rows[pair, f"sensitivity_difference{at}"] = self._difference(both)
        for quantity, fpf in (("auc", (0, 1)), ("auc_common_range", lines.common_range)):
            if fpf[1] > fpf[0]:
                both = [lines.area(natural, test, fpf) for test in range(2)]
                for name, area in zip(lines.tests, both, strict=True):
                    rows[name, quantity] = known.interval(area, LOGIT)
                rows[pair, f"{quantity}_difference"] = self._difference(both)
        return rows

    def _parameters(self) -> Rows:
        lines, known, natural = self.regression, self.uncertainty, self.uncertainty.rows
        design, rows = lines.design, Rows()
        slopes, sds = lines.slopes(natural).T, natural[:, design.sds].T
        for effect, side in enumerate(SIDES * 2):
            name, centre = lines.tests[effect // 2], lines.centres[effect // 2]
            intercept = natural[:, effect] - centre * slopes[effect]
            rows[name, f"intercept_{side}"] = known.interval(intercept, PLAIN)
            rows[name, f"slope_{side}"] = known.interval(slopes[effect], PLAIN)
            rows[name, f"sd_{side}"] = known.sd_interval(sds[effect])
        for i, j in design.structure.pairs:
            if (i, j) not in design.structure.zeros:
                rows[correlation_key(lines.tests, i, j)] = known.correlation_interval(i, j)
        return rows

    def remarks(self) -> list[str]:
        options, (low, high) = self.options, self.regression.common_range
        keys = ["scale", "structure", "positive"]
        if self.method in ("ml", "pql"):
            keys.append("quantiles")
        lines = [
            options_line(options, keys),
            "A matching cut-off gives the specificity that the other test has at the one named, "
            "and the difference in sensitivity is taken there. `auc` extends both curves to the "
            f"corners; the common range is of fpf from {number(low, 3)} to {number(high, 3)}.",
        ]
        if not options.cutoff:
            lines.append("The cut-offs shown are the most reported. Choose with `cutoff`.")
        return lines
