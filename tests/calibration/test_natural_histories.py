"""Posteriors of Markov models, against likelihoods that are written out here. All is simulated.

DXECON_CALIBRATIONS=300 runs the simulation-based calibration at the size that the manual reports.
"""

import os

import numpy as np
import pytest
from conjugate import model
from monte_carlo import mean_gap, misses
from posteriors import assert_agrees, on_grid
from scipy import special, stats

from dxecon import load_model

TWO_STEPS = """
format: 1
prevalence: 0.1
parameters:
  onset: beta(2, 10)
  surfacing: beta(2, 5)
markov:
  disease:
    cycles: 10
    states:
      well: {to: {hidden: onset, well: rest}}
      hidden: {to: {found: surfacing, hidden: rest}}
      found: {}
cohorts:
  natural: {markov: disease, start: well}
strategies: {Nothing: discharge, Everyone: treat}
outcomes:
  diseased: {treat: {cost: 1}, discharge: {cohort: natural}}
  healthy: {treat: {cost: 1}, discharge: {}}
settings: {draws: 4000}
calibration:
  parameters: [onset, surfacing]
  targets:
"""


def found_by(years, onset, surfacing):
    """It is the same with the two chances swapped, so targets cannot tell which step is slow."""
    return sum(
        onset * (1 - onset) ** (year - 1) * (1 - (1 - surfacing) ** (years - year))
        for year in range(1, years)
    )


@pytest.mark.parametrize(
    ("counts", "people", "span"),
    [({10: 1000}, 2000, (-2.7, 3.5)), ({2: 400, 10: 5370}, 10_000, (-2.5, 0.5))],
    ids=["ridge", "unequal modes"],
)
def test_a_model_file_agrees_with_a_fine_grid(tmp_path, counts, people, span):
    targets = [
        f"    by_{years}: {{value: 'share_in(natural.found, {years})', events: {n}, of: {people}}}"
        for years, n in counts.items()
    ]
    (path := tmp_path / "model.yaml").write_text(TWO_STEPS + "\n".join(targets))
    draws = load_model(path).structure.calibration.fitting().sampled().draws

    def log_likelihood(logits):
        chances = {years: found_by(years, *special.expit(logits)) for years in counts}
        return sum(
            n * np.log(chances[years]) + (people - n) * np.log1p(-chances[years])
            for years, n in counts.items()
        )

    def log_density(logits):
        priors = [2, 2] @ special.log_expit(logits) + [10, 5] @ special.log_expit(-logits)
        return priors + log_likelihood(logits)

    points, weights = on_grid(log_density, *span, 1000)
    if len(counts) == 2:
        assert 0.05 < weights @ (points[0] > points[1]) < 0.2
        assert weights @ (abs(points[0] - points[1]) < 0.5) < 1e-5  # the valley between them
    logits = special.logit(draws[["onset", "surfacing"]].to_numpy().T)
    assert_agrees(logits, points, weights, log_likelihood)


