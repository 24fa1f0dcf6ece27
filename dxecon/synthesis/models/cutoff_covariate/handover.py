"""Two tests' accuracy at any cut-off under each target, as formulas for a decision model."""

import numpy as np

from dxecon.graph.evidence import Assay, Curve
from dxecon.graph.streams import Array
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.evidence.formulas import (
    DEVIATES,
    FIRST_DEVIATE,
    correlated_deviate,
    formula_names,
)
from dxecon.synthesis.evidence.handover import Handover, LazyFit
from dxecon.synthesis.evidence.request import Target
from dxecon.synthesis.models.cutoff_covariate.design import CutoffRegression, TwoTestOptions
from dxecon.synthesis.models.cutoff_covariate.result import TwoCurvesFit
from dxecon.synthesis.models.cutoffs.reading import cutoff_range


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
        sides = accuracy["sensitivity"], accuracy["specificity"]
        curve = Curve("cutoff", *sides, observed, lines.positive[index])
        assays[test] = Assay(None, None, curve)
    return Handover(
        columns=tuple(names),
        sampler=fit.sampler(columns, why_no_curve=lambda fit: lines.wrong_way(fit.natural_draws)),
        assays=assays,
        formulas=formulas,
        deviates=DEVIATES if averaged else (),
        spreads=tuple(cell.format("sd") for cell in cells),
    )
