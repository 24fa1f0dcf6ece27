"""The priors of the model's parameters. The defaults are those of NICE DSU's TSD 25."""

from collections.abc import Mapping

import pandas as pd

from dxecon.errors import InputError
from dxecon.synthesis.cutoffs.likelihood import LOG_SCALES
from dxecon.synthesis.cutoffs.structures import CORRELATIONS, MEANS, POWER, SDS, STRUCTURES, Model
from dxecon.synthesis.prior_choice import as_prior, choose_priors
from dxecon.synthesis.priors import FEW_STUDIES, LKJ, Prior

WIDE_SD, SPARSE_SD = "uniform(0, 5)", "halfnormal(1)"
# Where no study has two cut-offs, a vague prior puts nearly all its weight on a flat curve.
SPARSE_LOG_SCALE = "normal(-1, 1)"
# Each of these names the parameter of both groups.
PAIRS = ("mean_location", "mean_log_scale", "sd_location", "sd_log_scale")


def choose(model: Model, given: Mapping[str, str]) -> tuple[dict[str, Prior], pd.DataFrame]:
    """The prior of each of the model's parameters, and the table of them that a fit shows."""
    chosen = choose_priors(given, _defaults(model))
    shared = dict.fromkeys(model.slope_names, "effect")
    if model.structure == "full":
        shared |= dict.fromkeys(CORRELATIONS, "correlation")
    priors = {name: as_prior(chosen[shared.get(name, name)].text) for name in model.names}
    if model.structure == "full":
        prior = as_prior(text := chosen["correlation"].text)
        # Uniform correlations, kept where they make a correlation matrix, are lkj(1).
        if not isinstance(prior, LKJ) and (prior.family, prior.support) != ("uniform", (-1, 1)):
            raise InputError(
                f"The prior for correlation is {text!r}, but the six correlations of the full "
                "structure need a joint prior. Write one like lkj(2), or use `restricted`."
            )
    return priors, _with_pairs_merged(chosen.table())


def _with_pairs_merged(table: pd.DataFrame) -> pd.DataFrame:
    """One row, under a name of PAIRS, where both groups have the same prior."""
    stems = table["parameter"].str.rpartition("_")[0]
    merged = table.assign(parameter=stems.where(stems.isin(PAIRS), table["parameter"]))
    alike = merged.duplicated(keep=False)
    return table.mask(alike, merged, axis=0).drop_duplicates(ignore_index=True)


def sparse_sds(model: Model) -> list[str]:
    """The SDs of which few studies say anything. A study's own scale needs two cut-offs."""
    informed = [model.data.studies] * 2 + [model.data.studies_with_several_cutoffs] * 2
    return [
        name
        for name, studies in zip(SDS[: model.varying], informed, strict=False)
        if studies <= FEW_STUDIES or lacks_scales(model)
    ]


def lacks_scales(model: Model) -> bool:
    return not model.data.studies_with_several_cutoffs


def _defaults(model: Model) -> dict[str, str]:
    full, sparse = model.structure == "full", sparse_sds(model)
    vague = "normal(0, 100)" if full else "normal(0, 31.6)"
    defaults = dict.fromkeys([*MEANS, *["effect"] * bool(model.covariates)], vague)
    defaults |= {name: SPARSE_SD if name in sparse else WIDE_SD for name in SDS[: model.varying]}
    if lacks_scales(model):
        defaults |= dict.fromkeys(MEANS[LOG_SCALES], SPARSE_LOG_SCALE)
    if full:
        defaults["correlation"] = "lkj(1)"
    else:
        defaults |= dict.fromkeys(STRUCTURES[model.structure].correlations, "uniform(-1, 1)")
    return defaults | ({POWER: "uniform(-3, 3)"} if model.box_cox else {})
