"""The result of a latent class model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dxecon.errors import listed, plural
from dxecon.graph.streams import Array
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.estimates import COLUMNS, SIDES, Key, Rows, as_table, overall_rows
from dxecon.synthesis.models.latent_class.bayes.priors import priors_of, quantiles, shared_names
from dxecon.synthesis.models.latent_class.data import LatentClassData
from dxecon.synthesis.models.latent_class.design import Design
from dxecon.synthesis.models.latent_class.options import (
    LatentClassOptions,
    design_of,
    named_sets,
    structure_of,
)
from dxecon.synthesis.models.latent_class.quantities import prevalence_keys
from dxecon.synthesis.models.network.comparison import ComparativeFit

NAMES = {
    "common": "Latent class model",
    "hierarchical": "Hierarchical latent class model (Model 4)",
    "network": "Network latent class model (Model 5)",
}
HOW = {
    "common": "Every study has the same accuracy",
    "hierarchical": "Each test's accuracy varies between studies by itself",
    "network": "A study's level of accuracy is shared by its tests",
}
RANKS = (0.5, 0.025, 0.975)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LatentClassFit(ComparativeFit):
    """Tests' accuracy where nobody's true state need be known."""

    kind = "classes"

    studies: LatentClassData
    options: LatentClassOptions
    study_prevalence: pd.DataFrame  # a column for each study, and a row for each row of `draws`
    study_accuracy: pd.DataFrame | None = None  # for each study, test and side, where it varies
    pattern_checks: pd.DataFrame
    pair_checks: pd.DataFrame
    study_checks: pd.DataFrame
    anchor: str = ""  # the test that labels the classes, by doing better than chance
    parameter_count: int
    jacobian_rank: int
    p_value: float | None = None  # posterior predictive, or of the deviance
    deviance: float | None = None  # by maximum likelihood
    degrees_of_freedom: int | None = None

    @cached_property
    def design(self) -> Design:
        """The parameters that the studies share, and which of them are fixed."""
        return design_of(self.studies.tests, self.options)

    @property
    def compared_tests(self) -> tuple[str, ...]:
        return self.design.compared

    @property
    def _form(self) -> str:
        return self.options.form_for(len(self.studies))

    @property
    def title(self) -> str:
        return NAMES[self._form]

    @property
    def accuracy_is_common(self) -> bool:
        return self._form == "common"

    @property
    def identified(self) -> bool:
        """Whether the data could fix every parameter, were accuracy the same in all studies."""
        return bool(self.jacobian_rank == self.parameter_count)

    def study_table(self) -> pd.DataFrame:
        """Give each study's prevalence and, where it varies, its tests' shrunken accuracy.

        Returns
        -------
        pandas.DataFrame
            A row for each `study`, `test` and `quantity`, with its `estimate` and its `lower` and
            `upper` 95% limits.
        """
        names, tests = self.studies.names, self.studies.tests
        if self.method == "ml":
            limits = self.table.loc[prevalence_keys(names), COLUMNS[:3]].to_numpy()
        else:
            limits = _limits(self.study_prevalence)
        rows = [[name, "", "prevalence", *own] for name, own in zip(names, limits, strict=True)]
        if self.study_accuracy is not None:
            limits = _limits(self.study_accuracy).reshape(len(names), len(tests), 2, 3)
            free = self.studies.done[..., None] & np.isnan(self.design.fixed_accuracy)
            rows += [
                [names[study], tests[test], SIDES[side], *limits[study, test, side]]
                for study, test, side in np.argwhere(free)
            ]
        rows.sort(key=lambda row: names.index(row[0]))
        return pd.DataFrame(rows, columns=["study", "test", "quantity", *COLUMNS[:3]])

    def predictive_checks(self) -> dict[str, pd.DataFrame]:
        """Set the data beside replicates from the fit.

        Returns
        -------
        dict of pandas.DataFrame
            Three tables: `patterns`, of each pattern's count; `pairs`, of how far each two tests
            agree; and `studies`, of the deviance of each and, last, of all together.
        """
        return {
            "patterns": self.pattern_checks.copy(),
            "pairs": self.pair_checks.copy(),
            "studies": self.study_checks.copy(),
        }

    def prior_limits(self) -> dict[Key, Array]:
        """The median and 95% limits of each accuracy that has a prior of its own."""
        if self.method != "bayes":
            return {}
        design, link = self.design, LINKS[self.options.link]
        priors = priors_of(design, self.studies.names, self.options)
        return {
            design.keys[at]: quantiles(priors[name], link, np.array(RANKS))
            for at, name in zip(design.free_accuracies, shared_names(design), strict=False)
            if name in priors
        }

    def remarks(self) -> list[str]:
        return [*self._between_studies(), *self._within_people(), self._goodness()]

    def _between_studies(self) -> list[str]:
        options, mark = self.options, self.options.mark
        lines = [f"{HOW[self._form]}{mark('form')}."] if len(self.studies) > 1 else []
        if structure := structure_of(self.design, len(self.studies), options):
            lines[0] += (
                f" The link is {options.link}{mark('link')}, and prevalences are "
                f"{options.prevalences}{mark('prevalences')}."
            )
        if structure and structure.kind == "contrast":
            lines.append(
                f"Contrasts are {structure.shape}{mark('structure')}, against "
                f"{structure.tests[structure.baseline]}{mark('baseline')}."
            )
        return lines

    def _within_people(self) -> list[str]:
        design, anchor = self.design, self.anchor
        if group := [design.tests[at] for at in design.dependence.group]:
            lines = [f"A random effect joins {listed(group)}; `dependence` is its correlation."]
        elif design.terms:
            joined = listed(design.terms)
            lines = [f"A covariance joins {joined}; `dependence` is its share of its bound."]
        else:
            lines = ["Tests are independent given the true state (default)."]
        repeats = named_sets(design.tests, self.options.same_accuracy)
        lines += [f"{listed(same)} have one accuracy." for same in repeats]
        if fixed := [f"{design.name(at)} at {value:g}" for at, value in design.fixed]:
            lines.append(f"Fixed: {listed(fixed, most=50)}.")
        if anchor:
            lines.append(f"Labels are fixed by sensitivity + specificity > 1 for {anchor}.")
        if self.options.paper_priors:
            lines.append("As in the paper, every summary specificity is kept above 0.5.")
        return lines

    def _goodness(self) -> str:
        if self.method == "bayes":
            error = self.study_checks["mc_error"].iloc[-1]
            return f"Posterior predictive p-value {self.p_value:.3f} (MC error {error:.3f})."
        freedom = plural(self.degrees_of_freedom or 0, "degree")
        test = f"p-value {self.p_value:.3f}" if self.p_value is not None else "so fit is untested"
        return f"Deviance {self.deviance:.3f} on {freedom} of freedom, {test}."


def _limits(draws: pd.DataFrame) -> Array:
    return np.quantile(draws.to_numpy(), RANKS, axis=0).T


def finished(fit: LatentClassFit, rows: Rows, overall: Mapping[str, float]) -> LatentClassFit:
    """The fit with its table, by either method. `overall` has the rows that belong to no test."""
    design, rows = fit.design, rows | overall_rows(overall)
    fixed = dict(design.fixed)
    for at, source in enumerate(design.sources):
        if source in fixed:
            rows[design.keys[at]] = [fixed[source]]
    notes = [
        f"{test} does worse than chance. Check that 1 means a result that points to the condition."
        for test in design.tests
        if sum(rows[test, side][0] for side in SIDES) < 0.9
    ]
    return replace(fit, table=as_table(rows), notes=(*fit.notes, *notes))
