"""Partial verification: Begg and Greenes's correction, and capture-recapture."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit, logit

from dxecon import DxeconWarning, FitError, InputError, Model, evaluate
from dxecon.synthesis import load_fit, make_evidence, synthesize

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

# Invented counts. Verified: 100 of 150 positives and 50 of 500 negatives.
ONE = "scan,ill,count\n1,1,60\n1,0,40\n1,,50\n0,1,5\n0,0,45\n0,,450\n"
TWO = "a,b,ill,count\n1,1,1,40\n1,0,1,20\n0,1,1,10\n1,1,0,10\n1,0,0,50\n0,1,0,30\n0,0,,840\n"
OUTCOMES = {
    "diseased": {"treat": {"qalys": 1}, "discharge": {}},
    "healthy": {"treat": {}, "discharge": {}},
}
LIMITS = ["estimate", "lower", "upper"]


def frame(text):
    return pd.read_csv(io.StringIO(text))


def correct(data, reference="ill", **options):
    data = frame(data) if isinstance(data, str) else data
    return synthesize(data, model="verification", reference=reference, cache=False, **options)


def row(fit, test, quantity):
    return [fit.table.to_dict("index")[test, quantity][column] for column in LIMITS]


@pytest.fixture(scope="module")
def reference(shared):
    return json.loads((shared / "reference/patterns/partial_verification.json").read_text())


@pytest.mark.parametrize(
    ("name", "truth"),
    [("pv_hepatic", "disease"), ("pv_diaphanography", "disease"), ("pv_spect", "cad")],
)
def test_begg_and_greenes_against_the_reference(shared, reference, name, truth):
    fit = correct(shared / f"data/patterns/{name}.csv", truth, method="ml")
    known, test = reference["begg_greenes"][name], fit.studies.test
    for side, key in (("sensitivity", "se"), ("specificity", "sp")):
        assert row(fit, test, side) == approx([known[key], *known[f"{key}_ci_logit"]], abs=1e-6)
        assert row(fit, test, f"naive_{side}")[0] == approx(known[f"naive_{key}"])


@pytest.mark.parametrize(
    ("name", "truth"),
    [("dvt_wells_ddimer", "dvt"), ("down_markers", "down"), ("fit_repeat", "cancer")],
)
def test_capture_recapture_against_the_reference(shared, reference, name, truth):
    table = pd.read_csv(shared / f"data/patterns/{name}.csv").drop(columns="study")
    tests = list(table.columns[:2])
    table[truth] = table[truth].mask(table[tests].sum(axis="columns") == 0)
    table = table.groupby([*tests, truth], dropna=False).sum().reset_index()
    for form in ("independence", "homogeneous-odds-ratio", "homogeneous-dependence"):
        fit = correct(table, truth, method="ml", form=form)
        known = reference["capture_recapture"][name][
            form.replace("odds-ratio", "or").replace("-", "_")
        ]
        missed = [row(fit, "", f"missed_{state}")[0] for state in ("diseased", "healthy")]
        assert missed == approx(known, abs=5e-5)  # the last digit stored


def test_begg_and_greenes_by_their_formulas():
    fit = correct(ONE, method="ml")
    se, sp = 90 / (90 + 50), 450 / (450 + 60)
    shared = 1 / 150 + 1 / 500
    for side, value, variance in (
        ("sensitivity", se, shared + 0.4 / 60 + 0.9 / 5),
        ("specificity", sp, shared + 0.6 / 40 + 0.1 / 45),
    ):
        half = stats.norm.ppf(0.975) * variance**0.5
        assert row(fit, "scan", side) == approx(expit(logit(value) + np.array([0, -half, half])))
    assert row(fit, "", "prevalence")[0] == approx(140 / 650)
    counts = frame(ONE)["count"].to_numpy()
    expected = stats.multinomial.logpmf(counts, 650, counts / 650)
    assert row(fit, "", "log_likelihood")[0] == approx(expected)


def test_the_posterior_is_that_of_three_betas():
    fit, rng = correct(ONE), np.random.default_rng(3)
    positive, ppv, missed = rng.beta([151, 60.5, 5.5], [501, 40.5, 45.5], (20_000, 3)).T
    prevalence = positive * ppv + (1 - positive) * missed
    assert stats.ks_2samp(fit.draws["prevalence"], prevalence).pvalue > 0.01
    assert stats.ks_2samp(fit.draws["sensitivity"], positive * ppv / prevalence).pvalue > 0.01


def test_the_three_assumptions_stand_side_by_side():
    with pytest.warns(DxeconWarning, match="cannot confirm"):
        fit = correct(TWO, method="ml")
    # x10 x01 / x11 is 5 and 150; with the 70 and 90 people verified, that makes 75 and 240.
    missed = [5, 840 * 5 / 155, 1000 * 75 / 315 - 70]
    table = fit.comparison.query("test == 'a'")
    assert table["missed_diseased"].tolist()[1:] == approx(missed)
    assert table["sensitivity"].tolist() == approx([60 / (70 + x) for x in (0, *missed)])
    assert "homogeneous-odds-ratio (default)" in repr(fit)
    ratios = [row(fit, "a and b", f"odds_ratio_{state}") for state in ("diseased", "healthy")]
    assert ratios[0] == approx(ratios[1])


def test_independence_is_checked_against_the_double_negatives():
    assert any("but 840 were" in note for note in correct(TWO, form="independence").notes)
    agreeing = correct(TWO.replace("840", "155"), form="independence")
    assert not any("contradict" in note for note in agreeing.notes)
    unlisted = correct(TWO.replace("0,0,,840\n", ""), method="ml")
    assert unlisted.form == "independence"
    assert row(unlisted, "a or b", "sensitivity")[0] == approx(70 / 75)


def test_a_form_that_needs_negative_people_fails_or_says_so():
    text = "a,b,ill,count\n1,1,1,40\n1,0,1,5\n0,1,1,5\n1,1,0,10\n1,0,0,50\n0,1,0,30\n0,0,,{}\n"
    for method in ("ml", "bayes"):
        with pytest.raises(FitError, match="negative or undefined.*Try the form `independence`"):
            correct(text.format(3), form="homogeneous-dependence", method=method)
    fit = correct(text.format(150), form="homogeneous-dependence")
    assert fit.draws.min().min() >= 0 and any("rules those draws out" in n for n in fit.notes)


def test_a_correction_is_evidence_with_its_prevalence(tmp_path):
    correct(ONE, draws=2000).save(tmp_path / "fit.nc")
    model = Model(
        prevalence="e.prevalence",
        evidence={"e": load_fit(tmp_path / "fit.nc").evidence()},
        tests={"Scan": {"evidence": "e"}},
        strategies={"Scan": "Scan"},
        outcomes=OUTCOMES,
    )
    found = evaluate(model, draws=2000).draws["qalys.Scan"]  # the share who are true positives
    assert stats.kstest(found, _product_cdf).pvalue > 0.01


def _product_cdf(x):
    ppv = stats.beta(60.5, 40.5).ppf((np.arange(200) + 0.5) / 200)
    return stats.beta(151, 501).cdf(x[:, None] / ppv).mean(axis=1)


def test_capture_recapture_gives_a_pathway_its_dependence():
    model = Model(
        prevalence=1,
        evidence={"e": make_evidence(studies=frame(TWO), model="verification", reference="ill")},
        tests={"a": {"evidence": "e"}, "b": {"evidence": "e"}},
        dependence={"pair": {"tests": ["a", "b"], "evidence": "e"}},
        strategies={"Either": "a or b"},
        outcomes=OUTCOMES,
    )
    draws = evaluate(model, draws=1000).draws
    missed = draws["e.diseased.negative.negative"].to_numpy()
    assert draws["qalys.Either"].to_numpy() == approx(1 - missed)
    assert np.median(missed) == approx(27.1 / 97.1, abs=0.02)  # the prior adds a little


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (ONE.replace("0,1,5\n0,0,45\n", ""), {}, "none of the 450 people with scan negative"),
        (ONE + "1,1,3\n", {}, "also in row"),
        (ONE.replace("ill", "sick"), {}, "no column 'ill' to be the reference"),
        (ONE, {"reference": ""}, "needs --reference"),
        (ONE + ",1,4\n", {}, "scan is blank"),
        (ONE, {"form": "independence"}, "takes two tests"),
        (ONE, {"form": "beg-greenes"}, "Did you mean 'begg-greenes'"),
        (ONE, {"priors": {"sd": "halfnormal(1)"}}, "only prior is `dirichlet`"),
        (ONE, {"priors": {"dirichlet": "-1"}}, "a number from 0 up"),
        (ONE, {"covariate": "age"}, "no option 'covariate'"),
        ("scan,ill,count\n1,,5\n0,,9\n", {}, "nobody is diseased"),
        ("scan,ill,count\n1,1,0\n0,0,0\n", {}, "every count is 0"),
        (TWO, {"form": "begg-greenes"}, "nobody who was negative on both tests was verified"),
        (TWO.replace("1,1,0,10\n", ""), {}, "no healthy person is positive on both"),
        ("study,scan,ill,count\nX,1,1,3\nY,0,0,4\n", {}, "2 studies.*Choose one"),
    ],
)
def test_faulty_input_is_explained(text, options, message):
    with pytest.raises(InputError, match=message):
        correct(text, **options)


def test_the_command_writes_a_report(cli, tmp_path):
    (tmp_path / "two.csv").write_text(TWO.replace("a,b", "$a<i>$,b"))
    command = ("synth", tmp_path / "two.csv", "--model", "verification", "--reference", "ill")
    status, out, _ = cli(*command, "--method", "ml", "--csv", "--out", tmp_path / "out")
    table = pd.read_csv(io.StringIO(out), index_col=["test", "quantity"])["estimate"]
    assert status == 0 and table["b", "sensitivity"] == approx(50 / (70 + 840 * 5 / 155))
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "160 were verified" in report and "<i>" not in report
    assert (tmp_path / "out/figures/corrections.png").is_file()
