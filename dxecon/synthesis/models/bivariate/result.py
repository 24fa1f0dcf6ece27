"""The result of the bivariate model, and what it has in common with those of several tests."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from dxecon.errors import InputError, listed, nearest
from dxecon.graph.streams import Array
from dxecon.special import expit
from dxecon.synthesis.data.regression import Point
from dxecon.synthesis.engines.maximum_likelihood.intervals import LOGIT
from dxecon.synthesis.engines.quadrature.likelihood import Counts
from dxecon.synthesis.estimates import ENDS, SIDES
from dxecon.synthesis.models.bivariate.contrasts import tabulate
from dxecon.synthesis.models.bivariate.estimation import MixedModelFit
from dxecon.synthesis.models.bivariate.influence import leave_one_out
from dxecon.synthesis.models.bivariate.layout import Layout, MixedOptions
from dxecon.synthesis.models.bivariate.quantities import (
    SCALES,
    curve_logit,
    model_quantities,
    predictive_values,
)
from dxecon.synthesis.models.bivariate.summaries import Margin
from dxecon.synthesis.models.study_fit import Points, as_shares

REGIONS = ("confidence", "prediction")
CURVE_POINTS = 101


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MixedFit(MixedModelFit):
    """The bivariate, shared or quadrivariate model. A method's `test` picks one of several."""

    options: MixedOptions

    @cached_property
    def layout(self) -> Layout:
        """The model's design and counts."""
        return Layout(self.studies, self.options)

    @property
    def counts(self) -> Counts:
        return self.layout.counts

    def _margins(self, point: Point) -> list[Margin]:
        layout, known = self.layout, self.uncertainty
        new_study = self.sample[layout.new_study_names].to_numpy()
        new_study = new_study + (
            layout.means(known.sample, point) - layout.means(known.sample, layout.point)
        )
        return layout.margins(known, new_study, point)

    def _position(self, test: str | None) -> int:
        tests = self.studies.tests
        if test is None and len(tests) == 1:
            return 0
        if test not in tests:
            raise InputError(
                f"Set `test` to {listed(map(repr, tests), 'or')}.{nearest(str(test), tests)}"
            )
        return tests.index(test)

    def _margin(self, test: str | None = None) -> Margin:
        return self._margins(self.layout.point)[self._position(test)]

    @cached_property
    def draws(self) -> pd.DataFrame:
        layout, sample, found = self.layout, self.thinned_sample(), dict[str, Array]()
        new_study = expit(sample[layout.new_study_names].to_numpy().T)
        for test in range(len(layout.tests)):
            columns = model_quantities(layout.view(self.natural_draws, test, layout.point))
            columns |= {
                f"predictive_{side}": new_study[2 * test + i] for i, side in enumerate(SIDES)
            }
            found |= {layout.named(test, name): columns[name] for name in SCALES if name in columns}
        differences = layout.differences(layout.means(self.natural_draws, layout.point))
        found |= {f"{name}_difference": gaps for name, gaps in differences.items()}
        count = 2 * len(layout.tests)
        for at, term in enumerate(layout.regression.terms, start=1):
            for cell in range(count):
                name = layout.named(cell // 2, f"logit_{SIDES[cell % 2]}_effect@{term.name}")
                found[name] = self.natural_draws[:, at * count + cell] / term.scale
        found |= {layout.design.names[at]: self.natural_draws[:, at] for _, at in layout.crossed}
        return pd.DataFrame(found)

    def predict(self, at: Mapping[str, object]) -> pd.DataFrame:
        """Give `table` at other values of the covariates.

        Parameters
        ----------
        at
            A value for each covariate to change. Any left out stays as it is in `table`.

        Returns
        -------
        pandas.DataFrame
            The rows of `table` that describe the tests.

        Examples
        --------
        >>> fit.predict({"age": 60})
        """
        point = self.layout.regression.point(at, warn_outside=True, others=self.layout.point)
        return tabulate(self.layout, self._margins(point), point, {})

    def predictive_values(self, prevalence: Points, *, test: str | None = None) -> pd.DataFrame:
        """Give the positive and negative predictive values of the summary point.

        Parameters
        ----------
        prevalence
            One prevalence or several, from 0 to 1.
        test
            Which test, where the fit has several.

        Returns
        -------
        pandas.DataFrame
            A row for each `prevalence`, with `ppv` and `npv`, each also with `_lower` and `_upper`:
            its 95% limits.

        Examples
        --------
        >>> fit.predictive_values([0.01, 0.1])
        """
        known, margin, rows = self.uncertainty, self._margin(test), []
        for share in as_shares(prevalence, "prevalence"):
            ppv, npv = predictive_values(margin.rows, prevalence=share)
            rows.append([share, *known.band(ppv, LOGIT), *known.band(npv, LOGIT)])
        names = [f"{value}{end}" for value in ("ppv", "npv") for end in ENDS]
        return pd.DataFrame(rows, columns=["prevalence", *names], dtype=float)

    def curve(self, fpf: Points | None = None, *, test: str | None = None) -> pd.DataFrame:
        """Give the summary ROC curve, with pointwise 95% limits.

        logit Se = m_se + (sd_se / sd_sp) (logit fpf + m_sp), where m and sd are the mean and SD of
        the logits of sensitivity and specificity (Rutter and Gatsonis 2001, Stat Med 20:2865).

        Parameters
        ----------
        fpf
            False positive fractions, from 0 to 1. Default: points over the range of the studies.
        test
            Which test, where the fit has several.

        Returns
        -------
        pandas.DataFrame
            The columns `fpf`, `sensitivity`, `lower` and `upper`. It has no rows where an estimated
            SD of 0 leaves the slope undefined.
        """
        position = self._position(test)
        points = curve_points(self.layout.of_test(position).fpf_range, fpf)
        if not self.has_curve(position):
            points = points[:0]
        curve = partial(curve_logit, self._margin(test).rows)
        rows = [[point, *self.uncertainty.band_of_logits(curve(point))] for point in points]
        return pd.DataFrame(rows, columns=["fpf", "sensitivity", "lower", "upper"], dtype=float)

    def has_curve(self, test: int) -> bool:
        """Whether the test at this position has no estimated SD of 0."""
        known = self.uncertainty
        first = self.layout.view(known.rows[:1], test, self.layout.point)[0]
        return known.estimate is None or bool(first[2:4].all())

    def region(self, kind: str = "confidence", *, test: str | None = None) -> pd.DataFrame:
        """Give the outline of a 95% region in ROC space.

        Parameters
        ----------
        kind
            `confidence`, for the summary point, or `prediction`, for a new study.
        test
            Which test, where the fit has several.

        Returns
        -------
        pandas.DataFrame
            The `fpf` and `sensitivity` of points round the edge, ending where they start.
        """
        if kind not in REGIONS:
            raise InputError(
                f"There is no {kind!r} region.{nearest(str(kind), REGIONS)} "
                "Ask for 'confidence' or 'prediction'."
            )
        sensitivity, specificity = self._margin(test).outline(predictive=kind == "prediction")
        return pd.DataFrame({"fpf": 1 - specificity, "sensitivity": sensitivity})

    def study_draws(self, study: str) -> pd.DataFrame:
        """Draw one study's shrunken logits, given its counts.

        Parameters
        ----------
        study
            Its name, as in `studies.names`.

        Returns
        -------
        pandas.DataFrame
            `logit_sensitivity` and `logit_specificity`, after `TEST.` if there are several tests,
            with a row for each row of `draws`.
        """
        names = self.layout.for_each_cell("logit_{}")
        return pd.DataFrame(self._study_logits(study)[0], columns=names)

    def at_covariates(self, at: Mapping[str, object]) -> Self:
        options = self.options.model_copy(update={"at": at})
        layout = Layout(self.studies, options)
        margins, sample = self._margins(layout.point), self.sample.copy()
        sample[layout.new_study_names] = np.hstack([margin.new_study for margin in margins])
        table = tabulate(layout, margins, layout.point, {})
        return replace(
            self,
            options=options,
            table=pd.concat([table, self.table[~self.table.index.isin(table.index)]]),
            sample=sample,
            alternative=self.alternative and self.alternative.at_covariates(at),
        )

    def remarks(self) -> list[str]:
        layout, options, lines = self.layout, self.options, []
        if "bic" in (overall := dict(self.long_table()[["quantity", "estimate"]].to_numpy())):
            lines.append(f"BIC {overall['bic']:,.2f}, for {layout.design.free.sum()} parameters.")
        if layout.point:
            lines.append(
                f"Accuracy is at {self.covariates_in_words}. An effect is the change in a logit "
                "for one unit of a number, or from the first category to another."
            )
        if self.uncertainty.covariance is not None and (layout.pairs or layout.point):
            kind = f"t on {layout.freedom} degrees of freedom"
            kind = kind if options.quantiles == "t" else "normal quantiles"
            default = options.mark("quantiles")
            lines.append(f"Intervals for differences, ratios and effects use {kind}{default}.")
        return lines


class BivariateFit(MixedFit):
    """The bivariate model of one test."""

    kind = "fit"

    def influence(self) -> pd.DataFrame:
        """Give the fit without each study in turn.

        Cook's distance is d' V^-1 d / 2, for the change d in the two mean logits, whose covariance
        is V.

        Returns
        -------
        pandas.DataFrame
            By study: the `sensitivity` and `specificity` without it, each one's `_change`, their
            SDs, and `cooks_distance`. ``attrs["method"]`` says how they were found.
        """
        return leave_one_out(self.layout, self._margin(), self.priors, self.seed)


def curve_points(observed: tuple[float, float], fpf: Points | None) -> Array:
    """The fpf asked for, or points over the observed range, closer where a curve bends most."""
    if fpf is not None:
        return as_shares(fpf, "fpf")
    low, high = observed
    return np.unique(np.interp(np.linspace(0, 1, CURVE_POINTS) ** 2, [0, 1], [low, high]))
