"""The search against brute force, against listed strategies, and pasted back into the model."""

import itertools
import math

import numpy as np
import pytest
from pytest import approx

from dxecon import InputError, Model, evaluate
from dxecon.psa import search
from dxecon.spec.yaml_reader import read_yaml
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

OUTCOMES = {
    "diseased": {"treat": {"cost": 900, "qalys": 0.6}, "discharge": {"cost": 2000}},
    "healthy": {"treat": {"cost": 900, "qalys": -0.05}, "discharge": {}},
}
TESTS = {
    "A": {"sensitivity": 0.9, "specificity": 0.7, "cost": 5},
    "B": {"sensitivity": 0.8, "specificity": 0.85, "cost": 30},
    "C": {"sensitivity": 0.85, "specificity": 0.97, "cost": 120},
}


def sections(**changes):
    settings = {"draws": 60, "wtp": [3000, 20_000, 90_000]}
    base = {"prevalence": 0.15, "tests": TESTS, "outcomes": OUTCOMES, "settings": settings}
    merged = base | {"strategies": {"Nothing": "discharge"}} | changes
    return {key: value for key, value in merged.items() if value is not None}


def pasted(model, lines):
    """The evaluator's (cost, QALYs) for each line, read as the model file would read it."""
    found = {f"P{at}": read_yaml(f"x: {line}", "")[0]["x"] for at, line in enumerate(lines)}
    run = evaluate(Model(**model | {"strategies": model["strategies"] | found}))
    return np.array([run.draws[[f"cost.{name}", f"qalys.{name}"]].mean() for name in found])


def every_pathway(tests, most):
    yield from ("treat", "discharge")
    for test in tests if most else ():
        below = list(every_pathway([other for other in tests if other != test], most - 1))
        for positive, negative in itertools.product(below, repeat=2):
            yield {"test": test, "positive": positive, "negative": negative}


def uncertain(seed):
    """A model in which one input drives accuracy, prevalence and cost, and its draws by hand."""
    generator = np.random.default_rng(seed)
    se, sp = generator.uniform(0.6, 0.8, (2, 3))
    price, phi = generator.uniform(1, 150, 3), generator.uniform(0, 0.2)
    tests = {
        name: {
            "sensitivity": f"{se[at]} + 0.15 * u",
            "specificity": f"{sp[at]} + 0.18 * u",
            "cost": {"by": "state", "diseased": f"{price[at]} * 2 * u", "healthy": price[at]},
            "qalys": f"-0.0005 * {at} * u",
        }
        for at, name in enumerate("ABC")
    }
    model = sections(
        parameters={"u": "uniform(0, 1)"},
        prevalence="0.05 + 0.3 * u",
        tests=tests,
        dependence={"pair": {"tests": ["A", "C"], "correlation": phi}},
    )
    u = evaluate(Model(**model)).draws["u"].to_numpy()
    weights = {}
    for ill, pattern in itertools.product((1, 0), itertools.product((1, 0), repeat=3)):
        p = [se[at] + 0.15 * u if ill else 1 - sp[at] - 0.18 * u for at in range(3)]
        a, b, c = (p[at] if pattern[at] else 1 - p[at] for at in range(3))
        sign = 1 if pattern[0] == pattern[2] else -1
        pair = a * c + sign * phi * np.sqrt(a * (1 - a) * c * (1 - c))
        weight = pair * b * (0.05 + 0.3 * u if ill else 0.95 - 0.3 * u)
        weights[ill, pattern] = weight.mean(), (weight * u).mean()

    def value(pathway):
        cost = qalys = 0
        for (ill, pattern), (share, share_u) in weights.items():
            node = pathway
            while isinstance(node, dict):
                at = "ABC".index(node["test"])
                cost += price[at] * (2 * share_u if ill else share)
                qalys -= 0.0005 * at * share_u
                node = node["positive" if pattern[at] else "negative"]
            outcome = OUTCOMES["diseased" if ill else "healthy"][node]
            cost += share * outcome.get("cost", 0)
            qalys += share * outcome.get("qalys", 0)
        return cost, qalys

    return model, value


