"""Posteriors against long JAGS runs, simulated truths and a direct integration."""

import json
import runpy
from dataclasses import replace

import numpy as np
import pytest
from monte_carlo import misses, quantile_gaps
from outside import exports_agree
from pytest import approx
from scipy.special import expit

from dxecon import evaluate, load_model
from dxecon.errors import FitError
from dxecon.report import write_report
from dxecon.synthesis import load_fit, synthesize
from dxecon.synthesis.engines.samplers import long_paths
from dxecon.synthesis.engines.samplers.compiling import compile_model
from dxecon.synthesis.models.latent_class.bayes.problem import SHORT, BayesianProblem
from dxecon.synthesis.models.latent_class.data import read
from dxecon.synthesis.models.latent_class.options import LatentClassOptions, design_of

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::dxecon.errors.DxeconWarning")]

STRONGYLOIDES = {
    "stool.sensitivity": "beta(4.44, 13.31)",
    "stool.specificity": "beta(71.25, 3.75)",
    "serology.sensitivity": "beta(21.96, 5.49)",
    "serology.specificity": "beta(4.1, 1.76)",
}


@pytest.fixture
def agree(shared):
    def compare(name, fit, columns):
        known = json.loads((shared / f"reference/patterns/{name}.json").read_text())["posterior"]
        gaps = {}
        for key, column in columns.items():
            gaps |= quantile_gaps(key, fit.draws[column], known[key])
        assert not misses(gaps)

    return compare


def accuracies(fit, se="se", sp="sp", form="{}"):
    return {
        f"{key}[{at}]": f"{test}.{form.format(side)}"
        for at, test in enumerate(fit.studies.tests, start=1)
        for key, side in ((se, "sensitivity"), (sp, "specificity"))
    }


def test_hui_and_walter(classes, shared, agree):
    fit = classes(shared / "data/patterns/hui_walter.csv", form="common")
    prevalences = {f"prev[{at}]": f"prevalence[pop{at}]" for at in (1, 2)}
    agree("hui_walter_bayes", fit, accuracies(fit) | prevalences)
    assert fit.identified


@pytest.mark.versions
def test_labels_hold_with_hardly_any_data_and_new_data_do_not_compile(classes, exact):
    """Against the prior's draws, weighted by the likelihood and kept to the anchor's half."""
    classes(exact([0.9, 0.8], [0.9, 0.9], [0.2, 0.7], people=500), form="common", draws=100)
    compiled = compile_model.cache_info().misses
    table = exact([0.8, 0.7], [0.8, 0.8], [0.3, 0.7], people=12).rename(columns={"A": "new"})
    fit = classes(table, form="common")
    assert compile_model.cache_info().misses == compiled

    se, sp, prevalence = np.random.default_rng(1).uniform(size=(3, 2, 1_000_000))
    at = fit.studies.tests.index(fit.anchor)
    weights = (se[at] + sp[at] > 1).astype(float)
    for study, *y, count in table.to_numpy():
        y, share = np.array(y)[:, None], prevalence[int(study[-1]) - 1]
        diseased, healthy = np.where(y, se, 1 - se).prod(0), np.where(y, 1 - sp, sp).prod(0)
        weights *= (share * diseased + (1 - share) * healthy) ** count
    own = [fit.draws[f"{fit.studies.tests[at]}.{side}"] for side in ("sensitivity", "specificity")]
    assert (own[0] + own[1] > 1).all()
    for draws, plain in zip(own, (se[at], sp[at]), strict=True):
        assert draws.mean() == approx(np.average(plain, weights=weights), abs=0.015)


@pytest.mark.parametrize("name", ["independence", "covariance_positive"])
def test_strongyloides(classes, shared, agree, name):
    dependent = ["stool", "serology"] * (name != "independence")
    path = shared / "data/patterns/strongyloides.csv"
    fit = classes(path, priors=STRONGYLOIDES, dependent=dependent)
    columns = accuracies(fit) | {"prev": "prevalence"}
    if dependent:
        term = "stool with serology.covariance"
        columns |= {"cov1": f"{term}_diseased", "cov0": f"{term}_healthy"}
    agree(f"strongyloides_{name}", fit, columns)
    assert f"{7 if dependent else 5} parameters, but the data can identify only 3" in fit.notes[-1]
    assert "stool.specificity beta(71.25, 3.75)" in fit.notes[-1]


