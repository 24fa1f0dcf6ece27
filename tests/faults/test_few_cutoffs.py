"""The cut-off model with few studies."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit

from dxecon import synthesize

FEW = Path(__file__).parent / "inputs" / "few_cutoffs.csv"
LIMITS = ["estimate", "lower", "upper"]

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")


@pytest.fixture(scope="module")
def fixed():
    return synthesize(FEW, model="cutoffs", method="ml", structure="fixed", cutoff=150)


def assert_one_interval(fit):
    curve = fit.curve([3, 20, 150])
    for name in curve.filter(regex="^(sensitivity|specificity)"):
        assert curve[f"predictive_{name}"].tolist() == curve[name].tolist()


def test_where_studies_do_not_vary_a_new_study_has_the_summarys_interval(fixed):
    for name in ("sensitivity@150", "predictive_sensitivity@150"):
        assert fixed.table.loc[name, LIMITS[1:]].tolist() == approx([0.595, 0.883], abs=5e-4)
    assert_one_interval(fixed)


def test_so_it_has_where_they_are_estimated_not_to_vary():
    cedar = pd.read_csv(FEW).query("study == 'Cedar'")
    copies = pd.concat([cedar.assign(study=name) for name in "ABC"])
    assert_one_interval(synthesize(copies, model="cutoffs", method="ml", structure="independent"))


def likelihood_weighted_sensitivity(cutoff):
    """The diseased's likelihood over a grid of straight lines in logit sensitivity, written out."""
    logit, slope = np.meshgrid(np.linspace(-1, 4, 400), np.linspace(0.002, 1.2, 400))
    log_likelihood = np.zeros_like(logit)
    for _, rows in pd.read_csv(FEW).groupby("study"):
        above = [expit(logit - slope * np.log(own / cutoff)) for own in rows["cutoff"]]
        people = -np.diff([(rows["tp"] + rows["fn"]).iloc[0], *rows["tp"], 0])
        chances = -np.diff([np.ones_like(logit), *above, np.zeros_like(logit)], axis=0)
        log_likelihood += np.tensordot(people, np.log(chances), 1)
    return expit(logit[0]), np.exp(log_likelihood).sum(axis=0)


def test_a_model_is_given_draws_that_the_counts_allow(fixed):
    values, weights = likelihood_weighted_sensitivity(150)
    expected = np.interp([0.025, 0.5, 0.975], weights.cumsum() / weights.sum(), values)
    # The normal approximation of 53 people is good to about a half of a standard error, 0.07.
    found = fixed.draws["sensitivity@150"].quantile([0.025, 0.5, 0.975])
    assert found.tolist() == approx(expected, abs=0.035)


@pytest.mark.slow
@pytest.mark.parametrize("structure", [("--structure", "independent"), ()])
def test_three_studies_are_fitted_under_priors_that_are_printed(cli, structure):
    status, out, _ = cli("synth", FEW, "--model", "cutoffs", "--cutoff", 10, *structure)
    assert status == 0
    printed = " ".join(out.split())
    assert "mean_log_scale normal(-0.5, 1.5) (default)" in printed
    assert "sd_log_scale halfnormal(0.5) (default)" in printed
    # Every study reports this cut-off, so the interval must hold their people taken together.
    for side, pooled in {"sensitivity": 47 / 53, "specificity": 3604 / 4070}.items():
        lower, _, upper = printed.split(f" {side}@10 ")[1].split()[1:4]
        assert 0.5 < float(lower) < pooled < float(upper)
