"""Each kind of target and prior gives the posterior of its closed form; bad input is named."""

import numpy as np
import pandas as pd
import pytest
from conjugate import TRIAL, assert_follows, model
from pytest import approx
from scipy import integrate, stats

from dxecon import FitError, InputError, evaluate, load_model
from dxecon.synthesis import make_evidence

pytestmark = pytest.mark.filterwarnings("ignore::dxecon.DxeconWarning")


def posterior(prior, target, name="x", **sections):
    run = evaluate(model({"own": target}, ["x"], {"x": prior}, **sections))
    return run.calibration().details["draws"][name]


@pytest.mark.parametrize(
    ("prior", "target", "exact"),
    [
        ("beta(2, 38)", {"value": "x", "events": 38, "of": 400}, stats.beta(40, 400)),
        ("uniform(0, 1)", {"value": "x", "events": 0, "of": 30}, stats.beta(1, 31)),
        ("gamma(shape=2, rate=1)", {"value": "9 * x", "events": 25}, stats.gamma(27, scale=0.1)),
        ("normal(0, 4)", {"value": "x", "observed": 5, "se": 3}, stats.norm(3.2, 2.4)),
        (
            "normal(0, 4)",
            {"value": "x", "observed": 5, "lower": 5 - 3 * 1.959964, "upper": 5 + 3 * 1.959964},
            stats.norm(3.2, 2.4),
        ),
        # Past 8 SDs of the prior, where a rank rounds to 1.
        ("beta(2, 198)", {"value": "x", "events": 900, "of": 1000}, stats.beta(902, 298)),
    ],
)
def test_conjugate_posteriors(prior, target, exact):
    assert_follows(posterior(prior, target), exact)


def test_a_dirichlet_is_calibrated_whole():
    prior = {"dirichlet": {"a": 2, "b": 3, "c": 5}}
    run = evaluate(model({"own": {"value": "x.a", "events": 30, "of": 50}}, ["x"], {"x": prior}))
    draws = run.calibration().details["draws"]
    assert draws.sum(axis="columns").to_numpy() == approx(1)
    assert_follows(draws["x.a"], stats.beta(32, 28))
    assert_follows(draws["x.b"] / (1 - draws["x.a"]), stats.beta(3, 5))


def test_a_multinormal_passes_what_is_learnt_of_one_value_to_the_other():
    prior = {"multinormal": {"mean": {"a": 0, "b": 0}, "sd": {"a": 1, "b": 2}, "correlation": 0.8}}
    draws = posterior(prior, {"value": "x.a", "observed": 2, "se": 1}, "x.b")
    assert_follows(draws, stats.norm(1.6, np.sqrt(4 - 1.6**2 / 2)))


def test_a_prior_may_rest_on_another_calibrated_value():
    parameters = {"x": "normal(centre, 1)", "centre": "normal(0, 1)"}
    targets = {"own": {"value": "x", "observed": 3, "se": 1}}
    draws = evaluate(model(targets, ["x", "centre"], parameters)).calibration().details["draws"]
    assert_follows(draws["centre"], stats.norm(1, np.sqrt(2 / 3)))


def test_evidence_is_calibrated_through_its_draws():
    stored = stats.beta(8, 2).ppf((np.arange(4000) + 0.5) / 4000)
    other = np.random.default_rng(1).beta(90, 10, 4000)
    evidence = make_evidence(draws=pd.DataFrame({"sensitivity": stored, "specificity": other}))
    sections = {
        "evidence": {"review": evidence},
        "tests": {"A": {"evidence": "review"}},
        "strategies": {"None": "discharge", "A": "A"},
        "settings": {"draws": 4000},
    }
    targets = {"found": {"value": "A.sensitivity", "events": 12, "of": 20}}
    with pytest.raises(InputError, match="'found' depends on review, which is uncertain but not"):
        evaluate(model(targets, **sections))
    with pytest.raises(InputError, match="A.sensitivity has no distribution.* List review"):
        evaluate(model(targets, ["A.sensitivity"], **sections))
    run = evaluate(model(targets, ["review"], **sections))
    assert_follows(run.draws["A.sensitivity"], stats.beta(20, 10))
    at_means = run.evaluation.at_means["A.sensitivity"]
    assert at_means == approx(run.draws["A.sensitivity"].mean())