@pytest.fixture(scope="module")
def repeat_fit(case_studies):
    run = evaluate(load_model(case_studies / "repeat_fit/latent_class.yaml"))
    return run, run.model.structure.joint_inputs["fit_study"].sample(run.evaluation.scope.rows).fit


def test_excel_and_r_agree_on_the_repeated_test(repeat_fit, tmp_path):
    exports_agree(repeat_fit[0], tmp_path, {"c_kit": 9})


def test_two_fits_and_an_imperfect_reference(repeat_fit, agree):
    columns = {"Se": "fit1.sensitivity", "Sp": "fit2.specificity", "prev": "prevalence"}
    columns |= {"seref": "cancer.sensitivity"}
    columns |= {"rho1": "fit1 with fit2.phi_diseased", "rho0": "fit1 with fit2.phi_healthy"}
    for word in ("and", "or"):
        rule = f"fit1 {word} fit2"
        columns |= {f"se_{word}": f"{rule}.sensitivity", f"sp_{word}": f"{rule}.specificity"}
    agree("fit_imperfect_ref", repeat_fit[1], columns)


def test_the_repeat_fit_case_study_keeps_the_dependence(repeat_fit):
    run, fit = repeat_fit
    assert "6 parameters, but the data can identify only 5" in fit.notes[-1]
    found = run.accuracy().table.set_index("strategy").loc["Repeat if negative"]
    assert found["sensitivity"] == approx(fit.draws["fit1 or fit2.sensitivity"].mean())
    assert found["specificity"] == approx(1122 / 1299, abs=0.002)  # independence gives 0.824


@pytest.mark.parametrize("name", ["model4_xpert", "model4_xpert_wide"])
def test_model_4_on_xpert(classes, shared, agree, name):
    priors = {"mean": "normal(0, 10)"} if name.endswith("wide") else {}
    path = shared / "data/patterns/xpert_tb_meningitis.csv"
    fit = classes(path, paper_priors=True, priors=priors)
    columns = accuracies(fit, "mS", "mC", "mean_{}") | accuracies(fit, "sdS", "sdC", "sd_{}")
    agree(name, fit, columns | {"rho[1]": "xpert.correlation", "rho[2]": "culture.correlation"})
    assert "In 29 of the 29 studies there are more parameters" in fit.notes[-1]


@pytest.fixture
def small_review(exact):
    table = exact([0.8, 0.7, 0.9], [0.9, 0.95, 0.85], [0.2, 0.4, 0.6, 0.3], people=60)
    options = LatentClassOptions(form="hierarchical", priors={"sd": "halfnormal(0.5)"}, draws=5_000)
    data = read(table, options)
    return BayesianProblem(data, design_of(data.tests, options), options)


def test_long_paths_agree_with_nuts(small_review):
    by_nuts = replace(
        small_review, options=small_review.options.model_copy(update={"sampler": "nuts"})
    )
    runs = [one.sample(np.random.default_rng(1), SHORT) for one in (small_review, by_nuts)]
    assert [(run.sampler, run.faults) for run in runs] == [("Hamiltonian", ()), ("nuts", ())]
    errors = sum(run.table.var() / run.diagnostics["ess_bulk"] for run in runs) ** 0.5
    gaps = (runs[0].table.mean() - runs[1].table.mean()) / errors
    assert not misses(gaps.dropna().to_dict())


def test_nuts_takes_over_when_long_paths_fail(small_review, monkeypatch):
    monkeypatch.setattr(long_paths, "MOST_DIVERGENT", -1)
    monkeypatch.setattr(long_paths, "REACH", 0.5)
    run = small_review.sample(np.random.default_rng(1), SHORT)
    assert (run.sampler, run.chains, run.faults) == ("nuts", 4, ())


def test_chains_in_different_modes_fail_the_fit(classes, two_conditions):
    with pytest.raises(FitError, match="the chains sit in different modes.*Try informative priors"):
        classes(two_conditions, draws=100)


@pytest.fixture(scope="module")
def simulation(case_studies):
    return runpy.run_path(case_studies / "imperfect_reference/simulate.py")


def distance(draws, truth):
    """In posterior SDs."""
    return (draws.mean() - truth) / draws.std()


