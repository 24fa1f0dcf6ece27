"""From evidence to the model: sources, targets and points on the curve."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, stats
from scipy.special import expit, logit

from dxecon import DxeconWarning, InputError, evaluate, synthesize
from dxecon.graph.expressions.nodes import Kind
from dxecon.graph.population_average import average_chance, open_settings
from dxecon.synthesis import make_evidence

SUMMARY = {
    "logit_sensitivity": 1.5,
    "logit_specificity": 2.0,
    "sd_sensitivity": 0.8,
    "sd_specificity": 1.2,
    "correlation": -0.5,
}
ERRORS = {"se_logit_sensitivity": 0.3, "se_logit_specificity": 0.4, "covariance": -0.09}


def over_normal(function, mean, sd):
    return integrate.quad(lambda z: function(mean + sd * z) * stats.norm.pdf(z), -9, 9)[0]


@pytest.fixture
def run_with(simple):
    def run(evidence, test=None, draws=200, **sections):
        tests = {"A": {"evidence": "e", **(test or {})}} | sections.pop("tests", {})
        return evaluate(simple(evidence={"e": evidence}, tests=tests, **sections), draws=draws)

    return run


@pytest.fixture
def studies(case_studies):
    return pd.read_csv(case_studies / "starter/studies.csv")


def accuracy(run):
    return run.accuracy().table.iloc[-1][["sensitivity", "specificity"]].tolist()


def test_points_on_the_curve(run_with):
    evidence = make_evidence(summary=SUMMARY)
    assert accuracy(run_with(evidence)) == approx([expit(1.5), expit(2)])
    on_curve = expit(1.5 + 0.8 / 1.2 * (logit(0.05) + 2))
    assert accuracy(run_with(evidence, {"fpf": 0.05})) == approx([on_curve, 0.95])
    moved = run_with(evidence).model.replace({"A.fpf": 0.05})
    assert accuracy(evaluate(moved)) == approx([on_curve, 0.95])


def test_the_population_target_integrates_over_settings(run_with):
    evidence = make_evidence(summary=SUMMARY, target="population")
    expected = [over_normal(expit, 1.5, 0.8), over_normal(expit, 2, 1.2)]
    assert accuracy(run_with(evidence)) == approx(expected, abs=1e-6)
    # A setting adds u + k v, whose SD is sd_se sqrt(2 + 2 r).
    on_curve = over_normal(expit, 1.5 + 0.8 / 1.2 * (logit(0.05) + 2), 0.8)
    assert accuracy(run_with(evidence, {"fpf": 0.05})) == approx([on_curve, 0.95], abs=1e-6)


def test_a_logit_that_is_linear_in_the_setting_is_averaged_from_a_few_points(run_with):
    scope = run_with(make_evidence(summary=SUMMARY, target="population")).evaluation.scope
    (deviates,) = open_settings(scope, scope.graph.values)
    asked = []

    class Chance(Kind):
        def compute(self, rows, first, second):
            asked.append(first)
            return expit(1 + 0.3 * rows[first] - 0.4 * rows[second])

    chance = Chance().of(*map(scope.expression, deviates))
    assert average_chance(scope.rows, chance) == approx(over_normal(expit, 1, 0.5))
    assert len(asked) == 4  # the centre, a step along each deviate, and one trial


def test_the_population_target_averages_the_pathway_not_each_test(run_with):
    run = run_with(
        make_evidence(summary=SUMMARY, target="population"),
        tests={"B": {"repeat_of": "A"}},
        dependence={"pair": {"tests": ["A", "B"], "correlation": 0}},
        strategies={"Both": "A and B"},
    )
    sensitivity = over_normal(lambda x: expit(x) ** 2, 1.5, 0.8)
    specificity = 1 - over_normal(lambda x: expit(-x) ** 2, 2, 1.2)
    assert accuracy(run) == approx([sensitivity, specificity], abs=1e-6)
    assert run.deterministic().table["qalys"][0] == approx(0.02 * sensitivity, abs=1e-7)


def test_the_predictive_target_shares_one_setting_among_points(run_with):
    evidence = make_evidence(summary=SUMMARY, target="predictive")
    draws = run_with(evidence, draws=20_000, tests={"B": {"evidence": "e", "fpf": 0.3}}).draws
    u, v = logit(draws["A.sensitivity"]) - 1.5, logit(draws["A.specificity"]) - 2
    assert [u.std(), v.std(), u.corr(v)] == approx([0.8, 1.2, -0.5], abs=0.025)  # 4 errors
    k = 0.8 / 1.2
    assert logit(draws["B.sensitivity"]).to_numpy() == approx(
        1.5 + k * (logit(0.3) + 2) + u + k * v
    )


def test_the_deterministic_case_averages_on_the_probability_scale(run_with):
    run = run_with(make_evidence(summary=SUMMARY | ERRORS), {"fpf": 0.05}, draws=2_000)
    logits = run.draws["e.logit_sensitivity"] + 0.8 / 1.2 * (
        logit(0.05) + run.draws["e.logit_specificity"]
    )
    qalys = run.deterministic().table.set_index("strategy").loc["Test", "qalys"]
    assert qalys == approx(0.02 * expit(logits).mean(), rel=1e-12)


def test_ignoring_the_correlation_keeps_each_margin(run_with):
    run = run_with(make_evidence(summary=SUMMARY | ERRORS), draws=10_000)
    kept, ignored = (
        r.draws[["A.sensitivity", "A.specificity"]] for r in (run, run.without_correlation())
    )
    assert logit(kept).corr().iloc[0, 1] == approx(-0.75, abs=0.02)
    assert ignored.corr().iloc[0, 1] == approx(0, abs=0.04)
    assert (np.sort(kept, axis=0) == np.sort(ignored, axis=0)).all()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"A.specificity": "A.specificity * 0.9"},
        {"A.specificity": "e.specificity * 0.9"},
        {"B.sensitivity": "e.sensitivity", "B.specificity": "e.specificity"},
    ],
    ids=str,
)
def test_ignoring_the_correlation_reaches_what_a_strategy_replaces(simple, changes):
    tests = {"A": {"evidence": "e"}, "B": {"sensitivity": 0.8, "specificity": 0.9}}
    varied = {"with": changes, "rule": "B" if "B.sensitivity" in changes else "A"}
    model = simple(
        evidence={"e": make_evidence(summary=SUMMARY | ERRORS)},
        tests=tests,
        strategies={"Plain": "A", "Varied": varied},
        settings={"draws": 5_000},
    )
    kept, ignored = (run := evaluate(model)).draws, run.without_correlation().draws
    # QALYs follow sensitivity, and costs the false positives.
    assert kept["qalys.Varied"].corr(kept["cost.Varied"]) > 0.6
    assert ignored["qalys.Varied"].corr(ignored["cost.Varied"]) == approx(0, abs=0.06)
    assert ignored["cost.Plain"].corr(ignored["cost.Varied"]) == approx(1)
    assert sorted(ignored["cost.Varied"]) == approx(sorted(kept["cost.Varied"]))


def test_a_fit_reaches_the_psa_row_by_row(run_with, studies, tmp_path):
    fit = synthesize(studies, draws=400)
    fit.save(tmp_path / "fit.nc")
    rows = set(map(tuple, fit.draws[["sensitivity", "specificity"]].round(12).to_numpy()))
    for evidence in (
        fit.evidence(),
        make_evidence(fit=tmp_path / "fit.nc"),
        make_evidence(draws=fit.draws),
    ):
        draws = run_with(evidence, draws=400).draws
        assert (
            set(map(tuple, draws[["A.sensitivity", "A.specificity"]].round(12).to_numpy())) == rows
        )
        with pytest.raises(InputError, match="there are 400 stored draws"):
            run_with(evidence, draws=401)


def test_a_study_is_shrunk_towards_the_summary(run_with, studies):
    pooled = accuracy(run_with(make_evidence(studies=studies), draws=2_000))[0]
    own = accuracy(
        run_with(make_evidence(studies=studies, target={"study": "Simulated 4"}), draws=2_000)
    )[0]
    assert 18 / 27 < own < pooled


def test_two_syntheses_of_the_same_data_are_independent(run_with, simple, studies):
    evidence = {name: make_evidence(studies=studies) for name in "ef"}
    draws = evaluate(simple(evidence=evidence), draws=4_000).draws
    assert abs(draws["e.sensitivity"].corr(draws["f.sensitivity"])) < 0.08


def test_a_point_outside_the_studies_is_flagged(run_with):
    evidence = make_evidence(summary=SUMMARY | {"fpf_range": [0.15, 0.3]})
    with pytest.warns(DxeconWarning, match="fpf 0.05 is extrapolated"):
        run = run_with(evidence, {"fpf": 0.05})
    best = run.operating_points([0.03, 0.9]).table
    assert set(best["point"].round(12)) == {0.15, 0.3}
    assert best["at_limit"].all()


@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
def test_a_fit_without_spread_has_no_curve(run_with):
    alike = pd.DataFrame(
        {
            "study": list("abc"),
            "tp": [16, 32, 8],
            "fp": [5, 10, 3],
            "fn": [4, 8, 2],
            "tn": [45, 90, 27],
        }
    )
    evidence = make_evidence(studies=alike, method="ml")
    points = run_with(evidence).operating_points()
    assert points.table.empty
    assert "no slope" in points.notes[0]
    with pytest.raises(InputError, match="no slope"):
        run_with(evidence, {"fpf": 0.1})


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({}, "exactly one of"),
        ({"summary": SUMMARY, "method": "ml"}, "does not apply"),
        ({"summary": SUMMARY, "target": "predicted"}, "Did you mean 'predictive'"),
        ({"summary": SUMMARY, "target": {"study": "A"}}, "no estimates for single studies"),
        ({"summary": SUMMARY | ERRORS | {"covariance": 0.5}}, "positive semi-definite"),
        (
            {"summary": dict(list(SUMMARY.items())[:2]), "target": "predictive"},
            "Add sd_sensitivity",
        ),
        (
            {"draws": pd.DataFrame({"sensitivity": [80], "specificity": [0.9]})},
            "row 1: sensitivity is 80",
        ),
    ],
)
def test_bad_evidence(options, said):
    with pytest.raises(InputError, match=said):
        make_evidence(**options)


def test_settings_are_averaged_in_each_draw_though_one_has_no_spread(run_with):
    sds = np.array([0, 1.5] * 5)
    draws = pd.DataFrame(SUMMARY | {"sd_sensitivity": sds, "sd_specificity": sds})
    run = run_with(
        make_evidence(draws=draws, target="population"),
        draws=10,
        tests={"B": {"repeat_of": "A"}},
        dependence={"pair": {"tests": ["A", "B"], "correlation": 0}},
        strategies={"Both": "A and B"},
    )
    both = [over_normal(lambda x: expit(x) ** 2, 1.5, sd) for sd in sds]
    assert sorted(run.draws["qalys.Both"] / 0.02) == approx(sorted(both), abs=1e-6)


def test_a_published_sd_of_specificity_of_0_gives_no_curve(run_with):
    evidence = make_evidence(summary=SUMMARY | {"sd_specificity": 0})
    assert accuracy(run_with(evidence)) == approx([expit(1.5), expit(2)])
    assert "no slope" in run_with(evidence).operating_points().notes[0]
    with pytest.raises(InputError, match="SD of specificity is 0, so the summary curve has no"):
        run_with(evidence, {"fpf": 0.05})


def test_draws_in_which_the_curve_is_vertical_are_counted_and_refused(run_with):
    draws = pd.DataFrame(SUMMARY | {"sd_specificity": [0, 0, *[1.2] * 8]})
    with pytest.raises(InputError, match="SD of specificity is 0 in 2 of 10 draws"):
        run_with(make_evidence(draws=draws), {"fpf": 0.05}, draws=10)


@pytest.mark.parametrize(
    ("model", "key"),
    [
        ("quadrivariate", "quantiles"),
        ("network", "link"),
        ("latent-class", "prevalences"),
        ("joint", "form"),
        ("verification", "form"),
    ],
)
def test_a_word_that_an_option_cannot_take_is_placed_before_any_file_is_read(model, key):
    with pytest.raises(InputError, match=rf"\({key}\): unknown {key} of the {model} model 'x'"):
        make_evidence(studies="absent.csv", model=model, **{key: "x"})