@pytest.mark.parametrize(("seed", "most"), [(0, 3), (1, 3), (2, 3), (3, 2), (4, 1), (5, 0)])
def test_search_and_frontier_equal_brute_force(seed, most):
    model, value = uncertain(seed)
    cost, qalys = np.array([value(pathway) for pathway in every_pathway("ABC", most)]).T
    assert len(cost) == [2, 14, 302, 16_430][most]
    result = search(Model(**model), max_tests=most)
    assert list(result.table.columns[:3]) == ["wtp", "nmb", "pathway"]
    for row in result.table.itertuples():
        assert row.nmb == approx((row.wtp * qalys - cost).max(), abs=1e-8)
    frontier = result.details["frontier"]
    # Both envelopes are convex, so agreeing at every corner makes them agree everywhere.
    for row in frontier.itertuples():
        for wtp in (row.wtp_from, min(row.wtp_to, 1e9)):
            best = (wtp * qalys - cost).max()
            assert wtp * row.qalys - row.cost == approx(best, rel=1e-11, abs=1e-8)
        assert value(read_yaml(row.pathway, "")[0]) == approx((row.cost, row.qalys), abs=1e-9)
    assert frontier["wtp_from"].is_monotonic_increasing


def test_awkward_models_paste_back_and_beat_every_listed_strategy():
    labels = ("no", "10, or more: {high}", "1")
    rows = {"cancer": (0.1, 0.7, "rest"), "polyp": (0.4, 0.2, "rest"), "well": (0.8, 0.02, "rest")}
    costs = {"refer": (9e3, 1200, 900), "null": (12e3, 900, 80), "discharge": (19e3, 1500, 0)}
    gains = {"refer": (8, 12, 12.09), "null": (7.5, 11.97, 12.1), "discharge": (6.5, 11.8, 12.1)}
    by_marker = dict(zip(labels, (0.9, 0.6, "beta(70, 30)"), strict=True))
    model = sections(
        prevalence=None,
        states={"dirichlet": {"cancer": 5, "polyp": 10, "well": 85}},
        settings={"draws": 50, "diseased": ["cancer", "polyp"]},
        tests={
            "Marker": {
                "cost": 6,
                "failure": "beta(5, 95)",
                "results": {s: dict(zip(labels, row, strict=True)) for s, row in rows.items()},
            },
            "Other": TESTS["B"],
            "Scan": {
                "sensitivity": "beta(90, 10)",
                "specificity": {"by": "Marker", **by_marker, "failed": 0.8},
                "cost": "gamma(mean=80, se=20)",
            },
        },
        strategies={
            "Scan": {"rule": "Scan", "positive": "refer"},
            "Both": {"rule": "Scan or Other", "positive": "refer", "negative": "null"},
        },
        outcomes={
            state: {a: {"cost": costs[a][at], "qalys": gains[a][at]} for a in costs}
            for at, state in enumerate(rows)
        },
    )
    result = search(Model(**model))
    table, frontier = result.table, result.details["frontier"]
    assert frontier["pathway"].str.contains('"10, or more: {high}"', regex=False).any()
    assert pasted(model, frontier["pathway"]) == approx(frontier[["cost", "qalys"]].to_numpy())
    cost, qalys = pasted(model, table["pathway"]).T
    assert table["nmb"].to_numpy() == approx(table["wtp"] * qalys - cost, rel=1e-13)
    listed = evaluate(Model(**model)).net_benefit().table.groupby("wtp")["nmb"].max()
    assert table["gain"].to_numpy() == approx(table["nmb"].to_numpy() - listed.to_numpy())
    assert (table["gain"] > 0).all()


