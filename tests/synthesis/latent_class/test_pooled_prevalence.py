"""A pooled prevalence is of the same setting as the accuracy beside it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

from dxecon.synthesis import load_fit

DRAWS, MEDIAN, SD = 100, 0.2, 1.5


@pytest.fixture(scope="module")
def fits():
    """A stored Model 4, and the same as if it had pooled prevalences and knew their spread."""
    fit = load_fit(Path(__file__).parents[2] / "formats/1/latent_class.fit.nc")
    draws = fit.sample.assign(prevalence=MEDIAN, sd_prevalence=SD)
    options = fit.options.model_copy(update={"prevalences": "pooled"})
    return fit, replace(fit, sample=draws, options=options)


def columns(fit, target, seed=1):
    return fit.evidence(target).sampler(DRAWS, seed, "e").columns


def test_the_mean_is_the_median_study(fits):
    assert columns(fits[1], "mean")["prevalence"] == approx(MEDIAN)


def test_a_new_setting_has_its_own_prevalence(fits):
    drawn = [columns(fits[1], "predictive", seed)["prevalence"] for seed in range(10)]
    logits = special.logit(np.concatenate(drawn))
    assert stats.kstest(logits, stats.norm(special.logit(MEDIAN), SD).cdf).pvalue > 0.001


def test_the_population_has_the_mean_over_settings(fits):
    mean = stats.norm(special.logit(MEDIAN), SD).expect(special.expit)
    assert columns(fits[1], "population")["prevalence"] == approx(mean, abs=1e-8)


@pytest.mark.parametrize("target", ["predictive", "population"])
def test_no_other_draw_moves(fits, target):
    plain, pooled = (columns(fit, target) for fit in fits)
    assert set(pooled) == {*plain, "prevalence"}
    assert all(np.array_equal(pooled[name], values) for name, values in plain.items())
