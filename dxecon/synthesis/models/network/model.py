"""The PyMC model of every form of network, and its data."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array, Integers
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.links import LINKS, Link
from dxecon.synthesis.engines.priors.choice import Chosen, Priors
from dxecon.synthesis.engines.priors.defaults import CONTRAST_PRIOR
from dxecon.synthesis.engines.priors.pymc_terms import grouped, log_density, variable
from dxecon.synthesis.engines.tape import Tensor
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.network.graph import head_to_head
from dxecon.synthesis.models.network.structure import NetworkStructure


def network_model(
    data: Mapping[str, Tensor],
    cells: int,
    link_name: str,
    mean_priors: tuple[Chosen | None, ...],
    combined_priors: tuple[Chosen, ...],
    sd_priors: tuple[Chosen, ...],
    correlation_priors: tuple[Chosen, ...],
) -> dict[str, Tensor]:
    """Means run over the tests' sensitivities and then their specificities."""
    import pymc as pm
    import pytensor.tensor as pt

    from dxecon.synthesis.engines.tape.tracing import Kernel
    from dxecon.synthesis.models.network.kernel import by_address

    link = LINKS[link_name]
    means = variable("means", mean_priors, link=link, initval=data["start"])
    for prior, at in grouped(combined_priors).items():
        combined = (data[f"combinations_{at[0]}"] * means).sum(axis=-1)
        pm.Potential(f"combined_{at[0]}", log_density(prior, combined, link))
    sds = variable("sds", sd_priors, initval=0.5)
    correlations = variable("r", correlation_priors) if correlation_priors else pt.zeros(1)
    # These act only when a comparison is split, so that one compiled model serves for that too.
    split = variable("split", CONTRAST_PRIOR, 4)
    x = pm.Flat("x", shape=cells)
    arguments = pt.concatenate([means, split, sds, correlations, x])
    results = Kernel(by_address, cells)(arguments, data["numbers"], data["integers"])
    pm.Potential("studies", results[-1])
    theta = results[:-1]
    return {"means": means, "sds": sds, "r": correlations, "theta": theta, "split": split}


def data_and_settings(
    studies: Studies,
    structure: NetworkStructure,
    priors: Priors,
    link: Link,
    split: tuple[str, str] | None = None,
) -> tuple[dict[str, Array | Integers], tuple[Hashable, ...]]:
    """The data and settings of `network_model`, with one test split from another if asked."""
    from dxecon.synthesis.models.network.kernel import pack

    tests, test, order = structure.tests, studies.test_positions, cell_order(studies)
    count, total = counts_of(studies)
    anchor, extra = test, np.zeros((2, len(test)))
    if split:
        both = head_to_head(studies.table, *split).to_numpy()
        apart = both & (test == tests.index(split[0]))
        anchor, extra = np.where(apart, tests.index(split[1]), test), np.array([both, apart])
    cells = np.array([count, total, *normal_approximation(count, total, link)]).reshape(4, -1)
    cells = np.vstack([cells, np.tile(extra, 2)])[:, order]
    places = np.array([np.concatenate([at, len(tests) + at]) for at in (test, anchor)])[:, order]
    ends = 2 * np.cumsum([0, *studies.table.groupby("study", sort=False).size()])
    numbers, integers = pack(structure, link.name, cells, places, ends)
    pooled = np.array([[np.bincount(test, side) for side in values] for values in (count, total)])
    start = normal_approximation(pooled[0], pooled[1], link)[0].ravel()
    data: dict[str, Array | Integers] = {"numbers": numbers, "integers": integers, "start": start}
    combined = _combined(structure, priors)
    combined_priors = tuple(priors[name] for name in combined)
    for at in grouped(combined_priors).values():
        data[f"combinations_{at[0]}"] = np.array(list(combined.values()))[at]
    return data, (
        len(order),
        link.name,
        tuple(priors.get(f"{name}.mean_{side}") for side in SIDES for name in tests),
        combined_priors,
        *(tuple(priors[name] for name in kind) for kind in (structure.sds, structure.correlations)),
    )


def cell_order(studies: Studies) -> Integers:
    """The order in which the model has the cells of a flattened (side, row) array."""
    return np.argsort(np.tile(pd.factorize(studies.table["study"])[0], 2), kind="stable")


def counts_of(studies: Studies) -> tuple[Array, Array]:
    """The people rightly classed, and all people, each as (side, row)."""
    counts = studies.counts
    return counts.correct[:, 0], counts.total[:, 0]


def normal_approximation(count: Array, total: Array, link: Link) -> tuple[Array, Array]:
    """An estimate on the link's scale and its precision. These guide the sampler, and no more."""
    chance = (count + 0.5) / (total + 1)
    estimate = link.scale(chance)
    return estimate, total * np.exp(2 * link.log_slope(estimate)) / (chance * (1 - chance))


def _combined(structure: NetworkStructure, priors: Priors) -> dict[str, Array]:
    """The weights on the means of the mean level M and each contrast nu, where it has a prior."""
    unit = np.eye(len(structure.tests))
    weights = {"mean": unit.mean(axis=0)} | {
        f"{test}.contrast": row - unit[structure.baseline]
        for test, row in zip(structure.tests, unit, strict=True)
    }
    return {
        f"{name}_{side}": np.kron(np.eye(2)[at], row)
        for name, row in weights.items()
        for at, side in enumerate(SIDES)
        if f"{name}_{side}" in priors
    }
