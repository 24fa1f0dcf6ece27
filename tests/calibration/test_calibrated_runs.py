"""A calibration among the rest: scenarios, analyses, the cache, stored runs and exports."""

import logging
import os
import subprocess
import sys
import zipfile

import numpy as np
import outside
import pandas as pd
import pytest
from conjugate import assert_follows, model
from pytest import approx
from scipy import stats

from dxecon import InputError, evaluate, export_run, load_run, write_report
from dxecon.decision.calibration import fitting
from dxecon.psa import Explorer
from dxecon.report import compare_runs
from dxecon.report.comparison.changes import changes_between, side_of

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")

COUNT = {"cases": {"value": "exposure * risk", "events": 25}}
RATE = {"risk": "gamma(shape=2, rate=20)", "exposure": 230}  # the posterior is gamma(27, 250)


@pytest.fixture
def samplings(monkeypatch, tmp_path):
    """An empty cache, and a list that grows each time that the sampler runs."""
    calls, sample = [], fitting.sample_posterior
    monkeypatch.setenv("DXECON_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(fitting, "sample_posterior", lambda *a: calls.append(1) or sample(*a))
    return calls


def risk_in(run, kind, name):
    return run.evaluation.variant(run.model.variants[kind][name]).scope["risk"]


def test_a_scenario_calibrates_again_unless_it_says_not(samplings):
    scenarios = {
        "More": {"exposure": 480},
        "Held": {"exposure": 480, "recalibrate": False},
        "Doubled": {"risk": "2 * risk", "recalibrate": False},
        "Prior": {"risk": "gamma(shape=5, rate=70)"},
        "Count": {"calibration.targets.cases.events": 48},
        "Fixed": {"risk": 0.2},
        "Other": {"prevalence": 0.3, "discount.costs": 0},
    }
    run = evaluate(model(COUNT, parameters=RATE, scenarios=scenarios))
    base = run.draws["risk"].to_numpy()
    for name, shape, rate in (("More", 27, 500), ("Prior", 30, 300), ("Count", 50, 250)):
        assert_follows(risk_in(run, "scenarios", name), stats.gamma(shape, scale=1 / rate))
    for name, draws in (("Held", base), ("Doubled", 2 * base), ("Other", base), ("Fixed", 0.2)):
        assert risk_in(run, "scenarios", name) == approx(draws)
    notes = " ".join(run.scenarios().notes)
    assert len(samplings) == 4
    assert "“More” changes what the calibration rests on, so it was calibrated again" in notes
    assert "“Held” changes exposure and does not calibrate again" in notes
    assert "“Other”" not in notes


def test_scaling_a_calibrated_value_must_say_that_it_does_not_calibrate_again():
    with pytest.raises(InputError, match="Doubled.*would undo this change.*`recalibrate: false`"):
        evaluate(model(scenarios={"Doubled": {"risk": "2 * risk"}}))
    with pytest.raises(InputError, match="would undo this change"):
        evaluate(model().replace({"risk": "2 * risk"}))


def test_a_subgroup_keeps_the_posterior_unless_it_has_its_own_targets():
    subgroups = {
        "High": {"share": 0.3, "risk": "3 * risk", "exposure": 1},
        "Own": {"share": "rest", "calibration.targets.cases.events": 48},
    }
    run = evaluate(model(COUNT, parameters=RATE, subgroups=subgroups))
    assert risk_in(run, "subgroups", "High") == approx(3 * run.draws["risk"].to_numpy())
    assert_follows(risk_in(run, "subgroups", "Own"), stats.gamma(50, scale=1 / 250))


def test_a_with_and_a_fixed_prevalence_apply_to_the_posterior():
    strategies = {"Treat": "treat", "Halved": {"with": {"risk": "risk / 2"}, "action": "treat"}}
    targets = {"cases": {"value": "2300 * prevalence * risk", "events": 25}}
    scenarios = {"Same": {"wtp": 1}}
    run = evaluate(model(targets, parameters=RATE, strategies=strategies, scenarios=scenarios))
    assert run.draws["cost.Halved"].to_numpy() == approx(500 * run.draws["risk"].to_numpy())
    assert "A `with` changes risk" in " ".join(run.calibration().notes)
    assert "rests on prevalence, and is not repeated" in " ".join(run.prevalence_sweep().notes)
    moved = run.at_prevalence(0.5)
    assert risk_in(moved, "scenarios", "Same") == approx(run.draws["risk"].to_numpy())
    assert {"prevalence", "risk"}.isdisjoint(Explorer(run).names)


def ridge(**sections):
    """The targets fix a + b, which is all that the cost rests on."""
    outcomes = {"treat": {"cost": "1000 * (a + b)", "qalys": 0.05}, "discharge": {}}
    return model(
        {"sum": {"value": "a + b", "observed": 1, "se": 0.01}},
        ["a", "b"],
        {"a": "normal(0.5, 1)", "b": "normal(0.5, 1)"},
        outcomes={"diseased": outcomes, "healthy": outcomes},
        **sections,
    )


def test_the_tornado_and_evppi_move_the_calibrated_parameters_together():
    run = evaluate(ridge())
    (bar,) = run.tornado().table.query("joint").itertuples()
    assert (bar.input, bar.label) == ("calibration", "Calibrated parameters")
    assert bar.at_high - bar.at_low == approx(2 * 1.96 * 10, rel=0.1)  # apart, it would be 2,800
    (group,) = run.evppi().table.query("wtp == 20_000").itertuples()
    assert group.parameters == "Calibrated parameters"
    assert group.evppi == approx(10 * stats.norm.pdf(0), rel=0.15)


def test_the_cache_serves_a_new_price_but_never_a_changed_model(samplings, caplog):
    first = evaluate(model(COUNT, parameters=RATE))
    with caplog.at_level(logging.INFO, "dxecon"):
        again = evaluate(model(COUNT, parameters=RATE, prevalence=0.3))
    assert len(samplings) == 1 and "Using the cached calibration" in caplog.text
    assert again.draws["risk"].equals(first.draws["risk"])
    for change in ({"exposure": 231}, {"seed": 2}, {"calibration.targets.cases.events": 26}):
        evaluate(first.model.replace(change))
    assert len(samplings) == 4


def test_a_change_that_only_the_posterior_meets_is_seen(samplings):
    def run(value):
        table = pd.DataFrame({"x": [-100, 5, 100], "y": [0, value, value]})
        return evaluate(
            model(
                {"own": {"value": "x + step(x)", "observed": 8, "se": 0.1}},
                ["x"],
                {"x": "normal(0, 1)"},
                lookups={"step": {"file": table, "key": "x", "value": "y"}},
            )
        )

    means = [run(value).calibration().table["mean"].item() for value in (0, 1)]
    assert means == approx([8 / 1.01, 7 / 1.01], abs=0.02)


def test_a_damaged_cache_is_made_again(samplings, tmp_path):
    first = evaluate(model())
    (path,) = (tmp_path / "cache").rglob("*.nc")
    path.write_bytes(path.read_bytes()[:5000])
    assert evaluate(model()).draws.equals(first.draws) and len(samplings) == 2


@pytest.mark.slow
def test_a_saved_run_opens_with_no_cache_and_calibrates_nothing(samplings, tmp_path, monkeypatch):
    run = evaluate(ridge(scenarios={"Wider": {"calibration.targets.sum.se": 0.02}}))
    page = write_report(run, tmp_path / "results").read_text("utf-8")
    assert "2 parameters were calibrated to 1 target (normal)" in page
    for name in ("targets", "calibration", "calibration_pairs"):
        assert (tmp_path / "results" / "figures" / f"{name}.png").is_file()
    stored = pd.read_csv(tmp_path / "results" / "tables" / "calibration.csv")
    assert list(stored["mean"]) == approx(list(run.draws[["a", "b"]].mean()))
    monkeypatch.setenv("DXECON_CACHE", str(tmp_path / "elsewhere"))
    saved = load_run(tmp_path / "results")
    assert not saved.alert and saved.scenarios().table.equals(run.scenarios().table)
    assert saved.calibration().table.equals(run.calibration().table)
    dearer = evaluate(saved.model.replace({"outcomes.healthy.treat.cost": 9}))
    assert len(compare_runs(saved, dearer).table) and len(samplings) == 2


def test_a_comparison_gives_a_replaced_targets_old_figure():
    first = model(COUNT, parameters=RATE)
    second = first.replace({"calibration.targets.cases.events": 30})
    (change,) = changes_between(side_of(first), side_of(second))
    assert (change.before, change.after) == ("25", "30")


@pytest.mark.slow
def test_excel_and_r_take_the_posterior_draws(tmp_path):
    outside.exports_agree(
        evaluate(ridge(settings={"draws": 50})),
        tmp_path,
        {"prevalence": 0.2, "outcomes.healthy.treat.qalys": 0.1},
    )


def texts_of(path):
    with zipfile.ZipFile(path) as file:
        return " ".join(file.read(n).decode() for n in file.namelist() if n.endswith(".xml"))


@pytest.mark.slow
@pytest.mark.parametrize("secret", ["target", "prior", "fixed"])
def test_a_redacted_copy_holds_no_posterior_that_rests_on_a_secret(secret, tmp_path):
    def marked(value, part):
        return {"value": value, "confidential": True} if part == secret else value

    parameters = {"risk": marked("beta(2, 38)", "prior"), "scale": marked(1, "fixed")}
    targets = {"trial": {"value": "scale * risk", "events": marked(3777, "target"), "of": 40_000}}
    run = evaluate(model(targets, parameters=parameters))
    mean = run.calibration().table["mean"].item()
    (whole,) = export_run(run, tmp_path / "whole.docx")
    assert f"{mean:.4g}" in texts_of(whole) and "was calibrated to 1 target" in texts_of(whole)
    for name in ("model.docx", "model.xlsx"):
        (path,) = export_run(run, tmp_path / name, redact=True)
        text = texts_of(path)
        assert f"{mean:.4g}" not in text and str(mean)[:8] not in text
        assert str(run.draws["risk"][0])[:8] not in text


KILLED = """
import os, signal, sys
from dxecon.cli import main
from dxecon.decision.calibration import cache, likelihood

def die(*_, **__):
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

def half(path, *_, **__):
    path.write_bytes(b"half a file")
    die()

if sys.argv[1] == "sampling":
    likelihood.Likelihood.__call__ = die
else:
    cache.write_groups = half
main(sys.argv[2:])
"""
FILE = """
prevalence: 0.1
settings: {draws: 200}
parameters: {risk: "beta(2, 38)"}
calibration: {parameters: risk, targets: {trial: {value: risk, events: 38, of: 400}}}
strategies: {None: discharge}
outcomes: {diseased: {discharge: {cost: risk}}, healthy: {discharge: {}}}
"""


@pytest.mark.slow
def test_a_kill_leaves_the_cache_and_the_last_results_whole(samplings, cli, tmp_path):
    def contents():
        seen = (path for name in ("cache", "out") for path in (tmp_path / name).rglob("*"))
        return {p: p.read_bytes() for p in seen if p.is_file() and ".dxecon-" not in str(p)}

    (tmp_path / "model.yaml").write_text(FILE)
    command = ["run", tmp_path / "model.yaml", "--out", tmp_path / "out"]
    assert cli(*command)[0] == 0
    before, changed = contents(), [*command, "--set", "calibration.targets.trial.events=50"]
    for moment in ("sampling", "writing"):
        arguments = [sys.executable, "-c", KILLED, moment, *changed]
        done = subprocess.run(arguments, env=os.environ, capture_output=True, check=False)
        assert done.returncode and b"Calibrating 1 parameter" in done.stderr
        assert contents() == before
    assert not load_run(tmp_path / "out").alert
    assert cli(*changed)[0] == 0 and len(samplings) == 2
    assert not list((tmp_path / "cache").rglob(".dxecon-*"))
    posterior = load_run(tmp_path / "out").calibration().details["draws"]["risk"]
    assert_follows(np.asarray(posterior), stats.beta(52, 388))


def test_a_model_with_no_calibration_may_use_its_words(simple):
    parameters = {"calibration": 40, "recalibrate": 1}
    tests = {"A": {"sensitivity": 0.8, "specificity": 0.9, "cost": "calibration * recalibrate"}}
    run = evaluate(simple(parameters=parameters, tests=tests, scenarios={"S": {"recalibrate": 2}}))
    costs = run.scenarios().table.query("strategy == 'Test'")["cost"]
    assert np.diff(costs) == approx(40)
    with pytest.raises(InputError, match="has no `calibration`"):
        run.calibration()
