"""Several tests of one mixed model under each target, as formulas that a decision model evaluates.

Each test has the values of the bivariate model, under its own name. A setting lies at one standard
normal deviate for each study effect, which all the tests share, so they move together between
settings as they do between studies.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dxecon.graph.evidence import Assay, Curve, Evidence
from dxecon.graph.streams import Array
from dxecon.synthesis.engines.design import cholesky_form
from dxecon.synthesis.evidence.request import Fitted, Request, formula_names, with_new_setting
from dxecon.synthesis.models.bivariate.comparison import doubt_shared_effects
from dxecon.synthesis.models.bivariate.handover import (
    NO_CURVE,
    ON_THE_CURVE,
    SPREADS,
    mixed_fit_at,
    predicting,
    refusing_vertical_curves,
)
from dxecon.synthesis.models.bivariate.layout import Layout
from dxecon.synthesis.models.bivariate.quantities import PARAMETERS, SIDES
from dxecon.synthesis.models.bivariate.result import MixedFit


def several_evidence(fitted: Fitted, request: Request) -> Evidence:
    layout, request = predicting(fitted, request)
    target, study = request.target(layout.studies.names)
    names, size = formula_names(layout.tests), layout.structure.effects
    cells = [(name, side) for name in names for side in SIDES]
    deviates = tuple(f"setting_{effect + 1}" for effect in range(size))
    columns = [f"{name}.{parameter}" for name in names for parameter in PARAMETERS]
    if study:
        columns += [f"{name}.study_logit_{side}" for name, side in cells]
    elif target != "mean":
        columns += [f"loading_{i + 1}_{j + 1}" for i in range(1, size) for j in range(i + 1)]

    def drawn(fit: MixedFit) -> dict[str, Array]:
        found = [layout.view(fit._natural, test, layout.point) for test in range(len(names))]
        if study:
            found.append(fit.study_draws(study).to_numpy())
        elif target != "mean":
            found.append(_loadings(layout, fit._natural))
        return dict(zip(columns, np.hstack(found).T, strict=True))

    def why_no_curve(fit: MixedFit) -> str:
        return NO_CURVE * (not all(map(fit._has_curve, range(len(names)))))

    accuracies = {}
    for cell, (name, side) in enumerate(cells):
        logit = f"{{e}}.{name}.{'study_' * bool(study)}logit_{side}"
        if target in ("predictive", "population"):
            i = cell % size + 1
            terms = (f"{{e}}.loading_{i}_{j} * {{e}}.setting_{j}" for j in range(1, i + 1))
            logit += (
                f" + {{e}}.{name}.sd_{side} * ({' + '.join(terms) if i > 1 else '{e}.setting_1'})"
            )
        accuracies[f"{name}.{side}"] = f"expit({logit})"
    assays = {}
    for test, name in enumerate(names):
        on_the_curve = ON_THE_CURVE.replace("{e}", f"{{e}}.{name}")
        curve = Curve("fpf", on_the_curve, "1 - {point}", layout.of_test(test).fpf_range)
        assays[layout.tests[test]] = Assay(f"{name}.sensitivity", f"{name}.specificity", curve)
    sampler, is_new = fitted.moved(_fit_at).sampler(drawn, why_no_curve), target == "predictive"
    sampler = refusing_vertical_curves(sampler, [f"{name}.sd_specificity" for name in names])
    return request.evidence(
        columns=(*columns, *deviates * is_new),
        sampler=with_new_setting(sampler, deviates) if is_new else sampler,
        assays=assays,
        accuracies=accuracies,
        formulas={
            f"{name}.slope": f"{{e}}.{name}.sd_sensitivity / {{e}}.{name}.sd_specificity"
            for name in names
        },
        settings=deviates if target == "population" else (),
        spreads=tuple(f"{name}.{spread}" for name in names for spread in SPREADS),
    )


def _fit_at(fit: MixedFit, at: Mapping[str, Any]) -> MixedFit:
    """How far to doubt the shared model's intervals depends on the covariates too."""
    fit = mixed_fit_at(fit, at)
    if fit.model != "shared":
        return fit
    doubt, is_warning = doubt_shared_effects(fit._layout)
    opening = doubt.partition(".")[0]  # which is the same whatever is found
    notes = [note for note in fit.notes if not note.startswith(opening)]
    facts = {**fit._facts, "remarks": [] if is_warning else [doubt]}
    return replace(fit, notes=(*notes, *[doubt] * is_warning), _facts=facts)


def _loadings(layout: Layout, natural: Array) -> Array:
    """The correlation matrix's Cholesky factor, but for its first entry, which is 1."""
    size = layout.structure.effects
    correlations = natural[:, layout.design.sds.stop :]
    return cholesky_form(np.hstack([np.ones((len(natural), size)), correlations]), size)[:, 1:]
