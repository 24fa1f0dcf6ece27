"""Two tests against glmer and JAGS.

The quadrivariate model on the 38 diabetes studies. dxecon is charged for the whole of `synthesize`,
and in full where a run goes past 5,000 effective draws. `glmer` is charged for its default fit
alone; each is the median of several. JAGS runs the centred form, and is charged for setting up and
for a short run, scaled up.

`glmer` uses the Laplace approximation. In a profile of dxecon's maximum likelihood, over a third
of the time is the search, and a fifth is the exact information on 625 nodes a study and the check
on 2,401. The rest is reading the table, 10,000 draws and the intervals. The whole fit takes a few
hundredths of a second, most of it in small calls to numpy and pandas.
"""

import statistics
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.measuring import CASES, EFFECTIVE, jags, need_r, peak_megabytes, run_r, sized, timed
from benchmarks.section import Section
from dxecon.synthesis import synthesize

PRIORS = {"mean": "normal(0, 10)"}  # as in the JAGS model; conjugate, which suits it


def measure(section: Section) -> None:
    need_r("rjags", "lme4")
    studies, repeats = pd.read_csv(CASES / "diabetes" / "studies.csv"), sized(9)
    fitted = partial(synthesize, studies, model="quadrivariate", cache=False)
    ml = statistics.median(timed(partial(fitted, method="ml"))[0] for _ in range(repeats))
    glmer = statistics.median(map(float, run_r("quadrivariate_glmer.R", studies, repeats).split()))
    times = []
    for seed in range(1, 1 + sized(3)):
        seconds, fit = timed(partial(fitted, priors=PRIORS, draws=30_000, seed=seed))
        times.append(seconds * max(1, EFFECTIVE / fit.diagnostics["ess_bulk"].min()))
    (peer,) = jags("quadrivariate_jags.R", studies, sized(2_000, least=100))
    jobs = {
        "Maximum likelihood, against glmer": (ml, glmer, 10),
        "5,000 effective draws, against JAGS": (
            statistics.mean(times),
            peer.setting_up + peer.rate.needed,
            2,
        ),
    }
    section.ratios("Peer", jobs)
    ours, sizes = fit.uncertainty.sample, fit.diagnostics["ess_bulk"].to_numpy()
    errors = ours.std(axis=0) * np.sqrt(1 / peer.sizes.to_numpy() + 1 / sizes)
    gap = (abs(ours.mean(axis=0) - peer.draws.mean().to_numpy()) / errors).max()
    section.at_most("Peak MB", peak_megabytes(), 1_500)
    section.at_most("Largest gap between the 14 posterior means, in Monte Carlo errors", gap, 4)
