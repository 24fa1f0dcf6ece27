"""A marker's accuracy at any cut-off under each target, as formulas for a decision model.

Whatever the target, the evidence has a location and a log scale for each group, and the curve is a
formula of those. A new setting moves all four, by the factor of their covariance. An average over
settings needs only two deviates: no person is in both groups, so each group's outcomes rest on the
distribution of its own two effects alone.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dxecon.graph.evidence import Assay, Curve, Evidence
from dxecon.graph.streams import Array
from dxecon.synthesis.evidence.request import Fitted, Request, formula_names
from dxecon.synthesis.models.cutoffs.fitting import inverted_curves
from dxecon.synthesis.models.cutoffs.intervals import columns_of
from dxecon.synthesis.models.cutoffs.likelihood import EFFECTS, GROUPS
from dxecon.synthesis.models.cutoffs.one_test import at_covariates, model_of, regression_of
from dxecon.synthesis.models.cutoffs.reading import cutoff_range
from dxecon.synthesis.models.cutoffs.result import (
    ACCURACIES,
    SIDES,
    CutoffFit,
    accuracy_interval,
    rises_with_location,
)
from dxecon.synthesis.models.cutoffs.structures import OWN_SCALE, POWER, CutoffModel
from dxecon.synthesis.models.cutoffs.two_curves import TwoCurvesFit
from dxecon.synthesis.models.cutoffs.two_tests import CutoffRegression

DEVIATES = ("setting_1", "setting_2")


def fitted_evidence(fitted: Fitted, request: Request) -> Evidence:
    studies, positive = fitted.studies, fitted.options.positive
    model = model_of(studies, fitted.options)
    target, study = request.target(studies.names)
    request = _with_covariates(fitted, request, study)
    kind = "mean" if target == "population" else target
    formulas = {effect: f"{{e}}.{kind}_{effect}" for effect in EFFECTS}
    parameters = [name for name in model.names if name not in model.slope_names]
    names = tuple(dict.fromkeys([*parameters, *(f"{kind}_{effect}" for effect in EFFECTS)]))
    averaged = target == "population" and model.varying > 0
    if averaged:
        formulas |= _in_a_setting(model)

    def columns(fit: CutoffFit) -> dict[str, Array]:
        found = dict(at_covariates(fit._thinned("sample"), studies, fitted.options))
        if study:
            found |= columns_of(fit.study_draws(study).add_prefix("study_"))
        return {name: found[name] for name in names}

    marker = f"({{point}}^{{e}}.{POWER} - 1) / {{e}}.{POWER}" if model.box_cox else "log({point})"
    accuracy = {}
    for side, group in SIDES.items():
        location, rises = f"{{e}}.location_{group}", rises_with_location(side, positive)
        distance = f"{location} - {marker}" if rises else f"{marker} - {location}"
        accuracy[side] = f"expit(({distance}) / exp({{e}}.log_scale_{group}))"
    curve = Curve("cutoff", observed=cutoff_range(studies.table), positive=positive, **accuracy)
    return request.evidence(
        columns=names,
        sampler=fitted.moved(_fit_at).sampler(columns),
        assays={studies.test: Assay(None, None, curve)},
        formulas=formulas,
        settings=DEVIATES[: model.varying // 2] if averaged else (),
        spreads=tuple(f"spread_{group}" for group in GROUPS) if averaged else (),
    )


def _fit_at(fit: CutoffFit, at: Mapping[str, Any]) -> CutoffFit:
    """The same estimates, with every accuracy at these covariates."""
    options: Any = fit._options.model_copy(update={"at": at})
    moved, table = replace(fit, _options=options), fit.table.copy()
    for label, cutoff in fit._cutoffs.items():
        for name in ACCURACIES:
            row = accuracy_interval(moved._known, name, cutoff, fit._options.positive)
            table.loc[f"{name}@{label}"] = row
    notes = [note for note in fit.notes if note not in inverted_curves(fit.table)]
    return replace(moved, table=table, notes=(*notes, *inverted_curves(table)))


def _with_covariates(fitted: Fitted, request: Request, study: str | None) -> Request:
    regression, at = regression_of(fitted.studies, fitted.options), fitted.options.at
    if study and request.given.get("at"):
        raise (request.place / "at").error(
            f"{study} has covariates of its own. Remove `at`, or choose another target."
        )
    with (request.place / "at").blame():
        regression.point(at, warn_outside="fit" in request.given)
    if study or not regression.terms:
        return request
    return replace(request, choices={**request.choices, "at": (regression.describe(at), not at)})


def _in_a_setting(model: CutoffModel) -> dict[str, str]:
    formulas = {}
    for group in GROUPS:
        location, log_scale = f"location_{group}", f"log_scale_{group}"
        formulas[location] = f"{{e}}.mean_{location} + {{e}}.sd_{location} * {{e}}.setting_1"
        formulas[f"spread_{group}"] = f"{{e}}.sd_{location} / exp({{e}}.mean_{log_scale})"
        if model.varying > 2:
            own = {f"correlation_{group}", OWN_SCALE} & set(model.names)
            deviate = _correlated(own.pop()) if own else "{e}.setting_2"
            formulas[log_scale] = f"{{e}}.mean_{log_scale} + {{e}}.sd_{log_scale} * {deviate}"
    return formulas


def two_curves_evidence(fitted: Fitted, request: Request) -> Evidence:
    """Each test's logits are its summary line plus a `shift`, which the target decides."""
    lines = CutoffRegression(fitted.studies, fitted.options)
    target, study = request.target(fitted.studies.names)
    tests = formula_names(lines.tests)
    cells = [f"{test}.{{}}_{side}" for test in tests for side in SIDES]
    shifted, averaged = target in ("predictive", "study"), target == "population"
    kinds = ["logit", "slope", "sd", *["shift"] * shifted]
    names = [cell.format(kind) for kind in kinds for cell in cells]
    names += [f"correlation_{side}" for side in SIDES]

    def columns(fit: TwoCurvesFit) -> dict[str, Array]:
        natural, design = fit._natural, lines.design
        found = [natural[:, :4], lines.slopes(natural), natural[:, design.sds]]
        if shifted:
            found.append(fit.study_draws(study).to_numpy() if study else fit._new_study)
        found.append(natural[:, [design.correlation(2, 0), design.correlation(3, 1)]])
        return dict(zip(names, np.hstack(found).T, strict=True))

    formulas, assays = {}, {}
    for index, (test, name) in enumerate(zip(lines.tests, tests, strict=True)):
        marker = "log({point})" if lines.logged else "{point}"
        accuracy = {}
        for side in SIDES:
            own = f"{{e}}.{name}"
            logit = (
                f"{own}.logit_{side} + {own}.slope_{side} * ({marker} - {lines.centres[index]!r})"
            )
            accuracy[side] = f"expit({logit}{f' + {own}.shift_{side}' * (target != 'mean')})"
            if averaged:
                deviate = _correlated(f"correlation_{side}") if index else "{e}.setting_1"
                formulas[f"{name}.shift_{side}"] = f"{own}.sd_{side} * {deviate}"
        observed = cutoff_range(lines.of_test(index))
        curve = Curve("cutoff", observed=observed, positive=lines.positive[index], **accuracy)
        assays[test] = Assay(None, None, curve)
    return request.evidence(
        columns=tuple(names),
        sampler=fitted.sampler(columns, lambda fit: lines.wrong_way(fit._natural)),
        assays=assays,
        formulas=formulas,
        settings=DEVIATES if averaged else (),
        spreads=tuple(cell.format("sd") for cell in cells),
    )


def _correlated(r: str) -> str:
    """A deviate that has the correlation `r` with the first."""
    return f"({{e}}.{r} * {{e}}.setting_1 + sqrt(1 - {{e}}.{r}^2) * {{e}}.setting_2)"