def recovers(fit, truth):
    for test in fit.studies.tests:
        for side, value in zip(("sensitivity", "specificity"), truth[test], strict=True):
            assert abs(distance(fit.draws[f"{test}.{side}"], value)) < 3, (test, side)


def test_model_5_recovers_the_truth_when_references_differ(classes, simulation):
    fit = classes(simulation["simulate"]("differing", seed=1), form="network", draws=2_000)
    recovers(fit, simulation["TRUTH"])
    for name, truth in (("sd", "SD_OF_LEVEL"), ("sd_contrast", "SD_OF_TEST")):
        spread = simulation[truth] * (np.sqrt(2) if name == "sd_contrast" else 1)
        assert abs(distance(fit.draws[f"{name}_sensitivity"], spread)) < 3


@pytest.mark.parametrize("scenario", ["common", "differing"])
def test_model_1_is_biased_by_an_imperfect_reference(simulation, scenario):
    studies = simulation["trusting"](simulation["simulate"](scenario, seed=1))
    draws = synthesize(studies, test="pcr").draws
    assert distance(draws["specificity"], simulation["TRUTH"]["pcr"][1]) < -4


@pytest.mark.parametrize(
    ("scenario", "form", "tests"),
    [("common", "direct", ["pcr", "antigen"]), ("differing", "indirect", None)],
)
def test_models_2_and_3_are_biased_by_an_imperfect_reference(simulation, scenario, form, tests):
    """Model 2 has ten direct comparisons in the first scenario, and only five in the second."""
    studies = simulation["trusting"](simulation["simulate"](scenario, seed=1))
    draws = synthesize(studies, model="network", form=form, test=tests, draws=2_000).draws
    assert distance(draws["pcr.specificity"], simulation["TRUTH"]["pcr"][1]) < -4


@pytest.fixture(scope="module")
def review(case_studies):
    model = load_model(case_studies / "imperfect_reference/model.yaml")
    run = evaluate(model, draws=2_000)
    return (
        model,
        run,
        run.model.structure.joint_inputs["review"].sample(run.evaluation.scope.rows).fit,
    )


def test_model_4_recovers_the_truth_under_one_imperfect_reference(review, simulation):
    assert review[2].studies.table["count"].sum() == 6_000
    recovers(review[2], simulation["TRUTH"])


def best(run):
    return run.net_benefit().table.query("wtp == 20000 and rank == 1")["strategy"].item()


def test_the_decision_changes_once_the_reference_may_be_wrong(review):
    model, run, _ = review
    trusted = evaluate(model.replace({"review.reference": "culture"}), draws=2_000)
    assert (best(trusted), best(run)) == ("Culture", "PCR")


def test_excel_and_r_agree_on_the_imperfect_reference(review, tmp_path):
    exports_agree(review[1], tmp_path, {"prevalence": 0.2})


def test_each_target_and_the_curve(review, simple, tmp_path):
    fit = review[2]
    write_report(fit, tmp_path)
    draws = load_fit(tmp_path / "fit.nc").draws

    def sensitivity(target, **point):
        tests = {"A": {"evidence": "e", "test": "smear", **point}}
        model = simple(evidence={"e": fit.evidence(target)}, tests=tests, settings={"draws": 2_000})
        return evaluate(model).accuracy().table.set_index("strategy").loc["Test", "sensitivity"]

    mean, sd = draws["smear.mean_sensitivity"], draws["smear.sd_sensitivity"]
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    averaged = np.average([expit(mean + sd * node).mean() for node in nodes], weights=weights)
    assert sensitivity("mean") == approx(expit(mean).mean())
    assert sensitivity("population") == approx(averaged, abs=1e-4)
    assert sensitivity("predictive") == approx(averaged, abs=0.01)
    own = fit.study_table().set_index(["study", "test", "quantity"])["estimate"]
    shrunken = own["Simulated 2", "smear", "sensitivity"]
    assert sensitivity({"study": "Simulated 2"}) == approx(shrunken, abs=0.005)
    slope = sd / draws["smear.sd_specificity"]
    on_curve = expit(mean + slope * (draws["smear.mean_specificity"] + np.log(0.03 / 0.97)))
    assert sensitivity("mean", fpf=0.03) == approx(on_curve.mean())
