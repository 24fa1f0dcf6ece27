"""The bivariate model's accuracy under each target, as formulas that a decision model evaluates.

A setting lies at standard normal deviates (z1, z2). Its logit sensitivity is m_se + sd_se z1, and
its logit specificity is m_sp + sd_sp (r z1 + sqrt(1 - r^2) z2). Its curve is Rutter and Gatsonis's
(2001, Stat Med 20:2865) through that point: logit Se(fpf) = logit Se + k (logit fpf + logit Sp),
with k = sd_se / sd_sp.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dxecon.errors import listed
from dxecon.graph.distributions.joint_inputs import Sample, Sampler
from dxecon.graph.evidence import Assay, Curve, Evidence
from dxecon.graph.streams import Array
from dxecon.synthesis.evidence.request import Fitted, Request, with_new_setting
from dxecon.synthesis.models.bivariate.contrasts import tabulate
from dxecon.synthesis.models.bivariate.layout import Layout
from dxecon.synthesis.models.bivariate.quantities import PARAMETERS, SIDES
from dxecon.synthesis.models.bivariate.result import BivariateFit, MixedFit

LOGITS = ("logit_sensitivity", "logit_specificity")
SPREADS = ("sd_sensitivity", "sd_specificity")
STUDY_LOGITS = ("study_logit_sensitivity", "study_logit_specificity")
DEVIATES = ("setting_1", "setting_2")
_IN_A_SETTING = {
    "sensitivity": "expit({e}.logit_sensitivity + {e}.sd_sensitivity * {e}.setting_1)",
    "specificity": (
        "expit({e}.logit_specificity + {e}.sd_specificity * "
        "({e}.correlation * {e}.setting_1 + sqrt(1 - {e}.correlation^2) * {e}.setting_2))"
    ),
}
NO_CURVE = "an estimated SD is 0, so the summary curve has no slope. For a curve, use `bayes`."
ON_THE_CURVE = (
    "expit(logit({e}.sensitivity) + {e}.slope * (logit({point}) + logit({e}.specificity)))"
)


@dataclass(frozen=True)
class Parameters:
    """The bivariate model's parameters, or some of them: fitted, stored or published."""

    columns: tuple[str, ...]
    # Given a study's name, the draws have that study's shrunken logits too.
    sampler: Callable[[str | None], Sampler]
    test: str = ""
    studies: list[str] = field(default_factory=list)
    observed: tuple[float, float] | None = None


def predicting(fitted: Fitted, request: Request) -> tuple[Layout, Request]:
    """The model at the covariates asked for, and the request with them among its choices."""
    options, place = fitted.options, request.place / "at"
    with place.blame():
        layout = Layout(fitted.studies, options)
        if "fit" in request.given:  # reading the studies has warned of it otherwise
            layout.regression.point(options.at, warn_outside=True)
    choices = dict(request.choices)
    if request.target(layout.studies.names)[1]:
        if request.given.get("at"):
            raise place.error(
                "a study's own estimate is at that study's covariates. Remove `at`, or choose "
                "another target."
            )
    elif layout.point:
        choices["at"] = (layout.regression.describe(options.at), not options.at)
    if zeros := getattr(options, "zero", []):
        choices["zero"] = (listed(zeros), False)
    return layout, replace(request, choices=choices)


def mixed_fit_at(fit: MixedFit, at: Mapping[str, Any]) -> MixedFit:
    """The same estimates, with every summary at these covariates."""
    options: Any = fit._options.model_copy(update={"at": at})
    layout = Layout(fit.studies, options)
    margins, sample = fit._margins(layout.point), fit._parts["sample"].copy()
    sample[layout.new_study_names] = np.hstack([margin.new_study for margin in margins])
    table = tabulate(layout, margins, layout.point, {})
    return replace(
        fit,
        table=pd.concat([table, fit.table[~fit.table.index.isin(table.index)]]),
        alternative=fit.alternative and mixed_fit_at(fit.alternative, at),
        _options=options,
        _parts={**fit._parts, "sample": sample},
    )


def fitted_evidence(fitted: Fitted, request: Request) -> Evidence:
    studies = fitted.studies
    layout, request = predicting(fitted, request)

    def columns(study: str | None, fit: BivariateFit) -> dict[str, Array]:
        found = dict(zip(PARAMETERS, layout.view(fit._natural, 0, layout.point).T, strict=True))
        if study:
            found |= dict(zip(STUDY_LOGITS, fit.study_draws(study).to_numpy().T, strict=True))
        return found

    def why_no_curve(fit: BivariateFit) -> str:
        return NO_CURVE * (not fit._has_curve(0))

    def sampler(study: str | None) -> Sampler:
        return fitted.moved(mixed_fit_at).sampler(partial(columns, study), why_no_curve)

    parameters = Parameters(PARAMETERS, sampler, studies.test, studies.names, studies.fpf_range)
    return bivariate_evidence(parameters, request)


def refusing_vertical_curves(sampler: Sampler, divisors: Sequence[str]) -> Sampler:
    """The same draws, with no curve if one of these SDs of specificity is 0 in any of them.

    The slope is then infinite, and the formula would give a sensitivity of exactly 0 or 1.
    """

    def sample(draws: int, seed: int, name: str) -> Sample:
        found = sampler(draws, seed, name)
        vertical = np.any([found.columns[sd] == 0 for sd in divisors], axis=0)
        if found.why_no_curve or not vertical.any():
            return found
        some = "" if vertical.all() else f" in {vertical.sum():,} of {vertical.size:,} draws"
        why = (
            f"the SD of specificity is 0{some}, so the summary curve has no slope. For a curve, "
            "fit the studies by `bayes`."
        )
        return replace(found, why_no_curve=why)

    return sample


def bivariate_evidence(parameters: Parameters, request: Request) -> Evidence:
    target, study = request.target(parameters.studies)
    columns, sampler = parameters.columns, parameters.sampler(study)
    if target == "mean":
        accuracies = {side: f"expit({{e}}.logit_{side})" for side in SIDES if side not in columns}
    elif study:
        columns += STUDY_LOGITS
        accuracies = {side: f"expit({{e}}.study_logit_{side})" for side in SIDES}
    else:
        if missing := [name for name in (*SPREADS, "correlation") if name not in columns]:
            raise (request.place / "target").error(
                f"the target `{target}` needs the spread between studies. Add {listed(missing)}."
            )
        accuracies = _IN_A_SETTING
    if target == "predictive":
        columns, sampler = columns + DEVIATES, with_new_setting(sampler, DEVIATES)
    has_curve = set(SPREADS) <= set(columns)
    curve = Curve("fpf", ON_THE_CURVE, "1 - {point}", parameters.observed) if has_curve else None
    why_not = f"Its slope needs {listed(SPREADS)}, which this evidence lacks."
    return request.evidence(
        columns=columns,
        sampler=refusing_vertical_curves(sampler, ["sd_specificity"]) if has_curve else sampler,
        assays={parameters.test: Assay(*SIDES, curve, why_not)},
        accuracies=accuracies,
        formulas={"slope": "{e}.sd_sensitivity / {e}.sd_specificity"} if has_curve else {},
        settings=DEVIATES if target == "population" else (),
        spreads=SPREADS,
    )
