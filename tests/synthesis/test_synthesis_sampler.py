"""The samplers against independent calculations, and what happens when they fail."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import signal, stats
from scipy.special import expit

from dxecon.errors import DxeconWarning, FitError
from dxecon.synthesis import synthesize
from dxecon.synthesis.engines.samplers import diagnostics, metropolis
from dxecon.synthesis.models.bivariate import estimation
from dxecon.synthesis.models.bivariate.quantities import PARAMETERS

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

SMALL = pd.DataFrame(
    [("A", 5, 1, 0, 6), ("B", 3, 2, 2, 3), ("C", 0, 1, 0, 4)],
    columns=["study", "tp", "fp", "fn", "tn"],
)
# Each set of priors, and the same five distributions as scipy has them.
PRIORS = {
    "default": ({}, [stats.logistic()] * 2 + [stats.halfnorm()] * 2 + [stats.uniform(-1, 2)]),
    "bounded": (
        {
            "mean_sensitivity": "uniform(-1, 1)",
            "mean_specificity": "triangular(0, 1, 4)",
            "sd_sensitivity": "uniform(0.5, 2)",
            "sd_specificity": "logitnormal(meanlogit=0.5, sdlogit=0.8)",
            "correlation": "beta(2, 3)",
        },
        [
            stats.uniform(-1, 2),
            stats.triang(0.25, 0, 4),
            stats.uniform(0.5, 1.5),
            stats.johnsonsb(-0.5 / 0.8, 1 / 0.8),
            stats.beta(2, 3),
        ],
    ),
    "unbounded": (
        {
            "mean": "normal(1, 0.7)",
            "mean_specificity": "logistic(0.5, 0.6)",
            "sd_sensitivity": "gamma(shape=2, rate=3)",
            "sd_specificity": "lognormal(meanlog=-1, sdlog=0.5)",
            "correlation": "lkj(3)",
        },
        [
            stats.norm(1, 0.7),
            stats.logistic(0.5, 0.6),
            stats.gamma(2, scale=1 / 3),
            stats.lognorm(0.5, scale=np.exp(-1)),
            stats.beta(3, 3, loc=-1, scale=2),
        ],
    ),
}


def simulate_logits(parameters, studies, rng):
    m1, m2, sd1, sd2, rho = np.asarray(parameters)[..., None]
    u, v = rng.standard_normal((2, *m1.shape[:-1], studies))
    return m1 + sd1 * u, m2 + sd2 * (rho * u + np.sqrt(1 - rho**2) * v)


@pytest.mark.parametrize("sampler", ["collapsed", pytest.param("nuts", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", PRIORS)
def test_posterior_is_the_prior_weighted_by_the_likelihood(name, sampler):
    priors, twins = PRIORS[name]
    rng = np.random.default_rng(1)
    prior = np.array([twin.rvs(400_000, random_state=rng) for twin in twins])
    se, sp = expit(simulate_logits(prior, len(SMALL), rng))
    tp, fp, fn, tn = SMALL[["tp", "fp", "fn", "tn"]].to_numpy().T
    weights = (se**tp * (1 - se) ** fn * sp**tn * (1 - sp) ** fp).prod(axis=1)
    weights /= weights.sum()

    fit = synthesize(SMALL, priors=priors, sampler=sampler, draws=20_000, cache=False)
    for parameter, values in zip(PARAMETERS, prior, strict=True):
        for power in (1, 2):
            expected = weights @ values**power
            batches = (fit.draws[parameter].to_numpy() ** power).reshape(50, -1).mean(axis=1)
            error = np.hypot(
                stats.sem(batches), np.linalg.norm(weights * (values**power - expected))
            )
            assert batches.mean() == approx(expected, abs=4 * error), (parameter, power)


@pytest.mark.slow
def test_simulation_based_calibration():
    """Talts et al. (2018): a value drawn from the prior has a uniform rank in its posterior."""
    rng = np.random.default_rng(2)
    twins = [stats.logistic()] * 2 + [stats.halfnorm()] * 2 + [stats.uniform(-1, 2)]
    options = {"priors": {"sd": "halfnormal(1)"}, "sampler": "collapsed", "cache": False}
    ranks, shrinkage = [], []
    for _ in range(300):
        truth, size = [twin.rvs(random_state=rng) for twin in twins], rng.integers(2, 9)
        people, logits = (
            rng.integers(5, 150, (2, size)),
            np.array(simulate_logits(truth, size, rng)),
        )
        (tp, tn), names = rng.binomial(people, expit(logits)), list("ABCDEFGH"[:size])
        table = {"study": names, "tp": tp, "fp": people[1] - tn, "fn": people[0] - tp, "tn": tn}
        fit = synthesize(pd.DataFrame(table), draws=99, **options)
        new_study = expit(simulate_logits(truth, 1, rng)).ravel()
        drawn = np.column_stack(
            [
                fit.draws[[*PARAMETERS, "predictive_sensitivity", "predictive_specificity"]],
                fit.study_draws("A"),
            ]
        )
        ranks.append((drawn < [*truth, *new_study, *logits[:, 0]]).sum(axis=0))
        shrinkage.append(drawn[:, 0].std() / twins[0].std())
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 10, minlength=10)).pvalue > 0.001
    assert np.median(shrinkage) < 0.4  # a sampler that ignored the data would be calibrated too


def test_monte_carlo_error_is_the_spread_over_seeds():
    options = {"priors": {"sd": "halfnormal(1)"}, "cache": False}
    tables = [
        synthesize(SMALL, seed=seed, **options).table.loc[list(PARAMETERS)] for seed in range(16)
    ]
    spread = np.var([table["estimate"] for table in tables], axis=0, ddof=1)
    claimed = np.mean([table["mc_error"] ** 2 for table in tables], axis=0)
    low, high = stats.chi2(75).ppf([0.001, 0.999]) / 75
    assert low < (spread / claimed).mean() < high


def autoregressive(rho, length, seed=1):
    return signal.lfilter([1], [1, -rho], np.random.default_rng(seed).standard_normal((4, length)))


def test_effective_size_of_an_autoregression():
    found = diagnostics.diagnose(autoregressive(0.6, 50_000)[None], ["x"]).loc["x"]
    assert found["ess_bulk"] == approx(200_000 * 0.4 / 1.6, rel=0.05)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda chains: chains + np.array([[0], [0], [0], [0.6]]),
        lambda chains: chains * np.array([[1], [1], [1], [2]]),
        lambda chains: np.repeat(chains[:, ::50], 50, axis=1),
        np.zeros_like,
    ],
    ids=["shifted", "wider", "sticky", "stuck"],
)
def test_bad_chains_fail(spoil):
    chains = autoregressive(0.1, 2000)
    assert not diagnostics.failures(diagnostics.diagnose(chains[None], ["x"]))
    assert diagnostics.failures(diagnostics.diagnose(spoil(chains)[None], ["x"]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "chains",
    [
        autoregressive(0.9, 1000),
        autoregressive(-0.5, 1001),
        autoregressive(0.999, 400),
        np.repeat(autoregressive(0.2, 500), 3, axis=1),
        np.exp(autoregressive(0.5, 700) + np.arange(4)[:, None] / 4),
    ],
    ids=["slow", "antithetic", "drifting", "ties", "apart"],
)
@pytest.mark.versions
def test_diagnostics_match_arviz(chains):
    import arviz

    expected = [
        arviz.rhat(chains, method="rank"),
        arviz.ess(chains, method="bulk"),
        arviz.ess(chains, method="tail", prob=(0.025, 0.975)),
    ]
    found = diagnostics.diagnose(chains[None], ["x"]).loc["x"]
    assert found.tolist() == approx([float(value) for value in expected], rel=1e-6)


@pytest.fixture
def impossible_standard(monkeypatch, tmp_path):
    monkeypatch.setenv("DXECON_CACHE", str(tmp_path))
    monkeypatch.setattr(diagnostics, "MIN_ESS", 10**9)
    monkeypatch.setattr(metropolis, "TRIES", 1)


def test_a_failed_fit_is_refused_even_from_the_cache(impossible_standard):
    with pytest.warns(DxeconWarning, match="failed its diagnostics: the effective size"):
        fit = synthesize(SMALL, sampler="collapsed", allow_failed_diagnostics=True)
    assert not fit.passed
    with pytest.raises(FitError, match="effective size .* `allow_failed_diagnostics`"):
        synthesize(SMALL, sampler="collapsed")


def test_auto_falls_back_to_nuts_and_a_failed_alternative_fails_nothing(
    impossible_standard, monkeypatch
):
    def sound_run(*problem):
        return replace(estimation.sample_collapsed(*problem), sampler="nuts", faults=())

    monkeypatch.setattr(estimation, "sample_nuts", sound_run)
    fit = synthesize(SMALL)
    assert (fit.sampler, fit.passed, fit.alternative.passed) == ("nuts", True, False)
    assert any("NUTS was used because" in note for note in fit.notes)


def test_the_default_fit_imports_nothing_heavy(case_studies):
    script = (
        "import sys; from dxecon.synthesis import synthesize; "
        "synthesize(sys.argv[1], test='FPG', cache=False); "
        "heavy = 'pymc arviz nutpie xarray scipy.stats scipy.optimize matplotlib'.split(); "
        "print([name for name in heavy if name in sys.modules])"
    )
    command = [sys.executable, "-c", script, case_studies / "diabetes" / "studies.csv"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.parametrize("short", ["ess_bulk", "ess_tail"])
def test_either_effective_size_can_fail_a_fit(short):
    table = pd.DataFrame({"rhat": 1.0, "ess_bulk": 5_000, "ess_tail": 5_000}, index=["sd"])
    assert diagnostics.failures(table) == []
    (fault,) = diagnostics.failures(table.assign(**{short: 999}))
    assert "sd is 999" in fault


def test_one_parameter_that_has_not_mixed_fails_a_fit():
    table = pd.DataFrame({"rhat": [1, 1.02], "ess_bulk": 5_000, "ess_tail": 5_000}, ["mean", "sd"])
    assert diagnostics.failures(table) == ["R-hat of sd is 1.020, above 1.01"]
