"""Effects other than QALYs, and counts of events, against closed forms and plain loops."""

import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from dxecon import InputError, Model, evaluate, load_run, write_report
from dxecon.export import export_run
from dxecon.report.comparison import compare_runs

PREVALENCE, SENSITIVITY, SPECIFICITY = 0.2, 0.8, 0.9
CYCLES, FALL, DIE, DIE_LATER, RATE = 60, {"early": 0.05, "late": 0.2}, 0.1, 0.3, 0.035
BY_CYCLE = {
    "cycles": CYCLES,
    "states": {
        "well": {"utility": 0.8, "to": {"fallen": "p_fall", "dead": DIE, "well": "rest"}},
        "fallen": {"utility": 0.5, "cost": 900, "to": {"dead": DIE_LATER, "fallen": "rest"}},
        "dead": {"alive": False},
    },
}
FALLS = {"falls": {"entering": "fallen", "singular": "fall", "better": "fewer"}}


def model(effect="qalys", **changes):
    sections = {
        "prevalence": PREVALENCE,
        "parameters": {"p_fall": 0.01},
        "tests": {
            "Scan": {
                "sensitivity": SENSITIVITY,
                "specificity": SPECIFICITY,
                "cost": 40,
                "qalys": -0.01,
            }
        },
        "markov": {"bones": BY_CYCLE},
        "cohorts": {
            name: {"markov": "bones", "start": "well", "with": {"p_fall": chance}}
            for name, chance in FALL.items()
        },
        "strategies": {"Nothing": "discharge", "Scan": "Scan"},
        "outcomes": {
            "diseased": {
                "treat": {"cost": 500, "cohort": "early"},
                "discharge": {"cohort": "late"},
            },
            "healthy": {"treat": {"cost": 500}, "discharge": {}},
        },
        "counts": FALLS | {"scans": {"test": "Scan", "better": "fewer"}},
    }
    settings = {"effect": effect, "wtp": 5000, "draws": 1} | changes.pop("settings", {})
    return Model(**sections | changes, settings=settings)


def followed(cohort, rate):
    """Life years by the trapezoid rule, and falls at the end of their cycle."""
    well, fallen, years, falls = 1.0, 0.0, 0.0, 0.0
    for cycle in range(CYCLES):
        new, before = well * FALL[cohort], well + fallen
        well, fallen = well * (1 - DIE) - new, fallen * (1 - DIE_LATER) + new
        years += (before / (1 + rate) ** cycle + (well + fallen) / (1 + rate) ** (cycle + 1)) / 2
        falls += new / (1 + rate) ** (cycle + 1)
    return np.array([years, falls])


def by_strategy(rate):
    """(strategy, life years or falls)"""
    early, late = (followed(cohort, rate) for cohort in FALL)
    return PREVALENCE * np.array([late, SENSITIVITY * early + (1 - SENSITIVITY) * late])


def effects(of):
    run = evaluate(of)
    return run.incremental().table.set_index("strategy").loc[list(run.strategies), "effect"].values


def test_life_years_are_discounted_and_ignore_utilities_and_tolls():
    assert effects(model("life_years")) == approx(by_strategy(RATE)[:, 0], rel=1e-12)


def test_a_harm_counts_as_events_avoided():
    assert effects(model("falls")) == approx(-by_strategy(RATE)[:, 1], rel=1e-12)
    assert "for each extra fall avoided" in repr(evaluate(model("falls")).pairwise())


@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        ("cases_found", [0, PREVALENCE * SENSITIVITY]),
        ("cases_missed", [-PREVALENCE, -PREVALENCE * (1 - SENSITIVITY)]),
        ("false_positives", [0, -(1 - PREVALENCE) * (1 - SPECIFICITY)]),
        ("scans", [0, -1]),
        ("none", [0, 0]),
    ],
)
def test_counts_of_tests_and_actions_leave_costs_alone(effect, expected):
    assert effects(model(effect)) == approx(expected, abs=1e-14)
    assert evaluate(model(effect)).draws["cost.Scan"][0] == evaluate(model()).draws["cost.Scan"][0]


