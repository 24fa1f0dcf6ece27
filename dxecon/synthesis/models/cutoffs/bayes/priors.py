"""The priors of the model's parameters. Unless data are sparse, they are NICE DSU TSD 25's."""

from collections.abc import Mapping

import pandas as pd

from dxecon.synthesis.engines.priors.choice import choose_priors
from dxecon.synthesis.engines.priors.defaults import (
    FEW_STUDIES,
    FEW_STUDIES_SD,
    FLAT_MATRIX,
    UNIFORM_CORRELATION,
    WIDE_SD,
)
from dxecon.synthesis.engines.priors.reading import Prior, as_matrix_prior, as_prior
from dxecon.synthesis.models.cutoffs.likelihood import GROUPS
from dxecon.synthesis.models.cutoffs.structures import (
    CORRELATIONS,
    MEANS,
    POWER,
    SDS,
    STRUCTURES,
    CutoffModel,
)

FEW_SCALES = 5  # studies with several cut-offs, each of which shows a scale of its own
# With so few, a vague prior puts much of its weight on flat curves, and with none nearly all.
FEW_SCALES_PRIORS = {"mean_log_scale": "normal(-0.5, 1.5)", "sd_log_scale": "halfnormal(0.5)"}
NO_SCALES_PRIORS = {"mean_log_scale": "normal(-1, 1)", "sd_log_scale": "halfnormal(0.25)"}
NEEDS_A_MATRIX = (
    "the six correlations of the full structure need a joint prior. Write one like lkj(2), or use "
    "`restricted`"
)
# Each of these names the parameter of both groups.
PAIRS = ("mean_location", "mean_log_scale", "sd_location", "sd_log_scale")


def priors_of(
    model: CutoffModel, given: Mapping[str, str]
) -> tuple[dict[str, Prior], pd.DataFrame]:
    """The prior of each of the model's parameters, and the table of them that a fit shows."""
    chosen = choose_priors(given, _defaults(model))
    shared = dict.fromkeys(model.slope_names, "effect")
    if model.structure == "full":
        shared |= dict.fromkeys(CORRELATIONS, "correlation")
    priors = {name: as_prior(chosen[shared.get(name, name)].text) for name in model.names}
    if model.structure == "full":
        as_matrix_prior(chosen["correlation"].text, otherwise=NEEDS_A_MATRIX)  # for its error
    return priors, _with_pairs_merged(chosen.table())


def _with_pairs_merged(table: pd.DataFrame) -> pd.DataFrame:
    """One row, under a name of PAIRS, where both groups have the same prior."""
    stems = table["parameter"].str.rpartition("_")[0]
    merged = table.assign(parameter=stems.where(stems.isin(PAIRS), table["parameter"]))
    alike = merged.duplicated(keep=False)
    return table.mask(alike, merged, axis=0).drop_duplicates(ignore_index=True)


def for_sparse_data(model: CutoffModel) -> dict[str, str]:
    """The defaults that replace the vague ones where few studies inform a pair of parameters."""
    several = model.data.studies_with_several_cutoffs
    found: dict[str, str] = {}
    if several <= FEW_SCALES:
        found |= FEW_SCALES_PRIORS
    if not several:
        found |= NO_SCALES_PRIORS
    if model.data.studies <= FEW_STUDIES or not several:
        found["sd_location"] = FEW_STUDIES_SD
    return {pair: text for pair, text in found.items() if f"{pair}_healthy" in model.names}


def _defaults(model: CutoffModel) -> dict[str, str]:
    full = model.structure == "full"
    vague = "normal(0, 100)" if full else "normal(0, 31.6)"
    defaults = dict.fromkeys((*MEANS, "effect") if model.covariates else MEANS, vague)
    defaults |= dict.fromkeys(SDS[: model.varying], WIDE_SD)
    for pair, text in for_sparse_data(model).items():
        defaults |= {f"{pair}_{group}": text for group in GROUPS}
    if full:
        defaults["correlation"] = FLAT_MATRIX
    else:
        defaults |= dict.fromkeys(STRUCTURES[model.structure].correlations, UNIFORM_CORRELATION)
    return defaults | ({POWER: "uniform(-3, 3)"} if model.box_cox else {})
