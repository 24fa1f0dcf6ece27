"""Calibration against a random walk.

The model is the `cdx2` case study, with four parameters and six targets. dxecon is charged for its
whole calibration with nothing cached, from the trial of the priors to the diagnostics of the case's
4,000 draws, and has the best of three goes. The peer is charged only for 2,000 effective draws.

The peer is a Metropolis random walk in the priors' normal scores. It is given the posterior's own
covariance, scaled by 2.38² / 4, and starts in the posterior, so it pays for no tuning or burn-in.
Its efficiency is measured in four long chains, whose means must agree with dxecon's, and its time
is scaled from the cost of a step.

The target is for the same density, which is the model's evaluator given one draw at a time. The
gain comes from sharing that evaluator's fixed cost among many draws, and not from fewer of them. In
the last row the density is written out for this one model in plain Python, with the same values.
"""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.measuring import CASES, sized, timed
from benchmarks.section import Section
from dxecon import load_model
from dxecon.decision.calibration.fitting import Fitting
from dxecon.synthesis.engines.samplers.diagnostics import diagnose

CASE = CASES / "cdx2"
WANTED, CHAINS, GOES = 2_000, 4, 3
PRIORS = {  # the centre and SD of each log, or of the last one's logit
    "r_die": (-3.06827, 0.11428),
    "r_recur": (-5.20716, 0.85030),
    "hr": (1.00462, 0.27360),
    "p_mets": (3.39617, 0.59947),
}
CENTRES, SDS = np.array(list(PRIORS.values())).T
# Free of disease, alive and not dead of cancer, as (share, people): without CDX2, and with it.
TARGETS = ((0.51, 6), (0.40, 6), (0.66, 66)), ((0.80, 64), (0.70, 70), (0.89, 89))

LogLikelihood = Callable[[np.ndarray], float]


def written_out() -> LogLikelihood:
    yearly = pd.read_csv(CASE / "mortality.csv", index_col="age")["rate"]
    monthly = [float(yearly[age]) / 12 for age in range(65, 70)]

    def log_likelihood(z: np.ndarray) -> float:
        r_die, r_recur, hr, odds = np.exp(CENTRES + SDS * z).tolist()
        total = 0.0
        for rate, targets in zip((r_recur * hr, r_recur), TARGETS, strict=True):
            recurs = -math.expm1(-rate) * odds / (1 + odds)
            well, ill, dead_of_cancer = 1.0, 0.0, 0.0
            for other in monthly:
                lives, stays = math.exp(-other), math.exp(-other - r_die)
                dies = (1 - stays) * r_die / (other + r_die)
                for _ in range(12):
                    dead_of_cancer += ill * dies
                    well, ill = well * lives * (1 - recurs), ill * stays + well * lives * recurs
            modelled = 1 - ill - dead_of_cancer, well + ill, 1 - dead_of_cancer
            for value, (share, people) in zip(modelled, targets, strict=True):
                total -= (value - share) ** 2 / (share * (1 - share) / people) / 2
        return total

    return log_likelihood


def random_walk(
    log_likelihood: LogLikelihood, posterior: np.ndarray, steps: int, seed: int
) -> np.ndarray:
    """One chain, as (parameter, step). Roberts, Gelman and Gilks (1997) give the scale."""
    generator, z = np.random.default_rng(seed), posterior[:, seed]
    root = 2.38 / math.sqrt(len(z)) * np.linalg.cholesky(np.cov(posterior))
    jumps = generator.standard_normal((steps, len(z))) @ root.T
    height, chain = log_likelihood(z) - z @ z / 2, []
    for jump, slack in zip(jumps, generator.exponential(size=steps), strict=True):
        tried = z + jump
        if (new := log_likelihood(tried) - tried @ tried / 2) > height - slack:
            z, height = tried, new
        chain.append(z)
    return np.array(chain).T


def calibrate() -> tuple[float, Fitting, np.ndarray, int]:
    """The seconds, what was fitted, the draws' normal scores, and the rows evaluated."""
    calibration = load_model(CASE / "model.yaml").structure.calibration

    def job() -> tuple[Fitting, pd.DataFrame]:
        fitting = calibration.fitting()
        fitting.check_prior(must_inform=True)
        return fitting, fitting.sampled().draws[list(PRIORS)]

    seconds, (fitting, draws) = timed(job)
    logs = np.log(draws.assign(p_mets=draws["p_mets"] / (1 - draws["p_mets"]))).to_numpy()
    return seconds, fitting, ((logs - CENTRES) / SDS).T, fitting.likelihood.evaluations


def measure(section: Section) -> None:
    ours, fitting, scores, rows = min((calibrate() for _ in range(GOES)), key=lambda go: go[0])
    order = [list(PRIORS).index(name) for name in fitting.likelihood.names]

    def evaluator(z: np.ndarray) -> float:
        return fitting.likelihood(z[order, None]).item()

    plain = written_out()
    assert all(math.isclose(plain(z), evaluator(z), rel_tol=1e-9) for z in scores.T[:20])
    long, short = sized(50_000, 5_000), sized(500, 50)
    chains = np.stack([random_walk(plain, scores, long, seed) for seed in range(CHAINS)], axis=1)
    own = diagnose(scores.reshape(len(scores), CHAINS, -1), list(PRIORS))["ess_bulk"]
    sizes = diagnose(chains, list(PRIORS))["ess_bulk"]
    errors = scores.std(axis=1) * np.sqrt(1 / own + 1 / sizes)
    assert (abs(chains.mean(axis=(1, 2)) - scores.mean(axis=1)) < 4 * errors).all()
    steps = round(WANTED * CHAINS * long / sizes.min())

    def needed(density: LogLikelihood, tried: int) -> float:
        return timed(lambda: random_walk(density, scores, tried, 0), GOES)[0] * steps / tried

    theirs = needed(evaluator, short)
    section.table(
        dict(zip(("Sampler", "Evaluations", "Effective draws", "Seconds"), row, strict=True))
        for row in (
            ("dxecon", rows, round(own.min()), ours),
            ("Random walk, the same density", steps, WANTED, theirs),
            ("Random walk, the density written out", steps, WANTED, needed(plain, 20 * short)),
        )
    )
    section.text(f"The random walk accepts {(np.diff(chains[0]) != 0).mean():.0%} of its steps.")
    section.at_least("dxecon's effective draws", round(own.min()), WANTED)
    section.at_least("Times as fast as the walk on the same density", theirs / ours, 30)
    section.at_most("dxecon's seconds", ours, 60)
