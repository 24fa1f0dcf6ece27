"""Model 3 against JAGS.

Model 3 with exchangeable contrasts and the paper's priors, on 72 HPV triage studies of 10 tests.
The size is the least of any accuracy, difference, ratio, SD or correlation. dxecon is charged for
the whole of `synthesize` with 10,000 draws, once the model has been built for other counts.
JAGS is charged for sampling alone, with its standard samplers and with its glm module.

Setting up is that of the first fit on a machine: all that a new process spends up to its first
draws, imports included, with nothing in numba's or PyTensor's cache.
"""

import tempfile

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.measuring import Rate, jags, need_r, peak_megabytes, python, shared, sized, timed
from benchmarks.section import Section
from dxecon import synthesize
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.engines.samplers.compiling import compile_model
from dxecon.synthesis.engines.samplers.diagnostics import diagnose_columns
from dxecon.synthesis.engines.samplers.nuts import Effort, Nuts
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.network.choices import NetworkOptions, priors_of, structure_of
from dxecon.synthesis.models.network.comparison import pairwise
from dxecon.synthesis.models.network.model import data_and_settings, network_model
from dxecon.synthesis.models.network.reading import read_network


def sizes(draws: pd.DataFrame, tests: tuple[str, ...]) -> pd.Series:
    """Of the columns, and of every pair's differences and ratios."""
    pairs = {" ".join(key): values for key, values in pairwise(draws, tests).items()}
    return diagnose_columns(draws.join(pd.DataFrame(pairs)))["ess_bulk"]


def renamed(raw: pd.DataFrame, tests: pd.Index) -> pd.DataFrame:
    """JAGS's draws under dxecon's names."""
    draws = {"correlation": raw["rho"]}
    for k, side in enumerate(SIDES, start=1):
        draws |= {f"sd_{side}": raw[f"sigma[{k}]"], f"sd_contrast_{side}": raw[f"tau[{k}]"]}
        draws |= {f"{test}.{side}": expit(raw[f"mu[{j},{k}]"]) for j, test in enumerate(tests, 1)}
    return pd.DataFrame(draws)


def review() -> pd.DataFrame:
    return pd.read_csv(shared("studies/hpv_triage.csv")).rename(columns=str.lower)


def set_up() -> None:
    """Build the model for counts like the review's, and make one draw in each chain."""
    table, rng = review(), np.random.default_rng(1)
    diseased = table["tp"] + table["fn"]
    tp = rng.binomial(diseased, table["tp"] / diseased)
    options = NetworkOptions(model="network", paper_priors=True)
    studies = read_network(table.assign(tp=tp, fn=diseased - tp), options)
    chosen = structure_of(studies, options), priors_of(studies, options), LINKS[options.link]
    data, settings = data_and_settings(studies, *chosen)
    Nuts(network_model, data, settings=settings, effort=Effort(shortest=1, warm_up=5)).run(1, rng)


def measure(section: Section) -> None:
    need_r("rjags")
    studies = review()
    with tempfile.TemporaryDirectory() as empty:
        caches = {"NUMBA_CACHE_DIR": empty, "PYTENSOR_FLAGS": f"base_compiledir={empty}"}
        first = python("-c", "from benchmarks.network import set_up; set_up()", env=caches).seconds
    set_up()
    seconds, fit = timed(
        lambda: synthesize(studies, model="network", paper_priors=True, cache=False)
    )
    table, names, baseline = fit.studies.table, fit.studies.tests, fit.studies.details["baseline"]
    tests = pd.Index(sorted(names, key=lambda test: test != baseline))
    numbered = table.assign(
        study=pd.factorize(table["study"])[0] + 1, test=tests.get_indexer(table["test"]) + 1
    )
    theirs, gaps = [], []
    for one in jags("network.R", numbered, sized(1_000, least=100)):
        draws = renamed(one.draws, tests)
        theirs.append(one.rate._replace(sizes=sizes(draws, names)))
        errors = draws.std() / diagnose_columns(draws)["ess_bulk"] ** 0.5
        gaps.append(((draws.mean() - fit.draws[draws.columns].mean()) / errors).abs().max())
    ours = Rate("dxecon", seconds, sizes(fit.draws, names), first)
    section.samplers(ours, theirs, most_share=0.2)
    section.at_most("Seconds of setting up for the first fit on a machine", first, 20)
    section.at_most("Peak MB", peak_megabytes(), 2_000)
    section.at_most("Models built for the two fits", compile_model.cache_info().misses, 1)
    section.at_most("Largest gap between means, in JAGS's Monte Carlo errors", max(gaps), 6)
