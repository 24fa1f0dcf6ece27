"""The priors of the bivariate model and of its extensions to several tests and cut-offs."""

from collections.abc import Mapping

import pandas as pd

from dxecon.synthesis.engines.design import Design
from dxecon.synthesis.engines.priors.choice import Priors, choose_priors
from dxecon.synthesis.engines.priors.defaults import (
    FEW_STUDIES_SD,
    FLAT_MATRIX,
    UNIFORM_CORRELATION,
    WIDE_SD,
)
from dxecon.synthesis.engines.priors.reading import Prior, as_matrix_prior, as_prior

MEANS, SDS = ("mean_sensitivity", "mean_specificity"), ("sd_sensitivity", "sd_specificity")
MEAN = "logistic(0, 1)"  # which makes the chance uniform
EFFECT = "normal(0, 5)"  # of a category, or of one SD of a numeric covariate
NEEDS_A_MATRIX = (
    "that is for one correlation, and this model has a matrix of them. Try lkj(1), which is flat, "
    "or lkj(2), which leans towards 0"
)


def choose(given: Mapping[str, str], *, design: Design, few_studies: bool = False) -> Priors:
    """Each kind of parameter's prior, or an InputError for one at fault."""
    defaults = dict.fromkeys(MEANS, MEAN)
    defaults |= dict.fromkeys(SDS, FEW_STUDIES_SD if few_studies else WIDE_SD)
    defaults["correlation"] = FLAT_MATRIX if design.effects > 2 else UNIFORM_CORRELATION
    defaults |= {name: EFFECT for name in design.priors if name not in MEANS}
    priors = choose_priors(given, defaults, logits_only=True)
    _of_correlations(priors["correlation"].text, design)  # for its errors
    return priors


def prior_table(
    given: Mapping[str, str], *, design: Design, few_studies: bool = False
) -> pd.DataFrame:
    """The same, as in `Fit.priors`."""
    return choose(given, design=design, few_studies=few_studies).table()


def prior_texts(table: pd.DataFrame, design: Design) -> list[str]:
    """The prior of each coefficient and each SD, and last that of the correlations."""
    texts = dict(zip(table["parameter"].tolist(), table["prior"].tolist(), strict=True))
    sds = SDS * (design.effects // 2)
    return [texts[name] for name in (*design.priors, *sds, "correlation")]


def parse_priors(table: pd.DataFrame, design: Design) -> list[Prior]:
    """The same as distributions."""
    *texts, correlation = prior_texts(table, design)
    return [*map(as_prior, texts), _of_correlations(correlation, design)]


def _of_correlations(text: str, design: Design) -> Prior:
    return as_matrix_prior(text, otherwise=NEEDS_A_MATRIX) if design.effects > 2 else as_prior(text)
