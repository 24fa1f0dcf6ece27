"""Maximum likelihood and the bootstrap. Fitted values are from an independent fit, to 0.001."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats
from scipy.special import expit, logit

from dxecon.errors import DxeconWarning, FitError
from dxecon.synthesis import synthesize
from dxecon.synthesis.data.studies import read_studies
from dxecon.synthesis.engines.maximum_likelihood import mixed_model
from dxecon.synthesis.engines.quadrature.likelihood import Counts, log_likelihood

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

ZERO_CELLS = [(10, 2, 0, 38), (18, 0, 2, 30), (15, 9, 0, 41), (12, 3, 6, 57), (8, 12, 0, 48)]
ALIKE = [(16, 5, 4, 45), (32, 10, 8, 90), (8, 3, 2, 27)]
ON_A_LINE = [(30, 2, 20, 98), (35, 5, 15, 95), (40, 10, 10, 90), (45, 20, 5, 80), (48, 35, 2, 65)]


def table(rows):
    return pd.DataFrame(rows, columns=["tp", "fp", "fn", "tn"]).rename_axis("study")


def assert_estimates(fit, **expected):
    assert fit.table["estimate"][list(expected)].to_dict() == approx(expected, abs=1e-3)


def test_zero_cells_get_no_continuity_correction():
    fit = synthesize(table(ZERO_CELLS), method="ml")
    assert_estimates(fit, sensitivity=0.971, specificity=0.913, log_likelihood=-19.539)


@pytest.mark.parametrize("method", ["ml", "bootstrap"])
def test_a_column_of_zeros_points_to_bayes(method):
    rows = [(tp, fp, 0, tn) for tp, fp, _, tn in ZERO_CELLS]
    with pytest.raises(FitError, match="fn is 0 in every study, so logit sensitivity .* `bayes`"):
        synthesize(table(rows), method=method)


def test_studies_that_are_all_right_or_all_wrong_have_no_finite_sd():
    with pytest.raises(FitError, match="tn or fp is 0 in every study, so the SD of logit spec"):
        synthesize(table([(5, 0, 2, 9), (6, 4, 1, 0), (7, 0, 3, 8)]), method="ml")


def test_an_unsettled_maximum_is_neither_passed_nor_bootstrapped():
    wild = table([(0, 0, 3, 4), (13, 1, 2, 9), (0, 1, 19, 3), (10, 2, 0, 7), (0, 0, 12, 6)])
    for method in ("ml", "bootstrap"):
        with pytest.raises(FitError, match="did not converge.* `bayes`"):
            synthesize(wild, method=method)


def test_three_alike_studies_have_no_spread_and_no_curve():
    with pytest.warns(DxeconWarning, match="Three studies say little .* the prior drives"):
        fit = synthesize(table(ALIKE), method="ml")
    assert_estimates(fit, sensitivity=0.8, specificity=0.9, log_likelihood=-9.735)
    assert fit.table.loc[["sd_sensitivity", "sd_specificity"], "estimate"].tolist() == [0, 0]
    assert fit.table.loc[["correlation", "hsroc_beta", "auc_observed_range"]].isna().all(axis=None)
    assert fit.curve().empty
    assert (fit.draws[["sd_sensitivity", "sd_specificity", "correlation"]] == 0).all(axis=None)


def test_without_spread_the_intervals_are_those_of_the_pooled_table():
    found, z = synthesize(table(ALIKE), method="ml").table, np.array([0, -1.959964, 1.959964])
    tp, fp, fn, tn = np.sum(ALIKE, axis=0)
    expected = {
        "sensitivity": expit(logit(0.8) + z * np.sqrt(1 / tp + 1 / fn)),
        "predictive_specificity": expit(logit(0.9) + z * np.sqrt(1 / tn + 1 / fp)),
        # Woolf (1955), then Simel et al. (1991).
        "diagnostic_odds_ratio": 36 * np.exp(z * np.sqrt(1 / tp + 1 / fn + 1 / tn + 1 / fp)),
        "lr_positive": 8 * np.exp(z * np.sqrt(0.2 / tp + 0.9 / fp)),
        "lr_negative": 2 / 9 * np.exp(z * np.sqrt(0.8 / fn + 0.1 / tn)),
    }
    for quantity, values in expected.items():
        assert found.loc[quantity].to_numpy()[:3] == approx(values, rel=1e-5), quantity


def test_a_correlation_of_minus_one_is_a_result():
    with pytest.warns(DxeconWarning, match="correlation is -1, on the boundary"):
        fit = synthesize(table(ON_A_LINE), method="ml")
    assert_estimates(fit, sensitivity=0.825, specificity=0.896, log_likelihood=-29.036)
    assert_estimates(fit, sd_sensitivity=0.877, sd_specificity=1.047, correlation=-1)
    assert fit.passed
    assert np.isfinite(fit.draws).all(axis=None)


def test_huge_studies_give_the_moments_of_their_logits():
    logits = np.random.default_rng(1).normal([1, 2], [0.5, 0.8], (8, 2))
    tp, tn = np.round(1e8 * expit(logits)).T
    fit = synthesize(table(np.column_stack([tp, 1e8 - tn, 1e8 - tp, tn])), method="ml")
    (m1, m2), (sd1, sd2) = logits.mean(axis=0), logits.std(axis=0)
    assert_estimates(fit, logit_sensitivity=m1, logit_specificity=m2, sd_sensitivity=sd1)
    assert_estimates(fit, sd_specificity=sd2, correlation=np.corrcoef(logits.T)[0, 1])
    upper = fit.table.loc["logit_sensitivity", "upper"]
    assert upper == approx(m1 + 1.959964 * sd1 / np.sqrt(8), abs=1e-3)


def test_a_study_with_no_diseased_people_informs_specificity_alone():
    with pytest.warns(DxeconWarning, match="no diseased people, 3 informs specificity alone"):
        fit = synthesize(table([*ALIKE, (0, 3, 0, 17)]), method="ml")
    assert_estimates(fit, sensitivity=0.8, specificity=179 / 200)


def test_batch_refits_reach_the_maximum_that_a_general_optimiser_finds():
    rng, counts = np.random.default_rng(3), read_studies(table(ON_A_LINE)).counts
    total = np.repeat(counts.total, 12, axis=1)
    accuracy = expit(rng.normal(1.5, 0.4, total.shape))
    batch = Counts(rng.binomial(total.astype(int), accuracy).astype(float), total)
    found = mixed_model.refit(np.array([1.5, 1.5, 0.0, 0.0, 0.0]), batch, (5, 9, 15))
    for row, estimate in enumerate(found):

        def loss(parameters, one=batch.take(np.array([row]))):  # noqa: B008
            return -log_likelihood(parameters[None], one, 15)[0]

        assert loss(estimate) <= optimize.minimize(loss, [1, 1, 0.5, 0.1, 0.5]).fun + 1e-3


def test_bootstrap_of_huge_studies_follows_normal_theory():
    size, draws = 10, 2000
    logits = np.random.default_rng(1).multivariate_normal([1, 2], [[0.3, -0.2], [-0.2, 0.4]], size)
    tp, tn = np.round(1e6 * expit(logits)).T
    rows = np.column_stack([tp, 1e6 - tn, 1e6 - tp, tn])
    fit = synthesize(table(rows), method="bootstrap", draws=draws)
    (m1, _), (sd1, sd2), rho = logits.mean(axis=0), logits.std(axis=0), np.corrcoef(logits.T)[0, 1]
    assert fit.table.loc["predictive_sensitivity", "estimate"] == approx(expit(m1), abs=1e-4)
    means, sds = fit.draws["logit_sensitivity"], fit.draws["sd_specificity"]
    assert stats.kstest(means, stats.norm(m1, sd1 / np.sqrt(size)).cdf).pvalue > 0.001
    assert stats.kstest(size * (sds / sd2) ** 2, stats.chi2(size - 1).cdf).pvalue > 0.001
    found = means.corr(fit.draws["logit_specificity"])
    assert found == approx(rho, abs=4 * (1 - rho**2) / np.sqrt(draws))
    row = fit.table.loc["logit_sensitivity"].to_numpy()[:3]
    assert row == approx([m1, *means.quantile([0.025, 0.975])], abs=1e-3)


def test_bootstrap_keeps_singular_refits_and_counts_those_with_no_estimate():
    fit = synthesize(table([(19, 5, 1, 45), (19, 10, 1, 90)]), method="bootstrap", draws=1000)
    assert len(fit.draws) == 1000
    assert np.isfinite(fit.draws.iloc[:, :9]).all(axis=None)
    assert (fit.draws["correlation"].abs() == 1).any()
    (note,) = (note for note in fit.notes if "had no finite estimate" in note)
    tried, lost = (int(word.replace(",", "")) for word in note.split() if word[0].isdigit())
    assert tried == 1000 + lost
    assert stats.binomtest(lost, tried, 0.95**40).pvalue > 0.001  # no false negative in 40 people


def test_refits_of_a_singular_fit_start_off_the_boundary(monkeypatch):
    starts, search = [], mixed_model._corrected
    monkeypatch.setattr(
        mixed_model, "_corrected", lambda x, *rest: starts.append(x) or search(x, *rest)
    )
    mixed_model.refit(np.array([-1, 1.5, 0, 0, 0]), read_studies(table(ALIKE)).counts, (5, 9, 15))
    assert starts[0].tolist() == [[-1, 1.5, 0.2, 0, 0.2]]
