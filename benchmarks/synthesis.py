"""The bivariate model against JAGS and glmer

Rates are bulk effective draws a second of the slowest of the five parameters, under the same priors
and by the same estimator. dxecon is charged for the whole of `synthesize` with 10,000 draws, and
has the median of five seeds. JAGS is charged for its draws alone, not for compiling or burn-in, and
takes the best of three forms of the model for each review. Its four chains have from 500 to 10,000
draws each, the more the fewer the studies.

The reviews are every test in `../shared/data/studies`, with each study's middle cut-off where it
has several; the hard sets beside them; and simulated reviews with 20 to 500 people on each side of
a study. The SDs' prior is given, so that a review of three studies or fewer is fitted only once.

The lowest ratios are those of a few large studies. There the data pin down each study's effects, so
JAGS's centred form mixes well, and its cost falls with the number of studies. dxecon's does not.
With one study its draws are already nearly independent, so only its fixed cost is left to cut. In a
profile of that fit, over a third of the time goes on learning and drawing from the proposal, a
quarter on the density, and a quarter on reading, diagnostics and the table.

The bootstrap is of 2,000 refits of ten of the reviews. `glmer` starts each from the fit and skips
its derivatives. Its time is scaled up from a short loop, so those ratios are rough. It uses the
Laplace approximation, and dxecon nine nodes an axis or more for its last step.

Without `../shared`, the diabetes data and the simulated reviews are used alone.
"""

import statistics
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.measuring import CASES, SHARED, jags, need_r, run_r, sized, timed
from benchmarks.section import Section
from dxecon.synthesis import synthesize
from dxecon.synthesis.data.studies import CELLS, read_studies

REFITTED = (
    *("anticcp", "auditc", "bnp", "csf_dementia", "diabetes FPG", "diabetes HbA1c"),
    *("scheidler CT", "schuetz CT", "schuetz MRI", "telomerase"),
)
SIMULATED = (2, 3, 5, 7, 10, 20, 50, 200)  # studies
PRIORS = {"mean": "normal(0, 10)", "sd": "uniform(0, 5)"}  # as in jags.R; conjugate suits JAGS
SEEDS = range(1, 6)
REFITS = 2000


def reviews(folder: str) -> dict[str, pd.DataFrame]:
    """Each test of each file in a shared folder, with one row for each study."""
    paths = {path.stem: path for path in sorted((SHARED / folder).glob("*.csv"))}
    if folder == "studies":
        paths["diabetes"] = CASES / "diabetes" / "studies.csv"
    found = {}
    for name, path in paths.items():
        table = pd.read_csv(path).rename(columns=str.lower)
        if "threshold" in table and table["study"].duplicated().any():
            studies = table.sort_values("threshold").groupby("study")
            table = pd.concat([rows.iloc[[len(rows) // 2]] for _, rows in studies])
        for test, rows in table.groupby("test") if "test" in table else [("", table)]:
            found[f"{name} {test}".strip()] = read_studies(rows[["study", *CELLS]]).table
    return found


def simulated(studies: int) -> pd.DataFrame:
    rng = np.random.default_rng([7, studies])
    people = np.exp(rng.uniform(np.log(20), np.log(500), (2, studies))).astype(int)
    logits = rng.multivariate_normal([1.5, 2], [[0.5, -0.25], [-0.25, 0.8]], studies).T
    tp, tn = rng.binomial(people, expit(logits))
    cells = {"tp": tp, "fp": people[1] - tn, "fn": people[0] - tp, "tn": tn}
    return pd.DataFrame({"study": [f"Simulated {i + 1}" for i in range(studies)], **cells})


def against_jags(table: pd.DataFrame) -> dict[str, object]:
    fit = partial(synthesize, table, priors=PRIORS, cache=False)
    runs = [timed(partial(fit, seed=seed)) for seed in SEEDS]
    ours = statistics.median(fit.diagnostics["ess_bulk"].min() / seconds for seconds, fit in runs)
    length = min(max(20_000 // len(table), 500), 10_000)
    forms = jags("jags.R", table, sized(length, least=100))
    theirs, form = max((chains.sizes.min() / chains.seconds, chains.form) for chains in forms)
    return {
        "Studies": len(table),
        "Seconds": statistics.median(seconds for seconds, _ in runs),
        "dxecon": ours,
        "JAGS": theirs,
        "JAGS's best form": form,
        "Ratio": ours / theirs,
    }


def against_glmer(table: pd.DataFrame) -> dict[str, object]:
    ours, _ = timed(partial(synthesize, table, method="bootstrap", draws=REFITS, cache=False))
    loop = sized(10)
    theirs = float(run_r("glmer.R", table, loop)) * REFITS / loop
    return {"Bootstrap, seconds": ours, "glmer, seconds": theirs, "Ratio": theirs / ours}


def measure(section: Section) -> None:
    need_r("rjags", "lme4")
    real = reviews("studies")
    kinds = {
        "Review": real,
        "Hard set": reviews("hard"),
        "Simulated review": {f"of {studies}": simulated(studies) for studies in SIMULATED},
    }
    synthesize(real["diabetes FPG"], cache=False)  # imports are charged to neither side
    for kind, tables in kinds.items():
        if rows := [{kind: name, **against_jags(table)} for name, table in tables.items()]:
            section.table(rows)
            ratios = [row["Ratio"] for row in rows]
            if tables is real:
                section.at_least("Median ratio to JAGS on a review", statistics.median(ratios), 10)
            section.at_least(f"Lowest ratio to JAGS on a {kind.lower()}", min(ratios), 10)
    refitting = [{"Review": name, **against_glmer(real[name])} for name in REFITTED if name in real]
    section.table(refitting)
    section.at_least("Lowest ratio to glmer", min(row["Ratio"] for row in refitting), 30)