def test_the_tables_give_prior_posterior_and_targets():
    targets = {"trial": TRIAL, "other": {**TRIAL, "events": 120, "use": "validation"}}
    run = evaluate(model(targets, ["risk", "idle"], {"idle": "gamma(mean=2, se=1)"}))
    result = run.calibration()
    risk, idle = (row for _, row in result.table.iterrows())
    assert list(result.table)[:5] == ["parameter", "mean", "lower", "median", "upper"]
    assert_follows(run.draws["risk"], stats.beta(40, 400))  # the validation target is left out
    assert list(risk[["prior_mean", "prior_lower", "prior_median", "prior_upper"]]) == approx(
        [0.05, *stats.beta(2, 38).ppf([0.025, 0.5, 0.975])]
    )
    assert (risk["informed"], idle["informed"]) == (True, False)
    assert run.deterministic().table["cost"].max() == approx(1000 * risk["mean"])
    trial, other = (row for _, row in result.details["targets"].iterrows())
    limits = stats.binomtest(38, 400).proportion_ci()
    assert list(trial[["observed", "observed_lower", "observed_upper"]]) == approx([0.095, *limits])
    predictive = stats.betabinom(400, 40, 400)
    assert trial["p_value"] == approx(2 * min(predictive.cdf(38), predictive.sf(37)), abs=0.05)
    assert (trial["missed"], other["missed"]) == (False, True)
    notes = " ".join(run.notes)
    assert "misses the validation target “other”" in notes and "hardly inform idle" in notes


def test_it_says_when_the_model_cannot_reach_a_target():
    targets = {"high": {"value": "risk", "observed": 0.9, "se": 0.05}}
    run = evaluate(model(targets, parameters={"risk": "uniform(0, 0.3)"}))
    assert "The model cannot reach the target “high”" in run.notes[0]


def test_it_says_when_the_means_lie_between_two_modes():
    run = evaluate(
        model({"square": {"value": "x^2", "observed": 1, "se": 0.1}}, ["x"], {"x": "normal(0, 1)"})
    )
    assert "At the posterior means the model misses “square”" in " ".join(run.notes)


def chain(low, high):
    """Two moves whose chances, each uniform, cannot sum to more than 1."""
    moves = {"ill": "a", "dead": "b", "well": "rest"}
    return model(
        {"ill": {"value": "natural.life_years", "observed": 0.8, "se": 0.1}},
        ["a", "b"],
        {"a": f"uniform({low}, {high})", "b": f"uniform({low}, {high})"},
        markov={
            "m": {
                "cycles": 1,
                "states": {"well": {"to": moves}, "ill": {}, "dead": {"alive": False}},
            }
        },
        cohorts={"natural": {"markov": "m", "start": "well"}},
    )


def test_an_infeasible_draw_has_no_likelihood_and_their_share_is_given():
    run = evaluate(chain(0, 0.8))
    draws = run.calibration().details["draws"]
    assert (draws["a"] + draws["b"]).max() <= 1

    def weight(b):
        return stats.norm.pdf(1 - b / 2, 0.8, 0.1) * min(0.8, 1 - b)

    exact = integrate.quad(lambda b: b * weight(b), 0, 0.8)[0] / integrate.quad(weight, 0, 0.8)[0]
    assert draws["b"].mean() == approx(exact, abs=4 * draws["b"].std() / np.sqrt(1000))
    share = run.model.structure.calibration.posterior.infeasible
    assert share == approx(0.6**2 / 2 / 0.64, abs=0.03)
    assert f"{100 * share:.3g}% make the model infeasible" in " ".join(run.calibration().notes)


def test_a_prior_that_is_mostly_infeasible_is_refused_with_the_cause():
    with pytest.raises(InputError, match=r"infeasible in 8\d.*priors of a and b.*sum to more than"):
        evaluate(chain(0.3, 1))


def test_a_fault_that_does_not_say_its_rows_is_found_by_halving():
    parameters = {"x": "normal(0, spread)", "spread": "normal(3, 1)"}  # an SD may be negative
    targets = {"own": {"value": "x", "observed": 1, "se": 1}}
    draws = evaluate(model(targets, ["x", "spread"], parameters)).calibration().details["draws"]
    assert draws["spread"].min() > 0


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({**TRIAL, "value": "0.1 * known"}, "'own' does not depend on any calibrated parameter"),
        ({**TRIAL, "value": "0.1 + 0 * risk"}, "'own' does not depend .* is 0.1 whatever they are"),
        ({**TRIAL, "value": "20 * risk"}, "'own' is binomial, so its value must be a probability"),
        ({"value": "risk - 0.05", "events": 3}, "'own' is Poisson, so its value must be an expect"),
        ({**TRIAL, "value": "risk * other"}, "'own' depends on other, which is uncertain but not"),
        ({**TRIAL, "value": "risk * age"}, "`age` has a value only inside a cohort"),
        ({**TRIAL, "value": "rsik"}, "own.value.*no value is named 'rsik'. Did you mean 'risk'"),
        ({**TRIAL, "value": "beta(1, 2)"}, "own.value: this cannot be a distribution"),
        ({**TRIAL, "events": 500}, "500 events cannot be of 400"),
        ({**TRIAL, "events": 0.095}, "own.events: this is 0.095, but a count is a whole number"),
        ({**TRIAL, "se": 0.1}, "own: say what was observed in one of these ways"),
        ({**TRIAL, "use": "check"}, "unknown use 'check'"),
        ({"value": "risk", "observed": 0.1, "se": 0}, "own.se: a standard error is above 0"),
        ({"value": "risk", "observed": 0.1, "se": "risk"}, "what was observed cannot be uncertain"),
        ({"value": "risk", "observed": 1, "lower": 2, "upper": 3}, "1 is not within its limits"),
    ],
)
def test_a_bad_target_is_named(target, message):
    parameters = {"known": 1, "other": "beta(5, 5)"}
    with pytest.raises(InputError, match=message):
        evaluate(model({"trial": TRIAL, "own": target}, parameters=parameters))


