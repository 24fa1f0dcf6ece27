"""Fits of simulated studies whose truth is known, and of the reference reviews."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit
from simulated_markers import simulate_studies

from dxecon.synthesis import load_fit, synthesize
from dxecon.synthesis.models.cutoffs.structures import MEANS, SDS, STRUCTURES

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

TRUTH = {"means": [2.5, 3.6, -0.9, -0.6], "sds": [0.3, 0.4, 0.2, 0.25]}
CUTOFFS = [8, 12, 18, 25, 35, 50, 80]


def within(fit, name, truth, errors):
    """Whether the truth is within so many standard errors, as the 95% interval gives them."""
    estimate, lower, upper = fit.table.loc[name, ["estimate", "lower", "upper"]]
    return abs(estimate - truth) < errors * (upper - lower) / 3.92


@pytest.fixture(scope="module")
def studies():
    return simulate_studies(**TRUTH, cutoffs=CUTOFFS, studies=10, reported=(3, 5))


@pytest.fixture(scope="module")
def bayes(studies):
    return synthesize(studies, model="cutoffs", structure="independent", cutoff=25, draws=2000)


def test_bayes_finds_the_truth(bayes):
    truth = dict(zip(MEANS + SDS, TRUTH["means"] + TRUTH["sds"], strict=True))
    truth["sensitivity@25"] = expit((3.6 - np.log(25)) / np.exp(-0.6))
    truth["specificity@25"] = expit((np.log(25) - 2.5) / np.exp(-0.9))
    assert bayes.passed and len(bayes.draws) == 2000
    assert [name for name, value in truth.items() if not within(bayes, name, value, 3)] == []


def test_a_new_study_has_one_curve_in_each_draw(bayes):
    draws = bayes.draws
    for effect in ("location_healthy", "log_scale_diseased"):
        deviates = (draws[f"predictive_{effect}"] - draws[f"mean_{effect}"]) / draws[f"sd_{effect}"]
        assert [deviates.mean(), deviates.std()] == approx([0, 1], abs=4 / np.sqrt(2000))
    logit = (draws["predictive_location_diseased"] - np.log(25)) / np.exp(
        draws["predictive_log_scale_diseased"]
    )
    assert draws["predictive_sensitivity@25"].to_numpy() == approx(expit(logit))


def test_defaults_are_printed_and_marked(bayes):
    text = " ".join(str(bayes).split())
    assert "scale log (default); structure independent; positive above (default)" in text
    assert "mean_location normal(0, 31.6) (default)" in text
    assert "sd_log_scale uniform(0, 5) (default)" in text


def test_a_saved_fit_gives_the_same_curve_and_study(bayes, tmp_path):
    bayes.save(tmp_path / "fit.nc")
    again = load_fit(tmp_path / "fit.nc")
    assert again.draws.equals(bayes.draws)
    assert again.curve([10, 30]).equals(bayes.curve([10, 30]))
    assert again.study_draws("Simulated 03").equals(bayes.study_draws("Simulated 03"))


@pytest.mark.slow
def test_the_report_has_its_figures_and_tables(bayes, tmp_path):
    from dxecon.report import write_report

    page = write_report(bayes, tmp_path).read_text(encoding="utf-8")
    assert "At 25, sensitivity is" in page and "Simulated 10" in page
    assert {path.stem for path in tmp_path.glob("figures/*.png")} == {"cutoffs", "sroc", "trace"}
    curve = pd.read_csv(tmp_path / "tables" / "cutoff_curve.csv")
    assert curve["sensitivity"].is_monotonic_decreasing
    assert curve["specificity"].is_monotonic_increasing


def test_one_study_at_two_cutoffs_is_fitted_exactly(cli, tmp_path):
    """Two parameters for two shares: the estimates and Wald limits are those of a binomial."""
    path = tmp_path / "one.csv"
    path.write_text("study,cutoff,tp,fp,fn,tn\nAsh,5,40,30,10,70\nAsh,6.50,20,5,30,95\n")
    options = ["--model=cutoffs", "--method=ml", "--structure=fixed", "--cutoff=5", "--cutoff=6.50"]
    status, out, _ = cli("synth", path, *options, "--csv")
    table = pd.read_csv(io.StringIO(out), index_col="quantity").drop(columns="test")
    assert status == 0 and "sensitivity" not in table.index
    for name, right, wrong in (("sensitivity@5", 40, 10), ("specificity@6.50", 95, 5)):
        logits = np.log(right / wrong) + np.array([0, -1.96, 1.96]) * np.sqrt(1 / right + 1 / wrong)
        assert table.loc[name].tolist() == approx(expit(logits), abs=1e-4)


def test_the_box_cox_power_and_the_restricted_correlations_are_recovered():
    r, s = 0.6, -0.5
    matrix = np.eye(4)
    matrix[np.triu_indices(4, 1)] = [r, s, r * s, r * s, s, r * s * s]
    studies = simulate_studies(
        means=[6, 10, 0.5, 0.9],
        sds=[1, 1.5, 0.3, 0.3],
        correlations=matrix + np.triu(matrix, 1).T,
        cutoffs=CUTOFFS,
        power=0.5,
        studies=40,
        reported=(3, 7),
        positive="below",
    )
    options = {"structure": "restricted", "scale": "box-cox", "positive": "below"}
    fit = synthesize(studies, model="cutoffs", method="ml", cutoff=25, **options)
    truth = dict(zip(STRUCTURES["restricted"].correlations, (r, s), strict=True))
    truth |= {"power": 0.5, "sensitivity@25": expit((8 - 10) / np.exp(0.9))}
    assert [name for name, value in truth.items() if not within(fit, name, value, 3)] == []


@pytest.mark.slow
def test_the_units_of_the_marker_change_nothing(studies):
    options = {"model": "cutoffs", "method": "ml", "structure": "common-scale", "scale": "box-cox"}
    fit = synthesize(studies, **options)
    other = synthesize(studies.assign(cutoff=studies["cutoff"] * 1000), **options)
    columns = ["sensitivity", "specificity_lower"]
    assert other.curve(25_000)[columns].to_numpy() == approx(fit.curve(25)[columns], abs=1e-4)


def test_ml_with_a_common_scale_agrees_with_dtametatmb(shared):
    known = json.loads((shared / "reference/studies/hba1c_thresholds.json").read_text())
    known, path = known["published"][0], shared / "data/studies/hba1c_thresholds.csv"
    fit = synthesize(path, model="cutoffs", method="ml", structure="common-scale")
    table, curve = fit.table, fit.curve(known["threshold"])
    assert curve["sensitivity"].tolist() == approx(known["se"], abs=1e-4)
    assert curve["specificity"].tolist() == approx(known["sp"], abs=1e-4)
    for index, group in enumerate(("healthy", "diseased")):
        location, error = known[f"beta{index}"]
        estimate, lower, upper = table.loc[f"mean_location_{group}"].iloc[:3]
        assert estimate == approx(location, abs=1e-5)
        assert (upper - lower) / 3.92 == approx(error, rel=0.01)
        scale = np.exp(table.loc[f"mean_log_scale_{group}", "estimate"])
        assert scale == approx(known[f"lambda{index}"][0], abs=1e-5)
        sd = table.loc[f"sd_location_{group}", "estimate"]
        assert sd == approx(known[f"su{index}"][0], abs=1e-5)
    assert table.loc["correlation_locations", "estimate"] == approx(known["rho"][0], abs=1e-4)
    kernel = table.loc["log_likelihood", "estimate"] - fit.cutoff_model.data.log_coefficients()
    assert -2 * kernel == approx(known["minus_2_loglik"], abs=0.5)  # printed as a whole number


@pytest.mark.slow
def test_feno_agrees_with_jags(shared):
    """Within 4 times the root sum of squares of the two Monte Carlo errors.

    Ours for a limit is that of JAGS, scaled as the two errors of the median are.
    """
    known = json.loads((shared / "reference/studies/feno.json").read_text())["jags"]["posterior"]
    fit = synthesize(shared / "data/studies/feno.csv", model="cutoffs", cutoff=[15, 25, 50])
    names = {name.replace("healthy", "free"): name for name in MEANS + SDS}
    pairs = ("12", "13", "14", "23", "24", "34")
    names |= zip((f"rho_{pair}" for pair in pairs), STRUCTURES["full"].correlations, strict=True)
    for cutoff in (15, 25, 50):
        for short, side in (("se", "sensitivity"), ("sp", "specificity")):
            names[f"{short}_{cutoff}"] = f"{side}@{cutoff}"
            names[f"pred_{short}_{cutoff}"] = f"predictive_{side}@{cutoff}"
    assert names.keys() == known.keys()
    misses = []
    for theirs, ours in names.items():
        row, jags = fit.table.loc[ours], known[theirs]
        widening = np.hypot(1, row["mc_error"] / jags["mcse_median"])
        for column, key in (("estimate", "median"), ("lower", "q025"), ("upper", "q975")):
            if abs(row[column] - jags[key]) > 4 * widening * jags[f"mcse_{key}"]:
                misses.append(
                    (ours, column, row[column], jags[key], widening * jags[f"mcse_{key}"])
                )
    assert misses == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "cutoff"), [("hba1c_thresholds", 6), ("fit_ocsensor", 10)])
def test_the_other_reviews_fit_with_default_options(shared, name, cutoff):
    path = shared / f"data/studies/{name}.csv"
    fit = synthesize(path, model="cutoffs")
    assert fit.passed
    # The sampler and Laplace's approximation share only the likelihood of given effects.
    ours = fit.curve(cutoff).iloc[0]
    other = synthesize(path, model="cutoffs", method="ml").curve(cutoff).iloc[0]
    for side in ("sensitivity", "specificity"):
        assert abs(ours[side] - other[side]) < (ours[f"{side}_upper"] - ours[f"{side}_lower"]) / 8


@pytest.mark.slow
def test_single_cutoffs_alone_give_a_curve_under_the_sparse_priors():
    studies = simulate_studies(**TRUTH, cutoffs=CUTOFFS, studies=15, reported=(1, 1))
    fit = synthesize(studies, model="cutoffs", structure="independent", cutoff=25, draws=2000)
    priors = fit.priors.set_index("parameter")["prior"]
    assert priors[["mean_log_scale", "sd_location"]].tolist() == ["normal(-1, 1)", "halfnormal(1)"]
    assert any("no study at two cut-offs" in note for note in fit.notes)
    assert within(fit, "sensitivity@25", expit((3.6 - np.log(25)) / np.exp(-0.6)), 3)


@pytest.mark.slow
def test_the_sampler_agrees_with_a_grid(studies):
    """With fixed effects the posterior of each group has two dimensions."""
    rows = studies[studies["study"] == "Simulated 01"].sort_values("cutoff")
    priors = {"mean_location": "normal(3, 0.3)", "mean_log_scale": "uniform(-0.8, 1)"}
    fit = synthesize(rows, model="cutoffs", structure="fixed", priors=priors)
    location, log_scale = np.linspace(2.5, 4.8, 700)[:, None], np.arange(-0.7985, 0.6, 0.003)
    above = [expit((location - np.log(c)) / np.exp(log_scale)) for c in rows["cutoff"]]
    people = -np.diff([rows["tp"].iloc[0] + rows["fn"].iloc[0], *rows["tp"], 0])
    cells = zip(people, [1, *above], [*above, 0], strict=True)
    logs = sum(n * np.log(a - b) for n, a, b in cells) - ((location - 3) / 0.3) ** 2 / 2
    weights = np.exp(logs - logs.max())
    for name, values in (
        ("mean_location_diseased", location),
        ("mean_log_scale_diseased", log_scale),
    ):
        mean = (weights * values).sum() / weights.sum()
        sd = np.sqrt((weights * (values - mean) ** 2).sum() / weights.sum())
        error = sd / np.sqrt(fit.diagnostics.loc[name, "ess_bulk"])
        assert fit.draws[name].agg(["mean", "std"]).tolist() == approx([mean, sd], abs=4 * error)


@pytest.mark.parametrize("structure", ["full", "restricted"])
def test_identical_studies_have_no_spread_to_predict(structure):
    rows = [(name, *row) for name in "ABCDE" for row in ((5, 40, 30, 10, 70), (9, 20, 5, 30, 95))]
    studies = pd.DataFrame(rows, columns=["study", "cutoff", "tp", "fp", "fn", "tn"])
    fit = synthesize(studies, model="cutoffs", method="ml", structure=structure, cutoff=5)
    assert "singular" in fit.notes[0] and not fit.draws[list(SDS)].any(axis=None)
    assert fit.table.loc[list(SDS), "estimate"].tolist() == [0] * 4
    assert fit.table.filter(like="correlation", axis="index").isna().all(axis=None)
    pooled = expit(np.log(4) + np.array([0, -1.96, 1.96]) * np.sqrt(1 / 200 + 1 / 50))
    assert fit.table.loc["sensitivity@5"].iloc[:3].tolist() == approx(pooled, abs=1e-4)
    # The draws are normal in the location and log scale, and so not quite in the logit.
    assert fit.table.loc["predictive_sensitivity@5"].iloc[:3].tolist() == approx(pooled, abs=0.01)
