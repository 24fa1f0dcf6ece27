"""The bivariate model against JAGS and glmer

Rates are bulk effective draws a second of the slowest of the five parameters, under the same priors
and by the same estimator. dxecon is charged for the whole of `synthesize` with 10,000 draws,
averaged over three seeds. JAGS is charged for its draws alone, not for compiling or burn-in, and
takes the best of three forms of the model for each review.

The bootstrap is of 2,000 refits. `glmer` starts each from the fit and skips its derivatives. Its
time is scaled up from a short loop, so those ratios are rough. It uses the Laplace approximation,
and dxecon nine nodes an axis or more for its last step.

Without the reviews in `../shared`, the diabetes data are used alone.
"""

import statistics
from functools import partial

import pandas as pd

from benchmarks.measuring import CASES, SHARED, jags, need_r, run_r, sized, timed
from benchmarks.section import Section
from dxecon.synthesis import synthesize
from dxecon.synthesis.data.studies import read_studies

STUDIES, DIABETES = SHARED / "studies", CASES / "diabetes" / "studies.csv"
REVIEWS = {
    "anticcp": (STUDIES / "anticcp.csv", None),
    "auditc": (STUDIES / "auditc.csv", None),
    "bnp": (STUDIES / "bnp.csv", None),
    "csf_dementia": (STUDIES / "csf_dementia.csv", None),
    "diabetes FPG": (DIABETES, "FPG"),
    "diabetes HbA1c": (DIABETES, "HbA1c"),
    "scheidler CT": (STUDIES / "scheidler.csv", "CT"),
    "schuetz CT": (STUDIES / "schuetz.csv", "CT"),
    "schuetz MRI": (STUDIES / "schuetz.csv", "MRI"),
    "telomerase": (STUDIES / "telomerase.csv", None),
}
PRIORS = {"mean": "normal(0, 10)"}  # as in jags.R; conjugate, which suits JAGS
SEEDS = (1, 2, 3)
REFITS = 2000


def against_jags(table: pd.DataFrame) -> dict[str, object]:
    fit = partial(synthesize, table, priors=PRIORS, cache=False)
    runs = [timed(partial(fit, seed=seed)) for seed in SEEDS]
    seconds = statistics.mean(seconds for seconds, _ in runs)
    ours = statistics.mean(fit.diagnostics["ess_bulk"].min() for _, fit in runs) / seconds
    forms = jags("jags.R", table, sized(2500, least=100))
    theirs, form = max((chains.sizes.min() / chains.seconds, chains.form) for chains in forms)
    return {
        "Studies": len(table),
        "Seconds": seconds,
        "dxecon": ours,
        "JAGS": theirs,
        "JAGS's best form": form,
        "Ratio": ours / theirs,
    }


def against_glmer(table: pd.DataFrame) -> dict[str, object]:
    ours, _ = timed(partial(synthesize, table, method="bootstrap", draws=REFITS, cache=False))
    loop = sized(20)
    theirs = float(run_r("glmer.R", table, loop)) * REFITS / loop
    return {"Bootstrap, seconds": ours, "glmer, seconds": theirs, "Ratio": theirs / ours}


def measure(section: Section) -> None:
    need_r("rjags", "lme4")
    tables = {
        name: read_studies(path, test=test).table
        for name, (path, test) in REVIEWS.items()
        if path.exists()
    }
    synthesize(tables["diabetes FPG"], cache=False)  # imports are charged to neither side
    sampling, refitting = (
        [{"Review": name, **against(table)} for name, table in tables.items()]
        for against in (against_jags, against_glmer)
    )
    section.table(sampling)
    section.table(refitting)
    ratios = [row["Ratio"] for row in sampling]
    section.at_least("Median ratio to JAGS", statistics.median(ratios), 10)
    section.at_least("Lowest ratio to JAGS", min(ratios), 3)
    section.at_least("Lowest ratio to glmer", min(row["Ratio"] for row in refitting), 30)