@pytest.mark.parametrize(("effect", "column", "sign"), [("life_years", 0, 1), ("falls", 1, -1)])
def test_outcomes_may_share_a_cohort(effect, column, sign):
    outcomes = model().spec.written()["outcomes"]
    outcomes["healthy"] = {"treat": {"cohort": "early"}, "discharge": {"cohort": "early"}}
    expected = by_strategy(RATE) + (1 - PREVALENCE) * followed("early", RATE)
    assert effects(model(effect, outcomes=outcomes)) == approx(sign * expected[:, column])


def test_a_new_effect_needs_a_new_threshold():
    with pytest.raises(InputError, match="`wtp` is per QALY"):
        model().replace({"effect": "cases_found"})
    assert evaluate(model().replace({"effect": "cases_found", "wtp": 70})).wtp == (70,)


def test_a_with_on_utilities_does_not_reach_life_years():
    changed = model("life_years").replace
    with pytest.warns(match="changes nothing"):
        changed = changed({"bones.states.well.utility": 0.1})
    assert effects(changed) == approx(by_strategy(RATE)[:, 0], rel=1e-12)


@pytest.mark.parametrize(("effect", "column", "sign"), [("life_years", 0, 1), ("falls", 1, -1)])
def test_a_mixture_written_as_a_formula_brings_its_lives_but_not_its_toll(effect, column, sign):
    mixed = {m: f"0.25 * early.{m} + 0.75 * late.{m} - 0.3" for m in ("cost", "qalys")}
    outcomes = {
        "diseased": {"treat": mixed, "discharge": {"cohort": "late"}},
        "healthy": {"treat": {}, "discharge": {}},
    }
    early, late = (followed(cohort, RATE)[column] for cohort in FALL)
    expected = PREVALENCE * (late + SENSITIVITY * 0.25 * (early - late))
    assert effects(model(effect, outcomes=outcomes))[1] == approx(sign * expected, rel=1e-12)


def test_stated_life_years_of_a_cohort_are_discounted_as_the_effect():
    worse = {"cost": "early.cost", "qalys": "0.9 * early.qalys", "life_years": "early.life_years"}
    outcomes = {
        "diseased": {"treat": worse, "discharge": {"cohort": "late"}},
        "healthy": {"treat": {}, "discharge": {}},
    }
    found = effects(model("life_years", outcomes=outcomes))
    assert found == approx(by_strategy(RATE)[:, 0], rel=1e-12)


def test_moves_in_continuous_time_match_the_closed_form():
    rates = {"fallen": {"rate": "p_fall"}, "dead": {"rate": DIE}, "well": "rest"}
    states = {"well": {"to": rates}, "fallen": {"alive": False}, "dead": {"alive": False}}
    force = FALL["late"] + DIE + np.log1p(RATE)
    expected = PREVALENCE * FALL["late"] / force * -np.expm1(-force * CYCLES)
    found = effects(model("falls", markov={"bones": {"cycles": CYCLES, "states": states}}))
    assert found[0] == approx(-expected, rel=1e-9)


def test_counts_are_undiscounted_for_each_thousand_people():
    table = evaluate(model()).counts().table.set_index(["quantity", "strategy"])
    falls = 1000 * by_strategy(0)[:, 1]
    assert table.loc["falls", "mean"].values == approx(falls, rel=1e-12)
    assert table.loc[("falls", "Scan"), "difference"] == approx(falls[1] - falls[0], rel=1e-12)
    assert table.loc["cases_missed", "mean"].values == approx([200, 40])
    assert table.loc["scans", "mean"].values == approx([0, 1000])


def test_counts_for_each_case_and_for_each_case_found():
    run = evaluate(model())
    scans = [run.counts(per).table.query("quantity == 'scans'") for per in ("case", "cases_found")]
    assert scans[0]["mean"].values == approx([0, 1 / PREVALENCE])
    assert scans[1]["mean"].values == approx([np.nan, 1 / PREVALENCE / SENSITIVITY], nan_ok=True)


