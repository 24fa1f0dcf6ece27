"""Fits of real reviews against ../shared/reference, at the tolerances of its README."""

import json
from dataclasses import replace

import numpy as np
import pytest
from monte_carlo import SHARES, misses, quantile_gaps
from pytest import approx
from scipy.special import logit

from dxecon.synthesis import synthesize
from dxecon.synthesis.models.bivariate.bayes import pymc_model

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

REVIEWS = {
    "anticcp": None,
    "auditc": None,
    "bnp": None,
    "csf_dementia": None,
    "diabetes_fpg": "FPG",
    "diabetes_hba1c": "HbA1c",
    "scheidler_ct": "CT",
    "schuetz_ct": "CT",
    "schuetz_mri": "MRI",
    "telomerase": None,
}
HARD = [
    "all_fn_zero",
    "huge_studies",
    "no_heterogeneity",
    "one_study",
    "three_studies",
    "tiny_studies",
]
NAMES = {
    "se": "sensitivity",
    "sp": "specificity",
    "logit_se": "logit_sensitivity",
    "logit_sp": "logit_specificity",
    "sd_se": "sd_sensitivity",
    "sd_sp": "sd_specificity",
    "rho": "correlation",
    "pred_se": "predictive_sensitivity",
    "pred_sp": "predictive_specificity",
}
JAGS_PRIORS = {"mean": "normal(0, 10)", "sd": "uniform(0, 5)", "correlation": "uniform(-1, 1)"}
WIDTH = 2 * 1.959964  # of a 95% interval, in standard errors


def fit_review(shared, name, **options):
    reference = json.loads((shared / "reference" / "studies" / f"{name}.json").read_text())
    path = shared / "data" / "studies" / reference["data"]
    return synthesize(path, test=REVIEWS[name], cache=False, **options), reference


def test_every_plain_bivariate_reference_is_listed(shared):
    files = (shared / "reference" / "studies").glob("*.json")
    plain = "bivariate model, each row an independent study"
    found = {
        f.stem for f in files if json.loads(f.read_text()).get("analysis", "").startswith(plain)
    }
    assert found == set(REVIEWS)


@pytest.mark.parametrize("name", REVIEWS)
def test_ml_matches_adaptive_quadrature(shared, name):
    fit, reference = fit_review(shared, name, method="ml", draws=10)
    expected, table = reference["aghq"], fit.table
    estimate = table["estimate"]
    assert len(fit.studies) == expected["n_studies"]
    assert estimate["log_likelihood"] == approx(expected["loglik"], abs=1e-3)
    assert estimate["correlation"] == approx(expected["rho"]["estimate"], abs=0.005)
    assert any("singular" in note for note in fit.notes) == expected["singular"]
    for key in ("se", "sp"):
        limits = [expected[key]["estimate"], *expected[key]["ci95"]]
        assert table.loc[NAMES[key]].iloc[:3].tolist() == approx(limits, abs=1e-4)
    rows = {NAMES[key]: expected[key] for key in ("logit_se", "logit_sp", "sd_se", "sd_sp")}
    rows |= {f"hsroc_{key.lower()}": expected["hsroc"][key] for key in ("Lambda", "Theta", "beta")}
    for quantity, row in rows.items():
        value, lower, upper, _ = table.loc[quantity]
        width = value * np.log(upper / lower) if quantity.startswith("sd") else upper - lower
        assert value == approx(row["estimate"], abs=1e-3), quantity
        assert width / WIDTH == approx(row["std_error"], rel=0.01), quantity


def test_ml_interval_of_the_correlation_matches_metandi(shared):
    fit, reference = fit_review(shared, "csf_dementia", method="ml", draws=10)
    rho, error = reference["published"][0]["rho"]
    _, lower, upper, _ = fit.table.loc["correlation"]
    width = (np.arctanh(upper) - np.arctanh(lower)) * (1 - rho**2)
    assert width / WIDTH == approx(error, rel=0.01)


def test_ml_draws_and_regions_carry_the_covariance_of_the_means(shared):
    fit, reference = fit_review(shared, "csf_dementia", method="ml", draws=100_000)
    expected = reference["aghq"]
    means, between = np.array(expected["vcov_logit_means"]), np.array(expected["between_cov"])
    drawn = fit.draws[["logit_sensitivity", "logit_specificity"]].cov().to_numpy()
    assert drawn == approx(means, abs=8e-4)  # 4 standard errors of a variance of 0.045
    centre = [expected["logit_se"]["estimate"], expected["logit_sp"]["estimate"]]
    for kind, covariance in (("confidence", means), ("prediction", means + between)):
        edge = fit.region(kind)
        offsets = np.column_stack([logit(edge["sensitivity"]), -logit(edge["fpf"])]) - centre
        radii = (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1)
        assert radii == approx(5.9915, rel=1e-3)  # chi-squared on 2 degrees of freedom


def test_a_review_whose_modes_take_several_steps_fits_under_the_default_priors(shared):
    fit, reference = fit_review(shared, "auditc")
    _, lower, upper, _ = fit.table.loc["logit_specificity"]
    assert fit.sampler == "collapsed"
    assert lower < reference["aghq"]["logit_sp"]["estimate"] < upper


def matches_jags(shared, name, sampler, **options):
    fit, reference = fit_review(shared, name, sampler=sampler, priors=JAGS_PRIORS, **options)
    assert fit.sampler == sampler
    gaps, printed = {}, {}
    for key, quantity in NAMES.items():
        gaps |= quantile_gaps(key, fit.draws[quantity], reference["jags"]["posterior"][key])
        row = dict(
            zip(SHARES, fit.table.loc[quantity, ["lower", "estimate", "upper"]], strict=True)
        )
        printed |= quantile_gaps(key, fit.draws[quantity], row | {"ess": np.inf})
    assert not misses(gaps)
    assert not misses(printed)  # the table, which may be of a longer run, is true to the draws


@pytest.mark.parametrize("name", REVIEWS)
def test_the_collapsed_sampler_matches_jags(shared, name):
    matches_jags(shared, name, "collapsed")


@pytest.mark.slow
@pytest.mark.parametrize("name", REVIEWS)
def test_nuts_matches_jags(shared, name, monkeypatch):
    monkeypatch.setattr(
        pymc_model, "EFFORT", replace(pymc_model.EFFORT, shortest=8_000, warm_up=400)
    )
    matches_jags(shared, name, "nuts", draws=8_000)


@pytest.mark.slow
@pytest.mark.parametrize("name", HARD)
def test_default_sampler_matches_jags_on_hard_data(shared, name):
    expected = json.loads((shared / "reference" / "hard.json").read_text())[name]
    path = shared / "data" / "hard" / f"{name}.csv"
    fit = synthesize(path, priors={"sd": "uniform(0, 5)"}, draws=100_000, cache=False)
    assert fit.sampler == "collapsed"
    for quantity in expected.keys() - {"min_ess"}:
        median, lower, upper = expected[quantity]
        row = fit.table.loc[quantity]
        assert row["estimate"] == approx(median, abs=0.04 * (upper - lower)), quantity
        limits = [row["lower"], row["upper"]]
        assert limits == approx([lower, upper], abs=0.1 * (upper - lower)), quantity
