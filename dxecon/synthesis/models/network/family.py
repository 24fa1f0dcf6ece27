"""The network model: from checked studies to a `Fit`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from dxecon.errors import listed
from dxecon.graph.streams import Array
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.links import LINKS, Link
from dxecon.synthesis.engines.priors.defaults import FEW_STUDIES
from dxecon.synthesis.engines.samplers.nuts import Effort, Nuts
from dxecon.synthesis.engines.samplers.sampling import sample
from dxecon.synthesis.estimates import (
    SIDES,
    Rows,
    as_table,
    grouped_by_test,
    medians,
    numbered,
    overall_rows,
    thinned,
    worst_mixing,
)
from dxecon.synthesis.family import Family
from dxecon.synthesis.inputs import check_draws, stream_of
from dxecon.synthesis.models.network.checks import predictive_checks
from dxecon.synthesis.models.network.choices import (
    FORMS,
    NetworkOptions,
    informing,
    priors_of,
    structure_of,
)
from dxecon.synthesis.models.network.comparison import DIFFERENCES, pairwise
from dxecon.synthesis.models.network.handover import network_handover
from dxecon.synthesis.models.network.model import cell_order, data_and_settings, network_model
from dxecon.synthesis.models.network.reading import read_network
from dxecon.synthesis.models.network.result import NetworkFit
from dxecon.synthesis.models.network.structure import NetworkStructure

MOST_EFFECTS = 30_000_000  # draws times counts
EFFORT = Effort(warm_up=300)  # the coordinates leave little to adapt to


def fit_network(studies: Studies, options: NetworkOptions) -> NetworkFit:
    check_draws(studies, options.draws, each=2 * len(studies.table), most=MOST_EFFECTS)
    structure, priors = structure_of(studies, options), priors_of(studies, options)
    link = LINKS[options.link]
    counts = studies.table.to_csv(index=False, lineterminator="\n")
    rng = stream_of(options.fit_seed, "network", counts.encode())

    def judged(kept: Mapping[str, Array]) -> dict[str, Array]:
        found = _parameters(kept, structure, link)
        pairs = pairwise(found, structure.tests)
        return {name: found[name].to_numpy() for name in found if ".mean_" not in name} | {
            ".".join(key): values for key, values in pairs.items() if key[1] in DIFFERENCES
        }

    data, settings = data_and_settings(studies, structure, priors, link)
    sampler = Nuts(network_model, data, settings=settings, effort=EFFORT)
    posterior = sample(
        sampler, draws=options.draws, rng=rng, report=judged, advice=_advice(structure)
    )
    draws = _parameters(posterior.draws, structure, link)
    theta = posterior.draws["theta"][:, np.argsort(cell_order(studies))].reshape(len(draws), 2, -1)
    means = posterior.draws["means"].reshape(len(draws), 2, -1)
    new = link.chance(means + structure.new_study(draws, rng).swapaxes(1, 2))
    draws = draws.join(pd.DataFrame(_by_test(structure, "predictive_", new)))
    checks, measures = predictive_checks(studies, theta, new, link, rng)
    measures |= worst_mixing(posterior.diagnostics)
    return NetworkFit(
        studies=studies,
        table=as_table(_estimates(draws, structure) | overall_rows(measures)),
        priors=priors.table(brief=True),
        options=options,
        sample=draws,
        checks=checks,
        study_effects=numbered(thinned(theta, options.draws).astype(np.float32)),
        baseline=studies.details["baseline"],
        **posterior.verdict(*_thin_evidence(studies, structure)),
    )


def _parameters(kept: Mapping[str, Array], structure: NetworkStructure, link: Link) -> pd.DataFrame:
    means = kept["means"].reshape(-1, 2, len(structure.tests))
    return pd.DataFrame(
        _by_test(structure, "", link.chance(means))
        | _by_test(structure, "mean_", means)
        | dict(zip(structure.sds, kept["sds"].T, strict=True))
        | dict(zip(structure.correlations, kept["r"].T, strict=False))
    )


def _by_test(structure: NetworkStructure, prefix: str, values: Array) -> dict[str, Array]:
    """Columns from (draw, side, test)."""
    return {
        f"{test}.{prefix}{side}": values[:, which, at]
        for at, test in enumerate(structure.tests)
        for which, side in enumerate(SIDES)
    }


def _estimates(draws: pd.DataFrame, structure: NetworkStructure) -> Rows:
    accuracy = [f"{prefix}{side}" for prefix in ("", "predictive_") for side in SIDES]
    columns = {(test, name): f"{test}.{name}" for test in structure.tests for name in accuracy}
    for column in structure.spreads:
        test, _, name = column.rpartition(".")
        columns[test, name] = column
    quantities = {key: draws[column].to_numpy() for key, column in columns.items()}
    return grouped_by_test(medians(quantities | pairwise(draws, structure.tests)))


def _thin_evidence(studies: Studies, structure: NetworkStructure) -> list[str]:
    thin = [name for name in structure.sds if informing(studies, name) <= FEW_STUDIES]
    note = (
        f"{FEW_STUDIES} studies or fewer inform {listed(thin, most=6)}, so the priors of these SDs "
        "drive the width of the intervals. Try others, and compare."
    )
    return [note] if thin else []


def _advice(structure: NetworkStructure) -> str:
    simplest = "diagonal" if len(structure.tests) == 2 else "exchangeable"
    advice = 'Try narrower priors, such as "sd=halfnormal(1)" and "correlation=lkj(2)"'
    if structure.kind != "separate" and structure.shape not in ("exchangeable", simplest):
        advice += f", or the structure {simplest!r}"
    return f"{advice}, or leave out tests that have few studies."


FAMILIES = {
    "network": Family(
        options=NetworkOptions,
        methods=("bayes",),
        samplers=("auto", "nuts"),
        data=Studies,
        result=NetworkFit,
        read=read_network,
        fit=fit_network,
        handover=network_handover,
        allowed={"form": FORMS, "link": LINKS},
        choices=("form", "link", "paper_priors"),
    )
}
