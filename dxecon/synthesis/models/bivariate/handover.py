"""A mixed model's parameters, for a decision model.

Each test has the values of the bivariate model, under its own name if there are several. A setting
then lies at one standard normal deviate for each study effect, which all the tests share, so they
move together between settings as they do between studies.
"""

from dataclasses import replace

import numpy as np

from dxecon.errors import listed
from dxecon.graph.streams import Array
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.design import cholesky_form
from dxecon.synthesis.evidence.bivariate import LOGITS, BivariateTest, bivariate_handover
from dxecon.synthesis.evidence.formulas import FIRST_DEVIATE, formula_names
from dxecon.synthesis.evidence.handover import Handover, LazyFit
from dxecon.synthesis.evidence.request import Target
from dxecon.synthesis.models.bivariate.layout import Layout, MixedOptions, QuadrivariateOptions
from dxecon.synthesis.models.bivariate.quantities import PARAMETERS
from dxecon.synthesis.models.bivariate.result import MixedFit

NO_CURVE = "an estimated SD is 0, so the summary curve has no slope. For a curve, use `bayes`."


def mixed_handover(
    studies: Studies, options: MixedOptions, target: Target, fit: LazyFit[MixedFit]
) -> Handover:
    layout = Layout(studies, options)
    tests, size = _tests(layout), layout.structure.effects
    has_loadings = target.in_a_setting and len(tests) > 1
    names = [test.prefix + parameter for test in tests for parameter in PARAMETERS]
    if target.study:
        names += [f"{test.prefix}study_{logit}" for test in tests for logit in LOGITS]
    elif has_loadings:
        names += [f"loading_{i + 1}_{j + 1}" for i in range(1, size) for j in range(i + 1)]

    def columns(fit: MixedFit) -> dict[str, Array]:
        found = [layout.view(fit.natural_draws, test, layout.point) for test in range(len(tests))]
        if target.study:
            found.append(fit.study_draws(target.study).to_numpy())
        elif has_loadings:
            found.append(_loadings(layout, fit.natural_draws))
        return dict(zip(names, np.hstack(found).T, strict=True))

    def why_no_curve(fit: MixedFit) -> str:
        return "" if all(map(fit.has_curve, range(len(tests)))) else NO_CURVE

    sampler = fit.sampler(columns, why_no_curve=why_no_curve)
    deviates = tuple(f"setting_{effect + 1}" for effect in range(size))
    handover = bivariate_handover(target, tests, names, sampler, deviates)
    if isinstance(options, QuadrivariateOptions) and options.zero:
        return replace(handover, choices={"zero": (listed(options.zero), False)})
    return handover


def _tests(layout: Layout) -> list[BivariateTest]:
    if not layout.pairs:
        return [BivariateTest(layout.studies.test, fpf_range=layout.studies.fpf_range)]
    size, effects = layout.structure.effects, [FIRST_DEVIATE]
    for i in range(2, size + 1):
        terms = (f"{{e}}.loading_{i}_{j} * {{e}}.setting_{j}" for j in range(1, i + 1))
        effects.append(f"({' + '.join(terms)})")
    return [
        BivariateTest(test, f"{name}.", layout.of_test(at).fpf_range, effects[2 * at % size :][:2])
        for at, (test, name) in enumerate(
            zip(layout.tests, formula_names(layout.tests), strict=True)
        )
    ]


def _loadings(layout: Layout, natural: Array) -> Array:
    """The correlation matrix's Cholesky factor, but for its first entry, which is 1."""
    size = layout.structure.effects
    correlations = natural[:, layout.design.sds.stop :]
    return cholesky_form(np.hstack([np.ones((len(natural), size)), correlations]), size)[:, 1:]
