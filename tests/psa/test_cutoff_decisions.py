"""Tests at cut-offs of a marker, against the closed forms of a log-logistic marker."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats
from scipy.special import expit, ndtri

from dxecon import DxeconWarning, InputError, evaluate
from dxecon.graph.evidence import Assay, Curve
from dxecon.psa import search
from dxecon.synthesis import make_evidence


def marker(positive="above", error=0):
    """Logistic on the log scale, with scale 0.5: about e^4 in one group and e^3 in the other."""
    high, low = "{e}.logit_sensitivity", "{e}.logit_specificity"
    se, sp = f"expit(2 * ({high} - log({{point}})))", f"expit(2 * (log({{point}}) - {low}))"
    curve = Curve("cutoff", *((se, sp) if positive == "above" else (sp, se)), (5, 100), positive)
    summary = {"logit_sensitivity": 4, "logit_specificity": 3}
    summary |= {"se_logit_sensitivity": error, "se_logit_specificity": 0}
    return replace(make_evidence(summary=summary), assays={"": Assay(None, None, curve)})


def over(cutoff, centre):
    return expit(2 * (centre - np.log(cutoff)))


@pytest.fixture
def build(simple):
    def model(tests, strategy, positive="above", error=0, **sections):
        tests = {
            name: test if {"repeat_of", "sensitivity"} & set(test) else {"evidence": "m", **test}
            for name, test in tests.items()
        }
        evidence = {"m": marker(positive, error)}
        return simple(evidence=evidence, tests=tests, strategies={"S": strategy}, **sections)

    return model


def accuracy(model):
    row = evaluate(model).accuracy().table.iloc[0]
    return row["sensitivity"], 1 - row["specificity"]


TWO = {"Low": {"cutoff": 20, "cost": 12}, "High": {"cutoff": 50, "cost": 12}}
BANDS = {"M": {"cutoffs": {"low": 20, "high": 50}, "cost": 12}}


@pytest.mark.parametrize(("positive", "centres"), [("above", (4, 3)), ("below", (3, 4))])
def test_two_cutoffs_are_one_measurement_however_they_are_written(build, positive, centres):
    between = [over(20, centre) - over(50, centre) for centre in centres]
    rule = "Low and not High" if positive == "above" else "High and not Low"
    for model in (build(TWO, rule, positive), build(BANDS, "M.between", positive)):
        assert accuracy(model) == approx(between)
        assert evaluate(model).incremental().table["cost"][0] == approx(12 + 450 * between[1])
    assert accuracy(build(BANDS, "M.above", positive)) == approx([over(50, c) for c in centres])


def test_a_repeat_is_a_new_sample_and_needs_an_entry(build):
    tests = {"Low": TWO["Low"], "High": {"repeat_of": "Low", "cutoff": 50}}
    with pytest.raises(InputError, match="dependence must be stated"):
        build(tests, "Low and High")
    model = build(
        tests, "Low and High", dependence={"d": {"tests": ["Low", "High"], "correlation": 0}}
    )
    assert accuracy(model) == approx([over(20, c) * over(50, c) for c in (4, 3)])


@pytest.mark.parametrize(("positive", "centre"), [("above", 4), ("below", 3)])
def test_an_entry_holds_at_every_cutoff(build, positive, centre):
    other = {"B": {"sensitivity": 0.7, "specificity": 0.8}}
    tail = np.array([over(20, centre), over(50, centre)])
    both = [
        stats.multivariate_normal(cov=[[1, 0.6], [0.6, 1]]).cdf(ndtri([p, 0.7]))
        for p in (tail if positive == "above" else 1 - tail)
    ]
    nested = "Low and not High" if positive == "above" else "High and not Low"
    for tests, name, rule in ((TWO, "Low", nested), (BANDS, "M", "M.between")):
        entry = {"d": {"tests": [name, "B"], "latent_correlation": 0.6}}
        model = build(tests | other, f"B and {rule}", positive, dependence=entry)
        assert accuracy(model)[0] == approx(abs(both[0] - both[1]), abs=1e-7)


def test_one_measurement_fails_once(build):
    tests = {name: test | {"failure": 0.1} for name, test in TWO.items()}
    second = {"test": "High", "positive": "discharge", "negative": "discharge", "failed": "treat"}
    first = {"test": "Low", "positive": second, "negative": second, "failed": second}
    assert accuracy(build(tests, first)) == approx((0.1, 0.1))


def test_many_cutoffs_of_one_marker_cost_nothing_until_they_share_a_path(build):
    tests = {f"M{cutoff}": {"cutoff": cutoff} for cutoff in range(10, 40)}
    assert accuracy(build(tests, "M12 and M30")) == approx([over(30, c) for c in (4, 3)])


def test_the_search_pays_for_a_measurement_once(build):
    tests = TWO | {"B": {"sensitivity": 0.99, "specificity": 0.99, "cost": 150}}
    bands = {"test": "M", "below": "discharge", "between": "B", "above": "treat"}
    settings = {"wtp": 20_000, "draws": 1}
    by_hand = evaluate(build(BANDS | {"B": tests["B"]}, bands, settings=settings))
    found = search(build(tests, "Low", settings=settings)).table.iloc[0]
    assert found["nmb"] >= by_hand.net_benefit().table["nmb"][0] - 1e-9
    assert "Low" in found["pathway"] or "High" in found["pathway"]


def test_the_best_cutoff_and_the_range_near_it(build):
    run = evaluate(build({"M": {"cutoff": 25}}, "M", settings={"acceptable_loss": 5, "draws": 9}))
    for row in run.operating_points([0.05, 0.1]).table.itertuples():

        def benefit(c, p=row.prevalence, wtp=row.wtp):
            return p * 0.2 * wtp * over(c, 4) - (1 - p) * 500 * over(c, 3)

        best = optimize.minimize_scalar(lambda c: -benefit(c), bounds=(5, 100))
        assert (row.point, row.nmb) == approx((best.x, -best.fun), rel=1e-4)
        assert benefit(np.array([row.acceptable_from, row.acceptable_to])) == approx(
            row.nmb - 5, abs=1e-3
        )


def test_how_often_each_cutoff_is_best(build):
    run = evaluate(build({"M": {"cutoff": 25}}, "M", error=0.2))
    curve = run.operating_points().details["curve"].query("wtp == 20_000")
    cutoffs, centres = curve["point"].to_numpy()[:, None], run.draws["m.logit_sensitivity"].values
    winners = (400 * over(cutoffs, centres) - 450 * over(cutoffs, 3)).argmax(axis=0)
    assert list(curve["probability_best"]) == approx(
        np.bincount(winners, minlength=len(curve)) / 200
    )
    assert {20, 30, 50} <= set(curve["point"])


@pytest.mark.parametrize(
    ("tests", "strategy"),
    [
        ({"M": {"cutoffs": {"low": 20, "high": 150}}}, "M.above"),
        (TWO, {"rule": "Low", "positive": {"rule": "High", "with": {"High.cutoff": 150}}}),
    ],
)
def test_a_cutoff_outside_the_data_is_flagged(build, tests, strategy):
    with pytest.warns(DxeconWarning, match="cutoff 150 is extrapolated.*from 5 to 100"):
        evaluate(build(tests, strategy))


@pytest.mark.parametrize(
    ("test", "said"),
    [
        ({}, "needs `cutoff:`"),
        ({"fpf": 0.1}, "takes `cutoff`, not `fpf`"),
        ({"cutoff": -3}, "below 0"),
        ({"cutoff": 20, "cutoffs": {"low": 1, "high": 2}}, "not both"),
        ({"cutoffs": {"low": 50, "high": 20}}, "`low` must not be above `high`"),
        ({"cutoffs": {"low": 50}}, "cut-off 'high'"),
        ({"sensitivity": 0.8, "specificity": 0.8, "cutoff": 20}, "Only a test from `evidence`"),
    ],
)
def test_mistakes_with_cutoffs(build, test, said):
    with pytest.raises(InputError, match=said):
        evaluate(build({"M": test}, "M.above" if "cutoffs" in test else "M"))


def test_a_marker_that_was_seen_below_zero_takes_such_a_cutoff(simple):
    curve = Curve("cutoff", "expit(1 - {point})", "expit(2 + {point})", (-3, 2))
    evidence = {"m": replace(marker(), assays={"": Assay(None, None, curve)})}
    tests = {"A": {"evidence": "m", "cutoff": -1}}
    model = simple(evidence=evidence, tests=tests, strategies={"S": "A"})
    assert accuracy(model) == approx(expit([2, -1]))


def test_the_gain_along_a_curve_is_against_a_comparator_that_has_a_cost(simple):
    tests, strategies = {"M": {"evidence": "m", "cutoff": 25}}, {"All": "treat", "S": "M"}
    run = evaluate(simple(evidence={"m": marker()}, tests=tests, strategies=strategies))
    curve = run.operating_points().details["curve"].query("wtp == 20_000")
    se, fpf = (over(curve["point"].to_numpy(), centre) for centre in (4, 3))
    assert list(curve["incremental_nmb"]) == approx(400 * (se - 1) - 450 * (fpf - 1))