class Cancer:
    """Well, early, late and found, with onset and progression that change with each band of age."""

    YEARS = 3  # in a band
    SD = 0.7  # of each logit's prior

    def __init__(self, onsets, progressions, people):
        self.bands, self.people = onsets, people
        self.onsets = [f"onset_{band}" for band in range(onsets)]
        self.progressions = [f"progression_{band}" for band in range(progressions)]
        self.priors = dict.fromkeys(self.onsets, -4) | dict.fromkeys(self.progressions, -1.2)
        self.priors |= {"early_signs": -1.8, "late_signs": 0}
        self.centres = np.array(list(self.priors.values()))[:, None]

    def expected(self, chances):
        """(target, row): those found early and late in each band, and those hidden at the end."""
        named = dict(zip(self.priors, chances, strict=True))
        well, early, late = 1, 0, 0
        counts = np.zeros((2 * self.bands + 1, chances.shape[1]))
        for band in np.repeat(range(self.bands), self.YEARS):
            onset = well * named[self.onsets[band]]
            worse = early * named[self.progressions[min(band, len(self.progressions) - 1)]]
            found = (early - worse) * named["early_signs"], late * named["late_signs"]
            well -= onset
            early, late = early + onset - worse - found[0], late + worse - found[1]
            counts[2 * band : 2 * band + 2] += found
        counts[-1] = early + late
        return self.people * counts

    def log_likelihood(self, chances, events):
        expected = self.expected(chances)
        return events @ np.log(expected) - expected.sum(axis=0)

    def simulated(self, generator):
        """True chances from the priors, and what a registry would then count."""
        truth = special.expit(generator.normal(self.centres, self.SD))
        return truth, generator.poisson(self.expected(truth))[:, 0]

    def posterior(self, events, seed):
        moves = {
            "well": {"early": self._by_band(self.onsets)},
            "early": {"late": "worse", "found_early": "(1 - worse) * early_signs"},
            "late": {"found_late": "late_signs"},
        }
        states = {state: {"to": {**own, state: "rest"}} for state, own in moves.items()}
        end = self.bands * self.YEARS
        values = [
            f"entering(natural.found_{stage}, {start}, {start + self.YEARS})"
            for start in range(0, end, self.YEARS)
            for stage in ("early", "late")
        ] + [f"(share_in(natural.early, {end}) + share_in(natural.late, {end}))"]
        priors = {
            name: f"logitnormal(meanlogit={centre}, sdlogit={self.SD})"
            for name, centre in self.priors.items()
        }
        built = model(
            {
                f"count_{at}": {"value": f"{self.people} * {value}", "events": int(events[at])}
                for at, value in enumerate(values)
            },
            self.priors,
            priors | {"worse": self._by_band(self.progressions)},
            markov={"m": {"cycles": end, "states": states | {"found_early": {}, "found_late": {}}}},
            cohorts={"natural": {"markov": "m", "start": "well"}},
            settings={"draws": 2000, "seed": seed},
        )
        return built.structure.calibration.fitting().sampled()

    def _by_band(self, names, start=YEARS):
        if len(names) == 1:
            return names[0]
        return f"ifelse(time < {start}, {names[0]}, {self._by_band(names[1:], start + self.YEARS)})"


@pytest.mark.slow
def test_simulation_based_calibration_gives_uniform_ranks():
    """Talts et al. (2018), arXiv:1804.06788.

    The likelihood is ranked too, since draws from the prior would pass on the parameters alone.
    """
    cancer, generator, ranks = Cancer(2, 1, people=20_000), np.random.default_rng(1), []
    for seed in range(int(os.environ.get("DXECON_CALIBRATIONS", 12))):
        truth, events = cancer.simulated(generator)
        draws = cancer.posterior(events, seed).draws[list(cancer.priors)].to_numpy().T
        both = np.hstack([truth, draws])
        both = np.vstack([both, cancer.log_likelihood(both, events)])
        ranks.append((both[:, 1:] < both[:, :1]).mean(axis=1))
    ranks = np.array(ranks).T
    folded = abs(2 * ranks - 1)  # which shows intervals that are too narrow or too wide
    p_values = [stats.kstest(own, "uniform").pvalue for own in (*ranks, *folded)]
    print("p-values", np.round(p_values, 3), "cover of 95% intervals", (folded < 0.95).mean(axis=1))
    assert min(p_values) > 0.01 / len(p_values)


@pytest.mark.slow
def test_twenty_parameters_converge_to_what_a_plain_random_walk_finds():
    cancer, generator = Cancer(9, 9, people=10_000), np.random.default_rng(1)
    truth, events = cancer.simulated(generator)
    posterior = cancer.posterior(events, seed=1)
    assert len(posterior.diagnostics) == 20
    assert posterior.diagnostics["rhat"].max() < 1.01 and posterior.diagnostics["ess"].min() > 1000
    ours = special.logit(posterior.draws[list(cancer.priors)].to_numpy().T)

    def log_density(logits):
        priors = -0.5 * ((logits - cancer.centres) / cancer.SD) ** 2
        return priors.sum(axis=0) + cancer.log_likelihood(special.expit(logits), events)

    # Independent chains from the truth. Our draws only shape their steps, which biases nothing.
    theirs = np.repeat(special.logit(truth), 400, axis=1)
    heights, root = log_density(theirs), 0.3 * np.linalg.cholesky(np.cov(ours))
    for _ in range(3000):
        tried = theirs + root @ generator.standard_normal(theirs.shape)
        taken = (new := log_density(tried)) - heights > np.log(generator.random(len(heights)))
        theirs[:, taken], heights[taken] = tried[:, taken], new[taken]
    centre = theirs.mean(axis=1, keepdims=True)
    ours, theirs = (np.vstack([z, abs(z - centre), log_density(z)]) for z in (ours, theirs))
    exact = [{"mean": own.mean(), "mcse_mean": stats.sem(own)} for own in theirs]
    print(f"{posterior.evaluations:,} evaluations", posterior.diagnostics.describe())
    assert not misses(dict(enumerate(map(mean_gap, ours, exact))))