@pytest.mark.parametrize(
    ("name", "message"),
    [("known", "known has no distribution to be its prior"), ("rsk", "Did you mean 'risk'")],
)
def test_a_bad_parameter_is_named(name, message):
    with pytest.raises(InputError, match=message):
        evaluate(model(listed=["risk", name], parameters={"known": 1}))


def test_a_calibration_that_fails_its_diagnostics_stops_the_run(tmp_path, monkeypatch):
    from dataclasses import replace

    from dxecon.decision.calibration import fitting

    sample = fitting.sample_posterior
    faults = ("The populations disagree on {0}.",)
    monkeypatch.setenv("DXECON_CACHE", str(tmp_path))
    monkeypatch.setattr(fitting, "sample_posterior", lambda *a: replace(sample(*a), faults=faults))
    with pytest.raises(FitError, match="failed its diagnostics. The populations disagree on risk"):
        evaluate(model())
    assert not list(tmp_path.rglob("*.nc"))


MODEL = """
prevalence: 0.1
settings: {draws: 2000}
parameters: {risk: "beta(2, 38)"}
calibration:
  parameters: risk
  targets: TARGETS
strategies: {None: discharge}
outcomes: {diseased: {discharge: {cost: risk}}, healthy: {discharge: {}}}
"""


def from_file(targets, table):
    files = {"model.yaml": MODEL.replace("TARGETS", targets).encode(), "t.csv": table.encode()}
    return evaluate(load_model("model.yaml", files=files))


@pytest.mark.parametrize(
    ("targets", "table"),
    [
        ("t.csv", "name,value,events,of,observed,se\na,risk,8,100,,\nb,risk,30,300,,\n"),
        (
            "t.csv",
            '"","name","value","events","of","se"\n"1","a","risk",8,100,NA\n'
            '"2","b","risk",30,300,NA\n',
        ),
        (
            "t.csv",
            "Registry\n\nTarget;Value;Events;Of;Observed;SE;Use;Page\na;risk;8;100;;;;4\n"
            "b;risk;30;300;;;Calibration;5\nc;risk;;;9,5%;0,01;Validation;6\n",
        ),
        (
            '{"At {age}": {for: t.csv, value: risk, events: cases, of: people}}',
            "age,cases,people\n50,8,100\n60,30,300\n",
        ),
    ],
)
def test_targets_come_from_a_table(targets, table):
    run = from_file(targets, table)
    assert_follows(run.draws["risk"], stats.beta(40, 400))
    observed = run.calibration().details["targets"]["observed"]
    assert list(observed) == approx([0.08, 0.1, 0.095][: len(observed)])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("name,value,events,of\na,risk,8,100\nb,risk,,300\n", "b, at t.csv, row 3.*say what was"),
        ("name,value,events,of\na,risk,8,100\na,risk,3,30\n", "two targets are named 'a'"),
        ("name,value,events,off\na,risk,8,100\n", "the column 'off'.*Did you mean 'of'"),
        ("name,events,of\na,8,100\n", "there is no column 'value'"),
    ],
)
def test_a_bad_table_of_targets_names_its_row_or_column(table, message):
    with pytest.raises(InputError, match=message):
        from_file("t.csv", table)


def test_limits_far_from_symmetric_are_refused_and_serve_as_logs():
    figures = {"observed": 0.01, "lower": 0.002, "upper": 0.05}
    with pytest.raises(InputError, match="far from symmetric"):
        evaluate(model({"rare": {"value": "risk", **figures}}))
    logs = {key: f"log({number})" for key, number in figures.items()}
    targets = evaluate(model({"rare": {"value": "log(risk)", **logs}})).calibration().details
    assert np.exp(targets["targets"]["observed_upper"][0]) == approx(0.05)
