"""Every analysis changes a base value, and each `with` then applies on top."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit, logit

from dxecon import InputError, evaluate, load_model
from dxecon.synthesis import make_evidence

INPUTS = Path(__file__).parent / "inputs"
CURVE = {"logit_sensitivity": 1.2, "logit_specificity": 2.0}
CURVE |= {"sd_sensitivity": 0.8, "sd_specificity": 1.0}


def run_of(name, draws=500):
    return evaluate(load_model(INPUTS / f"{name}.yaml"), draws=draws)


def benefit(run):
    return run.net_benefit().table.query("wtp == 20_000").set_index("strategy")["nmb"]


def on_a_curve(simple, test=(), **strategies):
    return simple(
        evidence={"e": make_evidence(summary=CURVE)},
        tests={"A": {"evidence": "e", "cost": 40, **dict(test)}},
        strategies={"None": "discharge"}
        | {name: {"rule": "A", "with": own} for name, own in strategies.items()},
    )


def sensitivity_at(fpf):
    return expit(1.2 + 0.8 * (logit(fpf) + 2))


def test_operating_points_keep_a_with_on_accuracy():
    table = run_of("operating_with").operating_points().table
    best = table.query("wtp == 20_000 and prevalence == 0.1").set_index("strategy")
    assert best["nmb"].round(1).to_dict() == {"Lab": 229.7, "Bedside": 168.3}
    assert best.loc["Bedside", "point"] == approx(0.073, abs=5e-4)
    assert best.loc["Bedside", "sensitivity"] == approx(0.7 * sensitivity_at(0.073), abs=2e-3)


def test_operating_points_keep_a_relative_replacement(simple):
    model = on_a_curve(simple, Test={}).replace({"A.sensitivity": "A.sensitivity * 0.7"})
    curve = evaluate(model).operating_points().details["curve"]
    assert curve["sensitivity"].to_numpy() == approx(0.7 * sensitivity_at(curve["point"]))


def test_a_with_that_sets_the_point_and_scales_the_accuracy_does_both(simple):
    run = evaluate(on_a_curve(simple, Test={"A.fpf": 0.3, "A.sensitivity": "A.sensitivity * 0.7"}))
    assert run.accuracy().table["sensitivity"][1] == approx(0.7 * sensitivity_at(0.3))
    curve = run.operating_points().details["curve"]
    assert curve["sensitivity"].to_numpy() == approx(0.7 * sensitivity_at(curve["point"]))


@pytest.mark.parametrize(
    ("own", "replaced"),
    [({"A.sensitivity": 0.7}, {}), ({}, {"A.specificity": 0.7})],
)
def test_a_test_taken_off_its_curve_is_not_moved_along_it(simple, own, replaced):
    points = evaluate(on_a_curve(simple, Test=own).replace(replaced)).operating_points()
    assert points.table.empty
    assert f"Replacing {next(iter(own | replaced))} takes it off its curve" in points.notes[0]


def test_a_with_on_the_point_applies_on_top_of_the_point_moved(simple):
    points = evaluate(
        on_a_curve(simple, {"fpf": 0.2}, Test={"A.fpf": "A.fpf / 2"})
    ).operating_points()
    curve = points.details["curve"]
    assert curve["specificity"].to_numpy() == approx(1 - curve["point"] / 2)
    assert points.table["before_with"].all()
    assert "before that change" in points.notes[0]


def test_paired_points_keep_a_with_on_accuracy(simple):
    both = {"rule": "A and B", "with": {"B.sensitivity": "B.sensitivity * 0.7"}}
    model = simple(
        evidence={name: make_evidence(summary=CURVE) for name in "ef"},
        tests={"A": {"evidence": "e", "cost": 5}, "B": {"evidence": "f", "cost": 5}},
        strategies={"None": "discharge", "Both": both},
        settings={"draws": 2, "wtp": 20_000},
    )
    (best,) = evaluate(model).paired_points().table.itertuples()
    a, b = best.first_point, best.second_point
    found = 0.1 * sensitivity_at(a) * (4000 * 0.7 * sensitivity_at(b) - 5)
    assert best.nmb == approx(found - 0.9 * a * (5 + 500 * b) - 5)


def test_the_prevalence_sweep_keeps_a_with_on_a_parameter():
    run = run_of("prevalence_with")
    sweep = run.prevalence_sweep()
    prevent = sweep.table.query("wtp == 20_000 and strategy == 'Prevent'")
    assert prevent["nmb"].to_numpy() == approx(-200 - 5_000 * prevent["prevalence"])
    (change,) = sweep.details["crossovers"].query("wtp == 20_000").itertuples()
    assert (change.prevalence, change.above) == (approx(0.04), "Prevent")
    there = run.at_prevalence(0.2)
    assert benefit(there)["Prevent"] == approx(-1_200)
    assert there.deterministic().table.set_index("strategy")["qalys"]["Prevent"] == approx(-0.05)


@pytest.mark.parametrize(
    ("formula", "own", "expected"),
    [
        ("risk * ratio", {"ratio": 0.5}, lambda p: p / 2),
        ("ratio * risk", {"ratio": 0.5}, lambda p: p / 2),
        ("2 * risk", {"risk": "risk^2"}, lambda p: p**2 / 2),
        ("expit(logit(risk) + log(ratio))", {"ratio": 0.5}, lambda p: p / (2 - p)),
        ("twice", {"risk": "risk / 4"}, lambda p: p / 4),
        ("risk", {"risk": 0.03}, lambda p: 0.03),
    ],
)
def test_prevalence_is_carried_through_its_formula(simple, formula, own, expected):
    model = simple(
        parameters={"risk": "beta(10, 90)", "ratio": 1, "twice": "2 * risk"},
        prevalence=formula,
        strategies={"None": "discharge", "Treat": {"action": "treat", "with": own}},
    )
    rows = evaluate(model).prevalence_sweep([0.01, 0.3, 0.9]).table
    rows = rows.query("wtp == 20_000 and strategy == 'Treat'")
    assert rows["qalys"].to_numpy() == approx(0.2 * expected(rows["prevalence"].to_numpy()))


def test_under_states_the_shares_are_rescaled_before_a_with(simple):
    model = simple(
        prevalence=None,
        states={"early": 0.06, "late": 0.02, "well": "rest"},
        tests=None,
        strategies={"All": "treat", "Fewer": {"action": "treat", "with": {"states.late": 0.01}}},
        outcomes={
            state: {"treat": {"qalys": gain}}
            for state, gain in {"early": 1, "late": 10, "well": 0}.items()
        },
        settings={"diseased": ["early", "late"], "wtp": 20_000, "draws": 2},
    )
    qalys = evaluate(model).prevalence_sweep([0.08, 0.4]).table["qalys"]
    assert list(qalys) == approx([0.26, 0.16, 1.3, 0.4])


def test_a_value_that_cannot_be_carried_is_refused_by_name(simple):
    model = simple(
        parameters={"risk": 0.1},
        prevalence="beta(mean=risk, se=0.01)",
        strategies={"None": "discharge", "Test": {"rule": "A", "with": {"risk": "risk / 2"}}},
    )
    with pytest.raises(InputError, match=r"by way of risk.*Vary risk instead"):
        evaluate(model).prevalence_sweep()


def test_a_set_that_would_cancel_a_with_stops_and_names_both(cli, tmp_path):
    model = INPUTS / "prevalence_with.yaml"
    status, _, error = cli("run", model, "--set", "prevalence=0.2", "--out", tmp_path / "out")
    assert status == 2
    assert all(part in error for part in ("--set", "strategies.Prevent.with.risk", "Replace risk"))
    assert not (tmp_path / "out").exists()
    for allowed in ({"risk": 0.2}, {"prevalence": "prevalence * 2"}, {"prevalence": "2 * risk"}):
        assert benefit(evaluate(load_model(model).replace(allowed)))["Prevent"] == approx(-1_200)


@pytest.mark.parametrize(
    "section",
    [
        {"scenarios": {"Dearer": {"A.cost": 60}}},
        {"subgroups": {"Dearer": {"share": 1, "A.cost": 60}}},
    ],
)
def test_a_scenario_or_subgroup_that_would_cancel_a_with_stops(simple, section):
    model = simple(
        parameters={"price": 40},
        tests={"A": {"sensitivity": 0.8, "specificity": 0.9, "cost": "price"}},
        strategies={"None": "discharge", "Test": {"rule": "A", "with": {"price": "price / 2"}}},
        **section,
    )
    with pytest.raises(InputError, match=r"Dearer\.A\.cost.*cancel.*Test\.with\.price"):
        evaluate(model)


def test_the_dependence_sweep_equals_the_base_case_at_the_stated_value():
    sweep = run_of("dependence_with").dependence_sweep()
    rows = sweep.table.query("wtp == 20_000 and value == 0.6")
    for _, own in rows.groupby("state"):
        assert own["nmb"].round(1).tolist() == [185.7, 220.7]
    assert set(rows["state"]) == {"diseased", "healthy", "all states"}
    change = sweep.details["changes"].query("wtp == 20_000 and state == 'diseased'").iloc[0]
    # A phi of 1 misses 0.16 more of the diseased, each worth 5,000; waiting costs 5.
    assert change["value"] == approx(0.1 + 5 / (0.1 * 0.16 * 5_000))


def test_a_with_on_phi_applies_on_the_scale_that_reaches_both_extremes(simple):
    later = {"rule": "A or B", "with": {"rho": "rho / 2"}}
    model = simple(
        parameters={"rho": 0.1},
        tests={
            "A": {"sensitivity": "beta(80, 20)", "specificity": 0.9},
            "B": {"sensitivity": 0.3, "specificity": 0.9},
        },
        dependence={"pair": {"tests": ["A", "B"], "correlation": "rho"}},
        strategies={"Now": "A or B", "Later": later},
    )
    run = evaluate(model)
    table = run.dependence_sweep().table.query("state == 'diseased' and wtp == 20_000")
    end = table.query("measure == 'share_of_max' and value == 1")
    a = run.draws["A.sensitivity"].mean()
    assert end["sensitivity"].tolist() == approx([a, (a + a + 0.3 - 0.3 * a) / 2])


def test_evsi_measures_the_test_as_the_strategy_reads_it():
    table = run_of("evsi_with", 4_000).evsi().table.query("wtp == 20_000")
    exact = []
    for diseased in (10, 100):  # beta-binomial
        found = np.arange(diseased + 1)
        gain = 500 * (8 + found) / (10 + diseased) - 350
        exact.append(stats.betabinom(diseased, 8, 2).pmf(found) @ np.maximum(gain, 0) - 50)
    assert exact == approx([3.8, 8.0], abs=0.05)
    assert (np.abs(table["evsi"] - exact) < 3 * table["standard_error"]).all()
    assert table["evppi"].to_numpy() == approx(9.0, abs=3 * table["standard_error"].max())


def test_a_distribution_under_a_with_is_drawn_apart():
    run = run_of("with_rank", 4_000)
    old, new = stats.beta(40, 10), stats.beta(42, 8)
    exact = old.expect(lambda x: new.sf(x + 10 / 500))
    row = run.net_benefit().table.query("wtp == 20_000 and strategy == 'New'").iloc[0]
    assert exact == approx(0.60, abs=0.01)
    assert row["probability_best"] == approx(exact, abs=3 * np.sqrt(0.24 / 4_000))
    evpi = run.evpi().table.query("wtp == 20_000").iloc[0]
    assert evpi["evpi"] == approx(10.6, abs=3 * evpi["evpi_error"])
    assert not run.notes


def test_each_with_has_its_own_draws_but_a_family_shares_them(simple):
    def priced(text, **more):
        return {"rule": "A", "with": {"A.cost": text}, **more}

    strategies = {name: priced("gamma(mean=40, se=5)") for name in ("One", "Two")}
    strategies |= {name: priced("normal(A.cost, 5)") for name in ("Three", "Four")}
    strategies["At {c}"] = priced("gamma(mean=c, se=5)", **{"for": {"c": [30, 50]}})
    costs = evaluate(simple(strategies=strategies), draws=2_000).draws.filter(regex=r"^cost\.")
    expected = np.eye(6)
    expected[4:, 4:] = 1
    assert costs.corr("spearman").to_numpy() == approx(expected, abs=4 / np.sqrt(2_000))


@pytest.mark.parametrize(
    ("text", "centre"),
    [
        ("uniform(lower=10, upper=40)", {"mean": 25}),
        ("uniform(mean=25, lower=10, upper=40)", {"mean": 25}),
        ("triangular(lower=10, upper=40)", {"mean": 25}),
        ("triangular(mean=22, lower=10, upper=40)", {"mean": 22}),
        ("triangular(median=22, lower=10, upper=40)", {"median": 22}),
        ("triangular(median=29, lower=10, upper=40)", {"median": 29}),
    ],
)
def test_a_distribution_with_ends_never_runs_past_them(simple, text, centre):
    draws = evaluate(simple().replace({"A.cost": text}), draws=20_000).draws["A.cost"]
    assert 10 < draws.min() < 10.6
    assert 39.4 < draws.max() < 40
    assert draws.agg(list(centre)).to_dict() == approx(centre, abs=0.25)  # four standard errors


@pytest.mark.parametrize("family", ["uniform", "triangular"])
def test_a_centre_that_those_ends_cannot_have_is_refused(simple, family):
    with pytest.raises(InputError, match=r"triangular\(low, mode, high\)"):
        simple(parameters={"x": f"{family}(mean=12, lower=10, upper=40)"})


def test_a_study_of_what_is_known_is_worth_nothing(simple):
    table = evaluate(simple(prevalence="beta(2, 60)")).evsi("A", sizes=[50, 500]).table
    assert not table[["evsi", "evppi"]].to_numpy().any()


def test_a_with_reads_every_share_as_it_has_been_rescaled(simple):
    shift = {"action": "treat", "with": {"early": "early + 0.5 * late", "late": "late * 0.4"}}
    model = simple(
        parameters={"early": 0.06, "late": 0.04},
        prevalence=None,
        states={"a": "early", "b": "late", "well": "rest"},
        tests=None,
        strategies={"Shift": shift},
        outcomes={
            state: {"treat": {"qalys": q}} for state, q in {"a": 1, "b": 10, "well": 0}.items()
        },
        settings={"diseased": ["a", "b"], "wtp": 20_000, "draws": 2},
    )
    qalys = evaluate(model).prevalence_sweep([0.2]).table["qalys"].item()
    assert qalys == approx(0.12 + 0.5 * 0.032 + 10 * 0.032)


@pytest.mark.parametrize("own", [{"A.fpf": "A.fpf * 2"}, {"A.sensitivity": "A.sensitivity * 1.1"}])
def test_points_that_a_with_takes_out_of_range_are_passed_over(simple, own):
    points = evaluate(on_a_curve(simple, {"fpf": 0.1}, Test=own)).operating_points([0.1])
    fpf = np.linspace(0.01, 0.2, 20_000)
    exact = (
        400 * (1.1 if "A.sensitivity" in own else 1) * sensitivity_at(fpf) - 450 * fpf - 40
    ).max()
    assert points.table["nmb"][0] == approx(exact, abs=0.01)
    assert "the best of the others" in points.notes[-1]


def test_replacing_what_every_strategy_sets_is_warned_of(simple):
    model = on_a_curve(simple, Test={"A.fpf": 0.3})
    with pytest.warns(UserWarning, match=r"sets its own A\.sensitivity, so replacing it"):
        model.replace({"A.sensitivity": 0.1})
    scaled = evaluate(model.replace({"A.sensitivity": "A.sensitivity / 2"}))
    assert scaled.accuracy().table["sensitivity"][1] == approx(sensitivity_at(0.3) / 2)
    switching = evaluate(model).switching_values()
    assert "A.sensitivity" not in set(switching.table["input"])
    assert "sets its own A: sensitivity" in " ".join(switching.notes)


def test_a_study_measures_a_scaled_accuracy_as_scaled(simple):
    model = simple(
        tests={"A": {"sensitivity": "beta(8, 2)", "specificity": 0.9, "cost": 200}},
        strategies={
            "None": "discharge",
            "Test": {"rule": "A", "with": {"A.sensitivity": "A.sensitivity * 0.8"}},
        },
    )
    row = evaluate(model, draws=10_000).evsi("A", sizes=[100]).table.iloc[0]
    se = np.linspace(0, 1, 2_001)
    chances = (
        stats.binom.pmf(np.arange(11)[:, None], 10, 0.8 * se) * stats.beta(8, 2).pdf(se) / 2_000
    )
    exact = np.maximum(chances @ (320 * se - 245), 0).sum() - 11
    assert row["evsi"] == approx(exact, abs=3 * row["standard_error"])
