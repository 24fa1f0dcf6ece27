"""The search chooses operating points, and claims no more than it searched."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, logit

from dxecon import Model, evaluate, load_model
from dxecon.cli import main
from dxecon.graph.evidence import Assay, Curve
from dxecon.psa import search
from dxecon.report.sections.analyses.search import better_pathway, verdicts
from dxecon.spec.yaml_reader import read_yaml
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

OUTCOMES = {
    "diseased": {"treat": {"qalys": 0.3}, "discharge": {}},
    "healthy": {"treat": {"cost": 900}, "discharge": {}},
}
CURVES = {"A": (1.5, 2.0, 0.8, 1.2), "B": (2.0, 1.5, 1.0, 0.9)}  # mean logits, and their SDs
PRICES = {"A": 5, "B": 25}


def curve(name, error=0, **options):
    keys = ("logit_sensitivity", "logit_specificity", "sd_sensitivity", "sd_specificity")
    summary = dict(zip(keys, CURVES[name], strict=True)) | {"correlation": -0.4}
    summary |= {"se_logit_sensitivity": error, "se_logit_specificity": error}
    return make_evidence(summary=summary, **options)


def marker():
    """Logistic on the log scale, about e^4 in the diseased and e^3 in the healthy."""
    se = "expit(2 * ({e}.logit_sensitivity - log({point})))"
    sp = "expit(2 * (log({point}) - {e}.logit_specificity))"
    summary = {"logit_sensitivity": 4, "logit_specificity": 3}
    summary |= {"se_logit_sensitivity": 0.1, "se_logit_specificity": 0.1}
    assay = Assay(None, None, Curve("cutoff", se, sp, (5, 100)))
    return replace(make_evidence(summary=summary), assays={"": assay})


def sections(error=0, **changes):
    return {
        "prevalence": 0.1,
        "evidence": {name.lower(): curve(name, error) for name in CURVES},
        "tests": {name: {"evidence": name.lower(), "cost": PRICES[name]} for name in CURVES},
        "strategies": {"Nothing": "discharge"},
        "outcomes": OUTCOMES,
        "settings": {"draws": 40, "wtp": [20_000, 60_000]},
    } | changes


def read(line):
    return read_yaml(f"x: {line}", "")[0]["x"]


def pasted(model, lines):
    found = {f"P{at}": read(line) for at, line in enumerate(lines)}
    run = evaluate(Model(**model | {"strategies": model["strategies"] | found}))
    return np.array([run.draws[[f"cost.{name}", f"qalys.{name}"]].mean() for name in found])


def positive(name, fpf):
    """The chances of a positive result, diseased and healthy (Rutter and Gatsonis, 2001)."""
    se, sp, sd_se, sd_sp = CURVES[name]
    fpf = expit(-sp) if fpf is None else fpf
    return np.array([expit(se + sd_se / sd_sp * (logit(fpf) + sp)), fpf])


def both_positive(p, q, ratio):
    """Plackett (1965)."""
    middle = 1 + (p + q) * (ratio - 1)
    return (middle - np.sqrt(middle**2 - 4 * ratio * (ratio - 1) * p * q)) / (2 * (ratio - 1))


def by_hand(node, ratio, seen=(), points=None):
    """The cost and QALYs of the people who reach a node, having `seen` (test, fpf, result)."""
    chances = [positive(name, fpf) for name, fpf, _ in seen]
    own = [p if result else 1 - p for p, (*_, result) in zip(chances, seen, strict=True)]
    reach = np.prod([np.ones(2), *own], axis=0)
    if len(seen) == 2:
        excess = both_positive(*chances, ratio) - chances[0] * chances[1]
        reach += excess if seen[0][2] == seen[1][2] else -excess
    ill, well = reach * [0.1, 0.9]
    if isinstance(node, str):
        return np.array([900 * well, 0.3 * ill]) * (node == "treat")
    name, points = node["test"], (points or {}) | node.get("with", {})
    below = [
        by_hand(node[key], ratio, (*seen, (name, points.get(f"{name}.fpf"), result)), points)
        for key, result in (("positive", True), ("negative", False))
    ]
    return sum(below) + np.array([PRICES[name] * (ill + well), 0])


def ask(name, fpf, yes, no):
    points = {} if fpf is None else {"with": {f"{name}.fpf": fpf}}
    return {"test": name, "positive": yes, "negative": no, **points}


def test_the_frontier_equals_brute_force_with_a_point_for_each_branch():
    model = sections(dependence={"d": {"tests": ["A", "B"], "odds_ratio": 3}})
    result = search(Model(**model))
    frontier, grid = result.details["frontier"], result.details["points"]
    for row in frontier.itertuples():
        assert by_hand(read(row.pathway), 3) == approx([row.cost, row.qalys], abs=1e-9)
    points = {name: [None, *own] for name, own in grid.groupby("test")["point"]}
    endings = list(itertools.permutations(["treat", "discharge"]))
    wtps = frontier["wtp_from"].to_numpy()
    best = np.maximum(0, wtps * 0.03 - 810)  # with no test
    for first, second in ("AB", "BA"):
        after = ["treat", "discharge"]
        after += [ask(second, fpf, *ends) for fpf in points[second] for ends in endings]
        for fpf in points[first]:
            branches = [
                np.array([by_hand(node, 3, ((first, fpf, result),)) for node in after])
                for result in (True, False)
            ]
            worth = sum((np.outer(wtps, own[:, 1]) - own[:, 0]).max(axis=1) for own in branches)
            best = np.maximum(best, worth - PRICES[first])
    # Every corner is a true pathway, and no pathway of the grid is above the frontier at a corner.
    assert (wtps * frontier["qalys"] - frontier["cost"] >= best - 1e-8).all()
    assert frontier["most_tests"].max() == 2 and len(points["A"]) > 20


def test_headline_points_are_the_best_of_the_whole_curves():
    model = sections(dependence={"d": {"tests": ["A", "B"], "odds_ratio": 3}})

    def loss(logits, wtp, first, second, on):
        later = ask(second, expit(logits[1]), "treat", "discharge")
        branches = (later, "discharge") if on == "positive" else ("treat", later)
        return by_hand(ask(first, expit(logits[0]), *branches), 3) @ [1, -wtp]

    for row in search(Model(**model)).table.itertuples():
        shapes = itertools.product(("AB", "BA"), ("positive", "negative"))
        fits = [minimize(loss, [-2, -2], (row.wtp, *order, on)) for order, on in shapes]
        # Points stop within about 0.01 logits of a peak whose curvature is under £100.
        assert row.nmb == approx(-min(fit.fun for fit in fits), abs=0.01)


def test_the_imaging_case_finds_the_closed_form_s_best_point(case_studies):
    def loss(fpf):
        return 40 + 0.9 * 500 * fpf - 0.1 * 4000 * positive("A", fpf)[0]

    model = load_model(case_studies / "imaging" / "model.yaml")
    (row,) = search(model, draws=10).table.itertuples()
    assert row.nmb == approx(-minimize_scalar(loss, bounds=(0.01, 0.5)).fun, abs=0.01)
    (held,) = search(model, draws=10, hold_points=True).table.itertuples()
    assert held.nmb == approx(-loss(expit(-2))) and "with" not in held.pathway


def assert_unbeaten(result):
    frontier, listed = result.details["frontier"], result.details["strategies"]
    assert set(listed["outside"]) == {""} and (result.table["gain"] >= 0).all()
    for wtp in [*frontier["wtp_from"], 1e9]:
        best = (wtp * frontier["qalys"] - frontier["cost"]).max()
        assert (wtp * listed["qalys"] - listed["cost"]).max() <= best + 1e-9 * (1 + abs(best))


@pytest.mark.parametrize("case", ["imaging", pytest.param("cutoff", marks=pytest.mark.slow)])
def test_no_listed_strategy_of_a_case_study_beats_the_frontier(case_studies, case):
    result = search(load_model(case_studies / case / "model.yaml"), draws=200)
    assert_unbeaten(result)
    points = result.details["points"]
    expected = {"imaging": [0.05, 0.2], "cutoff": [15, 25, 50]}[case]
    assert points["point"][points["listed"]].tolist() == expected


def entry(*tests, **measure):
    return {"dependence": {"d": {"tests": list(tests), **measure}}}


def having(**tests):
    evidence = {"a": curve("A", 0.1), "b": curve("B", 0.1), "m": marker()}
    return {"evidence": evidence, "tests": tests}


A, B = {"evidence": "a", "cost": 5}, {"evidence": "b", "cost": 25}
LOW, HIGH = ({"evidence": "m", "cutoff": cutoff, "cost": 12} for cutoff in (20, 50))
EITHER = {"rule": "A or B", "with": {"A.fpf": 0.043, "B.fpf": 0.031}}
BRANCHES = ask("A", 0.11, ask("B", 0.6, "treat", "discharge"), ask("B", 0.02, "treat", "discharge"))
AWKWARD = {
    "a point for each branch": (entry("A", "B", latent_correlation=0.4), BRANCHES),
    "phi, infeasible at most points": (entry("A", "B", correlation=0.1), EITHER),
    "phi, and a point for each branch": (entry("A", "B", correlation=0.02), BRANCHES),
    "share of the greatest covariance": (entry("A", "B", share_of_max=0.3), EITHER),
    "in parallel": ({}, EITHER | {"parallel": True}),
    "through a parameter": (
        having(A=A | {"fpf": "f"}) | {"parameters": {"f": 0.3}},
        {"rule": "A", "with": {"f": 0.0731}},
    ),
    "outside the studies' range": (
        having(M=LOW),
        {"rule": "M", "with": {"M.cutoff": "M.cutoff * 7"}},
    ),
    "a repeat": (
        having(A=A, Again={"repeat_of": "A"}) | entry("A", "Again", odds_ratio=4),
        {"rule": "A or Again", "with": {"A.fpf": 0.05}},
    ),
    "a repeat at its own point": (
        having(A=A, Again={"repeat_of": "A"}) | entry("A", "Again", odds_ratio=4),
        {"rule": "A and Again", "with": {"A.fpf": 0.4, "Again.fpf": 0.15}},
    ),
    "two cut-offs of one test": (
        having(M={"evidence": "m", "cutoffs": {"low": 20, "high": 50}}, B=B),
        {"rule": "M.above or M.between and B", "with": {"M.cutoffs.low": 17}},
    ),
    "two tests of one marker": (
        having(Low=LOW, High=HIGH, B=B) | entry("Low", "B", odds_ratio=2),
        {"rule": "High or Low and B", "with": {"High.cutoff": 66}},
    ),
    "accuracy by another test's result": (
        having(
            A=A | {"failure": 0.05},
            C={
                "sensitivity": 0.9,
                "specificity": {"by": "A", "positive": 0.7, "negative": 0.95, "failed": 0.9},
            },
        ),
        {"rule": "C", "with": {"A.fpf": 0.01}},
    ),
    "a price that rests on the point": (
        having(A=A | {"fpf": 0.1, "cost": "5 + 100 * A.fpf"}, B=B),
        EITHER,
    ),
    "an outcome that rests on the point": (
        having(M=LOW)
        | {
            "outcomes": OUTCOMES
            | {"healthy": {"treat": {"cost": "30 * M.cutoff"}, "discharge": {}}}
        },
        {"rule": "M", "with": {"M.cutoff": 33}},
    ),
    "share()": (
        having(A=A | {"cost": "5 + 300 * share(treat)"}),
        {"rule": "A", "with": {"A.fpf": 0.07}},
    ),
    "averaged over settings": (
        {"evidence": {"a": curve("A", 0.1, target="population")}, "tests": {"A": A}},
        {"rule": "A", "with": {"A.fpf": 0.07}},
    ),
}
SLOW = ("two cut-offs of one test", "two tests of one marker", "share of the greatest covariance")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.slow) if name in SLOW else name for name in AWKWARD],
)
def test_pathways_paste_back_and_no_strategy_that_fixes_points_is_better(name):
    changes, strategy = AWKWARD[name]
    model = sections(0.1, **changes, strategies={"Nothing": "discharge", "Listed": strategy})
    result = search(Model(**model))
    assert_unbeaten(result)
    found = pd.concat([result.table, result.details["frontier"]])
    assert found["pathway"].str.contains("with").any()
    assert pasted(model, found["pathway"]) == approx(found[["cost", "qalys"]].to_numpy(), rel=1e-9)


@pytest.mark.slow
def test_more_listed_points_than_can_be_combined_are_still_not_better():
    generator, tests = np.random.default_rng(1), {"A": A, "B": B, "C": A | {"evidence": "c"}}
    strategies = {
        f"S{at}": {
            "rule": "at_least(2, A, B, C)",
            "with": {f"{name}.fpf": generator.uniform(0.05, 0.2) for name in tests},
        }
        for at in range(40)
    }
    evidence = {"a": curve("A"), "b": curve("B"), "c": curve("A")}
    result = search(Model(**sections(evidence=evidence, tests=tests, strategies=strategies)))
    assert_unbeaten(result)
    assert any("too many points to combine" in note for note in result.notes)


def test_a_move_along_the_curve_does_not_undo_a_replaced_accuracy():
    model = Model(**sections(tests={"A": A}))
    result = search(model.replace({"A.sensitivity": 0.6}))
    assert result.table["nmb"][0] == approx(0.1 * 0.6 * 6000 - 0.9 * 900 * expit(-2) - 5)
    assert "The operating point of A is held as the model gives it." in result.notes

    def loss(fpf):  # replacing the evidence's own sensitivity moves the whole curve
        return 5 + 810 * fpf - 600 * expit(logit(0.6) + 0.8 / 1.2 * (logit(fpf) + 2))

    found = search(model.replace({"a.sensitivity": 0.6})).table["nmb"][0]
    assert found == approx(-minimize_scalar(loss, bounds=(0.01, 0.5)).fun, abs=0.01)


def test_nothing_is_gained_from_the_point_of_a_test_that_is_not_done():
    by_a = {"by": "A", "positive": 0.5, "negative": 0.95}
    tests = {"A": A | {"cost": 1e4}, "C": {"sensitivity": 0.9, "specificity": by_a}}
    false_alarms = 0.5 * expit(-2) + 0.05 * expit(2)
    found = search(Model(**sections(tests=tests))).table["nmb"][0]
    assert found == approx(0.1 * 0.9 * 6000 - 0.9 * 900 * false_alarms)

    healthy = {"treat": {"cost": "30 * M.cutoff"}, "discharge": {}}
    model = sections(**having(M=LOW | {"cost": 1e4}), outcomes=OUTCOMES | {"healthy": healthy})
    (row, _) = search(Model(**model)).table.itertuples()
    assert (row.pathway, row.nmb) == ("treat", approx(0.1 * 6000 - 0.9 * 30 * 20))


def test_a_cheap_repeat_is_not_done_in_place_of_its_original():
    tests = {"A": {"sensitivity": 0.9, "specificity": 0.9, "cost": 100}}
    tests["Again"] = {"repeat_of": "A", "cost": 1}
    model = sections(tests=tests, **entry("A", "Again", correlation=0.9))
    assert search(Model(**model)).table["pathway"].str.startswith("{test: A,").all()
    alone = search(Model(**model | {"strategies": {"Repeat alone": "Again"}}))
    assert alone.table["nmb"][0] == approx(0.1 * 0.9 * 6000 - 0.9 * 0.1 * 900 - 1)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--hold-points"]])
def test_a_strategy_outside_the_search_is_named_and_nothing_is_best_of_all(
    case_studies, tmp_path, capsys, flags
):
    text = (case_studies / "imaging" / "model.yaml").read_text(encoding="utf-8")
    free = "  Free scan: {rule: Scan, with: {Scan.fpf: 0.1, Scan.cost: 0}}\n  Average reading:"
    (model := tmp_path / "model.yaml").write_text(text.replace("  Average reading:", free), "utf-8")
    with pytest.raises(SystemExit, match="0"):
        main(["search", str(model), "--out", str(tmp_path / "out"), "--draws", "10", *flags])
    said = capsys.readouterr().out + (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "'Free scan' is better" in said and not re.search(r"(best|pathway) of all", said)
    (row,) = pd.read_csv(tmp_path / "out" / "tables" / "search.csv").itertuples()
    assert row.gain < 0 and ("with" in row.pathway) != bool(flags)


def test_a_strategy_that_beats_the_frontier_away_from_the_headlines_is_named():
    sure = {"rule": "A", "with": {"A.sensitivity": 1, "A.specificity": 1, "A.cost": 500}}
    result = search(Model(**sections(tests={"A": A}, strategies={"Dear": sure})))
    assert (result.table["gain"] > 0).all()
    assert any("the frontier is beaten by 'Dear'" in note for note in result.notes)


def test_the_first_page_is_told_of_a_better_pathway_and_only_then():
    tests = {
        "A": {"sensitivity": 0.9, "specificity": 0.7, "cost": 5, "label": "Blood"},
        "B": {"sensitivity": 0.9, "specificity": 0.95, "cost": 100},
    }
    model = {"prevalence": 0.1, "tests": tests, "outcomes": OUTCOMES, "settings": {"wtp": 20_000}}
    one = 0.1 * 0.9 * 6000 - 0.9 * 0.3 * 900 - 5
    both = 0.1 * 0.81 * 6000 - 0.9 * 0.015 * 900 - 5 - 0.36 * 100
    assert better_pathway(evaluate(Model(**model, strategies={"One": "A"}))) == (
        "The search found a better pathway: Blood (if positive, B (if positive, treat; if "
        "negative, discharge); if negative, discharge). At £20,000 per QALY it is worth "
        f"£{both - one:.2f} more per person than One, the best listed strategy."
    )
    assert better_pathway(evaluate(Model(**model, strategies={"Both": "A and B"}))) is None


SURE = {"A": {"sensitivity": 0.9, "specificity": 0.9, "cost": 5}}
CHARGED = {
    "a node's cost": {"rule": "A", "cost": 50},
    "a harm by with": {"rule": "A", "with": {"A.cost": "A.cost + 50"}},
    "drop-out": {"chance": 0.9, "then": "A", "else": "discharge"},
    "an action's cost": {"rule": "A", "positive": {"action": "treat", "cost": 50}},
}


@pytest.mark.parametrize("name", CHARGED)
def test_no_gain_is_claimed_from_leaving_out_what_a_strategy_is_charged(name):
    model = Model(**sections(tests=SURE, strategies={"None": "discharge", "Test": CHARGED[name]}))
    assert better_pathway(evaluate(model)) is None
    result = search(model)
    assert set(result.table["leaves_out"]) == {"Test"} and "No gain is claimed" in result.notes[0]
    assert not any("beats" in sentence for sentence in verdicts(result))


@pytest.mark.parametrize("other", [CHARGED["a node's cost"], {"rule": "A", "cost": -1}])
def test_a_variant_or_a_discount_does_not_hide_a_true_gain(other):
    strategies = {"Other": other} | ({"Plain": "A"} if other["cost"] > 0 else {})
    model = Model(**sections(tests=SURE | {"B": SURE["A"]}, strategies=strategies))
    assert "found a better pathway" in better_pathway(evaluate(model))


def test_a_biopsy_is_not_found_better_without_its_harm(case_studies):
    run = evaluate(load_model(case_studies / "brain_biopsy" / "model.yaml"), draws=200)
    assert better_pathway(run) is None
