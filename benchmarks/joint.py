"""The joint model against JAGS.

Margins and an odds ratio, on 11 studies of Wells score and D-dimer, under the same priors. dxecon
is charged for the whole of `synthesize` once a first fit of other counts has built the model, and
is judged by the slowest quantity that it reports. JAGS is charged for sampling alone, and is judged
by its slowest mean or SD.
"""

from functools import partial

import pandas as pd

from benchmarks.measuring import Rate, jags, need_r, peak_megabytes, shared, sized, timed
from benchmarks.section import Section
from dxecon.synthesis import synthesize
from dxecon.synthesis.engines.samplers.compiling import compile_model


def measure(section: Section) -> None:
    need_r("rjags")
    patterns = pd.read_csv(shared("patterns/dvt_wells_ddimer.csv"))
    fitted = partial(synthesize, model="joint", reference="dvt", cache=False)
    first, _ = timed(lambda: fitted(patterns.assign(count=patterns["count"] + 1)))
    seconds, fit = timed(lambda: fitted(patterns, seed=2))
    cells = pd.DataFrame(fit.studies.people[:, :-1, :-1, :-1].reshape(-1, 4).astype(int))
    section.samplers(
        Rate("dxecon", seconds, fit.diagnostics["ess_bulk"], first - seconds),
        [one.rate for one in jags("joint.R", cells, sized(10_000, least=100))],
        most_share=0.5,
    )
    section.at_most("Peak MB", peak_megabytes(), 2_000)
    section.at_most("Models built for the two fits", compile_model.cache_info().misses, 1)
