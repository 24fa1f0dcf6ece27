"""Two tests and covariates as a user meets them: decisions, saved fits, reports and bad input."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from pytest import approx
from scipy.special import expit, logit

from dxecon import evaluate
from dxecon.errors import DxeconWarning, FitError, InputError
from dxecon.report import write_report
from dxecon.synthesis import load_fit, make_evidence, synthesize

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")

OLD, NEW = "Old", "CA-125 $x$"


def simulated():
    """Twelve studies whose tests move together. The last two report one test each."""
    rng, age = np.random.default_rng(5), np.linspace(40, 73, 12)
    logits = rng.normal(0, 0.7, (1, 2, 12)) + rng.normal(0, 0.4, (2, 2, 12))
    logits += np.array([[1, 2], [1.6, 1.4]])[..., None] + 0.03 * (age - 55)
    columns = {"study": list("ABCDEFGHIJKL"), "age": age, "setting": ["ward", "clinic"] * 6}
    tables = [
        pd.DataFrame(columns | {"test": test, "tp": tp, "fn": 400 - tp, "tn": tn, "fp": 400 - tn})
        for test, (tp, tn) in zip((OLD, NEW), rng.binomial(400, expit(logits)), strict=True)
    ]
    return pd.concat(tables, ignore_index=True).drop(index=[10, 23])


STUDIES = simulated()
BY_ML = {"model": "quadrivariate", "method": "ml"}


@pytest.fixture(scope="module")
def fit():
    return synthesize(STUDIES, covariate="age", draws=4000, **BY_ML)


@pytest.fixture
def run(simple):
    def with_evidence(evidence, draws=4000, **old):
        tests = {"Old": {"evidence": "e", **old}, "New": {"evidence": "e", "test": NEW}}
        sections = {"tests": tests, "strategies": {"Old": "Old", "Both": "Old and New"}}
        model = simple(evidence={"e": evidence}, settings={"draws": draws}, **sections)
        return evaluate(model)

    return with_evidence


def sensitivity(result, strategy):
    """In each draw. A true positive gains 0.2 QALYs, and the prevalence is 0.1."""
    return result.draws[f"qalys.{strategy}"].to_numpy() / 0.02


def test_the_mean_keeps_whole_rows_at_the_covariates_asked_for(fit, run):
    result, draws = run(fit.evidence(at={"age": 70})), fit.draws
    years = 70 - STUDIES["age"].mean()
    old, new = (
        expit(draws[f"{t}.logit_sensitivity"] + years * draws[f"{t}.logit_sensitivity_effect@age"])
        for t in (OLD, NEW)
    )
    assert np.sort(sensitivity(result, "Both")) == approx(np.sort(old * new))
    assert "e.CA_125_x.logit_sensitivity" in result.draws
    assert fit.evidence().choices["at"] == (f"age = {70 - years:.4f} (the mean, by default)", True)


def test_each_test_has_its_own_curve(fit, run):
    own = fit.draws.filter(like="Old.").rename(columns=lambda name: name[4:])
    slope = own["sd_sensitivity"] / own["sd_specificity"]
    expected = expit(own["logit_sensitivity"] + slope * (logit(0.3) + own["logit_specificity"]))
    assert np.sort(sensitivity(run(fit.evidence(), fpf=0.3), "Old")) == approx(np.sort(expected))


@pytest.mark.parametrize("model", ["quadrivariate", "shared"])
def test_a_new_setting_moves_both_tests_as_studies_do(run, model):
    fit = synthesize(STUDIES, model=model, method="ml", draws=4000)
    result, drawn = run(fit.evidence("predictive")), fit.draws
    old = sensitivity(result, "Old")
    shifts = [
        (logit(p) - result.draws[f"e.{name}.logit_sensitivity"])
        / result.draws[f"e.{name}.sd_sensitivity"]
        for name, p in (("Old", old), ("CA_125_x", sensitivity(result, "Both") / old))
    ]
    rho = 1 if model == "shared" else drawn[f"Old.sensitivity~{NEW}.sensitivity"].mean()
    assert rho > 0.5
    assert np.cov(shifts) == approx(np.array([[1, rho], [rho, 1]]), abs=4 * np.sqrt(2 / 4000))


@pytest.mark.slow
def test_the_population_averages_the_pathway_not_each_test(run):
    fit = synthesize(STUDIES, draws=8, **BY_ML)
    u = np.random.default_rng(1).standard_normal((2, 400_000))
    together, errors, apart = [], [], []
    for _, row in fit.draws.iterrows():
        rho = row[f"Old.sensitivity~{NEW}.sensitivity"]
        old, new = (
            expit(row[f"{test}.logit_sensitivity"] + row[f"{test}.sd_sensitivity"] * z)
            for test, z in ((OLD, u[0]), (NEW, rho * u[0] + np.sqrt(1 - rho**2) * u[1]))
        )
        together.append((old * new).mean())
        errors.append((old * new).std() / np.sqrt(400_000))
        apart.append(old.mean() * new.mean())
    found = sensitivity(run(fit.evidence("population"), draws=8), "Both")
    order = np.argsort(together)  # a run takes the draws in another order
    assert (np.abs(np.sort(found) - np.array(together)[order]) < 4 * np.array(errors)[order]).all()
    assert (np.sort(found) - np.array(apart)[order]).max() > 0.005


def test_a_study_informs_the_test_that_it_lacks(fit, run):
    drawn, own = fit.study_draws("K"), STUDIES.query("study == 'K'").iloc[0]
    assert own["test"] == NEW
    assert expit(drawn[f"{NEW}.logit_sensitivity"].median()) == approx(own["tp"] / 400, abs=0.01)
    between = fit.table.loc[(OLD, "sd_sensitivity"), "estimate"]
    assert drawn[f"{NEW}.logit_sensitivity"].std() < drawn["Old.logit_sensitivity"].std() < between
    found = sensitivity(run(fit.evidence({"study": "K"})), "Old")
    assert np.sort(found) == approx(np.sort(expit(drawn["Old.logit_sensitivity"])))
    with pytest.raises(InputError, match="at that study's covariates"):
        fit.evidence({"study": "K"}, at={"age": 50})


def test_one_test_is_handed_over_at_a_category(simple):
    options = {"test": OLD, "method": "ml", "covariate": "setting", "at": {"setting": "ward"}}
    evidence = make_evidence(studies=STUDIES, **options)
    sections = {"evidence": {"e": evidence}, "tests": {"A": {"evidence": "e"}}}
    drawn = evaluate(simple(settings={"draws": 4000}, **sections)).draws["e.logit_sensitivity"]
    ward = STUDIES.query("test == @OLD and setting == 'ward'")
    assert drawn.mean() == approx(logit(ward["tp"] / 400).mean(), abs=0.05)


def test_ratios_and_differences_are_quantiles_of_the_draws():
    third = STUDIES[:6].assign(test="Third", tp=300, fn=100)
    fit = synthesize(pd.concat([STUDIES, third]), model="shared", draws=16_000)
    one, other = fit.draws[f"{NEW}.specificity"], fit.draws["Third.specificity"]
    for row, drawn in {
        (f"{NEW} - Third", "specificity_difference"): one - other,
        (f"{NEW} / Third", "specificity_ratio"): one / other,
    }.items():
        assert fit.table.loc[row].tolist()[:3] == approx([*drawn.quantile([0.5, 0.025, 0.975])])
    assert any("too narrow if the tests vary apart" in note for note in fit.notes)


def test_influence_is_the_fit_without_each_study():
    row = synthesize(STUDIES, draws=1, **BY_ML).influence().loc["C"]
    without = synthesize(STUDIES, exclude=["C"], draws=1, **BY_ML).table["estimate"]
    for side in ("sensitivity", "specificity"):
        expected = without[f"Old - {NEW}", f"{side}_difference"]
        assert row[f"Old - {NEW}.{side}_difference"] == approx(expected, abs=1e-4)


def test_a_saved_fit_comes_back_whole(tmp_path):
    options = {"covariate": ["setting", "age"], "at": {"age": 50}, "compare": True, "draws": 10}
    fit = synthesize(STUDIES, structure="equal-variances", **options, **BY_ML)
    fit.save(tmp_path / "fit.nc")
    loaded = load_fit(tmp_path / "fit.nc")
    assert repr(loaded) == repr(fit)
    for part in (
        lambda one: one.draws,
        lambda one: one.structures(),
        lambda one: one.predict({"setting": "ward"}),
        lambda one: one.curve(0.2, test=NEW),
    ):
        assert_frame_equal(part(loaded), part(fit), check_exact=True)
    assert_frame_equal(loaded.predict({"age": 50}), fit.table[:-2], check_exact=True)
    assert fit.predict({"setting": "ward"}).equals(fit.predict({"setting": "ward", "age": 50}))


@pytest.mark.slow
def test_the_report(tmp_path):
    fit = synthesize(STUDIES, covariate=["age", "setting"], draws=10, **BY_ML)
    page = write_report(fit, tmp_path).read_text()
    for words in ("Difference in sensitivity", "Linked ROC plot", "not dependence within a person"):
        assert words in page
    assert "equal-variances" in (tmp_path / "tables" / "structures.csv").read_text()
    for figure in ("forest", "sroc", "regression_age", "regression_setting"):
        assert NEW in (tmp_path / "figures" / f"{figure}.svg").read_text()


def changed(**columns):
    return STUDIES.assign(**columns)


IS_OLD = STUDIES["test"] == OLD


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (STUDIES, {"test": [OLD, "CA125"]}, "no test 'CA125'. Did you mean"),
        (STUDIES, {"test": OLD}, "only the test 'Old'"),
        (STUDIES[IS_OLD].drop(columns="test"), {"model": "shared"}, "no column `test`"),
        (pd.concat([STUDIES, STUDIES[:1].assign(test="C")]), {}, "3 tests .*`--test`"),
        (STUDIES, {"exclude": list("ABCDEFG")}, "too few studies .* only H, I and J report both"),
        (changed(study=STUDIES["study"] + STUDIES["test"]), {}, "no study reports both"),
        (STUDIES[:14], {"model": "shared", "compare": True}, "cannot be compared: only A, B and C"),
        (STUDIES, {"structure": "independant"}, "Did you mean 'independent'"),
        (STUDIES, {"zero": "Old.sensitivity"}, "not a pair .* Old.sensitivity~Old.specificity"),
        (STUDIES, {"model": "shared", "structure": "independent"}, "no option 'structure'"),
        (STUDIES, {"quantiles": "z"}, "The choices are t and normal"),
        (STUDIES, {"method": "bayes", "quantiles": "t"}, "takes no `quantiles`"),
        (STUDIES, {"method": "bayes", "priors": {"correlation": "beta(2, 2)"}}, "Try lkj"),
        (STUDIES, {"method": "bayes", "priors": {"effect": "normal(0, 1)"}}, "no prior named"),
        (STUDIES, {"covariate": "aeg"}, "aeg"),
        (
            changed(age=STUDIES["age"].mask(STUDIES["study"] == "C")),
            {"covariate": "age"},
            r"\(C\): age",
        ),
        (changed(age=60), {"covariate": "age"}, "age is '60' in every row"),
        (
            changed(age=STUDIES["age"].mask(IS_OLD, 60)),
            {"covariate": "age"},
            "of Old, the covariate age does not vary",
        ),
        (
            changed(setting=STUDIES["setting"].mask(IS_OLD, "ward")),
            {"covariate": "setting"},
            "of Old, the covariate setting lacks",
        ),
        (
            changed(months=12 * STUDIES["age"]),
            {"covariate": ["age", "months"]},
            "months follows from age",
        ),
        (
            changed(site=STUDIES["study"]),
            {"covariate": "site"},
            "11 studies of Old cannot give .* site",
        ),
        (STUDIES, {"at": {"age": 60}}, "'age', which is not a covariate"),
        (STUDIES, {"covariate": "age", "at": {"age": "old"}}, "age is 'old', but .* a number"),
        (STUDIES, {"covariate": "setting", "at": {"setting": "wards"}}, "Did you mean 'ward'"),
    ],
)
def test_bad_input_is_named_before_any_fit(table, options, message):
    with pytest.raises(InputError, match=message):
        make_evidence(studies=table, **BY_ML | options)


def test_zeros_that_leave_no_estimate_are_named():
    table = changed(fn=STUDIES["fn"].mask(IS_OLD & (STUDIES["setting"] == "ward"), 0))
    with pytest.raises(
        FitError, match="fn is 0 in every study of Old with setting 'ward'.*`bayes`"
    ):
        synthesize(table, covariate="setting", **BY_ML)


def test_prediction_outside_the_studies_is_flagged(fit):
    with pytest.warns(DxeconWarning, match="age = 90 is outside the studies' range, 40 to 73"):
        fit.evidence(at={"age": 90})
    with pytest.raises(InputError, match="Set `test` to 'Old' or"):
        fit.curve()
