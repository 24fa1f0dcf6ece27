"""A marker's accuracy at any cut-off under each target, as formulas for a decision model.

Whatever the target, the evidence has a location and a log scale for each group, and the curve is a
formula of those. A new setting moves all four, by the factor of their covariance. An average over
settings needs only two deviates: no person is in both groups, so each group's outcomes rest on the
distribution of its own two effects alone.
"""

import numpy as np

from dxecon.graph.evidence import Assay, Curve
from dxecon.graph.streams import Array
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.evidence.formulas import (
    DEVIATES,
    FIRST_DEVIATE,
    SECOND_DEVIATE,
    correlated_deviate,
    formula_names,
)
from dxecon.synthesis.evidence.handover import Handover, LazyFit
from dxecon.synthesis.evidence.request import Target
from dxecon.synthesis.models.cutoffs.intervals import columns_of
from dxecon.synthesis.models.cutoffs.likelihood import EFFECTS, GROUPS
from dxecon.synthesis.models.cutoffs.one_test import CutoffOptions, at_covariates, model_of
from dxecon.synthesis.models.cutoffs.reading import cutoff_range
from dxecon.synthesis.models.cutoffs.result import (
    SIDES,
    CutoffFit,
    rises_with_location,
)
from dxecon.synthesis.models.cutoffs.structures import OWN_SCALE, POWER, CutoffModel
from dxecon.synthesis.models.cutoffs.two_curves import TwoCurvesFit
from dxecon.synthesis.models.cutoffs.two_tests import CutoffRegression, TwoTestOptions


def cutoff_handover(
    studies: Studies, options: CutoffOptions, target: Target, fit: LazyFit[CutoffFit]
) -> Handover:
    model, positive, study = model_of(studies, options), options.positive, target.study
    kind = "mean" if target.kind == "population" else target.kind
    formulas = {effect: f"{{e}}.{kind}_{effect}" for effect in EFFECTS}
    parameters = [name for name in model.names if name not in model.slope_names]
    names = tuple(dict.fromkeys([*parameters, *(f"{kind}_{effect}" for effect in EFFECTS)]))
    averaged = target.kind == "population" and model.varying > 0
    if averaged:
        formulas |= _in_a_setting(model)

    def columns(fit: CutoffFit) -> dict[str, Array]:
        found = dict(at_covariates(fit.thinned_sample(), studies, options))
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
    return Handover(
        columns=names,
        sampler=fit.sampler(columns),
        assays={studies.test: Assay(None, None, curve)},
        formulas=formulas,
        deviates=DEVIATES[: model.varying // 2] if averaged else (),
        spreads=tuple(f"spread_{group}" for group in GROUPS) if averaged else (),
    )


def _in_a_setting(model: CutoffModel) -> dict[str, str]:
    formulas = {}
    for group in GROUPS:
        location, log_scale = f"location_{group}", f"log_scale_{group}"
        formulas[location] = f"{{e}}.mean_{location} + {{e}}.sd_{location} * {{e}}.setting_1"
        formulas[f"spread_{group}"] = f"{{e}}.sd_{location} / exp({{e}}.mean_{log_scale})"
        if model.varying > 2:
            own = {f"correlation_{group}", OWN_SCALE} & set(model.names)
            deviate = correlated_deviate(own.pop()) if own else SECOND_DEVIATE
            formulas[log_scale] = f"{{e}}.mean_{log_scale} + {{e}}.sd_{log_scale} * {deviate}"
    return formulas


def two_curves_handover(
    studies: Studies, options: TwoTestOptions, target: Target, fit: LazyFit[TwoCurvesFit]
) -> Handover:
    """Each test's logits are its summary line plus a `shift`, which the target decides."""
    lines, study = CutoffRegression(studies, options), target.study
    tests = formula_names(lines.tests)
    cells = [f"{test}.{{}}_{side}" for test in tests for side in SIDES]
    shifted, averaged = target.kind in ("predictive", "study"), target.kind == "population"
    kinds = ["logit", "slope", "sd", "shift"] if shifted else ["logit", "slope", "sd"]
    names = [cell.format(kind) for kind in kinds for cell in cells]
    names += [f"correlation_{side}" for side in SIDES]

    def columns(fit: TwoCurvesFit) -> dict[str, Array]:
        natural, design = fit.natural_draws, lines.design
        found = [natural[:, :4], lines.slopes(natural), natural[:, design.sds]]
        if shifted:
            found.append(fit.study_draws(study).to_numpy() if study else fit.new_study_shifts)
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
            shift = "" if target.kind == "mean" else f" + {own}.shift_{side}"
            accuracy[side] = f"expit({logit}{shift})"
            if averaged:
                deviate = correlated_deviate(f"correlation_{side}") if index else FIRST_DEVIATE
                formulas[f"{name}.shift_{side}"] = f"{own}.sd_{side} * {deviate}"
        observed = cutoff_range(lines.of_test(index))
        curve = Curve("cutoff", observed=observed, positive=lines.positive[index], **accuracy)
        assays[test] = Assay(None, None, curve)
    return Handover(
        columns=tuple(names),
        sampler=fit.sampler(columns, why_no_curve=lambda fit: lines.wrong_way(fit.natural_draws)),
        assays=assays,
        formulas=formulas,
        deviates=DEVIATES if averaged else (),
        spreads=tuple(cell.format("sd") for cell in cells),
    )
