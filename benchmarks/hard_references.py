"""References for hard_sets.py that share no numerical code with dxecon's fits.

The posterior's is JAGS. The maximum's is a general optimiser on a dense trapezoid rule.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, stats
from scipy.special import expit, xlogy

from benchmarks.measuring import run_r
from dxecon.graph.streams import Array
from dxecon.synthesis import Fit
from dxecon.synthesis.engines.samplers.diagnostics import diagnose
from dxecon.synthesis.models.bivariate.quantities import PARAMETERS

SHARES = np.array([0.025, 0.5, 0.975])
FEWEST_EFFECTIVE = 200  # of JAGS's draws, for it to count as a reference
STEPS, STEP = np.linspace(-3, 3, 29, retstep=True)


def against_jags(table: pd.DataFrame, fit: Fit) -> float | None:
    """The worst gap in a median or limit, where over 1 is far; None if JAGS does not mix.

    A gap is in the share of JAGS's draws below the value. Its unit is 0.01 plus 4 standard errors.
    """
    priors = ["dlogis(0, 1)", "dnorm(0, 1) T(0,)" if len(table) <= 3 else "dunif(0, 5)"]
    forms = ["centred", "non_centred"]
    if table[["tp", "fp", "fn", "tn"]].median().min() < 3:
        forms.reverse()
    iterations = int(np.clip(50_000 / len(table), 1000, 10_000))
    with tempfile.TemporaryDirectory() as folder:
        for form in forms:
            try:
                run_r("jags.R", table, folder, iterations, *priors, form)
            except subprocess.CalledProcessError:  # its slice sampler can stick
                continue
            draws = pd.read_csv(Path(folder, f"{form}.csv"))
            draws = draws[["m[1]", "m[2]", "s[1]", "s[2]", "rho"]].to_numpy().T
            mixing = diagnose(draws.reshape(5, 4, -1), PARAMETERS)
            sizes = mixing[["ess_tail", "ess_bulk", "ess_tail"]].to_numpy()
            if sizes.min() >= FEWEST_EFFECTIVE and mixing["rhat"].max() < 1.03:
                ours = fit.table.loc[list(PARAMETERS), ["lower", "estimate", "upper"]].to_numpy()
                below = (draws[:, None] < ours[..., None]).mean(axis=-1)
                own = fit.diagnostics[["ess_tail", "ess_bulk", "ess_tail"]].to_numpy()
                error = np.sqrt(SHARES * (1 - SHARES) * (1 / sizes + 1 / own))
                return float((abs(below - SHARES) / (0.01 + 4 * error)).max())
    return None


def against_optimiser(table: pd.DataFrame, fit: Fit) -> float | None:
    """The gap in log-likelihood, where 1 is 0.02 and over 1 is far; None if the search falls short.

    It is the larger of the error at the fit's estimate, and of what the optimiser gains on that.
    """
    right, wrong = table[["tp", "tn"]].to_numpy(float), table[["fn", "fp"]].to_numpy(float)
    m1, m2, sd1, sd2, rho = fit.table.loc[list(PARAMETERS), "estimate"].fillna(0)
    ours = log_likelihood(
        np.array([m1, m2, sd1, rho * sd2, sd2 * (1 - rho**2) ** 0.5]), right, wrong
    )
    observed = np.ma.array(np.log((right + 0.5) / (wrong + 0.5)), mask=right + wrong == 0)
    spread = observed.std(axis=0).data + 1 / np.sqrt((right + wrong).max(axis=0))
    scale = spread[[0, 1, 0, 1, 1]]
    start = np.array([*observed.mean(axis=0), *scale[2:] * [0.7, 0.1, 0.7]])
    best = -optimize.minimize(
        lambda x: -log_likelihood(start + scale * x, right, wrong),
        np.zeros(5),
        options={"eps": 1e-6, "gtol": 0.01, "maxiter": 60},
    ).fun
    gap = max(abs(fit.table.loc["log_likelihood", "estimate"] - ours), best - ours) / 0.02
    return float(gap) if gap > 1 or best > ours - 0.02 else None


def log_likelihood(parameters: Array, right: Array, wrong: Array) -> float:
    """For (m1, m2, L11, L21, L22), with counts as (study, side)."""
    means, (a, b, c), total = parameters[:2], parameters[2:], right + wrong
    factor, share = np.array([[a, 0], [b, c]]), right / np.maximum(total, 1)
    best = xlogy(right, share) + xlogy(wrong, 1 - share)

    def height(u: Array) -> Array:
        u1, u2 = u[..., 0], u[..., 1]
        found = -(u1 * u1 + u2 * u2) / 2 - best.sum(axis=-1)
        for side, eta in enumerate([means[0] + a * u1, means[1] + b * u1 + c * u2]):
            log_p = np.minimum(eta, 0) - np.log(1 + np.exp(-abs(eta)))
            found += total[:, side] * log_p - wrong[:, side] * eta
        return found

    u, lengths = np.zeros_like(right), 0.5 ** np.arange(0, 30, 2)
    for _ in range(200):
        p = expit(means + u @ factor.T)
        curvature = np.eye(2) + factor.T * (total * p * (1 - p))[:, None] @ factor
        gradient = (right - total * p) @ factor - u
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        if (step * gradient).sum(axis=-1).max() < 1e-4:
            break
        u += lengths[height(u + lengths[:, None, None] * step).argmax(axis=0), None] * step

    # Even steps in asinh x are dense at the peak, and reach far into a long tail.
    x, widths = 1.5 * np.sinh(STEPS), 1.5 * np.cosh(STEPS) * STEP
    axes = np.linalg.cholesky(np.linalg.inv(curvature))
    points = u + x[:, None, None, None] * axes[..., 0] + x[:, None, None] * axes[..., 1]
    peak = height(u)
    areas = np.tensordot(np.outer(widths, widths), np.exp(height(points) - peak))
    logs = peak + np.log(areas * np.linalg.det(axes) / (2 * np.pi))
    return float(logs.sum() + stats.binom.logpmf(right, total, share).sum())
