"""Direct beside indirect evidence, by splitting one comparison at a time.

After Dias et al. (2010), Stat Med 29:932. In the studies that have both tests, `test` is tied to
`against` by a contrast of its own, and those studies get a mean level of their own, so that only
differences within them inform that contrast. All else in the network gives the indirect estimate.
"""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from dxecon.graph.streams import Array, monte_carlo_error, stream
from dxecon.parallel import ahead, take
from dxecon.synthesis.cache import cached_fit, is_cached
from dxecon.synthesis.catalogue import family_of
from dxecon.synthesis.data.studies import Studies
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.engines.samplers.nuts import Effort, Nuts
from dxecon.synthesis.engines.samplers.sampling import sample
from dxecon.synthesis.estimates import COLUMNS, as_table, medians, overall_rows
from dxecon.synthesis.models.network.choices import NetworkOptions, priors_of, structure_of
from dxecon.synthesis.models.network.comparison import DIFFERENCES, against
from dxecon.synthesis.models.network.graph import connected_parts, head_to_head, shared_studies
from dxecon.synthesis.models.network.model import data_and_settings, network_model
from dxecon.synthesis.record import FitRecord

logger = logging.getLogger(__name__)

EFFORT = Effort(shortest=3_000, warm_up=200)
SOURCES = ("direct", "indirect", "network")
Pair = tuple[str, str]


def splittable(studies: Studies) -> list[Pair]:
    """Pairs with both kinds of evidence, the most compared first, each commoner test second."""
    shared = shared_studies(studies.table, studies.tests)
    tests = sorted(studies.tests, key=lambda test: -shared.loc[test, test])
    pairs = [(b, a) for a, b in combinations(tests, 2) if 0 < shared.loc[a, b] < shared.loc[b, b]]
    return sorted(pairs, key=lambda pair: -shared.loc[pair])


def consistency(
    studies: Studies,
    options: NetworkOptions,
    draws: pd.DataFrame,
    splits: dict[str, pd.DataFrame],
    pairs: list[Pair],
) -> pd.DataFrame:
    """Each pair's split beside the network's `draws`. A new split is added to `splits`."""
    names, rows = {pair: "{}_{}".format(*map(studies.tests.index, pair)) for pair in pairs}, []
    for pair, made in _splits(studies, options, [p for p in pairs if names[p] not in splits]):
        splits[names[pair]] = made.table.assign(passed=made.passed)
    for pair in pairs:
        kept = splits[names[pair]]
        split, passed = kept.drop(columns="passed"), kept["passed"].all()
        network = against(draws, *pair)
        whole = as_table(medians({("network", name): network[name] for name in DIFFERENCES}))
        table = pd.concat([split, whole])
        apart = head_to_head(studies.table, *pair) & (studies.table["test"] == pair[0])
        others = shared_studies(studies.table[~apart], studies.tests)
        joined = any({*pair} <= {*part} for part in connected_parts(others))
        about = [*pair, int(apart.sum()), "other tests" if joined else "separate studies"]
        for name in DIFFERENCES:
            p_value = table.loc[("", name), ["estimate", "mc_error"]]
            for source in SOURCES:
                rows.append([*about, name, source, *table.loc[source, name], *p_value, passed])
    head = ["test", "against", "direct_studies", "indirect_through", "quantity", "source"]
    return pd.DataFrame(rows, columns=[*head, *COLUMNS, "p_value", "p_value_mc_error", "passed"])


def _splits(
    studies: Studies, options: NetworkOptions, pairs: list[Pair]
) -> list[tuple[Pair, FitRecord]]:
    options = options.model_copy(update={"draws": EFFORT.shortest})
    marked = {pair: replace(studies, details={**studies.details, "split": pair}) for pair in pairs}
    jobs = {pair: partial(_split, marked[pair], options) for pair in pairs}
    new, found = [pair for pair in pairs if not is_cached(marked[pair], options)], []
    with ahead({pair: jobs[pair] for pair in new}):
        for at, pair in enumerate(pairs, start=1):
            logger.info("Splitting %s against %s (%d of %d)", *pair, at, len(pairs))
            make = partial(take, pair, jobs[pair])
            found.append((pair, cached_fit(marked[pair], options, make)))
    return found


def _split(studies: Studies, options: NetworkOptions) -> FitRecord:
    """A fit that holds only the split's estimates, for the cache to keep."""
    pair, link = studies.details["split"], LINKS[options.link]
    test, other = map(studies.tests.index, pair)
    structure, priors = structure_of(studies, options), priors_of(studies, options)
    data, settings = data_and_settings(studies, structure, priors, link, pair)

    def differences(kept: Mapping[str, Array]) -> dict[str, Array]:
        means, split = (kept[name].reshape(len(kept[name]), 2, -1) for name in ("means", "split"))
        base = means[..., other]
        tested = {"direct": base + split[..., 1], "indirect": means[..., test]}
        return {source: link.chance(x) - link.chance(base) for source, x in tested.items()}

    rng = stream(options.fit_seed, f"split {pair}")
    sampler = Nuts(network_model, data, settings=settings, effort=EFFORT)
    posterior = sample(sampler, draws=options.draws, rng=rng, report=differences)
    found = differences(posterior.draws)
    estimates = {
        (source, name): values[:, side]
        for source, values in found.items()
        for side, name in enumerate(DIFFERENCES)
    }
    higher = (1 + np.sign(found["direct"] - found["indirect"]).T) / 2
    p_values = zip(
        1 - abs(2 * higher.mean(axis=-1) - 1), 2 * monte_carlo_error(higher), strict=True
    )
    rows = medians(estimates) | overall_rows(dict(zip(DIFFERENCES, p_values, strict=True)))
    return family_of("network").result(
        studies=studies,
        options=options,
        table=as_table(rows),
        baseline=pair[1],
        **dict.fromkeys(("sample", "checks", "study_effects"), pd.DataFrame()),
        **posterior.verdict(),
    )
