"""Model 3 against JAGS.

Model 3 with exchangeable contrasts and the paper's priors, on 72 HPV triage studies of 10 tests.
The size is the least of any accuracy, difference, ratio, SD or correlation. dxecon is charged for
the whole of `synthesize` with 10,000 draws, once a first fit of other counts has built the model.
JAGS is charged for sampling alone, with its standard samplers and with its glm module.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.measuring import Rate, jags, need_r, peak_megabytes, shared, sized, timed
from benchmarks.section import Section
from dxecon import synthesize
from dxecon.synthesis.engines.samplers.compiling import compile_model
from dxecon.synthesis.engines.samplers.diagnostics import diagnose_columns
from dxecon.synthesis.estimates import SIDES
from dxecon.synthesis.models.network.comparison import pairwise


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


def measure(section: Section) -> None:
    need_r("rjags")
    studies = pd.read_csv(shared("studies/hpv_triage.csv")).rename(columns=str.lower)
    fitted = partial(synthesize, model="network", paper_priors=True, cache=False)
    diseased = studies["tp"] + studies["fn"]
    tp = np.random.default_rng(1).binomial(diseased, studies["tp"] / diseased)
    first, _ = timed(lambda: fitted(studies.assign(tp=tp, fn=diseased - tp)))
    seconds, fit = timed(lambda: fitted(studies))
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
    ours = Rate("dxecon", seconds, sizes(fit.draws, names), first - seconds)
    section.samplers(ours, theirs, most_share=0.2)
    section.at_most("Peak MB", peak_megabytes(), 2_000)
    section.at_most("Models built for the two fits", compile_model.cache_info().misses, 1)
    section.at_most("Largest gap between means, in JAGS's Monte Carlo errors", max(gaps), 6)
