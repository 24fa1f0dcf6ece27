"""The fit of two tests with the cut-off as a covariate, and the comparison of their curves."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.display import number
from dxecon.errors import InputError, listed, nearest
from dxecon.graph.streams import Array, Z, stream
from dxecon.special import expit, logit
from dxecon.synthesis.assembly import Rows, as_table, grouped_by_test, overall_rows
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.design import cholesky_form
from dxecon.synthesis.engines.maximum_likelihood.intervals import FISHER, LOG, LOGIT, PLAIN
from dxecon.synthesis.engines.priors.defaults import FEW_STUDIES
from dxecon.synthesis.engines.quadrature.likelihood import draw_study_logits
from dxecon.synthesis.fit import Fit
from dxecon.synthesis.models.bivariate import estimation
from dxecon.synthesis.models.bivariate.bayes.priors import prior_table
from dxecon.synthesis.models.bivariate.quantities import SIDES
from dxecon.synthesis.models.bivariate.summaries import (
    Uncertainty,
    median_row,
    t_quantile,
)
from dxecon.synthesis.models.cutoff_covariate.design import CutoffRegression, TwoTestOptions
from dxecon.synthesis.models.cutoffs.reading import cutoff_range, extrapolated
from dxecon.synthesis.models.cutoffs.result import (
    ACCURACIES,
    CURVE_POINTS,
    ENDS,
    Points,
    as_points,
    options_line,
)

NEW_STUDY = [f"predictive_shift_{effect}" for effect in range(1, 5)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TwoCurvesFit(Fit):
    """Two tests at every cut-off."""

    kind = "two curves"

    studies: Studies
    options: TwoTestOptions
    maximum: pd.DataFrame | None = None  # the parameters, if estimated by maximum likelihood
    covariance: pd.DataFrame | None = None  # theirs, unless intervals come from a bootstrap

    @property
    def title(self) -> str:
        return "Quadrivariate model with a cut-off covariate"

    @cached_property
    def regression(self) -> CutoffRegression:
        """The design, and each test's lines in its cut-off."""
        return CutoffRegression(self.studies, self.options)

    @cached_property
    def uncertainty(self) -> Uncertainty:
        """The draws and any maximum, from which every interval is found."""
        return Uncertainty.from_tables(
            self.regression.design, self.sample, self.maximum, self.covariance
        )

    @cached_property
    def natural_draws(self) -> Array:
        """A row in natural form for each row of `draws`."""
        return self.thinned_sample()[list(self.regression.design.names)].to_numpy()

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
        counts = self.regression.counts.take_studies(np.array([self.studies.position(study)]))
        parameters = cholesky_form(self.natural_draws, 4)
        logits = draw_study_logits(parameters, counts, stream(self.seed, f"study {study}"))
        shifts = (logits - counts.design.centres(parameters))[:4, :, 0]
        return pd.DataFrame(shifts.T, columns=self.regression.effects)

    def study_table(self) -> pd.DataFrame:
        """Give each study's counts and observed accuracy at each of its cut-offs.

        Returns
        -------
        pandas.DataFrame
            The columns of the studies, then `sensitivity` and `specificity`, each also with
            `_lower` and `_upper`: exact (Clopper-Pearson) 95% limits.
        """
        return self.studies.observed()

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
            if (i, j) in design.structure.zeros:
                continue
            if i // 2 == j // 2:
                key = lines.tests[i // 2], "correlation"
            else:
                key = " ~ ".join(lines.tests), f"correlation_{SIDES[j]}_{SIDES[i - 2]}"
            values = known.correlation(natural[:, design.correlation(i, j)], sds[i], sds[j])
            rows[key] = known.interval(values, FISHER)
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


def fit_two_curves(studies: Studies, options: TwoTestOptions) -> TwoCurvesFit:
    lines, rng = CutoffRegression(studies, options), estimation.stream_of(studies, options)
    design = lines.design
    fewest = min(range(2), key=lambda test: lines.of_test(test)["study"].nunique())
    few = (count := lines.of_test(fewest)["study"].nunique()) <= FEW_STUDIES
    if options.method == "bayes":
        priors = prior_table(options.priors, few_studies=few, design=design)
        found = estimation.by_bayes(lines.counts, options, priors, rng)
    else:
        found = estimation.by_likelihood(lines.counts, options, studies.source, rng)
    known, parts = found.known, found.known.as_tables()
    parts["sample"][NEW_STUDY] = known.new_study_effects(rng)
    thin = (
        f"{lines.tests[fewest]} is in only {count} of the studies, which say little about its "
        "spread between studies."
    )
    notes = _notes(lines, known)
    fields = found.fields([thin, *notes] if few else notes)
    fit = TwoCurvesFit(studies=studies, table=pd.DataFrame(), options=options, **parts, **fields)
    rows = grouped_by_test(fit.estimates(), first=lines.tests)
    return replace(fit, table=as_table(rows | overall_rows(found.overall)))


def _notes(lines: CutoffRegression, known: Uncertainty) -> list[str]:
    notes = []
    if lines.studies.table.duplicated(["study", "test"]).any():
        notes.append(
            "This model takes a study's tables as independent, though they hold the same people, "
            "so its intervals are approximate. For one test, prefer the model `cutoffs`."
        )
    if why := lines.too_few_paired():
        notes.append(f"The prior drives the structure: {why}. Compare the structure `independent`.")
    if why := lines.wrong_way(known.sample):
        notes.append(why[0].upper() + why[1:])
    factor = [] if known.estimate is None else lines.design.factor(known.estimate[None])
    if any(row[-1].item() == 0 for row in factor):
        notes.append(
            "The covariance of the study effects is singular. This is the maximum, and is common "
            "when studies are few or small."
        )
    natural = known.rows if known.estimate is None else known.rows[:1]
    for test, name in enumerate(lines.tests):
        own = dict(lines.cutoffs[test])
        for cutoff in lines.cutoffs[1 - test].values():
            specificity = lines.logits(natural, 1 - test, cutoff)[1]
            matching = np.median(lines.cutoff_at(natural, test, specificity))
            own[f"the matching cut-off {number(matching, 3)}"] = float(matching)
        notes += extrapolated(lines.of_test(test), own, f" of {name}")
    return notes
