"""The result of a latent class model."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dxecon.errors import listed, plural
from dxecon.graph.streams import Array
from dxecon.synthesis.assembly import Key, Rows, as_table, overall_rows
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.models.bivariate.summaries import COLUMNS
from dxecon.synthesis.models.latent_class.checks import Checks
from dxecon.synthesis.models.latent_class.data import LatentClassData
from dxecon.synthesis.models.latent_class.design import SIDES, Design
from dxecon.synthesis.models.latent_class.identify import Identification
from dxecon.synthesis.models.latent_class.options import (
    LatentClassOptions,
    design_of,
    named_sets,
    structure_of,
)
from dxecon.synthesis.models.latent_class.priors import priors_of, quantiles, shared_names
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
IN_THE_TABLE = ("log_likelihood", "min_ess", "max_rhat")


class LatentClassFit(ComparativeFit[LatentClassData, LatentClassOptions]):
    """Tests' accuracy where nobody's true state need be known."""

    _kind = "classes"

    @cached_property
    def _design(self) -> Design:
        return design_of(self.studies.tests, self._options)

    @property
    def _compared(self) -> tuple[str, ...]:
        return self._design.compared

    @property
    def _form(self) -> str:
        return self._options.form_for(len(self.studies))

    @property
    def _name(self) -> str:
        return NAMES[self._form]

    @property
    def identified(self) -> bool:
        """Whether the data could fix every parameter, were accuracy the same in all studies."""
        return bool(self._facts["rank"] == self._facts["parameters"])

    def study_table(self) -> pd.DataFrame:
        """Each study's prevalence and, where it varies, its tests' accuracy, with 95% limits."""
        names, tests = self.studies.names, self.studies.tests
        if self.method == "ml":
            limits = self.table.loc[prevalence_keys(names), COLUMNS[:3]].to_numpy()
        else:
            limits = _limits(self._parts["prevalence"])
        rows = [[name, "", "prevalence", *own] for name, own in zip(names, limits, strict=True)]
        if "accuracy" in self._parts:
            limits = _limits(self._parts["accuracy"]).reshape(len(names), len(tests), 2, 3)
            free = self.studies.done[..., None] & np.isnan(self._design.fixed_accuracy)
            rows += [
                [names[study], tests[test], SIDES[side], *limits[study, test, side]]
                for study, test, side in np.argwhere(free)
            ]
        rows.sort(key=lambda row: names.index(row[0]))
        return pd.DataFrame(rows, columns=["study", "test", "quantity", *COLUMNS[:3]])

    def predictive_checks(self) -> dict[str, pd.DataFrame]:
        """The data beside replicates from the fit, by `patterns`, `pairs` and `studies`."""
        return {name: self._parts[name].copy() for name in Checks._fields}

    def _prior_limits(self) -> dict[Key, Array]:
        """The median and 95% limits of each accuracy that has a prior of its own."""
        if self.method != "bayes":
            return {}
        design, link = self._design, LINKS[self._options.link]
        priors = priors_of(design, self.studies.names, self._options)
        return {
            design.keys[at]: quantiles(priors[name], link, np.array(RANKS))
            for at, name in zip(design.free_accuracies, shared_names(design), strict=False)
            if name in priors
        }

    def _remarks(self) -> list[str]:
        return [*self._between_studies(), *self._within_people(), self._goodness()]

    def _between_studies(self) -> list[str]:
        options = self._options

        def mark(key: str) -> str:
            return " (default)" * (not options.given(key))

        lines = [f"{HOW[self._form]}{mark('form')}."] * (len(self.studies) > 1)
        if structure := structure_of(self._design, len(self.studies), options):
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
        design, anchor = self._design, self._facts["anchor"]
        if group := [design.tests[at] for at in design.dependence.group]:
            lines = [f"A random effect joins {listed(group)}; `dependence` is its correlation."]
        elif design.terms:
            joined = listed(design.terms)
            lines = [f"A covariance joins {joined}; `dependence` is its share of its bound."]
        else:
            lines = ["Tests are independent given the true state (default)."]
        repeats = named_sets(design.tests, self._options.same_accuracy)
        lines += [f"{listed(same)} have one accuracy." for same in repeats]
        if fixed := [f"{design.name(at)} at {value:g}" for at, value in design.fixed]:
            lines.append(f"Fixed: {listed(fixed, most=50)}.")
        if anchor:
            lines.append(f"Labels are fixed by sensitivity + specificity > 1 for {anchor}.")
        if self._options.paper_priors:
            lines.append("As in the paper, every summary specificity is kept above 0.5.")
        return lines

    def _goodness(self) -> str:
        facts = self._facts
        if self.method == "bayes":
            error = self._parts["studies"]["mc_error"].iloc[-1]
            return f"Posterior predictive p-value {facts['p_value']:.3f} (MC error {error:.3f})."
        freedom = plural(facts["degrees_of_freedom"], "degree")
        test = f"p-value {facts['p_value']:.3f}" if "p_value" in facts else "so fit is untested"
        return f"Deviance {facts['deviance']:.3f} on {freedom} of freedom, {test}."


def _limits(draws: pd.DataFrame) -> Array:
    return np.quantile(draws.to_numpy(), RANKS, axis=0).T


def assemble(
    data: LatentClassData,
    design: Design,
    options: LatentClassOptions,
    identification: Identification,
    rows: Rows,
    draws: pd.DataFrame,
    parts: Mapping[str, pd.DataFrame],
    checks: Checks,
    overall: Mapping[str, float],
    *,
    anchor: str | None = None,
    notes: tuple[str, ...],
    **fields: Any,
) -> LatentClassFit:
    """The fit, by either method. Of `overall`, IN_THE_TABLE join `rows` and the rest are facts."""
    rows, fixed = dict(rows), dict(design.fixed)
    for at, source in enumerate(design.sources):
        if source in fixed:
            rows[design.keys[at]] = [fixed[source]]
    rows |= overall_rows({name: overall[name] for name in IN_THE_TABLE if name in overall})
    backwards = [test for test in design.tests if sum(rows[test, side][0] for side in SIDES) < 0.9]
    notes += tuple(
        f"{test} does worse than chance. Check that 1 means a result that points to the condition."
        for test in backwards
    )
    facts = {"anchor": anchor, "parameters": identification.parameters, "rank": identification.rank}
    return LatentClassFit(
        studies=data,
        table=as_table(rows),
        notes=notes,
        _options=options,
        _parts={"draws": draws, **parts, **checks._asdict()},
        _facts=facts | {name: x for name, x in overall.items() if name not in IN_THE_TABLE},
        **fields,
    )