def test_counts_rest_on_the_runs_own_draws():
    tests = {"Scan": {"sensitivity": "beta(80, 20)", "specificity": SPECIFICITY}}
    run = evaluate(model(tests=tests, settings={"draws": 200}))
    found = 1000 * PREVALENCE * run.draws["Scan.sensitivity"]
    row = run.counts().table.set_index(["quantity", "strategy"]).loc["cases_found", "Scan"]
    assert row[["mean", "lower", "upper"]].tolist() == approx(
        [found.mean(), *found.quantile([0.025, 0.975])]
    )


def test_a_programme_counts_its_rounds_and_the_moves_that_they_make():
    states = {
        "healthy": {"to": {"diseased": 0.1, "healthy": "rest"}},
        "diseased": {"to": {"treated": 0.25, "diseased": "rest"}},
        "treated": {"alive": False},
    }
    programme = {
        "markov": "course",
        "tracks": {"routine": {"ages": [50, 52], "pathway": "Scan"}},
        "actions": {"treat": {"move": {"diseased": "treated"}}, "discharge": {}},
    }
    run = evaluate(
        Model(
            prevalence=PREVALENCE,
            tests={"Scan": {"sensitivity": SENSITIVITY, "specificity": 1, "persistence": 0}},
            markov={"course": {"start_age": 50, "cycles": 40, "states": states}},
            programmes={"screening": programme},
            strategies={"Screen": {"programme": "screening"}},
            counts={"treated": {"entering": "treated"}, "scans": {"test": "Scan"}},
            settings={"draws": 1},
        )
    )
    healthy, ill, expected = 1 - PREVALENCE, PREVALENCE, dict.fromkeys(["scans", "cases_found"], 0)
    for cycle in range(40):
        if cycle in (0, 2):
            expected["scans"] += healthy + ill
            expected["cases_found"] += ill * SENSITIVITY
            ill *= 1 - SENSITIVITY
        healthy, ill = 0.9 * healthy, 0.75 * ill + 0.1 * healthy
    expected["treated"] = 1 - healthy - ill
    found = run.counts(1).table.set_index("quantity")["mean"]
    assert found[list(expected)].to_dict() == approx(expected, rel=1e-12)
    assert "cases_missed" not in found
    with pytest.raises(InputError, match="say which cases are meant"):
        run.counts("case")


def test_a_move_in_a_round_counts_though_its_action_hands_on_to_a_cohort():
    stays = {"healthy": {}, "diseased": {}, "treated": {"alive": False}}
    actions = {"treat": {"move": {"diseased": "treated"}, "qalys": "early.qalys"}, "discharge": {}}
    tracks = {"routine": {"ages": [50], "pathway": "Scan"}}
    with pytest.warns(match="still alive"):
        found = effects(
            Model(
                prevalence=PREVALENCE,
                parameters={"p_fall": 0.1},
                tests={"Scan": {"sensitivity": SENSITIVITY, "specificity": 1}},
                markov={"bones": BY_CYCLE, "wait": {"start_age": 50, "cycles": 2, "states": stays}},
                cohorts={"early": {"markov": "bones", "start": "well"}},
                programmes={"once": {"markov": "wait", "tracks": tracks, "actions": actions}},
                strategies={"Screen": {"programme": "once"}},
                counts={"treated": {"entering": "treated", "better": "more"}},
                settings={"draws": 1, "effect": "treated", "wtp": 100},
            )
        )
    assert found == approx([PREVALENCE * SENSITIVITY])


def with_diseased(**outcomes):
    return {"outcomes": {"diseased": outcomes, "healthy": {"treat": {}, "discharge": {}}}}