def test_tests_of_one_evidence_are_averaged_over_settings_together():
    summary = {"logit_sensitivity": 1.5, "logit_specificity": 1.5}
    summary |= {"sd_sensitivity": 1, "sd_specificity": 1.2, "correlation": -0.3}
    model = sections(
        evidence={"scan": make_evidence(summary=summary, target="population")},
        tests={"A": {"evidence": "scan", "cost": 1}, "B": {"repeat_of": "A"}},
        dependence={"pair": {"tests": ["A", "B"], "correlation": 0}},
    )
    frontier = search(Model(**model)).details["frontier"]
    assert frontier["most_tests"].max() == 2
    assert pasted(model, frontier["pathway"]) == approx(frontier[["cost", "qalys"]].to_numpy())


def test_a_repeat_without_an_entry_is_kept_off_the_path_and_said_to_be():
    tests = {"A": TESTS["A"], "Again": {"repeat_of": "A"}}
    apart = search(Model(**sections(tests=tests)))
    assert apart.details["frontier"]["most_tests"].max() == 1
    assert any("Never put on one path: A with Again" in note for note in apart.notes)
    entry = {"pair": {"tests": ["A", "Again"], "correlation": 0}}
    assert search(Model(**sections(tests=tests, dependence=entry))).table["most_tests"].max() == 2


def test_an_action_without_an_outcome_is_taken_only_where_that_state_is_ruled_out():
    tests = {"A": TESTS["A"], "Biopsy": {"sensitivity": 0.9, "specificity": 1, "cost": 10}}
    outcomes = {
        "diseased": {"operate": {"qalys": 1}, "discharge": {}},
        "healthy": {"discharge": {}},
    }
    table = search(Model(**sections(tests=tests, outcomes=outcomes))).table
    assert set(table["pathway"]) == {"{test: Biopsy, positive: operate, negative: discharge}"}
    assert table["nmb"].to_numpy() == approx(table["wtp"] * 0.15 * 0.9 - 10)


def test_a_free_test_that_changes_nothing_is_not_done():
    tests = {"Coin": {"sensitivity": 0.3, "specificity": 0.7}, "B": TESTS["B"]}
    frontier = search(Model(**sections(tests=tests))).details["frontier"]
    assert not frontier["pathway"].str.contains("Coin").any()


def test_share_is_said_to_break_the_sum_and_the_figures_stay_true():
    treat = {"cost": 900, "qalys": "0.6 - 0.8 * share(treat)"}
    outcomes = OUTCOMES | {"diseased": {"treat": treat, "discharge": {"cost": 2000}}}
    strategies = {"All": {"rule": "A and (B or C)", "parallel": True}, "Two": "A and C"}
    model = sections(outcomes=outcomes, strategies=strategies)
    result = search(Model(**model))
    assert "share(treat)" in result.notes[0] and "not exact" in result.notes[0]
    cost, qalys = pasted(model, result.table["pathway"]).T
    assert result.table["nmb"].to_numpy() == approx(result.table["wtp"] * qalys - cost)
    assert (result.table["gain"] >= 0).all()


def test_a_better_strategy_outside_the_search_is_named():
    perfect = {"rule": "A", "with": {"A.sensitivity": 1, "A.specificity": 1}}
    result = search(Model(**sections(strategies={"Perfect": perfect})))
    assert (result.table["gain"] < 0).all()
    assert "'Perfect' is better" in result.notes[0] and "`with`" in result.notes[0]


def test_too_large_a_search_gives_the_limit_that_fits():
    model = Model(**sections(tests={f"T{at}": TESTS["A"] for at in range(20)}))
    sizes = itertools.accumulate(math.comb(20, n) * 2**n for n in range(21))
    most = sum(size <= 200_000 for size in sizes) - 1
    with pytest.raises(InputError, match=f"--max-tests {most} "):
        search(model)
    assert search(model, max_tests=2).table["most_tests"].max() == 2
    with pytest.raises(InputError, match="whole number"):
        search(model, max_tests=-1)
