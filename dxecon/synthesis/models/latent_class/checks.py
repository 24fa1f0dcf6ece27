"""Predictive checks: the data beside replicates of the same studies, drawn from the fit.

Gelman, Meng and Stern (1996), Stat Sinica 6:733. The discrepancy is the deviance, G^2 = 2 sum
count log(count / expected). A pair's phi shows dependence that the model lacks (Qu, Tan and Kutner
1996, Biometrics 52:797).
"""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from dxecon.errors import listed
from dxecon.graph.streams import Array
from dxecon.synthesis.engines.binomial import deviance_terms
from dxecon.synthesis.models.joint.contingency import phi
from dxecon.synthesis.models.latent_class.cells import NOT_DONE, Cells
from dxecon.synthesis.models.latent_class.common_form import CommonForm
from dxecon.synthesis.models.latent_class.data import LatentClassData
from dxecon.synthesis.models.latent_class.design import Design
from dxecon.synthesis.models.latent_class.likelihood import Dependence

REPLICATES = 2_000
MOST_COUNTS = 4_000_000
MISFIT = 0.01
MOST_REFITTED = 28  # pairs of tests, each of which takes one search for a maximum
AS_GOOD = 2.0  # log-likelihoods this close do not tell two pairs apart
SIGNS = {1: "+", 0: "-", NOT_DONE: "."}


class Checks(NamedTuple):
    patterns: pd.DataFrame
    pairs: pd.DataFrame
    studies: pd.DataFrame  # the deviance of each, and last of all together

    def doubts(
        self, p_value: float | None, data: LatentClassData, design: Design, mode: Array | None
    ) -> list[str]:
        """What to tell the analyst, given the p-value of the whole fit.

        `mode` has the parameters at their best, if the form is `common`.
        """
        if p_value is None or not p_value < MISFIT:
            return []
        size = "under 0.001" if p_value < 0.001 else f"{p_value:.3f}"
        note = f"The model fits the patterns poorly (p is {size}), so accuracy may be biased."
        excess = (self.pairs["observed"] - self.pairs["predicted"]) / self.pairs["sd"]
        if mode is not None and (best := _likeliest_pairs(data, design, mode)):
            pairs = listed((f"for {data.tests[a]} and {data.tests[b]}" for a, b in best), "or")
            note += f" Of the covariances that could be added, one {pairs} helps most."
            note += f" Try `dependent` for {'each pair in turn' if best[1:] else 'them'}."
        elif excess.max() > 1:
            pair = self.pairs["tests"][excess.idxmax()]
            note += f" {pair} agree more than it predicts, but other tests may be the cause."
            if not design.terms:
                note += " Try `dependent` for tests that work alike, or a random effect."
        return [f"{note} A reference or a fixed value may be wrong." if design.fixed else note]


def _likeliest_pairs(data: LatentClassData, design: Design, mode: Array) -> list[tuple[int, int]]:
    """The pair whose covariance raises the likelihood most, if beyond chance, and any as good.

    Residuals cannot tell: a fit absorbs a pair's dependence by overstating its accuracy, which
    leaves other pairs agreeing too much.
    """
    perfect = np.isin(design.fixed_accuracy, (0, 1)).all(axis=1)
    free = [at for at in np.flatnonzero(~perfect).tolist() if at not in design.dependence.tests]
    pairs = [pair for pair in combinations(free, 2) if data.together[pair]]
    if design.dependence.group or not 0 < len(pairs) <= MOST_REFITTED:
        return []

    def height(own: Design, start: Array) -> float:
        model = CommonForm(own, data.cells.observed)
        return model.maximize(model.angles(start)).value

    start = np.insert(mode, len(design.free), [0.1, 0.1])
    joined = (Dependence((*design.dependence.pairs, pair)) for pair in pairs)
    gains = np.array([height(replace(design, dependence=one), start) for one in joined])
    gains -= height(design, mode)
    # On 2 degrees of freedom a likelihood ratio's p-value is exp(-gain); Bonferroni's bound.
    if not gains.max() > np.log(len(pairs) / MISFIT):
        return []
    return [pair for pair, gain in zip(pairs, gains, strict=True) if gain > gains.max() - AS_GOOD]


def replicates_for(cells: Cells) -> int:
    return min(REPLICATES, MOST_COUNTS // len(cells.count))


def deviance(cells: Cells, counts: Array, expected: Array) -> Array:
    """Of each study, from counts as (cell, draw)."""
    return cells.by_study(deviance_terms(counts, expected))


def check(data: LatentClassData, chances: Array, rng: np.random.Generator) -> Checks:
    """`chances` has each cell's probability, as (cell, draw)."""
    cells = data.cells
    shares = chances * cells.done[:, None]
    shares /= cells.by_study(shares)[cells.study]
    expected = shares * cells.sizes[cells.study, None]
    drawn = np.vstack(
        [
            rng.multinomial(size, shares[cells.study == at].T).T
            for at, size in enumerate(cells.sizes)
        ]
    ).astype(float)
    observed = cells.count[:, None].astype(float)
    lower, upper = np.quantile(drawn, [0.025, 0.975], axis=1, method="inverted_cdf")
    patterns = pd.DataFrame(
        {
            "study": np.array(data.names)[cells.study],
            "pattern": ["".join(map(SIGNS.__getitem__, row)) for row in cells.results.tolist()],
            "observed": cells.count,
            "expected": expected.mean(axis=1),
            "lower": lower,
            "upper": upper,
        }
    )
    own, replicated = (deviance(cells, counts, expected) for counts in (observed, drawn))
    own, replicated = (np.vstack([one, one.sum(axis=0)]) for one in (own, replicated))
    p_values = (replicated >= own - 1e-9).mean(axis=1)
    studies = pd.DataFrame(
        {
            "study": [*data.names, "All"],
            "deviance": own.mean(axis=1),
            "replicated_deviance": replicated.mean(axis=1),
            "p_value": p_values,
            "mc_error": np.sqrt(p_values * (1 - p_values) / own.shape[1]),
        }
    )
    return Checks(patterns, _pairs(data, np.hstack([observed, drawn])), studies)


def _pairs(data: LatentClassData, counts: Array) -> pd.DataFrame:
    """Phi among all who had both tests. The first column of `counts` is the data."""
    rows, results = [], data.cells.results
    for a, b in combinations(range(len(data.tests)), 2):
        pair = results[:, [a, b]]
        table = [[counts[(pair == (i, j)).all(axis=1)].sum(axis=0) for j in (1, 0)] for i in (1, 0)]
        phis = phi(np.array(table))
        if (defined := ~np.isnan(phis))[0] and defined.sum() > 2:
            observed, *drawn = phis[defined]
            limits = np.quantile(drawn, [0.5, 0.025, 0.975])
            rows.append([f"{data.tests[a]} and {data.tests[b]}", observed, *limits, np.std(drawn)])
    names = ["observed", "predicted", "lower", "upper", "sd"]
    return pd.DataFrame(rows, columns=["tests", *names]).astype(dict.fromkeys(names, float))