@pytest.mark.parametrize(
    ("effect", "changes", "message"),
    [
        ("life_year", {}, "life_years"),
        ("n", {"counts": {"n": {"test": "Scan"}}}, "better: more"),
        ("qalys", {"counts": {"n": {"test": "Scann"}}}, "counts.n.test.*Scan"),
        ("qalys", {"counts": {"n": {"test": "Scan", "action": "treat"}}}, "one of `test`"),
        ("qalys", {"counts": {"n": {"entering": "fallen", "state": "healthy"}}}, "`from`"),
        ("qalys", {"counts": {"none": {"test": "Scan"}}}, "reserved"),
        ("qalys", {"settings": {"per": 0}}, "number of people"),
        ("qalys", {"scenarios": {"Years": {"effect": "life_years"}}}, "run of its own"),
        (
            "life_years",
            with_diseased(treat={"qalys": 2}, discharge={"life_years": 3}),
            "has QALYs but no life years",
        ),
        ("falls", with_diseased(treat={}, discharge={}), "no strategy leads to any falls"),
        (
            "life_years",
            with_diseased(
                treat={"cost": "early.cost", "qalys": "0.9 * early.qalys"},
                discharge={"cohort": "late"},
            ),
            "fewer people or worse health",
        ),
        (
            "none",
            with_diseased(treat={"cost": "-100 * early.qalys"}, discharge={}),
            "this cost reads early.qalys",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")
def test_bad_input_is_named(effect, changes, message):
    with pytest.raises(InputError, match=message):
        evaluate(model(effect, **changes))


@pytest.mark.parametrize("settings", [{}, {"preset": "nice-healthtech-2025"}])
def test_a_threshold_for_qalys_is_never_applied_to_another_effect(simple, settings):
    with pytest.raises(InputError, match="each extra case found"):
        evaluate(simple(settings={"effect": "cases_found", **settings}))


def test_what_only_utilities_read_is_no_input_of_a_cost_comparison():
    states = BY_CYCLE["states"] | {"well": BY_CYCLE["states"]["well"] | {"utility": "u - p_fall"}}
    cohorts = {
        "early": {"markov": "bones", "start": "well", "with": {"u": "u_better"}},
        "late": {"markov": "bones", "start": "well"},
    }
    run = evaluate(
        model(
            "none",
            parameters={"p_fall": 0.1, "u": 0.8, "u_better": "beta(90, 10)"},
            markov={"bones": BY_CYCLE | {"states": states}},
            cohorts=cohorts,
            settings={"severity": {"general_population": "early"}},
        )
    )
    names = set(run.inputs().table["name"])
    assert "p_fall" in names and not names & {"u", "u_better", "Scan.qalys"}
    assert "severity.general_population" not in names


def test_runs_with_different_effects_are_not_compared():
    with pytest.raises(InputError, match="different measures of effect"):
        compare_runs(evaluate(model()), evaluate(model("falls")))


def text_of(path):
    if path.suffix in (".docx", ".xlsx"):
        with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as parts:
            return " ".join(parts.read(n).decode() for n in parts.namelist() if n.endswith(".xml"))
    return re.sub(r"base64,[\w+/=\s]+", "", path.read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize(("effect", "words"), [("none", "cost comparison"), ("falls", "per fall")])
def test_no_report_of_another_effect_says_qaly(effect, words, tmp_path):
    tests = {"Scan": {"sensitivity": "beta(80, 20)", "specificity": 0.9, "qalys": "-qaly_loss"}}
    run = evaluate(
        model(
            effect,
            tests=tests,
            parameters={"p_fall": 0.01, "qaly_loss": {"value": "beta(1, 99)", "label": "QALYs"}},
            scenarios={"Rare": {"prevalence": 0.01}},
            settings={"draws": 500, "preset": "nice-healthtech-2025"},
        )
    )
    write_report(run, tmp_path)
    reopened = load_run(tmp_path)
    assert reopened.effect == run.effect
    assert not (reopened.checks().table["result"] == "fail").any()
    for kind in ("docx", "xlsx"):
        export_run(reopened, tmp_path / kind, format=kind)
    written = [p for p in tmp_path.rglob("*.*") if p.suffix not in (".nc", ".png")]
    assert {".html", ".csv", ".svg", ".docx", ".xlsx"} <= {path.suffix for path in written}
    assert [path.name for path in written if "QALY" in text_of(path)] == []
    assert "qaly" not in text_of(tmp_path / "report.html").lower()
    assert words in text_of(tmp_path / "report.html")
    assert "effect" in pd.read_csv(tmp_path / "tables" / "strategies.csv")
