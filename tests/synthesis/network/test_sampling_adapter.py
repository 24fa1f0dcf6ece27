"""The adapter to PyMC and nutpie, on models whose posteriors are known exactly."""

import re

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from dxecon.errors import FitError, InputError
from dxecon.synthesis.engines.links import LINKS
from dxecon.synthesis.engines.priors.choice import Chosen, choose_priors
from dxecon.synthesis.engines.priors.pymc_terms import variable
from dxecon.synthesis.engines.samplers.compiling import compile_model
from dxecon.synthesis.engines.samplers.diagnostics import diagnose_columns
from dxecon.synthesis.engines.samplers.nuts import Effort, Nuts
from dxecon.synthesis.engines.samplers.sampling import sample


def conjugate(data, prior):
    import pymc as pm
    import pytensor.tensor as pt

    p = variable("p", prior, 2, initval=(data["y"] + 1) / (data["n"] + 2))
    pm.Potential("counts", data["y"] * pt.log(p) + (data["n"] - data["y"]) * pt.log1p(-p))
    linked = {}
    for name, link in LINKS.items():
        x = variable(name, Chosen(prior, of_chance=True), link=link)
        log_p, log_q = link.log_chances(x)
        pm.Potential(f"{name}_counts", (data["y"] * log_p + (data["n"] - data["y"]) * log_q)[0])
        linked[name] = link.chance(x)
    side = pm.Flat("side", initval=data["side"])
    pm.Potential("two_modes", -((abs(side) - 30) ** 2) / 2)
    return {
        "p": p,
        "picked": p[data["pick"]],
        "above": variable("above", "halfnormal(2)"),
        "below": variable("below", Chosen("uniform(0, 0.5)", of_chance=True)),
        "mixed": variable("mixed", ["lkj(2)", "gamma(shape=3, rate=2)", "lkj(2)"]),
        **linked,
        "side": side,
    }


def fit(y, sides=(30.0, 30.0, 30.0, 30.0), effort=None, **options):
    data = {"y": np.array(y, float), "n": [20.0, 40.0], "pick": [1], "unused": [1.0]}
    rng = np.random.default_rng(1)
    sampler = Nuts(conjugate, data, settings=("beta(2, 3)",), starts={"side": sides}, effort=effort)
    return sample(sampler, draws=8_000, rng=rng, **options)


@pytest.mark.slow
@pytest.mark.versions
def test_draws_follow_the_exact_posterior_and_new_data_do_not_compile_again():
    first = fit([5, 30])
    compiled = compile_model.cache_info().misses
    second = fit([15, 4])
    assert first.faults == second.faults == ()
    assert compile_model.cache_info().misses == compiled
    exact = [
        (first, "p[0]", stats.beta(7, 18)),
        (first, "picked[0]", stats.beta(32, 13)),
        (second, "p[0]", stats.beta(17, 8)),
        (second, "p[1]", stats.beta(6, 39)),
        (second, "above", stats.halfnorm(scale=2)),
        (second, "mixed[1]", stats.gamma(3, scale=0.5)),
        (second, "mixed[2]", stats.beta(2, 2, loc=-1, scale=2)),
        *((second, name, stats.beta(17, 8)) for name in LINKS),
    ]
    for posterior, name, truth in exact:
        error = truth.std() / np.sqrt(posterior.diagnostics.loc[name, "ess_bulk"])
        assert posterior.table[name].mean() == approx(truth.mean(), abs=4 * error), name
    assert second.table["below"].median() == approx(-np.log(3), abs=0.1)
    assert second.draws["p"].shape == (8_000, 2)
    assert fit([15, 4]).table.equals(second.table)


@pytest.mark.slow
def test_a_failing_run_is_repeated_for_longer_and_then_says_what_to_try():
    posterior = fit(
        [5, 30],
        check=lambda table: ["the chains disagree"],
        advice="Try fewer classes.",
        effort=Effort(acceptances=(0.8, 0.9)),
    )
    assert len(posterior.table) > 8_000
    fields = posterior.verdict()
    assert not fields["passed"]
    assert re.search("the chains disagree.*shorter steps.*Try fewer classes", fields["notes"][0])


@pytest.mark.slow
def test_each_chain_starts_where_it_is_told_and_different_modes_fail():
    posterior = fit([5, 30], sides=(30.0, -30.0, -30.0, 30.0), effort=Effort(acceptances=(0.8,)))
    assert posterior.draws["side"].reshape(4, -1).mean(axis=1) == approx([30, -30, -30, 30], abs=1)
    assert not posterior.verdict()["passed"]
    assert "R-hat of side" in posterior.verdict()["notes"][0]


@pytest.mark.slow
@pytest.mark.versions
def test_a_model_with_no_possible_start_is_a_failed_fit():
    with pytest.raises(FitError, match="NUTS could not run.*Check that the priors"):
        fit([np.nan, 1])


def test_constant_columns_are_not_judged():
    table = pd.DataFrame({"zero": 0.0, "noise": np.random.default_rng(0).normal(size=400)})
    assert list(diagnose_columns(table).index) == ["noise"]


@pytest.mark.parametrize(
    ("name", "truth"),
    [("logit", stats.logistic), ("probit", stats.norm), ("cloglog", stats.gumbel_l)],
)
def test_a_link_is_the_quantile_function_of_its_distribution(name, truth):
    link, x = LINKS[name], np.array([-30, -2, 0, 0.7, 3])
    assert link.chance(x) == approx(truth.cdf(x))
    assert link.scale(truth.cdf(x[:-1])) == approx(x[:-1])
    assert link.log_slope(x) == approx(truth.logpdf(x))
    log_p, log_q = link.log_chances(x)
    assert 3 * log_p + 7 * log_q == approx(3 * truth.logcdf(x) + 7 * truth.logsf(x))


DEFAULTS = {
    f"{test}.{kind}_{side}": default
    for test in ("A", "v1.2")
    for kind, default in (("mean", "normal(0, 2)"), ("sd", "uniform(0, 2)"))
    for side in ("sensitivity", "specificity")
}


def test_the_most_exact_name_of_a_prior_wins():
    given = {"mean": "normal(0, 5)", "V1.2.sensitivity": "beta(45, 5)", "A.sd": "halfnormal(1)"}
    priors = choose_priors(given, DEFAULTS)
    assert priors["v1.2.mean_sensitivity"] == Chosen("beta(45, 5)", of_chance=True)
    assert priors["v1.2.mean_specificity"] == Chosen("normal(0, 5)")
    assert priors["A.sd_specificity"] == Chosen("halfnormal(1)")
    table = priors.table().set_index("parameter")
    assert table.loc["v1.2.sensitivity", "prior"] == "beta(45, 5)"
    assert list(table.index[table["default"]]) == ["v1.2.sd_sensitivity", "v1.2.sd_specificity"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"B.sensitivity": "beta(2, 2)"}, "no prior named 'B.sensitivity'.*put A or v1.2"),
        ({"A.sensitivity": "normal(2, 1)"}, "a chance lies from 0 to 1"),
        ({"A.mean_sensitivity": "beta(2, 2)"}, "give this prior for A.sensitivity"),
        ({"sd": "normal(0, 1)"}, "an SD cannot be negative"),
        ({"sd": "halfnormal(1)", "SD": "halfnormal(2)"}, "given twice"),
        ({"sensitivity": "beta(2, 2)", "mean_sensitivity": "normal(0, 1)"}, "on two scales"),
    ],
)
def test_a_prior_at_fault_is_explained(given, message):
    with pytest.raises(InputError, match=message):
        choose_priors(given, DEFAULTS)
