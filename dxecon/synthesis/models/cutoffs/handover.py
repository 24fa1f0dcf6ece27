"""A marker's accuracy at any cut-off under each target, as formulas for a decision model.

Whatever the target, the evidence has a location and a log scale for each group, and the curve is a
formula of those. A new setting moves all four, by the factor of their covariance. An average over
settings needs only two deviates: no person is in both groups, so each group's outcomes rest on the
distribution of its own two effects alone.
"""

from dxecon.graph.evidence import Assay, Curve
from dxecon.graph.streams import Array
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.evidence.formulas import DEVIATES, SECOND_DEVIATE, correlated_deviate
from dxecon.synthesis.evidence.handover import Handover, LazyFit
from dxecon.synthesis.evidence.request import Target
from dxecon.synthesis.models.cutoffs.intervals import columns_of
from dxecon.synthesis.models.cutoffs.likelihood import EFFECTS, GROUPS
from dxecon.synthesis.models.cutoffs.one_test import CutoffOptions, at_covariates, model_of
from dxecon.synthesis.models.cutoffs.reading import cutoff_range
from dxecon.synthesis.models.cutoffs.result import GROUP_OF, CutoffFit, rises_with_location
from dxecon.synthesis.models.cutoffs.structures import OWN_SCALE, POWER, CutoffModel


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
    for side, group in GROUP_OF.items():
        location, rises = f"{{e}}.location_{group}", rises_with_location(side, positive)
        distance = f"{location} - {marker}" if rises else f"{marker} - {location}"
        accuracy[side] = f"expit(({distance}) / exp({{e}}.log_scale_{group}))"
    sides = accuracy["sensitivity"], accuracy["specificity"]
    curve = Curve("cutoff", *sides, cutoff_range(studies.table), positive)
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
