"""One study's paired results: Fanshawe et al.'s FIT example, pattern files, and the evidence."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from dxecon import DxeconWarning, InputError, Model, evaluate, load_model
from dxecon.decision import simulate_results
from dxecon.synthesis import make_evidence, paired_study
from dxecon.synthesis.data.patterns import read_patterns

FIT = "a,b,ill,count\n1,1,1,8\n1,0,1,1\n0,0,1,1\n1,1,0,63\n1,0,0,66\n0,1,0,48\n0,0,0,1122\n"
OUTCOMES = {state: {"treat": {}, "discharge": {}} for state in ("diseased", "healthy")}


@pytest.fixture(scope="module")
def fit(case_studies):
    return paired_study(case_studies / "repeat_fit" / "fit_repeat.csv", reference="cancer")


@pytest.fixture
def write(tmp_path):
    def written(text):
        (tmp_path / "patterns.csv").write_text(text, encoding="utf-8")
        return tmp_path / "patterns.csv"

    return written


def estimate(study, test, quantity):
    return study.table.set_index(["test", "quantity"]).sort_index().loc[test, quantity].tolist()


def test_fanshawe_direct_estimates(fit):  # as printed, to three decimals
    assert estimate(fit, "fit1 or fit2", "sensitivity") == approx([0.900, 0.596, 0.982], abs=5e-4)
    assert estimate(fit, "fit1 or fit2", "specificity") == approx([0.864, 0.844, 0.881], abs=5e-4)
    assert fit.dependence["phi"].tolist() == approx([0.667, 0.479], abs=5e-4)
    assert "0.864 (0.844 to 0.881)" in repr(fit)


@pytest.mark.parametrize(("phi", "se", "sp"), [(0, 0.990, 0.811), (0.5, 0.945, 0.856)])
def test_fanshawe_repeat_from_one_test(phi, se, sp):
    model = Model(
        prevalence=10 / 1309,
        tests={"A": {"sensitivity": 0.9, "specificity": 1170 / 1299}, "B": {"repeat_of": "A"}},
        dependence={"pair": {"tests": ["A", "B"], "correlation": phi}},
        strategies={"Either": "A or B"},
        outcomes=OUTCOMES,
    )
    row = evaluate(model, draws=1).accuracy().table.iloc[0]
    assert [row["sensitivity"], row["specificity"]] == approx([se, sp], abs=5e-4)


def test_fit_against_the_exact_reference(fit, shared):
    exact = json.loads((shared / "reference/patterns/exact_fit_bahadur.json").read_text())["fit"]
    for test, key in (("fit1", "first_fit"), ("fit1 or fit2", "or_direct")):
        for side, short in (("sensitivity", "se"), ("specificity", "sp")):
            expected = [exact[key][short], *exact[key][f"{short}_wilson"]]
            assert estimate(fit, test, side) == approx(expected, abs=1e-9)
    assert estimate(fit, "fit1 and fit2", "specificity")[0] == approx(exact["and_direct"]["sp"])
    assert fit.dependence["phi"].tolist() == approx(
        [exact["rho_pos"], exact["rho_neg_by_n11"]["63"]]
    )


def test_odds_ratio_and_likelihood_ratio_agree_with_scipy(fit):
    healthy = [[63, 66], [48, 1122]]
    odds = stats.contingency.odds_ratio(healthy, kind="sample")
    expected = [odds.statistic, *odds.confidence_interval()]
    assert estimate(fit, "fit1 and fit2", "odds_ratio_healthy") == approx(expected)
    assert fit.dependence["odds_ratio"][0] == np.inf
    tests = [
        stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")
        for table in ([[8, 1], [0, 1]], healthy)
    ]
    both = tests[0].statistic + tests[1].statistic
    assert fit.independence["statistic"].tolist() == approx([t.statistic for t in tests] + [both])
    assert fit.independence["p_value"].tolist() == approx(
        [tests[0].pvalue, tests[1].pvalue, stats.chi2.sf(both, 2)], rel=1e-9, abs=0
    )


def test_a_difference_between_unrelated_tests_squares_and_adds_wilson_limits(write):
    text = "a,b,ill,count\n1,1,1,48\n1,0,1,32\n0,1,1,12\n0,0,1,8\n0,0,0,5\n"  # ad = bc
    a, b = (stats.binomtest(x, 100).proportion_ci(method="wilson") for x in (80, 60))
    down, up = np.hypot(0.8 - a.low, b.high - 0.6), np.hypot(a.high - 0.8, 0.6 - b.low)
    found = estimate(paired_study(write(text), reference="ill"), "a - b", "sensitivity_difference")
    assert found == approx([0.2, 0.2 - down, 0.2 + up])


def test_three_tests_from_a_row_for_each_person():
    people = simulate_results(
        people=400, prevalence=0.4, sensitivity=0.7, specificity=0.8, tests=3, correlation=0.2
    )
    study = paired_study(people.rename_axis("id"), reference="diseased")
    ill = people[people["diseased"] == 1]
    two = (ill[["T1", "T2", "T3"]].sum(axis="columns") >= 2).mean()
    assert estimate(study, "at_least(2, T1, T2, T3)", "sensitivity")[0] == approx(two)
    assert estimate(study, "T1 and T3", "phi_diseased")[0] == approx(ill["T1"].corr(ill["T3"]))
    cube = ill.groupby(["T1", "T2", "T3"]).size().to_numpy().reshape(2, 2, 2)
    mutual = stats.chi2_contingency(cube, lambda_="log-likelihood")
    row = study.independence.set_index(["tests", "state"]).loc["T1, T2 and T3", "diseased"]
    assert row.tolist() == approx([mutual.statistic, mutual.dof, mutual.pvalue])


@pytest.mark.parametrize(
    ("yes", "no"), [("+", "-"), ("POS", "neg"), ("Positive", "NEGATIVE"), ("1e+00", "0.0")]
)
def test_results_may_be_spelt_in_many_ways(write, yes, no):
    text = re.sub(r"\b[01](?=,)", lambda m: yes if m[0] == "1" else no, FIT)
    study = paired_study(write("A title\n" + text.replace(",", ";")), reference="ILL")
    assert study.counts["count"].tolist() == [8, 1, 0, 1, 63, 66, 48, 1122]


def test_a_blank_is_not_a_negative(write):
    path = write(FIT + "0,,0,500\n")
    assert read_patterns(path, reference="ill").table["b"].eq("").sum() == 1
    with pytest.raises(InputError, match="500 of 1,809 people, b is blank"):
        paired_study(path, reference="ill")
    with pytest.warns(DxeconWarning, match="left out"):
        study = paired_study(path, reference="ill", complete_only=True)
    assert estimate(study, "a or b", "specificity")[0] == approx(1122 / 1299)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FIT + "pos,+,1,3\n", "row 9: this pattern of results is also in row 2"),
        (FIT.replace("ill", "cancer"), "no column 'ill' to be the reference"),
        (FIT.replace(",63", ",6.3"), "row 5: count is '6.3'"),
        (FIT.replace(",63", ","), "row 5: count is blank"),
        (FIT.replace("count", "people"), "must be headed `count`"),
        (FIT + "postive,1,1,2\n", "slip for 'positive'"),
        ("a,b,ill,count\nhigh,1,1,3\nlow,1,0,3\nhigh.,0,0,3\nhiigh,0,1,2\n", "slip for 'high'"),
        (FIT + "1,ND,1,2\n", "leave it blank if not done"),
        ("a,b,ill,count\n+,+,1,3\n-,N.R.,0,3\n-,-,0,3\n", "not reported, or non-reactive"),
        ("a,b,ill,count\n+,+,1,3\n-,not tested,0,3\n-,-,0,3\n", "complete.only"),
        (FIT + "about 1,1,1,2\n", "other rows have 1 or 0"),
        (FIT + "1,1,maybe,2\n", "row 9: ill is 'maybe'"),
        (FIT + ",,,1309\n", "row of totals"),
        (FIT + "Total,,,1300\n", "row of totals"),
        ("a,ill,count\n1,1,3\n0,0,4\n", "two tests or more"),
        ("a,b,ill,count\n1,1,1,3\n0,0,1,4\n", "nobody with every result is healthy"),
        ("study,a,b,ill,count\nX,1,1,1,3\nY,0,0,0,4\n", r"2 studies \(X and Y\).*Choose one"),
    ],
)
def test_a_faulty_file_is_explained(write, text, message):
    with pytest.raises(InputError, match=message):
        paired_study(write(text), reference="ill")


def test_counts_under_another_heading_are_not_taken_for_single_people(write):
    with pytest.raises(InputError, match="If 'people' holds numbers of people"):
        paired_study(write(FIT.replace("count", "people")), reference="ill", test=["a", "b"])


def test_several_studies_with_no_reference_by_year_and_setting(write):
    path = write(
        "Author,Year,setting,a,b,count\nLee,2001,clinic,1,neg.,3\nLEE.,2001,clinic,0,,4\n"
        "Lee,2005,clinic,1,neg,5\nKim,1999,ward,,pos,6\nRoy,1999,clinic,1,pos,7\n"
    )
    read = read_patterns(path, where={"setting": "Clinic"}, exclude=["roy 1999"])
    assert (read.names, list(read.results)) == (["Lee 2001", "Lee 2005"], ["a", "b"])
    assert read.people.tolist() == [
        [[0, 3, 0], [0, 0, 4], [0, 0, 0]],
        [[0, 5, 0], [0, 0, 0], [0, 0, 0]],
    ]
    with pytest.raises(InputError, match="no study 'Roi 1999'. Did you mean 'Roy 1999'"):
        read_patterns(path, tests=["a", "b"], exclude=["Roi 1999"])


@pytest.mark.parametrize("name", ["ID", "NO"])  # immunodiffusion, and nitric oxide
def test_a_test_named_like_a_persons_number_reaches_the_evidence(write, name):
    study = paired_study(write(FIT.replace("a,", f"{name},")), reference="ill", test=[name, "b"])
    assert list(study.evidence().assays) == [name, "b"]


def test_a_person_listed_twice_is_pointed_out(write):
    with pytest.warns(DxeconWarning, match="row 4: id 1 is also in row 2"):
        read_patterns(write("id,a,b\n1,1,1\n2,0,1\n1,1,1\n"))


def test_ordered_results_are_cut_at_each_step_whatever_the_order_of_rows():
    rows = [("low", 0, 0, 50), ("high", 0, 1, 3), ("low", 1, 1, 2), ("moderate", 0, 1, 4)]
    rows += [("low", 0, 1, 1), ("moderate", 1, 0, 30), ("low", 1, 0, 20)]
    table = pd.DataFrame(rows, columns=["wells", "D-dimer", "dvt", "count"])
    study = paired_study(table, reference="dvt")
    assert study.results["wells"] == ("high", "moderate", "low")
    rule = study.accuracy.set_index("rule").loc["not wells.low or D-dimer"]
    assert [rule["sensitivity"], rule["specificity"]] == approx([0.9, 0.5])
    assert study.table.equals(paired_study(table[::-1], reference="dvt").table)


def pathway(evidence, tests, rule):
    model = Model(
        prevalence=0.5,
        evidence={"e": evidence},
        tests={name: {"evidence": "e"} for name in tests},
        dependence={"pair": {"tests": tests, "evidence": "e"}},
        strategies={"Rule": rule},
        outcomes=OUTCOMES | {"diseased": {"treat": {"qalys": 2}, "discharge": {}}},
    )
    return evaluate(model, draws=4000)  # its QALYs are the rule's sensitivity


@pytest.mark.parametrize(("prior", "each"), [(None, 0.25), (1, 1)])
def test_a_rule_from_the_evidence_has_its_beta_posterior(fit, prior, each):
    evidence = fit.evidence()
    if prior:
        evidence = make_evidence(**evidence.options, priors={"dirichlet": prior})
    assert evidence.sampler(10, 1, "e").fit.priors["default"].item() == (prior is None)
    run = pathway(evidence, ["fit2", "fit1"], "fit1 and not fit2")
    posterior = stats.beta(1 + each, 9 + 3 * each)
    assert stats.kstest(run.draws["qalys.Rule"], posterior.cdf).pvalue > 0.01
    assert run.draws["qalys.Rule"].to_numpy() == approx(run.draws["e.diseased.positive.negative"])
    assert run.deterministic().table["qalys"].item() == approx(posterior.mean())


def test_named_results_and_a_subset_of_the_tests_reach_the_model():
    rows = [
        (wells, d, scan, ill, 1 + 7 * at % 11)
        for at, (wells, d, scan, ill) in enumerate(
            (w, d, s, i) for w in ("Low", "mid", "HIGH") for d in "+-" for s in "+-" for i in (1, 0)
        )
    ]
    table = pd.DataFrame(rows, columns=["wells", "d", "scan", "ill", "count"])
    evidence = make_evidence(studies=table, model="joint", reference="ill", priors={"dirichlet": 0})
    ill = table[table["ill"] == 1]
    expected = ill["count"][(ill["wells"] == "HIGH") | (ill["scan"] == "+")].sum()
    run = pathway(evidence, ["scan", "wells"], "wells.high or scan")
    assert run.deterministic().table["qalys"].item() == approx(expected / ill["count"].sum())


def test_dependence_changes_the_decision_in_the_case_study(case_studies, tmp_path):
    folder = case_studies / "repeat_fit"
    text = re.sub(r"dependence:\n.*\n", "", (folder / "model.yaml").read_text())
    (tmp_path / "model.yaml").write_text(text)
    (tmp_path / "fit_repeat.csv").write_bytes((folder / "fit_repeat.csv").read_bytes())
    # Those whom the repeat alone finds, from the counts with a quarter added to each pattern.
    as_observed = 0.25 / 11, 48.25 / 1300
    if_independent = 1.5 / 11 * 8.5 / 11, 1170.5 / 1300 * 111.5 / 1300
    for path, (found, referred), best in (
        (folder, as_observed, "One FIT"),
        (tmp_path, if_independent, "Repeat if negative"),
    ):
        run = evaluate(load_model(path / "model.yaml"), draws=2000)
        assert set(run.net_benefit().table.query("rank == 1")["strategy"]) == {best}
        table = run.deterministic().table.set_index("strategy")
        nmb = 20_000 * table["qalys"] - table["cost"]
        gain = 10 * (found * 63_550 - 5 * 1.5 / 11) - 1299 * (referred * 470 + 5 * 1170.5 / 1300)
        assert nmb["Repeat if negative"] - nmb["One FIT"] == approx(gain / 1309)
    changed = load_model(folder / "model.yaml").replace({"fit_study.priors": {"dirichlet": 0}})
    assert evaluate(changed, draws=10).draws["fit_study.diseased.negative.positive"].max() == 0
